"""A fit for each group of rows."""

from typing import Any

from sigmafit._api.members import as_members
from sigmafit._base.errors import OptionError
from sigmafit._base.options import MissingOption, checked_model, missing_policy
from sigmafit._base.settings import thread_limit
from sigmafit._data.gather import gather
from sigmafit._data.request import Request
from sigmafit._results.groups import GroupFits, GroupSums
from sigmafit._results.saved import Provenance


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
        fits = GroupFits(sums, rows.columns, Provenance.of(rows), threads)
        if not fits._counts.used.any():
            raise rows.why_no_rows(int(fits._counts.dropped.max()) + fits.n_without_key)
    fits._warn_of_missing_keys()
    fits._warn_of_rows_and_members()
    return fits
