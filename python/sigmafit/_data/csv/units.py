"""Tells a row of units from a row of data that cannot be read. Units must show that they are."""

import re

_PREFIX = r"(?:[pnuµμmcdhkMGT]|nano|micro|milli|centi|hecto|kilo|mega|giga)?"
_SYMBOLS = (
    r"[smgAVWJNKCFHTSLlth]|Hz|Pa|bar|mol|Wh|Ah|eV|VA|var|lx|lm|cd|Gy|Sv|Bq|rad|sr|Nm|ohm|Ω|B|b/s|M"
)
_WORDS = (
    r"sec(?:ond)?|min(?:ute)?|hr|hour|d|day|week|month|yr|year|met(?:er|re)|gram|ton(?:ne)?|"
    r"lit(?:er|re)|volt|amp(?:ere)?|watt|joule|newton|pascal|hertz|ohm|mole?|bar|kelvin|celsius|"
    r"centigrade|fahrenheit|deg(?:ree)?(?: ?[cfk])?|radian|in(?:ch|che)?|f(?:oo|ee)?t|mi(?:le)?|"
    r"lbf?|oz|gal|ha|mph|kph|kmh|kt|knot|fps|rpm|bpm|psi[ag]?|atm|torr|mmhg|inhg|dbar|db[amv]?|lux|"
    r"pp[mbt]v?|psu|ph|ntu|fnu|rh|pct|percent|ratio|fraction|cal|btu|hp|cfs|cfm|gpm|lpm|sccm|cps|"
    r"px|pixel|byte|bit|count|number|person|sample|tick|step|strain|unit(?:less)?|dimensionless|"
    r"a\.?u\.?|arb|usd|eur|gbp|jpy|chf|dollar|euro|thousand|million|billion|index|"
    # What loggers and exports put where units would be.
    r"avg|smp|tot|max|std|sum|mean|median|first|last|wvc|ts|rn|ticker|date(?:time)?|time(?:stamp)?|"
    r"utc|gmt|string|text|int(?:eger)?|float|double|numeric|real|bool(?:ean)?|continuous|discrete|"
    r"y{2,4}|hh|dd"
)
_KNOWN = re.compile(rf"{_PREFIX}(?:{_SYMBOLS}|(?i:(?:{_WORDS})s?))")
_PLAINLY = re.compile(r"[(\[].*[)\]]|.*[°%‰²³µμ$€£¥^].*|\d+[sdn]")
_MARKER = re.compile(
    r"(?i)[<>≤≥?~#*].*|(?!\d+[sdn]$|1/|10\^)[-+.]?\d.*|"
    r"n\.?[adr]\.?|n/d|tb[acd]|bdl|b?lo[dq]|err(?:or)?|missing|unknown|pending|invalid|fail(?:ed)?"
)
_RULE = re.compile(r"[-=+|:_ ]*")


def is_unit(cell: str) -> bool:
    if len(cell) > 40 or _MARKER.fullmatch(cell):
        return False
    words = re.findall(r"[^\W\d_]+", cell)
    is_known = bool(_KNOWN.fullmatch(cell) or (words and _KNOWN.fullmatch(words[0])))
    return is_known or bool(_PLAINLY.fullmatch(cell))


def is_rule(cells: list[str]) -> bool:
    """A line drawn under the header. A lone dash stands for a missing value."""
    return all(map(_RULE.fullmatch, cells)) and any(len(cell) > 1 for cell in cells)


def are_units(over_values: list[str], over_texts: list[str]) -> bool:
    """For the cells of a row with no value in it, by what the columns below them hold."""
    cells = [cell for cell in over_values if cell.strip("-")]
    if not cells or any(map(_MARKER.fullmatch, cells)):
        return False
    labels = [cell for cell in over_texts if cell.strip("-")]
    if labels and not any(map(is_unit, labels)):
        return all(map(is_unit, cells))
    # A row of data would not have left out its texts.
    return any(map(is_unit, cells)) or (bool(over_texts) and not labels)
