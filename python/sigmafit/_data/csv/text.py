"""The bytes of one file: decompressed, in an encoding that the core can cut, less the footer."""

import codecs
import io
import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain
from typing import Any

import chardet
from xopen import xopen

from sigmafit._base.errors import DataError, OptionError, unreadable
from sigmafit._data.csv.options import CSV, option

HEAD_BYTES = 1 << 16
_CHUNK_BYTES = 1 << 18
_FOOTER_BYTES = 1 << 20

_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("cp1252", "cp1251", "gb18030", "cp932", "cp949"),
)
# In these, a byte that looks like a separator or a digit is one.
_ASCII_SUPERSETS = ("utf-8", "cp125", "iso8859")
_NOT_TEXT = {
    b"PK\x03\x04": "a ZIP archive or an Excel workbook (.xlsx); save or extract it as CSV",
    b"\xd0\xcf\x11\xe0": "an Excel workbook (.xls); save it as CSV",
    b"PAR1": "a Parquet file, which is read by its path",
    b"%PDF": "a PDF document",
    b"\x89SIGMAFIT": "saved by sigmafit",
}
_BLANK = b' \t\r\n",;|\x1a'


class _Borrowed(io.RawIOBase):
    """A file without its name, so that its content alone says how it is compressed. Closing this
    leaves the file open."""

    def __init__(self, file: Any) -> None:
        # Between its system calls, a buffered `read` would miss a Ctrl-C and wait on.
        self._read = file.read1 if isinstance(file, io.BufferedReader) else file.read
        self.count = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = 0
        while size < len(buffer) and (data := self._read(len(buffer) - size)):
            if isinstance(data, str):
                raise OptionError('a file object must be binary: open it with mode "rb"')
            buffer[size : size + len(data)] = data
            size += len(data)
        self.count += size
        return size


class Text:
    """The end is held back from `head` and `read` until the footer has been taken off it."""

    def __init__(self, file: Any, options: CSV, closer: ExitStack, as_utf8: bool) -> None:
        """Keys need `as_utf8`, so that they compare equal across files."""
        is_path = isinstance(file, str)
        name = file if is_path else getattr(file, "name", None)
        self.name = name if isinstance(name, str) else "the file"
        self._footer_lines = options.skip_footer or 0
        self._held_back = _FOOTER_BYTES if self._footer_lines else HEAD_BYTES
        self._buffer = bytearray()
        self._ended = False
        self.ending = b""
        """The last bytes before the footer, once they have been reached."""

        try:
            file = closer.enter_context(open(file, "rb", buffering=0)) if is_path else file  # noqa: SIM115
        except OSError as error:
            raise unreadable(self.name, error) from None
        status = os.fstat(file.fileno()) if is_path else None
        self._file = file
        self._size = status.st_size if status and stat.S_ISREG(status.st_mode) else None
        self._raw = _Borrowed(file)
        buffered = io.BufferedReader(self._raw)
        stream = closer.enter_context(xopen(buffered, "rb", threads=0))
        chunks = self._chunks_of(stream, is_compressed=stream is not buffered)
        first = next(chunks, b"")
        self._chunks: Iterator[bytes] = chain([first], chunks)

        encoding = self._encoding_of(first[:HEAD_BYTES], options.encoding)
        is_direct = encoding.startswith("utf-8" if as_utf8 else _ASCII_SUPERSETS)
        self.encoding = encoding.removesuffix("-sig") if is_direct else "utf-8"
        if not is_direct:
            self._chunks = self._transcoded(self._chunks, encoding)
        is_plain = self._size is not None and is_direct and stream is buffered
        self._descriptor: int | None = file.fileno() if is_plain else None

    def _size_now(self) -> int:
        """Of a regular file, which must be no shorter than when it was opened."""
        size = os.fstat(self._file.fileno()).st_size
        if size < (self._size or 0):
            raise DataError(f"{self.name} shrank while it was being read")
        return size

    def _chunks_of(self, stream: Any, is_compressed: bool) -> Iterator[bytes]:
        try:
            while chunk := stream.read(_CHUNK_BYTES):
                yield chunk
        except EOFError:
            raise DataError(f"{self.name}: the compressed data is cut off") from None
        except Exception as error:  # each decompressor has its own class
            if not is_compressed:
                raise
            raise DataError(f"{self.name}: the compressed data is damaged ({error})") from None
        if self._size is not None:
            self._size_now()

    def _transcoded(self, chunks: Iterator[bytes], encoding: str) -> Iterator[bytes]:
        try:
            for text in codecs.iterdecode(chunks, encoding, "replace"):
                yield text.encode()
        except UnicodeError as error:  # even "replace" refuses UTF-16 without its byte order mark
            raise DataError(
                f"{self.name} is not in {encoding} ({error}); see {option('encoding')}"
            ) from None

    def _encoding_of(self, head: bytes, given: str | None) -> str:
        for signature, what in _NOT_TEXT.items():
            if head.startswith(signature):
                raise DataError(f"{self.name} is not a CSV file: it is {what}")
        if given is not None:
            return given
        # Among thousands of plain lines, a short `Temp °C` would count for nothing.
        lines = [line for line in head.splitlines(True) if not line.isascii() or b"\0" in line]
        found = chardet.detect(b"".join(lines) or head, include_encodings=_ENCODINGS)["encoding"]
        if found is None:
            raise DataError(f"{self.name} is not a CSV file: it holds binary data")
        return "utf-8" if found == "ascii" else codecs.lookup(found).name

    def _fill(self, size: int) -> None:
        while not self._ended and len(self._buffer) < size + self._held_back:
            chunk = next(self._chunks, None)
            self._buffer += chunk or b""
            if chunk is None:
                self._ended = True
                del self._buffer[len(self._buffer) - self._footer_size(self._buffer) :]

    def _footer_size(self, last_bytes: bytes | bytearray) -> int:
        kept = bytes(last_bytes[-self._held_back :])
        size = end = len(kept)
        for _ in range(self._footer_lines):
            while end > 0 and kept[end - 1] in _BLANK:
                end -= 1
            line_feed = kept.rfind(b"\n", 0, end)
            end = max(line_feed, kept.rfind(b"\r", line_feed + 1, end)) + 1
        if end == 0 and size == self._held_back:
            raise DataError(f"{self.name}: {option('skip_footer')} is limited to 1 MiB of text")
        self.ending = kept[:end]
        return size - end

    def head(self, size: int) -> tuple[bytes, bool]:
        """The first bytes, and whether they are all."""
        self._fill(size)
        return bytes(self._buffer[:size]), self._ended and len(self._buffer) <= size

    def body(self, offset: int) -> Any:
        """What the core reads from this offset on: a range of a file, or else a `read` function."""
        if self._descriptor is None:
            del self._buffer[:offset]
            return self._read
        size = self._size_now()
        start = max(size - self._held_back, 0)
        end = size - self._footer_size(os.pread(self._descriptor, size - start, start))
        if end < offset:
            raise DataError(f"{self.name} shrank while it was being read")
        return self._descriptor, offset, end

    def _read(self, size: int) -> bytes:
        self._fill(size)
        data = bytes(self._buffer[:size])
        del self._buffer[:size]
        return data

    def stored_bytes_read(self, core_progress: int) -> int:
        return self._raw.count if self._descriptor is None else core_progress
