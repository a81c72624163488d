"""What a fit says of its absorbed factors and its instruments."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

import numpy as np

from sigmafit._base.arrays import Array
from sigmafit._base.errors import OptionError

PANEL_FIGURES = (
    *("absorbed", "n_singletons", "within_r2", "endogenous", "first_stage_f", "cragg_donald"),
    *("sargan", "sargan_pvalue"),
)


def _panel_statistic(name: str, otherwise: Any, doc: str) -> property:
    def get(self: Any) -> Any:
        s = self._statistics
        return self._shaped(
            getattr(s, name) if self._columns.has_bar else np.full(len(s.n), otherwise)
        )

    return property(get, doc=doc)


class PanelResults:
    """For `Fit`."""

    __slots__ = ()
    _effects_once: Any

    n_singletons = _panel_statistic(
        "n_singletons", 0, "The rows left out for being alone in a level."
    )
    within_r2 = _panel_statistic("within_r2", np.nan, "R² of what the absorbed factors leave.")
    cragg_donald = _panel_statistic(
        "cragg_donald", np.nan, "Cragg and Donald's F of weak instruments, for classical errors."
    )
    sargan = _panel_statistic("sargan", np.nan, "With spare instruments, Sargan's chi².")
    sargan_pvalue = _panel_statistic("sargan_pvalue", np.nan, "The chance of so large a `sargan`.")

    @property
    def endogenous(self: Any) -> tuple[str, ...]:
        """The terms that have instruments."""
        design = self._columns.design if self._columns.has_bar else None
        return tuple(self.terms[t] for own in design.endogenous for t in own) if design else ()

    @property
    def first_stage_f(self: Any) -> Any:
        """For each endogenous term, Wald's F of the instruments under the fit's kind of errors."""
        s = self._statistics
        return self._shaped(s.first_stage_f if self.endogenous else np.zeros((len(s.n), 0)))

    @property
    def effects(self: Any) -> Mapping[str, tuple[Array, Array]]:
        """For each absorbed factor its sorted levels, and their effects.

        The first factor holds the constant. In each later one, the first level of each set that
        is connected through the first factor is 0.
        """
        if self._effects_once is None:
            found = {}
            if self.absorbed:
                each = self._statistics.effects(self._term_sums, self._columns.formula.absorbed)
                for name, (levels, values) in zip(self.absorbed, each, strict=True):
                    levels.flags.writeable = values.flags.writeable = False
                    found[name] = levels, self._shaped(values)
            self._effects_once = MappingProxyType(found)
        effects: Mapping[str, tuple[Array, Array]] = self._effects_once
        return effects


def check_has_leverage(formula: Any, purpose: str) -> None:
    if formula and (formula.endogenous or len(formula.absorbed) > 1):
        raise OptionError(
            f"{purpose} needs each row's leverage, which a fit with "
            f"{'instruments' if formula.endogenous else 'several absorbed factors'} does not have"
        )
