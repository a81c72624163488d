"""The result of many fits."""

import operator
import os
from functools import cached_property, partial
from typing import Any

import numpy as np

from sigmafit import _core
from sigmafit._base.errors import DataError, OptionError, RangeWarning, RankWarning, extra, warn
from sigmafit._base.options import Model
from sigmafit._base.settings import thread_limit
from sigmafit._data.arrays import Array
from sigmafit._data.faults import no_rows, warn_of_dropped, warn_of_inestimable
from sigmafit._data.rows import Predicted, Work, gather_like, joined
from sigmafit._model.columns import Columns, listing
from sigmafit._results.estimates import Estimates
from sigmafit._results.fit import Fit
from sigmafit._results.keys import sorted_keys
from sigmafit._results.saved import Saveable, Saved
from sigmafit._results.statistics import OUTCOME_FIELDS, Statistics


class _MemberStatistics(Statistics):
    def __init__(self, plan: _core.MemberPlan, results: Array) -> None:
        terms = len(plan.factors())
        params, self._errors = (results[..., at : at + terms] for at in plan.result_places)
        super().__init__(Model(*plan.model), results[..., :OUTCOME_FIELDS], params)

    def _unit_errors(self) -> Array:
        return self._errors


class Fits(Estimates):
    """`Fit`'s statistics as arrays with a leading axis of members. What is undefined is NaN."""

    def __init__(
        self,
        plan: _core.MemberPlan,
        results: Array,
        counts: tuple[Array, Array, int, bool],
        columns: Columns,
        index: Any = None,
    ) -> None:
        """`index` holds pandas' label of each member, if there are any."""
        self._index = index
        self._used, self._dropped, self._degenerate, self._is_out_of_range = counts
        results.flags.writeable = False
        self._plan = plan
        self._results = results
        self._columns = columns

    @property
    def _fitted(self) -> _core.MemberPlan:
        return self._plan

    @cached_property
    def _statistics(self) -> Statistics:
        return _MemberStatistics(self._plan, self._results)

    def _shaped(self, per_target: Array) -> Any:
        return per_target[:, 0] if self._columns.single else per_target

    def __len__(self) -> int:
        return len(self._results)

    def __repr__(self) -> str:
        return f"<{len(self):,} Fits of {listing(self._columns.y, 3)} on {listing(self.terms, 6)}>"

    def predict(self, x: Any = None, *, by: Any = None, data: Any = None) -> Array:
        """Fitted values, with the arguments shaped as in the fit."""
        raise NotImplementedError

    def save(self, path: "str | os.PathLike[str]") -> None:
        """Only groups keep their sums, so only they can be saved."""
        raise OptionError("batches and windows keep no sums to save; see to_frame and to_dict")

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
        taken: set[str] = set()
        for j, (name, values) in enumerate(table):
            unique = name
            while unique in taken:
                unique += "_"
            taken.add(unique)
            table[j] = unique, values
        return table

    def to_frame(self) -> Any:
        """A pandas frame with a row per member and target. It keeps a pandas input's index."""
        index, targets = self._index, len(self._columns.y)
        if index is not None and targets > 1:
            index = index.repeat(targets)
        return extra("pandas", "to_frame", "pandas").DataFrame(dict(self._table()), index=index)

    def _predicted(self, predicted: Predicted) -> Array:
        warn_of_inestimable(predicted[1])
        values: Array = self._shaped(predicted[0])
        return values

    def _warn_of_independent(self, noun: str) -> None:
        """For members that share no rows."""
        if not self._used.any():
            raise no_rows(int(self._dropped.max()))
        warn_of_dropped(self._used, self._dropped, self._columns)
        self._warn_of_members(noun)

    def _warn_of_members(self, noun: str) -> None:
        if count := self._degenerate:
            warn(
                f"{count:,} of {len(self):,} {noun} have NaN coefficients: too few usable rows, "
                "or a constant or repeated column",
                RankWarning,
            )
        if self._is_out_of_range:
            warn(
                "a coefficient is outside the range of float64, and is given as 0 or infinity",
                RangeWarning,
            )


class RollingFits(Fits):
    def predict(self, x: Any = None, *, by: Any = None, data: Any = None) -> Array:
        """The fitted value of each row, under the window that ends there."""
        if by is not None:
            raise OptionError("by= is for fits of groups")
        done = 0

        def work(source: Any, threads: int, watcher: Any) -> Predicted:
            nonlocal done
            results = self._results[done:]
            part = _core.predict_in_turn(source, threads, watcher, self._plan, results, 1)
            done += len(part[0])
            return part

        with gather_like(self._columns, x, None, None, data, with_targets=False) as rows:
            predicted = joined(rows.run(work, thread_limit(None), None))
        if done != len(self):
            raise DataError(
                f"x must have a row for each of the {len(self):,} windows, not {done:,}"
            )
        return self._predicted(predicted)


