"""Every dtype and layout gives the answer of the same values as contiguous float64."""

import datetime as dt
import subprocess
import sys
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
import sigmafit as sf
from exact import ExactFit, assert_promise, assert_relative

pytestmark = pytest.mark.usefixtures("kernel")

DTYPES = ["f8", "f4", "f2", "g", "i8", "i4", "i2", "i1", "u8", "u4", "u2", "u1", "?"]


def unaligned(array):
    copy = np.ndarray(array.shape, array.dtype, bytearray(array.nbytes + 1), offset=1)
    copy[...] = array
    return copy


LAYOUTS = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "reversed": lambda a: np.flip(np.flip(a).copy()),
    "every other row": lambda a: np.repeat(a, 2, axis=0)[::2],
    "every other value": lambda a: np.repeat(a, 2, axis=-1)[..., ::2],
    "swapped": lambda a: a.astype(a.dtype.newbyteorder()),
    "unaligned": unaligned,
}


def random_values(rng, dtype, shape):
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        return rng.normal(size=shape).astype(dtype)
    if dtype.kind == "b":
        return rng.random(shape) < 0.5
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("p", [1, 3, 11])
def test_dtypes_and_layouts(rng, dtype, p):
    x, y = random_values(rng, dtype, (77, p)), random_values(rng, dtype, 77)
    exact = ExactFit(x, y)
    for layout in LAYOUTS.values():
        assert_promise(sf.fit(layout(x), layout(y)), exact)


def test_every_float16_is_read_exactly():
    values = np.arange(2**16, dtype=np.uint16).view(np.float16)
    values = values[~np.isinf(values)]
    identity = sf.fit([-1, 1], [-1, 1])
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(identity.predict(values), values.astype(float))


def test_broadcast_read_only_and_mapped_arrays(rng, tmp_path):
    x, y = rng.normal(size=(9000, 2)), rng.normal(size=9000)
    x[5, 1] = np.nan
    np.save(tmp_path / "x.npy", x)
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    with pytest.warns(sf.MissingWarning):
        fit = sf.fit(mapped, y, weights=np.broadcast_to(2.0, 9000))
    kept = np.arange(9000) != 5
    assert_promise(fit, ExactFit(x[kept], y[kept], weights=[2] * 8999))


@pytest.mark.parametrize("dtype", ["f8", "i8", "i2"])
def test_masked_values_are_missing(rng, dtype):
    x = np.ma.array(random_values(rng, dtype, (60, 2)), mask=rng.random((60, 2)) < 0.1)
    y = np.ma.masked_invalid(np.where(rng.random(60) < 0.1, np.inf, rng.normal(size=60)))
    kept = ~(x.mask.any(axis=1) | y.mask)
    with pytest.warns(sf.MissingWarning):
        fit = sf.fit(x, y, weights=np.ma.ones(60))
    assert_promise(fit, ExactFit(x.data[kept], y.data[kept]))
    assert np.isnan(fit.predict(x)).tolist() == x.mask.any(axis=1).tolist()


@pytest.mark.parametrize("share", [0.001, 0.3, 0.99])
def test_missing_values_in_many_blocks(rng, share):
    n = 12_000
    x, y, weights = rng.normal(size=n), rng.normal(size=(n, 3)), rng.integers(0, 9, n) / 2
    x[rng.random(n) < 0.001] = weights[rng.random(n) < 0.001] = np.nan
    y[rng.random(n) < share, 1] = y[-5:, 2] = np.nan
    with pytest.warns(sf.MissingWarning) as caught:
        fit = sf.fit(x, y, weights=weights)
    assert len(caught) == 1
    for k in range(3):
        lacking = np.isnan(x + y[:, k] + weights)
        kept = ~lacking & (weights > 0)
        assert ExactFit(x[kept], y[kept, k], weights=weights[kept]).digits(fit.params[k]) >= 13
        assert (fit.n[k], fit.n_dropped[k]) == (kept.sum(), (lacking & (weights != 0)).sum())


