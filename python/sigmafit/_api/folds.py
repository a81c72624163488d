"""Deals the rows to folds, and takes the sums of each in one pass."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from itertools import accumulate
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from sigmafit import _core
from sigmafit._api.members import as_members
from sigmafit._base.errors import DataError, OptionError
from sigmafit._base.options import MAX_FOLDS, whole_number
from sigmafit._core import FEW_FOLDS, Missing, Model, TermSums
from sigmafit._data.faults import explained, no_rows, warn_of_dropped, warn_of_missing_keys
from sigmafit._data.keys import KeyType, sorted_keys
from sigmafit._data.request import Request
from sigmafit._model.columns import listing
from sigmafit._results.contents import Contents

_TRUTHS = {"0": False, "false": False, "no": False, "1": True, "true": True, "yes": True}
_WIDE = 16


@dataclass(frozen=True)
class Forward:
    """For `folds=`: validates each of so many last stretches of rows on all rows before it."""

    __module__ = "sigmafit"
    folds: int = 5

    def __post_init__(self) -> None:
        whole_number(self.folds, "the folds of Forward", 2, MAX_FOLDS - 1)


def _plus(one: Any, other: Any) -> Any:
    return one.plus(other)


def _moments(sums: Any) -> _core.Moments:
    moments: _core.Moments = sums.moments if isinstance(sums, TermSums) else sums
    return moments


def each_against_the_rest(
    folds: list[Any], plus: Callable[[Any, Any], Any] = _plus
) -> list[tuple[Any, Any]]:
    """The rest is a prefix plus a suffix. Subtracting a fold from the total would lose digits."""
    before = list(accumulate(folds[:-1], plus))
    after = list(accumulate(folds[:0:-1], plus))[::-1]
    rests = [after[0], *map(plus, before, after[1:]), before[-1]]
    return list(zip(rests, folds, strict=True))


def _held_out(keys: list[Any], parts: list[Any]) -> tuple[Any, Any]:
    truths = [_TRUTHS.get(str(key).lower()) for key in keys]
    if None in truths:
        raise DataError(f"holdout must be true or false in each row, but holds {listing(keys, 5)}")
    sides = [
        [part for part, truth in zip(parts, truths, strict=True) if truth is side]
        for side in (False, True)
    ]
    if not all(any(_moments(part).rows().all() for part in side) for side in sides):
        raise DataError("the holdout must leave usable rows both to train on and to validate on")
    return reduce(_plus, sides[0]), reduce(_plus, sides[1])


class Folds(NamedTuple):
    contents: Contents
    """Of all rows."""
    pairs: list[tuple[Any, Any]]
    """The sums to train on, and those held out."""
    scheme: str


class Split(NamedTuple):
    """What `folds`, `holdout` and `seed` ask for."""

    parts: int
    """How many there are, unless they have labels."""
    holdout: float | bool = False
    """A share, or True for labels."""
    seed: int = 0
    labels: Any = None
    is_forward: bool = False

    @classmethod
    def of(cls, folds: Any, holdout: Any, seed: Any) -> "Split":
        seed = whole_number(seed, "seed", 0, 2**63)
        if holdout is None and isinstance(folds, Forward):
            return cls(folds.folds + 1, is_forward=True)
        if holdout is None and (folds is None or isinstance(folds, Real)):
            return cls(whole_number(folds, "folds", 2, MAX_FOLDS), seed=seed)
        if hasattr(folds, "get_n_splits") or len(Request(by=folds).key_values) > 1:
            raise OptionError(
                "folds must be a number, sf.Forward(k), a column's name or an array with a label "
                "for each row"
            )
        if holdout is None:
            return cls(0, labels=folds)
        if not (folds is None or isinstance(folds, Integral)):
            raise OptionError("give either labels for folds or a holdout, not both")
        if not isinstance(holdout, Real):
            return cls(0, True, labels=holdout)
        if not 0 < float(holdout) < 1:
            raise OptionError(
                f"holdout must be a share between 0 and 1, or booleans, not {holdout!r}"
            )
        return cls(2, float(holdout), seed)

    def with_labels(self, request: Request) -> Request:
        return request._replace(by=self.labels, by_name="holdout" if self.holdout else "folds")

    def prepare(
        self, rows: Any, intercept: bool, missing: Missing, threads: int
    ) -> tuple[int | None, bool, Contents | None]:
        """Returns as `as_members` does, with no degree where there is no formula."""
        if len(rows.columns.by) > 1:
            raise OptionError("folds or holdout must be one array, or with data= one column's name")
        found: tuple[int | None, bool, Contents | None] = None, intercept, None
        if self._tallies(rows):
            found = 1, intercept and rows.columns.formula.intercept, None
        elif rows.columns.formula:
            found = as_members(rows, 1, intercept, missing, threads)
        if self.parts:
            rows.keep_rejected_rows()
        return found

    def _tallies(self, rows: Any) -> bool:
        formula = rows.columns.formula
        return bool(
            0 < self.parts <= FEW_FOLDS and formula and not (formula.is_plain or formula.has_bar)
        )

    def _dealer(self, rows: Any, threads: int, progress: bool | None) -> _core.RowSplit | None:
        if not self.is_forward:
            dealt = 0 if self.holdout else self.parts, float(self.holdout), self.seed
            return _core.RowSplit(*dealt) if self.parts else None
        rows.make_rereadable()
        split: _core.RowSplit = rows.run(
            partial(_core.split_in_stretches, count=self.parts), threads, progress
        )
        self._check_rows(split.rows_seen)
        return split

    def _check_rows(self, count: int) -> None:
        if count < self.parts and not self.holdout:
            folds = self.parts - self.is_forward
            raise DataError(
                f"{folds:,} folds need {'more' if self.is_forward else 'at least as many'} rows, "
                f"and there are {count:,}"
            )

    def _parts(
        self, rows: Any, degree: int, missing: Missing, threads: int, progress: bool | None
    ) -> tuple[list[Any], list[Any]]:
        """The keys, and their sums."""
        split = self._dealer(rows, threads, progress)
        is_wide = degree == 1 and len(rows.columns.x) >= _WIDE
        if split and self.parts <= FEW_FOLDS and (is_wide or self._tallies(rows)):
            if self._tallies(rows):
                parts = rows.term_folds(split, missing, threads, progress)
            else:
                parts = rows.run(
                    partial(_core.accumulate_folds, split=split, missing=missing), threads, progress
                )
            counts = (_moments(part).rows()[0] + _moments(part).dropped()[0] for part in parts)
            self._check_rows(sum(counts) + rows.n_filtered or self.parts)
            return list(range(self.parts)), parts
        table = _core.GroupTable(Model(degree, True, 0.0), 1, MAX_FOLDS)
        rows.run(
            partial(_core.add_groups, table=table, missing=missing, split=split), threads, progress
        )
        with explained(rows.columns):
            table.finish(threads)
        self._check_rows(table.rows_seen)
        if not self.holdout and not 2 <= len(table) <= MAX_FOLDS:
            raise DataError(
                f"folds need from 2 to {MAX_FOLDS:,} distinct labels, not {len(table):,}"
            )
        key_type = KeyType(np.dtype("i8")) if split else rows.key_types[0]
        warn_of_missing_keys(table.rows_without_key, bool(key_type and key_type.from_file))
        keys, order = sorted_keys(table, [key_type])
        return keys[0].tolist(), [table.moments_of(group) for group in order]

    def sums(
        self,
        rows: Any,
        degree: int,
        whole: Contents | None,
        missing: Missing,
        threads: int,
        progress: bool | None,
    ) -> Folds:
        """After `prepare`, which gives `whole`."""
        keys, parts = self._parts(rows, degree, missing, threads, progress)
        if self.is_forward:
            pairs = list(zip(accumulate(parts[:-1], _plus), parts[1:], strict=True))
            # A lag or a moving mean leaves the first rows empty, with nothing to train on.
            pairs = [pair for pair in pairs[:-1] if _moments(pair[0]).rows().all()] + pairs[-1:]
        else:
            pairs = [_held_out(keys, parts)] if self.holdout else each_against_the_rest(parts)
        columns, total = rows.columns, _plus(*pairs[-1])
        moments = _moments(total)
        if not moments.rows().all():
            k = int(moments.rows().argmin())
            raise no_rows(moments.dropped()[k], f" for {columns.y[k]!r}" * (len(columns.y) > 1))
        for counts in (_moments(training).rows() for training, _ in pairs):
            if not counts.all():
                place = "in the last stretch" if self.is_forward else "in one fold"
                raise DataError(
                    f"all usable rows for {columns.y[int(counts.argmin())]!r} are {place}"
                )
        warn_of_dropped(moments.rows(), moments.dropped(), columns)

        if columns.formula and not columns.is_dense and total is moments:
            total = TermSums(moments, b"")
        contents = whole or Contents(moments, columns, None if total is moments else total)
        how = (
            f"given by {listing(columns.by)}" if not self.parts else f"dealt with seed {self.seed}"
        )
        if self.holdout:
            scheme = f"a holdout of {_moments(pairs[0][1]).rows().max():,} rows {how}"
        elif self.is_forward:
            scheme = f"{len(pairs):,} stretches of rows, each validated on those before it"
        else:
            scheme = f"{len(parts):,} folds {how}"
        return Folds(contents._replace(columns=contents.columns._replace(by=())), pairs, scheme)
