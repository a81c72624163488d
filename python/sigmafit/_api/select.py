"""Choosing a degree and a ridge by validation, from one pass over the data."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from sigmafit import _core
from sigmafit._api.folds import Split
from sigmafit._base.errors import OptionError
from sigmafit._base.options import (
    MissingOption,
    checked_degree,
    checked_intercept,
    checked_ridge,
    missing_policy,
)
from sigmafit._base.settings import thread_limit
from sigmafit._core import Model, TermSums
from sigmafit._data.gather import gather
from sigmafit._data.request import Request
from sigmafit._results.choice import as_columns
from sigmafit._results.fit import Fit
from sigmafit._results.saved import Provenance
from sigmafit._results.selection import Selection
from sigmafit._results.statistics import checked_range
from sigmafit._results.validation import (
    Rule,
    checked_rule,
    choose,
    pooled,
    rule_in_words,
    standard_errors,
)

_MOST_DEFAULT_TERMS = 200


def _grid(values: Any, name: str) -> list[Any]:
    grid = list(values) if isinstance(values, Iterable) else [values]
    if not grid:
        raise OptionError(f"{name} is empty")
    return grid


def _default_degrees(predictors: int, most_terms: float) -> tuple[int, ...]:
    """From 1, which is always tried, up to 10."""
    return 1, *(d for d in range(2, 11) if math.comb(predictors + d, d) <= most_terms)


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
    rule: Rule = "1se",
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
            column of labels; or `Forward`.
        rule: `"1se"` chooses the simplest model within one standard error of the best, and `"best"`
            the best.
        holdout: Instead, the share of rows to validate on, or a boolean array or column that marks
            them. The best model wins.

    The other arguments are those of `fit`.
    """
    split, rule = Split.of(folds, holdout, seed), checked_rule(rule)
    ridge_grid = tuple(dict.fromkeys(map(checked_ridge, _grid(ridges, "ridges"))))
    limit, policy = thread_limit(threads), missing_policy(missing)
    with gather(data, split.with_labels(Request(x, y, weights, where=where))) as rows:
        if rows.columns.formula and degrees is not None:
            raise OptionError(
                "with a formula or a factor, select chooses among ridges alone; leave out degrees="
            )
        degree, intercept, whole = split.prepare(rows, intercept, policy, limit)
        columns, degrees = rows.columns, [degree] if degree else degrees
        if degrees is None:
            wanted: Any = _default_degrees(len(columns.x), _MOST_DEFAULT_TERMS)
        else:
            wanted = _grid(degrees, "degrees")
        degree_grid = tuple(dict.fromkeys(checked_degree(d, len(columns.x)) for d in wanted))
        has_terms = min(degree_grid) * len(columns.x) > 0 or bool(
            columns.formula and columns.formula.terms
        )
        intercept = checked_intercept(intercept, has_terms)
        contents, pairs, scheme = split.sums(rows, max(degree_grid), whole, policy, limit, progress)
    if isinstance(pairs[0][0], TermSums):
        coded, model = contents.with_levels(intercept), Model(1, intercept, 0)
        pairs = [(as_columns(coded, a, model), as_columns(coded, b, model)) for a, b in pairs]

    if degrees is None:
        training_rows = min(int(training.rows().min()) for training, _ in pairs)
        degree_grid = degree_grid[: len(_default_degrees(len(columns.x), training_rows / 2))]

    # From the simplest model to the most flexible.
    candidates = [(d, r) for d in sorted(degree_grid) for r in sorted(ridge_grid, reverse=True)]
    models = [Model(d, intercept, r) for d, r in candidates]
    spread = contents.sums.spread()[:, -1]
    scale = np.where(spread > 0, spread, 1)
    with np.errstate(all="ignore"):
        errors = np.array([_core.validate(training, held, models) for training, held in pairs])
        errors = (errors.reshape(len(pairs), len(models), 2, -1) / scale) ** 2
        means = [pooled(errors[:, :, side], [pair[side] for pair in pairs]) for side in (0, 1)]
        chosen = choose(errors[:, :, 1], means[1], rule)
        places = [[candidates.index((d, r)) for r in ridge_grid] for d in degree_grid]
        train, validation, error = (
            np.moveaxis(relative[places] * scale * scale, -1, 0)
            for relative in (*means, standard_errors(errors[:, :, 1]))
        )
    checked_range(validation, np.moveaxis(means[1][places], -1, 0), "validation_mse")
    fit = Fit._of(contents, models[chosen], Provenance.of(rows), True, threads)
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
        f"{scheme}; {rule_in_words(rule, len(pairs))}",
    )
