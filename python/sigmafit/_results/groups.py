"""A fit for each key."""

import operator
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np

from sigmafit import _core
from sigmafit._base.arrays import Array
from sigmafit._base.errors import DataError, OptionError
from sigmafit._base.options import MissingOption, checked_model, missing_policy
from sigmafit._base.output import Path
from sigmafit._base.settings import thread_limit
from sigmafit._core import KeyKind, Missing, Model
from sigmafit._data.faults import explained, warn_of_missing_keys
from sigmafit._data.gather import gather
from sigmafit._data.keys import KeyType, joined_types, range_of, sorted_keys
from sigmafit._data.request import Request
from sigmafit._data.rows import Rows
from sigmafit._model.columns import Columns, folded, listing
from sigmafit._report.tables import Section, cells_of
from sigmafit._results.contents import Contents
from sigmafit._results.fit import Fit
from sigmafit._results.fits import Fits
from sigmafit._results.format import Saved, fields_of
from sigmafit._results.header import checked
from sigmafit._results.per_row import Delivery
from sigmafit._results.saved import UPDATING, Provenance, Saveable


class GroupSums(NamedTuple):
    """A finished table of groups, which pickles whatever its keys."""

    table: _core.GroupTable
    key_types: Sequence[KeyType | None]

    @classmethod
    def of_rows(
        cls, rows: Rows, model: Model, missing: Missing, threads: int, progress: bool | None
    ) -> "GroupSums":
        add: Callable[[list[GroupSums]], GroupSums] = partial(
            cls.added, model=model, by=rows.columns.by
        )
        return rows.total(partial(_of_part, model, missing), add, threads, progress)

    @staticmethod
    def added(parts: Sequence["GroupSums"], model: Model, by: Sequence[str]) -> "GroupSums":
        types = parts[0].key_types
        for part in parts[1:]:
            types = joined_types(types, part.key_types, by)
        kinds = [KeyKind.TEXT] * len(types)
        return _of_bytes(model, types, kinds, *(part.table.to_bytes(kinds) for part in parts))

    def __reduce__(self) -> tuple[Any, ...]:
        kinds = [KeyKind.TEXT] * len(self.key_types)
        return _of_bytes, (self.table.plan.model, self.key_types, kinds, self.table.to_bytes(kinds))


def _of_part(
    model: Model, missing: Missing, rows: Rows, threads: int, progress: bool | None
) -> GroupSums:
    table = _core.GroupTable(model, len(rows.key_types), 2**63)
    rows.run(partial(_core.add_groups, table=table, missing=missing, split=None), threads, progress)
    table.finish(threads)
    return GroupSums(table, rows.key_types)


def _of_bytes(
    model: Model, types: Sequence[KeyType | None], kinds: list[KeyKind], *payloads: bytes
) -> GroupSums:
    table = _core.GroupTable(model, len(types), 2**63)
    for payload in payloads:
        table.add_bytes(kinds, payload)
    table.finish(1)
    return GroupSums(table, types)


def _stored_kinds(keys: Sequence[dict[str, Any]]) -> list[KeyKind]:
    integers = {False: KeyKind.INTEGER, True: KeyKind.UNSIGNED_INTEGER}
    return [
        KeyKind.TEXT if key["as_text"] else integers[np.dtype(key["dtype"]).kind == "u"]
        for key in keys
    ]


