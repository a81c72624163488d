"""The C++ core. It checks only what keeps it safe; the Python layer writes the messages.

Arrays that it returns have a leading axis of targets.
"""

from collections.abc import Callable, Sequence
from enum import Enum
from typing import Any, ClassVar, Never, TypeAlias, final, overload, type_check_only

from numpy.typing import NDArray

_Array: TypeAlias = NDArray[Any]
_Source: TypeAlias = Source | CsvOutput | tuple[Any, ...]
"""A tuple is as for ArraySource."""
_Watcher: TypeAlias = Callable[[int], None] | None
_Solved: TypeAlias = tuple[Solution, _Array, bool]
"""The solution, its parameters, and whether anything calls for a warning."""

_Predicted: TypeAlias = tuple[_Array, int]
"""A row of results per input row, and at how many rows the fit cannot estimate the mean."""

_MemberCounts: TypeAlias = tuple[_Array, _Array, int, bool]
"""Rows used and dropped, degenerate members, and whether a parameter is out of range."""

MAX_DEGREE: int
MAX_TERMS: int
MAX_COLUMNS: int
MAX_RECORD_BYTES: int
MANY_LEVELS: int
"""A factor with so many is eliminated before the other terms are solved for."""
DATE_FORMATS: list[str]
OUTCOME_PLACES: dict[str, int]
"""Where each number is in `Solution.outcomes`, and at the start of a member's results."""

@type_check_only
class _BoundType(type): ...

@type_check_only
class _Bound(metaclass=_BoundType):
    """pybind11's base class, whose constructor raises TypeError."""

    def __init__(self, *args: Never, **kwargs: Never) -> None: ...

@type_check_only
class _Native:
    __pybind11_native_enum__: ClassVar[object]

class Quantity(_Native, Enum):
    NUMBER = ...
    TIME_STAMP = ...
    DURATION = ...
    UNKNOWN = ...

class ValueProblem(_Native, Enum):
    MISSING = ...
    INFINITE = ...
    NEGATIVE_WEIGHT = ...
    OVERFLOW = ...
    UNDEFINED = ...
    NOT_A_DEVIATION = ...

class TextProblem(_Native, Enum):
    WIDTH = ...
    OPEN_QUOTE = ...
    QUOTED_ROWS = ...
    LONG_RECORD = ...
    NOT_A_VALUE = ...
    BAD_VALUE = ...
    SHRANK = ...

class KeyKind(_Native, Enum):
    INTEGER = ...
    TEXT = ...
    UNSIGNED_INTEGER = ...

class Operation(_Native, Enum):
    ADD = ...
    SUBTRACT = ...
    MULTIPLY = ...
    DIVIDE = ...
    FLOOR_DIVIDE = ...
    REMAINDER = ...
    POWER = ...
    MINIMUM = ...
    MAXIMUM = ...
    LESS = ...
    LESS_EQUAL = ...
    EQUAL = ...
    BOTH = ...
    EITHER = ...
    NEGATION = ...
    ABS = ...
    SQRT = ...
    EXP = ...
    LOG = ...
    LOG2 = ...
    LOG10 = ...
    LOG1P = ...
    SIN = ...
    COS = ...

class CalendarPart(_Native, Enum):
    YEAR = ...
    MONTH = ...
    WEEKDAY = ...
    HOUR = ...

@final
class Missing(_Bound):
    DROP: ClassVar[Missing]
    DROP_JOINTLY: ClassVar[Missing]
    RAISE: ClassVar[Missing]
    __members__: ClassVar[dict[str, Missing]]
    def __init__(self, value: int, /) -> None: ...
    def __int__(self) -> int: ...
    def __index__(self) -> int: ...
    @property
    def name(self) -> str: ...
    @property
    def value(self) -> int: ...

@final
class Model(_Bound):
    def __init__(self, degree: int, intercept: bool, ridge: float, /) -> None: ...
    @property
    def degree(self) -> int: ...
    @property
    def intercept(self) -> bool: ...
    @property
    def ridge(self) -> float: ...

class Fault(Exception):
    """Bad data. Its one argument is the Cause."""

class Cause(_Bound):
    @property
    def part(self) -> int: ...

