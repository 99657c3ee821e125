"""Choose the regularization, and calibrate the probabilities, on a held-out part of the ratings."""

from collections.abc import Callable

import numpy as np

from mmmf import progress
from mmmf.data import Ratings
from mmmf.losses.calibration import fit_sharpness, walk_downhill
from mmmf.model.point import Link, score_pairs
from mmmf.solvers.cg.fit_state import Fit, Settings

# The search multiplies or divides λ by this ratio at each step, for at most this many steps.
_RATIO = 1.3
_MOST_STEPS = 10
# The search also ends at a step up that lowers the error by less than this share.
_NEGLIGIBLE = 1e-3
# The looser tolerance is for many ratings or quick sweeps. Neighbours on the path differ by far
# more than a loosely converged fit does from an exact one.
_TOLERANCE, _LOOSE_TOLERANCE, _MANY_RATINGS = 3e-4, 3e-3, 1 << 18
_MOST_SWEEPS, _SWEEPS_TO_SHED = 12, 2
_CALIBRATION_RATINGS = 10_000


def tune(fit: Fit, held_out: Ratings) -> None:
    """Set the fit's link, and choose its regularization unless that is given.

    The fit is left at the parameters that did best on `held_out`, from which the final fit starts.
    """
    choosing = fit.settings.regularization is None
    is_large = fit.may_stop_early or fit.objective.passes.level_counts.sum() >= _MANY_RATINGS
    tolerance = _LOOSE_TOLERANCE if is_large else _TOLERANCE
    with progress.task("Choosing the regularization" if choosing else "Calibrating") as advance:

        def held_out_error(sweeps: int = _MOST_SWEEPS) -> float:
            most = sweeps * fit.settings.steps_per_sweep
            fit.run(most, tolerance, lambda iteration, value: bool(advance()))
            x, rows = fit.x, held_out.rows
            scores = score_pairs(x.users, x.items, rows, held_out.columns)
            cuts = x.cuts.take(rows, axis=0, mode="clip")  # shared cuts are a single row
            fit.link = _calibrate(fit.settings, scores, cuts, held_out)
            return smoothed_error(fit.link.probabilities(fit.settings.loss, scores, cuts), held_out)

        if choosing:
            _walk_path(fit, held_out_error)
        else:
            held_out_error()


def _calibrate(settings: Settings, scores: np.ndarray, cuts: np.ndarray, held_out: Ratings) -> Link:
    """Return the link that gives these scores and cuts the least log-loss on `held_out`."""
    sampled = slice(None, None, 1 + len(held_out) // _CALIBRATION_RATINGS)
    sample, scores, cuts = held_out.take(sampled), scores[sampled], cuts[sampled]
    K = len(held_out.scale)
    sharpness = fit_sharpness(settings.loss, scores, sample.codes, cuts, sample.weights)
    if settings.gives_odds:
        return Link(sharpness)
    # The floor is a mixture's weights, found by expectation-maximisation with one prior rating.
    chances = settings.loss.probabilities(scores, cuts, sharpness)
    chances = chances[np.arange(len(sample)), sample.codes]
    floor = np.full(K, 0.05 / K)
    weights = 1 if sample.weights is None else sample.weights / sample.weights.mean()
    for _ in range(20):
        from_floor = floor[sample.codes] / (floor[sample.codes] + (1 - floor.sum()) * chances)
        floor = (np.bincount(sample.codes, from_floor * weights, K) + 1 / K) / (len(sample) + 2)
    return Link(sharpness, floor.astype(np.float32))


def _walk_path(fit: Fit, held_out_error: Callable[[int], float]) -> None:
    """Try larger values of λ while they help; if the first does not, try smaller ones.

    Larger values come first because a warm start shrinks factors much faster than it regrows them.
    """
    start = fit.objective.regularization.factors
    lowest, best_point, link = np.inf, fit.x.flat.copy(), fit.link

    def error_at(step: int) -> float:
        nonlocal lowest, link
        fit.regularize(start * _RATIO**step)
        sweeps = _SWEEPS_TO_SHED if step > 0 and fit.may_stop_early else _MOST_SWEEPS
        if (error := held_out_error(sweeps)) < lowest:
            lowest, best_point[:], link = error, fit.x.flat, fit.link
        else:
            fit.x.flat[:], fit.link = best_point, link
        return error

    steps = range(-_MOST_STEPS, _MOST_STEPS + 1)
    fit.regularize(start * _RATIO ** walk_downhill(error_at, steps, _NEGLIGIBLE))


def smoothed_error(chances: np.ndarray, ratings: Ratings) -> float:
    """Return the MAE of predicting the median level, given each level's probability.

    The median's jump from one level to the next is softened, which lessens the error's noise.
    """
    at_most, error = np.zeros(len(ratings), np.float32), 0.0
    for level, gap in enumerate(np.diff(ratings.scale.values)):
        at_most += chances[:, level]
        low, high = np.square(np.square(at_most)), np.square(np.square(1 - at_most))
        wrong_side = np.where(ratings.codes <= level, high, low) / (low + high)
        error += gap * np.average(wrong_side.astype(float), weights=ratings.weights)
    return error
