"""What pickles and saved files hold. Their bytes are the business of `_format`."""

import os
from typing import Any, ClassVar, NamedTuple

from sigmafit import _core
from sigmafit._base.options import Model, checked_model
from sigmafit._model.columns import Columns


class Saved(NamedTuple):
    """Its methods raise ValueError, KeyError or TypeError where the parts do not fit together."""

    kind: str
    model: dict[str, Any]
    columns: Columns | None
    payload: bytes

    def fitted_model(self) -> Model:
        model = self.model
        return checked_model(model["degree"], model["intercept"], model["ridge"], 1)

    def columns_for(self, predictors: int, targets: int) -> Columns:
        columns = self.columns
        if (
            columns is None
            or (predictors, targets) != (len(columns.x), len(columns.y))
            or (columns.single and targets > 1)
        ):
            raise ValueError("its names do not match its sums")
        return columns

    def sums(self) -> tuple[_core.Moments, Columns]:
        sums = _core.Moments.from_bytes(self.payload)
        if self.model["degree"] > sums.degree:
            raise ValueError("its degree is above that of its sums")
        return sums, self.columns_for(sums.predictors, sums.targets)


class Saveable:
    __slots__ = ()
    _kind: ClassVar[str]

    def _saved(self) -> Saved:
        raise NotImplementedError

    def _restore(self, saved: Saved) -> None:
        """Takes the place of `__init__`."""
        raise NotImplementedError

    def save(self, path: "str | os.PathLike[str]") -> None:
        """Write a `.sigmafit` file, whole or not at all. `sigmafit.load` reads it.

        It replaces no file of another kind.
        """
        from sigmafit._results.storage import write_saved

        write_saved(path, self.__getstate__())

    def __getstate__(self) -> bytes:
        from sigmafit._results.format import encode

        return encode(self._saved())

    def __setstate__(self, state: bytes) -> None:
        from sigmafit._results.format import decode, validating

        saved = decode(state)
        with validating():
            if saved.kind != self._kind:
                raise ValueError(f"it holds {saved.kind!r}, not {self._kind!r}")
            self._restore(saved)
