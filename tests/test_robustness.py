"""Threads, forks, Ctrl-C and files that change: no crash, no hang and no wrong answer."""

import io
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
import sigmafit as sf
from sigmafit import _core

pytestmark = pytest.mark.filterwarnings("ignore:.*fork")

ROWS = 120_000
X = np.random.default_rng(0).integers(0, 1000, (ROWS, 20)).astype(float)
PLANE = [3, *range(1, 21)]
Y = 3 + X @ PLANE[1:]


def test_threads_can_fit_and_share_results_at_once():
    keys = np.arange(ROWS) % 500
    fit, groups = sf.fit(X, Y), sf.fit_groups(X[:, :1], X[:, 0], by=keys)
    jobs = [
        lambda: sf.fit(X, Y, threads=3).params.tolist() == PLANE,
        lambda: sf.fit(X[:, 0], X[:, 0] ** 2, degree=3).params.tolist() == [0, 0, 1, 0],
        lambda: np.all(sf.fit_groups(X[:, 0], 2 * X[:, 0], by=keys).coef == 2),
        lambda: np.all(sf.fit_rolling(X[:, 0], 2 * X[:, 0], window=50).coef[49:] == 2),
        lambda: np.allclose(fit.interval(X[:999])[0], Y[:999]) and not fit.stderr.any(),
        lambda: np.allclose(groups.predict(X[:, :1], by=keys), X[:, 0]) and groups[7].coef == 1,
    ]
    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(lambda job: job(), jobs * 4))


def test_threads_can_update_and_read_one_moments():
    moments = sf.moments(X[:100], Y[:100])

    def update_and_fit(rows):
        return moments.update(X[rows], Y[rows]).fit().params

    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(update_and_fit, np.array_split(np.arange(100, ROWS), 64)))
    assert moments.n == ROWS
    np.testing.assert_allclose(found, [PLANE] * 64, rtol=1e-15)


def exit_code_of_fork(target):
    child = multiprocessing.get_context("fork").Process(target=target)
    child.start()
    child.join(60)
    child.kill()
    return child.exitcode


def test_a_child_can_fit_after_a_fork_in_the_middle_of_other_updates():
    moments, done = sf.moments(X, Y, threads=3), threading.Event()

    def keep_updating():
        while not done.is_set():
            moments.update(X[:2], Y[:2])

    def child():
        np.testing.assert_allclose(moments.update(X, Y, threads=3).fit().params, PLANE, rtol=1e-15)

    with ThreadPoolExecutor(1) as pool:
        updating = pool.submit(keep_updating)
        try:
            assert all(exit_code_of_fork(child) == 0 for _ in range(20))
        finally:
            done.set()
        updating.result()


def endless(*shape):
    """Far more rows than a test could wait for, in no memory."""
    return np.broadcast_to(1.0, (10**13, *shape))


class EndlessFile(io.RawIOBase):
    def read(self, size):
        return b"1,2\n2,5\n" * (size // 8) or b"\n"


LONG_CALLS = {
    "narrow": lambda threads: sf.fit(endless(), endless(), threads=threads),
    "wide": lambda threads: sf.fit(endless(300), endless(), threads=threads),
    "groups": lambda threads: sf.fit_groups(endless(), endless(), by=endless(), threads=threads),
    "select": lambda threads: sf.select(endless(), endless(), threads=threads),
    "stream": lambda threads: sf.fit(data=EndlessFile(), threads=threads),
}


@contextmanager
def stopped_by_ctrl_c():
    """Pressed until it lands in sigmafit, since Python drops one that lands in a finalizer."""
    done, main = threading.Event(), threading.get_ident()

    def interrupt(_, frame):
        if frame.f_globals["__name__"].startswith("sigmafit."):
            done.set()
            raise KeyboardInterrupt

    def press():
        while not done.wait(0.1):
            signal.pthread_kill(main, signal.SIGINT)

    before = signal.signal(signal.SIGINT, interrupt)
    (presser := threading.Thread(target=press)).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            yield
    finally:
        done.set()
        presser.join()
        signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("kind", LONG_CALLS)
def test_ctrl_c_stops_the_work(kind, threads):
    with stopped_by_ctrl_c():
        LONG_CALLS[kind](threads)
    assert sf.fit(X, Y, threads=threads).params.tolist() == PLANE


def test_ctrl_c_leaves_moments_as_they_were():
    moments = sf.moments([1, 2, 3], [2, 4, 7])
    with stopped_by_ctrl_c():
        moments.update(endless(), endless())
    assert moments == sf.moments([1, 2, 3], [2, 4, 7])


@pytest.mark.parametrize("threads", [1, 3])
def test_python_can_exit_while_a_daemon_thread_fits(threads):
    script = f"""
import threading, time, numpy as np, sigmafit as sf
class SlowExit:
    def __del__(self, sleep=time.sleep):
        sleep(0.3)
slow_exit = SlowExit()
x = np.broadcast_to(1.0, 10**13)
threading.Thread(target=sf.fit, args=(x, x), kwargs={{"threads": {threads}}}, daemon=True).start()
time.sleep(0.1)
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, timeout=60, check=False
    )
    assert (done.returncode, done.stderr) == (0, b"")


SAVERS = {
    "a.csv": lambda frame, path: frame.to_csv(path, index=False),
    "a.utf16": lambda frame, path: frame.to_csv(path, index=False, encoding="utf-16"),
    "a.gz": lambda frame, path: frame.to_csv(path, index=False),
    "a.parquet": lambda frame, path: frame.to_parquet(path, row_group_size=len(frame) // 40),
}


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("name", SAVERS)
def test_a_file_that_shrinks_during_the_pass_is_an_error(tmp_path, monkeypatch, name, threads):
    frame = pytest.importorskip("pandas").DataFrame({"x": X[:, 0] / 7, "y": Y})
    SAVERS[name](frame, path := tmp_path / name)
    accumulate = _core.accumulate

    def shrink_first(*arguments, **options):
        os.truncate(path, path.stat().st_size // 8 * 6)
        return accumulate(*arguments, **options)

    monkeypatch.setattr(_core, "accumulate", shrink_first)
    # Otherwise so small a file would have been read ahead whole.
    monkeypatch.setattr("sigmafit._data.parquet._RUN_VALUES", 1)
    with pytest.raises(sf.DataError, match=f"{name}.*(shrank|cut off|could not be read)"):
        sf.fit(data=path, threads=threads)
