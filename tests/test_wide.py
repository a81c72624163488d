"""Wide linear models, whose sums are tiled, perhaps rounded, and perhaps solved by refinement."""

import pickle
from fractions import Fraction

import numpy as np
import pytest
import sigmafit as sf
from exact import ExactFit, assert_relative
from sigmafit import _core

P = 18


def coarse(values, bits=30):
    """Too long for products to be exact, and short enough for rational arithmetic to be quick."""
    unit = 2.0 ** (np.frexp(np.abs(values).max(axis=0))[1] - bits)
    return np.round(values / unit) * unit


def design(rng, n=700, p=P, condition=1):
    left, right = (np.linalg.qr(rng.normal(size=shape))[0] for shape in ((n, p), (p, p)))
    return coarse(
        left * np.geomspace(1, 1 / condition, p) @ right * n**0.5, 30 if condition < 1e4 else 52
    )


def target(rng, x, noise=1.0):
    signal = (x - x.mean(axis=0)) @ (rng.normal(size=x.shape[1]) / x.std(axis=0))
    return signal + noise * signal.std() * rng.normal(size=len(x))


def under_each_kernel(call):
    before = sf.info()["kernel"]
    try:
        for name in sf.info()["kernels"]:
            _core.use_kernel(name)
            yield call()
    finally:
        _core.use_kernel(before)


def assert_wide_promise(call, exact):
    for fit in under_each_kernel(call):
        assert (fit.aliased, fit.n) == ((), exact.n)
        assert exact.digits(fit.params) >= 10
        assert abs(Fraction(fit.rss) - exact.rss) <= exact.rss / 10**10 + exact.rss_allowance()


@pytest.mark.parametrize("condition", [1, 60, 200, 1e4, 1e7])
def test_any_condition_keeps_the_promise(rng, condition):
    x = design(rng, condition=condition)
    y = target(rng, x)
    assert_wide_promise(lambda: sf.fit(x, y), ExactFit(x, y))


@pytest.mark.parametrize("noise", [0.03, 1e-3, 1e-8, 0])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_near_perfect_fit_keeps_its_residuals(rng, noise, weighted):
    x = design(rng, condition=10) + 5
    y, weights = target(rng, x, noise), coarse(rng.lognormal(size=len(x)), 12) if weighted else None
    assert_wide_promise(lambda: sf.fit(x, y, weights=weights), ExactFit(x, y, weights=weights))


@pytest.mark.parametrize("offsets", [(0, 0), (3, 1e2), (0, 1e8), (1e6, 0)])
@pytest.mark.parametrize(
    "options", [{"intercept": False}, {"ridge": 3.0}, {"intercept": False, "ridge": 1e-3}]
)
def test_ridge_and_no_intercept(rng, offsets, options):
    x = design(rng, 300, condition=30)
    x = coarse(x - x.mean(axis=0)) + offsets[0]
    y = target(rng, x) + offsets[1]
    assert_wide_promise(lambda: sf.fit(x, y, **options), ExactFit(x, y, **options))


COLUMNS = {
    "a trend": lambda rng, n: np.arange(n) / 7,
    "time stamps": lambda rng, n: 1.7e9 + np.sort(rng.uniform(0, 99, n)),
    "a late step": lambda rng, n: np.where(np.arange(n) < n - 600, 0, 1e-30),
    "growth": lambda rng, n: rng.normal(size=n) * np.geomspace(1e-40, 1e40, n),
    "two values": lambda rng, n: rng.choice([0.1, 0.7], n),
    "a tiny scale": lambda rng, n: rng.normal(size=n) * 1e-150,
}


@pytest.mark.parametrize("kind", COLUMNS)
@pytest.mark.parametrize("source", ["arrays", "stream"])
def test_columns_that_leave_their_first_frames(rng, kind, source):
    pa = pytest.importorskip("pyarrow")
    x = rng.integers(0, 9, (4000, 16)).astype(float)
    x[:, 5] = COLUMNS[kind](rng, len(x))
    y = target(rng, x)
    table = pa.table([*x.T, y], [*map(str, range(16)), "y"])
    data = (lambda: table) if source == "arrays" else table.to_reader
    assert_wide_promise(lambda: sf.fit(y="y", data=data()), ExactFit(x, y))


def test_parts_subsets_and_standard_errors(rng):
    x = design(rng, 900, condition=20)
    x[:300] += 1000
    y = target(rng, x, 1e-4)
    parts = [slice(300), slice(300, 890), slice(890, None)]
    exact = ExactFit(x, y)

    def total():
        return sum(sf.moments(x[rows], y[rows]) for rows in parts)

    assert_wide_promise(lambda: total().fit(), exact)
    assert_wide_promise(lambda: total().fit(x=[7, 2]), ExactFit(x[:, [7, 2]], y))
    assert_relative(total().fit().stderr, exact.stderr(), 1e-10)


