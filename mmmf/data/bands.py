"""A quantity, such as age, as a few ordered bands that lead back to the values in them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from mmmf.data.scale import Scale

MOST_BANDS = 20
_FIRST = 1001  # no question has this level, so none shares a response style with a quantity


@dataclass(frozen=True)
class Bands:
    """Bands with about equally many people in each."""

    donors: pd.Index  # the distinct values, in order, as the table has them
    totals: np.ndarray  # how many people have each of those, or a lower one
    ends: np.ndarray  # the same, for the last donor of each band
    limits: np.ndarray  # the values between bands

    @classmethod
    def of(cls, cells: pd.Index, values: np.ndarray, counts: np.ndarray) -> Self:
        """The bands of a column with these distinct cells."""
        order = np.argsort(values, kind="stable")
        values, totals = values[order], counts[order].cumsum()
        lasts = np.flatnonzero(np.diff(values))
        if len(lasts) >= MOST_BANDS:
            aims = totals[-1] * np.arange(1, MOST_BANDS) / MOST_BANDS
            lasts = np.unique(lasts[totals[lasts[:-1]].searchsorted(aims)])
        ends = np.append(totals[lasts], totals[-1])
        return cls(cells[order], totals, ends, values[lasts] / 2 + values[lasts + 1] / 2)

    @property
    def scale(self) -> Scale:
        return Scale(_FIRST + np.arange(len(self.ends)))

    @property
    def middles(self) -> pd.Index:
        return self.donors[self.pick(np.arange(len(self.ends)))]

    def label(self, values: np.ndarray) -> np.ndarray:
        """Each value's band, as a level of `scale`."""
        return _FIRST + self.limits.searchsorted(values)

    def pick(self, bands: np.ndarray, shares: np.ndarray | float = 0.5) -> np.ndarray:
        """For each band's position, that of the donor this share of the way through its people."""
        sizes = np.diff(self.ends, prepend=0)[bands]
        return self.totals.searchsorted(self.ends[bands] - (1 - shares) * sizes, side="right")
