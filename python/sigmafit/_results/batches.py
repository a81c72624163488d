"""A fit for each series of a batch."""

import math
from typing import Any

import numpy as np

from sigmafit import _core
from sigmafit._base.arrays import Array
from sigmafit._base.errors import DataError, OptionError
from sigmafit._base.settings import thread_limit
from sigmafit._data.faults import warn_of_inestimable
from sigmafit._data.series import Stack, joined, parts_of
from sigmafit._report.tables import Section
from sigmafit._results.format import Saved
from sigmafit._results.header import checked
from sigmafit._results.saved import Provenance
from sigmafit._results.solved_fits import SolvedFits


class BatchFits(SolvedFits):
    """With `axis`, its statistics have the other axes of `y` in place of one of members."""

    __module__ = "sigmafit"
    _kind, _noun = "batch", "series"
    _stack: Stack

    def _shaped(self, per_target: Array) -> Any:
        return per_target[:, 0].reshape(self._stack.shape + per_target.shape[2:])

    def predict(self, x: Any = None, *, by: Any = None, data: Any = None) -> Any:
        """Fitted values shaped as `y` was, for an `x` of any number of rows."""
        return self._per_row(x, None, by, data)

    def residuals(self, x: Any = None, y: Any = None, *, by: Any = None, data: Any = None) -> Any:
        """`y - predict(x)`, without cancellation."""
        if y is None:
            raise OptionError("residuals need x and y")
        self._stack.check_labels(x, y)
        return self._per_row(x, y, by, data)

    def _per_row(self, x: Any, y: Any, by: Any, data: Any) -> Array:
        if by is not None or data is not None:
            raise OptionError("a batch takes arrays alone, without by= or data=")
        stack = self._stack
        inputs = [stack.arranged(own_x := parts_of(x, "x"), "x")]
        length, width = inputs[0][0].shape[-2:]
        if width != len(self._columns.x):
            raise DataError(
                f"x must have {len(self._columns.x)} predictors on its last axis, not {width}"
            )
        if y is not None:
            inputs.append(stack.arranged(parts_of(y, "y"), "y", length))
        self._check_series(y)
        if not (stack.is_matrix(own_x) and stack.axis is not None):
            self._check_series(x)
        flat = [joined(tuple(p.reshape(-1, p.shape[-1]) for p in parts)) for parts in inputs]
        try:
            values, inestimable, _ = _core.predict_in_turn(
                (*flat, None, None)[:3],
                thread_limit(None),
                None,
                self._plan,
                self._results,
                length,
                None,
            )
        except _core.Fault as fault:
            raise stack.explain(fault, self._columns, length) from None
        warn_of_inestimable(inestimable)
        return np.moveaxis(values.reshape(*stack.shape, length), -1, stack.rows_at)

    def _check_series(self, value: Any) -> None:
        own = self._index
        is_alike = own is not None and np.ndim(value) == len(self._stack.shape) + 1
        given = self._stack.index_of(value) if is_alike else None
        if given is not None and not (own.equals(given) and own.names == given.names):
            raise DataError("these series have other labels than the fitted ones; align them")

    def _sections(self, max_rows: int | None = 40) -> list[Section]:
        table, *rest = super()._sections(max_rows)
        if self._index is None:
            return [table, *rest]
        labels = ["series", *map(str, self._index[: len(table) - 1].tolist())]
        return [[[label, *row] for label, row in zip(labels, table, strict=True)], *rest]

    def _saved(self) -> Saved:
        saved = super()._saved()
        saved.model["stack"] = {"shape": self._stack.shape, "axis": self._stack.axis}
        return saved

    def _restore(self, saved: Saved, provenance: Provenance) -> None:
        super()._restore(saved, provenance)
        fields = saved.model["stack"]
        self._stack = Stack(tuple(checked(size, int) for size in fields["shape"]), fields["axis"])
        if math.prod(self._stack.shape) != len(self):
            raise ValueError("its shape does not match its results")
