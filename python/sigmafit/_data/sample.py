"""A bounded sample of any data's rows, as arrays."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sigmafit import _core
from sigmafit._base.arrays import Array
from sigmafit._core import Quantity
from sigmafit._data.rows import Rows


class Sample(NamedTuple):
    columns: list[Array]
    """The predictors and then the targets."""
    is_whole: bool


def as_quantity(hi: Array, lo: Any, quantity: Quantity) -> Array:
    """From the core's two words, which for a time are nanoseconds."""
    if quantity == Quantity.NUMBER:
        return hi.astype(np.longdouble) + lo if np.any(lo) else hi
    known = ~np.isnan(hi)
    unit, ticks = ("ns", 1) if np.all(np.abs(hi[known]) < 9e18) else ("us", 1000)
    whole = sum(np.where(known, np.round(word / ticks), 0).astype(np.int64) for word in (hi, lo))
    kind = "M" if quantity == Quantity.TIME_STAMP else "m"
    return np.where(known, whole, np.iinfo(np.int64).min).view(f"{kind}8[{unit}]")


def sample_of(rows: Rows, size: int, threads: int) -> Sample:
    """A uniform sample in input order."""
    kept, quantities = rows.run(partial(_core.sample, least=size), threads, None)
    words = kept[np.sort(np.argsort(kept[:, 0])[:size])].T
    columns = [as_quantity(words[1 + 2 * j], words[2 + 2 * j], q) for j, q in enumerate(quantities)]
    return Sample(columns, len(kept) < size)
