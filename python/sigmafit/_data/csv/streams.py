"""Binary streams whose `read` is short only at the end, and what they decompress to."""

import io
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any

from sigmafit._base.errors import DataError, OptionError

_CHUNK_BYTES = 1 << 18
_SIGNATURES = re.compile(
    # pzstd starts with a frame that readers skip.
    rb"(?P<gz>\x1f\x8b)|(?P<zst>\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18)|(?P<bz2>BZh[1-9][1\x17])|"
    rb"(?P<xz>\xfd7zXZ\0)|(?P<zip>PK\x03\x04)"
)


class Borrowed(io.RawIOBase):
    """A file without its name, or any chunks of bytes. Closing this leaves the file open."""

    def __init__(self, read: Callable[[int], Any]) -> None:
        self._read = read
        self._excess = memoryview(b"")
        self.count = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = 0
        while size < len(buffer) and (data := self._excess or self._read(len(buffer) - size)):
            if isinstance(data, str):
                raise OptionError('a file object must be binary: open it with mode "rb"')
            view, room = memoryview(data), len(buffer) - size
            buffer[size : size + len(view[:room])], self._excess = view[:room], view[room:]
            size += len(view[:room])
        self.count += size
        return size


def stream_of(chunks: Iterator[bytes]) -> io.BufferedReader:
    return io.BufferedReader(Borrowed(lambda _: next(filter(None, chunks), b"")))


def chunks_of(stream: Any) -> Iterator[bytes]:
    return iter(lambda: stream.read(_CHUNK_BYTES), b"")


def _each_stream(stream: Any, start_one: Callable[[], Any]) -> Iterator[bytes]:
    """Python's own readers stop without a word at padding, or at a later stream that is damaged."""
    decompressor = None
    while data := stream.read(_CHUNK_BYTES):
        while data or (decompressor and not decompressor.needs_input):
            if decompressor is None and not (data := data.lstrip(b"\0")):
                break
            decompressor = decompressor or start_one()
            yield decompressor.decompress(data, _CHUNK_BYTES)
            data = decompressor.unused_data
            decompressor = None if decompressor.eof else decompressor
    if decompressor is not None:
        raise EOFError


def _only_member(file: Any, name: str, closer: ExitStack) -> Any:
    import zipfile

    try:
        archive = closer.enter_context(zipfile.ZipFile(file))
        members = [n for n in archive.namelist() if not re.search(r"/$|^__MACOSX/|\.DS_Store$", n)]
        if any(member.startswith(("xl/", "mimetype")) for member in members):
            what = "an Excel workbook (.xlsx) or the like; save it as CSV"
        elif len(members) != 1:
            what = f"a ZIP archive of {len(members):,} files; extract those that you want"
        else:
            return closer.enter_context(archive.open(members[0]))
    except (zipfile.BadZipFile, OSError, RuntimeError, AttributeError) as error:
        what = f"a ZIP archive that is damaged, locked or in a pipe ({error})"
    raise DataError(f"{name} is not a CSV file: it is {what}")


def decompressed(stream: "io.BufferedReader[Any]", file: Any, name: str, closer: ExitStack) -> Any:
    """The stream itself if it is not compressed. `file` is what it reads."""
    signature = _SIGNATURES.match(stream.peek(8))
    if signature is None:
        return stream
    if signature["zip"]:
        return _only_member(file, name, closer)
    if signature["bz2"]:
        from bz2 import BZ2Decompressor

        return stream_of(_each_stream(stream, BZ2Decompressor))
    if signature["xz"]:
        from lzma import LZMADecompressor

        return stream_of(_each_stream(stream, LZMADecompressor))
    from xopen import xopen

    return closer.enter_context(xopen(stream, "rb", threads=0, format=signature.lastgroup))
