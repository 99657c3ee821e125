"""Where lists find the ratings and events: in the model itself, or in shards on a cluster."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mmmf.compute.threads import Pool
from mmmf.data import Ratings
from mmmf.data.coding import tally
from mmmf.data.csr import expand_ranges
from mmmf.data.events import Events, among
from mmmf.data.pairs import Cells
from mmmf.lists.history import Interactions, is_pick, likings_of
from mmmf.lists.implicit_als import Implicit, by_item_and_user, fit_implicit
from mmmf.lists.ranking import Ranking
from mmmf.model.fitted import Model

# With more ratings than this, all but the factors and the tastes are learned from a sample.
SAMPLE = 10_000_000
_BLOCK_USERS = 2048
LEARNING = "Learning who picks what"


@dataclass(frozen=True)
class Source:
    """The ratings and events that a model carries. Reading absent ratings raises InputError."""

    model: Model

    @property
    def is_available(self) -> bool:
        """Whether the ratings can be reached."""
        return self.model.ratings is not None

    @property
    def is_dated(self) -> bool:
        """Whether the ratings can be reached, and they or the events have times."""
        tables = self.model.ratings, self.model.events
        return self.is_available and any(t is not None and t.times is not None for t in tables)

    def entries(self, rows: np.ndarray, purpose: str = LEARNING) -> Interactions:
        """Return the entries of the users at these rows, numbered by their positions in `rows`."""
        return entries_of(rows, self._ratings(rows, purpose), self.model.events)

    def sample(self) -> Interactions:
        """Return all the entries or, if there are too many, those of a random sample of users."""
        counts = self.model.user_counts
        is_drawn = np.random.default_rng(0).random(len(counts)) * counts.sum() < SAMPLE
        return self.entries(np.flatnonzero(is_drawn))

    def item_counts(self) -> np.ndarray:
        """Return how many ratings and events each item has."""
        counts, events = self._rating_counts(), self.model.events
        return counts + np.bincount(events.columns, minlength=len(counts)) if events else counts

    def implicit(self, start: Implicit | None, pool: Pool) -> Implicit:
        """Factorize all the entries that are not dislikes."""
        shape = len(self.model.users), len(self.model.items)
        return fit_implicit(by_item_and_user(*self._picks(), shape), pool, start)

    def _picks(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the user and the item of every entry that is not a dislike."""
        model = self.model
        ratings, events = self._ratings(np.arange(len(model.users)), LEARNING), model.events
        kept = is_pick(len(model.scale))[ratings.codes]
        rows, columns = ratings.rows[kept], ratings.columns[kept]
        if events:
            events = events.take(~among(events, Cells(ratings.rows, ratings.columns)))
            rows, columns = np.r_[rows, events.rows], np.r_[columns, events.columns]
        return rows, columns

    def tastes(self, ranking: Ranking, pool: Pool) -> np.ndarray:
        """Return every user's taste."""
        rows = np.arange(len(self.model.users))
        return tastes_of(rows, ranking, self._ratings(rows, LEARNING), self.model.events, pool)

    def _ratings(self, rows: np.ndarray, purpose: str) -> Ratings:
        """Return ratings sorted by user, which include all those of the users at `rows`."""
        return self.model.training(purpose)

    def _rating_counts(self) -> np.ndarray:
        return tally(self.model.training(LEARNING).columns, len(self.model.items))


def tastes_of(
    rows: np.ndarray, ranking: Ranking, ratings: Ratings, events: Events | None, pool: Pool
) -> np.ndarray:
    """Return the tastes of the users at these rows, found a block of users at a time."""
    blocks = np.array_split(rows, 1 + len(rows) // _BLOCK_USERS)

    def of_block(block: np.ndarray) -> np.ndarray:
        return ranking.tastes_of(*ranking.weighed(entries_of(block, ratings, events)))

    return np.vstack(pool.map(of_block, blocks))


def entries_of(rows: np.ndarray, ratings: Ratings, events: Events | None) -> Interactions:
    """Return these users' ratings, and their events of other items. A user at row −1 has none."""

    def cells_of(table: Ratings | Events) -> tuple[Cells, np.ndarray]:
        owners, found = expand_ranges(
            *table.rows.searchsorted(np.array([rows, rows + 1], np.int32))
        )
        times = np.full(len(found), np.nan) if table.times is None else table.times[found]
        return Cells(owners.astype(np.int32), table.columns[found], times), found

    rated, found = cells_of(ratings)
    likings = likings_of(ratings.codes[found], len(ratings.scale))
    assert rated.times is not None
    columns = rated.rows, rated.columns, likings, rated.times
    if not events:
        return Interactions(len(rows), *columns)
    seen = cells_of(events)[0]
    seen = seen.take(~among(seen, rated))
    unrated = seen.rows, seen.columns, np.full(len(seen), np.nan, np.float32), seen.times
    pairs: Any = zip(columns, unrated, strict=True)
    both = [np.concatenate(pair) for pair in pairs]
    return Interactions(len(rows), *both).by_user()
