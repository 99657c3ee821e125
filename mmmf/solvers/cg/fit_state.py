"""A fit in progress: its settings, its objective and its current parameters."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Self

import numpy as np

from mmmf.data import Ids
from mmmf.errors import FitError
from mmmf.losses import Loss
from mmmf.model.point import Link, PointModel, Regularization, width_of
from mmmf.model.side_features import SideFeatures
from mmmf.solvers.cg.alternating import alternate, is_costly
from mmmf.solvers.cg.initialization import start_cuts, start_from_svd
from mmmf.solvers.cg.joint import descend
from mmmf.solvers.cg.objective import Objective
from mmmf.solvers.cg.parameters import Parameters
from mmmf.solvers.cg.passes import Passes, mean_weight
from mmmf.solvers.cg.ranking_term import RankingTerm
from mmmf.solvers.cg.regularizer import Regularizer


@dataclass(frozen=True)
class Settings:
    """The options of a CG fit, which stay fixed while it runs."""

    loss: Loss
    rank: int
    joint: bool
    personal: bool  # whether each user has cuts of their own
    plain: bool  # the published objective: no offsets, count scaling, prior means or pull
    regularization: float | None  # None: choose it
    max_iter: int | None
    tol: float | None  # None: choose it
    ranking_weight: float
    ranking_margin: float
    seed: int

    @property
    def gives_odds(self) -> bool:
        """Whether the scores and cuts give calibrated probabilities without a `Link.floor`."""
        return self.loss.is_likelihood and not (self.plain or self.ranking_weight)

    @property
    def steps_per_sweep(self) -> int:
        """How many of the solver's iterations do about as much as one alternating sweep."""
        return 3 if self.joint else 1


@dataclass
class Fit:
    """A fit in progress. `x` holds the parameters, which `run` improves in place."""

    settings: Settings
    objective: Objective
    x: Parameters
    link: Link = field(default_factory=Link)

    @classmethod
    def start(
        cls,
        settings: Settings,
        passes: Passes,
        sides: tuple[SideFeatures, SideFeatures],
        regularization: Regularization,
    ) -> Self:
        """Return a fit whose scores are zero. Call `start_from_svd` or set `x` before `run`."""
        ratings, loss = passes.ratings, settings.loss
        users, items = (
            Regularizer(side, side.design(ids, rows), rows.counts, regularization)
            for side, ids, rows in (
                (sides[0], ratings.users, passes.rows(by_user=True)),
                (sides[1], ratings.items, passes.rows(by_user=False)),
            )
        )
        cuts = start_cuts(loss, passes)[1]
        personal = settings.personal and loss.learns_cuts and len(cuts) > 0
        shape = (len(ratings.users) if personal else 1, len(cuts))
        x = Parameters.zeros(*ratings.shape, width_of(settings.rank), shape)
        x.cuts[:] = cuts
        return cls(settings, Objective(passes, loss, regularization, users, items, personal), x)

    def start_from_svd(self) -> Self:
        start_from_svd(self.objective, self.x, self.settings.rank, self.settings.seed)
        return self

    @property
    def may_stop_early(self) -> bool:
        """Whether the fit uses costly quick sweeps, the first few of which gain the most."""
        settings = self.settings
        return not settings.joint and settings.loss.is_smooth and is_costly(self.objective.passes)

    def regularize(self, weight: float) -> None:
        """Set λ, the weight of the penalty on the factors."""
        regularization = replace(self.objective.regularization, factors=float(weight))
        self.objective = replace(self.objective, regularization=regularization)

    def run(self, max_iter: int, tol: float, watch: Callable[[int, float], bool]) -> bool:
        """Iterate until convergence or until `watch` says stop. Return False at `max_iter`."""
        values: list[float] = []
        window = 2 * self.settings.steps_per_sweep - 1
        least = mean_weight(self.objective.passes)
        with np.errstate(all="ignore"):
            for value in islice(self._iterations(), max_iter):
                if not np.isfinite(value):
                    raise FitError(
                        f"The objective became {value} at iteration {len(values) + 1}. "
                        "Try regularization='auto', or a less extreme value."
                    )
                values.append(value)
                gain = values[-1 - window] - value if len(values) > window else np.inf
                if watch(len(values), value) or gain <= tol * max(value, least):
                    return True
        return len(values) < max_iter

    def _iterations(self) -> Iterator[float]:
        """Return an iterator that runs the chosen solver and yields each iteration's objective."""
        settings = self.settings
        if not settings.joint:
            return alternate(self.objective, self.x)
        ranking = None
        if settings.ranking_weight:
            ranking = RankingTerm(
                self.objective.passes, settings.ranking_weight, settings.ranking_margin
            )
        return descend(self.objective, self.x, ranking)

    def model(self) -> PointModel:
        """Return a copy of the current parameters as a model, without the ratings."""
        objective, x, ratings = self.objective, self.x, self.objective.passes.ratings
        user_prior_mean = objective.users.fit(x.users, objective.regularization)[0]
        item_prior_mean = objective.items.fit(x.items, objective.regularization)[0]
        U, user_offsets = user_prior_mean.extend(*x.users, Ids([]))
        V, item_offsets = item_prior_mean.extend(*x.items, Ids([]))
        cuts = x.cuts if objective.personal else x.cuts.repeat(len(ratings.users), axis=0)
        link, counts = self.link, objective.passes.level_counts
        if link.floor is None and not counts.all():  # a level that nobody gave is still possible
            link = replace(link, floor=np.full(len(counts), 0.5 / (counts + 1).sum(), np.float32))
        return PointModel(
            users=ratings.users,
            items=ratings.items,
            scale=ratings.scale,
            ratings=None,
            loss=objective.loss,
            rank=self.settings.rank,
            user_factors=U,
            item_factors=V,
            user_offsets=user_offsets,
            item_offsets=item_offsets,
            cuts=np.vstack([cuts, objective.pull(x.cuts)[0].shared]),
            user_prior_mean=user_prior_mean,
            item_prior_mean=item_prior_mean,
            regularization=objective.regularization,
            link=link,
            by_interval=self.settings.plain,
        )
