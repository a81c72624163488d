"""The algebra of terms, as in R: from a formula's text to its targets and terms."""

import ast
import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeAlias

from sigmafit._base.errors import OptionError
from sigmafit._core import MAX_ABSORBED, MAX_DEGREE, MAX_TERMS
from sigmafit._model.expressions import (
    MAX_NESTING,
    QUOTED,
    Place,
    called,
    parse_expression,
    quoted,
    unquoted,
    without_spaces,
)

MAX_FORMULA = 200_000
_MAX_PAIRS = 100_000
_TOKEN = re.compile(rf"\s*({QUOTED}|\*\*|[\w.]+|\S|\Z)", re.S)
_BRACKET = re.compile(rf"{QUOTED}|[()]", re.S)


class Atom(NamedTuple):
    text: str
    """A column's name, quoted if need be, or a call."""
    power: int = 1


Term: TypeAlias = tuple[Atom, ...]
"""The intercept has no atoms."""

_Terms: TypeAlias = dict[frozenset[Atom], Term]


class Parsed(NamedTuple):
    targets: tuple[str, ...]
    terms: tuple[Term, ...]
    """By their number of atoms, and otherwise as written."""
    intercept: bool
    absorbed: tuple[Term, ...] = ()
    endogenous: tuple[Term, ...] = ()
    instruments: tuple[Term, ...] = ()

    @property
    def behind_bars(self) -> tuple[Term, ...]:
        return self.absorbed + self.endogenous + self.instruments


def name_of_term(term: Term) -> str:
    return ":".join(unquoted(a.text) + f"^{a.power}" * (a.power > 1) for a in term)


def check_term_count(count: int) -> None:
    if count > MAX_TERMS:
        raise OptionError(f"the formula expands to more than {MAX_TERMS:,} terms")


def _as_set(terms: Iterable[Term]) -> _Terms:
    found: _Terms = {}
    for term in terms:
        found.setdefault(frozenset(term), term)
        check_term_count(len(found))
    return found


def _joined(*parts: _Terms) -> _Terms:
    return _as_set(term for part in parts for term in part.values())


def _by_degree(terms: _Terms) -> tuple[Term, ...]:
    return tuple(sorted(filter(None, terms.values()), key=len))


