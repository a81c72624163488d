"""Small inputs that have caught out other fitting libraries."""

import numpy as np
import pytest
import sigmafit as sf
from pytest import approx as _approx  # noqa: PT013
from sklearn.datasets import load_linnerud

pytestmark = pytest.mark.usefixtures("kernel")

u = np.arange(5)
v = np.array([1.0, 3, 2, 5, 4])


def approx(expected):
    return _approx(expected, rel=1e-13, abs=0, nan_ok=True)


def test_the_base_set():
    fit = sf.fit(u, v)
    assert fit.terms == ("intercept", "x")
    assert (fit.intercept, fit.coef.tolist(), fit.r2) == (1.4, [0.8], approx(0.64))
    assert fit.stderr[1] == approx(0.3464101615137755)
    assert (fit.n, fit.n_dropped, fit.rank, fit.df_resid) == (5, 0, 2, 3)
    assert (fit.rss, fit.mse, fit.adj_r2, fit.sigma) == approx((3.6, 0.72, 0.52, 1.2**0.5))
    assert fit.variance == approx((2, 1.28, 0.72))


@pytest.mark.parametrize("offset", [1.7e9, 1_700_000_000_000_000_000, np.uint64(2**64 - 5)])
def test_a_large_offset(offset):
    x = offset + u.astype(np.asarray(offset).dtype)
    fit = sf.fit(x, v)
    assert (fit.coef[0], fit.r2, fit.predict(x)[0]) == approx((0.8, 0.64, 1.4))


def test_a_parabola_in_time_stamps():
    fit = sf.fit(1.7e9 + u, u**2 + 1, degree=2)
    assert (fit.predict(1.7e9 + 5), fit.rank) == (26, 3)


@pytest.mark.parametrize("unit", ["D", "h", "s", "ms", "ns", "6h"])
def test_dates_are_seconds_in_any_unit(unit):
    days = np.append(
        np.datetime64("2024-02-27") + u.astype("m8[D]"), np.datetime64("NaT", "D")
    ).astype(f"M8[{unit}]")
    with pytest.warns(sf.MissingWarning, match="1 of 6"):
        fit = sf.fit(days, [*v, 9])
    assert (fit.coef[0], fit.n, fit.n_dropped) == (approx(0.8 / 86400), 5, 1)
    assert fit.predict(np.datetime64("2024-02-27T12:00")) == approx(1.8)


def test_a_large_scale_keeps_the_intercept():
    assert sf.fit(u * 1e14, v).intercept == approx(1.4)


@pytest.mark.parametrize(
    ("x", "y", "slope"), [(u * 1e160, v * 1e150, 8e-11), (u * 1e-170, v, 8e169)]
)
def test_scales_whose_squares_leave_float64(x, y, slope):
    fit = sf.fit(x, y)
    assert (fit.coef[0], fit.r2) == approx((slope, 0.64))
    assert fit.stderr[1] == approx(slope / 0.8 * 0.3464101615137755)


def test_results_outside_float64_come_with_a_warning():
    with pytest.warns(sf.RangeWarning):
        assert sf.fit(u * 1e-170, v * 1e170).coef[0] == np.inf
    with pytest.warns(sf.RangeWarning):
        fit = sf.fit(u * 1e170, v * 1e-170)
    assert (fit.coef[0], fit.predict(4e170), fit.r2) == approx((0, 4.6e-170, 0.64))
    with pytest.warns(sf.RangeWarning, match="rss"):
        assert fit.rss == 0


def test_a_constant_predictor():
    with pytest.warns(sf.RankWarning, match="'x'") as caught:
        fit = sf.fit([3] * 5, v)
    assert len(caught) == 1
    assert caught[0].filename == __file__
    assert fit.params == approx([3, np.nan])
    assert (fit.aliased, fit.rank, fit.predict(3)) == (("x",), 1, 3)
    with pytest.warns(sf.RankWarning, match="cannot estimate"):
        assert fit.predict(100) == 3
    assert np.isnan(fit.stderr[1])
    assert np.isnan(fit.predict([np.nan])[0])


def test_a_constant_target():
    fit = sf.fit(u, [0.1] * 5)
    assert fit.params.tolist() == [0.1, 0]
    assert np.isnan(fit.r2)


def test_two_rows():
    fit = sf.fit(u[:2], v[:2])
    assert fit.params.tolist() == [1, 2]
    assert np.isnan([*fit.stderr, fit.sigma, fit.adj_r2]).all()


