"""The result of choosing a degree and a ridge."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sigmafit._base.arrays import Array, plain
from sigmafit._base.output import Path
from sigmafit._report.plots import canvas, draw_errors
from sigmafit._report.tables import Reported, Section
from sigmafit._results.fit import Fit


@dataclass(frozen=True, eq=False, repr=False)
class Selection(Reported):
    """The chosen model, and the errors of all that were tried.

    The tables are `(degrees, ridges)`, after a leading axis if there are several targets.
    """

    __module__ = "sigmafit"
    degree: int
    ridge: float
    fit: Fit
    """The chosen model, fitted on all rows."""
    degrees: tuple[int, ...]
    ridges: tuple[float, ...]
    train_mse: Array
    validation_mse: Array
    validation_se: Array
    """The standard error of `validation_mse` over the folds; NaN with a holdout."""
    scheme: str
    """How the rows were split, and by which rule the model was chosen."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Pickles from before `validation_se` lack it."""
        unknown = np.full_like(state["validation_mse"], np.nan)
        vars(self).update({"validation_se": unknown} | state)

    def _tables(self) -> Array:
        """The three, each as (target, degree, ridge)."""
        tables = np.stack([self.train_mse, self.validation_mse, self.validation_se])
        return tables.reshape(3, -1, len(self.degrees), len(self.ridges))

    def _sections(self) -> list[Section]:
        names = self.fit.y_names if len(self.fit.y_names) > 1 else ["mse"]
        labels = [f"{side} {name}" for name in names for side in ("training", "validation")]
        rows, tables = [["degree", "ridge", *labels, ""]], self._tables()[:2]
        for d, degree in enumerate(self.degrees):
            for r, ridge in enumerate(self.ridges):
                errors = [f"{error:.6g}" for error in tables[:, :, d, r].T.ravel()]
                is_chosen = (degree, ridge) == (self.degree, self.ridge)
                rows.append([str(degree), f"{ridge:g}", *errors, "chosen" if is_chosen else ""])
        title = [f"Degree {self.degree}, ridge {self.ridge:g}", f"Chosen by {self.scheme}"]
        return [title, rows, *self.fit._sections()]

    def plot(self, *, ax: Any = None, out: Path | None = None) -> Any:
        """Training and validation error against degree, or at one degree against ridge.

        Returns the matplotlib axes. `out` also saves the picture.
        """
        targets, by_ridge = self.fit.y_names, len(self.degrees) == 1 < len(self.ridges)
        tables = self._tables().swapaxes(2, 3) if by_ridge else self._tables()
        # Several targets get a curve each, at the chosen ridge; one target gets one per ridge.
        if len(targets) > 1:
            chosen = 0 if by_ridge else self.ridges.index(self.ridge)
            curves = {f", {name}": tables[:, k, :, chosen] for k, name in enumerate(targets)}
        elif tables.shape[3] > 1:
            curves = {f", ridge {r:g}": tables[:, 0, :, j] for j, r in enumerate(self.ridges)}
        else:
            curves = {"": tables[:, 0, :, 0]}
        y_name = "mean squared error" + f" of {targets[0]}" * (len(targets) == 1)
        with canvas(ax, out) as axes:
            if by_ridge:
                draw_errors(axes, "ridge", y_name, np.array(self.ridges), self.ridge, curves)
            else:
                draw_errors(axes, "degree", y_name, np.array(self.degrees), self.degree, curves)
        return axes

    def to_dict(self) -> dict[str, Any]:
        """The attributes as plain values, ready for JSON."""
        return {name: plain(value) for name, value in vars(self).items()} | {
            "fit": self.fit.to_dict()
        }

    def __repr__(self) -> str:
        return f"<Selection of degree {self.degree}, ridge {self.ridge:g}>"
