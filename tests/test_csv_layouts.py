"""Files as people save them give the clean file's result, or a message that names the cause."""

import bz2
import gzip
import io
import json
import lzma
import time
import zipfile

import numpy as np
import pytest
import sigmafit as sf
from xopen import xopen

X = [0.5, 1.5, 2.5, 3.5, 4.5]
Y = [1.25, 3.25, 2.25, 5.25, 4.25]
ROWS = [f"{x},{y}" for x, y in zip(X, Y, strict=True)]
BODY = "".join(f"{row}\n" for row in ROWS)
CLEAN = "x,y\n" + BODY
PARAMS = [1.25, 0.8]


def source(text, encoding="utf-8", **options):
    return sf.CSV(io.BytesIO(text.encode(encoding) if isinstance(text, str) else text), **options)


def column(text, name="x", **options):
    """A column's values as the reader sees them."""
    return sf.fit([-1, 1], [-1, 1]).predict(name, data=source(text, **options)).tolist()


def seconds(text, **options):
    epoch = np.array([-1, 1], "M8[s]")
    return sf.fit(epoch, [-1, 1]).predict("t", data=source(text, **options)).tolist()


def lines(template, header="x,y"):
    rows = (template.format(x=x, y=y, i=i + 1) for i, (x, y) in enumerate(zip(X, Y, strict=True)))
    return "".join(f"{line}\n" for line in (header, *rows))


def european(text):
    return text.replace(",", ";").replace(".", ",")


