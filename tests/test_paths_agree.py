"""Degenerate designs give the exact answer on both sides of every threshold in the code."""

import io
import pickle
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest
import sigmafit as sf
from numpy.testing import assert_allclose, assert_array_equal

pytestmark = pytest.mark.filterwarnings(
    "ignore::sigmafit.RankWarning", "ignore::sigmafit.MissingWarning"
)

FLAWS = ("none", "ones", "constant", "two constants", "zero", "repeated", "sum", "dummies", "all")


def degenerate_design(rng, n, p, flaw):
    """Whole numbers, so that dependence is exact."""
    x = rng.integers(-40, 40, (n, p)) + rng.choice([0, 0, 1000], p)
    places = rng.permutation(p)
    flaws = FLAWS[1:-1] if flaw == "all" else (flaw,)
    for number, kind in enumerate(flaws):
        a, b, c = np.roll(places, -3 * number)[np.arange(3) % p]
        if kind in ("ones", "constant", "two constants", "zero"):
            x[:, a] = {"ones": 1, "zero": 0}.get(kind, -37)
        if kind == "two constants":
            x[:, b] = 5
        if kind in ("repeated", "sum"):
            x[:, a] = x[:, b] + (3 * x[:, c] if kind == "sum" else 0)
        if kind == "dummies":
            x[:, [a, b, c]] = np.eye(3)[rng.integers(0, 3, n)]
    y = 100 + x @ rng.integers(-3, 4, p) + rng.integers(-50, 50, n)
    return x.astype(float), y.astype(float)


def sweep(gram, count):
    """Fraction-free Gauss-Jordan elimination of the first columns, passing over dependent ones."""
    matrix, previous, kept = gram.copy(), 1, []
    for k in range(count):
        if pivot := matrix[k, k]:
            row = matrix[k].copy()
            matrix = (matrix * pivot - np.outer(matrix[:, k], row)) // previous
            matrix[k], previous = row, pivot
            kept.append(k)
    return matrix, previous, kept


class Truth:
    """In integer arithmetic. An aliased term is one that the earlier terms span."""

    def __init__(self, x, y, weights=None, intercept=True, ridge=0):
        usable = (
            ~np.isnan(x).any(axis=1) & ~np.isnan(y) & (True if weights is None else weights > 0)
        )
        weights = np.ones(usable.sum()) if weights is None else weights[usable]
        ones = np.ones((usable.sum(), 1))
        columns = np.hstack([ones[:, :intercept], x[usable], ones, y[usable, None]]).astype(int)
        gram = ((columns.T * weights.astype(int)) @ columns).astype(object)
        count = len(gram) - 2
        matrix, divisor, kept = sweep(gram, count)
        is_centred = matrix[-2, -2] == 0
        if ridge:
            penalties = np.array([0] * intercept + [ridge] * x.shape[1] + [0, 0], object)
            matrix, divisor, kept = sweep(gram + np.diag(penalties), count)
        params = np.array([Fraction(matrix[k, -1] * (k in kept), divisor) for k in range(count)])
        rss = gram[-1, -1] - params @ (2 * gram[:count, -1] - gram[:count, :count] @ params)
        total = gram[-1, -1] - Fraction(gram[-2, -1] ** 2, gram[-2, -2]) * is_centred
        self.n, self.rank = usable.sum(), min(len(kept), usable.sum())
        self.params = np.array([float(params[k]) if k in kept else np.nan for k in range(count)])
        self.rss, self.total = float(rss), float(total)
        self.r2 = float(1 - rss / total) if total else np.nan

    def check(self, fit, member=()):
        params, n, rank, rss, r2 = (
            np.asarray(getattr(fit, name))[member] for name in ("params", "n", "rank", "rss", "r2")
        )
        assert (n, rank) == (self.n, self.rank)
        assert_array_equal(np.isnan(params), np.isnan(self.params))
        scale = np.nanmax(np.abs(self.params), initial=0)
        assert_allclose(params, self.params, rtol=1e-10, atol=1e-12 * scale)
        assert_allclose(rss, self.rss, rtol=1e-10, atol=1e-20 * self.total)
        assert_allclose(r2, self.r2, rtol=0, atol=1e-10 * max(1, abs(self.r2)))


def random_options(rng, x, y):
    """May also make gaps in the data."""
    n = len(x)
    if n > 5 and rng.random() < 0.4:
        x[rng.integers(1, n, 2), rng.integers(0, x.shape[1], 2)] = np.nan
        y[rng.integers(1, n)] = np.nan
    weights = np.r_[1, rng.integers(0, 5, n - 1)].astype(float) if rng.random() < 0.4 else None
    return {
        "weights": weights,
        "intercept": rng.random() < 0.5,
        "ridge": int(rng.choice([0, 0, 3])),
    }


def ways_to_fit(x, y, weights, **model):
    table = {f"x{j}": column for j, column in enumerate(x.T)} | {"y": y}
    names = {"x": list(table)[:-1], "y": "y"}
    if weights is not None:
        table["w"], names["weights"] = weights, "w"
    fit = sf.fit(x, y, weights=weights, **model)
    yield fit
    yield pickle.loads(pickle.dumps(fit))
    yield sf.fit(x, y, weights=weights, progress=False, threads=1, **model)
    yield sf.fit(**names, data=pa.table(table).to_reader(), **model)
    halves = np.array_split(np.arange(len(x)), 2 if len(x) > 1 else 1)
    parts = (
        sf.moments(x[h], y[h], weights=None if weights is None else weights[h]) for h in halves
    )
    yield sum(parts).fit(**model)
    if len(x) < 100:
        text = io.BytesIO()
        np.savetxt(text, np.column_stack([*table.values()]), "%.0f", ",", header=",".join(table))
        yield sf.fit(**names, data=io.BytesIO(text.getvalue()), **model)


