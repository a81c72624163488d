"""Small files that are written alike, read as one text. Opening each for itself would take many
times as long as reading it does."""

import os
from bisect import bisect_right
from io import BytesIO
from itertools import accumulate

from sigmafit import _core
from sigmafit._base.errors import DataError
from sigmafit._data.csv.part import Plan, lines_in_words
from sigmafit._data.csv.text import HEAD_BYTES, blanks_of
from sigmafit._data.csv.totals import ends_like_totals
from sigmafit._data.table import Part

BATCH_BYTES = 1 << 20


def is_small(size: int) -> bool:
    return 0 < size < 4 * HEAD_BYTES


def _contents(path: str, size: int) -> bytes:
    """Empty if there is anything for the general reader to report."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            data = os.read(descriptor, size + 1)
        finally:
            os.close(descriptor)
    except OSError:
        return b""
    return data if len(data) == size else b""


def _is_utf8(text: bytes) -> bool:
    return text.isascii() or text.decode(errors="replace").encode() == text


class Batch(Part):
    @classmethod
    def of(cls, paths: list[str], sizes: list[int], plan: Plan) -> "Batch | None":
        """None unless each file has the plan's preamble, and then plain rows alone."""
        preamble, terminator = plan.layout.preamble, plan.layout.dialect[1:]
        blanks, bodies = blanks_of(plan.grammar.options), []
        for data in map(_contents, paths, sizes):
            body = data[len(preamble) :].rstrip(b"\r\n")
            last_line = body[body.rfind(terminator) + 1 :]
            has_open_quote = b'"' in body and body.count(b'"') % 2
            if not data.startswith(preamble) or has_open_quote or not last_line.strip(blanks):
                return None
            bodies.append(body)
        text = terminator.join([*bodies, b""])
        is_plain = (
            (text.isascii() or (plan.encoding.startswith("utf-8") and _is_utf8(text)))
            and not _core.mentions_totals(text)
            and not ends_like_totals(
                b"\n".join(body[body.rfind(terminator) + 1 :] for body in bodies), "utf-8"
            )
            and _core.holds_only_rows(text, plan.core)
        )
        return cls(paths, bodies, text, plan, sum(sizes)) if is_plain else None

    def __init__(
        self, paths: list[str], bodies: list[bytes], text: bytes, plan: Plan, size: int
    ) -> None:
        self.size = size
        self._paths, self._text, self._plan = paths, text, plan
        self._starts = [0, *accumulate(len(body) + 1 for body in bodies)]
        super().__init__(_core.CsvSource(BytesIO(text).read, plan.core, None, 0), paths[0])

    def explain(self, cause: _core.Cause) -> DataError | None:
        if not isinstance(cause, _core.BadText):
            return None
        number, layout = bisect_right(self._starts, cause.offset) - 1, self._plan.layout
        line = layout.line + self._text.count(
            layout.dialect[1:], self._starts[number], cause.offset
        )
        return self._plan.bad_value(f"{self._paths[number]}, line {line}", cause)

    def finish(self) -> str:
        above = self._plan.layout.lines_passed_over
        files = f"{self._paths[0]} and the next {len(self._paths) - 1:,} files"
        return f"lines passed over in {files}: {lines_in_words(above, len(above))}" if above else ""
