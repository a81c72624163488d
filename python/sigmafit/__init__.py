"""Least squares in one pass: faster than the normal equations, more accurate than QR."""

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

__version__ = "0.1.0"

__all__ = [
    "CSV",
    "DataError",
    "Error",
    "Fit",
    "MissingWarning",
    "Moments",
    "OptionError",
    "RangeWarning",
    "RankWarning",
    "Score",
    "Variance",
    "corr",
    "fit",
    "info",
    "moments",
]

# Pickles and tracebacks then name only what is public, and private modules stay free to move.
for _name in __all__:
    globals()[_name].__module__ = __name__
