"""How the columns that a model needs are derived from those of a table."""

import ast
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from sigmafit._base.errors import DataError
from sigmafit._core import Quantity
from sigmafit._data.faults import QUANTITIES
from sigmafit._data.roles import is_row_labels
from sigmafit._data.table import Table
from sigmafit._model.columns import find_column, is_same_name
from sigmafit._model.compiler import Compiler, Input, Step
from sigmafit._model.expressions import called, names_in, parse_expression, quoted, unquoted
from sigmafit._model.formula import Formula, factors_among
from sigmafit._model.syntax import Atom, Parsed, Term, parse_formula


class Recipe(NamedTuple):
    steps: tuple[Step, ...]
    values: tuple[str, ...]
    keys: tuple[str, ...]
    """The columns that the steps read."""
    variables: tuple[int, ...]
    factors: tuple[tuple[bool, int], ...]
    """Each is a key, or else the result of a step."""
    targets: tuple[int, ...]
    condition: int | None
    times: tuple[tuple[str, Quantity], ...] = ()
    """The times that the formula reads."""
    absorbed: tuple[tuple[bool, int], ...] = ()
    """As `factors`, for each column of each absorbed one."""


def column_named(name: str, table: Table) -> int:
    try:
        return find_column(name, table.names, table.place, table.note)
    except DataError as error:
        if "." in name:
            raise DataError(
                f"{error} (a dot is part of a name; attributes are not allowed)"
            ) from None
        raise


@lru_cache(maxsize=64)
def names_in_formula(text: str) -> tuple[str, ...]:
    """It raises for all that is wrong whatever the data."""
    parsed = parse_formula(text)
    terms = parsed.terms + parsed.behind_bars
    return _names_of((*parsed.targets, *(atom.text for term in terms for atom in term)))


def _names_of(texts: Sequence[str]) -> tuple[str, ...]:
    names = (
        names_in(parse_expression(text)) if text.endswith(")") else [unquoted(text)]
        for text in dict.fromkeys(texts)
    )
    return tuple(dict.fromkeys(name for some in names for name in some))


@lru_cache(maxsize=64)
def inputs_of(formula: Formula, with_targets: bool) -> tuple[str, ...]:
    texts = [atom.text for term in formula.read_terms for atom in term]
    texts += [factor.text for columns in formula.absorbed for factor in columns]
    names = _names_of([*texts, *formula.targets * with_targets])
    return tuple(name for name in names if name != "pi" or formula.pi == "column")


def absorbed_inputs_of(formula: Formula) -> tuple[str, ...]:
    return _names_of([factor.text for columns in formula.absorbed for factor in columns])


def formula_of(text: str, table: Table, taken: Sequence[int]) -> Formula:
    """`taken` are the columns with other roles."""

    def others(targets: Sequence[str]) -> Iterator[Term]:
        named = [*targets, *(atom.text for term in _parsed(text).behind_bars for atom in term)]
        excluded = {
            *taken,
            *(column_named(name, table) for name in _among(_names_of(named), table)),
        }
        free = [
            j
            for j in range(len(table.names))
            if j not in excluded and table.names[j] and not is_row_labels(table, j)
        ]
        return ((Atom(quoted(table.names[j])),) for j in free)

    if "." in text or not set(names_in_formula(text)) <= set(table.names):
        parsed = parse_formula(text, lambda name: table.names[column_named(name, table)], others)
    else:
        parsed = _parsed(text)
    formula = _formula(
        text,
        parsed,
        factors_among(
            parsed.endogenous + parsed.terms + parsed.instruments,
            lambda name: table.is_factor(column_named(name, table)),
        ),
    )
    if "pi" not in table.names and "pi" not in names_in_formula(text):
        return formula
    as_column = replace(formula, pi="column")
    if "pi" not in inputs_of(as_column, with_targets=True):
        return formula
    return as_column if "pi" in table.names else replace(formula, pi="constant")


def _among(names: Sequence[str], table: Table) -> list[str]:
    """Those that stand for columns."""
    return [name for name in names if name != "pi" or name in table.names]


_parsed = lru_cache(maxsize=64)(parse_formula)


@lru_cache(maxsize=64)
def _formula(text: str, parsed: Parsed, factors: tuple) -> Formula:  # type: ignore[type-arg]
    formula = Formula.of(text, parsed, factors)
    for factor in factors:
        _ = factor.base
    known = {text: spline.all_knots(None) for text, spline in formula.splines.items()}
    return replace(formula, knots={text: knots for text, knots in known.items() if knots})


def formula_for(x: Sequence[str], y: Sequence[str], is_factor: Callable[[str], bool]) -> Formula:
    """The sum of some columns, of which some are factors."""
    if len({*x, *y}) < len(x) + len(y):
        raise DataError("beside a factor, the predictors and targets must have distinct names")
    terms, targets = tuple((Atom(quoted(name)),) for name in x), tuple(map(quoted, y))
    text = f"{' + '.join(targets)} ~ {' + '.join(map(quoted, x))}"
    pi = "column" * ("pi" in (*x, *y))
    return Formula(text, targets, terms, True, terms, factors_among(terms, is_factor), pi=pi)


