"""What each command does. Each returns text, a value for JSON, or None if it has printed."""

import argparse
import sys
from contextlib import nullcontext
from importlib.util import find_spec
from typing import Any

import numpy as np

import sigmafit as sf
from sigmafit._cli.inputs import data_of, find_among, is_saved
from sigmafit._cli.merging import merged_fit, merged_moments


def _report(result: Any, args: argparse.Namespace) -> Any:
    return result.to_dict() if args.json else result.summary()


def _refuse_saved(args: argparse.Namespace, command: str) -> None:
    if saved := [file for file in args.files if is_saved(file)]:
        raise sf.OptionError(f"{command} needs the rows, which {saved[0]} does not hold")


def _shared_arguments(args: argparse.Namespace) -> dict[str, Any]:
    """What all that fit a model pass on alike."""
    if args.plot and not find_spec("matplotlib"):
        raise sf.Error(
            "--plot needs matplotlib: pip install matplotlib, or the extra sigmafit[plot]"
        )
    return {
        "x": args.formula or args.x,
        "where": args.where,
        "y": args.y[0] if args.y and len(args.y) == 1 else args.y,
        "weights": args.weights,
        "intercept": not args.no_intercept,
        "missing": args.missing,
        "threads": args.threads,
        "progress": args.progress,
    }


def fit(args: argparse.Namespace) -> Any:
    if args.plot:
        _refuse_saved(args, "--plot")
        if args.by:
            raise sf.OptionError("--plot draws one fit, so it does not go with --by")
    elif args.plot_kind:
        raise sf.OptionError("--plot-kind needs --plot")
    result = merged_fit(args) if any(map(is_saved, args.files)) else _fit_of_rows(args)
    if isinstance(result, sf.GroupFits) and not args.json:
        # Aligned for a terminal, and CSV for anything else.
        report = result.summary(None) if sys.stdout.isatty() else result.to_csv()[:-1]
    else:
        report = _report(result, args)
    if args.test or args.anova:
        if isinstance(result, sf.GroupFits):
            raise sf.OptionError("--test and --anova are for a single fit, not for groups")
        report = _with_tests(report, result, args)
    # Last, so that a command which fails can be repeated without counting its rows twice.
    if args.save:
        result.save(args.save)
    return report


def _with_tests(report: Any, result: sf.Fit, args: argparse.Namespace) -> Any:
    tests = {
        hypothesis: np.column_stack(result.test(hypothesis)).tolist() for hypothesis in args.test
    }
    if args.json:
        report["tests"] = [
            {"hypothesis": text, "y": y, "df": int(df)}
            | {name: value if np.isfinite(value) else None for name, value in (("f", f), ("p", p))}
            for text, own in tests.items()
            for y, (f, df, p) in zip(result.y_names, own, strict=True)
        ]
        return report | ({"anova": result.anova().to_dict()} if args.anova else {})
    lines = [
        str(
            sf.Error(
                f"test of {text} for {y}: F {f:.5g} on {df:.0f} df, p "
                f"{f'{p:.2g}' if p else '<1e-300'}"
            )
        )
        for text, own in tests.items()
        for y, (f, df, p) in zip(result.y_names, own, strict=True)
    ]
    return "\n\n".join(filter(None, [report, "\n".join(lines), args.anova and str(result.anova())]))


def _fit_of_rows(args: argparse.Namespace) -> sf.Fit | sf.GroupFits:
    arguments: dict[str, Any] = _shared_arguments(args) | {
        "degree": 1 if args.degree is None else args.degree,
        "ridge": args.ridge or 0.0,
    }
    errors = {name: getattr(args, name) for name in ("vcov", "cluster", "lags", "yerr", "absorb")}
    if args.by:
        if name := next((name for name, value in errors.items() if value is not None), None):
            raise sf.OptionError(f"--{name} is for a single fit, so it does not go with --by")
        return sf.fit_groups(by=args.by, data=data_of(args), **arguments)
    with sf.Rereadable(data_of(args)) if args.plot else nullcontext(data_of(args)) as data:
        result = sf.fit(data=data, **arguments, **errors)
        if args.plot:
            result.plot(data=data, kind=args.plot_kind or "fit", out=args.plot)
    return result


def _output(args: argparse.Namespace) -> Any:
    return sys.stdout.buffer if args.output in (None, "-") else args.output