@final
class BadValue(Cause):
    @property
    def problem(self) -> ValueProblem: ...
    @property
    def row(self) -> int: ...
    @property
    def column(self) -> int: ...
    @property
    def value(self) -> float: ...
    @property
    def expression(self) -> int:
        """Which output of a `Derived` is undefined. After the last comes its condition."""

@final
class BadText(Cause):
    @property
    def problem(self) -> TextProblem: ...
    @property
    def value_problem(self) -> ValueProblem: ...
    @property
    def line(self) -> int: ...
    @property
    def offset(self) -> int: ...
    @property
    def field(self) -> int: ...
    @property
    def cell(self) -> bytes: ...
    @property
    def record(self) -> bytes: ...
    @property
    def expression(self) -> int: ...

@final
class WrongQuantity(Cause):
    @property
    def column(self) -> int: ...
    @property
    def expected(self) -> Quantity: ...
    @property
    def found(self) -> Quantity: ...

@final
class BadTime(Cause):
    @property
    def row(self) -> int: ...
    @property
    def is_missing(self) -> bool: ...
    @property
    def labels(self) -> list[bytes]: ...

@final
class NoRows(Cause):
    @property
    def dropped(self) -> int: ...

@final
class NoConvergence(Cause): ...

@final
class TooManyGroups(Cause):
    @property
    def estimate(self) -> float: ...

@final
class TooManyLevels(Cause):
    @property
    def factors(self) -> list[int]: ...

@final
class StreamFailure(Cause):
    @property
    def message(self) -> bytes: ...

@final
class Moments(_Bound):
    @property
    def predictors(self) -> int: ...
    @property
    def degree(self) -> int: ...
    @property
    def targets(self) -> int: ...
    @property
    def quantities(self) -> list[Quantity]: ...
    @property
    def is_rounded(self) -> bool: ...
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
    def decayed(self, factor: float, /) -> Moments: ...
    def to_bytes(self) -> bytes: ...
    @staticmethod
    def from_bytes(payload: bytes, is_rounded: bool, /) -> Moments: ...

@final
class TermSums(_Bound):
    """The moments of a formula's variables, and their tallies by the levels of its factors."""

    def __init__(self, moments: Moments, tallies: bytes, /) -> None: ...
    @property
    def moments(self) -> Moments: ...
    @property
    def factors(self) -> int: ...
    def labels(self, factor: int, /) -> list[bytes]: ...
    def levels_with_rows(self, target: int, /) -> list[list[bool]]: ...
    def plus(self, other: TermSums, /) -> TermSums: ...
    def decayed(self, factor: float, /) -> TermSums: ...
    def of_targets(self, targets: list[int], /) -> TermSums: ...
    def tallies(self) -> bytes: ...

@final
class Solution(_Bound):
    @property
    def moments(self) -> Moments: ...
    @property
    def model(self) -> Model: ...
    def monomials(self) -> list[list[int]]: ...
    def outcomes(self) -> _Array: ...
    def sizes(self) -> _Array:
        """By target, the sum of its shifted coefficients' magnitudes."""
    def unit_errors(self) -> _Array: ...
    def with_errors(self, with_covariance: bool, threads: int, /) -> Solution: ...
    def covariance_roots(self) -> list[tuple[list[int], _Array]]: ...

@final
class MemberPlan(_Bound):
    def __init__(
        self, types: list[tuple[Quantity, float]], predictors: int, model: Model, /
    ) -> None: ...
    @property
    def types(self) -> list[tuple[Quantity, float]]: ...
    @property
    def result_size(self) -> int: ...
    @property
    def predictors(self) -> int: ...
    @property
    def targets(self) -> int: ...
    @property
    def model(self) -> Model: ...
    @property
    def result_places(self) -> tuple[int, int, int, int]:
        """Where the parameters, the standard errors, the probe and the scalings start."""
    def monomials(self) -> list[list[int]]: ...

