"""A known table in random ordinary styles gives its own fit, or a refusal with a remedy."""

import gzip
import io
import random
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from fractions import Fraction

import pytest
import sigmafit as sf

DATE_STYLES = [
    *("%Y-%m-%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%Y/%m/%d", "%d-%b-%Y", "%m/%d/%y"),
    *("%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%SZ", "%Y%m%d", "%b %d, %Y", "%d/%m/%y"),
]
TITLES = ["Monthly report", "# exported by a logger", "Station: Köln-Süd", "Rows: 12", ""]
LABELS = ["Ashby", "São Paulo", "Smith, J.", "Total Energies", 'the "old" one', "A1", "#7", "Max"]


@dataclass
class Style:
    sep: str
    decimal: str
    thousands: str
    places: int
    date_format: str | None
    encoding: str
    quotes_all: bool

    @classmethod
    def draw(cls, rng):
        sep = rng.choice(",,;\t|")
        decimal = rng.choice(".," if sep != "," else "...,")
        # Unless semicolons separate the cells, a lone 1.234 has decimals.
        grouping = "," if decimal == "." else "." if sep == ";" else ""
        return cls(
            sep,
            decimal,
            rng.choice(["", "", "", grouping, " "]),
            rng.choice([0, 1, 2, 3, 3, 6]),
            rng.choice([None] * 12 + DATE_STYLES),
            rng.choice(["utf-8", "utf-8", "utf-8-sig", "cp1252", "utf-16"]),
            rng.random() < 0.2,
        )

    def number(self, value):
        marks = {ord(","): self.thousands, ord("."): self.decimal}
        return f"{float(value):,.{self.places}f}".translate(marks)

    def line(self, cells):
        def quoted(cell):
            is_plain = not (self.quotes_all or self.sep in cell or '"' in cell)
            return cell if is_plain else '"' + cell.replace('"', '""') + '"'

        return self.sep.join(map(quoted, cells))


def written_table(rng):
    """The bytes, the style, the points, and how many rows are missing."""
    style, count = Style.draw(rng), rng.choice([3, 5, 12, 40, 3000])
    start, step = (
        datetime(2021, rng.randint(1, 12), 1, tzinfo=UTC),
        rng.choice([1, 7, 31][: 1 if count > 99 else 3]),
    )
    unit, size = Fraction(1, 10**style.places), rng.choice([9, 900, 90_000])
    order = rng.sample(["x", "y", "label", "other"], 4)
    order = [name for name in order if name in "xy" or rng.random() < 0.6]
    lines = rng.sample(TITLES, rng.choice([0, 0, 1, 3]))
    lines.append(style.line([rng.choice([name, name.upper()]) for name in order]))
    if rng.random() < 0.2:
        lines.append(style.line([{"x": "s", "y": "°C"}.get(name, "") for name in order]))
    points, missing = [], 0
    for i in range(count):
        x, y = ((i * size + rng.randint(0, size - 1)) * unit, rng.randint(-size, 9 * size) * unit)
        cells = {"x": style.number(x), "y": style.number(y), "other": str(rng.randint(0, 99))}
        cells["label"] = rng.choice(LABELS)
        if style.date_format:
            time = start + timedelta(step * i)
            x, cells["x"] = Fraction(time.timestamp()), time.strftime(style.date_format)
        if 2 < i < count - 1 and rng.random() < 0.1:
            cells["y"], missing = rng.choice(["", "NA", "NaN", "."]), missing + 1
        else:
            points.append((x, y))
        lines += [style.line([cells[name] for name in order]), *[""] * (rng.random() < 0.02)]
    lines += [style.sep * (len(order) - 1)] * rng.choice([0, 0, 3])
    end = rng.choice(["\n", "\r\n", "\r"])
    data = (end.join(lines) + rng.choice(["", end])).encode(style.encoding)
    return gzip.compress(data, 1) if rng.random() < 0.1 else data, style, points, missing


def exact_line(points):
    mean_x, mean_y = (sum(values) / len(points) for values in zip(*points, strict=True))
    slope = sum((x - mean_x) * y for x, y in points) / sum((x - mean_x) ** 2 for x, _ in points)
    return [float(mean_y - slope * mean_x), float(slope)]


def is_read_without_help(seed):
    data, style, points, missing = written_table(random.Random(seed))
    refusal = ""
    try:
        fit = sf.fit("x", "y", data=io.BytesIO(data))
    except sf.DataError as error:
        refusal = str(error)
    if refusal:
        stated = {"decimal": style.decimal, "date_format": style.date_format}
        assert "decimal=" in refusal or "date_format=" in refusal, seed
        fit = sf.fit("x", "y", data=sf.CSV(io.BytesIO(data), **stated))
    assert (fit.n, fit.n_dropped) == (len(points), missing), seed
    assert fit.params.tolist() == pytest.approx(exact_line(points), rel=1e-9, abs=1e-12), seed
    return not refusal


@pytest.mark.filterwarnings("ignore::sigmafit.MissingWarning")
@pytest.mark.parametrize("first", range(0, 600, 100))
def test_the_right_fit_or_a_refusal_whose_remedy_works(first):
    assert sum(map(is_read_without_help, range(first, first + 100))) > 75
