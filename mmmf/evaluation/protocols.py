"""Evaluate a fitted model on test ratings, or fit one on a split and evaluate that."""

import time
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mmmf import progress
from mmmf.data import Ratings
from mmmf.data.events import among
from mmmf.data.pairs import Cells, Pairs
from mmmf.data.times import latest_time
from mmmf.errors import InputError, warn
from mmmf.estimators.corrections import read_random_sample
from mmmf.estimators.events import given_events
from mmmf.estimators.factorization import Factorization
from mmmf.evaluation.contenders import Contender, Ours, kind_of, levels_of
from mmmf.evaluation.measures import Evaluation
from mmmf.evaluation.scoring import combine, high_level, read_test, score
from mmmf.evaluation.splits import FOLDS, RANDOM_SPLITS, WINDOWS, Fold, divide, is_later
from mmmf.io import as_ratings


def evaluate(
    model: Factorization, test: Any, *, high: Any = None, top_10: bool = False
) -> Evaluation:
    """Score a fitted model on test ratings, beside simple baselines.

    Parameters
    ----------
    model
        A fitted `MMMF` or `BayesianMMMF`.
    test
        The test ratings, in any form that `read_ratings` reads.
    high
        The lowest level that counts as liking an item, for ROC AUC and recommendations.
    top_10
        Also score each test user's ten recommendations, which takes longer.

    Returns
    -------
    Evaluation
        The model's measures, and those of simple baselines on the same training ratings.

    Examples
    --------
    >>> train, test = mmmf.datasets.sample().split()
    >>> result = mmmf.evaluate(mmmf.MMMF().fit(train), test)
    >>> result.mae < result.baselines["item median"].mae
    True
    """
    if not isinstance(model, Factorization):
        raise InputError(
            "evaluate takes a fitted MMMF or BayesianMMMF. For any other model, call"
            " cross_evaluate(model, train, test=test), which fits it first."
        )
    ours = Ours(model)
    test = read_test(test, ours.scale).ratings
    return score(
        ours, test, high, top_10, horizon=len(test) if is_later(test, ours.ratings) else None
    )


