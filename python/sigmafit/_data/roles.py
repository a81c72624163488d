"""Which columns of a table are the predictors, the targets and the weights."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from sigmafit._base.errors import DataError, OptionError, times_as_weights
from sigmafit._model.columns import (
    NUMBER,
    Columns,
    Selector,
    find_column,
    is_selector,
    listing,
    selectors,
)

Targets = Literal["required", "optional"]

# What pandas and R call the column that numbers the rows.
_ROW_LABELS = ("", "Unnamed: 0", "rownames", "row.names")


class Table(Protocol):
    @property
    def names(self) -> Sequence[str]: ...
    @property
    def place(self) -> str:
        """What messages call it."""

    @property
    def note(self) -> str:
        """What to add when a name is not found."""

    def quantity(self, column: int) -> int | None:
        """None for a column that holds neither numbers nor times."""


class Roles(NamedTuple):
    x: list[int]
    y: list[int]
    weights: int | None
    keys: list[int]
    columns: Columns
    is_vector: bool
    """Whether `x` was one column, as opposed to a list."""

    @property
    def in_order(self) -> list[int]:
        return self.x + self.y + ([] if self.weights is None else [self.weights])

    @staticmethod
    def key_dtypes(quantities: Sequence[int | None]) -> list[Any]:
        """The dtypes of keys that come without one; None for text."""
        return [None if q is None else np.dtype(("i8", "M8[ns]", "m8[ns]")[q]) for q in quantities]

    def swapped(self) -> "Roles":
        return self._replace(x=self.y, y=self.x, columns=self.columns.swapped())


class Request(NamedTuple):
    """The columns as the caller gave them."""

    x: Any
    y: Any
    weights: Any
    by: Any
    targets: Targets

    @classmethod
    def by_names(cls, columns: Columns) -> "Request":
        return cls(columns.x, columns.y, columns.weights, columns.by, "optional")

    @property
    def given(self) -> list[Selector]:
        return [s for part in self[:4] if part is not None for s in selectors(part)]

    @property
    def names(self) -> list[str]:
        return [name for name in self.given if isinstance(name, str)]

    def resolve(self, table: Table) -> Roles:
        def find(wanted: Selector) -> int:
            return find_column(wanted, table.names, table.place, table.note)

        if self.weights is not None and not is_selector(self.weights):
            raise OptionError("with data=, weights must name one column")
        weights = None if self.weights is None else find(self.weights)
        if weights is not None and table.quantity(weights) not in (NUMBER, None):
            raise times_as_weights()
        x = None if self.x is None else list(map(find, selectors(self.x)))
        y = [] if self.y is None else list(map(find, selectors(self.y)))
        if self.y is not None and not y and self.targets == "required":
            raise OptionError("y names no column")

        keys = [] if self.by is None else list(map(find, selectors(self.by)))
        # An array of labels would otherwise pass for a list of positions.
        is_labels = getattr(getattr(self.by, "dtype", None), "kind", "") in tuple("iufb")
        if (is_labels and not is_selector(self.by)) or (
            len(set(keys)) < len(keys) and not all(isinstance(k, str) for k in self.by)
        ):
            raise OptionError("with data=, keys and labels are given by the names of their columns")

        left_out: list[int] = []
        if x is None or (not y and self.targets == "required"):
            taken = {*(x or ()), *y, weights, *keys}
            free = [j for j in range(len(table.names)) if j not in taken]
            x, y = self._complete(table, x, y, free)
            left_out = sorted({*free} - {*x, *y})

        def named(positions: list[int]) -> tuple[str, ...]:
            return tuple(table.names[j] for j in positions)

        columns = Columns(
            named(x),
            named(y),
            single=self.y is None or is_selector(self.y),
            x_named=True,
            y_named=True,
            weights=None if weights is None else table.names[weights],
            left_out=named(left_out),
            by=named(keys),
        )
        return Roles(x, y, weights, keys, columns, is_selector(self.x))

    def _complete(
        self, table: Table, x: list[int] | None, y: list[int], free: list[int]
    ) -> tuple[list[int], list[int]]:
        """Fill in what was left out from the numeric columns, or failing those, a time."""
        quantities = {
            j: table.quantity(j) for j in free if j > 0 or table.names[0] not in _ROW_LABELS
        }
        numbers = [j for j, quantity in quantities.items() if quantity == NUMBER]
        times = [j for j, quantity in quantities.items() if quantity not in (NUMBER, None)]
        if not y and self.targets == "required":
            pair = (x or []) + (times if x is None and len(numbers) == 1 else []) + numbers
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
