"""The reader against Python's `float` and `csv`, wherever a boundary between pieces falls."""

import csv
import io
import random
import struct
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
import sigmafit as sf
from sigmafit._data.csv import part as csv_file

pytestmark = pytest.mark.usefixtures("kernel")


def read(text, name="x", **options):
    """The identity's residuals are exact, so they show a column bit for bit."""
    zero = sf.fit([0, 1], [0, 0], degree=0)
    return zero.residuals(name, name, data=sf.CSV(io.BytesIO(text.encode()), **options))


def digits(rng, count):
    return "".join(rng.choices("0123456789", k=count))


def any_double(rng):
    value = struct.unpack("<d", rng.randbytes(8))[0]
    return value if np.isfinite(value) else 1.0


def near_a_tie(rng):
    value = rng.uniform(1, 2) * 2.0 ** rng.randint(-3, 62)
    tie = (Fraction(value) + Fraction(np.nextafter(value, np.inf))) / 2
    places = rng.choice([0, 1, 3, 15, 18, 60])
    return f"{int(tie * 10**places) + rng.choice([0, 0, 1])}e-{places}"


NUMBERS = {
    "short": lambda rng: f"{rng.uniform(-99, 99):.{rng.randint(0, 4)}f}",
    "any length": lambda rng: (
        f"-{digits(rng, rng.randint(0, 12))}.{digits(rng, rng.randint(1, 14))}"
    ),
    "integers": lambda rng: digits(rng, rng.randint(1, 26)) + rng.choice(["", "."]),
    "repr": lambda rng: repr(rng.gauss(0, 1) * 10 ** rng.randint(-6, 17)),
    "any double": lambda rng: repr(any_double(rng)),
    "savetxt": lambda rng: f"{any_double(rng):+.18E}",
    "ties": near_a_tie,
}


@pytest.mark.parametrize("kind", NUMBERS)
@pytest.mark.parametrize("template", ["{},1\n", '"{}",1\r\n', " {} ,1\n"])
@pytest.mark.parametrize("by_length", [False, True])
def test_numbers_agree_with_float_bit_for_bit(kind, template, by_length):
    rng = random.Random(kind)
    cells = [NUMBERS[kind](rng) for _ in range(4000)]
    cells = sorted(cells, key=len) if by_length else cells
    found = read("x,y\n" + "".join(map(template.format, cells)), decimal=".")
    assert found.tolist() == list(map(float, cells))


def test_no_partial_numbers():
    rng = random.Random(0)
    for _ in range(250):
        cell = "".join(rng.choices("0123456789" * 2 + ".-+eE/:d", k=rng.choice([2, 3, 5, 9, 18])))
        text = "x,y\n" + rng.choice(["1.5,1\n", "1e0,1\n"]) * 3 + f"{cell},1\n"
        try:
            expected = float(cell)
        except ValueError:
            expected = np.inf
        if np.isfinite(expected):
            assert read(text, decimal=".")[-1] == expected
        else:
            with pytest.raises(sf.DataError, match="line 5"):
                read(text, decimal=".")


def awkward_file(seed, rows):
    rng = random.Random(seed)
    sep, terminator = rng.choice(",;\t|"), rng.choice(["\n", "\r\n", "\r"])

    def text():
        if rng.random() < 0.3:
            return rng.choice(['5" pipe', 'a""b', 'c"', ""])
        parts = rng.choices(["a", "t", " ", '""', sep, terminator, "x" * 70], k=rng.randint(0, 6))
        return f'"{"".join(parts)}"'

    lines = [sep.join(["a", "x", "b", "y"])]
    for i in range(rows):
        lines.append(sep.join([text(), f"{i}.5", text(), str(rng.randint(0, 9))]))
        lines += rng.choices([[], [""], ["# a comment"]], [8, 1, 1])[0]
    return sep, terminator.join(lines) + rng.choice(["", terminator])


@pytest.mark.parametrize("seed", range(6))
def test_records_agree_with_csv_at_any_boundary(monkeypatch, seed):
    sep, text = awkward_file(seed, 30)
    records = [row for row in csv.reader(io.StringIO(text, newline=""), delimiter=sep) if row[1:]]
    for size in (1, 2, 3, 7, 63, 64, 65, 200, 1000, 0):
        monkeypatch.setattr(csv_file, "PIECE_BYTES", size)
        assert read(text, "x").tolist() == [float(row[1]) for row in records[1:]]
        assert read(text, "y").tolist() == [float(row[3]) for row in records[1:]]


