"""Windows by group, by duration and under a half-life: each against its own rows and weights."""

import datetime as dt
import io
import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sigmafit as sf
from exact import ExactFit
from numpy.testing import assert_allclose, assert_array_equal
from sigmafit._cli import main

pytestmark = pytest.mark.filterwarnings(
    *(f"ignore::sigmafit.{kind}Warning" for kind in ("Missing", "Rank", "Range"))
)
SECOND = np.timedelta64(1, "s")


def panel(rng, rows, groups=3):
    """Times repeat, come in bursts, and now and then leave a long gap."""
    steps = rng.choice([0, 1, 2, 7, 40_000], rows, p=[0.3, 0.4, 0.2, 0.0995, 0.0005])
    steps[rows // 3 : rows // 3 + 600] = 0
    frame = pd.DataFrame(
        {
            "g": rng.choice(groups, rows, p=(p := rng.random(groups) + 0.1) / p.sum()),
            "t": np.datetime64("2024-01-01", "ns") + steps.cumsum() * SECOND,
            "a": rng.normal(size=rows) + 1e5,
            "b": rng.normal(size=rows),
            "w": rng.integers(0, 20, rows) / 4,
        }
    )
    frame["y"] = np.where(
        rng.random(rows) < 0.02, np.nan, frame.a - frame.b + rng.normal(size=rows)
    )
    return frame


def weights_at(frame, row, window=None, halflife=None):
    """The rows up to this one that are in its group, and their weights for age."""
    own = frame.iloc[: row + 1]
    own = own[own.g == own.g.iloc[-1]]
    span = halflife or window
    age = np.arange(len(own))[::-1]
    if isinstance(span, np.timedelta64):
        age, span = (own.t.iloc[-1] - own.t).to_numpy() / SECOND, span / SECOND
    return own, 0.5 ** (age / span) if halflife else age < ((window and span) or np.inf)


def check_rows(fits, frame, rows, reach, is_weighted=False, x=("a", "b"), digits=12, **model):
    checked = 0
    for row in rows:
        own, weights = weights_at(frame, row, **reach)
        weights = weights * own.y.notna().to_numpy() * (own.w.to_numpy() if is_weighted else 1.0)
        assert "halflife" in reach or fits.n[row] == np.count_nonzero(weights)
        kept = weights > weights.max() * 1e-40
        if np.count_nonzero(weights > weights.max() * 1e-3) < len(fits.terms) + 2:
            continue
        exact = ExactFit(
            own[list(x)].to_numpy()[kept], own.y.to_numpy()[kept], weights=weights[kept], **model
        )
        assert exact.digits(fits.params[row]) >= digits
        assert fits.rss[row] == pytest.approx(float(exact.rss), rel=1e-11)
        checked += 1
    assert checked >= len(rows) / 4


REACHES = [
    *({"window": size} for size in (9, 130, 700, None, 60 * SECOND, 900 * SECOND, 4000 * SECOND)),
    *({"halflife": size} for size in (1, 7.5, 60, 1e6, 30 * SECOND, 5000 * SECOND)),
]


@pytest.mark.parametrize("reach", REACHES, ids=str)
@pytest.mark.parametrize(
    ("is_weighted", "model"),
    [(False, {}), (True, {"ridge": 0.5}), (True, {"intercept": False}), (False, {"degree": 2})],
)
def test_each_window_is_the_fit_of_its_own_rows(kernel, rng, reach, is_weighted, model):
    frame = panel(rng, 5000)
    options = {"by": "g", "on": "t", "min_rows": 1, "weights": "w" if is_weighted else None}
    fits = sf.fit_rolling(["a", "b"], "y", data=frame, **options, **reach, **model)
    digits = 10 if "halflife" in reach else 13  # the two sides round the weights differently
    check_rows(
        fits, frame, [*rng.integers(0, 5000, 5), 4999], reach, is_weighted, digits=digits, **model
    )


@pytest.mark.parametrize("reach", [REACHES[k] for k in (0, 2, 6, 9, 11)], ids=str)
def test_windows_go_on_across_batches_on_any_number_of_threads(rng, reach):
    frame = panel(rng, 140_000, 7)
    options = {"data": frame, "by": "g", "on": "t", "min_rows": 1, **reach}
    fits = sf.fit_rolling(["a", "b"], "y", threads=3, **options)
    check_rows(fits, frame, [2**17 - 1, 2**17, 2**17 + 9, 139_999], reach, digits=10)
    assert_array_equal(fits.params, sf.fit_rolling(["a", "b"], "y", threads=1, **options).params)
    options["data"], text = frame[:70_000], io.BytesIO()
    assert sf.fit_rolling(["a", "b"], "y", out=text, **options) is None
    written = pd.read_csv(io.BytesIO(text.getvalue()))
    expected = fits.to_frame()[:70_000]
    assert list(written) == ["g", "t", *expected]
    assert_array_equal(written.g, frame.g[:70_000])
    assert_array_equal(pd.to_datetime(written.t, format="ISO8601"), frame.t[:70_000])
    assert_array_equal(written.n, expected.n)
    assert_allclose(written.b[expected.n > 9], expected.b[expected.n > 9], rtol=1e-9)


@pytest.mark.parametrize("reach", [{"window": 900 * SECOND}, {"halflife": 200}], ids=str)
def test_wide_windows_agree_with_single_fits(rng, reach):
    frame, names = panel(rng, 700, 2), [f"x{j}" for j in range(66)]
    frame[names] = rng.normal(size=(700, 66))
    fits = sf.fit_rolling(names, "y", data=frame, by="g", on="t", **reach)
    for row in (400, 650, 699):
        own, weights = weights_at(frame, row, **reach)
        alone = sf.fit(own[names], own.y, weights=weights * 1.0)
        assert_allclose(fits.params[row], alone.params, rtol=1e-9)
        assert fits.rss[row] == pytest.approx(alone.rss, rel=1e-9)


@pytest.mark.parametrize("degree", [1, 3])
@pytest.mark.parametrize("spike", [1e12, 1e300])
def test_a_spike_is_forgotten(kernel, rng, spike, degree):
    frame = panel(rng, 15_000, 1)
    frame.loc[100, "b"] = frame.loc[150, "y"] = spike
    fits = sf.fit_rolling("b", "y", data=frame, halflife=2, degree=degree)
    check_rows(fits, frame, [14_000, 14_999], {"halflife": 2}, x="b", digits=11, degree=degree)


@pytest.mark.parametrize(
    "reach", [{"window": 50 * SECOND}, {"halflife": 3}, {"halflife": 1e6}], ids=str
)
def test_time_stamps_as_predictors(rng, reach):
    seconds = rng.integers(1, 4, 200_000).cumsum()
    times = np.datetime64("2024-01-01", "ns") + seconds * SECOND
    assert_array_equal(sf.fit_rolling(times, 3 * seconds + 5, on=times, **reach).coef[1:], 3)


def test_a_window_holds_its_end_and_not_its_start():
    year, tick = np.timedelta64(365, "D"), np.timedelta64(1, "ns")
    start = np.datetime64("2001-01-01T00:00:00.000000001")
    times = np.array([start, start + year - tick, start + year, start + year])
    assert sf.fit_rolling([1, 2, 3, 4], [1, 2, 3, 5], on=times, window=year).n.tolist() == [
        1,
        2,
        2,
        3,
    ]


@pytest.mark.parametrize(
    "window",
    [
        "36h",
        "1d12h",
        "1.5 days",
        "2160min",
        "36H",
        pd.Timedelta("36h"),
        dt.timedelta(hours=36),
        np.timedelta64(36, "h"),
        pd.offsets.Hour(36),
    ],
)
@pytest.mark.parametrize(
    "holder",
    [
        np.array,
        pd.Categorical,
        pl.Series,
        pa.array,
        lambda t: t.tolist(),
        lambda t: t - t[0],
        lambda t: t - np.timedelta64(200_000, "D"),
    ],
)
def test_spellings_of_durations_and_times(window, holder):
    times = np.array(["2024-01-01", "2024-01-02", "2024-01-03", "2024-01-06"], "M8[D]")
    fits = sf.fit_rolling([1, 2, 3, 4], [1, 2, 3, 5], on=holder(times), window=window)
    assert fits.n.tolist() == [1, 2, 2, 1]


@pytest.mark.parametrize("reach", [REACHES[k] for k in (1, 3, 5, 9, 11)], ids=str)
def test_no_row_sees_a_later_one_nor_with_ahead_itself(rng, reach):
    frame = panel(rng, 3000)
    changed = frame.copy()
    changed.loc[2000, "y"], changed.loc[2001:, "a"] = 1e30, 7e9
    both = [
        sf.fit_rolling("y ~ a + b", data=d, by="g", on="t", min_rows=5, **reach)
        for d in (frame, changed)
    ]
    assert_array_equal(both[0].params[:2000], both[1].params[:2000])
    assert_array_equal(*(fits.predict(data=frame, ahead=1)[:2001] for fits in both))


@pytest.mark.parametrize("by", [None, "g"])
@pytest.mark.parametrize("ahead", [0, 1, 5])
def test_ahead_uses_an_earlier_fit_of_the_group(rng, by, ahead):
    frame = panel(rng, 2000).assign(a=lambda d: d.a - 1e5)
    fits = sf.fit_rolling("y ~ a + b", data=frame, by=by, window=40, min_rows=9)
    params = pd.DataFrame(fits.params).groupby(frame.g * bool(by)).shift(ahead)
    expected = params[0] + params[1] * frame.a + params[2] * frame.b
    for own in (fits, pickle.loads(pickle.dumps(fits))):
        assert_allclose(own.predict(data=frame, ahead=ahead), expected, rtol=1e-13)
        assert_allclose(own.residuals(data=frame, ahead=ahead), frame.y - expected, atol=1e-9)
    with pytest.raises(sf.DataError, match="another order"):
        fits.predict(data=frame[::-1])


def test_residuals_have_no_cancellation():
    x, y = np.array([0, 1, 2]), np.array([0, 1, 0]) + 2**60
    expected = [float(Fraction(k, 3)) for k in (-1, 2, -1)]
    assert sf.fit_groups(x, y, by=[0] * 3).residuals(x, y, by=[0] * 3).tolist() == expected
    assert sf.fit_batch(x, y[None]).residuals(x, y[None]).tolist() == [expected]
    assert sf.fit_rolling(x, y, window=3).residuals(x, y)[2] == expected[2]


def test_a_halflife_has_no_inference(rng):
    frame = panel(rng, 2000).set_index(np.arange(2000) * 2)
    fits = sf.fit_rolling("y ~ a", data=frame, halflife=20)
    for own in (fits, pickle.loads(pickle.dumps(fits))):
        for name in ("stderr", "pvalues", "sigma", "adj_r2", "fvalue", "aic"):
            assert np.isnan(getattr(own, name)).all()
        assert np.isfinite(own.r2[9:]).all()
        assert own.to_frame().index.equals(frame.index)


def test_rows_without_a_key_or_a_weight_keep_their_place():
    data = {
        "g": ["a", None, "a", "a", "a"],
        "t": np.array(["2024-01-01", "NaT", "NaT", "2024-01-02", "2023-01-01"], "M8[D]"),
        "x": [1, 2, 3, 4, 5],
        "y": [2, 9, 9, 8, 9],
    }
    with pytest.warns(sf.MissingWarning, match="1 rows whose key"):
        fits = sf.fit_rolling("y ~ x", data=data, by="g", on="t", window="5d", where="y < 9")
    assert fits.n.tolist() == [1, 0, 1, 2, 2]
    assert_array_equal(fits.coef[:, 0], [np.nan, np.nan, np.nan, 2, 2])


def test_types_that_a_later_file_shows(tmp_path):
    (tmp_path / "1.csv").write_text("x,y\n,1\n,2\n")
    (tmp_path / "2.csv").write_text("x,y\n2024-01-01,1\n2024-01-02,86401\n")
    assert sf.fit_rolling("x", "y", data=tmp_path / "*.csv", window=2).coef[-1] == [1]


DAYS = np.array(["2024-01-01", "2024-01-03", "2024-01-02", "2024-01-01"], "M8[D]")
SMALL = {
    "g": list("abab"),
    "t": DAYS,
    "gaps": np.append(DAYS[:2], [None] * 2).astype("M8[D]"),
    "x": [1, 2, 3, 4],
    "y": [1, 3, 2, 5],
}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"on": "t", "by": "g"}, r"row 3 \(of the group g = 'b'\): the time in 't' goes back"),
        ({"on": "t"}, "row 2: the time in 't' goes backwards"),
        ({"on": "gaps", "by": "g"}, r"row 2 \(of the group g = 'a'\): the time in 'gaps' is miss"),
        ({"on": "x"}, "on must hold dates"),
        ({"on": DAYS}, "on must name one column"),
        ({"window": "3d"}, "on= must give the times"),
        ({"halflife": "3d"}, "on= must give the times"),
        ({"window": 250, "halflife": 3}, "either window or halflife"),
        *(
            ({"on": "t", "window": month}, "no fixed length")
            for month in (
                "1mo",
                "3M",
                "1MS",
                "1y",
                np.timedelta64(1, "M"),
                pd.DateOffset(months=1),
                pd.offsets.MonthEnd(),
                pd.offsets.BDay(5),
            )
        ),
        *(
            ({"on": "t", "window": bad}, "or a duration such as")
            for bad in (
                "0d",
                "-1d",
                "250",
                "3 moons",
                np.timedelta64(3),
                np.timedelta64("NaT", "D"),
                dt.timedelta(-1),
            )
        ),
        *(({"halflife": bad}, "positive number") for bad in (0, -1, np.nan, np.inf, True)),
        ({"keep": "g"}, "needs out="),
    ],
)
def test_refusals(options, message):
    with pytest.raises(sf.Error, match=message):
        sf.fit_rolling("x", "y", data=SMALL, **options)


