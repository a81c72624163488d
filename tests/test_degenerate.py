"""What is reported where terms span a constant, depend on each other, or outnumber the rows."""

import warnings

import numpy as np
import pandas as pd
import pytest
import sigmafit as sf
import statsmodels.api as sm
from exact import ExactFit
from numpy.testing import assert_allclose, assert_array_equal
from sigmafit.sklearn import LinearRegression
from sklearn import linear_model
from sklearn.preprocessing import PolynomialFeatures


def quietly(call, *args, **options):
    with warnings.catch_warnings(action="ignore", category=sf.RankWarning):
        return call(*args, **options)


@pytest.mark.parametrize("p", [1, 14, 15, 40])
@pytest.mark.parametrize("constant", ["ones", "dummies", "shares", "none"])
def test_terms_that_span_a_constant_give_centred_statistics(rng, p, constant):
    own = {
        "ones": np.ones((200, 1)),
        "dummies": np.eye(3)[rng.integers(0, 3, 200)],
        "shares": rng.dirichlet([1, 1, 1], 200),
        "none": rng.normal(5, size=(200, 1)),
    }[constant]
    x = np.hstack([own, rng.normal(size=(200, p))])
    y = 100 + x[:, -1] + rng.normal(size=200)
    fit, peer = sf.fit(x, y, intercept=False), sm.OLS(y, x).fit()
    assert_allclose(fit.params, peer.params, rtol=1e-9)
    assert_allclose(
        [fit.r2, fit.adj_r2, fit.fvalue, fit.f_pvalue],
        [peer.rsquared, peer.rsquared_adj, peer.fvalue, peer.f_pvalue],
        rtol=1e-8,
    )
    assert fit.to_dict()["r2_centred"] == ("uncentred" not in fit.summary()) == (constant != "none")