SAME = {
    "clean": CLEAN,
    "no final line break": CLEAN.rstrip(),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "runs of spaces": lines("  {x}   {y} ", "    x  y"),
    "spaces and tabs": lines("{x} \t {y}", "x\ty"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "CRCRLF": CLEAN.replace("\n", "\r\r\n"),
    "DOS end of file": "title" * 20 + "\n" + CLEAN + "\x1a",
    "BOM": "\ufeff" + CLEAN,
    "all quoted": lines('"{x}","{y}"', '"x","y"'),
    "spaces around fields": lines(" {x} , {y} ", " x , y "),
    "spaces before quotes": lines('{x}, "a, b", {y}', 'x, "note", y'),
    "a sep= line": "sep=;\n" + CLEAN.replace(",", ";"),
    "decimal commas": european(CLEAN),
    "decimal commas and spaces": european(CLEAN).replace(";", " "),
    "quoted decimal commas": lines('"{x}";"{y}"', "x;y").replace(".", ",").replace(";", ","),
    "upper case": lines("{x},{y}", "X,Y"),
    "a title": "Results of the second trial\n" + CLEAN,
    "a title of two words": "Trial two\n" + CLEAN.replace(",", ", "),
    "a padded title": "Results,\n,\n" + CLEAN,
    "a title with commas": "Results, as of May, 2024\n\n" + european(CLEAN),
    "comments": "# made by hand, 2024\n# 1,2\n" + CLEAN + "# the end\n",
    "a row commented out": "x,y\n#9,99\n" + BODY[:9] + "# 9,99\n" + BODY[9:],
    "export details": "Exported,2024-01-31\nRows,5\nBy,Ann\n\n" + CLEAN,
    "details and a text column": "Rows,5,all\n" + lines("s{i},{x},{y}", "site,x,y"),
    "units": "x,y\nm,kg\n" + BODY,
    "units in brackets": "x,y\n[m],(°C)\n" + BODY,
    "units and a text column": lines("s{i},{x},{y}", "site,x,y\n,cm,Pa"),
    "blank rows": "\n\n" + CLEAN.replace("\n", "\n\n") + "  \n",
    "bare separators at the end": "x,y\n" + BODY + ',\n"",""\n',
    "separators at the ends": CLEAN.replace("\n", ",\n"),
    "separators after rows only": lines("{x},{y},"),
    "separators after the header only": "x,y,,\n" + BODY,
    "R's row labels": lines('"{i}",{x},{y}', '"x","y"'),
    "R's row labels and an empty column": lines('"{i}",{x},{y},', '"x","y","z"'),
    "a rule below the header": lines("{x} | {y}", "x | y\n--+--"),
    "R's table": lines('"{i}" {x} {y}', '"x" "y"'),
    "pandas' index": lines("{i},{x},{y}", ",x,y"),
    "quoted text": lines('{x},"a,""b""\n;c",{y}', "x,note,y"),
    "inch marks": lines('{x},{i}" pipe,{y}', "x,part,y"),
    "an empty column": lines("{x},{y},", "x,y,note"),
    "a hash in a text column": lines("#{i},{x},{y}", "rank,x,y"),
    "exponents": lines("{x:+e},{y:.18E}"),
    "money": lines("${x},{y} €"),
    "percentages": lines("{x}%,{y} %"),
}


@pytest.mark.parametrize("variant", SAME)
@pytest.mark.parametrize("columns", [("x", "y"), (None, None)])
def test_the_clean_files_result(variant, columns):
    fit = sf.fit(*columns, data=source(SAME[variant]))
    assert (fit.params.tolist(), fit.n, fit.terms[1].lower()) == (PARAMS, 5, "x")


@pytest.mark.parametrize(
    "text",
    [
        BODY,
        BODY.replace(",", " "),
        european(BODY),
        "My data\n" + BODY.replace(",", ", "),
        "# a b\n" + BODY,
    ],
)
@pytest.mark.parametrize("columns", [("0", "1"), (0, 1), (None, None)])
def test_no_header(text, columns):
    fit = sf.fit(*columns, data=source(text))
    assert (fit.params.tolist(), fit.n, fit.terms[1]) == (PARAMS, 5, "0")


def test_a_first_row_that_looks_like_positions_is_data():
    assert sf.fit("0", "1", data=source("0,1\n1,3\n2,2\n3,5\n4,4\n")).params.tolist() == [1.4, 0.8]


def test_a_header_that_numpy_wrote_as_a_comment():
    file = io.BytesIO()
    np.savetxt(file, np.column_stack([X, Y]), header="x y")
    assert sf.fit("x", "y", data=source(file.getvalue())).params.tolist() == PARAMS


@pytest.mark.parametrize("columns", [("2019", "2020"), (1, 2), (None, None)])
def test_names_that_are_numbers(columns):
    fit = sf.fit(*columns, data=source(lines("s{i},{x},{y}", "site,2019,2020")))
    assert (fit.params.tolist(), fit.terms[1]) == (PARAMS, "2019")


def test_a_first_row_of_words_and_numbers_needs_a_word_from_the_user():
    text = lines("{i},{x},{y}", "time,400,410")
    assert sf.fit("400", "410", data=source(text)).params.tolist() == PARAMS
    assert sf.fit(1, 2, data=source(text, header=True)).params.tolist() == PARAMS
    for doubtful in (text, lines("a,{x},{y}", "site,400,410")):
        with pytest.raises(sf.DataError, match=r"line 1: .* header="):
            sf.fit(1, 2, data=source(doubtful))


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        *[(encoding, "Temp °C") for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252")],
        *[("utf-16-le", "Temp °C"), ("utf-16-be", "x"), ("cp1251", "температура")],
        *[("gbk", "温度"), ("cp932", "ポンプの温度"), ("cp949", "평균 온도")],
    ],
)
def test_encodings(encoding, name):
    text = f"{name}|y\r\n" + BODY.replace(",", "|").replace("\n", "\r\n") * 9000
    assert sf.fit(name, "y", data=source(text, encoding)).params.tolist() == PARAMS


def test_no_break_spaces_in_numbers_do_not_outweigh_a_name():
    rows = "".join(f"{i % 7 + 1}\xa0{i * 37 % 1000:03},5;{i}\n" for i in range(50))
    assert sf.fit(y="y", data=source("y;Größe\n" + rows, "cp1252")).terms[1] == "Größe"


def test_a_stated_encoding_and_bytes_that_are_never_decoded():
    data = lines("{x},{y},@", "łódź,y,note").encode("cp1250").replace(b"@", b"\x81\xff")
    assert (
        sf.fit("łódź", "y", data=sf.CSV(io.BytesIO(data), encoding="cp1250")).params.tolist()
        == PARAMS
    )


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.5", "7", "1,234,567.25", "12,34,567.5"], [1234.5, 7, 1234567.25, 1234567.5]),
        (["1.234,5", "2.000", "-3,5"], [1234.5, 2000, -3.5]),
        (["1 234,5", "12\u00a0000", "3\u202f000,25"], [1234.5, 12000, 3000.25]),
        (["1'234.5", "\u22122"], [1234.5, -2]),
        (["$1,234.50", "-$3.00", "$-4", "($5.50)", "6"], [1234.5, -3, -4, -5.5, 6]),
        (["70%", "0", "2.5 %"], [70, 0, 2.5]),
        (["-.19", "3504.", "+1e3", "007", "1E-2"], [-0.19, 3504, 1000, 7, 0.01]),
        (["1.234", "0.345"], [1.234, 0.345]),
        (["0,125", "1,250"], [0.125, 1.25]),
    ],
)
def test_numbers_as_people_write_them(cells, values):
    assert column("x;y\n" + "".join(f"{cell};1\n" for cell in cells)) == values
    assert column("x,y\n" + "".join(f'"{cell}",1\n' for cell in cells)) == values


