"""A run's results as Markdown, and their way into the docs."""

import platform
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import sigmafit as sf
from race import LIMIT, OURS, OURS_AVX2

ROOT = Path(__file__).parents[1]
_PEERS = (
    *("numpy", "scipy", "scikit-learn", "scikit-learn-intelex", "statsmodels", "pandas"),
    *("polars", "polars-ds", "polars-ols", "pyarrow", "duckdb", "dask", "glum", "pyfixest"),
)
_ORDER = (
    "Arrays",
    "Files",
    "Many fits",
    "Windows and cubes",
    "Data as users have it",
    "Formulas",
    "Robust errors",
    "Absorbed factors",
    "Choosing terms",
    "Other kinds of array",
    "Other interfaces",
)


@dataclass
class Row:
    name: str
    table: str
    goal: float | None
    side_goals: dict[str, float]
    headline: bool
    seconds: dict[str, float] = field(default_factory=dict)
    digits: dict[str, float] = field(default_factory=dict)

    def measured(self, entrant: str) -> str:
        digits = f" ({self.digits[entrant]:.1f} digits)" if self.digits[entrant] else ""
        return duration(self.seconds[entrant]) + digits

    @property
    def yardsticks(self) -> list[str]:
        return [name for name in self.seconds if name in self.side_goals or name == LIMIT]

    @property
    def peers(self) -> list[str]:
        """The fastest first."""
        others = set(self.seconds) - {OURS, OURS_AVX2, *self.yardsticks}
        return sorted(others, key=self.seconds.__getitem__)

    def ratio(self, entrant: str = OURS) -> float:
        return self.seconds[self.peers[0]] / self.seconds[entrant]


class Results(NamedTuple):
    rows: list[Row]
    costs: dict[str, tuple[str, str]]
    digits: dict[str, dict[str, float]]
    """By entrant and NIST set."""

    @classmethod
    def of(cls, benchmarks: Iterable[Any], properties: Sequence[tuple[str, Any]]) -> "Results":
        rows: dict[str, Row] = {}
        for timed in benchmarks:
            facts = dict(timed.extra_info)
            entrant, digits = facts.pop("entrant"), facts.pop("digits", 0)
            row = rows.setdefault(timed.group, Row(timed.group, **facts))
            row.seconds[entrant], row.digits[entrant] = timed.stats.median, digits
        return cls(
            [row for row in rows.values() if OURS in row.seconds],
            {name: value for name, value in properties if isinstance(value, tuple)},
            {name: value for name, value in properties if isinstance(value, dict)},
        )

    def worst_digits(self) -> dict[str, float]:
        """Of the entrants that can state every model."""
        sets = len(self.digits[OURS])
        return {
            name: min(found.values()) for name, found in self.digits.items() if len(found) == sets
        }


def duration(seconds: float) -> str:
    unit, value = ("µs", seconds * 1e6) if seconds < 1e-3 else ("ms", seconds * 1e3)
    return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


def factor(ratio: float) -> str:
    return f"{ratio:,.0f}x" if ratio >= 100 else f"{ratio:.3g}x"


def _verdict(ratio: float, goal: float | None) -> str:
    note = (
        " **missed**" if ratio < (goal or 0) else " **lost**" if goal is None and ratio < 1 else ""
    )
    return factor(ratio) + note


def _markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *rows))


def _race_cells(row: Row) -> list[str]:
    def yardstick(name: str) -> str:
        ratio, goal = row.seconds[name] / row.seconds[OURS], row.side_goals.get(name)
        judged = f"{_verdict(ratio, goal)}, goal {factor(goal)}" if goal else factor(ratio)
        return f"{name} {duration(row.seconds[name])} ({judged})"

    ratios = [
        _verdict(row.ratio(entrant), row.goal) if row.peers and entrant in row.seconds else ""
        for entrant in (OURS, OURS_AVX2)
    ]
    others = [f"{peer} {row.measured(peer)}" for peer in row.peers]
    goal = factor(row.goal) if row.goal else ""
    return [
        row.name,
        row.measured(OURS),
        goal,
        *ratios,
        ", ".join(others + list(map(yardstick, row.yardsticks))),
    ]


def _digit_table(digits: dict[str, dict[str, float]]) -> str:
    rows = [
        [name, *(f"{found[name]:.1f}" if name in found else "" for found in digits.values())]
        for name in digits[OURS]
    ]
    return _markdown(["set", *digits], rows)


def _set_up() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    text = cpuinfo.read_text() if cpuinfo.exists() else ""
    model, family = (re.search(rf"{key}\s*: (.*)", text) for key in ("model name", "cpu family"))
    cpu = f"{model[1]} (family {family[1]})" if model and family else platform.processor()
    installed = {found.name.replace("_", "-"): found.version for found in metadata.distributions()}
    versions = ", ".join(f"{name} {installed[name]}" for name in _PEERS if name in installed)
    info = sf.info()
    cpu += " in a virtual machine" if " hypervisor" in text else ""
    return (
        f"Measured on {info['threads']} cores of an {cpu}, "
        f"with the `{info['kernel']}` kernel, Python {platform.python_version()}, {versions}."
    )


def tables(results: Results) -> str:
    by_table = defaultdict(list, {name: [] for name in _ORDER})
    for row in results.rows:
        by_table[row.table].append(_race_cells(row))
    header = ["work", "sigmafit", "goal", "ratio", "on AVX2", "peers"]
    sections = {name: _markdown(header, rows) for name, rows in by_table.items() if rows}
    if results.costs:
        sections["Memory, start-up and growth"] = _markdown(
            ["cost", "measured", "goal"], ([name, *cells] for name, cells in results.costs.items())
        )
    if OURS in results.digits:
        sections["Correct digits on NIST's sets"] = _digit_table(results.digits)
    return "\n\n".join([_set_up(), *(f"### {name}\n\n{table}" for name, table in sections.items())])


def _replace_generated(path: Path, text: str) -> None:
    start, end = "<!-- generated by bench/report.py -->\n", "\n<!-- end of generated text -->"
    before, rest = path.read_text().split(start)
    path.write_text(before + start + text + end + rest.split(end)[1])


def write_docs(results: Results) -> None:
    from chart import draw

    _replace_generated(ROOT / "docs" / "benchmarks.md", tables(results))
    worst = results.worst_digits()
    cells = [f"{digits:.1f}" for digits in worst.values()]
    _replace_generated(ROOT / "README.md", _markdown(["", *worst], [["digits, at worst", *cells]]))
    draw(results, ROOT / "docs" / "benchmarks.svg")
