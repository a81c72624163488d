"""What the plot of groups shows."""

from typing import TYPE_CHECKING, Any

import numpy as np

from sigmafit._base.arrays import Array
from sigmafit._base.errors import OptionError
from sigmafit._base.output import Path
from sigmafit._base.settings import thread_limit
from sigmafit._data.gather import gather
from sigmafit._data.request import Request
from sigmafit._data.sample import sample_of
from sigmafit._model.columns import find_column
from sigmafit._report.plots import (
    canvas,
    draw_curves,
    draw_points,
    draw_ranked,
    draw_terms,
    shorten,
)
from sigmafit._report.tables import cells_of
from sigmafit._results.plots.fit import SAMPLE_SIZE, curves_of, from_seconds

if TYPE_CHECKING:
    from sigmafit._results.groups import GroupFits

_MOST_CURVES, _MOST_NAMED, _GREY = 10, 45, 7


def plot_of_groups(
    fits: "GroupFits", request: Request, data: Any, term: str | None, ax: Any, out: Path | None
) -> Any:
    columns = fits._columns
    if term is not None or len(fits) > _MOST_CURVES or (len(columns.x), len(columns.y)) != (1, 1):
        is_named = len(fits) <= _MOST_NAMED
        with canvas(ax, out, height=1.4 + 0.28 * len(fits) if is_named else None) as axes:
            _draw_term(axes, fits, term)
        return axes

    def shown(values: Array, name: str) -> Array:
        """A formula has made seconds of its times."""
        quantity = columns.formula and columns.formula.quantities.get(name)
        return from_seconds(values, quantity) if quantity else values

    curves = []
    for place, name in enumerate(_names(fits)):
        if np.any(fits.n[place]):
            fit = fits[place]
            curve = curves_of(fit._solution, columns, fit._interval_work("confidence", 0.95))[0]
            curves.append(curve._replace(name=shorten(name), grid=shown(curve.grid, columns.x[0])))
    with canvas(ax, out) as axes:
        if request.x is not None or data is not None:
            with gather(data, request._replace(where=columns.where), columns) as rows:
                x, y = sample_of(rows, SAMPLE_SIZE, thread_limit(None)).columns
            draw_points(axes, shown(x, columns.x[0]), y, _GREY)
        draw_curves(axes, columns.x[0], columns.y, curves, "")
    return axes


def _names(fits: "GroupFits") -> list[str]:
    return list(map(", ".join, zip(*map(cells_of, fits._keys), strict=True)))


def _draw_term(ax: Any, fits: "GroupFits", term: str | None) -> None:
    terms, statistics = fits.terms, fits._statistics
    first = min(int(fits.has_intercept), len(terms) - 1)
    t = first if term is None else find_column(term, terms, "these fits")
    estimates, bounds = statistics.params[..., t], statistics.conf_int(0.95)[..., t, :]
    if np.isnan(estimates).all():
        raise OptionError(f"no group has an estimate of {terms[t]!r}")
    targets = [(y, estimates[:, k], bounds[:, k]) for k, y in enumerate(fits.y_names)]
    label = terms[t] + f" for {fits.y_names[0]}" * (len(targets) == 1)
    label += ", with its 95% interval" * (not statistics.is_penalized)
    if len(fits) <= _MOST_NAMED:
        draw_terms(ax, _names(fits), targets, label)
    else:
        draw_ranked(ax, targets, label)
    if len(targets) == 1:
        ax.get_legend().remove()
