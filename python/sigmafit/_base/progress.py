"""A progress bar that costs nothing until it is shown."""

import sys
import time
from collections.abc import Callable
from typing import Any

from sigmafit._base.errors import OptionError

_DELAY_SECONDS = 1.0


def _has_audience() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


class Progress:
    """`wanted=None` shows the bar after a second, on a terminal or in a notebook."""

    def __init__(self, wanted: bool | None, total: int | None, unit: str) -> None:
        if wanted not in (None, True, False):
            raise OptionError(f"progress must be True, False or None, not {wanted!r}")
        self._wanted = wanted
        self._total = total
        self._unit = unit
        self._start = time.monotonic()
        self._finished = 0
        self._bar: Any = None

    def __enter__(self) -> "Progress":
        self._show(0)
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def watcher(self, measure: Callable[[int], int] = int) -> Callable[[int], None]:
        """For the core to call during one part of the work, with its own count."""
        return lambda count: self._show(self._finished + measure(count))

    def advance(self, amount: int) -> None:
        """Count a part as finished."""
        self._finished += amount
        self._show(self._finished)

    def _show(self, done: int) -> None:
        if self._bar is None:
            is_long = time.monotonic() - self._start >= _DELAY_SECONDS
            if not (self._wanted or (self._wanted is None and is_long and _has_audience())):
                return
            from tqdm import tqdm

            self._bar = tqdm(
                total=self._total,
                initial=done,
                unit=self._unit,
                unit_scale=True,
                leave=bool(self._wanted),
            )
        self._bar.update(done - self._bar.n)
