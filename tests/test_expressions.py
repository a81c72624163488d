"""Expressions, conditions, and the refusal of whatever is not one."""

import contextlib
import io
import math
import pickle

import mpmath
import numpy as np
import pandas as pd
import pytest
import sigmafit as sf
from numpy.testing import assert_allclose, assert_array_equal

DATA = {"x": [1.0, 2, 3, 5], "town": list("abab"), "y": [2.0, 3, 7, 6]}


def values_of(expression, data):
    """The mean of one row is its value."""
    return sf.fit_rolling(f"{expression} ~ 1", data=data, window=1).intercept


@pytest.mark.parametrize(
    ("name", "true", "least", "greatest"),
    [
        ("log", mpmath.log, 1e-320, 1e300),
        ("log", mpmath.log, 0.5, 2),
        ("log2", lambda x: mpmath.log(x, 2), 0.01, 100),
        ("log10", mpmath.log10, 0.01, 100),
        ("log1p", mpmath.log1p, 1e-20, 1e3),
        ("log1p", mpmath.log1p, -1e-20, -0.999),
        ("exp", mpmath.exp, 1e-5, 600),
        ("exp", mpmath.exp, -1e-5, -600),
        ("sqrt", mpmath.sqrt, 1e-300, 1e300),
        ("sin", mpmath.sin, 1e-9, 1e18),
        ("cos", mpmath.cos, -1e-3, -1e5),
    ],
)
def test_functions_are_within_two_units_in_the_last_place(kernel, name, true, least, greatest):
    x = np.geomspace(least, greatest, 700)
    found = values_of(f"{name}(x)", {"x": x})
    with mpmath.workprec(200):
        for argument, value in zip(x.tolist(), found.tolist(), strict=True):
            assert abs(value - true(mpmath.mpf(argument))) <= 2 * math.ulp(value), argument


@pytest.mark.parametrize(
    "text",
    [
        "-x ** 2 + 3 * z / x",
        "2 ** x - x ** -1.5 + x ** 7",
        "z // 3 + z % 3 + z % -x",
        "(1 < x <= 3) + 2 * (z != 4) + 4 * (not z > 0)",
        "(x > 2 and z < 0 or x == 1) + 2 * (z in (4, -7)) + 4 * (x not in [0.5, 2])",
        "abs(z) + minimum(x, z) * maximum(x, 2) + pi",
    ],
)
def test_expressions_mean_what_they_do_in_python(text):
    data = {"x": [0.5, 1, 2, 3, 4.25], "z": [4, -7, 0, -2.5, 9]}
    names = {"minimum": min, "maximum": max, "pi": math.pi}
    expected = [eval(text, names | {"x": x, "z": z}) for x, z in zip(*data.values(), strict=True)]
    assert_allclose(values_of(f"I({text.replace('**', '^')})", data), expected, rtol=1e-15)


def test_the_parts_of_a_time(rng):
    t = pd.Series(pd.to_datetime(rng.integers(-(4 * 10**9), 6 * 10**9, 500), unit="s"))
    parts = {"year": t.dt.year, "month": t.dt.month, "weekday": t.dt.day_of_week, "hour": t.dt.hour}
    for part, expected in parts.items():
        assert_array_equal(values_of(f"{part}(t)", {"t": t}), expected)
    days = (t - pd.Timestamp(0)).dt.total_seconds() / 86400
    slopes = [sf.fit(f"d ~ {u}(t)", data={"t": t, "d": days}).params for u in ("days", "years")]
    assert_allclose(slopes, [[0, 1], [-1970 * 365.2425, 365.2425]], rtol=1e-14, atol=1e-10)
    with pytest.raises(sf.DataError, match="another clock"):
        sf.fit("d ~ hour(t)", data={"t": t.dt.tz_localize("Etc/GMT-9"), "d": days})


