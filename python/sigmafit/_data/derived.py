"""Rows that pass through a filter, and whose columns a formula may derive."""

import ast
import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import chain, starmap
from typing import Any, NamedTuple

import numpy as np

from sigmafit import _core
from sigmafit._base.arrays import Array
from sigmafit._base.errors import DataError
from sigmafit._core import Missing, Operation
from sigmafit._data.faults import Undefined, no_rows
from sigmafit._data.keys import KeyType, text_of
from sigmafit._data.recipe import Recipe
from sigmafit._data.rows import Rows
from sigmafit._data.table import Result, Work
from sigmafit._model.columns import Columns, listing
from sigmafit._model.compiler import program_of
from sigmafit._model.design import share_of_numbers, too_many_levels
from sigmafit._model.expressions import parse_expression, unquoted
from sigmafit._model.formula import Factor, Formula, Shape
from sigmafit._model.syntax import name_of_term


class _Findings(NamedTuple):
    """What a pass learns besides its result."""

    n_filtered: int = 0
    factors: tuple[Factor, ...] = ()

    def plus(self, other: "_Findings") -> "_Findings":
        return _Findings(
            self.n_filtered + other.n_filtered, tuple(map(Factor.plus, self.factors, other.factors))
        )


class Derivation(NamedTuple):
    """All that a pass needs besides its rows. It pickles."""

    recipe: Recipe
    columns: Columns
    """Without levels, a pass finds them."""
    keeps_rows: bool = False
    has_all_cells: bool = False
    """Whether a dense design has the columns that are summed for a formula with a bar."""


