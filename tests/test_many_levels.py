"""Robust errors, leverage and intervals beside factors with too many levels for dummy columns."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import sigmafit as sf
from formulas import design_of
from numpy.testing import assert_allclose, assert_array_equal
from test_robust import assert_same_covariance, textbook

pytestmark = pytest.mark.filterwarnings("ignore::sigmafit.MissingWarning")


def with_levels(rng, rows, levels=150):
    frame = pd.DataFrame({name: rng.normal(size=rows) for name in "abcdy"})
    frame["f"] = [f"f{level:03}" for level in rng.permutation(rows) % levels]
    frame["g"] = [f"g{level}" for level in np.arange(rows) * 3 // rows]
    frame["w"] = rng.integers(0, 9, rows) / 4
    frame["y"] += np.sin(np.arange(rows) / 9) * (1 + frame.a.abs())
    frame.loc[rng.integers(rows, size=rows // 50), "y"] = np.nan
    return frame


def assert_textbook(fit, formula, frame, **options):
    used = frame[frame.y.notna() & (frame.w > 0)]
    x = design_of(formula, used).to_numpy()
    expected = textbook(x, used.y.to_numpy(), used.w.to_numpy(), used, **options)
    assert_same_covariance(fit.cov_params, expected)


@pytest.mark.parametrize("lags", [0, 1, 7, 60])
@pytest.mark.parametrize("formula", ["y ~ f", "y ~ a + f + b + c + d + g", "y ~ 0 + f + f:a"])
def test_newey_west(rng, kernel, formula, lags):
    frame = with_levels(rng, 3000)
    options = {"vcov": "HAC", "lags": lags}
    for data in (frame, pa.table(frame).to_reader(37)):
        assert_textbook(
            sf.fit(formula, data=data, weights="w", **options), formula, frame, **options
        )


@pytest.mark.parametrize(
    "options",
    [{"vcov": "HAC", "lags": 9}, {"cluster": "firm"}, {"cluster": ["firm", "day"]}],
    ids=["HAC", "one-way", "two-way"],
)
def test_many_clusters_and_pieces_on_any_threads(rng, kernel, options):
    """The late rows bring large clusters, whose lists grow into whole rows."""
    frame, formula = with_levels(rng, 60_000), "y ~ a + f + b + g"
    frame["firm"] = np.append(rng.integers(10**5, size=50_000), -rng.geometric(0.002, 10_000))
    frame["day"] = rng.integers(2000, size=len(frame))
    fits = [sf.fit(formula, data=frame, weights="w", threads=t, **options) for t in (1, 3)]
    assert_array_equal(fits[0].cov_params, fits[1].cov_params)
    assert_textbook(fits[0], formula, frame, **options)


@pytest.mark.parametrize("options", [{"vcov": "HAC", "lags": 4}, {"cluster": "firm"}])
def test_twin_columns_keep_their_digits(rng, options):
    """The same model in columns that are far apart has the same error for one of them."""
    frame = with_levels(rng, 40_000).round(6).assign(firm=np.arange(40_000) * 9 // 10)
    frame[["a", "b"]] = (frame[["a", "b"]] * 1000).round()
    twins = frame.assign(b=1e9 + frame.a + frame.b / 2**14)
    fit, expected = (sf.fit("y ~ a + b + f", data=data, **options) for data in (twins, frame))
    assert_allclose(fit.stderr[2] / 2**14, expected.stderr[2], rtol=1e-10)
    assert_allclose(fit.stderr[3:], expected.stderr[3:], rtol=1e-10)


@pytest.mark.parametrize("vcov", [None, "HC3"])
@pytest.mark.parametrize("formula", ["y ~ a + f + h", "y ~ a*f + b", "y ~ 0 + f:a + h + c"])
def test_leverage_and_intervals(rng, kernel, formula, vcov):
    frame = with_levels(rng, 3001, 40).assign(h=pd.Categorical(rng.integers(30, size=3001)))
    used = frame[frame.y.notna() & (frame.w > 0)]
    fit, x = (
        sf.fit(formula, data=frame, weights="w", vcov=vcov),
        design_of(formula, used).to_numpy(),
    )
    q = np.linalg.qr(x * np.sqrt(used.w.to_numpy())[:, None])[0]
    assert_allclose(fit.influence(data=used, weights="w").leverage, (q * q).sum(axis=1), rtol=1e-11)
    if vcov:
        assert_textbook(fit, formula, frame, vcov=vcov)
    quantile = (fit.conf_int()[0, 1] - fit.params[0]) / fit.stderr[0]
    lower, upper = fit.interval(data=used)
    assert_allclose((upper - lower) / 2 / quantile, np.sqrt((x @ fit.cov_params * x).sum(axis=1)))


@pytest.mark.filterwarnings("ignore::sigmafit.RankWarning", "ignore::sigmafit.InferenceWarning")
@pytest.mark.parametrize(("column", "value"), [("c", 1e200), ("d", np.nan), ("h", None), ("b", 9)])
def test_odd_rows_get_the_same_intervals_among_many_as_alone(rng, kernel, column, value):
    frame = with_levels(rng, 3000, 40).assign(h=pd.Categorical(rng.integers(30, size=3000)))
    frame = frame.assign(b=2 * frame.a if column == "b" else frame.b, c=frame.c + 1e9)
    fit = sf.fit("y ~ a + b + c + d*f + h", data=frame)
    frame.loc[0, column] = value
    found = np.array(fit.interval(data=frame))[:, :3]
    assert np.isfinite(found[0]).tolist() == [column == "c", True, True]
    assert_allclose(found, fit.interval(data=frame[:3]), rtol=1e-13)
