"""Least squares in exact rational arithmetic, and the accuracy promise measured against it."""

import math
from fractions import Fraction
from functools import reduce
from itertools import combinations_with_replacement

import mpmath
import numpy as np


def root(value):
    """The square root of a Fraction, to about 30 digits, at any magnitude."""
    shift = 200 + max(0, value.denominator.bit_length() - value.numerator.bit_length())
    return Fraction(math.isqrt((value.numerator << 2 * shift) // value.denominator), 1 << shift)


class Column:
    """Rationals over one denominator, so that products are integer arithmetic."""

    def __init__(self, numerators, denominator=1):
        self.numerators, self.denominator = numerators, denominator

    @classmethod
    def of(cls, values):
        values = values.tolist() if isinstance(values, np.ndarray) else values
        ratios = [value.as_integer_ratio() for value in values]
        common = math.lcm(*{denominator for _, denominator in ratios})
        return cls(np.array([n * (common // d) for n, d in ratios], dtype=object), common)

    def __mul__(self, other):
        return Column(self.numerators * other.numerators, self.denominator * other.denominator)

    def dot(self, other):
        return Fraction(self.numerators.dot(other.numerators), self.denominator * other.denominator)

    def __getitem__(self, row):
        return Fraction(self.numerators[row], self.denominator)


def terms_of(x, degree):
    x = np.asarray(x).reshape(len(x), -1)
    columns = [Column.of(column) for column in x.T]
    one = Column.of([1] * len(x))
    return [
        reduce(Column.__mul__, factors, one)
        for power in range(degree + 1)
        for factors in combinations_with_replacement(columns, power)
    ]


def solve(matrix, sides):
    """Gauss-Jordan elimination of a positive definite matrix. One solution per column of sides."""
    rows = [[*row, *side] for row, side in zip(matrix, sides, strict=True)]
    for k in range(len(rows)):
        rows[k] = [entry / rows[k][k] for entry in rows[k]]
        for i, row in enumerate(rows):
            if i != k and row[k]:
                rows[i] = [a - row[k] * b for a, b in zip(row, rows[k], strict=True)]
    return [row[len(rows) :] for row in rows]


class ExactFit:
    def __init__(self, x, y, degree=1, weights=None, intercept=True, ridge=0.0):
        self.degree, self.intercept, self.ridge, self.n = degree, intercept, ridge, len(y)
        one, *terms = terms_of(x, degree)
        terms = [one, *terms] if intercept else terms
        target = Column.of(y)
        weight = one if weights is None else Column.of(weights)
        weighted = [weight * term for term in terms]
        self.gram = [[a.dot(b) for b in terms] for a in weighted]
        cross = [a.dot(target) for a in weighted]
        penalized = [row.copy() for row in self.gram]
        for j in range(intercept, len(terms)):
            penalized[j][j] += Fraction(ridge)
        self.params = [row[0] for row in solve(penalized, [[c] for c in cross])]

        self.weight = weight.dot(one)
        square = (weight * target).dot(target)
        params = np.array(self.params, dtype=object)
        self.rss = square - 2 * params.dot(cross) + params.dot(np.array(self.gram).dot(params))
        self.tss = square - weight.dot(target) ** 2 / self.weight
        self.total = self.tss if intercept else square
        self.means = [a.dot(one) / self.weight for a in weighted]
        self.squares = [self.gram[j][j] - m * m * self.weight for j, m in enumerate(self.means)]

    def inverse(self):
        size = len(self.params)
        return solve(self.gram, [[Fraction(i == j) for j in range(size)] for i in range(size)])

    def stderr(self):
        variance = self.rss / (self.n - len(self.params))
        return [root(row[j] * variance) for j, row in enumerate(self.inverse())]

    def predict(self, x):
        terms = terms_of(x, self.degree)[0 if self.intercept else 1 :]
        return [
            sum(p * t[i] for p, t in zip(self.params, terms, strict=True)) for i in range(len(x))
        ]

    def scales(self):
        """What each coefficient's error is measured against."""
        scales = [
            max(abs(param), root(self.tss / square) if square else 0)
            for param, square in zip(self.params, self.squares, strict=True)
        ]
        if self.intercept:
            reach = sum(abs(m) * s for m, s in zip(self.means[1:], scales[1:], strict=True))
            scales[0] = max(abs(self.params[0]), root(self.tss / self.weight) + reach)
        return scales

    def digits(self, params):
        errors = [
            abs(Fraction(float(found)) - true) / scale
            for found, true, scale in zip(params, self.params, self.scales(), strict=True)
        ]
        return -math.log10(max(float(max(errors)), 1e-17))

    def rss_allowance(self):
        parts = (abs(p) * root(s) for p, s in zip(self.params, self.squares, strict=True))
        return self.rss / 10**13 + (root(self.tss) + sum(parts)) ** 2 / 10**28


def precise(value):
    return mpmath.mpf(value.numerator) / value.denominator


def assert_relative(found, true, tolerance=1e-13):
    for a, b in zip(np.ravel(found), np.ravel(np.array(true, dtype=object)), strict=True):
        assert abs(Fraction(float(a)) - b) <= abs(b) * Fraction(tolerance), (a, float(b))


def assert_promise(fit, exact, digits=13, statistics=True):
    assert fit.aliased == ()
    assert exact.digits(fit.params) >= digits
    if not statistics:
        return
    assert fit.n == exact.n
    assert fit.rss >= 0
    assert abs(Fraction(fit.rss) - exact.rss) <= exact.rss_allowance()
    assert abs(Fraction(fit.r2) - (1 - exact.rss / exact.total)) <= 1e-13


def assert_predictions(fit, exact, x):
    """To 13 digits of the target's spread, or to the last bit of the prediction."""
    spread = root(exact.tss / exact.weight)
    for found, true in zip(fit.predict(x), exact.predict(x), strict=True):
        assert abs(Fraction(found) - true) <= spread / 10**13 + abs(true) / 2**52
