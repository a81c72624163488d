"""`data=` as files, through every function that takes it."""

import gzip
import io

import numpy as np
import pytest
import sigmafit as sf
from numpy.testing import assert_allclose

HOUSES = """,area,town,age,sold,w,price
0,50,a,3,2024-01-01,1,150
1,80,b,30,2024-02-01,2,190
2,120,c,12,2024-03-01,1,340
3,65,d,8,2024-04-01,3,180
4,95,e,41,2024-05-01,1,200
"""
X = np.array([[50, 3], [80, 30], [120, 12], [65, 8], [95, 41]])
W, Y = np.array([1, 2, 1, 3, 1]), np.array([150, 190, 340, 180, 200])
EXPECTED = np.linalg.lstsq(np.column_stack([np.ones(5), X]), Y)[0]


@pytest.fixture
def houses(tmp_path):
    (path := tmp_path / "houses.csv").write_text(HOUSES)
    return path


def test_columns_by_name_position_or_default(houses):
    for x, y in ((["area", "age"], "price"), ([1, 3], 6), ([" AREA", "Age"], "Price")):
        fit = sf.fit(x, y, data=houses)
        assert fit.terms == ("intercept", "area", "age")
        assert_allclose(fit.params, EXPECTED, rtol=1e-12)
    fit = sf.fit(y="price", data=str(houses), weights="w")
    assert_allclose(fit.params, sf.fit(X, Y, weights=W).params, rtol=1e-15)
    assert "columns left out: '', 'town', 'sold'" in fit.summary()
    assert sf.fit("area", ["age", "price"], data=houses).params.shape == (2, 2)
    assert sf.fit("area", ["price"], data=houses).params.shape == (1, 2)


@pytest.mark.parametrize(
    ("x", "options", "error", "message"),
    [
        ("aera", {}, sf.DataError, "no column 'aera'; did you mean 'area'"),
        ("zzz", {}, sf.DataError, "it has '', 'area'"),
        (9, {}, sf.DataError, "no column 9"),
        ("area", {"weights": "town"}, sf.DataError, "line 2, column 'town': 'a' is not a number"),
        ("area", {"weights": "sold"}, sf.DataError, "not times"),
        ("area", {"weights": W}, sf.OptionError, "weights must name one column"),
        ([0.5], {}, sf.OptionError, "by name or position"),
    ],
)
def test_bad_columns(houses, x, options, error, message):
    with pytest.raises(error, match=message):
        sf.fit(x, "price", data=houses, **options)


def test_missing_and_negative_values_are_named_by_line():
    text = b"x,y,w\n1,2,1\n\n2,,1\n3,5,-1\n"
    with pytest.raises(sf.DataError, match="line 4, column 'y': a missing value"):
        sf.fit("x", "y", data=io.BytesIO(text), missing="raise")
    with pytest.raises(sf.DataError, match="line 5, column 'w': the weight '-1' is negative"):
        sf.fit("x", "y", data=io.BytesIO(text), weights="w")


def test_several_files_line_up_by_name(tmp_path):
    (tmp_path / "part1.csv").write_text("area,age,price\n50,3,150\n80,30,190\n")
    (tmp_path / "part2.csv").write_bytes(
        gzip.compress(b"Price;Age;Area\n340;12;120\n180;8;65\n200;41;95\n")
    )
    for data in (
        tmp_path / "part*.csv",
        [tmp_path / "part1.csv", sf.CSV(tmp_path / "part2.csv", sep=";")],
    ):
        fit = sf.fit(y="price", data=data)
        assert_allclose(fit.params, EXPECTED, rtol=1e-12)
        assert_allclose(fit.predict(data=data), fit.predict(X), rtol=1e-15)
        assert fit.score(data=data) == pytest.approx((fit.r2, fit.mse, 5), rel=1e-14)

    (tmp_path / "part3.csv").write_text("area,price\n1,2\n")
    with pytest.raises(sf.DataError, match=r"part3\.csv has no column 'age'"):
        sf.fit(y="price", data=tmp_path / "part*.csv")
    (tmp_path / "part3.csv").write_text("area,age,price\n1,2024-01-01,2\n")
    with pytest.raises(sf.DataError, match=r"'age' was fitted as plain numbers, but in .*part3"):
        sf.fit(y="price", data=tmp_path / "part*.csv")


