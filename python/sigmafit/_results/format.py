"""The one byte format of pickles and saved files. docs/format.md specifies it."""

import struct
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from sigmafit import _core
from sigmafit._base.errors import DataError
from sigmafit._base.options import checked_model
from sigmafit._base.settings import configured_threads
from sigmafit._core import Model
from sigmafit._model.columns import Columns
from sigmafit._results.header import columns_from, fields_of_columns, upgraded

MAGIC = b"\x89SIGMAFIT\r\n\x1a"
VERSION = 2
_SECTIONS = (
    "sums",
    "tallies",
    "absorbed",
    "groups",
    "covariance",
    "covariance_root",
    "choice",
    "results",
    "previous",
)

_PREFIX = struct.Struct("<12sIQQ")  # magic, version, header bytes, payload bytes
_CHECKSUM = struct.Struct("<I")
CHECKSUM_BYTES = _CHECKSUM.size


class Saved(NamedTuple):
    """Its methods raise ValueError, KeyError or TypeError where the parts do not fit together."""

    kind: str
    model: dict[str, Any]
    columns: Columns | None
    sections: Mapping[str, bytes]
    rows: dict[str, Any]
    """What is known of the rows that went in."""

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


def fields_of(model: Model) -> dict[str, Any]:
    return {"degree": model.degree, "intercept": model.intercept, "ridge": model.ridge}


def encode(saved: Saved) -> bytes:
    import json

    sections = {name: data for name, data in saved.sections.items() if data}
    fields = {
        "kind": saved.kind,
        "model": saved.model,
        "columns": saved.columns and fields_of_columns(saved.columns),
        "rows": saved.rows,
        "sections": [
            {"name": name, "bytes": len(data), "required": True} for name, data in sections.items()
        ],
    }
    header = json.dumps(fields, sort_keys=True).encode()
    prefix = _PREFIX.pack(MAGIC, VERSION, len(header), sum(map(len, sections.values())))
    body = b"".join([prefix, header, *sections.values()])
    return body + _checksum_of(body)


@contextmanager
def validating() -> Iterator[None]:
    """Bytes with a true checksum may still have been written by something else."""
    try:
        yield
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        RecursionError,
        ArithmeticError,
        _core.Fault,
    ) as error:
        raise DataError(f"the saved data is not valid: {error}") from None


def decode(data: bytes) -> Saved:
    import json

    configured_threads()
    version, header, payload = _unwrap(data)
    with validating():
        fields = json.loads(header)
        fields = upgraded(fields, len(payload)) if version < 2 else fields
        sections, start = {}, 0
        for section in fields["sections"]:
            sections[section["name"]] = payload[start : (start := start + section["bytes"])]
        if start != len(payload):
            raise ValueError("its sections do not fill it")
        unknown = [
            s["name"] for s in fields["sections"] if s["required"] and s["name"] not in _SECTIONS
        ]
        columns = None if unknown or fields["columns"] is None else columns_from(fields["columns"])
        saved = Saved(str(fields["kind"]), fields["model"], columns, sections, fields["rows"])
    if unknown:
        raise DataError(
            f"the saved data holds {unknown[0]!r}, which needs a newer sigmafit; upgrade sigmafit"
        )
    return saved


def _unwrap(data: bytes) -> tuple[int, bytes, bytes]:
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
    if data[end:] != _checksum_of(memoryview(data)[:end]):
        raise DataError("the saved data is damaged: its checksum does not match")
    return version, data[_PREFIX.size : header_end], data[header_end:end]


def _checksum_of(body: bytes | memoryview) -> bytes:
    import zlib

    return _CHECKSUM.pack(zlib.crc32(body))
