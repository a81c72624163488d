"""Checks of the arguments that are not data."""

import math
from numbers import Integral, Real
from typing import Literal, TypeAlias

import numpy as np

from sigmafit._base.errors import OptionError
from sigmafit._core import MAX_DEGREE, MAX_TERMS, Missing, Model

MissingOption: TypeAlias = Literal["drop", "raise"]

MAX_FOLDS = 100_000

_POLICIES = {"drop": Missing.DROP, "raise": Missing.RAISE}
_PLAIN = Model(1, True, 0.0)


def checked_model(degree: int, intercept: bool, ridge: float, predictors: int) -> Model:
    # The defaults are spared the checks, which would take a tenth of a small fit's time.
    is_default = type(degree) is int and type(ridge) is float and intercept is True
    if is_default and degree == 1 and ridge == 0 and predictors < MAX_TERMS:
        return _PLAIN
    degree = checked_degree(degree, predictors)
    return Model(
        degree, checked_intercept(intercept, degree * predictors > 0), checked_ridge(ridge)
    )


def whole_number(value: object, name: str, least: int, greatest: int) -> int:
    # numpy counts its durations among the integers.
    if isinstance(value, Integral) and not isinstance(value, bool | np.timedelta64):
        number = int(value)
        if least <= number <= greatest:
            return number
    raise OptionError(f"{name} must be a whole number from {least} to {greatest:,}, not {value!r}")


def checked_degree(degree: int, predictors: int) -> int:
    if type(degree) is not int or not 0 <= degree <= MAX_DEGREE:
        degree = whole_number(degree, "degree", 0, MAX_DEGREE)
    if predictors > 1:
        # Even degree 0 keeps the sums of degree 1, for means and covariances.
        terms = math.comb(predictors + (degree or 1), predictors)
        if terms > MAX_TERMS:
            raise OptionError(
                f"{predictors:,} predictors at degree {degree or 1} make {terms:,} terms, and the "
                f"limit is {MAX_TERMS:,}; use fewer predictors or a lower degree"
            )
    return degree


def checked_ridge(ridge: float) -> float:
    is_number = isinstance(ridge, Real) and not isinstance(ridge, np.timedelta64)
    if is_number and 0 <= ridge < math.inf:
        return float(ridge)
    raise OptionError(f"ridge must be a finite number of at least 0, not {ridge!r}")


def checked_intercept(intercept: bool, has_other_terms: bool) -> bool:
    if intercept is True:
        return True
    if not isinstance(intercept, bool | np.bool_):
        raise OptionError(f"intercept must be True or False, not {intercept!r}")
    if not intercept and not has_other_terms:
        raise OptionError(
            "this model has no terms: intercept=False needs a predictor and degree 1+"
        )
    return bool(intercept)


def missing_policy(missing: MissingOption) -> Missing:
    if isinstance(missing, str) and missing in _POLICIES:
        return _POLICIES[missing]
    raise OptionError(f'missing must be "drop" or "raise", not {missing!r}')
