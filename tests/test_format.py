"""Pickles, and the byte format inside them."""

import copy
import pickle
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
import sigmafit as sf

days = np.datetime64("2024-02-27") + np.arange(5).astype("m8[D]")
targets = np.array([[1, 1], [3, np.nan], [2, 2], [5, 5], [4, 4]])


@pytest.fixture
def moments():
    with pytest.warns(sf.MissingWarning):
        return sf.moments(days, targets, degree=2, weights=[1, 1, 1, 1, 4])


def restored(state):
    moments = sf.Moments()
    moments.__setstate__(state)
    return moments


def test_moments_keep_every_bit(moments):
    for original in (moments, sf.Moments(degree=4)):
        assert pickle.loads(pickle.dumps(original)) == original
    copied = copy.copy(moments).update(days[:1], targets[:1])
    assert (copied.n - moments.n).tolist() == [1, 1]


def test_a_fit_keeps_every_bit_under_any_kernel(moments, kernel):
    fit = moments.fit(degree=1, intercept=False, ridge=0.25)
    pickled = pickle.dumps(fit)
    expected = fit.to_dict()
    sf._core.use_kernel("portable")
    assert pickle.loads(pickled).to_dict() == expected


def test_pickles_of_format_version_1_still_open():
    moments, fit = pickle.loads((Path(__file__).parent / "data" / "version1.pickle").read_bytes())
    assert (moments.degree, moments.n.tolist()) == (2, [5, 4])
    assert fit.coef[0, 0] == pytest.approx(47 / 70 / 86400, rel=1e-15)
    assert moments.fit(degree=1).predict(days).tolist() == fit.predict(days).tolist()


def test_any_cut_or_changed_byte_is_refused(moments):
    state = moments.__getstate__()
    for i in range(len(state)):
        for damaged in (state[:i], state[:i] + bytes([state[i] ^ 0x10]) + state[i + 1 :]):
            with pytest.raises(sf.DataError):
                restored(damaged)


def test_a_newer_version_asks_for_an_upgrade(moments):
    state = moments.__getstate__()
    with pytest.raises(sf.DataError, match=r"version 99.*upgrade"):
        restored(state[:12] + struct.pack("<I", 99) + state[16:])


@pytest.mark.parametrize("false_size", [0, 4999, 2**40, 2**64 - 1])
@pytest.mark.parametrize("field", range(4))
def test_a_false_size_with_a_true_checksum_is_refused(moments, field, false_size):
    body = bytearray(moments.__getstate__()[:-4])
    payload = 32 + struct.unpack_from("<Q", body, 16)[0]
    struct.pack_into("<Q", body, payload + 8 * field, false_size)
    with pytest.raises(sf.DataError, match="not valid"):
        restored(bytes(body) + struct.pack("<I", zlib.crc32(body)))
