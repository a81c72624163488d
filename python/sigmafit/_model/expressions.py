"""Expressions in Python's syntax, which are parsed and checked but never run as code."""

import ast
import re
import warnings
from collections.abc import Iterator
from difflib import get_close_matches
from functools import lru_cache
from keyword import iskeyword
from typing import NamedTuple

from sigmafit._base.errors import OptionError

MAX_EXPRESSION = 20_000
MAX_NESTING = 50
_MAX_DEPTH = 200

MATHEMATICS = ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "sin", "cos")
CALENDAR = ("year", "month", "weekday", "hour")
ARGUMENTS = dict.fromkeys(("I", *MATHEMATICS, *CALENDAR, "days", "years"), 1) | {
    "minimum": 2,
    "maximum": 2,
}
WHOLE_TERMS = ("C", "ns", "poly")
"""Calls that stand only at the top of a term."""

QUOTED = r"""`(?:[^`]|``)*`|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_SPECIAL = re.compile(rf"{QUOTED}|[\^&|\n\r#]|[^\W\d][\w.]*|[\d.][\w.]*", re.S)
_ALLOWED = (
    *(
        ast.BinOp,
        ast.UnaryOp,
        ast.BoolOp,
        ast.Compare,
        ast.Call,
        ast.Name,
        ast.Constant,
        ast.List,
        ast.Tuple,
        ast.Set,
        ast.keyword,
        ast.Load,
    ),
    *(
        ast.Add,
        ast.Sub,
        ast.Mult,
        ast.Div,
        ast.FloorDiv,
        ast.Mod,
        ast.Pow,
        ast.USub,
        ast.UAdd,
        ast.Not,
        ast.And,
        ast.Or,
    ),
    *(ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.In, ast.NotIn),
)
_WORDS = ("and", "or", "not", "in", "True", "False")


class Place(NamedTuple):
    """Where an expression starts within what the user wrote."""

    whole: str
    start: int = 0

    def error(self, problem: str, offset: int = 0) -> OptionError:
        at = self.start + offset
        before, after = self.whole[max(at - 40, 0) : at], self.whole[at : at + 40]
        return OptionError(f"{problem}, at character {at + 1}: {before}<here>{after}")


def quoted(name: str) -> str:
    """A column's name as a formula can hold it."""
    return name if name.isidentifier() and not iskeyword(name) else f"`{name.replace('`', '``')}`"


def unquoted(text: str) -> str:
    return text[1:-1].replace("``", "`") if text.startswith("`") else text


def without_spaces(text: str) -> str:
    """But for those in quotes, and one between two words."""
    return re.sub(rf"({QUOTED})|(?<=\w)(\s)\s*(?=\w)|\s+", lambda m: m[1] or " " * bool(m[2]), text)


def _as_python(text: str, place: Place) -> tuple[str, dict[str, str], list[int]]:
    """With a stand-in for each name, those names, and each character's place in the text."""
    names: dict[str, str] = {}
    code, places, end = "", [], 0
    for match in _SPECIAL.finditer(text):
        word = own = match[0]
        if word in ("&", "|", "#"):
            raise place.error(
                "write `and` and `or` in place of & and |" if word != "#" else "# is not allowed",
                match.start(),
            )
        if word in ("^", "\n", "\r"):
            word = "**" if word == "^" else " "
        elif word[0] not in "'\".0123456789" and word not in _WORDS:
            names[word := f"n{len(names)}"] = unquoted(own)
        code += text[end : match.start()] + word
        places += [*range(end, match.start()), *[match.start()] * len(word)]
        end = match.end()
    return code + text[end:], names, [*places, *range(end, len(text) + 1)]


def _checked(node: ast.AST, names: dict[str, str], depth: int) -> Iterator[tuple[ast.AST, str]]:
    """Gives the names back, and yields what is wrong."""
    if depth > _MAX_DEPTH:
        yield node, f"an expression may have {_MAX_DEPTH} operations in a row"
    if not isinstance(node, _ALLOWED):
        yield node, "this is not allowed in an expression"
    if isinstance(node, ast.Constant) and not isinstance(node.value, int | float | str):
        yield node, "expected a number or text"
    if isinstance(node, ast.Name):
        if node.id not in names:
            yield node, "expected a name"
        node.id = names[node.id]
    if isinstance(node, ast.keyword):
        node.arg = names.get(node.arg or "")
    for child in ast.iter_child_nodes(node):
        yield from (
            (bad if hasattr(bad, "col_offset") else node, why)
            for bad, why in _checked(child, names, depth + 1)
        )
    if isinstance(node, ast.Call):
        name = node.func.id if isinstance(node.func, ast.Name) else ""
        if name in WHOLE_TERMS and depth > 0:
            yield node, f"{name}() makes a whole term, and cannot be part of an expression"
        elif name in ARGUMENTS and (len(node.args) != ARGUMENTS[name] or node.keywords):
            yield node, f"{name}() takes {('one argument', 'two arguments')[ARGUMENTS[name] - 1]}"
        elif name not in ARGUMENTS and name not in WHOLE_TERMS:
            known = [*ARGUMENTS, *WHOLE_TERMS]
            near = get_close_matches(name.rpartition(".")[2], known) or ["C"] * ("factor" in name)
            hint = f"did you mean {' or '.join(near)}?" if near else f"there are {', '.join(known)}"
            hint = 'write C(x, base="level")' if name in ("Treatment", "relevel") else hint
            yield node, f"there is no function {name!r} ({hint})"


@lru_cache(maxsize=256)
def parse_expression(text: str, place: Place | None = None) -> ast.expr:
    """Names in the result are those of columns. It is shared, so it must not be changed."""
    place = place or Place(text)
    if len(text) > MAX_EXPRESSION:
        raise OptionError(
            f"an expression may have {MAX_EXPRESSION:,} characters, not {len(text):,}"
        )
    code, names, places = _as_python(text, place)
    indent = len(code) - len(code := code.lstrip())
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(code, mode="eval").body
    except SyntaxError as error:
        at = min(indent + (error.offset or len(code) + 1) - 1, len(places) - 1)
        is_assignment = re.search(r"(?<![=!<>])=(?!=)", code) and "(" not in code
        raise place.error(
            "write == to compare" if is_assignment else "the expression is not valid", places[at]
        ) from None
    except (RecursionError, MemoryError, ValueError):
        raise place.error(
            "the expression is too deeply nested, or holds what text cannot"
        ) from None
    for node, problem in _checked(tree, names, 0):
        at = indent + len(code.encode()[: getattr(node, "col_offset", 0)].decode())
        raise place.error(problem, places[at])
    return tree


def names_in(tree: ast.expr) -> list[str]:
    """Of the columns that it may read."""
    functions = {id(node.func) for node in ast.walk(tree) if isinstance(node, ast.Call)}
    return [n.id for n in ast.walk(tree) if isinstance(n, ast.Name) and id(n) not in functions]


def called(tree: ast.expr) -> str:
    return tree.func.id if isinstance(tree, ast.Call) and isinstance(tree.func, ast.Name) else ""
