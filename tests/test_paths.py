"""The lasso, the elastic net and subsets."""

import json
import pickle
from fractions import Fraction
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import sigmafit as sf
from exact import Column, root
from numpy.testing import assert_allclose, assert_array_equal
from sigmafit import sklearn as ours
from sigmafit._cli import main
from sklearn import linear_model
from sklearn.model_selection import ShuffleSplit, TimeSeriesSplit


def design(rng, rows=80, columns=8):
    x = rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1))
    return x, x[:, :3] @ [1, -2, 0.5] + rng.normal(size=rows)


def table(rng, rows=300):
    x, y = design(rng, rows, 4)
    frame = pd.DataFrame(x, columns=list("abcd")).assign(f=rng.choice(list("pqrs"), rows))
    frame.loc[7, "f"] = "rare"
    return frame.assign(y=y + 2 * (frame.f == "q") * frame.a, w=rng.uniform(0.5, 2, rows))


def worst_violation(path, x, y, w, l1_ratio, standardize, positive, intercept):
    """Of the optimality conditions, in exact arithmetic and in units of the largest alpha."""
    w, one = Column.of(w), Column.of([1] * len(y))
    columns, total, worst = [*map(Column.of, x.T), Column.of(y)], w.dot(one), 0
    means = np.array([w.dot(column) / total for column in columns])
    gram = np.array([[(w * a).dot(b) / total for b in columns] for a in columns])
    centred = gram - np.outer(means, means)
    gram = centred if intercept else gram
    scales = [
        root(centred[j, j] or gram[j, j] or Fraction(1)) if standardize else 1
        for j in range(len(x.T))
    ]
    for alpha, params in zip(map(Fraction, path.alphas[::9]), path.params[::9], strict=True):
        slopes = np.array([*map(Fraction, params[intercept:])])
        for slope, gradient, scale in zip(
            slopes, gram[:-1, -1] - gram[:-1, :-1] @ slopes, scales, strict=True
        ):
            pull, l1 = (
                gradient / scale - alpha * (1 - Fraction(l1_ratio)) * slope * scale,
                alpha * Fraction(l1_ratio),
            )
            miss = (
                abs(pull - l1 * (1 if slope > 0 else -1))
                if slope
                else (pull if positive else abs(pull)) - l1
            )
            worst = max(worst, miss)
        if intercept:
            parts = slopes * means[:-1]
            assert (
                abs(Fraction(params[0]) - means[-1] + sum(parts))
                <= (abs(means[-1]) + sum(abs(parts))) / 10**15
            )
    return float(worst) / path.alphas[0]


@pytest.mark.parametrize("seed", range(64))
def test_the_optimality_conditions_hold(seed):
    rng = np.random.default_rng(seed)
    x, y = design(rng, *[(60, 10), (12, 25), (70, 20), (25, 24)][seed % 4])
    x[:, 4], x[:, 5], x[:, 6] = x[:, 0], x[:, 1] + 10.0 ** -rng.integers(3, 15) * x[:, 5], 3.5
    x[:, 7] = x[:, 2] - x[:, 3]
    intercept, standardize, positive, is_net = (bool(rng.integers(k)) for k in (5, 2, 2, 2))
    x = (x + rng.choice([0, 1e6 if intercept else 3], len(x.T))) * 10.0 ** rng.integers(
        -3, 4, len(x.T)
    )
    w, l1_ratio = (
        rng.uniform(0.01, 9, len(y)) ** (seed % 3),
        rng.uniform(0.01, 1) if is_net else 1.0,
    )
    options = {
        "l1_ratio": l1_ratio,
        "standardize": standardize,
        "positive": positive,
        "intercept": intercept,
    }
    path = sf.lasso(x, y, weights=w, folds=3, **options)
    assert not path.params[0, intercept:].any()
    assert not positive or path.params[:, intercept:].min() == 0
    if path.alphas[0] > 0:
        assert_allclose(path.alphas, path.alphas[0] * np.geomspace(1, 1e-3, 100))
        assert sf.lasso(x, y, weights=w, alphas=path.alphas[0] * (1 - 1e-9), **options).sizes[0] > 0
        assert worst_violation(path, x, y, w, **options) < 1e-10


