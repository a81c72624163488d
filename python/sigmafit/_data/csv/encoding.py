"""A file's encoding, which its first bytes beyond ASCII show."""

import codecs
import re

_WESTERN = ("ascii", "utf-8", "utf-8-sig", "cp1252")
_ALL = (*_WESTERN, "utf-16", "utf-16-le", "utf-16-be", "cp1251", "gb18030", "cp932", "cp949")
# An accented letter stands alone among plain ones, as no Cyrillic or East Asian text does.
_BEYOND_WESTERN = re.compile(rb"[\x80-\xff]{2}|[\x00\x81-\x89]")
_PLAIN = bytes([*b"\t\n\r\x1a", *range(32, 127)])


def detect(text: bytes) -> str | None:
    """None for binary data."""
    import chardet

    if 8 * text.count(b"\0") < len(text):
        # Among thousands of plain cells, a short `°C` would count for nothing. So would a name
        # among numbers whose digits are grouped by no-break spaces.
        words = dict.fromkeys(re.split(rb'[\s,;"\0]+', re.sub(rb"\d", b"0", text)))
        text = b" ".join(word for word in words if word.translate(None, _PLAIN))
    candidates = _ALL if _BEYOND_WESTERN.search(text) else _WESTERN
    found = chardet.detect(text, include_encodings=candidates)["encoding"]
    return found and codecs.lookup("utf-8" if found == "ascii" else found).name


class Encoding:
    """That of the bytes which the core reads. It calls these methods to get keys in UTF-8."""

    def __init__(self, name: str | None) -> None:
        self.is_known = name is not None
        self.name = name or "utf-8"

    def needs_recoding(self, records: bytes) -> bool:
        if not self.is_known:
            lines = [line for line in records.splitlines(True) if not line.isascii()]
            self.name, self.is_known = detect(b"".join(lines)) or self.name, True
        return not self.name.startswith("utf")

    def recode(self, key: bytes) -> bytes:
        return key.decode(self.name, "backslashreplace").encode()
