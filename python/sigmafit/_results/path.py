"""The candidates of a lasso or of a search among subsets."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sigmafit._base.arrays import Array, plain
from sigmafit._base.output import Path as FilePath
from sigmafit._model.columns import listing
from sigmafit._report.plots import canvas, draw_criterion, draw_errors, draw_paths
from sigmafit._report.tables import Reported, Section
from sigmafit._results.fit import Fit

_MOST_ROWS = 25


@dataclass(frozen=True, eq=False, repr=False)
class Path(Reported):
    """Its arrays have an entry for each candidate, from the simplest on."""

    __module__ = "sigmafit"
    terms: tuple[str, ...]
    params: Array
    """By candidate and term, in the caller's units; 0 for a term that is left out."""
    alphas: Array | None
    """None for subsets."""
    sizes: Array
    """The number of terms that are not 0, without the intercept."""
    rss: Array
    aic: Array
    bic: Array
    validation_mse: Array
    """NaN without folds."""
    validation_se: Array
    chosen: int
    fit: Fit
    """The chosen candidate."""
    scheme: str
    """How it was chosen."""
    spreads: Array
    """The standard deviation of each term but the intercept."""

    @property
    def _slopes(self) -> Array:
        return self.params[:, self.fit.has_intercept :]

    @property
    def _is_validated(self) -> bool:
        return not np.isnan(self.validation_mse).all()

    @property
    def _counted(self) -> str:
        return f"{len(self.params):,} candidate{'s' * (len(self.params) > 1)}"

    def _shown(self) -> list[int]:
        """Where the terms change, thinned out if need be, and around the choice."""
        is_new = np.diff(self._slopes != 0, axis=0, prepend=True).any(axis=1)
        places = np.flatnonzero(is_new)
        places = places[:: -(-len(places) // _MOST_ROWS) or 1].tolist()
        best = [int(np.argmin(self.validation_mse))] if self._is_validated else []
        return sorted({0, *places, *best, self.chosen, len(self.params) - 1})

    def _sections(self) -> list[Section]:
        figures = {"alpha": (self.alphas, ".5g")} if self.alphas is not None else {}
        figures |= {"terms": (self.sizes, ","), "rss": (self.rss, ".6g")}
        if self._is_validated:
            figures |= {
                "validation mse": (self.validation_mse, ".6g"),
                "se": (self.validation_se, ".3g"),
            }
        if not self._is_validated or self.scheme.startswith("the least"):
            figures |= {"AIC": (self.aic, ".2f"), "BIC": (self.bic, ".2f")}
        names = np.array(self.terms[self.fit.has_intercept :], object)
        rows, before = [["change", *figures, ""]], np.zeros(len(names), bool)
        for i in self._shown():
            now = self._slopes[i] != 0
            changes = [*("+" + names[now & ~before]), *("-" + names[before & ~now])]
            more = f" and {len(changes) - 3:,} more" * (len(changes) > 3)
            cells = [format(values[i], style) for values, style in figures.values()]
            rows.append([" ".join(changes[:3]) + more, *cells, "chosen" * (i == self.chosen)])
            before = now
        title = f"{self._counted} for {self.fit.y_names[0]}"
        return [[title, f"Chosen by {self.scheme}"], rows, *self.fit._sections()]

    def plot(self, *, ax: Any = None, out: FilePath | None = None) -> Any:
        """Each coefficient times its term's standard deviation, and below it the validation error,
        or without folds AIC and BIC.

        Returns the two matplotlib axes. `out` also saves the picture.
        """
        grid, name = (
            (np.arange(1, len(self.params) + 1), "terms")
            if self.alphas is None
            else (self.alphas, "alpha")
        )
        target, chosen = self.fit.y_names[0], grid[self.chosen]
        with canvas(ax, out, panels=(2, 1)) as axes:
            names = self.terms[self.fit.has_intercept :]
            draw_paths(axes[0], name, grid, self.chosen, names, self._slopes * self.spreads)
            if self._is_validated:
                training = self.rss * (
                    self.fit.mse / self.fit.rss if self.fit.rss else 1 / self.fit.n
                )
                curves = {"": np.array([training, self.validation_mse, self.validation_se])}
                draw_errors(axes[1], name, f"mean squared error of {target}", grid, chosen, curves)
            else:
                draw_criterion(axes[1], name, grid, chosen, {"AIC": self.aic, "BIC": self.bic})
        return axes

    def to_dict(self) -> dict[str, Any]:
        """The attributes as plain values, ready for JSON."""
        return {name: plain(value) for name, value in vars(self).items()} | {
            "fit": self.fit.to_dict()
        }

    def __repr__(self) -> str:
        kept = np.flatnonzero(self._slopes[self.chosen]) + self.fit.has_intercept
        names = listing([self.terms[t] for t in kept], 6)
        return f"<Path of {self._counted}, choosing {names}>"
