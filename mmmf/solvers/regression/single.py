"""Fit one regression by conjugate gradient, then calibrate its thresholds and probabilities."""

from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from scipy.special import log_expit, softmax

from mmmf import progress
from mmmf.errors import FitError
from mmmf.losses.calibration import fit_sharpness
from mmmf.losses.derivatives import derivatives
from mmmf.losses.squared import Squared
from mmmf.losses.thresholds import AllThreshold
from mmmf.solvers.cg.conjugate import conjugate_gradient
from mmmf.solvers.regression.goal import Goal
from mmmf.solvers.regression.hinge import approaches
from mmmf.solvers.regression.network import Features, Layer, Network, activations
from mmmf.solvers.regression.regression_objective import RegressionObjective

_HINGE_WIDTHS = (0.5, 0.05, 0.005)
# One iteration may gain little by chance, so convergence is judged over this many.
_WINDOW = 5


@dataclass(frozen=True)
class Samples:
    X: Features
    codes: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True)
class RegressionSettings:
    """The options of one regression's fit."""

    regularization: float = 0.0
    hidden_units: int = 0
    max_iter: int = 300
    tol: float = 1e-12
    seed: int = 0


@dataclass(frozen=True)
class Regression:
    """A fitted regression: its layers, its cuts and the record of its fit."""

    goal: Goal
    layers: list[Layer]
    cuts: np.ndarray
    history: list[dict[str, float]]
    converged: bool
    sharpness: float = 1.0

    def scores(self, X: Features) -> np.ndarray:
        z = activations(self.layers, X)[-1]
        return z if self.goal.per_level else z[:, 0]

    def probabilities(self, z: np.ndarray) -> np.ndarray:
        if self.goal.per_level:  # each level's chance against the rest, scaled to add up to one
            return softmax(log_expit(self.sharpness * z), axis=1)
        return self.goal.loss.probabilities(z, self.cuts, self.sharpness)

    def rescored(self, scale: float, shift: float) -> "Regression":
        """Return the equivalent regression whose score is scale · z + shift."""
        *hidden, last = self.layers
        layers = [*hidden, Layer(scale * last.weights, scale * last.intercepts + shift)]
        cuts, sharpness = scale * self.cuts + shift, self.sharpness / scale
        return replace(self, layers=layers, cuts=cuts, sharpness=sharpness)


def fit_regression(goal: Goal, samples: Samples, settings: RegressionSettings) -> Regression:
    """Minimise the goal's objective, then fit any thresholds or sharpness that it leaves open."""
    fit = _minimise(goal, samples, settings)
    if goal.name == "binary":
        fit = _with_other_thresholds(fit, samples)
    if goal.name == "ranking":
        fit = _with_link(fit, samples)
    elif goal.ranking_weight or not goal.loss.is_likelihood:
        fit = _with_sharpness(fit, samples)
    return _in_plain_units(fit)


def _minimise(goal: Goal, samples: Samples, settings: RegressionSettings) -> Regression:
    """Run conjugate gradient on each approximation of the loss in turn, and return the fit."""
    codes, weights = samples.codes, samples.weights
    targets = goal.targets(codes)
    network = Network(samples.X, weights, settings.hidden_units, targets.shape[1])
    point = np.concatenate(
        [network.start(np.random.default_rng(settings.seed)), goal.start(targets, weights)]
    )
    stages = approaches(goal.loss, _HINGE_WIDTHS)
    history: list[dict[str, float]] = []
    with progress.task("Fitting the regression", settings.max_iter) as advance:
        for stage, loss in enumerate(stages):
            objective = RegressionObjective(
                goal, loss, network, codes, weights, settings.regularization
            )
            budget = (settings.max_iter - len(history)) // (len(stages) - stage)
            steps = conjugate_gradient(objective.evaluate, point, objective.project)
            values = [next(steps)[1]]
            if not np.isfinite(values[0]):
                raise FitError("The objective is not finite. Scale the features and weights down.")
            for point, value in islice(steps, budget):  # noqa: B007  (the last point is the fit)
                values.append(value)
                history.append({"objective": value, **objective.parts[value]})
                advance()
                if values[-_WINDOW:][0] - value <= settings.tol * values[0]:
                    break
    flat, cuts = np.split(point, [network.size])
    return Regression(goal, network.layers(flat), cuts, history, len(values) <= budget)


def _with_other_thresholds(fit: Regression, samples: Samples) -> Regression:
    """Add a threshold for every level to a fit of the binary loss.

    With the scores fixed, all-threshold is a separate binary problem for each threshold, so the one
    that was already fitted stays where it is.
    """
    z, loss = fit.scores(samples.X), approaches(fit.goal.loss, _HINGE_WIDTHS)[-1]

    def evaluate(cuts: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        terms = derivatives(loss, z, samples.codes, cuts, samples.weights)
        return terms.values.sum(), terms.cut_slopes, np.full(len(cuts), samples.weights.sum())

    start = fit.cuts.repeat(len(fit.goal.values) - 1)
    cuts, _ = list(islice(conjugate_gradient(evaluate, start), RegressionSettings.max_iter))[-1]
    return replace(fit, cuts=np.sort(cuts))


def _with_link(fit: Regression, samples: Samples) -> Regression:
    """Add thresholds and a sharpness to a ranking fit, by regressing the levels on its scores."""
    goal = Goal("all-threshold", AllThreshold(), fit.goal.values)
    link = fit_regression(
        goal, replace(samples, X=fit.scores(samples.X)[:, None]), RegressionSettings()
    )
    weight, intercept = link.layers[0]
    sharpness = max(weight.item(), 1e-6)
    return replace(fit, cuts=(link.cuts - intercept) / sharpness, sharpness=sharpness)


def _with_sharpness(fit: Regression, samples: Samples) -> Regression:
    """Add the sharpness that gives the training samples the least log-loss."""
    z, codes, weights = fit.scores(samples.X), samples.codes, samples.weights
    if fit.goal.per_level:
        K = len(fit.goal.values)
        z, codes, weights = z.ravel(), fit.goal.targets(codes).ravel(), weights.repeat(K)
    return replace(fit, sharpness=fit_sharpness(fit.goal.loss, z, codes, fit.cuts, weights))


def _in_plain_units(fit: Regression) -> Regression:
    """Shift and scale the scores into the units that users expect.

    Squared error scores in the levels' units. The dividing threshold of a binary problem moves to
    zero. Other threshold losses get an intercept of zero.
    """
    goal, cuts = fit.goal, fit.cuts
    if isinstance(goal.loss, Squared):
        scale = np.ptp(goal.values) / np.ptp(cuts)
        return fit.rescored(scale, goal.values[0] - scale * cuts[0])
    if not isinstance(goal.loss, AllThreshold):
        return fit
    if goal.name == "binary" or len(cuts) == 1:
        return fit.rescored(1, -cuts[goal.high - 1 if goal.name == "binary" else 0])
    return fit.rescored(1, -fit.layers[-1].intercepts.item())