class GroupFits(Saveable, Fits):
    """A fit per key. These keep their sums, so each can be had as a whole `Fit`."""

    _kind = "groups"

    def __init__(
        self,
        table: _core.GroupTable,
        key_dtypes: list[Any],
        from_file: bool,
        columns: Columns,
        threads: int,
    ) -> None:
        self._groups = table
        self._key_dtypes, self._from_file = key_dtypes, from_file
        self._keys, order = sorted_keys(table, key_dtypes, from_file)
        self._order = order
        self._places = np.empty_like(order)
        self._places[order] = np.arange(len(order))
        super().__init__(table.plan, *table.solve(self._places, threads), columns)

    @cached_property
    def keys(self) -> Array:
        """The sorted keys; tuples if there are several key columns."""
        keys = self._keys[0]
        if len(self._keys) > 1:
            parts = (
                list(column) if column.dtype.kind in "Mm" else column.tolist()
                for column in self._keys
            )
            keys = np.fromiter(zip(*parts, strict=True), object, len(self))
        keys.flags.writeable = False
        return keys

    @property
    def n_without_key(self) -> int:
        """The number of rows left out for a missing key."""
        return self._groups.rows_without_key

    def __getitem__(self, place: int) -> Fit:
        """The whole fit of the group at this place among the keys."""
        sums = self._groups.moments_of(self._order[operator.index(place)])
        return Fit._of(sums, self._columns._replace(by=()), self._model)

    def get(self, key: Any, default: Any = None) -> Any:
        """The whole fit of this key, or `default` if there is none."""
        parts = key if isinstance(key, tuple) else (key,)
        if len(parts) != len(self._keys):
            return default
        start, stop = 0, len(self)
        for part, column in zip(parts, self._keys, strict=True):
            try:
                wanted = _like(part, column)
                start, stop = (
                    start + int(column[start:stop].searchsorted(wanted, side))
                    for side in ("left", "right")
                )
            except (TypeError, ValueError, OverflowError):
                return default
        return self[start] if start < stop else default

    def predict(self, x: Any = None, *, by: Any = None, data: Any = None) -> Array:
        """The fitted value of each row under its key's fit; NaN for a missing or unknown key."""
        if by is None and data is None:
            raise OptionError("by is required, to say which group each row is in")
        kinds = self._groups.text_keys()
        if data is None and kinds == [True] and np.asarray(by).dtype.kind in "iu":
            by = np.asarray(by).astype(str)  # whole numbers that a file spelt
        by = self._columns.by if by is None else by
        with gather_like(self._columns, x, None, None, data, with_targets=False, by=by) as rows:
            self._check_keys(rows.key_dtypes)
            return self._predicted(joined(rows.run(self._predict_work(), thread_limit(None), None)))

    def _check_keys(self, dtypes: list[Any]) -> None:
        def kinds(found: list[Any]) -> list[str]:
            return ["text" if d is None else d.kind if d.kind in "Mm" else "number" for d in found]

        if kinds(dtypes) != kinds(self._key_dtypes):
            raise DataError(
                f"the keys must be like the fitted {listing(self._columns.by)}: text, whole "
                "numbers or dates as they were (a CSV file's keys are text or dates)"
            )

    def _predict_work(self) -> Work[Predicted]:
        return partial(
            _core.predict_groups, table=self._groups, places=self._places, results=self._results
        )

    def _saved(self) -> Saved:
        keys = {
            "key_dtypes": [None if d is None else d.str for d in self._key_dtypes],
            "from_file": self._from_file,
        }
        return Saved(
            self._kind, self._model._asdict() | keys, self._columns, self._groups.to_bytes()
        )

    def _restore(self, saved: Saved) -> None:
        table = _core.GroupTable(saved.fitted_model())
        table.add_bytes(saved.payload)
        table.finish(1)
        columns = saved.columns_for(table.plan.predictors, table.plan.targets)
        dtypes = [None if name is None else np.dtype(name) for name in saved.model["key_dtypes"]]
        if (
            not all(d is None or d.kind in "biufMm" for d in dtypes)
            or len(columns.by) != len(dtypes)
            or [d is None for d in dtypes] != table.text_keys()
        ):
            raise ValueError("its keys do not match their types")
        GroupFits.__init__(
            self, table, dtypes, saved.model["from_file"], columns, thread_limit(None)
        )

    def _key_columns(self) -> list[tuple[str, Array]]:
        return list(zip(self._columns.by, self._keys, strict=True))

    def to_dict(self) -> dict[str, Any]:
        keys = {
            name: (c.astype(str) if c.dtype.kind in "Mm" else c).tolist()
            for name, c in self._key_columns()
        }
        return {"keys": keys, "n_without_key": self.n_without_key, **super().to_dict()}


def _like(key: Any, column: Array) -> Any:
    """A key in the column's own type. A file's whole numbers answer to their text too."""
    if column.dtype.kind in "Mm":
        return np.datetime64(key) if column.dtype.kind == "M" else np.timedelta64(key)
    if column.dtype.kind == "O":
        return str(key)
    if isinstance(key, str) and str(int(key)) != key:
        raise ValueError(key)
    return int(key) if isinstance(key, str) else key
