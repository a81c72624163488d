"""One column in memory, from any library, as the core can read it in place."""

import sys
from functools import cache, cached_property
from itertools import compress, filterfalse, islice, repeat
from numbers import Real
from operator import is_not
from typing import Any

import numpy as np

from sigmafit import _core
from sigmafit._base.arrays import Array
from sigmafit._base.errors import DataError
from sigmafit._core import Quantity
from sigmafit._data.arrays import as_array, is_absent, needs_care, quantity_of
from sigmafit._data.faults import explain
from sigmafit._data.keys import KeyType, label_of
from sigmafit._data.table import ColumnType
from sigmafit._model.columns import NO_COLUMNS

_PROBE_ROWS = 1000
_ARROW_WORDS = {
    **dict.fromkeys(("+l", "+L", "+v", "+w"), "lists"),
    **{"+s": "structs", "+m": "maps", "+u": "unions", "w:": "binary values of fixed length"},
    **{"ti": "intervals of months or days", "pe": "periods of business days"},
    "_p": "unsigned integers of 128 bits",
}
_ARROW_KEY_DTYPES = {"b": "?", "L": "u8", "e": "f8", "f": "f4", "g": "f8", "d": "O"}


@cache
def _library_of_class(kind: type) -> str:
    roots = (base.__module__.partition(".")[0] for base in kind.__mro__)
    return next((root for root in roots if root in ("pandas", "polars", "pyarrow", "xarray")), "")


def library_of(value: object) -> str:
    """By the modules of its classes, so that none is imported. A proxy shows what it wraps."""
    kind: Any = value.__class__
    return _library_of_class(kind)


def _cannot_fit(name: str, what: str) -> DataError:
    return DataError(f"{name} holds {what}; only real numbers and times can be fitted")


class Column:
    """A vector, or a matrix of numbers. `name` is what messages call it."""

    name: str
    shape: tuple[int, ...]
    is_category = False
    is_plain = False
    """Whether it plainly holds numbers or times."""

    def order(self) -> tuple[str, ...]:
        """Its labels, if they have an order of their own."""
        return ()

    def plain_numbers(self) -> Any:
        """As `values`, if it is plainly a vector of numbers."""
        return None

    def type(self) -> ColumnType:
        raise NotImplementedError

    def values(self) -> Any:
        raise NotImplementedError

    def key_type(self) -> KeyType | None:
        raise NotImplementedError

    def keys(self) -> Any:
        raise NotImplementedError

    def objects(self) -> Any:
        """Its values one by one, if they are neither text, numbers nor times."""
        return None


class NumpyColumn(Column):
    _zone = ""

    def __init__(self, array: Array, name: str, zone: str = "") -> None:
        self._array, self.name, self.shape, self._zone = array, name, array.shape, zone
        self.is_plain = array.dtype.kind in "fiubMm"

    @cached_property
    def _first_objects(self) -> list[Any]:
        return list(islice(filterfalse(is_absent, self._array.flat), _PROBE_ROWS))

    def type(self) -> ColumnType:
        if self._array.dtype.kind != "O":
            return ColumnType(quantity_of(self._array.dtype), zone=self._zone)
        first = self._first_objects
        # One stray text must not get a column of numbers left out.
        if 2 * sum(isinstance(cell, Real) for cell in first) > len(first):
            return ColumnType(Quantity.NUMBER)
        try:
            probe = as_array(np.fromiter(first, object, len(first)), self.name)[0]
        except DataError:
            return ColumnType(None)
        zone = next(filter(None, (getattr(cell, "tzinfo", None) for cell in first)), "")
        return ColumnType(quantity_of(probe.dtype) if first else Quantity.UNKNOWN, zone=str(zone))

    def values(self) -> Any:
        return as_array(self._array, self.name)[1]

    def plain_numbers(self) -> Any:
        is_numeric = self.is_plain and self._array.dtype.kind in "fiub"
        return self.values() if is_numeric and len(self.shape) == 1 else None

    @cached_property
    def _as_keys(self) -> tuple[Any, KeyType | None]:
        array, kind = self._array, self._array.dtype.kind
        if kind in "fiubMmcV":
            return self.values(), KeyType(array.dtype.newbyteorder("="))
        if np.ma.is_masked(array) or kind == "T":
            array = np.where(
                np.ma.getmaskarray(array), np.array(None), np.asarray(array).astype(object)
            )
        elif kind in "US":
            native = np.asarray(array, array.dtype.newbyteorder("="))
            return _core.TextColumn.of_texts(native, is_absent), KeyType(None)
        first = next(filterfalse(is_absent, array), None)
        if first is None or isinstance(first, str | bytes):
            # The copy keeps the objects alive while threads read them.
            texts = _core.TextColumn.of_texts(np.array(array), _MissingCheck(self.name))
            return texts, None if first is None else KeyType(None)
        try:
            places = {cell: place for place, cell in enumerate(dict.fromkeys(array))}
        except TypeError:
            raise DataError(
                f"the keys in {self.name} are of type {type(first).__name__}, which cannot be a key"
            ) from None
        codes = np.fromiter(map(places.__getitem__, array), np.int32, len(array))
        return _coded(codes, np.fromiter(places, object, len(places)), self.name)

    def key_type(self) -> KeyType | None:
        return self._as_keys[1]

    def keys(self) -> Any:
        return self._as_keys[0]

    def objects(self) -> Any:
        if self._array.dtype.kind != "O":
            return None
        cells = self._array.ravel().tolist()
        are_others = list(map(is_not, map(type, cells), repeat(str)))
        kinds = {type(cell) for cell in compress(cells, are_others) if not is_absent(cell)}
        kinds |= set() if all(are_others) else {str}
        is_plain = kinds <= {str, bytes} or (len(kinds) == 1 and self.type().quantity is not None)
        return None if is_plain else cells


