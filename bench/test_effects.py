"""Absorbed factors: five predictors of 200,000 workers over ten years, clustered by worker."""

from functools import partial
from typing import Any

import numpy as np
import pytest
import sigmafit as sf
from array_peers import Call
from r_peer import RSCRIPT, in_r
from race import OURS, Race, entries, run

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
        self.expected = ours(self)()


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
    ("and 10 years, and 8,700 random firms", "worker + firm + year", "random", 5),
    ("the same, poorly connected", "worker + firm + year", "neighbours", 10),
]
RACES = [
    Race(
        f"{name}; {'shuffled, text ids' if is_messy else 'sorted, integer ids'}",
        partial(Panel, factors, firms, is_messy, is_messy),
        ({OURS: ours, **LSMR} if is_messy else {OURS: ours, "fixest": with_fixest, **LSMR})
        if firms == "neighbours"
        else PEERS,
        goal,
        tolerance=1e-4,
    )
    for name, factors, firms, goal in MODELS
    for is_messy in (False, True)
]


@pytest.mark.parametrize(("table", "race", "entrant"), list(entries({"Absorbed factors": RACES})))
def test_effects(benchmark: Any, table: str, race: Race, entrant: str) -> None:
    run(benchmark, table, race, entrant)
