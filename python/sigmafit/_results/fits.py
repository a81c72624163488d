"""The result of many fits."""

from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from sigmafit import _core
from sigmafit._base.arrays import Array
from sigmafit._base.errors import (
    OptionError,
    RangeWarning,
    RankWarning,
    extra,
    warn,
)
from sigmafit._base.output import Path, write_text, writing_csv
from sigmafit._data.faults import no_rows, warn_of_dropped
from sigmafit._model.columns import Columns, listing
from sigmafit._report.tables import Section, as_csv, as_text, cells_of
from sigmafit._results.estimates import Estimates
from sigmafit._results.saved import NO_PROVENANCE, Provenance
from sigmafit._results.statistics import Statistics


class MemberCounts(NamedTuple):
    used: Array
    dropped: Array
    degenerate: int
    is_out_of_range: bool


class MemberStatistics(Statistics):
    def __init__(self, plan: _core.MemberPlan, results: Array) -> None:
        terms = len(plan.monomials())
        params, self._errors = (results[..., at : at + terms] for at in plan.result_places[:2])
        super().__init__(plan.model, results, params)

    def _unit_errors(self) -> Array:
        return self._errors


def _hide_contrasts_without_base(plan: _core.MemberPlan, results: Array, columns: Columns) -> None:
    """Where a member lacks a factor's base level, the dummy of its last level is aliased instead.

    Unlike that of an absent level, this dummy is either 1 throughout, or related to the others.
    """
    design, (params, _, probe, scalings) = columns.design, plan.result_places
    is_aliased = np.isnan(results[..., params : params + len(design.names)])
    for f in range(len(columns.levels)):
        dummies = np.array(design.contrasts_of(f), int)
        aliased = is_aliased[..., dummies + plan.model.intercept]
        is_related = np.abs(results[..., probe + plan.model.intercept + dummies]) > 1e3
        is_present = results[..., scalings + 3 * dummies] != 0
        lacks_base = (aliased & is_present).any(-1) | (
            aliased.any(-1) & (~aliased & is_related).any(-1)
        )
        for t in design.relative_to_base(f) if lacks_base.any() else ():
            results[..., params + t][lacks_base] = np.nan


def distinct(names: list[str]) -> list[str]:
    """A name that is taken gets underscores."""
    taken: dict[str, None] = {}
    for name in names:
        unique = name
        while unique in taken:
            unique += "_"
        taken[unique] = None
    return list(taken)


class Fits(Estimates):
    """`Fit`'s statistics as arrays with a leading axis of members. What is undefined is NaN."""

    __module__ = "sigmafit"
    _noun: ClassVar[str]

    def __init__(
        self,
        plan: _core.MemberPlan,
        results: Array,
        counts: tuple[Array, Array, int, bool],
        columns: Columns,
        index: Any = None,
        provenance: Provenance = NO_PROVENANCE,
    ) -> None:
        """`index` holds pandas' label of each member, if there are any."""
        self._index, self._provenance = index, provenance
        self._counts = MemberCounts(*counts)
        if columns.levels:
            _hide_contrasts_without_base(plan, results, columns)
        results.flags.writeable = False
        self._plan = plan
        self._results = results
        self._columns = columns

    @property
    def _fitted(self) -> _core.MemberPlan:
        return self._plan

    @cached_property
    def _statistics(self) -> Statistics:
        return MemberStatistics(self._plan, self._results)

    def _shaped(self, per_target: Array) -> Any:
        return per_target[:, 0] if self._columns.single else per_target

    def __len__(self) -> int:
        return len(self._results)

    def __repr__(self) -> str:
        return f"<{len(self):,} Fits of {listing(self._columns.y, 3)} on {listing(self.terms, 6)}>"

    def predict(self, x: Any = None, *, by: Any = None, data: Any = None) -> Any:
        """Fitted values, with the arguments shaped as in the fit."""
        raise NotImplementedError

    def residuals(self, x: Any = None, y: Any = None, *, by: Any = None, data: Any = None) -> Any:
        """`y - predict(x)`, without cancellation."""
        raise NotImplementedError

    def save(self, path: Path) -> None:
        """Only groups keep their sums, so only they can be saved."""
        raise OptionError("batches and windows keep no sums to save; pickle them, or see to_frame")

    def _key_columns(self) -> list[tuple[str, Array]]:
        return []

    def _table(self) -> list[tuple[str, Array]]:
        """Named columns with a row per member and target."""
        statistics, targets = self._statistics, self._columns.y
        table = [(name, keys.repeat(len(targets))) for name, keys in self._key_columns()]
        if not self._columns.single:
            table.append(("target", np.tile(np.array(targets, object), len(self))))
        table.append(("n", statistics.n.ravel()))
        for suffix, values in (("", statistics.params), ("_stderr", statistics.stderr)):
            table += [(term + suffix, values[..., t].ravel()) for t, term in enumerate(self.terms)]
        table += [(name, getattr(statistics, name).ravel()) for name in ("r2", "sigma", "mse")]
        names, columns = zip(*table, strict=True)
        return list(zip(distinct(list(names)), columns, strict=True))

    def to_frame(self) -> Any:
        """A pandas frame with a row per member and target. It keeps a pandas input's index."""
        index, targets = self._index, len(self._columns.y)
        if index is not None and targets > 1:
            index = index.repeat(targets)
        return extra("pandas", "to_frame", "pandas").DataFrame(dict(self._table()), index=index)

    def to_csv(self, out: Any = None) -> Any:
        """The columns of `to_frame` as CSV, written to a path or binary file, or returned."""
        text = as_csv(self._table())
        if out is None:
            return text
        with writing_csv(out) as file:
            write_text(file, text.encode())
        return None

    def summary(self, max_rows: int | None = 40) -> str:
        """The first rows of `to_frame` as text to read, or with `None` all."""
        return as_text(self._sections(max_rows))

    def _sections(self, max_rows: int | None = 40) -> list[Section]:
        table = self._table()
        columns = [[name, *cells_of(values[:max_rows], ".6g")] for name, values in table]
        more = len(table[0][1]) - (len(columns[0]) - 1)
        return [
            list(map(list, zip(*columns, strict=True))),
            [f"and {more:,} more rows"] * (more > 0),
        ]

    def _warn_of_rows_and_members(self, known: MemberCounts | None = None) -> None:
        """For members that share no rows. The `known` rows have been warned of."""
        used, dropped = self._counts[:2]
        if known:
            used, dropped = used - known.used, dropped - known.dropped
        elif not used.any():
            raise no_rows(int(dropped.max()))
        warn_of_dropped(used, dropped, self._columns)
        self._warn_of_members()

    def _warn_of_members(self, total: int = 0) -> None:
        if count := self._counts.degenerate:
            warn(
                f"{count:,} of {total or len(self):,} {self._noun} have NaN coefficients: too few "
                "usable rows, or a constant or repeated column",
                RankWarning,
            )
        if self._counts.is_out_of_range:
            warn(
                "a coefficient is outside the range of float64, and is given as 0 or infinity",
                RangeWarning,
            )