def test_a_quoted_date_is_on_the_columns_clock():
    t = pd.date_range("2024-01-01", periods=48, freq="h", tz="Asia/Tokyo")
    data = {"t": t, "x": np.arange(48), "y": np.arange(48) % 5}
    assert sf.fit("y ~ x", data=data, where="t >= '2024-01-02'").n == 24
    assert sf.fit("y ~ x", data=data, where="t >= '2024-01-02T00:00Z'").n == 15


def test_rejected_rows_may_hold_anything_and_undecided_ones_are_missing():
    text = b"ok,x,y\n1,1,2\n0,?,inf\n1,2,3\n0,-1,\n,4,4\n1,3,7\n0,0,1\n"
    with pytest.warns(sf.MissingWarning):
        fit = sf.fit("y ~ log(x)", data=io.BytesIO(text), where="ok == 1")
    assert (fit.n, fit.n_filtered, fit.n_dropped) == (3, 3, 1)
    with pytest.raises(sf.DataError, match="line 3"):
        sf.fit("y ~ x", data=io.BytesIO(text), where="ok < 2")


def test_a_condition_can_be_decided_without_all_its_values():
    data = DATA | {"a": [1, np.nan, np.nan, 1]}
    assert sf.fit("y ~ x", data=data, where="a > 0 or x > 0").n == 4
    assert sf.fit("y ~ x", data=data, where="a > 0 and x != 2 and x != 3").n_filtered == 2


def test_a_condition_is_reused_by_update_and_not_by_predict_or_score():
    fit = sf.fit("x", "y", data=DATA, where="x > 1")
    assert (fit.moments.update(data=DATA).n, fit.score(data=DATA).n) == (6, 4)
    assert np.isfinite(fit.predict(data=DATA)).all()
    assert sf.corr("x", "y", data=DATA, where="town == 'a'") == pytest.approx(1)


@pytest.mark.parametrize("term", ["log(x-2)", "sqrt(1-x)", "I(1/(x-2))", "exp(400*x)"])
def test_an_undefined_value_names_its_row_and_term(term):
    data = DATA | {"x": [1.0, 2, 3, 5] if "log" not in term else [3, 2, 4, 5]}
    with pytest.raises(sf.DataError) as caught:
        sf.fit(f"y ~ {term}", data=data)
    assert all(part in str(caught.value) for part in ("row 1", term, "where="))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x + + town", "x \\+ <here>\\+ town"),
        ("y ~ x town", "<here>town"),
        ("y ~ log(x", "never closed"),
        ("y ~ I(x +* 2)", "I\\(x \\+<here>\\*"),
        ("y ~ 2*x", "go in I\\(\\)"),
        ("y ~ twon", "did you mean 'town'"),
        ("y ~ lgo(x)", "did you mean log"),
        ("y ~ np.log(x)", "did you mean log"),
        ("y ~ I(x.real)", "attributes are not allowed"),
        ("y ~ I((x).real)", "not allowed"),
        ("y ~ I(x[0])", "not allowed"),
        ("y ~ I(__import__('os'))", "no function '__import__'"),
        ("y ~ I(lambda: 1)", "not (valid|allowed)"),
        ("y ~ I((x > 1) & (x < 3))", "`and` and `or`"),
        ("y ~ town^2", "no power"),
        ("y ~ log(town)", "'town'"),
        ("y ~ x^99", "from 1 to 20"),
        ("y ~ " + "(" * 999 + "x" + ")" * 999, "nested 50 deep"),
        ("y ~ I(" + "-" * 9999 + "x)", "nested|in a row"),
        ("y ~ " + "x + " * 10**5 + "x", "200,000 characters"),
        ("y ~ " + "*".join(f"I(x+{i})" for i in range(40)), "5,000 terms"),
    ],
    ids=lambda text: text[:24],
)
def test_what_is_refused(formula, message):
    with pytest.raises((sf.OptionError, sf.DataError), match=message):
        sf.fit(formula, data=DATA)


