"""The accuracy promise, on seeded random problems, against exact rational arithmetic."""

from fractions import Fraction

import mpmath
import numpy as np
import pytest
import sigmafit as sf
from exact import ExactFit, assert_predictions, assert_promise, assert_relative

pytestmark = pytest.mark.usefixtures("kernel")

SHAPES = [(1, 1), (2, 1), (5, 1), (9, 1), (1, 2), (1, 3), (1, 6), (2, 2), (2, 3), (3, 2)]


def random_column(rng, n):
    draws = [
        lambda: rng.normal(size=n),
        lambda: rng.uniform(size=n),
        lambda: rng.normal(4, 1, size=n),
        lambda: -rng.lognormal(size=n),
        lambda: np.sort(rng.uniform(-1, 3, size=n)),
        lambda: rng.permutation(n) * 0.1,
    ]
    return draws[rng.integers(len(draws))]()


def random_problem(seed):
    rng = np.random.default_rng(seed)
    p, degree = SHAPES[seed % len(SHAPES)]
    n = int(rng.integers(25, 400))
    x = np.column_stack([random_column(rng, n) for _ in range(p)])
    y = x @ rng.normal(size=p) + 10.0 ** rng.integers(-12, 2) * rng.normal(size=n)
    y += rng.choice([0, 5, 1e6])
    if degree == 1:
        x += rng.choice([0, 0, 30, -1e4, 1.7e9], size=p)
    weights = [None, rng.uniform(0.1, 3, n), 10 ** rng.uniform(-6, 6, n)][rng.integers(3)]
    return rng, x * 10.0 ** rng.integers(-8, 9, size=p), y, degree, weights


@pytest.mark.parametrize("seed", range(40))
def test_random_problems_in_any_order_and_split(seed):
    rng, x, y, degree, weights = random_problem(seed)
    exact = ExactFit(x, y, degree, weights)
    fit = sf.fit(x, y, degree=degree, weights=weights)
    assert_promise(fit, exact)
    assert_predictions(fit, exact, x[:20])

    for order in (rng.permutation(len(y)), np.argsort(x[:, 0])):
        parts = np.split(order, np.sort(rng.integers(0, len(y), 7)))
        total = sum(
            sf.moments(x[r], y[r], degree=degree, weights=None if weights is None else weights[r])
            for r in parts
        )
        assert_promise(total.fit(), exact)


@pytest.mark.parametrize("seed", range(100, 120))
def test_random_problems_without_an_intercept(seed):
    _, x, y, degree, weights = random_problem(seed)
    exact = ExactFit(x, y, degree, weights, intercept=False)
    fit = sf.fit(x, y, degree=degree, weights=weights, intercept=False)
    assert_promise(fit, exact)
    assert_predictions(fit, exact, x[:20])


@pytest.mark.parametrize("seed", range(200, 220))
@pytest.mark.parametrize("intercept", [True, False])
def test_random_problems_with_ridge(seed, intercept):
    rng, x, y, degree, weights = random_problem(seed)
    options = {"degree": degree, "weights": weights, "intercept": intercept}
    options["ridge"] = 10 ** rng.uniform(-8, 6)
    exact = ExactFit(x, y, **options)
    fit = sf.fit(x, y, **options)
    assert_promise(fit, exact)
    assert_predictions(fit, exact, x[:20])


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("p", "degree"), [(1, 1), (4, 1), (1, 5), (2, 2)])
def test_standard_errors(rng, p, degree, intercept):
    x, y, weights = rng.normal(1e3, 1, (60, p)), rng.normal(size=60), rng.uniform(1, 9e5, 60)
    options = {"degree": degree, "weights": weights, "intercept": intercept}
    assert_relative(sf.fit(x, y, **options).stderr, ExactFit(x, y, **options).stderr())


@pytest.mark.parametrize("weighted", [False, True])
def test_every_tail_length(rng, weighted):
    for n in [*range(4, 22), *range(62, 68), *range(126, 131), *range(254, 266)]:
        x, y = rng.normal(4, 1, (n, 2)), rng.normal(size=n)
        weights = rng.uniform(1, 2, n) if weighted else None
        assert_promise(sf.fit(x, y, weights=weights), ExactFit(x, y, weights=weights))


@pytest.mark.parametrize("condition", [1e3, 1e5, 1e7])
@pytest.mark.parametrize("n", [50, 5000])
def test_ill_conditioned_designs(rng, condition, n):
    left = np.linalg.qr(rng.normal(size=(n, 6)))[0]
    right = np.linalg.qr(rng.normal(size=(6, 6)))[0]
    x = left * np.geomspace(1, 1 / condition, 6) @ right
    x += 2.5 * x.std(axis=0)
    y = x.sum(axis=1) + 1e-6 * rng.normal(size=n)
    assert_promise(sf.fit(x, y), ExactFit(x, y))


