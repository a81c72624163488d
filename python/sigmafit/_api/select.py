"""Choosing a degree and a ridge by validation, from one pass over the data."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from numbers import Integral, Real
from typing import Any

import numpy as np

from sigmafit import _core
from sigmafit._base.errors import DataError, OptionError
from sigmafit._base.options import (
    MAX_FOLDS,
    Missing,
    Model,
    checked_degree,
    checked_intercept,
    checked_ridge,
    missing_policy,
    whole_number,
)
from sigmafit._base.settings import thread_limit
from sigmafit._data.arrays import Array
from sigmafit._data.faults import explain, no_rows, warn_of_dropped, warn_of_missing_keys
from sigmafit._data.rows import gather
from sigmafit._model.columns import Columns, listing
from sigmafit._results.estimates import plain
from sigmafit._results.fit import Fit
from sigmafit._results.keys import sorted_keys
from sigmafit._results.moments import Moments
from sigmafit._results.statistics import checked_range

_MOST_DEFAULT_TERMS = 200
_TRUTHS = {"0": False, "false": False, "no": False, "1": True, "true": True, "yes": True}


@dataclass(frozen=True, eq=False, repr=False)
class Selection:
    """The chosen model, and the errors of all that were tried.

    The tables are `(degrees, ridges)`, after a leading axis if there are several targets.
    """

    degree: int
    ridge: float
    fit: Fit
    """The chosen model, fitted on all rows."""
    degrees: tuple[int, ...]
    ridges: tuple[float, ...]
    train_mse: Array
    validation_mse: Array
    validation_se: Array
    """The standard error of `validation_mse` over the folds; NaN with a holdout."""
    scheme: str
    """How the rows were split, and by which rule the model was chosen."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Pickles from before `validation_se` lack it."""
        unknown = np.full_like(state["validation_mse"], np.nan)
        vars(self).update({"validation_se": unknown} | state)

    def summary(self) -> str:
        """The errors as a table, and then the chosen fit."""
        from sigmafit._report.summary import as_text, selection_parts

        return as_text(selection_parts(self))

    def plot(self, *, ax: Any = None) -> Any:
        """Training and validation error against degree, or at one degree against ridge.

        Returns the matplotlib axes.
        """
        from sigmafit._report.plot import plot_selection

        return plot_selection(self, ax)

    def to_dict(self) -> dict[str, Any]:
        """The attributes as plain values, ready for JSON."""
        return {name: plain(value) for name, value in vars(self).items()} | {
            "fit": self.fit.to_dict()
        }

    def _repr_html_(self) -> str:
        from sigmafit._report.summary import as_html, selection_parts

        return as_html(selection_parts(self))

    def __str__(self) -> str:
        return self.summary()

    def __repr__(self) -> str:
        return f"<Selection of degree {self.degree}, ridge {self.ridge:g}>"


def _grid(values: Any, name: str) -> list[Any]:
    grid = list(values) if isinstance(values, Iterable) else [values]
    if not grid:
        raise OptionError(f"{name} is empty")
    return grid


def _default_degrees(predictors: int, most_terms: float) -> tuple[int, ...]:
    """From 1, which is always tried, up to 10."""
    return 1, *(d for d in range(2, 11) if math.comb(predictors + d, d) <= most_terms)


def _standard_errors(errors: Array) -> Array:
    """Of the mean over the first axis, whose entries are NaN for a fold without rows."""
    count = (~np.isnan(errors)).sum(axis=0)
    squares = np.nansum((errors - np.nansum(errors, axis=0) / count) ** 2, axis=0)
    result: Array = np.sqrt(squares / (count - 1) / count)
    return result


