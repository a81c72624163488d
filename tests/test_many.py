"""Groups, batches and windows: each member against exact arithmetic on its own rows."""

import io
from fractions import Fraction

import numpy as np
import pytest
import sigmafit as sf
from exact import ExactFit, assert_relative
from numpy.testing import assert_allclose, assert_array_equal

MODELS = [
    {},
    {"degree": 3},
    {"intercept": False},
    {"ridge": 0.5},
]
U, V = np.arange(5), np.array([1.0, 3, 2, 5, 4])


def check_member(fits, place, x, y, weights, model):
    kept = ~np.isnan(y) if weights is None else ~np.isnan(y) & (weights > 0)
    exact = ExactFit(x[kept], y[kept], weights=None if weights is None else weights[kept], **model)
    assert fits.n[place] == kept.sum()
    assert exact.digits(fits.params[place]) >= 13
    assert abs(Fraction(fits.rss[place]) - exact.rss) <= exact.rss_allowance()
    if "ridge" not in model:
        assert_relative(fits.stderr[place], exact.stderr(), 1e-12)
    return exact


def noisy(rng, shape, weighted):
    y = np.where(rng.random(shape) < 0.03, np.nan, rng.normal(size=shape))
    return y, rng.integers(0, 40, shape) * 2.5 if weighted else None


@pytest.mark.filterwarnings("ignore::sigmafit.MissingWarning")
@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("weighted", [False, True])
class TestEachMemberKeepsThePromise:
    def test_groups(self, kernel, rng, model, weighted):
        keys = rng.permutation(np.repeat(np.arange(19), [*range(12, 46, 2), 330, 700]))
        x = (rng.choice([0, 1.7e9], 19)[keys] + rng.uniform(0, 99, len(keys))) * 10.0 ** (
            keys % 5 - 2
        )
        y, weights = noisy(rng, len(keys), weighted)
        y *= 10.0 ** (keys - 9)
        fits = sf.fit_groups(x, y, by=keys * -7, weights=weights, **model)
        predicted = fits.predict(x, by=keys * -7)
        for place, key in enumerate(fits.keys):
            rows = keys * -7 == key
            exact = check_member(
                fits, place, x[rows], y[rows], weights[rows] if weighted else None, model
            )
            assert_allclose(
                predicted[rows][:3], np.array(exact.predict(x[rows][:3]), float), rtol=1e-10
            )
            assert_array_equal(fits[place].params, fits.params[place])

    @pytest.mark.parametrize(
        ("shape", "n"), [("shared", 21), ("own", 45), ("wide", 37), ("own", 400)]
    )
    def test_batches(self, kernel, rng, model, weighted, shape, n):
        x = 1e4 + rng.normal(size={"shared": n, "own": (11, n), "wide": (11, n, 2)}[shape])
        y, weights = noisy(rng, (11, n), weighted)
        y = np.nan_to_num(y) if shape == "shared" else y
        fits = sf.fit_batch(x, y, weights=weights, **model)
        for b in (0, 7, 10):
            own = x if shape == "shared" else x[b]
            exact = check_member(fits, b, own, y[b], weights[b] if weighted else None, model)
            assert_allclose(
                fits.predict(x)[b, :3], np.array(exact.predict(own[:3]), float), rtol=1e-10
            )

    @pytest.mark.filterwarnings("ignore::sigmafit.RankWarning")
    @pytest.mark.parametrize("window", [17, 128, 200, 530, None])
    def test_windows(self, kernel, rng, model, weighted, window):
        x = 1_700_000_000 + np.cumsum(rng.integers(1, 9, 2200))
        y, weights = noisy(rng, 2200, weighted)
        y[300] = 1e12
        fits = sf.fit_rolling(x, y, window=window, min_rows=9, weights=weights, **model)
        for end in (16, 127, 128, 529, 300 + (window or 1), 2048, 2199):
            rows = slice(max(end + 1 - (window or 9999), 0), end + 1)
            exact = check_member(
                fits, end, x[rows], y[rows], weights[rows] if weighted else None, model
            )
        assert_allclose(fits.predict(x)[-1], float(exact.predict(x[-1:])[0]), rtol=1e-10)