def _input_of(name: str, table: Table) -> Input:
    j = column_named(name, table)
    if table.width_of(j) is not None:
        raise DataError(
            f"column {name!r} has several values in each row, so no expression can read it"
        )
    found = table.types_of([j])[0]
    return Input(table.names[j], found.quantity, found.zone, table.is_text)


def _finder(inputs: Sequence[tuple[str, Input]]) -> Callable[[str], Input]:
    known = dict(inputs)

    def find(name: str) -> Input:
        if name not in known:
            raise DataError(f"there is no column {name!r}")
        return known[name]

    return find


def _inputs(names: Sequence[str], table: Table) -> tuple[tuple[str, Input], ...]:
    return tuple((n, _input_of(n, table)) for n in names)


def _condition(compiler: Compiler, where: str | None) -> int | None:
    return None if where is None else compiler.truth(parse_expression(where)).number


def names_in_where(where: object) -> list[str]:
    return names_in(parse_expression(where)) if isinstance(where, str) else []


def recipe_for_formula(
    formula: Formula, where: str | None, table: Table, with_targets: bool, is_new: bool
) -> Recipe:
    # Where the formula does not say what pi is, the table does.
    others = _among([*names_in_where(where), *["pi"] * (not formula.pi)], table)
    inputs = _inputs([*inputs_of(formula, with_targets), *others], table)
    recipe = _compiled(formula, tuple(formula.knots.items()), where, inputs, with_targets)
    for name, found in () if is_new else inputs:
        fitted = next(
            (q for own, q in formula.quantities.items() if is_same_name(own, name)), Quantity.NUMBER
        )
        is_read = found.name in recipe.values and name in inputs_of(formula, with_targets)
        if is_read and found.quantity not in (fitted, None, Quantity.UNKNOWN):
            raise DataError(
                f"column {name!r} was fitted as {QUANTITIES[fitted]}, but here holds "
                f"{QUANTITIES[found.quantity]}"
            )
    return recipe


@lru_cache(maxsize=64)
def _compiled(
    formula: Formula,
    knots: tuple[tuple[str, tuple[float, ...]], ...],
    where: str | None,
    inputs: tuple[tuple[str, Input], ...],
    with_targets: bool,
) -> Recipe:
    """A spline without knots gives its argument in place of each column."""
    compiler = Compiler(_finder(inputs))
    unused = compiler.constant(0).number if formula.terms != formula.summed else 0

    def columns_of(text: str) -> list[int]:
        spline = formula.splines.get(text)
        if text not in formula.used:
            return [unused] * (spline.df if spline else 1)
        if spline is None:
            return [compiler.number(parse_expression(text)).number]
        own = dict(knots).get(text)
        return (
            compiler.spline(spline.x, own)
            if own
            else [compiler.number(spline.x).number] * spline.df
        )

    def coded(text: str) -> tuple[bool, int]:
        node = parse_expression(text)
        is_marked = isinstance(node, ast.Call) and called(node) == "C" and node.args
        return compiler.factor(node.args[0] if is_marked else node)  # type: ignore[attr-defined]

    variables = [
        number for v in formula.variable_places if v.part < 2 for number in columns_of(v.text)
    ]
    factors = tuple(
        coded(f.text) if f.text in formula.used else (False, unused) for f in formula.factors
    )
    absorbed = tuple(coded(factor.text) for columns in formula.absorbed for factor in columns)
    targets = tuple(
        compiler.number(parse_expression(text)).number for text in formula.targets * with_targets
    )
    times = tuple(compiler.times.items())
    condition = _condition(compiler, where)
    return Recipe(
        tuple(compiler.steps),
        tuple(compiler.values),
        tuple(compiler.keys),
        tuple(variables),
        factors,
        targets,
        condition,
        times,
        absorbed,
    )


def recipe_for_filter(
    x: Sequence[str], y: Sequence[str], where: str | None, table: Table
) -> Recipe:
    """The source starts with these columns, which pass through. Its `values` are any others."""
    own = [*x, *y]
    absent = [name for name in names_in_where(where) if name in own and name not in table.names]
    named = _inputs(
        _among([name for name in names_in_where(where) if name not in absent], table), table
    )
    compiler = Compiler(
        _finder([*named, *((name, Input(name, Quantity.NUMBER)) for name in absent)]), own
    )
    passed = tuple(compiler.step("input", j) for j in range(len(own)))
    condition = _condition(compiler, where)
    return Recipe(
        tuple(compiler.steps),
        tuple(compiler.values[len(own) :]),
        tuple(compiler.keys),
        passed[: len(x)],
        (),
        passed[len(x) :],
        condition,
    )
