"""Columns that are copied to a file, as the same text whatever holds them."""

from typing import Any

import numpy as np

from sigmafit import _core
from sigmafit._base.arrays import Array
from sigmafit._core import Quantity
from sigmafit._data.arrays import as_quantity, is_absent
from sigmafit._data.column import Column, NumpyColumn


def _clock_times(durations: Array) -> Array:
    """As `25:00:01.5`, which is how the CSV reader takes them."""
    second = np.timedelta64(1, "s")
    seconds, rest = np.divmod(np.abs(np.where(np.isnat(durations), 0 * second, durations)), second)

    def padded(numbers: Array, width: int) -> Any:
        return np.strings.zfill(numbers.astype(str), width)

    fraction = np.strings.rstrip("." + padded(rest.astype("m8[ns]").astype(int), 9), ".0")
    sign = np.where(durations < 0 * second, "-", "")
    texts: Array = sign + padded(seconds // 3600, 1) + ":" + padded(seconds // 60 % 60, 2)
    return texts + ":" + padded(seconds % 60, 2) + fraction  # type: ignore[no-any-return]


def copied(column: Column) -> Any:
    """Keys for the core, which writes text and plain numbers itself."""
    if (objects := column.objects()) is not None:
        cells = (None if is_absent(cell) else str(cell) for cell in objects)
        return NumpyColumn(np.fromiter(cells, object, column.shape[0]), column.name).keys()
    key = column.key_type()
    dtype = key and key.dtype
    if dtype is None or not column.shape[0] or not (dtype.kind in "Mmb" or dtype == "f4"):
        return column.keys()
    words, (quantity,) = _core.sample((column.values(), None, None), 1, None, 2**40, False)
    values = as_quantity(words[:, 1], words[:, 2], quantity)
    if quantity == Quantity.TIME_STAMP:
        texts = np.datetime_as_string(values, unit="auto")
        if column.type().zone:
            texts = texts + np.where(np.strings.find(texts, "T") < 0, "T00:00Z", "Z")
    elif quantity == Quantity.DURATION:
        texts = _clock_times(values)
    else:
        texts = values.astype(dtype).astype(str)
    return NumpyColumn(np.where(np.isnan(words[:, 1]), "", texts), column.name).keys()
