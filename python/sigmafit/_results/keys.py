"""The keys of a table of groups, as the user knows them."""

from typing import Any, Literal

import numpy as np

from sigmafit import _core
from sigmafit._data.arrays import Array


def _as_given(column: Any, dtype: "np.dtype[Any] | None", from_file: bool) -> Array:
    if dtype is not None:
        if dtype.kind in "Mm":
            times: Array = column.view(f"{dtype.kind}8[ns]").astype(dtype)
            return times
        return np.asarray(column.astype(dtype) if dtype.kind in "bu" else column)
    # A file's keys are text, so that 04 is not 4. If nothing is lost by it, they become integers.
    if from_file and all(
        len(key) < 19 and key.removeprefix("-").isdecimal() and str(int(key)) == key
        for key in column
    ):
        return np.array(list(map(int, column)), np.int64)
    return np.array(column, object)


def _order(column: Array, kind: Literal["stable"] | None) -> Array:
    if column.dtype.kind != "O":
        return np.argsort(column, kind=kind)
    # Python's own sort, which is stable, compares text several times as fast as numpy's does.
    return np.array(sorted(range(len(column)), key=column.tolist().__getitem__), np.intp)


def sorted_keys(
    table: _core.GroupTable, dtypes: list[Any], from_file: bool
) -> tuple[list[Array], Array]:
    """Each key column in sorted order, and the table's group at each place."""
    columns = [
        _as_given(c, dtype, from_file) for c, dtype in zip(table.key_columns(), dtypes, strict=True)
    ]
    order = _order(columns[-1], None)
    for column in columns[-2::-1]:
        order = order[_order(column[order], "stable")]
    return [column[order] for column in columns], order
