"""Prints the results as Markdown in place of pytest-benchmark's tables, or writes the docs."""

import os
import time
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


def pytest_addoption(parser: Any) -> None:
    parser.addoption(
        "--write-docs", action="store_true", help="rewrite the figures in docs/ and the README"
    )


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(terminalreporter: Any, exitstatus: int, config: Any) -> None:
    import report

    passed = terminalreporter.stats.get("passed", [])
    results = report.Results.of(
        config._benchmarksession.benchmarks, [p for test in passed for p in test.user_properties]
    )
    terminalreporter.line(report.everything(results))
    if not config.getoption("--write-docs"):
        return
    if exitstatus != 0 or terminalreporter.stats.get("deselected") or not results.digits:
        terminalreporter.line(
            "The docs are as they were: they need a whole run that passes, with the NIST sets.",
            red=True,
        )
    else:
        report.write_docs(results)
