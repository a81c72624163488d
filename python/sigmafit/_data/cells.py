"""A column in memory from numpy, pandas, polars or pyarrow, read whole or a slice at a time."""

from numbers import Real
from typing import Any

import numpy as np

from sigmafit import _core
from sigmafit._base.errors import DataError
from sigmafit._data.arrays import Array, Values, as_array, is_absent
from sigmafit._model.columns import DURATION, NUMBER, TIME_STAMP

_PROBE_ROWS = 1000


def library_of(value: object) -> str:
    """By the modules of its classes, so that none of them has to be imported."""
    roots = (kind.__module__.partition(".")[0] for kind in type(value).__mro__)
    return next((root for root in roots if root in ("pandas", "polars", "pyarrow")), "")


def is_frame(value: object) -> bool:
    return bool(library_of(value)) and hasattr(type(value), "columns")


def _from_pandas(series: Any) -> Any:
    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        return series.to_numpy()
    if getattr(dtype, "tz", None) is not None:
        return series.array.tz_convert(None).to_numpy()
    plain = getattr(dtype, "numpy_dtype", None)
    if plain is not None and plain.kind in "fiub":
        return np.ma.array(
            series.to_numpy(plain, na_value=plain.type(0)), mask=np.asarray(series.isna())
        )
    return np.asarray(series)


def _from_polars(series: Any) -> Any:
    if series.dtype.is_integer() and series.null_count():
        return np.ma.array(series.fill_null(0).to_numpy(), mask=series.is_null().to_numpy())
    return series.to_numpy()


def _from_pyarrow(array: Any) -> Any:
    if hasattr(array.type, "index_type"):  # numpy would get some entry in place of a null
        array = array.cast(array.type.value_type)
    if "int" in str(array.type)[:4] and array.null_count:
        return np.ma.array(np.asarray(array.fill_null(0)), mask=np.asarray(array.is_null()))
    return np.asarray(array)


_CONVERTERS = {"pandas": _from_pandas, "polars": _from_polars, "pyarrow": _from_pyarrow}


class Cells:
    """A vector, or a numpy matrix."""

    def __init__(self, value: Any, name: str) -> None:
        self._name = name
        self._library = library_of(value)
        if self._library == "pandas" and isinstance(value.dtype, np.dtype):
            value, self._library = value.to_numpy(), ""
        elif self._library == "polars" and value.dtype.is_numeric() and value.n_chunks() == 1:
            if not value.null_count() and not value.dtype.is_decimal():
                value, self._library = value.to_numpy(), ""
        elif not self._library and not isinstance(value, np.ndarray):
            has_text = isinstance(value, list | tuple) and any(
                isinstance(c, str) for c in value[:_PROBE_ROWS]
            )
            array, values = (np.array(value, object),) * 2 if has_text else as_array(value, name)
            value = np.ma.array(array, mask=values[1]) if isinstance(values, tuple) else array
        self._value = value
        self.shape: tuple[int, ...] = (len(value),) if self._library else value.shape
        self.is_in_place = not self._library and value.dtype.kind in "fiubMm"
        """Whether the core can read all of it at once, without a copy."""

    def _numpy(self, start: int, stop: int) -> Any:
        if not self._library:
            return self._value[start:stop]
        part = getattr(self._value, "iloc", self._value)[start:stop]
        return _CONVERTERS[self._library](part)

    def values(self, start: int, stop: int) -> Values:
        return as_array(self._numpy(start, stop), self._name)[1]

    def dtype(self) -> "np.dtype[Any] | None":
        """That of its numbers or times; None if it holds anything else."""
        try:
            return as_array(self._numpy(0, _PROBE_ROWS), self._name)[0].dtype
        except DataError:
            return None

    def is_mostly_numbers(self) -> bool:
        """Whether it holds Python objects, most of which are numbers."""
        if self._library or self._value.dtype.kind != "O":
            return False
        present = [cell for cell in self._value[:_PROBE_ROWS].tolist() if not is_absent(cell)]
        return 2 * sum(isinstance(cell, Real) for cell in present) > len(present)

    def quantity(self) -> int | None:
        dtype = self.dtype()
        return None if dtype is None else {"M": TIME_STAMP, "m": DURATION}.get(dtype.kind, NUMBER)

    def keys(self, start: int, stop: int, dtype: "np.dtype[Any] | None") -> Any:
        """Whole numbers as the core's int64 can hold them, or else text."""
        if dtype is not None:
            values = self.values(start, stop)
            if dtype != np.uint64:
                return values
            return (
                (values[0].view("i8"), values[1])
                if isinstance(values, tuple)
                else values.view("i8")
            )
        cells: Array = self._numpy(start, stop)
        if isinstance(cells, np.ma.MaskedArray):
            cells = np.where(np.ma.getmaskarray(cells), np.array(None), cells.data)
        kind: Any = {"S": "U", "U": cells.dtype.newbyteorder("=")}.get(cells.dtype.kind, "O")
        texts = _core.pack_texts(np.ascontiguousarray(cells, kind), is_absent)
        if texts is None:
            raise DataError(
                f"the keys in {self._name} must be all text, all whole numbers or all dates"
            )
        return texts
