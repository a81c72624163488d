"""Fits on arrays."""

from functools import partial
from typing import Any

import array_peers as peers
import numpy as np
import pytest
import sigmafit as sf
from race import LIMIT, OURS, REFERENCE, Entrant, Race, entries, run


def problem(
    rows: int,
    predictors: int = 0,
    degree: int = 1,
    dtype: str = "f8",
    order: Any = "C",
    offset: float = 0,
    weighted: bool = False,
    gaps: bool = False,
    noise: float = 1,
    twins: float = 0,
) -> peers.Problem:
    rng = np.random.default_rng(rows)
    shape = (rows, predictors) if predictors else (rows,)
    x = rng.normal(offset, 1, shape) if degree == 1 else rng.uniform(-1, 1, shape)
    if twins:
        x[:, 1] = x[:, 0] + twins * x[:, 1]
    y = 1 + x.reshape(rows, -1) @ rng.normal(size=predictors or 1) + noise * rng.normal(size=rows)
    if gaps:
        y[rng.random(rows) < 0.01] = np.nan
    weights = rng.uniform(0.5, 2, rows) if weighted else None
    if dtype[0] == "i":
        x, y = 20 * x, 20 * y
    return peers.Problem(x.astype(dtype, order), y.astype(dtype), degree, weights, gaps)


def too_few_rows() -> peers.Problem:
    """Many solutions fit every row, so the answer is the fitted values."""
    data = problem(100, 2000)
    data.expected = data.y
    return data


def with_all_dummies(rows: int, predictors: int) -> peers.Problem:
    """The last ten columns add up to 1, so the answer is the slopes of the others."""
    data = problem(rows, predictors)
    data.x[:, -10:] = np.eye(10)[data.x[:, -10:].argmax(axis=1)]
    data.expected = np.linalg.lstsq(data.x, data.y)[0][:-10]
    return data


def shortest_by_normal_equations(data: peers.Problem) -> peers.Call:
    def call() -> Any:
        x, y, sums = data.x, data.y, data.x.sum(axis=0)
        products = x.T @ x - np.outer(sums, sums / len(y))
        return np.linalg.lstsq(products, y @ x - sums * y.mean(), rcond=1e-10)[0][:-10]

    return call


def our_fitted(data: peers.Problem) -> peers.Call:
    return lambda: sf.fit(data.x, data.y).predict(data.x)


def fitted_by_lstsq(data: peers.Problem) -> peers.Call:
    return lambda: (design := peers.with_ones(data.x)) @ np.linalg.lstsq(design, data.y)[0]


LINE: dict[str, Entrant] = {
    OURS: peers.sigmafit,
    "polyfit": peers.polyfit,
    "linregress": peers.linregress,
    "polars-ds": peers.polars_ds,
    "scikit-learn": peers.scikit_learn,
    "intelex": peers.intelex,
}
SEVERAL: dict[str, Entrant] = {
    OURS: peers.sigmafit,
    "numpy normal equations": peers.normal_equations,
    "lstsq": peers.lstsq,
    "polars-ds": peers.polars_ds,
    "scikit-learn": peers.scikit_learn,
    "intelex": peers.intelex,
}
POLYNOMIAL: dict[str, Entrant] = {
    OURS: peers.sigmafit,
    "Polynomial.fit": peers.polynomial_fit,
    "polyfit": peers.polyfit,
}
READ: dict[str, Entrant] = {LIMIT: peers.limit}


def without(entrants: dict[str, Entrant], *names: str) -> dict[str, Entrant]:
    return {name: entrant for name, entrant in entrants.items() if name not in names}