@pytest.mark.parametrize("bad", ["a{0}?{0}b{0}1", "a{0}1{0}b", "a{0}inf{0}b{0}1", 'a{0}1{0}"b{0}1'])
def test_errors_give_the_true_line_for_any_thread_count(monkeypatch, tmp_path, bad):
    monkeypatch.setattr(csv_file, "PIECE_BYTES", 997)
    sep, text = awkward_file(1, 3000)
    terminator = "\r\n" if "\r\n" in text else "\r" if "\r" in text else "\n"
    good = text.rstrip("\r\n") + terminator
    later = f'"a"{sep}oops{sep}b{sep}1{terminator}' * 500
    (path := tmp_path / "bad.csv").write_bytes(
        (good + bad.format(sep) + terminator + later).encode()
    )
    for threads in (1, 2, 5):
        with pytest.raises(sf.DataError, match=rf"line {good.count(terminator) + 1}\b"):
            sf.fit("x", "y", data=path, threads=threads)


def test_any_thread_count_gives_the_same_bits(tmp_path):
    (path := tmp_path / "large.csv").write_bytes(awkward_file(2, 20_000)[1].encode())
    results = [sf.moments("x", "y", data=path, degree=3, threads=threads) for threads in (1, 2, 7)]
    assert results[0] == results[1] == results[2]
    assert results[0].n == 20_000


def test_utf_16_that_does_not_start_with_its_mark():
    text = b"\n\n" + "x,y\n1,2\n3,5\n".encode("utf-16")
    with pytest.raises(sf.DataError, match=r"not in utf-16.*encoding="):
        sf.fit(data=sf.CSV(io.BytesIO(text), encoding="utf-16"))
    assert sf.fit(data=io.BytesIO(text)).params.tolist() == [0.5, 1.5]


def test_numbers_are_written_in_their_shortest_form(rng):
    sizes = 10.0 ** rng.integers(-6, 18, 60_000)
    short = np.round(rng.normal(size=30_000) * 1000, 3)
    edges = [np.nextafter(2.0**e, side) for e in range(-12, 54) for side in (0, np.inf)]
    values = np.concatenate(
        [rng.normal(size=60_000) * sizes, short, edges, rng.integers(2**52, 2**53, 999) / 8]
    )
    sf.fit([-1, 1], [-1, 1]).predict(values, out=(out := io.BytesIO()))
    for text, value in zip(out.getvalue().decode().split()[1:], values.tolist(), strict=True):
        assert float(text) == value
        assert abs(value) >= 2**53 or Decimal(text) == Decimal(repr(value))


FLAWS = {
    "none": lambda text: text,
    "a blank line": lambda text: text.replace("\na", "\n\na", 1),
    "padding": lambda text: text + ",,\n",
    "no last line break": lambda text: text[:-1],
    "no rows": lambda text: text.partition("a,")[0],
    "other columns": lambda text: text.replace("x,y", "y,x"),
    "another encoding": lambda text: text.replace("a,", "\xe9,"),
    "an open quote": lambda text: text + 'a,1,"2\n',
    "infinity": lambda text: text + "a,1,inf\n",
    "text": lambda text: text + "a,1,?\n",
    "a total": lambda text: text + "Total,6,13\n",
    "a mean": lambda text: text + "Mean,2,4\n",
}


@pytest.mark.filterwarnings("ignore::sigmafit.RankWarning")
@pytest.mark.parametrize("flaw", FLAWS)
def test_small_files_together_are_as_each_alone(tmp_path, monkeypatch, flaw):
    for number in range(6):
        text = f"A title\nk,x,y\na,1,2\na,2,4\na,3,{number}\n"
        (tmp_path / f"{number}.csv").write_text(
            FLAWS[flaw](text) if number in (3, 4) else text, "cp1252"
        )

    def outcome():
        try:
            fits = sf.fit_groups("x", "y", by="k", data=tmp_path / "*.csv")
        except sf.DataError as error:
            return str(error)
        return fits.keys.tolist(), fits.n.tolist(), fits.params.round(12).tolist()

    together = outcome()
    monkeypatch.setattr("sigmafit._data.files.is_small", lambda size: False)
    assert together == outcome()