def condition_of(x):
    """In 60 digits, since float64 could not tell."""
    with mpmath.workdps(60):
        columns = [mpmath.matrix(column.tolist()) for column in x.T]
        columns = [column - sum(column) / len(column) for column in columns]
        design = mpmath.matrix([list(column / mpmath.norm(column)) for column in columns])
        values = mpmath.svd_r(design.T, compute_uv=False)
        return float(max(values) / min(values))


@pytest.mark.filterwarnings("ignore::sigmafit.RankWarning")
@pytest.mark.parametrize("kind", ["one huge row", "a near copy", "a spectrum"])
@pytest.mark.parametrize("exponent", range(8, 16))
def test_beyond_that_each_power_of_ten_costs_two_digits(rng, kind, exponent):
    for predictors in (2, 3, 5):
        x, size = rng.normal(size=(30, predictors)), 10.0**exponent
        if kind == "one huge row":
            x[0] = size
        elif kind == "a near copy":
            x[:, 1] = x[:, 0] + x[:, 1] / size
        else:
            turn = np.linalg.qr(rng.normal(size=(predictors, predictors)))[0]
            x = x * np.geomspace(1, 1 / size, predictors) @ turn
        for y in (rng.normal(size=30), x @ rng.normal(size=predictors) + rng.normal(size=30)):
            fit, condition = sf.fit(x, y), condition_of(x)
            if fit.aliased:
                assert condition > 1e12
            else:
                assert ExactFit(x, y).digits(fit.params) >= min(13, 28 - 2 * np.log10(condition))


@pytest.mark.parametrize("x_scale", [1e-170, 1e-80, 1, 1e80, 1e170])
@pytest.mark.parametrize("weight_scale", [1e-170, 1e170])
@pytest.mark.parametrize("ridge", [0.0, 1.0])
def test_extreme_scales(rng, x_scale, weight_scale, ridge):
    x = rng.normal(2, 1, (30, 2)) * [x_scale, 1]
    y, weights = rng.normal(size=30), rng.uniform(1, 2, 30) * weight_scale
    ridge *= weight_scale
    halves = (sf.moments(x[r], y[r], weights=weights[r]) for r in (slice(9), slice(9, None)))
    exact = ExactFit(x, y, weights=weights, ridge=ridge)
    fit = sum(halves).fit(ridge=ridge)
    assert_promise(fit, exact)
    assert_relative(fit.params, exact.params, 1e-12)


def test_values_at_the_ends_of_float64():
    for x in (np.array([-1.7, 1.7, 1.6, 1.5, 0.3]) * 1e308, np.array([0, 1, 3, 4, 9]) * 5e-320):
        y = x[[1, 0, 3, 2, 4]]
        halves = sf.moments(x[:2], y[:2]) + sf.moments(x[2:], y[2:])
        for fit in (sf.fit(x, y), halves.fit()):
            assert_relative(fit.coef, ExactFit(x, y).params[1:])


@pytest.mark.parametrize("heavy", [1e20, 1e60, 1e150])
def test_one_row_that_outweighs_the_rest(rng, heavy):
    x, y, weights = rng.integers(-999, 999, 40), rng.normal(size=40), np.ones(40)
    weights[17] = heavy
    exact = ExactFit(x, y, 2, weights)
    assert_promise(sf.fit(x, y, degree=2, weights=weights), exact)
    parts = np.array_split(np.arange(40), 5)
    assert_promise(
        sum(sf.moments(x[r], y[r], degree=2, weights=weights[r]) for r in parts).fit(), exact
    )


def test_a_far_outlier_of_tiny_weight(rng):
    x, y, weights = rng.normal(size=(90, 2)), rng.normal(size=90), np.ones(90)
    x[5], y[5], weights[5] = 1e15, -1e15, 1e-32
    assert_promise(sf.fit(x, y, weights=weights), ExactFit(x, y, weights=weights))


@pytest.mark.parametrize("degree", [1, 3, 10])
def test_many_blocks_of_sorted_rows(rng, degree):
    x = np.arange(-20_000, 20_001) / 1024
    y = np.round(np.sin(x / 5) + rng.normal(size=len(x)) / 10, 3)
    assert_promise(sf.fit(x, y, degree=degree), ExactFit(x, y, degree))


