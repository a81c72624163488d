"""Recognises a file that went into some sums, so that it is not counted twice."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from sigmafit._base.errors import DataError

WHERE = " where "
_WINDOW, _WINDOWS = 4096, 64


def _digest(path: str, size: int) -> str | None:
    """Of a file's first bytes, or of evenly spaced windows in them."""
    from hashlib import blake2b

    digest = blake2b(digest_size=16)
    try:
        with open(path, "rb", buffering=0) as file:
            if size <= _WINDOW * _WINDOWS:
                digest.update(file.read(size))
            for i in range(_WINDOWS * (size > _WINDOW * _WINDOWS)):
                digest.update(
                    os.pread(file.fileno(), _WINDOW, (size - _WINDOW) * i // (_WINDOWS - 1))
                )
    except OSError:
        return None
    return digest.hexdigest()


class Fingerprint(NamedTuple):
    name: str
    size: int
    rows: str
    """What chose among its rows or added to them: a condition, lines passed over, partitions."""
    digest: str | None = None
    """Found only when it is needed."""
    path: str | None = None
    """None once it has been saved."""

    def settled(self) -> "Fingerprint":
        return (
            self._replace(digest=_digest(self.path, self.size))
            if self.path and not self.digest
            else self
        )

    def fields(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "size": self.size,
            "rows": self.rows,
            "digest": self.settled().digest,
        }


def joined_files(
    known: Sequence[Fingerprint], added: Sequence[Fingerprint]
) -> tuple[Fingerprint, ...]:
    """Equal contents count as one file if either has been saved. So does a file that has grown."""
    known, added = ([mark.settled() for mark in side] for side in (known, added))
    by_contents = {(mark.size, mark.digest, mark.rows): mark for mark in known if mark.digest}
    parts = {(mark.size, mark.digest, mark.rows.partition(WHERE)[0]): mark for mark in known}
    by_name = {(mark.name, mark.rows): mark for mark in known}
    for mark in added if known else ():
        # The whole of a file overlaps any choice of its rows.
        whole = (mark.size, mark.digest or "", mark.rows.partition(WHERE)[0])
        same = by_contents.get((*whole[:2], mark.rows)) or by_contents.get(whole)
        same = same or (None if WHERE in mark.rows else parts.get(whole))
        if same and (same.path is None or mark.path in (None, same.path)):
            copy = f", as {same.name}" * (same.name != mark.name)
            raise DataError(
                f"the sums already hold {mark.name}{copy}, and it would count twice; if it should, "
                "pass it as an open file or on standard input"
            )
        start = by_name.get((mark.name, mark.rows))
        if (
            start
            and mark.path
            and start.size < mark.size
            and start.digest == _digest(mark.path, start.size)
        ):
            raise DataError(
                f"the sums already hold the first {start.size:,} bytes of {mark.name}, which "
                "would count twice; add only its new rows, or fit it afresh"
            )
    return (*known, *added)
