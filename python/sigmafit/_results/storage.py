"""Saving and loading files."""

import os
from typing import Any

from sigmafit._base.errors import DataError, unreadable
from sigmafit._base.output import Path, check_replaceable, locked, replacing
from sigmafit._results.fit import Fit
from sigmafit._results.fits import GroupFits
from sigmafit._results.format import CHECKSUM_BYTES, MAGIC, decode, validating
from sigmafit._results.moments import Moments

_CLASSES: dict[str, Any] = {kind._kind: kind for kind in (Moments, Fit, GroupFits)}


def check_saveable(path: Path) -> None:
    check_replaceable(path, MAGIC, "a file that sigmafit saved")


def write_saved(path: Path, state: bytes) -> None:
    check_saveable(path)
    with replacing(path) as file:
        file.write(state)


def write_update(path: Path, state: bytes, versions: dict[str, bytes]) -> None:
    """`versions` holds the checksum of each file that the sums were loaded from."""
    target = os.path.realpath(path)
    if target not in versions:
        return write_saved(path, state)
    with locked(target) as current:
        if current and current.read()[-CHECKSUM_BYTES:] != versions[target]:
            raise DataError(
                f"{os.fspath(path)} has changed since these sums were loaded from it, and saving "
                "would undo that; load it again and repeat the update, or save under another name"
            )
        write_saved(path, state)
    versions[target] = state[-CHECKSUM_BYTES:]
    return None


def load(path: Path) -> Any:
    """The `Moments`, `Fit` or grouped `Fits` in a `.sigmafit` file. No code in it can run."""
    try:
        with open(path, "rb") as file:
            state = file.read(len(MAGIC))
            state += file.read() if state == MAGIC else b""
    except OSError as error:
        raise unreadable(os.fspath(path), error) from None
    try:
        saved = decode(state)
        kind = _CLASSES.get(saved.kind)
        if kind is None:
            raise DataError("the saved data is of a kind that this sigmafit does not know")
        loaded = kind.__new__(kind)
        with validating():
            loaded._restore(saved)
    except DataError as error:
        raise DataError(f"{os.fspath(path)}: {error}") from None
    if isinstance(loaded, Moments):
        loaded._versions[os.path.realpath(path)] = state[-CHECKSUM_BYTES:]
    return loaded
