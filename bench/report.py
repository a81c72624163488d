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
    "Flights",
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

    def ratio_to(self, yardstick: str) -> float:
        return self.seconds[yardstick] / self.seconds[OURS]

    @property
    def missed_yardsticks(self) -> list[str]:
        timed = (name for name in self.side_goals if name in self.seconds)
        return [name for name in timed if self.ratio_to(name) < self.side_goals[name]]

    @property
    def falls_short(self) -> bool:
        is_behind = bool(self.peers) and self.ratio() < max(self.goal or 1, 1)
        return is_behind or bool(self.missed_yardsticks)


class Cost(NamedTuple):
    measured: str
    goal: str
    is_met: bool

    @classmethod
    def at_most(cls, value: float, goal: float, unit: str) -> "Cost":
        return cls(f"{value:,.{int(value < 50)}f} {unit}", f"{goal:,} {unit}", value <= goal)


class Results(NamedTuple):
    rows: list[Row]
    costs: dict[str, Cost]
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
            {name: value for name, value in properties if isinstance(value, Cost)},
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


def _markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *rows))


def _marked(ratio: float, goal: float) -> str:
    return f"**{factor(ratio)}**" if ratio < goal else factor(ratio)


def _race_table(rows: Sequence[Row], most_peers: int | None = None) -> str:
    def yardstick(row: Row, name: str) -> str:
        ratio, goal = row.ratio_to(name), row.side_goals.get(name)
        judged = f"{_marked(ratio, goal)}, goal {factor(goal)}" if goal else factor(ratio)
        return f"{name} {duration(row.seconds[name])} ({judged})"

    def cells(row: Row) -> list[str]:
        shown = row.yardsticks if most_peers is None else row.missed_yardsticks
        others = [f"{peer} {row.measured(peer)}" for peer in row.peers[:most_peers]]
        return [
            row.name,
            row.measured(OURS),
            ", ".join(others + [yardstick(row, name) for name in shown]),
            *(
                _marked(row.ratio(own), max(row.goal or 1, 1)) if row.peers else ""
                for own in kernels
            ),
            factor(row.goal) if row.goal else "",
        ]

    kernels = [own for own in (OURS, OURS_AVX2) if all(own in row.seconds for row in rows)]
    peers = "peers" if most_peers is None else "fastest peer"
    header = ["work", OURS, peers, *["ratio", "on AVX2"][: len(kernels)], "goal"]
    return _markdown(header, map(cells, rows))


def _cost_table(costs: dict[str, Cost]) -> str:
    rows = ([name, cost.measured, cost.goal] for name, cost in costs.items())
    return _markdown(["cost", "measured", "goal"], rows) if costs else ""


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


def _sections(tables: dict[str, str]) -> list[str]:
    return [f"## {name}\n\n{table}" for name, table in tables.items() if table]


def _in_order(rows: Iterable[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: (*_ORDER, row.table).index(row.table))


def main_page(results: Results) -> str:
    """The headline rows, and all others that fall short."""
    rows, digits = _in_order(results.rows), results.digits
    raced = [row for row in rows if row.peers]
    counts = (
        f"Of {len(raced)} rows with a peer, sigmafit is at least twice as fast in "
        f"{sum(row.ratio() >= 2 for row in raced)}, and slower in "
        f"{sum(row.ratio() < 1 for row in raced)}."
    )
    short = [row for row in rows if row.falls_short and not row.headline]
    lost = [row for row in short if row.peers and row.ratio() < 1]
    races = {
        "Headline rows": [row for row in rows if row.headline],
        "Other rows that we lose": lost,
        "Other rows that miss their goal": [row for row in short if row not in lost],
    }
    missed = {name: cost for name, cost in results.costs.items() if not cost.is_met}
    tables = {name: _race_table(own, 1) for name, own in races.items() if own} | {
        "Costs that miss their goal": _cost_table(missed),
        "Correct digits on NIST's sets": _digit_table(digits) if OURS in digits else "",
    }
    return "\n\n".join([f"{_set_up()}\n\n{counts}", *_sections(tables)])


def other_page(results: Results) -> str:
    by_table = defaultdict(list)
    for row in _in_order(results.rows):
        if not (row.headline or row.falls_short):
            by_table[row.table].append(row)
    met = {name: cost for name, cost in results.costs.items() if cost.is_met}
    tables = {name: _race_table(rows) for name, rows in by_table.items()}
    return "\n\n".join(_sections(tables | {"Memory, start-up and growth": _cost_table(met)}))


def everything(results: Results) -> str:
    return f"{main_page(results)}\n\n{other_page(results)}"


def _replace_generated(path: Path, text: str) -> None:
    start, end = "<!-- generated by bench/report.py -->\n", "\n<!-- end of generated text -->"
    before, rest = path.read_text().split(start)
    path.write_text(before + start + text + end + rest.split(end)[1])


def write_docs(results: Results) -> None:
    from chart import draw

    _replace_generated(ROOT / "docs" / "benchmarks.md", main_page(results))
    _replace_generated(ROOT / "docs" / "benchmarks-met.md", other_page(results))
    worst = results.worst_digits()
    cells = [f"{digits:.1f}" for digits in worst.values()]
    _replace_generated(ROOT / "README.md", _markdown(["", *worst], [["digits, at worst", *cells]]))
    draw(results, ROOT / "docs" / "benchmarks.svg")