@pytest.mark.filterwarnings("ignore::sigmafit.RankWarning", "ignore::sigmafit.RangeWarning")
@pytest.mark.parametrize("seed", range(4))
def test_any_text_gives_a_fit_or_one_of_our_errors(seed):
    rng = np.random.default_rng(seed)
    marks = "x town y ( ) + - * : / ^ ** ~ 0 1 2 . , = == < ` ' \" [ ] { | \\ # % é ² 1e999"
    calls = "I( C( log( ns( poly( year( minimum( df= base= knots= in not and 'a' None if"
    words = [*marks.split(), *calls.split(), "\0", "\n", "\ud800", " ", ""]
    models = [
        "y ~ x * town + I( x ^ 2 )",
        "log( y ) ~ ns( x , df= 2 ) + C( town , base= 'a' )",
        "y ~ poly( x , 2 ) + I( town in [ 'a' ] and x < 2 )",
    ]
    fitted = 0
    for _ in range(1500):
        parts = models[rng.integers(3)].split()
        for _ in range(rng.integers(1, 4)):
            at = rng.integers(len(parts))
            parts[at : at + rng.integers(2)] = [words[rng.integers(len(words))]]
        text = " ".join(parts)
        with contextlib.suppress(sf.OptionError, sf.DataError):
            fitted += bool(sf.fit(text, data=DATA).terms)
        with contextlib.suppress(sf.OptionError, sf.DataError):
            sf.fit("x", "y", data=DATA, where=text.partition("~")[2].replace("+", "or"))
    assert fitted > 20


def test_an_undefined_value_does_not_matter_in_a_row_that_is_left_out():
    data = {"x": [0, 1, 2, 3, -1], "w": [0, 1, 1, 1, 1], "y": [1, 2, 3, 7, None]}
    with pytest.warns(sf.MissingWarning):
        fit = sf.fit("y ~ log(x)", data=data, weights="w")
    assert (fit.n, fit.n_dropped) == (3, 1)


@pytest.mark.parametrize("terms", ["pi", "log(pi)", "x + pi"])
def test_a_column_named_pi_is_needed_again(rng, terms):
    table = dict(zip(["x", "pi", "y"], rng.uniform(1, 2, (3, 30)), strict=True))
    fit = pickle.loads(pickle.dumps(sf.fit(f"y ~ {terms}", data=table)))
    renamed = {"x": table["x"], "e": table["pi"], "y": table["y"]}
    expected = sf.fit(f"y ~ {terms.replace('pi', 'e')}", data=renamed).predict(data=renamed)
    assert fit.predict(data=table).tolist() == expected.tolist()
    with pytest.raises(sf.DataError, match="no column 'pi'"):
        fit.predict(data=renamed)
    assert sf.fit("pi ~ .", data=table).terms == ("intercept", "x", "y")


def test_the_constant_pi_stays_one_beside_a_new_column_of_that_name():
    table = {"x": [0.5, 1.5, 2.5, 0.5], "y": [1, -1, 1, 1]}
    fit = sf.fit("y ~ sin(pi * x)", data=table)
    assert fit.predict(data=table | {"pi": [0] * 4}) == pytest.approx(table["y"])


def test_text_in_a_column_named_pi_and_negative_durations_compare():
    table = {"pi": list("aabb"), "t": np.array([-100, -80, -40, 20], "m8[m]"), "y": [1, 2, 4, 3]}
    conditions = ["pi == 'a'", "t > '-1:30:00'", "t < '-0:30:00'"]
    assert [sf.fit("y ~ 1", data=table, where=where).n for where in conditions] == [2, 3, 3]


def test_a_term_is_found_however_its_power_is_spelt():
    fit = sf.fit("y ~ I(x**2)", data={"x": [0, 1, 2], "y": [0, 3, 12]})
    assert [fit.term(name).estimate for name in ("I(x ** 2)", "I(x^2)")] == [3, 3]