FAST_SEVERAL = without(SEVERAL, "lstsq", "scikit-learn")
GOALS = [
    Race("line, 100 rows", partial(problem, 100), LINE, 5, headline=True),
    Race("line, 1e4 rows", partial(problem, 10**4), LINE, 6),
    Race("line, 12,000 rows", partial(problem, 12_000), LINE, 6),
    Race(
        "line, 1e6 rows",
        partial(problem, 10**6),
        LINE | {REFERENCE: peers.reference},
        side_goals={REFERENCE: 1000},
    ),
    Race(
        "line, 1e7 rows",
        partial(problem, 10**7),
        LINE | READ | {"numpy sums": peers.numpy_sums},
        6,
        {"numpy sums": 2, LIMIT: 1 / 1.5},
        headline=True,
    ),
    Race("1,000 x 5", partial(problem, 1000, 5), SEVERAL, 2),
    Race("2e6 x 10", partial(problem, 2 * 10**6, 10), SEVERAL | READ, 2, headline=True),
    Race(
        "degree 3, 5e6 rows",
        partial(problem, 5 * 10**6, degree=3),
        POLYNOMIAL | READ,
        30,
        headline=True,
    ),
    Race("degree 10, 5e6 rows", partial(problem, 5 * 10**6, degree=10), POLYNOMIAL | READ, 30),
    Race("5e5 x 100", partial(problem, 500_000, 100), FAST_SEVERAL, 2, headline=True),
    Race("5e4 x 1,000", partial(problem, 50_000, 1000), FAST_SEVERAL, 1.2, headline=True),
    Race("45,000 x 950", partial(problem, 45_000, 950), FAST_SEVERAL, 1.3),
    Race("100 x 2,000", too_few_rows, {OURS: our_fitted, "lstsq": fitted_by_lstsq}, 0.2),
]

wide = partial(problem, 300_007, 77)
line, several = partial(problem, 7_000_003), partial(problem, 1_500_001, 8)
NEIGHBOURS = [
    Race("line, 7e6 rows, float32", partial(line, dtype="f4"), LINE, tolerance=1e-3),
    Race(
        "line, 7e6 rows, weights",
        partial(line, weighted=True),
        without(LINE, "linregress", "polars-ds"),
    ),
    Race("line, 7e6 rows, 1% missing", partial(line, gaps=True), LINE),
    Race("1.5e6 x 8, mean 4 sd from 0", partial(several, offset=4), FAST_SEVERAL),
    Race("1.5e6 x 8, Fortran order", partial(several, order="F"), FAST_SEVERAL),
    Race("1.5e6 x 8, float32", partial(several, dtype="f4"), FAST_SEVERAL, tolerance=1e-3),
    Race("1.5e6 x 8, weights", partial(several, weighted=True), without(FAST_SEVERAL, "polars-ds")),
    Race("1.5e6 x 8, 1% missing", partial(several, gaps=True), FAST_SEVERAL),
    Race("1.5e6 x 8, int64", partial(several, dtype="i8"), FAST_SEVERAL),
    Race("3e5 x 77, Fortran order", partial(wide, order="F"), FAST_SEVERAL),
    Race("3e5 x 77, float32", partial(wide, dtype="f4"), FAST_SEVERAL, tolerance=1e-3),
    Race("3e5 x 77, weights", partial(wide, weighted=True), without(FAST_SEVERAL, "polars-ds")),
    Race("3e5 x 77, 1% missing", partial(wide, gaps=True), FAST_SEVERAL),
    Race("3e5 x 77, nearly perfect", partial(wide, noise=1e-4), FAST_SEVERAL),
    Race("3e5 x 77, condition 1e3", partial(wide, twins=2e-3), FAST_SEVERAL),
    Race("3e5 x 77, condition 1e5", partial(wide, twins=2e-5), FAST_SEVERAL, tolerance=1e-3),
    Race(
        "3e5 x 77, with all of 10 dummies",
        partial(with_all_dummies, 300_007, 77),
        {
            OURS: lambda d: lambda: sf.fit(d.x, d.y).coef[:-10],
            "numpy normal equations": shortest_by_normal_equations,
        },
    ),
]
SWEEP = [
    Race(
        f"{rows:,} x {p}",
        partial(problem, rows, p),
        FAST_SEVERAL,
        1.5 if size == "small" and p >= 12 else None,
    )
    for size in ("small", "large")
    for p in (1, 2, 4, 7, 12, 15, 16, 24, 40, 64, 128, 200)
    for rows in [2000 if size == "small" else 15_000_000 // p]
]


@pytest.mark.parametrize(
    ("table", "race", "entrant"),
    list(
        entries(
            {"Arrays": GOALS, "Other kinds of array": NEIGHBOURS, "From 1 to 200 predictors": SWEEP}
        )
    ),
)
def test_fit(benchmark: Any, table: str, race: Race, entrant: str) -> None:
    run(benchmark, table, race, entrant)
