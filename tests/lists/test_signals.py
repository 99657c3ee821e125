"""The replay that a ranking learns from, and the gradient of its loss."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from mmmf.compute.threads import Pool
from mmmf.lists import fit, signals
from mmmf.lists.history import HISTORY_PRIOR, Interactions, likings_of
from mmmf.lists.popularity import item_prior
from mmmf.lists.replay import dated_stages, undated_stages
from mmmf.synthetic import generate

RATINGS = generate(200, 150, 5000)


def entries_and_picks(is_dated):
    times = 3600.0 * (3 * RATINGS.rows + np.random.default_rng(0).integers(100, size=len(RATINGS)))
    columns = RATINGS.rows, RATINGS.columns, likings_of(RATINGS.codes, 5), times
    entries = fit._in_order(Interactions(200, *columns), is_dated)
    return entries.by_user(), entries.take(~entries.is_disliked)


@pytest.mark.parametrize("is_dated", [True, False])
def test_no_answer_is_in_its_history_or_in_what_the_tables_are_learned_from(is_dated):
    def pairs(some, owners):
        return set(zip(owners, some.columns, strict=True))

    entries, picks = entries_and_picks(is_dated)
    stages = list((dated_stages if is_dated else undated_stages)(entries, picks, 150))
    assert sum(some.answers.n_users for stage in stages for some in stage.questions) > 100
    for past, questions in stages:
        assert not past.is_disliked.any() and len(past.rows) < 0.95 * len(picks.rows)
        for histories, answers, popularity, now in questions:
            assert answers.is_liked.all()
            assert not pairs(histories, histories.rows) & pairs(answers, answers.rows)
            if is_dated:
                assert past.times.max() < now <= answers.times.min(initial=np.inf)
                assert popularity.people.sum() == (picks.times < now).sum()


@pytest.mark.parametrize("is_dated", [True, False])
def test_the_gradient_matches_finite_differences(is_dated, monkeypatch):
    monkeypatch.setattr(signals, "learn", lambda examples, *_: (examples,))
    examples = fit._replayed(*entries_and_picks(is_dated), 150, is_dated, Pool(1))[1][:4]
    prior, random = item_prior(is_dated), np.random.default_rng(0)

    def loss(point):
        items, entries = np.split(np.float32(point[:-1]), [prior.size])
        coefficients = (
            items.reshape(prior.shape),
            entries.reshape(2, -1),
            1 + np.exp(point[-1].item()),
        )
        return [
            *map(sum, zip(*(signals.loss(one, *coefficients) for one in examples), strict=True))
        ]

    point = np.r_[prior.ravel(), HISTORY_PRIOR.ravel() - 0.2, 0]
    point += random.normal(0, 0.05, len(point))
    steps = 2e-3 * np.eye(len(point))
    expected = [(loss(point + step)[0] - loss(point - step)[0]) / 4e-3 for step in steps]
    assert_allclose(loss(point)[1], expected, rtol=0.03, atol=0.03)