@pytest.mark.parametrize(
    "text", ['x,y\n"1,234",1\n"2,345",2\n7,3\n', "x;y\n1.234;1,5\n2.345;2\n7;3\n"]
)
def test_a_column_with_two_readings(text):
    with pytest.raises(sf.DataError, match=r"column 'x'.*thousands=.*decimal="):
        column(text)
    mark = "," if '"' in text else "."
    assert column(text, thousands=mark) == [1234, 2345, 7]
    assert column(text, decimal=mark) == [1.234, 2.345, 7]


def test_whole_numbers_for_a_million_rows_and_then_decimals():
    assert column("x,y\n" + "1,2\n" * 10**6 + "2.5,3\n")[-2:] == [1, 2.5]
    assert column("x;y\n" + "1;2,5\n" * 10**5 + "2,5;3\n")[-2:] == [1, 2.5]


@pytest.mark.parametrize(
    ("head", "late"),
    [
        ("1.5;1", "2,5"),
        ("1,5;1", "2.5"),
        ("1;1", "1,234"),
        ("1;1,5", "1.234"),
        ("5%;1", "0.7"),
        ("$5;1", "€5"),
    ],
)
def test_a_late_cell_that_contradicts_the_head(head, late):
    with pytest.raises(sf.DataError, match=r"line 50002, column 'x'.*decimal="):
        column("x;y\n" + f"{head}\n" * 50_000 + f"{late};3\n")


@pytest.mark.parametrize(
    "cell", ["", '""', " ", "NA", "n/a", "NaN", "NULL", "none", ".", "#N/A", "#n/a"]
)
@pytest.mark.parametrize("place", [0, 3, 5])
def test_missing_cells(cell, place):
    rows = [*ROWS[:place], f"{cell},9", *ROWS[place:]]
    with pytest.warns(sf.MissingWarning):
        fit = sf.fit(data=source("\n".join(["x,y", *rows])))
    assert (fit.params.tolist(), fit.n_dropped) == (PARAMS, 1)


@pytest.mark.parametrize("na", [[-200], ["-200"], "-200,0", -200.0])
def test_a_missing_marker_matches_by_value(na):
    with pytest.warns(sf.MissingWarning):
        fit = sf.fit(data=source(european(CLEAN) + "-200,0;1\n1;-200\n-2e2;1\n", na=na))
    assert (fit.params.tolist(), fit.n_dropped) == (PARAMS, 3)


