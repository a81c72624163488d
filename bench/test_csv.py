"""Fits of CSV files. Each peer reads the file, and then numpy solves the normal equations."""

import inspect
import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import sigmafit as sf
from array_peers import Call
from race import OURS, Entrant, Race, entries, run

NAMES = [f"c{j}" for j in range(9)]
FOLDER = tempfile.TemporaryDirectory()


@cache
def written(style: str) -> tuple[Path, Any]:
    """About 200 MB, and the values in it."""
    pl = pytest.importorskip("polars")
    rng = np.random.default_rng(1)
    rows = 1_150_000 if style == "17 digits" else 3_200_000
    values = rng.normal(size=(rows, 9)) * 10.0 ** (np.arange(9) % 3)
    values[:, -1] += values[:, :-1] @ rng.normal(size=8) / 10
    frame = pl.DataFrame(values if style == "17 digits" else values.round(3), NAMES, orient="row")
    values = frame.to_numpy()
    if style == "text":
        texts = ["plain", "with, a comma", "two\nlines", 'a "quote"']
        frame = frame.with_columns(note=pl.Series(rng.choice(texts, rows)))
    path = Path(FOLDER.name) / f"{style}.csv"
    frame.write_csv(
        path,
        line_terminator="\r\n" if style in ("text", "quoted") else "\n",
        quote_style="always" if style == "quoted" else "necessary",
    )
    return path, values


def solved(columns: list[Any]) -> Any:
    """By dot products of the columns as they are, which spares copying them into a matrix."""
    *x, y = columns
    gram = np.empty((len(columns), len(columns)))
    gram[0] = gram[:, 0] = [len(y), *(column.sum() for column in x)]
    for i, a in enumerate(x):
        for j, b in enumerate(x[: i + 1]):
            gram[i + 1, j + 1] = gram[j + 1, i + 1] = a @ b
    return np.linalg.solve(gram, [y.sum(), *(column @ y for column in x)])


@dataclass
class File:
    style: str
    names: list[str]

    def __post_init__(self) -> None:
        self.path, values = written(self.style)
        self.expected = solved([values[:, NAMES.index(name)] for name in self.names])


def sigmafit(file: File) -> Call:
    return lambda: sf.fit(file.names[:-1], file.names[-1], data=file.path).params


def polars(file: File) -> Call:
    pl = pytest.importorskip("polars")
    return lambda: solved([c.to_numpy() for c in pl.read_csv(file.path, columns=file.names)])


def polars_streaming(file: File) -> Call:
    pl = pytest.importorskip("polars")
    x, y = map(pl.col, file.names)
    slope = pl.cov(x, y) / x.var()
    query = pl.scan_csv(file.path).select(a=y.mean() - slope * x.mean(), b=slope)
    return lambda: query.collect(engine="streaming").row(0)


def pandas(file: File) -> Call:
    pd = pytest.importorskip("pandas")
    return lambda: solved(
        [c.to_numpy() for _, c in pd.read_csv(file.path, usecols=file.names).items()]
    )


def pyarrow(file: File) -> Call:
    csv = pytest.importorskip("pyarrow.csv")
    options = {
        "parse_options": csv.ParseOptions(newlines_in_values=file.style == "text"),
        "convert_options": csv.ConvertOptions(include_columns=file.names),
    }
    return lambda: solved([c.to_numpy() for c in csv.read_csv(file.path, **options).columns])


def duckdb(file: File) -> Call:
    sql = pytest.importorskip("duckdb").sql
    if len(file.names) == 2:
        pair = ", ".join(file.names[::-1])
        query = f"select regr_intercept({pair}), regr_slope({pair}) from '{file.path}'"
        return lambda: sql(query).fetchall()[0]
    query = f"select {', '.join(file.names)} from '{file.path}'"
    return lambda: solved(list(sql(query).fetchnumpy().values()))


def printed_by(*arguments: str) -> Any:
    return json.loads(
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True).stdout
    )


def command_line(file: File) -> Call:
    arguments = ["-m", "sigmafit", "fit", str(file.path), "-y", file.names[-1], "--json"]
    return lambda: printed_by(*arguments)["params"]


def polars_script(file: File) -> Call:
    pytest.importorskip("polars")
    script = f"""
import numpy as np, polars as pl
from typing import Any
{inspect.getsource(solved)}
print(solved([c.to_numpy() for c in pl.read_csv({str(file.path)!r})]).tolist())
"""
    return partial(printed_by, "-c", script)


ALL: dict[str, Entrant] = {f.__name__: f for f in (sigmafit, polars, pandas, pyarrow, duckdb)}
TWO = {name: f for name, f in ALL.items() if name != "pandas"} | {
    "polars streaming": polars_streaming
}

STYLES = {
    "short": "short decimals",
    "text": "CRLF and a text column with quoted line breaks",
    "quoted": "CRLF and every field quoted",
}
RACES = [
    *(
        Race(
            f"CSV, {label}, {len(names)} columns",
            partial(File, style, names),
            entrants,
            3,
            headline=style == "short",
        )
        for style, label in STYLES.items()
        for names, entrants in ((NAMES, ALL), (["c2", "c8"], TWO))
    ),
    Race("CSV, 17-digit numbers, 9 columns", partial(File, "17 digits", NAMES), ALL, 2),
    Race(
        "CSV, short decimals, 9 columns, as a process",
        partial(File, "short", NAMES),
        {OURS: command_line, "a polars script": polars_script},
    ),
]


@pytest.mark.parametrize(("table", "race", "entrant"), list(entries({"Files": RACES})))
def test_fit(benchmark: Any, table: str, race: Race, entrant: str) -> None:
    run(benchmark, table, race, entrant)
