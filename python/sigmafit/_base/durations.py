"""Spans of time of a fixed length, however they are written."""

import re
from datetime import timedelta
from fractions import Fraction
from typing import Any

import numpy as np

from sigmafit._base.errors import OptionError

_SECOND = 10**9
_SPELLINGS = {
    1: "ns nanosecond",
    10**3: "us µs μs microsecond",
    10**6: "ms millisecond",
    _SECOND: "s sec second",
    60 * _SECOND: "m min minute",
    3600 * _SECOND: "h hr hour",
    86400 * _SECOND: "d day",
    7 * 86400 * _SECOND: "w week",
}
_UNITS = {
    spelling: size
    for size, words in _SPELLINGS.items()
    for word in words.split()
    for spelling in (word, word + "s" * (len(word) > 2))
}
_OF_THE_CALENDAR = r"M[SE]?|(?i:mo|months?|q[se]?|quarters?|[ya][se]?|yrs?|years?|b)"
_PART = r"(\d{1,30}(?:\.\d{1,30})?) ?([^\W\d]+)"


def is_duration(value: object) -> bool:
    """Or an attempt at one, such as a month."""
    return isinstance(value, str | timedelta | np.timedelta64) or hasattr(value, "freqstr")


def nanoseconds_of(value: Any, name: str) -> int:
    count = _count(value)
    if count is None:
        raise OptionError(f'{name}={value!r} has no fixed length; give it in days, as in "30d"')
    if not 1 <= count < 2**63:
        raise OptionError(
            f'{name} must be a number of rows, or a duration such as "90min" or "365d" from 1 ns '
            f"to 292 years, not {value!r}"
        )
    return count


def _count(value: Any) -> int | None:
    """0 for what is no duration, and None for one that depends on the calendar."""
    if isinstance(value, str):
        if not re.fullmatch(f"(?:{_PART} ?)+", value.strip()):
            return 0
        parts = re.findall(_PART, value)
        if any(re.fullmatch(_OF_THE_CALENDAR, unit) for _, unit in parts):
            return None
        if any(unit.lower() not in _UNITS for _, unit in parts):
            return 0
        return round(sum(Fraction(number) * _UNITS[unit.lower()] for number, unit in parts))
    if isinstance(value, timedelta):
        return value // timedelta(microseconds=1) * 1000 + int(getattr(value, "nanoseconds", 0))
    if isinstance(value, np.timedelta64):
        unit, step = np.datetime_data(value.dtype)
        return _count(f"{int(value.astype(np.int64)) * step}{unit}")
    # One of pandas' offsets, whose name may tie it to a day of the week or month.
    return _count(value.freqstr if value.n != 1 else f"1{value.freqstr}") or None
