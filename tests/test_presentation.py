"""Plots, HTML, the estimator and the guide."""

import sys

import matplotlib.pyplot as plt
import numpy as np
import pytest
import sigmafit as sf
from numpy.testing import assert_allclose
from sigmafit._results.plots.fit import SAMPLE_SIZE
from sigmafit.sklearn import ElasticNet, ElasticNetCV, LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

V = [1, 3, 2, 5, 4]


@pytest.fixture(autouse=True)
def _no_screen():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def test_a_plot_shows_points_curve_and_dates():
    data = {"day": np.datetime64("2024-01-01") + np.arange(5).astype("m8[D]"), "v": V}
    ax = sf.fit("day", "v", data=data).plot(data=data)
    ax.figure.canvas.draw()
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("day", "v")
    assert ax.collections[0].get_offsets()[:, 1].tolist() == V
    assert_allclose(ax.lines[0].get_ydata()[[0, -1]], [1.4, 4.6])
    assert "2024" in ax.xaxis.get_offset_text().get_text()


def test_a_large_plot_samples_the_whole_input():
    x = np.arange(1e6)
    shown = sf.fit(x, x).plot(x, x).collections[0].get_offsets()[:, 0]
    assert len(shown) == SAMPLE_SIZE
    assert_allclose(np.histogram(shown, 10, (0, 1e6))[0], SAMPLE_SIZE / 10, rtol=0.1)


def test_several_predictors_show_observed_against_fitted(rng):
    x, y = rng.normal(size=(9, 2)), rng.normal(size=9)
    fit = sf.fit(x, y)
    assert_allclose(
        fit.plot(x, y).collections[0].get_offsets(), np.column_stack([fit.predict(x), y])
    )
    with pytest.raises(sf.OptionError, match="needs the rows"):
        fit.plot()


def test_names_stay_text(rng):
    data = {name: rng.normal(size=20) for name in ("<b>", r"$\nope$", "_y")}
    selection = sf.select("<b>", [r"$\nope$", "_y"], data=data, degrees=[1, 2])
    for result in (selection, selection.fit):
        markup = result._repr_html_()
        assert "&lt;b&gt;" in markup
        assert "<b>" not in markup
        ax = result.plot()
        ax.figure.canvas.draw()  # mathematics would fail to parse
        assert any(text.get_text().endswith("_y") for text in ax.get_legend().get_texts())


def test_a_missing_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.dates", None)
    with pytest.raises(ImportError, match="pip install matplotlib"):
        sf.fit(range(5), V).plot()


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [LinearRegression(), LinearRegression(alpha=0.1), ElasticNet(), ElasticNetCV(cv=3)]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_estimator(rng):
    x = rng.normal(size=(90, 2))
    y = x[:, 0] * x[:, 1] + rng.normal(size=90) / 99
    pieces = LinearRegression(degree=2)
    for rows in np.array_split(np.arange(90), 30):
        pieces.partial_fit(x[rows], y[rows])
    assert_allclose(pieces.coef_, sf.fit(x, y, degree=2).coef, rtol=1e-13)
    grid = {"linearregression__degree": [1, 2]}
    search = GridSearchCV(make_pipeline(StandardScaler(), LinearRegression()), grid).fit(x, y)
    assert search.best_params_ == {"linearregression__degree": 2}
    assert LinearRegression().fit(np.column_stack([range(5)] * 2), V).coef_.tolist() == [0.4] * 2