def test_files_that_are_not_there(tmp_path):
    for data in (tmp_path / "absent.csv", tmp_path / "absent*.csv"):
        with pytest.raises(FileNotFoundError, match="absent") as caught:
            sf.fit(data=data)
        assert isinstance(caught.value, sf.DataError)
    with pytest.raises(sf.DataError, match="directory"):
        sf.fit(data=tmp_path)
    with pytest.raises(sf.OptionError, match="binary"):
        sf.fit(data=io.StringIO(HOUSES))


def test_a_name_that_looks_like_a_glob(tmp_path):
    (path := tmp_path / "run[1].csv").write_text(HOUSES)
    assert sf.fit("area", "price", data=path).n == 5


def test_a_file_object_is_read_from_where_it_is_and_left_open(tmp_path):
    (path := tmp_path / "houses.csv.gz").write_bytes(gzip.compress(b'"junk\n' + HOUSES.encode()))
    with gzip.open(path) as file:
        file.readline()
        assert sf.fit("area", "price", data=file).n == 5
        assert not file.closed


def test_evaluation_finds_the_fitted_columns(houses):
    fit = sf.fit(["age", "area"], "price", data=houses)
    fitted = np.column_stack([np.ones(5), X]) @ EXPECTED
    assert_allclose(fit.predict(data=houses), fitted, rtol=1e-12)
    assert_allclose(fit.residuals(data=houses), Y - fitted, rtol=1e-9)
    assert_allclose(sf.fit(X, Y).predict(["area", "age"], data=houses), fitted, rtol=1e-12)
    assert np.isnan(fit.predict(data=io.BytesIO(b"area,age\n1,2\n3,\n"))).tolist() == [False, True]
    assert sf.fit("area", "price", data=houses).predict(
        data=io.BytesIO(b"area\n1,5\n2,5\n")
    ).shape == (2,)


def test_update_reuses_the_columns_and_is_all_or_nothing(houses):
    moments = sf.moments(["area", "age"], "price", data=houses, weights="w")

    def again(more=b""):
        return io.BytesIO(HOUSES.encode() + more)

    moments.update(data=again()).update(["age", "area"], data=again())
    assert_allclose(moments.fit().rss, 3 * sf.fit(X, Y, weights=W).rss, rtol=1e-14)
    with pytest.raises(sf.DataError, match="line 7"):
        moments.update(data=[again(), again(b"5,?,a,1,,1,1\n")])
    with pytest.raises(sf.DataError, match="different columns"):
        moments.update(["area", "w"], data=again())
    assert moments.n == 15


def test_corr(houses):
    expected = np.corrcoef(np.column_stack([X, W, Y]).T)
    assert_allclose(sf.corr(data=houses), expected, rtol=1e-13)
    assert_allclose(sf.corr(["area", "age"], "price", data=[houses]), expected[:2, 3:], rtol=1e-13)
    assert sf.corr("area", "price", data=houses) == pytest.approx(expected[0, 3], rel=1e-13)


def test_progress(houses, capsys):
    sf.fit("area", "price", data=houses)
    assert capsys.readouterr().err == ""
    sf.fit("area", "price", data=houses, progress=True)
    assert f"{len(HOUSES)}/{len(HOUSES)}" in capsys.readouterr().err
    sf.fit(X, Y, progress=True)
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    "options",
    [
        {"sep": "ab"},
        {"sep": '"'},
        {"decimal": ";"},
        {"decimal": ",", "thousands": ","},
        {"header": 0},
        {"skip_rows": -1},
        {"encoding": "hex"},
        {"date_format": "dd/mm"},
        {"date_format": "%Q"},
        {"na": [None]},
    ],
)
def test_bad_options(options):
    with pytest.raises(sf.OptionError, match=next(iter(options))):
        sf.CSV("any.csv", **options)
