"""Formulas with factors, to the standard errors. All give the slopes, and then their errors."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
import sigmafit as sf
from array_peers import Call
from r_peer import RSCRIPT, in_r
from race import OURS, Race, entries, run
from test_csv import FOLDER

pd, pl = pytest.importorskip("pandas"), pytest.importorskip("polars")

SLOPES = 4


class Factors:
    def __init__(self, rows: int, levels: tuple[int, ...], holder: str = "category") -> None:
        rng = np.random.default_rng(rows)
        frame = pd.DataFrame(rng.normal(size=(rows, 3)), columns=list("abc"))
        frame["e"] = rng.uniform(1, 9, rows)
        frame["y"] = frame.a - 2 * frame.b + np.log(frame.e) + rng.normal(size=rows)
        self.factors = [f"f{j}" for j in range(len(levels))]
        for name, count in zip(self.factors, levels, strict=True):
            codes = rng.integers(count, size=rows)
            frame[name] = pd.Categorical.from_codes(codes, [f"k{i:04}" for i in range(count)])
            frame["y"] += codes % 7
        self.formula = " + ".join(["y ~ a + b + c + log(e)", *self.factors])
        self.frame = self.data = frame
        if holder == "CSV":
            self.data = Path(FOLDER.name) / "factors.csv"
            pl.from_pandas(frame).write_csv(self.data)
        elif holder == "str":
            self.data = frame.astype(dict.fromkeys(self.factors, holder))
        self.expected = by_hand(self)()

    def categorical(self) -> Any:
        """The quickest way to a pandas frame with categoricals."""
        if isinstance(self.data, Path):
            kinds = dict.fromkeys(self.factors, pl.Categorical)
            return pl.read_csv(self.data, schema_overrides=kinds).to_pandas()
        return self.data.astype(dict.fromkeys(self.factors, "category"))


def ours(case: Factors) -> Call:
    def call() -> Any:
        fit = sf.fit(case.formula, data=case.data)
        return np.concatenate([fit.params[1 : 1 + SLOPES], fit.stderr[1 : 1 + SLOPES]])

    return call


def by_hand(case: Factors) -> Call:
    def call() -> Any:
        frame = case.categorical()
        n, y = len(frame), frame.y.to_numpy()
        dense = np.column_stack([frame.a, frame.b, frame.c, np.log(frame.e), np.ones(n), y])
        sizes = [len(frame[name].cat.categories) for name in case.factors]
        firsts = np.cumsum([0, *sizes], dtype=np.int32)
        codes = np.column_stack([frame[name].cat.codes for name in case.factors]) + firsts[:-1]
        starts = np.arange(0, codes.size + 1, len(sizes), dtype=np.int32)
        dummies = scipy.sparse.csr_array((np.ones(codes.size), codes.ravel(), starts))
        cross = dummies.T @ dense
        whole = np.block([[dense.T @ dense, cross.T], [cross, (dummies.T @ dummies).toarray()]])
        kept = np.delete(np.arange(len(whole)), [SLOPES + 1, *(firsts[:-1] + SLOPES + 2)])
        factor, side = scipy.linalg.cho_factor(whole[np.ix_(kept, kept)]), whole[kept, SLOPES + 1]
        params = scipy.linalg.cho_solve(factor, side)
        inverse = scipy.linalg.lapack.dpotri(factor[0])[0].diagonal()
        errors = np.sqrt(inverse * (y @ y - params @ side) / (n - len(kept)))
        return np.concatenate([params[:SLOPES], errors[:SLOPES]])

    return call


def with_glum(case: Factors) -> Call:
    glum = pytest.importorskip("glum")

    def call() -> Any:
        frame = case.categorical()
        x = frame.assign(e=np.log(frame.e)).drop(columns="y")
        model = glum.GeneralizedLinearRegressor(family="normal", drop_first=True, robust=False)
        model.fit(x, frame.y, store_covariance_matrix=True)
        return np.concatenate([model.coef_[:SLOPES], model.std_errors()[1 : 1 + SLOPES]])

    return call


def with_statsmodels(case: Factors) -> Call:
    ols = pytest.importorskip("statsmodels.formula.api").ols

    def call() -> Any:
        fit = ols(case.formula.replace("log", "np.log"), case.data).fit()
        return np.concatenate([fit.params[-SLOPES:], fit.bse[-SLOPES:]])

    return call


def with_lm(case: Factors) -> Call:
    return in_r(f"coef(summary(lm({case.formula}, d)))[2:5, 1:2]", case.frame)


def with_fixest(case: Factors) -> Call:
    formula = case.formula.replace("+ f0", "| f0")
    fit = f"fixest::feols({formula}, d, vcov = 'iid', nthreads = {sf.info()['threads']})"
    return in_r(f"as.matrix(fixest::coeftable({fit}))[, 1:2]", case.frame)


QUICK = {OURS: ours, "scipy.sparse": by_hand}
"""For thousands of levels, where glum takes several times as long."""
LARGE = QUICK | {"glum": with_glum}
FIXEST = {"fixest, absorbing": with_fixest} if RSCRIPT else {}
THREE = (12, 16, 100)
RACES = [
    Race(
        "a formula with 3 categoricals, 2e6 rows",
        partial(Factors, 2_000_000, THREE),
        LARGE | FIXEST,
        10,
        tolerance=1e-4,
        headline=True,
    ),
    *(
        Race(
            name,
            partial(Factors, 2_000_000, levels, holder),
            LARGE if max(levels) <= 100 else QUICK,
            goal,
            tolerance=1e-4,
        )
        for name, levels, holder, goal in (
            ("a formula with 3 text factors, 2e6 rows", THREE, "str", 10),
            ("a formula with 3 factors, 2e6 rows of CSV", THREE, "CSV", 5),
            ("one categorical of 2 levels", (2,), "category", None),
            ("one categorical of 4,000 levels", (4000,), "category", None),
            ("two categoricals of 1,000 levels", (1000, 1000), "category", None),
            ("ten categoricals of 20 levels", (20,) * 10, "category", None),
        )
    ),
    Race(
        "a formula with a factor, 200 rows",
        partial(Factors, 200, (5,), "str"),
        {OURS: ours, "statsmodels": with_statsmodels} | ({"R's lm": with_lm} if RSCRIPT else {}),
        2,
        {"statsmodels": 20},
    ),
]


@pytest.mark.parametrize(("table", "race", "entrant"), list(entries({"Formulas": RACES})))
def test_formulas(benchmark: Any, table: str, race: Race, entrant: str) -> None:
    run(benchmark, table, race, entrant)
