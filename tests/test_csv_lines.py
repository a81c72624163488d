"""Every line of a file is used, counted as missing, listed as passed over, or an error."""

import io
import json

import numpy as np
import pandas as pd
import pytest
import sigmafit as sf
from numpy.testing import assert_allclose, assert_array_equal
from sigmafit._cli import main

LINE = (-2 / 3, 2.5)
"""The fit of (1, 2), (2, 4), (3, 7)."""


def csv(text, **options):
    return sf.CSV(io.BytesIO(text.replace(" / ", "\n").encode() + b"\n"), **options)


def identity():
    return sf.fit([0.0, 1.0], [0.0, 1.0])


@pytest.mark.parametrize(
    ("text", "x", "y"),
    [
        ("x,y / <0.1,<0.2 / ND,ND / 2,4.1 / 3,5.9 / 4,8", "x", "y"),
        ("x,y / ND,ND / 2,4.1 / 3,5.9 / 4,8", "x", "y"),
        ("x,y / error,error / 2,4.1 / 3,5.9 / 4,8", "x", "y"),
        ("id,x / A,<5 / B,TBD / C,3 / D,4", [], "x"),
        ("id,x,y / A,low,high / C,3,1 / D,4,2 / E,5,4", "x", "y"),
    ],
)
def test_unreadable_rows_are_not_units(text, x, y):
    with pytest.raises(sf.DataError, match=r"line 2.*na="):
        sf.fit(x, y, data=csv(text))


@pytest.mark.parametrize(
    "text",
    [
        "x,y / s,V / 1,2 / 2,4 / 3,7",
        "x,y / degC,mm / 1,2 / 2,4 / 3,7",
        "id,x,y / ,-,$ / a,1,2 / b,2,4 / c,3,7",
        "TIMESTAMP,x,y / TS,V,mm / ,Avg,Smp / a,1,2 / b,2,4 / c,3,7",
    ],
)
def test_true_units_are_passed_over_and_listed(text):
    fit = sf.fit("x", "y", data=csv(text))
    assert_allclose(fit.params, LINE)
    assert "lines passed over in the file: 2" in fit.summary()


def test_the_summary_lists_titles_comments_and_blank_lines():
    text = "A title /  / x,y / 1,2 / # note / 2,4 /  / 3,7"
    assert sf.fit(data=csv(text)).summary().endswith("passed over in the file: 1-2, 5, 7")


def test_rows_above_the_header():
    text = "A,1,2 / B,2,4 / id,x,y / C,3,9 / D,4,12 / E,5,15"
    with pytest.raises(sf.DataError, match=r"line 1.*skip_rows=2"):
        sf.fit("x", "y", data=csv(text))
    assert sf.fit("x", "y", data=csv(text, skip_rows=2)).n == 3


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ('x / 1 / "" / 3', [1, np.nan, 3]),
        ("x,z / 1,5 / , / 3,6", [1, np.nan, 3]),
        ("x,z / , / 1,5 / 3,6", [np.nan, 1, 3]),
        ("x,z / 1,5 / 3,6 / , / ,", [1, 3]),
    ],
)
def test_predictions_keep_their_rows(text, values):
    assert_array_equal(identity().predict("x", data=csv(text)), values)


def test_unquoted_thousands_are_not_row_labels():
    text = "town,area,price / A,50,250,000 / B,60,310,500 / A,70,350,900"
    for lines in (text, text.replace("A,70", "C,70")):
        with pytest.raises(sf.DataError, match=r"line 2.*must be quoted"):
            sf.fit("area", "price", data=csv(lines))


@pytest.mark.parametrize("labels", [('"p"', '"q"', '"r"'), ("1", "2", "3"), ("0", "1", "2")])
def test_row_labels_of_r(labels):
    text = "x,y / {},1,2 / {},2,4 / {},3,7".format(*labels)
    assert_allclose(sf.fit("x", "y", data=csv(text)).params, LINE)


def test_other_row_labels_need_their_option():
    text = "x,y / p,1,2 / q,2,4 / r,3,7"
    with pytest.raises(sf.DataError, match="row_labels=True"):
        sf.fit("x", "y", data=csv(text))
    assert_allclose(sf.fit("x", "y", data=csv(text, row_labels=True)).params, LINE)


def test_channels_that_are_named_by_number(tmp_path, capsys):
    text = "x-axis,2,3,4\nsecond,Volt,Volt,Volt\n0,1,2,9\n0.1,2,4,5\n0.2,3,7,4\n"
    (path := tmp_path / "scope.csv").write_text(text)
    assert main(["fit", str(path), "-x", "2", "-y", "3", "--json"]) == 0
    assert_allclose(json.loads(capsys.readouterr().out)["params"], LINE)