@pytest.mark.parametrize("flaw", FLAWS)
@pytest.mark.parametrize("p", [1, 3, 15, 16, 17, 24])
def test_one_fit(p, flaw):
    rng = np.random.default_rng([p, FLAWS.index(flaw)])
    for n in (1, p // 2 + 1, p, p + 1, 2 * p + 1, 2 * p + 2, 300, 10_000, 10_001):
        x, y = degenerate_design(rng, n, p, flaw)
        options = random_options(rng, x, y)
        truth = Truth(x, y, **options)
        for fit in ways_to_fit(x, y, **options):
            truth.check(fit)


@pytest.mark.parametrize("flaw", FLAWS)
@pytest.mark.parametrize("ridge", [0, 3])
@pytest.mark.parametrize("intercept", [False, True])
def test_the_short_cuts_for_wide_fits(kernel, rng, flaw, ridge, intercept):
    for n in (7, 200):
        x, y = degenerate_design(rng, n, 24, flaw)
        fit = sf.fit(x, y, intercept=intercept, ridge=ridge)
        Truth(x, y, intercept=intercept, ridge=ridge).check(fit)
        # Standard errors come from the general solver, which must alias the same terms.
        assert ridge or fit.df_resid == 0 or np.array_equal(*np.isnan([fit.params, fit.stderr]))


@pytest.mark.parametrize("flaw", ["none", "ones", "all"])
@pytest.mark.parametrize(("p", "targets"), [(3, 6), (16, 2), (16, 3), (17, 5), (17, 40)])
def test_targets_with_gaps_of_their_own(p, targets, flaw):
    rng = np.random.default_rng([p, targets])
    x, y = degenerate_design(rng, 900, p, flaw)
    options = random_options(rng, x, y)
    y = y[:, None] + rng.integers(-99, 99, (900, targets))
    y[rng.random(y.shape) < rng.choice([0, 0.002, 0.01, 0.6], targets)] = np.nan
    fit = sf.fit(x, y, **options)
    assert fit.moments == sf.fit(x, y, threads=1, **options).moments
    for k in range(targets):
        Truth(x, y[:, k], **options).check(fit, k)
    counted = 900 if options["weights"] is None else np.count_nonzero(options["weights"])
    assert_array_equal(fit.n + fit.n_dropped, counted)


def subset(options, rows):
    weights = options["weights"]
    return options | {"weights": None if weights is None else weights[rows]}


@pytest.mark.parametrize("flaw", ["ones", "zero", "dummies", "all"])
@pytest.mark.parametrize("p", [3, 17, 63, 64])
@pytest.mark.parametrize("keys", ["few", "sorted", "many"])
def test_groups(p, flaw, keys):
    rng = np.random.default_rng([p, FLAWS.index(flaw), len(keys)])
    sizes = [1, 2, p, 320, 321, 700] + [4] * (keys == "many") * 400
    by = np.repeat(np.arange(len(sizes)), sizes)
    by = by if keys == "sorted" else rng.permutation(by)
    x, y = degenerate_design(rng, len(by), p, flaw)
    options = random_options(rng, x, y)
    fits = sf.fit_groups(x, y, by=by, **options)
    again = pickle.loads(pickle.dumps(fits))
    for key in range(6) if p < 63 else (1, rng.integers(2, 6)):
        if fits.n[key]:
            truth = Truth(x[by == key], y[by == key], **subset(options, by == key))
            truth.check(fits, key)
            truth.check(again, key)
            truth.check(fits[key])


@pytest.mark.parametrize("flaw", ["none", "ones", "all"])
@pytest.mark.parametrize("p", [3, 17, 64])
@pytest.mark.parametrize("window", [5, 128, 300, None])
def test_windows(p, flaw, window):
    rng = np.random.default_rng([p, FLAWS.index(flaw), window or 0])
    x, y = degenerate_design(rng, 450, p, flaw)
    options = random_options(rng, x, y)
    fits = sf.fit_rolling(x, y, window=window, min_rows=1, **options)
    for end in (2, rng.integers(120, 140), 449)[p > 63 :]:
        rows = slice(max(end + 1 - (window or 450), 0), end + 1)
        Truth(x[rows], y[rows], **subset(options, rows)).check(fits, end)


@pytest.mark.parametrize("flaw", ["none", "ones", "all"])
@pytest.mark.parametrize(("p", "n"), [(3, 2), (3, 320), (3, 321), (17, 8), (17, 50), (64, 20)])
def test_batches(p, n, flaw):
    rng = np.random.default_rng([p, n, FLAWS.index(flaw)])
    x, y = degenerate_design(rng, n, p, flaw)
    options = random_options(rng, x, y)
    y = y + rng.integers(-99, 99, (9, n))
    shared = np.broadcast_to(x, (9, n, p))
    for design in (shared, shared.copy()):
        Truth(x, y[8], **options).check(sf.fit_batch(design, y, **options), 8)
