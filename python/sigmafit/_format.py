"""The one byte format of pickles and saved files. docs/format.md specifies it."""

import json
import struct
import zlib
from typing import Any

from sigmafit import _core
from sigmafit._columns import Columns
from sigmafit._errors import DataError
from sigmafit._settings import configured_threads

MAGIC = b"\x89SIGMAFIT\r\n\x1a"
VERSION = 1

_PREFIX = struct.Struct("<12sIQQ")  # magic, version, header bytes, payload bytes
_CHECKSUM = struct.Struct("<I")


def encode(
    kind: str, model: dict[str, Any], columns: Columns | None, sums: _core.Moments | None
) -> bytes:
    fields = {"kind": kind, "model": model, "columns": columns and columns._asdict()}
    header = json.dumps(fields, sort_keys=True).encode()
    payload = sums.to_bytes() if sums else b""
    body = _PREFIX.pack(MAGIC, VERSION, len(header), len(payload)) + header + payload
    return body + _CHECKSUM.pack(zlib.crc32(body))


def decode(data: bytes, kind: str) -> tuple[dict[str, Any], Columns | None, _core.Moments | None]:
    configured_threads()
    header, payload = _unwrap(data)
    try:
        fields = json.loads(header)
        if fields["kind"] != kind:
            raise ValueError(f"it holds {fields['kind']!r}, not {kind!r}")
        if fields["columns"] is None:
            return fields["model"], None, None
        names: Any = {
            k: tuple(v) if isinstance(v, list) else v for k, v in fields["columns"].items()
        }
        columns = Columns(**names)
        sums = _core.Moments.from_bytes(payload)
        if (sums.predictors, sums.targets) != (len(columns.x), len(columns.y)):
            raise ValueError("its names do not match its sums")
    except (ValueError, KeyError, TypeError) as error:
        raise DataError(f"the saved data is not valid: {error}") from None
    return fields["model"], columns, sums


def _unwrap(data: bytes) -> tuple[bytes, bytes]:
    if not data.startswith(MAGIC):
        raise DataError("this is not data that sigmafit saved")
    if len(data) < _PREFIX.size:
        raise DataError("the saved data is cut short")
    _, version, header_size, payload_size = _PREFIX.unpack_from(data)
    if version > VERSION:
        raise DataError(
            f"the saved data has format version {version}, and this sigmafit reads up to "
            f"{VERSION}; upgrade sigmafit"
        )
    header_end = _PREFIX.size + header_size
    end = header_end + payload_size
    if len(data) < end + _CHECKSUM.size:
        raise DataError("the saved data is cut short")
    if data[end:] != _CHECKSUM.pack(zlib.crc32(memoryview(data)[:end])):
        raise DataError("the saved data is damaged: its checksum does not match")
    return data[_PREFIX.size : header_end], data[header_end:end]
