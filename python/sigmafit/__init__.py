"""Least squares in one pass: faster than the normal equations, with sums of twice the precision."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sigmafit._api.single import corr, correlations, fit, moments
from sigmafit._base.errors import (
    DataError,
    Error,
    InferenceWarning,
    MissingWarning,
    OptionError,
    RangeWarning,
    RankWarning,
)
from sigmafit._base.settings import info
from sigmafit._model.columns import NameOrPosition
from sigmafit._results.fit import Fit, Score
from sigmafit._results.moments import Moments
from sigmafit._results.statistics import Variance

if TYPE_CHECKING:
    from sigmafit._api.batch import fit_batch
    from sigmafit._api.folds import Forward
    from sigmafit._api.groups import fit_groups
    from sigmafit._api.load import load
    from sigmafit._api.paths import lasso, subsets
    from sigmafit._api.peek import Preview, peek
    from sigmafit._api.rolling import fit_rolling
    from sigmafit._api.select import select
    from sigmafit._data.csv.options import CSV
    from sigmafit._data.rereadable import Rereadable
    from sigmafit._results.batches import BatchFits
    from sigmafit._results.comparison import Comparison, compare
    from sigmafit._results.correlations import Correlations
    from sigmafit._results.fits import Fits
    from sigmafit._results.groups import GroupFits
    from sigmafit._results.path import Path
    from sigmafit._results.selection import Selection
    from sigmafit._results.windows import RollingFits

# These are imported on first use, so that `import sigmafit` stays quick.
_LATER = {
    "CSV": "_data.csv.options",
    "Comparison": "_results.comparison",
    "compare": "_results.comparison",
    "Correlations": "_results.correlations",
    "Fits": "_results.fits",
    "GroupFits": "_results.groups",
    "Preview": "_api.peek",
    "Rereadable": "_data.rereadable",
    "Selection": "_results.selection",
    "Forward": "_api.folds",
    "Path": "_results.path",
    "lasso": "_api.paths",
    "subsets": "_api.paths",
    "peek": "_api.peek",
    "select": "_api.select",
    "load": "_api.load",
    "fit_batch": "_api.batch",
    "fit_groups": "_api.groups",
    "fit_rolling": "_api.rolling",
    "BatchFits": "_results.batches",
    "RollingFits": "_results.windows",
}

__version__ = "0.2.0"

__all__ = [
    "CSV",
    "BatchFits",
    "Comparison",
    "Correlations",
    "DataError",
    "Error",
    "Fit",
    "Fits",
    "Forward",
    "GroupFits",
    "InferenceWarning",
    "MissingWarning",
    "Moments",
    "NameOrPosition",
    "OptionError",
    "Path",
    "Preview",
    "RangeWarning",
    "RankWarning",
    "Rereadable",
    "RollingFits",
    "Score",
    "Selection",
    "Variance",
    "compare",
    "corr",
    "correlations",
    "fit",
    "fit_batch",
    "fit_groups",
    "fit_rolling",
    "info",
    "lasso",
    "load",
    "moments",
    "peek",
    "select",
    "subsets",
]

# Pickles and tracebacks then name only what is public, and private modules stay free to move.
# The classes that are imported later say so themselves.
for _name in set(__all__) - set(_LATER):
    globals()[_name].__module__ = __name__


def __getattr__(name: str) -> Any:
    if name not in _LATER:
        raise AttributeError(f"module 'sigmafit' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"sigmafit.{_LATER[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
