"""The one byte format of pickles and saved files. docs/format.md specifies it."""

import json
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from sigmafit import _core
from sigmafit._columns import Columns
from sigmafit._errors import DataError
from sigmafit._options import checked_degree, checked_intercept, checked_ridge
from sigmafit._settings import configured_threads
from sigmafit._statistics import Model

MAGIC = b"\x89SIGMAFIT\r\n\x1a"
VERSION = 1

_PREFIX = struct.Struct("<12sIQQ")  # magic, version, header bytes, payload bytes
_CHECKSUM = struct.Struct("<I")


class Saved(NamedTuple):
    kind: str
    model: dict[str, Any]
    columns: Columns | None
    payload: bytes


def encode(kind: str, model: dict[str, Any], columns: Columns | None, payload: bytes) -> bytes:
    fields = {"kind": kind, "model": model, "columns": columns and columns._asdict()}
    header = json.dumps(fields, sort_keys=True).encode()
    body = _PREFIX.pack(MAGIC, VERSION, len(header), len(payload)) + header + payload
    return body + _CHECKSUM.pack(zlib.crc32(body))


def options_of(model: Model) -> dict[str, Any]:
    return {"degree": model.degree, "intercept": model.intercept, "ridge": model.ridge}


@contextmanager
def validating() -> Iterator[None]:
    """Bytes with a true checksum may still have been written by something else."""
    try:
        yield
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError, _core.Fault) as error:
        raise DataError(f"the saved data is not valid: {error}") from None


def decode(data: bytes, kind: str | None = None) -> Saved:
    configured_threads()
    header, payload = _unwrap(data)
    with validating():
        fields = json.loads(header)
        if kind not in (None, fields["kind"]):
            raise ValueError(f"it holds {fields['kind']!r}, not {kind!r}")
        model, columns = fields["model"], fields["columns"]
        checked_degree(model["degree"], 1)
        if fields["kind"] != "moments":
            checked_intercept(model["intercept"], model["degree"] > 0)
            checked_ridge(model["ridge"])
        if columns is not None:
            names: Any = {k: tuple(v) if isinstance(v, list) else v for k, v in columns.items()}
            columns = Columns(**names)
            if (
                not all(isinstance(name, str) for name in columns.x + columns.y + columns.by)
                or not columns.y
            ):
                raise ValueError("its names are not text")
        return Saved(fields["kind"], model, columns, payload)


def check_names(columns: Columns | None, predictors: int, targets: int) -> Columns:
    if (
        columns is None
        or (predictors, targets) != (len(columns.x), len(columns.y))
        or (columns.single and targets > 1)
    ):
        raise ValueError("its names do not match its sums")
    return columns


def sums_of(saved: Saved) -> tuple[_core.Moments, Columns]:
    with validating():
        sums = _core.Moments.from_bytes(saved.payload)
        if saved.model["degree"] > sums.degree:
            raise ValueError("its degree is above that of its sums")
        return sums, check_names(saved.columns, sums.predictors, sums.targets)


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
