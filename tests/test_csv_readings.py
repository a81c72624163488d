"""A reading of a file stands only where its cells rule out the others."""

import bz2
import io
import lzma
import struct
import zipfile
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
import sigmafit as sf
from numpy.testing import assert_allclose

LINE = (-2 / 3, 2.5)
TEXT = b"x,y\n1,2\n2,4\n3,7\n"


@pytest.fixture(params=["path", "stream"])
def files(request, tmp_path):
    def make(*texts, **options):
        contents = [text.encode() if isinstance(text, str) else text for text in texts]
        if request.param == "stream":
            return sf.CSV(list(map(io.BytesIO, contents)), **options)
        paths = [tmp_path / f"{number}.csv" for number in range(len(texts))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content)
        return sf.CSV(paths, **options)

    return make


def repeated(cells, times):
    return "t,y\n" + "".join(f"{cell},{i}\n" * times for i, cell in enumerate(cells))


@pytest.mark.parametrize(
    ("cells", "times", "date_format", "days"),
    [
        ([f"{m:02}/01/2024" for m in (1, 2, 3)], 6000, "%m/%d/%Y", 30),
        (["24/07/20", "24/07/21", "24/07/22"], 1, "%y/%m/%d", 1),
        (["20240130", "20240131", "20240201"], 3000, "%Y%m%d", 1),
    ],
)
def test_dates_that_the_whole_file_leaves_open(files, cells, times, date_format, days):
    with pytest.raises(sf.DataError, match="date_format="):
        sf.fit("t", "y", data=files(repeated(cells, times)))
    fit = sf.fit("t", "y", data=files(repeated(cells, times), date_format=date_format))
    assert_allclose(fit.coef * 86400 * days, 1, rtol=1e-3)


@pytest.mark.parametrize(("last", "days"), [("13/01/2024", 1), ("01/13/2024", None)])
def test_a_late_row_or_file_settles_the_order(files, last, days):
    cells = [f"{day:02}/01/2024" for day in range(1, 13)] + [last]
    dates = pd.to_datetime(cells, dayfirst=bool(days))
    expected = sf.fit(dates.to_numpy(), np.arange(13.0)).params
    assert_allclose(sf.fit("t", "y", data=files(repeated(cells, 6000))).params, expected)
    parts = files(repeated(cells[:12], 1), f"t,y\n{last},12\n")
    assert_allclose(sf.fit("t", "y", data=parts).params, expected)


@pytest.mark.parametrize("order", [1, -1])
def test_several_files_share_their_marks(files, order):
    texts = ["x;y\n1;1.000,5\n2;2.000,5\n", "x;y\n3;3.000\n4;4.000\n"][::order]
    assert_allclose(sf.fit(data=files(*texts)).coef, 999.8)


@pytest.mark.parametrize(("one", "other"), [("10%", "0.3"), ("0.3", "10%"), ("$5", "€5")])
def test_units_that_change_between_files(files, one, other):
    with pytest.raises(sf.DataError, match="'y'"):
        sf.fit(data=files(f"x,y\n1,{one}\n2,{one}\n", f"x,y\n3,{other}\n4,{other}\n"))


def test_a_point_that_may_group_digits(files):
    text = "x;y\n10;950\n20;1.900\n30;2.850\n"
    with pytest.raises(sf.DataError, match="thousands="):
        sf.fit(data=files(text))
    assert_allclose(sf.fit(data=files(text, thousands=".")).coef, 95)


def test_one_key_in_files_whose_heads_differ(files):
    rows = "Müller,1,2\nMüller,2,4\n"
    texts = ["k,x,y\n" + rows, "k,x,y\n" + "Meier,1,2\nMeier,2,3\n" * 9000 + rows]
    for order in (1, -1):
        data = files(*(text.encode("cp1252") for text in texts[::order]))
        fits = sf.fit_groups("x", "y", by="k", data=data)
        assert (fits.keys.tolist(), fits.n.tolist()) == (["Meier", "Müller"], [18_000, 4])


@pytest.mark.parametrize(
    ("encoding", "name", "key"),
    [
        ("cp1252", "Área", "a"),
        ("cp1252", "x", "Århus"),
        ("cp1252", "Größe °C", "São Paulo"),
        ("cp1251", "Площадь", "Москва"),
        ("cp932", "面積", "とうきょう"),
        ("utf-16", "Área", "Århus"),
    ],
)
def test_names_and_keys_as_written(files, encoding, name, key):
    text = f"k,{name},y\n{key},1,2\n{key},2,4\n{key},3,7\n".encode(encoding)
    fits = sf.fit_groups(y="y", by="k", data=files(text))
    assert (fits.x_names, fits.keys.tolist()) == ((name,), [key])


