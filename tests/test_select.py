"""Choosing a model, against refitting each fold."""

import io

import numpy as np
import pytest
import sigmafit as sf
from numpy.testing import assert_allclose


@pytest.fixture
def cubic(rng):
    x = rng.uniform(-2, 2, 3000)
    return x, x**3 - x + rng.normal(size=3000)


def refitted(x, y, weights, held_sets, **model):
    """Pooled training and validation errors."""
    totals = np.zeros((2, 2))
    for held in held_sets:
        fit = sf.fit(x[~held], y[~held], weights=weights[~held], **model)
        for side, rows in enumerate((~held, held)):
            totals[side] += (
                weights[rows] @ fit.residuals(x[rows], y[rows]) ** 2,
                weights[rows].sum(),
            )
    return totals[:, 0] / totals[:, 1]


@pytest.mark.parametrize("count", [4, 150])
def test_errors_agree_with_refitting(kernel, rng, cubic, count):
    x, y = cubic
    labels, weights = np.argsort(np.argsort(x)) * count // 3000, rng.uniform(1, 50, 3000)
    degrees, ridges = ([3, 0, 5], [0, 30]) if count == 4 else ([2], [0])
    found = sf.select(x + 100, y, degrees=degrees, ridges=ridges, folds=labels, weights=weights)
    for d, degree in enumerate(degrees):
        for r, ridge in enumerate(ridges):
            sets = [labels == label for label in range(count)]
            expected = refitted(x + 100, y, weights, sets, degree=degree, ridge=ridge)
            assert_allclose(
                [found.train_mse[d, r], found.validation_mse[d, r]], expected, rtol=1e-11
            )


def test_folds_take_the_simplest_model_near_the_best(cubic):
    found = sf.select(*cubic, ridges=[0, 1e-9, 1e6])
    assert (found.degree, found.ridge, found.validation_mse.shape) == (3, 1e-9, (10, 3))
    assert_allclose(found.fit.params, sf.fit(*cubic, degree=3, ridge=1e-9).params, rtol=1e-13)
    assert "5 folds" in found.summary()
    assert sf.select(cubic[0].round(), cubic[0].round() ** 2, degrees=range(1, 5)).degree == 2


def test_a_holdout_takes_the_best(cubic):
    x, y = cubic
    held = np.arange(3000) % 3 == 0
    found = sf.select(x, y, holdout=held)
    errors = [refitted(x, y, np.ones(3000), [held], degree=d)[1] for d in range(1, 11)]
    assert_allclose(found.validation_mse[:, 0], errors, rtol=1e-12)
    assert found.degree == 1 + np.argmin(errors)
    assert "holdout of 1,200 rows" in sf.select(x, y, holdout=0.4).scheme


@pytest.mark.parametrize(("rows", "folds"), [(23, 5), (7, 7), (50_001, 3)])
def test_dealt_folds_differ_by_at_most_one_row(rows, folds):
    core = sf._core
    table = core.GroupTable(core.Model(1, True, 0.0), 1, folds)
    values = np.arange(float(rows))
    core.add_groups(
        (values, values, None), 2, None, table, core.Missing.DROP, core.RowSplit(folds, 0.0, 1)
    )
    table.finish(1)
    counts = [table.moments_of(fold).rows()[0] for fold in range(len(table))]
    assert (len(counts), sum(counts), np.ptp(counts) <= 1) == (folds, rows, True)


def test_the_deal_depends_on_seed_and_row_alone(cubic):
    def text(rows):
        return io.BytesIO(("x,y\n" + "".join(f"{a},{b}\n\n" for a, b in rows)).encode())

    rows = np.column_stack(cubic).tolist()
    of_arrays = sf.select(*cubic, seed=3).validation_mse
    of_files = sf.select(data=[text(rows[:1001]), text(rows[1001:])], seed=3).validation_mse
    assert_allclose(of_files, of_arrays, rtol=1e-13)
    assert not np.allclose(sf.select(*cubic, seed=4).validation_mse, of_arrays, rtol=1e-6)


def test_several_targets_share_one_choice(cubic, rng):
    x, y = cubic
    found = sf.select(x, np.column_stack([y, 1e9 * (x + rng.normal(size=3000) / 9)]))
    assert (found.degree, found.train_mse.shape) == (3, (2, 10, 1))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 9}, "9 folds need at least as many rows, and there are 5"),
        ({"folds": 1}, "folds must be"),
        ({"folds": [1] * 5}, "distinct labels"),
        ({"holdout": 1.5}, "holdout must be"),
        ({"holdout": [True] * 5}, "both to train on and to validate on"),
        ({"holdout": [0, 1, 2, 0, 1]}, "true or false"),
        ({"degrees": []}, "degrees is empty"),
    ],
)
def test_bad_requests(options, message):
    with pytest.raises(sf.Error, match=message):
        sf.select(range(5), [1, 3, 2, 5, 4], **options)