def test_the_answers_of_r(public_data):
    case = json.loads((public_data / "models" / "expected.json").read_text())[13]
    path = public_data / "models" / case["file"]
    with pytest.warns(sf.MissingWarning):
        best, lasso = (
            sf.subsets(case["formula"], data=path),
            sf.lasso(case["formula"], data=path, alphas=[1, 100, 10]),
        )
    assert_allclose(best.rss, case["best_subset_rss"], rtol=1e-11)
    assert best.sizes[best.chosen] == case["best_subset_by_bic"]
    params = pd.DataFrame(lasso.params, columns=lasso.terms)[case["terms"]]
    assert_allclose(params, case["lasso"]["params"], rtol=2e-4)


def least_rss(x, y, columns, intercept=True):
    own = np.column_stack([np.ones((len(y), int(intercept))), x[:, list(columns)]])
    return np.sum((y - own @ np.linalg.lstsq(own, y, rcond=1e-11)[0]) ** 2)


@pytest.mark.parametrize("seed", range(24))
def test_best_subsets_equal_brute_force(seed):
    rng = np.random.default_rng(seed)
    x, y = design(rng, 7 if seed % 6 == 5 else 30, 9)
    y = y if seed % 2 else rng.normal(size=len(y)) + 30 * (x[:, 7] - x[:, 8])
    x[:, 8] = x[:, 7] + x[:, 8] / 30
    if seed % 3 == 0:
        x[:, 3], x[:, 4], x[:, 5] = x[:, 0], 2, x[:, 1] - x[:, 2]
    intercept = seed % 4 > 0
    path = sf.subsets(x, y, intercept=intercept)
    rank = np.linalg.matrix_rank(x - intercept * x.mean(axis=0), 1e-9)
    expected = [
        min(least_rss(x, y, own, intercept) for own in combinations(range(9), k + 1))
        for k in range(rank)
    ]
    assert_allclose(path.rss, expected, rtol=1e-9, atol=1e-18 * y @ y)
    assert_allclose(
        ((y[:, None] - x @ path.params[:, intercept:].T - intercept * path.params[:, 0]) ** 2).sum(
            0
        ),
        path.rss,
        atol=1e-12,
    )
    assert_array_equal(sf.subsets(x, y, intercept=intercept, max_terms=3).rss, path.rss[:3])


def test_forward_steps_are_greedy(rng):
    x, y = design(rng, 90, 60)
    path, taken = sf.subsets(x, y, method="forward", max_terms=12, by="aic"), []
    for params in path.params:
        taken.append(min({*range(60)} - {*taken}, key=lambda j: least_rss(x, y, [*taken, j])))
        assert np.flatnonzero(params[1:]).tolist() == sorted(taken)
    assert path.chosen == path.aic.argmin()
    assert (path.fit.aic, path.fit.bic) == pytest.approx(
        (path.aic[path.chosen], path.bic[path.chosen])
    )


@pytest.mark.parametrize("columns", [5, 20])
@pytest.mark.parametrize("search", ["lasso", "subsets"])
@pytest.mark.parametrize("kind", ["labels", "forward"])
def test_validation_errors_equal_refitting_each_fold(rng, kernel, columns, search, kind):
    (x, y), w = design(rng, 203, columns), rng.uniform(0.1, 3, 203)
    x, labels = x + 1e4, rng.integers(4, size=203)
    splits = [(labels != k, labels == k) for k in range(4)]
    splits = splits if kind == "labels" else list(TimeSeriesSplit(4).split(x))
    options = (
        {"by": "validation", "max_terms": 5} if search == "subsets" else {"alphas": [1, 0.2, 0.03]}
    )
    path = getattr(sf, search)(
        x, y, weights=w, folds=labels if kind == "labels" else sf.Forward(4), **options
    )
    options |= {"by": "bic"} if search == "subsets" else {"folds": None}
    errors, weights = [], [w[test].sum() for _, test in splits]
    for train, test in splits:
        params = getattr(sf, search)(x[train], y[train], weights=w[train], **options).params
        errors.append(
            np.average((y[test, None] - params[:, 0] - x[test] @ params[:, 1:].T) ** 2, 0, w[test])
        )
    mean, se = np.average(errors, 0, weights), np.std(errors, 0, ddof=1) / 2
    assert_allclose([path.validation_mse, path.validation_se], [mean, se], rtol=1e-8)
    assert path.chosen == np.argmax(mean <= mean.min() + se[mean.argmin()])


