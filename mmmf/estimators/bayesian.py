"""The Bayesian ordinal model, fitted by Gibbs sampling."""

from typing import Any

import numpy as np
import pandas as pd

from mmmf.compute.threads import Pool
from mmmf.data import Ratings
from mmmf.errors import InputError
from mmmf.estimators.checks import MOST_RANK, check_integer, seed_of
from mmmf.estimators.factorization import Factorization
from mmmf.estimators.monitor import Monitor
from mmmf.io import read_pairs
from mmmf.model.filling import check_size
from mmmf.model.fitted import quantile
from mmmf.model.posterior import Posterior
from mmmf.model.prediction import PairFunction
from mmmf.solvers.gibbs import sampling
from mmmf.solvers.gibbs.fold_in import fold_in


class BayesianMMMF(Factorization):
    """The most accurate model here. It averages over its parameters, and has nothing to tune.

    Each user has their own thresholds and noise. The priors learn from who rated what and from any
    side tables, and where ratings have timestamps the model follows each user's moods.

    rank: factors for each user and item. None takes 16 to 96, more for denser data.
    max_iter: sweeps of the sampler, of which the first eighth is discarded. None takes 160 to 1000,
        more for smaller data.
    levels: the whole scale, for ratings that may lack some of it.
    n_jobs: threads; None is every core. The result does not depend on it.
    random_state: seeds the sampler.
    verbose: show progress on standard error.
    """

    __module__ = "mmmf"  # the name that pickles keep

    def __init__(
        self,
        rank: int | None = None,
        *,
        max_iter: int | None = None,
        levels: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.rank = rank
        self.max_iter = max_iter
        self.levels = levels
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def predict_frame(
        self,
        X: Any,
        *,
        rule: str = "median",
        probabilities: bool = False,
        interval: float | None = None,
    ) -> pd.DataFrame:
        """A row for each pair: user, item, rating, expected and known.

        probabilities: add the chance of each level, as p_4, p_4.5 and so on.
        interval: add the levels `low` and `high`, which hold the rating with at least this chance,
            and `spread`: the standard deviation of `expected`, which more ratings would narrow.
        """
        pairs = read_pairs(X)
        frame = super().predict_frame(
            pairs, rule=rule, probabilities=probabilities, interval=interval
        )
        if interval is not None:
            spread = self._cells(pairs).map(self._model.spread, self.n_jobs)
            frame.insert(frame.columns.get_loc("high") + 1, "spread", spread)
        return frame

    def fill(self, *, rule: str = "median", draws: int | None = None) -> Any:
        """The users × items table of levels: the given ratings, and predictions for the rest.

        draws: return a list of this many tables instead, whose gaps are drawn from the posterior.
            Predictions shrink variances and inflate correlations, and these tables do not.
        """
        if draws is None:
            return super().fill(rule=rule)
        if rule != "median":
            raise InputError("A rule means nothing with draws, which pick levels at random.")
        draws = check_integer("draws", draws, 1)
        check_size(len(self._model.users), len(self._model.items), draws)
        return [self._filled(self._draw(number)) for number in range(draws)]

    def _draw(self, number: int) -> PairFunction:
        """The levels of one imagined world: its parameters, then each cell's noise."""
        random = np.random.default_rng([seed_of(self.random_state), number])
        with Pool(self.n_jobs) as pool:
            world = sampling.draw(self._model, random, pool)
        seed = int(random.integers(2**63))

        def levels(rows: np.ndarray, columns: np.ndarray, times: np.ndarray | None) -> np.ndarray:
            # A block of cells has a stream of its own, whichever thread takes it.
            key = pd.util.hash_array(rows.astype(np.int64) << 32 ^ columns).sum()
            shares = np.random.default_rng([seed, int(key)]).random(len(rows))
            return quantile(world.probabilities(rows, columns, times), shares)

        return levels

    def _fit(
        self,
        ratings: Ratings,
        monitor: Monitor,
        user_features: pd.DataFrame | None,
        item_features: pd.DataFrame | None,
    ) -> Posterior:
        rank = sampling.usual_rank(ratings) if self.rank is None else self.rank
        rank, sweeps = check_integer("rank", rank, 1, MOST_RANK), self._sweeps(ratings)
        random = np.random.default_rng(seed_of(self.random_state))
        tables = user_features, item_features
        with Pool(self.n_jobs) as pool:
            return sampling.fit(ratings, tables, rank, sweeps, monitor, random, pool)

    def _fold_in(self, model: Posterior, ratings: Ratings) -> Posterior:
        return fold_in(model, ratings, self.n_jobs)

    def _update(self, model: Posterior, merged: Ratings) -> Posterior:
        random = np.random.default_rng([seed_of(self.random_state), len(merged)])
        with Pool(self.n_jobs) as pool:
            return sampling.update(model, merged, max(32, self._sweeps(merged) // 3), random, pool)

    def _sweeps(self, ratings: Ratings) -> int:
        if self.max_iter is None:
            return sampling.usual_sweeps(ratings)
        return check_integer("max_iter", self.max_iter, 1)
