from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.stats import logistic
from sklearn.linear_model import Ridge

import mmmf
from mmmf import metrics
from mmmf.data.pairs import Cells
from mmmf.evaluation import baselines
from mmmf.evaluation.baselines import Biases
from mmmf.evaluation.lists import TOP, Charts, places_in, recent_likes
from mmmf.evaluation.splits import divide
from mmmf.synthetic import generate


@pytest.fixture(scope="module")
def ratings():
    plain = generate(150, 40, 3000, rank=2)
    return replace(plain, times=np.random.default_rng(0).permutation(3000).astype(float))


def test_the_biases_are_a_weighted_ridge_regression(ratings, monkeypatch):
    monkeypatch.setattr(baselines, "SWEEPS", 200)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(ratings)).astype(np.float32)
    biases = Biases.fit(replace(ratings, weights=weights))
    design = sparse.hstack(
        [
            sparse.eye(150, format="csr")[ratings.rows] / baselines.USER_SHRINKAGE**0.5,
            sparse.eye(40, format="csr")[ratings.columns] / baselines.ITEM_SHRINKAGE**0.5,
        ]
    ).toarray()
    mean = np.average(ratings.values, weights=weights)
    ridge = Ridge(1, fit_intercept=False).fit(design, ratings.values - mean, weights)
    pairs = ratings.rows, ratings.columns
    assert biases.scores(*pairs) == pytest.approx(mean + ridge.predict(design), abs=1e-4)
    assert np.array_equal(
        biases.levels(Cells(*pairs)), biases.scores(*pairs).round().clip(1, 5) - 1
    )
    assert biases.probabilities(Cells(*pairs)).sum(axis=1) == pytest.approx(1)


def test_recent_biases_follow_a_drift(ratings):
    drifting = replace(ratings, codes=np.where(ratings.times < 2000, 4, 1).astype(np.uint8))
    new = np.array([-1])
    assert Biases.fit(drifting).scores(new, new) == pytest.approx(4)
    assert Biases.fit_recent(drifting).scores(new, new) == pytest.approx(2, abs=0.1)


def test_a_chart_gives_each_user_the_best_that_they_have_not_rated(ratings):
    scores, rows = np.random.default_rng(0).random(40), np.array([-1, *range(149, 0, -1), -1])
    lists = Charts(ratings, rows).lists(scores)
    for row, own in zip(rows, lists, strict=True):
        rated = set(ratings.columns[ratings.rows == row])
        unrated = [item for item in np.argsort(-scores) if item not in rated]
        assert own.tolist() == [*unrated, *[-1] * TOP][:TOP]
    assert (lists == -1).any()


def test_the_half_life_is_short_where_fashions_change(ratings):
    users, age = np.divmod(np.random.default_rng(0).permutation(30_000), 100)
    items = age * 2 + users % 5  # each is popular for a moment
    table = {"user": users * 100 + age, "item": items, "rating": 5, "time": -age}
    fashions = mmmf.read_ratings(pd.DataFrame(table), levels="1..5")
    assert set(np.argsort(-recent_likes(fashions, 3, 300))[:5]) == set(range(5))


@pytest.mark.parametrize(
    ("file", "high", "mae", "ndcg"),
    [
        ("movietweetings-100k/ratings.dat", 8, 1.181, 0.122),
        ("ml-100k/u.data", 4, 0.792, 0.225),
        ("ml-latest-small/ratings.csv", 4, 0.827, 0.175),
    ],
)
def test_the_baselines_are_as_good_as_ones_tuned_on_the_test(real_data, file, high, mae, ndcg):
    ratings = mmmf.read_ratings(real_data / file)
    [(train, test, _)] = divide(ratings, "time", 0)
    levels = Biases.fit_recent(train).levels(Cells(test.rows, test.columns))
    assert np.abs(ratings.scale.values[levels] - test.values).mean() < mae + 0.005

    each = []
    for train, test, _ in divide(ratings, "replay", 0):
        liked = test.take(test.values >= high)
        rows, users = np.unique(liked.rows, return_inverse=True)
        likes = recent_likes(train, int(ratings.scale.encode([high])[0]), len(test))
        places = places_in(Charts(train, rows).lists(likes), users, liked.columns)
        each.extend(metrics.list_ndcgs(users, places, TOP))
    assert np.mean(each) == pytest.approx(ndcg, abs=0.008)


def test_an_items_frequencies_start_from_five_ratings_spread_as_all_are(ratings):
    counts = np.array([[0, 0, 0, 0, 5], [5000, 5000, 5000, 5000, 4995]])
    shares = baselines.Frequencies.by_item(counts, ratings.scale, ratings.items).shares
    assert shares == pytest.approx(np.array([[1, 1, 1, 1, 6], [2] * 5, [2] * 5]) / 10, abs=1e-3)


def test_the_biases_noise_is_that_of_ratings_that_they_have_not_seen():
    train, test = generate(600, 300, 4000, rank=2).split(0.3)
    biases = Biases.fit(train)
    errors = test.values - biases.scores(test.rows, test.columns)
    assert logistic(scale=biases.noise).std() == pytest.approx(errors.std(), rel=0.07)


def test_recent_biases_forget_nothing_where_nothing_changes(ratings):
    weighted = replace(ratings, weights=np.where(ratings.codes > 2, 1.5, 1).astype(np.float32))
    assert Biases.fit_recent(weighted).users == pytest.approx(Biases.fit(weighted).users)


def test_undated_ratings_are_the_oldest(ratings):
    four = replace(ratings.take(slice(4)), times=np.array([2, np.nan, 1, 2]))
    assert baselines.ages(four).tolist() == [0, 0.75, 0.5, 0]


def test_the_half_life_is_long_where_tastes_are_steady():
    random = np.random.default_rng(0)
    items = np.minimum(random.geometric(0.02, 10_000), 200)
    table = {"user": range(10_000), "item": items, "rating": random.choice([1, 5], 10_000)}
    steady = mmmf.read_ratings(pd.DataFrame(table).assign(time=range(10_000)), levels="1..5")
    likes = recent_likes(steady, 3, 200)
    assert 400 < likes.sum() <= np.sum(steady.codes >= 3)
    assert not recent_likes(replace(steady, codes=steady.codes * 0), 3, 200).any()


def test_an_unknown_item_is_not_found_at_the_end_of_a_short_list():
    short = np.array([[7, *[-1] * (TOP - 1)]])
    assert places_in(short, np.zeros(3, int), np.array([7, -1, 3])).tolist() == [0, TOP, TOP]
