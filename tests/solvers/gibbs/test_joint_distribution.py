"""Geweke's test ("Getting it right", 2004) of the whole sampler, on a tiny model.

Alternately sweeping and drawing new ratings from the model leaves the joint distribution of
parameters and ratings invariant only if every step of the sweep is right. That distribution is also
simulated directly, below, with no code of the sampler's.
"""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from mmmf.compute.threads import Pool
from mmmf.data import Ids, Ratings, Scale
from mmmf.model.temporal_bias import MEMORIES
from mmmf.solvers.gibbs import start
from mmmf.solvers.gibbs.priors import Gamma, Priors

# Narrow enough for every statistic to have a variance, and for the chain to cross quickly.
PRIORS = Priors(
    user_noise=Gamma(5, 4),
    item_noise=Gamma(6, 7),
    precision=Gamma(6, 1.5),
    weight_precision=Gamma(8, 1),
    shrinkage=Gamma(8, 6),
    gap_scatter=3.0,
    gap_freedom=10,
    gap_weight=2.0,
    item_gap_shape=5.0,
    item_gap_rate=Gamma(12, 40),
    temporal_deviation=0.5,
)
ROWS = np.array([0, 0, 0, 0, 1, 1, 2, 2, 2], np.int32)
COLUMNS = np.array([0, 1, 2, 3, 0, 2, 1, 2, 0], np.int32)
TIMES = np.array([0, 0, 40, 9e3, 5, 1e7, 0, 3e3, np.nan])
N_USERS, N_ITEMS, N_LEVELS, RANK = 3, 4, 4, 2
SWEEPS = 4000
N_GAPS = N_LEVELS - 2


def from_the_prior(chain, random):
    def gamma(prior, size):
        return random.gamma(prior.shape, 1 / prior.rate, size)

    def half(given, n_rows, noise_prior):
        features, tightness = given.features[:n_rows], given.tightness[:n_rows]
        precisions = gamma(PRIORS.precision, RANK + 1)
        weight_precisions = gamma(PRIORS.weight_precision, RANK + 1)
        shrinkage = gamma(PRIORS.shrinkage, features.shape[1])
        weights = random.normal(0, np.outer(shrinkage, weight_precisions) ** -0.5)
        vectors = random.normal(features @ weights, np.outer(tightness, precisions) ** -0.5)
        prior = SimpleNamespace(
            weights=weights,
            precisions=precisions,
            weight_precisions=weight_precisions,
            shrinkage=shrinkage,
        )
        return SimpleNamespace(vectors=vectors, noise=1 / gamma(noise_prior, n_rows), prior=prior)

    rate = gamma(PRIORS.item_gap_rate, None)
    covariance = GAP_COVARIANCE.rvs(random_state=random)
    root = np.linalg.cholesky(covariance)
    mean = root @ random.standard_normal(2) / PRIORS.gap_weight**0.5
    log_gaps = mean + random.standard_normal((N_USERS, 2)) @ root.T
    return SimpleNamespace(
        users=half(chain.users, N_USERS, PRIORS.user_noise),
        items=half(chain.items, N_ITEMS, PRIORS.item_noise),
        thresholds=SimpleNamespace(
            log_gaps=SimpleNamespace(values=log_gaps, mean=mean, covariance=covariance),
            items=SimpleNamespace(
                gaps=gamma(Gamma(5, 5 * (N_GAPS + 1) * rate), (N_ITEMS, 2)),
                centres=np.array([2 / 3, 1 / 3])
                + random.normal(0, PRIORS.pivot_deviation, (N_ITEMS, 1)),
            ),
        ),
        temporal_bias=SimpleNamespace(
            amplitudes=random.normal(0, PRIORS.temporal_deviation, len(MEMORIES)),
            processes=np.array([root @ random.standard_normal(len(ROWS)) for root in MOOD_ROOTS]),
        ),
    )


def _mood_root(memory):
    apart = np.where(ROWS[:, None] == ROWS, np.abs(TIMES[:, None] - TIMES), np.inf)
    covariance = np.nan_to_num(np.exp(-apart / memory))
    np.fill_diagonal(covariance, 1 + 1e-9)
    return np.linalg.cholesky(covariance)


MOOD_ROOTS = [_mood_root(memory) for memory in MEMORIES]
GAP_COVARIANCE = stats.invwishart(2 + PRIORS.gap_freedom, PRIORS.gap_scatter * np.eye(2))


def scores_of(state):
    u, v = state.users.vectors[ROWS], state.items.vectors[COLUMNS]
    mood = state.temporal_bias.amplitudes @ state.temporal_bias.processes
    return (u[:, :-1] * v[:, :-1]).sum(axis=1) + u[:, -1] + v[:, -1] + mood


def item_gaps_of(state, by_item):
    return state.thresholds.items.gaps[COLUMNS] if by_item else np.ones((len(ROWS), N_GAPS))


