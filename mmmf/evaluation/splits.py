"""The ways to divide ratings into a part to learn from and a part to test on."""

from collections.abc import Iterator
from inspect import signature
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mmmf.data import Ratings
from mmmf.data.cells import counted, number, quote
from mmmf.data.ratings import is_dated
from mmmf.data.times import latest_time
from mmmf.errors import InputError, warn

# The published protocol trains on 5,000 of MovieLens 1M's 6,040 users.
TRAINING_USERS = 5000 / 6040
SMALLEST_DATE = 1e6  # smaller times count steps or years, and not seconds since 1970
FOLDS, WINDOWS = 5, 20
MOST_FOLDED, MOST_TESTED = 5, 10  # of each user's later ratings, in the live split
RANDOM_SPLITS = "holdout", "kfold", "weak", "strong"


class Fold(NamedTuple):
    """One division of the ratings into a training part and a test part."""

    train: Ratings
    test: Ratings
    newcomers: Ratings | None = None  # users to fold in after the fit, with the items fixed


def holdout(ratings: Ratings, seed: Any, test_size: float = 0.1) -> Iterator[Fold]:
    """Yield one fold, which tests on a random share of the ratings."""
    yield Fold(*ratings.split(test_size, seed))


def kfold(ratings: Ratings, seed: Any, folds: int = FOLDS) -> Iterator[Fold]:
    """Yield `folds` folds at random, so that each rating is tested in exactly one."""
    if not 2 <= folds <= len(ratings):
        raise InputError(f"`folds=` must be from 2 to the number of ratings, {len(ratings):,}.")
    homes = np.random.default_rng(seed).permutation(len(ratings)) % folds
    for fold in range(folds):
        yield Fold(ratings.take(homes != fold), ratings.take(homes == fold))


def time(ratings: Ratings, seed: Any, test_size: float = 0.1, at: Any = None) -> Iterator[Fold]:
    """Yield one fold, which tests on the latest share of the ratings, or on those from `at` on.

    Ratings with the same time stay together, and those with no time are for training.
    """
    times = _times(ratings, test_size)
    if at is not None:
        latest = times >= _moment(at, times)
    else:
        latest = times > np.nanquantile(times, 1 - test_size)
        latest |= times == np.nanmax(times)
    yield Fold(ratings.take(~latest), ratings.take(latest))


def replay(
    ratings: Ratings, seed: Any, test_size: float = 0.2, at: Any = None, windows: int = WINDOWS
) -> Iterator[Fold]:
    """Yield a fold for each of `windows` equal windows of the latest ratings, in order of time.

    Each fold trains on all the ratings before its window.
    """
    times = _times(ratings, test_size)
    latest = _latest(times, test_size, at)
    if not isinstance(windows, Integral) or not 1 <= windows <= len(latest):
        raise InputError(
            f"A replay cannot cut {counted(len(latest), 'rating')} into {windows} windows: set"
            " `windows=` to a whole number from 1 to the number of ratings to test on."
        )
    if (moments := len(np.unique(times[latest]))) < windows:
        warn(
            f"The {windows} windows span only {counted(moments, 'different time')}, so the order of"
            " the rows decides much of what comes first. Use fewer `windows=`."
        )
    past = np.ones(len(ratings), bool)
    past[latest] = False
    for window in np.array_split(latest, windows):
        yield Fold(ratings.take(past), ratings.take(window))
        past[window] = True


