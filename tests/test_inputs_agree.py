"""The same values give the same answer, whatever holds them and whichever operation reads them."""

import datetime as dt
import io
import tempfile
from decimal import Decimal
from pathlib import Path

import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sigmafit as sf
import xarray as xr
from exact import ExactFit, assert_promise
from numpy.testing import assert_allclose, assert_array_equal

pytestmark = pytest.mark.filterwarnings("ignore::sigmafit.MissingWarning")

ROWS = 48
RNG = np.random.default_rng(5)
STEPS = np.arange(ROWS) * 3 + RNG.integers(0, 3, ROWS)
Y = np.round(STEPS / 4 + RNG.normal(size=ROWS), 3)
WEIGHTS = RNG.integers(1, 5, ROWS)
CODES = np.arange(ROWS) % 3
GAPS = np.isin(np.arange(ROWS), [0, 17])
DAYS = np.datetime64("2024-01-13") + STEPS.astype("m8[D]")
STAMPS = np.datetime64("2024-01-13T01:02:03.000000001") + (STEPS * 1001).astype("m8[ns]")

PREDICTORS = {
    "float64": STEPS / 8,
    "float32": (STEPS / 8).astype("f4"),
    "int8": (STEPS - 70).astype("i1"),
    "large int64": 17 * 10**17 + STEPS,
    "large uint64": STEPS.astype("u8") + 2**63,
    "bool": STEPS % 5 < 2,
    "dates": DAYS,
    "nanoseconds": STAMPS,
    "durations": STEPS.astype("m8[s]"),
}
KEYS = {
    "text": np.array(["b", "é", "a long key, with a comma"])[CODES],
    "integers": np.array([10**17 + 1, -4, 10**17 + 2])[CODES],
    "dates": DAYS[CODES],
}


