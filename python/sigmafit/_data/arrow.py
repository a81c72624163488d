"""Anything that exports an Arrow stream as a call's data."""

from collections.abc import Iterator, Sequence
from typing import Any

from sigmafit import _core
from sigmafit._base.errors import DataError
from sigmafit._base.progress import Progress
from sigmafit._data.cells import is_frame, library_of
from sigmafit._data.roles import Request, Roles
from sigmafit._data.rows import Result, Rows, Work


def check_fields(
    fields: Sequence[tuple[str, str, int | None, bool]], roles: Roles, keys: int | None = None
) -> None:
    """Checks the Arrow types of the columns and of the first `keys` keys."""
    for j in roles.in_order + roles.keys[:keys]:
        name, format, quantity, is_text = fields[j]
        if quantity is None and not (is_text and j not in roles.in_order):
            what = "text" if is_text else f"values of Arrow type {format!r}"
            raise DataError(
                f"column {name!r} holds {what}; only real numbers and times can be fitted"
            )


class ArrowRows(Rows):
    """Read in place by the core, with its chunks and its nulls."""

    note = ""

    def __init__(self, data: Any, request: Request) -> None:
        self.place = "the table"
        # Exporting a polars frame can copy columns, so only the chosen ones are exported.
        self._frame = data if library_of(data) == "polars" and hasattr(data, "to_series") else None
        self.count = len(data) if is_frame(data) and hasattr(type(data), "__len__") else None
        self._stream = self._open(data if self._frame is None else data.head(0))
        self._fields = self._stream.fields()
        self.names = [name for name, *_ in self._fields]
        self._use(request.resolve(self))
        check_fields(self._fields, self._roles)

    def _open(self, data: Any) -> _core.ArrowStream:
        try:
            return _core.ArrowStream(data.__arrow_c_stream__())
        except _core.Fault as fault:
            raise self.explain(fault) from None

    def _use(self, roles: Roles) -> None:
        self._roles, self.columns, self.is_vector = roles, roles.columns, roles.is_vector
        self._is_weighted = roles.weights is not None
        self.key_dtypes = roles.key_dtypes([self._fields[j][2] for j in roles.keys])

    def quantity(self, column: int) -> int | None:
        return self._fields[column][2]

    def swap(self) -> None:
        self._use(self._roles.swapped())

    def run(self, work: Work[Result], threads: int, progress: bool | None) -> Iterator[Result]:
        roles, stream = self._roles, self._stream
        values, keys = roles.in_order, roles.keys
        if self._frame is not None:
            chosen = sorted({*values, *keys})
            is_all = len(chosen) == len(self.names)
            stream = self._open(
                self._frame if is_all else self._frame[[self.names[j] for j in chosen]]
            )
            values, keys = ([chosen.index(j) for j in part] for part in (values, keys))
        source = stream.source(values, len(roles.x), self._is_weighted, keys, self.count)
        with Progress(progress, self.count, " rows") as bar:
            try:
                if self.count is not None:  # a table in memory, which can then be read twice
                    source.hold_all()
                result = work(source, threads, bar.watcher())
            except _core.Fault as fault:
                raise self.explain(fault) from None
            bar.advance(self.count or 0)
        yield result
