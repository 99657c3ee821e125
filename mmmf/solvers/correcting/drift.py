"""Learn how later ratings differ from what a fit expects, from the training ratings' history.

Time is measured as the share of all ratings given so far (a *moment*, from 0 to 1), so that the
unit suits any data.
"""

from dataclasses import replace

import numpy as np

from mmmf.data import Ratings
from mmmf.data.pairs import Cells
from mmmf.data.times import latest_time
from mmmf.data.weights import capped_weights
from mmmf.model.corrections import Drift, Tilt, return_features
from mmmf.model.fitted import Model
from mmmf.solvers.correcting.tilting import fit_tilt, positions_of

# The model is assumed to be used this far ahead. Its use is replayed from each of these moments.
_HORIZON = 0.1
_CUTS = 0.6, 0.7, 0.8, 0.9
# A rating of this age has half the weight of the latest one.
_HALF_LIFE = 1.0
# More ratings than this add nothing, so larger data is sampled by user.
_ENOUGH = 100_000
_FEWEST_USERS = 500
_FEWEST_RATINGS = 1000
# The replayed biases of users and of items are shrunk as if by so many more ratings.
_SHRINKAGE = 3.0, 5.0
_TREND_HALF_LIFE, _TREND_SHRINKAGE = 0.3, 60.0


def fit_drift(model: Model) -> Drift | None:
    """Return the correction for times after the model's ratings, or None without enough dates."""
    ratings = model.ratings
    if ratings is None or ratings.times is None or model.scale.is_mixed:
        return None
    (n_users, n_items), K = ratings.shape, len(model.scale)
    stride = max(1, min(len(ratings) // _ENOUGH, n_users // _FEWEST_USERS))
    times = ratings.times
    sampled = (np.arange(n_users) % stride == 0)[ratings.rows] & np.isfinite(times)
    sample, history = ratings.take(sampled), np.sort(times[sampled])
    if len(history) < _FEWEST_RATINGS or history[0] == history[-1]:
        return None
    end, positions = latest_time(times), positions_of(model.scale)
    moments = np.searchsorted(history, times[sampled]) / len(history)
    weights = 0.5 ** ((1 - moments) / _HALF_LIFE)
    if sample.weights is not None:
        weights *= (given := capped_weights(sample.weights)) / given.mean()

    def newcomers(
        everyone: np.ndarray, in_sample: np.ndarray, size: int, since: float
    ) -> np.ndarray:
        """Return each rating's weight, times the chance that its user or item was still new.

        `everyone` and `in_sample` hold the user (or item) of all ratings and of the sampled ones.
        """
        firsts = np.full(size, np.inf)
        np.fmin.at(firsts, everyone, times)
        ages = moments - (np.searchsorted(history, firsts) / len(history))[in_sample]
        return weights * np.maximum(1 - ages / _HORIZON, 0) * (moments >= since)

    def tilt(cells: Cells, cases: np.ndarray, shares: np.ndarray) -> tuple[Tilt, np.ndarray]:
        """Fit a tilt to these cells. Return it, and each cell's mean position after tilting."""
        keys = cases.astype(np.int64) * K + sample.codes
        counts = np.bincount(keys, shares, len(cells.rows) * K).reshape(-1, K)
        chances = cells.map(model.likelihood, 1).astype(float)
        features = chances @ positions[:, None]
        fitted = fit_tilt(chances, counts, features, positions)
        return fitted, fitted(chances, features) @ positions

    users, items = np.arange(0, n_users, stride), np.arange(n_items)
    by_new_users = newcomers(ratings.rows, sample.rows, n_users, 0)
    # At the start every item is new, although it is not new to the world.
    of_new_items = newcomers(ratings.columns, sample.columns, n_items, _HORIZON)
    sample, values = replace(sample, rows=sample.rows // stride), positions[sample.codes]
    new_user, expected = tilt(
        Cells(np.full(n_items, -1), items, np.full(n_items, end)), sample.columns, by_new_users
    )
    new_item, _ = tilt(Cells(users, np.full(len(users), -1)), sample.rows, of_new_items)
    errors = values - expected[sample.columns]
    return Drift(
        end=end,
        new_user=replace(new_user, slopes=np.append(new_user.slopes, 1 / (errors.var() + 1e-3))),
        new_item=new_item,
        known_item=Tilt(positions, np.zeros(K), _return_slopes(sample, values, moments)),
        trends=_trends(sample, errors, moments),
    )


def _trends(ratings: Ratings, errors: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """Return each item's recent mean error, net of its raters' biases, and 0 for a new item."""
    rows, columns, size = ratings.rows, ratings.columns, len(ratings.items) + 1
    errors = errors - (np.bincount(rows, errors) / (np.bincount(rows) + _SHRINKAGE[0]))[rows]
    weights = 0.5 ** ((1 - moments) / _TREND_HALF_LIFE)
    totals, counts = (np.bincount(columns, each, size) for each in (weights * errors, weights))
    return (totals / (counts + _TREND_SHRINKAGE)).astype(np.float32)


def _return_slopes(ratings: Ratings, values: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """Return the tilt's slopes for returning users, by regressing the errors of `_replay`.

    A user's errors go together, so the standard errors are clustered by user. A slope within two of
    them is dropped, and a larger one is shrunk.
    """
    replays = [_replay(ratings, values, moments, cut) for cut in _CUTS]
    rows, counts, errors = map(np.concatenate, zip(*replays, strict=True))
    features = return_features(counts)
    inverse = np.linalg.inv(features.T @ features + 10 * np.eye(2))
    slopes = inverse @ features.T @ errors
    residuals = errors - features @ slopes
    by_user = inverse @ [np.bincount(rows, feature * residuals) for feature in features.T]
    squared_margin = 4 * np.square(by_user).sum(axis=1)
    if len(np.unique(rows)) < 30 or not residuals.any():
        return np.zeros(2)
    # A tilt moves the mean by its slope times the variance.
    return slopes * np.maximum(1 - squared_margin / (slopes**2 + 1e-12), 0) / residuals.var()


def _replay(
    ratings: Ratings, values: np.ndarray, moments: np.ndarray, cut: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Fit user and item biases to the ratings before `cut`, and test them on the next ones.

    For each test rating of a known user and item, return the user, that user's number of earlier
    ratings, and the error. As in the real models, a bias is shrunk toward a line in the log count.
    """
    early = (moments < cut) | (moments == 0)
    sides = ratings.rows, ratings.columns
    earlier, centred = [side[early] for side in sides], values - values[early].mean()
    counts = [np.bincount(o, minlength=s.max() + 1) for o, s in zip(earlier, sides, strict=True)]
    biases, given = [np.zeros(len(count)) for count in counts], centred[early]
    for side in 1, 0, 1, 0, 1, 0:
        count, shrinkage = counts[side], _SHRINKAGE[side]
        totals = np.bincount(earlier[side], given - biases[1 - side][earlier[1 - side]], len(count))
        line = np.column_stack([np.ones(len(count)), np.log(np.maximum(count, 1))])
        weighted = line.T / (count + shrinkage)
        trend = np.linalg.solve(weighted * count @ line + 1e-3 * np.eye(2), weighted @ totals)
        biases[side] = (totals + shrinkage * line @ trend) / (count + shrinkage)
    later = np.flatnonzero(~early & (moments < cut + _HORIZON))
    later = later[(counts[0][sides[0][later]] > 0) & (counts[1][sides[1][later]] > 0)]
    rows, columns = sides[0][later], sides[1][later]
    return rows, counts[0][rows], centred[later] - biases[0][rows] - biases[1][columns]
