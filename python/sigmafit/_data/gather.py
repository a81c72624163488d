"""The one place where a call's arguments become `Rows`."""

import os
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from sigmafit import _core
from sigmafit._base.errors import DataError, OptionError
from sigmafit._data.column import Column, column_of, library_of
from sigmafit._data.csv.options import CSV
from sigmafit._data.faults import explain
from sigmafit._data.memory import MemoryTable, common_index, is_frame, memory_table
from sigmafit._data.request import Request
from sigmafit._data.rereadable import Rereadable
from sigmafit._data.roles import element_names, no_values, resolve
from sigmafit._data.rows import Rows
from sigmafit._data.table import Table, Wanted
from sigmafit._model.columns import (
    NO_COLUMNS,
    Columns,
    default_names,
    is_formula,
    is_selector,
    selectors,
)


def gather(data: Any, request: Request, fitted: Columns | None = None) -> Rows:
    """With `fitted`, for more rows of those columns, which frames and `data` are searched for."""
    text = request.x if is_formula(request.x, request.y) else None
    if data is None and is_formula(request.x, None) and request.y is not None:
        raise OptionError("a formula's table goes in data=, as in fit('y ~ x', data=table)")
    if fitted and fitted.formula and text in (None, fitted.formula.text):
        return _gather_for_formula(data, request._replace(x=None) if text else request, fitted)
    if request.absorb is not None:
        rows, text = _rows_to_absorb(data, request, text, fitted)
    elif text is not None:
        from sigmafit._data.recipe import names_in_formula

        if data is None:
            raise OptionError("a formula needs data=")
        rows = _plain_rows(
            data, request._replace(x=(), needs_target=False), None, names_in_formula(text)
        )
    else:
        rows = _plain_rows(data, request, fitted)
    is_named = (
        request.x is not None and rows.columns.x_named and request.needs_target and not fitted
    )
    has_factors = text is not None or (is_named and any(map(rows.table.is_factor, rows.wanted.x)))
    try:
        if not has_factors:
            rows.refuse_categories()
        if has_factors or request.where is not None or request.yerr:
            from sigmafit._data.formulas import filtered, with_formula

            return with_formula(rows, request, text) if has_factors else filtered(rows, request)
    except BaseException:
        rows.table.close()
        raise
    return rows


def _rows_to_absorb(
    data: Any, request: Request, text: str | None, fitted: Columns | None
) -> tuple[Rows, str]:
    """And the formula that `absorb` stands for."""
    from sigmafit._data import absorb
    from sigmafit._data.formulas import as_named_values

    if text is not None:
        raise OptionError("a formula names its absorbed factors itself, as in y ~ x | firm + year")
    if fitted:
        raise OptionError("absorb= is not for these rows: the earlier ones had no absorbed factors")
    if data is not None:
        if not (chosen := selectors(request.absorb)):
            raise OptionError("absorb= names no column")
        by = [*([] if request.by is None else selectors(request.by)), *chosen]
        rows = _plain_rows(data, request._replace(by=by), None)
        return rows, absorb.without_absorbed_keys(rows, len(chosen))
    values = absorb.absorbed_values(request)
    if request.x is None or request.y is None or any(map(_is_dask, [*_loose(request), *values])):
        raise OptionError("absorb= takes x and y in memory, or else their table as data=")
    x, (y_columns, y, _) = _side(request.x, "x", None)[1], _side(request.y, "y", None)
    names = absorb.names_for(values, x + y)
    text = absorb.formula_text(x, y, names)
    inputs = Columns((*x, *names), y, single=False, x_named=True, y_named=True)
    rows = _plain_rows(None, as_named_values(request, inputs.x, y, names), inputs)
    is_single = not is_frame(request.y) and len(y_columns[0].shape) == 1
    rows.columns = rows.columns._replace(single=is_single)
    return rows, text


