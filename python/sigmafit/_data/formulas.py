"""Puts a filter, a formula or factors on top of a call's rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sigmafit._base.errors import DataError, OptionError
from sigmafit._base.settings import thread_limit
from sigmafit._data.absorb import absorbed_values, with_absorbed_values
from sigmafit._data.derived import Derivation, DerivedRows, mask_of
from sigmafit._data.memory import common_index, is_frame
from sigmafit._data.recipe import (
    Recipe,
    absorbed_inputs_of,
    column_named,
    formula_for,
    formula_of,
    inputs_of,
    names_in_where,
    recipe_for_filter,
    recipe_for_formula,
)
from sigmafit._data.request import Request
from sigmafit._data.roles import no_values
from sigmafit._data.rows import Rows
from sigmafit._data.sample import sample_of
from sigmafit._model.columns import Columns, is_same_name, listing, selectors
from sigmafit._model.expressions import unquoted
from sigmafit._model.formula import Formula, Variable

KNOT_SAMPLE = 100_000


def _derived(
    rows: Rows, recipe: Recipe, columns: Columns, request: Request, passed: list[int]
) -> DerivedRows:
    """`passed` are the columns that come before the recipe's own."""
    table, old, where = rows.table, rows.wanted, request.where
    values = passed + [column_named(name, table) for name in recipe.values]
    keys = [column_named(name, table) for name in recipe.keys]
    wanted = old._replace(
        x=values,
        y=[],
        keys=keys + old.keys,
        levels=[key for is_key, key in recipe.factors + recipe.absorbed if is_key],
        is_lenient=where is not None,
        orders={key: {} for is_key, key in recipe.factors if is_key},
    )
    names = (*(rows.columns.x + rows.columns.y if passed else ()), *recipe.values)
    inputs = rows.columns._replace(
        x=names, y=(), by=recipe.keys + rows.columns.by, yerr=request.yerr
    )
    mask = None
    if where is not None and not isinstance(where, str):
        mask = mask_of(where)
        common_index([where], table.index)
        if table.count not in (None, len(mask)):
            raise DataError(
                f"where= has {len(mask):,} values, and the data has {table.count:,} rows"
            )
    columns = columns._replace(where=where if isinstance(where, str) else None, yerr=request.yerr)
    return DerivedRows(
        type(rows)(table, wanted, inputs, rows.is_vector), Derivation(recipe, columns), mask
    )


def filtered(rows: Rows, request: Request) -> Rows:
    where = request.where if isinstance(request.where, str) else None
    recipe = recipe_for_filter(rows.columns.x, rows.columns.y, where, rows.table)
    return _derived(rows, recipe, rows.columns, request, rows.wanted.x + rows.wanted.y)


def with_formula(rows: Rows, request: Request, text: str | None) -> Rows:
    """Without a text, for the sum of the rows' predictors."""
    table, wanted = rows.table, rows.wanted
    if text is None:
        x, y = ([table.names[j] for j in side] for side in (wanted.x, wanted.y))
        formula = formula_for(x, y, lambda name: table.is_factor(table.names.index(name)))
    else:
        formula = formula_of(text, table, [*wanted.keys, *wanted.values[-1:]])
    variables, targets = (
        tuple(v.name for v in formula.variable_places),
        tuple(map(unquoted, formula.targets)),
    )
    is_written = text is not None and request.absorb is None
    single = len(targets) == 1 and (is_written or rows.columns.single)
    columns = rows.columns._replace(
        x=variables, y=targets, single=single, x_named=True, y_named=True, formula=formula
    )
    derived = _with_columns(rows, request, columns, is_new=True)
    if len(formula.knots) < len(formula.splines):
        if not request.may_look_ahead:
            raise OptionError(
                "a spline's knots would come from later rows; give them with knots= and bounds="
            )
        derived.make_rereadable()
        derived.keep_rejected_rows()
        knots = _knots_of(formula, sample_of(derived, KNOT_SAMPLE, thread_limit(None)).columns)
        rows.table = derived.table
        derived = _with_columns(
            rows, request, columns._replace(formula=replace(formula, knots=knots)), is_new=True
        )
    return derived


