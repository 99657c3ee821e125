"""The ordered levels that a rating can take."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mmmf.errors import InputError


@dataclass(frozen=True, eq=False)
class Scale:
    """K levels from lowest to highest. `labels` holds integers, floats or words."""

    labels: np.ndarray

    @classmethod
    def of(cls, levels: Any) -> "Scale":
        if isinstance(levels, Scale):
            return levels
        labels = np.asarray(list(levels))
        if labels.dtype.kind in "UO":
            return cls(labels.astype(object))
        labels = np.sort(labels.astype(np.float64)).round(6)
        return cls(labels.astype(np.int64) if (labels % 1 == 0).all() else labels)

    def __len__(self) -> int:
        return len(self.labels)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Scale) and self.names == other.names

    @property
    def in_words(self) -> bool:
        return self.labels.dtype.kind in "UO"

    @property
    def values(self) -> np.ndarray:
        return np.arange(1.0, len(self) + 1) if self.in_words else self.labels.astype(np.float64)

    @property
    def names(self) -> list[str]:
        return [str(label) if self.in_words else f"{label:.12g}" for label in self.labels]

    def encode(self, values: Any) -> np.ndarray:
        values = np.asarray(values)
        codes = pd.Index(self.labels).get_indexer(values if self.in_words else values.round(6))
        if (codes < 0).any():
            raise InputError(f"The rating {values[codes < 0][0]} is not on the scale {self.names}.")
        return codes.astype(np.uint8)