def _gather_for_formula(data: Any, request: Request, fitted: Columns) -> Rows:
    from sigmafit._data.formulas import (
        as_named_values,
        check_named_as_fitted,
        inputs_for,
        like_fitted,
    )
    from sigmafit._data.recipe import absorbed_inputs_of

    assert fitted.formula
    x, y = inputs_for(request, fitted.formula)
    if data is not None:
        check_named_as_fitted(request, fitted.formula)
        rows = _plain_rows(data, request._replace(x=(), y=None, needs_target=False), None, x + y)
    elif request.x is None:
        raise no_values("x", is_fitted=True)
    else:
        inputs = Columns(x, y, single=False, x_named=True, y_named=True)
        request = as_named_values(request, x, y, absorbed_inputs_of(fitted.formula))
        rows = _plain_rows(None, request._replace(needs_target=False), inputs)
    try:
        rows.order_keys_as(fitted.by)
        return like_fitted(rows, request, fitted)
    except BaseException:
        rows.table.close()
        raise


def _plain_rows(
    data: Any, request: Request, fitted: Columns | None, names: Sequence[str] = ()
) -> Rows:
    """`names` are those of other columns that will be wanted."""
    if fitted and data is not None:
        y = fitted.y if request.y is None and request.needs_target else request.y
        request = request._replace(x=fitted.x if request.x is None else request.x, y=y)
    if data is None and (request.x is None or (request.y is None and request.needs_target)):
        raise no_values("x" if request.x is None else "y", fitted is not None)
    if data is None and request.keep:
        raise OptionError("keep= names columns of data=")
    in_condition = []
    if isinstance(request.where, str):
        from sigmafit._data.recipe import names_in_where

        in_condition = names_in_where(request.where)
    try:
        inner = data.data if isinstance(data, Rereadable) else data
        if any(map(_is_dask, _loose(request) if data is None else [inner])):
            from sigmafit._data.dask import dask_rows

            rows = dask_rows(inner, request, partial(_plain_rows, fitted=fitted))
        elif data is None:
            rows = _rows_of_values(request, fitted)
        else:
            rows = _rows_of_table(data, request, names, in_condition)
    except _core.Fault as fault:
        raise explain(fault.args[0], NO_COLUMNS) from None
    if fitted and fitted.x and (error := fitted.mismatch(rows.columns)):
        rows.table.close()
        raise error
    if fitted and rows.columns.by != fitted.by:
        rows.order_keys_as(fitted.by)
    return rows


def _is_dask(value: Any) -> bool:
    if value is None:
        return False
    if library_of(value) == "xarray":
        value = None if hasattr(value, "data_vars") else value.data
    return hasattr(type(value), "__dask_graph__")


def _loose(request: Request) -> list[Any]:
    return [request.x, request.y, request.weights, *request.key_values]


def table_of(data: Any, wanted_names: list[str]) -> Table:
    if isinstance(data, Rereadable):
        return data._opened(partial(table_of, wanted_names=wanted_names))
    if table := memory_table(data):
        return table
    from sigmafit._data.arrow import LazyFrameTable, StreamTable

    if library_of(data) == "polars" and hasattr(data, "collect_schema"):
        return LazyFrameTable(data)
    if hasattr(data, "__arrow_c_stream__") and library_of(data) != "pandas":
        return StreamTable(data)
    if library_of(data) == "pandas" and hasattr(data, "read"):
        raise OptionError(
            "data is a reader of pandas; give the file's path instead, which is read in pieces too"
        )
    if isinstance(data, str | os.PathLike | list | tuple | CSV) or callable(
        getattr(data, "read", None)
    ):
        from sigmafit._data.files import FileTable

        return FileTable(data, wanted_names)
    raise OptionError(
        "data must be a data frame, a mapping of columns, an Arrow stream, a path, a binary file "
        f"or sf.CSV, not {type(data).__name__}"
    )


def _rows_of_table(
    data: Any, request: Request, names: Sequence[str], in_condition: Sequence[str]
) -> Rows:
    named = [*names, *(name for name in request.given if isinstance(name, str))]
    table = memory_table(data, [*named, *in_condition]) or table_of(data, named)
    try:
        wanted, columns = resolve(request, table)
        if isinstance(data, Mapping) and isinstance(table, MemoryTable):
            table.pair_up(
                [
                    *wanted.values,
                    *wanted.keys,
                    *(j for j, name in enumerate(table.names) if name in names),
                ]
            )
        return Rows(table, wanted, columns, is_selector(request.x) and len(columns.x) == 1)
    except BaseException:
        table.close()
        raise


