"""Correlations with their names."""

from dataclasses import dataclass
from typing import Any

from sigmafit._base.arrays import Array, plain
from sigmafit._report.tables import Reported, Section


@dataclass(frozen=True, eq=False)
class Correlations(Reported):
    """Pearson's r between each pair of `columns`, over `n` rows."""

    __module__ = "sigmafit"
    columns: tuple[str, ...]
    n: int
    corr: Array

    def _sections(self) -> list[Section]:
        rows = [
            [name, *(f"{r:.4f}" for r in row)]
            for name, row in zip(self.columns, self.corr, strict=True)
        ]
        return [[f"Pearson correlations over {self.n:,} rows"], [["", *self.columns], *rows]]

    def to_dict(self) -> dict[str, Any]:
        """The attributes as plain values, ready for JSON."""
        return {name: plain(value) for name, value in vars(self).items()}
