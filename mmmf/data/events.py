"""Events: watches, purchases or saves, which say that a user picked an item but give no rating."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mmmf.data.csr import expand_ranges
from mmmf.data.pairs import Cells


@dataclass(frozen=True, eq=False)
class Events(Cells):
    """A model's events, as positions in its ids. They are in order of user, and one for each pair.

    A pair may also have a rating. `times` are seconds since 1970, and NaN where unknown.
    """

    @classmethod
    def latest(cls, *parts: Cells) -> Self:
        """Merge several sets of pairs into one set of events, sorted by user.

        A repeated pair is kept once, with its latest time, at the place of its last occurrence.
        """
        nowhere = np.zeros(0, np.int32)
        rows = np.concatenate([nowhere, *(part.rows for part in parts)], dtype=np.int32)
        columns = np.concatenate([nowhere, *(part.columns for part in parts)], dtype=np.int32)
        keys = _keys(Cells(rows, columns))
        _, lasts, pairs = np.unique(keys[::-1], return_index=True, return_inverse=True)
        kept = len(keys) - 1 - lasts
        order = np.lexsort((kept, rows[kept]))
        times = None
        if any(part.times is not None for part in parts):
            each = [np.full(len(p), np.nan) if p.times is None else p.times for p in parts]
            np.fmax.at(times := np.full(len(kept), np.nan), pairs, np.concatenate(each)[::-1])
        return cls(rows[kept[order]], columns[kept[order]], None if times is None else times[order])

    def of_rows(self, rows: np.ndarray) -> Self:
        """Return the events of the users at these positions, found by binary search."""
        starts, stops = np.searchsorted(self.rows, np.array([rows, rows + 1], np.int32))
        return self.take(expand_ranges(starts, stops)[1])


def among(cells: Cells, others: Cells) -> np.ndarray:
    """Return whether each pair of `cells` is in `others`. A pair with an unknown id never is."""
    return np.isin(_keys(cells), _keys(others)) & cells.known


def _keys(cells: Cells) -> np.ndarray:
    """Return one int64 for each pair, so that pairs can be sorted and compared."""
    return (cells.rows.astype(np.int64) << 32) + cells.columns
