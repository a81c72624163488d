"""The kernel and the number of threads."""

import os
from functools import cache
from typing import Any

from sigmafit import _core
from sigmafit._base.errors import OptionError
from sigmafit._base.options import whole_number

MAX_THREADS = 4096


@cache
def configured_threads() -> int:
    """Apply the environment's overrides, once. Returns its thread count, or 0 for automatic."""
    if kernel := os.environ.get("SIGMAFIT_KERNEL"):
        try:
            _core.use_kernel(kernel.strip().lower())
        except ValueError as error:
            raise OptionError(f"SIGMAFIT_KERNEL is {kernel!r}, but {error}") from None
    if threads := os.environ.get("SIGMAFIT_THREADS", "").strip():
        count = int(threads) if threads.isdecimal() else threads
        return whole_number(count, "SIGMAFIT_THREADS", 1, MAX_THREADS)
    return 0


def thread_limit(threads: int | None) -> int:
    """The core's form of a `threads` argument."""
    configured = configured_threads()
    return configured if threads is None else whole_number(threads, "threads", 1, MAX_THREADS)


def info() -> dict[str, Any]:
    """The `kernel` in use, the `kernels` usable on this CPU, and the default `threads`."""
    threads = configured_threads() or _core.default_threads()
    return {"kernel": _core.kernel(), "kernels": _core.usable_kernels(), "threads": threads}
