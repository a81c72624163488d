"""A fit for the window that ends at each row."""

from functools import cached_property
from typing import Any

import numpy as np

from sigmafit import _core
from sigmafit._base.arrays import Array
from sigmafit._base.errors import DataError, MissingWarning, OptionError, warn
from sigmafit._base.options import whole_number
from sigmafit._data.gather import gather
from sigmafit._data.request import Request
from sigmafit._results.fits import MemberStatistics
from sigmafit._results.format import Saved
from sigmafit._results.header import checked
from sigmafit._results.per_row import Delivery, Predicted
from sigmafit._results.saved import Provenance
from sigmafit._results.solved_fits import SolvedFits
from sigmafit._results.statistics import Statistics, statistic


class _FadingStatistics(MemberStatistics):
    @statistic
    def _error_variance(self) -> Any:
        """The count of rows says nothing of how many still matter."""
        return np.full(self._rows.shape, np.nan)


class RollingFits(SolvedFits):
    """Its members are in the order of the input's rows."""

    __module__ = "sigmafit"
    _kind, _noun = "windows", "windows"
    _has_halflife = False
    _previous: Array | None = None
    """With groups, each row's forerunner in its own, or -1."""

    @cached_property
    def _statistics(self) -> Statistics:
        kind = _FadingStatistics if self._has_halflife else MemberStatistics
        return kind(self._plan, self._results)

    def predict(
        self,
        x: Any = None,
        *,
        by: Any = None,
        data: Any = None,
        ahead: int = 0,
        out: Any = None,
        keep: Any = (),
        threads: int | None = None,
        progress: bool | None = None,
    ) -> Any:
        """The fitted value of each row, under the window that ends there.

        With `ahead`, under the one that ends so many rows earlier in its group, so that no row sees
        itself. The other arguments are those of `Fit.predict`.
        """
        request = Request(x, by=by, needs_target=False)
        return self._per_row(request, data, ahead, Delivery(out, keep, threads, progress))

    def residuals(
        self,
        x: Any = None,
        y: Any = None,
        *,
        by: Any = None,
        data: Any = None,
        ahead: int = 0,
        out: Any = None,
        keep: Any = (),
        threads: int | None = None,
        progress: bool | None = None,
    ) -> Any:
        """`y - predict(x)`, without cancellation."""
        request = Request(x, y, by=by)
        return self._per_row(request, data, ahead, Delivery(out, keep, threads, progress))

    def _members_before(self, steps: int) -> Array | None:
        if steps == 0:
            return None
        if self._previous is None:
            return np.arange(len(self), dtype=np.int64) - steps
        # The -1 at the end leads to itself.
        leap, members = np.append(self._previous, -1), np.arange(len(self), dtype=np.int64)
        while steps:
            members = leap[members] if steps % 2 else members
            leap = leap[leap] if (steps := steps // 2) else leap
        return members

    def _per_row(self, request: Request, data: Any, ahead: int, delivery: Delivery) -> Any:
        if request.by is not None and self._previous is None:
            raise OptionError("by= is for fits of groups")
        members = self._members_before(whole_number(ahead, "ahead", 0, 2**62))

        def work(source: Any, threads: int, watcher: Any) -> Predicted:
            values, inestimable, count = _core.predict_in_turn(
                source, threads, watcher, self._plan, self._results, 1, members
            )
            if count != len(self):
                raise DataError(
                    f"x must have a row for each of the {len(self):,} windows, not {count:,}"
                )
            return values, inestimable

        with gather(data, request._replace(by=None, keep=delivery.kept), self._columns) as rows:
            own, given = self._index, rows.table.index
            if own is not None and given is not None and _is_reordered(own, given):
                raise DataError("these rows are in another order than those that were fitted")
            kind = "residual" if request.needs_target else "predicted"
            found = delivery.run(work, rows, self._columns.y, [kind])
        return found and self._shaped(found[0])

    def _figures(self) -> list[tuple[str, Array]]:
        """As `_table`, with one row per member. Several targets each have their own columns."""
        table, targets = self._table(), self._columns.y
        if self._columns.single:
            return table
        return [
            (f"{target}_{name}", values[k :: len(targets)])
            for k, target in enumerate(targets)
            for name, values in table[1:]
        ]

    def _warn_of_windows(self, count: int) -> None:
        if self._counts.dropped.any():
            warn(
                "rows with missing values were left out of their windows; see n_dropped",
                MissingWarning,
            )
        self._warn_of_members(count)

    def _saved(self) -> Saved:
        saved = super()._saved()
        saved.model["fades"] = self._has_halflife
        previous = b"" if self._previous is None else self._previous.tobytes()
        return saved._replace(sections={**saved.sections, "previous": previous})

    def _restore(self, saved: Saved, provenance: Provenance) -> None:
        super()._restore(saved, provenance)
        self._has_halflife = checked(saved.model["fades"], bool)
        if "previous" in saved.sections:
            self._previous = np.frombuffer(saved.sections["previous"], np.int64).reshape(len(self))


def _is_reordered(own: Any, given: Any) -> bool:
    """Whether pandas' labels are the same ones in another order."""
    return bool(len(own) == len(given) and not own.equals(given) and given.isin(own).all())