def _knots_of(formula: Formula, columns: Sequence[Any]) -> dict[str, Any]:
    if not len(columns[0]):
        raise DataError("no usable rows to place a spline's knots among")
    return {
        text: formula.knots.get(text)
        or spline.all_knots(columns[formula.variable_places[Variable(text, 1)]].astype(float))
        for text, spline in formula.splines.items()
    }


def _with_columns(rows: Rows, request: Request, columns: Columns, is_new: bool) -> DerivedRows:
    formula, where = columns.formula, request.where if isinstance(request.where, str) else None
    assert formula
    recipe = recipe_for_formula(formula, where, rows.table, request.needs_target, is_new)
    if is_new and recipe.times:
        columns = columns._replace(formula=replace(formula, quantities=dict(recipe.times)))
    if not (
        recipe.values or recipe.keys or rows.wanted.keys
    ):  # something has to say how many rows there are
        recipe = recipe._replace(keys=(rows.table.names[0],))
    return _derived(rows, recipe, columns, request, [])


def like_fitted(rows: Rows, request: Request, fitted: Columns) -> Rows:
    own = rows.columns
    return _with_columns(
        rows, request, fitted._replace(weights=own.weights, by=own.by), is_new=False
    )


def inputs_for(request: Request, formula: Formula) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The columns that more rows of a formula must have: for its terms, and the rest."""
    x = inputs_of(formula, with_targets=False)
    in_condition = (name for name in names_in_where(request.where) if name != "pi")
    rest = [*inputs_of(formula, request.needs_target), *in_condition]
    return x, tuple(name for name in dict.fromkeys(rest) if name not in x)


def check_named_as_fitted(request: Request, formula: Formula) -> None:
    absorbed, y = absorbed_inputs_of(formula), tuple(map(unquoted, formula.targets))
    x = tuple(name for name in inputs_of(formula, with_targets=False) if name not in absorbed)
    for given, names in ((request.x, x), (request.y, y), (request.absorb, absorbed)):
        wanted = [] if given is None else list(map(str, selectors(given)))
        if wanted and not (len(wanted) == len(names) and all(map(is_same_name, wanted, names))):
            raise OptionError(
                f"a formula finds its columns by name, so data= must hold {listing(names)}; leave "
                "out x and y"
            )


def as_named_values(
    request: Request, x_names: Sequence[str], y_names: Sequence[str], absorbed: Sequence[str]
) -> Request:
    """Arrays stand for the formula's columns in the order in which it names them."""

    def named(value: Any, names: Sequence[str]) -> Any:
        if is_frame(value) or isinstance(value, Mapping):
            return value
        if len(names) < 2 and np.ndim(value) < 2 and (names or request.absorb is None):
            return {next(iter(names), "x"): value}
        matrix = np.asanyarray(value, None if isinstance(value, np.ndarray) else object)
        if matrix.shape[1:] != (len(names),):
            raise DataError(
                f"expected a table with the columns {listing(names)}, or a matrix of as many"
            )
        return dict(zip(names, matrix.T, strict=True))

    is_table = is_frame(request.x) or isinstance(request.x, Mapping)
    if request.absorb is None and absorbed and not is_table:
        raise OptionError(f"pass the labels of {listing(absorbed)} as absorb=, or a table as data=")
    given = [*request[:3], *request.key_values, request.where]
    common_index(given + ([] if request.absorb is None else absorbed_values(request)))
    if request.absorb is None:
        x = named(request.x, x_names)
    else:
        own = [name for name in x_names if name not in absorbed]
        x = with_absorbed_values(request._replace(x=named(request.x, own)), absorbed).x
    if not y_names:
        return request._replace(x=x, y=None)
    if request.y is None and not is_table:
        raise no_values("y", is_fitted=True)
    return request._replace(x=x, y=x if request.y is None else named(request.y, y_names))
