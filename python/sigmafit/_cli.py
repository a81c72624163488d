"""The command line. Results go to standard output, and all else to standard error."""

import argparse
import csv
import io
import json
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

import sigmafit as sf
from sigmafit._api import correlate
from sigmafit._columns import NameOrPosition
from sigmafit._errors import extra
from sigmafit._estimates import plain
from sigmafit._options import whole_number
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


def _shared_arguments(args: argparse.Namespace) -> dict[str, Any]:
    """What `fit` and `select` pass on alike."""
    if args.plot:
        extra("matplotlib", "--plot", "plot").use("agg")
        if "-" in args.files and args.run is _fit:
            raise sf.OptionError("--plot reads the data a second time, so it needs a file")
        if any(os.path.realpath(file) == os.path.realpath(args.plot) for file in args.files):
            raise sf.OptionError("--plot would overwrite one of the data files")
        if os.path.splitext(args.plot)[1].lower() not in (".png", ".svg", ".pdf", ".jpg", ".jpeg"):
            raise sf.OptionError("--plot needs a name that ends in .png, .svg, .pdf or .jpg")
    return {
        "x": args.x,
        "y": args.y[0] if args.y and len(args.y) == 1 else args.y,
        "data": _data(args),
        "weights": args.weights,
        "intercept": not args.no_intercept,
        "missing": args.missing,
        "threads": args.threads,
        "progress": args.progress,
    }


def _fit(args: argparse.Namespace) -> Any:
    if args.by and args.plot:
        raise sf.OptionError("--plot draws one fit, so it does not go with --by")
    arguments = _shared_arguments(args) | {"degree": args.degree, "ridge": args.ridge}
    if args.by:
        fits = sf.fit_groups(by=args.by, **arguments)
        return fits.to_dict() if args.json else _group_table(fits._table())
    fit = sf.fit(**arguments)
    if args.plot:
        fit.plot(data=_data(args)).figure.savefig(args.plot, dpi=150)
    return fit.to_dict() if args.json else fit.summary()


def _inert(text: str) -> str:
    """Spreadsheets run a cell that starts like a formula, unless an apostrophe marks it as text."""
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _group_table(table: list[tuple[str, Any]]) -> str:
    """Aligned for a terminal, and CSV for anything else."""
    on_terminal = sys.stdout.isatty()

    def cells(name: str, values: Any) -> list[str]:
        if values.dtype.kind == "O":
            return [cell if on_terminal else _inert(printable(cell)) for cell in (name, *values)]
        if values.dtype.kind == "M":
            texts = np.datetime_as_string(values, unit="auto").tolist()
        else:
            texts = [
                f"{v:.6g}" if on_terminal and isinstance(v, float) else str(v)
                for v in values.tolist()
            ]
        return [name if on_terminal else _inert(printable(name)), *texts]

    rows = list(map(list, zip(*(cells(*column) for column in table), strict=True)))
    if on_terminal:
        return text_table(rows)
    csv.writer(output := io.StringIO(), lineterminator="\n").writerows(rows)
    return output.getvalue().removesuffix("\n")


def _select(args: argparse.Namespace) -> Any:
    selection = sf.select(
        degrees=range(1, whole_number(args.max_degree, "--max-degree", 1, 20) + 1),
        ridges=args.ridge or [0.0],
        folds=args.fold_by or args.folds,
        holdout=args.holdout,
        seed=args.seed,
        **_shared_arguments(args),
    )
    if args.plot:
        selection.plot().figure.savefig(args.plot, dpi=150)
    return selection.to_dict() if args.json else selection.summary()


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


def _add_model_arguments(parser: argparse.ArgumentParser) -> Any:
    """Returns the function that adds more of them."""
    parser.add_argument(
        "-y",
        action="append",
        type=NameOrPosition,
        metavar="COL",
        help="the target; repeat for more (default: the second of two numeric columns)",
    )
    parser.add_argument("--plot", metavar="OUT.png", help="also save a picture")
    _add_file_arguments(parser)
    add = parser.add_argument_group("the model").add_argument
    add("--no-intercept", action="store_true", help="fit through the origin")
    add("--missing", choices=["drop", "raise"], default="drop", help="for rows with missing values")
    return add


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

    add = _add_model_arguments(
        command("fit", _fit, "fit a line, several predictors or a polynomial")
    )
    add("--degree", type=int, default=1, metavar="N", help="0 to 20 (default: 1)")
    add("--ridge", type=float, default=0.0, metavar="A", help="add A * sum(coef^2) to the loss")
    add(
        "--by",
        action="append",
        type=NameOrPosition,
        metavar="COL",
        help="a fit per key; CSV when piped",
    )

    select = command("select", _select, "choose a degree and a ridge by validation")
    add = _add_model_arguments(select)
    add("--max-degree", type=int, default=10, metavar="N", help="try 1 to N (default: 10)")
    add("--ridge", type=float, action="append", metavar="A", help="a ridge to try; repeat for more")
    add("--seed", type=int, default=0, metavar="N", help="for dealing the rows (default: 0)")
    add = select.add_argument_group("the split").add_mutually_exclusive_group().add_argument
    add("--folds", type=int, default=5, metavar="K", help="deal the rows to K folds (default: 5)")
    add("--fold-by", type=NameOrPosition, metavar="COL", help="a fold per label in this column")
    add("--holdout", type=float, metavar="F", help="validate on this share of the rows")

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