def test_the_numbers_that_pandas_writes_for_names():
    text = "0,1 / 1.0,2.0 / 2.0,4.0 / 3.0,7.0"
    with pytest.raises(sf.DataError, match=r"line 1.*header="):
        sf.fit(data=csv(text))
    assert_allclose(sf.fit(data=csv(text, header=True)).params, LINE)


@pytest.mark.parametrize(
    ("ending", "footer"),
    [
        ("All,6,13", 1),
        ("Total,6,13 / Mean,2,4.33 / Std,1,2.52", 3),
        ("Grand Total,6,13", 1),
        ("Average,2,4.33", 1),
    ],
)
def test_closing_summaries(ending, footer):
    text = f"id,x,y / a,1,2 / b,2,4 / c,3,7 / {ending}"
    with pytest.raises(sf.DataError, match=f"line 5.*skip_footer={footer} "):
        sf.fit("x", "y", data=csv(text))
    assert_allclose(sf.fit("x", "y", data=csv(text, skip_footer=footer)).params, LINE)


@pytest.mark.parametrize("before", [2, 50_000])
def test_a_subtotal_among_the_rows(before):
    text = "id,x,y / " + "a,1,2 / " * before + "Subtotal,2,4 / " + "c,3,7 / " * 50_000 + "d,4,9"
    with pytest.raises(sf.DataError, match=f"line {before + 2}.*'Subtotal'"):
        sf.fit("x", "y", data=csv(text))


@pytest.mark.parametrize("label", ["Total Energies", "Max", "ALL", "Allianz", "SD"])
def test_names_that_only_look_like_summaries(label):
    text = f"id,x,y / Shell,1,2 / BP,2,4 / {label},3,7"
    assert_allclose(sf.fit("x", "y", data=csv(text)).params, LINE)


def test_ditto_marks():
    with pytest.raises(sf.DataError, match=r"line 3.*ditto"):
        sf.fit("x", "y", data=csv('x,y,n / 1,2,red / 2,4," / 3,60," / 4,9,blue'))


@pytest.mark.filterwarnings("ignore::sigmafit.MissingWarning")
@pytest.mark.parametrize("is_path", [False, True])
def test_default_predictors_are_those_of_a_frame(tmp_path, rng, is_path):
    frame = pd.DataFrame(rng.normal(size=(30_000, 3)), columns=["a", "late", "y"])
    frame.loc[:20_000, "late"] = np.nan
    frame["truth"] = rng.random(30_000) < 0.5
    frame.to_csv(path := tmp_path / "a.csv", index=False)
    fit = sf.fit(y="y", data=path if is_path else io.BytesIO(path.read_bytes()))
    assert fit.terms == ("intercept", "a", "late", "truth")
    assert_allclose(fit.params, sf.fit(y="y", data=frame).params, rtol=1e-12)


def test_comments_and_keys_that_start_alike():
    text = "# note / id,x,y / #a,1,2 / #b,2,4 / #c,3,7"
    assert_allclose(sf.fit("x", "y", data=csv(text)).params, LINE)


WEATHER = "year mm t sun / C h / 2001 1 1 --- / 2002 1 3 --- / 2003 1 4 7{0} / 2004 1 6 8{0}"


def test_units_that_leave_out_columns():
    assert_allclose(sf.fit("year", "t", data=csv(WEATHER.format(""))).params, [-3200.5, 1.6])


@pytest.mark.parametrize(
    ("text", "x", "y", "params"),
    [
        (WEATHER.format(" Provisional"), "year", "t", [-3200.5, 1.6]),
        ("A,B,Start,Step, / V,V,0.0,0.5 / 1,2, / 2,4, / 3,7,", "A", "B", LINE),
        ("x,y,note / 1,2 / 2,4,a,b / 3,7,c", "x", "y", LINE),
    ],
)
def test_ragged_rows(text, x, y, params):
    with pytest.raises(sf.DataError, match="ragged=True"):
        sf.fit(x, y, data=csv(text))
    assert_allclose(sf.fit(x, y, data=csv(text, ragged=True)).params, params)


def test_a_ragged_row_must_reach_the_wanted_fields():
    with pytest.raises(sf.DataError, match=r"line 4.*field 2 is wanted"):
        sf.fit("x", "y", data=csv("x,y,z / 1,2,3 / 2,4 / 3 / 4,5,6", ragged=True))


