"""R as a peer: one process holds the data, and runs a call whenever it is asked."""

import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

RSCRIPT = shutil.which("Rscript")

_SERVER = """
numbers <- function(path) readBin(path, "double", file.size(path) / 8)
integers <- function(path) readBin(path, "integer", file.size(path) / 4)
texts <- function(path) factor(readLines(path))
d <- data.frame({columns})
call <- function() {call}
asked <- file("stdin", "r")
while (length(readLines(asked, 1))) {{
  cat(format(unname(call()), digits = 17), "\\n")
  flush(stdout())
}}
"""


def _written(column: Any, path: Path) -> str:
    """Returns R's call to read it."""
    if column.dtype.kind not in "if":
        path.write_text("\n".join(column.astype(str)) + "\n")
        return f'texts("{path}")'
    column.to_numpy(column.dtype.kind + ("4" if column.dtype.kind == "i" else "8")).tofile(path)
    return f'{"integers" if column.dtype.kind == "i" else "numbers"}("{path}")'


def in_r(call: str, frame: Any) -> Callable[[], Any]:
    """`call` finds the frame as `d`, with text as factors. Asking and answering are timed too,
    which adds some tens of microseconds."""
    with tempfile.TemporaryDirectory() as folder:
        columns = (f"{name} = {_written(frame[name], Path(folder, name))}" for name in frame)
        script = Path(folder, "server.R")
        script.write_text(_SERVER.format(columns=",\n".join(columns), call=call))
        process = subprocess.Popen(
            [RSCRIPT, script],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=1,
            text=True,
        )

        def ask() -> Any:
            process.stdin.write("\n")
            return np.array(process.stdout.readline().split(), float)

        ask()
    return ask
