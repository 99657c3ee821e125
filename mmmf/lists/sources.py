"""Where lists find the training ratings: in the model itself, or in shards on a cluster."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from mmmf.lists.implicit import ImplicitFactors
from mmmf.lists.next_items import NextItems
from mmmf.model.fitted import Model


class Source(Protocol):
    """All that lists need from the training ratings. Without the ratings, each method refuses."""

    @property
    def is_available(self) -> bool:
        """Whether the ratings can be reached."""

    @property
    def is_dated(self) -> bool:
        """Whether the ratings can be reached, and have times."""

    def rated(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return what the users at these rows have rated, as positions in `rows` and columns."""

    def implicit_factors(self, n_jobs: int | None) -> ImplicitFactors:
        """Learn who picks what."""

    def next_items(self, implicit: ImplicitFactors, n_jobs: int | None) -> NextItems:
        """Learn what users will like next."""


@dataclass(frozen=True)
class LocalSource:
    """The ratings that a model carries."""

    model: Model

    @property
    def is_available(self) -> bool:
        return self.model.ratings is not None

    @property
    def is_dated(self) -> bool:
        return self.model.ratings is not None and self.model.ratings.times is not None

    def rated(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        self.model.training("Leaving rated items out of the lists")
        return self.model.by_user.entries(rows)

    def implicit_factors(self, n_jobs: int | None) -> ImplicitFactors:
        from mmmf.lists.implicit_als import SWEEPS, fit_implicit

        sweeps = SWEEPS if self.model.timeless else 0  # as version 1 took, whatever the size
        return fit_implicit(self.model.training("Learning who picks what"), n_jobs, None, sweeps)

    def next_items(self, implicit: ImplicitFactors, n_jobs: int | None) -> NextItems:
        from mmmf.lists.next_fit import fit_next

        return fit_next(self.model.training("Learning what comes next"), implicit, n_jobs)
