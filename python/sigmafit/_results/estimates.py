"""What one fit and many fits have in common."""

from numbers import Real
from typing import Any

import numpy as np

from sigmafit import _core
from sigmafit._base.arrays import Array, plain
from sigmafit._base.errors import OptionError
from sigmafit._core import Model
from sigmafit._model.columns import Columns
from sigmafit._report.tables import Reported
from sigmafit._results.saved import Provenance
from sigmafit._results.statistics import Statistics, Variance

_REPORTED = (
    *("params", "intercept", "coef", "n", "n_dropped", "rank", "df_resid", "rss", "mse", "r2"),
    *("adj_r2", "sigma", "stderr", "tvalues", "pvalues", "fvalue", "f_pvalue", "aic", "bic"),
)


def statistic_property(name: str, doc: str) -> property:
    return property(lambda self: self._shaped(getattr(self._statistics, name)), doc=doc)


class Named:
    __slots__ = ()

    _columns: Columns
    _provenance: Provenance

    @property
    def formula(self) -> str | None:
        """Its text, if there is one."""
        return self._columns.formula.text if self._columns.formula else None

    @property
    def absorbed(self) -> tuple[str, ...]:
        """The names of the absorbed factors."""
        return self._columns.formula.absorbed_names if self._columns.formula else ()

    @property
    def where(self) -> str | None:
        """The condition that chose the rows, if one did."""
        return self._columns.where

    @property
    def n_filtered(self) -> int:
        """The number of rows that `where` rejected."""
        return self._provenance.n_filtered

    @property
    def x_names(self) -> tuple[str, ...]:
        """The names of the predictors."""
        return self._columns.x

    @property
    def y_names(self) -> tuple[str, ...]:
        """The names of the targets."""
        return self._columns.y

    @property
    def weights_name(self) -> str | None:
        """The column of `data` that held the weights, if one did."""
        return None if self._columns.yerr else self._columns.weights

    @property
    def yerr_name(self) -> str | None:
        """The column of `data` that held `yerr`, if one did."""
        return self._columns.weights if self._columns.yerr else None


class Estimates(Named, Reported):
    __slots__ = ()

    @property
    def _fitted(self) -> _core.Solution | _core.MemberPlan:
        raise NotImplementedError

    @property
    def _model(self) -> Model:
        return self._fitted.model

    @property
    def degree(self) -> int:
        """As it was given."""
        return 1 if self._columns.formula else self._model.degree

    @property
    def ridge(self) -> float:
        """As it was given."""
        return self._model.ridge

    @property
    def has_intercept(self) -> bool:
        """The `intercept` that was given."""
        return self._model.intercept

    @property
    def _statistics(self) -> Statistics:
        raise NotImplementedError

    def _shaped(self, per_target: Array) -> Any:
        """Drops the axis of targets if `y` was one vector."""
        raise NotImplementedError

    @property
    def terms(self) -> tuple[str, ...]:
        """The names of the terms, with "intercept" first if there is one."""
        if self._columns.formula:
            return self._columns.design.names
        return tuple(map(self._columns.term, self._fitted.monomials()))

    @property
    def params(self) -> Any:
        """One coefficient per term, in the caller's units; NaN for an aliased term."""
        return self._shaped(self._statistics.params)

    @property
    def intercept(self) -> Any:
        """The intercept; 0.0 if the model has none."""
        params = self._statistics.params
        return self._shaped(
            params[..., 0] if self._model.intercept else np.zeros(params.shape[:-1])
        )

    @property
    def coef(self) -> Any:
        """The coefficients of all terms but the intercept."""
        return self.params[..., 1:] if self._model.intercept else self.params

    n = statistic_property("n", "The number of rows used.")
    n_dropped = statistic_property("n_dropped", "The number of rows left out for missing values.")
    rank = statistic_property("rank", "The number of identified terms, which is at most `n`.")
    df_resid = statistic_property("df_resid", "`n - rank`.")
    rss = statistic_property("rss", "The weighted residual sum of squares.")
    mse = statistic_property("mse", "`rss` over the total weight, which is `n` without weights.")
    r2 = statistic_property("r2", "R²: centred, or uncentred if the terms span no constant.")
    adj_r2 = statistic_property("adj_r2", "R² adjusted for the degrees of freedom.")
    sigma = statistic_property("sigma", "The residual standard deviation, `sqrt(rss / df_resid)`.")
    stderr = statistic_property("stderr", "The standard errors of `params`; NaN with ridge.")
    tvalues = statistic_property("tvalues", "`params / stderr`.")
    pvalues = statistic_property("pvalues", "Two-sided p values of the t tests.")
    fvalue = statistic_property("fvalue", "The F statistic of all terms but the intercept.")
    f_pvalue = statistic_property("f_pvalue", "The p value of the F test.")
    aic = statistic_property("aic", "Akaike's information criterion, as statsmodels defines it.")
    bic = statistic_property(
        "bic", "The Bayesian information criterion, as statsmodels defines it."
    )

    @property
    def variance(self) -> Variance:
        """The target's variance, and its parts that the model does and does not explain."""
        statistics = self._statistics
        parts = (statistics.total_variance, statistics.regression_variance, statistics.mse)
        return Variance(*map(self._shaped, parts))

    def conf_int(self, coverage: float | None = None, /, *, level: float = 0.95) -> Any:
        """Confidence intervals of `params`: a lower and an upper bound per term.

        The level may be given without its name, unless it is below 0.5.
        """
        if isinstance(coverage, Real) and 0 < coverage < 0.5:
            raise OptionError(
                "conf_int takes the level, not statsmodels' alpha: write "
                f"conf_int({1 - coverage:g}), or level={coverage:g} for so narrow an interval"
            )
        return self._shaped(self._statistics.conf_int(level if coverage is None else coverage))

    def to_dict(self) -> dict[str, Any]:
        """The results as plain values, ready for JSON. NaN and infinity become `None`."""
        columns, model = self._columns, self._model
        return {
            "x": list(columns.x),
            "y": columns.y[0] if columns.single else list(columns.y),
            "weights": self.weights_name,
            "left_out": list(columns.left_out),
            "formula": self.formula,
            "where": self.where,
            "n_filtered": self.n_filtered,
            "degree": self.degree,
            "ridge": model.ridge,
            "terms": list(self.terms),
            **{name: plain(getattr(self, name)) for name in _REPORTED},
            "conf_int": plain(self.conf_int()),
            "variance": {name: plain(part) for name, part in self.variance._asdict().items()},
            "r2_centred": plain(self._shaped(self._statistics.is_centred)),
        }
