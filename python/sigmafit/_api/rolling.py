"""A fit for the window that ends at each row."""

import math
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from sigmafit import _core
from sigmafit._api.members import as_members
from sigmafit._base.arrays import Array
from sigmafit._base.durations import is_duration, nanoseconds_of
from sigmafit._base.errors import DataError, OptionError, RankWarning, warn
from sigmafit._base.options import MissingOption, checked_model, missing_policy, whole_number
from sigmafit._base.settings import thread_limit
from sigmafit._data.column import library_of
from sigmafit._data.faults import warn_of_missing_keys
from sigmafit._data.gather import gather
from sigmafit._data.keys import KeyType, text_of
from sigmafit._data.memory import is_frame
from sigmafit._data.request import Request
from sigmafit._data.rows import Rows
from sigmafit._model.columns import is_selector
from sigmafit._results.fits import distinct
from sigmafit._results.per_row import Delivery, Predicted
from sigmafit._results.saved import Provenance
from sigmafit._results.windows import RollingFits

_MOST_ROWS = 2**62


class _Default:
    def __repr__(self) -> str:
        return "250"


class _Reach(NamedTuple):
    """As in the core, where 0 stands for none."""

    window: int = 0
    halflife: float = 0.0
    is_timed: bool = False

    @classmethod
    def of(cls, window: Any, halflife: Any, has_times: bool) -> "_Reach":
        if isinstance(window, _Default):
            window = 250 if halflife is None else None
        if window is not None and halflife is not None:
            raise OptionError("give either window or halflife, not both")
        name, value = ("window", window) if halflife is None else ("halflife", halflife)
        if is_duration(value):
            span = nanoseconds_of(value, name)
            if not has_times:
                raise OptionError(f"{name}={value!r} is a duration, so on= must give the times")
            return cls(span, 0.0, True) if halflife is None else cls(0, float(span), True)
        if halflife is None:
            return cls(0 if window is None else whole_number(window, "window", 1, _MOST_ROWS))
        if isinstance(value, bool) or not (isinstance(value, Real) and 0 < float(value) < math.inf):
            raise OptionError(f"halflife must be a positive number or a duration, not {value!r}")
        return cls(0, float(value))

    def least_rows(self, given: int | None, terms: int) -> int:
        count = 0 if self.is_timed else self.window
        least = (count or terms) if given is None else given
        return whole_number(least, "min_rows", 1, count or _MOST_ROWS)


def _with_times_named(data: Any, on: Any) -> tuple[Any, Any]:
    """For `on=frame.index`, the frame with a column of those times, and its name."""
    if library_of(on) == library_of(data) == "pandas" and is_frame(data) and data.index.equals(on):
        name = distinct([*map(str, data.columns), str(data.index.name or "index")])[-1]
        return data.assign(**{name: data.index}), name
    return data, on


def _check_roles(by: Any, on: Any, has_data: bool) -> None:
    if has_data and not (on is None or is_selector(on)):
        raise OptionError("with data=, on must name one column")
    if not has_data and (isinstance(on, str) or isinstance(by, str)):
        raise OptionError("by= and on= name columns only with data=; otherwise they are arrays")
    if on is not None and np.ndim(on) != (not has_data):
        raise OptionError("on must be one vector of times")


def _check_times(rows: Rows) -> None:
    key, name = rows.key_types[-1], rows.columns.by[-1]
    if key and key.kind not in "Mm":
        remedy = (
            "; see sigmafit peek, and for dates such as 20240131 give date_format= (--date-format)"
            if key.from_file
            else "; convert it to those first"
        )
        raise DataError(
            f"on must hold dates, time stamps or durations, and {name!r} does not{remedy}"
        )


def _bad_time(cause: _core.BadTime, rows: Rows) -> DataError:
    def shown(label: bytes, key: KeyType | None) -> str:
        text = text_of(label)
        if key and key.kind in "Mm" and abs(int(text)) < 2**63:
            return str(np.array(int(text), f"{key.kind}8[ns]").astype(key.dtype))
        return repr(text)

    *names, on = rows.columns.by
    pairs = zip(names, map(shown, cause.labels, rows.key_types), strict=True)
    group = ", ".join(f"{name} = {label}" for name, label in pairs)
    place = f"row {cause.row}{f' (of the group {group})' * bool(group)}"
    if cause.is_missing:
        return DataError(f"{place}: the time in {on!r} is missing")
    remedy = "" if group else ", or name the groups with by="
    return DataError(f"{place}: the time in {on!r} goes backwards; sort the rows by it{remedy}")


class _NoUsableRows(Exception):
    """With the number of those that were left out. The reason is found once the pass has ended."""


