"""Errors and warnings."""

import sys
import warnings
from importlib import import_module
from typing import Any


def printable(text: str) -> str:
    """Users' text with control characters spelt out, so that it cannot steer a terminal."""
    return (
        text
        if text.isprintable()
        else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
    )


class Error(Exception):
    """The base of all errors that sigmafit raises."""

    def __str__(self) -> str:
        return printable(super().__str__())


class DataError(Error, ValueError):
    """The data cannot be used as it is."""


class FileMissing(DataError, FileNotFoundError):
    """There is no such file."""


class TooLarge(DataError, MemoryError):
    """The job would not fit in memory. The core raises it with what, its bytes and the limit."""

    def __str__(self) -> str:
        what, needed, limit = self.args
        return (
            f"{what} would take about {needed / 1e9:,.1f} GB of memory, and this process may use "
            f"{limit / 1e9:,.1f} GB; use fewer terms, or work on a part of the data at a time"
        )


class OptionError(Error, ValueError):
    """An argument other than the data is not valid."""


class MissingWarning(UserWarning):
    """Rows with missing values were left out."""


class RankWarning(UserWarning):
    """Some terms are explained by earlier ones, or a prediction depends on such terms."""


class RangeWarning(UserWarning):
    """A result lies outside float64's range, or a reading outside the fitted curve."""


class InferenceWarning(UserWarning):
    """Robust errors had to be adjusted, or are not to be trusted for some terms."""


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the line that called into the package."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("sigmafit."):
        level, frame = level + 1, frame.f_back
    warnings.warn(printable(message), category, stacklevel=level)


def unreadable(path: str, error: OSError) -> DataError:
    kind = FileMissing if isinstance(error, FileNotFoundError) else DataError
    return kind(f"cannot read {path}: {error.strerror}")


def times_as_weights() -> DataError:
    return DataError("weights must be plain numbers, not times")


class ExtraMissing(Error, ImportError):
    """An optional dependency is not installed."""


def extra(module: str, feature: str, name: str) -> Any:
    """Import a module that comes with one of the package's extras."""
    try:
        return import_module(module)
    except ImportError as error:
        package = {"sklearn": "scikit-learn"}.get(module, module.partition(".")[0])
        raise ExtraMissing(
            f"{feature} needs {package}: pip install {package}, or the extra sigmafit[{name}]"
        ) from error
