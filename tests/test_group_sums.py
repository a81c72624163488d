"""Groups add, update and write their predictions, through the public interface."""

import gzip
import io
import pickle

import numpy as np
import pandas as pd
import pytest
import sigmafit as sf
from exact import ExactFit, assert_promise
from numpy.testing import assert_allclose, assert_array_equal


@pytest.fixture
def frame(rng):
    keys = np.repeat(["a", "b", "=c"], 40)
    return pd.DataFrame(
        {
            "k": keys,
            "x": rng.normal(size=120),
            "y": rng.normal(size=120),
            "w": rng.uniform(1, 2, 120),
        }
    )


def groups_of(rows, **options):
    return sf.fit_groups("x", "y", by="k", weights="w", data=rows, **options)


def test_sums_and_updates_are_the_fits_of_all_rows(frame):
    first, second = groups_of(frame[:60]), groups_of(frame[60:])
    updated = pickle.loads(pickle.dumps(first))
    assert updated.update(data=frame[60:]) is updated
    for total in (first + second, sum([second, first]), updated):
        assert isinstance(total, sf.GroupFits)
        assert total.keys.tolist() == ["=c", "a", "b"]
        for key, rows in frame.groupby("k"):
            exact = ExactFit(rows.x.to_numpy(), rows.y.to_numpy(), weights=rows.w.to_numpy())
            assert_promise(total.get(key), exact)
        assert_allclose(total.params, [total[i].params for i in range(3)], rtol=1e-13)
    assert first.n.tolist() == [40, 20]


def test_refit(frame):
    options = {"intercept": False, "ridge": 2.0}
    assert_allclose(groups_of(frame).refit(**options).params, groups_of(frame, **options).params)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": np.inf}, "infinite"),
        ({"k": 1}, "keys must be like"),
        ({"x": pd.Timestamp(0)}, "time stamps"),
    ],
)
def test_a_failed_update_changes_nothing(frame, change, message):
    fits = groups_of(frame)
    before = pickle.dumps(fits)
    with pytest.raises(sf.DataError, match=message):
        fits.update(data=frame.assign(**change))
    assert pickle.dumps(fits) == before


def test_groups_that_cannot_be_added(frame):
    for other in (
        groups_of(frame, degree=2),
        groups_of(frame, ridge=1.0),
        sf.fit_groups("w", "y", by="k", data=frame),
    ):
        with pytest.raises(sf.DataError, match="cannot be added"):
            groups_of(frame) + other


def test_predictions_go_to_a_file(frame, tmp_path):
    fits = groups_of(frame)
    assert fits.predict(data=frame, keep=["k", "w"], out=tmp_path / "p.csv.gz") is None
    text = gzip.decompress((tmp_path / "p.csv.gz").read_bytes())
    found = pd.read_csv(io.BytesIO(text))
    assert list(found) == ["k", "w", "y_predicted"]
    assert_array_equal(found.k, frame.k.replace("=c", "'=c"))
    assert_allclose(found.w, frame.w, rtol=1e-14)
    assert_allclose(found.y_predicted, fits.predict(data=frame), rtol=1e-12)


def test_an_output_is_whole_or_absent_and_never_the_input(frame, tmp_path):
    fit = sf.fit("x", "y", data=frame)
    frame.to_csv(path := tmp_path / "a.csv")
    with pytest.raises(sf.OptionError, match="overwrite the input"):
        fit.predict(data=path, out=path)
    with pytest.raises(sf.DataError, match="infinite"):
        fit.predict([1, np.inf], out=tmp_path / "b.csv")
    with pytest.raises(sf.OptionError, match="needs out="):
        fit.predict(data=path, keep="k")
    assert list(tmp_path.iterdir()) == [path]


def test_a_stream_serves_several_calls(frame):
    with sf.Rereadable(io.BytesIO(frame.to_csv().encode())) as data:
        fits = groups_of(data)
        assert_array_equal(fits.predict(data=data), fits.predict(data=frame))
        assert sf.corr("y", "x", data=data) == pytest.approx(frame.x.corr(frame.y))
        with pytest.raises(sf.OptionError, match="did not keep"):
            sf.fit(0, "y", data=data)
