"""Dask collections: sums per partition and a tree of additions, on the user's own scheduler."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from sigmafit._base.errors import DataError, OptionError, extra
from sigmafit._base.settings import configured_threads
from sigmafit._data.column import library_of
from sigmafit._data.faults import explained, no_rows
from sigmafit._data.keys import KeyType
from sigmafit._data.roles import Request
from sigmafit._data.rows import Rows
from sigmafit._data.table import ColumnType, Part, Result, Table, Wanted
from sigmafit._model.columns import Columns

_FAN_IN = 8
_PARTITIONS_AT_ONCE = 16
_UNPAIRED = "their rows do not pair up, so pass their frame as data=, or persist it first"
_Gather: TypeAlias = Callable[[Any, Request], Rows]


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
    """Makes the `Rows` of one partition, wherever that is."""

    gather: _Gather
    request: Request
    """With True in place of each value that a partition brings; None if it is the data."""
    is_table: bool
    is_swapped: bool = False
    key_names: Sequence[str] = ()

    def __call__(self, parts: tuple[Any, ...]) -> Rows:
        if self.is_table:
            rows = self.gather(parts[0], self.request)
        else:
            left = iter(parts)
            x, y, weights = (flag and next(left) for flag in self.request[:3])
            by = list(left) if isinstance(self.request.by, list) else next(left, None)
            rows = self.gather(None, self.request._replace(x=x, y=y, weights=weights, by=by))
        if self.is_swapped:
            rows.swap()
        rows.order_keys_as(self.key_names)
        return rows


def _of_partition(
    opener: _Opener, summarize: Callable[[Rows], Result], number: int, *parts: Any
) -> Result | None:
    if not any(map(len, parts)):
        return None
    if len(set(map(len, parts))) > 1:
        raise DataError(
            f"the Dask inputs differ in their number of rows in partition {number}; {_UNPAIRED}"
        )
    configured_threads()
    try:
        with opener(parts) as rows:
            return summarize(rows)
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

    def __init__(self, specimen: Table, opener: _Opener, partitions: list[tuple[Any, ...]]) -> None:
        self._specimen, self.opener, self.partitions = specimen, opener, partitions
        self.names = specimen.names

    def types_of(self, columns: list[int]) -> list[ColumnType]:
        return self._specimen.types_of(columns)

    def width_of(self, column: int) -> int | None:
        return self._specimen.width_of(column)

    def key_type(self, column: int) -> KeyType | None:
        return self._specimen.key_type(column)

    def parts(self, wanted: Wanted, threads: int) -> Iterator[Part]:
        compute = extra("dask", "a Dask collection", "dask").compute
        for first in range(0, len(self.partitions), _PARTITIONS_AT_ONCE):
            computed = compute(*self.partitions[first : first + _PARTITIONS_AT_ONCE])
            for number, values in enumerate(computed, first):
                for part in self.opener(values).table.parts(wanted, threads):
                    part.place = f"partition {number}"
                    yield part


class _DaskRows(Rows):
    table: _DaskTable

    def swap(self) -> None:
        super().swap()
        self.table.opener = self.table.opener._replace(is_swapped=True)

    def order_keys_as(self, names: Sequence[str]) -> None:
        super().order_keys_as(names)
        self.table.opener = self.table.opener._replace(key_names=names)

    # The scheduler keeps the cores busy, so a task takes one thread unless told otherwise.
    def total(
        self,
        summarize: Callable[[Rows, int, bool | None], Result],
        add: Callable[[list[Result]], Result],
        threads: int,
        progress: bool | None,
    ) -> Result:
        delayed = extra("dask", "a Dask collection", "dask").delayed
        leaf = delayed(
            partial(_of_partition, self.table.opener, partial(_summarized, summarize, threads or 1))
        )
        node = delayed(partial(_add_present, add, self.columns))
        level = [leaf(number, *parts) for number, parts in enumerate(self.table.partitions)]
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
        # Partitions are given the columns by name, and Dask need not read any others.
        wanted, names = first.wanted, first.table.names
        columns, kept = first.columns, [names[j] for j in wanted.kept_keys]
        by_name = Request(columns.x, columns.y, columns.weights, columns.by or None, False, kept)
        values = [data[[data.columns[j] for j in sorted({*wanted.values, *wanted.keys})]]]
        opener, partitions = _Opener(gather, by_name, True), _paired_frames(values)
    else:
        keys = request.key_values
        given = (value for value in (*request[:3], *keys) if value is not None)
        values = [value.data if library_of(value) == "xarray" else value for value in given]
        x, y, weights = (None if value is None else True for value in request[:3])
        by: Any = [] if keys and keys[0] is not request.by else None
        opener = _Opener(gather, Request(x, y, weights, by, request.needs_target), False)
        if not any(map(_is_array, values)):
            partitions = _paired_frames(values)
        elif all(map(_is_array, values)):
            values, partitions = _paired_arrays(values)
        else:
            raise OptionError("Dask frames and arrays cannot be mixed; pass one frame as data=")
    specimen = opener(tuple(map(_specimen, values)))
    first = specimen if data is None else first
    table = _DaskTable(specimen.table, opener, list(zip(*partitions, strict=True)))
    return _DaskRows(table, specimen.wanted, first.columns, first.is_vector)
