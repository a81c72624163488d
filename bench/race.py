"""A race: sigmafit and its peers on the same data, with the answer that all must give."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any
from unittest import mock

import numpy as np
import pytest
import sigmafit as sf
from sigmafit import _core

OURS, REFERENCE, LIMIT = "sigmafit", "reference", "read once"
OURS_AVX2 = "sigmafit on AVX2"
"""A further entrant where the CPU has a faster kernel."""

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
    headline: bool = False
    """Whether the README's chart shows it."""
    shows_digits: bool = False
    """Whether the answer is exact enough to count each entrant's correct digits."""


@lru_cache(maxsize=1)
def data_of(race: Race) -> Any:
    return race.make()


def entries(tables: dict[str, Sequence[Race]]) -> Iterator[Any]:
    """The races of each table of the report."""
    also = (
        [OURS_AVX2] if "avx2" in sf.info()["kernels"][1:] and sf.info()["kernel"] != "avx2" else []
    )
    for table, races in tables.items():
        for race in races:
            for entrant in [OURS, *also, *(name for name in race.entrants if name != OURS)]:
                yield pytest.param(table, race, entrant, id=f"{race.name}: {entrant}")


@contextmanager
def kernel(name: str) -> Iterator[None]:
    before = sf.info()["kernel"]
    _core.use_kernel(name)
    try:
        with mock.patch.dict(os.environ, SIGMAFIT_KERNEL=name):
            yield
    finally:
        _core.use_kernel(before)


def run(benchmark: Any, table: str, race: Race, entrant: str) -> None:
    """Check an entrant's answer, then time it."""
    data = data_of(race)
    call = race.entrants[OURS if entrant == OURS_AVX2 else entrant](data)
    benchmark.group = race.name
    benchmark.extra_info.update(
        table=table,
        entrant=entrant,
        goal=race.goal,
        side_goals=race.side_goals,
        headline=race.headline,
    )
    with kernel("avx2") if entrant == OURS_AVX2 else nullcontext():
        answer = call()
        if entrant != LIMIT:
            scale = np.nanmax(np.abs(data.expected))
            np.testing.assert_allclose(answer, data.expected, rtol=0, atol=race.tolerance * scale)
        if race.shows_digits:
            error = np.clip(np.abs(answer / data.expected - 1).max(), 1e-14, 1)
            benchmark.extra_info["digits"] = float(-np.log10(error))
        benchmark(call)


def read_once(*arrays: Any) -> Callable[[], Any]:
    """Every byte through numpy's vectorised `max`, on all cores."""
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    shares = list(zip(*(np.array_split(a.ravel("K"), cores) for a in arrays), strict=True))
    pool = ThreadPoolExecutor(cores)
    return lambda: list(pool.map(lambda share: [part.max() for part in share], shares))
