"""A table of ratings, arranged for the sampler of scores.

A rating's *position* is where it stands on its item's scale, from 0 at the lowest level to 1 at the
highest, or the other way round for a reversed question. Items on the same scale are of one *kind*.
Only the levels that occur count. The *edges* are their bounds, listed kind after kind.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from mmmf.compute.simd import LANES
from mmmf.data import Ratings
from mmmf.data.csr import CSR, group
from mmmf.data.ratings import pair_keys
from mmmf.data.shares import histograms
from mmmf.model.normal import FAR
from mmmf.model.posterior_thresholds import centres_of, summed
from mmmf.solvers.gibbs.user_thresholds import BORROWED, gaps_for_shares

# A scale from 0 to 10 has this many levels. On a longer one, neighbouring levels are pooled.
_MOST_LEVELS = 11
# A careless rater's shares of the levels are Dirichlet about everyone's, with one of these
# concentrations: they stick to one level, or answer at random.
_CONCENTRATIONS = 0.2, 8.0


class Edges(NamedTuple):
    """The bounds of the levels. A rater's are `ends + stretches @ weights`."""

    ends: np.ndarray  # ∓FAR below and above each kind's levels, and otherwise 0
    weights: np.ndarray  # stretches × edges
    kinds: np.ndarray
    positions: np.ndarray  # of the level above each edge


class Panel(NamedTuple):
    """Who gave which level to which item, and what can be counted before sampling."""

    by_rater: CSR  # a rating's code is the edge below its level
    item_kinds: np.ndarray
    edges: Edges
    stretched: np.ndarray  # edges × stretches: whether the stretch widens the level above
    habits: np.ndarray  # the chance of each rating as a lapse; then padding
    evidence: np.ndarray  # each rater's log-likelihood if they ignored the items altogether

    @classmethod
    def of(cls, ratings: Ratings, is_reversed: np.ndarray) -> "Panel":
        """Arrange the ratings, whatever their order. Every rater and item must have a rating."""
        ratings = ratings.take(np.argsort(pair_keys(ratings.rows, ratings.columns, ratings.shape)))
        item_kinds = pd.factorize(ratings.scale.kinds_of(ratings.items)[:-1])[0]
        kinds, given = item_kinds[ratings.columns], positions_of(ratings)
        turned = np.where(is_reversed[ratings.columns], 1 - given, given)
        levels, table = _levels(kinds, turned)
        codes = (levels + kinds).astype(np.uint32)
        by_rater = group(ratings.rows, ratings.columns, codes, len(ratings.users))
        habits = _habits(ratings.rows, *_levels(kinds, given))
        return cls(by_rater, item_kinds, *_edges(table), *habits)

    def by_rater_sums(self, values: np.ndarray) -> np.ndarray:
        """Return each rater's sum of `values`, which has an element for each rating."""
        return np.add.reduceat(values, self.by_rater.starts[:-1], dtype=np.float64)


def ends_of(ratings: Ratings) -> tuple[np.ndarray, np.ndarray]:
    """Return the lowest value on each item's scale, and its distance from the highest."""
    ends = np.array([scale.values[[0, -1]] for scale in ratings.scale.scales])
    lowest, highest = ends[ratings.scale.kinds_of(ratings.items)[:-1]].T
    return lowest, np.where(highest > lowest, highest - lowest, 1)


def positions_of(ratings: Ratings) -> np.ndarray:
    """Return where each rating stands on its item's scale, from 0 to 1."""
    lowest, spans = ends_of(ratings)
    return (ratings.values - lowest[ratings.columns]) / spans[ratings.columns]


class _Levels(NamedTuple):
    """The levels that occur, in order within each kind."""

    kinds: np.ndarray
    positions: np.ndarray
    shares: np.ndarray  # of the kind's ratings

    @property
    def quantiles(self) -> np.ndarray:
        """The share of its kind's ratings that lie below the middle of each level."""
        return self.shares.cumsum() - self.shares / 2 - self.kinds


