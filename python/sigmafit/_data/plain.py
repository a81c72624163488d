"""Plain numbers in memory, which the core can take in less time than `gather` would need.

Whatever is in doubt is left to `gather`, which also has the words for what is wrong.
"""

import math
from typing import Any

import numpy as np

from sigmafit._model.columns import Columns, unnamed_columns

_BRIEF_PRODUCTS = 10**9


def is_brief(rows: int, columns: Columns, degree: Any) -> bool:
    """Whether it is too little work to need a progress bar."""
    if rows <= 10_000:
        return True
    if type(degree) is not int or degree not in range(21):
        return False
    terms = math.comb(len(columns.x) + degree, degree)
    return rows * terms * (terms + len(columns.y)) < _BRIEF_PRODUCTS


def plain_width(values: Any) -> int:
    """The number of columns of a numeric vector or matrix, and -1 for anything else."""
    if type(values) is not np.ndarray or values.dtype.kind not in "fiub":
        return -1
    shape: tuple[int, ...] = values.shape
    return shape[1] if len(shape) == 2 else 1 if len(shape) == 1 else -1


def plain_columns(x: Any, y: Any, weights: Any, degree: Any) -> Columns | None:
    """The columns of numeric arrays that pair up."""
    if plain_width(x) < 0 or plain_width(y) < 1 or not 0 < (rows := len(x)) == len(y):
        return None
    if weights is not None and (plain_width(weights) < 0 or weights.shape != (rows,)):
        return None
    columns = unnamed_columns(x.shape[1:], y.shape[1:])
    return columns if is_brief(rows, columns, degree) else None


def plain_frame(
    frame: Any, x: Any, y: Any, weights: Any, degree: Any
) -> tuple[tuple[Any, ...], Columns] | None:
    """The core's source for columns of pandas or polars that are named exactly, and their names."""
    if type(y) is not str or not (weights is None or type(weights) is str):
        return None
    from sigmafit._data.column import library_of
    from sigmafit._data.memory import memory_table
    from sigmafit._data.roles import is_row_labels

    if library_of(frame) not in ("pandas", "polars") or not (table := memory_table(frame)):
        return None
    places = dict(zip(table.names, range(len(table.names)), strict=True))
    others = [y] if weights is None else [y, weights]
    if x is None:
        x = [name for name, j in places.items() if name not in others]
        if any(is_row_labels(table, places[name]) for name in x):
            return None
    elif type(x) is str:
        x = [x]
    if type(x) is not list or not x or len(places) < len(table.names):
        return None
    values = []
    for name in x + others:
        if type(name) is not str or name not in places:
            return None
        if (numbers := table.column(places[name]).plain_numbers()) is None:
            return None
        values.append(numbers)
    columns = Columns(tuple(x), (y,), True, True, True, weights)
    source = values[: len(x)], values[len(x)], None if weights is None else values[-1]
    return (source, columns) if is_brief(table.count or 0, columns, degree) else None
