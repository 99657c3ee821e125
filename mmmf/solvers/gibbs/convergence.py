"""Whether chains have converged.

Split R-hat and the effective sample size are those of Gelman et al., Bayesian Data Analysis (3rd
edition, 11.4 and 11.5). They are taken of what the data can fix: factors may rotate, and a scale
may pass between thresholds, loadings and noise, with no change to any prediction.
"""

import numpy as np

from mmmf.solvers.gibbs.chain import Chain
from mmmf.solvers.gibbs.item_thresholds import ItemThresholdState

WORST_R_HAT, FEWEST_EFFECTIVE = 1.1, 20
_FEWEST_BATCHES = 6
_FEWEST_DRAWS = 8


def settled(scores: np.ndarray) -> bool:
    """False if the two halves of a trace, of batches × pairs, differ by more than their wobble.

    The scores are standardised, and the training loss is not consulted: long after predictions
    have settled, both wander as noise, temporal bias and weak factors trade places.
    """
    if len(scores) < _FEWEST_BATCHES:
        return False
    centred = scores - scores.mean(axis=1, keepdims=True, dtype=float)
    early, late = np.array_split(centred / (centred.std(axis=1, keepdims=True) + 1e-6), 2)
    wobble = (early.var(axis=0, ddof=1) + late.var(axis=0, ddof=1)) / 2
    return bool(np.square(early.mean(axis=0) - late.mean(axis=0)).mean() <= wobble.mean())


def item_statistics(chain: Chain, thresholds: ItemThresholdState) -> np.ndarray:
    """3 × items: of each item's latent, its standardised mean, the span of its thresholds, and its
    root mean square correlation with the other items'."""
    users, items = chain.users.vectors, chain.items.vectors
    each = np.full(len(users), 1 / len(users), np.float32)
    mean = each @ users
    covariance = users.T @ users / len(users) - np.outer(mean, mean)
    loadings = items.copy()
    loadings[:, -1] = 1
    shared = np.einsum("jd,jd->j", loadings @ covariance, loadings)
    deviations = np.sqrt(shared + (each @ chain.users.noise) * chain.items.noise)
    means = loadings @ mean + items[:, -1]
    stretches = np.exp(each @ thresholds.log_gaps.values)
    spans = (thresholds.items.gaps * stretches[thresholds.items.styles]).sum(axis=1)
    loadings /= deviations[:, None]
    weighted = loadings @ covariance
    squares = np.einsum("jd,jd->j", weighted @ (loadings[:-1].T @ loadings[:-1]), weighted)
    related = np.sqrt(np.maximum(squares - (shared / deviations**2) ** 2, 0) / len(items))
    return np.array([means / deviations, spans / deviations, related], np.float32)


def r_hat_and_ess(traces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of each quantity in chains × draws × quantities. NaN for a constant, or too few draws."""
    n = traces.shape[1] // 2
    if 2 * n < _FEWEST_DRAWS:
        unknown = np.full(traces.shape[2:], np.nan)
        return unknown, unknown
    halves = np.concatenate([traces[:, :n], traces[:, -n:]], dtype=np.float64)
    means = halves.mean(axis=1, keepdims=True)
    power = np.abs(np.fft.rfft(halves - means, 2 * n, axis=1)) ** 2
    autocovariances = np.fft.irfft(power.mean(axis=0), axis=0)[:n] / (n - 1)
    within = np.where(autocovariances[0] > 0, autocovariances[0], np.nan)
    pooled = (n - 1) / n * within + means[:, 0].var(axis=0, ddof=1)
    correlations = 1 - (within - autocovariances) / pooled
    # Geyer's estimate: sums of neighbouring lags count while they stay positive and keep falling.
    pairs = correlations[0 : n - 1 : 2] + correlations[1:n:2]
    time = 2 * np.minimum.accumulate(pairs.clip(0), axis=0).sum(axis=0) - 1
    return np.sqrt(pooled / within), len(halves) * n / time.clip(1)


def of_items(traces: np.ndarray) -> np.ndarray:
    """Items × (the worst R-hat, the least effective size), from chains of `item_statistics`."""
    r_hat, ess = r_hat_and_ess(traces)
    return np.column_stack([np.fmax.reduce(r_hat), np.fmin.reduce(ess)]).astype(np.float32)
