"""What a user can say about a file."""

import codecs
import re
from collections.abc import Iterable
from numbers import Real
from typing import Any

from sigmafit._base.errors import OptionError
from sigmafit._base.options import whole_number

_DIRECTIVES = "YymbBdjaAHIMSfpz%"
_SEPARATOR_NAMES = {"\\t": "\t", "tab": "\t", "space": " ", "\\s+": " "}


def option(name: str, value: object = ...) -> str:
    """An option as a message names it, for Python and for the command line."""
    flag = "--" + name.replace("_", "-")
    if value is ...:
        return f"{name}= ({flag})"
    return f"{name}={value!r} ({flag}{'' if value is True else f' {value}'})"


def _truth(value: bool | None, name: str) -> bool | None:
    if value is None or isinstance(value, bool):
        return value
    raise OptionError(f"{name} must be True or False, not {value!r}")


def _one_of(value: str | None, name: str, allowed: str) -> str | None:
    if value is None or (isinstance(value, str) and len(value) == 1 and value in allowed):
        return value
    raise OptionError(f"{name} must be one of {', '.join(map(repr, allowed))}, not {value!r}")


class CSV:
    """Delimited text, with options that override what is otherwise read off its head.

    Args:
        path: A path, a glob, a list of those, or a binary file object.
        sep: The separator. `" "` means runs of spaces and tabs.
        decimal: The decimal mark, `"."` or `","`.
        thousands: The mark between groups of digits.
        header: Whether a row names the columns. Without one they are `"0"`, `"1"`, ...
        skip_rows: Lines to pass over at the start.
        skip_footer: Lines to pass over at the end, not counting blank ones. 0 also says that
            rows labelled "Total" or the like are data.
        na: More cells that count as missing. A number, or text that spells one, matches by value.
        encoding: A codec name.
        date_format: How dates are written, in the directives of `strptime`.
        ragged: Take any row that reaches the wanted fields, however many it has.
        row_labels: Whether each row starts with a label that the header has no name for.
        keep_na_keys: Take `NA`, `None` and the like as keys, not as missing ones.
    """

    __module__ = "sigmafit"
    ragged = keep_na_keys = False
    row_labels: bool | None = None

    def __init__(
        self,
        path: Any,
        *,
        sep: str | None = None,
        decimal: str | None = None,
        thousands: str | None = None,
        header: bool | None = None,
        skip_rows: int | None = None,
        skip_footer: int | None = None,
        na: Iterable[str | float] | str | float = (),
        encoding: str | None = None,
        date_format: str | None = None,
        ragged: bool = False,
        row_labels: bool | None = None,
        keep_na_keys: bool = False,
    ) -> None:
        self.path = path
        self.sep = _checked_separator(sep)
        self.decimal = _one_of(decimal, "decimal", ".,")
        self.thousands = _one_of(thousands, "thousands", ",. '_")
        if decimal is not None and decimal == thousands:
            raise OptionError("decimal and thousands must differ")
        if header is not None and not isinstance(header, bool):
            raise OptionError(f"header must be True or False, not {header!r}; see also skip_rows")
        self.header = header
        self.skip_rows = whole_number(0 if skip_rows is None else skip_rows, "skip_rows", 0, 10**5)
        self.skip_footer = (
            None if skip_footer is None else whole_number(skip_footer, "skip_footer", 0, 10**4)
        )
        self.na = tuple(na) if isinstance(na, Iterable) and not isinstance(na, str) else (na,)
        if not all(isinstance(entry, str | Real) for entry in self.na):
            raise OptionError(f"na must hold text and numbers, not {na!r}")
        self.encoding = _checked_encoding(encoding)
        self.date_format = _checked_date_format(date_format)
        self.ragged = bool(_truth(ragged, "ragged"))
        self.row_labels = _truth(row_labels, "row_labels")
        self.keep_na_keys = bool(_truth(keep_na_keys, "keep_na_keys"))

    def __repr__(self) -> str:
        defaults = vars(CSV(None))
        given = [f", {k}={v!r}" for k, v in vars(self).items() if v != defaults[k] and k != "path"]
        return f"CSV({self.path!r}{''.join(given)})"


def _checked_separator(sep: str | None) -> str | None:
    if sep is None:
        return None
    character = _SEPARATOR_NAMES.get(sep, sep) if isinstance(sep, str) else ""
    if not re.fullmatch(r'(?![0-9A-Za-z"\r\n])[\x01-\x7f]', character):
        raise OptionError(f"sep must be one ASCII mark, a space or a tab, not {sep!r}")
    return character


def _checked_encoding(encoding: str | None) -> str | None:
    if encoding is None:
        return None
    try:
        "a".encode(encoding)  # codecs that are not for text refuse this
    except (LookupError, TypeError):
        raise OptionError(f"encoding {encoding!r} is not known") from None
    return codecs.lookup(encoding).name


def _checked_date_format(date_format: str | None) -> str | None:
    if date_format is None:
        return None
    directives = re.findall("%(.?)", date_format) if isinstance(date_format, str) else []
    if not directives or not all(d and d in _DIRECTIVES for d in directives):
        known = " ".join(f"%{directive}" for directive in _DIRECTIVES)
        raise OptionError(f"date_format must be made of {known}, not {date_format!r}")
    return date_format
