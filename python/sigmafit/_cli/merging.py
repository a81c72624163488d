"""Saved sums that a command merges with each other, and with its data files."""

import argparse
import warnings
from collections.abc import Sequence
from typing import Any

import sigmafit as sf
from sigmafit._cli.inputs import data_of, expanded, find_among, identity_of, is_saved


def _load_all(args: argparse.Namespace) -> list[Any]:
    loaded: dict[object, Any] = {}
    for path in expanded([file for file in args.files if is_saved(file)]):
        if identity_of(path) in loaded:
            raise sf.OptionError(f"{path} is named twice, and would count twice")
        loaded[identity_of(path)] = sf.load(path)
    items = list(loaded.values())
    if len({isinstance(item, sf.GroupFits) for item in items}) > 1:
        raise sf.DataError("saved groups cannot be merged with a saved single fit")
    if filled := [item for item in items if item.y_names]:
        _check_flags(args, filled)
    return items


def _check_flags(args: argparse.Namespace, loaded: list[Any]) -> None:
    def plain(names: Sequence[str]) -> list[str]:
        return [name.strip().casefold() for name in names]

    first = loaded[0]
    if len({(item.weights_name or "").casefold() for item in loaded}) > 1:
        raise sf.DataError("the saved files are not weighted by the same column")
    flags = {
        "-y": (getattr(args, "y", None), first.y_names),
        "--weights": (
            args.weights and [args.weights],
            [first.weights_name] if first.weights_name else [],
        ),
        "--absorb": (getattr(args, "absorb", None), getattr(first, "absorbed", ())),
        "--by": (getattr(args, "by", None), getattr(first, "by_names", ())),
        "-x": (args.x if isinstance(first, sf.GroupFits) else None, first.x_names),
    }
    for flag, (given, saved) in flags.items():
        if given and plain(given) != plain(saved):
            theirs = ", ".join(map(repr, saved)) or "none"
            raise sf.OptionError(
                f"the saved sums cannot serve {flag} {', '.join(map(repr, given))}: theirs is "
                f"{theirs}"
            )


def _option(loaded: list[Any], name: str, given: Any, default: Any) -> Any:
    saved = {getattr(item, name) for item in loaded if not isinstance(item, sf.Moments)}
    if given is None and len(saved) > 1:
        raise sf.OptionError(
            f"the saved fits differ in their {name.removeprefix('has_')}; set it with a flag"
        )
    return given if given is not None else saved.pop() if saved else default


def _update(total: Any, args: argparse.Namespace) -> bool:
    """Returns whether there were any files of rows."""
    if (data := data_of(args)).path:
        missing = getattr(args, "missing", "drop")
        total.update(
            data=data,
            where=args.where,
            missing=missing,
            threads=args.threads,
            progress=args.progress,
        )
    elif args.where:
        raise sf.OptionError("--where needs rows, which saved sums do not hold")
    return bool(data.path)


def merged_moments(args: argparse.Namespace, loaded: list[Any] | None = None) -> sf.Moments:
    loaded = loaded or _load_all(args)
    if isinstance(loaded[0], sf.GroupFits):
        raise sf.OptionError("saved groups serve only fit and predict")
    total: sf.Moments = sum((getattr(item, "moments", item) for item in loaded), sf.Moments())
    if not total.columns:
        raise sf.DataError("no usable rows: the saved sums are empty")
    _update(total, args)
    return total


def _own_formula(loaded: list[Any]) -> str | None:
    """That of saved fits, which may be a part of what their sums serve."""
    formulas = {
        item.formula
        for item in loaded
        if isinstance(item, sf.Fit) and item.formula != item.moments.formula
    }
    return formulas.pop() if len(formulas) == 1 else None


def _with_its_covariance(loaded: list[Any], args: argparse.Namespace) -> sf.Fit | None:
    """A saved robust or chosen fit, if it is wanted as it is. Sums alone give a plain one."""
    if args.cluster or args.lags is not None or args.yerr or args.vcov not in (None, "classical"):
        raise sf.OptionError(
            "--vcov, --cluster, --lags and --yerr need all the rows, which saved sums do not hold"
        )
    robust = [
        fit
        for fit in loaded
        if getattr(fit, "vcov", "yerr") not in ("classical", "yerr")
        or getattr(fit, "chosen_by", None)
    ]
    if not robust or args.vcov:
        return None
    changes = (args.formula, args.x, args.degree, args.ridge, args.where, args.no_intercept or None)
    if len(loaded) > 1 or data_of(args).path or any(change is not None for change in changes):
        if robust[0].chosen_by:
            raise sf.OptionError(
                "a search chose this saved fit's terms; repeat it with sigmafit lasso or subsets, "
                "or add --vcov classical to fit all terms"
            )
        raise sf.OptionError(
            f"a saved fit's {robust[0].vcov} errors cannot be updated without all its rows; add "
            "--vcov classical to go on without them"
        )
    fit: sf.Fit = robust[0]
    return fit


def merged_fit(args: argparse.Namespace) -> sf.Fit | sf.GroupFits:
    """With the saved columns, weights and options, unless a flag overrides an option."""
    loaded = _load_all(args)
    if kept := _with_its_covariance(loaded, args):
        return kept
    degree = _option(loaded, "degree", args.degree, None)
    intercept = _option(loaded, "has_intercept", False if args.no_intercept else None, True)
    ridge = _option(loaded, "ridge", args.ridge, 0.0)
    if isinstance(loaded[0], sf.GroupFits):
        if args.formula not in (None, loaded[0].formula):
            raise sf.OptionError("saved groups serve only their own model")
        if other := next((fits for fits in loaded if fits.degree != degree), None):
            raise sf.OptionError(f"saved groups serve only their own degree, {other.degree}")
        with warnings.catch_warnings(action="ignore"):
            first, *rest = (
                fits
                if (fits.has_intercept, fits.ridge) == (intercept, ridge)
                else fits.refit(intercept=intercept, ridge=ridge)
                for fits in loaded
            )
        groups: sf.GroupFits = sum(rest, first)
        return groups if _update(groups, args) else groups.refit()
    moments = merged_moments(args, loaded)
    fit = moments.fit(
        args.formula or _own_formula(loaded),
        degree=degree,
        x=args.x,
        intercept=intercept,
        ridge=ridge,
    )
    if (
        len(set(fit.x_names)) < len(set(moments.x_names))
        and args.save
        and find_among(args.save, args.files)
    ):
        raise sf.OptionError(
            f"with -x, {args.save} would lose the sums of its other predictors; give --save "
            "another name"
        )
    return fit
