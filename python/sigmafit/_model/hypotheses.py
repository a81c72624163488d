"""Linear hypotheses about a model's terms, as people write them."""

import re
from collections.abc import Hashable, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from sigmafit._base.arrays import Array
from sigmafit._base.errors import DataError, OptionError
from sigmafit._model.columns import Columns, find_column
from sigmafit._model.expressions import Place, unquoted
from sigmafit._model.syntax import name_of_term

MAX_HYPOTHESIS = 200_000
_NUMBER = re.compile(r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_WORD = re.compile(r"`(?:[^`]|``)*`|(?:[^-+*=,/()\[\]]|\[[^\]]*\]|\([^)]*\))+")


class WholeTerm(NamedTuple):
    """The columns of one term of a formula, such as all those of a factor."""

    parts: frozenset[Hashable]
    """A term contains another if it has all its parts."""
    columns: list[int]


def whole_terms(columns: Columns, monomials: Sequence[Sequence[int]]) -> dict[str, WholeTerm]:
    """Without the intercept. `monomials` serve where there is no formula."""
    if not columns.formula:
        return {
            columns.term(m): WholeTerm(frozenset((v, len(list(g))) for v, g in groupby(m)), [t])
            for t, m in enumerate(monomials)
            if m
        }
    found: dict[str, WholeTerm] = {}
    for part, stretch in columns.design.stretches():
        own = found.setdefault(name_of_term(part.term), WholeTerm(frozenset(part.term), []))
        own.columns.extend(range(stretch.start, stretch.stop))
    return found


def _plain(name: str) -> str:
    return "".join(name.split()).replace("**", "^")


def find_term(name: str, terms: Sequence[str]) -> int:
    """Spaces do not count, and `**` is `^`."""
    plain = list(map(_plain, terms))
    if name not in terms and plain.count(_plain(str(name))) == 1:
        return plain.index(_plain(str(name)))
    try:
        return find_column(name, terms, "the fit")
    except DataError as error:
        raise OptionError(str(error).replace("column", "term", 1)) from None


class Hypothesis(NamedTuple):
    """`rows @ params = values`"""

    rows: Array
    values: Array
    optional: frozenset[int]
    """Columns that came as part of a whole term, and may be left out if they are aliased."""


class _Parser:
    def __init__(self, text: str, terms: Sequence[str], wholes: Mapping[str, WholeTerm]) -> None:
        self._text, self._at, self._count = _plain(text), 0, len(terms)
        self._names = {name: own.columns for name, own in wholes.items()}
        self._names |= {name: [t] for t, name in enumerate(terms)}
        self._by_plain = {_plain(name): own for name, own in self._names.items()}
        self._lengths = sorted(set(map(len, self._by_plain)), reverse=True)

    def _take(self, *marks: str) -> str:
        mark = next((m for m in marks if self._text.startswith(m, self._at)), "")
        self._at += len(mark)
        return mark

    def _error(self, problem: str) -> OptionError:
        return Place(self._text, self._at).error(problem)

    def _name(self) -> list[int] | None:
        """Names may hold any sign, so the longest that fits is taken."""
        for end in (self._at + length for length in self._lengths):
            own = self._by_plain.get(self._text[self._at : end]) if end <= len(self._text) else None
            if own is not None and self._text[end : end + 1] in "+-*/=,":
                self._at = end
                return own
        return None

    def _operand(self) -> float | list[int]:
        number = _NUMBER.match(self._text, self._at)
        if number and self._text[number.end() : number.end() + 1] in "+-*/=,":
            self._at = number.end()
            return float(number[0])
        if (own := self._name()) is not None:
            return own
        if not (word := _WORD.match(self._text, self._at)):
            raise self._error("expected a term or a number")
        self._at, names = word.end(), list(self._by_plain)
        return self._by_plain[names[find_term(unquoted(word[0]), names)]]

    def _product(self) -> tuple[float, list[int] | None]:
        factor, columns, operator = 1.0, None, "*"
        while operator:
            operand = self._operand()
            if isinstance(operand, float) and (operand or operator == "*"):
                factor = factor * operand if operator == "*" else factor / operand
            elif isinstance(operand, float) or columns is not None or operator == "/":
                raise self._error("a hypothesis must be linear in the terms, and not divide by 0")
            else:
                columns = operand
            operator = self._take("*", "/")
        return factor, columns

    def _side(self) -> list[tuple[float, list[int] | None]]:
        products, sign = [], self._take("+", "-") or "+"
        while sign:
            factor, columns = self._product()
            products.append((-factor if sign == "-" else factor, columns))
            sign = self._take("+", "-")
        return products

    def hypothesis(self) -> Hypothesis:
        equations: list[Array] = []
        optional: set[int] = set()
        while not equations or self._take(","):
            sides = [self._side()]
            while self._take("==", "="):
                sides.append(self._side())
            sides += [[(0.0, None)]] * (len(sides) == 1)
            for side in sides:
                if len(side) > 1 and any(own is not None and len(own) != 1 for _, own in side):
                    raise self._error("a term of several columns must stand alone")
                optional.update(t for _, own in side if own and len(own) > 1 for t in own)
            rows = [row for side in sides for row in self._rows(side)]
            # Each equals the last, so that one of them can be left out.
            equations += [row - rows[-1] for row in rows[:-1]] or [0 * rows[0]]
        if self._at < len(self._text):
            raise self._error("expected +, -, =, a comma or the end")
        table = np.array(equations)
        if not np.isfinite(table).all():
            raise OptionError("a number in the hypothesis is beyond the range of float64")
        return Hypothesis(table[:, :-1], -table[:, -1], frozenset(optional))

    def _rows(self, side: list[tuple[float, list[int] | None]]) -> Array:
        """A multiple of each term, and a constant. A term of several columns has a row for each."""
        rows = np.zeros((max(1 if own is None else len(own) for _, own in side), self._count + 1))
        for factor, own in side:
            rows[range(len(rows)), -1 if own is None else own] += factor
        return rows


def parse_hypothesis(
    text: object, terms: Sequence[str], wholes: Mapping[str, WholeTerm]
) -> Hypothesis:
    if isinstance(text, list | tuple) and all(isinstance(part, str) for part in text):
        text = ",".join(text)
    if not isinstance(text, str) or len(text) > MAX_HYPOTHESIS:
        raise OptionError(
            f'a hypothesis is text such as "a = b = 0", of up to {MAX_HYPOTHESIS:,} characters'
        )
    return _Parser(text, terms, wholes).hypothesis()
