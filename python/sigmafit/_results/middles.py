"""Roots of the middle of a robust covariance: square matrices `R` whose `R.T @ R` it is.

Rounding the middle itself would drown the variances of quiet terms in those of loud ones, such as
the means of small firms beside large ones. A root loses only half as many digits.
"""

import numpy as np

from sigmafit._base.arrays import Array

_LEAST_EIGENVALUE = 2.0**-16
"""Of the middle's correlations. Above it, float64 leaves any variance 10 digits."""


def sound_root(middle: Array) -> Array | None:
    """None unless float64 is enough for this middle."""
    squares = middle.diagonal()
    # A direction without any score stays apart from the rest.
    is_void = ~middle.any(axis=0)
    whole = middle + np.diag(is_void)
    try:
        np.linalg.cholesky(whole - np.diag(_LEAST_EIGENVALUE * squares))
    except np.linalg.LinAlgError:
        return None
    root: Array = np.linalg.cholesky(whole).T * ~is_void
    return root


def nonnegative_root(matrix: Array) -> Array:
    """That of the matrix without its negative eigenvalues."""
    values, vectors = np.linalg.eigh(matrix)
    root: Array = (vectors * np.sqrt(np.maximum(values, 0))).T
    return root


def rounded_root(middle: Array) -> Array:
    """For a middle that is known only in float64, and whose negative eigenvalues are noise."""
    squares = middle.diagonal()
    sizes = np.sqrt(np.maximum(squares, 1e-12 * squares.max(initial=0) or 1))
    root: Array = nonnegative_root(middle / sizes / sizes[:, None]) * sizes
    return root
