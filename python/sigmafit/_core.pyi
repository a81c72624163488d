"""The C++ core. It checks only what keeps it safe; the Python layer writes the messages.

Arrays that it returns have a leading axis of targets.
"""

from collections.abc import Callable, Sequence
from typing import Any, Never, TypeAlias, final, type_check_only

from numpy.typing import NDArray

_Array: TypeAlias = NDArray[Any]
_Source: TypeAlias = Any
"""A Source, or (x, y, weights): each None, an array, an (array, mask) tuple, or a list of those."""
_Watcher: TypeAlias = Callable[[int], None] | None
_Solved: TypeAlias = tuple[Solution, _Array, bool]
"""The solution, its parameters, and whether anything calls for a warning."""

_Model: TypeAlias = tuple[int, bool, float]
"""Degree, intercept and ridge."""

_Predicted: TypeAlias = tuple[_Array, int]
"""A row of results per input row, and at how many rows the fit cannot estimate the mean."""

_MemberCounts: TypeAlias = tuple[_Array, _Array, int, bool]
"""Rows used and dropped, degenerate members, and whether a parameter is out of range."""

MAX_DEGREE: int
MAX_TERMS: int
MAX_COLUMNS: int
MAX_RECORD_BYTES: int

@type_check_only
class _BoundType(type): ...

@type_check_only
class _Bound(metaclass=_BoundType):
    """pybind11's base class, whose constructor raises TypeError."""

    def __init__(self, *args: Never, **kwargs: Never) -> None: ...

class Fault(Exception):
    """Bad data, as (problem, column, *details)."""

@final
class Moments(_Bound):
    @property
    def predictors(self) -> int: ...
    @property
    def degree(self) -> int: ...
    @property
    def targets(self) -> int: ...
    @property
    def quantities(self) -> list[int]: ...
    def rows(self) -> _Array: ...
    def dropped(self) -> _Array: ...
    def weight(self) -> _Array: ...
    def weight_exponent(self) -> _Array: ...
    def least(self) -> _Array: ...
    def greatest(self) -> _Array: ...
    def mean(self) -> _Array: ...
    def spread(self) -> _Array: ...
    def covariance(self) -> _Array: ...
    def correlation(self) -> _Array: ...
    def cross_correlation(self) -> _Array: ...
    def select(self, predictors: list[int], /) -> Moments: ...
    def plus(self, other: Moments, /) -> Moments: ...
    def to_bytes(self) -> bytes: ...
    @staticmethod
    def from_bytes(payload: bytes, /) -> Moments: ...

@final
class Solution(_Bound):
    @property
    def moments(self) -> Moments: ...
    @property
    def model(self) -> _Model: ...
    def factors(self) -> list[list[int]]: ...
    def outcomes(self) -> _Array: ...
    def unit_errors(self) -> _Array: ...
    def with_errors(self, with_covariance: bool, threads: int, /) -> Solution: ...
    def covariance_roots(self) -> list[tuple[list[int], _Array]]: ...

@final
class MemberPlan(_Bound):
    @property
    def predictors(self) -> int: ...
    @property
    def targets(self) -> int: ...
    @property
    def model(self) -> _Model: ...
    @property
    def result_places(self) -> tuple[int, int]:
        """Where the parameters and the standard errors start."""
    def factors(self) -> list[list[int]]: ...

@final
class GroupTable(_Bound):
    def __init__(self, model: _Model, most_groups: int = ..., /) -> None: ...
    def finish(self, threads: int, /) -> None: ...
    def __len__(self) -> int: ...
    @property
    def plan(self) -> MemberPlan: ...
    @property
    def rows_seen(self) -> int: ...
    @property
    def rows_without_key(self) -> int: ...
    def to_bytes(self) -> bytes: ...
    def add_bytes(self, payload: bytes, /) -> None: ...
    def text_keys(self) -> list[bool]: ...
    def key_columns(self) -> list[Any]: ...
    def moments_of(self, group: int, /) -> Moments: ...
    def solve(self, places: _Array, threads: int, /) -> tuple[_Array, _MemberCounts]: ...

@final
class Texts(_Bound): ...

@final
class ArraySource(Source):
    def hold_all(self) -> None: ...

@final
class ArrowStream(_Bound):
    def __init__(self, capsule: object, /) -> None: ...
    def fields(self) -> list[tuple[str, str, int | None, bool]]:
        """Each one's name, Arrow format, quantity, and whether it is text."""
    def source(
        self,
        columns: list[int],
        predictors: int,
        weighted: bool,
        keys: list[int],
        rows: int | None,
        /,
    ) -> ArraySource: ...

