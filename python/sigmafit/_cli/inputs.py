"""The files of a command: data files, and saved ones that are merged with them."""

import argparse
import os
import sys
from collections.abc import Sequence
from typing import Any

import sigmafit as sf
from sigmafit import _core
from sigmafit._api.many import finish_groups
from sigmafit._base.options import Model, checked_model, missing_policy
from sigmafit._base.settings import thread_limit
from sigmafit._data.faults import explain
from sigmafit._data.files import files_of, identity_of, refuse_repeats
from sigmafit._data.rows import gather_like
from sigmafit._model.columns import Columns, find_column, listing
from sigmafit._results.fits import GroupFits


def is_saved(file: str) -> bool:
    return file.lower().endswith(".sigmafit")


def _expanded(files: Sequence[str]) -> list[str]:
    return [path for path, _ in files_of(list(files), sf.CSV(None))]


def data_of(args: argparse.Namespace) -> sf.CSV:
    """The files that hold rows."""
    names = ("sep", "decimal", "thousands", "header", "skip_rows", "skip_footer", "na", "encoding")
    options = {name: getattr(args, name) for name in (*names, "date_format")}
    if "-" in args.files and sys.stdin is None:
        raise sf.DataError("standard input is closed")
    files = [sys.stdin.buffer if file == "-" else file for file in args.files if not is_saved(file)]
    return sf.CSV(files, **options)


def check_paths(
    files: Sequence[str], outputs: Sequence[str | None], save: str | None = None
) -> None:
    """A saved file may be replaced by its own update, but data must never be."""
    paths = _expanded(files)
    refuse_repeats((path, sf.CSV(None)) for path in paths)
    inputs = {identity_of(0 if path == "-" else path): path for path in paths}
    for output in filter(None, [*outputs, save]):
        source = inputs.get(identity_of(output))
        if source is not None and not (output is save and is_saved(source)):
            raise sf.OptionError(f"the output {output} would overwrite the input {source}")
    if (source := inputs.get(identity_of(1))) is not None and os.path.isfile(source):
        raise sf.OptionError(f"standard output would write into the input {source}")


def is_update(args: argparse.Namespace) -> bool:
    """Whether `--save` names one of the inputs."""
    return bool(args.save) and identity_of(args.save) in map(identity_of, _expanded(args.files))


def can_be_read_twice(files: Sequence[str]) -> bool:
    return "-" not in files and all(
        os.path.isfile(path) or not os.path.exists(path) for path in _expanded(files)
    )


def _load_all(args: argparse.Namespace) -> list[Any]:
    loaded = [sf.load(path) for path in _expanded([file for file in args.files if is_saved(file)])]
    if len({isinstance(item, GroupFits) for item in loaded}) > 1:
        raise sf.DataError("saved groups cannot be merged with a saved single fit")
    return loaded


def _check_flags(args: argparse.Namespace, all_columns: list[Columns], x_is_fixed: bool) -> None:
    columns = all_columns[0]
    if len({(c.weights and c.weights.casefold()) for c in all_columns}) > 1:
        raise sf.DataError("the saved files are not weighted by the same column")
    flags = {
        "-y": (getattr(args, "y", None), columns.y),
        "--weights": (
            args.weights and [args.weights],
            (columns.weights,) if columns.weights else (),
        ),
        "--by": (getattr(args, "by", None), columns.by),
        "-x": (args.x if x_is_fixed else None, columns.x),
    }
    for flag, (given, saved) in flags.items():
        if given and [name.strip().casefold() for name in given] != [
            name.strip().casefold() for name in saved
        ]:
            raise sf.OptionError(
                f"the saved sums cannot serve {flag} {listing(given)}: theirs is {listing(saved)}"
            )


def _option(models: list[Any], name: str, given: Any, default: Any) -> Any:
    saved = {getattr(model, name) for model in models}
    if given is None and len(saved) > 1:
        raise sf.OptionError(f"the saved fits differ in their {name}; set it with a flag")
    return given if given is not None else saved.pop() if saved else default


def merged_moments(args: argparse.Namespace, loaded: list[Any] | None = None) -> sf.Moments:
    loaded = loaded or _load_all(args)
    if isinstance(loaded[0], GroupFits):
        raise sf.OptionError("saved groups serve only fit and predict")
    parts = [item.moments if isinstance(item, sf.Fit) else item for item in loaded]
    total = sum(parts, sf.Moments())
    _check_flags(
        args,
        [part._filled().columns for part in parts if part.columns] or [total._filled().columns],
        False,
    )
    if (data := data_of(args)).path:
        total.update(
            data=data,
            missing=getattr(args, "missing", "drop"),
            threads=args.threads,
            progress=args.progress,
        )
    return total


def merged_fit(args: argparse.Namespace) -> sf.Fit | GroupFits:
    """With the saved columns, weights and options, unless a flag overrides an option."""
    loaded = _load_all(args)
    models = [item._model for item in loaded if not isinstance(item, sf.Moments)]
    degree = _option(models, "degree", args.degree, None)
    intercept = _option(models, "intercept", False if args.no_intercept else None, True)
    ridge = _option(models, "ridge", args.ridge, 0.0)
    if isinstance(loaded[0], GroupFits):
        return _merged_groups(args, loaded, checked_model(degree, intercept, ridge, 1))
    moments = merged_moments(args, loaded)
    names = moments._filled().columns.x
    x = args.x and [find_column(name, names, "the saved file") for name in args.x]
    if x and len(set(x)) < len(names) and is_update(args):
        raise sf.OptionError(
            f"with -x, {args.save} would lose the sums of its other predictors; give --save "
            "another name"
        )
    return moments.fit(degree=degree, x=x, intercept=intercept, ridge=ridge)


def _merged_groups(args: argparse.Namespace, loaded: list[GroupFits], model: Model) -> GroupFits:
    first, threads = loaded[0], thread_limit(args.threads)
    columns = first._columns
    _check_flags(args, [fits._columns for fits in loaded], x_is_fixed=True)
    table = _core.GroupTable(model)
    for fits in loaded:
        if fits._model.degree != model.degree:
            raise sf.OptionError(f"saved groups serve only their own degree, {fits._model.degree}")
        if (fits._columns.x, fits._columns.y, fits._columns.by) != (
            columns.x,
            columns.y,
            columns.by,
        ):
            raise sf.DataError("the saved groups are of different columns")
        first._check_keys(fits._key_dtypes)
        try:
            table.add_bytes(fits._groups.to_bytes())
        except _core.Fault as fault:
            raise explain(fault, columns) from None
    if (data := data_of(args)).path:
        with gather_like(columns, None, None, columns.weights, data, by=columns.by) as rows:
            first._check_keys(rows.key_dtypes)
            rows.add_to_groups(table, model, missing_policy(args.missing), threads, args.progress)
    return finish_groups(table, first._key_dtypes, first._from_file, columns, threads)
