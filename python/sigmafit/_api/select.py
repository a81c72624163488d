"""Choosing a degree and a ridge by validation, from one pass over the data."""

import math
from collections.abc import Iterable
from functools import partial
from itertools import accumulate
from numbers import Integral, Real
from typing import Any

import numpy as np

from sigmafit import _core
from sigmafit._base.arrays import Array
from sigmafit._base.errors import DataError, OptionError
from sigmafit._base.options import (
    MAX_FOLDS,
    MissingOption,
    checked_degree,
    checked_intercept,
    checked_ridge,
    missing_policy,
    whole_number,
)
from sigmafit._base.settings import thread_limit
from sigmafit._core import Model, TermSums
from sigmafit._data.faults import explained, no_rows, warn_of_dropped, warn_of_missing_keys
from sigmafit._data.gather import gather
from sigmafit._data.keys import KeyType, sorted_keys
from sigmafit._data.roles import Request
from sigmafit._model.columns import Columns, listing
from sigmafit._results.contents import Contents, as_members
from sigmafit._results.fit import Fit
from sigmafit._results.saved import Origin
from sigmafit._results.selection import Selection
from sigmafit._results.statistics import checked_range

_MOST_DEFAULT_TERMS = 200
_TRUTHS = {"0": False, "false": False, "no": False, "1": True, "true": True, "yes": True}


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
    for training, _ in pairs:
        if not training.rows().all():
            raise DataError(
                f"all usable rows for {columns.y[int(training.rows().argmin())]!r} are in one fold"
            )
    errors = np.array([_core.validate(training, held, models) for training, held in pairs])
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
    where: Any = None,
    intercept: bool = True,
    missing: MissingOption = "drop",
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
    dealt, labels = _split(folds, holdout, seed)
    ridge_grid = tuple(dict.fromkeys(map(checked_ridge, _grid(ridges, "ridges"))))
    limit = thread_limit(threads)
    with gather(data, Request(x, y, weights, labels, where=where)) as rows:
        whole = None
        if rows.columns.formula:
            if degrees is not None:
                raise OptionError(
                    "with a formula or a factor, select chooses among ridges alone; leave out "
                    "degrees="
                )
            degree, intercept, whole = as_members(
                rows, 1, intercept, missing_policy(missing), limit
            )
            degrees = [degree]
        if dealt:
            rows.keep_rejected_rows()
        columns = rows.columns
        if len(columns.by) > 1:
            raise OptionError("folds or holdout must be one array, or with data= one column's name")
        if degrees is None:
            wanted: Any = _default_degrees(len(columns.x), _MOST_DEFAULT_TERMS)
        else:
            wanted = _grid(degrees, "degrees")
        degree_grid = tuple(dict.fromkeys(checked_degree(d, len(columns.x)) for d in wanted))
        intercept = checked_intercept(intercept, min(degree_grid) * len(columns.x) > 0)
        table = _core.GroupTable(Model(max(degree_grid), intercept, 0.0), 1, MAX_FOLDS)
        split = _core.RandomSplit(*dealt) if dealt else None
        rows.run(
            partial(_core.add_groups, table=table, missing=missing_policy(missing), split=split),
            limit,
            progress,
        )
    with explained(columns):
        table.finish(limit)
    if dealt and table.rows_seen < dealt[0]:
        raise DataError(
            f"{dealt[0]:,} folds need at least as many rows, and there are {table.rows_seen:,}"
        )
    if holdout is None and not 2 <= len(table) <= MAX_FOLDS:
        raise DataError(f"folds need from 2 to {MAX_FOLDS:,} distinct labels, not {len(table):,}")
    key_type = KeyType(np.dtype("i8")) if dealt else rows.key_types[0]
    keys, order = sorted_keys(table, [key_type])
    parts = [table.moments_of(group) for group in order]
    pairs = (
        _each_against_the_rest(parts) if holdout is None else [_held_out(keys[0].tolist(), parts)]
    )
    total = pairs[0][0].plus(pairs[0][1])
    if not total.rows().all():
        target = int(total.rows().argmin())
        raise no_rows(total.dropped()[target], f" for {columns.y[target]!r}" * (len(columns.y) > 1))

    if degrees is None:
        training_rows = min(int(training.rows().min()) for training, _ in pairs)
        degree_grid = degree_grid[: len(_default_degrees(len(columns.x), training_rows / 2))]

    # From the simplest model to the most flexible.
    candidates = [(d, r) for d in sorted(degree_grid) for r in sorted(ridge_grid, reverse=True)]
    models = [Model(d, intercept, r) for d, r in candidates]
    spread = total.spread()[:, -1]
    scale = np.where(spread > 0, spread, 1)
    with np.errstate(all="ignore"):
        errors, pooled = _relative_errors(pairs, models, scale, columns)
        scores = pooled[:, 1].mean(axis=-1)
        best = int(np.argmin(scores))
        by_fold = errors[:, best, 1]
        slack = _standard_errors(np.nansum(by_fold, axis=-1) / (~np.isnan(by_fold)).sum(axis=-1))
        # Errors of perfect fits differ only by rounding.
        chosen = int(np.argmax(scores <= scores[best] + np.nan_to_num(slack) + 1e-26))
        places = [[candidates.index((d, r)) for r in ridge_grid] for d in degree_grid]
        train, validation, error = (
            np.moveaxis(relative[places] * scale * scale, -1, 0)
            for relative in (pooled[:, 0], pooled[:, 1], _standard_errors(errors[:, :, 1]))
        )
    checked_range(validation, np.moveaxis(pooled[places, 1], -1, 0), "validation_mse")
    warn_of_missing_keys(table.rows_without_key, bool(key_type and key_type.from_file))
    warn_of_dropped(total.rows(), total.dropped(), columns)
    contents = whole or Contents(
        total, columns, TermSums(total, b"") if columns.formula and not columns.is_dense else None
    )
    contents = contents._replace(columns=contents.columns._replace(by=()))
    fit = Fit._of(contents, models[chosen], Origin.of(rows), True, threads)
    how = f"dealt with seed {seed}" if dealt else f"given by {listing(columns.by)}"
    if holdout is None:
        scheme = (
            f"{len(parts):,} folds {how}; the simplest model within one standard error of the best"
        )
    else:
        scheme = f"a holdout of {pairs[0][1].rows().max():,} rows {how}; the best model"
    train, validation, error = (t[0] if columns.single else t for t in (train, validation, error))
    return Selection(
        fit.degree,
        fit.ridge,
        fit,
        (1,) if columns.formula else degree_grid,
        ridge_grid,
        train,
        validation,
        error,
        scheme,
    )
