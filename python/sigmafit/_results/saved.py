"""Results that pickle and save, and where they came from."""

import os
import threading
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from sigmafit._base.errors import DataError
from sigmafit._base.output import Path, check_replaceable, locked, replacing
from sigmafit._data.fingerprints import WHERE, Fingerprint, joined_files
from sigmafit._results.format import CHECKSUM_BYTES, MAGIC, Saved, decode, encode, validating
from sigmafit._results.header import checked

if TYPE_CHECKING:
    from sigmafit._data.rows import Rows

# One lock does for all updates, since they are brief. A fork waits for it, or the child could
# inherit it held by a thread that it does not have.
UPDATING = threading.RLock()
os.register_at_fork(
    before=UPDATING.acquire, after_in_parent=UPDATING.release, after_in_child=UPDATING.release
)


class Provenance(NamedTuple):
    """What is known of a result's sources."""

    remarks: tuple[str, ...] = ()
    """What reading the files had to say."""
    versions: dict[str, bytes] | None = None
    """The checksum of each file that the sums were loaded from."""

    n_filtered: int = 0
    files: tuple[Fingerprint, ...] = ()

    @classmethod
    def of(cls, rows: "Rows") -> "Provenance":
        """After a pass. A file may serve twice under different conditions."""
        choice, files = rows.filter_key if rows.table.files else "", tuple(rows.table.files)
        if choice:
            files = tuple(file._replace(rows=file.rows + WHERE + choice) for file in files)
        return cls(rows.table.remarks, None, rows.n_filtered, files)

    def plus(self, other: "Provenance") -> "Provenance":
        """Refuses a file that both hold."""
        return Provenance(
            (self.remarks + other.remarks)[:20],
            (other.versions or {}) | (self.versions or {}),
            self.n_filtered + other.n_filtered,
            joined_files(self.files, other.files),
        )

    def fields(self, is_rounded: bool) -> dict[str, Any]:
        return {
            "rounded": is_rounded,
            "filtered": self.n_filtered,
            "files": [file.fields() for file in self.files],
        }

    @classmethod
    def restored(cls, saved: Saved, versions: dict[str, bytes] | None) -> "Provenance":
        files = (
            Fingerprint(
                checked(f["name"], str),
                checked(f["size"], int),
                checked(f["rows"], str),
                f["digest"] and checked(f["digest"], str),
            )
            for f in saved.rows["files"]
        )
        return cls((), versions, checked(saved.rows["filtered"], int), tuple(files))


NO_PROVENANCE = Provenance()


class Saveable:
    __slots__ = ()
    _kind: ClassVar[str]
    _provenance: Provenance

    def _saved(self) -> Saved:
        raise NotImplementedError

    def _restore(self, saved: Saved, provenance: Provenance) -> None:
        """Takes the place of `__init__`."""
        raise NotImplementedError

    def save(self, path: Path) -> None:
        """Write a `.sigmafit` file, whole or not at all. `sigmafit.load` reads it.

        It replaces no file of another kind, nor one that has changed since these sums were loaded
        from it.
        """
        state, target, versions = (
            encode(self._saved()),
            os.path.realpath(path),
            self._provenance.versions,
        )
        check_replaceable(path, MAGIC, "a file that sigmafit saved")
        if not versions or target not in versions:
            with replacing(path) as file:
                file.write(state)
            return
        with locked(target) as current:
            if current and current.read()[-CHECKSUM_BYTES:] != versions[target]:
                raise DataError(
                    f"{os.fspath(path)} has changed since these sums were loaded from it, and "
                    "saving would undo that; load it again and repeat the update, or save under "
                    "another name"
                )
            with replacing(path) as file:
                file.write(state)
        versions[target] = state[-CHECKSUM_BYTES:]

    def __getstate__(self) -> Any:
        return encode(self._saved())

    def __setstate__(self, state: Any) -> None:
        saved = decode(state)
        with validating():
            if saved.kind != self._kind:
                raise ValueError(f"it holds {saved.kind!r}, not {self._kind!r}")
            self._restore(saved, Provenance.restored(saved, None))
