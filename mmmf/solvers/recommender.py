"""Learn the part of a model that makes lists: who picks what and, given times, what comes next."""

from dataclasses import replace

from mmmf.errors import InputError
from mmmf.model.fitted import Model
from mmmf.model.implicit import ImplicitFactors
from mmmf.solvers.implicit_als import SWEEPS, fit_implicit, fold_in_implicit
from mmmf.solvers.next_fit import fit_next, tastes
from mmmf.solvers.unrated_items import with_unrated_items


def fit_recommender(
    model: Model, for_now: bool, n_jobs: int | None, earlier: ImplicitFactors | None
) -> ImplicitFactors:
    """The model's recommender, with what it lacked. `earlier` is that from before an update."""
    ratings = model.training("Learning what comes next" if for_now else "Learning who picks what")
    require_times(for_now, ratings.times is not None)
    sweeps = SWEEPS if model.timeless else 0  # as version 1 took, whatever the size
    implicit = model.recommender or fit_implicit(ratings, n_jobs, earlier, sweeps)
    if for_now:
        weights = earlier.next_items.weights if earlier and earlier.next_items else None
        implicit = replace(implicit, next_items=fit_next(ratings, implicit, n_jobs, weights))
    return with_unrated_items(implicit, model)


def require_times(for_now: bool, is_dated: bool) -> None:
    if for_now and not is_dated:
        raise InputError('`by="next"` needs ratings with times, and these have none.')


def fold_into_recommender(
    recommender: ImplicitFactors, folded: Model, n_jobs: int | None
) -> ImplicitFactors:
    """The recommender of just the users of `folded`, with the items fixed."""
    now = recommender.next_items
    if now is not None:
        now = replace(now, tastes=tastes(folded.training("This"), recommender, now.weights.taste))
    return replace(fold_in_implicit(recommender, folded.by_user, n_jobs), next_items=now)
