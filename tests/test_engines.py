"""Parquet files, DuckDB queries and Dask collections."""

import os

import dask
import dask.array as da
import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import pytest
import sigmafit as sf
from distributed import Client, LocalCluster
from exact import ExactFit, assert_promise
from numpy.testing import assert_allclose
from sigmafit._data import parquet as _parquet


@pytest.fixture
def frame(rng):
    t = 1.7e9 + np.arange(3000.0)
    columns = {"t": t, "a": rng.normal(size=3000), "town": rng.choice(["p", "q", "r"], 3000)}
    return pd.DataFrame(columns | {"y": t / 999 + rng.normal(size=3000)})


def exact_of(frame):
    return ExactFit(frame[["t", "a"]].to_numpy(), frame["y"].to_numpy())


@pytest.mark.parametrize("whole_values", [10, 10**6])
def test_parquet(tmp_path, monkeypatch, frame, whole_values):
    monkeypatch.setattr(_parquet, "_WHOLE_VALUES", whole_values)
    frame.sample(frac=1, random_state=0).to_parquet(
        path := tmp_path / "a.parquet", row_group_size=170
    )
    fit = sf.fit(y="y", data=path)
    assert_promise(fit, exact_of(frame))
    assert_allclose(fit.predict(data=path), fit.predict(pd.read_parquet(path)), rtol=1e-15)
    assert (
        sf.fit_groups("t", "y", by="town", data=path).n.tolist()
        == frame.groupby("town").size().tolist()
    )
    frame[:9].to_csv(tmp_path / "b.csv")
    assert sf.fit(y="y", data=[path, tmp_path / "b.csv"]).n == 3009


def test_formulas_and_scores_on_workers_of_their_own(frame):
    data = dd.from_pandas(frame, 2)
    with dask.config.set(scheduler="processes"):
        fit = sf.fit("y ~ a + town", data=data, where="a > 0")
        assert fit.score(data=data, where="a > 0").r2 == pytest.approx(fit.r2)


@pytest.mark.parametrize("group_rows", [999, 40_000, 110_000])
def test_row_groups_of_any_size(tmp_path, rng, group_rows):
    x, keys = np.arange(170_000), rng.integers(9, size=170_000)
    table = pd.DataFrame({"x": x, "y": keys * x + 1.0, "k": np.array(list("abcdefghi"))[keys]})
    table.to_parquet(path := tmp_path / "a.parquet", row_group_size=group_rows)
    fits = sf.fit_groups("x", "y", by="k", data=path)
    assert fits.n.tolist() == np.bincount(keys).tolist()
    assert fits.predict(data=path).tolist() == table.y.tolist()


def test_bad_parquet(tmp_path, frame):
    frame.loc[2345, "a"] = np.inf
    frame.to_parquet(path := tmp_path / "a.parquet", row_group_size=100)
    with pytest.raises(sf.DataError, match=r"a\.parquet, row 2345, column 'a': inf"):
        sf.fit(y="y", data=path)
    with pytest.raises(sf.DataError, match="'town' holds text"):
        sf.fit("y", "town", data=path)
    whole = path.read_bytes()
    for damaged in (whole[:-100], whole[:4] + b"\xff" * 500 + whole[504:]):
        path.write_bytes(damaged)
        with pytest.raises(sf.DataError, match=r"a\.parquet"):
            sf.fit("t", "y", data=path)


def test_a_duckdb_query():
    query = "select i::decimal(9, 2) x, [1, 3, 2, 5, 4][i + 1] y from range(5) r(i), range(300000)"
    assert sf.fit(data=duckdb.connect().sql(query)).params.tolist() == [1.4, 0.8]


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 100}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as workers, Client(workers):
        yield


@pytest.mark.filterwarnings("default::ResourceWarning", "default::DeprecationWarning")
@pytest.mark.usefixtures("cluster")
class TestOnWorkerProcesses:
    def test_frames_with_empty_partitions(self, frame):
        parted = dd.from_pandas(frame, npartitions=20)
        parted, kept = (f[(f.t < 1.7e9 + 500) | (f.t > 1.7e9 + 1500)] for f in (parted, frame))
        assert_promise(sf.fit(y="y", data=parted), exact_of(kept))
        assert_promise(sf.fit(parted[["t", "a"]], parted["y"]), exact_of(kept))
        assert_allclose(
            sf.corr(["t", "a"], "y", data=parted)[:, 0],
            kept[["t", "a"]].corrwith(kept["y"]),
            rtol=1e-9,
        )
        fits = sf.fit_groups(["t", "a"], "y", by="town", data=parted)
        assert_promise(fits.get("q"), exact_of(kept[kept.town == "q"]))

    def test_arrays(self, frame):
        x, y = frame[["t", "a"]].to_numpy(), frame["y"].to_numpy(copy=True)
        assert_promise(sf.fit(da.from_array(x, (700, 1)), da.from_array(y, 999)), exact_of(frame))
        y[1500] = np.inf
        with pytest.raises(sf.DataError, match="partition 1: row 500, column 'y': inf"):
            sf.fit(da.from_array(x, (1000, 2)), y)

    def test_a_worker_that_is_killed(self, frame, tmp_path):
        marker = str(tmp_path / "killed")

        def die_once(part):
            if part.index[0] >= 1500 and not os.path.exists(marker):
                os.makedirs(marker, exist_ok=True)
                os.kill(os.getpid(), 9)
            return part

        parted = dd.from_pandas(frame, npartitions=12)
        assert_promise(
            sf.fit(y="y", data=parted.map_partitions(die_once, meta=parted._meta)), exact_of(frame)
        )
        assert os.path.exists(marker)
