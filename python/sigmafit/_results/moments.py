"""The sufficient statistics as a value."""

from typing import Any, NamedTuple

from sigmafit import _core
from sigmafit._base.errors import DataError, OptionError
from sigmafit._base.options import MissingOption, checked_degree, checked_model, missing_policy
from sigmafit._base.settings import thread_limit
from sigmafit._data.faults import explained, no_rows, warn_of_dropped
from sigmafit._data.gather import gather, plain_columns
from sigmafit._data.roles import Request
from sigmafit._model.columns import NO_COLUMNS, Columns, find_column, listing, selectors
from sigmafit._results.estimates import Named
from sigmafit._results.fit import Fit, for_targets
from sigmafit._results.format import Saved
from sigmafit._results.saved import UNKNOWN_ORIGIN, UPDATING, Origin, Saveable
from sigmafit._results.statistics import checked_range


class _Contents(NamedTuple):
    """Immutable, so that a `Moments` changes in one assignment or not at all."""

    sums: _core.Moments
    columns: Columns

    def plus(self, other: "_Contents") -> "_Contents":
        with explained(self.columns):
            return _Contents(self.sums.plus(other.sums), self.columns)


def _of_plain_arrays(
    x: Any, y: Any, weights: Any, degree: int, missing: _core.Missing, threads: int
) -> _Contents | None:
    if y is None or (columns := plain_columns(x, y, weights, degree)) is None:
        return None
    degree = checked_degree(degree, len(columns.x))
    try:
        return _Contents(_core.accumulate((x, y, weights), threads, None, degree, missing), columns)
    except _core.Fault:
        return None  # the general path has the words for it


