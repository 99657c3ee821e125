"""Lists where the ratings have times."""

from concurrent.futures import ThreadPoolExecutor
from copy import copy
from functools import cache

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from serving import fit, make

import mmmf

pytestmark = pytest.mark.filterwarnings("ignore:These users are new")


def fashions(days):
    """Each day has its own fashion, near item 2 × day. Even users like even items, odd ones odd."""
    random = np.random.default_rng(days[0])
    times = np.repeat(days, 150)
    users = 3 * times + random.integers(90, size=len(times))
    items = 2 * (times + random.integers(12, size=len(times)))
    items += (users + (random.random(len(times)) < 0.1)) % 2
    stars = random.integers(3, 6, len(times))
    table = pd.DataFrame({"user": users, "item": items, "rating": stars})
    table["time"] = pd.to_datetime(19_000 + times, unit="D")
    return table.drop_duplicates(["user", "item"])


PAST = fashions(np.arange(60))


@cache
def dated(name="MMMF"):
    return make(name).fit(PAST)


@pytest.fixture(params=["MMMF", "BayesianMMMF"])
def model(request):
    return dated(request.param)


def test_the_default_list_is_for_the_moment_after_the_last_rating(model):
    users = [*range(20, 60), "someone new"]
    lists = model.recommend(users, n=3)
    assert_frame_equal(lists, model.recommend(users, n=3, by="next"))
    assert list(lists.user) == [user for user in users for _ in range(3)]
    assert (lists.item > 105).mean() > 0.9
    assert (model.recommend(users, n=3, by="picks").item > 105).mean() < 0.2


def test_it_follows_taste_too(model):
    lists = model.recommend(range(200, 240), n=2)
    assert (lists.user % 2 == lists.item % 2).mean() > 0.7


def test_an_update_moves_the_moment_on(model):
    before = model.recommend("someone new")
    later = copy(model).update(fashions(np.arange(60, 68)))
    assert later.recommend("someone new").item.mean() > before.item.mean() + 8
    assert_frame_equal(model.recommend("someone new"), before)


def test_a_folded_in_user_gets_a_list_for_now(model):
    folded = model.fold_in({121: 5, 123: 5, 125: 4}, user="me")
    lists = folded.recommend("me", n=3)
    assert (lists.item % 2 == 1).all() and (lists.item > 105).all()
    assert list(folded.recommend(["me", 5], n=3).item[:3]) == list(lists.item)


@pytest.mark.parametrize("left_out", [{}, {"ratings": False}, {"recommender": False}])
def test_a_saved_model_gives_the_same_lists(tmp_path, left_out):
    dated().save(tmp_path / "model", **left_out)
    loaded = mmmf.load(tmp_path / "model", ratings=PAST if "ratings" in left_out else None)
    assert_frame_equal(loaded.recommend([200, -1]), dated().recommend([200, -1]), rtol=1e-3)


@pytest.mark.parametrize("by", ["next", "picks"])
def test_without_the_ratings_a_visitor_gets_the_same_list_and_a_user_a_similar_one(tmp_path, by):
    dated().save(tmp_path / "model", ratings=False)
    models = mmmf.load(tmp_path / "model"), dated()
    assert_frame_equal(*(one.fold_in({121: 5}, user="me").recommend("me", by=by) for one in models))
    # Only the whole model knows a user's own items, and gives them no lift. So they are left out.
    request = {"by": by, "include_rated": True, "exclude": PAST[["user", "item"]]}
    bare, whole = (one.recommend(range(200, 220), **request) for one in models)
    assert bare.because.isna().all()
    shared = len(bare.merge(whole, on=["user", "item"])) / len(whole)
    assert shared > (0.9 if by == "next" else 0.8)


def test_forgetting_without_the_ratings_leaves_the_other_lists_much_as_they_were(tmp_path):
    dated().save(tmp_path / "model", ratings=False)
    model = mmmf.load(tmp_path / "model")
    before = model.recommend(200, n=5, include_rated=True)
    after = model.forget(users=[3], items=[before.item[0]]).recommend(200, n=4, include_rated=True)
    assert before.item[0] not in set(after.item) and len(set(after.item) & set(before.item)) > 2


@pytest.mark.parametrize(
    "times",
    [
        lambda t: t.min(),
        lambda t: t.where(t.index % 3 > 0),
        lambda t: t.where(t == t.min(), t.max()),
    ],
    ids=["one time", "some missing", "two times"],
)
def test_times_that_tell_little_still_give_lists(times):
    lists = make("MMMF").fit(PAST.assign(time=times(PAST.time))).recommend([200, -1], n=3)
    assert len(lists) == 6 and (lists.score > 0).all()


def test_a_handful_of_ratings_gives_lists():
    assert len(make("MMMF").fit(PAST[:4]).recommend(-1, n=2)) == 2


def test_next_needs_times():
    with pytest.raises(mmmf.InputError, match="times"):
        fit("MMMF").recommend(5, by="next")


def test_threads_serve_from_one_model_while_another_updates_a_copy(model):
    def serve(served, user):
        visitor = served.fold_in({121: 5, user: 4}, user="me").recommend("me")
        return pd.concat([served.recommend(user), visitor])

    fresh = make(type(model).__name__).fit(PAST)  # has yet to learn its recommender
    with ThreadPoolExecutor(5) as threads:
        update = threads.submit(lambda: copy(fresh).update(fashions(np.arange(60, 62))).recommend())
        served = {user: threads.submit(serve, fresh, user) for user in range(20, 44)}
    assert len(update.result())
    for user, lists in served.items():
        assert_frame_equal(lists.result(), serve(model, user), rtol=1e-3)