def _levels(kinds: np.ndarray, positions: np.ndarray) -> tuple[np.ndarray, _Levels]:
    """Return each rating's level, and the table of those levels."""
    levels, keys = pd.factorize((2 * kinds + positions).round(9), sort=True)
    level_kinds, counts = (keys // 2).astype(np.int64), np.bincount(levels)
    shares = counts / np.bincount(kinds)[level_kinds]
    return levels, _Levels(level_kinds, keys % 2, shares)


def _pooled(quantiles: np.ndarray, most: int) -> np.ndarray:
    """Return a band number for each level. Beyond `most` levels, neighbours share a band."""
    if len(quantiles) <= most:
        return np.arange(len(quantiles))
    return np.unique((quantiles * most).astype(int), return_inverse=True)[1]


def _edges(levels: _Levels) -> tuple[Edges, np.ndarray]:
    """Return edges that give the levels their observed shares, and what each stretch widens."""
    kinds = levels.kinds
    is_inner = (np.diff(kinds, prepend=-1) == 0) & (np.diff(kinds, append=-1) == 0)
    stretches = np.full(len(kinds), -1)
    stretches[is_inner] = _pooled(levels.quantiles[is_inner], _MOST_LEVELS - 2)
    widens = stretches == np.arange(stretches.max() + 1)[:, None]

    edge_kinds = np.arange(kinds[-1] + 1).repeat(np.bincount(kinds) + 1)
    ends, positions = np.zeros((2, len(edge_kinds)), np.float32)
    weights = np.zeros((len(widens), len(edge_kinds)), np.float32)
    for kind in range(kinds[-1] + 1):
        at = np.flatnonzero(kinds == kind)
        below, shares = at + kind, levels.shares[at]
        ends[below[0]], ends[below[-1] + 1], positions[below] = -FAR, FAR, levels.positions[at]
        if len(at) > 2:
            centres = centres_of(shares)
            gaps = gaps_for_shares(shares[None], centres)[0]
            weights[:, below[1:]] = summed(gaps * widens[:, at[1:-1]], centres)
    stretched = np.zeros(weights.shape[::-1])
    stretched[np.arange(len(kinds)) + kinds] = widens.T
    return Edges(ends, weights, edge_kinds, positions), stretched


def _habits(
    raters: np.ndarray, levels: np.ndarray, table: _Levels
) -> tuple[np.ndarray, np.ndarray]:
    """Return a panel's `habits` and `evidence`, from the levels as they were given.

    A habit is the level's share of the rater's other ratings, blended with everyone's. The evidence
    is Dirichlet-multinomial, so it does not flatter a rater as their own shares would. A long scale
    is cut into bands, so that favourite round numbers do not count as a habit.
    """
    from scipy.special import gammaln

    kinds, bands = table.kinds, np.full(len(table.kinds), -1)
    for kind in range(kinds[-1] + 1):
        is_of_kind = kinds == kind
        bands[is_of_kind] = bands.max() + 1 + _pooled(table.quantiles[is_of_kind], _MOST_LEVELS)
    shares = np.bincount(bands, table.shares)
    by_band = histograms(raters, bands[levels], (raters[-1] + 1, len(shares)))
    by_kind = histograms(raters, kinds[levels], (raters[-1] + 1, kinds[-1] + 1))
    within_band = (table.shares / shares[bands])[levels]
    habits = (by_band[raters, bands[levels]] - 1) * within_band + BORROWED * table.shares[levels]
    habits /= by_kind[raters, kinds[levels]] - 1 + BORROWED

    def rising(start: np.ndarray | float, counts: np.ndarray) -> np.ndarray:
        return (gammaln(start + counts) - gammaln(start)).sum(axis=1)

    either = [rising(one * shares, by_band) - rising(one, by_kind) for one in _CONCENTRATIONS]
    evidence = np.logaddexp(*either) - np.log(2) + np.bincount(raters, np.log(within_band))
    return np.pad(habits, (0, LANES)).astype(np.float32), evidence