@pytest.mark.filterwarnings("ignore::sigmafit.MissingWarning", "ignore::sigmafit.RankWarning")
@pytest.mark.parametrize("window", [1, 2, 127, 129, 255, 256, 257, 384, 900, 4999, 5000, 7000])
def test_every_window_holds_its_own_rows(rng, window):
    y = np.where(rng.random((5000, 2)) < 0.1, np.nan, rng.integers(0, 99, (5000, 2)))
    fits = sf.fit_rolling(np.arange(5000), y, window=window, min_rows=1, degree=0)
    for k in range(2):
        counts, sums = (
            np.convolve(v, np.ones(window))[:5000]
            for v in (~np.isnan(y[:, k]), np.nan_to_num(y[:, k]))
        )
        assert_array_equal(fits.n[:, k], counts)
        assert_array_equal(fits.n_dropped[:, k], np.minimum(np.arange(1, 5001), window) - counts)
        assert_allclose(
            fits.intercept[:, k], sums / np.where(counts > 0, counts, np.nan), rtol=1e-15
        )


@pytest.mark.parametrize("window", [9, 128, 300])
@pytest.mark.parametrize("spike", [1e12, 1e-80, 1e80])
@pytest.mark.parametrize("column", ["x", "y", "weights"])
def test_windows_around_a_spike(kernel, rng, window, spike, column):
    data = {name: rng.uniform(1, 2, 900) for name in ("x", "y", "weights")}
    # Runs of windows start at these rows, and take their frames from them.
    row = 3 * min(window, 128)
    data[column][row] *= spike if column != "weights" else spike**0.2
    fits = sf.fit_rolling(**data, window=window)
    for end in (row, row + 1, row + window - 1, row + window):
        rows = slice(end + 1 - window, end + 1)
        exact = check_member(fits, end, *(values[rows] for values in data.values()), {})
        likelihood = window * (np.log(2 * np.pi * float(exact.rss) / window) + 1)
        assert_allclose(
            fits.aic[end], likelihood - np.log(data["weights"][rows]).sum() + 4, rtol=1e-9
        )


def test_progress_counts_series_and_windows(capsys):
    sf.fit_batch(U, [V, V], progress=True)
    assert "2.00/2.00" in capsys.readouterr().err
    sf.fit_rolling(U, V, window=3, progress=True)
    assert "5.00/5.00" in capsys.readouterr().err


def test_windows_wait_for_their_rows():
    assert_array_equal(sf.fit_rolling(U, V, window=3).coef[:, 0], [np.nan, np.nan, 0.5, 1, 1])
    assert_array_equal(sf.fit_rolling(U, V, window=None).coef[[0, 1, 4], 0], [np.nan, 2, 0.8])
    file = io.BytesIO(
        b"t,y\n" + b"".join(b"2024-01-0%d,%d\n" % row for row in zip(U + 1, V, strict=True))
    )
    assert sf.fit_rolling(data=file, window=5).coef[-1, 0] == pytest.approx(0.8 / 86400, rel=1e-15)


def test_a_degenerate_member_does_not_stop_the_others(kernel):
    with pytest.warns(sf.RankWarning, match="1 of 3 groups") as caught:
        fits = sf.fit_groups([*U, 7, *U], [*V, 9, *-V], by=["a"] * 5 + ["b"] + ["c"] * 5)
    assert len(caught) == 1
    assert_array_equal(fits.params, [[1.4, 0.8], [9, np.nan], [-1.4, -0.8]])
    assert (fits.get("c").pvalues[1], fits.get("z")) == (pytest.approx(0.1040880387), None)
    assert_array_equal(
        fits.predict([1, 1, 1, np.nan], by=["a", "z", None, "b"]), [2.2, np.nan, np.nan, np.nan]
    )
    assert fits.to_frame()[["key", "n", "x"]].iloc[2].tolist() == ["c", 5, -0.8]
    with pytest.warns(sf.MissingWarning), pytest.warns(sf.RankWarning, match="1 of 2 series"):
        assert_array_equal(sf.fit_batch(U, [V, V * np.nan]).params, [[1.4, 0.8], [np.nan, np.nan]])


@pytest.mark.parametrize(
    "pair",
    [
        [2**63 - 2, 2**63 - 1],
        np.array([5, 2**64 - 1], "u8"),
        [-0.0, 3.0],
        [False, True],
        ["", "日本"],
        np.array(["2024-01-31", "2024-02-01"], "M8[D]"),
    ],
)
def test_kinds_of_keys(pair):
    by = np.tile(np.array(pair)[::-1], 5)
    fits = sf.fit_groups(U.repeat(2), V.repeat(2) * np.tile([1, 2], 5), by=by)
    assert_array_equal(fits.keys, pair)
    assert fits.coef.tolist() == [[1.6], [0.8]]
    assert fits.get(pair[1]).coef[0] == 0.8