def _split(folds: Any, holdout: Any, seed: int) -> tuple[tuple[int, float, int] | None, Any]:
    """How the core should deal the rows, or else the labels that split them."""
    seed = whole_number(seed, "seed", 0, 2**63)
    if holdout is None:
        if isinstance(folds, Real):
            return (whole_number(folds, "folds", 2, MAX_FOLDS), 0.0, seed), None
        return None, folds
    if not isinstance(folds, Integral):
        raise OptionError("give either labels for folds or a holdout, not both")
    if not isinstance(holdout, Real):
        return None, holdout
    if not 0 < float(holdout) < 1:
        raise OptionError(f"holdout must be a share between 0 and 1, or booleans, not {holdout!r}")
    return (0, float(holdout), seed), None


def _held_out(keys: list[Any], parts: list[_core.Moments]) -> tuple[_core.Moments, _core.Moments]:
    truths = [_TRUTHS.get(str(key).lower()) for key in keys]
    if None in truths:
        raise DataError(f"holdout must be true or false in each row, but holds {listing(keys, 5)}")
    sides = [
        [part for part, truth in zip(parts, truths, strict=True) if truth is side]
        for side in (False, True)
    ]
    if not all(side and any(part.rows().all() for part in side) for side in sides):
        raise DataError("the holdout must leave usable rows both to train on and to validate on")
    training, held = (list(accumulate(side, _core.Moments.plus))[-1] for side in sides)
    return training, held


def _each_against_the_rest(folds: list[_core.Moments]) -> list[tuple[_core.Moments, _core.Moments]]:
    """The rest is a prefix plus a suffix. Subtracting a fold from the total would lose digits."""
    before = list(accumulate(folds[:-1], _core.Moments.plus))
    after = list(accumulate(folds[:0:-1], _core.Moments.plus))[::-1]
    rests = [after[0], *map(_core.Moments.plus, before, after[1:]), before[-1]]
    return list(zip(rests, folds, strict=True))


def _relative_errors(
    pairs: list[tuple[_core.Moments, _core.Moments]],
    models: list[Model],
    scale: Array,
    columns: Columns,
) -> tuple[Array, Array]:
    """Mean squared errors over `scale**2` as (fold, model, side, target), and those pooled."""
    try:
        errors = np.array([_core.validate(training, held, models) for training, held in pairs])
    except _core.Fault as fault:
        raise DataError(
            f"all usable rows for {columns.y[fault.args[1]]!r} are in one fold"
        ) from None
    errors = (errors.reshape(len(pairs), len(models), 2, -1) / scale) ** 2
    weights, exponents = (
        np.array([[get(side) for side in pair] for pair in pairs])
        for get in (_core.Moments.weight, _core.Moments.weight_exponent)
    )
    top = np.where(weights > 0, exponents, -np.inf).max(axis=0)
    shares = np.where(weights > 0, weights * 2.0 ** (exponents - top), 0)[:, None]
    return errors, np.nansum(errors * shares, axis=0) / shares.sum(axis=0)


