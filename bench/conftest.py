"""Prints the races' results as a Markdown table, in place of pytest-benchmark's own."""

import os
import time
from collections import defaultdict
from typing import Any

import pytest

# These pin OpenBLAS to an older kernel, which would handicap numpy. They are read on its import.
for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(variable, None)
# Installed packages start from compiled bytecode, so the timed processes may keep theirs.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


@pytest.fixture(autouse=True)
def _idle_cores() -> None:
    """Peers' thread pools spin for a while after their work, which would slow the next entrant."""
    time.sleep(0.25)


def duration(seconds: float) -> str:
    unit, value = ("µs", seconds * 1e6) if seconds < 1e-3 else ("ms", seconds * 1e3)
    return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


def factor(ratio: float) -> str:
    return f"{ratio:,.0f}x" if ratio >= 100 else f"{ratio:.3g}x"


def verdict(ratio: float, goal: float | None) -> str:
    if goal is None:
        return factor(ratio)
    return f"{factor(ratio)} (goal {factor(goal)}{'' if ratio >= goal else ', **missed**'})"


def table_row(name: str, results: list[Any]) -> str | None:
    from race import LIMIT, OURS

    times = {result.extra_info["entrant"]: result.stats.median for result in results}
    goal, side_goals = results[0].extra_info["goal"], results[0].extra_info["side_goals"]
    if OURS not in times:
        return None
    ours = times.pop(OURS)
    others = []
    for entrant in [name for name in times if name in side_goals or name == LIMIT]:
        seconds = times.pop(entrant)
        others.append(
            f"{entrant} {duration(seconds)}: {verdict(seconds / ours, side_goals.get(entrant))}"
        )
    peers = sorted(times, key=times.__getitem__)
    cells = [
        name,
        duration(ours),
        verdict(times[peers[0]] / ours, goal) if peers else "",
        ", ".join(f"{peer} {duration(times[peer])}" for peer in peers),
        "; ".join(others),
    ]
    return f"| {' | '.join(cells)} |"


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(terminalreporter: Any, config: Any) -> None:
    import sigmafit as sf

    races = defaultdict(list)
    for result in config._benchmarksession.benchmarks:
        races[result.group].append(result)
    terminalreporter.section(f"median times with {sf.info()}")
    terminalreporter.line(
        "| work | sigmafit | ratio to the fastest peer | peers | other yardsticks |"
    )
    terminalreporter.line("| --- | --- | --- | --- | --- |")
    for name, results in races.items():
        if row := table_row(name, results):
            terminalreporter.line(row)

    terminalreporter.line("\n| cost | measured | goal |\n| --- | --- | --- |")
    for report in terminalreporter.stats.get("passed", []):
        for cost, (measured, goal) in report.user_properties:
            terminalreporter.line(f"| {cost} | {measured} | {goal} |")