@pytest.mark.parametrize(
    "keys", [np.arange(60_000) // 50, np.arange(60_000) // 40 % 7, np.arange(60_000) // 9000]
)
def test_keys_that_come_in_runs(kernel, rng, keys):
    x = rng.integers(0, 9999, len(keys))
    for by in (keys, np.char.zfill(keys.astype(str), 4)):
        fits = sf.fit_groups(x, keys * x + 1, by=by)
        assert_array_equal(fits.coef[:, 0], np.unique(keys))
        assert_array_equal(fits.n, np.bincount(keys))


def test_keys_in_files():
    def fits_of(*keys, by="k"):
        rows = (f"{key},{u},{v}\n" for u, v in zip(U, V, strict=True) for key in keys)
        return sf.fit_groups(by=by, data=io.BytesIO(("k,x,y\n" + "".join(rows)).encode("cp1252")))

    assert fits_of("4", "04", '"a ""b"""', "Zürich").keys.tolist() == ["04", "4", "Zürich", 'a "b"']
    numbered = fits_of("10", "9")
    assert numbered.keys.tolist() == [9, 10]
    assert numbered.predict([0], by=[10]).tolist() == [numbered.get("9").intercept] == [1.4]
    assert fits_of("31.01.2024", "1.2.2024").get("2024-02-01").n == 5


def test_several_key_columns():
    data = {
        "a": ["p", "q", "p"] * 5,
        "b": [2, 1, 1] * 5,
        "x": U.repeat(3),
        "y": V.repeat(3) + [0, 1, 2] * 5,
    }
    fits = sf.fit_groups("x", "y", by=["a", "b"], data=data)
    assert fits.keys.tolist() == [("p", 1), ("p", 2), ("q", 1)]
    assert fits.get(("q", 1)).intercept == 2.4
    assert fits.predict(data=data)[:3].tolist() == [1.4, 2.4, 3.4]


@pytest.mark.parametrize("groups", [7, 30_000])
def test_many_rounds_give_the_same_bits_for_any_thread_count(rng, groups):
    keys = rng.integers(groups, size=4_500_000)
    x = rng.integers(0, 9999, len(keys)).astype(float)
    y = np.column_stack([keys * x + 1, rng.normal(size=len(keys))])
    results = [sf.fit_groups(x, y, by=keys, threads=threads) for threads in (1, 3)]
    assert_array_equal(results[0].params, results[1].params)
    assert_array_equal(results[0].coef[:, 0, 0], np.arange(groups))
    assert_array_equal(results[0].n[:, 1], np.bincount(keys))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sf.fit_groups(U, V, by=[1, 2]), "number of rows"),
        (lambda: sf.fit_groups(U, V, by=["a", "a", 1, 1, 1]), "all text, all numbers"),
        (lambda: sf.fit_groups([], [], by=[]), "no usable rows"),
        (lambda: sf.fit_batch(U[:4], [V, V]), r"x must have the shape \(5,\) or \(2, 5\)"),
        (lambda: sf.fit_batch(U, V), "y must have the shape"),
        (lambda: sf.fit_batch(U, [V, V + np.inf]), "series 1, row 0, column 'y': inf"),
        (lambda: sf.fit_rolling(U, V, window=0), "window must be"),
        (lambda: sf.fit_rolling(U, V, window=3, min_rows=4), "min_rows must be"),
        (lambda: sf.fit_rolling(U, [1, 2, np.inf, 4, 5], window=3), "row 2, column 'y': inf"),
    ],
)
def test_bad_requests(call, message):
    with pytest.raises(sf.Error, match=message):
        call()


@pytest.mark.filterwarnings("ignore::sigmafit.RankWarning")
@pytest.mark.parametrize("groups", [40, 300, 5000])
def test_groups_of_very_different_sizes(rng, kernel, groups):
    keys = (groups * rng.random(70_000) ** 4).astype(int)
    x = rng.normal(1e6, 1, len(keys))
    y = keys * x + rng.normal(size=len(keys))
    y[::97] = np.nan
    with pytest.warns(sf.MissingWarning):
        fits = sf.fit_groups(x, y, by=keys)
    assert_array_equal(fits.n, np.bincount(keys, ~np.isnan(y))[np.unique(keys)])
    for place in np.flatnonzero((fits.n > 3) & (fits.n < 2000))[:: groups // 8]:
        rows = keys == fits.keys[place]
        check_member(fits, place, x[rows], y[rows], None, {})
