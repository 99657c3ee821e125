"""What is particular to MMMF. test_contract.py has what it shares with BayesianMMMF."""

import numpy as np
import pandas as pd
import pytest
from reference import PENALTY
from scipy.stats import entropy

import mmmf
from mmmf.solvers.cg import initialization
from mmmf.synthetic import generate

OPTIONS = [
    *(
        {"loss": loss, "penalty": p}
        for loss in ("all-threshold", "immediate-threshold")
        for p in PENALTY
    ),
    {"loss": "ordistic"},
    {"loss": "ordistic", "priors": "fixed"},
    {"loss": "squared"},
    {"thresholds": "shared"},
    {"plain": True, "penalty": "smooth-hinge"},
    {"who_rated": True},
    {"ranking_weight": 0.5},
]


@pytest.fixture(scope="module")
def split():
    return generate(300, 120, 14_000, rank=3).split(0.2)


@pytest.mark.parametrize("solver", ["alternating", "joint"])
@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_every_loss_beats_the_level_frequencies(split, options, solver, tmp_path):
    train, test = split
    model = mmmf.MMMF(rank=6, solver=solver, **options).fit(train)
    result = mmmf.evaluate(model, test)
    assert result.log_loss < entropy(np.bincount(test.codes))
    assert result.mae < 0.85 * np.abs(test.values - np.median(train.values)).mean()
    objective = model.history_["objective"]
    assert (objective.diff()[1:] <= 1e-6 * objective[0]).all()
    model.save(tmp_path / "model.mmmf", recommender=False)
    loaded = mmmf.load(tmp_path / "model.mmmf")
    np.testing.assert_array_equal(loaded.predict_proba(test), model.predict_proba(test))


@pytest.mark.parametrize(
    "options", [{}, {"loss": "ordistic", "priors": "fixed"}, {"loss": "squared"}]
)
@pytest.mark.parametrize("levels", [2, 11])
def test_any_number_of_levels(levels, options):
    train, test = generate(300, 120, 14_000, levels=levels, rank=3).split(0.2)
    model = mmmf.MMMF(rank=6, **options).fit(train)
    assert -model.score(test) < 0.9 * np.abs(test.values - np.median(train.values)).mean()


def test_planted_scores_minus_thresholds_are_recovered():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(200, 2)) @ rng.normal(size=(2, 300))
    thresholds = np.cumsum(rng.uniform(0.8, 2, (200, 4)), axis=1) - 3.5
    planted = scores[:, :, None] - thresholds[:, None, :]
    table = 1.0 + (planted + rng.logistic(size=(200, 300, 1)) > 0).sum(axis=2)
    table[rng.random(table.shape) < 0.2] = np.nan
    f = mmmf.MMMF(rank=2, regularization=1).fit(table)._model.factors
    fitted = f.user_factors @ f.item_factors.T + f.user_offsets[:, None] + f.item_offsets
    error = fitted[:, :, None] - f.thresholds[:, None, :] - planted
    # With this many ratings for each parameter, noise alone leaves an error of about a sixth.
    assert np.sqrt(np.mean(error**2)) < 0.2 * planted.std()


def test_auto_is_as_good_as_the_best_fixed_value(split):
    train, test = split
    auto = mmmf.MMMF(rank=8).fit(train)
    grid = auto.regularization_ * np.array([0.25, 0.5, 2, 4])
    fixed = [mmmf.MMMF(rank=8, regularization=value).fit(train).score(test) for value in grid]
    assert auto.score(test) > max(fixed) - 0.01


def test_the_ranking_term_orders_the_training_ratings_better(split):
    def disorder(weight):
        model = mmmf.MMMF(rank=8, regularization=8, ranking_weight=weight).fit(split[0])
        frame = split[0].to_frame().assign(z=model.predict_frame(split[0])["expected"])
        return -frame.groupby("user")[["rating", "z"]].corr("spearman").mean().mean()

    assert disorder(5) < disorder(0)


