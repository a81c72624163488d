"""Robust, clustered and Newey-West errors, against R, peers and exact arithmetic."""

import io
import json
import pickle
from fractions import Fraction

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sigmafit as sf
import statsmodels.api as sm
from exact import Column, ExactFit, assert_relative, root, terms_of
from formulas import design_of, random_formula, table
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import stdtrit
from sigmafit._cli import main

pytestmark = pytest.mark.filterwarnings("ignore::sigmafit.MissingWarning")

KINDS = {
    **{name: {"vcov": name} for name in ("HC0", "HC1", "HC2", "HC3")},
    "HAC": {"vcov": "HAC", "lags": 5},
    "one-way": {"cluster": "firm"},
    "two-way": {"cluster": ["firm", "year"]},
}


def panel(rng, rows=240):
    frame = table(rng, rows)
    firm, year = rng.integers(40, size=rows), rng.integers(30, size=rows)
    noise = rng.normal(size=rows) * (1 + frame.a.abs()) + np.sin(firm) + np.cos(year)
    return frame.assign(firm=[f"firm {i}" for i in firm], year=year, y=frame.y + noise)


def textbook(x, y, w, frame, vcov=None, lags=None, cluster=None):
    """The covariance by its definition, in float64 on an orthonormal design."""
    q, r = np.linalg.qr(x * np.sqrt(w)[:, None])
    y, (n, k) = y * np.sqrt(w), x.shape
    power = {"HC2": 0.5, "HC3": 1}.get(vcov, 0)
    scores = q * ((y - q @ (q.T @ y)) / (1 - (q * q).sum(1)) ** power)[:, None]
    middle = scores.T @ scores
    for j in range(1, (lags or 0) + 1):
        cross = scores[j:].T @ scores[:-j]
        middle += (1 - j / (lags + 1)) * (cross + cross.T)
    middle *= n / (n - k) if vcov in ("HC1", "HAC") else 1
    if cluster:
        keys = np.atleast_1d(cluster).tolist()
        sets = [keys] if len(keys) == 1 else [keys[:1], keys[1:], keys]
        sums = [
            pd.DataFrame(scores).groupby([frame[key].to_numpy() for key in own]).sum().to_numpy()
            for own in sets
        ]
        groups = min(map(len, sums))
        middle = sum(sign * s.T @ s for sign, s in zip((1, 1, -1), sums, strict=False))
        middle *= groups / (groups - 1) * (n - 1) / (n - k)
    return np.linalg.solve(r, np.linalg.solve(r, middle).T)


def assert_same_covariance(found, expected, tolerance=1e-9):
    scale = np.sqrt(np.outer(expected.diagonal(), expected.diagonal()))
    assert_allclose(found / scale, expected / scale, rtol=0, atol=tolerance)


@pytest.mark.parametrize("number", [0, 1, 2, 3, 4, 5, 6, 7])
def test_the_answers_of_r(public_data, number):
    case = json.loads((public_data / "models" / "expected.json").read_text())[number]
    path = public_data / "models" / case["file"]
    fit = sf.fit(case["formula"], data=path, **case["options"])
    for name, column in (("stderr", "stderr"), ("pvalues", "p")):
        if name in case:
            assert_allclose(fit.to_frame().loc[case["terms"], column], case[name], rtol=1e-8)
    for name, expected in case.get("anova", {}).items():
        assert_allclose(getattr(fit.anova(), name), expected, rtol=1e-10)
    for name, expected in case.get("first_rows", {}).items():
        found = fit.predict(data=path) if name == "predict" else fit.influence(data=path)
        found = getattr(found, name, found)
        assert_allclose(found[~np.isnan(found)][:3], expected, rtol=1e-10)
    if "durbin_watson" in case:
        assert fit.durbin_watson(data=path) == pytest.approx(case["durbin_watson"], rel=1e-10)