def rolling(args: argparse.Namespace) -> None:
    _refuse_saved(args, "rolling")
    names = ["halflife", "by", "on", "min_rows", "degree", "ridge", "keep"]
    names += ["window"] * (args.window is not None or args.expanding)
    options = {name: getattr(args, name) for name in names}
    sf.fit_rolling(data=data_of(args), out=_output(args), **options, **_shared_arguments(args))


def _fold_arguments(args: argparse.Namespace) -> dict[str, Any]:
    """Each function has its own default for the folds."""
    forward = None if args.forward is None else sf.Forward(args.forward)
    given = [folds for folds in (args.folds, args.fold_by, forward) if folds is not None]
    shared = {"holdout": args.holdout, "seed": args.seed, "rule": args.rule}
    return shared | ({"folds": given[0]} if given else {})


def _search(args: argparse.Namespace, name: str, **options: Any) -> Any:
    shared, folds = _shared_arguments(args), _fold_arguments(args)
    if not any(map(is_saved, args.files)):
        folds |= {"folds": None} if getattr(args, "no_folds", False) else {}
        degree = 1 if args.degree is None else args.degree
        path = getattr(sf, name)(data=data_of(args), degree=degree, **options, **folds, **shared)
    elif folds != {"holdout": None, "seed": 0, "rule": "1se"}:
        raise sf.OptionError("folds need the rows, which saved sums do not hold")
    elif args.save and find_among(args.save, args.files):
        raise sf.OptionError(f"the chosen fit would replace {args.save}; give --save another name")
    else:
        model = {"degree": args.degree, "x": args.x, "intercept": shared["intercept"]}
        path = getattr(merged_moments(args), name)(
            args.formula, progress=args.progress, **model, **options
        )
    if args.plot:
        path.plot(out=args.plot)
    report = _report(path, args)
    if args.save:
        path.fit.save(args.save)
    return report


def lasso(args: argparse.Namespace) -> Any:
    return _search(
        args,
        "lasso",
        l1_ratio=args.l1_ratio,
        alphas=args.alpha,
        standardize=not args.no_standardize,
        positive=args.positive,
    )


def subsets(args: argparse.Namespace) -> Any:
    return _search(args, "subsets", method=args.method, max_terms=args.max_terms, by=args.criterion)


def select(args: argparse.Namespace) -> Any:
    _refuse_saved(args, "select")
    if args.max_degree is not None and not 1 <= args.max_degree <= 20:
        raise sf.OptionError(f"--max-degree must be from 1 to 20, not {args.max_degree}")
    selection = sf.select(
        data=data_of(args),
        degrees=args.max_degree and range(1, args.max_degree + 1),
        ridges=args.ridge or [0.0],
        **_fold_arguments(args),
        **_shared_arguments(args),
    )
    if args.plot:
        selection.plot(out=args.plot)
    return _report(selection, args)


def corr(args: argparse.Namespace) -> Any:
    if any(map(is_saved, args.files)):
        return _report(sf.correlations(args.x, data=merged_moments(args)), args)
    found = sf.correlations(
        args.x,
        data=data_of(args),
        weights=args.weights,
        where=args.where,
        threads=args.threads,
        progress=args.progress,
    )
    return _report(found, args)


def peek(args: argparse.Namespace) -> Any:
    _refuse_saved(args, "peek")
    return _report(sf.peek(data_of(args), args.rows), args)


def info(args: argparse.Namespace) -> Any:
    info = {"version": sf.__version__, **sf.info()}
    if args.json:
        return info
    info["kernels"] = ", ".join(info["kernels"])
    return "\n".join(f"{name:8} {value}" for name, value in info.items())


def predict(args: argparse.Namespace) -> None:
    _refuse_saved(args, "predict")
    if args.output and find_among(args.output, [args.model]):
        raise sf.OptionError(f"the output would overwrite the input {args.model}")
    model = sf.load(args.model)
    model = model.fit() if isinstance(model, sf.Moments) else model
    arguments = {
        "data": data_of(args),
        "out": _output(args),
        "keep": args.keep,
        "threads": args.threads,
        "progress": args.progress,
    }
    if not args.interval:
        model.predict(**arguments)
    elif isinstance(model, sf.GroupFits):
        raise sf.OptionError("--interval is for a single fit, not for groups")
    else:
        weights = model.weights_name if args.interval == "prediction" else None
        model.interval(kind=args.interval, level=args.level, weights=weights, **arguments)