@final
class GroupTable(_Bound):
    def __init__(self, model: Model, key_columns: int, most_groups: int, /) -> None: ...
    def finish(self, threads: int, /) -> None: ...
    def __len__(self) -> int: ...
    @property
    def plan(self) -> MemberPlan: ...
    @property
    def rows_seen(self) -> int: ...
    @property
    def rows_without_key(self) -> int: ...
    def to_bytes(self, kinds: list[KeyKind], /) -> bytes: ...
    def add_bytes(self, kinds: list[KeyKind], payload: bytes, /) -> None: ...
    def key_columns(self) -> list[tuple[_Array, _Array, list[str]]]:
        """Per column: the keys as whole numbers, which have a label instead, and those labels."""
    def moments_of(self, group: int, /) -> Moments: ...
    def solve(self, places: _Array, threads: int, /) -> tuple[_Array, _MemberCounts]: ...

@final
class RowSplit(_Bound):
    def __init__(self, folds: int, holdout: float, seed: int, /) -> None: ...
    @property
    def rows_seen(self) -> int: ...

@final
class Reach(_Bound):
    def __init__(self, window: int, halflife: float, is_timed: bool, /) -> None: ...

@final
class TextColumn(_Bound):
    @staticmethod
    def of_texts(cells: _Array, check_missing: Callable[[object], object], /) -> TextColumn: ...
    @staticmethod
    def of_codes(codes: _Array, labels: Sequence[str | bytes | None], /) -> TextColumn: ...

@final
class ArrowField(_Bound):
    @property
    def name(self) -> str: ...
    @property
    def format(self) -> str: ...
    @property
    def is_text(self) -> bool: ...
    @property
    def holds_values(self) -> bool: ...
    @property
    def width(self) -> int | None: ...
    @property
    def quantity(self) -> Quantity | None: ...

@final
class ArrowColumn(_Bound):
    def __init__(self, schema: object, array: object, /) -> None: ...
    @property
    def field(self) -> ArrowField: ...
    @property
    def rows(self) -> int: ...
    def ordered_labels(self) -> list[bytes]: ...

@final
class ArrowStream(_Bound):
    def __init__(self, capsule: object, /) -> None: ...
    def fields(self) -> list[ArrowField]: ...
    def metadata(self, key: str, /) -> bytes: ...
    def read(self, columns: list[int], rows: int, /) -> list[ArrowColumn]:
        """Whole batches, until there are so many rows or the stream ends."""
    def read_column(self) -> ArrowColumn: ...

class Source(_Bound): ...

@final
class ArraySource(Source):
    def __init__(self, columns: tuple[Any, ...], /) -> None:
        """x, y, weights and any keys: None, an array, (array, mask), a column, or a list."""

@final
class Chain(Source):
    def __init__(
        self, first: Source, next_part: Callable[[int], Source | None], rows: int | None, /
    ) -> None:
        """`next_part` is told how many parts are finished with."""

@final
class Spool(_Bound):
    def __init__(self, descriptor: int, /) -> None: ...
    def recording(self, source: Source, /) -> Source: ...
    def finish(self, source: Source, /) -> None: ...
    def source(
        self, columns: list[int], predictors: int, weighted: bool, keys: list[int], /
    ) -> Source: ...

@final
class Codes(_Bound):
    """A number for each label. Without `labels`, it hands out new ones as it meets them."""

    @overload
    def __init__(self) -> None: ...
    @overload
    def __init__(self, labels: list[bytes], otherwise: float, /) -> None: ...
    @property
    def has_met_others(self) -> bool: ...
    def labels(self) -> list[bytes]: ...

@final
class Program(_Bound):
    """Each method adds an instruction, and returns the number of its result."""

    def __init__(self) -> None: ...
    def input(self, column: int, /) -> int: ...
    def constant(self, high: float, low: float, /) -> int: ...
    def operate(self, operation: Operation, a: int, b: int, is_exact: bool, /) -> int: ...
    def calendar(self, part: CalendarPart, time: int, /) -> int: ...
    def spline(self, x: int, pieces: Sequence[Sequence[float]], /) -> int: ...
    def code(self, is_key: bool, of: int, codes: Codes, /) -> int: ...
    def same_text(self, key: int, other: int, /) -> int: ...

