"""The features of the users, or of the items, that are known apart from the ratings' levels.

Each has a row of features, on which its prior mean is regressed:

    1 | its entry in the side table, as numbers | log count | its pattern of who rated what

The pattern is the row of the binary ratings matrix, projected on leading singular vectors.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mmmf.compute.threads import Pool
from mmmf.data import Ids
from mmmf.data.csr import STRIP, Incidence, Sparsity
from mmmf.model.arrays import overlay, require_array
from mmmf.model.table_encoding import TableEncoding


@dataclass(frozen=True, eq=False)
class SideFeatures:
    """The arrays from which the users' or the items' rows of features are computed.

    All the features but the constant are centred over the rows that have ratings.
    """

    described: Ids  # the ids that have a row in the side table
    table: np.ndarray  # those ids × the table's features
    projection: np.ndarray  # the other side × the pattern's width
    centre: np.ndarray  # of the log count and the pattern
    # Predicts an unrated row's log count and pattern from the constant and the table's features.
    guess: np.ndarray
    doubt: np.ndarray  # the variance of that prediction's error, for each feature
    encoding: TableEncoding | None = None  # what made `table`; version 1 did not keep it
    # For an id that has features but no ratings: the coefficients from the constant and the table's
    # features to its factors and its offset.
    cold_start: np.ndarray | None = None

    @property
    def n_features(self) -> int:
        return len(self.doubt)

    def stated(self, ids: Ids) -> np.ndarray:
        """Return each id's features from the side table, or the average, 0, if it has no row."""
        features = np.zeros((len(ids), self.table.shape[1]), np.float32)
        if len(self.described):
            found = self.described.locate(ids.index)
            features[found >= 0] = self.table[found[found >= 0]]
        return features

    def design(self, ids: Ids, rated: Incidence, pool: Pool | None = None) -> np.ndarray:
        """Return a row of features for each row of `rated`, which may have more rows than `ids`."""
        from_table = np.zeros((len(rated), 1 + self.table.shape[1]), np.float32)
        from_table[:, 0], from_table[: len(ids), 1:] = 1, self.stated(ids)
        observed = behaviour(rated, self.projection, pool)
        observed -= self.centre
        unrated = rated.counts == 0
        observed[unrated] = from_table[unrated] @ self.guess
        return np.hstack([from_table, observed])

    def unrated(self, ids: Ids, n_rows: int, weights: np.ndarray) -> np.ndarray:
        """Predict the parameters of users (or items) that have no ratings, from their features.

        The result has `n_rows` rows: one for each of `ids`, and then any for unseen ids. Its
        columns are the factors and then the offset. `weights` are the prior mean's coefficients,
        which are used unless the id is in the side table and there is a `cold_start` regression.
        """
        design = self.design(ids, Sparsity(np.zeros(n_rows + 1, np.int64), np.empty(0, np.int32)))
        means = design @ weights
        if self.cold_start is not None:
            rows = np.flatnonzero(self.described.locate(ids.index) >= 0)
            placed = design[rows, : len(self.cold_start)] @ self.cold_start
            means[rows, : placed.shape[1] - 1], means[rows, -1] = placed[:, :-1], placed[:, -1]
        return means

    def of(self, ids: Ids) -> Self:
        """Return a copy whose side table has only the rows of these ids, found by look-up."""
        if not len(self.described):
            return self
        found = self.described.locate(ids.index)
        found = found[found >= 0]
        return replace(self, described=self.described.take(found), table=self.table[found])

    def joined(self, other: Self) -> Self:
        """Add the rows of `other`'s side table: new ids are appended, known ones replaced."""
        if not len(self.described) or not len(other.described):
            return self if len(self.described) else other
        described = self.described.extend(other.described)
        positions = described.locate(other.described.index)
        return replace(self, described=described, table=overlay(self.table, other.table, positions))

    def take(self, ids: Ids, others: np.ndarray) -> Self:
        """Return a copy for a smaller model, with only these `ids` and the other side's `others`.

        `others` are positions on the other side, which select the rows of the projection.
        """
        kept = ids.locate(self.described.index) >= 0
        return replace(
            self,
            described=self.described.take(kept),
            table=self.table[kept],
            projection=self.projection[others[others < len(self.projection)]],
        )

    def check(self, rank: int, n_others: int) -> None:
        """Raise ValueError unless the arrays fit each other, the rank and the other side's size."""
        n_from_table, n_observed = self.guess.shape
        require_array(self.table, (len(self.described), n_from_table - 1))
        require_array(self.projection, (n_others + 1, (n_observed - 1) // STRIP * STRIP))
        require_array(self.centre, (1 + self.projection.shape[1],))
        require_array(self.guess, (n_from_table, len(self.centre)))
        require_array(self.doubt, (n_from_table + n_observed,))
        if self.encoding is not None:
            self.encoding.check(n_from_table - 1)
        if self.cold_start is not None:
            require_array(self.cold_start, (n_from_table, rank + 1))


def behaviour(rated: Incidence, projection: np.ndarray, pool: Pool | None) -> np.ndarray:
    """Return each row's log count of ratings and its pattern of who rated what, uncentred."""
    counts = np.maximum(rated.counts, 1).astype(np.float32)[:, None]
    pattern = rated.sums(projection, pool)
    pattern /= np.sqrt(counts)
    return np.hstack([np.log(counts), pattern])
