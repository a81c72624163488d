"""Models that are a part of what some sums were taken for."""

import math
from itertools import combinations_with_replacement
from typing import Any

from sigmafit._base.errors import OptionError
from sigmafit._model.columns import Columns, find_column, listing, selectors
from sigmafit._model.expressions import quoted, unquoted
from sigmafit._model.syntax import Atom, parse_formula
from sigmafit._results.contents import Contents


def part_of_formula(contents: Contents, text: str | None, x: Any) -> Contents:
    """Given as a formula, or as the names of its variables and factors."""
    formula, terms = contents.columns.formula, contents.terms
    assert formula
    if x is not None:
        texts = list(dict.fromkeys(atom.text for term in formula.summed for atom in term))
        chosen = (
            texts[find_column(name, list(map(unquoted, texts)), "this Moments")]
            for name in selectors(x)
        )
        text = f"{' + '.join(formula.targets)} ~ {' + '.join(['1', *chosen])}"
        absorbed = (":".join(factor.text for factor in own) for own in formula.absorbed)
        text += f" | {' + '.join(absorbed)}" * bool(formula.absorbed)
        if formula.endogenous:
            raise OptionError("with instruments, give the model as a formula instead of x")
    if text is None:
        return contents
    if contents.panel:
        from sigmafit._results.panel_sums import part_of

        return Contents.of_panel(*part_of(contents.panel, contents.columns, text))
    assert terms
    part = formula.part(text)
    columns = contents.columns._replace(formula=part)
    if part.targets != formula.targets:
        terms = terms.of_targets(list(map(formula.targets.index, part.targets)))
        columns = columns._replace(
            y=tuple(map(unquoted, part.targets)), single=len(part.targets) == 1
        )
    return Contents(terms.moments, columns, terms)


def as_subset(columns: Columns, text: str) -> tuple[list[str], int, bool]:
    """For sums that were taken without a formula: the predictors, the degree and the intercept."""
    names = columns.x + columns.y
    parsed = parse_formula(
        text,
        lambda name: names[find_column(name, names, "this Moments")],
        lambda _: ((Atom(quoted(name)),) for name in columns.x),
    )
    terms = [
        [unquoted(atom.text) for atom in term for _ in range(atom.power)] for term in parsed.terms
    ]
    x, degree = [term[0] for term in terms if len(term) == 1], max(map(len, terms), default=0)
    is_few = math.comb(len(x) + degree, degree) == 1 + len(terms)
    every = (sorted(p) for d in range(1, degree + 1) for p in combinations_with_replacement(x, d))
    is_whole = is_few and sorted(every) == sorted(map(sorted, terms))
    if (
        not is_whole
        or parsed.behind_bars
        or not {*x} <= {*columns.x}
        or tuple(map(unquoted, parsed.targets)) != columns.y
    ):
        raise OptionError(
            f"these sums serve sums and whole polynomials of {listing(columns.x)} for "
            f"{listing(columns.y)}; for any other model, take them with its formula"
        )
    return x, degree, parsed.intercept
