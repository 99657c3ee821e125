"""The orders in which items can be listed: one entry of `ORDERS` for each value of `by=`."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from mmmf.errors import InputError
from mmmf.lists.implicit import ImplicitFactors, implicit_of
from mmmf.lists.sources import Source
from mmmf.lists.top_n import ItemIndex
from mmmf.model.fitted import Factors, Model


class Order(NamedTuple):
    """What one way of ranking items needs, and how it scores them."""

    # Whether a model has all that this order needs.
    is_learned: Callable[[Model], bool]
    # Given a model, its host and some rows: the index of the items and those users' vectors. The
    # host has the same items, and keeps their index from one request to the next.
    search: Callable[[Model, Model, np.ndarray], tuple[ItemIndex, np.ndarray]]
    # Given a model, its ratings and a number of threads: its recommender, with what it lacked.
    fit: Callable[[Model, Source, int | None], ImplicitFactors] | None = None
    # Given folded-in users, their host's recommender and threads: those users' recommender.
    fold_in: Callable[[Model, ImplicitFactors, int | None], ImplicitFactors] | None = None


def default_order(model: Model, source: Source) -> str:
    """Name the order that serves when none is asked for: "next" where the ratings have times."""
    return "next" if (_has_next(model) or source.is_dated) and not model.timeless else "picks"


def of_users(array: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return these users' rows of an array. A new user, at row -1, gets the average row."""
    taken = array[rows]
    if np.count_nonzero(rows < 0):
        taken[rows < 0] = array.mean(axis=0)
    return taken


def _fit_picks(model: Model, source: Source, n_jobs: int | None) -> ImplicitFactors:
    return source.implicit_factors(n_jobs) if model.recommender is None else implicit_of(model)


def _fold_into_picks(folded: Model, host: ImplicitFactors, n_jobs: int | None) -> ImplicitFactors:
    from mmmf.lists.implicit_als import fold_in_implicit

    return replace(fold_in_implicit(host, folded.by_user, n_jobs), next_items=None)


def _search_picks(model: Model, host: Model, rows: np.ndarray) -> tuple[ItemIndex, np.ndarray]:
    return implicit_of(host).index, of_users(implicit_of(model).user_factors, rows)


def _has_next(model: Model) -> bool:
    return model.recommender is not None and implicit_of(model).next_items is not None


def _fit_next(model: Model, source: Source, n_jobs: int | None) -> ImplicitFactors:
    if source.is_available and not source.is_dated:
        raise InputError('`by="next"` needs ratings with times, and these have none.')
    implicit = _fit_picks(model, source, n_jobs)
    return replace(implicit, next_items=source.next_items(implicit, n_jobs))


def _fold_into_next(folded: Model, host: ImplicitFactors, n_jobs: int | None) -> ImplicitFactors:
    from mmmf.lists.next_fit import tastes

    assert host.next_items is not None
    found = tastes(folded.training("This"), host, host.next_items.weights.taste)
    next_items = replace(host.next_items, tastes=found)
    return replace(_fold_into_picks(folded, host, n_jobs), next_items=next_items)


def _search_next(model: Model, host: Model, rows: np.ndarray) -> tuple[ItemIndex, np.ndarray]:
    """The users are all known or all new, since each group has its own index."""
    for_known, for_new = implicit_of(host).next_indexes
    if len(rows) and rows[0] < 0:
        return for_new, np.empty((len(rows), 0), np.float32)
    next_items = implicit_of(model).next_items
    assert next_items is not None
    return for_known, next_items.tastes[rows]


_RATING_INDEXES: WeakKeyDictionary[Factors, ItemIndex] = WeakKeyDictionary()


def _search_ratings(model: Model, host: Model, rows: np.ndarray) -> tuple[ItemIndex, np.ndarray]:
    factors = host.factors
    index = ItemIndex(factors.item_factors, factors.item_offsets, factors.user_factors)
    return _RATING_INDEXES.setdefault(factors, index), of_users(model.factors.user_factors, rows)


ORDERS = {
    "next": Order(_has_next, _search_next, _fit_next, _fold_into_next),
    "picks": Order(
        lambda model: model.recommender is not None, _search_picks, _fit_picks, _fold_into_picks
    ),
    "rating": Order(lambda model: True, _search_ratings),
}