def test_the_command(tmp_path, capsys):
    file, out = tmp_path / "a.csv", tmp_path / "out.csv"
    file.write_text("k;day;x;y;z\n=a;31.01.2024;1;2;1\nb;01.01.2024;1;1;1\n=a;01.02.2024;2;5;1\n")
    options = ["--by", "k", "--on", "day", "--window", "2d"]
    assert not main(["rolling", str(file), "y ~ x", *options, "--keep", "x"])
    assert capsys.readouterr().out.splitlines() == [
        "k,day,x,n,intercept,x_,intercept_stderr,x_stderr,r2,sigma,mse",
        "'=a,31.01.2024,1,1,NaN,NaN,NaN,NaN,NaN,NaN,NaN",
        "b,01.01.2024,1,1,NaN,NaN,NaN,NaN,NaN,NaN,NaN",
        "'=a,01.02.2024,2,2,-1,3,NaN,NaN,1,NaN,0",
    ]
    assert not main(
        ["rolling", str(file), "y + z ~ x", "--halflife", "2.5", "--by", "k", "-o", str(out)]
    )
    assert pd.read_csv(out).loc[2, ["y_x", "z_x"]].tolist() == [3, 0]
    before = out.read_bytes()
    assert main(["rolling", str(file), "y ~ x", "--on", "day", "--expanding", "-o", str(out)])
    assert "row 1: the time in 'day' goes backwards" in capsys.readouterr().err
    assert out.read_bytes() == before


