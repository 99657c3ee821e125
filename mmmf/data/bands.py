"""Cut a quantity, such as age, into a few ordered bands, and map bands back to real values."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from mmmf.data.scale import Scale

MOST_BANDS = 20
# Bands are numbered from here, far above any question's levels, so that a quantity is never taken
# to share a scale or a response style with a question.
_FIRST = 1001


@dataclass(frozen=True)
class Bands:
    """The bands of one quantity, with about equally many people in each."""

    donors: pd.Index  # the distinct observed values in order, as the table spells them
    totals: np.ndarray  # how many people have each donor's value or a lower one
    ends: np.ndarray  # `totals` at the last donor of each band
    limits: np.ndarray  # the values between bands

    @classmethod
    def of(cls, cells: pd.Index, values: np.ndarray, counts: np.ndarray) -> Self:
        """Return the bands of a column, given its distinct cells, their values and their counts."""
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
        """The scale that has one level for each band."""
        return Scale(_FIRST + np.arange(len(self.ends)))

    @property
    def middles(self) -> pd.Index:
        """The median observed value of each band."""
        return self.donors[self.pick(np.arange(len(self.ends)))]

    def label(self, values: np.ndarray) -> np.ndarray:
        """Return each value's band, as a level of `scale`."""
        return _FIRST + self.limits.searchsorted(values)

    def pick(self, bands: np.ndarray, shares: np.ndarray | float = 0.5) -> np.ndarray:
        """Return the position in `donors` of one observed value from each of these bands.

        `shares` says how far through its band each value lies: 0.5 picks the band's median.
        """
        sizes = np.diff(self.ends, prepend=0)[bands]
        return self.totals.searchsorted(self.ends[bands] - (1 - shares) * sizes, side="right")
