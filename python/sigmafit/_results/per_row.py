"""Results for each row of new data, as arrays or as a CSV file."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from sigmafit import _core
from sigmafit._base.arrays import Array
from sigmafit._base.errors import OptionError
from sigmafit._base.output import write_text, writing_csv
from sigmafit._base.settings import thread_limit
from sigmafit._data.faults import warn_of_inestimable
from sigmafit._model.columns import Selector, selectors

if TYPE_CHECKING:
    from sigmafit._data.rows import Rows
    from sigmafit._data.table import Work

Predicted: TypeAlias = tuple[Array, int]
"""Results per row, and at how many rows the fit cannot estimate the mean."""


class Delivery(NamedTuple):
    """The arguments of `predict` that say where its results go, and how it runs."""

    out: Any = None
    keep: Any = ()
    threads: int | None = None
    progress: bool | None = None

    @property
    def kept(self) -> list[Selector]:
        kept = [] if self.keep is None else selectors(self.keep)
        if kept and self.out is None:
            raise OptionError("keep= copies columns to a file, so it needs out=")
        return kept

    def run(
        self, work: "Work[Predicted]", rows: "Rows", targets: Sequence[str], kinds: Sequence[str]
    ) -> list[Array] | None:
        """For each kind of result that `work` has, a row of targets per row; None with `out`."""
        if self.out is None:
            values, inestimable = rows.run(work, thread_limit(self.threads), self.progress)
        else:
            inestimable = self.write(work, rows, [f"{y}_{kind}" for kind in kinds for y in targets])
        rows.warn_of_unseen_levels()
        # An interval says so itself, by being NaN.
        warn_of_inestimable(inestimable if len(kinds) == 1 else 0)
        width = len(targets)
        return (
            None
            if self.out is not None
            else [values[:, k * width : (k + 1) * width] for k in range(len(kinds))]
        )

    def write(self, work: "Work[Predicted]", rows: "Rows", names: list[str]) -> int:
        """`names` are those of the results."""
        if rows.table.holds(self.out):
            raise OptionError(
                f"the output would overwrite the input {getattr(self.out, 'name', self.out)}"
            )
        kept = rows.kept_names
        with writing_csv(self.out) as file:
            write = partial(write_text, file)

            def to_csv(source: Any, threads: int, watcher: Any) -> Predicted:
                write((",".join(map(_core.csv_cell, kept + names)) + "\n").encode())
                return work(_core.CsvOutput(source, len(kept), write), threads, watcher)

            return rows.run(to_csv, thread_limit(self.threads), self.progress)[1]
