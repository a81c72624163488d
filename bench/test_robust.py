"""Robust, clustered and Newey-West errors of ten predictors in a pandas frame."""

from functools import partial
from typing import Any

import numpy as np
import pytest
import sigmafit as sf
from array_peers import Call
from race import OURS, Race, entries, run
from scipy import sparse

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


class BesideLevels:
    """Four slopes and a factor. The answer is the slopes' errors, but for their common factor."""

    def __init__(self, **options: Any) -> None:
        rng, rows = np.random.default_rng(0), ROWS // 4
        self.options, self.frame = (
            options,
            pd.DataFrame({n: rng.normal(size=rows) for n in NAMES[:4]}),
        )
        for name, count in (("f", 500), ("firm", 2000), ("day", 1000)):
            self.frame[name] = pd.Categorical(rng.integers(count, size=rows))
        self.frame["y"] = self.frame.x0 + rng.normal(size=rows) * self.frame.x1
        self.expected = sparse_by_hand(self)()


def ours_beside_levels(case: BesideLevels) -> Call:
    def call() -> Any:
        errors = sf.fit("y ~ x0 + x1 + x2 + x3 + f", data=case.frame, **case.options).stderr[1:5]
        return errors / errors[0]

    return call


def sparse_by_hand(case: BesideLevels) -> Call:
    def summing(codes: Any) -> Any:
        return sparse.csc_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)))

    def call() -> Any:
        frame, y = case.frame, case.frame.y.to_numpy()
        f, firm, day = (frame[name].cat.codes.to_numpy("i8") for name in ("f", "firm", "day"))
        dense = np.column_stack([np.ones(len(y)), frame[NAMES[:4]]])
        x = sparse.hstack([sparse.csr_array(dense), summing(f).T[:, 1:]], "csr")
        bread = np.linalg.inv((x.T @ x).toarray())
        scores = sparse.diags_array(y - x @ (bread @ (x.T @ y))) @ x
        if lags := case.options.get("lags"):
            weights = np.full(lags + 1, (lags + 1) ** -0.5)
            windows = sparse.diags_array(
                weights, offsets=-np.arange(lags + 1), shape=(len(y) + lags, len(y))
            )
            parts = [(windows, 1)]
        else:
            parts = [(summing(firm), 1), (summing(day), 1), (summing(firm * 1000 + day), -1)]
        sums = ((part.tocsr() @ scores, sign) for part, sign in parts)
        middle = sum(sign * (own.T @ own).toarray() for own, sign in sums)
        values, vectors = np.linalg.eigh(bread @ middle @ bread)
        errors = np.sqrt(vectors[1:5] ** 2 @ np.maximum(values, 0))
        return errors / errors[0]

    return call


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
    *(
        Race(
            f"{name}, 5e5 x 4 and a factor of 500 levels",
            partial(BesideLevels, **options),
            {OURS: ours_beside_levels, "scipy.sparse": sparse_by_hand},
        )
        for name, options in (
            ("HAC, 10 lags", {"vcov": "HAC", "lags": LAGS}),
            ("two-way clusters", {"cluster": ["firm", "day"]}),
        )
    ),
]


@pytest.mark.parametrize(("table", "race", "entrant"), list(entries({"Robust errors": RACES})))
def test_robust(benchmark: Any, table: str, race: Race, entrant: str) -> None:
    run(benchmark, table, race, entrant)
