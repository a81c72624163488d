"""The columns of a formula's model, once the levels of its factors are known."""

import math
import re
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import product
from typing import NamedTuple, TypeAlias

import numpy as np

from sigmafit._base.errors import DataError, OptionError
from sigmafit._core import MAX_TERMS
from sigmafit._model.columns import listing
from sigmafit._model.expressions import unquoted
from sigmafit._model.formula import Factor, Formula
from sigmafit._model.syntax import Term

_NUMBER = re.compile(r"-?\d+(?:[.,]\d+)?(?:[eE][-+]?\d{1,3})?")

Coding: TypeAlias = dict[str, bool]
"""The factors that take part in some columns, and whether each omits its base level."""


def name_of_level(label: str, factor: Factor) -> str:
    if factor.kind == "b":
        return {"0": "False", "1": "True"}.get(label, label)
    if factor.kind in ("M", "m") and re.fullmatch(r"-?\d{1,21}", label):
        ticks, unit = (int(label), "ns") if abs(int(label)) < 2**63 else (int(label) // 1000, "us")
        if factor.kind == "m":
            return f"{int(label) / 1e9:.15g} s"
        return str(np.datetime_as_string(np.datetime64(ticks, unit), unit="auto"))  # type: ignore[call-overload]
    return label.encode(errors="surrogateescape").decode(errors="backslashreplace")


def share_of_numbers(labels: Sequence[str]) -> float:
    return sum(map(bool, map(_NUMBER.fullmatch, labels))) / max(len(labels), 1)


def ordered_levels(labels: Sequence[str], factor: Factor) -> tuple[str, ...]:
    """In the column's own order, or else numbers by value and then text. The base comes first."""
    from decimal import Decimal

    places = {label: place for place, label in enumerate(factor.order)}

    def key(label: str) -> tuple[int, "Decimal | float", str]:
        number = (
            Decimal(label.replace(",", "."))
            if label not in places and _NUMBER.fullmatch(label)
            else math.inf
        )
        return places.get(label, len(places)), number, label

    levels = sorted(labels, key=key)
    if (base := factor.base) is not None and levels:
        names = [name_of_level(label, factor) for label in levels]
        spellings = (str(base), str(base).removesuffix(".0"))
        place = next((names.index(name) for name in spellings if name in names), None)
        if place is None:
            raise DataError(
                f"{factor.text} has no level {base!r} in the rows used; it has {listing(names)}"
            )
        levels.insert(0, levels.pop(place))
    return tuple(levels)


def too_many_levels(factors: Sequence[Factor]) -> DataError:
    names = ":".join(unquoted(factor.text) for factor in factors)
    return DataError(
        f"{names} has so many levels that the model would pass the limit of {MAX_TERMS:,} terms; "
        f"merge some, or absorb it, as in y ~ x | {names}"
    )


def _merged(codings: list[Coding]) -> list[Coding]:
    """A factor without its base level, and the same columns without it, are all its levels."""
    done: list[Coding] = []
    for coding in sorted(codings, key=len):
        for place, earlier in enumerate(done):
            extra = [item for item in coding.items() if item not in earlier.items()]
            if len(extra) == 1 == len(coding) - len(earlier) and extra[0][1]:
                done = _merged([*done[:place], *done[place + 1 :], coding | {extra[0][0]: False}])
                break
        else:
            done.append(coding)
    return done


def _codings(formula: Formula, terms: Sequence[Term]) -> Iterator[tuple[Term, Coding]]:
    """Each term adds the parts of its span that no earlier term has, as formulaic and patsy do."""
    has_constant = formula.intercept or formula.absorbed
    spanned: set[frozenset[object]] = {frozenset()} if has_constant else set()
    for term in terms:
        factors = [atom.text for atom in term if atom.text in formula.factor_places]
        numeric = frozenset(atom for atom in term if atom.text not in formula.factor_places)
        new = []
        for takes_part in product((True, False), repeat=len(factors)):
            coding = {text: True for text, is_in in zip(factors, takes_part, strict=True) if is_in}
            if (key := numeric | frozenset(coding)) not in spanned:
                spanned.add(key)
                new.append(coding)
        yield from ((term, coding) for coding in _merged(new))


class Part(NamedTuple):
    """Columns that share their variables. They run over the levels, the first factor fastest."""

    term: Term
    variables: tuple[int, ...]
    factors: list[tuple[int, bool]]
    """Each with whether it omits its base level."""
    pieces: list[str | int]
    """Of the names: text, or the place of a factor among those."""


class Design:
    def __init__(
        self, formula: Formula, levels: Sequence[Sequence[str]], has_all_cells: bool = False
    ) -> None:
        """`levels` holds each factor's labels in the model's order. With `has_all_cells`, no level
        is omitted, and the instruments are terms too."""
        self.formula, self.levels = formula, levels
        exogenous = formula.terms[formula.endogenous :]

        def parts_for(terms: Sequence[Term], before: Sequence[Term]) -> list[Part]:
            codings = list(_codings(formula, [*before, *terms]))
            own = codings[len(list(_codings(formula, before))) :]
            return [part for term, coding in own for part in self._parts_of(term, coding)]

        endogenous = (
            parts_for(formula.terms[: formula.endogenous], exogenous) if formula.endogenous else []
        )
        self.parts = endogenous + parts_for(exogenous, ())
        self.instrument_parts = parts_for(formula.instruments, exogenous) if endogenous else []
        self._endogenous_parts = len(endogenous)
        if has_all_cells:
            whole = (
                part._replace(factors=[(f, False) for f, _ in part.factors])
                for part in self.parts + self.instrument_parts
            )
            self.parts = list({(p.variables, *sorted(p.factors)): p for p in whole}.values())
            self.instrument_parts = []
        self.widths, self.instrument_widths = (
            [
                math.prod(max(len(levels[f]) - omits, 0) for f, omits in part.factors)
                for part in parts
            ]
            for parts in (self.parts, self.instrument_parts)
        )
        widths = self.widths + self.instrument_widths
        if 1 + sum(widths) > MAX_TERMS:
            widest = (self.parts + self.instrument_parts)[widths.index(max(widths))]
            raise too_many_levels([formula.factors[f] for f, _ in widest.factors])
        if not (formula.intercept or formula.absorbed or has_all_cells or any(self.widths)):
            raise OptionError("this model has no terms")

    def _parts_of(self, term: Term, coding: Coding) -> Iterator[Part]:
        formula = self.formula
        atoms = [
            atom for atom in term if atom.text in coding or atom.text not in formula.factor_places
        ]
        factors = [
            (formula.factor_places[a.text], coding[a.text]) for a in atoms if a.text in coding
        ]
        for turned in product(*map(formula.variables_of, reversed(atoms))):
            chosen = list(zip(atoms, reversed(turned), strict=True))
            places = iter(range(len(factors)))
            pieces = [
                next(places) if a.text in coding else v.name + f"^{a.power}" * (a.power > 1)
                for a, v in chosen
            ]
            yield Part(
                term,
                formula.monomial([(v, a.power) for a, v in chosen if a.text not in coding]),
                factors,
                pieces,
            )

    def cells_of(self, part: Part) -> list[tuple[int, ...]]:
        """For each of its columns, the level of each of its factors."""
        ranges = (range(omits, len(self.levels[f])) for f, omits in reversed(part.factors))
        return [cell[::-1] for cell in product(*ranges)]

    @cached_property
    def names(self) -> tuple[str, ...]:
        """With the intercept's."""
        names = ["intercept"] * self.formula.intercept
        for part in self.parts:
            factors = [
                (self.formula.factors[f], self.levels[f], "T." * omits) for f, omits in part.factors
            ]
            texts = [
                [
                    f"{unquoted(factor.text)}[{mark}{name_of_level(label, factor)}]"
                    for label in labels
                ]
                for factor, labels, mark in factors
            ]
            for cell in self.cells_of(part):
                names.append(
                    ":".join(p if isinstance(p, str) else texts[p][cell[p]] for p in part.pieces)
                )
        return tuple(names)

    @cached_property
    def keys(self) -> list[Hashable]:
        """What each column holds, whatever its formula: the terms, and then the instruments."""
        variables, factors = list(self.formula.variable_places), self.formula.factors
        subjects = [factor.subject for factor in factors]
        return [
            (
                tuple(sorted(variables[v] for v in part.variables)),
                frozenset(
                    (subjects[f], self.levels[f][level])
                    for (f, _), level in zip(part.factors, cell, strict=True)
                ),
            )
            for part in self.parts + self.instrument_parts
            for cell in self.cells_of(part)
        ]

    @property
    def endogenous(self) -> list[range]:
        """The places of those parts among the names."""
        stretches = list(self.stretches())[: self._endogenous_parts]
        return [range(stretch.start, stretch.stop) for _, stretch in stretches]

    def stretches(self) -> Iterator[tuple[Part, slice]]:
        """Each part's place among the names."""
        first = int(self.formula.intercept)
        for part, width in zip(self.parts, self.widths, strict=True):
            yield part, slice(first, first + width)
            first += width

    def contrasts_of(self, factor: int) -> list[int]:
        """The places of its own dummies among the columns, which do not count the intercept."""
        own = (
            s
            for part, s in self.stretches()
            if (part.variables, part.factors) == ((), [(factor, True)])
        )
        return [
            i - self.formula.intercept
            for stretch in own
            for i in range(stretch.start, stretch.stop)
        ]

    def relative_to_base(self, factor: int) -> list[int]:
        """The terms that need this factor's base level: its contrasts, and their margins."""
        margins = [
            (part.variables, {*part.factors} - {(factor, True)})
            for part in self.parts
            if (factor, True) in part.factors
        ]
        places = [0] * (self.formula.intercept and ((), set()) in margins)
        for part, stretch in self.stretches():
            if (factor, True) in part.factors or (part.variables, {*part.factors}) in margins:
                places += range(stretch.start, stretch.stop)
        return places


design_of = lru_cache(maxsize=16)(Design)
