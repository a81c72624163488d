"""From expressions to the core's instructions."""

import ast
import datetime as dt
import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, NamedTuple, TypeAlias

from sigmafit import _core
from sigmafit._base.errors import DataError, OptionError
from sigmafit._core import CalendarPart, Operation, Quantity
from sigmafit._model.expressions import CALENDAR, MATHEMATICS, WHOLE_TERMS, called
from sigmafit._model.splines import pieces_of

Step: TypeAlias = tuple[Any, ...]
"""A method of the core's `Program` and its arguments. Labels stand for their `Codes`."""

_UTC = ("", "UTC", "Etc/UTC", "+00:00")
_SECOND, _DAY = 10**9, 86_400 * 10**9
_OPERATORS = {
    ast.Add: Operation.ADD,
    ast.Sub: Operation.SUBTRACT,
    ast.Mult: Operation.MULTIPLY,
    ast.Div: Operation.DIVIDE,
    ast.FloorDiv: Operation.FLOOR_DIVIDE,
    ast.Mod: Operation.REMAINDER,
    ast.Pow: Operation.POWER,
}


class Input(NamedTuple):
    """A column that an expression may read."""

    name: str
    quantity: Quantity | None
    """None for text."""
    zone: str = ""
    is_spelt: bool = False
    """Whether it can be read as text whatever it holds, as a CSV file's columns can."""


class Value(NamedTuple):
    number: int
    quantity: Quantity = Quantity.NUMBER
    """A time is in nanoseconds."""
    is_exact: bool = False
    """What comes from a time keeps its low word."""
    zone: str = ""


