"""Absorbed factors: five predictors of 200,000 workers over ten years, clustered by worker."""

from functools import partial
from typing import Any

import numpy as np
import pytest
import sigmafit as sf
from array_peers import Call
from r_peer import RSCRIPT, in_r
from race import OURS, Race, entries, run

sparse = pytest.importorskip("scipy.sparse")
pd = pytest.importorskip("pandas")

WORKERS, YEARS, FIRMS = 200_000, 10, 8_700
NAMES = [f"x{j}" for j in range(5)]


def panel(firms: str, workers: int = WORKERS, count: int = FIRMS) -> Any:
    """Firms are "random" in each row. Otherwise they are "neighbours": a fifth of the workers move
    once, to the next firm."""
    rng, rows = np.random.default_rng(1), workers * YEARS
    worker, year = np.divmod(np.arange(rows), YEARS)
    moves_in = np.where(rng.random(workers) < 0.2, rng.integers(1, YEARS, workers), YEARS)
    firm = rng.integers(count - 1, size=workers)[worker] + (year >= moves_in[worker])
    firm = firm if firms == "neighbours" else rng.integers(count, size=rows)
    frame = pd.DataFrame({"worker": worker, "firm": firm, "year": 2010 + year})
    effects = rng.normal(size=workers)[worker] + rng.normal(size=count)[firm] + year / 10
    for name in NAMES:
        frame[name] = rng.normal(size=rows) + effects / 2
    return frame.assign(y=frame[NAMES] @ np.arange(1.0, 6) + effects + rng.normal(size=rows))


class Panel:
    def __init__(self, factors: str, firms: str, is_shuffled: bool, has_text: bool) -> None:
        self.frame, self.formula = panel(firms), f"y ~ {' + '.join(NAMES)} | {factors}"
        if is_shuffled:
            self.frame = self.frame.sample(frac=1, random_state=0, ignore_index=True)
        for name in ("worker", "firm") * has_text:
            self.frame[name] = name[0] + self.frame[name].astype(str)
        self.expected = true_answer(self.frame, factors.split(" + "), firms == "neighbours")


def true_answer(frame: Any, factors: list[str], is_banded: bool) -> Any:
    """The columns lose their effects again and again, in extended precision, until none is left.
    Each step is a sparse direct solve, or where that would fill in, one by the levels' means."""
    codes = [pd.factorize(frame[name], sort=name == "year")[0] for name in factors]
    blocks = [sparse.csr_array((np.ones(len(own)), (np.arange(len(own)), own))) for own in codes]
    if is_banded:
        blocks = [sparse.hstack(blocks, format="csr")]
        gram = (blocks[0].T @ blocks[0] + 1e-9 * sparse.eye_array(blocks[0].shape[1])).tocsc()
        solvers = [sparse.linalg.splu(gram, "NATURAL", diag_pivot_thresh=0).solve]
    else:
        solvers = [partial(np.multiply, 1 / block.sum(axis=0)[:, None]) for block in blocks]
    left = frame[[*NAMES, "y"]].to_numpy(np.longdouble)
    # A direct step gains about three digits, down to its own rounding.
    for _ in range(6 if is_banded else 100):
        for block, solve in zip(blocks, solvers, strict=True):
            left -= (effects := block @ solve(block.T @ left.astype(float)))
        if not is_banded and np.abs(effects).max() < 1e-8:
            break
    x, rows = left[:, :-1], len(left)
    bread = np.linalg.inv((x.T @ x).astype(float))
    params = bread @ (x.T @ left[:, -1])
    scores = np.array(
        [np.bincount(codes[0], own) for own in (x.T * (left[:, -1] - x @ params)).astype(float)]
    )
    rank, clusters = len(NAMES) + 1 + sum(own.max() for own in codes[1:]), scores.shape[1]
    factor = clusters / (clusters - 1) * (rows - 1) / (rows - rank)
    errors = np.sqrt(factor * (bread @ scores @ scores.T @ bread).diagonal())
    return np.r_[params.astype(float), 1000 * errors]


def ours(case: Panel) -> Call:
    def call() -> Any:
        fit = sf.fit(case.formula, data=case.frame, cluster="worker")
        return np.r_[fit.params, 1000 * fit.stderr]

    return call


def with_pyfixest(case: Panel, solver: str = "") -> Call:
    pf = pytest.importorskip("pyfixest")
    options = {"demeaner": getattr(pf, solver)()} if solver else {}

    def call() -> Any:
        fit = pf.feols(
            case.formula, case.frame, vcov={"CRV1": "worker"}, lean=True, copy_data=False, **options
        )
        return np.r_[fit.coef(), 1000 * fit.se()]

    return call


def with_fixest(case: Panel) -> Call:
    if not RSCRIPT:
        pytest.skip("R is not installed")
    fit = f"fixest::feols({case.formula}, d, cluster = ~worker, nthreads = 2, lean = TRUE)"
    return in_r(f"{{ f <- {fit}; c(coef(f), 1000 * fixest::se(f)) }}", case.frame)


PEERS = {OURS: ours, "fixest": with_fixest, "pyfixest": with_pyfixest}
LSMR = {"pyfixest LSMR": partial(with_pyfixest, solver="LsmrDemeaner")}
MODELS = [
    ("200,000 workers absorbed", "worker", "random", 10),
    ("workers, years and random firms absorbed", "worker + firm + year", "random", 5),
    (
        "workers, years and poorly connected firms absorbed",
        "worker + firm + year",
        "neighbours",
        10,
    ),
]
RACES = [
    Race(
        f"{name}; {'shuffled, text ids' if is_messy else 'sorted, integer ids'}",
        partial(Panel, factors, firms, is_messy, is_messy),
        # fixest takes minutes for each fit of the poorly connected panel.
        {OURS: ours, **LSMR} if firms == "neighbours" else PEERS,
        goal,
        tolerance=1e-4,
        headline=factors == "worker" and not is_messy,
        shows_digits=firms == "neighbours",
    )
    for name, factors, firms, goal in MODELS
    for is_messy in (False, True)
]


@pytest.mark.parametrize(("table", "race", "entrant"), list(entries({"Absorbed factors": RACES})))
def test_effects(benchmark: Any, table: str, race: Race, entrant: str) -> None:
    run(benchmark, table, race, entrant)
