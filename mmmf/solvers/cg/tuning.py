"""Choose the regularization, and calibrate the probabilities, on a held-out part of the ratings."""

from collections.abc import Callable

import numpy as np

from mmmf import progress
from mmmf.data import Ratings
from mmmf.data.pairs import Cells
from mmmf.losses.calibration import fit_sharpness, walk_downhill
from mmmf.model.point import Link, PointModel
from mmmf.solvers.cg.fit_state import Fit

# The path climbs or descends from its start by this ratio, for at most so many steps.
_RATIO = 1.3
_MOST_STEPS = 10
# Neighbours on the path differ by far more than a loosely converged fit does from an exact one.
# Many ratings make a sweep dear, and settle the errors sooner.
_TOLERANCE, _LOOSE_TOLERANCE, _MANY_RATINGS = 3e-4, 3e-3, 1 << 18
_MOST_SWEEPS = 12
_CALIBRATION_RATINGS = 10_000


def tune(fit: Fit, held_out: Ratings) -> None:
    """Leave `fit` warm, at the best regularization unless that is given, with its link set."""
    choosing = fit.settings.regularization is None
    is_large = fit.objective.passes.level_counts.sum() >= _MANY_RATINGS
    tolerance = _LOOSE_TOLERANCE if is_large else _TOLERANCE
    with progress.task("Choosing the regularization" if choosing else "Calibrating") as advance:

        def converge() -> None:
            most = _MOST_SWEEPS * fit.settings.steps_per_sweep
            fit.run(most, tolerance, lambda iteration, value: bool(advance()))
            fit.link = _calibrate(fit, held_out)

        converge()
        if choosing:
            _walk_path(fit, held_out, converge)


def _calibrate(fit: Fit, held_out: Ratings) -> Link:
    model, K = fit.model(), len(held_out.scale)
    sample = held_out.take(slice(None, None, 1 + len(held_out) // _CALIBRATION_RATINGS))
    scores, cuts = model.scores(sample.rows, sample.columns), model.cuts[sample.rows]
    sharpness = fit_sharpness(model.loss, scores, sample.codes, cuts, sample.weights)
    if fit.settings.gives_odds:
        return Link(sharpness)
    # The floor is a mixture's weights, found by expectation-maximisation with one prior rating.
    chances = model.loss.probabilities(scores, cuts, sharpness)
    chances = chances[np.arange(len(sample)), sample.codes]
    floor = np.full(K, 0.05 / K)
    weights = 1 if sample.weights is None else sample.weights / sample.weights.mean()
    for _ in range(20):
        blame = floor[sample.codes] / (floor[sample.codes] + (1 - floor.sum()) * chances)
        floor = (np.bincount(sample.codes, blame * weights, K) + 1 / K) / (len(sample) + 2)
    return Link(sharpness, floor.astype(np.float32))


def _walk_path(fit: Fit, held_out: Ratings, converge: Callable[[], None]) -> None:
    """Try larger values while they help; if the first does not, try smaller ones.

    Upward comes first because a warm start sheds factors much faster than it regrows them.
    """
    start = fit.objective.regularization.factors
    lowest, best_point, link = np.inf, fit.x.flat.copy(), fit.link

    def error_at(step: int) -> float:
        nonlocal lowest, link
        if step:
            fit.regularize(start * _RATIO**step)
            converge()
        if (error := smoothed_error(fit.model(), held_out)) < lowest:
            lowest, best_point[:], link = error, fit.x.flat, fit.link
        fit.x.flat[:], fit.link = best_point, link
        return error

    fit.regularize(start * _RATIO ** walk_downhill(error_at, range(-_MOST_STEPS, _MOST_STEPS + 1)))


def smoothed_error(model: PointModel, ratings: Ratings) -> float:
    """MAE, with the median's jump from one level to the next softened, which lessens its noise."""
    at_most = np.zeros(len(ratings), np.float32)
    chances, error = model.probabilities(Cells(ratings.rows, ratings.columns)), 0.0
    for level, gap in enumerate(np.diff(ratings.scale.values)):
        at_most += chances[:, level]
        low, high = np.square(np.square(at_most)), np.square(np.square(1 - at_most))
        wrong_side = np.where(ratings.codes <= level, high, low) / (low + high)
        error += gap * np.average(wrong_side.astype(float), weights=ratings.weights)
    return error