def _side(
    value: Any, stem: str, fitted: Sequence[str] | None
) -> tuple[list[Column], tuple[str, ...], bool]:
    """The columns of `x` or `y`, their names, and whether those are the user's."""
    if is_frame(value) or (isinstance(value, Mapping) and fitted is not None):
        table = table_of(value, [])
        frame = table.whole() if hasattr(table, "whole") else table
        assert isinstance(frame, MemoryTable)
        frame.place = stem
        everything = list(range(len(frame.names)))
        # Names that repeat can be matched only by their places.
        is_alike = not fitted or list(fitted) == frame.names
        chosen = (
            everything if is_alike else resolve(Request(fitted, needs_target=False), frame)[0].x
        )
        for j in filter(frame.is_category, chosen):
            frame.column(j).is_category = True
        return (
            list(map(frame.column, chosen)),
            element_names(frame, chosen),
            True,
        )
    column = column_of(value, stem)
    if not 0 < len(column.shape) < 3 or (stem == "y" and column.shape[1:] == (0,)):
        expected = "(n,) or (n, columns)" if stem in "xy" else "(n,)"
        raise DataError(f"{stem} must have the shape {expected}, not {column.shape}")
    name = getattr(value, "name", None) if library_of(value) and len(column.shape) == 1 else None
    if name is None or name == "":
        return [column], default_names(stem, column.shape[1:]), False
    return [column], (str(name),), True


def _rows_of_values(request: Request, fitted: Columns | None) -> Rows:
    """Arrays, series or frames that are given directly. A frame is matched to fitted names."""
    x, x_names, x_named = _side(request.x, "x", fitted.x if fitted and fitted.x_named else None)
    y_names: tuple[str, ...]
    y, y_names, y_named = (
        ([], (), False)
        if request.y is None
        else _side(request.y, "y", fitted.y if fitted and fitted.y_named else None)
    )
    if request.y is not None and not y_names:
        raise DataError("y has no columns")
    stem = "yerr" if request.yerr else "weights"
    weights = [] if request.weights is None else _side(request.weights, stem, None)[0]
    sides = [_side(*key, None) for key in zip(request.key_values, request.key_stems, strict=True)]
    keys = [column for columns, _, _ in sides for column in columns]
    everything = [*x, *y, *weights, *keys]
    for column in [*weights, *keys]:
        if len(column.shape) != 1 or len(weights) > 1:
            raise DataError(f"{column.name} must have the shape (n,), not {column.shape}")
    for column in everything[1:]:
        _check_length(everything[0], column)

    labels = [*_labels(x, x_names), *_labels(y, y_names), *(c.name for c in [*weights, *keys])]
    table = MemoryTable(labels, everything.__getitem__)
    table.index = common_index(_loose(request))
    places = iter(range(len(everything)))
    x_at, y_at, weights_at, keys_at = (
        [next(places) for _ in side] for side in (x, y, weights, keys)
    )
    columns = Columns(
        x_names,
        y_names,
        single=not is_frame(request.y) and all(len(column.shape) == 1 for column in y),
        x_named=x_named,
        y_named=y_named,
        by=tuple(name for _, names, _ in sides for name in names),
    )
    is_vector = not is_frame(request.x) and len(x) == 1 == len(x[0].shape)
    return Rows(
        table, Wanted(x_at, y_at, next(iter(weights_at), None), keys_at), columns, is_vector
    )


def _labels(side: list[Column], names: tuple[str, ...]) -> list[str]:
    return list(names) if len(side) == len(names) else [column.name for column in side]


def _check_length(first: Column, other: Column) -> None:
    rows, others = first.shape[0], other.shape[0]
    if rows != others:
        is_transposed = others in first.shape[1:] or rows in other.shape[1:]
        raise DataError(
            f"the inputs differ in their number of rows: {first.name} has {rows:,} rows but "
            f"{other.name} has {others:,}{'; rows must run along the first axis' * is_transposed}"
        )