@pytest.mark.filterwarnings("ignore::sigmafit.MissingWarning")
@pytest.mark.parametrize("split", [{"folds": 4}, {"holdout": 0.3}, {"folds": sf.Forward(3)}])
def test_every_way_of_summing_folds_agrees(rng, monkeypatch, split):
    frame = table(rng, 30_000)
    frame.loc[::13, "b"] = np.nan
    x, y = design(rng, 30_000, 17)
    x[::17, 3] = np.nan

    def found(threads):
        options = {"threads": threads, "weights": "w", "where": "c < 1.5", **split}
        searches = (
            sf.lasso("y ~ a*f + b^2 + exp(d)", data=frame, **options),
            sf.select("y ~ 0 + a*f + b", data=frame, ridges=[0.1, 900], **options),
            sf.lasso(x, y, threads=threads, **split),
        )
        return np.concatenate([np.r_[s.validation_mse.ravel(), s.fit.params] for s in searches])

    few = found(1)
    assert_array_equal(few, found(3))
    monkeypatch.setattr("sigmafit._api.folds.FEW_FOLDS", 0)
    assert_allclose(few, found(1), rtol=1e-9)


def test_forward_folds_count_only_the_rows_that_where_keeps(rng, tmp_path):
    frame = table(rng)
    frame.to_csv(tmp_path / "a.csv")
    options = {"degrees": [1, 2], "folds": sf.Forward(3), "rule": "best"}
    expected = sf.select("a", "y", data=frame[frame.b > 0], **options)
    with (tmp_path / "a.csv").open("rb") as file:
        found = sf.select("a", "y", data=file, where="b > 0", **options)
    assert_allclose(found.validation_mse, expected.validation_mse)
    assert found.degree == 1 + expected.validation_mse.argmin()


@pytest.mark.parametrize("search", ["lasso", "subsets"])
@pytest.mark.parametrize("kind", ["formula", "degree", "plain", "no intercept"])
def test_a_chosen_fit_is_like_any_other(rng, tmp_path, search, kind):
    frame = table(rng)
    x = frame[list("abcd")] + 5
    model = {"x": x, "y": frame.y, "weights": frame.w}
    terms = x
    if kind == "degree":
        model |= {"degree": 2}
        terms = x.assign(**{a + b: x[a] * x[b] for a in x for b in x if a <= b})
    if kind == "formula":
        model = {"x": "y ~ a*f + b", "data": frame, "weights": "w"}
        dummies = pd.get_dummies(frame.f, dtype=float).iloc[:, 1:]
        terms = pd.concat(
            [frame.a, dummies, frame.b, dummies.mul(frame.a, axis=0).add_prefix("a")], axis=1
        )
    intercept = kind != "no intercept"
    options = {"intercept": intercept} | ({"folds": None} if search == "lasso" else {})
    path, rows = (
        getattr(sf, search)(**model, **options),
        {"data": frame} if kind == "formula" else {"x": x},
    )
    expected = getattr(sf, search)(terms, frame.y, weights=frame.w, **options)
    assert_allclose(path.rss, expected.rss, rtol=1e-9)
    path.fit.save(tmp_path / "fit")
    sf.moments(**model).save(tmp_path / "sums")
    from_sums = getattr(sf.load(tmp_path / "sums"), search)(intercept=intercept).fit
    params = path.params[path.chosen]
    fitted = terms @ params[intercept:] + intercept * params[0]
    for fit in (
        path.fit,
        sf.load(tmp_path / "fit"),
        pickle.loads(pickle.dumps(path)).fit,
        from_sums,
    ):
        assert_allclose(fit.params, params, rtol=1e-12)
        assert_allclose(fit.predict(**rows), fitted, atol=1e-10)
        assert fit.rss == pytest.approx(frame.w @ (frame.y - fitted) ** 2)
        assert fit.summary() == path.fit.summary()
    assert path.fit.score(**rows, y=frame.y if "x" in rows else None).mse == pytest.approx(
        ((frame.y - fitted) ** 2).mean()
    )
    assert json.loads(json.dumps(path.to_dict()))["chosen"] == path.chosen
    assert path.fit.summary() in path.summary()
    if search == "lasso":
        assert np.isnan([*path.fit.stderr, path.fit.fvalue, *path.fit.interval(**rows)[0]]).all()
        return
    is_kept = params != 0
    alone = sf.fit(terms.loc[:, is_kept[intercept:]], frame.y, weights=frame.w, intercept=intercept)
    assert_allclose(path.fit.to_frame()[is_kept], alone.to_frame(), rtol=1e-9)
    assert np.isnan(path.fit.stderr[~is_kept]).all()
    assert_allclose(path.fit.interval(**rows), alone.interval(terms), rtol=1e-9)
    assert "p values ignore that search" in path.fit.summary()


