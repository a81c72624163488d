"""Words for what the core reports by number."""

from typing import Any

from sigmafit import _core
from sigmafit._base.errors import DataError, MissingWarning, RankWarning, warn
from sigmafit._base.options import MAX_FOLDS
from sigmafit._model.columns import Columns, listing

_QUANTITIES = ("plain numbers", "time stamps", "durations")
PROBLEMS = {
    "missing": 'a missing value; missing="drop" leaves such rows out',
    "infinite": "{} is infinite and cannot be fitted; make it missing to leave the row out",
    "negative_weight": "the weight {} is negative",
    "bad_key": "the key {} is not a whole number of 64 bits, or a date from 1678 to 2261",
    "overflow": "the residual is beyond the range of float64",
}


def explain(
    fault: _core.Fault,
    columns: Columns,
    place: str = "",
    first_row: int = 0,
    is_weighted: bool = True,
) -> DataError:
    problem, column, *details = fault.args
    if problem == "too_many_groups":
        return DataError(
            f"folds need from 2 to {MAX_FOLDS:,} distinct labels, and there are "
            f"{round(details[0], -4):,.0f} or so; folds=5 deals the rows instead"
        )
    if problem == "stream":
        # Arrow's interface carries only the text of its producer's exception.
        if b"KeyboardInterrupt" in details[0] or details[0].startswith(b"INTERRUPT"):
            raise KeyboardInterrupt from None
        return DataError(f"the Arrow stream failed: {details[0].decode(errors='replace')}")
    if problem == "no_rows":
        return no_rows(details[0], "" if columns.single else f" for {columns.y[column]!r}")
    name = columns.name(column, is_weighted)
    if problem == "quantity":
        expected, found = (_QUANTITIES[code] for code in details)
        where = f"in {place}" if place else "here"
        return DataError(f"column {name!r} was fitted as {expected}, but {where} holds {found}")
    row, value = details
    where = f"{place}, " if place else ""
    return DataError(
        f"{where}row {first_row + row}, column {name!r}: {PROBLEMS[problem].format(value)}"
    )


def no_rows(dropped: int, whose: str = "") -> DataError:
    why = (
        f"{dropped:,} had a missing value"
        if dropped
        else "the data is empty, or all its weights are 0"
    )
    return DataError(f"no usable rows{whose}: {why}")


def warn_of_dropped(used: Any, dropped: Any, columns: Columns, note: str = "") -> None:
    """Warn once if any target lost rows. The counts are per target."""
    most = int(dropped.max())
    if most == 0:
        return
    total = int((used + dropped).max())
    if dropped.min() == most:
        message = f"left out {most:,} of {total:,} rows for missing values"
    else:
        losers = [name for name, count in zip(columns.y, dropped, strict=True) if count]
        message = (
            f"left out up to {most:,} of {total:,} rows for missing values, for {listing(losers)}"
        )
    warn(message + note, MissingWarning)


def warn_of_inestimable(count: int) -> None:
    if count:
        warn(
            f"{count:,} {'row breaks' if count == 1 else 'rows break'} a relation among the terms "
            f"that held in all fitted rows, so the fit cannot estimate the mean there; the "
            "aliased terms count as 0",
            RankWarning,
        )


def warn_of_missing_keys(count: int) -> None:
    if count:
        warn(f"left out {count:,} rows whose key or label is missing", MissingWarning)
