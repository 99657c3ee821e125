"""The paper's formulas, slowly and literally, to check the kernels against."""

import numpy as np
from scipy.special import logsumexp

from mmmf.losses.ordistic import Ordistic
from mmmf.losses.squared import Squared
from mmmf.losses.thresholds import AllThreshold, ImmediateThreshold

PENALTY = {
    "logistic": lambda m: np.logaddexp(0, -m),
    "hinge": lambda m: max(0, 1 - m),
    "smooth-hinge": lambda m: 0 if m >= 1 else (1 - m) ** 2 / 2 if m > 0 else 0.5 - m,
    "modified-least-squares": lambda m: 0 if m >= 1 else (1 - m) ** 2,
}
LOSSES = [
    *(AllThreshold(penalty) for penalty in PENALTY),
    *(ImmediateThreshold(penalty) for penalty in PENALTY),
    Ordistic(True),
    Ordistic(False),
    Squared(),
]


def loss_of(loss, z, y, cuts):
    if isinstance(loss, Squared):
        return (z - cuts[y]) ** 2 / 2
    if isinstance(loss, Ordistic):
        n_inner = len(cuts) // 2 - 1 if loss.learn_priors else len(cuts)
        means = np.array([-1, *cuts[:n_inner], 1])
        log_joint = (cuts[n_inner:] if loss.learn_priors else 0) - (z - means) ** 2 / 2
        return logsumexp(log_joint) - log_joint[y]
    f = PENALTY[loss.penalty]
    if isinstance(loss, ImmediateThreshold):
        edges = [-np.inf, *cuts, np.inf]
        return f(z - edges[y]) + f(edges[y + 1] - z)
    return sum(f((-1 if level < y else 1) * (cut - z)) for level, cut in enumerate(cuts))


def finite_differences(function, point, step=1e-6):
    steps = step * np.eye(len(point))
    return np.array([function(point + h) - function(point - h) for h in steps]) / (2 * step)
