"""A random sample, in a world where people mostly rate what they like."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from command_line import run
from numpy.testing import assert_allclose, assert_array_equal

import mmmf

ESTIMATORS = {
    "MMMF": lambda: mmmf.MMMF(rank=4),
    "plain": lambda: mmmf.MMMF(rank=4, plain=True),
    "BayesianMMMF": lambda: mmmf.BayesianMMMF(rank=4, max_iter=48),
}


@cache
def world(fondness=0.8):
    """The ratings that people chose to give, and all the others in a random order."""
    random = np.random.default_rng(0)
    latents = random.normal(size=(200, 2)) @ random.normal(size=(2, 80)) / 2
    latents += random.normal(0, 0.5, 80) + random.normal(size=latents.shape)
    levels = np.digitize(latents, [-0.5, 0.3, 1, 1.7]) + 1
    users, items = np.indices(levels.shape).reshape(2, -1)
    table = pd.DataFrame({"user": users, "item": items, "rating": levels.ravel()})
    chosen = random.random(len(table)) < 0.15 * np.exp(fondness * (table.rating - 3))
    return table[chosen], table[~chosen].sample(frac=1, random_state=0)


@pytest.mark.parametrize("name", ESTIMATORS)
@pytest.mark.parametrize("size", [100, 2000])
def test_a_sample_helps_with_what_nobody_chose(name, size):
    chosen, others = world()
    sample, test = others[:size], others[2000:]
    model = ESTIMATORS[name]().fit(chosen, random_sample=sample)
    assert model.score(test) > 0.7 * ESTIMATORS[name]().fit(chosen).score(test)
    shares = sample.rating.value_counts(normalize=True).sort_index()
    assert_allclose(model.predict_proba(sample).mean(axis=0), shares, atol=0.6 / size**0.5)


@pytest.mark.parametrize("name", ["MMMF", "BayesianMMMF"])
def test_it_does_no_harm_where_people_choose_at_random(name):
    chosen, others = world(0)
    model = ESTIMATORS[name]().fit(chosen, random_sample=others[:100])
    assert model.score(others) > ESTIMATORS[name]().fit(chosen).score(others) - 0.003


@pytest.mark.parametrize("name", ["MMMF", "BayesianMMMF"])
def test_the_correction_outlives_saving_folding_in_and_updating(name, tmp_path):
    chosen, others = world()
    model = ESTIMATORS[name]().fit(chosen, random_sample=others[:500])
    model.save(tmp_path / "model", recommender=False)
    loaded = mmmf.load(tmp_path / "model")
    assert_array_equal(loaded.predict_proba(others), model.predict_proba(others))

    folded = loaded.fold_in(chosen.assign(user=chosen.user + 1000))
    moved = folded.predict(others.assign(user=others.user + 1000), rule="mean")
    updated = loaded.update([(0, "new")], [5]).predict(others, rule="mean")
    assert_allclose([moved.mean(), updated.mean()], others.rating.mean(), atol=0.2)
    assert loaded.predict([(0, "new"), (0, "unseen")]).max() < 5


def test_filled_and_drawn_tables_are_corrected():
    chosen, others = world()
    model = ESTIMATORS["BayesianMMMF"]().fit(chosen, random_sample=others[:1000])
    gaps = others.user, others.item
    assert_array_equal(model.fill().to_numpy()[gaps], model.predict(others))
    drawn = model.fill(draws=1)[0].to_numpy()[gaps]
    assert drawn.mean() == pytest.approx(others.rating.mean(), abs=0.15)


@pytest.mark.parametrize(
    ("sample", "message"),
    [([(1, 2, 9)], "random_sample.*9"), ([("x", 2, 3)], "No user"), ([(1, "x", 3)], "No item")],
)
def test_a_sample_of_something_else_is_refused(sample, message):
    with pytest.raises(mmmf.InputError, match=message):
        mmmf.MMMF().fit(world()[0], random_sample=sample)


def test_fill_says_what_it_assumes_unless_it_has_a_sample(tmp_path):
    chosen, others = world()
    ratings, sample, output = (tmp_path / f"{name}.csv" for name in ("ratings", "sample", "out"))
    chosen.to_csv(ratings, index=False)
    others[:300].to_csv(sample, index=False)
    means = []
    for options in [], ["--random-sample", sample]:
        result = run("fill", ratings, "-o", output, *options)
        assert ("they chose what to rate" in result.stderr) == (not options)
        means.append(pd.read_csv(output).rating.mean())
    assert means[1] < means[0] - 0.5
