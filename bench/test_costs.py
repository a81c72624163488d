"""Memory and start-up time, each in a process of its own."""

import io
import statistics
import subprocess
import sys
import timeit
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pytest

PEAK = """
def peak_megabytes():
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024
"""
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def measure(script: str) -> float:
    command = [sys.executable, "-W", "ignore", "-c", PEAK + script]
    return float(subprocess.run(command, check=True, capture_output=True, text=True).stdout)


@linux_only
@pytest.mark.parametrize(
    ("name", "shape", "dtype", "options"),
    [
        ("line, 1e8 rows", (10**8, 1), "f8", ""),
        ("degree 20, 2e7 rows of float32", (2 * 10**7, 1), "f4", "degree=20"),
        ("1e6 x 99, weights and gaps", (10**6, 99), "f8", "weights=y"),
        ("1e6 x 99 of int64, weights and gaps", (10**6, 99), "i8", "weights=y"),
    ],
)
def test_extra_memory(
    record_property: Any, name: str, shape: Any, dtype: str, options: str
) -> None:
    megabytes = measure(f"""
import numpy as np, sigmafit as sf
rng = np.random.default_rng(0)
x = rng.integers(2**62, size={shape}) if "{dtype}" == "i8" else rng.random({shape}, "{dtype}")
y = rng.random(len(x))
y[::100] = np.nan
before = peak_megabytes()
assert sf.fit(x, y, {options}).n == len(y) * 0.99
print(peak_megabytes() - before)
""")
    record_property(f"extra memory: {name}", (f"{megabytes:.1f} MB", "16 MB"))


def test_import_time(record_property: Any) -> None:
    script = """
import numpy, time
start = time.perf_counter()
import sigmafit
print(time.perf_counter() - start)
"""
    seconds = statistics.median(measure(script) for _ in range(9))
    record_property("`import sigmafit`, beyond numpy", (f"{seconds * 1e3:.1f} ms", "15 ms"))


@linux_only
@pytest.mark.parametrize(("columns", "megabytes"), [(9, 200), (9, 2000), (100, 200)])
def test_memory_of_a_file(
    record_property: Any, tmp_path: Path, columns: int, megabytes: int
) -> None:
    rows = io.BytesIO()
    np.savetxt(rows, np.random.default_rng(0).normal(size=(10_000, columns)), "%.4f", ",")
    with (path := tmp_path / "large.csv").open("wb") as file:
        while file.tell() < megabytes * 1e6:
            file.write(rows.getvalue())
    peak = measure(f"""
import contextlib, io
from sigmafit._cli import main
with contextlib.redirect_stdout(io.StringIO()):
    assert main(["fit", {str(path)!r}, "-y", "0"]) == 0
print(peak_megabytes())
""")
    path.unlink()
    record_property(
        f"whole process: {megabytes:,} MB of CSV, {columns} columns", (f"{peak:.0f} MB", "150 MB")
    )


def test_a_small_file_from_the_command_line(record_property: Any) -> None:
    pytest.importorskip("statsmodels")
    path = str(Path(__file__).parents[1] / "examples" / "houses.csv")
    script = f"""
import pandas, statsmodels.api as sm
frame = pandas.read_csv({path!r})
print(sm.OLS(frame["price"], sm.add_constant(frame[["area", "age"]])).fit().params.to_json())
"""

    def seconds(*arguments: str) -> float:
        command = partial(
            subprocess.run, [sys.executable, *arguments], check=True, capture_output=True
        )
        return statistics.median(timeit.repeat(command, number=1, repeat=5))

    ours, theirs = (
        seconds("-m", "sigmafit", "fit", path, "-y", "price", "--json"),
        seconds("-c", script),
    )
    goal = f"half of pandas and statsmodels' {theirs * 1e3:,.0f} ms"
    record_property("whole process: `sigmafit fit` of a small file", (f"{ours * 1e3:.0f} ms", goal))


@linux_only
@pytest.mark.parametrize("group_rows", [120_000, 10**7])
def test_memory_of_parquet(record_property: Any, tmp_path: Path, group_rows: int) -> None:
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    rng = np.random.default_rng(0)
    table = arrow.table({f"c{j}": rng.normal(size=10**7) for j in range(9)})
    parquet.write_table(table, path := tmp_path / "large.parquet", row_group_size=group_rows)
    peak = measure(
        f"import sigmafit as sf; sf.fit(y='c0', data={str(path)!r}); print(peak_megabytes())"
    )
    path.unlink()
    record_property(
        f"whole process: 720 MB of Parquet, row groups of {group_rows:,}",
        (f"{peak:.0f} MB", "400 MB"),
    )