def test_targets_with_gaps_and_weights_of_zero(rng):
    x = design(rng, 1500, 33)
    x = np.round(x * 20)
    y = np.column_stack([target(rng, x, 1e-7), target(rng, x)])
    weights = rng.integers(0, 4, len(x))
    x[::90, 3] = y[5::700, 0] = np.nan
    with pytest.warns(sf.MissingWarning):
        fit = sf.fit(x, y, weights=weights)
    for k in range(2):
        kept = ~np.isnan(x[:, 3] + y[:, k]) & (weights > 0)
        exact = ExactFit(x[kept], y[kept, k], weights=weights[kept])
        assert (fit.n[k], fit.n[k] + fit.n_dropped[k]) == (exact.n, np.count_nonzero(weights))
        assert exact.digits(fit.params[k]) >= 10
        assert_relative(fit.rss[k], exact.rss, 1e-10)


@pytest.mark.parametrize("p", [16, 21, 95, 143, 150, 301])
def test_whole_numbers_on_a_plane_give_it_exactly(kernel, rng, p):
    x, slopes = rng.integers(-99, 999, (4 * p + 77, p)), rng.integers(-3, 4, (p, 7))
    for rows in (slice(None), slice(2 * p)):
        fit = sf.fit(x[rows], x[rows] @ slopes + 5)
        assert (fit.coef == slopes.T).all()
        assert (fit.intercept == 5).all()
        assert (fit.rss == 0).all()


def test_constant_and_repeated_columns_are_aliased(kernel, rng):
    x = design(rng)
    y = target(rng, x)
    exact = ExactFit(x, y)
    for column in (np.full(len(x), 0.3), 0.1 * x[:, 0] + 7, 1e15 + rng.integers(0, 2, len(x)) / 8):
        with pytest.warns(sf.RankWarning, match="'x4'"):
            fit = sf.fit(np.insert(x, 4, column, axis=1), y)
        assert (fit.aliased, fit.rank) == (("x4",), P + 1)
        assert exact.digits(np.delete(fit.params, 5)) >= 10


def test_a_constant_target_has_slopes_of_exactly_zero(rng):
    fit = sf.fit(design(rng), np.full(700, 0.1))
    assert fit.params.tolist() == [0.1] + [0] * P


@pytest.mark.parametrize("noise", [1, 1e-6])
def test_any_thread_count_gives_the_same_bits(rng, noise):
    x = rng.normal(3, 1, (50_001, 40))
    y = target(rng, x, noise)
    first, *others = (sf.moments(x, y, threads=threads) for threads in (1, 2, 5))
    assert others == [first, first]


def test_saved_sums_solve_to_the_same_bits_under_every_kernel(rng):
    x = rng.normal(size=(500, 75))
    saved = pickle.dumps(sf.fit(x, target(rng, x), ridge=0.1))
    found = under_each_kernel(lambda: pickle.loads(saved).predict(x).tobytes())
    assert len(set(found)) == 1


