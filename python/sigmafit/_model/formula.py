"""A formula whose columns have been found: its variables, its factors and its terms."""

import ast
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations_with_replacement, product
from typing import Any, NamedTuple, TypeAlias

from sigmafit._base.errors import DataError, OptionError
from sigmafit._core import MAX_DEGREE, Quantity
from sigmafit._model.columns import listing
from sigmafit._model.expressions import called, parse_expression, unquoted
from sigmafit._model.splines import Spline
from sigmafit._model.syntax import Atom, Parsed, Term, check_term_count, name_of_term, parse_formula

MAX_FACTORS_IN_TERM = 8

Shape: TypeAlias = tuple[tuple[int, ...], tuple[int, ...]]
"""A term's variables, with repeats, and its factors."""


class Factor(NamedTuple):
    text: str
    kind: str = ""
    """numpy's letter, if its levels are times or truths, or if it is absorbed and they are text."""
    order: tuple[str, ...] = ()
    """Of its labels, if its column has one."""

    @property
    def subject(self) -> str:
        """What its levels are the values of."""
        tree = parse_expression(self.text)
        return ast.dump(tree.args[0] if isinstance(tree, ast.Call) and tree.args else tree)

    @property
    def base(self) -> Any:
        call = parse_expression(self.text)
        if not isinstance(call, ast.Call):
            return None
        try:
            if len(call.args) == 1 and [keyword.arg for keyword in call.keywords] in ([], ["base"]):
                return ast.literal_eval(call.keywords[0].value) if call.keywords else None
        except (ValueError, TypeError):
            pass
        raise OptionError(f'expected C(x) or C(x, base="level"), not {self.text}')

    def plus(self, other: "Factor") -> "Factor":
        if {self.kind, other.kind} & {"M", "m"} and self.kind != other.kind:
            raise DataError(
                f"the levels of {self.text} are times on one side, and not on the other"
            )
        shared = set(self.order) & set(other.order)
        if [a for a in self.order if a in shared] != [b for b in other.order if b in shared]:
            raise DataError(
                f"the levels of {self.text} are in orders that conflict: {listing(self.order)} "
                f"and {listing(other.order)}"
            )
        # Each new label goes before the one that follows it on its own side.
        before: dict[str, list[str]] = {}
        waiting: list[str] = []
        for label in other.order:
            if label in shared:
                before[label], waiting = waiting, []
            else:
                waiting.append(label)
        order = [each for label in self.order for each in (*before.get(label, ()), label)]
        return Factor(self.text, self.kind or other.kind, (*order, *waiting))


class Variable(NamedTuple):
    text: str
    part: int = 0
    """Which of a spline's columns, from 1."""

    @property
    def name(self) -> str:
        return unquoted(self.text) + f"[{self.part}]" * (self.part > 0)


