"""The Bayesian ordinal model, fitted by Gibbs sampling."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mmmf.compute.threads import Pool
from mmmf.data import Ratings
from mmmf.data.pairs import Cells
from mmmf.errors import InputError
from mmmf.estimators.checks import MOST_RANK, check_integer, seed_of
from mmmf.estimators.factorization import Factorization
from mmmf.estimators.filling import check_size, filled_table
from mmmf.estimators.monitor import Monitor
from mmmf.io import read_pairs
from mmmf.losses import check_choice
from mmmf.model.fitted import quantile
from mmmf.model.posterior import Posterior
from mmmf.model.prediction import PairFunction
from mmmf.solvers.correcting.selection import selection_for

if TYPE_CHECKING:
    from mmmf.solvers.gibbs.sampling import Plan

_MOST_CHAINS = 64
_FIRST_SAVE = 10.0  # seconds: a shorter fit writes no checkpoint


class BayesianMMMF(Factorization):
    """The most accurate model here. It averages over its parameters, and has nothing to tune.

    Each user has their own thresholds and noise. The priors learn from who rated what and from any
    side tables, and where ratings have timestamps each user has a temporal bias.

    Parameters
    ----------
    rank
        Factors for each user and item. None takes 16 to 64, more for denser data; for "item", 4 +
        2√items.
    max_iter
        Sweeps of each chain, of which the first are discarded. None takes 96 to 256, more for
        smaller data; for "item", 120 to 600, more for more items.
    thresholds
        "user" gives each user their own, on one scale. "item" gives each item its own, which each
        user stretches in their own way: the model for questionnaires. "auto" takes "item" where the
        items' scales differ.
    chains
        How many to run from different starts, and average. None takes 1, or 2 for "item".
    levels
        The whole scale, for ratings that may lack some of it.
    n_jobs
        Threads; None is every core. The result does not depend on it.
    random_state
        Seeds the sampler.
    verbose
        Show progress on standard error.

    Examples
    --------
    >>> model = mmmf.BayesianMMMF().fit(mmmf.datasets.sample())
    >>> model.predict_proba([(1, 42)]).shape
    (1, 5)
    """

    __module__ = "mmmf"  # the name that pickles keep

    def __init__(
        self,
        rank: int | None = None,
        *,
        max_iter: int | None = None,
        thresholds: str = "auto",
        chains: int | None = None,
        levels: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.rank = rank
        self.max_iter = max_iter
        self.thresholds = thresholds
        self.chains = chains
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
        """Predict the pairs' ratings as a table.

        Parameters
        ----------
        X, rule
            As for `predict`.
        probabilities
            Add the chance of each level, as p_4, p_4.5 and so on.
        interval
            Add the levels `low` and `high`, which hold the rating with at least this chance, and
            `spread`: the standard deviation of `expected`, which more ratings would narrow.

        Returns
        -------
        pandas.DataFrame
            A row for each pair: user, item, rating, expected (the mean rating) and known (whether
            the model has seen both the user and the item).
        """
        pairs = read_pairs(X)
        frame = super().predict_frame(
            pairs, rule=rule, probabilities=probabilities, interval=interval
        )
        if interval is not None:
            model, cells = self._located(pairs)
            spread = cells.map(model.spread, self.n_jobs)
            frame.insert(frame.columns.get_loc("high") + 1, "spread", spread)
        return frame

    def fill(self, *, rule: str = "median", draws: int | None = None) -> Any:
        """Complete the table of users by items.

        Parameters
        ----------
        rule
            As for `predict`.
        draws
            Return a list of this many tables instead, whose gaps are drawn from the posterior.
            Predictions shrink variances and inflate correlations, and these tables do not.

        Returns
        -------
        pandas.DataFrame, or a list of them
            The training ratings in their cells, and predictions or draws in all the others.
        """
        if draws is None:
            return super().fill(rule=rule)
        if rule != "median":
            raise InputError("A rule means nothing with draws, which pick levels at random.")
        draws = check_integer("draws", draws, 1)
        check_size(len(self._model.users), len(self._model.items), draws)
        return [filled_table(self._model, levels, self.n_jobs) for levels in self._draws(draws)]

    def _draws(self, count: int) -> Iterator[PairFunction]:
        """Yield `count` imputations, each as a function from (user, item) pairs to drawn levels.

        A questionnaire has a sampler of its own for this. Other ratings continue the fit's chain.
        """
        from mmmf.estimators.imputing import Imputation
        from mmmf.solvers.gibbs.sampling import draws

        if imputation := Imputation.of_ratings(self):
            yield from islice(imputation.levels(), count)
            return
        random = np.random.default_rng([seed_of(self.random_state), 0])
        for draw in islice(draws(self._model, random, self.n_jobs), count):
            draw = replace(draw, selection=selection_for(draw, self._model, random))
            yield partial(_simulated, draw, int(random.integers(2**63)))

    def _fit(
        self,
        ratings: Ratings,
        monitor: Monitor,
        user_features: pd.DataFrame | None,
        item_features: pd.DataFrame | None,
        folder: Any = None,
    ) -> Posterior:
        from mmmf.solvers.checkpoint import Checkpoint
        from mmmf.solvers.gibbs.sampling import fit

        check_choice("thresholds", self.thresholds, ("auto", "user", "item"))
        if ratings.scale.is_mixed and self.thresholds == "user":
            raise InputError(
                f"The items are on different scales ({ratings.scale}), so they cannot share a "
                'user\'s thresholds. Use `thresholds="item"`, or declare one scale with `levels=`.'
            )
        plan = self._plan(_unweighted(ratings), ratings.scale.is_mixed or self.thresholds == "item")
        seed, tables = seed_of(self.random_state), (user_features, item_features)
        options = repr((plan, seed, monitor.patience)), tables
        checkpoint = Checkpoint(folder, ratings, options, _FIRST_SAVE) if folder else None
        random = np.random.default_rng(seed)
        with Pool(self.n_jobs) as pool:
            return fit(ratings, tables, plan, monitor, random, pool, checkpoint)

    def _fold_in(self, model: Posterior, ratings: Ratings) -> Posterior:
        from mmmf.solvers.gibbs.fold_in import fold_in

        return fold_in(model, _unweighted(ratings), self.n_jobs)

    def _update(self, model: Posterior, merged: Ratings) -> Posterior:
        from mmmf.solvers.gibbs.sampling import update

        plan = self._plan(_unweighted(merged), model.by_item)
        plan = plan._replace(sweeps=max(32, plan.sweeps // 3))
        random = np.random.default_rng([seed_of(self.random_state), len(merged)])
        with Pool(self.n_jobs) as pool:
            return update(model, merged, plan, random, pool)

    def _plan(self, ratings: Ratings, by_item: bool) -> "Plan":
        from mmmf.solvers.gibbs.sampling import Plan

        def given(name: str, usual: int, most: int | None = None) -> int:
            value = getattr(self, name)
            return usual if value is None else check_integer(name, value, 1, most)

        usual = Plan.usual(ratings, by_item)
        rank, chains = (
            given("rank", usual.rank, MOST_RANK),
            given("chains", usual.chains, _MOST_CHAINS),
        )
        return Plan(by_item, rank, given("max_iter", usual.sweeps), chains)


def _unweighted(ratings: Ratings) -> Ratings:
    if ratings.weights is None or (ratings.weights == 1).all():
        return ratings
    model, other_way = "`BayesianMMMF`", "use the default model, which takes them"
    if ratings.scale.is_mixed:
        model, other_way = "The model for items on different scales", "apply them in your analysis"
    raise InputError(
        f"{model} cannot honour weights: its sampler draws one latent value for each rating. "
        f"Leave the weights out, or {other_way}."
    )


def _simulated(draw: Posterior, seed: int, cells: Cells) -> np.ndarray:
    """Draw a level for each cell, given one draw of all the parameters.

    `draw.selection` corrects for people rating what they like. It acts on the levels' chances, so
    where there is one, the level is drawn from those and not from a latent value.
    """
    # A block of cells has a stream of its own, whichever thread takes it.
    key = pd.util.hash_array(cells.rows.astype(np.int64) << 32 ^ cells.columns).sum()
    random = np.random.default_rng([seed, int(key)])
    if draw.selection is not None:
        return quantile(draw.probabilities(cells), random.random(len(cells)))
    return draw.simulate(cells, random.standard_normal(len(cells)))