def test_wide_groups_and_windows(kernel, rng):
    x = rng.integers(0, 99, (900, P)) + np.arange(900)[:, None]
    y = target(rng, x)
    groups = sf.fit_groups(x, y, by=np.arange(900) // 800)
    assert ExactFit(x[:800], y[:800]).digits(groups.params[0]) >= 13
    exact = ExactFit(x[800:], y[800:])
    assert exact.digits(groups.params[1]) >= 13
    assert exact.digits(sf.fit_rolling(x, y, window=100).params[-1]) >= 13


@pytest.mark.parametrize("twin_rows", [slice(None), slice(20_000), slice(20_000, None)])
def test_long_data_with_twin_columns_in_some_of_its_rows(rng, twin_rows):
    x = rng.integers(-(2**24), 2**24, (60_000, 16)).astype(float)
    x[twin_rows, 1] = x[twin_rows, 0] + rng.integers(99, size=len(x))[twin_rows]
    y = np.round(target(rng, x), 2)
    assert_wide_promise(lambda: sf.fit(x, y), ExactFit(x, y))


def with_redundant(rng, kind, n=500):
    """24 predictors, of which the last two repeat what others say."""
    x = design(rng, n, 24)
    if kind == "dummies":
        x[:, [3, 9, 14, 22]] = np.eye(4)[rng.integers(4, size=n)]
        x[:, [0, 23]] = np.eye(2)[rng.integers(2, size=n)]
    elif kind == "copies":
        x[:, 22] = x[:, 23] = x[:, 5]
    else:
        x += 1000 * (kind == "far sums")
        x[:, 22], x[:, 23] = x[:, :22].sum(axis=1), x[:, 1] - 3 * x[:, 2] + 7
    return x


@pytest.mark.filterwarnings("ignore::sigmafit.RankWarning", "ignore::sigmafit.MissingWarning")
@pytest.mark.parametrize("noise", [1, 1e-9])
@pytest.mark.parametrize("kind", ["dummies", "copies", "sums", "far sums"])
def test_redundant_predictors_keep_their_rounded_sums(rng, kind, noise):
    x = with_redundant(rng, kind)
    y, weights = target(rng, x, noise), rng.integers(0, 4, len(x))
    x[7, 22] = x[9, 4] = y[11] = np.nan
    kept = ~np.isnan(x.sum(axis=1) + y) & (weights > 0)
    exact = ExactFit(x[kept, :22], y[kept], weights=weights[kept])
    for fit in under_each_kernel(lambda: sf.fit(x, y, weights=weights)):
        assert fit._contents.sums.is_rounded
        assert fit.aliased == ("x22", "x23")
        assert exact.digits(fit.params[:23]) >= 10
        assert abs(Fraction(fit.rss) - exact.rss) <= exact.rss / 10**10 + exact.rss_allowance()


@pytest.mark.parametrize("kind", ["dummies", "copies", "sums"])
def test_the_sums_of_redundant_predictors_serve_ridge_subsets_and_more_rows(rng, kind):
    x = with_redundant(rng, kind)
    more = with_redundant(rng, kind, 30) + coarse(rng.normal(size=(30, 24))) / 2**17
    y = target(rng, both := np.vstack([x, more]))
    sums = sf.moments(x, y[:500])
    assert sums._contents.sums.is_rounded
    assert_wide_promise(lambda: sums.fit(ridge=2**-20), ExactFit(x, y[:500], ridge=2**-20))
    assert_wide_promise(lambda: sums.fit(x=[22, 1, 9]), ExactFit(x[:, [22, 1, 9]], y[:500]))
    assert_wide_promise((sums + sf.moments(more, y[500:])).fit, ExactFit(both, y))


def unexplained(x, noise):
    """A target whose large residuals leave all coefficients as small as they were."""
    q = np.linalg.qr(np.column_stack([np.ones(len(x)), x]))[0]
    return x.sum(axis=1) + noise - q @ (q.T @ noise)


@pytest.mark.parametrize("noise", [1e-12, 1e-4, 5])
@pytest.mark.parametrize("bits", [7, 11, 14, 17, 24, 28])
def test_twins_keep_rounded_sums_up_to_a_moderate_condition(rng, bits, noise):
    x = design(rng, 60)
    x[:, [4, 17]] = x[:, [0, 9]] + coarse(x[:, [4, 17]], 20) / 2**bits
    y = unexplained(x, noise * rng.normal(size=60))
    assert_wide_promise(lambda: sf.fit(x, y), ExactFit(x, y))
    assert_wide_promise(lambda: sf.fit(x, y, intercept=False), ExactFit(x, y, intercept=False))
    if noise == 5:
        assert sf.fit(x, y)._contents.sums.is_rounded == (bits < 15)


@pytest.mark.filterwarnings("ignore::sigmafit.RankWarning")
@pytest.mark.parametrize(("dtype", "offset"), [("f4", 0), ("f8", 1e6)])
def test_a_total_that_was_rounded_is_redundant(rng, dtype, offset):
    x = (rng.normal(size=(500, P)) + offset).astype(dtype)
    y = target(rng, x.astype(float))
    fit = sf.fit(np.column_stack([x, x[:, 2] + x[:, 3]]), y)
    assert fit._contents.sums.is_rounded
    assert fit.aliased == (f"x{P}",)
    assert ExactFit(x.astype(float), y).digits(fit.params[:-1]) >= 10


@pytest.mark.parametrize("bits", [8, 12, 20, 25])
def test_predictors_that_are_all_but_redundant(rng, bits):
    x = design(rng, 500)
    left = coarse(rng.normal(size=500), 20) / 2**bits
    x[:, 16] = x[:, 0] + left
    x[:, 17] = x[:, 1] + left + coarse(rng.normal(size=500), 18) / 2 ** (bits + 2)
    y = target(rng, x, 1e-3) + left * 2**bits
    assert_wide_promise(lambda: sf.fit(x, y), ExactFit(x, y))


def test_a_predictor_that_is_redundant_only_in_the_first_rows(rng):
    x = rng.integers(-999, 999, (60_000, 16)).astype(float)
    x[:, 9] = x[:, 0]
    x[-1, 9] += 1
    y = np.round(target(rng, x))
    assert_wide_promise(lambda: sf.fit(x, y), ExactFit(x, y))