@pytest.mark.parametrize("second", ["a,b,c / 5,6,7 / 8,9,1", "Table 2 / u,v / 5,6 / 8,9"])
@pytest.mark.parametrize("repeats", [1, 20_000])
def test_a_second_table(second, repeats):
    text = "x,y / " + "1,2 / 2,4 / 3,7 / " * repeats + f" / {second}"
    footer = second.count(" / ") + 1
    with pytest.raises(sf.DataError, match=f"skip_footer={footer} "):
        sf.fit("x", "y", data=csv(text))
    assert_allclose(sf.fit("x", "y", data=csv(text, skip_footer=footer)).params, LINE)


def test_peek(tmp_path, capsys):
    text = "Messung 7\nTag;Größe;Ort;leer\n;mm;;\n31.01.2024;1.200,5;Köln;\n01.02.2024;NA;Ulm;\n"
    (path := tmp_path / "a.csv").write_bytes(text.encode("cp1252"))
    assert main(["peek", str(path), "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == {
        "file": str(path),
        "columns": ["Tag", "Größe", "Ort", "leer"],
        "kinds": ["time stamps", "numbers", "text", "empty"],
        "formats": ["%d.%m.%Y", "1.234,5", "", ""],
        "rows": [
            ["2024-01-31 00:00:00", 1200.5, "Köln", None],
            ["2024-02-01 00:00:00", None, "Ulm", None],
        ],
        "encoding": "cp1252",
        "sep": ";",
        "header_line": 2,
        "passed_over": [1, 3],
        "has_row_labels": False,
    }
    assert "lines passed over: 1, 3" in str(sf.peek(path))
    assert "taken for row labels" in str(sf.peek(io.BytesIO(b"x,y\n1,2,5\n2,3,1\n3,4,9\n")))


def test_peek_says_why_a_column_is_unclear_and_keeps_text_as_text():
    preview = sf.peek(csv("t,n / 01/02/2024,\x1b[2J / 03/04/2024,b"))
    assert preview.kinds == ("unclear", "text")
    assert "date_format=" in preview.summary()
    assert "\x1b" not in preview.summary()


def test_peek_at_parquet(tmp_path):
    pd.DataFrame({"a": [1.5, 2.5], "b": ["p", None]}).to_parquet(path := tmp_path / "a.parquet")
    preview = sf.peek(path)
    assert (preview.kinds, preview.rows) == (("numbers", "text"), [[1.5, "p"], [2.5, None]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('"t","x","y" / "a","1","3","0" / "b","2","5","0" / "c","3","7","1"', "has 4 fields"),
        ("x,y,note / 1,3, / 2,5, / 1,250,2501, / 3,7,", "line 4.*must be quoted"),
        ("x,y / 1,3 / 2,5 / ########,100 / 3,7", "line 4.*not a number"),
        ('x,y,n / 1,3,a / 2,5," /  / 4,9," / 5,11,b / 6,13,c', "ditto"),
        ("t x y / 2024-01-01 10:00:00 1 3 / 2024-01-01 11:00:00 2 5", "each date from its time"),
        ("item,x,y / a,1,3 / b,2,5 / c,3,8 / d,4,9 / ,10,25", "line 6.*skip_footer=1 "),
        ("item,x,y / Total,6,15 / a,1,3 / b,2,5 / c,3,7", "line 2.*if they end the file"),
    ],
)
def test_rows_that_would_shift_or_vanish(text, message):
    with pytest.raises(sf.DataError, match=message):
        sf.fit("x", "y", data=csv(text))


@pytest.mark.parametrize(
    ("text", "is_ragged"),
    [
        ("run,x,y / 1,1,2,0 / 2,2,4,0 / 3,3,7,1", True),
        ("id,x,y / A,1,2 / B,2,4 / # C,9,100 / D,3,7", False),
        ('at,x,y / "Flat 1, 12 High St, Soho / London",1,2 / Leeds,2,4 / York,3,7', False),
        ("x,y,rating / 1,2,Good / 2,4,Poor / 3,7,Average", False),
        ("Separator\tTab / ***End***\t / x\ty\tComment / 1\t2 / 2\t4 / 3\t7", True),
    ],
)
def test_rows_that_only_look_wrong(text, is_ragged):
    assert_allclose(sf.fit("x", "y", data=csv(text, ragged=is_ragged)).params, LINE)


def test_a_gap_in_the_first_row_is_no_header():
    with pytest.warns(sf.MissingWarning):
        assert_allclose(sf.fit(data=csv("9,NA / 1,2 / 2,4 / 3,7")).params, LINE)


def test_files_in_different_units():
    with pytest.raises(sf.DataError, match="'x' is in 's' in the file, and in 'ms'"):
        sf.fit(data=[csv("x,y / s,V / 1,3 / 2,5"), csv("x,y / ms,V / 1,3 / 2,5")])
