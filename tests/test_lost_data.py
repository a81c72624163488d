"""No command overwrites, drops or doubles data, and all of them can be stopped."""

import io
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sigmafit as sf
from sigmafit._cli import main

COMMAND = [sys.executable, "-m", "sigmafit"]
TEXT = "a,b,y\n0,5,1\n1,3,3\n2,9,2\n3,1,5\n4,4,4\n"


@pytest.fixture(autouse=True)
def _beside_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("one.csv", "two.csv", "data.png"):
        Path(name).write_text(TEXT + "\n" * (name == "two.csv"))
    sf.fit(y="y", data="one.csv").save("all.sigmafit")


def contents():
    return {path.name: path.read_bytes() for path in Path().iterdir() if path.is_file()}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit -y y --save one.csv two.csv", "one.csv is not a file that sigmafit saved"),
        ("fit -y y --plot data.png two.csv", "data.png is not a PNG picture"),
        ("select -y y --plot data.png two.csv", "data.png is not a PNG picture"),
        ("fit all.sigmafit -x a --save all.sigmafit", "would lose the sums"),
        ("predict all.sigmafit one.csv -o other.sigmafit", "other.sigmafit"),
    ],
)
def test_outputs_that_would_destroy_something(capsys, line, message):
    sf.load("all.sigmafit").save("other.sigmafit")
    before = contents()
    assert main(line.split()) == 2
    assert message in capsys.readouterr().err
    assert contents() == before


def test_outputs_replace_their_own_kind():
    for _ in range(2):
        assert main(["fit", "-y", "y", "one.csv", "--save", "new.bin", "--plot", "new.svg"]) == 0
    with pytest.raises(sf.OptionError, match="overwrite"):
        sf.load("new.bin").save("one.csv")


def test_a_file_that_is_named_twice():
    Path("link.csv").symlink_to("one.csv")
    for data in (["one.csv", "./one.csv"], ["one.csv", sf.CSV("link.csv")], ["*.csv"]):
        with pytest.raises(sf.OptionError, match="named twice"):
            sf.fit(y="y", data=data)


def test_the_later_of_two_overlapping_updates_is_refused():
    update = [*COMMAND, "fit", "--save", "all.sigmafit", "all.sigmafit"]
    os.mkfifo("slow.csv")
    with subprocess.Popen([*update, "slow.csv"], stderr=subprocess.PIPE) as first:
        with open("slow.csv", "w") as pipe:  # which opens once the first has loaded the sums
            subprocess.run([*update, "two.csv"], capture_output=True, check=True)
            pipe.write(TEXT + "1,2,3\n")
        assert b"has changed since" in first.stderr.read()
        assert first.wait() == 1
    assert sf.load("all.sigmafit").n == 10


def test_the_later_of_two_overlapping_updates_in_python_is_refused():
    sf.load("all.sigmafit").moments.save("all.sigmafit")
    first, second = (sf.load("all.sigmafit").update(data="two.csv") for _ in range(2))
    first.update(data=io.BytesIO(TEXT.encode())).save("all.sigmafit")
    first.save("all.sigmafit")
    with pytest.raises(sf.DataError, match="has changed since"):
        second.save("all.sigmafit")
    assert sf.load("all.sigmafit").n == 15


def test_standard_output_by_name_is_appended_to():
    Path("log").write_text("before\n")
    with open("log", "a") as log:
        line = [*COMMAND, "predict", "all.sigmafit", "one.csv", "-o", "/dev/stdout"]
        subprocess.run(line, stdout=log, check=True)
    assert Path("log").read_text().startswith("before\ny_predicted\n")


def test_termination_leaves_no_temporary_file():
    before = contents()
    line = [*COMMAND, "predict", "all.sigmafit", "-", "-o", "out.csv"]
    with subprocess.Popen(line, stdin=subprocess.PIPE) as process:
        process.stdin.write(TEXT.encode() + b"1,2,3\n" * 2_000_000)
        process.stdin.flush()
        assert len(contents()) > len(before)
        process.terminate()
        assert process.wait(timeout=60) == 128 + signal.SIGTERM
    assert contents() == before


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit - <&-", "standard input is closed"),
        ("fit one.csv -y y >&-", "standard output is closed"),
        ("predict all.sigmafit one.csv >> one.csv", "would write into the input"),
    ],
)
def test_streams_that_cannot_serve(line, message):
    command = f"{sys.executable} -m sigmafit {line}"
    done = subprocess.run(command, shell=True, capture_output=True, timeout=60, check=False)
    assert message in done.stderr.decode()
    assert b"Traceback" not in done.stderr


