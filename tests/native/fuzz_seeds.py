"""Writes the fuzzers' first inputs to a folder for each, below the one that is named."""

import sys
import warnings
from pathlib import Path

import numpy as np
import sigmafit as sf
from sigmafit._results.format import decode

# See fuzz_csv.cpp for the four bytes of options.
TEXTS = [
    b'\x10\x08\x01\x07-1.5e3,"a,\n""b",2\r\n# note\n\n+.25,5" c,"1,234.5"\nNA,,-9\n',
    b"\x09\x1a\x10\x201.234,5;(70 %)\n0,12345678901234567890123;0\n",
    b"\x8a\x3c\x29\x05  2024-02-29T10:00:00.5+01:00 \t 25:00:01\n",
    b"\x0f\x35\x00\x40Mon 1 Sept 24 1:02:03.4pm Z\t20243661200\r",
]


def saved_values():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(40, 17)), rng.normal(size=(40, 2))
    y[3, 1] = np.nan
    days, keys = np.arange(40).astype("M8[D]"), np.arange(40) % 2
    yield sf.moments(x[:, :2], y, degree=2, weights=1 + keys)
    yield sf.moments(days, y[:, 0], degree=3)
    yield sf.moments(x, y[:, 0])
    table = {"x": x[:, 0], "y": y[:, 0], "z": y[:, 1], "a": keys, "b": np.arange(40) % 3}
    yield sf.moments("y + z ~ x * C(a) + C(b)", data=table)
    yield sf.moments("y + z ~ x | a + b + a:I(x // 1)", data=table)
    yield sf.fit_groups(x[:, 0], y, by=keys)
    yield sf.fit_groups(days, y[:, 0], by=[keys, keys.astype(str)])


def rows():
    """See fuzz_rows.cpp for the two bytes of options."""
    values = np.random.default_rng(0).integers(24, size=45 * 19, dtype=np.uint8).tobytes()
    return [bytes([job, option]) + values for job in range(5) for option in (2, 17)]


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore", category=sf.MissingWarning):
        payloads = [b"".join(decode(v.__getstate__()).sections.values()) for v in saved_values()]
    for name, inputs in (("csv", TEXTS), ("saved", payloads), ("rows", rows())):
        (folder := Path(sys.argv[1], name)).mkdir(parents=True, exist_ok=True)
        for number, data in enumerate(inputs):
            (folder / f"seed{number}").write_bytes(data)