@final
class Spelling(_Bound):
    def __init__(
        self,
        missing_texts: list[bytes],
        missing_values: list[float],
        spacers: list[bytes],
        minus_signs: list[bytes],
        /,
    ) -> None: ...

@final
class CellFormat(_Bound):
    def __init__(
        self,
        quantity: int,
        time_format: bytes,
        decimal: str,
        thousands: str,
        symbol: bytes,
        spelling: Spelling,
        /,
    ) -> None: ...

class Source(_Bound): ...

@final
class CsvSource(Source):
    def __init__(
        self,
        text: tuple[int, int, int] | Callable[[int], bytes],
        dialect: bytes,
        width: int,
        starts_with_value: bool,
        first_line: int,
        fields: list[tuple[int, CellFormat]],
        predictors: int,
        weighted: bool,
        keys: list[tuple[int, CellFormat]],
        piece_bytes: int,
        /,
    ) -> None:
        """`text` is (descriptor, begin, end) or a `read` function. It serves one pass."""
    @property
    def next_line(self) -> int: ...

def split_records(
    text: bytes, dialect: bytes, encoding: str, cell_limit: int, /
) -> tuple[list[tuple[int, int, list[str], int]], int]:
    """(offset, line, cells, quotes) of each non-blank record, and the offset after the last."""

def read_cells(cells: list[str], format: CellFormat, /) -> _Array:
    """NaN for a missing cell, and infinity for one that the format cannot read."""

def accumulate(
    source: _Source, threads: int, watcher: _Watcher, /, degree: int, missing: int
) -> Moments: ...
def solve(moments: Moments, model: _Model, flat: bool, threads: int, /) -> _Solved: ...
def solve_for_least_norm(solution: Solution, flat: bool, threads: int, /) -> _Solved: ...
def fit(source: _Source, threads: int, model: _Model, missing: int, flat: bool, /) -> _Solved: ...
def predict(source: _Source, threads: int, watcher: _Watcher, /, solution: Solution) -> _Predicted:
    """Fitted values, or residuals if the source has targets: a row of targets per input row."""

def residual_moments(
    source: _Source, threads: int, watcher: _Watcher, /, solution: Solution
) -> Moments: ...
def scores_of(residual_moments: Moments, /) -> tuple[_Array, _Array, _Array, _Array]:
    """Rows used, rows dropped, root mean squared error, and the target's standard deviation."""

def interval(
    source: _Source,
    threads: int,
    watcher: _Watcher,
    /,
    solution: Solution,
    widths: list[float],
    for_new_rows: bool,
) -> _Predicted: ...
def sample(
    source: _Source, threads: int, watcher: _Watcher, /, least: int, seed: int
) -> tuple[_Array, list[int]]: ...
def validate(training: Moments, held: Moments, models: Sequence[_Model], /) -> _Array: ...
def pack_texts(cells: _Array, is_missing: Callable[[object], bool], /) -> Texts | None: ...
def add_groups(
    source: _Source,
    threads: int,
    watcher: _Watcher,
    /,
    table: GroupTable,
    missing: int,
    dealing: tuple[int, float, int] | None,
) -> None: ...
def predict_groups(
    source: _Source,
    threads: int,
    watcher: _Watcher,
    /,
    table: GroupTable,
    places: _Array,
    results: _Array,
) -> _Predicted: ...
def predict_in_turn(
    source: _Source,
    threads: int,
    watcher: _Watcher,
    /,
    plan: MemberPlan,
    results: _Array,
    rows_each: int,
) -> _Predicted: ...
def fit_batch(
    first: _Source,
    strides: list[tuple[int, int]],
    count: int,
    model: _Model,
    missing: int,
    threads: int,
    watcher: _Watcher,
    /,
) -> tuple[MemberPlan, _Array, _MemberCounts]: ...
def fit_rolling(
    source: _Source,
    window: int,
    min_rows: int,
    model: _Model,
    missing: int,
    threads: int,
    watcher: _Watcher,
    /,
) -> tuple[MemberPlan, _Array, _MemberCounts]: ...

@final
class CsvOutput(_Bound):
    def __init__(self, source: _Source, kept: int, write: Callable[[bytes], object], /) -> None: ...

def csv_cell(text: str, /) -> str: ...
def default_threads() -> int: ...
def kernel() -> str: ...
def usable_kernels() -> list[str]: ...
def use_kernel(name: str, /) -> None: ...
