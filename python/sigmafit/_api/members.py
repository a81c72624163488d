"""Formulas for groups, windows and folds, whose fits take explicit columns."""

from typing import Any

from sigmafit._base.errors import OptionError
from sigmafit._core import Missing
from sigmafit._results.contents import Contents, check_degree_beside_formula


def as_members(
    rows: Any, degree: int, intercept: bool, missing: Missing, threads: int
) -> tuple[int, bool, Contents | None]:
    """Makes a formula's rows give the columns of a model that needs none, for groups and windows.

    Returns that model's degree and intercept, and any sums that finding the levels took.
    """
    formula = rows.columns.formula
    if formula is None:
        return degree, intercept, None
    if formula.has_bar:
        raise OptionError(
            "absorbed factors and instruments are for sf.fit and sf.moments; here, add a factor "
            "with + C(name)"
        )
    check_degree_beside_formula(degree)
    contents = Contents(None, rows.columns)  # type: ignore[arg-type]
    if formula.factors:
        rows.make_rereadable()
        contents = Contents.of_rows(rows, 1, missing, threads, None)
        if not contents.sums.rows().any():
            raise rows.why_no_rows(int(contents.sums.dropped().max()))
    columns = contents.with_levels(intercept).columns
    assert columns.formula
    intercept = columns.formula.intercept
    rows.columns = (
        columns
        if formula.is_plain
        else columns._replace(x=columns.design.names[intercept:], is_dense=True)
    )
    return (
        formula.plain_degree if formula.is_plain else 1,
        intercept,
        contents if formula.factors else None,
    )