@pytest.mark.filterwarnings("ignore::sigmafit.InferenceWarning")
@pytest.mark.parametrize("seed", range(42))
def test_random_formulas_with_weights_and_gaps(seed):
    rng = np.random.default_rng(seed)
    frame, formula, options = panel(rng, 400), random_formula(rng), list(KINDS.values())[seed % 7]
    frame.loc[[3, 77], "y"], frame.loc[[9, 399], "w"], frame.loc[20, "firm"] = np.nan, 0, None
    used = frame[frame.y.notna() & (frame.w > 0) & (frame.firm.notna() | ("vcov" in options))]
    fit = sf.fit(formula, data=frame, weights="w", **options)
    x = design_of(formula, used).to_numpy()
    expected = textbook(x, used.y.to_numpy(), used.w.to_numpy(), used, **options)
    if np.linalg.eigvalsh(expected)[0] < 0 and seed % 7 == 6:
        pytest.skip("the eigenvalues are clipped, which has its own test")
    assert_same_covariance(fit.cov_params, expected, 1e-8)
    lower, upper = fit.interval(data=used)
    quantile = (fit.conf_int()[0, 1] - fit.params[0]) / fit.stderr[0]
    assert_allclose((upper - lower) / 2 / quantile, np.sqrt((x @ expected * x).sum(1)), rtol=1e-5)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("formula", ["y ~ a + c", "y ~ a*f + C(c)", "y ~ poly(a, 3)"])
def test_many_pieces_on_any_threads_and_kernel(rng, kernel, formula, kind):
    frame = panel(rng, 50_000)
    frame.loc[rng.integers(len(frame), size=300), "a"] = np.nan
    frame["firm"] = rng.integers(3000, size=len(frame)).astype(str)
    frame["year"] = np.arange(len(frame)) // 40
    fits = [sf.fit(formula, data=frame, threads=t, **KINDS[kind]) for t in (1, 3)]
    assert_array_equal(fits[0].cov_params, fits[1].cov_params)
    used = frame.dropna()
    x = design_of(formula.replace("3)", "3, raw=True)"), used).to_numpy()
    expected = textbook(x, used.y.to_numpy(), np.ones(len(x)), used, **KINDS[kind])
    assert_same_covariance(fits[0].cov_params, expected)


@pytest.mark.parametrize("lags", [0, 1, 63, 64, 1500, 5999])
def test_lags_longer_than_a_piece(rng, lags):
    frame = panel(rng, 6000)
    fit = sf.fit("y ~ a", data=pa.table(frame).to_reader(700), vcov="HAC", lags=lags)
    x = sm.add_constant(frame.a.to_numpy())
    assert_same_covariance(
        fit.cov_params, textbook(x, frame.y.to_numpy(), np.ones(6000), frame, "HAC", lags)
    )


@pytest.mark.parametrize("kind", ["HC0", "HAC", "one-way"])
@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (1e9, 1), (1e3, 1e150), (7, 1e-150)])
def test_ten_digits_at_a_condition_of_1e4(rng, kind, offset, scale):
    a, b, noise = rng.normal(size=(3, 60))
    x, firm = (np.column_stack([a, a + 2e-4 * b]) + offset) * scale, np.arange(60) % 9
    exact = ExactFit(x, y := offset + a + noise * b)
    residuals = [Fraction(v) - p for v, p in zip(y, exact.predict(x), strict=True)]
    scores = np.array([[(t * Column.of(residuals))[i] for t in terms_of(x, 1)] for i in range(60)])
    pulls = scores @ np.array(exact.inverse())
    if kind == "one-way":
        variances = sum(pulls[firm == g].sum(0) ** 2 for g in range(9)) * Fraction(9 * 59, 8 * 57)
    else:
        variances = (pulls**2).sum(0)
    if kind == "HAC":
        variances += sum((pulls[j:] * pulls[:-j]).sum(0) * Fraction(6 - j, 3) for j in range(1, 6))
        variances *= Fraction(60, 57)
    fit = sf.fit(x, y, **({"cluster": firm} if kind == "one-way" else KINDS[kind]))
    assert_relative(fit.stderr, list(map(root, variances)), 1e-10)


