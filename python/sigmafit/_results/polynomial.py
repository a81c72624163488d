"""A fit of one predictor as a polynomial of numpy's."""

import math
import re
from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np

from sigmafit import _core
from sigmafit._core import Quantity
from sigmafit._model.expressions import quoted
from sigmafit._results.calibration import predictor_of, refusal

if TYPE_CHECKING:
    from sigmafit._results.fit import Fit


def polynomial_of(fit: "Fit") -> np.polynomial.Polynomial:
    """Its domain covers the fitted range, and maps to its window without rounding."""
    place = predictor_of(fit, "to_polynomial")[0]
    formula, sums = fit._columns.formula, fit._solution.moments
    if formula and not (formula.is_plain and len(fit.x_names) == 1):
        name = re.escape(quoted(fit.x_names[place]))
        pattern = re.compile(rf"{name}|I\({name}(?:\*\*|\^)([0-9]{{1,2}})\)")
        powers = [0] * fit.has_intercept
        for atom, *others in formula.terms:
            if others or not (match := pattern.fullmatch(atom.text)):
                raise refusal("to_polynomial", fit)
            powers.append(atom.power * int(match[1] or 1))
        return np.polynomial.Polynomial(np.bincount(powers, np.nan_to_num(fit.params.ravel())))

    if fit.chosen_by and sums.degree > 1:  # whose terms keep their own zero
        return np.polynomial.Polynomial(np.r_[[0.0] * (not fit.has_intercept), fit.params.ravel()])

    def exact(pair: tuple[float, float]) -> Fraction:
        return Fraction(pair[0]) + Fraction(pair[1])

    least, greatest = sums.least()[0, place], sums.greatest()[0, place]
    half = 2.0 ** math.ceil(math.log2(0.51 * (greatest - least) or abs(least) or 1))
    middle = round((least / 2 + greatest / 2) / half * 256) * half / 256
    coefficients, ((x_origin, x_exponent), (y_origin, y_exponent)) = _core.shifted_form(
        fit._solution, 0
    )
    x_unit, y_unit = (1 if q == Quantity.NUMBER else 10**9 for q in sums.quantities)
    # The core's variable is start + slope * t, for t in the window.
    start = (Fraction(middle) * x_unit - exact(x_origin)) / Fraction(2) ** x_exponent
    slope = Fraction(half) * x_unit / Fraction(2) ** x_exponent
    result = [Fraction(0)] * len(coefficients)
    for power, coefficient in enumerate(map(exact, coefficients)):
        for k in range(power + 1):
            result[k] += coefficient * math.comb(power, k) * start ** (power - k) * slope**k
    result = [
        c * Fraction(2) ** y_exponent + exact(y_origin) * (k == 0) for k, c in enumerate(result)
    ]
    return np.polynomial.Polynomial(
        [float(c / y_unit) for c in result], [middle - half, middle + half]
    )
