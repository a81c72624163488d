"""Memory, start-up time, and how time grows with the input and falls with the threads."""

import io
import json
import shutil
import statistics
import subprocess
import sys
import timeit
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import sigmafit as sf
from report import Cost

PEAK = """
def peak_megabytes():
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024
"""
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def measure(script: str) -> Any:
    command = [sys.executable, "-W", "ignore", "-c", PEAK + script]
    return json.loads(subprocess.run(command, check=True, capture_output=True, text=True).stdout)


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
    record_property(f"extra memory: {name}", Cost.at_most(megabytes, 16, "MB"))


def test_import_time(record_property: Any) -> None:
    script = """
import numpy, time
start = time.perf_counter()
import sigmafit
print(time.perf_counter() - start)
"""
    seconds = statistics.median(measure(script) for _ in range(9))
    record_property("`import sigmafit`, beyond numpy", Cost.at_most(seconds * 1e3, 15, "ms"))


@linux_only
@pytest.mark.parametrize(
    ("columns", "megabytes", "is_robust"),
    [(9, 200, False), (9, 2000, False), (100, 200, False), (9, 2000, True)],
)
def test_memory_of_a_file(
    record_property: Any, tmp_path: Path, columns: int, megabytes: int, is_robust: bool
) -> None:
    rows = io.BytesIO()
    np.savetxt(rows, np.random.default_rng(0).normal(size=(10_000, columns)), "%.4f", ",")
    with (path := tmp_path / "large.csv").open("wb") as file:
        while file.tell() < megabytes * 1e6:
            file.write(rows.getvalue())
    model = ["`0` ~ `1` * C(`2` // 1) + exp(`3`)", "--vcov", "HC1"] if is_robust else ["-y", "0"]
    peak = measure(f"""
import contextlib, io
from sigmafit._cli import main
with contextlib.redirect_stdout(io.StringIO()):
    assert main(["fit", {str(path)!r}, *{model!r}]) == 0
print(peak_megabytes())
""")
    path.unlink()
    record_property(
        f"whole process: {megabytes:,} MB of CSV, {columns} columns"
        + ", a formula with HC1" * is_robust,
        Cost.at_most(peak, 150, "MB"),
    )


@linux_only
def test_memory_of_a_panel_in_files(record_property: Any, tmp_path: Path) -> None:
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    rng = np.random.default_rng(0)
    firm_of_pair = rng.integers(10**5, size=3 * 10**6)
    for number in range(20):
        pair = rng.integers(3 * 10**6, size=5 * 10**6)
        columns = {name: rng.random(len(pair), "f4") for name in ("y", "a", "b")}
        table = arrow.table(columns | {"worker": pair // 3, "firm": firm_of_pair[pair]})
        parquet.write_table(table, tmp_path / f"{number}.parquet", use_dictionary=False)
    peak = measure(f"""
import sigmafit as sf
fit = sf.fit("y ~ a + b | worker + firm", data={str(tmp_path)!r}, cluster=["worker", "firm"])
assert fit.n == 10**8
print(peak_megabytes())
""")
    shutil.rmtree(tmp_path)
    record_property(
        "whole process: 1e8 rows of Parquet, 1e6 workers and 1e5 firms in 3e6 pairs, clustered by "
        "both",
        Cost.at_most(peak, 1000, "MB"),
    )


@linux_only
def test_memory_of_pairs(record_property: Any) -> None:
    extra, saved = measure("""
import pickle, numpy as np, sigmafit as sf
rng, rows = np.random.default_rng(0), 3 * 10**7
table = {name: rng.random(rows) for name in "yab"}
table["worker"], table["year"] = np.divmod(np.arange(rows), 10)
before = peak_megabytes()
fit = sf.fit("y ~ a + b | worker + year", data=table)
print([(peak_megabytes() - before) * 2**20 / rows, len(pickle.dumps(fit)) / rows])
""")
    record_property(
        "bytes a row: 3e6 workers in 10 years, 2 predictors",
        Cost(f"{extra:.0f} in memory, {saved:.0f} saved", "32", max(extra, saved) <= 32),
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
    record_property(
        "whole process: `sigmafit fit` of a small file",
        Cost(f"{ours * 1e3:.0f} ms", goal, ours <= theirs / 2),
    )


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
        Cost.at_most(peak, 400, "MB"),
    )


def least_seconds(call: Any) -> float:
    return min(timeit.repeat(call, number=1, repeat=7))


@pytest.mark.parametrize(
    ("name", "shape", "degree"), [("degree 10", (10**7, 1), 10), ("3e4 x 500", (30_000, 500), 1)]
)
def test_two_threads_against_one(record_property: Any, name: str, shape: Any, degree: int) -> None:
    rng = np.random.default_rng(0)
    call = partial(sf.fit, rng.normal(size=shape), rng.normal(size=shape[0]), degree=degree)
    one, two = (least_seconds(partial(call, threads=threads)) for threads in (1, 2))
    record_property(
        f"two threads against one: {name}", Cost(f"{one / two:.2f}x", "1.8x", one / two >= 1.8)
    )


@linux_only
@pytest.mark.parametrize(
    ("name", "rows", "columns", "call"),
    [
        ("2e6 x 10", 2 * 10**6, 10, "sf.fit(x, y)"),
        ("5e5 x 100", 500_000, 100, "sf.fit(x, y)"),
        ("`select`, 2e6 rows", 2 * 10**6, 1, "sf.select(x, y)"),
        ("5e6 rows in 1e5 groups", 5 * 10**6, 1, "sf.fit_groups(x, y, by=keys)"),
    ],
)
def test_ten_times_the_rows(
    record_property: Any, name: str, rows: int, columns: int, call: str
) -> None:
    def costs(count: int) -> Any:
        return measure(f"""
import timeit, numpy as np, sigmafit as sf
rng = np.random.default_rng(0)
x, y = rng.random(({count}, {columns})), rng.random({count})
keys = rng.integers(10**5, size={count})
before = peak_megabytes()
print([min(timeit.repeat(lambda: {call}, number=1, repeat=5)), peak_megabytes() - before])
""")

    (seconds, megabytes), (more_seconds, more_megabytes) = costs(rows), costs(10 * rows)
    measured = f"{more_seconds / seconds:.1f}x the time; "
    measured += f"{megabytes:.0f} MB extra, then {more_megabytes:.0f} MB"
    is_met = round(more_seconds / seconds) <= 10 and more_megabytes <= 1.25 * megabytes + 1
    record_property(f"ten times the rows: {name}", Cost(measured, "10x; no growth", is_met))
