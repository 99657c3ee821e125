"""Whether chains have converged.

Split R-hat and the effective sample size are those of Gelman et al., Bayesian Data Analysis (3rd
edition, 11.4 and 11.5). They are taken of the imputed answers, which is what an analysis sees. The
parameters would not serve: factors rotate, and trade with noise, with no change to any prediction.
"""

import numpy as np

# The book's limits, for two chains.
WORST_R_HAT, FEWEST_EFFECTIVE = 1.1, 20
_FEWEST_BATCHES = 6
FEWEST_DRAWS = 8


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


def r_hat_and_ess(traces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of each quantity in chains × draws × quantities. NaN for a constant, or too few draws."""
    n = traces.shape[1] // 2
    if 2 * n < FEWEST_DRAWS:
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


def of_questions(traces: np.ndarray) -> np.ndarray:
    """Questions × (the worst R-hat, the least effective size), from their traced figures.

    `traces` is chains × draws × figures × questions. Both are 0 where they cannot be told: a
    question has no gaps, or its answers are all alike.
    """
    r_hat, ess = r_hat_and_ess(traces)
    worst = np.column_stack([np.fmax.reduce(r_hat), np.fmin.reduce(ess)])
    return np.nan_to_num(worst).astype(np.float32)


def unsettled(convergence: np.ndarray) -> np.ndarray:
    """For each row of `of_questions`, whether either figure is poor."""
    r_hat, ess = convergence.T
    return (r_hat > WORST_R_HAT) | ((ess > 0) & (ess < FEWEST_EFFECTIVE))
