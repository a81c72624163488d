"""Batches along any axis of an array."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import sigmafit as sf
import xarray as xr
from exact import ExactFit
from numpy.testing import assert_allclose, assert_array_equal

pytestmark = pytest.mark.filterwarnings("ignore::sigmafit.MissingWarning")
VIEWS = {
    "plain": lambda y: y,
    "fortran": np.asfortranarray,
    "sliced": lambda y: y.repeat(2, -1)[..., 1::2][::-1],
    "float32": lambda y: y.astype("f4"),
    "masked": lambda y: np.ma.masked_greater(y, 2.5),
    "gaps": lambda y: np.where(y > 3, np.nan, y),
}


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        ((30, 9, 70), 0),
        ((5, 30, 70), 1),
        ((70, 30, 3), -2),
        ((4, 5, 30), 2),
        ((700, 90), 0),
        ((30,), 0),
    ],
)
def test_each_series_is_the_fit_of_its_own_rows(rng, view, shape, axis):
    y, x = VIEWS[view](rng.normal(size=shape)), rng.normal(size=(shape[axis], 2))
    weights = rng.integers(1, 5, shape) if view == "sliced" else None
    fits = sf.fit_batch(x, y, axis=axis, weights=weights)
    series = np.moveaxis(np.ma.filled(y.astype(float), np.nan), axis, -1)
    assert fits.params.shape == (*series.shape[:-1], 3)
    places = list(np.ndindex(series.shape[:-1]))
    for place in {places[0], places[-1], *(places[k] for k in rng.integers(0, len(places), 4))}:
        kept = ~np.isnan(series[place])
        own = None if weights is None else np.moveaxis(weights, axis, -1)[place]
        assert ExactFit(x[kept], series[place][kept], weights=own).digits(fits.params[place]) >= 13
    expected = np.moveaxis(fits.intercept[..., None] + fits.coef @ x.T, -1, axis)
    for own in (fits, pickle.loads(pickle.dumps(fits))):
        assert_allclose(own.predict(x), expected, atol=1e-14)
        assert_allclose(own.residuals(x, y), np.moveaxis(series, -1, axis) - expected, atol=1e-14)


def test_one_cube_on_another(rng):
    x = rng.integers(0, 99, size=(20, 3, 4))
    slopes = np.arange(12).reshape(3, 4)
    assert_allclose(sf.fit_batch(x, slopes * x + 1, axis=0).coef[..., 0], slopes, rtol=1e-15)


def test_labels(rng):
    days = np.arange(10)
    slopes = np.arange(6.0).reshape(2, 3)
    coords = {"lat": [5, 7], "time": np.datetime64("2024-01-01") + days, "lon": [1, 2, 3]}
    cube = xr.DataArray(slopes[:, None] * days[:, None] * 86400, coords)
    fits = sf.fit_batch(cube.time, cube, axis="time")
    assert_array_equal(fits.coef[..., 0], slopes)
    assert fits.to_frame().loc[(7, 2), "x"] == 4
    assert "(7, 2)" in fits.summary()
    assert_allclose(fits.residuals(cube.time, cube), 0, atol=1e-20)
    with pytest.raises(sf.DataError, match="other labels"):
        fits.residuals(cube.time, cube[::-1])
    frame = pd.DataFrame({"p": days * 2, "q": days * 3})
    assert sf.fit_batch(days, frame, axis=0).to_frame().x.to_dict() == {"p": 2, "q": 3}
    with pytest.raises(sf.OptionError, match="no dimension 'day'; those are 'lat', 'time'"):
        sf.fit_batch(days, cube, axis="day")
    with pytest.raises(sf.DataError, match="coordinates"):
        sf.fit_batch(cube.time[::-1], cube, axis="time")
    with pytest.raises(sf.DataError, match="different orders"):
        sf.fit_batch(cube.lon, cube[:, :3], axis="time")


def test_the_cube_is_not_copied(rng):
    cube = rng.normal(size=(20, 2000, 30))[:, :, :25]
    sf.fit_batch(np.arange(2000), cube[:1], axis=1)
    tracemalloc.start()
    sf.fit_batch(np.arange(2000), cube, axis=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < cube.nbytes / 10


def test_refusals():
    cube = np.zeros((600, 4, 50))
    cube[555, 2, 31] = np.inf
    with pytest.raises(sf.DataError, match=r"series \(2, 31\), row 555, column 'y'"):
        sf.fit_batch(np.arange(600), cube, axis=0)
    with pytest.raises(sf.DataError, match=r"x must have the shape \(4,\)"):
        sf.fit_batch(np.arange(600), cube, axis=1)
    with pytest.raises(sf.OptionError, match="axis"):
        sf.fit_batch(np.arange(600), cube, axis=3)
    with pytest.raises(sf.DataError, match="axis="):
        sf.fit_batch(np.arange(600), cube)
