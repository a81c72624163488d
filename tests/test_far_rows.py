"""Rows that overflow in the scaling of the fitted ones."""

from fractions import Fraction

import numpy as np
import pytest
import sigmafit as sf
from exact import ExactFit
from numpy.testing import assert_allclose

X = np.arange(20.0)
Y = X + np.sin(X)


def exact_at(exact, x):
    return sum(c * Fraction(x) ** k for k, c in enumerate(exact.params))


@pytest.mark.parametrize(
    ("x_unit", "y_unit", "degree", "far"),
    [
        (1e-100, 1e-101, 1, 1e250),
        (0.01, 1e-3, 1, 1e308),
        (1, 1e-200, 2, 1e160),
        (1, 1e-200, 3, -1e160),
    ],
)
def test_values_in_range_are_found(x_unit, y_unit, degree, far, kernel):
    x, y = X * x_unit, Y * y_unit
    expected = float(exact_at(ExactFit(x, y, degree), far))
    fit = sf.fit(x, y, degree=degree)
    groups = sf.fit_groups(x, y, by=[0] * 20, degree=degree)
    rows, observed = [far, np.nan, far], [3 * expected, 0, np.nan]
    for found in (fit.predict(rows), groups.predict(rows, by=[0] * 3)):
        assert_allclose(found, [expected, np.nan, expected], rtol=1e-13)
    for found in (fit.residuals(rows, observed), groups.residuals(rows, observed, by=[0] * 3)):
        assert_allclose(found, [2 * expected, np.nan, np.nan], rtol=1e-13)


def test_values_out_of_range_are_infinite_with_their_sign(kernel):
    sign = 1 if ExactFit(X, Y, 3).params[3] > 0 else -1
    found = sf.fit(X, Y, degree=3).predict([1e110, 1e160, -1e160])
    assert found.tolist() == [sign * np.inf, sign * np.inf, -sign * np.inf]


def test_an_interval_outlasts_its_variance(kernel):
    fit = sf.fit(X, Y)
    lower, upper = fit.interval([3.0, 1e160])[-2:]
    assert_allclose([lower[1], upper[1]], fit.conf_int()[1] * 1e160, rtol=1e-12)
    assert lower[0] == fit.interval([3.0])[-2][0]
