"""The command line. Results go to standard output, and all else to standard error."""

import argparse
import json
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any

import sigmafit as sf
from sigmafit._api import correlate
from sigmafit._columns import NameOrPosition
from sigmafit._fit import plain
from sigmafit._summary import printable, text_table

BAD_DATA, BAD_USAGE, INTERRUPTED = 1, 2, 130

_EXAMPLES = """examples:
  sigmafit fit points.csv                          two numeric columns need no option
  sigmafit fit houses.csv -y price                 price on every other numeric column
  sigmafit fit co2.csv -y ppm -x date --degree 2
  zcat 2024-*.csv.gz | sigmafit fit - -y load -x temperature --json
"""


def _data(args: argparse.Namespace) -> sf.CSV:
    names = ("sep", "decimal", "thousands", "header", "skip_rows", "skip_footer", "na", "encoding")
    options = {name: getattr(args, name) for name in (*names, "date_format")}
    return sf.CSV([sys.stdin.buffer if file == "-" else file for file in args.files], **options)


def _fit(args: argparse.Namespace) -> Any:
    fit = sf.fit(
        args.x,
        args.y[0] if args.y and len(args.y) == 1 else args.y,
        data=_data(args),
        degree=args.degree,
        weights=args.weights,
        intercept=not args.no_intercept,
        ridge=args.ridge,
        missing=args.missing,
        threads=args.threads,
        progress=args.progress,
    )
    return fit.to_dict() if args.json else fit.summary()


def _corr(args: argparse.Namespace) -> Any:
    found = correlate(args.x, None, args.weights, _data(args), args.threads, args.progress)
    names = found.columns.x
    if args.json:
        return {"columns": list(names), "n": found.n, "corr": plain(found.matrix)}
    rows = [
        [name, *(f"{r:.4f}" for r in row)] for name, row in zip(names, found.matrix, strict=True)
    ]
    return f"Pearson correlations over {found.n:,} rows\n\n{text_table([['', *names], *rows])}"


def _info(args: argparse.Namespace) -> Any:
    info = {"version": sf.__version__, **sf.info()}
    if args.json:
        return info
    info["kernels"] = ", ".join(info["kernels"])
    return "\n".join(f"{name:8} {value}" for name, value in info.items())


def _add_file_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files", nargs="+", metavar="FILE", help="CSV, perhaps compressed; - for standard input"
    )
    parser.add_argument(
        "-x",
        action="append",
        type=NameOrPosition,
        metavar="COL",
        help="a column by name or 0-based position; repeat for more (default: all numeric columns)",
    )
    parser.add_argument("--weights", type=NameOrPosition, metavar="COL", help="the rows' weights")

    add = parser.add_argument_group(
        "the files' layout (default: read off their first rows)"
    ).add_argument
    add("--sep", metavar="CHAR", help="the separator; also tab, or space for runs of blanks")
    add("--decimal", metavar="CHAR", help="the decimal mark")
    add("--thousands", metavar="CHAR", help="the mark between groups of digits")
    add("--header", action=argparse.BooleanOptionalAction, help="whether a row names the columns")
    add("--skip-rows", type=int, metavar="N", help="lines to pass over at the start")
    add("--skip-footer", type=int, metavar="N", help="lines to pass over at the end")
    add("--na", action="append", default=[], metavar="TEXT", help="a cell that means missing")
    add("--encoding", metavar="NAME", help="such as utf-8 or cp1250")
    add("--date-format", metavar="FORMAT", help="such as %%d/%%m/%%Y")

    add = parser.add_argument_group("running").add_argument
    add("--threads", type=int, metavar="N", help="at most this many (default: all cores)")
    add(
        "--progress",
        action=argparse.BooleanOptionalAction,
        help="show a bar (default: after a second, on a terminal)",
    )


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="sigmafit",
        description="Least squares on files of any size, in one pass.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"sigmafit {sf.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, run: Any, summary: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary.capitalize() + ".")
        sub.add_argument("--json", action="store_true", help="print JSON instead of a table")
        sub.set_defaults(run=run)
        return sub

    fit = command("fit", _fit, "fit a line, several predictors or a polynomial")
    fit.add_argument(
        "-y",
        action="append",
        type=NameOrPosition,
        metavar="COL",
        help="the target; repeat for more (default: the second of two numeric columns)",
    )
    _add_file_arguments(fit)
    add = fit.add_argument_group("the model").add_argument
    add("--degree", type=int, default=1, metavar="N", help="0 to 20 (default: 1)")
    add("--no-intercept", action="store_true", help="fit through the origin")
    add("--ridge", type=float, default=0.0, metavar="A", help="add A * sum(coef^2) to the loss")
    add("--missing", choices=["drop", "raise"], default="drop", help="for rows with missing values")

    _add_file_arguments(command("corr", _corr, "print the correlations between columns"))
    command("info", _info, "print the version, the vector kernel and the number of threads")
    return parser


def _report(kind: str, message: object) -> None:
    print(f"sigmafit: {kind}: {printable(str(message))}", file=sys.stderr)


def main(argv: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    try:
        with warnings.catch_warnings(record=True, action="always") as caught:
            result = args.run(args)
        for warning in caught:
            _report("warning", warning.message)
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