class GroupFits(Saveable, Fits):
    """A fit per key. These keep their sums, so they add, and each can be had as a whole `Fit`."""

    __module__ = "sigmafit"
    _kind, _noun = "groups", "groups"

    def __init__(
        self, sums: GroupSums, columns: Columns, provenance: Provenance, threads: int | None = None
    ) -> None:
        self._sums = sums
        self._keys, self._order = sorted_keys(*sums)
        self._places = np.empty_like(self._order)
        self._places[self._order] = np.arange(len(self._order))
        super().__init__(
            sums.table.plan,
            *sums.table.solve(self._places, thread_limit(threads)),
            columns,
            None,
            provenance,
        )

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
    def by_names(self) -> tuple[str, ...]:
        """The names of the key columns."""
        return self._columns.by

    @property
    def n_without_key(self) -> int:
        """The number of rows left out for a missing key."""
        return self._sums.table.rows_without_key

    def __getitem__(self, place: int) -> Fit:
        """The whole fit of the group at this place among the keys."""
        sums = self._sums.table.moments_of(self._order[operator.index(place)])
        columns = self._columns._replace(by=())
        terms = _core.TermSums(sums, b"") if columns.formula and not columns.is_dense else None
        return Fit._of(Contents(sums, columns, terms), self._model)

    def get(self, key: Any, default: Any = None) -> Any:
        """The whole fit of this key, or `default` if there is none."""
        parts = key if isinstance(key, tuple) and len(key) == len(self._keys) else (key,)
        if len(parts) != len(self._keys):
            return default
        start, stop = 0, len(self)
        for part, column, key_type in zip(parts, self._keys, self._sums.key_types, strict=True):
            first, last = range_of(part, column[start:stop], key_type)
            start, stop = start + first, start + last
        return self[start] if start < stop else default

    def _request(self, x: Any, y: Any, weights: Any, by: Any, data: Any) -> Request:
        if by is None and data is None:
            raise OptionError("by is required, to say which group each row is in")
        return Request(x, y, weights, self._columns.by if by is None else by)

    def predict(
        self,
        x: Any = None,
        *,
        by: Any = None,
        data: Any = None,
        out: Any = None,
        keep: Any = (),
        threads: int | None = None,
        progress: bool | None = None,
    ) -> Any:
        """The fitted value of each row under its key's fit; NaN for a missing or unknown key.

        The other arguments are those of `Fit.predict`.
        """
        request = self._request(x, None, None, by, data)._replace(needs_target=False)
        return self._per_row(request, data, Delivery(out, keep, threads, progress))

    def residuals(
        self,
        x: Any = None,
        y: Any = None,
        *,
        by: Any = None,
        data: Any = None,
        out: Any = None,
        keep: Any = (),
        threads: int | None = None,
        progress: bool | None = None,
    ) -> Any:
        """`y - predict(x)`, without cancellation."""
        request = self._request(x, y, None, by, data)
        return self._per_row(request, data, Delivery(out, keep, threads, progress))

    def _per_row(self, request: Request, data: Any, delivery: Delivery) -> Any:
        work = partial(
            _core.predict_groups, table=self._sums.table, places=self._places, results=self._results
        )
        kind = "residual" if request.needs_target else "predicted"
        with gather(data, request._replace(keep=delivery.kept), self._columns) as rows:
            joined_types(self._sums.key_types, rows.key_types, self._columns.by)
            found = delivery.run(work, rows, self._columns.y, [kind])
        return found and self._shaped(found[0])

    def plot(
        self,
        x: Any = None,
        y: Any = None,
        *,
        data: Any = None,
        term: str | None = None,
        ax: Any = None,
        out: Path | None = None,
    ) -> Any:
        """Draws the groups, and returns the matplotlib axes. `out` also saves the picture.

        Up to 10 groups with one predictor and one target are a curve each, over any rows that are
        given. Otherwise it shows each group's estimate of `term`, by default the first slope.
        """
        from sigmafit._results.plots.groups import plot_of_groups

        return plot_of_groups(self, Request(x, y), data, term, ax, out)

    def update(
        self,
        x: Any = None,
        y: Any = None,
        *,
        by: Any = None,
        data: Any = None,
        weights: Any = None,
        where: Any = None,
        missing: MissingOption = "drop",
        threads: int | None = None,
        progress: bool | None = None,
    ) -> Self:
        """Add rows, fit again and return this object. After an error it is as it was.

        With `data`, an omitted `x`, `y`, `by` or `weights` means the columns used so far.
        """
        weights = self._columns.weights if weights is None and data is not None else weights
        request = self._request(x, y, weights, by, data)._replace(
            where=self.where if where is None else where
        )
        with gather(data, request, self._columns) as rows:
            self._provenance.plus(Provenance.of(rows))  # refuses a file before it is read
            self._check_columns(self._columns.with_names_of(rows.columns))
            joined_types(self._sums.key_types, rows.key_types, self._columns.by)
            sums = GroupSums.of_rows(
                rows, self._model, missing_policy(missing), thread_limit(threads), progress
            )
            rows.refuse_unseen_levels()
        with UPDATING:
            total = self._with(self._model, [sums], Provenance.of(rows), threads)._chosen_like(
                rows.columns
            )
            # Before the change, since a warning may be set to raise.
            total._warn_of_missing_keys(self.n_without_key)
            total._warn_of_rows_and_members(self._counts)
            self.__dict__ = vars(total)
        return self

    def __add__(self, other: "GroupFits") -> "GroupFits":
        if not isinstance(other, GroupFits):
            return NotImplemented
        mine, theirs = fields_of(self._model), fields_of(other._model)
        if name := next((name for name in mine if mine[name] != theirs[name]), None):
            raise DataError(f"groups with {name} {mine[name]} and {theirs[name]} cannot be added")
        self._check_columns(other._columns)
        return self._with(self._model, [other._sums], other._provenance)._chosen_like(
            other._columns
        )

    def __radd__(self, other: int) -> "GroupFits":
        """`sum` starts from 0."""
        return (
            self._with(self._model, [], Provenance())
            if type(other) is int and other == 0
            else NotImplemented
        )

    def refit(self, *, intercept: bool | None = None, ridge: float | None = None) -> "GroupFits":
        """The same groups under another `intercept` or `ridge`, from their sums."""
        if self.formula and intercept not in (None, self.has_intercept):
            raise OptionError("the intercept of a formula decides its columns; fit the rows again")
        intercept = self.has_intercept if intercept is None else intercept
        model = checked_model(
            self._model.degree, intercept, self.ridge if ridge is None else ridge, len(self.x_names)
        )
        fits = self._with(model, [], Provenance())
        fits._warn_of_members()
        return fits

    def _with(
        self,
        model: Model,
        more: list[GroupSums],
        provenance: Provenance,
        threads: int | None = None,
    ) -> "GroupFits":
        with explained(self._columns):
            sums = GroupSums.added([self._sums, *more], model, self._columns.by)
        return GroupFits(sums, self._columns, self._provenance.plus(provenance), threads)

    def _chosen_like(self, other: Columns) -> "GroupFits":
        """A condition stands only if it has chosen all the rows."""
        if other.where != self.where:
            self._columns = self._columns._replace(where=None)
        return self

    def _check_columns(self, other: Columns) -> None:
        own = self._columns
        if own.formula and other.formula:
            own.formula.plus(other.formula)

        # Keys that came without names go by position.
        mine, theirs = ([folded(name) for name in side.by] for side in (own, other))
        is_unnamed = any(side[0] in ("key", "key0") for side in (mine, theirs))
        if own.comparable() != other.comparable() or (mine != theirs and not is_unnamed):
            raise DataError(
                f"groups of different columns cannot be added: {listing(own.x + own.y + own.by)} "
                f"and {listing(other.x + other.y + other.by)}"
            )

    def _warn_of_missing_keys(self, known: int = 0) -> None:
        is_from_file = any(key and key.from_file for key in self._sums.key_types)
        warn_of_missing_keys(self.n_without_key - known, is_from_file)

    def _saved(self) -> Saved:
        """Keys that are neither text, numbers nor times are saved as their text."""
        keys = [
            {
                "dtype": None if key.objects or key.dtype is None else key.dtype.str,
                "from_file": key.from_file,
                "as_text": True,
            }
            for key in (key or KeyType(None) for key in self._sums.key_types)
        ]
        sections = {"groups": self._sums.table.to_bytes(_stored_kinds(keys))}
        return Saved(
            self._kind,
            fields_of(self._model) | {"keys": keys},
            self._columns,
            sections,
            self._provenance.fields(False),
        )

    def _restore(self, saved: Saved, provenance: Provenance) -> None:
        keys = saved.model["keys"]
        types = [
            KeyType(
                None if key["dtype"] is None else np.dtype(checked(key["dtype"], str)),
                bool(key["from_file"]),
            )
            for key in keys
        ]
        sums = _of_bytes(saved.fitted_model(), types, _stored_kinds(keys), saved.sections["groups"])
        columns = saved.columns_for(sums.table.plan.predictors, sums.table.plan.targets)
        if len(columns.by) != len(keys) or not all(
            t.dtype is None or t.dtype.kind in "biufMmO" for t in types
        ):
            raise ValueError("its keys do not match their types")
        GroupFits.__init__(self, sums, columns, provenance)

    def __getstate__(self) -> Any:
        """A pickle can hold the keys that a file cannot."""
        objects = [key and key.objects for key in self._sums.key_types]
        return (super().__getstate__(), objects) if any(objects) else super().__getstate__()

    def __setstate__(self, state: Any) -> None:
        super().__setstate__(state[0] if isinstance(state, tuple) else state)
        if isinstance(state, tuple):
            pairs = zip(self._sums.key_types, state[1], strict=True)
            types = [
                KeyType(np.dtype(object), objects=objects) if objects else key
                for key, objects in pairs
            ]
            GroupFits.__init__(
                self, self._sums._replace(key_types=types), self._columns, self._provenance
            )

    def _key_columns(self) -> list[tuple[str, Array]]:
        return list(zip(self._columns.by, self._keys, strict=True))

    def _sections(self, max_rows: int | None = 40) -> list[Section]:
        return [*super()._sections(max_rows), list(self._provenance.remarks)]

    def to_dict(self) -> dict[str, Any]:
        keys = {
            name: c.astype(str).tolist()
            if c.dtype.kind in "Mm"
            else cells_of(c)
            if c.dtype.kind == "O"
            else c.tolist()
            for name, c in self._key_columns()
        }
        return {"keys": keys, "n_without_key": self.n_without_key, **super().to_dict()}
