"""The command line. Results go to standard output, and all else to standard error."""

import json
import os
import sys
import warnings
from collections.abc import Sequence

import sigmafit as sf
from sigmafit._cli.parser import make_parser
from sigmafit._summary import printable

BAD_DATA, BAD_USAGE, INTERRUPTED = 1, 2, 130


def _report(kind: str, message: object) -> None:
    print(f"sigmafit: {kind}: {printable(str(message))}", file=sys.stderr)


def main(argv: Sequence[str] | None = None) -> int:
    args = make_parser().parse_args(argv)
    try:
        with warnings.catch_warnings(record=True, action="always") as caught:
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