def select(
    x: Any = None,
    y: Any = None,
    *,
    data: Any = None,
    degrees: Iterable[int] | None = None,
    ridges: Iterable[float] = (0.0,),
    folds: Any = 5,
    holdout: Any = None,
    seed: int = 0,
    weights: Any = None,
    intercept: bool = True,
    missing: Missing = "drop",
    threads: int | None = None,
    progress: bool | None = None,
) -> Selection:
    """Choose among all degrees and ridges, in one pass over the data.

    Args:
        degrees: By default from 1 to 10, but stopping where the terms pass 200 or half the
            training rows.
        folds: How many folds to deal the rows to, by `seed` and row number alone; or an array or
            column of labels. The simplest model within one standard error of the best wins.
        holdout: Instead, the share of rows to validate on, or a boolean array or column that marks
            them. The best model wins.

    The other arguments are those of `fit`.
    """
    dealing, labels = _split(folds, holdout, seed)
    ridge_grid = tuple(dict.fromkeys(map(checked_ridge, _grid(ridges, "ridges"))))
    limit = thread_limit(threads)
    with gather(x, y, weights, data, by=labels) as rows:
        columns = rows.columns
        if len(columns.by) > 1:
            raise OptionError("folds or holdout must be one array, or with data= one column's name")
        if degrees is None:
            wanted: Any = _default_degrees(len(columns.x), _MOST_DEFAULT_TERMS)
        else:
            wanted = _grid(degrees, "degrees")
        degree_grid = tuple(dict.fromkeys(checked_degree(d, len(columns.x)) for d in wanted))
        intercept = checked_intercept(intercept, min(degree_grid) * len(columns.x) > 0)
        summed_degree = max(degree_grid)
        table = _core.GroupTable(Model(summed_degree, intercept, 0.0), MAX_FOLDS)
        deal = partial(
            _core.add_groups, table=table, missing=missing_policy(missing), dealing=dealing
        )
        list(rows.run(deal, limit, progress))
    try:
        table.finish(limit)
    except _core.Fault as fault:
        raise explain(fault, columns) from None
    if dealing and table.rows_seen < dealing[0]:
        raise DataError(
            f"{dealing[0]:,} folds need at least as many rows, and there are {table.rows_seen:,}"
        )
    if holdout is None and not 2 <= len(table) <= MAX_FOLDS:
        raise DataError(f"folds need from 2 to {MAX_FOLDS:,} distinct labels, not {len(table):,}")
    keys, order = sorted_keys(table, [np.dtype("i8")] if dealing else rows.key_dtypes, False)
    parts = [table.moments_of(group) for group in order]
    pairs = (
        _each_against_the_rest(parts) if holdout is None else [_held_out(keys[0].tolist(), parts)]
    )
    total = pairs[0][0].plus(pairs[0][1])
    if not total.rows().all():
        raise no_rows(total.dropped().max())

    if degrees is None:
        training_rows = min(int(training.rows().min()) for training, _ in pairs)
        degree_grid = degree_grid[: len(_default_degrees(len(columns.x), training_rows / 2))]

    # From the simplest model to the most flexible.
    models = [
        Model(d, intercept, r)
        for d in sorted(degree_grid)
        for r in sorted(ridge_grid, reverse=True)
    ]
    spread = total.spread()[:, -1]
    scale = np.where(spread > 0, spread, 1)
    with np.errstate(all="ignore"):
        errors, pooled = _relative_errors(pairs, models, scale, columns)
        scores = pooled[:, 1].mean(axis=-1)
        best = int(np.argmin(scores))
        by_fold = errors[:, best, 1]
        slack = _standard_errors(np.nansum(by_fold, axis=-1) / (~np.isnan(by_fold)).sum(axis=-1))
        # Errors of perfect fits differ only by rounding.
        degree, _, ridge = models[
            int(np.argmax(scores <= scores[best] + np.nan_to_num(slack) + 1e-26))
        ]
        places = [[models.index(Model(d, intercept, r)) for r in ridge_grid] for d in degree_grid]
        train, validation, error = (
            np.moveaxis(relative[places] * scale * scale, -1, 0)
            for relative in (pooled[:, 0], pooled[:, 1], _standard_errors(errors[:, :, 1]))
        )
    checked_range(validation, np.moveaxis(pooled[places, 1], -1, 0), "validation_mse")
    warn_of_missing_keys(table.rows_without_key)
    warn_of_dropped(total.rows(), total.dropped(), columns)
    fit = Moments._of(total, columns._replace(by=()), summed_degree).fit(
        degree=degree, intercept=intercept, ridge=ridge
    )
    how = f"dealt with seed {seed}" if dealing else f"given by {listing(columns.by)}"
    if holdout is None:
        scheme = (
            f"{len(parts):,} folds {how}; the simplest model within one standard error of the best"
        )
    else:
        scheme = f"a holdout of {pairs[0][1].rows().max():,} rows {how}; the best model"
    train, validation, error = (t[0] if columns.single else t for t in (train, validation, error))
    return Selection(degree, ridge, fit, degree_grid, ridge_grid, train, validation, error, scheme)
