"""Evaluate a fitted model on test ratings, or fit one on a split and evaluate that."""

import time
import warnings
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np

from mmmf import progress
from mmmf.data import Ratings
from mmmf.data.pairs import Cells
from mmmf.data.ratings import pair_keys
from mmmf.errors import InputError, MMMFWarning
from mmmf.estimators.corrections import read_random_sample
from mmmf.estimators.factorization import Factorization
from mmmf.evaluation.measures import Evaluation
from mmmf.evaluation.scoring import combine, high_level, read_test, score
from mmmf.evaluation.splits import FOLDS, RANDOM_SPLITS, WINDOWS, Fold, divide, is_later
from mmmf.io import as_ratings


def evaluate(
    model: Factorization, test: Any, *, high: Any = None, top_10: bool = False
) -> Evaluation:
    """Score a fitted model on `test`, which is anything that `read_ratings` reads.

    Parameters
    ----------
    high
        The lowest level that counts as liking an item, for ROC AUC and recommendations.
    top_10
        Also score each test user's ten recommendations, which takes longer.
    """
    test = read_test(test, model._model.scale).ratings
    return score(model, test, high, top_10, later=is_later(test, model._model.ratings))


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

    Parameters
    ----------
    split
        "holdout" (the default), "kfold", "time", "replay", "weak" or "strong".
    test
        Instead of a split, test on these ratings and train on all of `ratings`.
    test_size
        The share that "holdout" and "time" test on, 0.1 by default; for "replay", 0.2.
    at
        Instead of a share, the date at which the test of "time" or "replay" starts.
    windows
        For "replay", 20 by default. It fits anew before each, and always scores the lists.
    folds
        For "kfold", 5 by default. The folds' test ratings are scored together.
    high, top_10
        As in `evaluate`. Other keywords go to `fit`; `sample_weight` is for all of `ratings`, and
        is divided with them.
    """
    ratings = as_ratings(ratings, None, estimator.levels, fit_options.pop("sample_weight", None))
    sample = read_random_sample(fit_options.get("random_sample"), ratings)
    if sample is not None:
        fit_options["random_sample"] = sample
    settings = {"test_size": test_size, "folds": folds, "at": at, "windows": windows}
    if test is None:
        split = split or ("replay" if windows is not None else "holdout" if at is None else "time")
        parts = divide(ratings, split, random_state, **settings)
    else:
        for name, value in {"split": split, **settings}.items():
            if value is not None:
                raise InputError(f"With `test=` there is no split: drop `{name}=`.")
        parts = iter([_given_test(ratings, read_test(test, ratings.scale).ratings)])
    top_10 = top_10 or (split == "replay" and not ratings.scale.is_mixed)
    high_level(ratings.scale, high, top_10)  # refused now, not after the fit

    combined, seconds = None, []
    n_fits = (folds or FOLDS) if split == "kfold" else (windows or WINDOWS)
    bar = progress.task(f"Fitting {n_fits} times", n_fits)
    with bar if split in ("kfold", "replay") else nullcontext(lambda: None) as advance:
        for fold in parts:
            if sample is not None:
                _warn_of_shared_pairs(fold.test, sample, "random sample")
            model, took = _fit(estimator, fold, fit_options)
            later = split not in RANDOM_SPLITS if split else is_later(fold.test, fold.train)
            with progress.task("Scoring"):
                result = score(model, fold.test, high, top_10, later=later, sample=sample)
            combined = combine(combined, result) if combined else result
            seconds.append(took)
            advance()
    assert combined is not None
    return replace(combined, fit_seconds=float(np.mean(seconds)), split=split)


def _fit(
    estimator: Factorization, fold: Fold, options: dict[str, Any]
) -> tuple[Factorization, float]:
    """A fitted copy, and the seconds that it took apart from compiling and loading kernels."""
    from mmmf.compute.compiler import compile_timer

    compiling: list[float] = []
    start = time.perf_counter()
    with compile_timer(compiling.append):
        model = type(estimator)(**deepcopy(estimator.get_params())).fit(fold.train, **options)
        if new := fold.newcomers:
            usable = new.take(Cells.of(new, model._model).columns >= 0)
            model = model.fold_in(usable.compact()) if usable else model
    return model, time.perf_counter() - start - sum(compiling)


def _given_test(train: Ratings, test: Ratings) -> Fold:
    """Both parts on one scale, with a warning if they do not seem to belong together."""
    if test.scale != train.scale and not train.scale.is_mixed:
        warnings.warn(
            f"The training levels are {train.scale}, but the test's are {test.scale}. The model is"
            " fitted on both together; `levels=` declares the scale.",
            MMMFWarning,
            stacklevel=3,
        )
        levels = np.union1d(train.scale.values, test.scale.values)
        train, test = as_ratings(train, levels=levels), as_ratings(test, levels=levels)
    _warn_of_shared_pairs(test, train, "training ratings")
    return Fold(train, test)


def _warn_of_shared_pairs(test: Ratings, seen: Ratings, name: str) -> None:
    rows = seen.users.locate(test.users.index)[test.rows]
    columns = seen.items.locate(test.items.index)[test.columns]
    keys = pair_keys(rows, columns, seen.shape)[(rows >= 0) & (columns >= 0)]
    if shared := np.isin(pair_keys(seen.rows, seen.columns, seen.shape), keys).sum():
        warnings.warn(
            f"{shared:,} of the {len(test):,} test pairs are also in the {name}, so the errors will"
            " look smaller than they are.",
            MMMFWarning,
            stacklevel=4,
        )
