"""The manual's examples run, and print what it says that they do."""

import doctest
import multiprocessing
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from sigmafit._cli import main
from sklearn.linear_model import Lasso, Ridge
from statsmodels.api import OLS, WLS, add_constant
from statsmodels.formula.api import ols
from statsmodels.regression.rolling import RollingOLS

ROOT = Path(__file__).parents[1]
PAGES = {
    path.name: path.read_text() for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}
PEERS = {own.__name__: own for own in (Lasso, Ridge, OLS, WLS, add_constant, RollingOLS)}
CALLS = [
    (library, theirs.replace(r"\|", "|"), ours.replace(r"\|", "|"))
    for library, theirs, ours in re.findall(
        r"^\| ([\w-]+) \| `(.+?)` \| `(.+?)` \|", PAGES["guide.md"], re.M
    )
]


@pytest.fixture(autouse=True)
def beside_the_examples(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    # Forking is not safe beside the test runner's threads.
    spawning = multiprocessing.get_context("spawn")
    monkeypatch.setattr(multiprocessing, "get_context", lambda method=None: spawning)


def run_examples(text):
    """Returns the names that they define."""
    # Unlike doctest's own, this output ends at the fence, and may hold empty lines.
    found = re.findall(r"^(>>> .*\n(?:\.\.\. .*\n)*)((?:(?!>>> |```).*\n)*)", text, re.M)
    examples = [doctest.Example(re.sub(r"(?m)^.{4}", "", code), shown) for code, shown in found]
    page = doctest.DocTest(examples, {}, "page", "page", 0, None)
    failed, tried = doctest.DocTestRunner().run(page, clear_globs=False)
    assert (failed, tried > 0) == (0, True)
    return page.globs


@pytest.mark.parametrize("page", [name for name, text in PAGES.items() if ">>> " in text])
def test_a_page_shows_what_its_python_prints(page):
    run_examples(PAGES[page])


@pytest.mark.parametrize(
    ("command", "shown"),
    re.findall(r"```console\n\$ sigmafit (.*?)\n(.*?)```", "".join(PAGES.values()), re.S),
    ids=lambda text: text[:20],
)
def test_a_command_prints_what_is_shown(capsys, command, shown):
    assert main(shlex.split(command)) == 0
    assert capsys.readouterr().out == shown


def test_the_guide_has_no_code_that_goes_untested():
    assert set(re.findall(r"^```(\w+)", PAGES["guide.md"], re.M)) == {"pycon", "console"}
    assert len(CALLS) == PAGES["guide.md"].count("\n| ") - 2


@pytest.mark.parametrize(("library", "theirs", "ours"), CALLS)
def test_a_call_gives_the_numbers_of_the_one_that_it_replaces(library, theirs, ours):
    imports, *_, mapping = PAGES["guide.md"].split("\n## ")
    names = run_examples(imports + mapping) | PEERS | {"ols": ols}
    found = np.sort(eval(ours, names), None)
    assert np.isfinite(found).all()
    if library not in ("R", "fixest"):
        expected = eval(theirs, names)
    elif shutil.which("Rscript"):
        script = f"""{"library(fixest)" * (library == "fixest")}
            df <- read.csv("examples/wages.csv")
            cat(format({theirs}, digits = 15))"""
        printed = subprocess.check_output(["Rscript", "-"], input=script, text=True)
        expected = np.array(printed.split(), float)
    else:
        return
    # Libraries order the terms in their own ways.
    np.testing.assert_allclose(found, np.sort(np.asarray(expected), None), rtol=1e-6)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    folder = ROOT if page == "README.md" else ROOT / "docs"
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", PAGES[page]):
        path = folder / (target or page)
        assert path.exists()
        headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
        anchors = [re.sub(r"[^\w -]", "", own).lower().replace(" ", "-") for own in headings]
        assert not anchor or anchor in anchors