def test_names_in_an_encoding_that_is_not_found(files):
    text = "Açılış;Şimdi\n1;2\n2;4\n3;7\n".encode("cp1254")  # noqa: RUF001
    with pytest.raises(sf.DataError, match="encoding="):
        sf.fit(y="Şimdi", data=files(text))
    assert_allclose(sf.fit(y="Şimdi", data=files(text, encoding="cp1254")).params, LINE)


@pytest.mark.parametrize("date_format", ["%p %I:%M %d/%m/%Y", "%d/%m/%Y %I:%M %p", "%j %Y %I%p"])
def test_formats_as_strptime(files, date_format):
    times = [datetime(2024, 2, 3, hour, tzinfo=UTC) for hour in (0, 1, 12, 13, 23)]
    text = "t,y\n" + "".join(f"{t.strftime(date_format)},{t.timestamp()}\n" for t in times)
    assert sf.fit("t", "y", data=files(text, date_format=date_format)).params.tolist() == [0, 1]


def test_a_lone_point_is_missing(files):
    with pytest.warns(sf.MissingWarning):
        assert_allclose(sf.fit(data=files(TEXT + b"4,.\n")).params, LINE)


@pytest.mark.parametrize(
    "texts",
    [
        [b"x,y\n", TEXT, b"x,y"],
        [b"x,y,n\n1,2,a\x00b\n2,4,c\n3,7,d\n"],
        [b'x,y,"a\rb"\n1,2,a\n2,4,c\n3,7,d\n'],
        [b"x,y,n\n" + b"".join(row + b"," + b"7" * 8000 + b"\n" for row in TEXT.split()[1:] * 10)],
        [bz2.compress(TEXT[:9]) + bz2.compress(TEXT[9:])],
        [lzma.compress(TEXT[:9]) + b"\0" * 8 + lzma.compress(TEXT[9:])],
    ],
    ids=["lone headers", "a NUL", "a quoted CR", "long digits", "bzip2 streams", "padded xz"],
)
def test_ordinary_files(files, texts):
    assert_allclose(sf.fit("x", "y", data=files(*texts)).params, LINE)


def test_frames_of_pzstd(files):
    import pyarrow

    frames = (pyarrow.compress(part, "zstd", asbytes=True) for part in (TEXT[:9], TEXT[9:]))
    text = b"".join(struct.pack("<III", 0x184D2A50, 4, len(frame)) + frame for frame in frames)
    assert_allclose(sf.fit(data=files(text)).params, LINE)


def test_a_zip_of_one_file(files):
    with zipfile.ZipFile(archive := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as writer:
        writer.writestr("folder/a.csv", TEXT)
    assert_allclose(sf.fit(data=files(archive.getvalue())).params, LINE)
    with zipfile.ZipFile(archive, "a") as writer:
        writer.writestr("b.csv", TEXT)
    with pytest.raises(sf.DataError, match="archive of 2 files"):
        sf.fit(data=files(archive.getvalue()))


@pytest.mark.parametrize("compress", [bz2.compress, lzma.compress])
@pytest.mark.parametrize("place", [0, 20])
def test_a_later_stream_that_is_damaged(files, compress, place):
    second = bytearray(compress(b"4,9\n5,11\n"))
    second[place] ^= 0xFF
    with pytest.raises(sf.DataError, match=r"damaged|cut off"):
        sf.fit(data=files(compress(TEXT) + second))


def test_na_as_a_key(files):
    text = "region,x,y\nNA,1,2\nNA,2,4\nNA,3,6\nEU,1,1\nEU,2,4\nEU,3,7\n"
    with pytest.warns(sf.MissingWarning, match="keep_na_keys=True"):
        assert len(sf.fit_groups("x", "y", by="region", data=files(text))) == 1
    for contents, keeps in ((text, True), (text.replace("NA", '"NA"'), False)):
        fits = sf.fit_groups("x", "y", by="region", data=files(contents, keep_na_keys=keeps))
        assert (fits.keys.tolist(), fits.coef.tolist()) == (["EU", "NA"], [[3], [2]])
