"""The result of a fit."""

from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sigmafit import _core
from sigmafit._base.arrays import Array, plain
from sigmafit._base.errors import (
    MissingWarning,
    OptionError,
    RangeWarning,
    RankWarning,
    extra,
    warn,
)
from sigmafit._base.output import Path
from sigmafit._base.settings import thread_limit
from sigmafit._core import Model
from sigmafit._data.arrays import is_one_value
from sigmafit._data.faults import explained, warn_of_dropped, warn_of_inestimable
from sigmafit._data.plain import is_brief, plain_width
from sigmafit._data.request import Request
from sigmafit._model.columns import Columns, listing
from sigmafit._report.tables import Section
from sigmafit._results.contents import Contents
from sigmafit._results.covariance import FitStatistics, Robust
from sigmafit._results.estimates import Estimates, statistic_property
from sigmafit._results.format import Saved, fields_of
from sigmafit._results.maketables import Tabulated
from sigmafit._results.panel_fit import PANEL_FIGURES, PanelResults, check_has_leverage
from sigmafit._results.per_row import Delivery, Predicted
from sigmafit._results.saved import NO_PROVENANCE, Provenance, Saveable
from sigmafit._results.statistics import checked_range

if TYPE_CHECKING:
    from sigmafit._data.rows import Rows
    from sigmafit._data.table import Work
    from sigmafit._results.calibration import Inverse
    from sigmafit._results.choice import Choice
    from sigmafit._results.diagnostics import Influence
    from sigmafit._results.moments import Moments
    from sigmafit._results.wald import Anova, Wald


BAND = ["predicted", "lower", "upper"]


class TermEstimate(NamedTuple):
    estimate: Any
    stderr: Any
    t: Any
    p: Any
    lower: Any
    upper: Any


class Score(NamedTuple):
    """How well a fit predicts other data."""

    r2: Any
    mse: Any
    n: Any


