"""The command line's arguments."""

import argparse
import glob
import os
from collections.abc import Sequence
from typing import Any

import sigmafit as sf
from sigmafit import NameOrPosition
from sigmafit._cli import commands

_WITH_FORMULAS = (commands.fit, commands.rolling, commands.select, commands.lasso, commands.subsets)
_EXAMPLES = """examples:
  sigmafit fit points.csv                          two numeric columns need no option
  sigmafit fit houses.csv -y price                 price on every other numeric column
  sigmafit fit houses.csv "log(price) ~ area + age + town"
  sigmafit fit co2.csv -y ppm -x date --degree 2
  sigmafit rolling prices.csv "ret ~ market" --by ticker --on date --window 365d
  sigmafit fit 2024-*.csv.gz -y load -x temperature --json
"""


def _add_file_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files",
        nargs="+",
        metavar="FILE",
        help="CSV (perhaps compressed), Parquet or .sigmafit; - for standard input; for a model, "
        "also a formula",
    )
    parser.add_argument(
        "-x",
        action="append",
        type=NameOrPosition,
        metavar="COL",
        help="a column by name or 0-based position; repeat for more (default: all numeric columns)",
    )
    parser.add_argument("--weights", type=NameOrPosition, metavar="COL", help="the rows' weights")
    parser.add_argument(
        "--where",
        action="append",
        metavar="COND",
        help="use only such rows, as in \"age < 60 and town != 'Ashby'\"",
    )

    _add_reading_arguments(parser)
    _add_running_arguments(parser)


def _add_reading_arguments(parser: argparse.ArgumentParser) -> None:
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
    add("--ragged", action="store_true", help="take any row that reaches the wanted fields")
    add(
        "--row-labels",
        action=argparse.BooleanOptionalAction,
        help="whether rows start with a label that has no name",
    )
    add("--keep-na-keys", action="store_true", help="take NA, None and the like as keys")


def _add_running_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("running").add_argument
    add("--threads", type=int, metavar="N", help="at most this many (default: all cores)")
    add(
        "--progress",
        action=argparse.BooleanOptionalAction,
        help="show a bar (default: after a second, on a terminal)",
    )


def _add_model_arguments(parser: argparse.ArgumentParser, has_plot: bool = True) -> Any:
    """Returns the function that adds more of them."""
    parser.add_argument(
        "-y",
        action="append",
        type=NameOrPosition,
        metavar="COL",
        help="a target (default: the second of two numeric columns); all but lasso and subsets "
        "take several",
    )
    if has_plot:
        parser.add_argument("--plot", metavar="OUT.png", help="also save a picture")
    _add_file_arguments(parser)
    add = parser.add_argument_group("the model").add_argument
    add("--no-intercept", action="store_true", help="fit through the origin")
    add("--missing", choices=["drop", "raise"], default="drop", help="for rows with missing values")
    return add


def _add_search_arguments(parser: argparse.ArgumentParser) -> Any:
    add = _add_model_arguments(parser)
    add(
        "--degree", type=int, metavar="N", help="also products of the predictors, up to this degree"
    )
    add("--save", metavar="OUT.sigmafit", help="keep the chosen fit and its sums")
    return add


def _add_fold_arguments(parser: argparse.ArgumentParser) -> Any:
    """Returns the function that adds another kind of split."""
    group = parser.add_argument_group("validation")
    group.add_argument(
        "--seed", type=int, default=0, metavar="N", help="for dealing the rows (default: 0)"
    )
    group.add_argument(
        "--rule",
        choices=["1se", "best"],
        default="1se",
        help="1se takes the simplest model within one standard error of the best",
    )
    add = group.add_mutually_exclusive_group().add_argument
    add("--folds", type=int, metavar="K", help="deal the rows to K folds (default: 5)")
    add("--fold-by", type=NameOrPosition, metavar="COL", help="a fold per label in this column")
    add(
        "--forward", type=int, metavar="K", help="validate K stretches of rows on those before them"
    )
    add("--holdout", type=float, metavar="F", help="validate on this share of the rows")
    return add


