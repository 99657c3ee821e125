"""Give items that have features and no ratings a place in lists.

Each gets an average of the rated items' factors, weighted by e^(8 × the cosine of their features).
That beat a linear regression, which makes too much of an item that has many features at once.

A few hits would decide a plain average, and everyone would get the items that resemble those hits.
So the factors are first divided by the square root of their lengths, and popularity follows the
square roots of the counts. These counts are of all time, since features say little of this week.

An average item is in nobody's top ten, and what is never shown is never rated. So these items are
all boosted alike, until they hold a small share of the places in a sample of users' lists.
"""

from dataclasses import replace

import numpy as np

from mmmf.data.scale import high_code
from mmmf.lists.neighbours import Neighbours
from mmmf.lists.ranker import Filter, Ranker
from mmmf.lists.ranking import Ranking
from mmmf.lists.sources import Source
from mmmf.lists.top_n import lengths_of
from mmmf.model.axes import select
from mmmf.model.fitted import Model

_SHARPNESS = 8
_MOST_COMPARED, _BLOCK = 20_000, 128
# The unrated items' share of places is their share of the catalogue, up to `_MOST_PLACES`.
_MOST_PLACES, _MOST_BOOST = 0.01, 100
_USERS, _TOP = 400, 10
_BOOSTED = "popularity", "scales", "floors"


def with_unrated_items(ranking: Ranking, model: Model, source: Source) -> Ranking:
    """Extend the ranking to all the model's users and items, some of which may be new to it."""
    ranking = _grown(ranking, len(model.users), len(model.items))
    new = np.flatnonzero(ranking.is_unrated)
    if not len(new) or not len(model.sides[1].described):
        return ranking
    ranking = _averaged(ranking, model, new)
    boosts = np.where(ranking.is_unrated, _boost(ranking, model, source, new), np.float32(1))
    boosted = {name: boosts * getattr(ranking, name) for name in _BOOSTED}
    return replace(ranking, **boosted)


def _grown(ranking: Ranking, n_users: int, n_items: int) -> Ranking:
    """Return the ranking with rows of zeros for the users and items that it lacks."""
    rows, columns = np.arange(n_users), np.arange(n_items)
    rows[len(ranking.tastes) :] = columns[len(ranking.factors) :] = -1
    if rows[-1] >= 0 and columns[-1] >= 0:
        return ranking
    grown, table = select(ranking, users=rows, items=columns), ranking.neighbours
    table = table and Neighbours.of(
        n_items, table.sources, table.columns, table.values, table.people
    )
    return replace(grown, is_unrated=grown.is_unrated | (columns < 0), neighbours=table)


def _averaged(ranking: Ranking, model: Model, new: np.ndarray) -> Ranking:
    """Give each new item factors and a popularity, averaged over rated items with like features."""
    features = model.sides[1].stated(model.items)
    features /= lengths_of(features)[:, None] + 1e-9
    rated = np.flatnonzero(~ranking.is_unrated)
    rated = rated[:: 1 + len(rated) // _MOST_COMPARED]
    lengths = lengths_of(ranking.factors[rated])
    evened = ranking.factors[rated] / np.sqrt(lengths[:, None] + 1e-9)
    values = np.column_stack(
        [evened, np.sqrt(ranking.counts[rated] + 1e-9), ranking.popularity_if_new[rated]]
    )
    compared, averages = features[rated].T, np.empty((len(new), values.shape[1]), np.float32)
    for start in range(0, len(new), _BLOCK):
        weights = np.exp(_SHARPNESS * features[new[start : start + _BLOCK]] @ compared)
        averages[start : start + _BLOCK] = weights @ values / weights.sum(axis=1, keepdims=True)

    arrays = {name: getattr(ranking, name).copy() for name in _BOOSTED}
    for array in arrays.values():
        array[new] = array[rated].mean()
    for name in "popularity", "floors":
        arrays[name][new] *= averages[:, -2] / averages[:, -2].mean()
    Q, if_new = ranking.factors.copy(), ranking.popularity_if_new.copy()
    Q[new], if_new[new] = averages[:, :-2], averages[:, -1]
    Q[new] *= lengths.mean() / (lengths_of(Q[new]).mean() + 1e-9)
    return replace(ranking, factors=Q, popularity_if_new=if_new, **arrays)


def _boost(ranking: Ranking, model: Model, source: Source, new: np.ndarray) -> np.float32:
    """Return the factor on the `new` items' scores that gives them their share of the lists."""
    rows = np.arange(0, len(model.users), 1 + len(model.users) // _USERS, dtype=np.int32)
    everything = Ranker(
        model=model,
        source=source,
        host=model,
        ranking=ranking,
        tastes=ranking.tastes,
        rows=rows,
        n=_TOP,
        high=high_code(model.scale),
    )
    tables = np.zeros((2, len(rows), _TOP))
    rankers = replace(everything, exclude=Filter(new)), replace(everything, candidates=Filter(new))
    for table, ranker in zip(tables, rankers, strict=True):
        lists = ranker.lists(np.arange(len(rows)))[0]
        table[lists.owners, lists.ranks - 1] = lists.scores
    # A user's best new item would take the last place, their second best the last but one, ...
    needed = np.sort(tables[0, :, ::-1] / np.maximum(tables[1], 1e-30), axis=None)
    places = int(min(_MOST_PLACES, len(new) / len(model.items)) * needed.size)
    return np.float32(np.clip(1.001 * needed[places], 1 / _MOST_BOOST, _MOST_BOOST))