@pytest.mark.parametrize("formula", [None, "y ~ a * C(g) + b", "y ~ a + b | g + h"])
@pytest.mark.parametrize("factor", [1, 0.75, 2**-70])
def test_decayed_sums_are_those_of_smaller_weights(rng, formula, factor):
    frame = panel(rng, 900).assign(h=rng.integers(0, 9, 900))
    model = (formula,) if formula else (["a", "b"], "y")
    first, total = sf.moments(*model, data=frame[:500]), sf.Moments()
    before = pickle.dumps(first)
    total = pickle.loads(pickle.dumps(first.decayed(factor))) + sf.moments(*model, data=frame[500:])
    assert pickle.dumps(first) == before
    frame["w"] = np.where(frame.index < 500, factor, 1.0)
    for sums, rows in ((total, frame), (first.decayed(factor), frame[:500])):
        found, expected = sums.fit(), sf.fit(*model, data=rows, weights="w")
        for name in ("params", "stderr", "rss", "aic"):
            assert_allclose(getattr(found, name), getattr(expected, name), rtol=1e-9)


def test_sums_decay_for_ever():
    sums = sf.moments([0, 1, 2], [1, 3, 5])
    for _ in range(20):
        sums = pickle.loads(pickle.dumps(sums.decayed(1e-100)))
    assert_allclose(sums.fit().params, [1, 2], rtol=1e-15)
    assert sums.update([0, 1], [0, 7]).fit().coef == [7]
    for factor in (0, 1.5, np.nan, "a"):
        with pytest.raises(sf.OptionError, match="factor"):
            sums.decayed(factor)


