"""The lasso and subsets, as functions of the sums."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sigmafit import _core
from sigmafit._base.arrays import Array
from sigmafit._base.errors import OptionError, RankWarning, warn
from sigmafit._base.options import whole_number
from sigmafit._base.progress import Progress
from sigmafit._base.settings import thread_limit
from sigmafit._core import MAX_BEST_COLUMNS, MAX_TERMS, Model
from sigmafit._data.faults import explained
from sigmafit._model.columns import Columns, listing
from sigmafit._results.choice import Choice, as_columns
from sigmafit._results.contents import Contents
from sigmafit._results.fit import Fit
from sigmafit._results.path import Path
from sigmafit._results.saved import Provenance
from sigmafit._results.statistics import checked_range, information_criteria
from sigmafit._results.validation import Rule, choose, pooled, rule_in_words, standard_errors

_ALPHAS, _LEAST_RATIO, _MOST_ALPHAS = 100, 1e-3, 100_000


def _numbers(values: Any, refusal: OptionError) -> Array:
    try:
        array = np.atleast_1d(
            np.asarray(values if np.ndim(values) or np.isscalar(values) else list(values))
        )
    except (TypeError, ValueError):
        raise refusal from None
    if array.dtype.kind not in "fiu" or array.ndim != 1 or not 0 < len(array) <= _MOST_ALPHAS:
        raise refusal
    return array.astype(float)


def _flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise OptionError(f"{name} must be True or False, not {value!r}")
    return bool(value)


class Lasso(NamedTuple):
    l1_ratio: float
    penalty: _core.Penalty
    alphas: Array | None
    criterion: str = "bic"

    @classmethod
    def of(cls, l1_ratio: Any, alphas: Any, standardize: Any, positive: Any) -> "Lasso":
        refusal = OptionError(
            f"l1_ratio must be above 0 and at most 1, not {l1_ratio!r}; for 0, use ridge="
        )
        if np.ndim(l1_ratio) or not 0 < (ratio := float(_numbers(l1_ratio, refusal)[0])) <= 1:
            raise refusal
        if alphas is not None:
            refusal = OptionError(
                f"alphas must be from 1 to {_MOST_ALPHAS:,} finite numbers, none of them negative"
            )
            alphas = np.sort(_numbers(alphas, refusal))[::-1]
            if not (np.isfinite(alphas).all() and alphas[-1] >= 0):
                raise refusal
        penalty = _core.Penalty(
            ratio, _flag(standardize, "standardize"), _flag(positive, "positive")
        )
        return cls(ratio, penalty, alphas)

    def check(self, columns: int) -> None:
        pass

    def settled(
        self,
        sums: _core.Moments,
        intercept: bool,
        count: int = _ALPHAS,
        least: float = _LEAST_RATIO,
    ) -> "Lasso":
        if self.alphas is not None:
            return self
        greatest = _core.greatest_alpha(sums, intercept, self.penalty)
        if not math.isfinite(greatest):
            raise OptionError(
                f"with l1_ratio={self.l1_ratio:g}, the alphas overflow in these units; use ridge="
            )
        return self._replace(alphas=greatest * np.geomspace(1, least, count))

    @property
    def search(self) -> _core.Search:
        assert self.alphas is not None
        return _core.Search.lasso(self.penalty, self.alphas.tolist())

    def choice(self, slopes: Array, place: int) -> Choice:
        assert self.alphas is not None
        return Choice(slopes, float(self.alphas[place]), self.l1_ratio)


class Subsets(NamedTuple):
    is_best: bool
    most: int
    criterion: str
    alphas: None = None

    @classmethod
    def of(cls, method: Any, max_terms: Any, by: Any) -> "Subsets":
        if not (isinstance(method, str) and method in ("best", "forward")):
            raise OptionError(f'method must be "best" or "forward", not {method!r}')
        if not (isinstance(by, str) and by in ("bic", "aic", "validation")):
            raise OptionError(f'by must be "bic", "aic" or "validation", not {by!r}')
        most = (
            MAX_TERMS if max_terms is None else whole_number(max_terms, "max_terms", 1, MAX_TERMS)
        )
        return cls(method == "best", most, by)

    def check(self, columns: int) -> None:
        if self.is_best and columns > MAX_BEST_COLUMNS:
            raise OptionError(
                f"best subsets are for up to {MAX_BEST_COLUMNS} terms, and there are {columns:,}; "
                'use method="forward", or the lasso'
            )

    def settled(self, sums: _core.Moments, intercept: bool) -> "Subsets":
        return self

    @property
    def search(self) -> _core.Search:
        return _core.Search.subsets(self.is_best, self.most)

    def choice(self, slopes: Array, place: int) -> Choice:
        return Choice(slopes)


class Validation(NamedTuple):
    pairs: Sequence[tuple[Any, Any]]
    """The sums to train on, and those held out."""
    scheme: str
    rule: Rule
    chooses: bool = True


def check_searchable(columns: Columns) -> None:
    if columns.has_bar:
        raise OptionError(
            "terms are not chosen beside absorbed factors or instruments; add a factor with + "
            "C(name)"
        )
    if len(columns.y) != 1:
        raise OptionError(
            f"terms are chosen for one target at a time, not for {listing(columns.y, 4)}"
        )


def _by_criterion(
    name: str, values: Array, sizes: Array, rows: int, terms: int, intercept: bool
) -> tuple[int, str]:
    """The choice, and how it was made."""
    scheme = f"the least {name.upper()}"
    if terms + intercept >= rows > 3:
        # Some of so many terms always fit the noise, and the criteria then fall without end. So
        # each pays for the search (Foster and George, 1994), and half the rows stay free.
        is_allowed = 2 * sizes <= rows
        values = np.where(is_allowed, values + 2 * math.log(terms) * sizes, np.inf)
        scheme += f" plus 2 log({terms:,}) a term, since there are enough terms to fit every row"
    return int(np.argmin(np.nan_to_num(values, nan=np.inf, neginf=-np.inf))), scheme


def _warn_if_short(found: int, whole: Fit) -> None:
    """A fit centres the factors of a product. A subset cannot, since it may leave them out."""
    if found < (rank := whole.rank - whole.has_intercept):
        warn(
            f"the subsets stop at {found:,} of {rank:,} terms, since the others nearly repeat "
            "them; centre the columns before taking powers or products",
            RankWarning,
        )


def path_of(
    method: Lasso | Subsets,
    contents: Contents,
    model: Model,
    provenance: Provenance,
    validation: Validation | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Path:
    check_searchable(contents.columns)
    if contents.terms:
        contents = contents.with_levels(model.intercept)
        assert contents.columns.formula
        model = Model(model.degree, contents.columns.formula.intercept, 0)
    sums = as_columns(contents, contents.terms or contents.sums, model)
    if not sums.predictors:
        raise OptionError("this model has no terms to choose among")
    method.check(sums.predictors)
    pairs = [
        (as_columns(contents, training, model), as_columns(contents, held, model))
        for training, held in (validation.pairs if validation else ())
    ]
    with Progress(progress, 100, "%") as bar, explained(contents.columns):
        method = method.settled(sums, model.intercept)
        params, errors, held_errors = method.search.run(
            sums, pairs, model.intercept, thread_limit(threads), bar.watcher()
        )
        bar.advance(100)

    spreads, n = sums.spread()[0], int(sums.rows()[0])
    scale, sizes = spreads[-1] or 1.0, np.count_nonzero(params[:, 1:], axis=1)
    rank = sizes + model.intercept
    if isinstance(method, Subsets) and len(sizes) < min(method.most, sums.predictors, n - 1):
        _warn_if_short(len(sizes), Fit._of(contents, model, threads=threads))
    with np.errstate(all="ignore"):
        # What is left of a perfect fit is rounding, which must not decide.
        errors = np.where(errors > 1e-13 * scale, errors, 0)
        # The weights add the same to all candidates, so they can wait.
        log_mse = np.where(rank < n, 2 * np.log(errors), np.nan)
        criteria = information_criteria(n, rank, log_mse, 0)
        mean = se = np.full(len(errors), np.nan)
        if validation:
            relative = (held_errors[:, :, None] / scale) ** 2
            means = pooled(relative, [held for _, held in pairs])
            mean, se = (own[:, 0] * scale * scale for own in (means, standard_errors(relative)))
        if validation and validation.chooses:
            chosen = choose(relative, means, validation.rule)
            scheme = f"{validation.scheme}; {rule_in_words(validation.rule, len(pairs))}"
        else:
            name = method.criterion
            chosen, scheme = _by_criterion(
                name, criteria[name], sizes, n, sums.predictors, model.intercept
            )
            empty = information_criteria(n, 1, 2 * np.log(spreads[-1]), 0)[name]
            if model.intercept and sizes[0] > 0 and empty < criteria[name][chosen]:
                scheme += "; that of the intercept alone, which is no candidate, is less still"
        fit = Fit._of(
            contents,
            model,
            provenance,
            True,
            choice=method.choice(params[chosen, 1:].copy(), chosen),
        )
        weight = np.ldexp(sums.weight()[0], int(sums.weight_exponent()[0]))
        rss = checked_range(errors * weight * errors, errors, "rss")
    log_variance = (
        log_mse + math.log(sums.weight()[0] / n) + sums.weight_exponent()[0] * math.log(2)
    )
    params = params[:, not model.intercept :].copy()
    params[chosen] = np.nan_to_num(fit.params)
    aic, bic = information_criteria(n, rank, log_variance, fit._statistics._log_weights[0]).values()
    return Path(
        fit.terms,
        params,
        method.alphas,
        sizes,
        rss,
        aic,
        bic,
        mean,
        se,
        chosen,
        fit,
        scheme,
        spreads[:-1],
    )
