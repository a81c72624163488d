"""Tests, comparisons, diagnostics and calibration."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sigmafit as sf
import statsmodels.api as sm
import statsmodels.formula.api as smf
from formulas import design_of, table
from numpy.testing import assert_allclose
from scipy import optimize, stats
from statsmodels.stats.outliers_influence import variance_inflation_factor


@pytest.fixture
def frame(rng):
    return table(rng)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("a = c = 0", "a = 0, c = 0"),
        ("f", "f[T.north] = 0, f[T.west] = 0"),
        ("a = c, c = a, 2*a = c*2", "a = c"),
        ("a/2 + 1 = -f[T.west] + 3e0", "0.5*a + f[T.west] = 2"),
        ("`a:c` = 0.1", "a:c = 0.1"),
        ("intercept = 1", "Intercept = 1"),
    ],
)
def test_hypotheses(frame, ours, theirs):
    peer = smf.ols("y ~ a * c + f", frame).fit().f_test(theirs)
    found = sf.fit("y ~ a * c + f", data=frame).test(ours)
    assert found == pytest.approx((peer.fvalue, peer.df_num, peer.pvalue), rel=1e-9)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("twice = 0", "'twice', which is aliased"),
        ("f[T.wets]", r"no term .*did you mean 'f\[T.west\]'"),
        ("a = 0, a = 1", "contradicts"),
        ("a * a", "linear"),
        ("a = a", "says nothing"),
        ("f + a", "stand alone"),
        ("a = ", "expected a term"),
    ],
)
def test_hypotheses_that_are_refused(frame, text, message):
    with pytest.warns(sf.RankWarning):
        fit = sf.fit("y ~ a + twice + f", data=frame.assign(twice=2 * frame.a))
    with pytest.raises(sf.OptionError, match=message):
        fit.test(text)


def test_tests_keep_their_digits_far_from_zero(rng):
    x, y = np.arange(80.0), rng.normal(size=80)
    near, far = (sf.fit(x + offset, y, degree=3, vcov="HC1") for offset in (0, 1.7e9))
    assert far.fvalue == pytest.approx(near.fvalue, rel=1e-10)
    assert far.test("x^2 = x^3 = 0") == pytest.approx(near.test("x^2 = x^3 = 0"), rel=1e-10)


@pytest.mark.filterwarnings("ignore::sigmafit.RankWarning")
@pytest.mark.parametrize(
    "terms", ["f * g * a + b", "C(c) + a * f", "f + C(near) + a", "a + twice + b"]
)
def test_type_two_sums_of_squares_are_differences_of_fits(frame, terms):
    frame = frame.assign(near=np.where(frame.f == "west", 5, frame.c % 3), twice=2 * frame.a)
    found = sf.fit("y ~ " + terms, data=frame, weights="w").anova()

    def without(names):
        kept = " + ".join(["1", *(term for term in found.terms if term not in names)])
        x = design_of("~" + kept, frame).to_numpy() * np.sqrt(frame.w.to_numpy())[:, None]
        params, _, rank, _ = np.linalg.lstsq(x, y := frame.y * np.sqrt(frame.w), 1e-11)
        return np.array([((y - x @ params) ** 2).sum(), -rank])

    for term, df, squares in zip(found.terms, found.df, found.sum_sq, strict=True):
        above = [t for t in found.terms if {*t.split(":")} > {*term.split(":")}]
        assert_allclose([squares, df], without([*above, term]) - without(above), 1e-8, 1e-8)
    assert "sum of squares" in str(found)


def test_robust_anova_is_walds(frame):
    peer = smf.ols("y ~ f * a", frame).fit()
    expected = sm.stats.anova_lm(peer, typ=2, robust="hc3").F[:-1]
    found = sf.fit("y ~ f * a", data=frame, vcov="HC3").anova()
    assert_allclose(found.f, expected[list(found.terms)], rtol=1e-8)
    assert np.isnan(found.sum_sq).all()


def test_compare_tests_nested_fits_of_the_same_rows(frame):
    formulas = ["y ~ a", "y ~ a + f", "y ~ a + g + b + c", "y ~ b"]
    found = sf.compare(*(sf.fit(formula, data=frame) for formula in formulas))
    peers = [smf.ols(formula, frame).fit() for formula in formulas]
    for i, (large, small) in {1: (1, 0), 3: (2, 3)}.items():
        expected = peers[large].compare_f_test(peers[small])
        assert (found.f[i], found.p[i], found.df[i]) == pytest.approx(expected, rel=1e-9)
    assert np.isnan(found.f[[0, 2]]).all()
    assert "neither adds" in str(found)
    unnamed = sf.fit(frame.b.values, frame.y.values), sf.fit(frame[["a", "b"]].values, frame.y)
    assert np.isfinite(sf.compare(*unnamed).f[1])
    larger = sf.fit("y ~ a + f", data=frame[:120])
    for other in (frame[120:], frame[:119], frame[:120].assign(a=frame.b)):
        assert np.isnan(sf.compare(sf.fit("y ~ a", data=other), larger).f).all()
    assert np.isnan(sf.compare(sf.fit("y ~ a", data=frame[:120], weights="w"), larger).f).all()


def test_variance_inflation(frame):
    frame["near"] = frame.a + frame.c / 500
    fit, x = sf.fit("y ~ a + near + b + f", data=frame), design_of("~ a + near + b + f", frame)
    expected = [variance_inflation_factor(x.to_numpy(), j) for j in range(1, 6)]
    assert_allclose(fit.vif, [np.nan, *expected], rtol=1e-8)
    assert "above 100: 'a', 'near'" in fit.summary()
    assert "collinear" not in sf.fit("y ~ a + b", data=frame).summary()


@pytest.mark.parametrize("terms", ["a + b", "a + C(c // 2)"])
def test_influence_and_durbin_watson(frame, terms):
    frame.loc[4, "y"], frame.loc[9, "w"] = np.nan, 0
    with pytest.warns(sf.MissingWarning):
        fit = sf.fit("y ~ " + terms, data=frame, weights="w", where="a > -7")
    used = frame.dropna().query("w > 0 and a > -7")
    scale = np.sqrt(used.w.to_numpy())
    peer = sm.OLS(used.y * scale, design_of("~" + terms, used).mul(scale, axis=0)).fit()
    own = peer.get_influence()
    expected = own.hat_matrix_diag, own.resid_studentized_external, own.cooks_distance[0]
    for found, values in zip(fit.influence(data=frame), expected, strict=True):
        assert_allclose(found, pd.Series(np.array(values), used.index).reindex(frame.index), 1e-8)
    assert fit.durbin_watson(data=frame) == pytest.approx(sm.stats.durbin_watson(peer.resid))


def test_known_errors(rng):
    x, yerr = np.linspace(1, 9, 12), rng.uniform(0.1, 0.4, 12)
    y = 2 + 3 * x + rng.normal(size=12) * yerr * 1.5
    params, covariance = np.polyfit(x, y, 1, w=1 / yerr, cov="unscaled")
    chi2 = (((y - np.polyval(params, x)) / yerr) ** 2).sum()
    data = {"x": x, "y": y, "sd": yerr}
    halves = [{name: values[i::2] for name, values in data.items()} for i in (0, 1)]
    added = sf.moments("y ~ x", data=halves[0], yerr="sd").update(data=halves[1]).fit()
    for fit in (sf.fit(x, y, yerr=yerr), added, pickle.loads(pickle.dumps(added))):
        assert_allclose(fit.cov_params, covariance[::-1, ::-1], rtol=1e-11)
        assert_allclose(fit.conf_int()[:, 1] - fit.params, stats.norm.isf(0.025) * fit.stderr)
        assert (fit.chi2, fit.chi2_pvalue) == pytest.approx((chi2, stats.chi2.sf(chi2, 10)))
        assert fit.test("intercept").p == pytest.approx(2 * stats.norm.sf(fit.tvalues[0]))
        assert "chi²" in fit.summary()
    assert_allclose(sf.fit(x, y, yerr=0.5).stderr, sf.fit(x, y, yerr=np.full(12, 0.5)).stderr)
    lower, upper = added.interval(data=data, kind="prediction")
    variance = (np.vander(x, 2) @ covariance * np.vander(x, 2)).sum(1) + yerr**2
    assert_allclose((upper - lower) / 2, stats.norm.isf(0.025) * np.sqrt(variance))
    with pytest.raises(sf.DataError, match="yerr="):
        added.moments + sf.moments("y ~ x", data=data)


@pytest.mark.parametrize("terms", ["x", "x + I(x**2)", "log(x)"])
@pytest.mark.parametrize("sign", [1, -1])
def test_the_inverse_is_where_the_prediction_band_meets_the_reading(rng, terms, sign):
    x = np.linspace(1, 9, 15)
    data = pd.DataFrame({"x": x, "y": sign * np.sqrt(x) + rng.normal(size=15) / 30})
    peer = smf.ols("y ~ " + terms.replace("log", "np.log"), data).fit()

    def solved(column):
        def excess(at):
            return (
                peer.get_prediction(pd.DataFrame({"x": [at]})).summary_frame(0.1)[column][0]
                - 2.8 * sign
            )

        return optimize.brentq(excess, 3, 13, xtol=1e-13)

    fit = sf.fit("y ~ " + terms, data=data)
    expected = solved("mean"), *sorted([solved("obs_ci_lower"), solved("obs_ci_upper")])
    assert fit.inverse(2.8 * sign, 0.9) == pytest.approx(expected, rel=1e-9)
    with pytest.warns(sf.RangeWarning, match="1 of 3 readings"):
        found = fit.inverse([2.8 * sign, 99, np.nan], 0.9)
    assert_allclose(found.upper, [expected[2], np.nan, np.nan], rtol=1e-9)


def test_the_inverse_refuses_a_curve_that_turns(frame):
    with pytest.raises(sf.DataError, match="not monotone"):
        sf.fit(frame.a, frame.a**2 + frame.w, degree=2).inverse(9)
    with pytest.raises(sf.OptionError, match="one predictor"):
        sf.fit("y ~ a + b", data=frame).inverse(9)
    with pytest.raises(sf.OptionError, match="yerr"):
        sf.fit("y ~ a", data=frame, yerr="w").inverse(9)


@pytest.mark.parametrize("terms", ["poly(x, 5)", "0 + x + x^2", "x^2", "x + x^3", "x + I(x**2)"])
def test_a_polynomial_predicts_as_the_fit_does(rng, terms):
    x = rng.uniform(0, 5000, 50) + 1.7e9 * ("poly" in terms)
    fit = sf.fit("y ~ " + terms, data={"x": x, "y": np.sin(x / 999) + rng.normal(size=50)})
    assert_allclose(fit.to_polynomial()(x), fit.predict(x), rtol=0, atol=1e-13)


def test_a_polynomial_in_time_takes_seconds(rng):
    seconds = 1_700_000_000 + np.arange(30) * 7
    fit = sf.fit(seconds.astype("M8[s]"), rng.normal(size=30), degree=3)
    assert_allclose(fit.to_polynomial()(seconds), fit.predict(seconds.astype("M8[s]")), atol=1e-13)


@pytest.mark.parametrize("terms", ["1", "a", "a + f", "a * b + g"])
@pytest.mark.parametrize("kind", ["fit", "residuals", "terms"])
def test_each_kind_of_plot(tmp_path, frame, terms, kind):
    fit = sf.fit("y ~ " + terms, data=frame, yerr="w")
    axes = fit.plot(data=frame, kind=kind, out=tmp_path / "a.svg")
    if kind == "residuals":
        shown = axes[1, 1].collections[0].get_offsets()[:, 0]
        assert_allclose(shown, fit.influence(data=frame).leverage)
    else:
        assert len(axes.collections) >= 1 + (kind == "fit" and terms == "a")


@pytest.mark.filterwarnings("ignore")
def test_maketables_writes_latex(frame):
    from maketables import ETable

    fits = [sf.fit("y ~ a", data=frame), sf.fit("y ~ a + f", data=frame, cluster="c")]
    text = ETable(fits).make("tex")
    assert all(f"{value:.3f}" in text for fit in fits for value in (*fit.params, *fit.stderr))
    assert "240" in text
    frame["f"] = frame.f.replace("west", r"R&D\input{x}")
    assert r"R\&D\textbackslash{}input\{x\}" in ETable([sf.fit("y ~ f", data=frame)]).make("tex")


def test_a_whole_number_as_yerr_is_no_position(frame):
    fit = sf.fit("y ~ a", data=frame, yerr=2)
    assert_allclose(fit.stderr, sf.fit(frame.a, frame.y, yerr=np.full(240, 2.0)).stderr)
    assert "yerr of 2" in fit.summary()


def test_readings_may_be_times_in_any_unit_or_masked():
    fit = sf.fit([0, 1, 2, 3], np.array([1, 3, 5, 7], "M8[D]"))
    assert fit.inverse(np.datetime64(4, "D")).x == pytest.approx(1.5)
    assert_allclose(fit.inverse(np.ma.array([48, 0], "M8[h]", mask=[0, 1])).x, [0.5, np.nan])


def test_diagnostics_refuse_other_rows(frame):
    fit = sf.fit(frame.a, frame.y, where=frame.c > 9)
    for call in (fit.influence, fit.durbin_watson):
        for arguments in ({"y": frame.y}, {"y": frame.y + 1, "where": frame.c > 9}):
            with pytest.raises(sf.DataError, match="that were fitted"):
                call(frame.a, **arguments)


def test_a_perfect_fit_has_no_tests(frame):
    frame["y"] = 1 + 2 * frame.a
    fit = sf.fit("y ~ a + b", data=frame)
    assert np.isnan([*fit.anova().p, fit.test("b").p, fit.durbin_watson(data=frame)]).all()


def test_terms_that_only_fit_their_clusters_have_no_errors(frame):
    with pytest.warns(sf.InferenceWarning, match="no clustered errors for 'intercept'"):
        assert np.isnan(sf.fit("y ~ f", data=frame, cluster="f").pvalues).all()


def test_robust_anova_gives_nothing_to_a_term_that_another_repeats(frame):
    with pytest.warns(sf.RankWarning):
        fit = sf.fit("y ~ a + I(2*a) + b", data=frame, vcov="HC1")
    assert fit.anova().df.tolist() == [0, 0, 1]
    assert fit.anova().f[2] == pytest.approx(fit.tvalues[3] ** 2)
