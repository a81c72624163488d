"""Rows of any data as arrays: a bounded sample of them, or all."""

from itertools import count
from typing import Any, NamedTuple

import numpy as np

from sigmafit import _core
from sigmafit._data.arrays import Array
from sigmafit._data.rows import Rows
from sigmafit._model.columns import NUMBER, TIME_STAMP


class Sample(NamedTuple):
    columns: list[Array]
    """The predictors and then the targets."""
    weights: Array
    is_whole: bool


def as_quantity(hi: Array, lo: Any, quantity: int) -> Array:
    """From the core's two words, which for a time are nanoseconds."""
    if quantity == NUMBER:
        return hi.astype(np.longdouble) + lo if np.any(lo) else hi
    known = ~np.isnan(hi)
    unit, ticks = ("ns", 1) if np.all(np.abs(hi[known]) < 9e18) else ("us", 1000)
    whole = sum(np.where(known, np.round(word / ticks), 0).astype(np.int64) for word in (hi, lo))
    return np.where(known, whole, np.iinfo(np.int64).min).view(
        f"{'M' if quantity == TIME_STAMP else 'm'}8[{unit}]"
    )


def sample_of(rows: Rows, size: int, threads: int, progress: bool | None) -> Sample:
    """A uniform sample in input order. A size of 0 keeps every row."""
    seeds = count()
    parts: list[Array] = []
    is_whole = True
    known: list[int] = []

    def work(source: Any, threads: int, watcher: Any) -> tuple[Array, list[int]]:
        return _core.sample(source, threads, watcher, least=size, seed=next(seeds))

    for part, quantities in rows.run(work, threads, progress):
        known = known or quantities
        for j, (expected, found) in enumerate(zip(known, quantities, strict=True)):
            if expected != found:
                raise rows.explain(_core.Fault("quantity", j, expected, found))
        parts.append(part)
        if size and sum(map(len, parts)) >= size:
            kept = np.concatenate(parts)
            parts, is_whole = [kept[np.sort(np.argsort(kept[:, 0])[:size])]], False
    words = (parts[0] if len(parts) == 1 else np.concatenate(parts)).T
    columns = [as_quantity(words[1 + 2 * j], words[2 + 2 * j], q) for j, q in enumerate(known)]
    return Sample(columns, words[-1], is_whole)
