"""Moments as a value: its laws, its sub-fits and its descriptive statistics."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import sigmafit as sf
from exact import ExactFit, assert_promise
from numpy.testing import assert_allclose


@pytest.fixture
def x(rng):
    return rng.normal(5, 2, (80, 3))


@pytest.fixture
def y(rng, x):
    return x @ [1, -2, 0.5] + rng.normal(size=80)


def test_empty_moments_are_the_identity(x, y):
    moments = sf.moments(x, y, degree=2)
    for empty in (sf.Moments(), sf.Moments(degree=2), sf.moments(x[:0], y[:0], degree=2)):
        assert moments + empty == moments
        assert empty + moments == moments
        assert (empty.n, empty.columns) == (0, ())
    with pytest.raises(sf.DataError, match="no usable rows"):
        sf.Moments().fit()


def test_adding_leaves_the_operands_unchanged(x, y):
    first, second = sf.moments(x[:30], y[:30]), sf.moments(x[30:], y[30:])
    total = first + second
    (first + sf.Moments()).update(x, y)
    sum([second]).update(x, y)
    assert first == sf.moments(x[:30], y[:30])
    assert second == sf.moments(x[30:], y[30:])
    assert_promise(total.fit(), ExactFit(x, y))


def test_fit_is_the_fit_of_the_moments(x, y):
    options = {"intercept": False, "ridge": 0.5}
    direct = sf.fit(x, y, degree=2, **options)
    assert direct.to_dict() == sf.moments(x, y, degree=2).fit(**options).to_dict()
    assert direct.moments == sf.moments(x, y, degree=2)


def test_updating_a_fits_moments_leaves_the_fit(x, y):
    fit = sf.fit(x, y)
    assert fit.moments.update(x, y).n == 160
    assert fit.n == fit.moments.n == 80


def test_a_failed_update_changes_nothing(x, y):
    moments = sf.moments(x, y)
    long_x = np.tile(x, (9000, 1))
    long_x[-1, 0] = np.inf
    for bad in ((long_x, long_x[:, 1]), (x[:, :2], y), (x, x), (x, y[1:]), (x, y.astype(str))):
        with pytest.raises(sf.DataError):
            moments.update(*bad)
    with warnings.catch_warnings(action="error"), pytest.raises(sf.MissingWarning):
        moments.update(x, np.where(y > 0, np.nan, y))
    assert moments == sf.moments(x, y)


def test_other_columns_or_degrees_do_not_add(x, y):
    with pytest.raises(sf.DataError, match="degree 1 and 2"):
        sf.moments(x, y) + sf.moments(x, y, degree=2)
    with pytest.raises(sf.DataError, match="different columns"):
        sf.moments(x, y) + sf.moments(x[:, :2], y)
    with pytest.raises(TypeError):
        sf.moments(x, y) + 1


def test_weighted_and_unweighted_rows_add(x, y):
    weights = np.repeat([1, 1e9], 40)
    total = sf.moments(x[:40], y[:40]).update(x[40:], y[40:], weights=weights[40:])
    assert_promise(total.fit(), ExactFit(x, y, weights=weights))


@pytest.mark.parametrize("degree", [0, 1, 2, 3])
@pytest.mark.parametrize("chosen", [[0, 1, 2], [2, 0], [1]])
def test_sub_fits_need_no_data(kernel, x, y, degree, chosen):
    fit = sf.moments(x, y, degree=3).fit(degree=degree, x=[f"x{j}" for j in chosen])
    exact = ExactFit(x[:, chosen], y, degree)
    assert_promise(fit, exact)
    assert_allclose(
        fit.predict(x[:5, chosen]), np.array(exact.predict(x[:5, chosen]), float), 1e-14
    )


def test_sub_fits_are_checked(x, y):
    moments = sf.moments(x, y, degree=2)
    assert (
        moments.fit(x=" X2", degree=1).terms
        == moments.fit(x=2, degree=1).terms
        == ("intercept", "x2")
    )
    with pytest.raises(sf.OptionError, match="up to degree 2"):
        moments.fit(degree=3)
    with pytest.raises(sf.DataError, match="no column 'area'"):
        moments.fit(x="area")


def test_a_subset_fit_warns_of_rows_that_other_columns_lost(x, y):
    x[3, 0] = np.nan
    with pytest.warns(sf.MissingWarning):
        moments = sf.moments(x, y)
    assert moments.fit().n_dropped == 1
    with pytest.warns(sf.MissingWarning, match="does not use"):
        assert moments.fit(x="x1").n == 79


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("degree", [0, 2])
def test_mean_cov_and_corr_match_numpy(rng, x, y, weighted, degree):
    weights = rng.uniform(1, 500, 80) if weighted else np.ones(80)
    moments = sf.Moments(degree)
    for rows in (slice(9), slice(9, None)):
        moments.update(x[rows], y[rows], weights=weights[rows] if weighted else None)
    table = np.column_stack([x, y])
    cov = np.cov(table.T, aweights=weights)
    assert moments.columns == ("x0", "x1", "x2", "y")
    assert_allclose(moments.mean(), np.average(table, axis=0, weights=weights), rtol=1e-14)
    assert_allclose(moments.cov(), cov, rtol=1e-12)
    assert_allclose(moments.corr(), cov / np.sqrt(np.outer(cov.diagonal(), cov.diagonal())), 1e-12)


def test_several_targets_add_a_leading_axis(x, y):
    targets = np.column_stack([y, np.where(y > 0, np.nan, y * y)])
    with pytest.warns(sf.MissingWarning):
        moments = sf.moments(x, targets)
    assert moments.n.tolist() == [80, (y <= 0).sum()]
    assert moments.mean().shape == (2, 4)
    assert_allclose(moments.cov()[1], np.cov(np.column_stack([x, y * y])[y <= 0].T), rtol=1e-12)


def test_corr_shapes(x, y):
    expected = np.corrcoef(np.column_stack([x, y]).T)
    assert isinstance(sf.corr(x[:, 0], y), float)
    assert_allclose(sf.corr(x[:, 0], y), expected[0, 3], rtol=1e-13)
    assert_allclose(sf.corr(x), expected[:3, :3], rtol=1e-13)
    assert_allclose(sf.corr(x, y), expected[:3, 3:], rtol=1e-13, strict=True)
    assert_allclose(sf.corr(y, x), expected[3:, :3], rtol=1e-13, strict=True)
    assert (sf.corr(x).diagonal() == 1).all()
    assert sf.corr(y, -3 * y) == -1


def test_corr_uses_rows_that_are_complete_in_all_columns(x, y):
    x[0, 1] = np.nan
    with pytest.warns(sf.MissingWarning):
        assert_allclose(sf.corr(y, x)[0], np.corrcoef(y[1:], x[1:].T)[0, 1:], rtol=1e-13)
    with pytest.raises(sf.DataError, match="no usable rows"):
        sf.corr([], [])


def test_concurrent_updates_lose_nothing(rng):
    x = rng.normal(size=50_000)
    moments = sf.Moments()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: moments.update(x, 2 * x), range(200)))
    assert moments.n == 200 * len(x)
    assert moments.fit().coef[0] == 2