def ratings_from(state, by_item, shares, random):
    """Levels, and where along the scale their latents lie."""
    gaps = np.exp(state.thresholds.log_gaps.values[ROWS]) * item_gaps_of(state, by_item)
    thresholds = np.column_stack([np.zeros(len(ROWS)), gaps.cumsum(axis=1)])
    if by_item:
        thresholds -= (gaps * state.thresholds.items.centres[COLUMNS]).sum(axis=1, keepdims=True)
    else:
        thresholds -= np.average(thresholds, 1, shares[:-1] + shares[1:], keepdims=True)
    deviations = (state.users.noise[ROWS] * state.items.noise[COLUMNS]) ** 0.5
    latents = random.normal(scores_of(state), deviations)
    ends = np.column_stack([thresholds[:, 0] - 99, thresholds, thresholds[:, -1] + 99])
    along = [-99, *range(N_LEVELS - 1), N_GAPS + 99]
    positions = [np.interp(latent, own, along) for latent, own in zip(latents, ends, strict=True)]
    return (latents[:, None] > thresholds).sum(axis=1), positions


def statistics(state, by_item, codes):
    thresholds, temporal_bias = state.thresholds.log_gaps, state.temporal_bias
    scores, log_gaps = scores_of(state), thresholds.values[:N_USERS]
    found = {
        "score × level": np.mean(np.tanh(scores) * (codes - 1.5)),
        "gap × level": np.mean(log_gaps[ROWS, 0] * (codes == 1)),
        "gaps": log_gaps.mean(),
        "gaps about their mean": np.abs(log_gaps - thresholds.mean).mean(),
        "gaps' mean": np.abs(thresholds.mean).mean(),
        "gaps' covariance": np.log(np.linalg.det(thresholds.covariance)),
        "amplitudes": np.abs(temporal_bias.amplitudes).mean(),
        "processes": np.mean(temporal_bias.processes**2),
        "processes' memory": np.mean(
            temporal_bias.processes[:, 1:] * temporal_bias.processes[:, :-1]
        ),
    }
    if by_item:
        gaps = item_gaps_of(state, by_item)
        found["items' gaps"], found["their logs"] = gaps.mean(), np.log(gaps).mean()
        found["pivots"] = np.abs(state.thresholds.items.centres[:N_ITEMS].mean(1) - 0.5).mean()
        found["item's gap × level"] = np.mean(gaps[:, 1] * (codes == 2))
    for name, half, n in (("user", state.users, N_USERS), ("item", state.items, N_ITEMS)):
        found |= {
            f"{name} factors": np.abs(half.vectors[:n, :-1]).mean(),
            f"{name} offsets": np.abs(half.vectors[:n, -1]).mean(),
            f"{name} noise": np.log(half.noise[:n]).mean(),
            f"{name} weights": np.abs(half.prior.weights).mean(),
            f"{name} weights × vectors": np.tanh(half.prior.weights[0] * half.vectors[:n]).mean(),
            f"{name} precisions": np.log(half.prior.precisions).mean(),
            f"{name} weight precisions": np.log(half.prior.weight_precisions).mean(),
            f"{name} shrinkage": np.log(half.prior.shrinkage).mean(),
        }
    return found


@pytest.mark.parametrize("by_item", [False, True])
def test_the_sampler_leaves_the_joint_distribution_invariant(by_item):
    random = np.random.default_rng(0)
    codes = (np.arange(len(ROWS)) % N_LEVELS).astype(np.uint8)
    ids = Ids(range(N_USERS)), Ids(range(N_ITEMS)), Scale.of(range(N_LEVELS))
    direct, sampled = [], []
    with Pool(1) as pool:
        ratings = Ratings(*ids, ROWS, COLUMNS, codes, TIMES)
        chain = next(start.fresh(ratings, (None, None), RANK, 0, by_item, PRIORS, random, pool))
        codes, thresholds = chain.users.rated.codes, chain.thresholds
        shares = (np.bincount(codes) + 1) / (len(codes) + N_LEVELS)
        for _ in range(500 + SWEEPS):
            codes[:], chain.positions[:] = ratings_from(chain, by_item, shares, random)
            if by_item:
                thresholds.level_counts[:] = 0
                np.add.at(thresholds.level_counts, (COLUMNS, codes), 1)
            chain.sweep(pool)
            sampled.append(statistics(chain, by_item, codes))
    for _ in range(SWEEPS // 3):
        state = from_the_prior(chain, random)
        direct.append(statistics(state, by_item, ratings_from(state, by_item, shares, random)[0]))

    errors = {}
    for name in direct[0]:
        exact = np.array([each[name] for each in direct])
        batches = np.reshape([each[name] for each in sampled[500:]], (40, -1)).mean(axis=1)
        errors[name] = (batches.mean() - exact.mean()) / np.hypot(*map(stats.sem, (batches, exact)))
    assert {name: z for name, z in errors.items() if not abs(z) < 3.5} == {}
