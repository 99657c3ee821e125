"""What is learned for lists, and the affinity of a user for an item that follows from it.

    affinity = max(popularity + scale × taste · factors, floor) + lift

A user's taste is a weighted sum of the factors of the items in their history, in which dislikes
count against. The lift is a weighted sum of those items' rows in a table of neighbours. A user with
no history gets `popularity_if_new`. docs/recommending.md explains each part.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Literal, Self

import numpy as np

from mmmf.data.csr import grouping
from mmmf.lists.history import N_HISTORY_FEATURES, History, Interactions
from mmmf.lists.implicit_als import WIDTH, weighted_sums
from mmmf.lists.neighbours import Neighbours
from mmmf.lists.top_n import ItemIndex
from mmmf.model.axes import Axes, Where
from mmmf.model.fitted import Model, Recommender

# At full novelty, a score is divided by (its item's count / the median count) to this power. Items
# below the median gain nothing more, or everyone would get the same few rarest ones.
_NOVELTY_POWER = 0.5
# Popularity and taste then also lose this share of their weight, as lifts differ more by user.
_NOVELTY_FADE = 0.9
_KEPT_INDEXES = 8
# An entry gives less lift as part of a history than alone, especially where only the latest entries
# count. `item_vectors` include this share of the lift, which gave lists nearest to the exact ones.
_DATED_LIFT_SHARE, _UNDATED_LIFT_SHARE = 0.25, 0.5
# A forgotten user's links cannot be identified, so only links from this many people are kept.
_CROWD = 5


@dataclass(frozen=True, eq=False)
class Ranking:
    """The ranking for one value of `by=`."""

    tastes: Annotated[np.ndarray, Axes(f"users {WIDTH}")]
    factors: Annotated[np.ndarray, Axes(f"items {WIDTH}")]
    gram: Annotated[np.ndarray, Axes(f"{WIDTH} {WIDTH}")]  # Q'Q + λI, where Q is the factors
    popularity: Annotated[np.ndarray, Axes("items")]
    popularity_if_new: Annotated[np.ndarray, Axes("items")]
    scales: Annotated[np.ndarray, Axes("items")]
    floors: Annotated[np.ndarray, Axes("items")]
    counts: Annotated[np.ndarray, Axes("items")]  # of people who picked it, and did not dislike it
    is_unrated: Annotated[np.ndarray, Axes("items", np.bool_)]
    now: float | None = None  # the hour after the last entry; None if the ranking ignores times
    # A ranking from a file of release 1.0 or 1.1 has neither of the next two.
    neighbours: Neighbours | None = None
    coefficients: Annotated[np.ndarray | None, Axes(f"2 {N_HISTORY_FEATURES}")] = None
    # Such a ranking by "next" has the weights of its two half-lives: see earlier.py.
    half_life_weights: Annotated[np.ndarray | None, Axes("2", np.float64)] = None

    @property
    def is_earlier(self) -> bool:
        """Whether the ranking comes from a file of release 1.0 or 1.1."""
        return self.coefficients is None

    @cached_property
    def inverse_gram(self) -> np.ndarray:
        return np.linalg.inv(self.gram)

    def weighed(self, entries: Interactions) -> tuple[History, np.ndarray]:
        """Return these users' history, and its entries' weights in taste and toward neighbours."""
        assert self.coefficients is not None
        history = History.of(entries, self.counts, self.now)
        return history, history.weights(self.coefficients)

    def tastes_of(self, history: History, weights: np.ndarray) -> np.ndarray:
        """Return each user's taste vector, given the two results of `weighed`."""
        sums = weighted_sums(history.starts, history.entries.columns, weights[0], self.factors)
        return sums @ self.inverse_gram

    @cached_property
    def item_vectors(self) -> np.ndarray:
        """Vectors whose product with a taste is its part of the affinity, and roughly the lift too.

        They serve where there is no history to take the lift from. They project each item's
        column of the neighbours on the factors, so they keep its broad kind and lose the rest.
        """
        scaled, table = self.factors * self.scales[:, None], self.neighbours
        if table is None or self.coefficients is None:
            return scaled
        everything = np.arange(len(self.factors), dtype=np.int32)
        likes, times = np.ones(len(everything), np.float32), np.full(len(everything), np.nan)
        alone = Interactions(len(everything), everything, everything, likes, times)
        in_taste, in_lift = self.weighed(alone)[1]
        starts, grouped = grouping(table.columns, len(everything))
        sources = grouped(table.sources)
        share = _UNDATED_LIFT_SHARE if self.now is None else _DATED_LIFT_SHARE
        values = grouped(table.values) * (share * in_lift / in_taste)[sources]
        return scaled + weighted_sums(starts, sources, values, self.factors)

    def discounts(self, columns: np.ndarray | slice, novelty: float) -> np.ndarray:
        """Return the factor by which `novelty=` multiplies the score of each of these items."""
        return np.maximum(self.counts[columns] / self._median_count, 1) ** (
            -_NOVELTY_POWER * novelty
        )

    def index(self, of: Literal["new", "known", "tastes alone"], novelty: float = 0) -> ItemIndex:
        """Return the index of affinities, discounted for `novelty` and without the users' lifts.

        For known users whose history is not at hand, `item_vectors` stand in for the lifts.
        """
        if (index := self._indexes.get((of, novelty))) is not None:
            return index
        discounts = self.discounts(slice(None), novelty) * np.float32(1 - _NOVELTY_FADE * novelty)
        offsets, floors = discounts * self.popularity, discounts * self.floors
        if of == "new":
            nobody = np.empty((1, 0), np.float32)
            index = ItemIndex(self.factors[:, :0], discounts * self.popularity_if_new, nobody)
        elif of == "known":
            index = ItemIndex(self.factors, offsets, self.tastes, floors, discounts * self.scales)
        else:
            index = ItemIndex(self.item_vectors, offsets, self.tastes, floors, discounts)
        if len(self._indexes) >= _KEPT_INDEXES:
            self._indexes.clear()
        return self._indexes.setdefault((of, novelty), index)

    @cached_property
    def _median_count(self) -> float:
        return max(float(np.median(self.counts)), 1)

    @cached_property
    def _indexes(self) -> dict[tuple[str, float], ItemIndex]:
        return {}

    def check_values(self) -> None:
        if self.neighbours is not None and len(self.neighbours.starts) != len(self.factors) + 1:
            raise ValueError("its table of neighbours does not match its items")
        if (self.neighbours is None) != self.is_earlier or self.counts.min() < 0:
            raise ValueError("a ranking is incomplete")


@dataclass(frozen=True, eq=False)
class Rankings(Recommender):
    """The rankings that a model has learned so far, named by their `by=`."""

    next: Annotated[Ranking | None, Where()] = None
    picks: Annotated[Ranking | None, Where()] = None

    @property
    def learned(self) -> dict[str, Ranking]:
        return {by: ranking for by, ranking in vars(self).items() if ranking is not None}

    def scrubbed(self, item_stays: np.ndarray, have_people_left: bool) -> Self:
        least_people = _CROWD if have_people_left else 0
        changed = {
            by: replace(ranking, neighbours=ranking.neighbours.among(item_stays, least_people))
            for by, ranking in self.learned.items()
            if ranking.neighbours is not None
        }
        return replace(self, **changed)


def rankings_of(model: Model) -> Rankings:
    """Return the rankings that a model has learned, which may be none."""
    return model.recommender if isinstance(model.recommender, Rankings) else Rankings()