class _MissingCheck:
    def __init__(self, name: str) -> None:
        self._name = name

    def __call__(self, cell: object) -> None:
        if not is_absent(cell):
            raise _mixed_keys(self._name, cell)


def _mixed_keys(name: str, cell: object) -> DataError:
    return DataError(
        f"the keys in {name} must be all text, all numbers or all dates, but hold {cell!r}"
    )


def _coded(codes: Array, categories: Array, name: str) -> tuple[Any, KeyType]:
    """Each distinct key is labelled once."""
    cells = categories.tolist()
    if set(map(type, cells)) <= {str}:
        return _core.TextColumn.of_codes(codes, cells), KeyType(None)
    quantity = NumpyColumn(categories, name).type().quantity
    are_texts = [isinstance(cell, str | bytes) for cell in cells if not is_absent(cell)]
    if all(are_texts):
        labels = [None if is_absent(cell) else cell for cell in cells]
        return _core.TextColumn.of_codes(codes, labels), KeyType(None)
    if any(are_texts):
        raise _mixed_keys(name, next(cell for cell in cells if isinstance(cell, str | bytes)))
    if quantity is not None:
        array, values = as_array(categories, name)
        if array.dtype.kind != "f" or all(isinstance(c, float) or is_absent(c) for c in cells):
            return _core.TextColumn.of_codes(codes, _core.labels_of(values)), KeyType(array.dtype)
    labels = [None if is_absent(cell) else label_of(cell) for cell in cells]
    objects: Any = None if quantity else dict(zip(labels, cells, strict=True))
    return _core.TextColumn.of_codes(codes, labels), KeyType(np.dtype(object), objects=objects)


class CategoricalColumn(NumpyColumn):
    is_category = True

    def __init__(self, categorical: Any, name: str) -> None:
        self._codes, self.name, self.shape = categorical.codes, name, categorical.shape
        self._categories = np.asarray(_from_pandas(categorical.categories.array))
        self._zone = str(getattr(categorical.categories.dtype, "tz", None) or "")

    @cached_property
    def _array(self) -> Array:  # type: ignore[override]
        if len(self._categories) == 0:
            return np.full(self.shape, np.nan)
        return np.ma.array(self._categories[self._codes], mask=self._codes < 0)

    def type(self) -> ColumnType:
        return NumpyColumn(self._categories, self.name, self._zone).type()._replace(is_label=True)

    @cached_property
    def _as_keys(self) -> tuple[Any, KeyType | None]:
        keys, key_type = _coded(self._codes, self._categories, self.name)
        return keys, key_type if len(self._categories) else None

    def objects(self) -> Any:
        is_plain = NumpyColumn(self._categories, self.name).objects() is None
        return None if is_plain else super().objects()

    def order(self) -> tuple[str, ...]:
        if self._categories.dtype.kind != "O":
            return tuple(map(str, _core.labels_of(self._categories)))
        return tuple(
            cell if type(cell) is str else label_of(cell) for cell in self._categories.tolist()
        )


def _arrow_words(field: _core.ArrowField) -> str:
    return (
        "text"
        if field.is_text
        else _ARROW_WORDS.get(field.format[:2], f"values of Arrow type {field.format!r}")
    )


