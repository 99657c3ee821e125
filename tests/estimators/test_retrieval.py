"""A filter for each user, vectors for a search index, and items without ratings."""

from copy import copy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from serving import fit, make

import mmmf
from mmmf.lists.top_n import ItemIndex

OWN = {5: list(range(0, 60)), 3: list(range(50, 110)), 8: [3, 5, 5]}
PAIRS = [(user, item) for user, items in OWN.items() for item in items]
TABLE = pd.DataFrame(PAIRS, columns=["user", "item"])


@pytest.fixture(scope="module")
def films():
    """The sample club, a fifth of whose films nobody has rated yet; those ratings; the genres."""
    ratings, genres = mmmf.synthetic.sample()
    table = ratings.to_frame().query("user <= 300")
    model = make("MMMF").fit(table[table.item % 5 > 0], item_features=genres[genres.index % 5 > 0])
    model.recommend(1)
    return model, table[table.item % 5 == 0], genres[genres.index % 5 == 0]


@pytest.mark.parametrize("name", ["candidates", "exclude"])
@pytest.mark.parametrize("by", ["picks", "rating"])
def test_each_user_has_their_own_filter(fitted, name, by):
    users, other = [8, 5, 3, 5], {"exclude" if name == "candidates" else "candidates": range(4, 99)}
    apart = [fitted.recommend(user, by=by, **{name: OWN[user]}, **other) for user in users]
    together = fitted.recommend(users, by=by, **{name: OWN}, **other)
    assert_frame_equal(together, pd.concat(apart, ignore_index=True), rtol=1e-4, check_dtype=False)


@pytest.mark.parametrize(
    "form",
    [
        PAIRS,
        TABLE,
        TABLE[["item", "user"]].assign(distance=0.5),
        TABLE.to_numpy(),
        TABLE.astype(str),
        TABLE.groupby("user").item.agg(list),
        {"5": np.arange(30), 5.0: set(range(30, 60)), 3: pd.Series(OWN[3]), 8: ("3", 5)},
    ],
    ids=["tuples", "table", "more columns", "array", "text", "series", "spellings"],
)
def test_every_form_of_pairs_gives_the_same_lists(form):
    model = fit("MMMF")
    assert_frame_equal(model.recommend(candidates=form), model.recommend([3, 5, 8], candidates=OWN))


def test_both_filters_may_be_each_users_own():
    lists = fit("MMMF").recommend(
        candidates=OWN, exclude={5: range(57), 4: [50]}, include_rated=True
    )
    assert lists.groupby("user").size().to_dict() == {3: 10, 5: 3, 8: 2}


def test_a_filter_that_may_be_a_mistake_is_named():
    model = fit("MMMF")
    with pytest.warns(mmmf.MMMFWarning, match="no candidates.*: 9"):
        assert set(model.recommend([5, 9], candidates=OWN).user) == {5}
    with pytest.warns(mmmf.MMMFWarning, match="Nothing is excluded.*nobody"):
        model.recommend(exclude={"nobody": [3]})
    with pytest.warns(mmmf.MMMFWarning, match="new.*nobody"):
        model.recommend(candidates=OWN | {"nobody": [3]})
    with pytest.raises(mmmf.InputError, match="list of items"):
        model.recommend(5, exclude={17: 4.5})
    assert model.recommend(candidates={}).empty


def test_reranking_scores_only_the_candidates(monkeypatch):
    scored, affinities = [], ItemIndex.affinities
    monkeypatch.setattr(ItemIndex, "affinities", lambda *a: scored.append(r := affinities(*a)) or r)
    fit("MMMF").recommend(candidates=OWN, include_rated=True)
    listed = 22  # whose reasons are sought
    assert sum(part.size for part in scored) == len(set(PAIRS)) + listed


@pytest.mark.parametrize("by", ["next", "picks"])
@pytest.mark.filterwarnings("ignore:These users are new")
def test_without_a_history_a_score_is_an_inner_product_times_the_chance(films, by, tmp_path):
    films[0].fold_in({1: 5, 2: 4, 3: 1}, user="me").save(tmp_path / "model", ratings=False)
    model, who = mmmf.load(tmp_path / "model"), [7, "me", "a stranger"]
    users, items = model.vectors(who, by=by)
    lists = model.recommend(who, n=3, by=by, include_rated=True)
    products = np.sum(users.loc[lists.user].to_numpy() * items.loc[lists.item].to_numpy(), 1)
    assert_allclose(lists.score, products * np.cbrt(lists.p_high), rtol=0.05)
    assert "me" in model.vectors()[0].index


def test_faiss_retrieves_what_the_exact_lists_hold(films):
    faiss = pytest.importorskip("faiss")
    model = films[0]
    users, items = model.vectors()
    index = faiss.IndexFlatIP(items.shape[1])
    index.add(items.to_numpy())
    found = items.index.to_numpy()[index.search(users.to_numpy(), 150)[1]]
    reranked = model.recommend(candidates=dict(zip(users.index, found, strict=True)))
    exact = model.recommend()
    assert len(exact.merge(reranked, on=["user", "item"])) >= 0.98 * len(exact)


@pytest.mark.parametrize("by", ["next", "picks"])
def test_items_with_only_features_compete(films, by):
    known, later, genres = films
    model = copy(known).update(item_features=genres)
    assert 0.002 < model.recommend(by=by).item.isin(genres.index).mean() < 0.03
    others = model.recommend(by=by, exclude=genres.index)
    assert len(others.merge(known.recommend(by=by), on=["user", "item"])) > 0.99 * len(others)
    liked = later.query("rating >= 4")
    lists = model.recommend(candidates=genres.index, by=by)
    by_chance = len(liked) * 10 / len(genres)
    assert len(lists.merge(liked, on=["user", "item"])) > 1.15 * by_chance


def test_a_model_without_its_ratings_takes_new_items(films, tmp_path):
    films[0].save(tmp_path / "model", ratings=False)
    model = mmmf.load(tmp_path / "model").update(item_features=films[2])
    model.save(tmp_path / "model")
    lists = mmmf.load(tmp_path / "model").recommend(include_rated=True)
    assert lists.item.isin(films[2].index).any()
