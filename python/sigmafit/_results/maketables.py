"""The plug-in protocol of the package maketables, which writes LaTeX, Word and HTML tables."""

from typing import Any

from sigmafit._base.errors import OptionError, printable

_COLUMNS = {"estimate": "b", "stderr": "se", "lower": "ci95l", "upper": "ci95u"}
_STATISTICS = {"N": "n", "rmse": "sigma"} | {
    name: name for name in ("r2", "adj_r2", "aic", "bic", "fvalue", "f_pvalue", "df_resid")
}


_ESCAPES = {ord(mark): "\\" + mark for mark in "&%$#_{}"} | {
    ord("\\"): r"\textbackslash{}",
    ord("^"): r"\textasciicircum{}",
    ord("~"): r"\textasciitilde{}",
}


def _for_latex(name: str) -> str:
    """maketables writes names into LaTeX as they are, where they could run as commands."""
    return printable(name).translate(_ESCAPES)


class Tabulated:
    """For `Fit`."""

    __slots__ = ()

    @property
    def __maketables_coef_table__(self: Any) -> Any:
        if len(self.y_names) > 1:
            raise OptionError("maketables takes fits that each have one target")
        table = self.to_frame().rename(columns=_COLUMNS)
        return table.set_axis(list(map(_for_latex, self.terms))).rename({"intercept": "Intercept"})

    @property
    def __maketables_depvar__(self: Any) -> Any:
        return _for_latex(self.y_names[0])

    @property
    def __maketables_vcov_info__(self: Any) -> dict[str, Any]:
        return {
            "vcov_type": self.vcov,
            "clustervar": _for_latex("+".join(self.cluster_names)) or None,
        }

    @property
    def __maketables_fixef_string__(self: Any) -> str | None:
        return _for_latex("+".join(self.absorbed)) or None

    def __maketables_stat__(self: Any, key: str) -> Any:
        if key == "r2_within":
            return self.within_r2 if self.absorbed else None
        return getattr(self._statistics, _STATISTICS[key])[0].item() if key in _STATISTICS else None
