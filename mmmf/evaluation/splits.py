"""The ways to divide ratings into a part to learn from and a part to test on."""

from collections.abc import Iterator
from inspect import signature
from typing import Any, NamedTuple

import numpy as np

from mmmf.data import Ratings
from mmmf.errors import InputError

# The published protocol trains on 5,000 of MovieLens 1M's 6,040 users.
TRAINING_USERS = 5000 / 6040


class Fold(NamedTuple):
    train: Ratings
    test: Ratings
    newcomers: Ratings | None = None  # users to fold in after the fit, with the items fixed


def holdout(ratings: Ratings, seed: Any, test_size: float = 0.1) -> Iterator[Fold]:
    """Test on a random share of the ratings."""
    yield Fold(*ratings.split(test_size, seed))


def kfold(ratings: Ratings, seed: Any, folds: int = 5) -> Iterator[Fold]:
    """Test on each rating once, with a model of the other folds."""
    if not 2 <= folds <= len(ratings):
        raise InputError(f"--folds must be from 2 to the number of ratings, {len(ratings):,}.")
    homes = np.random.default_rng(seed).permutation(len(ratings)) % folds
    for fold in range(folds):
        yield Fold(ratings.take(homes != fold), ratings.take(homes == fold))


def time(ratings: Ratings, seed: Any, test_size: float = 0.1) -> Iterator[Fold]:
    """Test on the latest ratings. Those of one moment stay together, and undated ones train."""
    if ratings.times is None or np.isnan(ratings.times).all():
        raise InputError("A split by time needs dates: name their column with --time.")
    if not 0 < test_size < 1:
        raise InputError(f"--test-size must be a share between 0 and 1, not {test_size}.")
    latest = ratings.times > np.nanquantile(ratings.times, 1 - test_size)
    if not latest.any():
        latest = ratings.times == np.nanmax(ratings.times)
    if latest.sum() == np.isfinite(ratings.times).sum():
        raise InputError("A split by time needs different dates, and these are all the same.")
    yield Fold(ratings.take(~latest), ratings.take(latest))


def weak(ratings: Ratings, seed: Any) -> Iterator[Fold]:
    """Train on 83% of the users, and test on one more rating from each of them."""
    early, hidden = _all_but_one(ratings, seed)
    yield Fold(ratings.take(early & ~hidden), ratings.take(early & hidden))


def strong(ratings: Ratings, seed: Any) -> Iterator[Fold]:
    """Train as `weak` does, fold in the other users, and test on one more rating from each."""
    early, hidden = _all_but_one(ratings, seed)
    newcomers = ratings.take(~early & ~hidden).compact()
    yield Fold(ratings.take(early & ~hidden), ratings.take(~early & hidden), newcomers)


SPLITS: dict[str, Any] = {split.__name__: split for split in (holdout, kfold, time, weak, strong)}


def divide(ratings: Ratings, name: str, seed: Any, **settings: Any) -> Iterator[Fold]:
    """The folds of the split called `name`. Settings that are None keep their defaults."""
    if name not in SPLITS:
        raise InputError(f"The split is one of {', '.join(SPLITS)}, not {name!r}.")
    given = {key: value for key, value in settings.items() if value is not None}
    for key in given.keys() - signature(SPLITS[name]).parameters.keys():
        raise InputError(f"--{key.replace('_', '-')} means nothing for the {name} split.")
    for fold in SPLITS[name](ratings, seed, **given):
        if not len(fold.train) or not len(fold.test):
            raise InputError(f"Too few users have two or more ratings for the {name} split.")
        yield fold


def _all_but_one(ratings: Ratings, seed: Any) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the training users' ratings, and of one rating from each user who has several."""
    rng = np.random.default_rng(seed)
    counts = np.bincount(ratings.rows)
    users = rng.permutation(np.flatnonzero(counts))
    early = np.isin(ratings.rows, users[: min(round(TRAINING_USERS * len(users)), len(users) - 1)])

    several = counts > 1
    chosen = (np.cumsum(counts) - counts)[several] + rng.integers(counts[several])
    hidden = np.zeros(len(ratings), bool)
    hidden[np.argsort(ratings.rows, kind="stable")[chosen]] = True
    return early, hidden
