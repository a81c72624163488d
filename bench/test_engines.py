"""Parquet files and Dask arrays."""

from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pytest
import sigmafit as sf
import test_csv as files
from array_peers import Call, with_ones
from race import OURS, Race, entries, run


def parquet(names: list[str]) -> SimpleNamespace:
    """As polars writes it by default."""
    pl = pytest.importorskip("polars")
    path = Path(files.FOLDER.name) / "values.parquet"
    if not path.exists():
        values = np.random.default_rng(0).normal(size=(9, 5_000_000))
        pl.DataFrame(dict(zip(files.NAMES, values, strict=True))).write_parquet(path)
    expected = files.solved([c.to_numpy() for c in pl.read_parquet(path, columns=names)])
    return SimpleNamespace(path=path, names=names, expected=expected)


def polars(file: Any) -> Call:
    pl = pytest.importorskip("polars")
    return lambda: files.solved(
        [c.to_numpy() for c in pl.read_parquet(file.path, columns=file.names)]
    )


def chunked() -> SimpleNamespace:
    da = pytest.importorskip("dask.array")
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(4_000_000, 10)), rng.normal(size=4_000_000)
    arrays = {"x": x, "design": with_ones(x), "y": y}
    held = {
        name: da.from_array(a, (500_000, -1)[: a.ndim], name=False) for name, a in arrays.items()
    }
    return SimpleNamespace(
        expected=np.linalg.lstsq(arrays["design"], y)[0], lstsq=da.linalg.lstsq, **held
    )


READERS = {OURS: files.sigmafit, "polars": polars, "duckdb": files.duckdb}
FILES = [
    Race("Parquet, 5e6 rows, 9 columns", partial(parquet, files.NAMES), READERS, 1),
    Race("Parquet, 5e6 rows, 2 columns", partial(parquet, ["c2", "c8"]), READERS, 1),
]
ENGINES = [
    Race(
        "Dask arrays, 4e6 x 10",
        chunked,
        {
            OURS: lambda d: lambda: sf.fit(d.x, d.y).params,
            "dask lstsq": lambda d: lambda: np.asarray(d.lstsq(d.design, d.y)[0]),
        },
        10,
    ),
]


@pytest.mark.parametrize(
    ("table", "race", "entrant"), list(entries({"Files": FILES, "Other interfaces": ENGINES}))
)
def test_engines(benchmark: Any, table: str, race: Race, entrant: str) -> None:
    run(benchmark, table, race, entrant)