@pytest.mark.parametrize("scale", [1e-150, 1e150])
def test_units_do_not_matter(rng, scale):
    x, y = design(rng)
    for search in (sf.lasso, sf.subsets):
        plain, scaled = search(x, y), search(x * scale, y / scale**0.5)
        assert plain.chosen == scaled.chosen
        assert_allclose(scaled.params[:, 1:] * scale**1.5, plain.params[:, 1:], rtol=1e-9)


def test_a_perfect_fit_chooses_its_own_terms(rng):
    x = design(rng)[0]
    assert np.flatnonzero(sf.subsets(x, x[:, 2] - x[:, 5] / 3).fit.coef).tolist() == [2, 5]
    for search in (sf.lasso, sf.subsets):
        assert_array_equal(search(x, np.full(80, 2.5)).fit.params, [2.5] + [0] * 8)


@pytest.mark.parametrize(
    "options", [{}, {"positive": True}, {"fit_intercept": False}, {"l1_ratio": 1}]
)
def test_the_estimators_match_scikit_learn(rng, options):
    (x, y), w = design(rng, 120, 20), rng.uniform(0.2, 3, 120)
    options = {"tol": 1e-13, "max_iter": 10**6, **options}
    for target in (y, np.column_stack([y, x[:, 0] ** 2])):
        mine, theirs = (
            m.ElasticNet(0.05, **options).fit(x, target, w) for m in (ours, linear_model)
        )
        assert_allclose(mine.coef_, theirs.coef_, atol=1e-9)
        assert_allclose(mine.predict(x), theirs.predict(x), atol=1e-9)
    for more in ({}, {"cv": ShuffleSplit(3, random_state=0), "l1_ratio": [0.2, 0.9], "alphas": 12}):
        mine, theirs = (m.ElasticNetCV(**options | more).fit(x, y, w) for m in (ours, linear_model))
        for name in ("alphas_", "mse_path_", "alpha_", "l1_ratio_", "coef_", "intercept_"):
            assert_allclose(getattr(mine, name), getattr(theirs, name), atol=1e-8, err_msg=name)


@pytest.mark.parametrize(
    ("search", "formula", "options", "words"),
    [
        ("lasso", "y ~ a", {"alphas": [1, -1]}, "none of them negative"),
        ("lasso", "y ~ a", {"l1_ratio": 0}, "above 0 and at most 1"),
        ("lasso", "y ~ a", {"l1_ratio": 1.5}, "above 0 and at most 1"),
        ("lasso", "y ~ a", {"rule": "min"}, "1se"),
        ("lasso", "y + b ~ a", {}, "one target at a time"),
        ("lasso", "y ~ a | f", {}, "absorbed factors"),
        ("lasso", "y ~ 1", {}, "no terms to choose among"),
        ("lasso", "y ~ a + f", {"degree": 2}, "does not go with a formula"),
        ("lasso", "y ~ a + f", {"folds": sf.Forward(300)}, "300 folds need more rows"),
        ("subsets", "y ~ C(a)", {}, "up to 50 terms"),
        ("subsets", "y ~ a", {"method": "backward"}, "forward"),
        ("subsets", "y ~ a", {"max_terms": 0}, "max_terms"),
    ],
)
def test_refusals(rng, search, formula, options, words):
    with pytest.raises(sf.Error, match=words):
        getattr(sf, search)(formula, data=table(rng), **options)


