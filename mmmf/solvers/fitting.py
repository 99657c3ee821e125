"""A fit in progress: an objective, the parameters that are lowering it, and the model they make."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Self

import numpy as np

from mmmf.errors import FitError
from mmmf.losses import Loss
from mmmf.losses.entries import derivatives
from mmmf.model.point import PointModel, Strengths, width_of
from mmmf.model.side import Side
from mmmf.solvers.alternating import alternate
from mmmf.solvers.joint import descend
from mmmf.solvers.objective import Objective
from mmmf.solvers.parameters import Parameters
from mmmf.solvers.passes import Passes
from mmmf.solvers.priors import Regularizer
from mmmf.solvers.ranking import RankingTerm

# The priors on offsets and on cuts each weigh as much as this many ratings, whatever the loss.
_OFFSET_RATINGS = 3.0
_PULL_RATINGS = 6.0
_COUNT_POWER = 0.3
_START_SPREAD = 0.25


@dataclass(frozen=True)
class Settings:
    loss: Loss
    rank: int
    joint: bool
    personal: bool  # whether each user has cuts of their own
    plain: bool  # the published objective: no offsets, count scaling, trends or pull
    regularization: float | None  # None: choose it
    max_iter: int | None
    tol: float
    ranking_weight: float
    ranking_margin: float
    seed: int

    @property
    def steps_per_sweep(self) -> int:
        """How many of the solver's iterations do about as much as one alternating sweep."""
        return 3 if self.joint else 1


def start_cuts(loss: Loss, passes: Passes) -> tuple[np.ndarray, np.ndarray]:
    """Each level's share of the ratings, and the cuts that those shares suggest."""
    shares = (passes.level_counts + 0.5) / (passes.level_counts + 0.5).sum()
    return shares, loss.start(shares, passes.ratings.scale.values)


def natural_strengths(settings: Settings, passes: Passes) -> Strengths:
    """Strengths in the loss's own units, measured at scores of zero.

    Factors grow from zero only where the matrix of the loss's slopes has a singular value above
    λ. So λ starts at the largest that pure noise would give: σ (√ratings a user + √ratings an item).
    """
    shares, cuts = start_cuts(settings.loss, passes)
    at_zero = derivatives(
        settings.loss, np.zeros(len(shares)), np.arange(len(shares)), cuts, shares
    )
    noise = np.sqrt(np.sum(at_zero.slopes**2 / shares))
    edge = float(noise * np.sqrt(passes.level_counts.sum() / passes.ratings.shape).sum())
    if settings.plain:
        return Strengths(edge, count_power=0.0, offsets=0.0, pull=0.0, trends=False)
    offsets = _OFFSET_RATINGS * float(at_zero.curvatures.sum())
    pull = _PULL_RATINGS * float(at_zero.cut_curvatures.max(initial=0))
    return Strengths(edge, _COUNT_POWER, offsets, pull, trends=True)


@dataclass
class Fit:
    settings: Settings
    objective: Objective
    x: Parameters
    sharpness: float = 1.0

    @classmethod
    def start(
        cls, settings: Settings, passes: Passes, sides: tuple[Side, Side], strengths: Strengths
    ) -> Self:
        """A fit with small random item factors, and all else at its neutral value."""
        ratings, loss = passes.ratings, settings.loss
        users, items = (
            Regularizer(side, side.design(ids, rows), rows.counts, strengths)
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
        random = np.random.default_rng(settings.seed)
        noise = random.standard_normal((len(ratings.items), settings.rank), np.float32)
        x.items.factors[:, : settings.rank] = _START_SPREAD * noise
        return cls(settings, Objective(passes, loss, strengths, users, items, personal), x)

    def regularize(self, regularization: float) -> None:
        strengths = replace(self.objective.strengths, regularization=float(regularization))
        self.objective = replace(self.objective, strengths=strengths)

    def run(self, max_iter: int, tol: float, watch: Callable[[int, float], bool]) -> bool:
        """Iterate until converged or until `watch` says to stop. False if neither came in time."""
        values: list[float] = []
        window = 2 * self.settings.steps_per_sweep - 1
        with np.errstate(all="ignore"):
            for value in islice(self._iterations(), max_iter):
                if not np.isfinite(value):
                    raise FitError(
                        f"The objective became {value} at iteration {len(values) + 1}. "
                        "Try regularization='auto', or a less extreme value."
                    )
                values.append(value)
                converged = len(values) > window and values[-1 - window] - value <= tol * value
                if watch(len(values), value) or converged:
                    return True
        return len(values) < max_iter

    def _iterations(self) -> Iterator[float]:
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
        """The model as it stands, in arrays of its own, without the ratings."""
        objective, x, ratings = self.objective, self.x.like(), self.objective.passes.ratings
        x.flat[:] = self.x.flat
        return PointModel(
            users=ratings.users,
            items=ratings.items,
            scale=ratings.scale,
            ratings=None,
            loss=objective.loss,
            rank=self.settings.rank,
            user_factors=x.users.factors,
            item_factors=x.items.factors,
            user_offsets=x.users.offsets,
            item_offsets=x.items.offsets,
            cuts=x.cuts if objective.personal else x.cuts.repeat(len(ratings.users), axis=0),
            shared_cuts=objective.pull(x.cuts)[0].shared,
            user_trend=objective.users.fit(x.users, objective.strengths)[0],
            item_trend=objective.items.fit(x.items, objective.strengths)[0],
            strengths=objective.strengths,
            sharpness=self.sharpness,
            by_interval=self.settings.plain,
        )
