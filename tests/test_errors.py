"""Bad input gets an error that names its cause."""

import os
import subprocess
import sys

import numpy as np
import pytest
import sigmafit as sf

u = np.arange(5.0)
days = np.datetime64("2024-01-01") + np.arange(5).astype("m8[D]")


@pytest.mark.parametrize(
    ("x", "y", "options", "message"),
    [
        (u, u[:4], {}, "x has 5 rows but y has 4"),
        (np.ones((2, 5)), u, {}, "rows must run along the first axis"),
        (u, u, {"weights": [1, 2]}, "x has 5 rows but weights has 2"),
        (u, u, {"weights": np.ones((5, 1))}, r"weights must have the shape \(n,\)"),
        (np.ones((5, 1, 1)), u, {}, "x must have the shape"),
        (u, np.ones((5, 0)), {}, "y must have the shape"),
        (3.0, 4.0, {}, "x must have the shape"),
        ([[1, 2], [3]], [1, 2], {}, "not a rectangular array"),
        ((i for i in u), u, {}, "not generator"),
        ([0, 1, np.inf], [1, 2, 3], {}, "row 2, column 'x': inf"),
        ([0, np.nan, 2], [1, -np.inf, 3], {}, "row 1, column 'y': -inf"),
        (u, u, {"weights": [1, 1, np.inf, 1, 1]}, "row 2, column 'weights': inf"),
        (
            u,
            u,
            {"weights": [1, 1, 1, -2, 1]},
            "row 3, column 'weights': the weight -2.0 is negative",
        ),
        (u, u, {"weights": days}, "not times"),
        ([[0, 1], [2, np.nan]], [1, np.nan], {"missing": "raise"}, "row 1, column 'x1': a missing"),
        ([1, "2", 3], [1, 2, 3], {}, r"x holds text \('2'\) in row 1"),
        (u, np.array(list("abcde")), {}, "y holds text, such as 'a'"),
        (np.array([1, "2"], dtype=object), [1, 2], {}, "x holds text"),
        (u + 1j, u, {}, "x holds complex numbers"),
        ([1, 2j, None], [1, 2, 3], {}, "x holds complex"),
        ([10**400, 1], [1, 2], {}, "beyond the range of float64"),
        (np.arange(5).astype("m8[M]"), u, {}, "no fixed number of seconds"),
        ([], [], {}, "no usable rows: the data is empty"),
        ([np.nan, 1], [1, np.nan], {}, "no usable rows: 2 had a missing value"),
        (u, u, {"weights": [0] * 5}, "all its weights are 0"),
        (np.column_stack([u, u * np.nan]), u, {}, "no usable rows.*all values of 'x1' are missing"),
    ],
)
def test_bad_data(x, y, options, message):
    with pytest.raises(sf.DataError, match=message) as caught:
        sf.fit(x, y, **options)
    assert isinstance(caught.value, ValueError)
    assert isinstance(caught.value, sf.Error)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"degree": 21}, "degree must be a whole number from 0 to 20"),
        ({"degree": -1}, "degree must be"),
        ({"degree": 1.5}, "degree must be"),
        ({"degree": True}, "degree must be"),
        ({"ridge": -1}, "ridge must be"),
        ({"ridge": np.nan}, "ridge must be"),
        ({"ridge": "1"}, "ridge must be"),
        ({"missing": "skip"}, "missing must be"),
        ({"threads": 0}, "threads must be"),
        ({"intercept": "no"}, "intercept must be"),
        ({"degree": 0, "intercept": False}, "no terms"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(sf.OptionError, match=message):
        sf.fit(u, u, **options)


def test_too_many_terms_are_refused_before_any_work():
    x = np.broadcast_to(1.0, (10**12, 100))
    with pytest.raises(sf.OptionError, match="5,151 terms, and the limit is 5,000"):
        sf.fit(x, x[:, 0], degree=2)


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_the_first_bad_row_wins(kernel, threads):
    x, y = np.arange(3e6), np.ones(3_000_000)
    y[1_234_567] = x[1_234_568::1000] = np.inf
    with pytest.raises(sf.DataError, match="row 1234567, column 'y'"):
        sf.fit(x, y, threads=threads)


def test_times_and_numbers_do_not_mix():
    of_times, of_numbers = sf.moments(days, u), sf.moments(u, u)
    for mix in (
        lambda: of_times.fit().predict(u),
        lambda: of_times.fit().score(u, u),
        lambda: of_times.update(u, u),
        lambda: of_times + of_numbers,
    ):
        with pytest.raises(
            sf.DataError, match="fitted as time stamps, but here holds plain numbers"
        ):
            mix()
    with pytest.raises(sf.DataError, match="fitted as plain numbers, but here holds time stamps"):
        of_numbers.fit().predict(days)


def test_predict_checks_its_input():
    fit = sf.fit(np.column_stack([u, u**2]), u)
    with pytest.raises(sf.DataError, match=r"x must have the shape \(n, 2\)"):
        fit.predict([1, 2])
    with pytest.raises(sf.DataError, match="row 1, column 'x0': inf"):
        fit.predict([[1, 2], [np.inf, 2]])


def info_with(**variables):
    command = [sys.executable, "-c", "import sigmafit as sf; print(sf.info())"]
    return subprocess.run(
        command, env=os.environ | variables, capture_output=True, text=True, check=False
    )


def test_the_environment_overrides_kernel_and_threads():
    printed = info_with(SIGMAFIT_KERNEL="portable", SIGMAFIT_THREADS="5").stdout
    assert "'kernel': 'portable'" in printed
    assert "'threads': 5" in printed
    assert "SIGMAFIT_KERNEL is 'mmx', but the kernels" in info_with(SIGMAFIT_KERNEL="mmx").stderr
    assert "SIGMAFIT_THREADS must be a whole number" in info_with(SIGMAFIT_THREADS="a").stderr


@pytest.mark.parametrize("first", range(3))
def test_the_first_missing_cell_is_named_among_values_and_keys(first):
    data = {name: np.arange(9.0) % 4 for name in "xaby"}
    for place, name in enumerate("xab"):
        data[name][2 if place == first else 5 + place] = np.nan
    options = {"data": data, "missing": "raise"}
    with pytest.raises(sf.DataError, match=f"row 2, column '{'xab'[first]}'"):
        sf.fit_groups("x", "y", by=["a", "b"], **options)
    with pytest.raises(sf.DataError, match=f"row 2, column '{'xab'[first]}'"):
        sf.fit("x", "y", cluster=["a", "b"], **options)
