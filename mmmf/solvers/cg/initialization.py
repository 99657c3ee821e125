"""Choose a fit's starting point and the scale of its regularization, from the loss at zero."""

import numpy as np

from mmmf.data.shares import smoothed
from mmmf.losses import Loss
from mmmf.losses.derivatives import Derivatives, derivatives
from mmmf.model.point import Regularization
from mmmf.solvers.cg.objective import Objective, second_moments
from mmmf.solvers.cg.parameters import Half, Parameters
from mmmf.solvers.cg.passes import Passes, mean_weight

# The priors on offsets and on cuts each weigh as much as this many average ratings.
_OFFSET_RATINGS = 3.0
_PULL_RATINGS = 6.0
_COUNT_POWER = 0.3
# Passes of subspace iteration, by item and by user. They cost a sweep, and save three.
_POWER_STEPS = 7
# Between passes, factors are scaled to this share of the targets' variance.
_START_SIZE = 0.1
# Ratings are sparse if there are fewer than 15 for each user plus 4 for each item. The passes then
# find mostly noise, so the factors start smaller, and two of them start as a share of the offsets.
_SPARSE, _SPARSE_START_SIZE = (15, 4), 0.03
_OFFSET_SHARE = 0.3


def is_sparse(passes: Passes) -> bool:
    """Return whether the users and items have few ratings each."""
    return passes.level_counts.sum() < np.dot(_SPARSE, passes.ratings.shape)


def start_cuts(loss: Loss, passes: Passes) -> tuple[np.ndarray, np.ndarray]:
    """Return each level's share of the ratings, and the initial cuts for those shares."""
    shares = smoothed(passes.weight_sums[0] / mean_weight(passes))
    return shares, loss.start(shares, passes.ratings.scale.values)


def _at_zero(loss: Loss, passes: Passes) -> tuple[np.ndarray, Derivatives]:
    """Return the levels' shares, and the loss's derivatives at z = 0, weighted by those."""
    shares, cuts = start_cuts(loss, passes)
    return shares, derivatives(loss, np.zeros(len(shares)), np.arange(len(shares)), cuts, shares)


def natural_regularization(loss: Loss, passes: Passes, plain: bool) -> Regularization:
    """Return regularization weights that mean the same under any loss and on any scale.

    Factors grow from zero only where the matrix of the loss's slopes has a singular value above λ.
    The natural λ is the largest that noise alone gives: σ (√ratings a user + √ratings an item).
    """
    shares, terms = _at_zero(loss, passes)
    mean_square = passes.weight_sums[1].sum() / passes.level_counts.sum()
    noise = np.sqrt(mean_square * np.sum(terms.slopes**2 / shares))
    edge = float(noise * np.sqrt(passes.level_counts.sum() / passes.ratings.shape).sum())
    if plain:
        return Regularization(edge, count_power=0.0, offsets=0.0, pull=0.0, prior_means=False)
    offsets = _OFFSET_RATINGS * mean_weight(passes) * float(terms.curvatures.sum())
    pull = _PULL_RATINGS * mean_weight(passes) * float(terms.cut_curvatures.max(initial=0))
    return Regularization(edge, _COUNT_POWER, offsets, pull, prior_means=True)


def start_from_svd(objective: Objective, x: Parameters, rank: int, seed: int) -> None:
    """Set the factors and offsets near a truncated SVD of the loss's slopes, by subspace iteration.

    Around zero the loss is nearly a squared error with a target for each level, which a pass can
    look up instead of evaluating the loss.
    """
    shares, terms = _at_zero(objective.loss, objective.passes)
    curvature = float(terms.curvatures.sum())
    targets = (-terms.slopes / shares / curvature).astype(np.float32)
    sparse = is_sparse(objective.passes)
    size = (_SPARSE_START_SIZE if sparse else _START_SIZE) * float(shares @ targets**2)
    users, items, _ = objective.halves(x)
    random = np.random.default_rng(seed)
    x.users.factors[:, :rank] = random.random((len(x.users.offsets), rank), np.float32) - 0.5
    for step in range(_POWER_STEPS):
        half = users if step % 2 else items
        # The pass takes the other side's factors to be uncorrelated, so turn them until they are.
        # They are scaled up too: on sparse ratings they would otherwise fade to nothing.
        counts = objective.passes.rows(not half.by_user).counts
        factors, spread = half.other.factors[:, :rank], np.zeros_like(half.spread)
        variances, axes = np.linalg.eigh(second_moments(factors, counts))
        scale = size / max(float(variances.sum()), 1e-30)
        factors[:] = factors @ (axes * scale**0.5)
        spread[:rank] = np.maximum(variances, 0) * scale
        prior = half.prior._replace(
            precisions=half.prior.precisions / curvature,
            offset_precision=half.prior.offset_precision / curvature,
        )
        objective.passes.power_step(targets, half._replace(prior=prior, spread=spread))
    if sparse and rank > 4 and objective.regularization.offsets:
        _copy_offsets(users, items, 0)
        _copy_offsets(items, users, 1)


def _copy_offsets(half: Half, opposite: Half, factor: int) -> None:
    """Set one factor to a share of the offsets on one side, and to a constant on the other side.

    Where offsets vary more than their prior allows, such a factor makes up the difference. From a
    small start it would take a dozen sweeps to grow, and where it is not needed it soon fades.
    """
    copies = _OFFSET_SHARE * (half.free.offsets - half.free.offsets.mean())
    # This constant makes the two sides' penalties equal, which makes their sum least.
    constant = (half.prior.precisions @ copies**2 / opposite.prior.precisions.sum()) ** 0.25
    half.free.factors[:, factor] = copies / max(constant, 1e-6)
    opposite.free.factors[:, factor] = constant
