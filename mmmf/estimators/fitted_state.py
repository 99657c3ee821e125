"""What a fitted estimator holds: a model, and what is worked out from it only when it is needed.

That is the recommender, which most work never uses, and the model that joins folded-in users to the
others, which costs a copy of it. Estimators that are copies of each other share both.
"""

from dataclasses import replace
from functools import cached_property
from threading import Lock
from typing import Any

import numpy as np

from mmmf.model.axes import overlaid
from mmmf.model.fitted import Model
from mmmf.model.folded import join
from mmmf.model.implicit import ImplicitFactors
from mmmf.model.recommendation import default_order


class Fitted:
    def __init__(self, model: Model, earlier: ImplicitFactors | None = None) -> None:
        """`earlier` is the recommender from before an update, for the next one to start from."""
        self.model, self._earlier, self._lock = model, earlier, Lock()

    @cached_property
    def item_vectors(self) -> dict[str, np.ndarray]:
        """Those that have been asked for, by the order that they serve."""
        return {}

    @property
    def base(self) -> "Fitted":
        """What there was before any users were folded in."""
        return self

    @property
    def folded(self) -> "Fitted | None":
        """The folded-in users alone."""
        return None

    @property
    def latest_recommender(self) -> ImplicitFactors | None:
        return self.model.recommender or self._earlier

    @property
    def has_ratings(self) -> bool:
        return self.model.ratings is not None

    @property
    def order(self) -> str:
        """The default order of lists."""
        return default_order(self.model) if self.base is self else self.base.order

    def rated(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What the users at these rows have rated, as positions in `rows` and columns."""
        self.model.training("Leaving rated items out of the lists")
        return self.model.by_user.entries(rows)

    def serving(self, users: Any) -> "Fitted":
        """The smallest part that knows all there is to know of these users."""
        if self.folded is None:
            return self
        is_folded = self.folded.model.users.locate(users) >= 0
        return self.folded if is_folded.all() else self if is_folded.any() else self.base

    def whole(self, n_jobs: int | None) -> Model:
        """The model with all that has been learned, which folded-in users now get their part of."""
        known = self.base.model.recommender
        if known is None:
            return self.model
        return self.recommending(n_jobs, "picks" if known.next_items is None else "next")

    def recommending(self, n_jobs: int | None, by: str | None = None) -> Model:
        """The model, with what it needs to make lists `by` this order, or by its default one."""
        for_now = (by or self.order) == "next"
        with self._lock:
            known = self.model.recommender
            if known is None or (for_now and known.next_items is None):
                self.model = replace(self.model, recommender=self._learn(n_jobs, for_now))
        return self.model

    def _learn(self, n_jobs: int | None, for_now: bool) -> ImplicitFactors:
        from mmmf.solvers.recommender import fit_recommender

        return fit_recommender(self.model, for_now, n_jobs, self._earlier)


class _Folded(Fitted):
    """Folded-in users, over the base's items."""

    def __init__(self, base: Fitted, model: Model) -> None:
        super().__init__(model)
        self._base = base

    @property
    def base(self) -> Fitted:
        return self._base

    def _learn(self, n_jobs: int | None, for_now: bool) -> ImplicitFactors:
        from mmmf.solvers.recommender import fold_into_recommender

        recommender = self._base.recommending(n_jobs, "next" if for_now else "picks").recommender
        assert recommender is not None
        return fold_into_recommender(recommender, self.model, n_jobs)


class WithFolded(Fitted):
    """A model and some folded-in users."""

    def __init__(self, base: Fitted, folded: Model) -> None:
        self._base, self._folded = base, _Folded(base, folded)
        self._earlier, self._lock = None, Lock()

    @cached_property
    def model(self) -> Model:  # type: ignore[override]
        return join(self._base.model, self._folded.model)

    @property
    def base(self) -> Fitted:
        return self._base

    @property
    def folded(self) -> Fitted:
        return self._folded

    def _learn(self, n_jobs: int | None, for_now: bool) -> ImplicitFactors:
        by = "next" if for_now else "picks"
        base, folded = (part.recommending(n_jobs, by) for part in (self._base, self._folded))
        assert base.recommender is not None and folded.recommender is not None
        rows = self.model.users.locate(folded.users.index)
        return overlaid(base.recommender, folded.recommender, users=rows)
