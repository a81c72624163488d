"""The bytes of one file: decompressed, in an encoding that the core can cut, less their ending."""

import codecs
import io
import os
import re
import stat
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from sigmafit._base.errors import DataError, Error, unreadable
from sigmafit._data.csv.encoding import Encoding, detect
from sigmafit._data.csv.options import CSV, option
from sigmafit._data.csv.streams import Borrowed, chunks_of, decompressed, stream_of

HEAD_BYTES = 1 << 16
FOOTER_BYTES = 1 << 20
_PADDING_BYTES = 1 << 26
_MOST_KEPT_BYTES = 1 << 30

# In these, a byte that looks like a separator or a digit is one.
_ASCII_SUPERSETS = ("utf-8", "cp125", "iso8859")
_NOT_TEXT = {
    b"\xd0\xcf\x11\xe0": "an Excel workbook (.xls); save it as CSV",
    b"PAR1": "a Parquet file, which is read by its path",
    b"%PDF": "a PDF document",
    b"\x89SIGMAFIT": "saved by sigmafit",
}
_LINE_END = re.compile(rb"[\r\n]|\Z")


def blanks_of(options: CSV) -> bytes:
    """What an empty row may be made of."""
    return b' \t\r\n",;|\x1a' + (options.sep or "").encode()


class TooFarAhead(Exception):
    """A stream would have to be kept whole."""


