"""Random tables and formulas, and their explicit designs by way of formulaic."""

import numpy as np
import pandas as pd
from exact import ExactFit
from formulaic import model_matrix

FACTORS = ["f", "g", "C(k)"]
NUMBERS = ["a", "b", "c"]


def table(rng, rows=240):
    """Numbers have few bits, so that their products are exact in float64."""

    def labels(values):
        return rng.permutation(np.resize(values, rows))

    frame = pd.DataFrame(
        {
            "a": rng.integers(-500, 500, rows) / 64,
            "b": rng.integers(1, 900, rows) / 16 + 1000,
            "c": rng.integers(0, 50, rows),
            "f": labels(["west", "East", "north"]),
            "g": labels(["x", "é y"]),
            "k": labels([10, 9, -1]),
            "w": rng.integers(1, 9, rows) / 4,
        }
    )
    return frame.assign(y=frame.a + (frame.f == "west") * frame.c + rng.normal(size=rows))


def random_formula(rng):
    def group():
        atoms = rng.choice(FACTORS + NUMBERS, rng.integers(2, 4), replace=False)
        style = rng.integers(5)
        return (
            f"({' + '.join(atoms)})^2"
            if style == 4
            else " :*/"[style].strip().join(atoms if style else atoms[:1])
        )

    terms = " + ".join(group() for _ in range(rng.integers(1, 4)))
    return "y ~ " + "0 + " * (rng.random() < 0.3) + terms


def design_of(formula, frame):
    """With the names that sigmafit gives."""
    design = model_matrix(formula.partition("~")[2], frame)
    return design.rename(columns={"Intercept": "intercept"}).astype(float)


def exact_fit(design, y, weights=None, ridge=0.0):
    has_intercept = design.columns[0] == "intercept"
    x = design.to_numpy()[:, has_intercept:]
    return ExactFit(x, np.asarray(y), 1, weights, has_intercept, ridge)
