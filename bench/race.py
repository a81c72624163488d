"""A race: sigmafit and its peers on the same data, with the answer that all must give."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import pytest

OURS, REFERENCE, LIMIT = "sigmafit", "reference", "read once"

Entrant = Callable[[Any], Callable[[], Any]]
"""Takes the data, prepares it as its library likes it, and returns the call to be timed."""


@dataclass(frozen=True, eq=False)
class Race:
    name: str
    make: Callable[[], Any]
    """Makes the data, whose `expected` is the answer."""
    entrants: dict[str, Entrant]
    goal: float | None = None
    """The least ratio of the fastest peer's time to ours."""
    side_goals: dict[str, float] = field(default_factory=dict)
    """The same for entrants that are not counted as peers."""
    tolerance: float = 1e-6


@lru_cache(maxsize=1)
def data_of(race: Race) -> Any:
    return race.make()


def entries(races: Sequence[Race]) -> Iterator[Any]:
    for race in races:
        for entrant in race.entrants:
            yield pytest.param(race, entrant, id=f"{race.name}: {entrant}")


def run(benchmark: Any, race: Race, entrant: str) -> None:
    """Check an entrant's answer, then time it."""
    data = data_of(race)
    call = race.entrants[entrant](data)
    answer = call()
    if entrant != LIMIT:
        scale = np.nanmax(np.abs(data.expected))
        np.testing.assert_allclose(answer, data.expected, rtol=0, atol=race.tolerance * scale)
    benchmark.group = race.name
    benchmark.extra_info.update(entrant=entrant, goal=race.goal, side_goals=race.side_goals)
    benchmark(call)


def read_once(*arrays: Any) -> Callable[[], Any]:
    """Every byte through numpy's vectorised `max`, on all cores."""
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    shares = list(zip(*(np.array_split(a.ravel("K"), cores) for a in arrays), strict=True))
    pool = ThreadPoolExecutor(cores)
    return lambda: list(pool.map(lambda share: [part.max() for part in share], shares))
