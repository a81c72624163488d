"""Inference against statsmodels where that is sound, and against exact arithmetic where not."""

import mpmath
import numpy as np
import pytest
import sigmafit as sf
import statsmodels.api as sm
from exact import ExactFit, assert_relative, precise, terms_of
from numpy.testing import assert_allclose


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weighted", [False, True])
def test_agreement_with_statsmodels(kernel, rng, intercept, weighted):
    x, new = rng.normal(2, 1, (60, 3)), rng.normal(2, 1, (7, 3))
    y = np.column_stack([x @ [1, 0.1, -2], x[:, 0]]) + rng.normal(size=(60, 2))
    weights, new_weights = (rng.uniform(1, 900, n) if weighted else np.ones(n) for n in (60, 7))
    y[4, 1] = np.nan
    with pytest.warns(sf.MissingWarning):
        fit = sf.fit(x, y, weights=weights if weighted else None, intercept=intercept)
    design = sm.add_constant if intercept else np.asarray
    same = {"stderr": "bse", "r2": "rsquared", "adj_r2": "rsquared_adj", "rss": "ssr"}
    same |= {name: name for name in ("tvalues", "pvalues", "fvalue", "f_pvalue", "aic", "bic")}
    for k in range(2):
        peer = sm.WLS(y[:, k], design(x), weights, missing="drop").fit()
        for ours, theirs in same.items():
            assert_allclose(getattr(fit, ours)[k], getattr(peer, theirs), rtol=1e-9, err_msg=ours)
        assert_allclose(fit.cov_params[k], peer.cov_params(), rtol=1e-9)
        assert_allclose(fit.conf_int(0.9)[k], peer.conf_int(0.1), rtol=1e-9)
        predicted = peer.get_prediction(design(new), weights=new_weights)
        for kind in ("confidence", "prediction"):
            bounds = fit.interval(
                new, kind=kind, level=0.8, weights=new_weights if weighted else None
            )
            expected = predicted.conf_int(obs=kind == "prediction", alpha=0.2)
            assert_allclose(np.array(bounds)[:, :, k].T, expected, rtol=1e-9)


def test_a_cubic_in_time_stamps(kernel, rng):
    x, y = 1.7e9 + np.arange(24.0), rng.normal(size=24)
    fit, exact = sf.fit(x, y, degree=3), ExactFit(x, y, 3)
    covariance = np.array(exact.inverse()) * exact.rss / 20
    assert_relative(fit.cov_params, covariance, 1e-12)

    def tail(t):
        return mpmath.betainc(10, 0.5, 0, 20 / (20 + t * t), regularized=True)

    with mpmath.workdps(40):
        ratios = [precise(p / e) for p, e in zip(exact.params, exact.stderr(), strict=True)]
        assert_allclose(fit.pvalues, [float(tail(t)) for t in ratios], rtol=1e-12)
        row = np.array([term[0] for term in terms_of([1.7e9 + 30], 3)])
        reach = mpmath.findroot(lambda t: tail(t) - 0.05, 2) * mpmath.sqrt(
            precise(row @ covariance @ row)
        )
        middle = precise(exact.predict([1.7e9 + 30])[0])
        assert_allclose(
            fit.interval(1.7e9 + 30), [float(middle - reach), float(middle + reach)], rtol=1e-11
        )


def test_the_base_sets_p_value():
    assert sf.fit(range(5), [1, 3, 2, 5, 4]).pvalues[1] == pytest.approx(0.1040880387, rel=1e-9)


def test_undefined_inference_is_nan():
    for fit in (sf.fit(range(5), [1, 3, 2, 5, 4], ridge=1), sf.fit([0, 1], [1, 3])):
        values = [fit.pvalues, fit.cov_params, fit.conf_int(), fit.fvalue, fit.aic, fit.interval(1)]
        assert all(np.isnan(value).all() for value in values)
        assert "Least squares" in str(fit)
    with pytest.warns(sf.RankWarning):
        fit = sf.fit(np.column_stack([range(5)] * 2), [1, 3, 2, 5, 4])
    assert np.isnan(fit.cov_params).tolist() == [[False, False, True]] * 2 + [[True] * 3]
    assert fit.pvalues[1] == pytest.approx(0.1040880387, rel=1e-9)


def test_bad_requests():
    fit = sf.fit(range(5), [1, 3, 2, 5, 4], weights=[1, 2, 1, 2, 1])
    for level in (0, 1, 95, "high"):
        with pytest.raises(sf.OptionError, match="level must lie between 0 and 1"):
            fit.conf_int(level)
    with pytest.raises(sf.OptionError, match="kind must be"):
        fit.interval([1], kind="tolerance")
    with pytest.raises(sf.OptionError, match="the rows' weights"):
        fit.interval([1], kind="prediction")
