"""Diagnose whether Markov chains have converged.

R-hat and the effective sample size are those of Vehtari, Gelman, Simpson, Carpenter and Bürkner
(2021): chains are split in halves, and draws are replaced by the normal quantiles of their ranks.
"""

import numpy as np
import pandas as pd
from scipy.special import ndtri

# The limits of Gelman et al. (Bayesian Data Analysis), for two chains. Vehtari et al. ask for 1.01
# and 400, to report a posterior's own quantiles; imputations need only be a few dozen fair draws.
WORST_R_HAT, FEWEST_EFFECTIVE = 1.1, 20
_FEWEST_BATCHES = 6
FEWEST_DRAWS = 8


def settled(scores: np.ndarray) -> bool:
    """Return whether a trace's two halves differ by no more than each varies within itself.

    The trace is batches × pairs.

    The scores are standardised, and the training loss is not consulted: long after predictions
    have settled, both wander as noise, temporal bias and weak factors trade places.
    """
    if len(scores) < _FEWEST_BATCHES:
        return False
    centred = scores - scores.mean(axis=1, keepdims=True, dtype=float)
    early, late = np.array_split(centred / (centred.std(axis=1, keepdims=True) + 1e-6), 2)
    variances = (early.var(axis=0, ddof=1) + late.var(axis=0, ddof=1)) / 2
    return bool(np.square(early.mean(axis=0) - late.mean(axis=0)).mean() <= variances.mean())


def r_hat_and_ess(traces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return R-hat and the bulk effective size of each quantity in chains × draws × quantities.

    R-hat is the larger of two: that of the draws, which sees chains whose centres differ, and that
    of their distances from the median, which sees chains whose spreads differ. Both figures are NaN
    for a constant, or for too few draws.
    """
    n = traces.shape[1] // 2
    if 2 * n < FEWEST_DRAWS:
        unknown = np.full(traces.shape[2:], np.nan)
        return unknown, unknown
    halves = np.concatenate([traces[:, :n], traces[:, -n:]], dtype=np.float64)
    bulk = _rank_normalised(halves)
    folded = _rank_normalised(abs(halves - np.median(halves, axis=(0, 1))))
    return np.fmax(_r_hat(bulk), _r_hat(folded)), _effective_size(bulk)


def _rank_normalised(chains: np.ndarray) -> np.ndarray:
    """Return the normal quantile of each draw's rank among the draws of all the chains."""
    size = chains.shape[0] * chains.shape[1]
    ranks = pd.DataFrame(chains.reshape(size, -1)).rank().to_numpy()
    return ndtri((ranks - 3 / 8) / (size + 1 / 4)).reshape(chains.shape)


def _variances(chains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the within-chain and the total variance. Both are NaN for a constant quantity."""
    within = chains.var(axis=1, ddof=1).mean(axis=0)
    whole = chains.var(axis=1).mean(axis=0) + chains.mean(axis=1).var(axis=0, ddof=1)
    # Chains that are each stuck, at different values, get a large R-hat and not an infinite one.
    whole = np.where(whole > 1e-12, whole, np.nan)
    return np.maximum(within, 1e-4 * whole), whole


def _r_hat(chains: np.ndarray) -> np.ndarray:
    within, whole = _variances(chains)
    return np.sqrt(whole / within)


def _effective_size(chains: np.ndarray) -> np.ndarray:
    """Return the effective sample size of each quantity, capped at the number of draws."""
    (within, whole), n = _variances(chains), chains.shape[1]
    power = abs(np.fft.rfft(chains - chains.mean(axis=1, keepdims=True), 2 * n, axis=1)) ** 2
    autocovariances = np.fft.irfft(power.mean(axis=0), axis=0)[:n] / (n - 1)
    correlations = 1 - (within - autocovariances) / whole
    # Geyer's estimate: sums of neighbouring lags count while they stay positive and keep falling.
    pairs = correlations[0 : n - 1 : 2] + correlations[1:n:2]
    time = 2 * np.minimum.accumulate(pairs.clip(0), axis=0).sum(axis=0) - 1
    return len(chains) * n / time.clip(1)


def of_questions(traces: np.ndarray) -> np.ndarray:
    """Return each question's worst R-hat and least effective sample size: questions × 2.

    `traces` is chains × draws × statistics × questions. Both figures are 0 where they are
    undefined: where a question has no missing answers, or its answers are all alike.
    """
    r_hat, ess = r_hat_and_ess(traces)
    worst = np.column_stack([np.fmax.reduce(r_hat), np.fmin.reduce(ess)])
    return np.nan_to_num(worst).astype(np.float32)


def unsettled(convergence: np.ndarray) -> np.ndarray:
    """Return whether each question fails to converge, given the result of `of_questions`."""
    r_hat, ess = convergence.T
    return (r_hat > WORST_R_HAT) | ((ess > 0) & (ess < FEWEST_EFFECTIVE))
