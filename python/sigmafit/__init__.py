"""Least squares in one pass: faster than the normal equations, more accurate than QR."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sigmafit._api import corr, fit, moments
from sigmafit._csv.options import CSV
from sigmafit._errors import (
    DataError,
    Error,
    MissingWarning,
    OptionError,
    RangeWarning,
    RankWarning,
)
from sigmafit._fit import Fit, Score
from sigmafit._moments import Moments
from sigmafit._settings import info
from sigmafit._statistics import Variance

if TYPE_CHECKING:
    from sigmafit._batch import fit_batch
    from sigmafit._fits import Fits
    from sigmafit._many import fit_groups, fit_rolling
    from sigmafit._select import Selection, select
    from sigmafit._storage import load

# These are imported on first use, so that `import sigmafit` stays quick.
_LATER = {
    "Fits": "_fits",
    "Selection": "_select",
    "select": "_select",
    "load": "_storage",
    "fit_batch": "_batch",
    "fit_groups": "_many",
    "fit_rolling": "_many",
}

__version__ = "0.2.0"

__all__ = [
    "CSV",
    "DataError",
    "Error",
    "Fit",
    "Fits",
    "MissingWarning",
    "Moments",
    "OptionError",
    "RangeWarning",
    "RankWarning",
    "Score",
    "Selection",
    "Variance",
    "corr",
    "fit",
    "fit_batch",
    "fit_groups",
    "fit_rolling",
    "info",
    "load",
    "moments",
    "select",
]

# Pickles and tracebacks then name only what is public, and private modules stay free to move.
for _name in set(__all__) - set(_LATER):
    globals()[_name].__module__ = __name__


def __getattr__(name: str) -> Any:
    if name not in _LATER:
        raise AttributeError(f"module 'sigmafit' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"sigmafit.{_LATER[name]}"), name)
    value.__module__ = __name__
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
