"""Fails if a C++ file includes one from a folder that is listed after its own."""

import re
import sys
from pathlib import Path

FOLDERS = ["base", "kernels", "pass", "sources", "stages", "moments", "fit", "many", "bindings"]

root = Path(__file__).parents[1] / "cpp"
wrong = [
    f"{path.relative_to(root)} includes {included}"
    for path in sorted(root.rglob("*.[ch]pp"))
    for included in re.findall(r'#include [<"]((?:pybind11|[^">]+(?="))[^">]*)', path.read_text())
    if FOLDERS.index(included.replace("pybind11", "bindings").split("/")[0])
    > FOLDERS.index(path.relative_to(root).parts[0])
]
sys.exit("\n".join(wrong) or None)
