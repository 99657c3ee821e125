"""Learn what a model needs for lists, when it is first needed."""

from dataclasses import replace
from threading import Lock
from typing import Any

import numpy as np

from mmmf.errors import InputError
from mmmf.lists.earlier import earlier_tastes
from mmmf.lists.history import History
from mmmf.lists.ranking import Ranking, rankings_of
from mmmf.lists.sources import Source
from mmmf.lists.unrated_items import with_unrated_items
from mmmf.model.axes import overlaid
from mmmf.model.fitted import Model

# The values of `by=`. Each but the last has a `Ranking`, which is learned with times or without.
ORDERS = "next", "picks", "rating"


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
        self.model, self.source = model, source or Source(model)
        self.rankings = rankings_of(model)  # with all that has been learned so far
        self.cache: dict[str, Any] = {}  # what requests derive from the items, kept for reuse
        self.weighed: dict[str, tuple[History, np.ndarray]] = {}
        self._host, self._folded, self._lock = host, folded, Lock()

    @property
    def host(self) -> "Lister":
        """The lister that learns about the items, and keeps their indexes."""
        return self._host or self

    @property
    def learned(self) -> Model:
        """The model, with the rankings that have been learned so far."""
        return (
            replace(self.model, recommender=self.rankings) if self.rankings.learned else self.model
        )

    @property
    def orders(self) -> list[str]:
        """The values of `by=` that have a ranking or can learn one, with the default first."""
        host = self.host
        is_dated = host.rankings.next is not None or host.source.is_dated
        orders = ["picks", "next"] if host.model.timeless else ["next", "picks"]
        return orders if is_dated else ["picks"]

    def ranking(self, by: str, n_jobs: int | None) -> Ranking:
        """Return the ranking by "next" or by "picks", learning it on first use."""
        with self._lock:
            if by not in self.rankings.learned:
                self.rankings = replace(self.rankings, **{by: self._learn(by, n_jobs)})
        return self.rankings.learned[by]

    def _learn(self, by: str, n_jobs: int | None) -> Ranking:
        """Learn a ranking, or extend the host's ranking to the folded-in users."""
        if self._host is None:
            from mmmf.lists.fit import fit_ranking

            if by == "next" and self.source.is_available and not self.source.is_dated:
                raise InputError('`by="next"` needs ratings with times, and these have none.')
            ranking = fit_ranking(self.source, len(self.model.items), by == "next", n_jobs)
            return with_unrated_items(ranking, self.model, self.source)
        hosts = self._host.ranking(by, n_jobs)
        if self._folded is None:
            entries = self.source.entries(np.arange(len(self.model.users)))
            if hosts.is_earlier:
                return replace(hosts, tastes=earlier_tastes(hosts, entries))
            weighed = hosts.weighed(entries)
            if entries.n_users == 1:  # a single folded-in user, whose list will need these too
                self.weighed[by] = weighed
            return replace(hosts, tastes=hosts.tastes_of(*weighed))
        rows = self.model.users.locate(self._folded.model.users.index)
        return overlaid(hosts, self._folded.ranking(by, n_jobs), users=rows)
