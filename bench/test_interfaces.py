"""Frames, the estimator, many targets, correlations and predictions."""

from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import pytest
import sigmafit as sf
from array_peers import Call, Problem, normal_equations, with_ones
from race import OURS, Entrant, Race, entries, run
from test_arrays import problem


def frame_of(module: str, data: Problem) -> Any:
    library = pytest.importorskip(module)
    columns = {
        f"x{j}": np.ascontiguousarray(c) for j, c in enumerate(data.x.reshape(len(data.y), -1).T)
    }
    options = {"copy": False} if module == "pandas" else {}
    return (getattr(library, "DataFrame", None) or library.table)(
        columns | {"y": data.y}, **options
    )


def our_fit_of(module: str, data: Problem) -> Call:
    frame = frame_of(module, data)
    return lambda: sf.fit(y="y", data=frame).params


def numpy_fit_of(module: str, data: Problem) -> Call:
    frame = frame_of(module, data)
    names = [name for name in frame.columns if name != "y"]

    def call() -> Any:
        arrays = frame[names].to_numpy(), frame["y"].to_numpy(), None
        return normal_equations(SimpleNamespace(complete=lambda: arrays))()

    return call


def estimator(module: str) -> Entrant:
    def prepare(data: Problem) -> Call:
        pytest.importorskip("sklearn")
        regression = pytest.importorskip(module).LinearRegression
        return lambda: np.append(
            (model := regression().fit(data.x, data.y)).intercept_, model.coef_
        )

    return prepare


def with_targets(rows: int, predictors: int, targets: int) -> SimpleNamespace:
    rng = np.random.default_rng(targets)
    x, y = rng.normal(size=(rows, predictors)), rng.normal(size=(rows, targets))
    return SimpleNamespace(x=x, y=y, expected=np.linalg.lstsq(with_ones(x), y[:, -1])[0])


def normal_equations_of_targets(data: Any) -> Call:
    def call() -> Any:
        design = with_ones(data.x)
        return np.linalg.solve(design.T @ design, design.T @ data.y)[:, -1]

    return call


def with_ridge(rows: int, predictors: int, targets: int) -> SimpleNamespace:
    data = with_targets(rows, predictors, targets)
    penalty = np.eye(predictors + 1)[1:]
    sides = np.append(data.y[:, -1], np.zeros(predictors))
    data.expected = np.linalg.lstsq(np.vstack([with_ones(data.x), penalty]), sides)[0]
    return data


def ridge_of_targets(data: Any) -> Call:
    def call() -> Any:
        design = with_ones(data.x)
        penalty = np.diag(np.arange(design.shape[1]) > 0)
        return np.linalg.solve(design.T @ design + penalty, design.T @ data.y)[:, -1]

    return call


def with_gaps(rows: int, predictors: int, targets: int) -> SimpleNamespace:
    data = with_targets(rows, predictors, targets)
    data.y[np.random.default_rng(rows).random(data.y.shape) < 0.02] = np.nan
    kept = ~np.isnan(data.y[:, -1])
    data.expected = np.linalg.lstsq(with_ones(data.x[kept]), data.y[kept, -1])[0]
    return data


def masked_normal_equations(data: Any) -> Call:
    def call() -> Any:
        design, is_there = with_ones(data.x), ~np.isnan(data.y)
        products = np.tensordot(is_there.T * 1.0, design[:, :, None] * design[:, None, :], 1)
        sides = np.where(is_there, data.y, 0).T @ design
        return np.linalg.solve(products, sides[..., None])[-1, :, 0]

    return call


def fitted_targets(rows: int, predictors: int, targets: int) -> SimpleNamespace:
    """The answer is the last target's last three fitted values."""
    data = with_targets(rows, predictors, targets)
    data.fit, data.expected = sf.fit(data.x, data.y), with_ones(data.x[-3:]) @ data.expected
    return data


def numpy_predictions(data: Any) -> Call:
    slopes, intercepts = data.fit.coef.T.copy(), data.fit.intercept
    return lambda: (data.x @ slopes + intercepts)[-3:, -1]


def fitted(rows: int, predictors: int = 0, degree: int = 1) -> Problem:
    """The answer is the last three fitted values."""
    data = problem(rows, predictors, degree)
    design = with_ones(data.x[-3:]) if predictors else np.vander(data.x[-3:], degree + 1, True)
    data.params, data.expected = data.expected, design @ data.expected
    return data