def arrow_type(field: _core.ArrowField) -> ColumnType:
    zone = field.format.partition(":")[2] if field.format.startswith("ts") else ""
    return ColumnType(field.quantity, zone=zone)


def arrow_key_type(field: _core.ArrowField, name: str) -> KeyType | None:
    if field.is_text or field.quantity == Quantity.UNKNOWN:
        return KeyType(None) if field.is_text else None
    if field.quantity is None or field.width is not None:
        raise DataError(f"{name} holds {_arrow_words(field)}; keys are text, numbers or times")
    times = {Quantity.TIME_STAMP: "M8[ns]", Quantity.DURATION: "m8[ns]"}
    return KeyType(
        np.dtype(times.get(field.quantity) or _ARROW_KEY_DTYPES.get(field.format[0], "i8"))
    )


class ArrowColumn(Column):
    def __init__(self, column: _core.ArrowColumn, name: str, original: Any = None) -> None:
        self._column, self._field, self.name, self._original = column, column.field, name, original
        width, self.is_plain = self._field.width, self._field.holds_values
        self.shape = (column.rows,) if width is None else (column.rows, width)

    def type(self) -> ColumnType:
        return arrow_type(self._field)

    def order(self) -> tuple[str, ...]:
        return tuple(
            label.decode(errors="surrogateescape") for label in self._column.ordered_labels()
        )

    def values(self) -> Any:
        if not self._field.holds_values:
            raise _cannot_fit(self.name, _arrow_words(self._field))
        return self._column

    def plain_numbers(self) -> Any:
        is_numeric = self._field.quantity is Quantity.NUMBER
        return self._column if is_numeric and len(self.shape) == 1 else None

    def key_type(self) -> KeyType | None:
        return arrow_key_type(self._field, self.name)

    def keys(self) -> Any:
        self.key_type()
        return self._column

    def objects(self) -> Any:
        is_plain = self._field.is_text or (self._field.holds_values and len(self.shape) == 1)
        convert = getattr(self._original, "to_pylist", getattr(self._original, "to_list", None))
        return None if is_plain or convert is None else convert()


def _from_pandas(array: Any) -> Any:
    """An extension array as something else that has its values, mostly without a copy."""
    arrays = sys.modules["pandas"].arrays
    if isinstance(array, arrays.ArrowExtensionArray):
        return array.__arrow_array__()
    if isinstance(array, arrays.IntegerArray | arrays.FloatingArray | arrays.BooleanArray):
        return np.ma.array(array._data, mask=array._mask)
    if isinstance(array, arrays.PeriodArray):
        return array.to_timestamp().to_numpy()
    if getattr(array.dtype, "tz", None) is not None:
        return array.tz_convert(None).to_numpy()
    return np.asarray(array)


def column_of(value: Any, name: str) -> Column:
    library = library_of(value)
    if library == "pandas" and hasattr(value, "dtype"):
        if isinstance(value.dtype, np.dtype):
            return NumpyColumn(value.to_numpy(), name)
        array = getattr(value, "array", value)
        if hasattr(array, "categories"):
            return CategoricalColumn(array, name)
        value = _from_pandas(array)
        if isinstance(value, np.ndarray):
            return NumpyColumn(value, name, str(getattr(array.dtype, "tz", None) or ""))
    elif library == "xarray":
        value = value.to_numpy()
    if isinstance(value, np.ndarray):
        return NumpyColumn(value, name)
    try:
        if hasattr(value, "__arrow_c_stream__"):
            return ArrowColumn(
                _core.ArrowStream(value.__arrow_c_stream__()).read_column(), name, value
            )
        if hasattr(value, "__arrow_c_array__"):
            return ArrowColumn(_core.ArrowColumn(*value.__arrow_c_array__()), name, value)
    except _core.Fault as fault:
        raise explain(fault.args[0], NO_COLUMNS, name) from None
    if isinstance(value, list | tuple):
        first = next(filterfalse(is_absent, value), None)
        if (
            not isinstance(first, float | int | list | tuple | Real)
            and getattr(first, "ndim", 0) == 0
        ):
            return NumpyColumn(np.fromiter(value, object, len(value)), name)
    array, values = as_array(value, name)
    if isinstance(value, list | tuple) and array.ndim == 1 and needs_care(array):
        return NumpyColumn(np.fromiter(value, object, len(array)), name)
    return NumpyColumn(
        np.ma.array(array, mask=values[1]) if isinstance(values, tuple) else array, name
    )
