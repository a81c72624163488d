"""The files that a command names."""

import argparse
import glob
import os
import sys
from collections.abc import Sequence
from contextlib import suppress

import sigmafit as sf

_CSV_OPTIONS = (
    *("sep", "decimal", "thousands", "header", "skip_rows", "skip_footer", "na", "encoding"),
    *("date_format", "ragged", "row_labels", "keep_na_keys"),
)


def is_saved(file: str) -> bool:
    return file.lower().endswith(".sigmafit")


def expanded(files: Sequence[str]) -> list[str]:
    found = (
        [file] if os.path.lexists(file) else sorted(glob.glob(file, recursive=True)) or [file]
        for file in files
    )
    return [path for paths in found for path in paths]


def identity_of(file: str | int) -> object:
    with suppress(OSError):
        if os.path.isfile(file):
            return os.stat(file)[1:3]
    return object()


def find_among(file: str | int, files: Sequence[str]) -> str | None:
    """The name by which `files` hold a path or a descriptor, if they do."""
    wanted = identity_of(file)
    return next(
        (path for path in expanded(files) if identity_of(0 if path == "-" else path) == wanted),
        None,
    )


def data_of(args: argparse.Namespace) -> sf.CSV:
    """The files that hold rows."""
    if "-" in args.files and sys.stdin is None:
        raise sf.DataError("standard input is closed")
    files = [sys.stdin.buffer if file == "-" else file for file in args.files if not is_saved(file)]
    return sf.CSV(files, **{name: getattr(args, name) for name in _CSV_OPTIONS})
