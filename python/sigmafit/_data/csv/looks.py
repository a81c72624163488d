"""What a cell looks like, before its column's format is known."""

import re
from collections.abc import Sequence

from sigmafit._data.csv.options import CSV

MISSING = ("na", "n/a", "nan", "null", "none", "#n/a", "<na>", "nat")
SPACERS = (" ", "\N{NO-BREAK SPACE}", "\N{NARROW NO-BREAK SPACE}", "\N{THIN SPACE}", "'", "\u2019")
MINUS_SIGNS = ("-", "\N{MINUS SIGN}")

SYMBOL = re.compile(r"[A-Z]{0,2}\$|[%£¥¢\u20a0-\u20bf]")
_SIGN = rf"[+{re.escape(''.join(MINUS_SIGNS))}]?"
_SYMBOL = rf"(?:\s?(?:{SYMBOL.pattern})\s?)?"
_WHOLE = rf"(?:\d{{1,3}}(?:[.,{''.join(SPACERS)}]\d{{2,3}})*[.,{''.join(SPACERS)}]\d{{3}}|\d*)"
_NUMBER = rf"\(?{_SIGN}{_SYMBOL}{_SIGN}(?=[.,]?\d){_WHOLE}(?:[.,]\d*)?(?:[eE][-+]?\d+)?{_SYMBOL}\)?"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zA-Z]{0,6}"
_DAY = (
    r"\d{1,4}[-/.]\d{1,2}(?:[-/.]\d{1,4})?"
    rf"|(?:\d{{1,2}}[- /])?{_MONTH}[- /](?:\d{{1,2}},? )?\d{{2,4}}"
)
_CLOCK = r"\d+:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?i:[ap]m)? ?(?:Z|UTC|GMT)?(?:[-+][\d:]+)?"
_VALUE = re.compile(rf"{_NUMBER}|(?:{_DAY})(?:(?:T|,? ){_CLOCK})?|{_CLOCK}")

_TOTAL = re.compile(
    r"(?i)\W*(?:(?:grand |sub-?|overall )?(?:totals?|totale|totaal|sum|summe|somme|suma)\b.{0,30}"
    r"|gesamt.{0,30}|insgesamt|итого|всего|合计|总计|合計|합계|average|avg|mean|median|overall)\W*"
)


def is_value(cell: str) -> bool:
    """Whether a cell could be a number or a time in some spelling."""
    return len(cell) < 400 and _VALUE.fullmatch(cell) is not None


def missing_texts(options: CSV) -> set[str]:
    return {"", *MISSING, *(str(entry).strip().lower() for entry in options.na)}


def total_label(cells: Sequence[str]) -> str | None:
    """The cell that marks a row as a total of the others, if there is one."""
    labels = [cell for cell in cells if cell and not is_value(cell)]
    found = [c for c in labels if c.lower().rstrip(":") == "total"] + labels[:1]
    return next((label for label in found if _TOTAL.fullmatch(label)), None)