def our_predict(data: Problem) -> Call:
    fit = sf.fit(data.x, data.y, degree=data.degree)
    return lambda: fit.predict(data.x)[-3:]


def correlated() -> SimpleNamespace:
    x = problem(300_000, 40).x
    return SimpleNamespace(x=x, expected=np.corrcoef(x[:, 0], x[:, 1])[0, 1])


ESTIMATORS = {
    OURS: estimator("sigmafit.sklearn"),
    "scikit-learn": estimator("sklearn.linear_model"),
    "intelex": estimator("sklearnex.linear_model"),
}
TARGETS = {
    OURS: lambda d: lambda: sf.fit(d.x, d.y).params[-1],
    "numpy normal equations": normal_equations_of_targets,
}
SIZES = {"300 x 4": (300, 4), "3e6 x 4": (3 * 10**6, 4), "2e5 x 60": (200_000, 60)}
RACES = [
    *(
        Race(
            f"{module} frame, {size}",
            partial(problem, *shape),
            {
                OURS: partial(our_fit_of, module),
                "numpy normal equations": partial(numpy_fit_of, module),
            },
        )
        for module in ("pandas", "polars")
        for size, shape in SIZES.items()
    ),
    *(
        Race(
            f"{module} table, a line of 1e7 rows",
            partial(problem, 10**7),
            {
                OURS: partial(our_fit_of, module),
                "the same arrays": lambda d: lambda: sf.fit(d.x, d.y).params,
            },
            side_goals={"the same arrays": 1 / 1.2},
        )
        for module in ("pandas", "polars", "pyarrow")
    ),
    *(
        Race(f"the estimator, {size}", partial(problem, *shape), ESTIMATORS)
        for size, shape in SIZES.items()
    ),
    *(
        Race(f"{rows:,} x {p}, {k:,} targets", partial(with_targets, rows, p, k), TARGETS)
        for rows, p, k in ((500_000, 5, 20), (100_000, 50, 20), (2000, 3, 5000), (2000, 100, 5000))
    ),
    *(
        Race(f"2,500 x {p}, 4,000 targets", partial(with_targets, 2500, p, 4000), TARGETS, 1.2)
        for p in (3, 80)
    ),
    Race(
        "2,500 x 3, 2,000 targets that each lack 2% of the rows",
        partial(with_gaps, 2500, 3, 2000),
        TARGETS | {"numpy normal equations": masked_normal_equations},
    ),
    Race(
        "ridge, 2,500 x 80, 1,000 targets",
        partial(with_ridge, 2500, 80, 1000),
        {
            OURS: lambda d: lambda: sf.fit(d.x, d.y, ridge=1.0).params[-1],
            "numpy normal equations": ridge_of_targets,
        },
    ),
    *(
        Race(
            f"`predict`, 2,500 x {p}, 1,000 targets",
            partial(fitted_targets, 2500, p, 1000),
            {OURS: lambda d: lambda: d.fit.predict(d.x)[-3:, -1], "numpy": numpy_predictions},
        )
        for p in (3, 80)
    ),
    Race(
        "`corr`, 3e5 x 40",
        correlated,
        {
            OURS: lambda d: lambda: sf.corr(d.x)[0, 1],
            "corrcoef": lambda d: lambda: np.corrcoef(d.x.T)[0, 1],
        },
    ),
    Race(
        "`predict`, 1e7 rows, degree 3",
        partial(fitted, 10**7, degree=3),
        {OURS: our_predict, "polyval": lambda d: lambda: np.polyval(d.params[::-1], d.x)[-3:]},
        3,
    ),
    *(
        Race(
            f"`predict`, {size}",
            partial(fitted, *shape),
            {OURS: our_predict, "numpy": lambda d: lambda: (d.x @ d.params[1:] + d.params[0])[-3:]},
            1 if size == "3e5 x 50" else None,
        )
        for size, shape in (SIZES | {"3e5 x 50": (300_000, 50)}).items()
    ),
]


@pytest.mark.parametrize(("table", "race", "entrant"), list(entries({"Other interfaces": RACES})))
def test_interfaces(benchmark: Any, table: str, race: Race, entrant: str) -> None:
    run(benchmark, table, race, entrant)
