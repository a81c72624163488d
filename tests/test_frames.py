"""pandas, polars and pyarrow tables, and mappings."""

import io
import pickle
import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sigmafit as sf
from numpy.testing import assert_allclose, assert_array_equal

V = [1.0, 3, 2, 5, 4]


def chunked(columns):
    table = pa.table(columns)
    padded = pa.concat_tables([table.slice(0, 1), table]).combine_chunks()
    return pa.concat_tables([padded.slice(1, 2), padded.slice(3, 0), padded.slice(3)])


TABLES = {
    "pyarrow": chunked,
    "polars": lambda columns: pl.from_arrow(chunked(columns), rechunk=False),
    "pandas on arrow": lambda columns: chunked(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "pandas": lambda columns: chunked(columns).to_pandas(
        types_mapper={pa.int64(): pd.Int64Dtype()}.get
    ),
    "mapping": lambda columns: {name: chunked(columns)[name] for name in columns},
}


@pytest.fixture(params=TABLES)
def table_of(request):
    return TABLES[request.param]


def with_null(values, arrow_type=None):
    return pa.array([*values[:3], None, *values[3:]], arrow_type)


@pytest.mark.parametrize(
    ("x", "slope"),
    [
        (with_null(list(range(10**18, 10**18 + 5))), 0.8),
        (with_null(list(range(5)), pa.int8()), 0.8),
        (with_null(list(range(5)), pa.float32()), 0.8),
        (with_null([Decimal(i) / 4 - 9 for i in range(5)]), 3.2),
        (with_null([False, False, True, True, True]), 5 / 3),
        (with_null(list(range(5)), pa.date32()), 0.8 / 86400),
        (with_null(list(range(10**18, 10**18 + 5)), pa.timestamp("ns", "Asia/Tokyo")), 8e8),
        (with_null(list(range(5)), pa.duration("ms")), 800),
    ],
    ids=lambda value: str(getattr(value, "type", "")),
)
def test_types_nulls_and_chunks(table_of, x, slope):
    table = table_of({"note": list("abcdef"), "a": x, "b": [*V[:3], 99, *V[3:]]})
    for arguments, data in ((("a", "b"), table), ((table["a"], table["b"]), None)):
        with pytest.warns(sf.MissingWarning):
            fit = sf.fit(*arguments, data=data)
        assert (fit.coef[0], fit.n_dropped) == (pytest.approx(slope, rel=1e-14), 1)


def test_time_zones_are_instants(table_of):
    table = table_of({"t": pa.array(range(5), pa.timestamp("s", "America/Lima")), "y": V})
    assert sf.fit("t", "y", data=table).params.tolist() == [1.4, 0.8]


def test_names_are_kept_and_matched(table_of, rng):
    a, b, y = rng.normal(size=(3, 9))
    table = table_of({"a": a, "town": list("abcdefghi"), "b": b, "y": y})
    fit = sf.fit(y="y", data=table)
    expected = sf.fit(np.column_stack([a, b]), y)
    assert fit.terms == ("intercept", "a", "b")
    assert_allclose(fit.params, expected.params, rtol=1e-14)
    other = table_of({"b": b, "y": y, "a": a})
    assert_allclose(fit.predict(data=other), expected.predict(np.column_stack([a, b])), rtol=1e-14)
    if not isinstance(other, dict):
        assert_allclose(fit.predict(other), fit.predict(data=other), rtol=1e-15)
        assert fit.moments.update(other, y).n == 18
    with pytest.raises(sf.DataError, match="'town' holds text"):
        sf.fit("y", "town", data=table)
    with pytest.raises(sf.DataError, match="did you mean 'town'"):
        sf.fit("twon", "y", data=table)


def test_long_tables_name_the_true_row(table_of):
    x = pa.array(np.arange(400_000), mask=np.arange(400_000) == 345_678)
    with pytest.raises(sf.DataError, match="row 345678, column 'x': a missing value"):
        sf.fit("x", "y", data=table_of({"x": x, "y": np.ones(400_000)}), missing="raise")


def test_keys(table_of):
    texts = pa.array(["a long name for a key", "é"] * 5 + [None])
    for keys in (texts, texts.dictionary_encode(), texts.cast(pa.large_string())):
        table = table_of({"k": keys, "x": [*np.repeat(range(5), 2), 0], "y": [*np.repeat(V, 2), 0]})
        with pytest.warns(sf.MissingWarning, match="1 rows whose key"):
            fits = sf.fit_groups("x", "y", by="k", data=table)
        assert fits.keys.tolist() == ["a long name for a key", "é"]
        assert fits.params.tolist() == [[1.4, 0.8]] * 2


def test_pandas_labels_and_indexes():
    frame = pd.DataFrame({1: range(5), 0: V})
    assert sf.fit("1", "0", data=frame).coef[0] == 0.8
    with pytest.raises(sf.DataError, match="position or a label"):
        sf.fit(1, 0, data=frame)
    with pytest.raises(sf.DataError, match="different indexes"):
        sf.fit(frame[1], frame[0][::-1])
    with pytest.raises(sf.DataError, match="number of rows"):
        sf.fit(frame[1], frame[0][:3])


def test_a_stream_that_fails():
    def batches():
        yield pa.record_batch({"x": [1.0], "y": [2.0]})
        raise RuntimeError("the disk is gone")

    stream = pa.RecordBatchReader.from_batches(
        pa.schema({"x": pa.float64(), "y": pa.float64()}), batches()
    )
    with pytest.raises(sf.DataError, match="the disk is gone"):
        sf.fit(data=stream)


def test_default_predictors_skip_categories_but_not_dirty_numbers():
    frame = pd.DataFrame({"x": range(5), "y": V, "c": pd.Categorical([1, 2, 3, 1, 2])})
    assert sf.fit(y="y", data=frame).terms == ("intercept", "x")
    with pytest.raises(sf.DataError, match=r"'d' holds text \('\?'\) in row 2"):
        sf.fit(y="y", data=frame.assign(d=[1, 2, "?", 4, 9]))


@pytest.mark.parametrize("labels", [[0, 0, 1, 1, 1], np.array([0, 1])])
def test_labels_are_not_taken_for_positions(labels):
    frame = pd.DataFrame({"x": range(5), "y": V})
    with pytest.raises(sf.OptionError, match="names of their columns"):
        sf.fit_groups("x", "y", by=labels, data=frame)
    with pytest.raises(sf.OptionError, match="names of their columns"):
        sf.select("x", "y", folds=labels, data=frame)


def test_a_level_of_a_pandas_index_answers_to_its_name(rng):
    frame = pd.DataFrame({"firm": list("abc") * 9, "year": np.arange(27) // 3})
    frame["x"], frame["y"] = rng.normal(size=(2, 27))
    indexed = frame.set_index(["firm", "year"])
    for call in (
        lambda data: sf.fit("y ~ x + year | firm", data=data, cluster="firm").stderr,
        lambda data: sf.fit("x", "y", data=data, where="year > 2").params,
        lambda data: sf.fit_groups("x", "y", by="firm", data=data).predict(data=data),
    ):
        assert call(indexed).tolist() == call(frame).tolist()
    assert sf.fit(y="y", data=indexed, where="year > 2").x_names == ("x",)


def test_a_frame_with_repeated_names_predicts_by_position(rng):
    x, y = rng.normal(size=(9, 2)), rng.normal(size=9)
    frame = pd.DataFrame(x, columns=["a", "a"])
    assert sf.fit(frame, y).predict(frame).tolist() == sf.fit(x, y).predict(x).tolist()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"cluster": pd.Series(list("pqrpqr"))}, "names of their columns"),
        ({"cluster": pd.Series([2019, 2020] * 3)}, "names of their columns"),
        ({"weights": "1/x"}, "not an expression"),
        ({"x": "y ~ (x > 2)"}, r"inside I\(\)"),
        ({"x": "y ~ C(x, Treatment(2))"}, "base="),
    ],
)
def test_habits_from_other_libraries_get_advice(options, words):
    with pytest.raises(sf.Error, match=words):
        sf.fit(**{"x": "y ~ x"} | options, data={"x": range(6), "y": [1, 3, 2, 5, 4, 7]})


