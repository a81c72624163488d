"""A fit for each group, or for each window, of the same rows."""

import math
from functools import partial
from typing import Any

from sigmafit import _core
from sigmafit._base.errors import OptionError
from sigmafit._base.options import MissingOption, checked_model, missing_policy, whole_number
from sigmafit._base.progress import Progress
from sigmafit._base.settings import thread_limit
from sigmafit._data.faults import explained
from sigmafit._data.gather import gather
from sigmafit._data.roles import Request
from sigmafit._results.contents import as_members
from sigmafit._results.fits import RollingFits
from sigmafit._results.groups import GroupFits, GroupSums
from sigmafit._results.saved import Origin


def fit_groups(
    x: Any = None,
    y: Any = None,
    *,
    by: Any,
    data: Any = None,
    degree: int = 1,
    weights: Any = None,
    where: Any = None,
    intercept: bool = True,
    ridge: float = 0.0,
    missing: MissingOption = "drop",
    threads: int | None = None,
    progress: bool | None = None,
) -> GroupFits:
    """A fit for each key, in one pass. The other arguments are those of `fit`.

    Args:
        by: Numbers, text, dates or categories: an array, a list of arrays, or with `data` the
            names of columns. Rows with a missing key are left out and counted.
    """
    with gather(data, Request(x, y, weights, by, where=where)) as rows:
        if not rows.columns.by:
            raise OptionError("by must give at least one column of keys")
        degree, intercept, _ = as_members(
            rows, degree, intercept, missing_policy(missing), thread_limit(threads)
        )
        model = checked_model(degree, intercept, ridge, len(rows.columns.x))
        sums = GroupSums.of_rows(
            rows, model, missing_policy(missing), thread_limit(threads), progress
        )
        fits = GroupFits(sums, rows.columns, Origin.of(rows), threads)
        if not fits._counts.used.any():
            raise rows.why_no_rows(int(fits._counts.dropped.max()) + fits.n_without_key)
    fits._warn_of_missing_keys()
    fits._warn_of_independent()
    return fits


def fit_rolling(
    x: Any = None,
    y: Any = None,
    *,
    window: int | None = 250,
    min_rows: int | None = None,
    data: Any = None,
    degree: int = 1,
    weights: Any = None,
    where: Any = None,
    intercept: bool = True,
    ridge: float = 0.0,
    missing: MissingOption = "drop",
    threads: int | None = None,
    progress: bool | None = None,
) -> RollingFits:
    """A fit for the window that ends at each row. The other arguments are those of `fit`.

    Args:
        window: How many input rows it holds, usable or not. `None` expands from the first row.
        min_rows: A window with fewer usable rows gives NaN. By default `window`, or when
            expanding, the number of terms.
    """
    size = 2**62 if window is None else whole_number(window, "window", 1, 2**62)
    limit, policy = thread_limit(threads), missing_policy(missing)
    with gather(data, Request(x, y, weights, where=where, may_look_ahead=False)) as rows:
        degree, intercept, _ = as_members(rows, degree, intercept, policy, limit)
        rows.keep_rejected_rows()
        columns = rows.columns
        model = checked_model(degree, intercept, ridge, len(columns.x))
        if min_rows is None:
            terms = math.comb(len(columns.x) + model.degree, model.degree) - (not model.intercept)
            min_rows = terms if window is None else size
        min_rows = whole_number(min_rows, "min_rows", 1, size)
        # Windows look back at earlier rows. The results are far larger than a copy of those.
        held = rows.run(partial(_core.hold_rows, missing=policy), limit, progress and None)
        with Progress(progress, len(held), " windows") as bar, explained(columns):
            found = _core.fit_rolling(held, size, min_rows, model, policy, limit, bar.watcher())
            bar.advance(len(held))
        fits = RollingFits(*found, columns, rows.table.index, Origin.of(rows))
        if not fits._counts.used.any():
            raise rows.why_no_rows(len(fits) if fits._counts.dropped.any() else 0)
    fits._warn_of_windows()
    return fits
