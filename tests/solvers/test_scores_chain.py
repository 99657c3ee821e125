"""The sampler of scores, against the same model written slowly with SciPy."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import ndtr

import mmmf
from mmmf.compute.threads import Pool
from mmmf.solvers.scores import chain, summary
from mmmf.solvers.scores.panel import Panel

TABLE = np.array([[1, 2, 3], [1, 3, np.nan], [3, 2, 1]])  # raters × items


@pytest.fixture
def sampler():
    panel = Panel.of(mmmf.read_ratings(TABLE), np.zeros(3, bool))
    return chain.PanelChain(panel, np.random.default_rng(0))


def chances(sampler, qualities, traits, precision):
    """Draws × raters × items × levels, for attentive raters."""
    thresholds = np.exp(traits[..., 2:, None]) * sampler.panel.edges.weights[0, 1:3]
    latents = qualities[:, None, :] + traits[..., :1]
    deviations = np.exp(traits[..., 1:2]) / np.sqrt(precision)[:, None, None]
    below = ndtr((thresholds - latents[..., None]) / deviations[..., None])
    return np.diff(below, prepend=0, append=1)


def figures(qualities, traits, precision, lapses):
    levels = qualities + traits[..., 0].mean(axis=1, keepdims=True)
    apart = traits - traits.mean(axis=1, keepdims=True)
    others = np.log(precision), *lapses.T, *apart[:, 2].T, *abs(apart[:, 0]).T
    return np.column_stack([np.tanh(levels), *others])


def test_the_chain_agrees_with_importance_sampling_from_the_prior(sampler):
    random, n, priors = np.random.default_rng(1), 150_000, sampler.priors

    def gamma(prior):
        return random.gamma(prior.shape, 1 / prior.rate, n)

    wishart = stats.invwishart(3 + priors.gap_freedom, priors.gap_scatter)
    roots = np.linalg.cholesky(wishart.rvs(n, random))
    normals = random.normal(size=(n, 3, 3)) + random.normal(size=(n, 1, 3))
    traits, precision = normals @ roots.swapaxes(1, 2), gamma(chain.NOISE_PRECISION)
    qualities = random.normal(size=(n, 3)) / np.sqrt(gamma(chain.QUALITY_PRECISION))[:, None]
    shift = random.normal(size=n) * 1.5  # the qualities' mean has a flat prior
    qualities += (shift - (qualities + traits[..., 0]).mean(axis=1))[:, None]
    cumulative = random.dirichlet(chain.LAPSE_PRIOR, n).cumsum(axis=1)[:, None, :-1]
    lapses = chain.LAPSE_RATES[(random.random((n, 3, 1)) > cumulative).sum(axis=2)]
    rows, columns = np.nonzero(TABLE > 0)
    attentive = chances(sampler, qualities, traits, precision)
    attentive = attentive[:, rows, columns, TABLE[rows, columns].astype(int) - 1]
    mixed = attentive + lapses[:, rows] * (sampler.panel.habits[: len(rows)] - attentive)
    either = [random.dirichlet(one * np.array([3, 2, 3]) / 8, (n, 3)) for one in (0.2, 8)]
    habits = np.where(random.random((n, 3, 1)) < 0.5, *either)
    careless = habits[:, rows, TABLE[rows, columns].astype(int) - 1]
    weights = np.where(lapses[:, rows] == 1, careless, mixed).prod(axis=1) / stats.norm.pdf(
        shift, scale=1.5
    )
    exact = figures(qualities, traits, precision, lapses)
    means = np.average(exact, axis=0, weights=weights)
    deviations = np.sqrt(np.average((exact - means) ** 2, axis=0, weights=weights))

    states = []
    with Pool(1) as pool:
        for _ in range(6000):
            sampler.sweep(pool)
            parts = sampler.qualities, sampler.traits.values, sampler.precision
            states.append([*map(np.copy, parts), chain.LAPSE_RATES[sampler.lapses]])
    drawn = figures(*map(np.array, zip(*states, strict=True)))
    np.testing.assert_allclose((drawn.mean(axis=0) - means) / deviations, 0, atol=0.15)
    np.testing.assert_allclose(drawn.std(axis=0) / deviations, 1, atol=0.2)


def test_a_draws_scores_are_the_means_of_every_raters_expected_rating_of_every_item(sampler):
    sampler.qualities[:] = -1, 0.3, 1.2
    state = sampler.qualities, sampler.traits.values, np.array(sampler.precision)
    levels = chances(sampler, *(part[None] for part in state))[0]
    expected, squares = levels @ [0, 0.5, 1], levels @ [0, 0.25, 1]
    items, raters, spread, *_ = summary.figures(sampler, np.zeros((2, 3)), False)
    np.testing.assert_allclose(items, expected.mean(axis=0), atol=1e-3)
    np.testing.assert_allclose(raters, expected.mean(axis=1), atol=1e-3)
    np.testing.assert_allclose(spread**2, squares.mean(axis=1) - raters**2, atol=1e-3)
