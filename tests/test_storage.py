"""Saved files."""

import os
import pickle
import resource
import signal
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
import sigmafit as sf

DATA = {
    "town": ["é", "b"] * 5,
    "day": np.tile(np.array(["2024-01-31", "2024-02-01"], "M8[D]"), 5),
    "u": np.arange(5).repeat(2),
    "v": np.array([1, 3, 2, 5, 4]).repeat(2) * np.tile([1, 2], 5),
}
MAKERS = {
    "moments": lambda: sf.moments("u", "v", data=DATA, degree=2),
    "fit": lambda: sf.fit("u", "v", data=DATA, ridge=2, intercept=False),
    "groups": lambda: sf.fit_groups("u", "v", by=["town", "day"], data=DATA),
    "numbered": lambda: sf.fit_groups(DATA["u"], DATA["v"], by=[7, -1] * 5),
    "formula": lambda: sf.fit("log(v) ~ ns(u, df=2) + town", data=DATA, where="day > '2024'"),
    "robust": lambda: sf.fit("v ~ u + town", data=DATA, cluster="u"),
    "robust root": lambda: sf.fit("v ~ u + town", data=DATA, vcov="HAC", lags=2),
    "yerr": lambda: sf.fit("u", "v", data=DATA, yerr=0.5),
    "tallies": lambda: sf.moments("v ~ u * town", data=DATA),
    "panel": lambda: sf.fit(
        "v ~ 1 | town + weekday(day) | u ~ u^2", data=DATA, weights="v", vcov="HC1"
    ),
    "lasso": lambda: sf.lasso("v ~ u * town", data=DATA, alphas=0.3, folds=None).fit,
    "subset": lambda: sf.subsets("u", "v", data=DATA, degree=3).fit,
    "formula groups": lambda: sf.fit_groups("v ~ town", by="u", data=DATA, ridge=1),
}


@pytest.mark.parametrize("kind", MAKERS)
def test_what_is_loaded_is_what_was_saved(tmp_path, kind):
    original = MAKERS[kind]()
    original.save(tmp_path / "a.sigmafit")
    for loaded in (sf.load(tmp_path / "a.sigmafit"), pickle.loads(pickle.dumps(original))):
        assert type(loaded) is type(original)
        assert loaded.__getstate__() == original.__getstate__()
        assert type(loaded) is sf.Moments or loaded.to_dict() == original.to_dict()
    assert [path.name for path in tmp_path.iterdir()] == ["a.sigmafit"]


def test_files_of_format_version_1_still_open():
    folder = Path(__file__).parent / "data"
    assert sf.load(folder / "version1-fit.sigmafit").coef[0] == pytest.approx(114 / 62, rel=1e-15)
    groups = sf.load(folder / "version1-groups.sigmafit")
    assert groups.get(("é", "2024-01-31")).params.tolist() == [1.4, 0.8]
    assert groups.predict(data=DATA)[:2].tolist() == [1.4, 2.8]


@pytest.mark.parametrize("kind", MAKERS)
def test_files_of_format_version_2_still_open(kind):
    name = f"version2-{kind.replace(' ', '-')}.sigmafit"
    loaded, fresh = (
        value.fit() if type(value) is sf.Moments else value
        for value in (sf.load(Path(__file__).parent / "data" / name), MAKERS[kind]())
    )
    assert (loaded.terms, loaded.formula, loaded.where) == (fresh.terms, fresh.formula, fresh.where)
    rows = {"x": DATA["u"], "by": [7, -1] * 5} if kind == "numbered" else {"data": DATA}
    for result in (lambda fit: fit.stderr, lambda fit: fit.predict(**rows)):
        np.testing.assert_allclose(result(loaded), result(fresh), rtol=1e-13)


def test_a_file_that_saved_sums_hold_is_refused(tmp_path):
    text = "x,y\n1,2\n2,3\n3,7\n4,4\n"
    for name in ("a.csv", "copy.csv"):
        (tmp_path / name).write_text(text)
    sf.moments("y ~ x", data=tmp_path / "a.csv", where="x > 2").save(tmp_path / "sums")
    sums = sf.load(tmp_path / "sums")
    for name in ("a.csv", "copy.csv"):
        with pytest.raises(sf.DataError, match=f"already hold {name}"):
            sums.update(data=tmp_path / name)
    with pytest.raises(sf.DataError, match="already hold"):
        sums + sf.load(tmp_path / "sums")
    with pytest.raises(sf.DataError, match="already hold"):
        sums + sf.moments("y ~ x", data=tmp_path / "a.csv")
    assert sums.update(data=tmp_path / "a.csv", where="x <= 2").n == 4
    assert sums.where is None
    (tmp_path / "a.csv").write_text(text + "5,5\n")
    with pytest.raises(sf.DataError, match="first 20 bytes"):
        sums.update(data=tmp_path / "a.csv", where="(x>2)")


@pytest.mark.parametrize("kind", MAKERS)
def test_altered_files_give_an_error_or_at_least_no_crash(tmp_path, rng, kind):
    state, path = MAKERS[kind]().__getstate__(), tmp_path / "a.sigmafit"
    refused = 0
    for place in rng.integers(len(state) - 4, size=150):
        body = bytearray(state[:-4])
        body[place] ^= rng.integers(1, 256)
        for damaged in (state[:place], body + state[-4:]):
            path.write_bytes(damaged)
            with pytest.raises(sf.DataError, match=r"a\.sigmafit"):
                sf.load(path)
        path.write_bytes(body + struct.pack("<I", zlib.crc32(body)))
        try:
            sf.load(path)
        except sf.DataError:
            refused += 1
    assert refused > 10


@pytest.mark.parametrize("kind", MAKERS)
@pytest.mark.parametrize("field", [b'"single": true', b'"left_out": []', b'"degree": '])
def test_a_header_field_of_the_wrong_type_is_refused(tmp_path, kind, field):
    body = MAKERS[kind]().__getstate__()[:-4]
    start = body.index(field) + field.index(b" ")
    length = len(field) - field.index(b" ") + field.endswith(b" ")
    body = body[:start] + (b"[0]".ljust(length) if length > 2 else b"[]") + body[start + length :]
    (path := tmp_path / "a.sigmafit").write_bytes(body + struct.pack("<I", zlib.crc32(body)))
    with pytest.raises(sf.DataError, match="not valid"):
        sf.load(path)


def test_a_failed_write_leaves_the_earlier_file_whole(tmp_path):
    path = tmp_path / "a.sigmafit"
    MAKERS["moments"]().save(path)
    larger = MAKERS["groups"]()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            larger.save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert sf.load(path) == MAKERS["moments"]()
    assert os.listdir(tmp_path) == ["a.sigmafit"]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_kill_during_a_save_leaves_the_earlier_file_whole(tmp_path):
    path = tmp_path / "a.sigmafit"
    MAKERS["moments"]().save(path)
    if (child := os.fork()) == 0:
        try:
            os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)
            MAKERS["fit"]().save(path)
        finally:
            os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
    assert sf.load(path) == MAKERS["moments"]()


def test_pickles_of_windows_and_batches_still_open():
    windows, batch = pickle.loads((Path(__file__).parent / "data/version2.pickle").read_bytes())
    fresh = sf.fit_rolling("v ~ u", data=DATA, by="town", window=3)
    for result in (lambda fits: fits.stderr, lambda fits: fits.predict(data=DATA, ahead=1)):
        np.testing.assert_allclose(result(windows), result(fresh), rtol=1e-13)
    np.testing.assert_allclose(batch.predict([5]), [[5.4, 10.8]], rtol=1e-15)