@pytest.mark.parametrize("p", [2, 20])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("relation", ["multiple", "zero", "few rows"])
def test_a_mean_that_cannot_be_estimated(kernel, rng, p, intercept, dtype, relation):
    def draw(n, reach=1):
        x = rng.normal(50, reach, (n, p)).astype(dtype)
        x[:, -1] = {"multiple": x[:, 0] * np.array(0.1, dtype), "zero": 0}.get(relation, x[:, -1])
        return x

    x = draw(p // 2 if relation == "few rows" else 60)
    inside = (
        x if relation == "few rows" else np.vstack([x, draw(20, 1000 if dtype == "f8" else 10)])
    )
    outside = x[:1].copy()
    outside[0, -1] += 0.05
    fit = quietly(sf.fit, x, rng.normal(size=len(x)), intercept=intercept)

    assert np.isfinite(fit.predict(inside)).all()
    with pytest.warns(sf.RankWarning, match="1 row breaks a relation"):
        assert np.isfinite(fit.predict(np.vstack([inside, outside]))).all()
    with pytest.warns(sf.RankWarning, match="cannot estimate"):
        fit.residuals(outside, [0])
    if relation != "few rows":
        for kind in ("confidence", "prediction"):
            bounds = np.array(fit.interval(np.vstack([inside, outside]), kind=kind))
            assert np.isfinite(bounds[:, :-1]).all()
            assert np.isnan(bounds[:, -1]).all()


def test_a_curve_through_too_few_points_is_known_only_at_them(rng):
    x = np.repeat([2001.0, 2002, 2005], 4)
    fit = quietly(sf.fit, x, rng.normal(size=12), degree=4)
    assert_array_equal(np.isnan(fit.interval([2001, 2003, 2005])[0]), [False, True, False])


def test_many_fits_warn_where_they_cannot_estimate():
    x, y = np.array([3.0, 3, 3, 1, 2, 4]), np.array([1.0, 2, 4, 1, 5, 6])
    groups = quietly(sf.fit_groups, x, y, by=[0, 0, 0, 1, 1, 1])
    batch = quietly(sf.fit_batch, x.reshape(2, 3), y.reshape(2, 3))
    windows = quietly(sf.fit_rolling, x, y, window=3)
    for predict in (
        lambda x: groups.predict(x, by=[0, 0, 0, 1, 1, 1]),
        lambda x: batch.predict(x.reshape(2, 3)),
        windows.predict,
    ):
        predict(x)
        with pytest.warns(sf.RankWarning, match="cannot estimate"):
            predict(x + 1)


@pytest.mark.parametrize("scales", [1, np.geomspace(1e-6, 1e6, 30), np.geomspace(1e30, 1e-30, 30)])
@pytest.mark.parametrize("ridge", [1e-12, 1, 1e9])
@pytest.mark.parametrize("intercept", [True, False])
def test_ridge_with_more_terms_than_rows(rng, scales, ridge, intercept):
    x = rng.integers(900, 999, (8, 30)) * 2.0 ** np.round(np.log2(scales))
    y = rng.normal(size=8)
    fit = sf.fit(x, y, ridge=ridge, intercept=intercept)
    assert ExactFit(x, y, ridge=ridge, intercept=intercept).digits(fit.params) >= 10
    assert (fit.rank, fit.df_resid) == (8, 0)
    assert "on 0 degrees of freedom" in fit.summary()


def test_ridge_of_a_polynomial_with_more_terms_than_rows(rng):
    x, y = rng.integers(10, 30, (9, 3)), rng.normal(size=9)
    assert ExactFit(x, y, degree=3, ridge=2).digits(sf.fit(x, y, degree=3, ridge=2).params) >= 10


@pytest.mark.parametrize(("n", "p"), [(60, 2000), (5, 5), (1, 3), (80, 6), (80, 30)])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("weighted", [True, False])
def test_the_estimator_gives_the_solution_of_least_norm(rng, n, p, fit_intercept, weighted):
    x = rng.normal(3, size=(n, p)) * rng.uniform(0.1, 10, p)
    if n == 80:
        x[:, 0], x[:, 1], x[:, 2:5] = 7, 2 * x[:, 5], np.eye(3)[rng.integers(0, 3, n)]
    y, new = rng.normal(size=(n, 2)), rng.normal(size=(9, p))
    weights = rng.uniform(1, 2, n) if weighted else None
    ours, peer = (
        kind(fit_intercept=fit_intercept).fit(x, y, weights)
        for kind in (LinearRegression, linear_model.LinearRegression)
    )
    assert ours.rank_ == peer.rank_ or (n == 1 and weighted)  # the peer's centring leaves noise
    if ours.rank_ == peer.rank_:
        assert_allclose(ours.coef_, peer.coef_, rtol=0, atol=1e-10)
        assert_allclose(ours.predict(new), peer.predict(new), rtol=0, atol=1e-9)


def test_the_solution_of_least_norm_for_a_polynomial(rng):
    x, y = rng.normal(2, size=(7, 3)), rng.normal(size=7)
    peer = linear_model.LinearRegression().fit(
        PolynomialFeatures(3, include_bias=False).fit_transform(x), y
    )
    assert_allclose(LinearRegression(degree=3).fit(x, y).coef_, peer.coef_, rtol=0, atol=1e-10)


def test_float32_columns_that_differ_by_more_than_rounding(rng):
    a = rng.integers(9_000_000, 11_000_000, 500)
    x = np.column_stack([a, a + rng.integers(0, 8, 500)])
    y = 3 * (x[:, 1] - x[:, 0]) + rng.normal(size=500)
    assert ExactFit(x, y).digits(sf.fit(x.astype("f4"), y).params) >= 13


@pytest.mark.parametrize("parts", [1, 2, 5, 50])
def test_a_float32_total_is_aliased(rng, parts):
    x = rng.normal(1e5, 1e4, (300, parts)).astype("f4")
    total = np.cumsum(x, axis=1)[:, -1] * np.float32(1.8) - np.float32(459.67)
    with pytest.warns(sf.RankWarning):
        assert sf.fit(np.column_stack([x, total]), rng.normal(size=300)).aliased == (f"x{parts}",)


def test_a_level_that_is_plainly_an_alpha():
    fit = sf.fit([0, 1, 2, 3], [1, 3, 2, 5])
    for result in (fit, sf.fit_batch([0, 1, 2, 3], [[1, 3, 2, 5]])):
        with pytest.raises(sf.OptionError, match=r"conf_int\(0\.95\).*level=0\.05"):
            result.conf_int(0.05)
    peer = sm.OLS([1, 3, 2, 5], sm.add_constant([0, 1, 2, 3])).fit()
    assert_allclose(fit.conf_int(level=0.05), peer.conf_int(0.95))
    assert_allclose(fit.conf_int(0.9), peer.conf_int(0.1))


@pytest.mark.parametrize(
    ("n", "p", "highest"), [(442, 5, 4), (442, 10, 2), (5000, 6, 3), (5000, 30, 1), (12, 1, 3)]
)
def test_default_degrees_stop_where_the_data_do(rng, n, p, highest):
    selection = sf.select(rng.normal(size=(n, p)), rng.normal(size=n))
    assert selection.degrees == tuple(range(1, highest + 1))


def test_ridges_at_one_degree_are_plotted_against_the_ridge(rng):
    x, y, ridges = rng.normal(size=(60, 8)), rng.normal(size=60), np.geomspace(1e-3, 1e4, 15)
    folds = np.arange(60) % 4
    selection = sf.select(x, y, degrees=[1], ridges=ridges, folds=folds)
    peers = [linear_model.Ridge(ridges[3]).fit(x[folds != k], y[folds != k]) for k in range(4)]
    errors = [np.mean((p.predict(x) - y)[folds == k] ** 2) for k, p in enumerate(peers)]
    assert selection.validation_se[0, 3] == pytest.approx(np.std(errors, ddof=1) / 2)

    from matplotlib.figure import Figure

    ax = selection.plot(ax=Figure().subplots())
    assert (ax.get_xlabel(), ax.get_xscale(), ax.containers[0].has_yerr) == ("ridge", "log", True)
    assert_array_equal(ax.lines[0].get_xdata(), ridges)


def test_results_per_row_keep_the_inputs_index(rng):
    frame = pd.DataFrame(rng.normal(size=(30, 3)), columns=["x", "y", "z"]).query("z > -0.5")
    expected = sf.fit_rolling(frame.x.to_numpy(), frame.y.to_numpy(), window=4).coef[:, 0]
    for fits in (
        sf.fit_rolling("x", "y", data=frame, window=4),
        sf.fit_rolling("x", "y", data=dict(frame), window=4),
        sf.fit_rolling(frame.x, frame.y.to_numpy(), window=4),
    ):
        assert_array_equal(frame.assign(slope=fits.to_frame()["x"]).slope, expected)
    both = sf.fit_rolling("x", ["y", "z"], data=frame, window=4).to_frame()
    assert both.index.equals(frame.index.repeat(2))
    assert sf.fit_batch([1, 2, 4], frame).to_frame().index.equals(frame.index)


@pytest.mark.parametrize("option", ["window", "min_rows", "degree", "ridge", "threads"])
def test_a_duration_is_not_a_count(option):
    with pytest.raises(sf.OptionError, match=option):
        sf.fit_rolling([1, 2, 3], [1, 2, 4], **{option: np.timedelta64(2, "ns")})
