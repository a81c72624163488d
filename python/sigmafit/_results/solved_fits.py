"""Many fits that keep their results and not their sums."""

from typing import Any

import numpy as np

from sigmafit import _core
from sigmafit._results.fits import Fits
from sigmafit._results.format import Saved, fields_of
from sigmafit._results.saved import Provenance, Saveable


class SolvedFits(Fits, Saveable):
    """They pickle in the format of saved files, with pandas' index beside that.

    `Fits` comes first, so that its `save`, which refuses, is the one that they have.
    """

    def _saved(self) -> Saved:
        types = [[quantity.value, roundoff] for quantity, roundoff in self._plan.types]
        return Saved(
            self._kind,
            fields_of(self._model) | {"types": types},
            self._columns,
            {"results": self._results.tobytes()},
            self._provenance.fields(False),
        )

    def _restore(self, saved: Saved, provenance: Provenance) -> None:
        types = [(_core.Quantity(code), float(roundoff)) for code, roundoff in saved.model["types"]]
        assert saved.columns
        plan = _core.MemberPlan(types, len(saved.columns.x), saved.fitted_model())
        columns = saved.columns_for(plan.predictors, plan.targets)
        results = np.frombuffer(saved.sections["results"]).copy()
        none = np.zeros(plan.targets)
        results = results.reshape(-1, plan.targets, plan.result_size)
        Fits.__init__(self, plan, results, (none, none, 0, False), columns, None, provenance)

    def __getstate__(self) -> Any:
        return super().__getstate__(), self._index

    def __setstate__(self, state: Any) -> None:
        super().__setstate__(state[0])
        self._index = state[1]