class DerivedRows(Rows):
    def __init__(self, base: Rows, derivation: Derivation, mask: Array | None = None) -> None:
        self._base, self.derivation, self._mask = base, derivation, mask
        self.is_vector = base.is_vector
        self._codes: list[_core.Codes] = []
        self._absorbed_codes: Sequence[Sequence[_core.Codes]] = ()
        self._findings = _Findings()

    @property
    def columns(self) -> Columns:
        return self.derivation.columns

    @columns.setter
    def columns(self, columns: Columns) -> None:
        self.derivation = self.derivation._replace(columns=columns)

    @property
    def table(self) -> Any:  # type: ignore[override]
        return self._base.table

    @property
    def key_types(self) -> Sequence[KeyType | None]:
        return self._base.key_types[len(self.derivation.recipe.keys) :]

    @property
    def kept_names(self) -> list[str]:
        return self._base.kept_names

    @property
    def n_filtered(self) -> int:
        return self._findings.n_filtered

    def keep_rejected_rows(self) -> None:
        self.derivation = self.derivation._replace(keeps_rows=True)

    def make_rereadable(self) -> None:
        self._base.make_rereadable()

    @property
    def filter_key(self) -> str:
        from hashlib import blake2b

        if self._mask is not None:
            return "mask " + blake2b(self._mask.tobytes(), digest_size=8).hexdigest()
        return ast.unparse(parse_expression(self.columns.where)) if self.columns.where else ""

    def swap(self) -> None:
        recipe = self.derivation.recipe
        recipe = recipe._replace(variables=recipe.targets, targets=recipe.variables)
        self.derivation = self.derivation._replace(recipe=recipe, columns=self.columns.swapped())

    def order_keys_as(self, names: Sequence[str]) -> None:
        self._base.order_keys_as([*self.derivation.recipe.keys, *names])
        self.columns = self.columns._replace(
            by=self._base.columns.by[len(self.derivation.recipe.keys) :]
        )

    def why_no_rows(self, dropped: int) -> DataError:
        if self.n_filtered and not dropped:
            return DataError(f"no usable rows: where= rejects all {self.n_filtered:,}")
        return no_rows(dropped) if self.n_filtered else self._base.why_no_rows(dropped)

    def _outputs(self, program: _core.Program) -> tuple[list[int], list[str]]:
        """The predictors, and their names."""
        recipe, columns, _, has_all_cells = self.derivation
        formula = columns.formula
        if formula is None:
            return list(recipe.variables), list(columns.x)
        self._codes = [
            _core.Codes([label.encode(errors="surrogateescape") for label in labels], math.nan)
            for labels in columns.levels
        ]
        self._codes = self._codes or [_core.Codes() for _ in recipe.factors]
        codes = [
            program.code(*coded, own) if factor.text in formula.used else coded[1]
            for factor, coded, own in zip(formula.factors, recipe.factors, self._codes, strict=True)
        ]
        self._absorbed_codes = columns.absorbed_codes or [
            [_core.Codes() for _ in own] for own in formula.absorbed
        ]
        absorbed = [
            program.code(*coded, own)
            for coded, own in zip(recipe.absorbed, chain(*self._absorbed_codes), strict=True)
        ]
        labels = [factor.text for factor in formula.all_factors]
        if not columns.is_dense:
            names = [variable.name for variable in formula.variable_places]
            split = len(codes)
            return [*recipe.variables, *absorbed, *codes], names + labels[split:] + labels[:split]
        design, outputs = columns.cells if has_all_cells else columns.design, []
        dummies: dict[tuple[int, int], int] = {}
        names = list(design.names[formula.intercept :])
        for part, width in zip(design.instrument_parts, design.instrument_widths, strict=True):
            names += [name_of_term(part.term)] * width
        for part in design.parts + design.instrument_parts:
            for cell in design.cells_of(part):
                factors = [recipe.variables[v] for v in part.variables]
                for (f, _), level in zip(part.factors, cell, strict=True):
                    if (f, level) not in dummies:
                        dummies[f, level] = program.operate(
                            Operation.EQUAL, codes[f], program.constant(level, 0), False
                        )
                    factors.append(dummies[f, level])
                is_exact = bool(part.variables)
                outputs.append(
                    reduce(
                        lambda a, b: program.operate(Operation.MULTIPLY, a, b, is_exact), factors
                    )
                )
        return outputs + absorbed, names + labels[len(codes) :]

    def run(self, work: Work[Result], threads: int, progress: bool | None) -> Result:
        recipe, columns, keeps_rows, _ = self.derivation
        program, mask = program_of(recipe.steps), self._mask
        predictors, names = self._outputs(program)
        counts = []

        def derived_work(source: Any, threads: int, watcher: Any) -> Result:
            source = _core.ArraySource(source) if isinstance(source, tuple) else source
            outputs = [*predictors, *recipe.targets]
            stage = _core.Derived(
                source,
                program,
                outputs,
                len(predictors),
                recipe.condition,
                mask,
                keeps_rows,
                len(recipe.keys),
                float(columns.yerr) or None,
            )
            try:
                result = work(stage.source, threads, watcher)
            except _core.Fault as fault:
                if isinstance(cause := fault.args[0], _core.TooManyLevels):
                    raise self._too_many_levels(cause.factors) from None
                raise
            counts.extend([stage.rows_seen, stage.rows_rejected])
            return result

        try:
            result = self._base.run(derived_work, threads, progress)
        except Undefined as error:
            name = [*names, *columns.y[: len(recipe.targets)], "the condition"][error.expression]
            remedy = (
                "where= can leave such rows out"
                if recipe.targets
                else "leave such rows out, or make their values missing"
            )
            raise DataError(f"{error}: {name} is undefined or infinite there; {remedy}") from None
        if mask is not None and counts[0] != len(mask):
            raise DataError(
                f"where= has {len(mask):,} values, and the data has "
                f"{'more' if counts[0] > len(mask) else f'{counts[0]:,}'} rows"
            )
        self._findings = _Findings(counts[1], tuple(self._found_factors()))
        return result

    def _found_factors(self) -> list[Factor]:
        formula, wanted = self.columns.formula, self._base.wanted
        factors, recipe = list(formula.all_factors if formula else ()), self.derivation.recipe
        for f, (is_key, key) in enumerate(recipe.factors + recipe.absorbed):
            key_type = self._base.key_types[key] if is_key else None
            kind = key_type.dtype.kind if key_type and key_type.dtype is not None else ""
            if (
                is_key
                and self.table.is_text
                and self.table.types_of([wanted.keys[key]])[0].is_truth
            ):
                kind = "b"
            is_absorbed = f >= len(recipe.factors)
            is_text = is_absorbed and key_type and key_type.kind == "U" and not key_type.from_file
            found = Factor(factors[f].text, "U" if is_text else kind * (kind in ("M", "m", "b")))
            orders = (wanted.orders or {}).get(key, ()) if is_key and not is_absorbed else ()
            factors[f] = (
                reduce(Factor.plus, (found._replace(order=order) for order in orders), found)
                if key_type
                else factors[f]
            )
        return factors

    def _too_many_levels(self, places: list[int]) -> DataError:
        formula = self.columns.formula
        assert formula
        for f in places:
            self.check_is_text(
                formula.factors[f], list(map(text_of, self._codes[f].labels()[:1000]))
            )
        return too_many_levels([formula.factors[f] for f in places])

    def check_is_text(self, factor: Factor, labels: Sequence[str]) -> None:
        """One stray cell must not turn prices into levels."""
        name = unquoted(factor.text)
        is_bare = not factor.text.endswith(")") and name in self.table.names
        if (
            is_bare
            and not self.table.is_category(self.table.names.index(name))
            and share_of_numbers(labels) > 0.5
        ):
            odd = [label for label in labels if not share_of_numbers([label])]
            raise DataError(
                f"column {name!r} holds text that is mostly "
                f"numbers{f', beside {listing(odd, 3)}' * bool(odd)}; convert it to numbers "
                f"(I({factor.text}) reads a file's cells as such), or write C({factor.text}) if "
                "they are labels"
            )

    def total(
        self,
        summarize: Callable[[Rows, int, bool | None], Result],
        add: Callable[[list[Result]], Result],
        threads: int,
        progress: bool | None,
    ) -> Result:
        if self._mask is not None or type(self._base) is Rows:
            return summarize(self, threads, progress)
        each = partial(_of_partition, self.derivation, summarize)
        result: Result
        result, self._findings = self._base.total(each, partial(_added, add), threads, progress)
        return result

    def term_sums(self, missing: Missing, threads: int, progress: bool | None) -> _core.TermSums:
        """Those of the formula, whose factors then hold what was learnt of them."""
        formula = self.columns.formula
        assert formula
        if degree := formula.plain_degree:
            return _core.TermSums(self.moments(degree, missing, threads, progress), b"")
        return self._tallied(formula.shapes, missing, threads, progress)

    def _tallied(
        self, shapes: list[Shape], missing: Missing, threads: int, progress: bool | None
    ) -> _core.TermSums:
        sums: _core.TermSums = self.total(
            partial(_tallied, shapes, missing), _tallies_added, threads, progress
        )
        self._check_levels([sums])
        return sums

    def _check_levels(self, parts: list[_core.TermSums]) -> None:
        for f, factor in enumerate(self._keep_findings().factors):
            labels = dict.fromkeys(label for part in parts for label in part.labels(f))
            self.check_is_text(factor, list(map(text_of, labels)))

    def term_folds(
        self, split: _core.RowSplit, missing: Missing, threads: int, progress: bool | None
    ) -> list[_core.TermSums]:
        """As `term_sums`, for each of a few folds."""
        assert self.columns.formula
        terms = list(starmap(_core.TermShape, self.columns.formula.shapes))

        def work(source: _core.Source, threads: int, watcher: Any) -> list[_core.TermSums]:
            return _core.accumulate_term_folds(
                source, threads, watcher, split, terms, self._codes, missing
            )

        parts = self.run(work, threads, progress)
        self._check_levels(parts)
        return parts

    def _keep_findings(self) -> Formula:
        assert self.columns.formula
        formula = self.columns.formula.with_all_factors(self._findings.factors)
        self.columns = self.columns._replace(formula=formula)
        return formula

    def panel_sums(self, missing: Missing, threads: int, progress: bool | None) -> _core.PanelSums:
        """Those of a formula with a bar. Factors among its terms take a pass for their levels."""
        self.columns = self.columns._replace(levels=(), is_dense=False)
        assert self.columns.formula
        if count := len(self.columns.formula.factors):
            self.make_rereadable()
            found = self._tallied([((), (f,)) for f in range(count)], missing, threads, progress)
            levels = tuple(tuple(map(text_of, found.labels(f))) for f in range(count))
            # Without usable rows, any level will do.
            self.columns = self.columns._replace(levels=tuple(own or ("",) for own in levels))
        self.derivation = self.derivation._replace(
            columns=self.columns.as_summed(), has_all_cells=True
        )
        sums: _core.PanelSums = self.total(
            partial(_panel_sums, missing), _panels_added, threads, progress
        )
        self.derivation = self.derivation._replace(has_all_cells=False)
        self._keep_findings()
        return sums

    def unseen_factors(self) -> list[str]:
        factors = self.columns.formula.factors if self.columns.formula else ()
        return [
            unquoted(f.text)
            for f, codes in zip(factors, self._codes, strict=False)
            if codes.has_met_others
        ]


