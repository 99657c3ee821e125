"""Give items that have features and no ratings a place in lists.

Each is taken for an average of the rated items, weighted by e^(8 × the cosine of their features).
That beat a linear regression, which makes too much of an item that has many features at once.

An average item is in nobody's top ten, and what is never shown is never rated. So these items are
all boosted alike, until they hold a small share of the places in a sample of users' lists.
"""

from dataclasses import replace

import numpy as np

from mmmf.data.scale import high_code
from mmmf.lists.implicit import ImplicitFactors
from mmmf.lists.next_items import to_directions
from mmmf.lists.ranker import Filter, Ranker, Rated
from mmmf.lists.sources import Source
from mmmf.lists.top_n import lengths_of
from mmmf.model.arrays import padded
from mmmf.model.fitted import Model

_SHARPNESS = 8
_MOST_NEIGHBOURS, _BLOCK = 20_000, 128
# That share is theirs of the catalogue, up to this. No boost is more than `_MOST_BOOST`.
_MOST_PLACES, _MOST_BOOST = 0.01, 30
_USERS, _TOP = 400, 10


def with_unrated_items(
    recommender: ImplicitFactors, model: Model, source: Source
) -> ImplicitFactors:
    """Extend the recommender to all the model's users and items, some of which may be new to it."""
    if model.timeless or not any(len(side.described) for side in model.sides):
        return recommender
    rated = source.rated if source.is_available else None
    plain = _averaged(recommender, model)
    assert plain.guessed is not None
    model = replace(model, recommender=plain)
    new, now = np.flatnonzero(plain.guessed), plain.next_items
    if not len(new):
        return replace(plain, guessed=None)
    if now is not None:
        boosts = np.where(
            plain.guessed, np.float32(_boost(model, "next", new, rated)), np.float32(1)
        )
        now = replace(now, popularity=boosts * now.popularity, scales=boosts * now.scales)
    return replace(plain, next_items=now, boost=_boost(model, "picks", new, rated))


def _boost(model: Model, by: str, new: np.ndarray, rated: Rated | None) -> float:
    rows = np.arange(0, len(model.users), 1 + len(model.users) // _USERS, dtype=np.int32)
    request = model, model, rows, _TOP, by, high_code(model.scale)
    tables = np.zeros((2, len(rows), _TOP))
    filters = (Filter(), Filter(new)), (Filter(new), Filter())
    for table, (only, never) in zip(tables, filters, strict=True):
        lists = Ranker(*request, only, never, rated).lists(np.arange(len(rows)))
        table[lists.owners, lists.ranks - 1] = lists.scores
    # A user's best new item would take the last place, their second best the last but one, ...
    needed = np.sort(tables[0, :, ::-1] / np.maximum(tables[1], 1e-30), axis=None)
    places = int(min(_MOST_PLACES, len(new) / len(model.items)) * needed.size)
    return float(np.clip(1.001 * needed[places], 1, _MOST_BOOST))


def _averaged(recommender: ImplicitFactors, model: Model) -> ImplicitFactors:
    n_users, n_items = len(model.users), len(model.items)
    Q, offsets = (padded(a, n_items) for a in (recommender.item_factors, recommender.item_offsets))
    unrated = offsets == 0
    if recommender.guessed is not None:
        unrated |= padded(recommender.guessed, n_items)
    rated, new = np.flatnonzero(~unrated), np.flatnonzero(unrated)

    features = model.sides[1].stated(model.items)
    features /= lengths_of(features)[:, None] + 1e-9
    some = rated[:: 1 + len(rated) // _MOST_NEIGHBOURS]
    neighbours, values = features[some].T, np.column_stack([Q[some], offsets[some]])
    for start in range(0, len(new), _BLOCK):
        block = new[start : start + _BLOCK]
        weights = np.exp(_SHARPNESS * features[block] @ neighbours)
        guesses = weights @ values / weights.sum(axis=1, keepdims=True)
        Q[block], offsets[block] = guesses[:, :-1], guesses[:, -1]

    now = recommender.next_items
    if now is not None:
        # Features say little of what is popular this week, so popularity follows the factors.
        sizes = 1 / to_directions(Q, rated)
        popularity, if_new, scales = (
            padded(array, n_items) for array in (now.popularity, now.popularity_if_new, now.scales)
        )
        for array in popularity, if_new:
            array[new] = sizes[new] * (array[rated].sum() / sizes[rated].sum())
        scales[new] = popularity[new] / sizes[new]
        now = replace(now, popularity=popularity, popularity_if_new=if_new, scales=scales)
        now = replace(now, tastes=padded(now.tastes, n_users))
    P = padded(recommender.user_factors, n_users)
    return ImplicitFactors(P, Q, offsets, recommender.regularization, now, unrated)
