"""The sufficient statistics as a value."""

from numbers import Real
from typing import TYPE_CHECKING, Any

from sigmafit import _core
from sigmafit._base.errors import DataError, OptionError
from sigmafit._base.options import MissingOption, checked_degree, checked_model, missing_policy
from sigmafit._base.settings import thread_limit
from sigmafit._data.faults import no_rows, warn_of_dropped
from sigmafit._data.plain import plain_columns
from sigmafit._data.request import Request
from sigmafit._model.columns import NO_COLUMNS, Columns, find_column, listing, selectors
from sigmafit._results.contents import Contents, check_degree_beside_formula
from sigmafit._results.estimates import Named
from sigmafit._results.fit import Fit, for_targets
from sigmafit._results.format import Saved
from sigmafit._results.saved import NO_PROVENANCE, UPDATING, Provenance, Saveable
from sigmafit._results.statistics import checked_range

if TYPE_CHECKING:
    from sigmafit._results.path import Path


def _of_plain_arrays(
    x: Any, y: Any, weights: Any, degree: int, missing: _core.Missing, threads: int
) -> Contents | None:
    if (columns := plain_columns(x, y, weights, degree)) is None:
        return None
    degree = checked_degree(degree, len(columns.x))
    try:
        return Contents(_core.accumulate((x, y, weights), threads, None, degree, missing), columns)
    except _core.Fault:
        return None  # the general path has the words for it


def refuse_robust_errors(vcov: str | None, cluster: Any) -> None:
    if vcov not in (None, "classical") or cluster is not None:
        raise OptionError(
            "robust errors need a second pass over the rows, which sums do not hold; pass vcov= or "
            "cluster= to sf.fit"
        )


