"""Formulas give formulaic's terms, R's answers and the exact solution of their design."""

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
from exact import ExactFit, assert_relative, root
from formulas import design_of, exact_fit, random_formula, table
from numpy.testing import assert_allclose, assert_array_equal
from sigmafit import _core


@pytest.fixture
def frame(rng):
    return table(rng)


@pytest.mark.parametrize("number", [0, 1, 2, 3, 4, 13])
@pytest.mark.filterwarnings("ignore::sigmafit.MissingWarning")
def test_the_answers_of_r(public_data, number):
    case = json.loads((public_data / "models" / "expected.json").read_text())[number]
    options = {name: value for name, value in case["options"].items() if name != "vcov"}
    path = public_data / "models" / case["file"]
    for data in (path, pd.read_csv(path)):
        fit = sf.fit(case["formula"], data=data, **options)
        assert (fit.n, fit.rss, fit.r2) == pytest.approx([case[k] for k in ("n", "rss", "r2")])
        if "terms" in case:
            assert sorted(fit.terms) == sorted(case["terms"])
            found = fit.to_frame().loc[case["terms"]]
            assert_allclose(found.estimate, case["params"], rtol=1e-9)
            if "vcov" not in case["options"]:
                assert_allclose(found.stderr, case["stderr"], rtol=1e-9)


@pytest.mark.parametrize("seed", range(60))
def test_random_formulas_give_the_exact_solution_of_formulaics_design(seed):
    rng = np.random.default_rng(seed)
    frame, formula = table(rng), random_formula(rng)
    weights = "w" if seed % 2 else None
    design = design_of(formula, frame)
    exact = exact_fit(design, frame.y, weights and frame.w.to_numpy())
    fit = sf.fit(formula, data=frame, weights=weights)
    assert fit.terms == tuple(design.columns), formula
    assert exact.digits(fit.params) >= 13, formula
    assert abs(Fraction(fit.rss) - exact.rss) <= exact.rss_allowance()
    assert_relative(fit.stderr, exact.stderr(), 1e-11)
    fitted = exact.predict(design.to_numpy()[:, exact.intercept :])
    assert_allclose(fit.predict(data=frame), np.array(fitted, float), rtol=0, atol=1e-12)

    # Sorted, so that the parts see different levels.
    cuts = np.sort(rng.integers(1, len(frame), 3))
    parts = np.split(frame.sort_values(["f", "k"]).index.to_numpy(), cuts)
    sums = sum(sf.moments(formula, data=frame.loc[p], weights=weights) for p in parts if len(p))
    added = sums.fit(formula)
    assert added.terms == fit.terms
    assert exact.digits(added.params) >= 13, formula


def test_threads_and_kernels_do_not_change_the_answer(rng, kernel):
    frame = table(rng, 150_000)
    formula = "y ~ a*f + log(b) + g:C(k) + C(c)"
    fits = [sf.fit(formula, data=frame, weights="w", threads=t) for t in (1, 2, 5)]
    assert fits[0].moments == fits[1].moments == fits[2].moments
    design = design_of(formula.replace("log", "np.log"), frame)
    assert_allclose(
        fits[0].params, sf.fit(design.iloc[:, 1:], frame.y, weights=frame.w).params, atol=1e-10
    )


@pytest.mark.filterwarnings("ignore::sigmafit.RankWarning")
@pytest.mark.parametrize("ridge", [0, 0.5])
@pytest.mark.parametrize(
    "terms",
    [
        "a + C(c)",
        "C(c) + a + f",
        "0 + C(c) + a",
        "0 + a + f + C(c)",
        "f*a + C(c) + b^2",
        "c + C(c)",
        "C(c) + c + a",
        "C(c // 10) + C(c) + a",
        "C(c) + C(c // 10) + a",
        "I(0*a) + C(c)",
    ],
)
def test_eliminating_a_large_factor_changes_nothing(monkeypatch, frame, terms, ridge):
    def results():
        fit = sf.fit("y ~ " + terms, data=frame, weights="w", ridge=ridge)
        parts = (fit.params, fit.stderr, fit.cov_params, fit.interval(data=frame), fit.r2, fit.rank)
        return np.concatenate(list(map(np.ravel, parts)))

    eliminated = results()
    monkeypatch.setattr(_core, "MANY_LEVELS", 10**6)
    assert_allclose(eliminated, results(), rtol=1e-10, atol=1e-12)


