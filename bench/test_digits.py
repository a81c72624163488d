"""Correct digits in the coefficients of NIST's linear regression sets."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import sigmafit as sf
from race import OURS, REFERENCE
from sigmafit import reference

NIST = Path(__file__).resolve().parents[2] / "shared" / "data" / "nist"
MOST_DIGITS = 15
"""NIST certifies no more."""


def design_of(x: Any, degree: int, intercept: bool) -> Any:
    terms = np.hstack([x**power for power in range(1, degree + 1)])
    return np.column_stack([np.ones(len(x)), terms]) if intercept else terms


def polyfit(x: Any, y: Any, degree: int, intercept: bool) -> Any:
    return np.polyfit(x[:, 0], y, degree)[::-1] if intercept and x.shape[1] == 1 else None


def scikit_learn(x: Any, y: Any, degree: int, intercept: bool) -> Any:
    regression = pytest.importorskip("sklearn.linear_model").LinearRegression
    model = regression(fit_intercept=intercept).fit(design_of(x, degree, False), y)
    return np.append([model.intercept_] * intercept, model.coef_)


def statsmodels_qr(x: Any, y: Any, degree: int, intercept: bool) -> Any:
    ols = pytest.importorskip("statsmodels.api").OLS
    return ols(y, design_of(x, degree, intercept)).fit(method="qr").params


def polars_ds(x: Any, y: Any, degree: int, intercept: bool) -> Any:
    pl, pds = pytest.importorskip("polars"), pytest.importorskip("polars_ds")
    frame = pl.DataFrame(design_of(x, degree, False), orient="row")
    query = pds.lin_reg(*frame.columns, target="y", add_bias=intercept)
    found = frame.with_columns(y=y).select(query).item()
    return np.nan if found is None else np.roll(found.to_numpy(), int(intercept))


def normal_equations(x: Any, y: Any, degree: int, intercept: bool) -> Any:
    design = design_of(x, degree, intercept)
    return np.linalg.solve(design.T @ design, design.T @ y)


def loops(x: Any, y: Any, degree: int, intercept: bool) -> Any:
    is_line = intercept and degree == x.shape[1] == 1
    return reference.fit(np.column_stack([x, y]))[::-1] if is_line else None


ENTRANTS = {
    OURS: lambda x, y, degree, intercept: sf.fit(x, y, degree=degree, intercept=intercept).params,
    "statsmodels QR": statsmodels_qr,
    "polyfit": polyfit,
    "lstsq": lambda x, y, *model: np.linalg.lstsq(design_of(x, *model), y)[0],
    "scikit-learn": scikit_learn,
    "polars-ds": polars_ds,
    "numpy normal equations": normal_equations,
    REFERENCE: loops,
}
"""Each gives None for a model that it cannot state."""


@pytest.mark.skipif(not NIST.is_dir(), reason="the NIST sets are not in ../shared/data/nist")
@pytest.mark.parametrize("entrant", ENTRANTS)
def test_digits(record_property: Any, entrant: str) -> None:
    sets = json.loads((NIST / "certified.json").read_text())
    digits = {}
    for path in sorted(NIST.glob("*.csv")):
        certified = sets[path.stem]
        table = np.genfromtxt(path, delimiter=",", names=True)
        x = np.column_stack([table[name] for name in certified["x"]])
        found = ENTRANTS[entrant](x, table["y"], certified["degree"], certified["intercept"])
        if found is not None:
            error = np.nan_to_num(np.abs(np.divide(found, certified["params"]) - 1).max(), nan=1)
            digits[path.stem] = abs(float(np.log10(np.clip(error, 10.0**-MOST_DIGITS, 1))))
    assert entrant != OURS or min(digits.values()) >= 13
    record_property(entrant, digits)
