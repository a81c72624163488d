"""A call's data: what the core reads, and the names that its answers need."""

from typing import Any

from sigmafit._arrays import Array, as_array
from sigmafit._columns import Columns, unnamed_columns
from sigmafit._errors import DataError, OptionError


class Rows:
    __slots__ = ("columns", "source")

    def __init__(self, source: Any, columns: Columns) -> None:
        self.source = source
        self.columns = columns


def gather(x: object, y: object, weights: object, needs_y: bool = True) -> Rows:
    """Check that the inputs pair up."""
    if x is None or (y is None and needs_y):
        raise OptionError(f"{'x' if x is None else 'y'} is required")
    x_array, x_values = as_array(x, "x")
    shape = x_array.shape
    if not 0 < len(shape) < 3:
        raise _wrong_dimensions(x_array, "x", "(n,) or (n, columns)")
    y_values = weight_values = None
    y_shape: tuple[int, ...] = (0,)
    if y is not None:
        y_array, y_values = as_array(y, "y")
        y_shape = y_array.shape[1:]
        if not 0 < y_array.ndim < 3 or y_shape == (0,):
            raise _wrong_dimensions(y_array, "y", "(n,) or (n, columns)")
        if len(y_array) != shape[0]:
            raise _wrong_length(x_array, y_array, "y")
    if weights is not None:
        weight_array, weight_values = as_array(weights, "weights")
        if weight_array.ndim != 1:
            raise _wrong_dimensions(weight_array, "weights", "(n,)")
        if len(weight_array) != shape[0]:
            raise _wrong_length(x_array, weight_array, "weights")
        if weight_array.dtype.kind in "Mm":
            raise DataError("weights must be plain numbers, not times")
    return Rows((x_values, y_values, weight_values), unnamed_columns(shape[1:], y_shape))


def _wrong_dimensions(array: Array, name: str, expected: str) -> DataError:
    return DataError(f"{name} must have the shape {expected}, not {array.shape}")


def _wrong_length(x: Array, other: Array, name: str) -> DataError:
    transposed = len(other) in x.shape[1:] or len(x) in other.shape[1:]
    hint = "; rows must run along the first axis" if transposed else ""
    return DataError(f"x has {len(x):,} rows but {name} has {len(other):,}{hint}")
