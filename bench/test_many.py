"""Many fits in one call, and choosing a degree."""

from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import pytest
import sigmafit as sf
from array_peers import Call, with_ones
from race import OURS, Race, entries, run


def rows(count: int, predictors: int) -> SimpleNamespace:
    rng = np.random.default_rng(count)
    x = rng.normal(size=(count, predictors))
    return SimpleNamespace(x=x, y=x.sum(axis=1) + rng.normal(size=count), rng=rng)


def frame_of(data: Any) -> tuple[Any, Any, list[str]]:
    pl = pytest.importorskip("polars")
    frame = pl.DataFrame(data.x, orient="row")
    keys = {"k": data.keys} if hasattr(data, "keys") else {}
    return pl, frame.with_columns(y=data.y, **keys), frame.columns


def grouped(groups: int, predictors: int = 1, style: str = "shuffled") -> SimpleNamespace:
    """The answer is the fit of the group with the least key."""
    data = rows(5_000_000, predictors)
    data.keys = data.rng.integers(1, groups, size=len(data.y))
    data.keys[:50] = 0
    data.keys = np.sort(data.keys) if style == "sorted" else data.keys
    data.expected = np.linalg.lstsq(with_ones(data.x[:50]), data.y[:50])[0]
    data.keys = np.char.add("id", data.keys.astype("U7")) if style == "text" else data.keys
    data.least = data.keys[0].item()
    return data


def our_groups(data: Any) -> Call:
    _, frame, names = frame_of(data)
    return lambda: sf.fit_groups(names, "y", by="k", data=frame).params[0]


def polars_groups(data: Any) -> Call:
    pl, frame, (x,) = frame_of(data)
    sums = {"b": pl.cov(x, "y") / pl.var(x), "x": pl.mean(x), "y": pl.mean("y")}
    line = {"a": pl.col("y") - pl.col("b") * pl.col("x"), "b": "b"}
    return lambda: frame.group_by("k").agg(**sums).filter(k=data.least).select(**line).row(0)


def duckdb_groups(data: Any) -> Call:
    connection = pytest.importorskip("duckdb").connect()
    _, frame, (x,) = frame_of(data)
    connection.register("frame", frame.to_arrow())
    connection.execute("create table t as select * from frame")
    query = f"select k, regr_intercept(y, {x}) a, regr_slope(y, {x}) b from t group by k"

    def call() -> Any:
        found = connection.sql(query).fetchnumpy()
        place = np.argmax(found["k"] == data.least)
        return found["a"][place], found["b"][place]

    return call


def polars_ds_groups(data: Any) -> Call:
    _, frame, names = frame_of(data)
    query = pytest.importorskip("polars_ds").lin_reg(*names, target="y", add_bias=True)
    return lambda: np.roll(frame.group_by("k").agg(query).filter(k=0).row(0)[1], 1)


def windowed(window: int) -> SimpleNamespace:
    data = rows(10**6, 3)
    data.window = window
    data.expected = np.linalg.lstsq(with_ones(data.x[-window:]), data.y[-window:])[0]
    return data


def polars_ols_rolling(data: Any) -> Call:
    pytest.importorskip("polars_ols")
    pl, frame, names = frame_of(data)
    options = {"window_size": data.window, "add_intercept": True, "mode": "coefficients"}
    query = pl.col("y").least_squares.rolling_ols(*names, **options)
    return lambda: np.roll(list(frame.select(query)[-1, 0].values()), 1)


def polars_ds_rolling(data: Any) -> Call:
    _, frame, names = frame_of(data)
    rolling = pytest.importorskip("polars_ds").rolling_lin_reg
    query = rolling(*names, target="y", window_size=data.window, add_bias=True)
    return lambda: np.roll(frame.select(query)[-1, 0]["coeffs"], 1)


def series() -> SimpleNamespace:
    x, y = np.arange(200.0), np.random.default_rng(0).normal(size=(200_000, 200))
    return SimpleNamespace(x=x, y=y, expected=y[-1] @ np.linalg.pinv(with_ones(x)).T)


def folded() -> SimpleNamespace:
    """The answer is the validation error of degree 3."""
    data = rows(200_000, 1)
    data.x = data.rng.uniform(-1, 1, 200_000)
    data.y += np.sin(3 * data.x)
    data.folds = data.rng.permutation(200_000) % 5
    held = [data.folds == fold for fold in range(5)]
    fitted = (np.polyval(np.polyfit(data.x[~h], data.y[~h], 3), data.x[h]) for h in held)
    data.expected = np.mean(
        [np.mean((f - data.y[h]) ** 2) for f, h in zip(fitted, held, strict=True)]
    )
    return data


def grid_search(data: Any) -> Call:
    from sklearn import linear_model, model_selection, pipeline, preprocessing

    search = model_selection.GridSearchCV(
        pipeline.make_pipeline(preprocessing.PolynomialFeatures(), linear_model.LinearRegression()),
        {"polynomialfeatures__degree": range(1, 11)},
        cv=model_selection.PredefinedSplit(data.folds),
        scoring="neg_mean_squared_error",
        n_jobs=-1,
    )
    return lambda: -search.fit(data.x[:, None], data.y).cv_results_["mean_test_score"][2]


LINES = {OURS: our_groups, "polars": polars_groups, "duckdb": duckdb_groups}
WINDOWS = {
    OURS: lambda d: lambda: sf.fit_rolling(d.x, d.y, window=d.window).params[-1],
    "polars-ols": polars_ols_rolling,
    "polars-ds": polars_ds_rolling,
}
RACES = [
    Race("5e6 rows in 1e5 groups, a line each", partial(grouped, 10**5), LINES, 3, headline=True),
    Race(
        "5e6 rows in 1e5 groups, 3 predictors",
        partial(grouped, 10**5, 3),
        {OURS: our_groups, "polars-ds": polars_ds_groups},
        10,
    ),
    Race("5e6 rows in 10 groups", partial(grouped, 10), LINES),
    Race("5e6 rows in 70 groups", partial(grouped, 70), LINES),
    Race("5e6 rows under 2e6 keys", partial(grouped, 2 * 10**6), LINES),
    Race("5e6 rows in 1e5 groups, sorted", partial(grouped, 10**5, style="sorted"), LINES),
    Race("5e6 rows in 1e5 groups, text keys", partial(grouped, 10**5, style="text"), LINES),
    *(
        Race(f"rolling, 1e6 x 3, window {w:,}", partial(windowed, w), WINDOWS, 4, headline=w == 250)
        for w in (10, 250, 50_000)
    ),
    Race(
        "200,000 series of 200 points",
        series,
        {
            OURS: lambda d: lambda: sf.fit_batch(d.x, d.y).params[-1],
            "polyfit": lambda d: lambda: np.polyfit(d.x, d.y.T, 1)[::-1, -1],
        },
        10,
    ),
    Race(
        "degrees 1 to 10, 5 folds, 2e5 rows",
        folded,
        {
            OURS: lambda d: lambda: sf.select(d.x, d.y, folds=d.folds).validation_mse[2, 0],
            "GridSearchCV": grid_search,
        },
        300,
    ),
]


# The cost of fresh pages comes in spells of a second or so in a virtual machine.
@pytest.mark.benchmark(max_time=3.0)
@pytest.mark.parametrize(("table", "race", "entrant"), list(entries({"Many fits": RACES})))
def test_many(benchmark: Any, table: str, race: Race, entrant: str) -> None:
    run(benchmark, table, race, entrant)
