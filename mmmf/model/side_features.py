"""What is known of the users, or of the items, apart from the levels that they gave or got.

Each has a row of features, on which its prior mean is regressed:

    1 | its entry in the side table, as numbers | log count | its pattern of who rated what

The pattern is the row of the binary ratings matrix, projected on leading singular vectors.
"""

from dataclasses import dataclass

import numpy as np

from mmmf.compute.kernels import kernel
from mmmf.compute.simd import full, load, store
from mmmf.compute.threads import Pool
from mmmf.data import Ids
from mmmf.data.csr import Sparsity
from mmmf.model.storable import require_array, storable

# Patterns are summed this many columns at a time, in registers; their width is a multiple of it.
STRIP = 32


@storable
@dataclass(frozen=True, eq=False)
class SideFeatures:
    """The recipe for rows of features. All but the constant are centred over the rated rows."""

    described: Ids  # those in the side table
    table: np.ndarray  # described × its features
    projection: np.ndarray  # the other side × the pattern's width
    centre: np.ndarray  # of the log count and the pattern
    guess: np.ndarray  # from the constant and the table's features to those two, if unrated
    doubt: np.ndarray  # for each feature, the variance of that guess's error

    @property
    def n_features(self) -> int:
        return len(self.doubt)

    def design(self, ids: Ids, rated: Sparsity, pool: Pool | None = None) -> np.ndarray:
        """A row of features for each row of `rated`, which may have more rows than `ids`."""
        stated = np.zeros((len(rated), self.table.shape[1]), np.float32)
        if len(self.described):
            found = self.described.locate(ids.index)
            stated[np.flatnonzero(found >= 0)] = self.table[found[found >= 0]]
        stated = np.hstack([np.ones((len(rated), 1), np.float32), stated])
        observed = behaviour(rated, self.projection, pool) - self.centre
        unrated = rated.counts == 0
        observed[unrated] = stated[unrated] @ self.guess
        return np.hstack([stated, observed])

    def check(self) -> None:
        stated, observed = self.guess.shape
        require_array(self.table, (len(self.described), stated - 1))
        require_array(self.projection, (len(self.projection), (observed - 1) // STRIP * STRIP))
        require_array(self.centre, (1 + self.projection.shape[1],))
        require_array(self.guess, (stated, len(self.centre)))
        require_array(self.doubt, (stated + observed,))


def behaviour(rated: Sparsity, projection: np.ndarray, pool: Pool | None) -> np.ndarray:
    """Each row's log count and pattern, not yet centred."""
    counts = np.maximum(rated.counts, 1).astype(np.float32)[:, None]
    return np.hstack([np.log(counts), sums(rated, projection, pool) / np.sqrt(counts)])


def sums(rated: Sparsity, vectors: np.ndarray, pool: Pool | None) -> np.ndarray:
    """The binary matrix times `vectors`. Others that came after the vectors were made count 0."""
    result = np.empty((len(rated), vectors.shape[1]), np.float32)

    def add(block: tuple[int, int]) -> None:
        _add_rows(*block, rated.starts, rated.others, vectors, result)

    if vectors.size:
        pool.map(add, rated.blocks) if pool else add((0, len(rated)))
    return result


@kernel
def _add_rows(
    start: int,
    stop: int,
    starts: np.ndarray,
    others: np.ndarray,
    vectors: np.ndarray,
    result: np.ndarray,
) -> None:
    for row in range(start, stop):
        for column in range(0, vectors.shape[1], STRIP):
            strip = full(load(vectors, 0, STRIP), 0)
            for other in others[starts[row] : starts[row + 1]]:
                if other < len(vectors):
                    strip += load(vectors, (other, column), STRIP)
            store(result, (row, column), strip)