def live(ratings: Ratings, seed: Any, test_size: float = 0.2, at: Any = None) -> Iterator[Fold]:
    """Yield one fold, which tests what users rate next after their newest ratings are folded in.

    Of a user's n later ratings of known items, the first min(n // 2, 5) are folded in and the next
    ten are the test. Ratings of one moment are shuffled, since a file often has them by item.
    """
    ratings = ratings.take(np.random.default_rng(seed).permutation(len(ratings)))
    latest = _latest(_times(ratings, test_size), test_size, at)
    train, later = ratings.take(np.delete(np.arange(len(ratings)), latest)), ratings.take(latest)
    later = later.take(np.isin(later.columns, train.columns))
    counts = np.bincount(later.rows)[later.rows]
    places = pd.Series(later.rows).groupby(later.rows).cumcount().to_numpy()
    places = places - np.minimum(counts // 2, MOST_FOLDED)
    is_test = (counts > 1) & (places >= 0) & (places < MOST_TESTED)
    yield Fold(train, later.take(is_test), later.take(places < 0).compact())


def weak(ratings: Ratings, seed: Any) -> Iterator[Fold]:
    """Yield the fold for weak generalization: test on one held-out rating of each training user.

    The training users are a random 83% of all users, as in the published protocol.
    """
    early, hidden = _all_but_one(ratings, seed)
    yield Fold(ratings.take(early & ~hidden), ratings.take(early & hidden))


def strong(ratings: Ratings, seed: Any) -> Iterator[Fold]:
    """Yield the fold for strong generalization: test on users who were not in the fit.

    Training is as for `weak`. The other users are folded in with all but one of their ratings, and
    tested on that one.
    """
    early, hidden = _all_but_one(ratings, seed)
    newcomers = ratings.take(~early & ~hidden).compact()
    yield Fold(ratings.take(early & ~hidden), ratings.take(~early & hidden), newcomers)


SPLITS: dict[str, Any] = {
    split.__name__: split for split in (holdout, kfold, time, replay, live, weak, strong)
}


def divide(ratings: Ratings, name: str, seed: Any, **settings: Any) -> Iterator[Fold]:
    """Yield the folds of the split called `name`. Settings that are None keep their defaults."""
    if name not in SPLITS:
        raise InputError(f"`split=` must be one of {', '.join(SPLITS)}, not {name!r}.")
    given = {key: value for key, value in settings.items() if value is not None}
    for key in given.keys() - signature(SPLITS[name]).parameters.keys():
        raise InputError(f"`{key}=` means nothing for the {name} split.")
    if {"at", "test_size"} <= given.keys():
        raise InputError("`at=` and `test_size=` both say where the test starts: give only one.")
    for fold in SPLITS[name](ratings, seed, **given):
        if not len(fold.train) or not len(fold.test):
            raise InputError(f"Too few users have two or more ratings for the {name} split.")
        yield fold


def is_later(test: Ratings, train: Ratings | None) -> bool:
    """Return whether most test ratings are at least as late as the last training rating."""
    if train is None or train.times is None or test.times is None or not is_dated(train.times):
        return False
    return bool(np.mean(test.times >= latest_time(train.times)) > 0.5)


def date_of(seconds: float) -> str:
    """Format a time for a message: as a date, or as a plain number if it is too small for one."""
    if abs(seconds) < SMALLEST_DATE:
        return f"{seconds:g}"
    return f"{pd.Timestamp(seconds, unit='s'):%Y-%m-%d}"


def _times(ratings: Ratings, test_size: float) -> np.ndarray:
    """Return the ratings' times. Raise InputError if they cannot be split by time."""
    if ratings.times is None or np.isnan(ratings.times).all():
        raise InputError("A split by time needs dates: name their column with `time=`.")
    if not is_dated(ratings.times):
        raise InputError("A split by time needs different dates, and these are all the same.")
    if not 0 < test_size < 1:
        raise InputError(f"`test_size=` must be a share between 0 and 1, not {test_size}.")
    return ratings.times


def _latest(times: np.ndarray, test_size: float, at: Any) -> np.ndarray:
    """Return the positions of the latest share of the dated ratings, or of those from `at` on.

    They are in order of time, and ratings of one moment keep the order of their rows.
    """
    order = np.argsort(times, kind="stable")[: np.isfinite(times).sum()]
    count = round(test_size * len(order)) if at is None else np.sum(times >= _moment(at, times))
    return order[max(1, len(order) - count) :]


def _moment(at: Any, times: np.ndarray) -> float:
    """Return `at`, an ISO date or a number within the times, in seconds since 1970 (UTC)."""
    first, last = np.nanmin(times), np.nanmax(times)
    if first <= number(str(at)) <= last:
        seconds = number(str(at))
    else:
        moment = pd.to_datetime(str(at).strip(), format="ISO8601", utc=True, errors="coerce")
        if pd.isna(moment):
            raise InputError(f"`at=` takes a date written as in 2017-01-31, not {quote(at)}.")
        seconds = moment.timestamp()
    if not first < seconds <= last:
        raise InputError(
            f"No rating is {'before' if seconds <= first else 'at or after'} {quote(at)}: they run"
            f" from {date_of(first)} to {date_of(last)}, and `at=` must lie between."
        )
    return seconds


def _all_but_one(ratings: Ratings, seed: Any) -> tuple[np.ndarray, np.ndarray]:
    """Choose the training users and the held-out ratings for the weak and strong splits.

    Return two masks over the ratings: those by a training user, and one held-out rating for each
    user who has several.
    """
    rng = np.random.default_rng(seed)
    counts = np.bincount(ratings.rows)
    users = rng.permutation(np.flatnonzero(counts))
    early = np.isin(ratings.rows, users[: min(round(TRAINING_USERS * len(users)), len(users) - 1)])

    several = counts > 1
    chosen = (np.cumsum(counts) - counts)[several] + rng.integers(counts[several])
    hidden = np.zeros(len(ratings), bool)
    hidden[np.argsort(ratings.rows, kind="stable")[chosen]] = True
    return early, hidden