def test_a_cubic_in_time_stamps_beside_a_factor(rng):
    seconds = 1_700_000_000 + rng.integers(0, 5000, 90)
    site, y = np.resize(["a", "b", "c"], 90), rng.normal(size=90) + np.sin(seconds / 900)
    data = {"t": seconds.astype("M8[s]"), "site": site, "y": y}
    t = seconds.astype(object)
    x = np.column_stack([t, t**2, t**3, (site == "b") * 1, (site == "c") * 1])
    exact = ExactFit(x, y)
    found = sf.fit("y ~ poly(t, 3) + site", data=data).predict(data=data)
    errors = [abs(Fraction(a) - b) for a, b in zip(found, exact.predict(x), strict=True)]
    assert max(errors) < root(exact.tss / 90) / 10**13


def test_a_polynomial_formula_is_the_fit_of_degree(frame):
    fit = sf.fit("y ~ poly(b, 3)", data=frame)
    assert fit.terms == ("intercept", "b", "b^2", "b^3")
    assert_array_equal(fit.params, sf.fit(frame.b, frame.y, degree=3).params)


def test_a_spline_keeps_its_knots(frame):
    first, second = frame[:120], frame[120:]
    sums = sf.moments("y ~ ns(a, df=3) + f", data=first).update(data=second)
    low, one, two, high = np.quantile(first.a, [0, 1 / 3, 2 / 3, 1]).tolist()

    def piece(knot):  # the truncated power basis of Hastie, Tibshirani and Friedman, eq. 5.5
        return ((frame.a - knot).clip(0) ** 3 - (frame.a - high).clip(0) ** 3) / (high - knot)

    columns = [frame.a, piece(low) - piece(two), piece(one) - piece(two)]
    design = design_of("~ f", frame).assign(**dict(zip("pqr", columns, strict=True)))
    expected = design @ np.linalg.lstsq(design, frame.y)[0]
    assert_allclose(sums.fit().predict(data=frame), expected, atol=1e-10)
    with pytest.raises(sf.DataError, match="knots="):
        sums + sf.moments("y ~ ns(a, df=3) + f", data=second)
    with pytest.raises(sf.OptionError, match="knots="):
        sf.fit_rolling("y ~ ns(a, df=3)", data=frame, window=50)


HOLDERS = {
    "categories": lambda frame, _: frame.astype({"g": "category"}),
    "lists": lambda frame, _: frame.to_dict("list"),
    "polars": lambda frame, _: pl.from_pandas(frame),
    "lazy polars": lambda frame, _: pl.from_pandas(frame).lazy(),
    "arrow stream": lambda frame, _: pa.table(frame).to_reader(7),
    "dask": lambda frame, _: dd.from_pandas(frame, 5),
    "csv": lambda frame, path: frame.to_csv(path := path.with_suffix(".csv.gz")) or path,
    "parquet": lambda frame, path: frame.to_parquet(path := path.with_suffix(".parquet")) or path,
}


@pytest.mark.filterwarnings("ignore::sigmafit.MissingWarning")
@pytest.mark.parametrize("holder", HOLDERS)
def test_every_operation_takes_a_formula_and_a_condition(tmp_path, frame, holder):
    frame.loc[[3, 50], "f"], frame.loc[7, "a"] = None, np.nan
    formula, where = "y ~ a + sqrt(b) + f + C(k)", "c > 5 and (g == 'x' or w >= 1)"
    is_kept = (frame.c > 5) & ((frame.g == "x") | (frame.w >= 1))
    x = design_of("~ a + np.sqrt(b) + f + C(k)", frame).reindex(frame.index).iloc[:, 1:]
    x, y, g = x.to_numpy(), frame.y.to_numpy(), frame.g.to_numpy()

    def data():
        return {"data": HOLDERS[holder](frame, tmp_path / "a")}

    def same(found, expected):
        assert_allclose(found, expected, rtol=1e-9, atol=1e-11)

    fit, plain = sf.fit(formula, where=where, **data()), sf.fit(x[is_kept], y[is_kept])
    assert (fit.n, fit.n_dropped, fit.n_filtered) == (plain.n, plain.n_dropped, sum(~is_kept))
    same(fit.params, plain.params)
    same(fit.predict(**data()), plain.predict(x))
    same(fit.residuals(**data()), plain.residuals(x, y))
    same(fit.interval(**data()), plain.interval(x))
    same(fit.score(**data()), plain.score(x, y))
    same(fit.score(where=where, **data()), plain.score(x[is_kept], y[is_kept]))
    same(sf.fit(formula, where=is_kept.to_numpy(), **data()).params, plain.params)
    half = sf.moments(formula, where=where, data=frame)
    same(half.update(**data()).fit().rss, 2 * plain.rss)
    groups = sf.fit_groups(formula, by="g", where=where, **data())
    expected = sf.fit_groups(x[is_kept], y[is_kept], by=g[is_kept])
    assert groups.terms == fit.terms
    same(groups.params, expected.params)
    same(groups.predict(**data()), expected.predict(x, by=g))
    windows = sf.fit_rolling(formula, where=where, window=90, min_rows=50, **data())
    same(windows.params, sf.fit_rolling(x, y, weights=is_kept, window=90, min_rows=50).params)
    ridges = [0, 0.1, 100]
    same(
        sf.select(formula, ridges=ridges, **data()).validation_mse,
        sf.select(x, y, degrees=[1], ridges=ridges).validation_mse,
    )