@final
class Derived(_Bound):
    def __init__(
        self,
        source: Source,
        program: Program,
        outputs: list[int],
        predictors: int,
        condition: int | None,
        mask: _Array | None,
        keeps_rows: bool,
        own_keys: int,
        deviation: float | None,
        /,
    ) -> None: ...
    @property
    def source(self) -> Source: ...
    @property
    def rows_seen(self) -> int: ...
    @property
    def rows_rejected(self) -> int: ...

@final
class Spelling(_Bound):
    def __init__(
        self,
        missing_texts: list[bytes],
        missing_unless_quoted: list[bytes],
        missing_values: list[float],
        spacers: list[bytes],
        minus_signs: list[bytes],
        /,
    ) -> None: ...

@final
class CellFormat(_Bound):
    def __init__(
        self,
        quantity: Quantity,
        time_format: bytes,
        decimal: str,
        thousands: str,
        symbol: bytes,
        is_truth: bool,
        doubts_groups: bool,
        is_lenient: bool,
        is_level: bool,
        spelling: Spelling,
        /,
    ) -> None: ...

@final
class CsvTable(_Bound):
    def __init__(
        self,
        dialect: bytes,
        width: int,
        most_fields: int,
        is_ragged: bool,
        value_field: int | None,
        label_field: int | None,
        first_line: int,
        fields: list[tuple[int, CellFormat]],
        predictors: int,
        weighted: bool,
        keys: list[tuple[int, CellFormat]],
        /,
    ) -> None: ...

@final
class CsvNotes(_Bound):
    @property
    def next_line(self) -> int: ...
    @property
    def passed_over_count(self) -> int: ...
    @property
    def passed_over(self) -> list[int]: ...
    @property
    def totals(self) -> list[tuple[int, bytes]]: ...

@final
class CsvSource(Source):
    def __init__(
        self,
        text: tuple[int, int, int] | Callable[[int], bytes],
        table: CsvTable,
        encoding: object,
        piece_bytes: int,
        /,
    ) -> None:
        """`text` is (descriptor, begin, end) or a `read` function. It serves one pass."""
    def notes(self) -> CsvNotes: ...

@final
class CsvOutput(_Bound):
    def __init__(self, source: _Source, kept: int, write: Callable[[bytes], object], /) -> None: ...

class CutText(_Bound):
    def __init__(self, text: bytes, dialect: bytes, encoding: str, /) -> None: ...
    def records(self, cell_limit: int, /) -> tuple[list[tuple[int, int, int, int, bool, int]], int]:
        """(place, offset, line, size, starts quoted, quotes) of each, and the offset after all."""

    def row(self, place: int, /) -> list[str]: ...
    def column(self, places: list[int], field: int, /) -> list[str]: ...

def read_cells(cells: list[str], format: CellFormat, /) -> _Array:
    """NaN for a missing cell, and infinity for one that the format cannot read."""

def kinds_of(cells: list[str], spelling: Spelling, /) -> str: ...
def symbol_in(cell: str, /) -> str: ...
def reads_cleanly(text: bytes, table: CsvTable, /) -> bool: ...
def holds_only_rows(text: bytes, table: CsvTable, /) -> bool: ...
def mentions_totals(text: bytes, /) -> bool: ...
def find_evidence(
    source: _Source,
    threads: int,
    watcher: _Watcher,
    questions: list[tuple[list[CellFormat], bool]],
    /,
) -> list[list[bytes]]: ...
def labels_of(numbers: object, /) -> list[str | None]: ...
def order_of_texts(texts: list[Any], /) -> _Array | None: ...
def accumulate(
    source: _Source, threads: int, watcher: _Watcher, /, degree: int, missing: Missing
) -> Moments: ...
def solve(moments: Moments, model: Model, flat: bool, threads: int, /) -> _Solved: ...

@final
class TermShape(_Bound):
    """A term's variables, with repeats, and its factors."""

    def __init__(self, variables: Sequence[int], factors: Sequence[int], /) -> None: ...

@final
class Design(_Bound):
    """Each factor of a term comes with whether it omits its base level."""

    def __init__(
        self,
        terms: Sequence[tuple[Sequence[int], Sequence[tuple[int, bool]]]],
        places_of_levels: list[list[int]],
        intercept: bool,
        /,
    ) -> None: ...

