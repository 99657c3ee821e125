"""The option --cluster, and what fit, evaluate, predict and recommend do with it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mmmf.cli.model_options import ModelOptions
from mmmf.cli.output import checkpoint_beside, note
from mmmf.cli.reading_options import ReadingOptions
from mmmf.cli.testing_options import TestingOptions
from mmmf.errors import InputError
from mmmf.model.signature import is_model_file

if TYPE_CHECKING:
    import pandas as pd

    from mmmf.cluster.sharded import Sharded
    from mmmf.estimators.factorization import Factorization
    from mmmf.evaluation import Evaluation
    from mmmf.model.fitted import Model

Address = Annotated[
    str | None,
    typer.Option(
        "--cluster",
        metavar="ADDRESS|local",
        help="Work on the Dask cluster with this scheduler, or on new processes here.",
    ),
]

# The test ratings are scored in this process, so by default they are no more than this many.
_MOST_TESTED = 10_000_000


def fit_on(
    address: str,
    path: Path,
    output: Path,
    modelling: ModelOptions,
    reading: ReadingOptions,
    recommender: bool,
) -> None:
    """Run `mmmf fit` on a cluster."""
    estimator = _estimator(modelling)
    with (
        checkpoint_beside(output) as checkpoint,
        _sharded(address, modelling.threads, path, reading) as ratings,
    ):
        options = modelling.fit_options(reading, ratings.scale)
        estimator.fit(ratings, checkpoint=checkpoint, **options)
        estimator.save(output, recommender=recommender)
    note(f"Saved the model to {output}, without the ratings: recommend and update take --ratings.")


def evaluate_on(
    address: str,
    path: Path,
    testing: TestingOptions,
    modelling: ModelOptions,
    reading: ReadingOptions,
) -> "Evaluation":
    """Run `mmmf evaluate` on a cluster. The test ratings are scored in this process."""
    from mmmf.data.scale import high_code
    from mmmf.estimators.distributing import ONE_MACHINE, refuse_on_cluster
    from mmmf.evaluation.contenders import Ours
    from mmmf.evaluation.scoring import score

    estimator = _estimator(modelling)
    if testing.split not in (None, "holdout"):
        raise InputError(f"--split {testing.split} {ONE_MACHINE} Use holdout, or --test FILE.")
    refuse_on_cluster(folds=testing.folds, top_10=testing.top_10 or None)
    refuse_on_cluster(at=testing.at, windows=testing.windows)
    if testing.test and (testing.split or testing.test_size is not None):
        raise InputError("With --test there is no split: drop --split and --test-size.")
    with _sharded(address, modelling.threads, path, reading) as train:
        high_code(train.scale, testing.high)  # refused now, not after the fit
        if testing.test:
            test = reading.test_ratings(testing.test, train.scale)
        else:
            train, test = train.split(_test_size(testing.test_size, len(train)), modelling.seed)
            train = train.compact()
        options, start = modelling.fit_options(reading, train.scale), time.perf_counter()
        estimator.fit(train, **options)
        seconds, counts = time.perf_counter() - start, train.item_levels
    result = score(Ours(estimator), test, testing.high, False, counts=counts)
    return replace(result, fit_seconds=seconds, split=None if testing.test else "holdout")


def predict_on(
    address: str, estimator: "Factorization", pairs: Path, reading: ReadingOptions, options: dict
) -> Iterator["pd.DataFrame"]:
    """Yield the table of `mmmf predict` in blocks, computed on a cluster."""
    from mmmf.cluster.sharding import files_at
    from mmmf.cluster.workers import connect
    from mmmf.estimators.batch import predictions

    files = files_at(pairs)
    with connect(address, estimator.n_jobs) as cluster:
        yield from predictions(cluster, estimator, files, reading.keywords, options, note)


def recommend_on(
    address: str,
    estimator: "Factorization",
    training: Path | None,
    reading: ReadingOptions,
    options: dict,
) -> Iterator["pd.DataFrame"]:
    """Yield every user's list in blocks, computed on a cluster.

    `options` are keywords of `estimator.recommend`.
    """
    from mmmf.cluster.sharded_recommender import ShardedSource
    from mmmf.cluster.workers import connect
    from mmmf.estimators.batch import recommendations
    from mmmf.estimators.loading import warn_of_lacking
    from mmmf.estimators.state import model_of, with_model

    if training is None:
        estimator.recommend([], **options)  # checks the options, and fits the recommender once
        with connect(address, estimator.n_jobs) as cluster:
            yield from recommendations(cluster, estimator, None, options)
        return
    model = model_of(estimator)
    with _sharded(address, estimator.n_jobs, training, reading, model) as ratings:
        warn_of_lacking(model, ratings.user_counts)
        estimator = with_model(estimator, model, ShardedSource(model, ratings))
        estimator.recommend([], **options)
        yield from recommendations(ratings.cluster, estimator, ratings, options)


def _estimator(modelling: ModelOptions) -> "Factorization":
    """Return the estimator. Raise InputError, before any cluster starts, if it cannot use one."""
    estimator = modelling.estimator()
    estimator._check_for_cluster()
    return estimator


@contextmanager
def _sharded(
    address: str,
    threads: int | None,
    path: Path,
    reading: ReadingOptions,
    model: "Model | None" = None,
) -> Iterator["Sharded"]:
    """Connect to the cluster, and read the ratings at `path` into shards on it."""
    from mmmf.cluster.sharding import files_at, read_shards
    from mmmf.cluster.workers import connect

    if is_model_file(path):
        raise InputError(f"{path} is a saved model, and --cluster needs ratings here.")
    files = files_at(path)
    with connect(address, threads) as cluster:
        ratings = read_shards(cluster, files, reading.keywords, model)
        note(f"{path}: {ratings.summary()}")
        yield ratings


def _test_size(given: float | None, n_ratings: int) -> float:
    """Return the given test size, or else a tenth of the ratings, up to `_MOST_TESTED`."""
    if given is not None:
        return given
    if n_ratings / 10 <= _MOST_TESTED:
        return 0.1
    note(f"Testing on {_MOST_TESTED:,} ratings, not on a tenth: --test-size asks for more.")
    return _MOST_TESTED