def test_plots_of_groups(rng, tmp_path):
    frame = panel(rng, 3000).assign(many=np.arange(3000) % 60)
    few = sf.fit_groups("y ~ b", by="g", data=frame)
    ax = few.plot(data=frame, out=tmp_path / "a.png")
    for line, (intercept, slope) in zip(ax.lines, few.params, strict=True):
        assert_allclose(line.get_ydata(), intercept + slope * line.get_xdata())
    ax = few.plot(term="intercept", out=tmp_path / "a.png")
    assert_array_equal(ax.lines[0].get_xdata(), few.intercept)
    many = sf.fit_groups("y ~ a + b", by="many", data=frame)
    ax = many.plot(term="b", out=tmp_path / "a.png")
    assert_array_equal(ax.lines[0].get_ydata(), np.sort(many.coef[:, 1]))
    assert_array_equal(
        many.plot(out=tmp_path / "a.png").lines[0].get_ydata(), np.sort(many.coef[:, 0])
    )
    ax = sf.fit_groups("y ~ t", by="g", data=frame).plot(data=frame, out=tmp_path / "a.png")
    assert ax.lines[0].get_xdata().dtype.kind == "M"


def test_an_index_gives_keys_and_times(rng):
    frame = panel(rng, 300)[["g", "t", "a", "y"]]
    expected = sf.fit_rolling("y ~ a", data=frame, by="g", on="t", window="1m").params
    by_time = frame.set_index("t").rename_axis(None)
    for data, on in ((frame.set_index(["g", "t"]), "t"), (by_time, by_time.index)):
        fits = sf.fit_rolling("y ~ .", data=data, by="g", on=on, window="1m")
        assert_array_equal(fits.params, expected)
        assert fits.to_frame().index.equals(data.index)


@pytest.mark.parametrize(
    ("days", "message"),
    [
        (["2024-01-01", "2024-02-30", "2024-03-01"], "line 3.*2024-02-30"),
        (["01/02/2024", "02/02/2024", "03/02/2024"], "date_format"),
        (["20240101", "20240102", "20240103"], "date_format"),
    ],
)
def test_times_in_a_file_that_cannot_be_read(days, message):
    text = "day,x,y\n" + "".join(f"{day},{k},{k * k}\n" for k, day in enumerate(days))
    with pytest.raises(sf.DataError, match=message):
        sf.fit_rolling("y ~ x", data=io.BytesIO(text.encode()), on="day", window="3d")


def test_written_windows_of_a_formula_with_a_factor(rng):
    frame, text = panel(rng, 300), io.BytesIO()
    options = {"data": frame, "window": 30, "min_rows": 3, "where": "b > -1"}
    sf.fit_rolling("y ~ b + C(g)", out=text, **options)
    expected = sf.fit_rolling("y ~ b + C(g)", **options).to_frame()
    pd.testing.assert_frame_equal(pd.read_csv(io.BytesIO(text.getvalue())), expected, rtol=1e-12)
