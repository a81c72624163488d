"""The command line."""

import gzip
import json
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from sigmafit._cli import main

COMMAND = [sys.executable, "-m", "sigmafit"]
POINTS = "0,1\n1,3\n2,2\n3,5\n4,4\n"


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs a command line beside `data.csv`, and returns its status, output and messages."""
    monkeypatch.chdir(tmp_path)

    def run(line, text=POINTS):
        Path("data.csv").write_text(text)
        try:
            status = main(line.split())
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


def test_two_columns_need_no_option(run):
    status, out, err = run("fit data.csv")
    assert (status, err) == (0, "")
    assert "slope 0.8, intercept 1.4" in out
    assert "mean squared error 0.72" in out


def test_json_and_options(run):
    text = (
        "t;a;b;w\n"
        + "".join(f"x;{row.replace(',', ';')};1\n" for row in POINTS.split())
        + "x;?;1;1\n"
    )
    status, out, err = run("fit data.csv -y b -x 1 --weights w --no-intercept --na ? --json", text)
    assert status == 0
    assert json.loads(out)["params"] == [pytest.approx(19 / 15)]
    assert err == "sigmafit: warning: left out 1 of 6 rows for missing values\n"
    assert json.loads(run("fit data.csv --ridge 1 --json")[1])["coef"] == [8 / 11]
    assert json.loads(run("fit data.csv --degree 2 --json")[1])["terms"] == [
        "intercept",
        "0",
        "0^2",
    ]


def test_corr_and_info(run):
    assert json.loads(run("corr data.csv --json")[1])["corr"] == [[1, 0.8], [0.8, 1]]
    assert "0.8000" in run("corr data.csv")[1]
    assert "portable" in run("info")[1]


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("fit absent.csv", 1, "cannot read absent.csv"),
        ("fit data.csv -y prize", 1, "did you mean 'price'?"),
        ("fit data.csv -y town -x price", 1, "data.csv, line 2, column 'town'"),
        ("fit data.csv --degree 99", 2, "degree must be"),
        ("fit data.csv --sep ab", 2, "sep must be"),
        ("fit", 2, "FILE"),
        ("", 2, "COMMAND"),
    ],
)
def test_failures(run, line, status, message):
    found, out, err = run(line, "area,town,price\n1,a,2\n2,b,5\n")
    assert (found, out) == (status, "")
    assert message in err


def test_names_cannot_steer_the_terminal(run):
    for line in ("fit data.csv", "corr data.csv", "fit data.csv -y nope"):
        _, out, err = run(line, 'a\x1b[2J,"b\nc"\n' + POINTS * 99)
        assert "\\x1b[2J" in out + err
        assert "\x1b" not in out + err


def test_compressed_standard_input():
    data = gzip.compress(POINTS.encode() * 99_999)
    done = subprocess.run(
        [*COMMAND, "fit", "-", "--json"], input=data, capture_output=True, check=True
    )
    assert json.loads(done.stdout)["params"] == [1.4, 0.8]


def test_ctrl_c_stops_a_wait_for_input():
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "fit", "-"], **pipes) as process:
        process.stdin.write(POINTS.encode() * 500_000)
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=60) == 130
        assert process.stdout.read() + process.stderr.read() == b""


def test_groups_print_csv_whose_keys_stay_text(run):
    text = "k,x,y\n" + "".join(f"{key},{row}\n" for row in POINTS.split() for key in ("=1+1", "b"))
    lines = run("fit data.csv --by k", text)[1].splitlines()
    assert [line.split(",")[:4] for line in lines] == [
        ["k", "n", "intercept", "x"],
        ["'=1+1", "5", "1.4", "0.8"],
        ["b", "5", "1.4", "0.8"],
    ]
    assert json.loads(run("fit data.csv --by k --json", text)[1])["keys"] == {"k": ["=1+1", "b"]}


def test_select_and_plots(run):
    text = "year,x,y\n" + "".join(f"{2020 + x % 3},{x},{x * x}\n" for x in range(30))
    line = "select data.csv -x x -y y --max-degree 4"
    for split in ("", "--fold-by year", "--holdout 0.3 --plot errors.png"):
        assert json.loads(run(f"{line} {split} --json", text)[1])["degree"] == 2
    assert "chosen" in run(line, text)[1]
    assert run("fit data.csv --plot fit.png")[0] == 0
    assert all(Path(name).read_bytes().startswith(b"\x89PNG") for name in ("errors.png", "fit.png"))
    assert run("fit data.csv --plot data.csv")[0] == 2


@pytest.mark.parametrize("by", ["", "--by k"])
def test_saved_sums_merge_with_new_files(run, by):
    rows = [
        f"a,{row},{weight}\n" for row, weight in zip(POINTS.split(), [1, 1, 1, 1, 4], strict=True)
    ]
    Path("jan.csv").write_text("k,x,y,w\n" + "".join(rows[:3]))
    assert run(f"fit jan.csv -y y --weights w {by} --save all.sigmafit")[0] == 0
    assert (
        run("fit all.sigmafit data.csv --save all.sigmafit", "k,x,y,w\n" + "".join(rows[3:]))[0]
        == 0
    )
    slope = json.loads(run("fit all.sigmafit --json")[1])["coef"]
    assert (slope[0] if by else slope) == [pytest.approx(47 / 70, rel=1e-15)]
    for flag in ("--degree 2", "-y x", "--weights x", "--by x"):
        assert run(f"fit all.sigmafit {flag}")[0] == 2


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit data.csv ./data.csv", "named twice"),
        ("select data.csv m.sigmafit", "needs the rows"),
        ("fit data.csv link.csv", "named twice"),
        ("fit data.csv --save link.csv", "would overwrite"),
        ("predict m.sigmafit data.csv -o data.csv", "would overwrite"),
        ("predict m.sigmafit data.csv -o m.sigmafit", "would overwrite"),
    ],
)
def test_paths_that_are_refused(run, line, message):
    run("fit data.csv --save m.sigmafit")
    Path("link.csv").symlink_to("data.csv")
    status, _, err = run(line)
    assert (status, Path("data.csv").read_text()) == (2, POINTS)
    assert message in err


def test_predict(run):
    run("fit data.csv --save m.sigmafit", "x,y\n" + POINTS)
    new = 'id,x\nNA,0\n"a,""b""",\n=cmd(),5\n-3,1\n'
    out = run("predict m.sigmafit data.csv --keep id", new)[1]
    assert out == 'id,y_predicted\nNA,1.4\n"a,""b""",NaN\n\'=cmd(),5.4\n-3,2.2\n'
    assert run("predict m.sigmafit data.csv --interval prediction -o out.csv", new)[:2] == (0, "")
    header, first = Path("out.csv").read_text().splitlines()[:2]
    assert header == "y_predicted,y_lower,y_upper"
    assert float(first.split(",")[2]) == pytest.approx(1.4 + 3.182446305284263 * (1.2 * 1.6) ** 0.5)

    assert run("predict m.sigmafit data.csv -o out.csv", "x\n" + "1\n" * 99_999 + "?\n")[0] == 1
    assert Path("out.csv").read_text().startswith(header)
    long = "i,x\n" + "".join(f"{i},0\n" for i in range(200_000))
    assert run("predict m.sigmafit data.csv --keep i", long)[1] == long.replace(
        ",0", ",1.4"
    ).replace(",x", ",y_predicted")


def test_predict_with_groups_and_parquet(run):
    run(
        "fit data.csv --by k --save m.sigmafit",
        "k,x,y\n" + "".join(f"a,{row}\n" for row in POINTS.split()),
    )
    pd.DataFrame({"k": ["a", "z"], "x": [5, 1]}).to_parquet("new.parquet")
    assert run("predict m.sigmafit new.parquet --keep x")[1] == "x,y_predicted\n5,5.4\n1,NaN\n"