class Compiler:
    def __init__(self, find: Callable[[str], Input], values: Sequence[str] = ()) -> None:
        """`find` raises DataError for an unknown name. The source starts with `values`."""
        self._find = find
        self.values, self.keys = list(values), list[str]()
        """The columns that the source must have."""
        self._key_places: dict[tuple[str, bool], int] = {}
        self.times: dict[str, Quantity] = {}
        self.steps: dict[Step, int] = {}

    def step(self, *step: Any) -> int:
        return self.steps.setdefault(step, len(self.steps))

    def constant(self, number: float, quantity: Quantity = Quantity.NUMBER) -> Value:
        if not -1.79e308 < number < 1.79e308:
            raise OptionError("a number in the expression is beyond the range of float64")
        low = number - int(float(number)) if isinstance(number, int) else 0
        return Value(self.step("constant", float(number), float(low)), quantity)

    def operate(
        self, operation: Operation, a: Value, b: Value | None = None, is_exact: bool = False
    ) -> Value:
        b = b or a
        is_exact = is_exact or a.is_exact or b.is_exact
        return Value(
            self.step("operate", operation, a.number, b.number, is_exact), is_exact=is_exact
        )

    def _rounded(self, operation: Operation, a: Value, b: Value | None = None) -> Value:
        return self.operate(operation, a._replace(is_exact=False), b and b._replace(is_exact=False))

    def number(self, node: ast.expr) -> Value:
        """With a time as seconds."""
        return self._in_seconds(self._value(node))

    def _in_seconds(self, value: Value) -> Value:
        is_time = value.quantity in (Quantity.TIME_STAMP, Quantity.DURATION)
        return self.operate(Operation.DIVIDE, value, self.constant(_SECOND)) if is_time else value

    def truth(self, node: ast.expr) -> Value:
        value = self._value(node)
        if value.quantity in (Quantity.TIME_STAMP, Quantity.DURATION):
            raise OptionError(f"{ast.unparse(node)} is a time, and not true or false")
        return value

    def spline(self, node: ast.expr, knots: Sequence[float]) -> list[int]:
        x = self.number(node).number
        return [self.step("spline", x, tuple(map(tuple, pieces))) for pieces in pieces_of(knots)]

    def factor(self, node: ast.expr) -> tuple[bool, int]:
        """What to code: a key of the source, or else a result."""
        if isinstance(node, ast.Name):
            return True, self._key(self._find(node.id), is_factor=True)
        return False, self.number(node).number

    def _key(self, column: Input, is_factor: bool = False) -> int:
        """A file's numbers are levels by their values, and are compared as they are written."""
        key = column.name, is_factor and column.is_spelt and column.quantity == Quantity.NUMBER
        self.keys += [column.name] * (key not in self._key_places)
        return self._key_places.setdefault(key, len(self._key_places))

    def _is_pi(self, name: str) -> bool:
        """A column of that name comes first."""
        try:
            return name == "pi" and not self._find(name)
        except DataError:
            return True

    def _column(self, name: str) -> Value:
        if self._is_pi(name):
            return self.constant(math.pi)
        column = self._find(name)
        self.values += [column.name] * (column.name not in self.values)
        quantity = column.quantity or Quantity.NUMBER
        if is_time := quantity in (Quantity.TIME_STAMP, Quantity.DURATION):
            self.times[column.name] = quantity
        return Value(
            self.step("input", self.values.index(column.name)), quantity, is_time, column.zone
        )

    def _value(self, node: ast.expr) -> Value:
        match node:
            case ast.Name():
                return self._column(node.id)
            case ast.Constant(value=int() | float() as number):
                return self.constant(number)
            case ast.UnaryOp(op=ast.Not()):
                return self._rounded(Operation.NEGATION, self.truth(node.operand))
            case ast.UnaryOp():
                sign = -1 if isinstance(node.op, ast.USub) else 1
                if isinstance(node.operand, ast.Constant) and isinstance(
                    node.operand.value, int | float
                ):
                    return self.constant(sign * node.operand.value)
                return self.operate(
                    Operation.MULTIPLY, self.number(node.operand), self.constant(sign)
                )
            case ast.BoolOp():
                operation = Operation.BOTH if isinstance(node.op, ast.And) else Operation.EITHER
                return self._all(operation, list(map(self.truth, node.values)))
            case ast.Compare():
                pairs = map(
                    self._compare, [node.left, *node.comparators], node.ops, node.comparators
                )
                return self._all(Operation.BOTH, list(pairs))
            case ast.BinOp():
                return self._arithmetic(node)
            case ast.Call() if called(node) not in WHOLE_TERMS:
                return self._call(called(node), node.args)
        raise OptionError(
            f"expected a number, but found {ast.unparse(node)}"
            + "; text goes only with ==, != or in, and a column of text" * bool(_text_of(node))
        )

    def _all(self, operation: Operation, values: list[Value]) -> Value:
        return reduce(lambda a, b: self._rounded(operation, a, b), values)

    def _pair(self, left: ast.expr, right: ast.expr) -> tuple[Value, Value]:
        """A quoted date takes its meaning from the other side."""
        if _text_of(left) is not None and _text_of(right) is None:
            return self._pair(right, left)[::-1]
        a, text = self._value(left), _text_of(right)
        if text is None or a.quantity == Quantity.NUMBER:
            return a, self._value(right)
        quantity = Quantity.DURATION if a.quantity == Quantity.DURATION else Quantity.TIME_STAMP
        return a, self.constant(_nanoseconds(text, quantity, a.zone), quantity)

    def _arithmetic(self, node: ast.BinOp) -> Value:
        operation, (a, b) = _OPERATORS[type(node.op)], self._pair(node.left, node.right)
        if operation == Operation.SUBTRACT and a.quantity == b.quantity == Quantity.TIME_STAMP:
            return self.operate(operation, a, b)._replace(quantity=Quantity.DURATION)
        a, b = self._in_seconds(a), self._in_seconds(b)
        power = node.right.value if isinstance(node.right, ast.Constant) else None
        if operation != Operation.POWER or power not in (0.5, *range(1, 65)):
            return self.operate(operation, a, b)
        if power == 0.5:
            return self._rounded(Operation.SQRT, a)
        product = a
        for bit in f"{int(power):b}"[1:]:  # type: ignore[arg-type]
            product = self.operate(Operation.MULTIPLY, product, product, True)
            product = self.operate(Operation.MULTIPLY, product, a) if bit == "1" else product
        return product if a.is_exact else self._rounded(Operation.ADD, product, self.constant(0))

    def _call(self, name: str, arguments: list[ast.expr]) -> Value:
        if name in MATHEMATICS:
            a = self.number(arguments[0])
            return (
                self.operate(Operation.ABS, a)
                if name == "abs"
                else self._rounded(Operation[name.upper()], a)
            )
        if name in ("minimum", "maximum"):
            a, b = self._pair(*arguments)
            if a.quantity != b.quantity:
                a, b = self._in_seconds(a), self._in_seconds(b)
            return self.operate(Operation[name.upper()], a, b)._replace(
                quantity=a.quantity, zone=a.zone
            )
        time = self._value(arguments[0])
        if name == "I":
            return time
        allowed = (
            Quantity.TIME_STAMP,
            Quantity.UNKNOWN,
            *[Quantity.DURATION] * (name not in CALENDAR),
        )
        if time.quantity not in allowed:
            raise DataError(
                f"{name}() needs dates or time stamps, and {ast.unparse(arguments[0])} holds none"
            )
        if name not in CALENDAR:
            count = self.operate(
                Operation.DIVIDE,
                time,
                self.constant(_DAY if name == "days" else _DAY * 3_652_425 // 10_000),
            )
            is_year = name == "years" and time.quantity != Quantity.DURATION
            return self.operate(Operation.ADD, count, self.constant(1970)) if is_year else count
        if time.zone not in _UTC:
            raise DataError(
                f"{name}() would be in UTC, and {ast.unparse(arguments[0])} is on another clock "
                f"({time.zone}); give its local times without a zone, as pandas' "
                "tz_localize(None) does"
            )
        return Value(self.step("calendar", CalendarPart[name.upper()], time.number))

    def _text_column(self, node: ast.expr, others: Sequence[ast.expr]) -> Input | None:
        """The column that is to be compared with the others as text, if it is one."""
        if not isinstance(node, ast.Name) or self._is_pi(node.id):
            return None
        column = self._find(node.id)
        could_be_text = column.quantity == Quantity.UNKNOWN or (
            column.is_spelt and column.quantity == Quantity.NUMBER
        )
        return (
            column
            if column.quantity is None
            or (could_be_text and any(_text_of(other) is not None for other in others))
            else None
        )

    def _compare(self, left: ast.expr, operator: ast.cmpop, right: ast.expr) -> Value:
        if isinstance(operator, ast.NotEq | ast.NotIn):
            opposite = ast.Eq() if isinstance(operator, ast.NotEq) else ast.In()
            return self._rounded(Operation.NEGATION, self._compare(left, opposite, right))
        if isinstance(operator, ast.In):
            return self._is_among(left, getattr(right, "elts", None))
        if isinstance(operator, ast.Gt | ast.GtE) or (
            isinstance(operator, ast.Eq) and isinstance(left, ast.Constant)
        ):
            left, right = right, left
        if isinstance(operator, ast.Eq) and (column := self._text_column(left, [right])):
            if other := self._text_column(right, []):
                return Value(self.step("same_text", self._key(column), self._key(other)))
            return self._is_among(left, [right])
        a, b = self._pair(left, right)
        if a.quantity != b.quantity and Quantity.UNKNOWN not in (a.quantity, b.quantity):
            raise DataError(
                f"{ast.unparse(left)} and {ast.unparse(right)} cannot be compared; a date goes in "
                "quotes, as '2024-01-31'"
            )
        is_strict = isinstance(operator, ast.Lt | ast.Gt)
        return self._rounded(
            Operation.EQUAL
            if isinstance(operator, ast.Eq)
            else Operation.LESS
            if is_strict
            else Operation.LESS_EQUAL,
            a,
            b,
        )

    def _is_among(self, node: ast.expr, items: list[ast.expr] | None) -> Value:
        if items is None:
            raise OptionError("`in` needs a list, such as ['a', 'b']")
        column, constants = (
            self._text_column(node, items),
            [getattr(item, "value", None) for item in items],
        )
        is_mixed = len({isinstance(constant, str) for constant in constants}) > 1
        if column and column.quantity is not None and is_mixed:
            column = None
        if column and all(isinstance(constant, str | int) for constant in constants):
            code = self.step("code", True, self._key(column), tuple(map(str, constants)))
        elif column:
            raise DataError(
                f"column {column.name!r} holds text, so it can be compared only with text"
            )
        elif (
            all(type(constant) is int for constant in constants)
            and self._value(node).quantity == Quantity.NUMBER
        ):
            code = self.step("code", False, self._value(node).number, tuple(map(str, constants)))
        else:
            return self._all(
                Operation.EITHER,
                [self._compare(node, ast.Eq(), item) for item in items] or [self.constant(0)],
            )
        return self._rounded(Operation.LESS_EQUAL, self.constant(0), Value(code))


def _text_of(node: ast.expr) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def _nanoseconds(text: str, quantity: Quantity, zone: str) -> int:
    """A date without an offset is on the column's own clock."""
    try:
        if quantity == Quantity.DURATION:
            hours, minutes, seconds = text.split(":")
            whole = (abs(int(hours)) * 60 + int(minutes)) * 60 * _SECOND
            return (whole + round(float(seconds) * _SECOND)) * (-1 if "-" in hours else 1)
        time = dt.datetime.fromisoformat(
            text + "-01-01"[len(text) - 4 :] if len(text) in (4, 7) else text
        )
    except (ValueError, OverflowError):
        example = "25:00:01" if quantity == Quantity.DURATION else "2024-01-31 12:00"
        raise OptionError(f"{text!r} is not a time such as {example!r}") from None
    if time.tzinfo is None and zone not in _UTC:
        from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

        try:
            time = time.replace(tzinfo=ZoneInfo(zone))
        except (ZoneInfoNotFoundError, ValueError):
            raise DataError(
                f"{text!r} needs an offset such as +01:00, since its column has one"
            ) from None
    since = time.replace(tzinfo=time.tzinfo or dt.UTC) - dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
    return since // dt.timedelta(microseconds=1) * 1000


def program_of(steps: Sequence[Step]) -> _core.Program:
    program = _core.Program()
    for method, *arguments in steps:
        if method == "code":
            arguments[-1] = _core.Codes(list(map(str.encode, arguments[-1])), -1)
        getattr(program, method)(*arguments)
    return program
