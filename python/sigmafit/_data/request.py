"""The arguments of a call that name or hold its columns."""

from collections.abc import Sequence
from numbers import Real
from typing import Any, NamedTuple

from sigmafit._base.errors import OptionError
from sigmafit._model.columns import Columns, Selector, selectors


class Request(NamedTuple):
    """The columns as the caller gave them: values, or with `data` names and positions."""

    x: Any = None
    y: Any = None
    weights: Any = None
    by: Any = None
    needs_target: bool = True
    keep: Sequence[Selector] = ()
    where: Any = None
    may_look_ahead: bool = True
    """Whether a row's result may depend on later rows."""
    yerr: bool | float = False
    """As in `Columns`."""
    absorb: Any = None
    on: Any = None
    """The rows' times, which become the last key."""
    by_name: str = "key"
    """What to call `by`, where its values have no name."""

    def with_yerr(self, yerr: Any) -> "Request":
        """A number is never a column's position here."""
        if yerr is None:
            return self
        if self.weights is not None:
            raise OptionError(
                "yerr= sets the weights to 1 / yerr**2, so it does not go with weights="
            )
        if not isinstance(yerr, Real):
            return self._replace(weights=yerr, yerr=True)
        if not 1e-150 <= float(yerr) <= 1e150:
            raise OptionError(f"yerr must be positive (from 1e-150 to 1e150), not {yerr!r}")
        return self._replace(yerr=float(yerr))

    def weighted_like(self, fitted: Columns, has_data: bool) -> "Request":
        """Finds the weights again, unless it has its own."""
        if self.weights is not None or self.yerr:
            return self
        weights = fitted.weights if has_data else None
        return self._replace(
            weights=weights, yerr=fitted.yerr if weights or fitted.yerr is not True else False
        )

    @property
    def given(self) -> list[Selector]:
        parts = *self[:4], self.on, self.keep or None
        return [s for part in parts if part is not None for s in selectors(part)]

    @property
    def key_values(self) -> list[Any]:
        return self.groups + [self.on] * (self.on is not None)

    @property
    def key_stems(self) -> list[str]:
        """What to call those that have no name."""
        groups = self.groups
        is_alone = len(groups) == 1 and groups[0] is self.by
        stems = [self.by_name + str(j) * (not is_alone) for j in range(len(groups))]
        return stems + ["on"] * (self.on is not None)

    @property
    def groups(self) -> list[Any]:
        """Without `data`, `by` is one column or a list of them."""
        by = self.by
        is_several = (
            isinstance(by, list | tuple)
            and len(by) > 0
            and (
                isinstance(by[0], list | tuple)
                or (hasattr(by[0], "__len__") and not isinstance(by[0], str | bytes))
            )
        )
        return [] if by is None else list(by) if is_several else [by]
