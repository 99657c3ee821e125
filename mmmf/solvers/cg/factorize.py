"""Fit a model by CG: tune it on a part of the ratings, then fit it on all of them."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from mmmf import progress
from mmmf.compute.threads import Pool
from mmmf.errors import warn
from mmmf.model.point import Link, PointModel, Regularization
from mmmf.model.side_features import SideFeatures
from mmmf.solvers.cg.fit_state import Fit, Settings
from mmmf.solvers.cg.initialization import is_sparse, natural_regularization
from mmmf.solvers.cg.passes import Passes
from mmmf.solvers.cg.tuning import tune
from mmmf.solvers.features.side_fit import fit_side

# (iteration, objective, a function that gives the model so far) -> whether to stop
Monitor = Callable[[int, float, Callable[[], PointModel]], bool]
Describe = Callable[[Passes], tuple[SideFeatures, SideFeatures]]
Start = Callable[..., Fit]  # `Fit.start`, or a version that keeps a checkpoint

# The best λ has been between a third and twice that of `natural_regularization`.
_FIRST_SHARE, _FIRST_SHARE_IF_SPARSE = 0.55, 0.7
_HELD_OUT_SHARE = 0.15
_MOST_HELD_OUT = 100_000
_FEWEST_HELD_OUT = 30
_MOST_SWEEPS = 200
# A fit by quick sweeps that continues from the search for λ has already had a dozen sweeps, and its
# predictions have settled, so it stops at a looser tolerance.
_TOLERANCE, _TOLERANCE_AFTER_SEARCH = 1e-4, 1e-3
_PATTERN_WIDTH = 64


def describe(
    passes: Passes,
    pool: Pool,
    seed: int = 0,
    who_rated: bool = False,
    user_features: pd.DataFrame | None = None,
    item_features: pd.DataFrame | None = None,
) -> tuple[SideFeatures, SideFeatures]:
    """Learn the features of the users and of the items: by default, their numbers of ratings."""
    random, width = np.random.default_rng(seed), _PATTERN_WIDTH if who_rated else 0
    by_user, by_item = passes.rows(by_user=True), passes.rows(by_user=False)
    return (
        fit_side(passes.ratings.users, by_user, by_item, user_features, width, random, pool),
        fit_side(passes.ratings.items, by_item, by_user, item_features, width, random, pool),
    )


def factorize(
    settings: Settings, passes: Passes, sides: Describe, monitor: Monitor, start: Start = Fit.start
) -> PointModel:
    """Tune and fit a model. `sides` learns the features, and `monitor` may stop the fit."""
    regularization = natural_regularization(settings.loss, passes, settings.plain)
    share = _FIRST_SHARE_IF_SPARSE if is_sparse(passes) else _FIRST_SHARE
    first = settings.regularization or share * regularization.factors
    regularization = replace(regularization, factors=first)
    n_held_out = min(int(_HELD_OUT_SHARE * passes.level_counts.sum()), _MOST_HELD_OUT)
    settled = settings.regularization and settings.gives_odds
    if settled or n_held_out < _FEWEST_HELD_OUT:
        return finish(
            start(settings, passes, sides(passes), regularization).start_from_svd(), monitor
        )
    regularization, point, link = _tune_on_part(
        settings, passes, sides, regularization, n_held_out, start
    )
    fit = start(settings, passes, sides(passes), regularization)
    fit.x.flat[:], fit.link = point, link
    has_settled = fit.may_stop_early and settings.regularization is settings.max_iter is None
    return finish(fit, monitor, _TOLERANCE_AFTER_SEARCH if has_settled else _TOLERANCE)


def _tune_on_part(
    settings: Settings,
    passes: Passes,
    sides: Describe,
    regularization: Regularization,
    n_held_out: int,
    start: Start,
) -> tuple[Regularization, np.ndarray, Link]:
    """Tune on part of the ratings, and return the regularization, parameters and link.

    This is a function of its own so that the part's memory is freed before the final fit.
    """
    part, held_out = passes.hold_out(n_held_out / passes.level_counts.sum(), settings.seed)
    fit = start(settings, part, sides(part), regularization).start_from_svd()
    tune(fit, held_out)
    if settings.regularization is None:  # the natural λ grows with the root of the count
        growth = np.sqrt(passes.level_counts.sum() / part.level_counts.sum())
        fit.regularize(growth * fit.objective.regularization.factors)
    return fit.objective.regularization, fit.x.flat, fit.link


def finish(fit: Fit, monitor: Monitor, usual_tolerance: float = _TOLERANCE) -> PointModel:
    """Run the fit to convergence, or for as long as the settings and the monitor allow."""
    settings = fit.settings
    most = settings.max_iter or _MOST_SWEEPS * settings.steps_per_sweep
    tolerance = usual_tolerance if settings.tol is None else settings.tol
    with progress.task("Fitting", settings.max_iter) as advance:

        def watch(iteration: int, value: float) -> bool:
            advance()
            return monitor(iteration, value, fit.model)

        if not fit.run(most, tolerance, watch) and settings.max_iter is None:
            message = f"The fit had not converged after {most} iterations; max_iter allows more."
            warn(message)
    return fit.model()
