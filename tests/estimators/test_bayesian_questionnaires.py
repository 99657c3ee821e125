"""The Bayesian model with thresholds for each item."""

import pickle
from copy import copy
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import mmmf
from mmmf.estimators.imputing import Imputation
from mmmf.model import psychometrics

N_PEOPLE = 900
CUTS = {
    **{f"agree{n}": np.array([-1.2, -0.4, 0.3, 1.1]) + n / 10 for n in range(6)},
    "smokes": np.array([0.6]),
    "votes": np.array([-0.3]),
    "often": np.array([-0.5, 0.7]),
    "score": np.array([-1.6, -1.3, -1.0, -0.8, -0.6, 0.3, 0.5, 0.9, 1.3, 1.7]),  # a spike at 5
}
LOADINGS = np.array([0.8, 0.8, -0.7, 0.7, 0.6, -0.6, 0.5, 0.6, 0.7, 0.8])
random = np.random.default_rng(0)
TRAIT, STRETCH = random.normal(size=N_PEOPLE), random.lognormal(0, 0.4, N_PEOPLE)
LATENTS = np.outer(TRAIT, LOADINGS) + random.normal(0, (1 - LOADINGS**2) ** 0.5, (N_PEOPLE, 10))
WHOLE = pd.DataFrame(
    {
        name: (latent[:, None] > np.outer(STRETCH ** name.startswith("agree"), cuts)).sum(axis=1)
        for latent, (name, cuts) in zip(LATENTS.T, CUTS.items(), strict=True)
    }
)
LEVELS = {name: range(len(cuts) + 1) for name, cuts in CUTS.items()}
train, test = mmmf.read_ratings(
    WHOLE.rename_axis("id").reset_index(), items="*", user="id", levels=LEVELS
).split(0.25)


@cache
def fitted():
    return mmmf.BayesianMMMF(max_iter=240).fit(train)


def log_loss(model, ratings):
    return -np.log(model.predict_proba(ratings)[np.arange(len(ratings)), ratings.codes]).mean()


def test_no_chance_or_draw_goes_to_a_level_that_the_question_lacks():
    model = fitted()
    chances, highest = model.predict_proba(test), WHOLE.max()[test.items.index].to_numpy()
    assert_array_equal(chances > 0, model.levels_ <= highest[test.columns, None])
    assert_allclose(chances.sum(axis=1), 1)
    for table in [model.fill(), model.fill(rule="mode"), *model.fill(draws=2)]:
        assert (table.max() <= WHOLE.max()[table.columns]).all()


def test_the_thresholds_loadings_and_styles_are_those_of_the_simulation():
    model = fitted()._model
    thresholds = psychometrics.question_thresholds(model)
    for name, cuts in CUTS.items():
        assert_allclose(thresholds.loc[name].dropna(), cuts, atol=0.25)
    loadings = psychometrics.loadings(model).loc[list(CUTS)]
    assert_allclose(loadings, LOADINGS[:, None], atol=0.1)
    styles = psychometrics.response_styles(model).sort_index()
    assert stats.spearmanr(styles.extremity, STRETCH).statistic < -0.3


def test_draws_keep_a_spike_and_undo_the_bias_of_answers_missing_at_random():
    missing = np.random.default_rng(1).random(N_PEOPLE) < np.where(WHOLE.agree0 > 1, 0.7, 0.1)
    kept = train.merge(test)
    kept = kept.take(~missing[kept.rows] | (kept.items.index[kept.columns] != "score"))
    tables = mmmf.BayesianMMMF(max_iter=120).fit(kept).fill(draws=10)
    drawn, true = pd.concat([table.score[missing] for table in tables]), WHOLE.score[missing]
    assert true.mean() - WHOLE.score[~missing].mean() > 1
    assert drawn.mean() == pytest.approx(true.mean(), abs=0.35)
    assert (drawn == 5).mean() == pytest.approx((true == 5).mean(), abs=0.06)


def test_unseen_people_are_folded_in_nearly_as_well_as_fitted():
    late, theirs = train.rows >= 700, test.take(test.rows >= 700)
    model = mmmf.BayesianMMMF(max_iter=240).fit(train.take(~late))
    folded = model.fold_in(train.take(late))
    assert log_loss(folded, theirs) < log_loss(fitted(), theirs) + 0.02
    assert log_loss(folded, theirs) < log_loss(model, theirs) - 0.1
    assert log_loss(model.update(train.take(late)), theirs) < log_loss(fitted(), theirs) + 0.02


def test_saving_forgetting_and_threads_change_no_prediction():
    chances = fitted().predict_proba(test)
    assert_array_equal(pickle.loads(pickle.dumps(fitted())).predict_proba(test), chances)
    left = (test.rows != 3) & (test.items.index[test.columns] != "often")
    smaller = pickle.loads(pickle.dumps(fitted())).forget(users=[3], items=["often"])
    assert_allclose(smaller.predict_proba(test.take(left)), chances[left], atol=1e-6)
    with pytest.warns(mmmf.MMMFWarning):
        one, three = (mmmf.BayesianMMMF(max_iter=12, n_jobs=n).fit(train) for n in (1, 3))
    assert_array_equal(one.predict_proba(test), three.predict_proba(test))


def test_diagnostics_are_good_after_a_long_run_and_a_short_one_warns():
    found = Imputation.of_ratings(fitted()).diagnostics()
    assert found.r_hat.between(0.95, 1.1).all() and (found.ess > 20).all()
    short = copy(fitted()).set_params(max_iter=30)
    with pytest.warns(mmmf.MMMFWarning, match="R-hat is up to .* for '.*max_iter"):
        short.fill(draws=1)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"thresholds": "user"}, "different scales"),
        ({"thresholds": "shared"}, "auto, user, item"),
        ({"chains": 0}, "chains"),
    ],
)
def test_senseless_parameters_are_refused(parameters, message):
    with pytest.raises(mmmf.InputError, match=message):
        mmmf.BayesianMMMF(**parameters).fit(train)


def test_weights_are_refused():
    with pytest.raises(mmmf.InputError, match="cannot honour weights"):
        mmmf.BayesianMMMF().fit(replace(train, weights=np.full(len(train), 2, np.float32)))
