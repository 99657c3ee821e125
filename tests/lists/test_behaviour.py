"""What a team would try before deploying the lists, on a generated site with four kinds of item."""

import pickle
from copy import copy
from functools import cache

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import mmmf
from mmmf.metrics import list_ndcgs

N_USERS, N_ITEMS, KINDS = 800, 320, 4
OBSCURE = N_ITEMS - 1


def site():
    """People mostly pick their own kind of item, and like it. Lower numbers are more popular."""
    random = np.random.default_rng(0)
    users = np.arange(N_USERS).repeat(24)
    kinds = np.where(random.random(len(users)) < 0.7, users, random.integers(4, size=len(users)))
    places = (N_ITEMS // KINDS * random.random(len(users)) ** 2).astype(int)
    items, is_own = KINDS * places + kinds % KINDS, kinds % KINDS == users % KINDS
    stars = np.where(is_own, random.integers(3, 6, len(users)), random.integers(1, 5, len(users)))
    seconds = 1.6e9 + 5000 * users + random.integers(2_000_000, size=len(users))
    table = pd.DataFrame({"user": users, "item": items, "rating": stars, "time": seconds})
    table = table.drop_duplicates(["user", "item"])
    is_hidden = random.random(len(table)) < 0.25
    return table[~is_hidden], table[is_hidden].query("rating >= 4")


RATINGS, LIKED = site()


def fit(ratings):
    return mmmf.MMMF(rank=4, regularization=5, n_jobs=1).fit(ratings)


@cache
def usual():
    return fit(RATINGS)


def with_latest(users, items, rating):
    added = pd.DataFrame({"user": users, "item": items, "rating": rating})
    return pd.concat([RATINGS, added.assign(time=RATINGS.time.max() + np.arange(len(added)))])


def ndcg(model, by):
    places = LIKED.merge(model.recommend(range(N_USERS), by=by), "left", ["user", "item"])["rank"]
    return list_ndcgs(LIKED.user.to_numpy(), places.fillna(11).to_numpy(int) - 1, 10).mean()


@pytest.fixture(params=["next", "picks"])
def by(request):
    return request.param


@pytest.mark.parametrize("kind", range(KINDS))
def test_loving_five_of_a_kind_brings_that_kind_and_hating_them_does_not(by, kind):
    def of_that_kind(stars):
        visitor = dict.fromkeys(kind + KINDS * np.arange(2, 12, 2), stars)
        items = usual().fold_in(visitor, user="me").recommend("me", by=by).item
        return (items % KINDS == kind).sum()

    assert of_that_kind(5) >= 8
    assert of_that_kind(1) <= 1


def test_low_ratings_do_not_promote_an_item(by):
    def mean_rank(model):
        lists = model.recommend(range(0, N_USERS, 5), n=N_ITEMS, by=by)
        return lists.query("item == @OBSCURE")["rank"].mean()

    assert mean_rank(fit(with_latest(N_USERS + np.arange(30), OBSCURE, 1))) > mean_rank(usual())


def test_one_imported_history_leaves_the_others_lists_as_good(by):
    imported = fit(with_latest(N_USERS, np.arange(N_ITEMS // 4, N_ITEMS), 5))
    assert 0.98 < ndcg(imported, by) / ndcg(usual(), by) < 1.03


def test_one_persons_like_does_not_put_a_new_film_in_everyones_list(real_data):
    """On MovieLens people flock to each release, so the ranking learns that youth counts."""
    table = mmmf.read_ratings(real_data / "ml-100k" / "u.data").to_frame()
    table = table[table.groupby("user").time.rank(method="first", pct=True) <= 0.8]
    table.loc[-1] = 1, 9999, 5, table.time.max()
    lists = fit(table).recommend()
    assert (lists.item == 9999).sum() < 0.02 * lists.user.nunique()


def test_a_reason_is_a_liked_item_without_which_the_score_falls(by):
    lists = usual().recommend(by=by).dropna()
    assert len(lists) > 0.9 * 10 * N_USERS
    own = lists.merge(RATINGS, left_on=["user", "because"], right_on=["user", "item"])
    assert len(own) == len(lists) and own.rating_y.min() >= 4

    visitor = {8: 5, 13: 5, 21: 4, 30: 1, 44: 3}
    lists = usual().fold_in(visitor, user="me").recommend("me", by=by).dropna()
    assert len(lists) > 5
    for row in lists.itertuples():
        rest = {item: stars for item, stars in visitor.items() if item != row.because}
        without = usual().fold_in(rest, user="me").recommend("me", by=by, candidates=[row.item])
        assert row.because in (8, 13, 21) and without.score[0] < 0.95 * row.score


@pytest.mark.filterwarnings("ignore:These users are new")
def test_there_is_no_reason_without_a_like():
    hater = usual().fold_in({8: 1, 13: 2}, user="me")
    assert hater.recommend(["me", "a stranger"]).because.isna().all()
    assert usual().recommend(3, by="rating").because.isna().all()


def test_novelty_brings_less_popular_items_and_more_of_them(by):
    lists = [usual().recommend(by=by, novelty=novelty).item for novelty in (0, 0.5, 1)]
    counts = [RATINGS.item.value_counts()[items].mean() for items in lists]
    assert counts[0] > counts[1] > counts[2]
    assert lists[0].nunique() < lists[1].nunique()


@pytest.mark.parametrize(
    "options",
    [{"novelty": n} for n in (-0.1, 50, np.nan, "much")] + [{"novelty": 1, "by": "rating"}],
)
def test_a_novelty_that_means_nothing_is_refused(options):
    with pytest.raises(mmmf.InputError, match="novelty"):
        usual().recommend(3, **options)


def test_the_lists_are_the_same_on_any_number_of_threads(by):
    twin = pickle.loads(pickle.dumps(fit(RATINGS))).set_params(n_jobs=3)
    assert_frame_equal(twin.recommend(by=by), usual().recommend(by=by), check_exact=True)


@pytest.mark.parametrize("ratings", [True, False])
def test_a_forgotten_user_leaves_no_link_of_their_own(ratings, tmp_path):
    secret = [1000, 1001, 1002]
    fit(with_latest(N_USERS, secret, 5)).save(tmp_path / "model", ratings=ratings)
    model = mmmf.load(tmp_path / "model")
    forgotten = copy(model).forget(users=N_USERS, items=0)
    for by in "next", "picks":
        before, after = model.neighbours(by=by), forgotten.neighbours(by=by)
        assert len(before.query("item == 1000 and neighbour == 1001")) == 1
        assert not after[["item", "neighbour"]].isin([0, *secret]).any(axis=None)
        assert (after.query("item == 5").neighbour[:10] % KINDS == 1).mean() > 0.6
