"""The short cuts for floats in memory, against exact arithmetic and against the general path."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import sigmafit as sf
from exact import ExactFit, assert_predictions, assert_promise
from numpy.testing import assert_allclose, assert_array_equal

LAYOUTS = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "every other column": lambda a: a.repeat(2, axis=1)[:, ::2],
    "every other row": lambda a: np.asfortranarray(a.repeat(2, axis=0))[::2],
    "backwards": lambda a: a[::-1, ::-1].copy()[::-1, ::-1],
    "part of a wider array": lambda a: np.tile(a, 4)[:, : a.shape[1]],
}


def general(values):
    """The same values, which a mask keeps from any short cut."""
    return np.ma.array(values, mask=np.zeros(values.shape, bool))


def odd_columns(rng, n):
    """Those that a sample of rows may mislead about."""
    noise, row = rng.normal(size=(12, n)), np.arange(n)
    return [
        1e9 + noise[0],
        4.1 + noise[1],
        1e-150 * noise[2],
        1e150 * noise[3],
        row + noise[4],
        np.exp(3 * noise[5]),
        np.where(row == 0, 1e7, noise[6]),
        np.where(row == n - 2, 1e-40, 0),
        np.where(row == n // 3, 1e40, noise[7]),
        (row % 12 == 0) * 0.1,
        (noise[8] < 2) * 1.0,
        np.where(row < n - 5, 7.0, 7 + 1e-12 * noise[9]),
    ]


def assert_alike(fit, other, tolerance):
    assert_array_equal(fit.n, other.n)
    assert fit.aliased == other.aliased
    scale = np.abs(other.params) + other.stderr * np.sqrt(np.max(other.n))
    assert not (np.abs(fit.params - other.params) > tolerance * scale).any()
    assert_allclose([fit.rss, fit.r2 + 1], [other.rss, other.r2 + 1], rtol=tolerance)


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize(
    ("n", "p", "k"), [(397, 16, 1), (201, 19, 2), (450, 22, 131), (70, 1, 16), (517, 6, 35)]
)
def test_any_layout_gives_the_same_bits_and_the_general_answer(rng, kernel, dtype, n, p, k):
    x = rng.normal(1, 2, (n, p)).astype(dtype)
    y = (x[:, :1] + rng.normal(size=(n, k))).astype(dtype)
    first, *others = (sf.moments(lay(x), lay(y)) for lay in LAYOUTS.values())
    assert all(first == other for other in others)
    assert_alike(first.fit(), sf.fit(general(x), general(y)), 1e-12 if p > 15 else 1e-15)


def test_a_table_may_mix_floats_and_come_in_chunks(rng):
    columns = {f"c{j}": rng.normal(size=900).astype("f8" if j % 3 else "f4") for j in range(21)}
    expected = sf.fit(y="c7", data={name: general(own) for name, own in columns.items()})
    table = pa.table(columns)
    for data in (columns, pa.concat_tables([table[:1], table[1:500], table[500:]])):
        fit = sf.fit(y="c7", data=data)
        assert_alike(fit, expected, 1e-12)
        assert_allclose(fit.predict(data=data), expected.predict(data=columns), atol=1e-13)


@pytest.mark.parametrize("which", range(12))
def test_an_odd_column_among_many_predictors(rng, kernel, which):
    x, y = rng.normal(size=(3000, 17)), rng.normal(size=3000)
    x[:, 5] = odd_columns(rng, 3000)[which]
    assert_alike(sf.fit(x, y), sf.fit(general(x), y), 1e-11)


@pytest.mark.parametrize("which", range(12))
def test_an_odd_column_among_many_targets_keeps_the_promise(rng, kernel, which):
    x, y = rng.integers(2000, 2030, 150), rng.normal(size=(150, 18))
    y[:, 5] = odd_columns(rng, 150)[which]
    fit, exact = sf.fit(x, y, degree=2), ExactFit(x, y[:, 5], degree=2)
    assert exact.digits(fit.params[5]) >= 13
    assert fit.rss[5] == pytest.approx(float(exact.rss), rel=1e-13, abs=0)


@pytest.mark.filterwarnings("ignore::sigmafit.RankWarning")
@pytest.mark.parametrize("options", [{}, {"intercept": False}, {"degree": 2}, {"degree": 0}])
def test_many_targets_each_get_the_fit_that_they_would_alone(rng, kernel, options):
    x = rng.normal(5, 1, (90, 3))
    x[:, 2] = x[:, 0]
    y = rng.normal(size=(90, 41))
    y[:, 3], y[:, 4], y[:, 40] = 0.1, 0, 2 * x[:, 1]
    fit = sf.fit(x, y, **options)
    for k in (0, 3, 4, 39, 40):
        alone = sf.fit(x, y[:, k], **options)
        for name in ("params", "stderr", "rss", "r2", "rank"):
            assert_allclose(getattr(fit, name)[k], getattr(alone, name), 1e-14, 1e-28, err_msg=name)


@pytest.mark.parametrize(("p", "k"), [(2, 30), (20, 1), (20, 200)])
def test_a_late_gap_or_infinity_takes_the_general_path(rng, p, k):
    x, y = rng.normal(size=(9000, p)), rng.normal(size=(9000, k))
    y[8765, -1] = np.nan
    with pytest.warns(sf.MissingWarning):
        fit = sf.fit(x, y)
    kept = np.delete(np.arange(9000), 8765)
    expected = np.linalg.lstsq(np.column_stack([np.ones(8999), x[kept]]), y[kept, -1])[0]
    assert_allclose(fit.params[-1], expected, atol=1e-13)
    x[8000, 1] = -np.inf
    with pytest.raises(sf.DataError, match="row 8000"):
        sf.fit(x, y)


@pytest.mark.parametrize(("n", "p", "k"), [(14_000, 40, 1), (5000, 2, 300), (60, 700, 1)])
@pytest.mark.filterwarnings("ignore::sigmafit.RankWarning")
def test_threads_change_no_bit(rng, n, p, k):
    x, y = rng.normal(size=(n, p)), rng.normal(size=(n, k))
    assert sf.moments(x, y, threads=1) == sf.moments(x, y, threads=3)


def test_threads_that_share_the_tiles_of_few_rows_find_every_product(rng, kernel):
    x, y = rng.integers(-99, 99, (40, 611)), rng.integers(-99, 99, 40)
    assert_allclose(sf.moments(x, y, threads=3).cov(), np.cov(x.T, y), atol=1e-10)


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("n", [5, 17_000])
def test_a_batch_of_floats(rng, axis, n):
    t = np.datetime64("2001-01-01") + np.arange(n)
    y = np.moveaxis(rng.normal(288, 5, (n, 37)).astype("f4"), 0, axis).copy()
    fits, expected = (sf.fit_batch(t, own, axis=axis) for own in (y, general(y)))
    assert_allclose([fits.params, fits.stderr], [expected.params, expected.stderr], rtol=1e-14)


@pytest.mark.parametrize("p", [1, 2, 3, 4, 7, 9, 12, 27])
@pytest.mark.parametrize("offset", [0, 1e4, 1e11])
def test_predictions_keep_the_promise_in_any_layout(rng, kernel, p, offset):
    x = rng.normal(offset, 1, (45, p))
    y = (x - offset).sum(axis=1) + rng.normal(size=45)
    fit, exact = sf.fit(x, y), ExactFit(x, y)
    assert_promise(fit, exact)
    assert_predictions(fit, exact, x)
    for lay in LAYOUTS.values():
        assert_array_equal(fit.predict(lay(x)), fit.predict(general(x)))


@pytest.mark.parametrize("layout", ["rows", "columns"])
@pytest.mark.parametrize("p", [6, 30])
def test_predictions_of_missing_far_and_infinite_values(rng, kernel, layout, p):
    x = rng.normal(size=(1300, p))
    fit = sf.fit(x, x[:, 0] - x[:, 5] + rng.normal(size=1300))
    x = LAYOUTS[layout](x)
    x[700, 1] = np.nan
    assert np.flatnonzero(np.isnan(fit.predict(x))).tolist() == [700]
    for size in (1e2, 1e5, 1e12, 1e300):
        # These two products cancel.
        x[1299, [0, 5]] = size / fit.coef[[0, 5]] * [1, -1]
        assert_allclose(fit.predict(x), fit.predict(general(x)), rtol=1e-15)
    x[1299], x[700, 4] = 0, np.inf
    with pytest.raises(sf.DataError, match="row 700"):
        fit.predict(x)


def whole_numbers_with_errors(rng, n, p, twins):
    """Columns `q @ mix` for orthogonal `q`, so that the inverse of their products is known."""
    from scipy.linalg import hadamard

    q, mix = hadamard(n)[:, 1 : p + 1], np.eye(p, dtype=int)
    mix[0, 1] = mix[7, p - 1] = twins
    inverse = 2 * np.eye(p) - mix
    return q @ mix * 1.0, np.sqrt((inverse**2).sum(axis=1) / n)


@pytest.mark.parametrize("twins", [0, 30, 60, 3000, 10**5])
def test_errors_of_many_terms_keep_ten_digits(rng, kernel, twins):
    x, errors = whole_numbers_with_errors(rng, 512, 230, twins)
    fit = sf.fit(x + 3, rng.normal(size=512))
    assert_allclose(fit.stderr[1:], fit.sigma * errors, rtol=1e-11)
    assert_allclose(np.diagonal(fit.cov_params), fit.stderr**2, rtol=1e-13)


def test_errors_of_many_terms_pass_over_a_constant_one(rng):
    x, errors = whole_numbers_with_errors(rng, 512, 230, 2)
    y = rng.normal(size=512)
    with pytest.warns(sf.RankWarning):
        fit = sf.fit(np.insert(x, 100, 5, axis=1), y)
    expected = np.insert(np.r_[512**-0.5, errors], 101, np.nan)
    assert_allclose(fit.stderr, fit.sigma * expected, rtol=1e-11)
    assert fit.influence(np.insert(x, 100, 5, axis=1), y).leverage.sum() == pytest.approx(231)


@pytest.mark.parametrize("spread", [0, 1e6])
def test_errors_of_two_large_factors_are_those_of_their_dummies(rng, spread):
    a, b = rng.integers(260, size=5000), rng.integers(215, size=5000)
    frame = pd.DataFrame({"x": rng.normal(size=5000) + spread * a, "y": rng.normal(size=5000)})
    fit = sf.fit("y ~ x + C(a) + C(b)", data=frame.assign(a=a, b=b))
    dummies = [np.eye(own.max() + 1)[own][:, 1:] for own in (a, b)]
    # The levels of a take up what x has of them, which leaves a well-conditioned design.
    design = np.column_stack([np.ones(5000), frame.x - spread * a, *dummies])
    back = np.eye(design.shape[1])
    back[2:261, 1] = -spread * np.arange(1, 260)
    variances = np.diagonal(back @ np.linalg.inv(design.T @ design) @ back.T)
    assert_allclose(fit.stderr, fit.sigma * np.sqrt(variances), rtol=1e-10)


def test_a_row_that_overflows_in_the_fitted_scale_is_predicted():
    x = np.array([1.0, 2, 3, 5]) * 1e-170
    assert sf.fit(x, 2 * x).predict([1e140, np.nan, -1e300]) == pytest.approx(
        [2e140, np.nan, -2e300], nan_ok=True
    )


def test_long_rows_are_predicted_from_a_part_of_a_matrix(rng, kernel):
    whole = rng.normal(size=(301, 40))
    whole[:, [0, 30]] = np.inf
    x = whole[::-1, 1:30]
    fit = sf.fit(x, x.sum(axis=1) + rng.normal(size=301))
    for rows in (x, x[:1], x[::7]):
        assert_allclose(fit.predict(rows), fit.predict(general(rows)), rtol=3e-16)
