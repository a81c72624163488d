"""What each command does. Each returns text, a value for JSON, or None if it has printed."""

import argparse
import os
import re
import sys
from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np

import sigmafit as sf
from sigmafit import _core
from sigmafit._api.single import correlate
from sigmafit._base.errors import extra
from sigmafit._base.options import whole_number
from sigmafit._base.output import check_replaceable, locked, replacing
from sigmafit._base.settings import thread_limit
from sigmafit._cli.inputs import (
    can_be_read_twice,
    check_paths,
    data_of,
    is_saved,
    is_update,
    merged_fit,
    merged_moments,
)
from sigmafit._data.faults import warn_of_inestimable
from sigmafit._data.files import FileRows
from sigmafit._data.roles import Request
from sigmafit._report.summary import printable, text_table
from sigmafit._results.estimates import plain
from sigmafit._results.fits import GroupFits
from sigmafit._results.storage import check_saveable

_CONTROL = re.compile(rb"[\x00-\x08\x0b-\x1f\x7f]|\xc2[\x80-\x9f]")


_PICTURES: dict[str, bytes | tuple[bytes, ...]] = {
    "png": b"\x89PNG",
    "svg": (b"<?xml", b"<svg"),
    "pdf": b"%PDF",
    "jpg": b"\xff\xd8\xff",
    "jpeg": b"\xff\xd8\xff",
}
"""How a file of each format starts."""


def _format_of(picture: str) -> str:
    return os.path.splitext(picture)[1][1:].lower()


def _save_picture(ax: Any, path: str) -> None:
    with replacing(path) as file:
        ax.figure.savefig(file, format=_format_of(path), dpi=150)


def _shared_arguments(args: argparse.Namespace) -> dict[str, Any]:
    """What `fit` and `select` pass on alike."""
    check_paths(args.files, [args.plot], getattr(args, "save", None))
    if args.plot:
        extra("matplotlib", "--plot", "plot").use("agg")
        if args.run is fit and not can_be_read_twice(args.files):
            raise sf.OptionError("--plot reads the data a second time, so it needs a regular file")
        if (kind := _format_of(args.plot)) not in _PICTURES:
            raise sf.OptionError("--plot needs a name that ends in .png, .svg, .pdf or .jpg")
        check_replaceable(args.plot, _PICTURES[kind], f"a {kind.upper()} picture")
    return {
        "x": args.x,
        "y": args.y[0] if args.y and len(args.y) == 1 else args.y,
        "data": data_of(args),
        "weights": args.weights,
        "intercept": not args.no_intercept,
        "missing": args.missing,
        "threads": args.threads,
        "progress": args.progress,
    }


def fit(args: argparse.Namespace) -> Any:
    if args.by and args.plot:
        raise sf.OptionError("--plot draws one fit, so it does not go with --by")
    arguments = _shared_arguments(args)
    if args.save:
        check_saveable(args.save)
    # An update waits for any other, and then starts from its result.
    with locked(args.save) if is_update(args) else nullcontext():
        result = _fitted(args, arguments)
        if isinstance(result, GroupFits):
            report = result.to_dict() if args.json else _group_table(result._table())
        else:
            report = result.to_dict() if args.json else result.summary()
            if args.plot:
                _save_picture(result.plot(data=data_of(args)), args.plot)
        # Last, so that a command which fails can be repeated without counting its rows twice.
        if args.save:
            result.save(args.save)
    return report


def _fitted(args: argparse.Namespace, arguments: dict[str, Any]) -> sf.Fit | GroupFits:
    if any(map(is_saved, args.files)):
        if args.plot:
            _refuse_saved(args, "--plot")
        return merged_fit(args)
    model: Any = {"degree": 1 if args.degree is None else args.degree, "ridge": args.ridge or 0.0}
    if args.by:
        return sf.fit_groups(by=args.by, **arguments, **model)
    return sf.fit(**arguments, **model)


