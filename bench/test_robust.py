"""Robust, clustered and Newey-West errors of ten predictors in a pandas frame."""

from functools import partial
from typing import Any

import numpy as np
import pytest
import sigmafit as sf
from array_peers import Call
from race import OURS, Race, entries, run

pd = pytest.importorskip("pandas")

ROWS, LAGS = 2_000_000, 10
NAMES = [f"x{j}" for j in range(10)]
FORMULA = "y ~ " + " + ".join(NAMES)


class Errors:
    def __init__(self, kind: str, clusters: int = 1, is_sorted: bool = False) -> None:
        rng = np.random.default_rng(clusters)
        self.kind, self.frame = kind, pd.DataFrame({n: rng.normal(size=ROWS) for n in NAMES})
        ids = rng.integers(clusters, size=ROWS)
        self.frame["id"] = np.sort(ids) if is_sorted else ids
        noise = rng.normal(size=ROWS) * self.frame.x1 + np.sin(self.frame["id"])
        self.frame["y"] = self.frame.x0 + noise
        self.expected = by_hand(self)()


def ours(case: Errors) -> Call:
    options = {"HC1": {"vcov": "HC1"}, "HAC": {"vcov": "HAC", "lags": LAGS}}
    return lambda: (
        sf.fit(FORMULA, data=case.frame, **options.get(case.kind, {"cluster": "id"})).stderr
    )


def by_hand(case: Errors) -> Call:
    def call() -> Any:
        x, y = np.ones((ROWS, 11), order="F"), case.frame.y.to_numpy()
        for j, name in enumerate(NAMES, 1):
            x[:, j] = case.frame[name]
        bread = np.linalg.inv(x.T @ x)
        x *= (y - x @ (bread @ (x.T @ y)))[:, None]
        factor = ROWS / (ROWS - 11)
        if case.kind == "cluster":
            ids = case.frame["id"].to_numpy()
            groups = np.count_nonzero(np.bincount(ids))
            x = np.array([np.bincount(ids, column) for column in x.T]).T
            factor = groups / (groups - 1) * (ROWS - 1) / (ROWS - 11)
        middle = x.T @ x
        for lag in range(1, LAGS + 1) if case.kind == "HAC" else ():
            cross = x[lag:].T @ x[:-lag]
            middle += (1 - lag / (LAGS + 1)) * (cross + cross.T)
        return np.sqrt(factor * (bread @ middle @ bread).diagonal())

    return call


def with_statsmodels(case: Errors) -> Call:
    sm = pytest.importorskip("statsmodels.api")
    x = sm.add_constant(case.frame[NAMES])
    options = {
        "HAC": {"maxlags": LAGS, "use_correction": True},
        "cluster": {"groups": case.frame["id"]},
    }
    return lambda: (
        sm.OLS(case.frame.y, x).fit(cov_type=case.kind, cov_kwds=options.get(case.kind)).bse
    )


def with_pyfixest(case: Errors) -> Call:
    feols = pytest.importorskip("pyfixest").feols
    vcov = "HC1" if case.kind == "HC1" else {"CRV1": "id"}
    return lambda: feols(FORMULA, case.frame, vcov=vcov, lean=True, copy_data=False).se()


NUMPY = {OURS: ours, "numpy": by_hand}
ALL = NUMPY | {"statsmodels": with_statsmodels, "pyfixest": with_pyfixest}
RACES = [
    Race("HC1, 2e6 x 10", partial(Errors, "HC1"), ALL, 3, headline=True),
    Race("10,000 clusters, 2e6 x 10", partial(Errors, "cluster", 10_000), ALL, 5),
    *(
        Race(
            f"{count:,} clusters, {order}",
            partial(Errors, "cluster", count, order == "sorted"),
            NUMPY,
        )
        for count in (50, 1_000_000)
        for order in ("shuffled", "sorted")
    ),
    Race(
        "HAC, 10 lags, 2e6 x 10",
        partial(Errors, "HAC"),
        NUMPY | {"statsmodels": with_statsmodels},
        10,
    ),
]


@pytest.mark.parametrize(("table", "race", "entrant"), list(entries({"Robust errors": RACES})))
def test_robust(benchmark: Any, table: str, race: Race, entrant: str) -> None:
    run(benchmark, table, race, entrant)
