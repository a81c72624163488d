"""Which columns of a table are the predictors, the targets, the weights and the keys."""

import re
from collections.abc import Sequence
from numbers import Integral
from typing import Any

from sigmafit._base.errors import DataError, OptionError
from sigmafit._core import Quantity
from sigmafit._data.request import Request
from sigmafit._data.table import Table, Wanted
from sigmafit._model.columns import Columns, Selector, find_column, is_selector, listing, selectors

# What pandas and R call the column that numbers the rows.
_ROW_LABELS = ("", "Unnamed: 0", "rownames", "row.names")
_ELEMENT = re.compile(r"(.*)\[(\d+)\]", re.S)


def resolve(request: Request, table: Table) -> tuple[Wanted, Columns]:
    def find(wanted: Any) -> list[int]:
        return [] if wanted is None else [j for s in selectors(wanted) for j in _find(s, table)]

    if request.weights is not None and not is_selector(request.weights):
        raise OptionError(
            f"with data=, {'yerr' if request.yerr else 'weights'} must name one column"
        )
    if _has_labels_for_names(request, len(table.names)):
        raise OptionError("with data=, keys and labels are given by the names of their columns")
    weights = next(iter(find(request.weights)), None)
    x, y, keys = find(request.x), find(request.y), find(request.by)
    if request.y is not None and not y and request.needs_target:
        raise OptionError("y names no column")
    keys += find(request.on)

    left_out: list[int] = []
    if request.x is None or (not y and request.needs_target):
        taken = {*x, *y, weights, *keys}
        free = [j for j in range(len(table.names)) if j not in taken]
        x, y = _complete(request, table, x, y, free)
        left_out = sorted({*free} - {*x, *y})

    kept = find(request.keep or None)
    x_names, y_names = element_names(table, x), element_names(table, y)
    return Wanted(x, y, weights, keys + kept, len(kept), has_times=request.on is not None), Columns(
        x_names,
        y_names,
        single=(request.y is None or is_selector(request.y)) and len(y_names) < 2,
        x_named=True,
        y_named=True,
        weights=None if weights is None else table.names[weights],
        left_out=tuple(map(table.names.__getitem__, left_out)),
        by=tuple(map(table.names.__getitem__, keys)),
    )


def _has_labels_for_names(request: Request, columns: int) -> bool:
    """An array of them would otherwise pass for a list of names or positions."""
    if request.by is None or is_selector(request.by):
        return False
    given = selectors(request.by)
    positions = [own for own in given[: columns + 1] if isinstance(own, Integral)]
    return (
        getattr(getattr(request.by, "dtype", None), "kind", "-") in "iufbMm"
        or len(given) > columns
        or len(set(positions)) < len(positions)
    )


def _complete(
    request: Request, table: Table, x: list[int], y: list[int], free: list[int]
) -> tuple[list[int], list[int]]:
    """Fill in what was left out from the numeric columns, or failing those, a time."""
    free = [j for j in free if not is_row_labels(table, j) and table.width_of(j) is None]
    types = [
        (j, t.quantity) for j, t in zip(free, table.types_of(free), strict=True) if not t.is_label
    ]
    numbers = [j for j, quantity in types if quantity == Quantity.NUMBER]
    times = [j for j, quantity in types if quantity in (Quantity.TIME_STAMP, Quantity.DURATION)]
    if not y and request.needs_target:
        pair = x + (times if request.x is None and len(numbers) == 1 else []) + numbers
        if len(pair) != 2 or not numbers:
            found = listing([table.names[j] for j in numbers])
            raise DataError(
                "name the target with y= (-y): it may be left out only where there are "
                f"exactly two numeric columns, and those of {table.place} are {found}"
            )
        return pair[:1], pair[1:]
    if not numbers and len(times) != 1:
        raise DataError(
            f"{table.place} has no other numeric column; name the predictors with x= (-x) from "
            f"{listing(table.names)}"
        )
    return numbers or times, y


def no_values(name: str, is_fitted: bool) -> OptionError:
    note = "; a fit keeps no rows, so pass them again" * is_fitted
    return OptionError(f"{name} is required, or data= with named columns{note}")


def is_row_labels(table: Table, column: int) -> bool:
    name = table.names[column]
    return (
        (column == 0 and name in _ROW_LABELS)
        or name in table.index_names
        or name.startswith("__index_level_")
    )


def element_names(table: Table, columns: list[int]) -> tuple[str, ...]:
    names: list[str] = []
    for j in columns:
        name, width = table.names[j], table.width_of(j)
        names += [name] if width is None else [f"{name}[{i}]" for i in range(width)]
    return tuple(names)


def _find(wanted: Selector, table: Table) -> list[int]:
    """A column of several numbers is read whole, and answers to the name of its first."""
    if not isinstance(wanted, str):
        _check_is_no_label(wanted, getattr(table, "labels", ()))
    elif wanted.endswith("]") and (element := _ELEMENT.fullmatch(wanted)):
        is_element = wanted not in table.names and element[1] in table.names
        if is_element and table.width_of(column := table.names.index(element[1])) is not None:
            return [column] if element[2] == "0" else []
    return [find_column(wanted, table.names, table.place, table.note)]


def _check_is_no_label(given: object, labels: Sequence[Any]) -> None:
    numbered = (
        j for j, label in enumerate(labels) if isinstance(label, Integral) and label == given
    )
    if isinstance(given, Integral) and any(j != given for j in numbered):
        raise DataError(
            f"{given} could be a position or a label, and here they differ; "
            f"write {str(given)!r} for the label"
        )
