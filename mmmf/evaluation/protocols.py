"""Evaluate a fitted model on test ratings, or fit one on a split and evaluate that."""

import time
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from mmmf import progress
from mmmf.data import Ratings
from mmmf.errors import InputError, MMMFWarning
from mmmf.estimators.factorization import Factorization
from mmmf.evaluation.measures import Evaluation
from mmmf.evaluation.scoring import pool, read_test, score
from mmmf.evaluation.splits import Fold, divide
from mmmf.io import as_ratings
from mmmf.model.prediction import Cells
from mmmf.model.recommendation import high_code


def evaluate(
    model: Factorization, test: Any, *, high: Any = None, top_10: bool = False
) -> Evaluation:
    """Score a fitted model on `test`, which is anything that `read_ratings` reads.

    high: the lowest level that counts as liking an item, for ROC AUC and recommendations.
    top_10: also score each test user's ten recommendations, which takes longer.
    """
    return score(model, read_test(test, model._model.scale).ratings, high, top_10)


def cross_evaluate(
    estimator: Factorization,
    ratings: Any,
    *,
    split: str | None = None,
    test: Any = None,
    test_size: float | None = None,
    folds: int | None = None,
    at: Any = None,
    windows: int | None = None,
    random_state: int = 0,
    high: Any = None,
    top_10: bool = False,
    **fit_options: Any,
) -> Evaluation:
    """Fit a copy of `estimator` to part of the ratings, and score it on the rest.

    split: "holdout" (the default), "kfold", "time", "replay", "weak" or "strong".
    test: instead of a split, test on these ratings and train on all of `ratings`.
    test_size: the share that "holdout" and "time" test on, 0.1 by default; for "replay", 0.2.
    at: instead of a share, the date at which the test of "time" or "replay" starts.
    windows: for "replay", 20 by default. It fits anew before each, and always scores the lists.
    folds: for "kfold", 5 by default. The folds' test ratings are scored together.
    high, top_10: as in `evaluate`. Other keywords go to `fit`.
    """
    ratings = as_ratings(ratings, levels=estimator.levels)
    settings = {"test_size": test_size, "folds": folds, "at": at, "windows": windows}
    if test is None:
        split = split or ("replay" if windows is not None else "holdout" if at is None else "time")
        parts = divide(ratings, split, random_state, **settings)
    else:
        for name, value in {"split": split, **settings}.items():
            if value is not None:
                raise InputError(f"With `test=` there is no split: drop `{name}=`.")
        parts = iter([_given_test(ratings, read_test(test, ratings.scale).ratings)])
    top_10 = top_10 or split == "replay"
    high_code(ratings.scale, high)  # refused now, not after the fit

    pooled, seconds = None, []
    for fold in parts:
        start = time.perf_counter()
        model = _fit(estimator, fold, fit_options)
        seconds.append(time.perf_counter() - start)
        with progress.task("Scoring"):
            result = score(model, fold.test, high, top_10)
        pooled = pool(pooled, result) if pooled else result
    assert pooled is not None
    return replace(pooled, fit_seconds=float(np.mean(seconds)))


def _fit(estimator: Factorization, fold: Fold, options: dict[str, Any]) -> Factorization:
    model = clone(estimator).fit(fold.train, **options)
    if not fold.newcomers:
        return model
    usable = fold.newcomers.take(Cells.of(fold.newcomers, model._model).columns >= 0)
    return model.fold_in(usable.compact()) if usable else model


def _given_test(train: Ratings, test: Ratings) -> Fold:
    """Both parts on one scale, with a warning if they do not seem to belong together."""
    if test.scale != train.scale:
        warnings.warn(
            f"The training levels are {train.scale}, but the test's are {test.scale}. The model is"
            " fitted on both together; `levels=` declares the scale.",
            MMMFWarning,
            stacklevel=3,
        )
        levels = np.union1d(train.scale.values, test.scale.values)
        train, test = as_ratings(train, levels=levels), as_ratings(test, levels=levels)
    if shared := len(train) + len(test) - len(train.merge(test)):
        warnings.warn(
            f"{shared:,} of the {len(test):,} test pairs are also in the training ratings, so the"
            " errors will look smaller than they are.",
            MMMFWarning,
            stacklevel=3,
        )
    return Fold(train, test)
