"""Absorbed factors."""

import json
import pickle
import warnings
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import sigmafit as sf
from exact import assert_relative
from numpy.testing import assert_allclose, assert_array_equal
from panels import ExactPanel, without_singletons, workers

ERRORS = [{}, {"vcov": "HC1"}, {"cluster": "c"}, {"cluster": "g"}, {"vcov": "HC0"}]
pytestmark = pytest.mark.filterwarnings("ignore:.*only among singletons")


def fit_of(frame, factors, x=("a", "b"), **options):
    return sf.fit(f"y ~ {' + '.join(x)} | {' + '.join(factors)}", data=frame, **options)


def assert_exact(frame, factors, x=("a", "b"), weights=None, tolerance=1e-11, **errors):
    fit, exact = (
        fit_of(frame, factors, x, weights=weights, **errors),
        ExactPanel(frame, x, factors, weights),
    )
    assert (fit.n, fit.n_singletons) == (exact.n, len(frame) - exact.n)
    assert len(factors) > 2 or fit.df_resid == exact.df_resid
    assert_relative(fit.params, exact.params, tolerance)
    assert_relative(fit.rss, exact.rss, tolerance)
    assert_relative(fit.stderr, exact.stderr(df_resid=fit.df_resid, **errors), tolerance)
    assert fit.r2 == pytest.approx(float(1 - exact.rss / exact.total), abs=1e-12)
    assert fit.within_r2 == pytest.approx(float(1 - exact.rss / exact.within), abs=1e-10)
    residuals = pd.Series(fit.residuals(data=frame), frame.index).dropna()
    assert_array_equal(residuals.index, exact.frame.index)
    assert_allclose(residuals, exact.residuals.astype(float), rtol=0, atol=1e-9 * fit.sigma)
    return fit, exact


@pytest.mark.parametrize("number", [8, 9, 10, 11, 12])
def test_the_answers_of_fixest(public_data, number):
    case = json.loads((public_data / "models" / "expected.json").read_text())[number]
    path = public_data / "models" / case["file"]
    for data in (path, pd.read_csv(path)):
        fit = sf.fit(case["formula"], data=data, **case["options"])
        assert list(fit.terms) == case["terms"]
        for name in {*case} - {"case", "file", "from", "formula", "options", "in_r", "terms"}:
            assert_allclose(getattr(fit, name), case[name], rtol=2e-6, err_msg=name)


@pytest.mark.parametrize("seed", range(30))
def test_random_panels_are_exact(seed):
    rng = np.random.default_rng(seed)
    frame = workers(rng, 50, (16, 6, 3))
    factors = [["f"], ["f", "g"], ["h", "g", "f"], ["g:h", "f"], ["g", "h"], ["g:h"]][seed % 6]
    fit, exact = assert_exact(
        frame, factors, weights="w" if seed % 4 < 2 else None, **ERRORS[seed % 5]
    )
    wald = exact.wald([0, 1], df_resid=fit.df_resid, **ERRORS[seed % 5])
    assert_relative([fit.fvalue, fit.test("a = b = 0").f], [wald] * 2, 1e-9)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:.*singleton fixed effect")
@pytest.mark.parametrize("seed", range(8))
def test_agreement_with_pyfixest(seed):
    feols = pytest.importorskip("pyfixest").feols
    rng = np.random.default_rng(seed)
    frame, errors = workers(rng, 3000, (700, 40, 6)), ERRORS[seed % 4]
    frame.loc[rng.integers(3000, size=20), "a"] = np.nan
    formula = "y ~ a + b | f + g" + " + h" * (seed % 2)
    weights = "w" if seed > 3 else None
    with pytest.warns(sf.MissingWarning):
        fit = sf.fit(formula, data=frame, weights=weights, **errors)
    vcov = {"CRV1": errors["cluster"]} if "cluster" in errors else errors.get("vcov", "iid")
    peer = feols(formula, frame, weights=weights, vcov=vcov)
    assert fit.n == peer._N
    assert_allclose([fit.params, fit.stderr], [peer.coef(), peer.se()], rtol=1e-5)


