"""Windows by group and by duration, half-lives, and cubes."""

from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import pytest
import sigmafit as sf
from array_peers import Call, with_ones
from race import OURS, Race, entries, run

pl = pytest.importorskip("polars")
ROWS, NAMES = 10**6, ["a", "b", "c"]


def panel(groups: int, window: int | None, halflife: int | None = None) -> SimpleNamespace:
    """Interleaved groups at irregular times. The answer is the fit at the last row."""
    rng = np.random.default_rng(groups)
    x, keys = rng.normal(size=(ROWS, 3)), rng.permutation(ROWS) % groups
    y, own = x.sum(axis=1) + rng.normal(size=ROWS), np.flatnonzero(keys == keys[-1])
    own = own[-window:] if window else own
    roots = 0.5 ** (np.arange(len(own))[::-1] / (2 * halflife if halflife else np.inf))
    expected = np.linalg.lstsq(with_ones(x[own]) * roots[:, None], y[own] * roots)[0]
    times = np.datetime64("2024-01-01", "us") + rng.exponential(1e6, ROWS).cumsum().astype(int)
    frame = pl.DataFrame(x, NAMES, orient="row").with_columns(y=y, k=keys, t=times)
    reach = {"halflife": halflife} if halflife else {"window": window}
    return SimpleNamespace(
        frame=frame, by="k" if groups > 1 else None, reach=reach, expected=expected
    )


def timed() -> SimpleNamespace:
    """Both kinds of window end with the same 250 or so rows."""
    times = panel(1, 250).frame["t"].to_numpy()
    return panel(1, int(np.sum(times > times[-1] - np.timedelta64(250, "s"))))


def ours(data: Any, **reach: Any) -> Call:
    options = {"data": data.frame, "by": data.by, **(reach or data.reach)}
    return lambda: sf.fit_rolling(NAMES, "y", **options).params[-1]


def polars_ols(data: Any) -> Call:
    pytest.importorskip("polars_ols")
    fits, options = pl.col("y").least_squares, {"add_intercept": True, "mode": "coefficients"}
    query = (
        fits.rls(*NAMES, half_life=data.reach["halflife"], **options)
        if "halflife" in data.reach
        else fits.rolling_ols(*NAMES, window_size=data.reach["window"], **options)
    )
    query = query.over(data.by) if data.by else query
    return lambda: np.roll(list(data.frame.select(query)[-1, 0].values()), 1)


def polars_ds(data: Any) -> Call:
    rolling = pytest.importorskip("polars_ds").rolling_lin_reg
    query = rolling(*NAMES, target="y", window_size=data.reach["window"], add_bias=True)
    return lambda: np.roll(data.frame.select(query.over(data.by))[-1, 0]["coeffs"], 1)


def cube() -> SimpleNamespace:
    x, y = np.arange(200.0), np.random.default_rng(0).normal(size=(200, 400, 500))
    return SimpleNamespace(x=x, y=y, expected=np.linalg.pinv(with_ones(x)) @ y[:, -1, -1])


def along_the_last_axis(data: Any) -> Call:
    y = np.ascontiguousarray(np.moveaxis(data.y, 0, -1))
    return lambda: sf.fit_batch(data.x, y, axis=-1).params[-1, -1]


GROUPED = {OURS: ours, "polars-ols": polars_ols, "polars-ds": polars_ds}
FADING = {OURS: ours, "polars-ols": polars_ols}
RACES = [
    *(
        Race(f"1e6 x 3 in {k} groups, window 250", partial(panel, k, 250), GROUPED, 5)
        for k in (5, 500)
    ),
    # polars-ols is the slower peer here, by far.
    Race(
        "1e6 x 3 in 100,000 groups, window 8",
        partial(panel, 10**5, 8),
        {OURS: ours, "polars-ds": polars_ds},
        5,
    ),
    Race("1e6 x 3, half-life 60", partial(panel, 1, None, 60), FADING, 4),
    Race("1e6 x 3 in 5 groups, half-life 60", partial(panel, 5, None, 60), FADING, 4),
    Race("1e6 x 3 in 100,000 groups, half-life 60", partial(panel, 10**5, None, 60), {OURS: ours}),
    Race(
        "1e6 x 3, window of 250 s",
        timed,
        {OURS: partial(ours, on="t", window="250s"), "as many rows": ours},
        side_goals={"as many rows": 1 / 1.5},
    ),
    Race(
        "a trend per pixel, 200 x 400 x 500, axis 0",
        cube,
        {
            OURS: lambda d: lambda: sf.fit_batch(d.x, d.y, axis=0).params[-1, -1],
            "polyfit": lambda d: lambda: np.polyfit(d.x, d.y.reshape(200, -1), 1)[::-1, -1],
            "the last axis": along_the_last_axis,
        },
        side_goals={"the last axis": 1 / 1.5},
    ),
]


@pytest.mark.parametrize(("table", "race", "entrant"), list(entries({"Windows and cubes": RACES})))
def test_windows(benchmark: Any, table: str, race: Race, entrant: str) -> None:
    run(benchmark, table, race, entrant)
