"""What a Fit offers."""

import json

import numpy as np
import pytest
import sigmafit as sf
from numpy.testing import assert_allclose
from sigmafit import reference
from sklearn.linear_model import Ridge
from sklearn.metrics import mean_squared_error, r2_score
from sklearn.preprocessing import PolynomialFeatures

u = np.arange(5.0)
v = np.array([1.0, 3, 2, 5, 4])


def test_terms_and_ridge_are_scikit_learns(rng):
    x, y = rng.normal(size=(90, 3)), rng.normal(size=90)
    features = PolynomialFeatures(3, include_bias=False).fit(x)
    peer = Ridge(alpha=2.5).fit(features.transform(x), y)
    fit = sf.fit(x, y, degree=3, ridge=2.5)
    assert [term.replace("*", " ") for term in fit.terms[1:]] == list(
        features.get_feature_names_out()
    )
    assert_allclose(fit.params, [peer.intercept_, *peer.coef_], rtol=1e-10)


def test_several_targets_add_a_leading_axis(rng):
    x, y = rng.normal(size=(20, 2)), rng.normal(size=(20, 4))
    fit = sf.fit(x, y)
    assert fit.params.shape == fit.stderr.shape == (4, 3)
    assert fit.coef.shape == (4, 2)
    assert fit.intercept.shape == fit.r2.shape == fit.n.shape == fit.variance.total.shape == (4,)
    assert fit.predict(x).shape == fit.residuals(x, y).shape == (20, 4)
    assert fit.aliased == ((),) * 4
    for name in ("params", "stderr", "rss", "r2"):
        assert_allclose(getattr(fit, name)[2], getattr(sf.fit(x, y[:, 2]), name), rtol=1e-15)
    assert sf.fit(x, y[:, :1]).params.shape == (1, 3)


def test_a_fit_is_immutable():
    fit = sf.fit(u, v)
    for name in ("params", "r2", "anything"):
        with pytest.raises(AttributeError):
            setattr(fit, name, 0)
    for array in (fit.params, fit.coef, fit.stderr):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0


def test_predict(kernel):
    fit = sf.fit(u, v)
    assert_allclose(fit.predict([5, np.nan, -1]), [5.4, np.nan, 0.6], rtol=1e-15)
    assert_allclose(fit.residuals([0, 1], [1, np.nan]), [-0.4, np.nan], rtol=1e-15)
    assert fit.predict(0) == 1.4
    assert np.isnan(fit.predict(np.ma.masked))
    assert fit.predict([]).shape == (0,)
    assert sf.fit(u, -(u**2), degree=3).predict([-1e200, 1e200]).tolist() == [-np.inf, -np.inf]


def test_predict_on_many_pieces(kernel, rng):
    x = rng.normal(size=700_001)
    assert_allclose(sf.fit(u, u**2 + 1, degree=2).predict(x), x**2 + 1, rtol=4e-16)


@pytest.mark.parametrize("weighted", [False, True])
def test_score_is_scikit_learns(kernel, rng, weighted):
    x = rng.normal(size=(20_000, 2))
    y = x[:, :1] * [1, 0] + rng.normal(size=(20_000, 2))
    weights = rng.uniform(size=20_000) if weighted else None
    fit = sf.fit(x[:9], y[:9])
    options = {"sample_weight": weights, "multioutput": "raw_values"}
    score = fit.score(x, y, weights=weights)
    assert_allclose(score.r2, r2_score(y, fit.predict(x), **options), atol=1e-13)
    assert_allclose(score.mse, mean_squared_error(y, fit.predict(x), **options), rtol=1e-13)
    assert score.n.tolist() == [20_000] * 2


def test_score_leaves_out_incomplete_rows():
    with pytest.warns(sf.MissingWarning, match="2 of 7"):
        score = sf.fit(u, v).score([*u, np.nan, 1], [*v, 1e9, np.nan])
    assert score == pytest.approx((0.64, 0.72, 5), rel=1e-15)


def test_to_dict_is_strict_json():
    with pytest.warns(sf.RankWarning):
        fit = sf.fit(np.column_stack([u, u]), v)
    found = json.loads(json.dumps(fit.to_dict(), allow_nan=False))
    assert found["params"] == [1.4, 0.8, None]
    assert found["aliased"] == ["x1"]
    assert found["variance"] == pytest.approx({"total": 2, "regression": 1.28, "residual": 0.72})


def test_the_summary_shows_terms_and_ranges():
    fit = sf.fit(np.datetime64("2024-02-27") + np.arange(5).astype("m8[D]"), [1, 3, -999, 5, 4])
    assert str(fit) == fit.summary()
    for part in ("intercept", "5 rows", "-999", "2024-02-27", "2024-03-02"):
        assert part in fit.summary()


def test_the_reference_loops():
    points = np.column_stack([u, v])
    assert reference.average(v) == 3
    assert reference.fit(points) == pytest.approx((0.8, 1.4))
    assert reference.compute_cost(0.8, 1.4, points) == pytest.approx(0.72)