def _group_table(table: list[tuple[str, Any]]) -> str:
    """Aligned for a terminal, and CSV for anything else."""
    on_terminal = sys.stdout.isatty()

    def cells(name: str, values: Any) -> list[str]:
        if values.dtype.kind == "O":
            return [
                cell if on_terminal else _core.csv_cell(printable(cell)) for cell in (name, *values)
            ]
        if values.dtype.kind == "M":
            texts = np.datetime_as_string(values, unit="auto").tolist()
        else:
            texts = [
                f"{v:.6g}" if on_terminal and isinstance(v, float) else str(v)
                for v in values.tolist()
            ]
        return [name if on_terminal else _core.csv_cell(printable(name)), *texts]

    rows = list(map(list, zip(*(cells(*column) for column in table), strict=True)))
    if on_terminal:
        return text_table(rows)
    return "\n".join(map(",".join, rows))


def _refuse_saved(args: argparse.Namespace, command: str) -> None:
    if saved := [file for file in args.files if is_saved(file)]:
        raise sf.OptionError(f"{command} needs the rows, which {saved[0]} does not hold")


def select(args: argparse.Namespace) -> Any:
    _refuse_saved(args, "select")
    highest = args.max_degree
    selection = sf.select(
        degrees=None
        if highest is None
        else range(1, whole_number(highest, "--max-degree", 1, 20) + 1),
        ridges=args.ridge or [0.0],
        folds=args.fold_by or args.folds,
        holdout=args.holdout,
        seed=args.seed,
        **_shared_arguments(args),
    )
    if args.plot:
        _save_picture(selection.plot(), args.plot)
    return selection.to_dict() if args.json else selection.summary()


def corr(args: argparse.Namespace) -> Any:
    check_paths(args.files, [])
    if any(map(is_saved, args.files)):
        moments = merged_moments(args)
        if np.ndim(moments.n) or args.x:
            raise sf.OptionError(
                "saved sums give the correlations of all their columns, and with one target only"
            )
        names, matrix, count = moments.columns, moments.corr(), moments.n
    else:
        found = correlate(args.x, None, args.weights, data_of(args), args.threads, args.progress)
        names, matrix, count = found.columns.x, found.matrix, found.n
    if args.json:
        return {"columns": list(names), "n": count, "corr": plain(matrix)}
    rows = [[name, *(f"{r:.4f}" for r in row)] for name, row in zip(names, matrix, strict=True)]
    return f"Pearson correlations over {count:,} rows\n\n{text_table([['', *names], *rows])}"


def info(args: argparse.Namespace) -> Any:
    info = {"version": sf.__version__, **sf.info()}
    if args.json:
        return info
    info["kernels"] = ", ".join(info["kernels"])
    return "\n".join(f"{name:8} {value}" for name, value in info.items())


def predict(args: argparse.Namespace) -> None:
    _refuse_saved(args, "predict")
    check_paths([args.model, *args.files], [args.output])
    if args.output and is_saved(args.output):
        raise sf.OptionError(f"-o writes CSV, and {args.output} is the name of saved sums")
    model = sf.load(args.model)
    model = model.fit() if isinstance(model, sf.Moments) else model
    columns = model._columns
    weights = columns.weights if args.interval == "prediction" else None
    if isinstance(model, GroupFits):
        if args.interval:
            raise sf.OptionError("--interval is for a single fit, not for groups")
        work = model._predict_work()
    elif args.interval:
        work = model._interval_work(args.interval, args.level, weights)
    else:
        work = partial(_core.predict, solution=model._solution)

    request = Request(columns.x, None, weights, [*columns.by, *args.keep], "optional")
    destination = replacing(args.output) if args.output else nullcontext(sys.stdout.buffer)
    with FileRows(data_of(args), request) as rows, destination as output:
        rows.keep_as_text(len(args.keep))
        if isinstance(model, GroupFits):
            model._check_keys(rows.key_dtypes[: len(columns.by)])

        def write(text: bytes) -> None:
            output.write(_CONTROL.sub(b"?", text) if output.isatty() else text)

        kinds = ("predicted", "lower", "upper")[: 3 if args.interval else 1]
        names = [
            *rows.columns.by[len(columns.by) :],
            *(f"{y}_{kind}" for kind in kinds for y in columns.y),
        ]
        write((",".join(map(_core.csv_cell, names)) + "\n").encode())

        def to_csv(source: Any, threads: int, watcher: Any) -> Any:
            return work(_core.CsvOutput(source, len(args.keep), write), threads, watcher)

        parts = rows.run(to_csv, thread_limit(args.threads), args.progress)
        warn_of_inestimable(sum(inestimable for _, inestimable in parts))
        output.flush()
