"""A line per group from shuffled rows is summed in fixed point, unless there are weights."""

import pickle

import numpy as np
import pytest
import sigmafit as sf
from exact import ExactFit, assert_promise
from numpy.testing import assert_allclose, assert_array_equal

ROWS, GROUPS = 60_000, 25


def noise(rng):
    return rng.normal(size=ROWS)


def in_last_bits(rng, keys):
    return (1 + keys) * (1 + rng.integers(0, 4, ROWS) * 2.0**-44)


COLUMNS = {
    "noise": lambda rng, keys: noise(rng),
    "whole numbers": lambda rng, keys: rng.integers(-3, 4, ROWS).astype(float),
    "an offset": lambda rng, keys: 1.7e9 + noise(rng),
    "groups far apart": in_last_bits,
    "groups of unlike size": lambda rng, keys: noise(rng) * 10.0 ** (keys - 12),
    "just below a unit": lambda rng, keys: 16 - 2.0**-40 * rng.integers(1, 9, ROWS),
    "just above the least": lambda rng, keys: np.where(
        keys, rng.uniform(1, 2, ROWS) / 2**20, 15 * rng.random(ROWS)
    ),
    "growing": lambda rng, keys: noise(rng) * np.geomspace(1e-9, 1e9, ROWS),
    "partly beyond the range": lambda rng, keys: noise(rng) * np.geomspace(1e85, 1e95, ROWS),
    "tiny": lambda rng, keys: noise(rng) * 1e-89,
}


@pytest.mark.parametrize("name", COLUMNS)
def test_they_keep_the_promise(name, rng, kernel):
    keys = rng.integers(0, GROUPS, ROWS)
    x, y = COLUMNS[name](rng, keys), -COLUMNS[name](rng, keys)
    fits = sf.fit_groups(x, y, by=keys)
    general = sf.fit_groups(x, y, by=keys, weights=np.ones(ROWS))
    assert_array_equal(fits.n, np.bincount(keys))
    assert_allclose(fits.stderr, general.stderr, rtol=1e-13)
    for key in (0, 12, GROUPS - 1):
        assert_promise(fits.get(key), ExactFit(x[keys == key], y[keys == key]))


@pytest.mark.filterwarnings("ignore::sigmafit.MissingWarning")
@pytest.mark.parametrize(
    ("tick", "days"), [(10**6, 3000), (10**3, 200), (1, 1), (1, 3000), (10**6, 30_000)]
)
def test_large_integers_keep_their_low_words(tick, days, rng, kernel):
    """As time stamps in nanoseconds are. One group is within a few ticks of a round number."""
    keys, y = rng.integers(0, GROUPS, ROWS), noise(rng)
    x = 1_729_382_257 * 10**9 + tick * rng.integers(0, days * 86_400 * 10**9 // tick, ROWS)
    x[keys == 0] = 6 * 2**58 + tick * rng.integers(0, 9, np.sum(keys == 0))
    y[::50] = np.nan
    fits = sf.fit_groups(x, y, by=keys)
    for key in (0, 1):
        rows = (keys == key) & ~np.isnan(y)
        assert_promise(fits.get(key), ExactFit(x[rows], y[rows]))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_degenerate_groups_agree_with_the_general_way(rng, kernel):
    keys = rng.integers(0, GROUPS, ROWS).astype(float)
    x, y = noise(rng), noise(rng)
    x[keys == 0], y[keys == 1], y[keys == 2] = 0.1, 0.7, np.nan
    x[keys == 3] = rng.choice([0.0, -0.0], np.sum(keys == 3))
    y[keys == 4] = 3 * x[keys == 4].round()
    x[keys == 4] = x[keys == 4].round()
    keys[[100, 30_000, 50_000]] = 98, 99, 99
    x[::37], keys[5::41] = np.nan, np.nan
    fits = sf.fit_groups(x, y, by=keys)
    general = sf.fit_groups(x, y, by=keys, weights=np.ones(ROWS))
    for name in ("keys", "n", "n_dropped", "rank"):
        assert_array_equal(getattr(fits, name), getattr(general, name))
    for name in ("params", "rss", "r2"):
        assert_allclose(getattr(fits, name), getattr(general, name), rtol=1e-13, atol=1e-24)
    assert fits.summary().count("\n") == general.summary().count("\n")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("rows_per_new_key", [1000, 10])
def test_the_bits_do_not_depend_on_the_threads(rng, rows_per_new_key):
    """Keys that drift quickly prove too many on the way."""
    rows = 600_000
    keys = rng.integers(0, 3000, rows) + np.arange(rows) // rows_per_new_key
    x, y = rng.lognormal(sigma=3, size=rows), rng.normal(size=rows).round(1)
    y[::50] = np.nan
    saved = {pickle.dumps(sf.fit_groups(x, y, by=keys, threads=t)) for t in (1, 2, 3, 7)}
    assert len(saved) == 1
    fits, general = pickle.loads(saved.pop()), sf.fit_groups(x, y, by=keys, weights=np.ones(rows))
    assert_array_equal(fits.n, general.n)
    assert_allclose(fits.params, general.params, rtol=1e-11, atol=1e-20)


def test_an_update_adds_to_them(rng):
    keys, x, y = rng.integers(0, 3, ROWS), noise(rng), noise(rng)
    fits = sf.fit_groups(x[:5000], y[:5000], by=keys[:5000])
    fits.update(x[5000:], y[5000:], by=keys[5000:])
    assert_promise(fits.get(1), ExactFit(x[keys == 1], y[keys == 1]))


@pytest.mark.parametrize(("value", "missing"), [(np.inf, "drop"), (np.nan, "raise")])
def test_a_bad_value_is_located(value, missing, rng):
    keys, x, y = rng.integers(0, GROUPS, ROWS), noise(rng), noise(rng)
    y[1234] = value
    # Later pieces wait for the one that fails.
    with pytest.raises(sf.DataError, match=r"row 1,?234,"):
        sf.fit_groups(np.tile(x, 9), np.tile(y, 9), by=np.tile(keys, 9), missing=missing, threads=6)