def cross_evaluate(
    estimator: Any,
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
    estimator
        `MMMF`, `BayesianMMMF`, or your own model. That needs `fit(ratings)`, which is given a
        DataFrame, or scikit-learn's `fit(X, y)`; and `predict(pairs)`, `recommend(users, n)` or
        both. It gets the measures that its methods allow.
    ratings
        The ratings to split, in any form that `read_ratings` reads.
    split
        "holdout" (the default), "kfold", "time", "replay", "live", "weak" or "strong".
    test
        Instead of a split, test on these ratings and train on all of `ratings`.
    test_size
        The share that "holdout" and "time" test on, 0.1 by default; for "replay" and "live", 0.2.
    at
        Instead of a share, the date at which the test of "time", "replay" or "live" starts.
    windows
        The number of windows for "replay", 20 by default. The model is refitted before each.
    folds
        The number of folds for "kfold", 5 by default. Their test ratings are scored together.
    random_state
        The seed of the split.
    high, top_10
        As in `evaluate`. "replay" and "live" always score the lists.
    **fit_options
        Keywords for `fit`. `sample_weight` is for all of `ratings`, and is divided with them. Of
        the `events`, a fit gets none of a test pair, and none that is later than its ratings.

    Returns
    -------
    Evaluation
        The measures of the model and of simple baselines, over all the test ratings.

    Examples
    --------
    >>> result = mmmf.cross_evaluate(mmmf.MMMF(), mmmf.datasets.sample(), split="live")
    >>> result.ndcg_at_10 > result.baselines["item median"].ndcg_at_10
    True
    """
    weights = fit_options.pop("sample_weight", None)
    ratings = as_ratings(ratings, None, levels_of(estimator), weights)
    sample = read_random_sample(fit_options.get("random_sample"), ratings)
    if sample is not None:
        fit_options["random_sample"] = sample
    events = given_events(fit_options.pop("events", None))
    settings = {"test_size": test_size, "folds": folds, "at": at, "windows": windows}
    if test is None:
        split = split or ("replay" if windows is not None else "holdout" if at is None else "time")
        parts = divide(ratings, split, random_state, **settings)
    else:
        for name, value in {"split": split, **settings}.items():
            if value is not None:
                raise InputError(f"With `test=` there is no split: drop `{name}=`.")
        parts = iter([_given_test(ratings, read_test(test, ratings.scale).ratings)])
    top_10 = top_10 or not hasattr(estimator, "predict")
    top_10 = top_10 or (split in ("replay", "live") and not ratings.scale.is_mixed)
    high_level(ratings.scale, high, top_10)  # refused now, not after the fit

    combined, seconds = None, []
    n_fits = (folds or FOLDS) if split == "kfold" else (windows or WINDOWS)
    bar = progress.task(f"Fitting {n_fits} times", n_fits)
    with bar if split in ("kfold", "replay") else nullcontext(lambda: None) as advance:
        for fold in parts:
            if sample is not None:
                _warn_of_shared_pairs(fold.test, sample, "random sample")
            fold = _over_known_items(fold)
            later = split not in RANDOM_SPLITS if split else is_later(fold.test, fold.train)
            if events is not None:
                fit_options["events"] = _training_events(events, fold, later)
            model, took = _fit(estimator, fold, fit_options)
            span = len(ratings) - len(fold.train) if split == "live" else len(fold.test)
            horizon, folded = span if later else None, fold.newcomers
            with progress.task("Scoring"):
                result = score(
                    model, fold.test, high, top_10, horizon=horizon, folded=folded, sample=sample
                )
            combined = combine(combined, result) if combined else result
            seconds.append(took)
            advance()
    assert combined is not None
    return replace(combined, fit_seconds=float(np.mean(seconds)), split=split)


def _over_known_items(fold: Fold) -> Fold:
    """Leave out the newcomers' ratings of items that training lacks: those cannot be folded in."""
    if not (new := fold.newcomers):
        return fold
    is_known = fold.train.compact().items.locate(new.items.index)[new.columns] >= 0
    return fold._replace(newcomers=new.take(is_known).compact())


def _training_events(events: Pairs, fold: Fold, later: bool) -> pd.DataFrame:
    """Return the events that leak nothing: none of a test pair, and none from the future."""
    hidden = among(Cells.of_pairs(events, fold.test, 1), Cells(fold.test.rows, fold.test.columns))
    table = pd.DataFrame({"user": events.users, "item": events.items})
    if events.times is not None:
        table["time"] = pd.to_datetime(events.times, unit="s")
        if later and fold.train.times is not None:
            hidden |= events.times > latest_time(fold.train.times)
    return table[~hidden]


def _fit(estimator: Any, fold: Fold, options: dict[str, Any]) -> tuple[Contender, float]:
    """Fit a copy of the estimator. Return it, and the seconds taken without compiling."""
    from mmmf.compute.compiler import compile_timer

    compiling: list[float] = []
    start = time.perf_counter()
    with compile_timer(compiling.append):
        model = kind_of(estimator).fit(estimator, fold.train, fold.newcomers, options)
    return model, time.perf_counter() - start - sum(compiling)


def _given_test(train: Ratings, test: Ratings) -> Fold:
    """Return a fold with both parts on one scale. Warn if their scales differ or pairs recur."""
    if test.scale != train.scale and not train.scale.is_mixed:
        warn(
            f"The training levels are {train.scale}, but the test's are {test.scale}. The model is"
            " fitted on both together; `levels=` declares the scale."
        )
        levels = np.union1d(train.scale.values, test.scale.values)
        train, test = as_ratings(train, levels=levels), as_ratings(test, levels=levels)
    _warn_of_shared_pairs(test, train, "training ratings")
    return Fold(train, test)


def _warn_of_shared_pairs(test: Ratings, seen: Ratings, name: str) -> None:
    """Warn if any test pair is also in `seen`, which the message calls `name`."""
    if shared := among(Cells.of(test, seen), Cells(seen.rows, seen.columns)).sum():
        warn(
            f"{shared:,} of the {len(test):,} test pairs are also in the {name}, so the errors will"
            " look smaller than they are."
        )
