"""The command line. Results go to standard output, and all else to standard error."""

import json
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import sigmafit as sf
from sigmafit._cli.inputs import find_among
from sigmafit._cli.parser import parse

BAD_DATA, BAD_USAGE, INTERRUPTED = 1, 2, 130


def _report(kind: str, message: object) -> None:
    if sys.stderr is not None:
        # As an Error's text, it has its control characters spelt out.
        print(f"sigmafit: {kind}: {sf.Error(message)}", file=sys.stderr)


@contextmanager
def _ending_tidily() -> Iterator[None]:
    """A request to terminate unwinds the stack, which removes any temporary file."""
    is_main = threading.current_thread() is threading.main_thread()
    signals = [s for s in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(s) == signal.SIG_DFL]
    for number in signals * is_main:
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        yield
    finally:
        for number in signals * is_main:
            signal.signal(number, signal.SIG_DFL)


def main(argv: Sequence[str] | None = None) -> int:
    args = parse(argv)
    try:
        if sys.stdout is None and not getattr(args, "output", None):
            raise sf.DataError("standard output is closed")
        if source := find_among(1, [*getattr(args, "files", ()), getattr(args, "model", "")]):
            raise sf.OptionError(f"standard output would write into the input {source}")
        with _ending_tidily(), warnings.catch_warnings(record=True, action="always") as caught:
            result = args.run(args)
        for warning in caught:
            _report("warning", warning.message)
        if result is None:
            return 0
        text = json.dumps(result, indent=2) if args.json else result
        encoding = sys.stdout.encoding or "utf-8"
        print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)
    except BrokenPipeError:
        # The reader has seen enough. Python would otherwise complain as it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (sf.Error, OSError, MemoryError) as error:
        _report("error", str(error) or "out of memory")
        return BAD_USAGE if isinstance(error, sf.OptionError) else BAD_DATA
    except KeyboardInterrupt:
        return INTERRUPTED
    return 0
