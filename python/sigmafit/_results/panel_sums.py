"""The sums of a formula with absorbed factors or instruments.

They are taken of explicit columns, with every level of any other factor. So they add by label, and
a model picks those that its coding wants.
"""

from collections.abc import Container
from dataclasses import replace
from typing import Any

import numpy as np

from sigmafit import _core
from sigmafit._base.arrays import Array
from sigmafit._base.errors import DataError, InferenceWarning, OptionError, warn
from sigmafit._base.progress import Progress
from sigmafit._base.settings import thread_limit
from sigmafit._core import Model, PanelSums
from sigmafit._data.faults import explained
from sigmafit._model.columns import Columns, listing
from sigmafit._model.design import Design, ordered_levels
from sigmafit._model.expressions import unquoted
from sigmafit._model.syntax import name_of_term


def _laid_out(
    sums: PanelSums, old: Design, new: Design, targets: list[int], zeros: Container[int] = ()
) -> PanelSums:
    """A column of a level that the sums have not seen is 0, as are those at `zeros`."""
    places = {key: place for place, key in enumerate(old.keys)}
    chosen = [
        _core.ZEROS if j in zeros else places.get(key, _core.ZEROS)
        for j, key in enumerate(new.keys)
    ]
    is_same = chosen == list(range(len(old.keys))) and targets == _all_targets(sums)
    return sums if is_same else sums.select(chosen, targets)


def _all_targets(sums: PanelSums) -> list[int]:
    return list(range(sums.moments.targets))


def added(
    sums: PanelSums, columns: Columns, others: PanelSums, theirs: Columns
) -> tuple[PanelSums, Columns]:
    """`columns` has the formula of both."""
    levels = tuple((*{*a, *b},) for a, b in zip(columns.levels, theirs.levels, strict=True))
    both = columns._replace(levels=levels).as_summed()
    first, second = (
        _laid_out(own, columns._replace(levels=old).cells, both.cells, _all_targets(own))
        for own, old in ((sums, columns.levels), (others, theirs.levels))
    )
    return first.plus(second, thread_limit(None)), both


def part_of(sums: PanelSums, columns: Columns, text: str) -> tuple[PanelSums, Columns]:
    """The sums of another model, and no others."""
    formula = columns.formula
    assert formula
    part = formula.part(text)
    levels = dict(zip((f.subject for f in formula.factors), columns.levels, strict=True))
    chosen = columns._replace(
        formula=part,
        levels=tuple(levels[factor.subject] for factor in part.factors),
        y=tuple(map(unquoted, part.targets)),
        single=len(part.targets) == 1 and (columns.single or len(columns.y) > 1),
    )
    return _served(sums, columns, chosen, list(map(formula.targets.index, part.targets)))


def without_intercept(sums: PanelSums, columns: Columns) -> tuple[PanelSums, Columns]:
    assert columns.formula
    chosen = columns._replace(formula=replace(columns.formula, intercept=False))
    return _served(sums, columns, chosen, _all_targets(sums))


def _served(
    sums: PanelSums, columns: Columns, chosen: Columns, targets: list[int]
) -> tuple[PanelSums, Columns]:
    if not {*chosen.cells.keys} <= {*columns.cells.keys}:
        raise OptionError(
            f"these sums lack columns that {chosen.cells.formula.text} needs; take them with that "
            "formula"
        )
    return _laid_out(sums, columns.cells, chosen.cells, targets), chosen.as_summed()


def solved(
    sums: PanelSums, columns: Columns, model: Model, threads: int, progress: bool | None
) -> tuple[_core.Solution, Array, bool, Columns]:
    """With the columns of the model."""
    formula, summed = columns.formula, columns.cells
    assert formula
    if formula.endogenous and model.ridge:
        raise OptionError("ridge does not go with instruments")
    levels = tuple(map(ordered_levels, columns.levels, formula.factors))
    columns = columns._replace(levels=levels)
    design = columns.design
    columns = columns._replace(x=design.names[formula.intercept :], absorbed_codes=sums.codes)
    endogenous = sum(map(len, design.endogenous))
    with Progress(progress if formula.absorbed else False, 100, "%") as bar, explained(columns):

        def solve(zeros: Container[int]) -> tuple[_core.Solution, Array, bool]:
            return _core.solve_panel(
                _laid_out(sums, summed, design, _all_targets(sums), zeros),
                endogenous,
                len(design.keys) - len(columns.x),
                Model(1, formula.intercept, model.ridge),
                columns.single,
                threads,
                bar.watcher(),
            )

        solution, params, noteworthy = solve(())
        if formula.absorbed and (bases := _spare_bases(design, np.atleast_2d(params))):
            other = solve(bases)
            if np.array_equal(*(np.isnan(own).sum(axis=-1) for own in (params, other[1]))):
                solution, params, noteworthy = other
        bar.advance(100)
    targets = _core.panel_targets(solution)
    rows = solution.moments.rows()
    if not rows.any():
        raise DataError(
            f"all {max(t.singletons for t in targets):,} usable rows are singletons: each is alone "
            f"in a level of {listing(formula.absorbed_names)}, or is once others are left out, so "
            "the effects fit them exactly"
        )
    if (
        len(formula.absorbed) > 2
        and (solution.outcomes()[:, _core.OUTCOME_PLACES["rank"]] >= rows)[rows > 0].any()
    ):
        warn(
            "the absorbed factors have as many levels as there are rows, so there are no errors; "
            "leave out any factor that the others imply",
            InferenceWarning,
        )
    for k in np.flatnonzero(rows).tolist() if formula.endogenous else ():
        _check_instruments(solution, k, targets[k].identification, design, endogenous)
    return solution, params, noteworthy, columns


def _spare_bases(design: Design, params: Array) -> set[int]:
    """In `C(year, base=2003):treated`, every year has a column, and the effects may make one spare.
    That should be the base's, and not the last."""
    bases = set()
    for part, stretch in design.stretches():
        for place, (f, omits) in enumerate(part.factors):
            if omits or design.formula.factors[f].base is None:
                continue
            cells = enumerate(design.cells_of(part), stretch.start)
            own = [j for j, cell in cells if cell[place] == 0]
            if np.isnan(params[:, stretch]).any() and not np.isnan(params[:, own]).all():
                bases.update(own)
    return bases


def _check_instruments(
    solution: _core.Solution, k: int, found: _core.Identification, design: Design, count: int
) -> None:
    formula = design.formula
    first_stage: Any = _core.first_stage(solution)
    spreads = first_stage[0].moments.spread()[k * count, :-1]
    is_flat = (spreads[len(spreads) - sum(design.instrument_widths) :] == 0).tolist()
    varies: dict[str, bool] = {}
    for part, width in zip(design.instrument_parts, design.instrument_widths, strict=True):
        name = name_of_term(part.term)
        varies[name] = varies.get(name, False) or not all(is_flat[:width])
        is_flat = is_flat[width:]
    if formula.absorbed and (explained_ := [name for name in varies if not varies[name]]):
        raise DataError(
            f"the effects of {listing(formula.absorbed_names)} explain the instrument "
            f"{listing(explained_)}, so nothing is left of it"
        )
    names = listing([name_of_term(term) for term in formula.terms[: formula.endogenous]])
    if found.instruments < found.endogenous:
        raise DataError(
            f"too few instruments: {names} needs {found.endogenous}, and beside the other terms "
            f"they have a rank of {found.instruments}"
        )
    if found.identified < found.endogenous:
        raise DataError(
            f"the instruments do not identify {names}: the first stage's fitted values are "
            "collinear with each other or with the other terms"
        )