def test_singletons_that_take_many_rounds(rng):
    frame = workers(rng, 40, (4, 4, 2))
    tail = workers(rng, 12).assign(f=100 + np.arange(12) // 2, g=3 + (np.arange(12) + 1) // 2)
    frame = pd.concat([tail, frame], ignore_index=True)
    for factors in (["f", "g"], ["h", "g", "f"]):
        fit, _ = assert_exact(frame, factors, weights="w", cluster="c")
        assert fit.n_singletons == 12
        assert fit.aic == pytest.approx(fit_of(frame[12:], factors, weights="w").aic, rel=1e-12)
    assert fit.effects["f"][0].tolist() == [0, 1, 2, 3]
    assert "12 singletons left out" in fit.summary()


def test_components_that_only_a_singleton_joins_count_apart(rng):
    frame = workers(rng, 61, (4, 3, 2))
    frame.loc[30:, ["f", "g"]] += 10
    frame.loc[60, ["f", "g", "h"]] = 0, 10, 9
    fit, exact = assert_exact(frame, ["f", "g", "h"])
    assert fit.df_resid == exact.df_resid == 60 - 2 - (8 + 6 + 2 - 2 - 1)


@pytest.mark.parametrize("errors", ERRORS[:4])
def test_nested_and_disconnected_factors(rng, errors):
    frame = workers(rng, 60, (9, 3, 2))
    assert_exact(frame.assign(g=frame.f // 3), ["g", "f"], weights="w", **errors)
    assert_exact(frame.assign(c=frame.f // 2), ["f", "g"], **errors)
    assert_exact(frame.assign(g=frame.g + 10 * (frame.f % 3)), ["f", "g"], **errors)
    fit, _ = assert_exact(frame.assign(h=frame.g // 2), ["f", "g", "h"], **errors)
    assert_allclose(fit.params, fit_of(frame, ["f", "g"]).params, rtol=1e-13)


@pytest.mark.parametrize("factors", [["f"], ["f", "g"], ["f", "g", "h"]])
@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (1e7, 1), (0, 1e-150), (3e150, 1e150)])
def test_columns_that_the_effects_almost_explain(rng, kernel, factors, offset, scale):
    frame = workers(rng, 45, (8, 4, 2))
    effects = sum(rng.normal(size=8)[frame[f]] for f in factors) * 1e6
    frame["a"], frame["y"] = (frame.a + effects + offset / scale) * scale, frame.y - 3 * effects
    assert_exact(frame, factors, weights="w", tolerance=1e-10, cluster="c")


@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_columns_that_the_effects_explain_are_aliased(rng, dtype):
    frame = workers(rng, 400, (60, 9, 4))
    born, year = rng.normal(1970, 9, 60)[frame.f], rng.normal(2000, 3, 9)[frame.g]
    frame = frame.assign(age=(year - born).astype(dtype), sex=frame.f % 2, one=1.0)
    frame["gap"] = (frame.a + born / 1000).astype(dtype)
    with pytest.warns(sf.RankWarning, match="absorbed factors"):
        fit = fit_of(frame, ["f", "g"], ["age", "a", "sex", "gap", "b", "one"], cluster="c")
    plain = fit_of(frame, ["f", "g"], cluster="c")
    assert fit.aliased == ("age", "sex", "gap", "one")
    assert fit.df_resid == plain.df_resid
    assert_allclose(
        [fit.params[[1, 4]], fit.stderr[[1, 4]]], [plain.params, plain.stderr], rtol=1e-12
    )
    assert_allclose(fit.predict(data=frame), plain.predict(data=frame), rtol=1e-11)
    exact = sf.fit("age ~ a | f + g", data=frame.assign(age=frame.f - 3 * frame.g))
    assert (exact.params[0], exact.rss, exact.r2) == (0, 0, 1)


@pytest.mark.parametrize("spread", [0, 6])
def test_a_chain_of_100_000_firms(rng, spread):
    """Each link is a worker with two rows at each firm. The links form a tree, so the effects fit
    the mean of each pair, and the exact fit is one of differences."""
    pairs = np.repeat(np.arange(200_000), 2)
    frame = pd.DataFrame({"f": pairs // 2, "g": (pairs + 1) // 2})
    drift = np.cumsum(rng.integers(-999, 2000, 100_001))[frame.g]
    frame["a"] = rng.integers(-9, 10, len(frame)) + drift
    frame["y"] = 2 * frame.a + rng.integers(-9, 10, len(frame)) - 7 * drift
    frame["w"] = 2 ** rng.integers(0, 1 + 3 * spread, 200_000)[pairs]
    a, y, w = (frame[name].to_numpy().astype(object) for name in "ayw")
    a, y, w = a[::2] - a[1::2], y[::2] - y[1::2], w[::2]
    slope = Fraction((w * a).dot(y), (w * a).dot(a))
    fit = sf.fit(
        "y ~ a | f + g", data=frame.sample(frac=1, random_state=0), weights="w", vcov="HC0"
    )
    assert fit.df_resid == 200_000 - 1
    assert_relative(
        [fit.params[0], fit.rss], [slope, ((w * y).dot(y) - slope * (w * a).dot(y)) / 2], 1e-12
    )
    scores = (w * a).astype(float) * (y.astype(float) - float(slope) * a.astype(float))
    assert fit.stderr[0] == pytest.approx(np.sqrt(scores @ scores / 2) / (w * a).dot(a), rel=1e-10)


@pytest.mark.parametrize("shape", ["ring", "grid", "random", "beside"])
def test_large_panels_satisfy_the_normal_equations(rng, shape):
    frame = workers(rng, 60_000, (20_000, 2500, 8))
    home, step = frame.f * 2500 // 20_000, rng.integers(2, size=len(frame))
    moves = {"ring": step, "grid": step * np.where(frame.f % 2, 1, 50), "random": frame.g}
    frame["g"] = (home + moves.get(shape, step)) % 2500
    if shape == "beside":  # the poor links are between the two smaller factors
        frame["h"], frame["f"] = home, rng.integers(20_000, size=len(frame))
    fits = [fit_of(frame, ["f", "g", "h"], weights="w", cluster="c", threads=t) for t in (1, 3)]
    assert fits[0].to_dict() == fits[1].to_dict()
    assert fits[0].moments == fits[1].moments
    scores = frame.w * fits[0].residuals(data=frame)
    assert scores.count() == len(without_singletons(frame, ["f", "g", "h"]))
    for f in "fgh":  # what the level's means would still explain
        assert (
            scores.groupby(frame[f]).sum() ** 2 / frame.groupby(f).w.sum()
        ).sum() < 1e-22 * fits[0].rss
    assert (scores * frame.a).sum() ** 2 / (frame.w * frame.a**2).sum() < 1e-22 * fits[0].rss


@pytest.mark.parametrize("vcov", ["classical", "HC0", "HC1", "HC2", "HC3"])
def test_one_factor_is_the_same_as_its_dummies(rng, kernel, vcov):
    frame = workers(rng, 300, (25, 3, 2))
    terms = "y ~ a*C(g) + b^2 + ns(u, df=3)"
    fit, dummies = (
        sf.fit(terms + end, data=frame, weights="w", vcov=vcov) for end in (" | f", " + C(f)")
    )
    assert_allclose(fit.to_frame(), dummies.to_frame().loc[list(fit.terms)], rtol=1e-9)
    for name in ("r2", "adj_r2", "aic", "bic", "sigma", "rank", "mse"):
        assert getattr(fit, name) == pytest.approx(getattr(dummies, name), rel=1e-12)
    assert_allclose(fit.influence(data=frame), dummies.influence(data=frame), rtol=1e-9)
    assert fit.durbin_watson(data=frame) == pytest.approx(dummies.durbin_watson(data=frame))
    assert fit.score(data=frame[:99]) == pytest.approx(dummies.score(data=frame[:99]))
    assert_allclose(
        fit.anova().f, dummies.anova().f[np.isin(dummies.anova().terms, fit.anova().terms)]
    )
    ridge = sf.fit("y ~ a | f", data=frame, ridge=50)
    a, y = (frame[name] - frame.groupby("f")[name].transform("mean") for name in "ay")
    assert ridge.params[0] == pytest.approx(a @ y / (a @ a + 50))


def test_effects_reproduce_the_predictions(rng):
    frame = workers(rng, 400, (30, 4, 3))
    frame["f"] = np.array([f"w{i}" for i in range(30)])[frame.f]
    frame["g"] = np.datetime64("2020-01-01") + np.timedelta64(1, "D") * (
        frame.g + 9 * (frame.f > "w2")
    )
    frame["t"], frame["a"] = frame.h > 0, frame.a + 1000
    fit = fit_of(frame, ["f", "g", "t:c"])
    total = frame[["a", "b"]] @ fit.params
    for name, (levels, values) in fit.effects.items():
        assert list(levels) == sorted(levels)
        keys = pd.MultiIndex.from_frame(frame[["t", "c"]]) if ":" in name else frame[name]
        total += pd.Series(values, list(levels))[keys].to_numpy()
    assert_allclose(total, fit.predict(data=frame), rtol=0, atol=1e-10)
    assert np.flatnonzero(fit.effects["g"][1] == 0).tolist() == [0, 4]
    alone = sf.fit("y ~ 1 | f", data=frame)
    assert_allclose(alone.effects["f"][1], frame.groupby("f").y.mean())
    assert (alone.terms, alone.to_dict()["params"]) == ((), [])
    assert "absorbing f (30 levels)" in alone.summary()


def test_an_unseen_level_predicts_nan(rng):
    frame = workers(rng, 200).query("g != 0 or h != 0")
    fit = fit_of(frame, ["f", "g:h"])
    new = pd.DataFrame({"a": 1.0, "b": 2.0, "f": [0, 99, 0, None], "g": [1, 1, 0, 1], "h": 0})
    with pytest.warns(sf.MissingWarning, match="2 rows have a level of 'f', 'g:h'") as caught:
        assert np.isnan(fit.predict(data=new)).tolist() == [False, True, True, True]
    assert len(caught) == 1


@pytest.mark.filterwarnings("ignore::sigmafit.MissingWarning")
@pytest.mark.parametrize("errors", ERRORS[:3])
def test_each_target_gets_the_fit_that_it_would_get_alone(rng, errors):
    frame = workers(rng, 40_000, (9000, 50, 3))
    frame.loc[30_000::7, "u"], frame.loc[::11, "f"], frame["none"] = np.nan, np.nan, np.nan
    fit = sf.fit("y + u + e + none ~ a | f + g", data=frame, **errors)
    predicted = fit.predict(data=frame)
    for k, name in enumerate(["y", "u", "e"]):
        alone = sf.fit(f"{name} ~ a | f + g", data=frame.dropna(subset=["f", name]), **errors)
        for figure in ("params", "stderr", "n", "n_singletons", "df_resid", "r2", "within_r2"):
            assert_allclose(getattr(fit, figure)[k], getattr(alone, figure), rtol=1e-10)
        assert_allclose(predicted[:, k], alone.predict(data=frame), rtol=0, atol=1e-8)
    assert fit.n[3] == 0
    assert np.isnan(fit.effects["g"][1][3]).all()


@pytest.mark.parametrize("weights", [None, "w"])
def test_sums_add_by_label_and_save(rng, tmp_path, weights):
    frame = workers(rng, 900, (300, 8, 3)).sort_values(["c", "f"])
    frame["f"], frame["a"] = "w" + frame.f.astype(str), frame.a + 1e6 * frame.c**3
    formula = "y + u ~ a + C(c, base=4) | f + g:h"
    whole = sf.fit(formula, data=frame, weights=weights)
    parts = [frame[i : i + 130] for i in range(0, 900, 130)]
    sums = sf.moments(formula, data=parts[0], weights=weights)
    for i, part in enumerate(parts[1:]):
        sums.save(tmp_path / "sums")
        sums = sf.load(tmp_path / "sums").update(data=part)
        part.to_csv(tmp_path / f"{i + 1}.csv", index=False)
    parts[0].to_parquet(tmp_path / "0.parquet")
    files = [tmp_path / "0.parquet", *sorted(tmp_path.glob("*.csv"))]
    added = sum(sf.moments(formula, data=file, weights=weights) for file in files[::-1])
    dask = pytest.importorskip("dask.dataframe").from_pandas(frame.reset_index(), npartitions=5)
    others = (sf.fit(formula, data=data, weights=weights) for data in (files, dask))
    for fit in (sums.fit(), added.fit(), pickle.loads(pickle.dumps(whole)), *others):
        assert (fit.terms, *fit.n_singletons) == (whole.terms, *whole.n_singletons)
        assert_allclose([fit.params, fit.stderr], [whole.params, whole.stderr], rtol=1e-9)
        assert_array_equal(fit.effects["f"][0], whole.effects["f"][0])
        assert_allclose(fit.predict(data=frame), whole.predict(data=frame), rtol=0, atol=1e-7)
    part = "u ~ C(c) | f + g:h"
    assert_allclose(sums.fit(part).params, sf.fit(part, data=frame, weights=weights).params)
    with pytest.raises(sf.OptionError, match="only the factors that they absorbed"):
        sums.fit("y ~ a | f")
    with pytest.raises(sf.DataError, match="different models"):
        sums + sf.moments(formula.replace("g:h", "g"), data=frame, weights=weights)


def test_weighted_sums_add_to_unweighted_ones(rng):
    frame = workers(rng, 200)
    frame["w"] = np.where(frame.index < 80, 1, frame.w * 1e15)
    formula = "y ~ a | f + g"
    added = sf.moments(formula, data=frame[:80]) + sf.moments(formula, data=frame[80:], weights="w")
    assert_allclose(added.fit().params, sf.fit(formula, data=frame, weights="w").params, rtol=1e-12)


def test_absorb_stands_for_the_formula(rng):
    frame = workers(rng, 200)
    expected = fit_of(frame, ["f", "g"], weights="w", cluster="f")
    x, keys = frame[["a", "b"]], [frame.f.to_numpy(), frame.g.astype(str).tolist()]
    plain = sf.fit(x.to_numpy(), frame.y.to_numpy(), absorb=keys, weights=frame.w, cluster=keys[0])
    named = sf.fit(x, frame.y, absorb=frame[["f", "g"]], weights=frame.w, cluster=frame.f)
    table = frame[["a", "b", "f", "g", "w", "y"]]
    found = sf.fit(y="y", data=table, absorb=["f", "g"], weights="w", cluster="f")
    dotted = sf.fit("y ~ . | f + g", data=table, weights="w", cluster="f")
    for fit in (plain, named, found, dotted):
        assert_allclose([fit.params, fit.stderr], [expected.params, expected.stderr], rtol=1e-12)
    assert (plain.absorbed, named.absorbed) == (("absorb0", "absorb1"), ("f", "g"))
    for predicted in (plain.predict(x.to_numpy(), absorb=keys), named.predict(frame)):
        assert_allclose(predicted, expected.predict(data=frame))
    sums = sf.Moments()
    for part in (frame[:90], frame[90:]):
        sums.update(part.a.to_numpy(), part.y.to_numpy(), absorb=part.f.to_numpy())
    assert_allclose(sums.fit().params, fit_of(frame, ["f"], ["a"]).params)
    with pytest.raises(sf.OptionError, match="as absorb="):
        plain.predict(x.to_numpy())


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("y ~ a | u", {}, "all 99 usable rows are singletons"),
        ("y ~ a | f + g", {"vcov": "HC3"}, "HC3 needs each row's leverage"),
        ("y ~ a | f", {"vcov": "HAC"}, "do not go with absorbed"),
        ("y ~ a | f", {"absorb": "g"}, "names its absorbed factors itself"),
        ("y ~ a | f | g", {}, "joined by +"),
        ("y ~ a | f^g", {}, "a:b"),
        ("y ~ a | f^2", {}, "no power"),
        ("y ~ a | 0", {}, "before the first"),
        ("y ~ a |", {}, "the end of the formula"),
        ("y ~ a | ff", {}, "did you mean 'f'"),
        ("y ~ a | log(f)", {}, r"log\(f\) is undefined"),
    ],
)
def test_refusals(rng, formula, options, words):
    with pytest.raises(sf.Error, match=words):
        sf.fit(formula, data=workers(rng, 99), **options)


def test_what_absorbed_factors_do_not_serve(rng):
    frame = workers(rng, 99)
    fit, formula = fit_of(frame, ["f", "g"]), "y ~ a | f"
    for call in (fit.influence, fit.interval):
        with pytest.raises(sf.OptionError, match="absorbed factors"):
            call(data=frame)
    for call in (sf.select, sf.fit_rolling, lambda *a, **k: sf.fit_groups(*a, by="h", **k)):
        with pytest.raises(sf.OptionError, match=r"are for sf\.fit"):
            call(formula, data=frame)
    table = sf.compare(sf.fit(formula, data=frame), fit_of(frame, ["f", "g"], ["a"]), fit)
    assert "they absorb different factors" in table.summary()
    assert table.f[2] == pytest.approx(fit.tvalues[1] ** 2)


def test_labels_pair_by_index_and_by_name(rng):
    frame = workers(rng, 200)
    shuffled = frame.sample(frac=1, random_state=0)
    for y, absorb in ((frame.y, shuffled.f), (shuffled.y, frame.f)):
        with pytest.raises(sf.DataError, match="different indexes"):
            sf.fit(frame.a, y, absorb=absorb)
    fit = sf.fit(frame.a, frame.y, absorb=frame[["f", "g"]])
    assert_array_equal(fit.predict(frame.a, absorb=frame[["g", "f"]]), fit.predict(data=frame))
    assert sf.fit(frame.a, frame.y, absorb=frame[["f", "g"]].to_numpy()).rss == fit.rss
    with pytest.raises(sf.DataError, match="must have the columns 'f', 'g'"):
        fit.predict(frame.a, absorb=frame[["g", "h"]])


@pytest.mark.parametrize("codes", [["10.1", "10.10", "100", "A7"], ["100", "1E2", "12E3", "12000"]])
def test_a_files_codes_are_not_merged_as_numbers(rng, tmp_path, codes):
    workers(rng, 40).assign(f=codes * 10).to_csv(tmp_path / "a.csv")
    assert sf.fit("y ~ a | f", data=tmp_path / "a.csv", cluster="f").n_clusters == 4


def test_an_event_study_is_relative_to_its_base(rng):
    frame = workers(rng, 600, (30, 5, 2))
    frame["treated"] = frame.f % 2
    with pytest.warns(sf.RankWarning):
        fit = sf.fit("y ~ C(g, base=2):treated | f + g", data=frame)
    by_hand = frame.assign(**{f"d{g}": frame.treated * (frame.g == g) for g in range(5)})
    assert fit.aliased == ("C(g,base=2)[2]:treated",)
    assert_allclose(fit.params[1:], fit_of(by_hand, ["f", "g"], ["d0", "d1", "d3", "d4"]).params)
    assert_allclose(
        fit.predict(data=frame.query("g != 2")), (frame.y - fit.residuals(data=frame))[frame.g != 2]
    )


def test_predict_warns_where_the_effects_no_longer_explain_a_term(rng):
    frame = workers(rng, 200).assign(t=lambda own: own.f / 7 + own.g)
    with pytest.warns(sf.RankWarning):
        fit = fit_of(frame, ["f", "g"], ["a", "t"])
    with pytest.warns(sf.RankWarning, match="3 rows break a relation"):
        fit.predict(data=frame.assign(t=frame.t + (frame.index < 3) / 100))


def test_repeated_factors_cost_degrees_of_freedom_but_no_slope(rng):
    frame = workers(rng, 60).assign(
        f=np.arange(60) // 2, g=np.arange(60) // 2, h=np.arange(60) // 2
    )
    with pytest.warns(sf.InferenceWarning, match="as many levels as there are rows"):
        fit = fit_of(frame, ["f", "g", "h"])
    alone = fit_of(frame, ["f"])
    assert_allclose([*fit.params, fit.rss], [*alone.params, alone.rss], rtol=1e-13)
    assert "'h' only groups another factor's levels" in fit.summary()


@pytest.mark.parametrize("factors", [["f", "g"], ["f", "g", "h"]])
def test_weights_of_very_different_sizes(rng, factors):
    frame = workers(rng, 50, (12, 9, 8))
    assert_exact(
        frame.assign(w=10.0 ** rng.integers(-6, 7, 50)), factors, weights="w", tolerance=1e-10
    )
    exact = ExactPanel(
        heavy := frame.assign(w=np.where(frame.g == 0, 1e16, 1)), ["a"], factors, "w"
    )
    assert_relative(fit_of(heavy, factors, ["a"], weights="w").params, exact.params, 1e-10)


def test_three_factors_with_nearly_as_many_levels_as_rows(rng):
    frame = workers(rng, 1500, (500, 500, 500)).assign(w=10 ** rng.uniform(-4, 4, 1500))
    fit = fit_of(frame, ["f", "g", "h"], weights="w")
    kept = without_singletons(frame, ["f", "g", "h"])
    with warnings.catch_warnings(action="ignore", category=sf.RankWarning):
        dummies = sf.fit("y ~ C(f) + C(g) + C(h) + a + b", data=kept, weights="w")
    assert_allclose([*fit.params, fit.rss], [*dummies.params[-2:], dummies.rss], rtol=1e-10)