def _column_or_number(word: str) -> str | float:
    try:
        return word if word.isalpha() else float(word)
    except ValueError:
        return word


def _rows_or_duration(word: str) -> str | float:
    return int(word) if word.isdecimal() else _column_or_number(word)


def _add_rolling_arguments(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=commands.rolling, plot=None)
    add = _add_model_arguments(parser, has_plot=False)
    add("--degree", type=int, default=1, metavar="N", help="0 to 20 (default: 1)")
    add("--ridge", type=float, default=0.0, metavar="A", help="add A * sum(coef^2) to the loss")
    group = parser.add_argument_group("windows")
    reach, add = group.add_mutually_exclusive_group().add_argument, group.add_argument
    span: dict[str, Any] = {"type": _rows_or_duration, "metavar": "SPAN"}
    reach("--window", help="rows, or with --on a duration such as 365d (default: 250)", **span)
    reach("--halflife", help="halve a row's weight with each such span", **span)
    reach("--expanding", action="store_true", help="use all earlier rows")
    column: dict[str, Any] = {"type": NameOrPosition, "metavar": "COL"}
    add("--by", action="append", help="each key has windows of its own", **column)
    add("--on", help="the rows' times, which must be in order within each key", **column)
    add("--min-rows", type=int, metavar="N", help="fewer usable rows give NaN")
    add("--keep", action="append", default=[], help="also copy this column", **column)
    add("-o", dest="output", metavar="OUT.csv", help="default: standard output")


def _is_formula(word: str) -> bool:
    return "~" in word and not (word.startswith("~/") or os.path.lexists(word) or glob.glob(word))


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = _make_parser()
    args, rest = parser.parse_known_args(argv)
    # Files may also follow an option, as they do when a pattern expands after one.
    takes_more = args.run in (*_WITH_FORMULAS, commands.corr)
    if unknown := [
        word for word in rest if not takes_more or (word.startswith("-") and word != "-")
    ]:
        parser.error(f"unrecognized arguments: {' '.join(unknown)}")
    if rest:
        args.files += rest
    formulas = (
        [word for word in args.files if _is_formula(word)] if args.run in _WITH_FORMULAS else []
    )
    if formulas and (len(formulas) > 1 or args.x or args.y or len(args.files) < 2):
        parser.error("expected files and one formula, in quotes, without -x or -y")
    if "~" not in "".join(formulas) and os.path.expanduser("~") in getattr(args, "files", ()):
        parser.error("the shell has expanded a ~; put the formula in quotes")
    conditions = getattr(args, "where", None) or []
    args.where = " and ".join(f"({c})" if len(conditions) > 1 else c for c in conditions) or None
    args.formula = next(iter(formulas), None)
    args.files = [word for word in getattr(args, "files", ()) if word not in formulas]
    return args