def test_keys_reach_csv_as_they_are():
    fits = sf.fit_groups([0, 1] * 2, [1, 2, 3, 5], by=["a\xa0b"] * 2 + ["c\td"] * 2)
    assert pd.read_csv(io.StringIO(fits.to_csv())).iloc[:, 0].tolist() == ["a\xa0b", "c\td"]


def labels_like(kind):
    """Short ones have a dictionary of their own, until there are too many or one is long."""
    short = ["", "\0", "\0\0", "7", "07", "é", *("abcdefghijkl"[:size] for size in range(1, 13))]
    short += ["abcdefghijk" + last for last in "mn"] + ["abcd" + last for last in "xy"]
    return {
        "short": short,
        "some hundred": [f"k{i}" for i in range(700)],
        "too many": [f"k{i}" for i in range(3000)],
        "a long one at the end": [*short, "abcdefghijklm"],
    }[kind]


@pytest.mark.filterwarnings("ignore::sigmafit.MissingWarning")
@pytest.mark.parametrize("kind", ["short", "some hundred", "too many", "a long one at the end"])
@pytest.mark.parametrize("arrow_type", [pa.string(), pa.large_string(), pa.string_view()], ids=str)
def test_text_keys_of_long_tables(rng, arrow_type, kind):
    labels = labels_like(kind)
    codes = np.r_[rng.integers(-1, len(labels) - 1, 40_000), len(labels) - 1, 0]
    texts = pa.array(
        [None if code < 0 else labels[code] for code in [0] * 3 + [*codes]], arrow_type
    )
    keys = pa.chunked_array([texts[3:11_111], texts[11_111:]])
    fits = sf.fit_groups("y", "y", by="key", data=pa.table({"key": keys, "y": codes}), degree=0)
    assert dict(zip(fits.keys, fits.intercept, strict=True)) == {
        label: code for code, label in enumerate(labels) if code in codes
    }
    assert_array_equal(fits.n, np.bincount(codes + 1)[fits.intercept.astype(int) + 1])
    assert fits.n_without_key == np.count_nonzero(codes < 0)


@pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
@pytest.mark.parametrize(
    ("other", "options"),
    [
        ({}, {}),
        ({}, {"x": "b", "degree": 2}),
        ({}, {"x": ["c", "a"], "weights": "b", "intercept": False}),
        ({}, {"weights": "b", "ridge": 0.5}),
        ({}, {"x": ["A", "a", "y"]}),
        ({}, {"x": []}),
        ({"again": [2.0, 4, 6, 8, 10, 14]}, {}),
        ({"gaps": [1, None, 5, 2, 0, 9]}, {}),
        ({"gaps": [1, None, 5, 2, 0, 9]}, {"missing": "raise"}),
        ({"far": [1, np.inf, 5, 2, 0, 9.0]}, {}),
        ({"w": [0.0] * 6}, {"weights": "w"}),
        ({"text": list("pqpqpq")}, {}),
        ({"text": list("pqpqpq")}, {"x": ["a", "text"]}),
        ({"day": np.arange(6).astype("M8[D]").astype("M8[ms]")}, {}),
        ({"day": np.arange(6).astype("M8[D]").astype("M8[ms]")}, {"weights": "day"}),
        ({"Unnamed: 0": range(6)}, {}),
    ],
)
def test_small_frames_agree_with_the_general_path(library, other, options):
    columns = {
        "a": [1.0, 2, 3, 4, 5, 7],
        "b": [3, 1, 4, 1, 5, 9],
        "c": [True, False, False, True, True, False],
        "y": [2.5, 1, 4, 3, 8, 6],
    }
    frame = library.DataFrame(other | columns, **({"strict": False} if library is pl else {}))

    def outcome(**path):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                fit = sf.fit(y="y", data=frame, **options, **path)
            except sf.Error as error:
                return repr(error)
        return pickle.dumps(fit), str(fit), [str(warning.message) for warning in caught]

    assert outcome() == outcome(progress=False)
