"""What every input becomes: typed columns, and the parts in which the core reads them."""

from collections import deque
from collections.abc import Callable, Collection, Container, Iterator, Sequence
from contextlib import ExitStack, closing
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from sigmafit import _core
from sigmafit._base.errors import DataError
from sigmafit._base.progress import Progress
from sigmafit._core import Quantity
from sigmafit._data.faults import explain
from sigmafit._data.fingerprints import Fingerprint
from sigmafit._data.keys import KeyType
from sigmafit._model.columns import Columns

Result = TypeVar("Result")
Work: TypeAlias = Callable[[Any, int, Any], Result]
"""A pass of the core, given a source, a thread limit and a watcher of its progress."""


class ColumnType(NamedTuple):
    quantity: Quantity | None
    """None for a column that holds neither numbers nor times."""
    is_label: bool = False
    """An index or a category, which is no predictor unless it is named."""
    zone: str = ""
    """Of time stamps that are on a clock of their own."""
    is_truth: bool = False
    """Whether its text spells true and false."""


class Wanted(NamedTuple):
    """Columns by position."""

    x: list[int]
    y: list[int]
    weights: int | None
    keys: list[int]
    kept: int = 0
    """So many last keys are only copied to the output."""
    key_types: Sequence[KeyType | None] = ()
    """Of the other keys."""
    levels: Collection[int] = ()
    """The places of the keys that are factors."""
    orders: dict[int, dict[tuple[str, ...], None]] | None = None
    """Gathers, for these keys, each order of its labels that a part comes with."""
    has_times: bool = False
    """Whether the last of the named keys must hold times."""
    is_lenient: bool = False
    """Whether a cell that is no value matters only if its row is used."""

    @property
    def values(self) -> list[int]:
        return self.x + self.y + ([] if self.weights is None else [self.weights])

    @property
    def named_keys(self) -> list[int]:
        return self.keys[: len(self.keys) - self.kept]

    @property
    def kept_keys(self) -> list[int]:
        return self.keys[len(self.keys) - self.kept :]

    def renumbered(self, place_of: Callable[[int], int]) -> "Wanted":
        x, y, keys = (list(map(place_of, side)) for side in (self.x, self.y, self.keys))
        weights = None if self.weights is None else place_of(self.weights)
        return self._replace(x=x, y=y, weights=weights, keys=keys)


class Part:
    """A file or a batch of rows."""

    size = 0
    """In the units of its table's progress."""
    scale = 1.0
    """Those units for each that the core counts."""

    def __init__(self, source: _core.Source, place: str = "", first_row: int = 0) -> None:
        self.source, self.place, self.first_row = source, place, first_row
        self.closer = ExitStack()

    def progress(self, count: int) -> int:
        """From the core's count."""
        return int(count * self.scale)

    def explain(self, cause: _core.Cause) -> DataError | None:
        """None leaves it to the general words."""
        return None

    def finish(self) -> str:
        """Called once it has been read. Returns anything that a summary should say."""
        return ""


class Table:
    names: Sequence[str]
    place = "the table"
    """What messages call it."""
    note = ""
    """What to add when a name is not found."""
    count: int | None = None
    """The number of rows, where that is known beforehand."""
    size: int | None = None
    """The number of bytes, if progress is counted in those."""
    index: Any = None
    """The labels of the rows, if pandas holds them."""
    index_names: Container[str] = ()
    is_text = False
    """Whether its columns are written as text, and so can all be read as that."""
    files: Sequence["Fingerprint"] = ()
    is_rereadable = True
    has_one_part = False
    remarks: tuple[str, ...] = ()
    """What the last pass had to say."""

    def types_of(self, columns: list[int]) -> list[ColumnType]:
        raise NotImplementedError

    def is_category(self, column: int) -> bool:
        return False

    def is_factor(self, column: int) -> bool:
        """Whether it holds text or categories."""
        if self.is_category(column):
            return True
        if self.types_of([column])[0].quantity is not None:
            return False
        try:
            key = self.key_type(column)
        except DataError:
            return False
        return key is not None and key.dtype is None

    def width_of(self, column: int) -> int | None:
        """Of a column with several numbers in each row."""
        return None

    def key_type(self, column: int) -> KeyType | None:
        """None while all its keys are missing."""
        raise NotImplementedError

    def time_key_type(self, column: int) -> KeyType | None:
        """For a key that must hold times. A reader of text then says itself which cell is none."""
        if self.is_text and self.types_of([column])[0].quantity == Quantity.TIME_STAMP:
            return KeyType(np.dtype("M8[ns]"), from_file=True)
        return self.key_type(column)

    def parts(self, wanted: Wanted, threads: int) -> Iterator[Part]:
        """At least one."""
        raise NotImplementedError

    def holds(self, file: Any) -> bool:
        """Whether it reads this path or open file."""
        return False

    def close(self) -> None:
        pass

    def run(
        self,
        work: Work[Result],
        wanted: Wanted,
        columns: Columns,
        threads: int,
        progress: bool | None,
    ) -> Result:
        """One pass over all parts, as one source."""
        unit = " rows" if self.size is None else "B"
        with (
            Progress(progress, self.count if self.size is None else self.size or None, unit) as bar,
            closing(_Pass(self.parts(wanted, threads), bar)) as live,
        ):
            try:
                source = live.next_part(0)
                if not self.has_one_part:
                    source = _core.Chain(source, live.next_part, self.count)
                result = work(
                    source,
                    threads,
                    bar.watcher(lambda n: live.parts[-1].progress(n) if live.parts else 0),
                )
            except _core.Fault as fault:
                cause = fault.args[0]
                part = live.parts[max(cause.part - live.finished, 0)] if live.parts else None
                place, first_row = (part.place, part.first_row) if part else ("", 0)
                raise (part and part.explain(cause)) or explain(
                    cause, columns, place, first_row, wanted.weights is not None
                ) from None
            self.remarks = live.finish()
        return result


class _Pass:
    """The parts that the core may still be reading."""

    def __init__(self, upcoming: Iterator[Part], bar: Progress) -> None:
        self._upcoming, self._bar = upcoming, bar
        self.parts: deque[Part] = deque()
        self.finished = self._uncounted = 0
        self._remarks: list[str] = []
        self._error: DataError | None = None

    def next_part(self, finished: int) -> Any:
        self._bar.advance(self._uncounted)
        self._retire(finished)
        part = next(self._upcoming, None)
        self._uncounted = part.size if part else 0
        self.parts.extend([part] if part else [])
        return part and part.source

    def _retire(self, finished: int) -> None:
        for _ in range(finished - self.finished):
            with (part := self.parts.popleft()).closer:
                try:
                    self._remarks += filter(None, [part.finish()])
                except DataError as error:  # kept for the end, since threads decide when this runs
                    self._error = self._error or error
        self.finished = finished

    def finish(self) -> tuple[str, ...]:
        self._bar.advance(self._uncounted)
        self._retire(self.finished + len(self.parts))
        if self._error:
            raise self._error
        more = len(self._remarks) - 5
        return (*self._remarks[:5], *[f"and others in {more:,} more files"] * (more > 0))

    def close(self) -> None:
        for part in self.parts:
            part.closer.close()
        getattr(self._upcoming, "close", list)()