@pytest.mark.parametrize(
    "feed", ["cat one.csv | {} -", "mkfifo pipe; cat one.csv > pipe & {} pipe"]
)
def test_a_plot_of_a_pipe_is_that_of_the_file(feed):
    command = f"{sys.executable} -m sigmafit fit -y y --plot p.png"
    subprocess.run(feed.format(command), shell=True, capture_output=True, timeout=60, check=True)
    assert main(["fit", "-y", "y", "one.csv", "--plot", "file.png"]) == 0
    assert Path("p.png").read_bytes() == Path("file.png").read_bytes()


def test_a_parquet_page_whose_checksum_fails(rng):
    table = pa.table({"x": rng.normal(size=999), "y": rng.normal(size=999)})
    options = {"compression": None, "use_dictionary": False, "write_page_checksum": True}
    pq.write_table(table, "t.parquet", **options)
    damaged = bytearray(Path("t.parquet").read_bytes())
    damaged[4000] ^= 1
    Path("t.parquet").write_bytes(damaged)
    with pytest.raises(sf.DataError, match="checksum"):
        sf.fit(data="t.parquet")


def test_an_interruption_while_arrow_reads_is_not_bad_data(monkeypatch):
    table = pa.table({"x": [1, 2, 3], "y": [1, 2, 4]})

    def interrupted(*_, **__):
        yield from table.to_batches()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sf.fit(data=pa.RecordBatchReader.from_batches(table.schema, interrupted()))
    pq.write_table(table, "t.parquet")
    monkeypatch.setattr("sigmafit._data.parquet.ParquetTable._tables", interrupted)
    assert main(["fit", "t.parquet"]) == 130


@pytest.mark.parametrize(
    "call",
    [
        "sf.fit_groups(x, y, by=np.arange(len(x)) // 1600)",
        "sf.fit_batch(x.reshape(4, 1600, -1), y.reshape(4, -1))",
        "sf.fit_rolling(x, y, window=1600)",
    ],
)
def test_ctrl_c_stops_wide_members(call):
    script = f"""
import numpy as np, sigmafit as sf
x, y = np.random.default_rng(0).normal(size=(6400, 1500)), np.arange(6400.0)
try:
    print(flush=True)
    while True:
        {call}
except KeyboardInterrupt:
    raise SystemExit(130)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        time.sleep(0.5)
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=120) == 130


def test_within_a_small_address_space():
    """Jobs that need little run, and those that need too much are refused with their size."""
    script = """
import json, resource, warnings, numpy as np, sigmafit as sf
warnings.simplefilter("ignore")
rng = np.random.default_rng(0)
x, y = rng.normal(size=(20_000, 200)), rng.normal(size=20_000)
gapped = np.where(rng.random((2000, 4000)) < 0.01, np.nan, 1)
resource.setrlimit(resource.RLIMIT_AS, (3 * 10**9, 3 * 10**9))
print(json.dumps(sf.fit_groups(x, y, by=np.arange(20_000)).intercept.tolist() == y.tolist()))
for call in (
    lambda: sf.fit_groups(np.broadcast_to(1.0, (10**6, 60)), np.ones(10**6), by=np.arange(10**6)),
    lambda: sf.fit_rolling(np.broadcast_to(1.0, 10**9), np.broadcast_to(1.0, 10**9)),
    lambda: sf.fit(x.reshape(2000, -1)[:, :500], gapped),
):
    try:
        call()
    except sf.DataError as error:
        print(json.dumps(str(error)))
"""
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "SIGMAFIT_THREADS": "2"}
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, check=True, env=environment
    )
    is_right, *refusals = map(json.loads, done.stdout.splitlines())
    assert is_right
    assert len(refusals) == 3
    assert all("GB of memory, and this process may use 2.4 GB" in text for text in refusals)


def test_far_too_many_fold_labels():
    x = np.arange(3e6)
    with pytest.raises(sf.DataError, match=r"100,000 distinct labels, and there are .* or so"):
        sf.select(x, x, folds=x)
