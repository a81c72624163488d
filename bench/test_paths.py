"""The lasso's whole path with five folds, and best subsets."""

from functools import partial
from typing import Any

import numpy as np
import pytest
import sigmafit as sf
from array_peers import Call
from r_peer import RSCRIPT, in_r
from race import OURS, Race, entries, run

pd = pytest.importorskip("pandas")


class Sparse:
    """A fifth of the predictors matter, and all are correlated."""

    def __init__(self, rows: int, columns: int, is_lasso: bool = True) -> None:
        rng = np.random.default_rng(columns)
        self.x = rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1)) / 2
        slopes = rng.normal(size=columns) * (np.arange(columns) % 5 == 0)
        self.y = self.x @ slopes + rng.normal(size=rows)
        self.expected = (with_lasso_cv if is_lasso else best_subsets)(self)()

    @property
    def frame(self) -> Any:
        return pd.DataFrame(self.x).add_prefix("x").assign(y=self.y)


def lasso(case: Sparse) -> Call:
    return lambda: sf.lasso(case.x, case.y, standardize=False, rule="best").fit.coef


def estimator(case: Sparse) -> Call:
    from sigmafit.sklearn import ElasticNetCV

    return lambda: ElasticNetCV(l1_ratio=1).fit(case.x, case.y).coef_


def with_lasso_cv(case: Sparse) -> Call:
    model = pytest.importorskip("sklearn.linear_model").LassoCV
    return lambda: model(n_jobs=-1 if case.x.size > 10**6 else None).fit(case.x, case.y).coef_


def in_r_with(call: str, case: Sparse) -> Call:
    if not RSCRIPT:
        pytest.skip("R is not installed")
    matrix = 'if (!exists("x")) x <<- as.matrix(d[-ncol(d)])'
    return in_r(f"{{ {matrix}; {call} }}", case.frame)


def best_subsets(case: Sparse) -> Call:
    return lambda: sf.subsets(case.x, case.y).rss


GLMNET = """f <- glmnet::cv.glmnet(x, d$y, nfolds = 5, standardize = FALSE, lambda.min.ratio = 1e-3)
as.vector(coef(f, s = "lambda.min"))[-1]"""
LEAPS = "summary(leaps::regsubsets(x, d$y, nvmax = ncol(x)))$rss"
LASSO = {OURS: lasso, "LassoCV": with_lasso_cv}
# Each deals its own folds, so the best alpha differs a little.
RACES = [
    Race(
        "lasso, 2e5 x 100",
        partial(Sparse, 200_000, 100),
        LASSO | {"glmnet": partial(in_r_with, GLMNET)},
        20,
        tolerance=0.05,
        headline=True,
    ),
    Race("lasso, 500 x 50", partial(Sparse, 500, 50), LASSO, 1, tolerance=0.05),
    Race("lasso, 2e4 x 1,000", partial(Sparse, 20_000, 1000), LASSO, 1, tolerance=0.05),
    Race(
        "`ElasticNetCV`, 2e5 x 100",
        partial(Sparse, 200_000, 100),
        LASSO | {OURS: estimator},
        tolerance=1e-3,
    ),
    Race(
        "best subsets, 2e5 x 30",
        partial(Sparse, 200_000, 30, is_lasso=False),
        {OURS: best_subsets, "leaps": partial(in_r_with, LEAPS)},
        20,
    ),
]


@pytest.mark.parametrize(("table", "race", "entrant"), list(entries({"Choosing terms": RACES})))
def test_paths(benchmark: Any, table: str, race: Race, entrant: str) -> None:
    run(benchmark, table, race, entrant)
