"""Opening saved files."""

import os
from typing import Any

from sigmafit._base.errors import DataError, unreadable
from sigmafit._base.output import Path
from sigmafit._results.fit import Fit
from sigmafit._results.format import CHECKSUM_BYTES, MAGIC, decode, validating
from sigmafit._results.groups import GroupFits
from sigmafit._results.moments import Moments
from sigmafit._results.saved import Provenance

_CLASSES: dict[str, Any] = {kind._kind: kind for kind in (Moments, Fit, GroupFits)}


def load(path: Path) -> Any:
    """The `Moments`, `Fit` or `GroupFits` in a `.sigmafit` file. No code in it can run."""
    try:
        with open(path, "rb") as file:
            state = file.read(len(MAGIC))
            state += file.read() if state == MAGIC else b""
    except OSError as error:
        raise unreadable(os.fspath(path), error) from None
    try:
        saved = decode(state)
        kind = _CLASSES.get(saved.kind)
        if kind is None:
            raise DataError("the saved data is of a kind that this sigmafit does not know")
        loaded = kind.__new__(kind)
        with validating():
            loaded._restore(
                saved, Provenance.restored(saved, {os.path.realpath(path): state[-CHECKSUM_BYTES:]})
            )
    except DataError as error:
        raise DataError(f"{os.fspath(path)}: {error}") from None
    return loaded
