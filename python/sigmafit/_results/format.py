"""The one byte format of pickles and saved files. docs/files.md specifies it."""

import json
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from sigmafit import _core
from sigmafit._base.errors import DataError
from sigmafit._base.options import checked_model
from sigmafit._base.settings import configured_threads
from sigmafit._core import Model
from sigmafit._model.columns import Columns

MAGIC = b"\x89SIGMAFIT\r\n\x1a"
VERSION = 1

_PREFIX = struct.Struct("<12sIQQ")  # magic, version, header bytes, payload bytes
_CHECKSUM = struct.Struct("<I")
CHECKSUM_BYTES = _CHECKSUM.size


_COLUMN_FIELDS = ("x", "y", "single", "x_named", "y_named", "weights", "left_out", "by")


class Saved(NamedTuple):
    """Its methods raise ValueError, KeyError or TypeError where the parts do not fit together."""

    kind: str
    model: dict[str, Any]
    columns: Columns | None
    payload: bytes

    def fitted_model(self) -> Model:
        model = self.model
        return checked_model(model["degree"], model["intercept"], model["ridge"], 1)

    def columns_for(self, predictors: int, targets: int) -> Columns:
        columns = self.columns
        if (
            columns is None
            or (predictors, targets) != (len(columns.x), len(columns.y))
            or (columns.single and targets > 1)
        ):
            raise ValueError("its names do not match its sums")
        return columns

    def sums(self) -> tuple[_core.Moments, Columns]:
        sums = _core.Moments.from_bytes(self.payload)
        if self.model["degree"] > sums.degree:
            raise ValueError("its degree is above that of its sums")
        return sums, self.columns_for(sums.predictors, sums.targets)


def fields_of(model: Model) -> dict[str, Any]:
    return {"degree": model.degree, "intercept": model.intercept, "ridge": model.ridge}


def encode(saved: Saved) -> bytes:
    kind, model, columns, payload = saved
    names = columns and {field: getattr(columns, field) for field in _COLUMN_FIELDS}
    fields = {"kind": kind, "model": model, "columns": names}
    header = json.dumps(fields, sort_keys=True).encode()
    body = _PREFIX.pack(MAGIC, VERSION, len(header), len(payload)) + header + payload
    return body + _CHECKSUM.pack(zlib.crc32(body))


@contextmanager
def validating() -> Iterator[None]:
    """Bytes with a true checksum may still have been written by something else."""
    try:
        yield
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError, _core.Fault) as error:
        raise DataError(f"the saved data is not valid: {error}") from None


def decode(data: bytes) -> Saved:
    configured_threads()
    header, payload = _unwrap(data)
    with validating():
        fields = json.loads(header)
        return Saved(str(fields["kind"]), fields["model"], _columns_of(fields["columns"]), payload)


def _columns_of(fields: Any) -> Columns | None:
    if fields is None:
        return None
    values: Any = {k: tuple(v) if isinstance(v, list) else v for k, v in fields.items()}
    columns = Columns(**values)
    names = columns.x + columns.y + columns.by + columns.left_out + (columns.weights or "",)
    if not all(isinstance(name, str) for name in names) or not columns.y:
        raise ValueError("its names are not text")
    if not all(
        isinstance(flag, bool) for flag in (columns.single, columns.x_named, columns.y_named)
    ):
        raise ValueError("its flags are not true or false")
    return columns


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