class Fit(Estimates, PanelResults, Saveable, Tabulated):
    """A least-squares fit. It is immutable and can be pickled.

    With `y` of shape `(n, k)`, statistics gain a leading axis `k`, and values per row are
    `(n, k)`. What is undefined is NaN.
    """

    __slots__ = (
        "_choice",
        "_columns",
        "_effects_once",
        "_least_norm_once",
        "_params",
        "_provenance",
        "_solution",
        "_statistics_once",
        "_term_sums",
    )
    _kind = "fit"

    def __init__(
        self,
        solution: _core.Solution,
        params: Array,
        columns: Columns,
        provenance: Provenance = NO_PROVENANCE,
        term_sums: _core.TermSums | _core.PanelSums | None = None,
        choice: "Choice | None" = None,
    ) -> None:
        self._solution = solution
        self._params = params
        self._columns = columns
        self._provenance = provenance
        self._term_sums = term_sums
        self._choice = choice
        self._statistics_once: FitStatistics | None = None
        self._least_norm_once: Fit | None = None
        self._effects_once = None

    @classmethod
    def _of(
        cls,
        contents: Contents,
        model: Model,
        provenance: Provenance = NO_PROVENANCE,
        warns: bool = False,
        threads: int | None = None,
        progress: bool | None = None,
        choice: "Choice | None" = None,
    ) -> "Fit":
        if contents.panel:
            from sigmafit._results.panel_sums import solved, without_intercept

            if not model.intercept:
                contents = Contents.of_panel(*without_intercept(contents.panel, contents.columns))
            assert contents.panel
            solution, params, noteworthy, columns = solved(
                contents.panel, contents.columns, model, thread_limit(threads), progress
            )
        else:
            contents = contents.with_levels(model.intercept) if contents.terms else contents
            solution, params, noteworthy = (
                choice.solve(contents, model)
                if choice
                else contents.solve(model, thread_limit(threads))
            )
            columns = contents.columns
        fit = cls(solution, params, columns, provenance, contents.terms or contents.panel, choice)
        if warns and noteworthy:
            fit._warn_of_terms()
        return fit

    @property
    def _contents(self) -> Contents:
        terms = self._term_sums
        if isinstance(terms, _core.PanelSums):
            return Contents.of_panel(terms, self._columns)
        return Contents(terms.moments if terms else self._solution.moments, self._columns, terms)

    @property
    def _fitted(self) -> _core.Solution:
        return self._solution

    @property
    def _statistics(self) -> FitStatistics:
        if self._statistics_once is None:
            parts = self._solution, np.atleast_2d(self._params), bool(self._columns.yerr)
            if self._columns.has_bar:
                from sigmafit._results.panel_statistics import PanelStatistics

                self._statistics_once = PanelStatistics(
                    *parts, len(self.terms) - len(self.endogenous)
                )
            else:
                self._statistics_once = FitStatistics(*parts, self._choice)
        return self._statistics_once

    def _of_least_norm(self) -> "Fit":
        """Of the fits that are as good, that with the shortest `coef`. It has no inference."""
        if self._least_norm_once is None and np.isnan(self._params).any():
            solution, params, _ = _core.solve_for_least_norm(
                self._solution, self._columns.single, thread_limit(None)
            )
            self._least_norm_once = Fit(solution, params, self._columns)
        return self._least_norm_once or self

    def _shaped(self, per_target: Array) -> Any:
        return for_targets(per_target, self._columns)

    @property
    def params(self) -> Array:
        """One coefficient per term, in the caller's units; NaN for an aliased term."""
        return self._params

    @property
    def aliased(self) -> tuple[Any, ...]:
        """The terms that earlier terms already explain. They count as 0 in `predict`."""
        terms = self.terms
        found = tuple(tuple(terms[t] for t in np.flatnonzero(row)) for row in self._is_aliased())
        return found[0] if self._columns.single else found

    def _is_aliased(self) -> Array:
        """By target and term. A target without rows has no fit at all."""
        flags: Array = np.isnan(self._statistics.params) & (self._statistics.n > 0)[:, None]
        return flags

    @property
    def cov_params(self) -> Any:
        """The covariance matrix of `params`."""
        return self._shaped(self._statistics.cov_params.copy())

    vif = statistic_property("vif", "How far the other terms inflate each term's variance.")
    chi2 = statistic_property("chi2", "With `yerr`, the sum of the squared residuals over it.")
    chi2_pvalue = statistic_property("chi2_pvalue", "The chance of so large a `chi2`.")

    @property
    def vcov(self) -> str:
        """The kind of errors: "classical", "HC0" to "HC3", "HAC", "cluster" or "yerr"."""
        robust = self._statistics.robust
        return robust.kind if robust else "yerr" if self._columns.yerr else "classical"

    @property
    def chosen_by(self) -> str | None:
        """ "lasso" or "subset", if a search chose the terms. Those left out are 0."""
        return self._choice.kind if self._choice else None

    @property
    def lags(self) -> Any:
        """Of Newey and West's errors; otherwise None."""
        robust = self._statistics.robust
        return self._shaped(np.array(robust.lags)) if robust and robust.lags else None

    @property
    def n_clusters(self) -> Any:
        """The number of clusters, and with two keys the smaller one; otherwise None."""
        s = self._statistics
        return self._shaped(s.df_inference + 1) if s.robust and s.robust.clusters else None

    @property
    def cluster_names(self) -> tuple[str, ...]:
        """The columns of `data` that held the clusters."""
        return self._statistics.robust.names if self._statistics.robust else ()

    def _errors_in_words(self, target: int) -> str:
        from sigmafit._results.summary import errors_in_words

        return errors_in_words(self._statistics, self._columns, target)

    def test(self, hypothesis: str) -> "Wald":
        """Wald's test of `"a = b = 0"`, `"a - 2*b = 1, c = 0"`, or a whole term such as `"town"`.

        It is NaN where the fit's covariance is singular.
        """
        from sigmafit._results.wald import test_of

        return test_of(self, hypothesis)

    def anova(self) -> "Anova":
        """A test of each term, given all others that do not contain it (type II)."""
        from sigmafit._results.wald import anova_of

        return anova_of(self)

    def inverse(
        self, y0: Any, level: float = 0.95, *, weights: Any = None, yerr: Any = None
    ) -> "Inverse":
        """The `x` within the fitted range that gives a new reading, with its bounds.

        A weighted fit needs the reading's `weights` or `yerr`.
        """
        from sigmafit._results.calibration import inverse_of, noise_of

        return inverse_of(self, y0, level, noise_of(self, weights, yerr))

    def to_polynomial(self) -> "np.polynomial.Polynomial":
        """The curve of one predictor, with a domain that keeps its digits. Times are in seconds."""
        from sigmafit._results.polynomial import polynomial_of

        return polynomial_of(self)

    def _own_rows(
        self, request: Request, data: Any, yerr: Any, needs_weights: bool = True
    ) -> "Rows":
        """With the fit's weights, condition and clusters, unless the request has others."""
        from sigmafit._data.gather import gather

        columns, has_data = self._columns, data is not None
        request = request.with_yerr(yerr).weighted_like(columns, has_data)
        if needs_weights:
            self._check_has_weights(request, "the diagnostics")
        where = columns.where if request.where is None else request.where
        by = self.cluster_names if has_data and self.cluster_names else None
        rows = gather(data, request._replace(where=where, by=by), columns)
        rows.keep_rejected_rows()
        return rows

    def _check_has_weights(self, request: Request, purpose: str) -> None:
        if request.weights is None and not request.yerr and self._statistics.is_weighted.any():
            option = "yerr" if self._columns.yerr else "weights"
            raise OptionError(f"for {purpose} of a weighted fit, pass the rows' {option}")

    def influence(
        self,
        x: Any = None,
        y: Any = None,
        *,
        data: Any = None,
        weights: Any = None,
        yerr: Any = None,
        where: Any = None,
        absorb: Any = None,
    ) -> "Influence":
        """The `leverage`, `studentized` residual and `cooks` distance of each of the fit's rows.

        They are NaN for a row that was not used.
        """
        from sigmafit._results.diagnostics import Influence, influence_of

        work = partial(_core.influence, solution=self._with_leverage("influence"))
        with self._own_rows(Request(x, y, weights, where=where, absorb=absorb), data, yerr) as rows:
            found = influence_of(rows.run(work, thread_limit(None), None)[0], self._statistics)
        return Influence(*(part[:, 0] for part in found)) if self._columns.single else found

    def _with_leverage(self, purpose: str) -> _core.Solution:
        check_has_leverage(self._columns.formula, purpose)
        if self._statistics.is_penalized:
            raise OptionError(f"{purpose} is not defined for a fit with ridge or the lasso")
        return self._statistics.with_covariance

    def durbin_watson(
        self,
        x: Any = None,
        y: Any = None,
        *,
        data: Any = None,
        weights: Any = None,
        yerr: Any = None,
        where: Any = None,
        absorb: Any = None,
    ) -> Any:
        """Over the usable rows in input order: near 2 if neighbouring residuals are unrelated."""
        from sigmafit._results.diagnostics import durbin_watson_of

        work = partial(_core.durbin_watson, solution=self._solution)
        with self._own_rows(Request(x, y, weights, where=where, absorb=absorb), data, yerr) as rows:
            return self._shaped(
                durbin_watson_of(rows.run(work, thread_limit(None), None), self._statistics)
            )

    @property
    def moments(self) -> "Moments":
        """The sufficient statistics behind the fit. Updating them leaves the fit as it is."""
        from sigmafit._results.moments import Moments

        provenance = self._provenance.plus(NO_PROVENANCE)
        return Moments._of(self._contents, self.degree, provenance)

    def predict(
        self,
        x: Any = None,
        *,
        data: Any = None,
        absorb: Any = None,
        out: Any = None,
        keep: Any = (),
        threads: int | None = None,
        progress: bool | None = None,
    ) -> Any:
        """Fitted values; NaN for a row with a missing predictor. One number gives one number.

        Args:
            absorb: With arrays, the labels of the absorbed factors.
            out: A path or a binary file. The values go there as CSV, in constant memory.
            keep: Columns of `data` to copy to `out`.
        """
        is_plain = (
            data is None and out is None and progress is None and keep == () and absorb is None
        )
        columns = self._columns
        if (
            is_plain
            and plain_width(x) == len(columns.x)
            and not columns.formula
            and is_brief(len(x), columns, 1)
        ):
            try:
                values, inestimable = _core.predict(
                    (x, None, None), thread_limit(threads), None, self._solution
                )
            except _core.Fault:
                pass  # the general path has the words for it
            else:
                if inestimable:
                    warn_of_inestimable(inestimable)
                return values[:, 0] if columns.single else values
        found = self._per_row(
            self._predict,
            Request(x, needs_target=False, absorb=absorb),
            data,
            Delivery(out, keep, threads, progress),
            ["predicted"],
        )
        return found and found[0]

    def _predict(self, source: Any, threads: int, watcher: Any) -> tuple[Array, int]:
        """The pass of `predict` and `residuals`."""
        if not self.absorbed:
            return _core.predict(source, threads, watcher, self._solution)
        predicted, count = _core.predict_with_effects(source, threads, watcher, self._solution)
        if count:
            warn(
                f"{count:,} {'row has' if count == 1 else 'rows have'} a level of "
                f"{listing(self.absorbed)} that the fit has not seen, or only among singletons; "
                "the result there is NaN",
                MissingWarning,
            )
        return predicted

    def residuals(
        self,
        x: Any = None,
        y: Any = None,
        *,
        data: Any = None,
        absorb: Any = None,
        out: Any = None,
        keep: Any = (),
        threads: int | None = None,
        progress: bool | None = None,
    ) -> Any:
        """`y - predict(x)`, without cancellation."""
        found = self._per_row(
            self._predict,
            Request(x, y, absorb=absorb),
            data,
            Delivery(out, keep, threads, progress),
            ["residual"],
        )
        return found and found[0]

    def interval(
        self,
        x: Any = None,
        *,
        data: Any = None,
        kind: str = "confidence",
        level: float = 0.95,
        weights: Any = None,
        yerr: Any = None,
        out: Any = None,
        keep: Any = (),
        threads: int | None = None,
        progress: bool | None = None,
    ) -> Any:
        """`(lower, upper)` for the mean at each row, or with `kind="prediction"` a new value.

        Both are NaN at a row where aliased terms leave the mean unknown. A prediction interval of a
        weighted fit needs the `weights` or `yerr` of the new rows. `out` gets the fitted values
        too.
        """
        if self.absorbed:
            raise OptionError(
                "an interval needs the errors of the effects, which absorbed factors do not have; "
                "add them with + C(name) instead"
            )
        request = Request(x, None, weights, needs_target=False).with_yerr(yerr)
        if kind == "prediction" and self._columns.yerr:
            request = request.weighted_like(self._columns, data is not None)
        if kind == "prediction":
            self._check_has_weights(request, "a prediction interval")
        work = self._interval_work(kind, level)
        found = self._per_row(
            work,
            request,
            data,
            Delivery(out, keep, threads, progress),
            BAND,
        )
        return found and (found[1], found[2])

    def _interval_work(self, kind: str, level: float) -> "Work[Predicted]":
        if kind not in ("confidence", "prediction"):
            raise OptionError(f'kind must be "confidence" or "prediction", not {kind!r}')
        solution = self._statistics.with_covariance
        widths = self._statistics.band_widths(level).tolist()
        return partial(
            _core.interval,
            solution=solution,
            widths=widths,
            for_new_rows=kind == "prediction",
            mixings=self._statistics.mixings,
        )

    def score(
        self,
        x: Any = None,
        y: Any = None,
        *,
        data: Any = None,
        weights: Any = None,
        where: Any = None,
        absorb: Any = None,
    ) -> Score:
        """R², mean squared error and row count on other data. R² is scikit-learn's."""
        from sigmafit._data.gather import gather

        request = Request(x, y, weights, where=where, absorb=absorb)
        with gather(data, request, self._columns.for_new_rows()) as rows:
            work = partial(_core.residual_moments, solution=self._solution)
            sums = rows.run(work, thread_limit(None), None)
        with explained(self._columns):
            n, dropped, error, spread = _core.scores_of(sums)
        note = ", or for levels without an effect" * bool(self.absorbed)
        warn_of_dropped(n, dropped, self._columns, note)
        with np.errstate(all="ignore"):
            r2 = np.where(spread > 0, 1 - (error / spread) ** 2, error == 0)
            return Score(
                *map(
                    self._shaped,
                    (np.where(n > 1, r2, np.nan), checked_range(error**2, error, "mse"), n),
                )
            )

    def _per_row(
        self,
        work: "Work[Predicted]",
        request: Request,
        data: Any,
        delivery: Delivery,
        kinds: list[str],
    ) -> list[Any] | None:
        """Each kind of result that `work` has for every row and target."""
        from sigmafit._data.gather import gather

        x, y, weights = request[:3]
        is_scalar = data is None and is_one_value(x)
        if is_scalar:
            x, y, weights = (
                v if not is_one_value(v) else v[None] if hasattr(v, "ndim") else [v]
                for v in (x, y, weights)
            )
        elif data is None and is_one_value(weights):
            weights = np.broadcast_to(
                weights, len(next(iter(x.values())) if isinstance(x, dict) else x)
            )
        with gather(
            data,
            request._replace(x=x, y=y, weights=weights, keep=delivery.kept),
            self._columns.for_new_rows(),
        ) as rows:
            results = delivery.run(work, rows, self._columns.y, kinds)
        if results and is_scalar:
            return [self._shaped(result[0]) for result in results]
        return [result[:, 0] for result in results] if results and self._columns.single else results

    def _sections(self) -> list[Section]:
        from sigmafit._results.summary import FitSummary

        summary = FitSummary(
            self._columns,
            self.terms,
            self._solution,
            self._statistics,
            self.n_filtered,
            self._choice,
        )
        return [*summary.sections(), list(self._provenance.remarks)]

    def plot(
        self,
        x: Any = None,
        y: Any = None,
        *,
        data: Any = None,
        kind: str = "fit",
        weights: Any = None,
        yerr: Any = None,
        where: Any = None,
        absorb: Any = None,
        ax: Any = None,
        out: Path | None = None,
    ) -> Any:
        """Draws the fit, and returns the matplotlib axes. Large data is shown by a uniform sample.

        Args:
            kind: `"fit"` for the points, the curve and its confidence band, or for several
                predictors observed against fitted. `"residuals"` for four diagnostic panels.
                `"terms"` for the estimates with their intervals.
            out: Also save the picture.
        """
        from sigmafit._results.plots.fit import plot_of

        return plot_of(
            self, kind, Request(x, y, weights, where=where, absorb=absorb), data, yerr, ax, out
        )

    def term(self, name: str) -> "TermEstimate":
        """One term's `estimate`, `stderr`, `t`, `p`, and the `lower` and `upper` 95% bounds."""
        from sigmafit._model.hypotheses import find_term

        t = find_term(name, self.terms)
        return TermEstimate(*(self._shaped(values[:, t]) for values in self._term_table()))

    def _term_table(self) -> list[Array]:
        s = self._statistics
        return [s.params, s.stderr, s.tvalues, s.pvalues, *np.moveaxis(s.conf_int(0.95), -1, 0)]

    def to_frame(self) -> Any:
        """`term` of all terms as a pandas frame, by name, and by target if there are several."""
        pandas = extra("pandas", "to_frame", "pandas")
        index = pandas.MultiIndex.from_product([self.y_names, self.terms], names=["target", "term"])
        table = dict(zip(TermEstimate._fields, map(np.ravel, self._term_table()), strict=True))
        return pandas.DataFrame(table, index.droplevel() if self._columns.single else index)

    def to_dict(self) -> dict[str, Any]:
        """The fit as plain values, ready for JSON. NaN and infinity become `None`.

        So does `cov_params` of a formula of more than 1,000 terms.
        """
        is_huge = self._term_sums and len(self.terms) > 1000
        # First, since its solve serves the errors too.
        covariance = None if is_huge else plain(self.cov_params)
        figures = (
            "aliased",
            "chosen_by",
            "lags",
            "n_clusters",
            "chi2",
            "chi2_pvalue",
            *PANEL_FIGURES,
        )
        return super().to_dict() | {
            **{name: plain(getattr(self, name)) for name in figures},
            "vcov": self.vcov,
            "cluster": list(self.cluster_names),
            "cov_params": covariance,
        }

    def __repr__(self) -> str:
        with np.printoptions(precision=6, threshold=12, linewidth=10**6):
            params = " ".join(np.array2string(self._params, separator=", ").split())
        return f"<Fit of {listing(self._columns.y, 3)} on {listing(self.terms, 6)}: {params}>"

    def _saved(self) -> Saved:
        contents = self._contents
        rows = self._provenance.fields(contents.sums.is_rounded)
        model, sections = fields_of(self._model), contents.sections()
        if robust := self._statistics.robust:
            model["covariance"], sections["covariance_root"] = robust.fields(), robust.section()
        if self._choice:
            model["choice"], sections["choice"] = self._choice.fields(), self._choice.section()
        return Saved(self._kind, model, contents.columns, sections, rows)

    def _restore(self, saved: Saved, provenance: Provenance) -> None:
        choice = None
        if fields := saved.model.get("choice"):
            from sigmafit._results.choice import Choice

            choice = Choice.restored(fields, saved.sections["choice"])
        fit = Fit._of(Contents.restored(saved), saved.fitted_model(), choice=choice)
        Fit.__init__(
            self, fit._solution, fit._params, fit._columns, provenance, fit._term_sums, choice
        )
        if fields := saved.model.get("covariance"):
            ranks = [len(own.root) for own in self._statistics.directions]
            self._statistics.robust = Robust.restored(fields, saved.sections, ranks)

    def _warn_of_terms(self) -> None:
        is_aliased: Any = self._is_aliased().any(axis=0)
        if names := [term for term, flag in zip(self.terms, is_aliased, strict=True) if flag]:
            by = "the absorbed factors or by " * bool(self.absorbed)
            warn(
                f"no coefficient for {listing(names)}: explained by {by}earlier terms (a constant "
                "or repeated column, or too few distinct rows)",
                RankWarning,
            )
        if self._statistics.out_of_range.any():
            warn(
                "a coefficient is outside the range of float64, and is given as 0 or infinity; "
                "predict is not affected",
                RangeWarning,
            )


def for_targets(per_target: Array, columns: Columns) -> Any:
    """Drop the leading axis for a single target; a lone number becomes a Python number."""
    if not columns.single:
        return per_target
    return per_target.item() if per_target.ndim == 1 else per_target[0]