@pytest.mark.parametrize(
    "cell", ["?", "12 kg", "#DIV/0!", "1.2.3", "1e", "--1", "1-2", "..", "0x10", "1_0"]
)
@pytest.mark.parametrize("place", [0, 2, 5])
@pytest.mark.parametrize("x", ["x", None])
def test_other_text_in_a_used_column(cell, place, x):
    rows = [*ROWS[:place], f"{cell},9", *ROWS[place:]]
    with pytest.raises(sf.DataError) as caught:
        sf.fit(x, "y", data=source("\n".join(["x,y", *rows])))
    assert f"line {place + 2}, column 'x': {cell!r}" in str(caught.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "1\n" + BODY, "line 7: '1' has 1 fields, and the table has 2"),
        (CLEAN + "1,2,3\n" + BODY, "line 7: '1,2,3' has 3 fields"),
        ("x,y\n1,2,3\n" + BODY, "line 2: '1,2,3' has 3 fields"),
        ("7\n" + BODY, "line 1: '7' has 1 fields"),
        ("x,y\n?,?\n" + BODY, r"line 2, column 'x': '\?'"),
        (BODY + "n.a.,n.a.\n" + BODY, "line 6, column '0': 'n.a.'"),
        (CLEAN + CLEAN, "line 7: the header comes again"),
        (CLEAN + '1,"2\n' + BODY, "line 7, column 'y': the quote in .* is never closed"),
        ('x,y\n1,"2\n' + BODY, "line 2: a quote is opened and never closed"),
        (lines('"a",{x},{y}', "t,x,y") + '"b,1,2\n"c",3,4\n', "line 7, column 't': the quote"),
        (CLEAN + "inf,1\n", "line 7, column 'x': 'inf' is infinite"),
        (CLEAN + "1,-1e999\n", "line 7, column 'y': '-1e999' is infinite"),
        (CLEAN + "Source: our lab\n", "line 7: .*skip_footer"),
        ("", "is empty"),
        ("\n \n", "is empty"),
        ("x,y\n", "has a header but no rows"),
        ("x,y", "has a header but no rows"),
        ("x,y\na,b\nc,d\n", "exactly two numeric columns"),
        (lines("{i},{x},{y}", "a,b,c"), "name the target with y="),
    ],
)
def test_files_that_are_refused(text, message):
    with pytest.raises(sf.DataError, match=message):
        sf.fit(data=source(text))


@pytest.mark.parametrize("label", ["Total", "TOTAL:", "Grand total", "Sum", "Average", "Summe"])
@pytest.mark.parametrize("ending", ["", "\n", "\r\n\r\n,,\r\n"])
@pytest.mark.parametrize("repeats", [1, 30_000])
def test_a_last_row_of_totals(tmp_path, label, ending, repeats):
    text = (
        "site,x,y\n"
        + "".join(f"a,{row}\n" for row in ROWS) * repeats
        + f"{label},12.5,16.25{ending}"
    )
    (path := tmp_path / "totals.csv").write_bytes(text.encode())
    for data in (
        lambda **options: sf.CSV(path, **options),
        lambda **options: source(text, **options),
    ):
        with pytest.raises(sf.DataError, match=rf"line {5 * repeats + 2}: .*skip_footer"):
            sf.fit("x", "y", data=data())
        assert sf.fit("x", "y", data=data(skip_footer=1)).params.tolist() == PARAMS
        assert sf.fit("x", "y", data=data(skip_footer=0)).n == 5 * repeats + 1


def test_a_total_in_a_used_column_names_skip_footer():
    with pytest.raises(sf.DataError, match=r"line 7: .*skip_footer"):
        sf.fit(data=source(CLEAN + "Total,16.25\n"))


@pytest.mark.parametrize("after", ["Source: our lab,,", "# the end"])
def test_a_total_above_a_note(after):
    with pytest.raises(sf.DataError, match=r"line 7: .*skip_footer"):
        sf.fit(data=source(lines("a,{x},{y}", "site,x,y") + f"Total,1,2\n{after}\n"))


def test_options_override_the_head():
    text = '"odd\n9:9\nx:y\n' + BODY.replace(",", ":") + "Total:1\n\nby Ann\n"
    assert sf.fit(data=source(text, sep=":", skip_rows=2, skip_footer=2)).params.tolist() == PARAMS
    with pytest.raises(sf.DataError, match="line 1, column '0': 'x'"):
        sf.fit(data=source(CLEAN, header=False))


@pytest.mark.parametrize(
    "format",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d %b %Y", "%d/%m/%Y", "%-m/%-d/%Y", "%d-%b-%y"),
        *('"%B %-d, %Y"', "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%S.%fZ", "%m/%d/%Y %I:%M:%S %p"),
    ],
)
def test_dates_are_seconds_in_any_local_zone(monkeypatch, format):
    monkeypatch.setenv("TZ", "America/New_York")
    time.tzset()
    stamps = np.array(["2024-01-31T00:30", "2024-02-29T12:05", "1999-12-01T23:59"], "M8[s]")
    stamps = stamps if "%M" in format else stamps.astype("M8[D]").astype("M8[s]")
    text = "t,y\n" + "".join(f"{stamp:{format}},1\n" for stamp in stamps.tolist())
    assert seconds(text) == stamps.astype(float).tolist()
    monkeypatch.undo()
    time.tzset()


