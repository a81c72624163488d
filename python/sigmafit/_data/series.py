"""Many series of equal length, as views of the arrays that hold them."""

import sys
from typing import Any, NamedTuple

import numpy as np

from sigmafit import _core
from sigmafit._base.arrays import Array
from sigmafit._base.errors import DataError, OptionError
from sigmafit._base.options import whole_number
from sigmafit._data.arrays import Values, as_array
from sigmafit._data.column import library_of
from sigmafit._data.faults import explain
from sigmafit._data.memory import common_index, is_frame
from sigmafit._model.columns import Columns, listing

Parts = tuple[Array, ...]
"""Values, and perhaps their mask."""


def parts_of(value: Any, name: str) -> Parts:
    values = as_array(value, name)[1]
    return values if isinstance(values, tuple) else (values,)


def joined(parts: Parts) -> Values:
    return parts[0] if len(parts) == 1 else (parts[0], parts[1])


class Stack(NamedTuple):
    """How series lie in an array."""

    shape: tuple[int, ...]
    """Without the axis of the rows."""
    axis: int | None
    """That of the rows, if the caller named it."""

    @classmethod
    def of(cls, y: Any, shape: tuple[int, ...], axis: Any) -> "Stack":
        if 0 in shape or not shape:
            raise DataError(f"y must have series and rows, and not be empty; its shape is {shape}")
        if axis is None and len(shape) != 2:
            raise DataError(
                f"y must have the shape (series, rows), not {shape}, unless axis= names its rows"
            )
        if isinstance(axis, str):
            dims = getattr(y, "dims", ())
            if axis not in dims:
                known = f"; those are {listing(list(map(str, dims)))}" * bool(dims)
                raise OptionError(f"y has no dimension {axis!r}{known}")
            axis = dims.index(axis)
        if axis is None:
            return cls(shape[:1], None)
        axis = whole_number(axis, "axis", -len(shape), len(shape) - 1) % len(shape)
        return cls(shape[:axis] + shape[axis + 1 :], axis)

    @property
    def rows_at(self) -> int:
        return 1 if self.axis is None else self.axis

    def whole(self, rows: Any) -> tuple[Any, ...]:
        return *self.shape[: self.rows_at], rows, *self.shape[self.rows_at :]

    def is_matrix(self, x: Parts) -> bool:
        """Whether it has an axis of predictors."""
        return x[0].ndim == (3 if self.axis is None else 2)

    def _shapes_in_words(self, name: str, rows: int | str) -> str:
        shared, each = (rows,), self.whole(rows)
        if name != "x":
            shapes = [shared, each]
        elif self.axis is None:
            shapes = [shared, each, (*each, "p")]
        elif len(self.shape) < 2:  # where two axes are always rows and predictors
            shapes = [shared, (rows, "p")]
        else:
            shapes = [shared, each, (rows, "p")]
        return " or ".join(str(shape).replace("'", "") for shape in shapes)

    def arranged(self, parts: Parts, name: str, rows: int | None = None) -> Parts:
        """With the axes of the series, then rows and then columns, and without a copy."""
        given = parts[0].shape
        is_wide = name == "x" and self.is_matrix(parts)
        own = given[: len(given) - is_wide]
        found = own[0] if len(own) == 1 else own[self.rows_at] if len(own) > self.rows_at else -1
        if rows not in (None, found) or own not in ((found,), self.whole(found)) or not given[-1]:
            allowed = self._shapes_in_words(name, "n" if rows is None else rows)
            raise DataError(f"{name} must have the shape {allowed}, not {given}")
        views = (part if is_wide else part[..., None] for part in parts)
        return tuple(
            np.broadcast_to(
                view if len(own) == 1 else np.moveaxis(view, self.rows_at, -2),
                (*self.shape, found, view.shape[-1]),
            )
            for view in views
        )

    def axes(self, inputs: list[Parts]) -> list[tuple[int, list[tuple[int, int]]]]:
        """For the core: from the last, and as one wherever all inputs are evenly spaced."""
        axes: list[tuple[int, list[tuple[int, int]]]] = []
        for k, count in reversed(list(enumerate(self.shape))):
            strides = [(own[0].strides[k], own[1].strides[k] if own[1:] else 0) for own in inputs]
            if axes and strides == [(a * axes[-1][0], b * axes[-1][0]) for a, b in axes[-1][1]]:
                axes[-1] = axes[-1][0] * count, axes[-1][1]
            elif count > 1:
                axes.append((count, strides))
        return axes or [(1, [(0, 0)] * len(inputs))]

    def explain(self, fault: _core.Fault, columns: Columns, rows: int) -> BaseException:
        cause = fault.args[0]
        if not isinstance(cause, _core.BadValue):
            return explain(cause, columns)
        series = cause.row // rows
        place = tuple(map(int, np.unravel_index(series, self.shape))) if self.shape[1:] else series
        return explain(cause, columns, f"series {place}", -series * rows)

    def index_of(self, y: Any) -> Any:
        """pandas' labels of the series, if `y` has any."""
        if is_frame(y) and library_of(y) == "pandas":
            return y.axes[1 - self.rows_at]
        if library_of(y) != "xarray" or not self.shape:
            return None
        own = [y.get_index(dim).rename(dim) for dim in y.dims if dim != y.dims[self.rows_at]]
        return sys.modules["pandas"].MultiIndex.from_product(own) if own[1:] else own[0]

    def check_labels(self, x: Any, y: Any, weights: Any = None) -> None:
        """Values pair by position, so labels that they have must agree."""
        inputs = [x, y, weights]
        frames = [v for v in inputs if is_frame(v) and library_of(v) == "pandas"]
        if self.axis is None or self.axis == 0:
            common_index(frames if self.axis is None else inputs)
        is_reordered = any(
            set(f.columns) == set(frames[0].columns) and not f.columns.equals(frames[0].columns)
            for f in frames
        )
        cubes = [v for v in inputs if library_of(v) == "xarray"]
        for own in cubes if library_of(y) == "xarray" else ():
            places = [y.dims.index(dim) for dim in own.dims if dim in y.dims]
            is_shared = own.ndim == 1 or (own is x and own.ndim == 2 and self.axis is not None)
            is_reordered |= places != sorted(places)
            is_reordered |= is_shared and places not in ([], [self.rows_at])
            if self.axis is not None and any(
                not own.indexes[dim].equals(y.indexes[dim])
                for dim in {*own.dims} & {*own.indexes} & {*y.indexes}
            ):
                raise DataError("the inputs differ in their coordinates; align them")
        if is_reordered:
            raise DataError(
                "the inputs have their columns or dimensions in different orders; align them"
            )
