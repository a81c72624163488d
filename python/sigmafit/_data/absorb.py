"""`absorb=` as the formula that it stands for."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sigmafit._base.errors import DataError, OptionError
from sigmafit._data.column import library_of
from sigmafit._data.memory import is_frame
from sigmafit._data.request import Request
from sigmafit._data.rows import Rows
from sigmafit._model.columns import listing
from sigmafit._model.expressions import quoted


def formula_text(x: Sequence[str], y: Sequence[str], absorbed: Sequence[str]) -> str:
    if len({*x, *y}) < len(x) + len(y):
        raise DataError("beside absorb=, the predictors and targets must have distinct names")
    targets, terms, factors = (" + ".join(map(quoted, names)) for names in (y, x, absorbed))
    return f"{targets} ~ {terms or 1} | {factors}"


def without_absorbed_keys(rows: Rows, count: int) -> str:
    """The rows' last keys are the absorbed factors. Returns the formula that reads them instead."""
    wanted, columns = rows.wanted, rows.columns
    rows.wanted = wanted._replace(keys=wanted.keys[:-count])
    rows.columns = columns._replace(by=columns.by[:-count])
    return formula_text(columns.x, columns.y, columns.by[-count:])


def absorbed_values(request: Request) -> list[Any]:
    absorb = request.absorb
    if is_frame(absorb):
        return [absorb[name] for name in getattr(absorb, "column_names", absorb.columns)]
    if isinstance(absorb, np.ndarray) and absorb.ndim == 2:
        return list(absorb.T)
    if isinstance(absorb, str) or (
        isinstance(absorb, list)
        and any(isinstance(a, str) for a in absorb[:1])
        and len(absorb) <= 2
    ):
        raise OptionError("without data=, absorb= takes arrays of labels, and not names")
    return Request(by=absorb).key_values


def _own_names(values: Sequence[Any]) -> list[str]:
    return [str(getattr(v, "name", None) or "") if library_of(v) else "" for v in values]


def names_for(values: Sequence[Any], taken: Sequence[str]) -> list[str]:
    """Their own, if they all have one that nothing else has."""
    own = _own_names(values)
    is_distinct = len({name.casefold() for name in (*own, *taken, "")}) == len(own) + len(taken) + 1
    return own if is_distinct else [f"absorb{j}" for j in range(len(values))]


def with_absorbed_values(request: Request, names: Sequence[str]) -> Request:
    """`x` is named already, and gains these columns."""
    values, x = absorbed_values(request), request.x
    own = {name.casefold(): value for name, value in zip(_own_names(values), values, strict=True)}
    if all(name.casefold() in own for name in names):
        values = [own[name.casefold()] for name in names]
    elif is_frame(request.absorb) and names[0] != "absorb0":
        raise DataError(
            f"absorb= must have the columns {listing(names)}, and has {listing(list(own))}"
        )
    if len(values) != len(names):
        raise DataError(f"absorb= must have an array for each of {listing(names)}")
    if not isinstance(x, Mapping):
        x = {str(name): x[name] for name in getattr(x, "column_names", x.columns)}
    return request._replace(x={**x, **dict(zip(names, values, strict=True))})
