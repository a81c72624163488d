"""From whatever holds numbers in memory to arrays that the core can read in place."""

import datetime as dt
import math
from numbers import Complex, Integral, Number, Real
from typing import Any, TypeAlias

import numpy as np

from sigmafit._base.arrays import Array
from sigmafit._base.errors import DataError
from sigmafit._core import Quantity

Values: TypeAlias = Array | tuple[Array, Array]
"""An array, alone or with a mask of its missing values."""

_KIND_NAMES = {"U": "text", "S": "text", "T": "text", "c": "complex numbers", "V": "records"}
_QUANTITIES = dict.fromkeys("fiub", Quantity.NUMBER) | {
    "M": Quantity.TIME_STAMP,
    "m": Quantity.DURATION,
}


def quantity_of(dtype: "np.dtype[Any]") -> Quantity | None:
    return _QUANTITIES.get(dtype.kind)


def as_array(value: object, name: str) -> tuple[Array, Values]:
    """The plain array of a value, and what the core should be given for it."""
    if type(value) is np.ndarray and value.dtype.kind in "fiub":
        return value, value
    if isinstance(value, str):
        raise DataError(f"{name} is the text {value!r}; a column's name needs data=")
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise DataError(f"{name} is not a rectangular array of numbers") from error
    if isinstance(value, list | tuple) and array.ndim > 1 and any(map(np.ma.is_masked, value)):
        value = np.ma.array(array, mask=list(map(np.ma.getmaskarray, value)))
    elif isinstance(value, list | tuple) and needs_care(array):
        array = np.asarray(value, dtype=object)
    mask = getattr(value, "_mask", None) if isinstance(value, np.ndarray) else None
    if array.dtype.kind == "O":
        array, mask = _from_objects(array, name, mask)
    _check_dtype(array, name)
    return array, array if mask is None or mask.ndim == 0 else (array, mask)


def is_one_value(value: object) -> bool:
    return isinstance(value, Number | dt.date | dt.timedelta) or getattr(value, "ndim", None) == 0


def needs_care(array: Array) -> bool:
    """Whether numpy may have spoiled a list: numbers turned to text, or integers rounded."""
    if array.dtype.kind == "f" and array.size:
        return bool(max(np.fmax.reduce(array, None), -np.fmin.reduce(array, None)) >= 2.0**53)
    return array.dtype.kind in "US"


def _check_dtype(array: Array, name: str) -> None:
    kind = array.dtype.kind
    if kind not in "fiubMm":
        example = f", such as {array.flat[0:1].tolist()[0]!r}" if array.size else ""
        what = _KIND_NAMES.get(kind, f"values of type {array.dtype}")
        raise DataError(f"{name} holds {what}{example}; only real numbers and times can be fitted")
    if kind == "m" and np.datetime_data(array.dtype)[0] in ("Y", "M", "generic"):
        raise DataError(
            f"{name} is of type {array.dtype}, whose unit is no fixed number of seconds"
        )


def _from_objects(array: Array, name: str, mask: Array | None) -> tuple[Array, Array | None]:
    """Python objects have no common layout, so these alone are copied."""
    if array.ndim == 0 and not isinstance(array.item(), Number | dt.date | dt.timedelta | str):
        raise DataError(f"{name} must be an array of numbers, not {type(array.item()).__name__}")
    cells = array.ravel()
    absent = np.fromiter(map(is_absent, cells), bool, cells.size)
    if mask is not None:
        absent |= np.broadcast_to(mask, array.shape).ravel()
    present = cells[~absent]
    kinds = {kind: _dtype_for(kind) for kind in set(map(type, present))}
    dtypes = set(kinds.values())
    if None in dtypes or (len(dtypes) > 1 and dtypes != {"i8", "f8"}):
        odd = {kind for kind, dtype in kinds.items() if dtype is None} or {
            kind for kind, dtype in kinds.items() if dtype != kinds[type(present[0])]
        }
        index = next(i for i, cell in enumerate(cells) if type(cell) in odd and not absent[i])
        what = "text" if isinstance(cells[index], str | bytes) else type(cells[index]).__name__
        row = index // math.prod(array.shape[1:])
        raise DataError(
            f"{name} holds {what} ({cells[index]!r}) in row {row}; "
            "a column must be all real numbers or all times"
        )
    converted = _convert(present, dtypes.pop() if len(dtypes) == 1 else "f8", name)
    if kinds and all(issubclass(kind, bool | np.bool_) for kind in kinds):
        converted = converted.astype(bool)
    if array.ndim == 0 and absent[0]:
        return np.array(np.nan), None
    values = np.zeros(cells.size, converted.dtype)
    values[~absent] = converted
    return values.reshape(array.shape), absent.reshape(array.shape)


def is_absent(cell: object) -> bool:
    if type(cell) is float:
        return cell != cell
    return (
        cell is None
        or type(cell).__name__ in ("NAType", "NaTType", "MaskedConstant")
        or (isinstance(cell, np.floating) and bool(np.isnan(cell)))
    )


def _dtype_for(kind: type) -> str | None:
    if issubclass(kind, dt.date | np.datetime64) or kind.__name__ == "Period":
        return "M8"
    if issubclass(kind, dt.timedelta | np.timedelta64 | dt.time):
        return "m8"
    if issubclass(kind, Integral | np.bool_):
        return "i8"
    is_decimal = issubclass(kind, Number) and not issubclass(kind, Complex)
    return "f8" if is_decimal or issubclass(kind, Real) else None


def _convert(cells: Array, dtype: str | None, name: str) -> Array:
    if dtype in ("M8", "m8"):
        return np.array([_numpy_time(cell) for cell in cells])
    # Whole decimals keep their digits, as integers do.
    is_whole = dtype == "i8" or all(
        type(c).__name__ == "Decimal" and c.is_finite() and c == c.to_integral() for c in cells
    )
    for candidate in ("i8", "u8", "f8") if is_whole else ("f8",):
        try:
            return cells.astype(candidate)
        except OverflowError:
            continue
    raise DataError(f"{name} holds a number beyond the range of float64")


def _numpy_time(time: Any) -> Any:
    time = getattr(time, "start_time", time)  # of a pandas period
    if hasattr(time, "to_numpy"):  # pandas keeps nanoseconds, in UTC
        return time.to_numpy()
    if isinstance(time, dt.time):
        time = dt.datetime.combine(dt.date.min, time, None) - dt.datetime.min
    if isinstance(time, dt.datetime) and time.tzinfo is not None:
        time = time.astimezone(dt.UTC).replace(tzinfo=None)
    return (
        np.timedelta64(time)
        if isinstance(time, dt.timedelta | np.timedelta64)
        else np.datetime64(time)
    )


def as_quantity(hi: Array, lo: Any, quantity: Quantity) -> Array:
    """From the core's two words, which for a time are nanoseconds."""
    if quantity == Quantity.NUMBER:
        return hi.astype(np.longdouble) + lo if np.any(lo) else hi
    known = ~np.isnan(hi)
    unit, ticks = ("ns", 1) if np.all(np.abs(hi[known]) < 9e18) else ("us", 1000)
    whole = sum(np.where(known, np.round(word / ticks), 0).astype(np.int64) for word in (hi, lo))
    kind = "M" if quantity == Quantity.TIME_STAMP else "m"
    return np.where(known, whole, np.iinfo(np.int64).min).view(f"{kind}8[{unit}]")
