"""Natural cubic splines. A column is 1 at one knot and 0 at the others, so that its coefficient is
the curve's value there, less that at the lower bound."""

import ast
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from sigmafit._base.arrays import Array
from sigmafit._base.errors import DataError, OptionError
from sigmafit._base.options import whole_number
from sigmafit._model.expressions import parse_expression

MAX_DF = 100


class Spline(NamedTuple):
    text: str
    x: ast.expr
    df: int
    knots: list[float] | None
    bounds: list[float] | None

    @classmethod
    def of(cls, text: str) -> "Spline":
        call: Any = parse_expression(text)
        usage = OptionError(
            f"expected ns(x, df=4) or ns(x, knots=[...], bounds=[low, high]), not {text}"
        )
        try:
            given = {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}
            given |= dict(
                zip(["df"], map(ast.literal_eval, call.args[1:]), strict=len(call.args) > 1)
            )
            knots, bounds = (
                sorted(map(float, given.pop(name))) if name in given else None
                for name in ("knots", "bounds")
            )
        except (ValueError, TypeError, OverflowError):
            raise usage from None
        if (
            not call.args
            or list(given) != ["df"] * (knots is None)
            or (bounds is not None and len(bounds) != 2)
        ):
            raise usage
        df = whole_number(
            given["df"] if knots is None else len(knots) + 1, "a spline's df", 1, MAX_DF
        )
        return cls(text, call.args[0], df, knots, bounds)

    def all_knots(self, values: Array | None) -> tuple[float, ...] | None:
        """With the bounds. What is not given comes from the values, as in R; None without those."""
        if values is None:
            if self.knots is None or self.bounds is None:
                return None
            values = np.array(self.bounds)
        low, high = self.bounds or (values.min(), values.max())
        inside = values[(low <= values) & (values <= high)]
        if (inner := self.knots) is None:
            inner = np.quantile(
                inside if len(inside) else low, np.arange(1, self.df) / self.df
            ).tolist()
        knots = (float(low), *inner, float(high))
        if not (np.isfinite(knots).all() and all(a < b for a, b in pairwise(knots))):
            raise DataError(
                f"the knots of {self.text} must differ and lie within its bounds, but are "
                f"{list(knots)}; use a lower df, or knots="
            )
        return knots


def pieces_of(knots: Sequence[float]) -> list[list[list[float]]]:
    """For each knot but the first: its column as rows of a start and a cubic's coefficients."""
    gaps, values = np.diff(knots)[:, None], np.eye(len(knots))
    slopes = np.diff(values, axis=0) / gaps
    # The second derivatives are 0 at the bounds, and elsewhere make the first ones meet.
    curvatures, inner = np.zeros_like(values), gaps[1:-1, 0]
    system = np.diag(2 * (gaps[:-1] + gaps[1:])[:, 0]) + (
        np.diag(inner, 1) + np.diag(inner, -1) if len(inner) else 0
    )
    curvatures[1:-1] = np.linalg.solve(system, 6 * np.diff(slopes, axis=0))
    starts = slopes - gaps * (2 * curvatures[:-1] + curvatures[1:]) / 6
    last, zero = slopes[-1] + gaps[-1] * curvatures[-2] / 6, np.zeros(len(knots))
    rows = [
        (knots[0] + zero, values[0], starts[0], zero, zero),
        *zip(
            np.array(knots[:-1])[:, None] + zero,
            values,
            starts,
            curvatures / 2,
            np.diff(curvatures, axis=0) / gaps / 6,
            strict=False,
        ),
        (knots[-1] + zero, values[-1], last, zero, zero),
    ]
    pieces: list[list[list[float]]] = np.array(rows).transpose(2, 0, 1)[1:].tolist()
    return pieces