def accumulate_terms(
    source: _Source,
    threads: int,
    watcher: _Watcher,
    /,
    terms: list[TermShape],
    factors: list[Codes],
    missing: Missing,
) -> TermSums: ...
def solve_terms(
    sums: TermSums, design: Design, model: Model, flat: bool, threads: int, least_eliminated: int, /
) -> _Solved: ...
def solve_for_least_norm(solution: Solution, flat: bool, threads: int, /) -> _Solved: ...
def fit(
    source: _Source, threads: int, model: Model, missing: Missing, flat: bool, /
) -> _Solved: ...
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
    mixings: list[_Array] | None,
) -> _Predicted:
    """For a robust covariance, each target has a matrix whose rows combine its directions."""

@final
class Sandwich(_Bound):
    @property
    def middle(self) -> _Array: ...
    @property
    def is_rounded(self) -> bool:
        """Whether the middle is a sum of rounded products."""
    def exact_root(self) -> _Array | None:
        """From all the middle's digits. None if it is not positive semidefinite."""
    @property
    def clusters(self) -> list[int]: ...
    @property
    def nested(self) -> list[bool]:
        """By absorbed factor, whether each of its levels lies within one cluster."""
    @property
    def pinned_rows(self) -> int: ...
    @property
    def totals(self) -> tuple[float, float, float]:
        """The rows used, and their weighted residuals and squared residuals."""

def sandwiches(
    source: _Source,
    threads: int,
    watcher: _Watcher,
    /,
    solution: Solution,
    leverage_power: int,
    lags: list[int] | None,
    same_as: list[int | None],
    is_exact: bool,
) -> list[Sandwich]:
    """One for each target, and then for each of any first stage."""

def influence(
    source: _Source, threads: int, watcher: _Watcher, /, solution: Solution
) -> _Predicted:
    """For each row, the targets' leverages and then their scaled, weighted residuals."""

def durbin_watson(
    source: _Source, threads: int, watcher: _Watcher, /, solution: Solution
) -> list[list[float]]:
    """For each target: the rows, and the sums of the squares of the residuals and their steps."""

def coordinates(solution: Solution, target: int, /) -> tuple[_Array, _Array, float]:
    """Along the directions: the target less its origin, and the constant; and that origin."""

def shifted_form(
    solution: Solution, target: int, /
) -> tuple[list[tuple[float, float]], list[tuple[tuple[float, float], int]]]:
    """The shifted coefficients, and each column's origin and exponent. A pair is two words."""

def sample(
    source: _Source, threads: int, watcher: _Watcher, /, least: int, only_usable: bool
) -> tuple[_Array, list[Quantity]]: ...
def validate(training: Moments, held: Moments, models: Sequence[Model], /) -> _Array: ...
def add_groups(
    source: _Source,
    threads: int,
    watcher: _Watcher,
    /,
    table: GroupTable,
    missing: Missing,
    split: RowSplit | None,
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
    chosen: _Array | None,
) -> tuple[_Array, int, int]:
    """What is predicted, and then the number of rows."""

def fit_batch(
    first: _Source,
    axes: list[tuple[int, list[tuple[int, int]]]],
    model: Model,
    missing: Missing,
    threads: int,
    watcher: _Watcher,
    /,
) -> tuple[MemberPlan, _Array, _MemberCounts]: ...
def fit_rolling(
    source: _Source,
    threads: int,
    watcher: _Watcher,
    /,
    model: Model,
    reach: Reach,
    min_rows: int,
    groups: int,
    has_time: bool,
    missing: Missing,
    tabulate: Callable[[MemberPlan, _Array], _Array],
) -> tuple[MemberPlan, _Array, _MemberCounts, int, int, _Array]:
    """Last come the numbers of all rows and of those without a key, and each row's forerunner."""

def csv_cell(text: str, /) -> str: ...
def default_threads() -> int: ...
def kernel() -> str: ...
def usable_kernels() -> list[str]: ...
def use_kernel(name: str, /) -> None: ...

MAX_ABSORBED: int
ZEROS: int
"""Stands for a column of zeros."""

