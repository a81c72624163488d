"""NIST's Statistical Reference Datasets for linear regression."""

import json

import numpy as np
import pytest
import sigmafit as sf

SETS = ["Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley"]
SETS += [f"Wampler{i}" for i in range(1, 6)]


@pytest.mark.parametrize("name", SETS)
@pytest.mark.parametrize("pieces", [1, 3, "one row each"])
def test_certified_values_to_13_digits(kernel, public_data, name, pieces):
    certified = json.loads((public_data / "nist" / "certified.json").read_text())[name]
    table = np.genfromtxt(public_data / "nist" / f"{name}.csv", delimiter=",", names=True)
    parts = np.array_split(table, len(table) if pieces == "one row each" else pieces)
    fit = sum(
        sf.moments(
            np.column_stack([part[c] for c in certified["x"]]),
            part["y"],
            degree=certified["degree"],
        )
        for part in parts
    ).fit(intercept=certified["intercept"])

    assert fit.n == certified["n"]
    for statistic in ("params", "stderr", "sigma", "r2"):
        expected = np.array(certified[statistic])
        scale = np.where(expected == 0, 1, abs(expected))
        assert np.max(abs(getattr(fit, statistic) - expected) / scale) <= 1e-13, statistic