def test_several_targets_each_get_their_own_fit(frame):
    frame["z"] = frame.b.where(frame.c > 8)
    with pytest.warns(sf.MissingWarning):
        both = sf.fit("y + z ~ a * f", data=frame)
    assert_allclose(both.params[0], sf.fit("y ~ a * f", data=frame).params, rtol=1e-13)
    assert_allclose(both.params[1], sf.fit("z ~ a * f", data=frame.dropna()).params, rtol=1e-12)
    assert both.to_frame().loc["z", "a"].estimate == both.term("a").estimate[1]


@pytest.mark.parametrize(
    "part", ["y ~ a + f", "y ~ 0 + f", "y ~ g", "y ~ 1", "y ~ f:a", "y ~ . - g"]
)
def test_sums_serve_smaller_models(frame, part):
    fit = sf.moments("y ~ a * f + g", data=frame).fit(part)
    direct = sf.fit(part.replace(".", "a * f + g"), data=frame)
    assert fit.terms == direct.terms
    assert_allclose(fit.stderr, direct.stderr, rtol=1e-12)
    assert_allclose(fit.predict(data=frame), direct.predict(data=frame), atol=1e-12)
    assert_array_equal(pickle.loads(pickle.dumps(fit)).params, fit.params)


@pytest.mark.parametrize("part", ["y ~ b", "y ~ a^2", "y ~ a:g", "a ~ y"])
def test_sums_refuse_what_they_lack(frame, part):
    with pytest.raises(sf.OptionError, match="these sums"):
        sf.moments("y ~ a + f + g", data=frame).fit(part)


def test_terms_that_span_a_constant_centre_r2(frame):
    with_one, without = (sf.fit(f"y ~ {one} + f + a", data=frame) for one in "10")
    assert (without.r2, without.fvalue) == pytest.approx((with_one.r2, with_one.fvalue))


def test_a_dot_leaves_out_columns_with_other_roles(frame):
    fits = sf.fit_groups("log(b) ~ . - y - k", data=frame, weights="w", by="g")
    assert fits.terms == ("intercept", "a", "c", "f[T.north]", "f[T.west]")


def test_a_cell_without_rows_is_aliased(frame):
    with pytest.warns(sf.RankWarning):
        fit = sf.fit("y ~ f * g", data=frame, where="f != 'west' or g == 'x'")
    assert fit.aliased == ("f[T.west]:g[T.é y]",)


def test_a_member_without_the_base_level_still_predicts(frame):
    frame = frame[(frame.f != "East") | (frame.g == "x")]
    with pytest.warns(sf.RankWarning):
        fits = sf.fit_groups("y ~ a + f", by="g", data=frame)
    own = frame[frame.g != "x"]
    alone = sf.fit("y ~ a + f", data=own)
    assert_allclose(fits.params[1], [np.nan, alone.params[1], np.nan, np.nan])
    assert_allclose(fits[1].params, fits.params[1])
    assert_allclose(fits.predict(data=own), alone.predict(data=own))


def test_one_row_predicts_what_it_does_among_others(frame):
    fit = sf.fit("y ~ ns(b, df=3) + a:f + C(k)", data=frame)
    assert fit.predict(data=frame[17:18]).tolist() == fit.predict(data=frame)[17:18].tolist()
    with pytest.warns(sf.MissingWarning, match="'f'") as caught:
        values = fit.predict(data=frame[:3].assign(f=["south", "west", "up"]))
    assert (np.isnan(values).tolist(), len(caught)) == ([True, False, True], 1)
