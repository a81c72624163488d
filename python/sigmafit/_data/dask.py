"""Dask collections: sums per partition and a tree of additions, on the user's own scheduler."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from sigmafit._base.errors import DataError, OptionError, extra
from sigmafit._base.settings import configured_threads
from sigmafit._data.column import library_of
from sigmafit._data.faults import explained, no_rows
from sigmafit._data.keys import KeyType
from sigmafit._data.request import Request
from sigmafit._data.rows import Rows
from sigmafit._data.table import ColumnType, Part, Result, Table, Wanted
from sigmafit._model.columns import Columns

_FAN_IN = 8
_PARTITIONS_AT_ONCE = 16
_UNPAIRED = "their rows do not pair up, so pass their frame as data=, or persist it first"
_Gather: TypeAlias = Callable[..., Rows]
"""It takes the data and the request, and `fitted=None` stops it looking for a fit's columns."""


def _is_array(value: Any) -> bool:
    return hasattr(type(value), "numblocks") or not hasattr(type(value), "__dask_graph__")


def _specimen(value: Any) -> Any:
    """A few made-up rows of the same columns and types."""
    if _is_array(value):
        return np.ones((2, *value.shape[1:]), value.dtype)
    return extra("dask.dataframe.utils", "a Dask frame", "dask").meta_nonempty(value._meta)


def _paired_frames(frames: list[Any]) -> list[list[Any]]:
    # Optimised one by one, each would get a shuffle or a grouping of files of its own.
    partitions = [frame.to_delayed(optimize_graph=len(frames) == 1) for frame in frames]
    if len(set(map(len, partitions))) > 1:
        raise DataError("the Dask inputs must have the same partitions; pass one frame as data=")
    return partitions


def _after(_earlier: object, function: Callable[..., Result], *arguments: Any) -> Result:
    return function(*arguments)


def _with_ordered_shuffles(arrays: list[Any]) -> list[Any]:
    """Arrays made from one shuffled frame each repeat its shuffle, which leaves rows in the order
    in which its tasks happened to run. So each is made to wait for the one before."""
    graphs = [dict(array.__dask_graph__()) for array in arrays]
    names = [{str(key[0]) for key in graph if isinstance(key, tuple)} for graph in graphs]
    remote = {
        frozenset(n for n in own if "shuffle-transfer" in n or "hash-join-transfer" in n)
        for own in names
    }
    is_cut_alike = (
        len(
            {
                array.numblocks[0]
                for array, own in zip(arrays, names, strict=True)
                if any("shuffle" in name for name in own)
            }
        )
        < 2
    )
    if len(remote) > 1 or not is_cut_alike:
        raise DataError(f"these Dask arrays come from separate shuffles; {_UNPAIRED}")
    ordered = []
    for array, graph in zip(arrays, graphs, strict=True):
        shuffles = defaultdict(list)
        for key in graph:
            if isinstance(key, tuple) and str(key[0]).startswith("shuffle-partition-"):
                shuffles[key[0]].append(key)
        for keys in shuffles.values():
            for earlier, key in pairwise(sorted(keys)):
                task = graph[key]
                graph[key] = (
                    (_after, earlier, *task) if isinstance(task, tuple) else _waiting(task, earlier)
                )
        ordered.append(
            type(array)(graph, array.name, array.chunks, meta=array._meta) if shuffles else array
        )
    return ordered


def _waiting(task: Any, earlier: Any) -> Any:
    from dask.task_spec import Task, TaskRef

    return Task(task.key, _after, TaskRef(earlier), lambda value: value, task)


def _paired_arrays(values: list[Any]) -> tuple[list[Any], list[list[Any]]]:
    arrays = list(map(extra("dask.array", "a Dask array", "dask").asarray, values))
    if any(array.ndim not in (1, 2) or np.isnan(array.shape[1:]).any() for array in arrays):
        raise DataError("Dask arrays must be vectors or matrices of known width")
    if len(arrays) > 1:
        arrays = _with_ordered_shuffles(arrays)
    if any(np.isnan(array.shape[0]) for array in arrays):
        if len({array.numblocks[0] for array in arrays}) > 1:
            raise DataError("these Dask arrays must be of known shape; see compute_chunk_sizes")
        rows: dict[int, Any] = {}
    elif len({len(array) for array in arrays}) > 1:
        raise DataError(f"the inputs differ in their number of rows: {[len(a) for a in arrays]}")
    else:
        rows = {0: max((array.chunks[0] for array in arrays), key=len)}
    whole = [array.rechunk(rows | ({1: -1} if array.ndim == 2 else {})) for array in arrays]
    return arrays, [list(array.to_delayed().ravel()) for array in whole]


class _Opener(NamedTuple):
    """Makes the table of one partition, wherever that is."""

    gather: _Gather
    request: Request | None
    """With True in place of each value that a partition brings; None if it is the data."""

    def __call__(self, parts: tuple[Any, ...]) -> Rows:
        if self.request is None:
            return self.gather(parts[0], Request((), needs_target=False), fitted=None)
        left = iter(parts)
        x, y, weights = (flag and next(left) for flag in self.request[:3])
        by = list(left) if isinstance(self.request.by, list) else next(left, None)
        return self.gather(None, self.request._replace(x=x, y=y, weights=weights, by=by))


