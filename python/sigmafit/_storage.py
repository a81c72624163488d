"""Saving and loading files."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO, TypeAlias

from sigmafit._errors import DataError, unreadable
from sigmafit._fit import Fit
from sigmafit._fits import GroupFits
from sigmafit._format import MAGIC, decode, validating
from sigmafit._moments import Moments

Path: TypeAlias = str | os.PathLike[str]
_CLASSES: dict[str, Any] = {kind._kind: kind for kind in (Moments, Fit, GroupFits)}


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the path's place once it is whole and on disk, and otherwise vanishes."""
    if os.path.exists(path) and not os.path.isfile(path):  # a device or a pipe
        with open(path, "wb") as stream:
            yield stream
        return
    target = os.path.realpath(path)
    temporary = os.path.join(os.path.dirname(target), f".sigmafit-{os.urandom(8).hex()}.tmp")
    try:
        with open(temporary, "xb") as file:
            with suppress(FileNotFoundError):
                shutil.copymode(target, temporary)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    except OSError as error:
        if error.filename == temporary:
            error.filename = os.fspath(path)
        raise
    finally:
        with suppress(OSError):
            os.unlink(temporary)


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
    return loaded