def _make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="sigmafit",
        description="Least squares on files of any size, in one pass.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"sigmafit {sf.__version__}")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, run: Any, summary: str) -> argparse.ArgumentParser:
        sub = subparsers.add_parser(name, help=summary, description=summary.capitalize() + ".")
        sub.add_argument("--json", action="store_true", help="print JSON instead of a table")
        sub.set_defaults(run=run)
        return sub

    add = _add_model_arguments(
        command("fit", commands.fit, "fit a line, several predictors or a polynomial")
    )
    add("--degree", type=int, metavar="N", help="0 to 20 (default: 1, or as saved)")
    add("--ridge", type=float, metavar="A", help="add A * sum(coef^2) to the loss")
    add(
        "--by",
        action="append",
        type=NameOrPosition,
        metavar="COL",
        help="a fit per key; CSV when piped",
    )

    add(
        "--absorb",
        action="append",
        type=NameOrPosition,
        metavar="COL",
        help="an effect per level; repeat for more (in a formula: y ~ x | firm + year)",
    )
    add("--vcov", metavar="KIND", help="robust errors: HC0 to HC3, or HAC for Newey-West")
    add("--lags", type=int, metavar="N", help="for HAC (default: by the number of rows)")
    add(
        "--cluster",
        action="append",
        type=NameOrPosition,
        metavar="COL",
        help="clustered errors; repeat for two-way",
    )
    add(
        "--yerr",
        type=_column_or_number,
        metavar="COL",
        help="the target's known standard deviations, or one such as 0.5",
    )
    add("--test", action="append", default=[], metavar="HYPOTHESIS", help='such as "a = b = 0"')
    add("--anova", action="store_true", help="also test each term")
    add("--plot-kind", choices=["fit", "residuals", "terms"], help="what --plot shows")
    add(
        "--save", metavar="OUT.sigmafit", help="keep the fit and its sums, to merge or predict with"
    )

    predict = subparsers.add_parser(
        "predict",
        help="apply a saved fit to a file",
        description="Write a row of CSV for each input row.",
    )
    predict.set_defaults(run=commands.predict)
    add = predict.add_argument
    add("model", metavar="MODEL.sigmafit")
    add("files", nargs=1, metavar="FILE", help="CSV or Parquet; - for standard input")
    add(
        "--keep",
        action="append",
        default=[],
        type=NameOrPosition,
        metavar="COL",
        help="copy this column",
    )
    add("--interval", choices=["confidence", "prediction"], help="add lower and upper bounds")
    add("--level", type=float, default=0.95, help="of the interval (default: 0.95)")
    add("-o", dest="output", metavar="OUT.csv", help="default: standard output")
    _add_reading_arguments(predict)
    _add_running_arguments(predict)

    _add_rolling_arguments(
        subparsers.add_parser(
            "rolling",
            help="fit the window that ends at each row",
            description="Write a row of CSV for each input row, with the fit of its window.",
        )
    )

    select = command("select", commands.select, "choose a degree and a ridge by validation")
    add = _add_model_arguments(select)
    add(
        "--max-degree",
        type=int,
        metavar="N",
        help="try 1 to N (default: up to 10, as the data allow)",
    )
    add("--ridge", type=float, action="append", metavar="A", help="a ridge to try; repeat for more")
    _add_fold_arguments(select)

    lasso = command("lasso", commands.lasso, "choose terms by the lasso or the elastic net")
    add = _add_search_arguments(lasso)
    add("--l1-ratio", type=float, default=1.0, metavar="R", help="below 1, the elastic net")
    add(
        "--alpha",
        type=float,
        action="append",
        metavar="A",
        help="one to try; repeat for more (default: a grid of 100)",
    )
    add("--no-standardize", action="store_true", help="penalise the terms in their own units")
    add("--positive", action="store_true", help="allow no negative coefficient")
    _add_fold_arguments(lasso)("--no-folds", action="store_true", help="choose by BIC")

    subsets = command("subsets", commands.subsets, "choose the best subset of the terms")
    add = _add_search_arguments(subsets)
    add("--method", choices=["best", "forward"], default="best", help="best is for up to 50 terms")
    add("--max-terms", type=int, metavar="N", help="the greatest size to try")
    add(
        "--by",
        dest="criterion",
        choices=["bic", "aic", "validation"],
        default="bic",
        help="what chooses the size",
    )
    _add_fold_arguments(subsets)

    _add_file_arguments(command("corr", commands.corr, "print the correlations between columns"))
    peek = command("peek", commands.peek, "show how a file is read")
    peek.add_argument("files", nargs=1, metavar="FILE", help="CSV or Parquet; - for standard input")
    peek.add_argument(
        "--rows", type=int, default=5, metavar="N", help="how many to show (default: 5)"
    )
    _add_reading_arguments(peek)
    command("info", commands.info, "print the version, the vector kernel and the number of threads")
    return parser