class Moments(Named, Saveable):
    """The sums that least squares needs, for polynomials up to `degree`.

    They add across updates, files and machines, and any lower degree or subset of the predictors
    can be fitted from them without the data. A new `Moments` is empty, and its first update
    fixes its columns.
    """

    __slots__ = ("_contents", "_degree", "_provenance")
    _kind = "moments"
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, degree: int = 1) -> None:
        self._degree = checked_degree(degree, 1)
        self._contents: Contents | None = None
        self._provenance = NO_PROVENANCE

    @classmethod
    def _of(cls, contents: Contents, degree: int, provenance: Provenance) -> "Moments":
        """The core keeps degree 0 as degree 1, and otherwise knows the degree itself."""
        columns, own_degree = contents.columns, contents.sums.degree
        if contents.terms and (formula := columns.formula):
            columns = columns._replace(formula=formula.as_summed(), levels=())
        moments = cls(degree if contents.terms or (degree, own_degree) == (0, 1) else own_degree)
        moments._contents, moments._provenance = contents._replace(columns=columns), provenance
        return moments

    def update(
        self,
        x: Any = None,
        y: Any = None,
        *,
        data: Any = None,
        weights: Any = None,
        yerr: Any = None,
        where: Any = None,
        absorb: Any = None,
        missing: MissingOption = "drop",
        threads: int | None = None,
        progress: bool | None = None,
    ) -> "Moments":
        """Add rows, and return this object. After an error it is as it was.

        With `data`, an omitted `x`, `y`, `weights` or `yerr` means the columns used so far. An
        omitted `where` means the condition that all updates so far have had.
        """
        known = self._contents.columns if self._contents else None
        where = known.where if known and where is None else where
        limit, policy = thread_limit(threads), missing_policy(missing)
        is_plain = data is None and progress is None and where is None and yerr is None
        is_plain = is_plain and absorb is None and not (known and (known.formula or known.yerr))
        added = _of_plain_arrays(x, y, weights, self._degree, policy, limit) if is_plain else None
        provenance = NO_PROVENANCE
        if added is None:
            from sigmafit._data.gather import gather

            request = Request(x, y, weights, where=where, absorb=absorb).with_yerr(yerr)
            request = request.weighted_like(known, data is not None) if known else request
            with gather(data, request, known) as rows:
                self._provenance.plus(Provenance.of(rows))  # refuses a file before it is read
                added = Contents.of_rows(rows, self._degree, policy, limit, progress)
                rows.refuse_unseen_levels()
            provenance = Provenance.of(rows)
        used, dropped = added.sums.rows(), added.sums.dropped()
        # Before the change, since a warning may be set to raise.
        warn_of_dropped(used, dropped, added.columns)
        with UPDATING:
            before = self._contents
            provenance = (
                self._provenance
                if provenance is NO_PROVENANCE
                else self._provenance.plus(provenance)
            )
            if before and not (before.terms or before.panel):
                if error := before.columns.mismatch(added.columns):
                    raise error
                own, names = added.columns, before.columns.with_names_of(added.columns)
                if (own.where, own.yerr) != (names.where, names.yerr):
                    names = names._replace(where=own.where, yerr=own.yerr)
                added = added._replace(columns=names)
            if used.any() or dropped.any() or (provenance.n_filtered and not before):
                self._contents = before.plus(added) if before else added
            self._provenance = provenance
        return self

    def __add__(self, other: "Moments") -> "Moments":
        if not isinstance(other, Moments):
            return NotImplemented
        mine, theirs = self._contents, other._contents
        result = Moments(other._degree if mine is None and theirs is not None else self._degree)
        result._provenance = self._provenance.plus(other._provenance)
        if mine is None or theirs is None:
            result._contents = mine or theirs
            return result
        if self._degree != other._degree:
            raise DataError(f"Moments of degree {self._degree} and {other._degree} cannot be added")
        result._contents = mine.plus(theirs)
        return result

    def __radd__(self, other: int) -> "Moments":
        """`sum` starts from 0."""
        return self + Moments() if type(other) is int and other == 0 else NotImplemented

    def decayed(self, factor: float) -> "Moments":
        """The same rows with their weights times `factor`, so that later updates count for more."""
        if not (isinstance(factor, Real) and 0 < float(factor) <= 1):
            raise OptionError(f"factor must be above 0 and at most 1, not {factor!r}")
        if self._columns.yerr:
            raise OptionError("the weights of rows with yerr= are fixed by it, and cannot decay")
        result = self + Moments()
        result._contents = result._contents and result._contents.decayed(float(factor))
        return result

    def __eq__(self, other: object) -> bool:
        """Whether every bit is the same."""
        if not isinstance(other, Moments):
            return NotImplemented
        return self._saved()._replace(rows={}) == other._saved()._replace(rows={})

    def fit(
        self,
        formula: str | None = None,
        *,
        degree: int | None = None,
        x: Any = None,
        intercept: bool = True,
        ridge: float = 0.0,
        vcov: str | None = None,
        cluster: Any = None,
    ) -> Fit:
        """Fit this or a lower `degree`, on all predictors or on those that `x` names; or any
        `formula` whose products these sums hold.

        A subset uses the rows that were complete in all columns.
        """
        refuse_robust_errors(vcov, cluster)
        contents, model = self._part(formula, degree, x, intercept, ridge)
        return Fit._of(contents, model, self._provenance, warns=True)

    def lasso(
        self,
        formula: str | None = None,
        *,
        l1_ratio: float = 1.0,
        alphas: Any = None,
        standardize: bool = True,
        positive: bool = False,
        degree: int | None = None,
        x: Any = None,
        intercept: bool = True,
        progress: bool | None = None,
    ) -> "Path":
        """As `sf.lasso`, for any model that `fit` could serve. BIC chooses."""
        from sigmafit._results.searches import Lasso, path_of

        method = Lasso.of(l1_ratio, alphas, standardize, positive)
        return path_of(
            method,
            *self._part(formula, degree, x, intercept, 0.0),
            self._provenance,
            progress=progress,
        )

    def subsets(
        self,
        formula: str | None = None,
        *,
        method: str = "best",
        max_terms: int | None = None,
        by: str = "bic",
        degree: int | None = None,
        x: Any = None,
        intercept: bool = True,
        progress: bool | None = None,
    ) -> "Path":
        """As `sf.subsets`, for any model that `fit` could serve."""
        from sigmafit._results.searches import Subsets, path_of

        search = Subsets.of(method, max_terms, by)
        if by == "validation":
            raise OptionError(
                'validation needs folds, which sums do not hold; use by="bic" or "aic"'
            )
        return path_of(
            search,
            *self._part(formula, degree, x, intercept, 0.0),
            self._provenance,
            progress=progress,
        )

    def _part(
        self, formula: str | None, degree: int | None, x: Any, intercept: bool, ridge: float
    ) -> tuple[Contents, _core.Model]:
        contents = self._filled()
        if formula is not None and x is not None:
            raise OptionError("give either a formula or x")
        if contents.terms or contents.panel or formula is not None:
            from sigmafit._results.submodels import as_subset, part_of_formula

            check_degree_beside_formula(1 if degree is None else degree)
        summed = contents.columns.formula
        if contents.terms or contents.panel:
            contents, degree = part_of_formula(contents, formula, x), 1
        elif formula is not None:
            x, degree, has_intercept = as_subset(contents.columns, formula)
            intercept = intercept and has_intercept
        degree = self._degree if degree is None else checked_degree(degree, 1)
        if degree > self._degree:
            raise OptionError(
                f"these Moments hold sums up to degree {self._degree}; "
                f"take them with degree={degree} to fit that"
            )
        sums, columns, terms = contents.sums, contents.columns, contents.terms or contents.panel
        is_part = bool(columns.formula and summed and columns.formula.used != summed.used)
        if x is not None and not terms:
            if columns.formula:
                raise OptionError("the sums of one group serve only their own formula")
            chosen = [find_column(wanted, columns.x, "this Moments") for wanted in selectors(x)]
            checked_degree(self._degree, len(chosen))
            is_part = len(set(chosen)) < len(columns.x)
            contents = Contents(
                sums.select(chosen), columns._replace(x=tuple(columns.x[v] for v in chosen))
            )
        if is_part:
            note = ", counting those in the predictors that this fit does not use"
            warn_of_dropped(sums.rows(), sums.dropped(), columns, note)
        return contents, checked_model(
            degree, intercept, ridge, 1 if terms else len(contents.columns.x)
        )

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
        sums, columns, *_ = self._filled()
        return for_targets(sums.mean().copy(), columns)

    def cov(self) -> Any:
        """Their covariance matrix, as `numpy.cov` gives it with the weights as `aweights`."""
        sums, columns, *_ = self._filled()
        return for_targets(checked_range(sums.covariance(), sums.correlation(), "cov"), columns)

    def corr(self) -> Any:
        """Their correlation matrix; NaN for a constant column."""
        sums, columns, *_ = self._filled()
        return for_targets(sums.correlation(), columns)

    def _filled(self) -> Contents:
        contents = self._contents
        if contents is None:
            raise no_rows(0)
        return contents

    def __repr__(self) -> str:
        return f"<Moments of degree {self._degree}, n={self.n}, columns {listing(self.columns, 6)}>"

    def _saved(self) -> Saved:
        contents = self._contents
        rows = self._provenance.fields(bool(contents and contents.sums.is_rounded))
        columns, sections = (contents.columns, contents.sections()) if contents else (None, {})
        return Saved(self._kind, {"degree": self._degree}, columns, sections, rows)

    def _restore(self, saved: Saved, provenance: Provenance) -> None:
        Moments.__init__(self, saved.model["degree"])
        self._provenance = provenance
        if saved.columns is not None:
            self._contents = Contents.restored(saved)