def _of_partition(
    opener: _Opener,
    wanted: Wanted,
    columns: Columns,
    summarize: Callable[[Rows], Result],
    number: int,
    *parts: Any,
) -> Result | None:
    if not any(map(len, parts)):
        return None
    if len(set(map(len, parts))) > 1:
        raise DataError(
            f"the Dask inputs differ in their number of rows in partition {number}; {_UNPAIRED}"
        )
    configured_threads()
    try:
        own = wanted._replace(orders={k: {} for k in wanted.orders or ()})
        return summarize(Rows(opener(parts).table, own, columns, is_vector=False))
    except DataError as error:
        raise DataError(f"partition {number}: {error}") from None


def _summarized(
    summarize: Callable[[Rows, int, bool | None], Result], threads: int, rows: Rows
) -> Result:
    return summarize(rows, threads, False)


def _add_present(
    add: Callable[[list[Result]], Result], columns: Columns, *parts: Result | None
) -> Result | None:
    present = [part for part in parts if part is not None]
    with explained(columns):
        return add(present) if present else None


class _DaskTable(Table):
    """For work that needs the rows in order: partitions come to this process a few at a time."""

    def __init__(
        self, specimen: Table, opener: _Opener, frame: Any, partitions: list[list[Any]]
    ) -> None:
        """It has either a frame, or the partitions of each of some values."""
        self._specimen, self.opener, self._frame, self._partitions = (
            specimen,
            opener,
            frame,
            partitions,
        )
        self.names = specimen.names

    def partitions_for(self, wanted: Wanted) -> tuple[list[tuple[Any, ...]], Wanted]:
        """And the columns' places in those. Dask need not read any others of a frame."""
        partitions = self._partitions
        if self._frame is not None:
            used = sorted({*wanted.values, *wanted.keys})
            partitions = _paired_frames([self._frame[[self._frame.columns[j] for j in used]]])
            wanted = wanted.renumbered(used.index)
        return list(zip(*partitions, strict=True)), wanted

    def is_category(self, column: int) -> bool:
        return self._specimen.is_category(column)

    def types_of(self, columns: list[int]) -> list[ColumnType]:
        return self._specimen.types_of(columns)

    def width_of(self, column: int) -> int | None:
        return self._specimen.width_of(column)

    def key_type(self, column: int) -> KeyType | None:
        return self._specimen.key_type(column)

    def parts(self, wanted: Wanted, threads: int) -> Iterator[Part]:
        compute = extra("dask", "a Dask collection", "dask").compute
        partitions, wanted = self.partitions_for(wanted)
        for first in range(0, len(partitions), _PARTITIONS_AT_ONCE):
            computed = compute(*partitions[first : first + _PARTITIONS_AT_ONCE])
            for number, values in enumerate(computed, first):
                for part in self.opener(values).table.parts(wanted, threads):
                    part.place = f"partition {number}"
                    yield part


class _DaskRows(Rows):
    table: _DaskTable

    # The scheduler keeps the cores busy, so a task takes one thread unless told otherwise.
    def total(
        self,
        summarize: Callable[[Rows, int, bool | None], Result],
        add: Callable[[list[Result]], Result],
        threads: int,
        progress: bool | None,
    ) -> Result:
        delayed = extra("dask", "a Dask collection", "dask").delayed
        partitions, wanted = self.table.partitions_for(self.wanted)
        each = partial(_summarized, summarize, threads or 1)
        leaf = delayed(partial(_of_partition, self.table.opener, wanted, self.columns, each))
        node = delayed(partial(_add_present, add, self.columns))
        level = [leaf(number, *parts) for number, parts in enumerate(partitions)]
        while len(level) > 1:
            level = [node(*level[i : i + _FAN_IN]) for i in range(0, len(level), _FAN_IN)]
        total: Result | None = level[0].compute()
        if total is None:
            raise no_rows(0)
        return total


def dask_rows(data: Any, request: Request, gather: _Gather) -> Rows:
    if data is not None:
        if _is_array(data):
            raise OptionError("Dask arrays are passed as x and y, not as data=")
        first = gather(_specimen(data), request)
        table = _DaskTable(first.table, _Opener(gather, None), data, [])
    else:
        keys = request.key_values
        given = (value for value in (*request[:3], *keys) if value is not None)
        values = [value.data if library_of(value) == "xarray" else value for value in given]
        x, y, weights = (None if value is None else True for value in request[:3])
        by: Any = [] if any(key is not request.by for key in keys) or keys[1:] else None
        opener = _Opener(gather, Request(x, y, weights, by, request.needs_target))
        if not any(map(_is_array, values)):
            partitions = _paired_frames(values)
        elif all(map(_is_array, values)):
            values, partitions = _paired_arrays(values)
        else:
            raise OptionError("Dask frames and arrays cannot be mixed; pass one frame as data=")
        first = opener(tuple(map(_specimen, values)))
        table = _DaskTable(first.table, opener, None, partitions)
    return _DaskRows(table, first.wanted, first.columns, first.is_vector)
