"""A bounded sample of any data's rows, as arrays."""

from functools import partial
from typing import NamedTuple

import numpy as np

from sigmafit import _core
from sigmafit._base.arrays import Array
from sigmafit._data.arrays import as_quantity
from sigmafit._data.rows import Rows


class Sample(NamedTuple):
    columns: list[Array]
    """The predictors and then the targets."""
    is_whole: bool
    weights: Array | None


def sample_of(rows: Rows, size: int, threads: int) -> Sample:
    """A uniform sample in input order."""
    kept, quantities = rows.run(partial(_core.sample, least=size, only_usable=True), threads, None)
    words = kept[np.sort(np.argsort(kept[:, 0])[:size])].T
    columns = [as_quantity(words[1 + 2 * j], words[2 + 2 * j], q) for j, q in enumerate(quantities)]
    is_weighted = len(words) % 2 == 0
    return Sample(columns, len(kept) < size, words[-1] if is_weighted else None)