def in_files(suffix, count, write):
    def hold(table, folder):
        paths = [folder / f"{number}.{suffix}" for number in range(count)]
        for number, path in enumerate(paths):
            write(table.slice(number * ROWS // count, ROWS // count), path)
        return paths

    return hold


def write_csv(table, path):
    if pa.types.is_duration(table["x"].type):
        clock = [d and str(d) if d != dt.timedelta() else "0:00:00" for d in table["x"].to_pylist()]
        table = table.set_column(0, "x", pa.array(clock))
    pl.from_arrow(table).write_csv(path)


def nullable_pandas(table):
    integers = {
        pa.int64(): pd.Int64Dtype(),
        pa.uint64(): pd.UInt64Dtype(),
        pa.bool_(): pd.BooleanDtype(),
    }
    return table.to_pandas(types_mapper=integers.get, date_as_object=False)


HOLDERS = {
    "pandas": lambda table, _: nullable_pandas(table),
    "pandas on arrow": lambda table, _: table.to_pandas(types_mapper=pd.ArrowDtype),
    "pandas with categories": lambda table, _: nullable_pandas(table).astype({"k": "category"}),
    "lists": lambda table, _: table.to_pydict(),
    "polars": lambda table, _: pl.from_arrow(table),
    "lazy polars": lambda table, _: pl.from_arrow(table).lazy(),
    "arrow in chunks": lambda table, _: pa.Table.from_batches(table.to_batches(7)),
    "arrow dictionaries": lambda table, _: pa.table(
        {n: table[n].dictionary_encode() for n in table.column_names}
    ),
    "arrow stream": lambda table, _: table.to_reader(5),
    "duckdb": lambda table, _: duckdb.from_arrow(table),
    "dask": lambda table, _: dd.from_pandas(nullable_pandas(table), npartitions=3),
    "parquet": in_files(
        "parquet", 1, lambda table, path: pq.write_table(table, path, row_group_size=10)
    ),
    "parquet files": in_files("parquet", 3, pq.write_table),
    "csv": in_files("csv", 1, write_csv),
    "csv files": in_files("csv", 3, write_csv),
}


def written(call, **arguments):
    call(out=(out := io.BytesIO()), **arguments)
    return pd.read_csv(io.BytesIO(out.getvalue()), skip_blank_lines=False).to_numpy(float)


def everything(columns):
    """`columns(names)` gives the arguments for those of x, y, weights and by."""
    fit = sf.fit(**columns("x y weights"))
    groups = sf.fit_groups(**columns("x y by"))
    windows = sf.fit_rolling(**columns("x y weights"), window=20, min_rows=12)
    return {
        "fit": fit.params,
        "errors": fit.stderr,
        "dropped": fit.n_dropped,
        "update": fit.moments.update(**columns("x y weights")).fit().params,
        "corr": np.ravel(sf.corr(**columns("x y"))),
        "predict": fit.predict(**columns("x")),
        "predict to a file": written(fit.predict, **columns("x")),
        "residuals": fit.residuals(**columns("x y")),
        "interval": fit.interval(**columns("x weights"), kind="prediction"),
        "score": fit.score(**columns("x y")),
        "select": sf.select(**columns("x y"), degrees=[0, 1]).validation_mse,
        "groups": groups.params,
        "groups predict": groups.predict(**columns("x by")),
        "groups update": groups.update(**columns("x y by")).stderr,
        "windows": windows.params,
        "windows predict": windows.predict(**columns("x")),
        "where": sf.fit(**columns("x y"), where=WEIGHTS > 1).params,
    }


@pytest.mark.parametrize("holder", HOLDERS)
@pytest.mark.parametrize(("number", "kind"), list(enumerate(PREDICTORS)))
def test_every_operation_on_every_holder_and_type(tmp_path, holder, number, kind):
    if holder.startswith("csv") and kind.startswith("large"):
        pytest.skip("text is read as the nearest float64")
    x, keys = PREDICTORS[kind], list(KEYS.values())[number % 3]
    arrays = {"x": np.ma.array(x, mask=GAPS), "y": Y, "weights": WEIGHTS, "by": keys}
    table = pa.table({"x": pa.array(x, mask=GAPS), "y": Y, "w": WEIGHTS, "k": keys})
    names = {"x": "x", "y": "y", "weights": "w", "by": "k"}
    expected = everything(lambda roles: {role: arrays[role] for role in roles.split()})
    found = everything(
        lambda roles: (
            {role: names[role] for role in roles.split()}
            | {"data": HOLDERS[holder](table, Path(tempfile.mkdtemp(dir=tmp_path)))}
        )
    )
    for name, values in expected.items():
        assert_allclose(found[name], values, rtol=1e-11, atol=1e-13, err_msg=name)


@pytest.mark.parametrize("kind", ["float32", "large int64", "large uint64"])
def test_the_arrays_that_the_others_are_held_to(kind):
    assert_promise(
        sf.fit(PREDICTORS[kind], Y, weights=WEIGHTS), ExactFit(PREDICTORS[kind], Y, weights=WEIGHTS)
    )


@pytest.mark.parametrize("holder", ["arrow in chunks", "parquet", "arrow stream"])
def test_windows_know_the_precision_of_float32(tmp_path, holder):
    a = RNG.normal(size=ROWS).astype("f4")
    table = pa.table({"a": a, "b": a * np.float32(0.1) + np.float32(7), "y": Y})
    with pytest.warns(sf.RankWarning):
        fits = sf.fit_rolling(y="y", data=HOLDERS[holder](table, tmp_path), window=20)
    assert np.isnan(fits.params[19:, 2]).all()


X4, Y4 = [0.0, 1, 0, 1], [1.0, 2, 3, 7]
BIG = [10**17 + 1, 10**17 + 2]
INTERVALS = pd.cut([1, 1, 9, 9], [0, 5, 10])
MONTHS = pd.period_range("2024-01", periods=2, freq="M")


def twice(keys):
    return [keys[0], keys[0], keys[1], keys[1]]


@pytest.mark.parametrize(
    ("by", "keys"),
    [
        (pa.array(twice(list(map(Decimal, BIG)))), BIG),
        (twice(list(map(Decimal, BIG))), BIG),
        (twice([Decimal("0.10"), Decimal("0.2")]), [Decimal("0.1"), Decimal("0.2")]),
        (pd.Categorical(twice(BIG), categories=[5, *BIG]), BIG),
        (pa.array(twice([2**63 + 1, 2**64 - 1]), pa.uint64()), [2**63 + 1, 2**64 - 1]),
        (np.array(twice([-(2**63), 2**63 - 1])), [-(2**63), 2**63 - 1]),
        (twice([2**70, 2**70 + 1]), [2**70, 2**70 + 1]),
        (twice([0.5, 2.0]), [0.5, 2.0]),
        (np.float32(twice([0.1, 0.25])), np.float32([0.1, 0.25]).tolist()),
        (twice([False, True]), [False, True]),
        (np.array(twice(["a", "é"]), np.dtypes.StringDType()), ["a", "é"]),
        (np.array(twice([b"a", "é".encode()])), ["a", "é"]),
        (pl.Series(twice(["a", "b"]), dtype=pl.Enum(["b", "z", "a"])), ["a", "b"]),
        (pl.Series(twice(BIG), dtype=pl.Int128), BIG),
        (pa.compute.run_end_encode(pa.array(twice(["a", "b"]))), ["a", "b"]),
        (xr.DataArray(twice(["a", "b"])), ["a", "b"]),
        (INTERVALS, list(INTERVALS.categories)),
        (pd.Series(twice(MONTHS)), [dt.datetime(2024, 1, 1), dt.datetime(2024, 2, 1)]),
        (
            twice([dt.date(1500, 1, 1), dt.date(9999, 12, 31)]),
            [dt.date(1500, 1, 1), dt.date(9999, 12, 31)],
        ),
    ],
)
def test_keys_stay_as_given(by, keys):
    fits = sf.fit_groups(X4, Y4, by=by)
    assert fits.keys.tolist() == keys
    assert fits.params.tolist() == [[1, 1], [3, 4]]
    assert [fits.get(key).coef[0] for key in keys] == [1, 4]
    assert fits.predict(X4, by=by).tolist() == Y4
    assert (fits + fits).n.tolist() == [4, 4]
    assert len(fits.to_frame()) == len(fits.to_csv().splitlines()) - 1 == 2


def test_keys_of_duckdb_and_a_categorical_with_a_gap():
    query = f"select ({BIG[0]} + i // 2)::hugeint k, i % 2 x, i y from range(4) t(i)"
    assert sf.fit_groups("x", "y", by="k", data=duckdb.sql(query)).keys.tolist() == BIG
    by = pd.Categorical.from_codes([0, 0, 1, 1, -1], BIG)
    assert sf.fit_groups([*X4, 0], [*Y4, 0], by=by).keys.tolist() == BIG


@pytest.mark.parametrize("keys", [["a", "b"], [dt.date(2024, 1, 1), dt.date(2024, 1, 2)]])
def test_keys_after_many_that_are_missing(keys):
    frame = pd.DataFrame(
        {"x": X4 * 501, "y": Y4 * 501, "k": pd.Series([None] * 2000 + twice(keys), dtype=object)}
    )
    fits = sf.fit_groups(y="y", by="k", data=frame)
    assert (fits.keys.tolist(), fits.n_without_key) == (keys, 2000)
    assert sf.fit(y="y", data=frame).terms == ("intercept", "x")


def test_a_date_and_its_midnight_are_one_key():
    by = [dt.date(2024, 1, 1)] * 2000 + [dt.datetime(2024, 1, 1), dt.datetime(2024, 1, 1)] * 1000
    assert sf.fit_groups(X4 * 1000, Y4 * 1000, by=by).n.tolist() == [4000]


@pytest.mark.parametrize(
    ("by", "keys"), [(twice([0.5, 1.5]), [0.5, 1.5]), (INTERVALS, ["(0, 5]", "(5, 10]"])]
)
def test_groups_save_with_any_keys_and_objects_become_text(tmp_path, by, keys):
    sf.fit_groups(X4, Y4, by=by).save(tmp_path / "a.sigmafit")
    assert sf.load(tmp_path / "a.sigmafit").keys.tolist() == keys


@pytest.mark.parametrize("holder", ["pandas", "parquet"])
def test_a_categorical_of_integers_is_a_factor(tmp_path, holder):
    frame = pd.DataFrame({"x": pd.Categorical(CODES), "y": Y})
    frame.to_parquet(path := tmp_path / "a.parquet")
    means = [Y[code::3].mean() for code in range(3)]
    for fit in (
        sf.fit("x", "y", data=frame if holder == "pandas" else path),
        sf.fit(frame.x, frame.y),
    ):
        assert fit.terms == ("intercept", "x[T.1]", "x[T.2]")
        assert_allclose(fit.params, [means[0], means[1] - means[0], means[2] - means[0]])


def test_a_stored_index_is_left_out(tmp_path):
    frame = pd.DataFrame({"x": STEPS, "y": Y}, index=RNG.permutation(ROWS))
    for indexed in (frame, frame.rename_axis("id")):
        indexed.to_parquet(path := tmp_path / "a.parquet")
        for data in (path, pa.table(indexed), pa.table(indexed).to_reader(), pq.ParquetFile(path)):
            assert sf.fit(y="y", data=data).terms == ("intercept", "x")


def test_frames_that_are_wrapped_keep_their_names():
    from formulaic import model_matrix

    class Own(pd.DataFrame):
        pass

    frame = pd.DataFrame({"a": STEPS, "b": WEIGHTS})
    for x in (Own(frame), model_matrix("0 + a + b", frame)):
        fit = sf.fit(x, Y)
        assert fit.terms == ("intercept", "a", "b")
        assert_array_equal(fit.predict(Own(frame[["b", "a"]])), fit.predict(frame))


def as_read(x):
    return sf.fit([0.0, 1], [0.0, 1]).predict(x)


def seconds_of(x=None, data=None):
    times = np.array([0, 1], "M8[s]")
    return sf.fit(times, [0.0, 1]).predict(x, data=data).tolist()


def test_times_of_other_libraries(tmp_path):
    far = dt.datetime(2300, 1, 1, tzinfo=dt.UTC)
    path = tmp_path / "a.parquet"
    pq.write_table(pa.table({"x": [far]}), path, use_deprecated_int96_timestamps=True)
    assert seconds_of(data=path) == [far.timestamp()]
    for frequency in ("M", "Q", "Y-JUN", "W", "D", "h", "2D"):
        periods = pd.period_range("2024-01-03", periods=3, freq=frequency)
        pd.DataFrame({"x": periods}).to_parquet(path)
        starts = [time.timestamp() for time in periods.start_time]
        assert seconds_of(periods) == seconds_of(list(periods)) == seconds_of(data=path) == starts
    zoned = pd.Series(pd.to_datetime(["2024-06-01 12:00"]).tz_localize("Europe/Paris"))
    assert seconds_of(zoned.array) == [zoned[0].timestamp()]
    with pytest.raises(sf.DataError, match="infinite"):
        seconds_of(data=duckdb.sql("select 'infinity'::date x"))
    query = "select to_days(i::int) x, i * 86400 y from range(3) t(i)"
    assert sf.fit("x", "y", data=duckdb.sql(query)).params.tolist() == [0, 1]


def test_missing_values_of_other_libraries():
    rows = pa.StructArray.from_arrays([[1.0, 2, 3]], ["x"], mask=pa.array([False, True, False]))
    assert_array_equal(
        sf.fit([0.0, 1], [0.0, 1]).predict(data=pa.chunked_array([rows])), [1, np.nan, 3]
    )
    masked = [np.ma.array([1.0]), np.ma.array([2.0], mask=[True]), np.ma.array([3.0])]
    assert_array_equal(as_read(masked), [1, np.nan, 3])


def test_matrices_of_other_libraries():
    x = np.column_stack([STEPS, WEIGHTS]).astype(float)
    expected = sf.fit(x, Y).params
    frame = pl.DataFrame({"v": pl.Series(x), "y": Y})
    assert_array_equal(sf.fit(frame["v"], Y).params, expected)
    fit = sf.fit("v", "y", data=frame)
    assert_array_equal(fit.params, expected)
    assert_array_equal(fit.predict(data=frame), fit.predict(x))
    assert_array_equal(sf.fit(xr.DataArray(x), xr.DataArray(Y)).params, expected)
    cube = xr.Dataset({"b": ("a", WEIGHTS), "y": ("a", Y)}, {"a": STEPS})
    assert_array_equal(sf.fit(["a", "b"], "y", data=cube).params, expected)


@pytest.mark.parametrize(
    ("column", "words"),
    [
        (pa.array([[1], [2]]), "lists"),
        (pa.array([{"a": 1}, {"a": 2}]), "structs"),
        (pa.array([b"a", b"b"], pa.binary(1)), "binary"),
        (pa.array([(1, 0, 0), (2, 0, 0)], pa.month_day_nano_interval()), "months"),
        (np.array([1j, 2j]), "complex"),
        (pd.Series([{1}, {2}]), "set"),
    ],
)
@pytest.mark.parametrize("role", ["x", "y", "weights", "by"])
def test_a_type_that_cannot_be_read(column, words, role):
    arguments = {"x": "a", "y": "a", "by": "a", role: "odd"}
    data = {"a": [1, 2], "odd": column}
    with pytest.raises(sf.DataError, match=f"'odd'.*{words}"):
        sf.fit_groups(**arguments, data=pa.table(data) if isinstance(column, pa.Array) else data)


@pytest.mark.parametrize("empty", [0, 1])
@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_a_file_whose_column_is_all_null(tmp_path, empty, suffix):
    for number in range(2):
        table = pa.table({"x": DAYS, "k": KEYS["text"], "y": Y})
        if number == empty:
            table = pa.table({"x": pa.nulls(ROWS), "k": pa.nulls(ROWS), "y": Y})
        (write_csv if suffix == "csv" else pq.write_table)(table, tmp_path / f"{number}.{suffix}")
    data = tmp_path / f"*.{suffix}"
    assert_allclose(sf.fit("x", "y", data=data).params, sf.fit(DAYS, Y).params)
    assert sf.fit_groups("x", "y", by="k", data=data).n.tolist() == [16] * 3


def test_a_folder_of_partitions(tmp_path):
    frame = pd.DataFrame({"x": STEPS, "y": Y, "site": KEYS["text"], "year": 2020 + WEIGHTS})
    frame.to_parquet(tmp_path, partition_cols=["site", "year"])
    found, expected = (
        sf.fit_groups(["x", "year"], "y", by="site", data=d) for d in (tmp_path, frame)
    )
    assert_array_equal(found.keys, expected.keys)
    assert_allclose(found.params, expected.params, rtol=1e-12)


def test_a_target_without_rows_gets_nan_alone():
    fit = sf.fit(STEPS, np.column_stack([Y * np.nan, Y]))
    assert_array_equal(fit.params, [[np.nan] * 2, sf.fit(STEPS, Y).params])
    assert (fit.n.tolist(), fit.aliased) == ([0, ROWS], ((), ()))
    assert np.isnan(fit.predict(STEPS)[:, 0]).all()
    assert "y0: 0 rows" in fit.summary()
    assert fit.to_dict()["r2"][0] is None


def test_a_predictor_without_values_is_named():
    with pytest.raises(sf.DataError, match="all values of 'b' are missing"):
        sf.fit(y="y", data=pd.DataFrame({"a": STEPS, "b": np.nan, "y": Y}))


SHUFFLES = {
    "merge": lambda d: d.merge(d[["id"]].assign(z=1), on="id"),
    "set_index": lambda d: d.set_index("id"),
    "sort_values": lambda d: d.sort_values("id"),
    "shuffle": lambda d: d.shuffle("k"),
}


@pytest.mark.parametrize("shuffle", SHUFFLES)
@pytest.mark.parametrize("from_files", [False, True])
def test_dask_inputs_pair_up_after_a_shuffle(tmp_path, rng, shuffle, from_files):
    frame = pd.DataFrame(
        {"id": rng.permutation(4000), "x": rng.normal(size=4000), "k": np.arange(4000) % 7}
    )
    frame["y"], frame["j"] = 2 * frame.x + 1 + rng.normal(size=4000), frame.id % 2
    parted = dd.from_pandas(frame, npartitions=8)
    if from_files:
        parted.to_parquet(tmp_path)
        parted = dd.read_parquet(tmp_path)
    s, expected = SHUFFLES[shuffle](parted), sf.fit(frame.x, frame.y).params
    assert_allclose(sf.fit(s[["x"]], s.y).params, expected, rtol=1e-12)
    if from_files and shuffle in ("set_index", "sort_values"):  # each array is cut its own way
        with pytest.raises(sf.DataError, match="do not pair up"):
            sf.fit(s.x.values, s.y.values)
        s = s.persist()
    assert_allclose(sf.fit(s.x.values, s.y.values).params, expected, rtol=1e-12)
    groups = sf.fit_groups(s.x, s.y, by=[s.k, s.j])
    assert_allclose(
        groups.params, sf.fit_groups("x", "y", by=["k", "j"], data=frame).params, rtol=1e-11
    )


@pytest.mark.parametrize("count", [5, 3000])
@pytest.mark.parametrize("is_coded", [False, True])
def test_text_keys_give_the_same_bits_on_any_threads(rng, count, is_coded):
    codes = rng.integers(0, count, 400_000)
    frame = pd.DataFrame({"x": rng.normal(size=len(codes)), "y": rng.normal(size=len(codes))})
    frame["k"] = pd.Categorical.from_codes(codes, [f"key {i}" for i in range(count)])
    frame["k"], frame["j"] = frame.k if is_coded else frame.k.astype(str), (codes % 2) / 2
    for by in ("k", ["k", "j"]):
        one, *others = (sf.fit_groups("x", "y", by=by, data=frame, threads=t) for t in (1, 2, 5))
        assert all(np.array_equal(one.stderr, other.stderr) for other in others)


@pytest.mark.parametrize("sparse", ["csr_matrix", "csc_array", "coo_array"])
def test_sparse_features_in_the_estimator(monkeypatch, sparse):
    import scipy.sparse
    from sigmafit.sklearn import LinearRegression
    from sklearn.linear_model import LinearRegression as Peer

    monkeypatch.setattr("sigmafit.sklearn._SLICE_VALUES", 50)
    dense = np.column_stack([np.eye(3)[CODES], STEPS])
    x = getattr(scipy.sparse, sparse)(dense)
    model, peer = LinearRegression(n_jobs=-1).fit(x, Y, WEIGHTS), Peer().fit(dense, Y, WEIGHTS)
    assert_allclose(model.coef_, peer.coef_, rtol=1e-9)
    assert_allclose(model.predict(x), peer.predict(dense), rtol=1e-9)


def test_keys_are_matched_by_name():
    frame = pd.DataFrame({"x": X4, "y": Y4, "store": [1, 1, 2, 2], "item": [2, 2, 1, 1]})
    fits, turned = (
        sf.fit_groups("x", "y", by=by, data=frame) for by in (["store", "item"], ["item", "store"])
    )
    assert fits.predict(X4, by=frame[["item", "store"]]).tolist() == Y4
    for data in (frame, dd.from_pandas(frame, 2)):
        assert fits.update(by=["item", "store"], data=data).coef.tolist() == [[1], [4]]
    with pytest.raises(sf.DataError, match="cannot be added"):
        fits + turned


@pytest.mark.parametrize("holder", ["pandas", "lists", "polars", "arrow stream", "parquet"])
@pytest.mark.parametrize(
    ("values", "texts"),
    [
        (pa.array([dt.date(9999, 12, 31), None]), ["9999-12-31", ""]),
        (pa.array([dt.timedelta(hours=200, seconds=1.5), None]), ["200:00:01.5", ""]),
        (pa.array([dt.time(1), None]), ["1:00:00", ""]),
        (pa.array([0, None], pa.timestamp("ms", "Asia/Tokyo")), ["1970-01-01T00:00Z", ""]),
        (pa.array([True, None]), ["True", ""]),
        (pa.array([b"ab", None]), ["ab", ""]),
        (pa.array(["ab", None]).dictionary_encode(), ["ab", ""]),
    ],
)
def test_kept_columns_are_written_alike(tmp_path, holder, values, texts):
    table = pa.table({"x": [1.0] * ROWS, "k": pa.concat_arrays([values] * (ROWS // 2))})
    out = io.BytesIO()
    sf.fit([0, 1], [0, 1]).predict("x", data=HOLDERS[holder](table, tmp_path), keep="k", out=out)
    assert out.getvalue().decode().split()[1:3] == [f"{text},1" for text in texts]


@pytest.mark.parametrize("dtype", [object, "category"])
def test_any_objects_can_be_kept(dtype):
    frame = pd.DataFrame({"x": [1, 2, 3], "k": pd.Series([1, "a", (2,)], dtype=dtype)})
    sf.fit([0, 1], [0, 1]).predict("x", data=frame, keep="k", out=(out := io.BytesIO()))
    assert out.getvalue().split()[1:] == [b"1,1", b"a,2", b'"(2,)",3']


@pytest.mark.parametrize(
    "keys", [(1, 0.5), (True, 2), (np.float32(0.5), 0.1), (-1, np.uint64(2**63))]
)
def test_keys_of_files_that_differ_in_type(tmp_path, keys):
    for number, key in enumerate(keys):
        pd.DataFrame({"x": X4, "y": Y4, "k": key}).to_parquet(tmp_path / f"{number}.parquet")
    assert sf.fit_groups("x", "y", by="k", data=tmp_path).keys.tolist() == sorted(keys)


def test_folders_as_other_libraries_write_them(tmp_path):
    frame = pd.DataFrame({"x": STEPS, "y": Y, "_g": np.array(["01", "1", "a/b"])[CODES]})
    dd.from_pandas(frame, npartitions=12).to_parquet(tmp_path / "dask")
    assert_array_equal(sf.fit([0, 1], [0, 1]).predict("x", data=tmp_path / "dask"), STEPS)
    frame.to_parquet(tmp_path / "pandas", partition_cols=["_g"])
    pl.from_pandas(frame).write_parquet(tmp_path / "polars", partition_by="_g")
    for name in ("pandas", "polars"):
        assert sf.fit_groups("x", "y", by="_g", data=tmp_path / name).keys.tolist() == [
            "01",
            "1",
            "a/b",
        ]


def test_labels_of_xarray():
    cube = pd.DataFrame({"x": STEPS, "y": Y}).to_xarray()
    fit = sf.fit(data=cube)
    assert fit.terms == ("intercept", "x")
    assert_array_equal(fit.predict(cube), fit.predict(STEPS))
    with pytest.raises(sf.DataError, match="different indexes"):
        sf.fit(cube.x, cube.y[::-1])
    square = xr.DataArray(Y[:16].reshape(4, 4))
    with pytest.raises(sf.DataError, match="different orders"):
        sf.fit_batch(square, square.T)


def test_whole_decimals_and_mixed_frames_keep_their_digits():
    from sigmafit.sklearn import LinearRegression

    big = PREDICTORS["large int64"]
    assert_array_equal(sf.fit(list(map(Decimal, big.tolist())), Y).params, sf.fit(big, Y).params)
    frame = pd.DataFrame({"a": big, "b": Y**2})
    assert_array_equal(LinearRegression().fit(frame, Y).coef_, sf.fit(frame, Y).coef)


def test_a_stream_that_is_used_up():
    stream = pa.table({"x": X4, "y": Y4}).to_reader()
    with pytest.raises(sf.DataError, match="Rereadable"):
        sf.fit(data=stream).predict(data=stream)
