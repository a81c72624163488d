"""Wide models solve their targets a vector at a time."""

import pickle

import numpy as np
import pytest
import sigmafit as sf
from exact import ExactFit
from numpy.testing import assert_allclose, assert_array_equal
from sigmafit import _core

TARGETS = 19


def problem(rng, closeness):
    """The first targets are degenerate, and the last two predictors differ by `closeness`."""
    x = rng.integers(-99, 100, (120, 18)) + 1000.0
    x[:, -1] = x[:, -2] + closeness * x[:, -1]
    y = rng.normal(size=(120, TARGETS)) + x[:, :1]
    y[:, 0], y[:, 1], y[:, 2] = 0, 0.1, 5 + 2 * x[:, 1]
    y[:, 3] = y[:, 2] + 1e-7 * rng.normal(size=120)
    y[:, 4] *= 1e150
    return x, y


@pytest.mark.filterwarnings("ignore::sigmafit.RankWarning")
@pytest.mark.parametrize("ridge", [0, 1e-6, 50, 1e12])
@pytest.mark.parametrize("closeness", [1, 2**-10, 2**-18, 2**-30, 0])
def test_each_gets_the_fit_that_it_would_alone(rng, kernel, closeness, ridge):
    x, y = problem(rng, closeness)
    fit = sf.fit(x, y, ridge=ridge)
    for k in (0, 1, 2, 3, 4, TARGETS - 1):
        alone = sf.fit(x, y[:, k], ridge=ridge)
        assert fit.rank[k] == alone.rank
        assert_allclose(fit.rss[k], alone.rss, rtol=1e-10, atol=1e-20 if ridge else 0)
        scale = np.abs(y[:, k]).max()
        assert_allclose(fit.predict(x)[:, k], alone.predict(x), rtol=0, atol=1e-13 * scale)


@pytest.mark.parametrize("ridge", [0, 50])
@pytest.mark.parametrize("closeness", [1, 2**-16])
def test_they_keep_the_promise(rng, kernel, closeness, ridge):
    x, y = problem(rng, closeness)
    fit = sf.fit(x, y, ridge=ridge)
    for k in (3, TARGETS - 1):
        exact = ExactFit(x, y[:, k], ridge=ridge)
        assert exact.digits(fit.params[k]) >= 13
        assert fit.rss[k] == pytest.approx(float(exact.rss), rel=1e-10, abs=0)
    if not ridge:
        assert fit.params[2].tolist() == [5, 0, 2] + [0] * 16
        assert fit.rss[:3].tolist() == [0, 0, 0]


@pytest.mark.parametrize("ridge", [0, 50])
def test_saved_sums_give_the_same_bits_on_every_kernel(rng, kernel, ridge):
    fit = sf.fit(*problem(rng, 2**-12), ridge=ridge)
    _core.use_kernel("portable")
    loaded = pickle.loads(pickle.dumps(fit))
    assert_array_equal(loaded.params, fit.params)
    assert_array_equal(loaded.rss, fit.rss)


@pytest.mark.parametrize("rows", [1, 15, 16, 17, 129, 700])
def test_predictions_at_every_length(rng, kernel, rows):
    x, y = problem(rng, 1)
    fit, new = sf.fit(x, y), rng.normal(1000, 60, (rows, 18))
    new[-1, 3] = np.nan
    expected = new @ fit.coef.T + fit.intercept
    assert_allclose(fit.predict(new)[:, 5:], expected[:, 5:], rtol=1e-13)
    assert np.isnan(fit.predict(new)[-1]).all()