class _Parser:
    def __init__(
        self,
        text: str,
        spelling: Callable[[str], str],
        others: Callable[[Sequence[str]], Iterable[Term]],
    ) -> None:
        self._text, self._spelling, self._others = text, spelling, others
        self._targets: list[str] = []
        self._intercept, self._depth, self._end, self._pairs = True, 0, 0, 0
        self._is_behind_bar = False
        self._advance()

    def _advance(self) -> str:
        """Returns the token that it leaves."""
        left, match = getattr(self, "_token", ""), _TOKEN.match(self._text, self._end)
        assert match
        self._token, self._start, self._end = match[1], match.start(1), match.end()
        return left

    def _take(self, *tokens: str) -> str:
        return self._advance() if self._token in tokens else ""

    def _error(self, problem: str) -> OptionError:
        return Place(self._text, self._start).error(problem)

    def _unexpected(self, wanted: str) -> OptionError:
        found = repr(self._token) if self._token else "the end of the formula"
        is_comparison = self._token[:1] in ("<", ">", "=", "!")
        hint = "; a comparison goes inside I(), as in I(age > 60)" * is_comparison
        return self._error(f"expected {wanted} but found {found}{hint}")

    def formula(self) -> Parsed:
        while not self._targets or self._take("+"):
            start = self._start
            atoms = self._atoms()
            if len(atoms) > 1 or called(parse_expression(atoms[0].text)) in ("C", "ns"):
                raise Place(self._text, start).error("a target must be one column of numbers")
            self._targets.append(atoms[0].text)
        if not self._take("~"):
            raise self._unexpected("+ or ~ (arithmetic on a target goes in I())")
        terms = self._sum()
        absorbed: _Terms = {}
        endogenous, instruments = self._behind_bar()
        if endogenous and not instruments:
            absorbed = self._as_absorbed(endogenous)
            endogenous, instruments = self._behind_bar()
            if endogenous and not instruments:
                raise self._unexpected("~ and the instruments (absorbed factors are joined by +)")
        if self._token:
            raise self._unexpected(
                "the end (absorbed factors go before the instruments)"
                if instruments
                else "an operator"
            )
        if shared := next((term for key, term in endogenous.items() if key in terms), None):
            raise OptionError(
                f"{name_of_term(shared)} cannot be both exogenous and "
                "endogenous; leave it out before the first |"
            )
        if any(atom.text in self._targets for term in (*endogenous, *instruments) for atom in term):
            raise OptionError("a target cannot be an instrument, or have one")
        return Parsed(
            tuple(dict.fromkeys(self._targets)),
            _by_degree(terms),
            self._intercept,
            tuple(absorbed.values()),
            _by_degree(endogenous),
            _by_degree({key: term for key, term in instruments.items() if key not in terms})
            or _by_degree(instruments),
        )

    def _behind_bar(self) -> tuple[_Terms, _Terms]:
        """What follows a bar, and then a tilde."""
        if not self._take("|"):
            return {}, {}
        self._is_behind_bar = True
        sides: list[_Terms] = []
        while not sides or (len(sides) == 1 and self._take("~")):
            start = self._start
            sides.append(self._sum())
            if not sides[-1]:
                raise Place(self._text, start).error("no term is left here")
        return sides[0], sides[1] if len(sides) > 1 else {}

    def _as_absorbed(self, terms: _Terms) -> _Terms:
        atoms = [atom for term in terms.values() for atom in term]
        if odd := next((a for a in atoms if a.power > 1 or a.text.startswith("ns(")), None):
            raise OptionError(
                f"an absorbed factor holds labels, so {unquoted(odd.text)} can have no power or "
                "spline"
            )
        if len(atoms) > MAX_ABSORBED:
            raise OptionError(f"the absorbed factors may have {MAX_ABSORBED} columns in all")
        return terms

    def _sum(self) -> _Terms:
        terms: _Terms = {}
        sign = self._take("+", "-") or "+"
        while sign:
            if self._token in ("0", "1", ".") and self._is_behind_bar:
                raise self._error(f"{self._token} goes before the first |")
            if self._token in ("0", "1"):
                if self._depth > 0 and (self._token, sign) != ("1", "+"):
                    raise self._error("the intercept can be left out only outside brackets")
                is_one = self._advance() == "1"
                self._intercept = is_one == (sign == "+") if self._depth == 0 else self._intercept
                terms.setdefault(frozenset(), ())
            else:
                for key, term in self._product().items():
                    terms.setdefault(key, term) if sign == "+" else terms.pop(key, None)
            check_term_count(len(terms))
            sign = self._take("+", "-")
        return terms

    def _cross(self, left: _Terms, right: _Terms) -> _Terms:
        self._pairs += len(left) * len(right)
        if self._pairs > _MAX_PAIRS:
            raise OptionError(f"the formula multiplies out to more than {_MAX_PAIRS:,} products")
        return _as_set(tuple(dict.fromkeys(a + b)) for a in left.values() for b in right.values())

    def _product(self) -> _Terms:
        terms = self._interaction()
        while operator := self._take("*", "/"):
            right = self._interaction()
            if operator == "*":
                terms = _joined(terms, right, self._cross(terms, right))
            else:
                whole = tuple(dict.fromkeys(atom for term in terms.values() for atom in term))
                terms = _joined(terms, self._cross(_as_set([whole]), right))
        return terms

    def _interaction(self) -> _Terms:
        terms = self._power()
        while self._take(":"):
            terms = self._cross(terms, self._power())
        return terms

    def _power(self) -> _Terms:
        is_dot, base = self._token == ".", self._primary()
        if not self._take("^", "**"):
            return base
        if self._token not in map(str, range(1, MAX_DEGREE + 1)):
            raise self._error(
                f"a power must be a whole number from 1 to {MAX_DEGREE}; for any other, use I()"
                + ", and for the product of two factors, a:b" * self._is_behind_bar
            )
        power, terms = int(self._advance()), base
        if not is_dot and len(base) == 1 and len(only := next(iter(base.values()))) == 1:
            return _as_set([(only[0]._replace(power=only[0].power * power),)])
        for _ in range(min(power, len(base)) - 1):
            terms = _joined(terms, self._cross(terms, base))
        return terms

    def _primary(self) -> _Terms:
        if self._take("."):
            return _as_set(self._others(self._targets))
        if self._token != "(":
            return _as_set((atom,) for atom in self._atoms())
        if (depth := self._depth + 1) > MAX_NESTING:
            raise self._error(f"brackets may be nested {MAX_NESTING} deep")
        self._advance()
        self._depth = depth
        terms = self._sum()
        self._depth -= 1
        if not self._take(")"):
            raise self._unexpected("an operator or )")
        return terms

    def _atoms(self) -> list[Atom]:
        token, start = self._token, self._start
        is_name = (len(token) > 2 and token[0] == "`") or token[:1].isidentifier()
        if not is_name:
            raise self._unexpected("a column or a function (numbers and arithmetic go in I())")
        self._advance()
        if self._token != "(":
            return [Atom(quoted(self._spelling(unquoted(token))))]
        source = self._text[start : self._end_of_call()]
        self._advance()
        call = parse_expression(source, Place(self._text, start))
        if called(call) != "poly":
            return [Atom(without_spaces(source))]
        written = re.fullmatch(
            r"poly\((.*?),(?:degree=)?([0-9]{1,2})\)", without_spaces(source), re.S
        )
        if not (
            isinstance(call, ast.Call)
            and written
            and 1 <= int(written[2]) <= MAX_DEGREE
            and len(call.args) + len(call.keywords) == 2
            and call.args
        ):
            raise Place(self._text, start).error(
                f"expected poly(x, degree), with a degree from 1 to {MAX_DEGREE}"
            )
        inner = call.args[0]
        text = (
            quoted(self._spelling(inner.id))
            if isinstance(inner, ast.Name)
            else written[1]
            if called(inner)
            else f"I({written[1]})"
        )
        return [Atom(text, power) for power in range(1, int(written[2]) + 1)]

    def _end_of_call(self) -> int:
        depth = 0
        for match in _BRACKET.finditer(self._text, self._start):
            depth += (match[0] == "(") - (match[0] == ")")
            if depth + self._depth > MAX_NESTING:
                raise self._error(f"brackets may be nested {MAX_NESTING} deep")
            if depth == 0:
                self._end = match.end()
                return self._end
        raise self._error("this bracket is never closed")


def parse_formula(
    text: str,
    spelling: Callable[[str], str] = str,
    others: Callable[[Sequence[str]], Iterable[Term]] = lambda _: (),
) -> Parsed:
    """`spelling` gives a column's own name, and `others` what `.` means beside these targets."""
    if len(text) > MAX_FORMULA:
        raise OptionError(f"a formula may have {MAX_FORMULA:,} characters, not {len(text):,}")
    return _Parser(text, spelling, others).formula()
