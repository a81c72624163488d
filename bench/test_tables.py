"""Data as users have it: frames with text keys, Parquet, compressed files and many small ones."""

import subprocess
import sys
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import sigmafit as sf
from array_peers import Call
from race import OURS, Race, entries, run
from test_csv import FOLDER, printed_by, solved
from xopen import xopen

pl, duckdb = pytest.importorskip("polars"), pytest.importorskip("duckdb")

ROWS = 3_000_000
SLOPE = pl.cov("x", "y") / pl.col("x").var()
LINE = {"a": pl.col("y").mean() - SLOPE * pl.col("x").mean(), "b": SLOPE}
SQL_LINE = "regr_intercept(y, x) a, regr_slope(y, x) b"


@cache
def frame_of(keys: int) -> Any:
    rng = np.random.default_rng(keys)
    codes, x = rng.integers(0, keys, ROWS), rng.normal(size=ROWS)
    labels = pl.Series([f"site{i:05}" for i in range(keys)])
    y = (1 + codes % 5) * x + rng.normal(size=ROWS)
    others = {"z": rng.normal(size=ROWS).round(4), "count": rng.integers(0, 10**6, ROWS)}
    return pl.DataFrame({"key": labels.gather(codes), "x": x, "y": y, **others})


@cache
def file_of(keys: int, suffix: str) -> Path:
    path = Path(FOLDER.name) / f"keys{keys}.{suffix}"
    if suffix == "parquet":
        frame_of(keys).write_parquet(path)
    elif suffix == "csv":
        frame_of(keys).write_csv(path)
    else:
        with xopen(path, "wb", compresslevel=3) as file:
            file.write(file_of(keys, "csv").read_bytes())
    return path


class Grouped:
    def __init__(self, holder: str, keys: int) -> None:
        self.holder, frame = holder, frame_of(keys)
        self.expected = frame.group_by("key").agg(**LINE).sort("key")["a", "b"].to_numpy()
        if holder.startswith("pandas"):
            self.data = frame.to_pandas().astype(
                {"key": "category" if "categ" in holder else "str"}
            )
        elif holder == "polars integers":
            self.data = frame.with_columns(pl.col("key").str.slice(4).cast(pl.Int64))
        else:
            self.data = frame if holder == "polars text" else str(file_of(keys, holder.lower()))


def groups(case: Grouped) -> Call:
    return lambda: sf.fit_groups("x", "y", by="key", data=case.data).params


def groups_of_duckdb(case: Grouped) -> Call:
    connection = duckdb.connect()
    if not isinstance(case.data, str):
        connection.register("frame", case.data)
    table = f"'{case.data}'" if isinstance(case.data, str) else "frame"
    query = f"select {SQL_LINE} from {table} group by key order by key"
    return lambda: np.column_stack(list(connection.sql(query).fetchnumpy().values()))


def groups_of_polars(case: Grouped, engine: str) -> Call:
    scan = {
        "CSV": pl.scan_csv,
        "Parquet": pl.scan_parquet,
        "polars": pl.DataFrame.lazy,
        "pandas": lambda frame: pl.from_pandas(frame[["key", "x", "y"]]).lazy(),
    }[case.holder.split()[0]]

    def call() -> Any:
        query = scan(case.data).group_by("key").agg(**LINE).sort("key")
        return query.collect(engine=engine)["a", "b"].to_numpy()

    return call


class WeightedGroups:
    def __init__(self, keys: int) -> None:
        self.data = Grouped("polars integers", keys).data.with_columns(w=1 + pl.col("z").abs())
        self.expected = weighted_groups_of_polars(self, "in-memory")()


def weighted_groups(case: WeightedGroups) -> Call:
    return lambda: sf.fit_groups("x", "y", by="key", weights="w", data=case.data).params


def weighted_groups_of_polars(case: WeightedGroups, engine: str) -> Call:
    x, y, w, xx, xy = map(pl.col, ("x", "y", "w", "xx", "xy"))
    sums = case.data.lazy().group_by("key")
    sums = sums.agg(
        w.sum(), x=(w * x).sum(), y=(w * y).sum(), xx=(w * x * x).sum(), xy=(w * x * y).sum()
    )
    slope = (w * xy - x * y) / (w * xx - x * x)
    query = sums.sort("key").select(a=(y - slope * x) / w, b=slope)
    return lambda: query.collect(engine=engine).to_numpy()


class Line:
    def __init__(self, suffix: str) -> None:
        frame = frame_of(16)
        if suffix == "small":
            frame, self.path = frame[:200_000], f"{FOLDER.name}/small*.csv"
            for number, part in enumerate(frame.iter_slices(200)):
                part.write_csv(self.path.replace("*", f"{number:04}"))
        else:
            self.path = str(file_of(16, suffix))
        self.expected = solved([frame[name].to_numpy() for name in "xy"])


