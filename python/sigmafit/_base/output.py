"""Writing files so that nothing is lost."""

import fcntl
import io
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO, TypeAlias

from sigmafit._base.errors import OptionError

Path: TypeAlias = str | os.PathLike[str]


def identity_of(file: Any) -> object:
    """The same for all names of one file, and for anything that has it open."""
    try:
        status = os.stat(file if isinstance(file, str | os.PathLike) else file.fileno())
    except (OSError, AttributeError, ValueError):
        return object()
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else object()


@contextmanager
def writing_csv(out: Any) -> Iterator[Any]:
    """A path is replaced whole or not at all, and a binary file stays open."""
    if not isinstance(out, str | os.PathLike):
        if isinstance(out, io.TextIOBase) or not hasattr(out, "write"):
            raise OptionError(
                f'out must be a path or a file opened with "wb", not {type(out).__name__}'
            )
        yield out
        getattr(out, "flush", list)()
        return
    suffix = os.path.splitext(out)[1][1:].lower()
    if suffix in ("sigmafit", "parquet", "xlsx", "zip"):
        raise OptionError(f"the output is CSV, so it cannot be named {os.fspath(out)}")
    # Unlike sums, these results can be made again after a power cut.
    with replacing(out, waits_for_disk=False) as file:
        if suffix in ("gz", "bz2", "xz", "zst"):
            from xopen import xopen

            with xopen(file, "wb", threads=0, format=suffix) as compressed:
                yield compressed
        else:
            yield file


def write_text(file: Any, text: bytes) -> None:
    """A terminal gets no control characters."""
    is_terminal = hasattr(file, "isatty") and file.isatty()
    file.write(
        re.sub(rb"[\x00-\x08\x0b-\x1f\x7f]|\xc2[\x80-\x9f]", b"?", text) if is_terminal else text
    )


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
def replacing(path: Path, waits_for_disk: bool = True) -> Iterator[BinaryIO]:
    """A file that takes the path's place once it is whole, and otherwise vanishes."""
    if _is_stream(path):
        with open(path, "ab") as stream:
            yield stream
        return
    target = os.path.realpath(path)
    temporary = os.path.join(os.path.dirname(target), f".sigmafit-{os.urandom(8).hex()}.tmp")
    try:
        with open(temporary, "xb") as file:
            with suppress(FileNotFoundError):
                os.chmod(temporary, stat.S_IMODE(os.stat(target).st_mode))
            yield file
            file.flush()
            if waits_for_disk:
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