class Text:
    """The end is held back until its footer and its empty rows have been taken off."""

    def __init__(self, file: Any, options: CSV, closer: ExitStack) -> None:
        is_path = isinstance(file, str)
        name = file if is_path else getattr(file, "name", None)
        self.name = name if isinstance(name, str) else "the file"
        self._closer = closer.enter_context(ExitStack())
        self._footer_lines = options.skip_footer or 0
        self._held_back = FOOTER_BYTES if self._footer_lines else HEAD_BYTES
        self.blank = blanks_of(options)
        self.ending = b""
        """The last bytes that the core gets, once they have been reached."""

        try:
            file = closer.enter_context(open(file, "rb", buffering=0)) if is_path else file  # noqa: SIM115
        except OSError as error:
            raise unreadable(self.name, error) from None
        status = os.fstat(file.fileno()) if is_path else None
        self._file = file
        self._size = status.st_size if status and stat.S_ISREG(status.st_mode) else None
        # Between its system calls, a buffered `read` would miss a Ctrl-C and wait on.
        self._raw = Borrowed(file.read1 if isinstance(file, io.BufferedReader) else file.read)
        stored = io.BufferedReader(self._raw)
        stream = decompressed(stored, file, self.name, closer)
        self._read = self._checked(stream.read, is_compressed=stream is not stored)

        first = self._read(HEAD_BYTES)
        encoding = self._encoding_of(first, options.encoding)
        is_direct = encoding is None or encoding.startswith(_ASCII_SUPERSETS)
        self.stored_encoding = encoding or "utf-8"
        self.encoding = Encoding(
            encoding and encoding.removesuffix("-sig") if is_direct else "utf-8"
        )
        if not is_direct:
            self._read, first = stream_of(self._transcoded(first, self._read)).read, b""
        is_plain = self._size is not None and is_direct and stream is stored
        self._descriptor: int | None = file.fileno() if is_plain else None

        self._chunks = deque([first])
        self._buffered, self._padding = len(first), len(first) - len(first.rstrip(self.blank))
        self._has_ended = False
        self._taken: deque[bytes] = deque(maxlen=12)
        self._start = self._end = 0

    def _size_now(self) -> int:
        """Of a regular file, which must be no shorter than when it was opened."""
        size = os.fstat(self._file.fileno()).st_size
        if size < (self._size or 0):
            raise DataError(f"{self.name} shrank while it was being read")
        return size

    def _checked(self, read: Callable[[int], bytes], is_compressed: bool) -> Callable[[int], bytes]:
        def checked_read(size: int) -> bytes:
            try:
                data = read(size)
            except EOFError:
                raise DataError(f"{self.name}: the compressed data is cut off") from None
            except Exception as error:  # each decompressor has its own class
                if not is_compressed or isinstance(error, Error | MemoryError):
                    raise
                raise DataError(f"{self.name}: the compressed data is damaged ({error})") from None
            if len(data) < size and self._size is not None:
                self._size_now()
            return data

        return checked_read

    def _transcoded(self, first: bytes, read: Callable[[int], bytes]) -> Iterator[bytes]:
        def chunks() -> Iterator[bytes]:
            yield first
            yield from chunks_of(Borrowed(read))

        try:
            yield from map(str.encode, codecs.iterdecode(chunks(), self.stored_encoding, "replace"))
        except UnicodeError as error:  # even "replace" refuses UTF-16 without its byte order mark
            raise DataError(
                f"{self.name} is not in {self.stored_encoding} ({error}); see {option('encoding')}"
            ) from None

    def _encoding_of(self, head: bytes, given: str | None) -> str | None:
        """None while it could be any."""
        for signature, what in _NOT_TEXT.items():
            if head.startswith(signature):
                raise DataError(f"{self.name} is not a CSV file: it is {what}")
        if given is not None or (head.isascii() and 8 * head.count(b"\0") <= len(head)):
            return given
        if found := detect(head):
            return found
        raise DataError(f"{self.name} is not a CSV file: it holds binary data")

    def _fill(self, size: int) -> None:
        """Reads so that the buffer ends on a multiple of `size`, which spares `_take` a copy."""
        while not self._has_ended and (
            self._buffered - min(self._padding, _PADDING_BYTES) < size + self._held_back
        ):
            wanted = size - self._buffered % size
            chunk = self._read(wanted)
            self._chunks.append(chunk)
            self._buffered += len(chunk)
            last = chunk[-64:] if chunk[-64:].strip(self.blank) else chunk
            content = len(last.rstrip(self.blank))
            self._padding = len(last) - content + (0 if content else self._padding)
            if len(chunk) < wanted:
                rest = self._trimmed(b"".join(self._chunks), is_whole=not self._taken)
                self._chunks, self._buffered, self._has_ended = deque([rest]), len(rest), True

    def _trimmed(self, data: bytes, is_whole: bool) -> bytes:
        """The last bytes, up to the end of their last line that is neither empty nor footer."""
        end = len(data.rstrip(self.blank))
        for _ in range(self._footer_lines):
            line_start = max(data.rfind(b"\n", 0, end), 0)
            end = max(line_start, data.rfind(b"\r", line_start, end))
            while end > 0 and data[end - 1] in self.blank:
                end -= 1
        if end == 0 and self._footer_lines and not is_whole:
            raise DataError(f"{self.name}: {option('skip_footer')} is limited to 1 MiB of text")

        def line_end(start: int) -> int:
            return next(_LINE_END.finditer(data, start)).start()

        end = line_end(end)
        # A lone quote closes a cell that ends in a line break.
        after = data[end : len(data) - len(data[end:].lstrip(self.blank))]
        if after.count(b'"') % 2:
            end = line_end(data.index(b'"', end))
        self.ending = data[max(end - HEAD_BYTES, 0) : end]
        return data[:end]

    def _take(self, size: int) -> bytes:
        self._fill(size)
        parts, count = [], 0
        while self._chunks and count < size:
            parts.append(self._chunks.popleft())
            count += len(parts[-1])
        if count > size:
            self._chunks.appendleft(parts[-1][size - count :])
            parts[-1] = parts[-1][: size - count]
        self._taken.append(data := b"".join(parts))
        self._buffered -= len(data)
        self._end += len(data)
        return data

    def head(self, size: int) -> tuple[bytes, bool]:
        """The first bytes, and whether they are all."""
        self._fill(size)
        return b"".join(self._chunks)[:size], self._has_ended and self._buffered <= size

    def body(self, offset: int) -> Any:
        """What the core reads from this offset on: a range of a file, or else a `read` function."""
        self._start = offset
        if self._descriptor is None:
            if offset:
                self._take(offset)
            return self._take
        self._end = self._buffered if self._has_ended else self._find_end(self._descriptor)
        return self._descriptor, offset, max(self._end, offset)

    def _find_end(self, descriptor: int) -> int:
        size, count = self._size_now(), self._held_back
        while True:
            data = os.pread(descriptor, count, start := max(size - count, 0))
            is_enough = 2 * len(data.rstrip(self.blank)) > self._held_back
            if is_enough or start == 0 or count > _PADDING_BYTES:
                return start + len(self._trimmed(data, is_whole=start == 0))
            count *= 4

    def around(self, offset: int) -> tuple[bytes, bytes] | None:
        """Some of the body before an offset in it, and all after; None if that is too much."""
        offset += self._start
        if self._descriptor is None:
            self._fill(FOOTER_BYTES)
            data = b"".join([*self._taken, *self._chunks])
            start = self._end + self._buffered - len(data)
            if not self._has_ended or offset < start:
                return None
        elif self._end - offset > FOOTER_BYTES:
            return None
        else:
            start = max(offset - 4096, 0)
            data = os.pread(self._descriptor, self._end - start, start)
        return data[max(offset - 4096, self._start, start) - start : offset - start], data[
            offset - start :
        ]

    @contextmanager
    def looking_ahead(self) -> Iterator[None]:
        """What is read of a stream in this block is kept on disk, to be read again."""
        from tempfile import TemporaryFile

        state, read = vars(self) | {"_chunks": self._chunks.copy()}, self._read
        copy = self._closer.enter_context(TemporaryFile())  # noqa: SIM115

        def read_and_keep(size: int) -> bytes:
            if copy.tell() > _MOST_KEPT_BYTES:
                raise TooFarAhead
            copy.write(data := read(size))
            return data

        def read_again(size: int) -> bytes:
            data = copy.read(size)
            return data + read(size - len(data))

        self._read = read_and_keep
        yield
        vars(self).update(state, _read=read_again)
        self._taken.clear()
        copy.seek(0)

    def stored_bytes_read(self, core_progress: int) -> int:
        return self._raw.count if self._descriptor is None else core_progress
