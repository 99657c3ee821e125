import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

from mmmf import InputError, OrdinalRegression, PerUserRegression, read_ratings

rng = np.random.default_rng(0)
FEATURES = pd.DataFrame(
    rng.normal([2, 0, 0, -5], 1, (160, 4)), [f"i{n}" for n in range(160)], list("abcd")
)


def rate(user):
    rated = FEATURES.sample(120, random_state=rng)
    z = (rated - FEATURES.mean()) @ rng.normal(size=4) + rng.logistic(size=len(rated))
    levels = 1 + np.searchsorted([-2, -0.5, 0.5, 2], z)
    return pd.DataFrame({"user": user, "item": rated.index, "rating": levels})


RATINGS = pd.concat(map(rate, ["ann", "bo", "cy"]))


@pytest.mark.parametrize(
    ("loss", "penalty"),
    [
        ("all-threshold", "logistic"),
        ("all-threshold", "hinge"),
        ("immediate-threshold", "logistic"),
        ("multi-class", "logistic"),
        ("ordistic", "logistic"),
        ("squared", "logistic"),
    ],
)
def test_each_user_gets_their_own_ordinal_regression(loss, penalty):
    model = PerUserRegression(loss, penalty, 5.0).fit(RATINGS, item_features=FEATURES)
    for row, user in enumerate(model.users_):
        own = RATINGS[RATINGS["user"] == user]
        alone = OrdinalRegression(loss, penalty, 5.0).fit(FEATURES.loc[own["item"]], own["rating"])
        np.testing.assert_allclose(
            model.coef_[row], alone.coef_, atol=0.05 if penalty == "hinge" else 0.03
        )
        every_item = pd.DataFrame({"user": user, "item": FEATURES.index})
        assert (model.predict(every_item) == alone.predict(FEATURES)).mean() > 0.95
        z = FEATURES.to_numpy() @ model.coef_[row].T + model.intercept_[row]
        np.testing.assert_allclose(model.decision_function(every_item), z, atol=1e-6)


def test_weights_count_as_they_do_in_one_regression():
    table = RATINGS.assign(trust=np.where(RATINGS.rating > 3, 5, 1))
    ratings = read_ratings(table, weight="trust")
    model = PerUserRegression().fit(ratings, item_features=FEATURES)
    first = table[table.user == model.users_[0]]
    alone = OrdinalRegression().fit(FEATURES.loc[first.item], first.rating, first.trust)
    np.testing.assert_allclose(model.coef_[0], alone.coef_, atol=0.03)
    errors = np.abs(model.predict(ratings) - ratings.values)
    assert model.score(ratings) == pytest.approx(-np.average(errors, weights=ratings.weights))


def test_without_an_intercept():
    model = PerUserRegression("squared", fit_intercept=False).fit(RATINGS, item_features=FEATURES)
    own = RATINGS[RATINGS["user"] == model.users_[0]]
    ridge = Ridge(fit_intercept=False).fit(FEATURES.loc[own["item"]], own["rating"])
    np.testing.assert_allclose(model.coef_[0], ridge.coef_, atol=1e-3)
    assert not model.intercept_.any()


def test_a_warm_start_ends_where_a_cold_one_does():
    warm = PerUserRegression(regularization=100, warm_start=True, n_jobs=1)
    warm.fit(RATINGS[:200], item_features=FEATURES).fit(RATINGS, item_features=FEATURES)
    warm.set_params(regularization=3).fit(RATINGS, item_features=FEATURES)
    cold = PerUserRegression(regularization=3).fit(RATINGS, item_features=FEATURES)
    np.testing.assert_allclose(warm.coef_, cold.coef_, atol=0.01)
    assert cold.score(RATINGS) == -abs(cold.predict(RATINGS) - RATINGS["rating"]).mean()


@pytest.mark.parametrize("loss", ["all-threshold", "multi-class"])
def test_someone_who_always_gives_one_level_is_predicted_to(loss):
    ratings = pd.concat([RATINGS, rate("dee")[:5].assign(rating=4)])
    model = PerUserRegression(loss).fit(ratings, item_features=FEATURES)
    assert set(model.predict([("dee", item) for item in FEATURES.index])) == {4}


@pytest.mark.parametrize(
    ("options", "features", "cause"),
    [
        ({"loss": "binary"}, FEATURES, "loss must be one of"),
        ({"fit_intercept": False}, FEATURES, "thresholds are intercepts"),
        ({}, FEATURES[10:], "item i.* has no features"),
        ({}, FEATURES.assign(b="text"), "feature 'b'"),
        ({}, FEATURES.assign(c=FEATURES["c"].where(FEATURES["c"] > 0)), "feature 'c'"),
    ],
)
def test_bad_input_is_refused(options, features, cause):
    with pytest.raises(InputError, match=cause):
        PerUserRegression(**options).fit(RATINGS, item_features=features)


def test_an_unknown_user_gets_the_median_and_no_score():
    model = PerUserRegression().fit(RATINGS, item_features=FEATURES)
    pairs = [("ann", "i1"), ("eve", "i1")]
    assert model.predict(pairs)[1] == RATINGS["rating"].median()
    assert np.isnan(model.decision_function(pairs)).tolist() == [False, True]