def test_many_targets(rng):
    x, y = rng.normal(size=(300, 2)), rng.normal(size=(300, 150))
    design = np.column_stack([np.ones(300), x])
    expected = np.linalg.lstsq(design, y)[0]
    fit = sf.fit(x, y)
    np.testing.assert_allclose(fit.params, expected.T, atol=1e-14)
    np.testing.assert_allclose(fit.predict(x), design @ expected, atol=1e-14)


def test_python_objects():
    x = [0, Fraction(1), Decimal(2), 3.0, np.int8(4), None]
    with pytest.warns(sf.MissingWarning):
        assert sf.fit(x, (1, 3, 2, 5, 4, 9)).params.tolist() == [1.4, 0.8]
    assert sf.fit(range(5), [1, 3, 2, 5, 4]).params.tolist() == [1.4, 0.8]


@pytest.mark.parametrize("gap", [None, float("nan")])
def test_a_list_of_large_integers_with_a_gap_keeps_its_digits(gap):
    with pytest.warns(sf.MissingWarning):
        assert sf.fit([*range(10**18, 10**18 + 5), gap], [1, 3, 2, 5, 4, 9]).coef[0] == 0.8


def test_python_dates_and_durations():
    zone = dt.timezone(dt.timedelta(hours=2))
    stamps = [dt.datetime(1970, 1, 1, 2, 0, s, tzinfo=zone) for s in range(5)]
    lengths = [dt.timedelta(minutes=m) for m in (1, 3, 2, 5, 4)]
    fit = sf.fit(stamps, lengths)
    assert_relative(fit.params, [84, 48])
    assert fit.predict(dt.date(1970, 1, 1)) == pytest.approx(84, rel=1e-15)
    assert fit.rss == pytest.approx(3.6 * 3600, rel=1e-15)


@pytest.mark.parametrize("unit", ["M", "Y", "3M", "W"])
def test_calendar_units_follow_the_calendar(unit):
    dates = np.arange(-5000, 5000).astype(f"M8[{unit}]")
    seconds = dates.astype("M8[s]").astype(np.int64)
    fit = sf.fit(dates, seconds)
    assert (fit.params.tolist(), fit.rss) == ([0, 1], 0)


@pytest.mark.parametrize(("unit", "per_second"), [("ns", 10**9), ("ps", 10**12)])
def test_fine_times_keep_all_their_digits(rng, unit, per_second):
    ticks = 1_700_000_000_000_000_000 + rng.integers(0, 999, 40)
    y = rng.normal(size=40)
    seconds = np.array([Fraction(int(tick), per_second) for tick in ticks])
    assert_promise(sf.fit(ticks.astype(f"M8[{unit}]"), y, degree=2), ExactFit(seconds, y, 2))


@pytest.mark.skipif(sys.platform != "linux", reason="needs mmap.PROT_NONE pages")
def test_nothing_is_read_past_an_array(kernel):
    script = f"""
import ctypes, mmap, numpy as np, sigmafit as sf
sf._core.use_kernel("{kernel}")
size = 4 * mmap.PAGESIZE
memory = mmap.mmap(-1, size + mmap.PAGESIZE)
end = ctypes.addressof(ctypes.c_char.from_buffer(memory)) + size
assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(end), mmap.PAGESIZE, 0) == 0
rng = np.random.default_rng(0)
for dtype in map(np.dtype, {DTYPES[:-1]}):
    for p in (1, 2, 3, 9):
        for n in range(24, 42):
            x = np.ndarray((n, p), dtype, memory, size - n * p * dtype.itemsize)
            x[...] = rng.integers(1, 99, (n, p))
            sf.fit(x, x[:, -1], weights=x[:, -1]).residuals(x, x[:, -1])
"""
    subprocess.run([sys.executable, "-c", script], check=True)
