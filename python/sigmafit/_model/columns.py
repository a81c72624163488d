"""The names of a model's columns and terms."""

from collections.abc import Collection, Sequence
from functools import lru_cache
from itertools import groupby
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from sigmafit._base.errors import DataError, OptionError

if TYPE_CHECKING:
    from sigmafit._core import Codes
    from sigmafit._model.design import Design
    from sigmafit._model.formula import Formula

Selector: TypeAlias = str | int


class NameOrPosition(str):
    """A column as typed on a command line: a position if it is digits and not a name."""


class Columns(NamedTuple):
    x: tuple[str, ...]
    y: tuple[str, ...]
    single: bool
    """Whether `y` was one vector, so that results have no axis for targets."""
    x_named: bool = False
    """Whether the names are the user's, as opposed to `x0, x1, ...`."""
    y_named: bool = False
    weights: str | None = None
    left_out: tuple[str, ...] = ()
    """The columns that were passed over when the predictors were not named."""
    by: tuple[str, ...] = ()
    where: str | None = None
    formula: "Formula | None" = None
    """If there is one, `x` names its variables."""
    levels: tuple[tuple[str, ...], ...] = ()
    """Of each factor, in the model's order, once it has been fitted."""
    is_dense: bool = False
    """Whether `x` names the columns of the formula's design instead."""
    yerr: bool | float = False
    """True if `weights` holds the targets' known deviations, or the one that all rows have."""

    absorbed_codes: Sequence[Sequence["Codes"]] = ()
    """Of each column of each absorbed factor, once it has been fitted."""

    @property
    def has_bar(self) -> bool:
        return self.formula is not None and self.formula.has_bar

    @property
    def cells(self) -> "Design":
        """The columns that are summed for a formula with a bar."""
        from sigmafit._model.design import design_of

        assert self.formula
        return design_of(self.formula, tuple(tuple(sorted(own)) for own in self.levels), True)

    def as_summed(self) -> "Columns":
        """For a formula with a bar, with those as `x`."""
        cells = self.cells
        x = cells.names[cells.formula.intercept :]
        return self._replace(
            x=x, levels=tuple(map(tuple, cells.levels)), is_dense=True, absorbed_codes=()
        )

    def for_new_rows(self) -> "Columns":
        if not (self.formula and self.formula.instruments):
            return self
        from dataclasses import replace

        return self._replace(formula=replace(self.formula, is_for_new_rows=True))

    @property
    def design(self) -> "Design":
        from sigmafit._model.design import design_of

        assert self.formula
        return design_of(self.formula, self.levels)

    def swapped(self) -> "Columns":
        return self._replace(x=self.y, y=self.x)

    def mismatch(self, given: "Columns") -> DataError | None:
        for name, expected, found in (("x", self.x, given.x), ("y", self.y, given.y or self.y)):
            if len(found) != len(expected):
                return DataError(
                    f"{name} must have the shape (n, {len(expected)}), for the columns "
                    f"{listing(expected)}, but has {len(found)} in each row"
                )
        return None

    def with_names_of(self, given: "Columns") -> "Columns":
        """New rows go by their names where both sides have names, and otherwise by position."""
        if not (self.x_named and given.x_named):
            return self
        return self._replace(x=given.x, y=given.y if self.y_named and given.y_named else self.y)

    def comparable(self) -> tuple[list[str], list[str]]:
        """The predictors and the targets. An unnamed vector is a matrix of one column."""
        x, y = (
            [folded(name) if named else name + "0" * (name in ("x", "y")) for name in names]
            for names, named in ((self.x, self.x_named), (self.y, self.y_named))
        )
        return x, y

    def name(self, column: int, is_weighted: bool = True) -> str:
        """The core counts the predictors, the targets, any weights and then the keys."""
        weights = self.weights or ("yerr" if self.yerr else "weights")
        return (*self.x, *self.y, *[weights] * is_weighted, *self.by)[column]

    def term(self, factors: Sequence[int]) -> str:
        """The name of a product of predictors, such as `area^2*age`."""
        powers = [(self.x[v], len(list(repeats))) for v, repeats in groupby(factors)]
        parts = [name if power == 1 else f"{name}^{power}" for name, power in powers]
        return "*".join(parts) if parts else "intercept"


NO_COLUMNS = Columns((), (), single=True)


def default_names(stem: str, shape: tuple[int, ...]) -> tuple[str, ...]:
    """Names for the columns of an array whose rows have this shape."""
    return tuple(f"{stem}{j}" for j in range(shape[0])) if shape else (stem,)


@lru_cache(maxsize=16)
def unnamed_columns(x_shape: tuple[int, ...], y_shape: tuple[int, ...]) -> Columns:
    return Columns(default_names("x", x_shape), default_names("y", y_shape), single=not y_shape)


def listing(names: Sequence[object], limit: int = 12) -> str:
    """Quoted names for a message."""
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(map(repr, names[:limit])) + more if names else "none"


def folded(name: str) -> str:
    """Names match whatever their case and outer spaces."""
    return name.strip().casefold()


def is_same_name(one: str, other: str) -> bool:
    return folded(one) == folded(other)


def find_column(wanted: Selector, names: Sequence[str], place: str, note: str = "") -> int:
    """The position of a column given by name or position. `place` says where, for messages."""
    if type(wanted) is str and names.count(wanted) == 1:
        return names.index(wanted)
    if not isinstance(wanted, str | bool) and isinstance(wanted, Integral):
        if 0 <= wanted < len(names):
            return int(wanted)
        raise DataError(f"{place} has no column {wanted}: its {len(names)} columns count from 0")
    if not isinstance(wanted, str):
        raise _not_a_selector(wanted)
    plain = folded(wanted)
    found = [j for j, name in enumerate(names) if name == wanted] or [
        j for j, name in enumerate(names) if is_same_name(name, wanted)
    ]
    if len(found) == 1:
        return found[0]
    if found:
        raise DataError(f"{place} has {len(found)} columns that match {wanted!r}, at {found}")
    if isinstance(wanted, NameOrPosition) and wanted.isdecimal() and int(wanted) < len(names):
        return int(wanted)
    from difflib import get_close_matches

    by_plain = {folded(name): name for name in names}
    near = [by_plain[match] for match in get_close_matches(plain, by_plain)]
    near += [name for key, name in by_plain.items() if plain in key and name not in near]
    hint = f"did you mean {listing(near, 4)}?" if near else f"it has {listing(names)}"
    if any(sign in wanted and sign not in "".join(names) for sign in "+*/:(^"):
        hint = f"a name is needed here, not an expression, and it has {listing(names)}"
    raise DataError(f"{place} has no column {wanted!r}; {note and note + ', and '}{hint}")


def is_formula(x: object, y: object) -> bool:
    return y is None and isinstance(x, str) and "~" in x


def is_selector(wanted: object) -> bool:
    return isinstance(wanted, str) or (type(wanted) is not list and isinstance(wanted, Integral))


def selectors(wanted: Any) -> list[Selector]:
    """One name or position, or several, as a list."""
    if is_selector(wanted):
        return [wanted]
    # Past this many, they are values that were passed along with data=.
    if not isinstance(wanted, Collection) or len(wanted) > 10**6:
        raise _not_a_selector(wanted)
    return list(wanted)


def _not_a_selector(wanted: object) -> OptionError:
    return OptionError(f"a column is given by name or position, not as {type(wanted).__name__}")