def test_an_item_with_features_and_no_ratings_is_predicted_from_them():
    rng = np.random.default_rng(0)
    good = rng.random(400) < 0.5
    table = (2 + 2 * good + rng.integers(-1, 2, (60, 400))).astype(float)
    features = pd.DataFrame({"kind": np.where(good, "good", "bad")})
    model = mmmf.MMMF(rank=2).fit(table[:, :380], item_features=features)
    expected = model.predict_frame([(0, item) for item in range(380, 400)])["expected"]
    assert expected[good[380:]].min() > expected[~good[380:]].max() + 0.5


def test_a_fit_that_fails_numerically_raises(split, monkeypatch):
    monkeypatch.setattr(initialization, "_PULL_RATINGS", np.nan)
    for solver in "alternating", "joint":
        with pytest.raises(mmmf.FitError, match="objective became nan"):
            mmmf.MMMF(rank=4, solver=solver).fit(split[0])


@pytest.mark.parametrize(
    "options",
    [
        {"rank": 0},
        {"rank": 10**6},
        {"regularization": -1},
        {"regularization": "best"},
        {"regularization": np.nan},
        {"solver": "sgd"},
        {"max_iter": 2.5},
        {"ranking_weight": -1},
        {"plain": True, "who_rated": True},
    ],
    ids=str,
)
def test_bad_parameters_are_refused_by_name(split, options):
    with pytest.raises(mmmf.InputError, match=next(iter(options))):
        mmmf.MMMF(**options).fit(split[0])


@pytest.mark.parametrize(
    ("folder", "files", "most"),
    [
        ("ml-1m", ("train.tsv", "test.tsv"), 0.610),
        ("ml-100k", ("u1.base", "u1.test"), 0.678),
        ("ml-latest-small", ("train.tsv", "test.tsv"), 0.625),
        ("filmtrust", ("train.tsv", "test.tsv"), 0.585),
        ("movietweetings-100k", ("train.tsv", "test.tsv"), 1.085),
        ("bfi", ("train.tsv", "test.tsv"), 0.890),
    ],
)
def test_default_accuracy_on_real_ratings(real_data, folder, files, most):
    train, test = (real_data / folder / name for name in files)
    assert -mmmf.MMMF().fit(train).score(test) <= most


def test_the_solvers_agree_on_real_ratings(real_data):
    train, test = (real_data / "ml-100k" / name for name in ("u1.base", "u1.test"))
    scores = [mmmf.MMMF(solver=each).fit(train).score(test) for each in ("alternating", "joint")]
    assert scores[0] == pytest.approx(scores[1], abs=0.005)


@pytest.mark.parametrize("options", [{"penalty": "hinge"}, {"plain": True}], ids=str)
def test_tied_thresholds_do_not_rule_levels_out(real_data, options):
    train, test = mmmf.read_ratings(real_data / "filmtrust" / "train.tsv").split()
    model = mmmf.MMMF(rank=8, **options).fit(train)
    assert mmmf.evaluate(model, test).log_loss < entropy(test.level_counts)


def test_a_level_that_nobody_gave_keeps_a_chance(split):
    train = split[0].take(split[0].codes != 2)
    chances = mmmf.MMMF(rank=4).fit(train).predict_proba(split[1])[:, 2]
    assert 1e-5 < chances.min() <= chances.max() < 0.01


@pytest.mark.parametrize(
    ("options", "remark"),
    [
        ({"ranking_weight": 1}, 'needs `solver="joint"`'),
        ({"ranking_margin": 2}, "means nothing without `ranking_weight=`"),
    ],
)
def test_a_parameter_that_is_overruled_or_idle_is_named(options, remark):
    with pytest.warns(mmmf.MMMFWarning, match=remark):
        mmmf.MMMF(rank=2, max_iter=1, **options).fit([(1, 1, 1), (1, 2, 2), (2, 1, 2)])
