"""Dask collections: sums per partition and a tree of additions, on the user's own scheduler."""

from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any

import numpy as np

from sigmafit import _core
from sigmafit._base.errors import DataError, OptionError, extra
from sigmafit._base.options import Model
from sigmafit._base.settings import configured_threads
from sigmafit._data.faults import explain, no_rows
from sigmafit._data.roles import Targets
from sigmafit._data.rows import Result, Rows, Work, gather

_FAN_IN = 8


def _is_array(value: Any) -> bool:
    return hasattr(type(value), "numblocks") or not hasattr(type(value), "__dask_graph__")


def _specimen(value: Any) -> Any:
    """A few made-up rows of the same columns and types."""
    if _is_array(value):
        return np.ones((2, *value.shape[1:]), value.dtype)
    return extra("dask.dataframe.utils", "a Dask frame", "dask").meta_nonempty(value._meta)


def _aligned(values: list[Any]) -> list[tuple[Any, list[Any]]]:
    """Each input with its partitions, which cover the same rows in all."""
    if not any(map(_is_array, values)):
        if len({value.npartitions for value in values}) > 1:
            raise DataError(
                "the Dask inputs must have the same partitions; pass one frame as data="
            )
        return [(value, value.to_delayed()) for value in values]
    if not all(map(_is_array, values)):
        raise OptionError("Dask frames and arrays cannot be mixed; pass one frame as data=")
    arrays = list(map(extra("dask.array", "a Dask array", "dask").asarray, values))
    if any(array.ndim not in (1, 2) or np.isnan(array.shape).any() for array in arrays):
        raise DataError(
            "Dask arrays must be vectors or matrices of known shape; see compute_chunk_sizes"
        )
    if len({len(array) for array in arrays}) > 1:
        raise DataError(f"the inputs differ in their number of rows: {[len(a) for a in arrays]}")
    rows = max((array.chunks[0] for array in arrays), key=len)
    return [(a, list(a.rechunk((rows, -1)[: a.ndim]).to_delayed().ravel())) for a in arrays]


def _of_partition(
    summarize: Callable[[Rows], bytes],
    arguments: dict[str, Any],
    swapped: bool,
    names: list[str],
    number: int,
    *parts: Any,
) -> bytes | None:
    if not any(map(len, parts)):
        return None
    configured_threads()
    try:
        with gather(**(arguments | dict(zip(names, parts, strict=True)))) as rows:
            if swapped:
                rows.swap()
            return summarize(rows)
    except DataError as error:
        raise DataError(f"partition {number}: {error}") from None


def _moments(degree: int, policy: int, threads: int, rows: Rows) -> bytes:
    return rows.accumulate(degree, policy, threads, False).to_bytes()


def _add_moments(*parts: bytes) -> bytes:
    return reduce(_core.Moments.plus, map(_core.Moments.from_bytes, parts)).to_bytes()


def _groups(model: Model, policy: int, threads: int, rows: Rows) -> bytes:
    table = _core.GroupTable(model)
    rows.add_to_groups(table, model, policy, threads, False)
    table.finish(threads)
    return table.to_bytes()


def _add_groups(model: Model, *parts: bytes) -> bytes:
    table = _core.GroupTable(model)
    for part in parts:
        table.add_bytes(part)
    table.finish(1)
    return table.to_bytes()


def _add_present(
    add: Callable[..., bytes], explain: Callable[[_core.Fault], DataError], *parts: bytes | None
) -> bytes | None:
    present = [part for part in parts if part is not None]
    try:
        return add(*present) if present else None
    except _core.Fault as fault:
        raise explain(fault) from None


class DaskRows(Rows):
    def __init__(self, x: Any, y: Any, weights: Any, data: Any, targets: Targets, by: Any) -> None:
        self._arguments = {
            "x": x,
            "y": y,
            "weights": weights,
            "data": data,
            "by": by,
            "targets": targets,
        }
        if data is not None and _is_array(data):
            raise OptionError("Dask arrays are passed as x and y, not as data=")
        inputs = (
            {"data": data} if data is not None else {"x": x, "y": y, "weights": weights, "by": by}
        )
        self._names = [name for name, value in inputs.items() if value is not None]
        self._collections = [inputs[name] for name in self._names]
        aligned = None if data is not None else _aligned(self._collections)
        specimens = map(_specimen, [value for value, _ in aligned] if aligned else [data])
        with gather(**(self._arguments | dict(zip(self._names, specimens, strict=True)))) as rows:
            self.columns, self.is_vector = rows.columns, rows.is_vector
            self.key_dtypes = rows.key_dtypes if by is not None else []
        self._arguments |= dict.fromkeys(self._names)
        if aligned is None:
            # Partitions are given the columns by name, and Dask need not read any others.
            columns = self.columns
            self._arguments |= {
                "x": columns.x,
                "y": columns.y,
                "weights": columns.weights,
                "by": columns.by or None,
            }
            used = {*columns.x, *columns.y, *columns.by, columns.weights}
            aligned = _aligned([data[[label for label in data.columns if str(label) in used]]])
        self._partitions = [partitions for _, partitions in aligned]
        self._swapped = False

    def swap(self) -> None:
        self._swapped, self.columns = True, self.columns.swapped()

    def _reduce(
        self, summarize: Callable[[Rows], bytes], add: Callable[..., bytes]
    ) -> bytes | None:
        delayed = extra("dask", "a Dask collection", "dask").delayed
        leaf = delayed(
            partial(_of_partition, summarize, self._arguments, self._swapped, self._names)
        )
        node = delayed(partial(_add_present, add, partial(explain, columns=self.columns)))
        level = [
            leaf(number, *parts) for number, parts in enumerate(zip(*self._partitions, strict=True))
        ]
        while len(level) > 1:
            level = [node(*level[i : i + _FAN_IN]) for i in range(0, len(level), _FAN_IN)]
        total: bytes | None = level[0].compute()
        return total

    # The scheduler keeps the cores busy, so a task takes one thread unless told otherwise.
    def accumulate(
        self, degree: int, policy: int, threads: int, progress: bool | None
    ) -> _core.Moments:
        total = self._reduce(partial(_moments, degree, policy, threads or 1), _add_moments)
        if total is None:
            raise no_rows(0)
        return _core.Moments.from_bytes(total)

    def add_to_groups(
        self,
        table: _core.GroupTable,
        model: Model,
        policy: int,
        threads: int,
        progress: bool | None,
    ) -> None:
        if total := self._reduce(
            partial(_groups, model, policy, threads or 1), partial(_add_groups, model)
        ):
            table.add_bytes(total)

    def run(self, work: Work[Result], threads: int, progress: bool | None) -> Iterator[Result]:
        raise OptionError(
            "Dask collections serve fit, moments, update, corr and fit_groups; for the rest, use "
            "map_partitions or compute them first"
        )