@pytest.mark.parametrize("kind", ["HC0", "HC3", "HAC", "one-way", "two-way"])
@pytest.mark.parametrize(("levels", "as_arrays"), [(4, False), (4, True), (40, False), (40, True)])
@pytest.mark.parametrize("loudness", [1e3, 1e5, 1e9])
def test_quiet_levels_keep_their_errors_beside_loud_ones(rng, kind, levels, as_arrays, loudness):
    """Each level has its own line, so the first two make a model of their own."""
    rows = np.arange(60 * levels)
    frame = pd.DataFrame({"f": rows // 60, "firm": rows // 3, "year": rows // 6})
    frame["x"], noise = rng.normal(size=(2, len(rows)))
    frame["y"] = frame.x + noise * np.where(frame.f < 2, 1, loudness)
    quiet = frame[frame.f < 2]
    x = design_of("y ~ x*C(f)", quiet).to_numpy()
    expected = textbook(x, quiet.y.to_numpy(), np.ones(120), quiet, **KINDS[kind])

    design = design_of("y ~ x*C(f)", frame)
    n, k, groups = *design.shape, len(rows) // (6 if kind == "two-way" else 3)
    if kind == "HAC":
        expected *= n / (n - k) * 116 / 120
    if "way" in kind:
        own = groups * 2 // levels
        expected *= groups / (groups - 1) * (n - 1) / (n - k) * (own - 1) / own * 116 / 119
    if as_arrays:
        columns = design.iloc[:, 1:].set_axis([f"x{j}" for j in range(1, k)], axis=1)
        data = columns.join(frame[["y", "firm", "year"]])
        fit = sf.fit(list(columns), "y", data=data, **KINDS[kind])
    else:
        data, fit = frame, sf.fit("y ~ x*C(f)", data=frame, **KINDS[kind])
    places, tolerance = [0, 1, 2, levels + 1], max(1e-10, 1e-14 * loudness)
    for own in (fit, pickle.loads(pickle.dumps(fit))):
        assert_same_covariance(own.cov_params[np.ix_(places, places)], expected, tolerance)
    lower, upper = fit.interval(data=data[:120])
    quantile = (fit.conf_int()[0, 1] - fit.params[0]) / fit.stderr[0]
    assert_allclose((upper - lower) / 2 / quantile, np.sqrt((x @ expected * x).sum(1)), tolerance)


@pytest.mark.parametrize("kind", ["HC0", "HC1", "HC2", "HC3", "HAC", "one-way"])
@pytest.mark.parametrize("columns", [3, 20])
def test_statsmodels_agrees_beside_an_aliased_term(rng, kind, columns):
    x, w, firm = rng.normal(size=(300, columns)), rng.uniform(1, 3, 300), rng.integers(40, size=300)
    y = x[:, 0] / 4 + rng.normal(size=300) * x[:, 1]
    ours, theirs = KINDS[kind], (kind, {})
    if kind == "HAC":
        theirs = "HAC", {"maxlags": 5, "use_correction": True}
    if kind == "one-way":
        ours, theirs = {"cluster": firm}, ("cluster", {"groups": firm})
    peer = sm.WLS(y, sm.add_constant(x), w).fit(cov_type=theirs[0], cov_kwds=theirs[1], use_t=True)
    with pytest.warns(sf.RankWarning):
        fit = sf.fit(np.column_stack([x, x[:, 0] * 2]), y, weights=w, **ours)
    assert_allclose(fit.pvalues, [*peer.pvalues, np.nan], rtol=1e-8)
    assert_allclose(fit.conf_int()[:-1], peer.conf_int(), rtol=1e-8)
    assert (fit.fvalue, fit.f_pvalue) == pytest.approx((peer.fvalue, peer.f_pvalue), rel=1e-8)
    test = peer.f_test("x1 - 2*x2 = 1, x3 = 0")
    assert fit.test("x0 - 2*x1 = 1, x2") == pytest.approx((test.fvalue, 2, test.pvalue), rel=1e-8)
    spread = peer.get_prediction(sm.add_constant(x), weights=w).se_obs
    reach = spread * (peer.conf_int()[0, 1] - peer.params[0]) / peer.bse[0]
    found = fit.interval(np.column_stack([x, x[:, 0] * 2]), kind="prediction", weights=w)
    assert_allclose(found, [peer.fittedvalues - reach, peer.fittedvalues + reach], rtol=1e-8)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("keys", [["firm"], ["firm", "year"]])
def test_pyfixest_agrees(rng, keys):
    import pyfixest

    frame = panel(rng, 900)
    frame.loc[5, "a"] = np.nan
    peer = pyfixest.feols("y ~ a + c", frame, weights="w", vcov={"CRV1": "+".join(keys)})
    fit = sf.fit("y ~ a + c", data=frame, weights="w", cluster=keys)
    assert_allclose([fit.stderr, fit.pvalues], [peer.se(), peer.pvalue()], rtol=1e-7, atol=1e-14)


@pytest.mark.parametrize("kind", ["HC3", "HAC", "two-way"])
def test_every_holder_and_a_saved_fit_give_the_same_summary(tmp_path, rng, kind):
    frame = panel(rng, 2000)
    frame.loc[20, "firm"] = None
    frame.to_parquet(tmp_path / "a.parquet")
    fits = [
        sf.fit("y ~ a + g", data=data, where="c > 3", **KINDS[kind])
        for data in (
            frame,
            frame.astype({"firm": "category"}),
            pl.from_pandas(frame),
            pa.table(frame).to_reader(99),
            dd.from_pandas(frame, 3),
            tmp_path / "a.parquet",
            io.BytesIO(frame.to_csv(index=False).encode()),
        )
    ]
    fits[0].save(tmp_path / "a.sigmafit")
    fits += [sf.load(tmp_path / "a.sigmafit"), pickle.loads(pickle.dumps(fits[0]))]
    assert len({fit.summary() for fit in fits}) == 1
    assert fits[-1].to_dict() == fits[0].to_dict()
    assert ("clustered by firm (40 clusters)" if kind == "two-way" else kind) in fits[0].summary()


@pytest.mark.parametrize("kind", ["HC2", "HAC", "one-way"])
@pytest.mark.parametrize("terms", ["a + c", "a * f"])
def test_each_target_gets_its_own_errors(rng, kind, terms):
    frame = panel(rng).assign(none=np.nan)
    frame["z"] = frame.b.where(frame.c > 9)
    both = sf.fit(f"y + z + none ~ {terms}", data=frame, **KINDS[kind])
    for k, name in enumerate("yz"):
        alone = sf.fit(f"{name} ~ {terms}", data=frame, **KINDS[kind])
        assert_allclose(both.pvalues[k], alone.pvalues, rtol=1e-9)
        assert_allclose(both.anova().f[k], alone.anova().f, rtol=1e-9)
        assert_allclose(both.interval(data=frame)[0][:, k], alone.interval(data=frame)[0], 1e-9)
        assert_allclose(both.influence(data=frame).cooks[:, k], alone.influence(data=frame).cooks)
    assert np.isnan(both.stderr[2]).all()
    assert pickle.loads(pickle.dumps(both)).summary() == both.summary()


@pytest.mark.parametrize("vcov", ["HC0", "HC3"])
def test_a_row_of_leverage_1_adds_nothing(rng, vcov):
    frame = panel(rng).assign(f=["lone"] + ["all"] * 239)
    with pytest.warns(sf.InferenceWarning, match="1 row has a leverage of 1"):
        fit = sf.fit("y ~ a + f", data=frame, vcov=vcov)
    assert_allclose(fit.stderr[:2], sf.fit("y ~ a", data=frame[1:], vcov=vcov).stderr, rtol=1e-11)


@pytest.mark.filterwarnings("ignore::sigmafit.InferenceWarning", "ignore::sigmafit.RankWarning")
@pytest.mark.parametrize("seed", range(30))
def test_quiet_levels_keep_their_intervals_beside_levels_without_residuals(seed):
    rng = np.random.default_rng(seed)
    levels = (5, 30)[seed % 2]
    own = np.repeat(np.arange(levels), [20, 20, *rng.choice([1, 2, 20], levels - 3), 20])
    x, noise = rng.normal(size=(2, len(own)))
    y = x + noise * np.where(own < 2, 1, 1e6)
    frame = pd.DataFrame({"x": x, "y": y, "f": rng.permutation(levels)[own]})
    fit, design = sf.fit("y ~ x*C(f)", data=frame, vcov="HC0"), sm.add_constant(x[:20])
    variances = (design @ textbook(design, y[:20], np.ones(20), None) * design).sum(axis=1)
    lower, upper = fit.interval(data=frame[:20])
    assert_allclose((upper - lower) / 2, stdtrit(fit.df_resid, 0.975) * np.sqrt(variances), 1e-6)


def test_newey_west_errors_warn_of_a_row_of_leverage_1(rng):
    with pytest.warns(sf.InferenceWarning, match="1 row has a leverage of 1"):
        sf.fit("y ~ g", data={"y": rng.normal(size=30), "g": ["a"] + ["b"] * 29}, vcov="HAC")


@pytest.mark.parametrize("kind", ["HC1", "one-way"])
def test_dummies_for_an_intercept_beside_time_stamps_are_not_changed_data(rng, kind):
    (u, noise), rows = rng.normal(size=(2, 60)), np.arange(60)
    data = {"x": 1.7e9 + u, "y": u + 1e-3 * noise, "g": rows % 3, "firm": rows // 5}
    found, expected = (sf.fit(f"y ~ {c} + C(g) + x", data=data, **KINDS[kind]) for c in "01")
    assert found.stderr[-1] == pytest.approx(expected.stderr[-1], rel=1e-6)


def test_a_target_within_one_cluster_is_named(rng):
    frame = panel(rng).assign(z=lambda own: own.y.where(own.year == 3))
    with pytest.raises(sf.DataError, match="rows of 'z' have the same 'year'"):
        sf.fit("a", ["y", "z"], data=frame, cluster="year")


def test_a_clipped_first_stage_warns(rng):
    frame = panel(rng)
    with pytest.warns(sf.InferenceWarning) as caught:
        sf.fit("y ~ C(year) | a ~ b", data=frame, cluster=["firm", "year"])
    assert any("behind first_stage_f had negative" in str(own.message) for own in caught)


def test_too_few_clusters_for_a_test_give_nan(rng):
    fit = sf.fit("y ~ a + b + c", data=panel(rng), cluster="f")
    assert np.isnan([fit.fvalue, fit.test("a = b = c = 0").p]).all()
    assert np.isfinite(fit.test("a = b = 0").p)


def test_negative_eigenvalues_are_clipped_in_the_callers_units(rng):
    frame = panel(rng)
    with pytest.warns(sf.InferenceWarning, match="negative eigenvalues"):
        fit = sf.fit("y ~ a + c", data=frame, cluster=["f", "g"])
    x = design_of("~ a + c", frame).to_numpy()
    whole = textbook(x, frame.y.to_numpy(), np.ones(240), frame, cluster=["f", "g"])
    values, vectors = np.linalg.eigh(whole)
    assert_same_covariance(fit.cov_params, vectors * values.clip(0) @ vectors.T)


@pytest.mark.parametrize("change", ["grow", "edit"])
def test_data_that_changed_between_the_passes_is_an_error(rng, change):
    frame, reads = panel(rng), []

    def read(part):
        reads.append(1)
        changed = pd.concat([part, part[:1]]) if change == "grow" else part.assign(y=part.y + 1e-4)
        return changed if len(reads) > 1 else part

    data = dd.from_pandas(frame, 1).map_partitions(read, meta=frame)
    with pytest.raises(sf.DataError, match="changed between the two passes"):
        sf.fit("y ~ a", data=data, vcov="HC1")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cluster": "one"}, "at least 2 clusters"),
        ({"cluster": ["f", "g", "k"]}, "one or two"),
        ({"cluster": "gap", "missing": "raise"}, "row 0, column 'gap'"),
        ({"vcov": "HC1", "cluster": "f"}, "does not go with"),
        ({"vcov": "HC9"}, "vcov must be"),
        ({"vcov": "HAC", "lags": 240}, "fewer than the 240"),
        ({"vcov": "HAC", "lags": -1}, "lags must be"),
        ({"lags": 2}, "only with"),
        ({"vcov": "HC1", "ridge": 1}, "ridge"),
        ({"vcov": "HC1", "yerr": "w"}, "known"),
        ({"weights": "w", "yerr": "w"}, "does not go with weights"),
        ({"yerr": "a"}, r"row \d+, column 'a': yerr must be positive"),
        ({"yerr": "c"}, "yerr must be positive"),
        ({"yerr": 0.0}, "yerr must be positive"),
    ],
)
def test_what_is_refused(rng, options, message):
    frame = panel(rng).assign(one="x", gap=[None] + ["x"] * 239)
    with pytest.raises((sf.DataError, sf.OptionError), match=message):
        sf.fit("y ~ b", data=frame, **options)


def test_sums_say_that_they_cannot_give_robust_errors(rng):
    with pytest.raises(sf.OptionError, match="second pass"):
        sf.moments("y ~ a", data=panel(rng)).fit(vcov="HC1")


def test_the_command_line(tmp_path, monkeypatch, capsys, rng):
    monkeypatch.chdir(tmp_path)
    (frame := panel(rng)).to_csv("a.csv", index=False)
    fit = sf.fit("y ~ a + f", data=frame, cluster="firm", where="c > 3 and w > 0.3")
    options = "--cluster firm --where c>3 --where w>0.3 --test f --anova --json --save a.sigmafit"
    assert main(["fit", "a.csv", "y ~ a + f", *options.split()]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert_allclose(printed["stderr"], fit.stderr)
    assert_allclose([printed["tests"][0]["f"], printed["anova"]["f"][1]], fit.test("f").f)
    assert main(["fit", "a.sigmafit"]) == 0
    assert "clustered by firm" in capsys.readouterr().out
    assert main(["fit", "a.sigmafit", "y ~ a"]) == 2
    assert main(["fit", "a.sigmafit", "y ~ a", "--vcov", "classical"]) == 0
    assert main(["fit", "a.csv", "y ~ a", "--by", "f", "--vcov", "HC1"]) == 2