class _Job(NamedTuple):
    rows: Rows
    model: _core.Model
    reach: _Reach
    min_rows: int
    has_times: bool
    missing: _core.Missing

    def fits_of(self, plan: _core.MemberPlan, results: Array, counts: Any = None) -> RollingFits:
        columns = self.rows.columns._replace(by=())
        fits = RollingFits(plan, results, counts or (results[:0], results[:0], 0, False), columns)
        fits._has_halflife = self.reach.halflife > 0
        return fits

    def _tabulate(self, plan: _core.MemberPlan, results: Array) -> Array:
        return np.array([values for _, values in self.fits_of(plan, results)._figures()], float)

    def _figure_names(self) -> list[str]:
        """The header is written before there are results, so these are of fits of no rows."""
        columns = self.rows.columns
        types = [(_core.Quantity.NUMBER, 0.0)] * (len(columns.x) + len(columns.y))
        plan = _core.MemberPlan(types, len(columns.x), self.model)
        empty = self.fits_of(plan, np.empty((0, plan.targets, plan.result_size)))
        return [name for name, _ in empty._figures()]

    def run(self, source: Any, threads: int, watcher: Any) -> tuple[RollingFits, int, int]:
        """And the numbers of all rows, and of those without a key."""
        try:
            plan, results, counts, count, without_key, previous = _core.fit_rolling(
                source,
                threads,
                watcher,
                self.model,
                _core.Reach(*self.reach),
                self.min_rows,
                len(self.rows.key_types) - self.has_times,
                self.has_times,
                self.missing,
                self._tabulate,
            )
        except _core.Fault as fault:
            if isinstance(fault.args[0], _core.BadTime):
                raise _bad_time(fault.args[0], self.rows) from None
            raise
        used, dropped = counts[:2]
        if not used.any():  # while an output can still be given up
            raise _NoUsableRows(count if dropped.any() else without_key)
        is_written = isinstance(source, _core.CsvOutput)
        fits = self.fits_of(plan, results[:0].copy() if is_written else results, counts)
        fits._previous = previous if len(previous) else None
        return fits, count, without_key

    def write(self, delivery: Delivery) -> tuple[RollingFits, int, int]:
        kept, found = self.rows.kept_names, []

        def work(source: Any, threads: int, watcher: Any) -> Predicted:
            found.append(self.run(source, threads, watcher))
            return found[0][0]._results, 0

        delivery.write(work, self.rows, distinct(kept + self._figure_names())[len(kept) :])
        return found[0]


def fit_rolling(
    x: Any = None,
    y: Any = None,
    *,
    window: Any = _Default(),  # noqa: B008
    halflife: Any = None,
    by: Any = None,
    on: Any = None,
    min_rows: int | None = None,
    data: Any = None,
    degree: int = 1,
    weights: Any = None,
    where: Any = None,
    intercept: bool = True,
    ridge: float = 0.0,
    missing: MissingOption = "drop",
    out: Any = None,
    keep: Any = (),
    threads: int | None = None,
    progress: bool | None = None,
) -> Any:
    """A fit for the window that ends at each row, as `RollingFits`.

    Args:
        window: How many input rows it holds, usable or not; or a duration such as `"365d"`, for
            the times in `(t - window, t]`. `None` expands from the first row.
        halflife: Instead, a row's weight halves with each so many rows, or each such duration.
        by: Keys, as in `fit_groups`. Each group has windows of its own.
        on: The rows' times, which must not go backwards within a group.
        min_rows: A window with fewer usable rows gives NaN. By default a `window` of rows must be
            full, and any other needs as many rows as there are terms.
        out: A path or binary file. Write a row of CSV for each input row, and return None. Only the
            rows that are still inside a window are then held.
        keep: Columns of `data` to copy to `out`, after those of `by` and `on`.

    The other arguments are those of `fit`.
    """
    data, on = _with_times_named(data, on)
    reach = _Reach.of(window, halflife, on is not None)
    _check_roles(by, on, data is not None)
    delivery = Delivery(out, keep, threads, progress)
    keys = Request(by=by, on=on).given if data is not None and out is not None else []
    kept = list(dict.fromkeys([*keys, *delivery.kept]))
    limit, policy = thread_limit(threads), missing_policy(missing)
    request = Request(x, y, weights, by, keep=kept, where=where, may_look_ahead=False, on=on)
    with gather(data, request) as rows:
        if on is not None:
            _check_times(rows)
        degree, intercept, _ = as_members(rows, degree, intercept, policy, limit)
        rows.keep_rejected_rows()
        width = len(rows.columns.x)
        model = checked_model(degree, intercept, ridge, width)
        terms = math.comb(width + model.degree, model.degree) - (not model.intercept)
        job = _Job(rows, model, reach, reach.least_rows(min_rows, terms), on is not None, policy)
        try:
            fits, count, without_key = (
                rows.run(job.run, limit, progress) if out is None else job.write(delivery)
            )
        except _NoUsableRows as error:
            raise rows.why_no_rows(*error.args) from None
        fits._index, fits._provenance = rows.table.index, Provenance.of(rows)
    warn_of_missing_keys(without_key, any(key and key.from_file for key in rows.key_types))
    fits._warn_of_windows(count)
    if out is not None and count < job.min_rows:
        warn(
            f"all results are NaN: a fit needs {job.min_rows:,} rows, and there are {count:,}",
            RankWarning,
        )
    return fits if out is None else None