@dataclass(frozen=True)
class Formula:
    text: str
    targets: tuple[str, ...]
    terms: tuple[Term, ...]
    intercept: bool
    summed: tuple[Term, ...]
    """The terms that the sums were taken for, of which `terms` may be a part."""
    factors: tuple[Factor, ...]
    quantities: Mapping[str, Quantity] = field(default_factory=dict, hash=False)
    """Of the columns that are read as times."""
    knots: Mapping[str, tuple[float, ...]] = field(default_factory=dict, hash=False)
    has_bar: bool = False
    """Whether its sums are those that absorbed factors and instruments need."""
    absorbed: tuple[tuple[Factor, ...], ...] = ()
    """Each is the product of some columns."""
    endogenous: int = 0
    """How many leading terms are endogenous."""
    instruments: tuple[Term, ...] = ()
    is_for_new_rows: bool = False
    """Predictions do not read the instruments."""
    pi: str = ""
    """Whether that name was a "column" or the "constant" when it was fitted, if it is known."""

    @classmethod
    def of(cls, text: str, parsed: Parsed, factors: tuple[Factor, ...]) -> "Formula":
        terms = parsed.endogenous + parsed.terms
        return cls(
            text,
            parsed.targets,
            terms,
            parsed.intercept and not parsed.absorbed,
            tuple(dict.fromkeys(terms + parsed.instruments)),
            factors,
            has_bar=bool(parsed.behind_bars),
            absorbed=tuple(tuple(Factor(atom.text) for atom in term) for term in parsed.absorbed),
            endogenous=len(parsed.endogenous),
            instruments=parsed.instruments,
        )

    def __post_init__(self) -> None:
        for term in self.terms + self.instruments:
            factors = [atom for atom in term if atom.text in self.factor_places]
            if raised := next(
                (a for a in term if a.power > 1 and (a in factors or a.text in self.splines)), None
            ):
                raise OptionError(f"{unquoted(raised.text)} has several columns, and so no power")
            if (
                sum(atom.power for atom in term) - len(factors) > MAX_DEGREE
                or len(factors) > MAX_FACTORS_IN_TERM
            ):
                raise OptionError(
                    f"a term may be of degree {MAX_DEGREE}, and have {MAX_FACTORS_IN_TERM} factors"
                )
        widths = (
            math.prod(self.splines[a.text].df for a in term if a.text in self.splines)
            for term in self.terms + self.instruments
        )
        check_term_count(1 + sum(widths))

    @cached_property
    def factor_places(self) -> dict[str, int]:
        return {factor.text: f for f, factor in enumerate(self.factors)}

    @cached_property
    def splines(self) -> dict[str, Spline]:
        texts = (atom.text for term in self.summed for atom in term if atom.text.startswith("ns("))
        return {text: Spline.of(text) for text in texts}

    @cached_property
    def variable_places(self) -> dict[Variable, int]:
        atoms = (
            atom for term in self.summed for atom in term if atom.text not in self.factor_places
        )
        return {
            v: i
            for i, v in enumerate(
                dict.fromkeys(v for atom in atoms for v in self.variables_of(atom))
            )
        }

    def variables_of(self, atom: Atom) -> list[Variable]:
        spline = self.splines.get(atom.text)
        return [Variable(atom.text, part) for part in (range(1, spline.df + 1) if spline else [0])]

    @property
    def read_terms(self) -> tuple[Term, ...]:
        return self.terms + (() if self.is_for_new_rows else self.instruments)

    @cached_property
    def used(self) -> set[str]:
        return {atom.text for term in self.read_terms for atom in term}

    @property
    def absorbed_names(self) -> tuple[str, ...]:
        return tuple(":".join(unquoted(f.text) for f in columns) for columns in self.absorbed)

    @property
    def all_factors(self) -> tuple[Factor, ...]:
        """And then each column of each absorbed one."""
        return self.factors + sum(self.absorbed, ())

    def with_all_factors(self, factors: Sequence[Factor]) -> "Formula":
        if tuple(factors) == self.all_factors:
            return self
        rest = iter(factors[len(self.factors) :])
        absorbed = tuple(tuple(next(rest) for _ in columns) for columns in self.absorbed)
        return replace(self, factors=tuple(factors[: len(self.factors)]), absorbed=absorbed)

    def monomial(self, powers: Sequence[tuple[Variable, int]]) -> tuple[int, ...]:
        return tuple(sorted(self.variable_places[v] for v, power in powers for _ in range(power)))

    @cached_property
    def shapes(self) -> list[Shape]:
        """Of what is summed."""
        shapes: list[Shape] = []
        for term in self.summed:
            factors = sorted(
                self.factor_places[a.text] for a in term if a.text in self.factor_places
            )
            numeric = (
                [(v, a.power) for v in self.variables_of(a)]
                for a in term
                if a.text not in self.factor_places
            )
            shapes += [(self.monomial(powers), tuple(factors)) for powers in product(*numeric)]
        return shapes

    @cached_property
    def plain_degree(self) -> int | None:
        """That of `degree=`, if what is summed is just such a polynomial in the variables."""
        count, degree = len(self.variable_places), max((len(m) for m, _ in self.shapes), default=1)
        if self.factors or math.comb(count + degree, degree) != 1 + len(self.shapes):
            return None
        if self.has_bar or (degree > 1 and self.splines):
            return None
        every = [
            m for d in range(1, degree + 1) for m in combinations_with_replacement(range(count), d)
        ]
        return degree if every == [m for m, _ in self.shapes] else None

    @property
    def is_plain(self) -> bool:
        """Whether the model is one that needs no formula, once its variables are derived."""
        return self.plain_degree is not None and self.terms == self.summed

    def as_summed(self) -> "Formula":
        if self.terms == self.summed or self.has_bar:
            return self
        terms = (
            ":".join(a.text + f"^{a.power}" * (a.power > 1) for a in term) for term in self.summed
        )
        return replace(
            self,
            text=f"{' + '.join(self.targets)} ~ {' + '.join(terms)}",
            terms=self.summed,
            intercept=True,
        )

    def plus(self, other: "Formula") -> "Formula":
        def plain(formula: "Formula") -> Any:
            terms = [
                [(atom.text.casefold(), atom.power) for atom in term] for term in formula.summed
            ]
            names = [name.casefold() for name in (*formula.targets, "|", *formula.absorbed_names)]
            roles = formula.has_bar and (formula.intercept, formula.endogenous, len(formula.terms))
            return terms, names, len(formula.factors), roles

        if plain(self) != plain(other):
            raise DataError(
                f"the sums of different models cannot be added: {self.text} and {other.text}"
            )
        if list(self.knots.values()) != list(other.knots.values()):
            raise DataError(
                "splines with different knots cannot be added; give them the same with knots= and "
                "bounds="
            )
        if list(self.quantities.values()) != list(other.quantities.values()):
            raise DataError(
                "the columns of the formula are times on one side, and not on the other"
            )
        return self.with_all_factors(list(map(Factor.plus, self.all_factors, other.all_factors)))

    def _recoded(self, text: str) -> "Formula":
        """With the factors as another formula writes them, perhaps with other base levels."""
        wanted = {
            Factor(atom.text).subject: atom.text
            for parsed in [parse_formula(text)]
            for term in parsed.terms + parsed.endogenous + parsed.instruments
            for atom in term
            if atom.text.startswith("C(")
        }
        names = {f.text: wanted.get(f.subject, f.text) for f in self.factors}
        if all(old == new for old, new in names.items()) or len({*names.values()}) < len(names):
            return self
        summed = tuple(
            tuple(atom._replace(text=names.get(atom.text, atom.text)) for atom in term)
            for term in self.summed
        )
        factors = tuple(factor._replace(text=names[factor.text]) for factor in self.factors)
        return replace(self, terms=summed, summed=summed, factors=factors)

    def part(self, text: str) -> "Formula":
        """A model that may be served by the same sums. `.` stands for all their terms."""
        if (recoded := self._recoded(text)) is not self:
            return recoded.part(text)
        known = {atom.text.casefold(): atom.text for term in self.summed for atom in term}
        known |= {target.casefold(): target for target in self.targets}

        def find(wanted: str) -> str:
            if wanted.casefold() not in known:
                raise OptionError(f"these sums have no {unquoted(wanted)}; they are of {self.text}")
            return wanted if wanted in known.values() else known[wanted.casefold()]

        def found(terms: tuple[Term, ...]) -> tuple[Term, ...]:
            return tuple(tuple(a._replace(text=find(a.text)) for a in term) for term in terms)

        others = self.terms[self.endogenous :] if self.has_bar else self.summed
        parsed = parse_formula(text, others=lambda _: others)
        absorbed = [name_of_term(term).casefold() for term in parsed.absorbed]
        if sorted(absorbed) != sorted(map(str.casefold, self.absorbed_names)) or (
            parsed.behind_bars and not self.has_bar
        ):
            raise OptionError(
                "sums serve only the factors that they absorbed, and instruments only if they "
                f"were taken with a |; these are of {self.text}"
            )
        parsed = parsed._replace(
            targets=tuple(map(find, parsed.targets)),
            terms=found(parsed.terms),
            endogenous=found(parsed.endogenous),
            instruments=found(parsed.instruments),
        )
        texts = {
            a.text for term in parsed.terms + parsed.endogenous + parsed.instruments for a in term
        }
        if not {*parsed.targets} <= {*self.targets} or texts - {
            a.text for t in self.summed for a in t
        }:
            raise OptionError(
                f"targets and predictors cannot change places; these sums are of {self.text}"
            )
        if not self.has_bar:
            return replace(
                self,
                text=text,
                targets=parsed.targets,
                terms=parsed.terms,
                intercept=parsed.intercept,
            )
        return replace(
            Formula.of(text, parsed, tuple(f for f in self.factors if f.text in texts)),
            quantities=self.quantities,
            knots={name: knots for name, knots in self.knots.items() if name in texts},
            has_bar=True,
            absorbed=self.absorbed,
        )


def factors_among(terms: Sequence[Term], is_label: Callable[[str], bool]) -> tuple[Factor, ...]:
    """`is_label` says whether the column of this name holds text or categories."""
    texts = dict.fromkeys(atom.text for term in terms for atom in term)
    are_calls = {text: text.endswith(")") for text in texts}
    return tuple(
        Factor(text)
        for text, is_call in are_calls.items()
        if (called(parse_expression(text)) == "C" if is_call else is_label(unquoted(text)))
    )
