"""Panels, and their fits in exact arithmetic on explicit dummies."""

from fractions import Fraction

import numpy as np
import pandas as pd
from exact import root, solve


def workers(rng, rows, sizes=(12, 5, 3)):
    frame = pd.DataFrame(
        {n: rng.integers(size, size=rows) for n, size in zip("fgh", sizes, strict=True)}
    )
    for name in ("z1", "z2", "z3", "a", "b", "u"):
        frame[name] = rng.normal(size=rows) + np.sin(frame.f) + np.cos(frame.g)
    frame["e"] = frame.z1 + frame.z2 - frame.a + frame.u + rng.normal(size=rows)
    frame["y"] = frame.a - 2 * frame.b + frame.e + frame.u * (1 + frame.a**2) + frame.h
    frame["w"], frame["c"] = rng.uniform(0.2, 5, rows), rng.integers(7, size=rows)
    return frame


def without_singletons(frame, factors):
    while factors:
        sizes = [frame.groupby(f.split(":")).transform("size") for f in factors]
        if (is_kept := np.min(sizes, axis=0) > 1).all():
            break
        frame = frame[is_kept]
    return frame


def rationals(values):
    return np.array([Fraction(v) for v in np.asarray(values).tolist()])


class Span:
    """Gram and Schmidt's orthogonal basis of some columns, under weights."""

    def __init__(self, columns, weights):
        self.weights, self.basis = weights, []
        for column in columns:
            if (left := self.left_of(column)).any():
                self.basis.append((left, left * weights / (left * weights).dot(left)))

    def left_of(self, column):
        for direction, dual in self.basis:
            column = column - direction * dual.dot(column)
        return column


class ExactPanel:
    """`x` names the terms, the endogenous first. Without factors, the intercept is one of them."""

    def __init__(self, frame, x, factors, weights=None, endogenous=0, instruments=(), y="y"):
        self.frame = frame = without_singletons(frame, factors).assign(intercept=1)
        self.n, self.factors = len(frame), factors
        self.w = w = rationals(frame[weights or "intercept"])
        self.codes = [frame.groupby(f.split(":")).ngroup().to_numpy() for f in factors]
        dummies = [rationals(1 * (own == level)) for own in self.codes for level in set(own)]
        effects = Span(dummies, w)
        terms, z, (target,) = (
            [effects.left_of(rationals(frame[name])) for name in names]
            for names in (x, instruments, [y])
        )
        first = Span([*terms[endogenous:], *z], w)
        fitted = [term - first.left_of(term) for term in terms[:endogenous]]
        self.x = np.array([*fitted, *terms[endogenous:]])
        self.bread = np.array(solve((self.x * w).dot(self.x.T), np.eye(len(x), dtype=int).tolist()))
        self.params = self.bread.dot((self.x * w).dot(target))
        self.residuals = target - self.params.dot(np.array(terms))
        self.rss, self.within = (w * self.residuals).dot(self.residuals), (w * target).dot(target)
        centred = Span([rationals(frame.intercept)], w).left_of(rationals(frame[y]))
        self.total = (w * centred).dot(centred)
        self.df_resid = self.n - len(x) - len(effects.basis)
        explained = self.residuals - first.left_of(self.residuals)
        self.sargan = self.n * (w * explained).dot(explained) / (self.rss or 1)

    def covariance(self, vcov=None, cluster=None, df_resid=None):
        df, scores = df_resid or self.df_resid, self.x * self.w * self.residuals
        if cluster:
            ids = self.frame[cluster].to_numpy()
            scores = np.array([scores[:, ids == key].sum(axis=1) for key in set(ids)]).T
            loose = [own for own in self.codes if len({*zip(own, ids, strict=True)}) > len({*own})]
            df = self.n - len(self.x) - bool(self.codes) - sum(len({*own}) - 1 for own in loose)
            factor = Fraction(len(set(ids)), len(set(ids)) - 1) * Fraction(self.n - 1, df)
        elif vcov:
            factor = Fraction(self.n, df) if vcov == "HC1" else 1
        else:
            return self.bread * self.rss / df
        return self.bread.dot(scores.dot(scores.T)).dot(self.bread) * factor

    def stderr(self, **options):
        return [root(variance) for variance in self.covariance(**options).diagonal()]

    def wald(self, places, **options):
        values, covariance = self.params[places], self.covariance(**options)[np.ix_(places, places)]
        return values.dot(np.array(solve(covariance, values[:, None]))[:, 0]) / len(places)
