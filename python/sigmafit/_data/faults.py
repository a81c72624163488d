"""Words for what the core reports by number."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sigmafit import _core
from sigmafit._base.errors import DataError, MissingWarning, RankWarning, warn
from sigmafit._base.options import MAX_FOLDS
from sigmafit._core import Quantity, ValueProblem
from sigmafit._model.columns import Columns, listing

QUANTITIES = {
    Quantity.NUMBER: "plain numbers",
    Quantity.TIME_STAMP: "time stamps",
    Quantity.DURATION: "durations",
}
PROBLEMS = {
    ValueProblem.MISSING: 'a missing value; missing="drop" leaves such rows out',
    ValueProblem.INFINITE: (
        "{} is infinite and cannot be fitted; make it missing to leave the row out"
    ),
    ValueProblem.NEGATIVE_WEIGHT: "the weight {} is negative",
    ValueProblem.NOT_A_DEVIATION: "yerr must be positive (from 1e-150 to 1e150), not {}",
    ValueProblem.OVERFLOW: "the residual is beyond the range of float64",
}


class Undefined(DataError):
    """Its text is a place. Whoever knows the expressions says which one it is."""

    def __init__(self, place: str, expression: int = 0) -> None:
        super().__init__(place)
        self.expression = expression


def explain(
    cause: _core.Cause,
    columns: Columns,
    place: str = "",
    first_row: int = 0,
    is_weighted: bool = True,
) -> BaseException:
    match cause:
        case _core.BadValue(row=row, column=column):
            where = f"{place and place + ', '}row {first_row + row}"
            if cause.problem == ValueProblem.UNDEFINED:
                return Undefined(where, cause.expression)
            problem = PROBLEMS[cause.problem].format(cause.value)
            return DataError(f"{where}, column {columns.name(column, is_weighted)!r}: {problem}")
        case _core.WrongQuantity(column=column, expected=expected, found=found):
            return DataError(
                f"column {columns.name(column)!r} was fitted as {QUANTITIES[expected]}, but "
                f"{f'in {place}' if place else 'here'} holds {QUANTITIES[found]}"
            )
        case _core.TooManyGroups(estimate=estimate):
            return DataError(
                f"folds need from 2 to {MAX_FOLDS:,} distinct labels, and there are "
                f"{round(estimate, -4):,.0f} or so; folds=5 deals the rows instead"
            )
        case _core.NoConvergence() if not columns.has_bar:
            return DataError(
                "the lasso's optimality conditions could not be met; the terms are too nearly "
                "collinear for so small an alpha"
            )
        case _core.NoConvergence():
            return DataError(
                "the absorbed effects could not be found to 10 digits; either some levels are "
                "linked only by rows of next to no weight, or three factors have nearly as many "
                "levels as there are rows"
            )
        case _core.StreamFailure(message=message):
            # Arrow's interface carries only the text of its producer's exception.
            if b"KeyboardInterrupt" in message or message.startswith(b"INTERRUPT"):
                return KeyboardInterrupt()
            return DataError(
                f"{place or 'the Arrow data'} cannot be read: {message.decode(errors='replace')}"
            )
    assert isinstance(cause, _core.NoRows)
    return no_rows(cause.dropped)


@contextmanager
def explained(columns: Columns) -> Iterator[None]:
    """For work on sums. A pass over rows explains its own faults."""
    try:
        yield
    except _core.Fault as fault:
        raise explain(fault.args[0], columns) from None


def no_rows(dropped: int, more: str = "") -> DataError:
    why = (
        f"{dropped:,} had a missing value"
        if dropped
        else "the data is empty, or all its weights are 0"
    )
    return DataError(f"no usable rows: {why}{more}")


def warn_of_dropped(used: Any, dropped: Any, columns: Columns, note: str = "") -> None:
    """Warn once if any target lost rows. The counts are per target."""
    most = int(max(dropped.tolist()))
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


def warn_of_missing_keys(count: int, is_from_file: bool) -> None:
    if count:
        remedy = "; if NA or None is a key in the file, set keep_na_keys=True (--keep-na-keys)"
        warn(
            f"left out {count:,} rows whose key or label is missing{remedy * is_from_file}",
            MissingWarning,
        )
