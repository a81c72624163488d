"""What the levels of a factor are, their order, and that they stay text."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sigmafit as sf

Y = [1.0, 2, 4, 3, 7, 5]


def levels(values, term="k"):
    data = values if hasattr(values, "read") else {"k": values, "y": Y}
    return [name[len(term) + 1 : -1] for name in sf.fit(f"y ~ 0 + {term}", data=data).terms]


def as_file(cells):
    return io.BytesIO(("k,y\n" + "".join(map("{},{}\n".format, cells, Y))).encode())


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["b", "é", "B"] * 2, ["B", "b", "é"]),
        (pd.Categorical(["lo", "hi"] * 3, ["lo", "unused", "hi"]), ["lo", "hi"]),
        (pl.Series(["lo", "hi"] * 3, dtype=pl.Enum(["lo", "hi"])), ["lo", "hi"]),
        (pl.Series(["lo", "hi"] * 3, dtype=pl.Categorical), ["hi", "lo"]),
        (pa.DictionaryArray.from_arrays([0, 1] * 3, ["lo", "hi"], ordered=True), ["lo", "hi"]),
        (pa.DictionaryArray.from_arrays([0, 1] * 3, ["lo", "hi"]), ["hi", "lo"]),
    ],
)
def test_the_order_of_text(values, expected):
    assert levels(values) == expected


def test_numbers_sort_by_value_and_have_one_spelling():
    expected = ["-1", "9.5", "2006"]
    assert levels([2006.0, 9.5, -1] * 2, "C(k)") == expected
    assert levels(as_file(["2006", "9.5", "-1", "2006.0", "9.50", "-1"]), "C(k)") == expected
    sums = sf.moments("y ~ C(k)", data={"k": [2006, 7] * 3, "y": Y})
    sums.update(data={"k": [2006.0, 7.0] * 3, "y": Y}).update(data=as_file([2006, 7] * 3))
    assert sums.fit().terms == ("intercept", "C(k)[T.2006]")


def test_the_base_can_be_chosen():
    data = {"k": list("abcabc"), "y": Y}
    assert sf.fit("y ~ C(k, base='b')", data=data).params.tolist() == [4.5, -2.5, 0]
    with pytest.raises(sf.DataError, match="no level 'z'"):
        sf.fit("y ~ C(k, base='z')", data=data)


def test_levels_are_those_of_the_rows_used():
    data = {"k": list("abcdef"), "y": [np.nan, *Y[1:]], "w": [1, 0, 1, 1, 1, 1]}
    with pytest.warns(sf.MissingWarning):
        fit = sf.fit("y ~ k", data=data, weights="w", where="k != 'c'")
    assert fit.terms == ("intercept", "k[T.e]", "k[T.f]")


def test_booleans_stay_numbers_and_a_list_may_name_factors():
    data = {"k": list("ababab"), "on": [True, True, False] * 2, "y": Y}
    assert sf.fit(["on", "k"], "y", data=data).terms == ("intercept", "on", "k[T.b]")
    assert sf.fit(y="y", data={**data, "on": Y}).terms == ("intercept", "on")


def test_orders_that_overlap_are_merged():
    one, other = (
        sf.moments("y ~ 0 + k", data={"k": pd.Categorical(list(own), list(own)), "y": Y})
        for own in ("zyxwvu", "bayqvc")
    )
    assert "".join(name[2] for name in (one + other).fit().terms) == "zbayxwqvuc"


def test_levels_that_are_not_utf_8_are_spelt_out():
    fit = sf.fit("y ~ k", data=pa.table({"k": [b"K\xf6ln", b"Bonn"] * 3, "y": Y}))
    assert fit.to_frame().index.tolist() == ["intercept", r"k[T.K\xf6ln]"]
    assert fit.predict(data=pa.table({"k": [b"K\xf6ln"]})).tolist() == [4]


def test_orders_that_conflict_do_not_add():
    one, other = (
        sf.moments("y ~ k", data={"k": pd.Categorical(list("ababab"), list(order)), "y": Y})
        for order in ("ab", "ba")
    )
    with pytest.raises(sf.DataError, match="conflict"):
        one + other


def test_one_stray_cell_does_not_make_levels_of_prices():
    cells = ["1.5", "2.5", "?", "4.5", "7.25", "8"]
    for data in ({"k": cells, "y": Y}, as_file(cells)):
        with pytest.raises(sf.DataError, match=r"'k'.*'\?'"):
            sf.fit("y ~ k", data=data)
    assert len(levels(cells, "C(k)")) == 6


def test_too_many_levels_stop_the_pass_early():
    handed_out = []

    def batches():
        for first in range(0, 10**9, 10**4):
            handed_out.append(first)
            yield pa.record_batch({"id": np.arange(first, first + 10**4), "y": np.ones(10**4)})

    stream = pa.RecordBatchReader.from_batches(next(batches()).schema, batches())
    with pytest.raises(sf.DataError, match=r"C\(id\).*5,000 terms.*absorb"):
        sf.fit("y ~ C(id)", data=stream)
    assert len(handed_out) < 1000


def test_levels_stay_text(tmp_path):
    hostile = ["<script>x</script>", "\x1b[31m$\\frac$", "=1+1"]
    data = {"k": hostile * 4, "x": np.arange(12) ** 2, "g": np.arange(12) // 6, "y": Y * 2}
    fit = sf.fit("y ~ 0 + k + x", data=data)
    assert "<script>" not in fit._repr_html_()
    assert "\x1b" not in fit.summary() + repr(fit)
    fit.plot(data=data, out=tmp_path / "a.png")
    text = sf.fit_groups("y ~ 0 + `=k`", by="g", data=data | {"=k": data["k"]}).to_csv()
    assert not any(name.startswith("=") for name in pd.read_csv(io.StringIO(text)).columns)


def test_a_summary_of_many_terms_stays_readable(rng):
    k, x = rng.integers(200, size=9000), rng.normal(size=9000)
    fit = sf.fit("y ~ x + C(k)", data={"k": k, "x": x, "y": x + rng.normal(size=9000) / 99})
    text = fit.summary()
    assert len(text.splitlines()) < 30
    assert "194 more" in text
    assert "p <1e-300" in text
    assert len(fit.to_frame()) == 201
    with pytest.raises(sf.OptionError, match=r"did you mean 'C\(k\)\[T"):
        fit.term("C(k)[17]")


def test_a_summary_says_when_its_estimates_cancel(rng):
    x = np.arange(50.0)
    y = np.sin(x / 9) + rng.normal(size=50) / 9
    assert "do not reproduce" in sf.fit(x + 1e6, y, degree=3).summary()
    assert "do not reproduce" not in sf.fit(x, y, degree=3).summary()


@pytest.mark.parametrize(
    ("cells", "values", "options"),
    [
        (["TRUE", "false", "True"], [True, False, True], {}),
        (["1e+05", ".5", "100000"], [1e5, 0.5, 1e5], {}),
        (['"0,5"', '"2,50"', "3"], [0.5, 2.5, 3], {"decimal": ","}),
        (["1", "2", "-99.0", ".", "1", "2"], [1, 2, None, None, 1, 2], {"na": [-99]}),
    ],
)
@pytest.mark.filterwarnings("ignore::sigmafit.MissingWarning")
def test_a_files_levels_are_its_values(cells, values, options):
    from_file = sf.moments("y ~ C(k)", data=sf.CSV(as_file(cells * 2), **options))
    data = {"k": (values * 2)[:6], "y": Y}
    assert from_file.fit().terms == sf.fit("y ~ C(k)", data=data).terms
    assert from_file.update(data=data).fit().terms == sf.fit("y ~ C(k)", data=data).terms


def test_a_files_numbers_are_compared_as_written_or_by_value():
    cells = ["01", "02", "2.50"] * 2
    assert levels(as_file(cells), "C(k)") == ["01", "02", "2.5"]
    for where in ("k in ['01', 2]", "k in ['01', '2.50']"):
        assert sf.fit("y ~ C(k)", data=as_file(cells), where=where).n == 4


def test_sums_can_change_their_base():
    sums = sf.moments("y ~ k", data={"k": list("abcabc"), "y": Y})
    assert sums.fit("y ~ C(k, base='b')").params.tolist() == [4.5, -2.5, 0]


def test_whole_keys_with_gaps_are_those_without_them(rng, kernel):
    keys, x, y = rng.integers(-3, 4, 203) * 1.0, *rng.normal(size=(2, 203))
    keys[::7] = np.nan
    with pytest.warns(sf.MissingWarning):
        fits = sf.fit_groups(x, y, by=keys)
    assert (fits.keys.tolist(), fits.n_without_key) == (list(range(-3, 4)), 29)
    assert fits.n.tolist() == [np.count_nonzero(keys == key) for key in range(-3, 4)]


@pytest.mark.parametrize("columns", [2, 3])
def test_more_combinations_of_keys_than_are_remembered(rng, columns):
    keys = rng.integers(150 if columns == 2 else 28, size=(columns, 60_000))
    fits = sf.fit_groups(keys[0], keys[1], by=[*keys[:-1], keys[-1].astype("U3")], degree=0)
    distinct, counts = np.unique(keys.T, axis=0, return_counts=True)
    found = {(*key[:-1], int(key[-1])): n for key, n in zip(fits.keys, fits.n, strict=True)}
    assert found == dict(zip(map(tuple, distinct.tolist()), counts, strict=True))


@pytest.mark.filterwarnings("ignore::sigmafit.RankWarning")
@pytest.mark.parametrize("prefix", ["", "a long way down/", "é"])
def test_text_keys_are_in_the_order_of_their_code_points(prefix, rng):
    letters = np.array(["a", "b", "\0", "é", "\uffff", "😀", "aaaaaaa"], object)
    keys = [prefix + "".join(rng.choice(letters, size)) for size in rng.integers(0, 6, 3000)]
    fits = sf.fit_groups(rng.random(3000), rng.random(3000), by=np.array(keys, object))
    assert fits.keys.tolist() == sorted(set(keys))