def test_degree_20():
    x = np.arange(-100, 101) / 64
    y = np.cos(3 * x) + x
    exact = ExactFit(x, y, 20)
    assert_promise(sf.fit(x, y, degree=20), exact)
    assert_promise(
        sum(sf.moments(a, b, degree=20) for a, b in zip(x[:, None], y[:, None], strict=True)).fit(),
        exact,
    )


@pytest.mark.parametrize("degree", [2, 3, 5])
@pytest.mark.parametrize("intercept", [True, False])
def test_polynomials_in_time_stamps(rng, degree, intercept):
    x, y = 1.7e9 + np.sort(rng.uniform(0, 100, 50)), rng.normal(size=50)
    exact = ExactFit(x, y, degree, intercept=intercept)
    fit = sf.fit(x, y, degree=degree, intercept=intercept)
    assert_promise(fit, exact)
    assert_predictions(fit, exact, x)


@pytest.mark.parametrize("degree", [2, 3])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("ridge", [1e-20, 1e-3, 1e6])
def test_ridge_on_polynomials_in_time_stamps(rng, degree, intercept, ridge):
    x, y = 1.7e9 + np.sort(rng.uniform(0, 100, 50)), rng.normal(size=50)
    options = {"degree": degree, "intercept": intercept, "ridge": ridge}
    exact = ExactFit(x, y, **options)
    fit = sf.fit(x, y, **options)
    assert_promise(fit, exact)
    assert_predictions(fit, exact, x)


@pytest.mark.parametrize("ridge", [1e-60, 1e-12, 1.0])
def test_ridge_shares_a_coefficient_between_dependent_columns(rng, ridge):
    u = rng.integers(0, 99, (30, 2)).astype(float)
    x, y = np.column_stack([u, 2 * u[:, 0], u.sum(axis=1)]), rng.normal(size=30)
    assert_promise(sf.fit(x, y, ridge=ridge), ExactFit(x, y, ridge=ridge))
    assert_promise(sf.fit(x[:3], y[:3], ridge=ridge), ExactFit(x[:3], y[:3], ridge=ridge))


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("spread", [50, 2**62])
def test_64_bit_integers_keep_all_their_digits(rng, intercept, spread):
    x = 1_700_000_000_000_000_000 + rng.integers(-spread, spread, (70, 2))
    y = x[:, 0] + rng.integers(-9, 9, 70)
    exact = ExactFit(x, y, intercept=intercept)
    assert_promise(sf.fit(x, y, intercept=intercept), exact)
    total = sum(sf.moments(x[i : i + 3], y[i : i + 3]) for i in range(0, 70, 3))
    assert_promise(total.fit(intercept=intercept), exact)


def test_wide_data(rng):
    x = rng.integers(-50, 1000, (300, 45)).astype(float)
    y = x @ rng.integers(-9, 9, 45) + rng.integers(-3, 3, 300)
    assert_promise(sf.fit(x, y), ExactFit(x, y))


@pytest.mark.parametrize("n", [7, 1000, 300_000])
def test_a_perfect_fit_has_exact_zeros(rng, n):
    x = 1.7e9 + rng.permutation(n)
    fit = sf.fit(x, 3 * x - 5e9, degree=3)
    assert fit.params.tolist() == [-5e9, 3, 0, 0]
    assert (fit.rss, fit.r2) == (0, 1)


@pytest.mark.parametrize("low", [0.1, 0.7, 1 / 3])
def test_repeated_values_do_not_pile_up_rounding_errors(low):
    x = np.tile([low, low, 2.3 * low], 100_000)
    fit = sf.fit(x, 2 * x)
    assert (fit.params.tolist(), fit.rss) == ([0, 2], 0)


def test_residuals_do_not_cancel(rng):
    x = 1.7e9 + np.arange(30.0)
    y = 1e12 + 1e6 * np.arange(30) + rng.normal(size=30)
    fitted = ExactFit(x, y, 2).predict(x)
    residuals = [Fraction(value) - fit for value, fit in zip(y, fitted, strict=True)]
    assert_relative(sf.fit(x, y, degree=2).residuals(x, y), residuals)


@pytest.mark.parametrize(("p", "degree"), [(1, 1), (1, 4), (7, 1)])
def test_any_thread_count_gives_the_same_bits(rng, p, degree):
    n = 900_001 // p
    x, y, weights = rng.normal(3, 1, (n, p)), rng.normal(size=(n, 2)), rng.uniform(size=n)
    y[rng.integers(n, size=9), 1] = np.nan
    with pytest.warns(sf.MissingWarning):
        results = [
            sf.moments(x, y, degree=degree, weights=weights, threads=t) for t in (1, 2, 3, 8)
        ]
    assert all(result == results[0] for result in results)
