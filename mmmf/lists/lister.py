"""Learning what a model needs for lists, when it is first needed."""

from dataclasses import replace
from threading import Lock

import numpy as np

from mmmf.lists.implicit import ImplicitFactors, implicit_of
from mmmf.lists.orders import ORDERS, default_order
from mmmf.lists.sources import LocalSource, Source
from mmmf.lists.unrated_items import with_unrated_items
from mmmf.model.axes import overlaid
from mmmf.model.fitted import Model


class Lister:
    """A model, with a cache of what lists need and most other work never uses.

    What is learned depends only on the model and its ratings, so the cache changes no answer.

    Parameters
    ----------
    model
        The users to make lists for.
    source
        Their ratings, if the model does not carry them itself.
    host
        For a model with folded-in users, the lister of the model that they were folded into.
    folded
        For a model that joins the host's users and folded-in ones, the lister of the latter.
    """

    def __init__(
        self,
        model: Model,
        source: Source | None = None,
        host: "Lister | None" = None,
        folded: "Lister | None" = None,
    ) -> None:
        self.model, self.source = model, source or LocalSource(model)
        self.learned = model  # the same model, with all that has been learned so far
        self.item_vectors: dict[str, np.ndarray] = {}  # for each order that has been asked for
        self._host, self._folded, self._lock = host, folded, Lock()

    @property
    def host(self) -> "Lister":
        """The lister that learns about the items, and keeps their indexes."""
        return self._host or self

    @property
    def default_order(self) -> str:
        return default_order(self.host.learned, self.host.source)

    def ready(self, by: str, n_jobs: int | None) -> Model:
        """Return the model with all that it needs for lists in the order `by`."""
        with self._lock:
            if not ORDERS[by].is_learned(self.learned):
                self.learned = replace(self.model, recommender=self._learn(by, n_jobs))
        return self.learned

    def _learn(self, by: str, n_jobs: int | None) -> ImplicitFactors:
        order = ORDERS[by]
        assert order.fit is not None and order.fold_in is not None
        if self._host is None:
            fitted = order.fit(self.learned, self.source, n_jobs)
            return with_unrated_items(fitted, self.model, self.source)
        hosts = implicit_of(self._host.ready(by, n_jobs))
        if self._folded is None:
            return order.fold_in(self.model, hosts, n_jobs)
        if by != "next":  # the host may know what comes next, but only for its own users
            hosts = replace(hosts, next_items=None)
        added = self._folded.ready(by, n_jobs)
        return overlaid(hosts, implicit_of(added), users=self.model.users.locate(added.users.index))
