"""MMMF: the factorization under an ordinal loss, fitted by conjugate gradient."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from mmmf.compute.threads import Pool
from mmmf.data import Ratings
from mmmf.errors import InputError, warn
from mmmf.estimators.checks import MOST_RANK, check_integer, check_number, seed_of
from mmmf.estimators.distributing import refuse_on_cluster
from mmmf.estimators.factorization import Factorization
from mmmf.estimators.monitor import Monitor
from mmmf.estimators.options import without_effect
from mmmf.losses import check_choice, make_loss
from mmmf.model.point import PointModel

# Solvers are imported where they are used, so that a model that only predicts never loads them.
if TYPE_CHECKING:
    from mmmf.cluster.sharded import Sharded
    from mmmf.solvers.cg.fit_state import Settings
    from mmmf.solvers.cg.passes import Passes


class MMMF(Factorization):
    """Predicts ratings from scores X = UV' plus offsets, cut into levels by learned thresholds.

    Parameters
    ----------
    rank
        Factors for each user and item. The regularization, not the rank, limits overfitting.
    loss
        "all-threshold", "immediate-threshold", "ordistic" or "squared".
    penalty
        For the threshold losses: "logistic", "smooth-hinge", "hinge" or "modified-least-squares".
    priors
        The ordistic loss's level priors: "learned", or "fixed" and equal.
    solver
        "alternating" or "joint". The ranking term needs the joint one.
    thresholds
        "user" for each user's own, or "shared".
    regularization
        λ, or "auto" to choose it on a part of the training ratings.
    max_iter
        The most iterations of the final fit. None runs it to convergence.
    tol
        The fit has converged when a sweep gains less than this share of the objective. None takes
        1e-4, or 1e-3 where the search for λ has nearly finished a large fit already.
    plain
        Fit the published objective: no offsets, count scaling, prior means or pull.
    who_rated
        Also learn from who rated what. Slower, and often more accurate.
    ranking_weight, ranking_margin
        A pairwise term over each user's ratings.
    levels
        The scale, where the training ratings may lack a level.
    n_jobs
        Threads; None means every core. The result does not depend on it.
    random_state
        Seeds the start, and the ratings that "auto" holds out.
    verbose
        Show progress on standard error.

    Examples
    --------
    >>> model = mmmf.MMMF(rank=8).fit(mmmf.datasets.sample())
    >>> model.item_factors_.shape[1]
    8
    """

    __module__ = "mmmf"  # the name that pickles keep

    def __init__(
        self,
        rank: int = 32,
        *,
        loss: str = "all-threshold",
        penalty: str = "logistic",
        priors: str = "learned",
        solver: str = "alternating",
        thresholds: str = "user",
        regularization: float | str = "auto",
        max_iter: int | None = None,
        tol: float | None = None,
        plain: bool = False,
        who_rated: bool = False,
        ranking_weight: float = 0.0,
        ranking_margin: float = 1.0,
        levels: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.rank = rank
        self.loss = loss
        self.penalty = penalty
        self.priors = priors
        self.solver = solver
        self.thresholds = thresholds
        self.regularization = regularization
        self.max_iter = max_iter
        self.tol = tol
        self.plain = plain
        self.who_rated = who_rated
        self.ranking_weight = ranking_weight
        self.ranking_margin = ranking_margin
        self.levels = levels
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @property
    def regularization_(self) -> float:
        """The λ that the model was fitted with."""
        return self._model.regularization.factors

    def _settings(self) -> "Settings":
        """Check the parameters, and return them as the solver's settings."""
        from mmmf.solvers.cg.fit_state import Settings

        check_choice("solver", self.solver, ("alternating", "joint"))
        if self.thresholds == "item":
            raise InputError('`thresholds="item"` is for `BayesianMMMF`.')
        check_choice("thresholds", self.thresholds, ("user", "shared"))
        regularization = None
        if self.regularization != "auto":
            regularization = check_number("regularization", self.regularization, 1e-6, "'auto' or ")
        return Settings(
            loss=make_loss(self.loss, self.penalty, self.priors),
            rank=check_integer("rank", self.rank, 1, MOST_RANK),
            joint=self.solver == "joint" or bool(self.ranking_weight),
            personal=self.thresholds == "user",
            plain=bool(self.plain),
            regularization=regularization,
            max_iter=None if self.max_iter is None else check_integer("max_iter", self.max_iter, 1),
            tol=None if self.tol is None else check_number("tol", self.tol, 0),
            ranking_weight=check_number("ranking_weight", self.ranking_weight, 0),
            ranking_margin=check_number("ranking_margin", self.ranking_margin, -100),
            seed=seed_of(self.random_state),
        )

    def _check_for_cluster(self) -> None:
        refuse_on_cluster(ranking_weight=self._settings().ranking_weight or None)

    def _fit(
        self,
        ratings: Any,
        monitor: Monitor,
        user_features: pd.DataFrame | None,
        item_features: pd.DataFrame | None,
        folder: Any = None,
    ) -> PointModel:
        from mmmf.solvers.cg import extend
        from mmmf.solvers.cg.factorize import Start, describe, factorize
        from mmmf.solvers.cg.fit_state import Fit
        from mmmf.solvers.cg.resuming import RunRecord
        from mmmf.solvers.checkpoint import Checkpoint
        from mmmf.solvers.features.side_fit import with_table_ids

        settings = self._settings()
        if self.plain and (self.who_rated or not (user_features is item_features is None)):
            raise InputError("The plain objective has no priors from features or who rated what.")
        self._remark_on(ratings)
        with_table_rows = with_table_ids(ratings, user_features, item_features)

        def complete(model: PointModel) -> PointModel:
            model = extend.with_ids(model, with_table_rows.users, with_table_rows.items)
            return (
                replace(model, ratings=with_table_rows) if isinstance(ratings, Ratings) else model
            )

        start: Start = Fit.start
        report: Any = monitor
        if folder:
            options = (
                repr((settings, bool(self.who_rated), monitor.patience)),
                user_features,
                item_features,
            )
            record = RunRecord(Checkpoint(folder, ratings, options))
            start, report = record.start, partial(record.watch, monitor)

        def watch(iteration: int, value: float, snapshot: Any) -> bool:
            return report(iteration, value, lambda: complete(snapshot()))

        with Pool(self.n_jobs) as pool, _passes_over(ratings, pool) as passes:
            features: Any = {"user_features": user_features, "item_features": item_features}
            sides = partial(
                describe, pool=pool, seed=settings.seed, who_rated=self.who_rated, **features
            )
            return complete(factorize(settings, passes, sides, watch, start))

    def _remark_on(self, ratings: "Ratings | Sharded") -> None:
        """Warn of parameters that have no effect, and of ratings that suit another model better."""
        remarks = [
            f"`{n}=` means nothing {why}." for n, why in without_effect(self._given()).items()
        ]
        if self.ranking_weight and self.solver != "joint":
            remarks.append('`ranking_weight=` needs `solver="joint"`, so that one is used.')
        if ratings.scale.is_mixed:
            remarks.append(
                "The items' scales differ, but this model puts one set of thresholds on them all."
                ' `BayesianMMMF` with `thresholds="item"` gives each its own, and is more accurate.'
            )
        for remark in remarks:
            warn(remark)

    def _fold_in(self, model: PointModel, ratings: Ratings) -> PointModel:
        from mmmf.solvers.cg import extend

        with Pool(self.n_jobs) if len(ratings.users) > 1 else nullcontext(Pool(1)) as pool:
            return extend.fold_in(model, ratings, self.thresholds == "user", pool)

    def _update(self, model: PointModel, merged: Ratings) -> PointModel:
        from mmmf.solvers.cg import extend

        with Pool(self.n_jobs) as pool:
            return extend.update(self._settings(), model, merged, pool)


@contextmanager
def _passes_over(ratings: "Ratings | Sharded", pool: Pool) -> Iterator["Passes"]:
    """Yield what runs the solver's passes over the ratings: threads, or a cluster's workers."""
    if isinstance(ratings, Ratings):
        from mmmf.solvers.cg.passes import LocalPasses

        yield LocalPasses(ratings, pool)
        return
    from mmmf.cluster.sharded_passes import ClusterPasses
    from mmmf.cluster.workers import plain_failures

    with plain_failures():
        yield ClusterPasses(ratings)
