"""The files in a folder of Parquet, and the columns that folders such as `site=a` give them."""

import datetime as dt
import os
import re
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from sigmafit._base.errors import DataError

_NULL = "__HIVE_DEFAULT_PARTITION__"


def _in_natural_order(path: str) -> list[Any]:
    """`part.2` comes before `part.10`."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]+)", path))]


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "_")) and "=" not in name


def _typed(texts: set[str]) -> dict[str, Any]:
    """Numbers or dates if nothing is lost by it, so that `01` is not `1`."""
    for read in (int, float, dt.date.fromisoformat):
        with suppress(ValueError):
            values = {text: read(text) for text in texts}
            if all(
                str(value).removesuffix(".0") == text.removesuffix(".0")
                for text, value in values.items()
            ):
                return values
    return {text: text for text in texts}


def files_in(folder: str) -> list[tuple[str, dict[str, Any]]]:
    found: dict[str, dict[str, str]] = {}
    for place, folders, names in os.walk(folder, onerror=_raise, followlinks=True):
        folders[:] = [name for name in folders if not _is_hidden(name)]
        steps = (step.partition("=") for step in os.path.relpath(place, folder).split(os.sep))
        texts = {unquote(name): unquote(text) for name, is_pair, text in steps if is_pair}
        found |= {os.path.join(place, name): texts for name in names if not _is_hidden(name)}
    names = list(dict.fromkeys(name for texts in found.values() for name in texts))
    values = {n: _typed({texts.get(n, _NULL) for texts in found.values()} - {_NULL}) for n in names}
    return [
        (path, {name: values[name].get(found[path].get(name, _NULL)) for name in names})
        for path in sorted(found, key=_in_natural_order)
    ]


def _raise(error: OSError) -> None:
    raise DataError(f"cannot read {error.filename}: {error.strerror}")