def _tallied(
    shapes: list[Shape], missing: Missing, rows: Any, threads: int, progress: bool | None
) -> Any:
    def work(source: _core.Source, threads: int, watcher: Any) -> _core.TermSums:
        terms = list(starmap(_core.TermShape, shapes))
        return _core.accumulate_terms(source, threads, watcher, terms, rows._codes, missing)

    return rows.run(work, threads, progress)


def _panel_sums(missing: Missing, rows: Any, threads: int, progress: bool | None) -> Any:
    def work(source: _core.Source, threads: int, watcher: Any) -> _core.PanelSums:
        return _core.accumulate_panel(source, threads, watcher, rows._absorbed_codes, missing)

    return rows.run(work, threads, progress)


def _panels_added(parts: list[_core.PanelSums]) -> _core.PanelSums:
    return reduce(lambda total, more: total.plus(more, 1), parts)


def _tallies_added(parts: list[_core.TermSums]) -> _core.TermSums:
    return reduce(_core.TermSums.plus, parts)


def _of_partition(
    derivation: Derivation,
    summarize: Callable[..., Any],
    base: Rows,
    threads: int,
    progress: bool | None,
) -> tuple[Any, _Findings]:
    rows = DerivedRows(base, derivation)
    return summarize(rows, threads, progress), rows._findings


def _added(
    add: Callable[[list[Any]], Any], parts: list[tuple[Any, _Findings]]
) -> tuple[Any, _Findings]:
    results, findings = zip(*parts, strict=True)
    return add(list(results)), reduce(_Findings.plus, findings)


def mask_of(where: Any) -> Array:
    """1, 0, or -1 where it is missing."""
    from sigmafit._data.column import column_of

    refusal = DataError("where= must be a condition as text, or a vector of True and False")
    if not hasattr(where, "__len__"):
        raise refusal
    column = column_of(where, "where")
    key = column.key_type() if len(column.shape) == 1 else None
    if len(column.shape) != 1 or (key and key.dtype != bool):
        raise refusal
    values = column.values()
    if isinstance(values, np.ndarray) and values.dtype == bool:
        return np.ascontiguousarray(values).view(np.int8)
    truths = _core.sample((values, None, None), 1, None, 2**40, False)[0][:, 1]
    mask: Array = np.nan_to_num(truths, nan=-1).astype(np.int8)
    return mask