def test_fewer_rows_than_terms():
    with pytest.warns(sf.RankWarning):
        fit = sf.fit(u[:3], v[:3], degree=4)
    assert fit.aliased == ("x^3", "x^4")
    assert fit.params[:3] == approx([1, 3.5, -1.5])


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_column_that_repeats_another_after_rounding(dtype):
    with pytest.warns(sf.RankWarning, match="'x1'") as caught:
        fit = sf.fit(np.column_stack([u, 0.1 * u + 7]).astype(dtype), v)
    assert len(caught) == 1
    assert fit.coef == approx([0.8, np.nan])


def test_exact_float32_values_far_from_zero_are_not_aliased():
    fit = sf.fit((2**23 + u).astype(np.float32), u**2, degree=2)
    assert (fit.rank, fit.coef[1]) == (3, 1)


def test_multiples_of_an_aliased_term_are_aliased(rng):
    x = np.column_stack([rng.integers(0, 2, 50), rng.normal(size=50)])
    with pytest.warns(sf.RankWarning):
        fit = sf.fit(x, rng.normal(size=50), degree=3)
    assert fit.aliased == ("x0^2", "x0^3", "x0^2*x1")


def test_ridge_on_a_repeated_column():
    fit = sf.fit(np.column_stack([u, u]), v, ridge=1)
    assert fit.coef == approx([8 / 21] * 2)
    assert np.isnan(fit.stderr).all()


def test_a_constant_column_instead_of_the_intercept():
    assert sf.fit(np.column_stack([[1] * 5, u]), v, intercept=False).params == approx([1.4, 0.8])
    assert sf.fit(np.column_stack([u, [2] * 5]), v, intercept=False).params == approx([0.8, 0.7])


def test_aliasing_without_an_intercept():
    x = np.column_stack([[0] * 5, [2] * 5, u, [7] * 5, u + 1])
    with pytest.warns(sf.RankWarning):
        fit = sf.fit(x, v, intercept=False)
    assert fit.params == approx([np.nan, 0.7, 0.8, np.nan, np.nan])
    with pytest.warns(sf.RankWarning, match="cannot estimate"):
        assert fit.predict([[9, 1, 1, 9, 9]]) == approx([1.5])


def test_indicator_columns_without_an_intercept():
    assert sf.fit(np.eye(2)[[0, 0, 1, 1, 1]], v, intercept=False).params == approx([2, 11 / 3])


@pytest.mark.parametrize("row", [(9, 100), (1e300, -1e300), (np.nan, 1)])
def test_a_row_of_weight_zero_is_not_there(row):
    fit = sf.fit([*u, row[0]], [*v, row[1]], weights=[1, 1, 1, 1, 1, 0], missing="raise")
    assert (fit.params.tolist(), fit.n, fit.df_resid, fit.n_dropped) == ([1.4, 0.8], 5, 3, 0)


def test_weights_act_as_repeats():
    fit = sf.fit(u, v, weights=[1, 1, 1, 1, 4])
    assert (fit.coef[0], fit.n) == (approx(47 / 70), 5)


def test_each_target_keeps_its_own_rows():
    with pytest.warns(sf.MissingWarning, match="'y1'"):
        fit = sf.fit(u, np.column_stack([v, [1, np.nan, 2, 5, 4]]))
    assert fit.coef[:, 0] == approx([0.8, 32 / 35])
    assert fit.n.tolist() == [5, 4]


def test_no_intercept_is_labelled_uncentred():
    fit = sf.fit(u, v, intercept=False)
    assert (fit.terms, fit.intercept) == (("x",), 0.0)
    assert (fit.coef[0], fit.r2) == approx((19 / 15, 722 / 825))
    assert "uncentred" in fit.summary()


@pytest.mark.parametrize("constant", [0.0, 0.1, 1e300])
def test_correlation_with_a_constant_is_nan(constant):
    assert np.isnan(sf.corr(u, [constant] * 5))
    assert np.isnan(sf.corr([constant] * 50_000, np.arange(50_000)))


def test_linnerud():
    data = load_linnerud()
    chins, targets = data.data[:, 0], data.target
    expected = [-0.38969365080345586, -0.5522321318045051, 0.15064801968361358]
    assert sf.corr(chins, targets)[0] == approx(expected)

    rows = [4, 2, 5, 14, 9, 7, 16, 11, 3, 0, 15, 12]
    fit = sf.fit(chins[rows], targets[rows], degree=2)
    assert fit.r2.mean() == approx(0.23820863009731993)
    assert fit.variance.total == approx(fit.variance.regression + fit.variance.residual)
    assert fit.variance.total == approx(targets[rows].var(axis=0))


def test_squares_outside_float64_come_with_a_warning():
    fit = sf.fit(u, v * 1e170)
    for result in (lambda: fit.cov_params, lambda: fit.score(u, v).mse, fit.moments.cov):
        with pytest.warns(sf.RangeWarning):
            assert np.isinf(result()).any()
