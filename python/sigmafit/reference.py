"""The textbook loops in plain Python: the baseline of the benchmarks.

They are slow, and lose digits on data far from zero. `points` is an `(n, 2)` array of x and y.
"""

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray


def average(data: Sequence[float] | NDArray[Any]) -> float:
    """The mean of some numbers."""
    total = 0.0
    for value in data:
        total += value
    return float(total / len(data))


def fit(points: NDArray[Any]) -> tuple[float, float]:
    """The slope `w` and intercept `b` of the least-squares line."""
    n = len(points)
    x_mean = average(points[:, 0])
    products = squares = 0.0
    for i in range(n):
        x, y = points[i, 0], points[i, 1]
        products += y * (x - x_mean)
        squares += x**2
    w = products / (squares - n * x_mean**2)

    offsets = 0.0
    for i in range(n):
        x, y = points[i, 0], points[i, 1]
        offsets += y - w * x
    return float(w), float(offsets / n)


def compute_cost(w: float, b: float, points: NDArray[Any]) -> float:
    """The mean squared residual of the line `w * x + b`."""
    total = 0.0
    for i in range(len(points)):
        x, y = points[i, 0], points[i, 1]
        total += (y - w * x - b) ** 2
    return float(total / len(points))