def line(case: Line) -> Call:
    return lambda: sf.fit("x", "y", data=case.path).params


def line_of_polars(case: Line, engine: str) -> Call:
    return lambda: pl.scan_csv(case.path).select(**LINE).collect(engine=engine).row(0)


def line_of_duckdb(case: Line) -> Call:
    return lambda: duckdb.sql(f"select {SQL_LINE} from '{case.path}'").fetchall()[0]


def decompressing(case: Line) -> Call:
    def call() -> Any:
        with xopen(case.path, "rb", threads=0) as file:
            while file.read(1 << 18):
                pass
        return case.expected

    return call


def fit_command(case: Line) -> Call:
    arguments = ["-m", "sigmafit", "fit", case.path, "-x", "x", "-y", "y", "--json"]
    return lambda: printed_by(*arguments)["params"]


def fit_script(case: Line) -> Call:
    script = f"""
import polars as pl
x, y = pl.col("x"), pl.col("y")
slope = pl.cov(x, y) / x.var()
query = pl.scan_csv({case.path!r}).select(a=y.mean() - slope * x.mean(), b=slope)
print(list(query.collect(engine="streaming").row(0)))
"""
    return partial(printed_by, "-c", script)


class Predictions:
    def __init__(self) -> None:
        self.path, self.model, self.out = (
            file_of(16, "csv"),
            f"{FOLDER.name}/line.sigmafit",
            f"{FOLDER.name}/out.csv",
        )
        self.fit = sf.fit("x", "y", data=self.path)
        self.fit.save(self.model)
        self.expected = self.fit.predict(frame_of(16)["x"][:100])

    def written_by(self, *arguments: Any) -> Any:
        subprocess.run([sys.executable, *arguments], check=True)
        with open(self.out) as file:
            return np.loadtxt(file, delimiter=",", skiprows=1, usecols=1, max_rows=100)


def predict_command(case: Predictions) -> Call:
    arguments = ["predict", case.model, case.path, "--keep", "key", "-o", case.out]
    return partial(case.written_by, "-m", "sigmafit", *arguments)


def predict_script(case: Predictions) -> Call:
    a, b = case.fit.params.tolist()
    script = f"""
import polars as pl
pl.scan_csv({str(case.path)!r}).select("key", y={a} + {b} * pl.col("x")).sink_csv({case.out!r})
"""
    return partial(case.written_by, "-c", script)


def with_engines(entrant: Any) -> dict[str, Any]:
    return {
        "polars": partial(entrant, engine="in-memory"),
        "polars streaming": partial(entrant, engine="streaming"),
    }


GROUP_ENTRANTS = {OURS: groups, "duckdb": groups_of_duckdb, **with_engines(groups_of_polars)}
LINE_ENTRANTS = {OURS: line, "duckdb": line_of_duckdb, **with_engines(line_of_polars)}
GROUP_GOALS = {
    "pandas categorical": 2,
    "pandas text": 2,
    "polars text": 2,
    "CSV": 2.5,
    "Parquet": 1,
}
RACES = [
    *(
        Race(
            f"a line per group, {holder}, {keys:,} keys",
            partial(Grouped, holder, keys),
            GROUP_ENTRANTS,
            goal,
        )
        for holder, goal in GROUP_GOALS.items()
        for keys in (16, 20_000)
    ),
    *(
        Race(
            f"a line per group, {holder}, 1,000 keys",
            partial(Grouped, holder, 1000),
            GROUP_ENTRANTS,
        )
        for holder in ("polars text", "polars integers")
    ),
    Race(
        "a weighted line per group, polars integers, 1,000 keys",
        partial(WeightedGroups, 1000),
        {OURS: weighted_groups, **with_engines(weighted_groups_of_polars)},
    ),
    *(
        Race(
            f"a line from CSV as {name}",
            partial(Line, suffix),
            LINE_ENTRANTS | {"decompressing alone": decompressing},
            1.2,
            {"decompressing alone": 1 / 1.15},
        )
        for name, suffix in (("gzip", "csv.gz"), ("zstd", "csv.zst"))
    ),
    Race("a line from 1,000 CSV files of 200 rows", partial(Line, "small"), LINE_ENTRANTS, 2),
    Race(
        "`sigmafit fit` of a line from CSV",
        partial(Line, "csv"),
        {OURS: fit_command, "a polars script": fit_script},
        1.1,
    ),
    Race(
        "`sigmafit predict`, keeping a text column",
        Predictions,
        {OURS: predict_command, "a polars script": predict_script},
        1.5,
    ),
]


@pytest.mark.parametrize(
    ("table", "race", "entrant"), list(entries({"Data as users have it": RACES}))
)
def test_tables(benchmark: Any, table: str, race: Race, entrant: str) -> None:
    run(benchmark, table, race, entrant)