@final
class PanelSums(_Bound):
    """The moments of some columns, their sums per level of the absorbed factors, and the links."""

    def __init__(self, moments: Moments, absorbed: bytes, /) -> None: ...
    @property
    def moments(self) -> Moments: ...
    @property
    def codes(self) -> list[list[Codes]]: ...
    def levels_of(self, factor: int, /) -> list[tuple[tuple[_Array, _Array, list[str]], _Array]]:
        """For each of its columns the keys, and each level's place among those."""
    def select(self, predictors: list[int], targets: list[int], /) -> PanelSums: ...
    def plus(self, other: PanelSums, threads: int, /) -> PanelSums: ...
    def decayed(self, factor: float, /) -> PanelSums: ...
    def to_bytes(self) -> bytes: ...

@final
class Identification(_Bound):
    """The ranks that some columns add to the exogenous terms."""

    @property
    def endogenous(self) -> int: ...
    @property
    def instruments(self) -> int: ...
    @property
    def identified(self) -> int: ...
    @property
    def sargan(self) -> float: ...
    @property
    def added(self) -> list[float]: ...
    @property
    def left(self) -> list[float]: ...

@final
class PanelTarget(_Bound):
    @property
    def within_total(self) -> float: ...
    @property
    def slope_rank(self) -> float: ...
    @property
    def slope_squares(self) -> float: ...
    @property
    def identification(self) -> Identification: ...
    @property
    def singletons(self) -> int: ...
    @property
    def levels(self) -> list[int]: ...
    @property
    def redundant(self) -> list[int]: ...

def predict_with_effects(
    source: _Source, threads: int, watcher: _Watcher, /, solution: Solution
) -> tuple[_Predicted, int]:
    """And the number of rows that lack the effect of a level."""

def accumulate_panel(
    source: _Source,
    threads: int,
    watcher: _Watcher,
    /,
    factors: Sequence[Sequence[Codes]],
    missing: Missing,
) -> PanelSums: ...
def solve_panel(
    sums: PanelSums,
    endogenous: int,
    instruments: int,
    model: Model,
    flat: bool,
    threads: int,
    watcher: _Watcher,
    /,
) -> tuple[Solution, _Array, bool]:
    """The predictors are the endogenous terms, the others, and then the instruments."""

def panel_targets(solution: Solution, /) -> list[PanelTarget]: ...
def first_stage(solution: Solution, /) -> tuple[Solution, _Array, bool] | None: ...
def effects_of(solution: Solution, target: int, factor: int, /) -> _Array: ...
def components_of(solution: Solution, target: int, factor: int, /) -> _Array:
    """For the first factor's levels and then this one's, a number that connected ones share."""

FEW_FOLDS: int
MAX_BEST_COLUMNS: int

def split_in_stretches(
    source: _Source, threads: int, watcher: _Watcher, /, count: int
) -> RowSplit: ...
def accumulate_folds(
    source: _Source, threads: int, watcher: _Watcher, /, split: RowSplit, missing: Missing
) -> list[Moments]: ...
def accumulate_term_folds(
    source: _Source,
    threads: int,
    watcher: _Watcher,
    /,
    split: RowSplit,
    terms: list[TermShape],
    factors: list[Codes],
    missing: Missing,
) -> list[TermSums]: ...

@final
class Penalty(_Bound):
    def __init__(self, l1_ratio: float, standardizes: bool, is_positive: bool, /) -> None: ...

@final
class Search(_Bound):
    @staticmethod
    def lasso(penalty: Penalty, alphas: list[float], /) -> Search: ...
    @staticmethod
    def subsets(is_best: bool, most: int, /) -> Search: ...
    def run(
        self,
        sums: Moments,
        pairs: list[tuple[Moments, Moments]],
        intercept: bool,
        threads: int,
        watcher: _Watcher,
        /,
    ) -> tuple[_Array, _Array, _Array]:
        """By candidate: the parameters, the root mean squared error, and that on each fold."""

def greatest_alpha(sums: Moments, intercept: bool, penalty: Penalty, /) -> float: ...
def columns_of(sums: TermSums, design: Design, /) -> Moments:
    """They serve to solve and to validate, and must not be added to others."""

def solve_chosen(
    sums: TermSums,
    design: Design | None,
    model: Model,
    slopes: list[float],
    is_refitted: bool,
    flat: bool,
    /,
) -> _Solved: ...
