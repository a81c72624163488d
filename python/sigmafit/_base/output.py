"""Writing files so that nothing is lost."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, TypeAlias

from sigmafit._base.errors import OptionError

Path: TypeAlias = str | os.PathLike[str]


def _is_stream(path: Path) -> bool:
    """A device, a pipe, or a name such as /dev/stdout for something that is open already."""
    if not os.path.exists(path):
        return False
    name = os.path.abspath(path)
    while not name.startswith(("/dev/fd/", "/proc/")):
        if not os.path.islink(name):
            return not os.path.isfile(name)
        name = os.path.normpath(os.path.join(os.path.dirname(name), os.readlink(name)))
    return True


def check_replaceable(path: Path, signatures: bytes | tuple[bytes, ...], kind: str) -> None:
    """A slip such as `--save *.csv` must not cost a file."""
    if _is_stream(path) or not os.path.exists(path):
        return
    with open(path, "rb") as file:
        start = file.read(16)
    if start and not start.startswith(signatures):
        raise OptionError(
            f"{os.fspath(path)} is not {kind}, and writing would overwrite it; choose another "
            "name, or remove it first"
        )


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the path's place once it is whole and on disk, and otherwise vanishes."""
    if _is_stream(path):
        with open(path, "ab") as stream:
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


@contextmanager
def locked(path: Path) -> Iterator[BinaryIO | None]:
    """The file at a path, if there is one, once no one else is in this block for it."""
    while os.path.isfile(path):
        with open(path, "r+b" if os.access(path, os.W_OK) else "rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            # Whoever held the lock may have put another file in its place.
            if os.path.samestat(os.fstat(file.fileno()), os.stat(path)):
                yield file
                return
    yield None