class Moments(Named, Saveable):
    """The sums that least squares needs, for polynomials up to `degree`.

    They add across updates, files and machines, and any lower degree or subset of the predictors
    can be fitted from them without the data. A new `Moments` is empty, and its first update
    fixes its columns.
    """

    __slots__ = ("_contents", "_degree", "_origin")
    _kind = "moments"
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, degree: int = 1) -> None:
        self._degree = checked_degree(degree, 1)
        self._contents: _Contents | None = None
        self._origin = UNKNOWN_ORIGIN

    @classmethod
    def _of(cls, sums: _core.Moments, columns: Columns, degree: int, origin: Origin) -> "Moments":
        """The core keeps degree 0 as degree 1, and otherwise knows the degree itself."""
        moments = cls(0 if degree == 0 and sums.degree == 1 else sums.degree)
        moments._contents, moments._origin = _Contents(sums, columns), origin
        return moments

    def update(
        self,
        x: Any = None,
        y: Any = None,
        *,
        data: Any = None,
        weights: Any = None,
        missing: MissingOption = "drop",
        threads: int | None = None,
        progress: bool | None = None,
    ) -> "Moments":
        """Add rows, and return this object. After an error it is as it was.

        With `data`, an omitted `x`, `y` or `weights` means the columns used so far.
        """
        known = self._contents.columns if self._contents else None
        if known and weights is None and data is not None:
            weights = known.weights
        limit, policy = thread_limit(threads), missing_policy(missing)
        is_plain, remarks = data is None and progress is None, UNKNOWN_ORIGIN.remarks
        added = _of_plain_arrays(x, y, weights, self._degree, policy, limit) if is_plain else None
        if added is None:
            with gather(data, Request(x, y, weights), known) as rows:
                degree = checked_degree(self._degree, len(rows.columns.x))
                added = _Contents(rows.moments(degree, policy, limit, progress), rows.columns)
            remarks = rows.table.remarks
        used, dropped = added.sums.rows(), added.sums.dropped()
        # Before the change, since a warning may be set to raise.
        warn_of_dropped(used, dropped, added.columns)
        if not used.any() and not dropped.any():
            return self
        with UPDATING:
            before = self._contents
            self._contents = before.plus(_as_update(added, before.columns)) if before else added
            if remarks:
                self._origin = self._origin.plus(Origin(remarks))
        return self

    def __add__(self, other: "Moments") -> "Moments":
        if not isinstance(other, Moments):
            return NotImplemented
        mine, theirs = self._contents, other._contents
        result = Moments(other._degree if mine is None and theirs is not None else self._degree)
        result._origin = self._origin.plus(other._origin)
        if mine is None or theirs is None:
            result._contents = mine or theirs
            return result
        if self._degree != other._degree:
            raise DataError(f"Moments of degree {self._degree} and {other._degree} cannot be added")
        result._contents = mine.plus(_aligned(theirs, mine.columns))
        return result

    def __radd__(self, other: int) -> "Moments":
        """`sum` starts from 0."""
        return self + Moments() if type(other) is int and other == 0 else NotImplemented

    def __eq__(self, other: object) -> bool:
        """Whether every bit is the same."""
        if not isinstance(other, Moments):
            return NotImplemented
        return self.__getstate__() == other.__getstate__()

    def fit(
        self,
        *,
        degree: int | None = None,
        x: Any = None,
        intercept: bool = True,
        ridge: float = 0.0,
    ) -> Fit:
        """Fit this or a lower `degree`, on all predictors or on those that `x` names.

        A subset uses the rows that were complete in all columns.
        """
        sums, columns = self._filled()
        degree = self._degree if degree is None else checked_degree(degree, 1)
        if degree > self._degree:
            raise OptionError(
                f"these Moments hold sums up to degree {self._degree}; "
                f"take them with degree={degree} to fit that"
            )
        if x is not None:
            chosen = [find_column(wanted, columns.x, "this Moments") for wanted in selectors(x)]
            checked_degree(self._degree, len(chosen))
            if len(set(chosen)) < len(columns.x):
                note = ", counting those in the predictors that this fit does not use"
                warn_of_dropped(sums.rows(), sums.dropped(), columns, note)
            sums = sums.select(chosen)
            columns = columns._replace(x=tuple(columns.x[v] for v in chosen))
        model = checked_model(degree, intercept, ridge, len(columns.x))
        return Fit._of(sums, columns, model, self._origin, warns=True)

    @property
    def _columns(self) -> Columns:  # type: ignore[override]
        return self._contents.columns if self._contents else NO_COLUMNS

    @property
    def degree(self) -> int:
        """The highest degree that can be fitted."""
        return self._degree

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the predictors, then of the targets."""
        return self.x_names + self.y_names

    @property
    def n(self) -> Any:
        """The number of rows used."""
        contents = self._contents
        return for_targets(contents.sums.rows(), contents.columns) if contents else 0

    @property
    def n_dropped(self) -> Any:
        """The number of rows left out for missing values."""
        contents = self._contents
        return for_targets(contents.sums.dropped(), contents.columns) if contents else 0

    def mean(self) -> Any:
        """The weighted means of the predictors and then of the target."""
        sums, columns = self._filled()
        return for_targets(sums.mean().copy(), columns)

    def cov(self) -> Any:
        """Their covariance matrix, as `numpy.cov` gives it with the weights as `aweights`."""
        sums, columns = self._filled()
        return for_targets(checked_range(sums.covariance(), sums.correlation(), "cov"), columns)

    def corr(self) -> Any:
        """Their correlation matrix; NaN for a constant column."""
        sums, columns = self._filled()
        return for_targets(sums.correlation(), columns)

    def _filled(self) -> _Contents:
        contents = self._contents
        if contents is None:
            raise no_rows(0)
        return contents

    def __repr__(self) -> str:
        return f"<Moments of degree {self._degree}, n={self.n}, columns {listing(self.columns, 6)}>"

    def _saved(self) -> Saved:
        sums, columns = self._contents or (None, None)
        return Saved(
            self._kind, {"degree": self._degree}, columns, sums.to_bytes() if sums else b""
        )

    def _restore(self, saved: Saved, origin: Origin) -> None:
        Moments.__init__(self, saved.model["degree"])
        self._origin = origin
        if saved.columns is not None:
            self._contents = _Contents(*saved.sums())


def _as_update(added: _Contents, known: Columns) -> _Contents:
    """Columns line up by name where both sides have names, and otherwise by position."""
    if error := known.mismatch(added.columns):
        raise error
    return _aligned(added._replace(columns=known.with_names_of(added.columns)), known)


def _aligned(contents: _Contents, wanted: Columns) -> _Contents:
    """The same sums with their predictors in the wanted order."""
    own = contents.columns
    (own_x, own_y), (wanted_x, wanted_y) = own.comparable(), wanted.comparable()
    if own_y == wanted_y:
        if own_x == wanted_x and (own.x == wanted.x or len(set(own_x)) == len(own_x)):
            return contents
        if sorted(own_x) == sorted(wanted_x):
            order = [find_column(name, own.x, "the Moments") for name in wanted.x]
            return _Contents(contents.sums.select(order), wanted)
    raise DataError(
        f"Moments of different columns cannot be added: {listing(wanted.x + wanted.y)} "
        f"and {listing(own.x + own.y)}"
    )
