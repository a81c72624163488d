"""Two-stage least squares."""

import pickle

import numpy as np
import pytest
import sigmafit as sf
from exact import assert_relative
from numpy.testing import assert_allclose
from panels import ExactPanel, workers

ERRORS = [{}, {"vcov": "HC1"}, {"cluster": "c"}]


@pytest.mark.parametrize("seed", range(18))
def test_random_models_are_exact(seed):
    rng = np.random.default_rng(seed)
    frame, errors = workers(rng, 36, (7, 3, 2)), ERRORS[seed % 3]
    frame[["e", "z1", "y"]] += 1e8 * (seed % 2)
    factors, weights = [[], ["f"], ["f", "g"]][seed // 3 % 3], "w" if seed > 8 else None
    endogenous, z = ["e", "b"][: 1 + (seed % 4 > 1)], ["z1", "z2", "z3"]
    exogenous = ["a", *["intercept"] * (not factors)]
    parts = [
        "y ~ a",
        *[" + ".join(factors)] * bool(factors),
        f"{' + '.join(endogenous)} ~ z1 + z2 + z3",
    ]
    fit = sf.fit(" | ".join(parts), data=frame, weights=weights, **errors)
    exact = ExactPanel(frame, endogenous + exogenous, factors, weights, len(endogenous), z)
    table = fit.to_frame().loc[endogenous + exogenous]
    assert fit.endogenous == tuple(endogenous)
    assert_relative(table.estimate, exact.params, 1e-11)
    assert_relative(table.stderr, exact.stderr(**errors), 1e-10)
    assert_relative([fit.rss, fit.sargan], [exact.rss, exact.sargan], 1e-10)
    assert fit.r2 == pytest.approx(float(1 - exact.rss / exact.total), rel=1e-11)
    assert_relative(fit.fvalue, exact.wald(list(range(len(endogenous) + 1)), **errors), 1e-9)
    stages = (ExactPanel(frame, z + exogenous, factors, weights, y=name) for name in endogenous)
    assert_relative(fit.first_stage_f, [stage.wald([0, 1, 2], **errors) for stage in stages], 1e-9)
    residuals = fit.residuals(data=exact.frame.drop(columns=z))
    assert_allclose(residuals, exact.residuals.astype(float), rtol=0, atol=1e-9)
    assert pickle.loads(pickle.dumps(fit)).summary() == fit.summary()


def test_cragg_and_donalds_statistic(rng):
    frame = workers(rng, 200)
    fit = sf.fit("y ~ a | e + b ~ z1 + z2 + z3", data=frame)
    x, endogenous = np.column_stack([np.ones(200), frame.a]), frame[["e", "b"]].to_numpy()
    without, left = (
        endogenous - own @ np.linalg.lstsq(own, endogenous)[0]
        for own in (x, np.column_stack([x, frame[["z1", "z2", "z3"]]]))
    )
    ratios = np.linalg.eigvals(np.linalg.solve(left.T @ left, without.T @ without - left.T @ left))
    assert fit.cragg_donald == pytest.approx(ratios.min() * 195 / 3)
    assert "Cragg-Donald F" in fit.summary()


@pytest.mark.parametrize("formula", ["y ~ a", "y ~ 0 + a"])
def test_newey_west_errors_and_intervals(rng, formula):
    frame = workers(rng, 300)
    frame["e"] += 5
    fit = sf.fit(formula + " | e ~ z1 + C(h)", data=frame, vcov="HAC", lags=3)
    x = frame.assign(intercept=1)[list(fit.terms)].to_numpy()
    z = np.column_stack([frame[["a", "z1"]], frame.h.to_numpy()[:, None] == [0, 1, 2]])
    fitted = z @ np.linalg.lstsq(z, x)[0]
    params, bread = np.linalg.lstsq(fitted, frame.y)[0], np.linalg.inv(fitted.T @ fitted)
    scores = fitted * (frame.y.to_numpy() - x @ params)[:, None]
    kernel = np.maximum(1 - abs(np.subtract.outer(np.arange(300), np.arange(300))) / 4, 0)
    covariance = bread @ scores.T @ kernel @ scores @ bread * 300 / fit.df_resid
    assert_allclose(fit.params, params, rtol=1e-10)
    assert_allclose(fit.cov_params, covariance, rtol=1e-9)
    lower, upper = fit.interval(data=frame[["a", "e"]])
    quantile = (fit.conf_int()[0, 1] - fit.params[0]) / fit.stderr[0]
    assert_allclose((upper - lower) / 2 / quantile, np.sqrt((x @ covariance * x).sum(1)), rtol=1e-8)


@pytest.mark.filterwarnings("ignore::sigmafit.MissingWarning")
def test_several_targets_with_their_own_gaps(rng):
    frame = workers(rng, 500)
    frame.loc[::5, "u"], frame.loc[::9, "z2"] = np.nan, np.nan
    fit = sf.fit("y + u ~ a | f | e ~ z1 + z2", data=frame, cluster="c")
    for k, name in enumerate("yu"):
        rows = frame.dropna(subset=[name, "z2"])
        alone = sf.fit(f"{name} ~ a | f | e ~ z1 + z2", data=rows, cluster="c")
        for figure in ("params", "stderr", "first_stage_f", "sargan", "within_r2"):
            assert_allclose(getattr(fit, figure)[k], getattr(alone, figure), rtol=1e-11)


def test_instruments_count_by_rank(rng):
    frame = workers(rng, 200)
    one, more = (sf.fit(f"y ~ a | e ~ {z}", data=frame) for z in ("z1", "z1 + I(2*z1 + a) + a"))
    assert_allclose([*more.params, *more.first_stage_f], [*one.params, *one.first_stage_f])
    assert np.isnan(more.sargan)
    itself = sf.fit("y ~ a | e ~ e", data=frame)
    assert_allclose(itself.stderr, sf.fit("y ~ e + a", data=frame).stderr)
    assert itself.first_stage_f[0] == np.inf


def test_sums_serve_other_roles(rng):
    frame = workers(rng, 200)
    sums = sum(sf.moments("y ~ a | e ~ z1 + z2", data=part) for part in (frame[:70], frame[70:]))
    for formula in ("y ~ a + z2 | e ~ z1", "y ~ e + a", "y ~ 1 | a + e ~ z1 + z2"):
        assert_allclose(sums.fit(formula).to_frame(), sf.fit(formula, data=frame).to_frame())


def test_a_weak_first_stage_shows_in_the_summary(rng):
    frame = workers(rng, 200).assign(noise=rng.normal(size=200))
    assert "instruments are weak" in sf.fit("y ~ a | e ~ noise", data=frame).summary()
    assert "weak" not in sf.fit("y ~ a | e ~ z1", data=frame).summary()


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("y ~ a | e + b ~ z1", {}, "too few instruments: 'e', 'b' needs 2"),
        ("y ~ a | e + b ~ z1 + I(3*z1)", {}, "a rank of 1"),
        ("y ~ a | e ~ a", {}, "too few instruments"),
        ("y ~ a | f + g | e ~ I(f - g)", {}, r"explain the instrument 'I\(f-g\)'"),
        ("y ~ 1 | even ~ odd", {}, "do not identify"),
        ("y ~ a + e | e ~ z1", {}, "both exogenous and endogenous"),
        ("y ~ a | e ~ z1 | f", {}, "go before the instruments"),
        ("y ~ a | e ~ z1", {"vcov": "HC2"}, "leverage"),
        ("y ~ a | e ~ z1", {"ridge": 1}, "ridge does not go"),
    ],
)
def test_refusals(rng, formula, options, words):
    frame = workers(rng, 100).assign(odd=[-1, 1, -2, 2] * 25, even=[1, 1, 4, 4] * 25)
    with pytest.raises(sf.Error, match=words):
        sf.fit(formula, data=frame, **options)
