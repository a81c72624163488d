"""Choosing terms: the lasso, the elastic net and subsets, from one pass over the data."""

import math
from typing import Any

from sigmafit._api.folds import Split
from sigmafit._base.options import MissingOption, checked_model, missing_policy
from sigmafit._base.settings import thread_limit
from sigmafit._core import Model
from sigmafit._data.gather import gather
from sigmafit._data.request import Request
from sigmafit._results.contents import Contents, check_degree_beside_formula
from sigmafit._results.path import Path
from sigmafit._results.saved import Provenance
from sigmafit._results.searches import Lasso, Subsets, Validation, check_searchable, path_of
from sigmafit._results.validation import Rule, checked_rule


def _split_of(folds: Any, holdout: Any, seed: int) -> Split | None:
    return None if folds is None and holdout is None else Split.of(folds, holdout, seed)


def _search(
    method: Lasso | Subsets,
    request: Request,
    data: Any,
    split: Split | None,
    rule: Rule,
    degree: int,
    intercept: bool,
    missing: MissingOption,
    threads: int | None,
    progress: bool | None,
) -> Path:
    rule = checked_rule(rule)
    limit, policy, validation = thread_limit(threads), missing_policy(missing), None
    with gather(data, split.with_labels(request) if split else request) as rows:
        check_searchable(rows.columns)
        count = 1 if rows.columns.formula else len(rows.columns.x)
        model = checked_model(degree, intercept, 0.0, count)
        method.check(math.comb(count + model.degree, count) - 1)
        if rows.columns.formula:
            check_degree_beside_formula(degree)
        if split:
            own_degree, intercept, whole = split.prepare(rows, model.intercept, policy, limit)
            model = Model(own_degree or model.degree, intercept, 0)
            contents, pairs, scheme = split.sums(rows, model.degree, whole, policy, limit, progress)
            chooses = isinstance(method, Lasso) or method.criterion == "validation"
            validation = Validation(pairs, scheme, rule, chooses)
        else:
            contents = Contents.of_rows(rows, model.degree, policy, limit, progress)
            contents.check_usable(rows)
    return path_of(method, contents, model, Provenance.of(rows), validation, threads, progress)


def lasso(
    x: Any = None,
    y: Any = None,
    *,
    data: Any = None,
    l1_ratio: float = 1.0,
    alphas: Any = None,
    standardize: bool = True,
    positive: bool = False,
    folds: Any = 5,
    holdout: Any = None,
    seed: int = 0,
    rule: Rule = "1se",
    degree: int = 1,
    weights: Any = None,
    where: Any = None,
    intercept: bool = True,
    missing: MissingOption = "drop",
    threads: int | None = None,
    progress: bool | None = None,
) -> Path:
    """For each alpha, minimise
    `rss / (2 * sum(w)) + alpha * (l1_ratio * sum(|b|) + (1 - l1_ratio) / 2 * sum(b**2))`.

    Args:
        l1_ratio: Above 0, and at most 1, which is the lasso. Below that it is the elastic net.
        alphas: By default 100, from the least that makes every term 0 to a thousandth of that.
        standardize: Whether `b` is that of terms with unit variance. Results are in the caller's
            units either way.
        positive: Whether to allow no negative coefficient.
        folds: As in `select`, as are `holdout`, `seed` and `rule`. With None, BIC chooses.

    The other arguments are those of `fit`.
    """
    search = Lasso.of(l1_ratio, alphas, standardize, positive)
    request = Request(x, y, weights, where=where)
    split = _split_of(folds, holdout, seed)
    return _search(
        search, request, data, split, rule, degree, intercept, missing, threads, progress
    )


def subsets(
    x: Any = None,
    y: Any = None,
    *,
    data: Any = None,
    method: str = "best",
    max_terms: int | None = None,
    by: str = "bic",
    folds: Any = None,
    holdout: Any = None,
    seed: int = 0,
    rule: Rule = "1se",
    degree: int = 1,
    weights: Any = None,
    where: Any = None,
    intercept: bool = True,
    missing: MissingOption = "drop",
    threads: int | None = None,
    progress: bool | None = None,
) -> Path:
    """Find a subset of the terms for each size from 1, and choose among them.

    Args:
        method: `"best"` for the least `rss` of each size, among up to 50 terms. `"forward"` adds
            the term that lowers it most.
        max_terms: The greatest size, without the intercept.
        by: `"bic"`, `"aic"` or `"validation"`.
        folds: As in `select`, as are `holdout`, `seed` and `rule`. Each fold has a search of its
            own. By default 5 for `by="validation"`, and otherwise none.

    The other arguments are those of `fit`.
    """
    search = Subsets.of(method, max_terms, by)
    folds = 5 if folds is None and by == "validation" else folds
    request = Request(x, y, weights, where=where)
    split = _split_of(folds, holdout, seed)
    return _search(
        search, request, data, split, rule, degree, intercept, missing, threads, progress
    )
