"""A call's data: a table, the columns that are wanted of it, and the names that answers need."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Self

from sigmafit import _core
from sigmafit._base.errors import DataError, MissingWarning, times_as_weights, warn
from sigmafit._core import Missing, Quantity
from sigmafit._data.faults import no_rows
from sigmafit._data.keys import KeyType
from sigmafit._data.rereadable import SpooledTable
from sigmafit._data.table import Result, Table, Wanted, Work
from sigmafit._model.columns import Columns, folded, listing


class Rows:
    """Use it in a `with` block."""

    def __init__(self, table: Table, wanted: Wanted, columns: Columns, is_vector: bool) -> None:
        """`is_vector` says whether `x` was one column, as opposed to a matrix or a list."""
        self.table, self.columns, self.is_vector = table, columns, is_vector
        named = wanted.named_keys
        for j in [*wanted.keys, *([] if wanted.weights is None else [wanted.weights])]:
            if table.width_of(j) is not None:
                raise DataError(f"weights and keys must be vectors, and {table.names[j]!r} is not")
        weights = [] if wanted.weights is None else table.types_of([wanted.weights])
        if weights and weights[0].quantity in (Quantity.TIME_STAMP, Quantity.DURATION):
            raise times_as_weights()
        groups = len(named) - wanted.has_times
        key_types = [
            *map(table.key_type, named[:groups]),
            *map(table.time_key_type, named[groups:]),
        ]
        self.wanted = wanted._replace(key_types=key_types) if named else wanted

    @property
    def key_types(self) -> Sequence[KeyType | None]:
        return self.wanted.key_types

    @property
    def kept_names(self) -> list[str]:
        return [self.table.names[j] for j in self.wanted.kept_keys]

    @property
    def n_filtered(self) -> int:
        """Of the last pass."""
        return 0

    @property
    def filter_key(self) -> str:
        """What `where` is, in one spelling."""
        return ""

    def make_rereadable(self) -> None:
        if not self.table.is_rereadable:
            self.table = SpooledTable(self.table, is_shared=False)

    def keep_rejected_rows(self) -> None:
        """For work that goes by the rows' numbers: those that `where` rejects get a weight of 0."""

    def unseen_factors(self) -> list[str]:
        """Those of which the last pass met a level that the fit lacks."""
        return []

    def warn_of_unseen_levels(self) -> None:
        if names := self.unseen_factors():
            warn(
                f"some rows have a level of {listing(names)} that the fit has not seen, and give "
                "NaN",
                MissingWarning,
            )

    def refuse_unseen_levels(self) -> None:
        if names := self.unseen_factors():
            raise DataError(
                f"the new rows have a level of {listing(names)} that these groups lack; fit all "
                "rows together"
            )

    def refuse_categories(self) -> None:
        for j in filter(self.table.is_category, self.wanted.x):
            if self.table.types_of([j])[0].quantity is not None:
                raise DataError(
                    f"column {self.table.names[j]!r} is categorical, so its values are labels and "
                    "not amounts; convert it to numbers if they are"
                )

    def run(self, work: Work[Result], threads: int, progress: bool | None) -> Result:
        return self.table.run(work, self.wanted, self.columns, threads, progress)

    def total(
        self,
        summarize: Callable[["Rows", int, bool | None], Result],
        add: Callable[[list[Result]], Result],
        threads: int,
        progress: bool | None,
    ) -> Result:
        """Lets partitions be summarized where they are, and added. All of it must pickle."""
        return summarize(self, threads, progress)

    def moments(
        self, degree: int, missing: Missing, threads: int, progress: bool | None
    ) -> _core.Moments:
        work = partial(_core.accumulate, degree=degree, missing=missing)
        return self.total(partial(_run, work), _added, threads, progress)

    def swap(self) -> None:
        """Make the targets the predictors, and the other way round."""
        self.wanted = self.wanted._replace(x=self.wanted.y, y=self.wanted.x)
        self.columns = self.columns.swapped()

    def order_keys_as(self, names: Sequence[str]) -> None:
        """If the keys have these names, in any order."""
        own, wanted = ([folded(name) for name in side] for side in (self.columns.by, names))
        if own != wanted and sorted(own) == sorted(wanted):
            order, keys = list(map(own.index, wanted)), self.wanted
            self.columns = self.columns._replace(by=tuple(names))
            self.wanted = keys._replace(
                keys=[keys.keys[j] for j in order] + keys.kept_keys,
                key_types=[keys.key_types[j] for j in order],
            )

    def why_no_rows(self, dropped: int) -> DataError:
        """Names the columns that are missing throughout, if the data can be read again."""
        if not dropped or not self.table.is_rereadable:
            return no_rows(dropped)
        names = self.columns.x + self.columns.y
        alone = Wanted([], self.wanted.x + self.wanted.y, None, [])
        count = partial(_core.accumulate, degree=1, missing=Missing.DROP)
        present = self.table.run(count, alone, self.columns, 0, False).rows()
        empty = [name for name, rows in zip(names, present, strict=True) if not rows]
        return no_rows(
            dropped, f", and all values of {listing(empty)} are missing" if empty else ""
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.table.close()


def _added(parts: list[_core.Moments]) -> _core.Moments:
    return reduce(_core.Moments.plus, parts)


def _run(work: Work[Result], rows: Rows, threads: int, progress: bool | None) -> Result:
    return rows.run(work, threads, progress)
