"""All that a fitted estimator holds, and the way in which other packages reach it."""

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from mmmf.estimators.monitor import Step
from mmmf.lists.lister import Lister
from mmmf.lists.ranking import rankings_of
from mmmf.lists.sources import Source
from mmmf.model.fitted import Model
from mmmf.model.folded import join


@dataclass(frozen=True, eq=False)
class State:
    """A fitted model, any users folded into it, and how it was fitted.

    A state never changes: `update`, `fold_in` and `forget` each make a new one. So copies of an
    estimator and threads can share a state, and a call that is refused leaves it as it was. Its
    caches hold only what can be worked out again from the rest, with the same result.
    """

    host: Lister  # of the model before any users were folded in
    parameters: dict[str, Any]  # those of the estimator's that define the model
    history: list[Step]
    folded: Model | None = None  # the folded-in users alone, over the base's items

    @property
    def base(self) -> Model:
        """The model before any users were folded in. It has all the items, and the scale."""
        return self.host.model

    @property
    def model(self) -> Model:
        """The whole model. With folded-in users, making it costs a copy of the base."""
        return self.lister().model

    def with_model(self, model: Model, source: Source | None = None) -> Self:
        """Return the state of another model, whose ratings may be in `source`."""
        return replace(self, host=Lister(model, source), folded=None)

    def serving(self, users: Any) -> Model:
        """Return the smallest model that predicts for these users as the whole one does."""
        if self.folded is None:
            return self.base
        is_folded = self.folded.users.locate(users) >= 0
        return self.folded if is_folded.all() else self.model if is_folded.any() else self.base

    def lister(self, users: np.ndarray | None = None) -> Lister:
        """Return the smallest lister that serves these users, or everyone, as the whole one does.

        A stranger's list is made from the average of all the users, so it needs the whole model.
        """
        if self.folded is None:
            return self.host
        if users is not None:
            is_folded = self.folded.users.locate(users) >= 0
            if is_folded.all():
                return self._folded_lister
            if not is_folded.any() and (self.base.users.locate(users) >= 0).all():
                return self.host
        return self._whole_lister

    def to_keep(
        self, n_jobs: int | None, with_lists: bool = False, with_ratings: bool = True
    ) -> Model:
        """Return one model that answers as this state does, to be saved or changed.

        The default ranking is learned now if `with_lists` asks for it. All the rankings are, if the
        model's own ratings would not give the same ones later: they are to be left out, are on a
        cluster, or include folded-in users'.
        """
        whole, host = self.lister(), self.host
        is_last_chance = not with_ratings or self.folded is not None or self.base.ratings is None
        for by in whole.orders[: None if is_last_chance else int(with_lists)]:
            if host.source.is_available or by in host.rankings.learned:
                whole.ranking(by, n_jobs)
        return whole.learned

    def to_change(self, n_jobs: int | None) -> Model:
        """Return the whole model, with its recommender only if that could not be learned again."""
        base = self.base
        # Ratings that were given back to a model may be those of just a few users.
        has_all = base.ratings is not None and (base.left_out is None or base.recommender is None)
        if has_all and not any(one.is_earlier for one in rankings_of(base).learned.values()):
            return replace(self.model, recommender=None)
        return self.to_keep(n_jobs, with_lists=True)

    @cached_property
    def _folded_lister(self) -> Lister:
        assert self.folded is not None
        return Lister(self.folded, host=self.host)

    @cached_property
    def _whole_lister(self) -> Lister:
        assert self.folded is not None
        return Lister(join(self.base, self.folded), host=self.host, folded=self._folded_lister)


def state_of(estimator: Any) -> State:
    """Return the state of a fitted `MMMF` or `BayesianMMMF`, or raise scikit-learn's error."""
    if estimator._state is None:
        from sklearn.exceptions import NotFittedError

        raise NotFittedError(f"This {type(estimator).__name__} is not fitted yet: call fit first.")
    return estimator._state


def model_of(estimator: Any) -> Model:
    """Return the whole model of a fitted `MMMF` or `BayesianMMMF`."""
    return state_of(estimator).model


def with_model(estimator: Any, model: Model, source: Source | None = None) -> Any:
    """Return a copy of a fitted estimator that holds `model`, whose ratings may be in `source`."""
    twin = copy(estimator)
    twin._state = state_of(estimator).with_model(model, source)
    return twin