def test_zones_fractions_and_durations():
    cells = [
        "1970-01-01T02:00:00+02:00",
        "1970-01-01 00:00:01.25-0130",
        "1970-01-02",
        "1969-12-31T24:00",
    ]
    assert seconds("t,y\n" + "".join(f"{cell},1\n" for cell in cells)) == [0, 5401.25, 86400, 0]
    assert sf.fit(data=source("t,y\n0:00:01,1\n25:00:01,2\n")).coef[0] == 1 / 90_000


def test_nanoseconds_keep_all_their_digits():
    rows = (f"2024-01-31T10:00:00.00000000{i},{y}\n" for i, y in enumerate(Y))
    assert sf.fit(data=source("t,y\n" + "".join(rows))).coef[0] == 8e8


def test_dates_with_two_readings():
    text = "t,y\n01/02/1970,1\n01/03/1970,2\n"
    with pytest.raises(sf.DataError, match=r"column 't'.*'01/02/1970'.*date_format"):
        seconds(text)
    assert seconds(text, date_format="%m/%d/%Y") == [86400, 2 * 86400]
    compact = "t,y\n19700102,1\n19700103,2\n19700104,2\n"
    with pytest.raises(sf.DataError, match="dates or numbers"):
        seconds(compact)
    assert seconds(compact, date_format="%Y%m%d") == [86400, 2 * 86400, 3 * 86400]
    assert column(compact, "t", decimal=".")[0] == 19700102


@pytest.mark.parametrize(
    "cell", ["2023-02-29", "2024-13-01", "2024-01-01 25:00", "5", "31/01/2024"]
)
def test_a_bad_date(cell):
    with pytest.raises(sf.DataError, match=rf"line 4, column 't': '{cell}'.*date_format"):
        seconds(f"t,y\n2024-01-01,1\n2024-01-02,1\n{cell},1\n")


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zst"])
def test_compressed_files(tmp_path, suffix):
    path = tmp_path / f"data.csv.{suffix}"
    with xopen(path, "wb", threads=0) as file:
        file.write((CLEAN + BODY * 20_000).encode())
    whole = path.read_bytes()
    assert (
        sf.fit(data=path).params.tolist()
        == sf.fit(data=io.BytesIO(whole)).params.tolist()
        == PARAMS
    )
    for length in (20, len(whole) - 5):
        with pytest.raises(sf.DataError, match="compressed data is cut off"):
            sf.fit(data=source(whole[:length]))


@pytest.mark.parametrize("module", [gzip, bz2, lzma])
def test_damaged_compressed_data(module):
    data = bytearray(module.compress((CLEAN + BODY * 2000).encode()))
    data[-7] ^= 0x55
    with pytest.raises(sf.DataError, match="compressed data is"):
        sf.fit(data=source(bytes(data)))


def test_binary_files(rng):
    workbook = io.BytesIO()
    with zipfile.ZipFile(workbook, "w") as archive:
        archive.writestr("xl/workbook.xml", "<workbook/>")
    with pytest.raises(sf.DataError, match=r"Excel workbook \(.xlsx\)"):
        sf.fit(data=source(workbook.getvalue()))
    with pytest.raises(sf.DataError, match="binary data"):
        sf.fit(data=source(rng.bytes(5000)))


def test_limits():
    with pytest.raises(sf.DataError, match="more than 100,000 columns"):
        sf.fit(0, 1, data=source(("1," * 100_001 + "1\n") * 2))
    for text in (CLEAN + BODY * 9000 + "1," + "2" * 9_000_000, "a" * 40_000_000):
        with pytest.raises(sf.DataError, match="longer than 8 MiB"):
            sf.fit(data=source(text))
    long_text = lines("{x},{y},a", "x,y,note") + f'NA,NA,"{"b," * 3_000_000}"\n'
    with pytest.warns(sf.MissingWarning):
        assert sf.fit("x", "y", data=source(long_text)).params.tolist() == PARAMS


def test_public_files(kernel, public_data, recwarn):
    for case in json.loads((public_data / "real" / "expected.json").read_text()):
        data = sf.CSV(public_data / "real" / case["file"], na=case["na"])
        fit = sf.fit(case["x"], case["y"], data=data, degree=case["degree"])
        assert fit.n == case["n"]
        assert [*fit.params, fit.r2] == pytest.approx(
            [*case["params"], case["r2"]], rel=1e-13, abs=0
        )
    assert {warning.category for warning in recwarn} == {sf.MissingWarning}