def test_the_command_line(rng, tmp_path, capsys):
    frame, file, saved = table(rng), str(tmp_path / "a.csv"), str(tmp_path / "a.sigmafit")
    frame.to_csv(file, index=False)

    def run(*words):
        assert main([*words, "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    flags = [
        "--l1-ratio",
        "0.5",
        "--forward",
        "3",
        "--rule",
        "best",
        "--plot",
        str(tmp_path / "a.png"),
    ]
    found = run("lasso", file, "y ~ a*f + b", *flags, "--save", saved)
    expected = sf.lasso("y ~ a*f + b", data=frame, l1_ratio=0.5, folds=sf.Forward(3), rule="best")
    assert_allclose(found["params"], expected.params, atol=1e-10)
    assert run("fit", saved)["params"] == found["params"][expected.chosen]
    best = run(
        "subsets", saved, "--max-terms", "3", "--by", "aic", "--plot", str(tmp_path / "a.png")
    )
    assert_allclose(best["rss"], sf.subsets("y ~ a*f + b", data=frame).rss[:3])
    assert main(["lasso", saved, "--folds", "3"]) == main(["fit", saved, file]) == 2


@pytest.mark.parametrize("seed", range(3))
def test_criteria_do_not_choose_to_fit_every_row(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(60, 150))
    y = 3 * x[:, :4].sum(axis=1) + rng.normal(size=60)
    for path in sf.moments(x, y).lasso(), sf.subsets(x, y, method="forward"):
        assert path.params[path.chosen, 1:5].all()
        assert path.sizes[path.chosen] < 12
        assert "2 log(150)" in path.scheme


def test_no_penalty_is_least_squares_at_any_condition():
    a, small = np.random.default_rng(0).integers(-99, 99, size=(2, 200))
    path = sf.lasso(np.column_stack([a, a + small * 2.0**-28]), a + small, alphas=[0])
    assert_allclose(path.params[0, 1:], [1 - 2.0**28, 2.0**28], rtol=1e-10)


def test_subsets_say_what_they_could_not_offer():
    years = np.arange(1990, 2021.0)
    with pytest.warns(sf.RankWarning, match="stop at . of 6 terms"):
        sf.subsets(years, np.sin(years / 5), degree=6)
    x = np.tile([1.0, 1, -1, -1], 10)
    y = np.tile([1.0, -1], 20)
    assert "intercept alone" in sf.subsets(x, y + x / 100).scheme
    assert "intercept alone" not in sf.subsets(x, y + x).scheme


def test_forward_skips_stretches_with_nothing_before_them():
    x, y = design(np.random.default_rng(0), 120)
    x[:20, 0] = np.nan
    with pytest.warns(sf.MissingWarning):
        path = sf.lasso(x, y, folds=sf.Forward(5))
    assert_allclose(
        path.validation_mse, sf.lasso(x[20:], y[20:], folds=sf.Forward(4)).validation_mse
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": ShuffleSplit()}, "a label for each row"),
        ({"folds": [([0], [1]), ([1], [0])]}, "a label for each row"),
        ({"folds": [0, 1, 0]}, "folds has 3"),
        ({"holdout": [True, False]}, "holdout has 2"),
        ({"l1_ratio": 1e-320}, "overflow"),
    ],
)
def test_refusals_name_the_option(options, message):
    with pytest.raises(sf.Error, match=message):
        sf.lasso(*design(np.random.default_rng(0)), **options)


def test_a_chunk_reader_is_refused(tmp_path):
    table(np.random.default_rng(0)).to_csv(tmp_path / "t.csv")
    with (
        pd.read_csv(tmp_path / "t.csv", chunksize=50) as reader,
        pytest.raises(sf.OptionError, match="give the file's path"),
    ):
        sf.lasso("y ~ a + b", data=reader)
