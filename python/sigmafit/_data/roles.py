"""Which columns of a table are the predictors, the targets, the weights and the keys."""

import re
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, NamedTuple

from sigmafit._base.errors import DataError, OptionError
from sigmafit._core import Quantity
from sigmafit._data.table import Table, Wanted
from sigmafit._model.columns import Columns, Selector, find_column, is_selector, listing, selectors

# What pandas and R call the column that numbers the rows.
_ROW_LABELS = ("", "Unnamed: 0", "rownames", "row.names")
_ELEMENT = re.compile(r"(.*)\[(\d+)\]", re.S)


class Request(NamedTuple):
    """The columns as the caller gave them: values, or with `data` names and positions."""

    x: Any = None
    y: Any = None
    weights: Any = None
    by: Any = None
    needs_target: bool = True
    keep: Sequence[Selector] = ()
    where: Any = None
    may_look_ahead: bool = True
    """Whether a row's result may depend on later rows."""
    yerr: bool | float = False
    """As in `Columns`."""
    absorb: Any = None
    on: Any = None
    """The rows' times, which become the last key."""
    by_name: str = "key"
    """What to call `by`, where its values have no name."""

    def with_yerr(self, yerr: Any) -> "Request":
        """A number is never a column's position here."""
        if yerr is None:
            return self
        if self.weights is not None:
            raise OptionError(
                "yerr= sets the weights to 1 / yerr**2, so it does not go with weights="
            )
        if not isinstance(yerr, Real):
            return self._replace(weights=yerr, yerr=True)
        if not 1e-150 <= float(yerr) <= 1e150:
            raise OptionError(f"yerr must be positive (from 1e-150 to 1e150), not {yerr!r}")
        return self._replace(yerr=float(yerr))

    def weighted_like(self, fitted: Columns, has_data: bool) -> "Request":
        """Finds the weights again, unless it has its own."""
        if self.weights is not None or self.yerr:
            return self
        weights = fitted.weights if has_data else None
        return self._replace(
            weights=weights, yerr=fitted.yerr if weights or fitted.yerr is not True else False
        )

    @property
    def given(self) -> list[Selector]:
        parts = *self[:4], self.on, self.keep or None
        return [s for part in parts if part is not None for s in selectors(part)]

    @property
    def key_values(self) -> list[Any]:
        return self.groups + [self.on] * (self.on is not None)

    @property
    def key_stems(self) -> list[str]:
        """What to call those that have no name."""
        groups = self.groups
        is_alone = len(groups) == 1 and groups[0] is self.by
        stems = [self.by_name + str(j) * (not is_alone) for j in range(len(groups))]
        return stems + ["on"] * (self.on is not None)

    @property
    def groups(self) -> list[Any]:
        """Without `data`, `by` is one column or a list of them."""
        by = self.by
        is_several = (
            isinstance(by, list | tuple)
            and len(by) > 0
            and (
                isinstance(by[0], list | tuple)
                or (hasattr(by[0], "__len__") and not isinstance(by[0], str | bytes))
            )
        )
        return [] if by is None else list(by) if is_several else [by]

    def resolve(self, table: Table) -> tuple[Wanted, Columns]:
        def find(wanted: Any) -> list[int]:
            return [] if wanted is None else [j for s in selectors(wanted) for j in _find(s, table)]

        if self.weights is not None and not is_selector(self.weights):
            raise OptionError(
                f"with data=, {'yerr' if self.yerr else 'weights'} must name one column"
            )
        if self._has_labels_for_names(len(table.names)):
            raise OptionError("with data=, keys and labels are given by the names of their columns")
        weights = next(iter(find(self.weights)), None)
        x, y, keys = find(self.x), find(self.y), find(self.by)
        if self.y is not None and not y and self.needs_target:
            raise OptionError("y names no column")
        keys += find(self.on)

        left_out: list[int] = []
        if self.x is None or (not y and self.needs_target):
            taken = {*x, *y, weights, *keys}
            free = [j for j in range(len(table.names)) if j not in taken]
            x, y = self._complete(table, x, y, free)
            left_out = sorted({*free} - {*x, *y})

        kept = find(self.keep or None)
        x_names, y_names = element_names(table, x), element_names(table, y)
        return Wanted(
            x, y, weights, keys + kept, len(kept), has_times=self.on is not None
        ), Columns(
            x_names,
            y_names,
            single=(self.y is None or is_selector(self.y)) and len(y_names) < 2,
            x_named=True,
            y_named=True,
            weights=None if weights is None else table.names[weights],
            left_out=tuple(map(table.names.__getitem__, left_out)),
            by=tuple(map(table.names.__getitem__, keys)),
        )

    def _has_labels_for_names(self, columns: int) -> bool:
        """An array of them would otherwise pass for a list of names or positions."""
        if self.by is None or is_selector(self.by):
            return False
        given = selectors(self.by)
        positions = [own for own in given[: columns + 1] if isinstance(own, Integral)]
        return (
            getattr(getattr(self.by, "dtype", None), "kind", "-") in "iufbMm"
            or len(given) > columns
            or len(set(positions)) < len(positions)
        )

    def _complete(
        self, table: Table, x: list[int], y: list[int], free: list[int]
    ) -> tuple[list[int], list[int]]:
        """Fill in what was left out from the numeric columns, or failing those, a time."""
        free = [j for j in free if not is_row_labels(table, j) and table.width_of(j) is None]
        types = [
            (j, t.quantity)
            for j, t in zip(free, table.types_of(free), strict=True)
            if not t.is_label
        ]
        numbers = [j for j, quantity in types if quantity == Quantity.NUMBER]
        times = [j for j, quantity in types if quantity in (Quantity.TIME_STAMP, Quantity.DURATION)]
        if not y and self.needs_target:
            pair = x + (times if self.x is None and len(numbers) == 1 else []) + numbers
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
