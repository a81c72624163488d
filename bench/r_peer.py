"""R as a peer: one process holds the data, and runs a call whenever it is asked."""

import shutil
import subprocess
import tempfile
from collections.abc import Callable
from typing import Any

import numpy as np

RSCRIPT = shutil.which("Rscript")

_SERVER = """
d <- read.csv("{path}", stringsAsFactors = TRUE)
call <- function() {call}
asked <- file("stdin", "r")
while (length(readLines(asked, 1))) {{
  cat(format(unname(call()), digits = 17), "\\n")
  flush(stdout())
}}
"""


def in_r(call: str, frame: Any) -> Callable[[], Any]:
    """`call` finds the frame as `d`, with text as factors. Asking and answering are timed too,
    which adds some tens of microseconds."""
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        frame.to_csv(file.name, index=False)
        process = subprocess.Popen(
            [RSCRIPT, "-e", _SERVER.format(path=file.name, call=call)],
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
