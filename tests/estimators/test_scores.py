"""`item_scores`, `user_scores` and `mmmf scores`, on panels whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from command_line import refusal, run, table
from scipy.special import ndtr

import mmmf
from mmmf.estimators.scores import Scores
from mmmf.solvers.gibbs import blocks

CUTS = np.array([-1.5, -0.5, 0.5, 1.5])


def panel(n_items=150, n_raters=15, each=4):
    """Ratings by raters of differing leniency, and what each would give to each item on average."""
    random = np.random.default_rng(0)
    latents = random.normal(size=(n_items, 1)) + np.linspace(-1.2, 1.2, n_raters)
    given = 1 + CUTS.searchsorted(random.normal(latents, 0.6))
    is_kept = random.random(given.shape).argsort(axis=1) < each
    items, users = np.nonzero(is_kept)
    frame = pd.DataFrame({"user": users, "item": items, "rating": given[is_kept]})
    return frame, 1 + ndtr((latents[..., None] - CUTS) / 0.6).sum(axis=2)


def questionnaire():
    """Answers in which Q2 is reversed, and each person's true level."""
    random = np.random.default_rng(0)
    levels = random.normal(size=(120, 1))
    answers = 1 + CUTS.searchsorted(random.normal(levels * [1, -1, 1, 1, 1], 0.6))
    return pd.DataFrame(answers, columns=[f"Q{n}" for n in range(1, 6)]), levels[:, 0]


def test_scores_beat_the_mean_and_their_intervals_hold_the_truth():
    frame, expected = panel()
    found = Scores.of(mmmf.read_ratings(frame))
    assert " ".join(found.items) == "item score low high rank rank_low rank_high n mean"
    assert " ".join(found.users) == "user score low high n extremity consistency careless"
    assert found.items["rank"].is_monotonic_increasing
    items, truth = found.items.set_index("item").sort_index(), pd.Series(expected.mean(axis=1))
    assert items["mean"].tolist() == frame.groupby("item")["rating"].mean().tolist()
    assert (items["score"] - truth).std() < 0.8 * (items["mean"] - truth).std()
    assert 0.8 < truth.between(items["low"], items["high"]).mean() < 0.97
    ranks = truth.rank(ascending=False)
    assert 0.8 < ranks.between(items["rank_low"], items["rank_high"]).mean() < 0.97
    leniencies = expected.mean(axis=0)[found.users["user"]]
    np.testing.assert_allclose(found.users["score"], leniencies, atol=0.35)


def test_careless_raters_are_flagged_and_a_lone_glowing_rating_does_not_win():
    frame, _ = panel(60, 8, 6)
    given = {100: np.random.default_rng(1).integers(1, 6, 60), 101: 3, 102: 5}
    added = [pd.DataFrame({"user": u, "item": range(60), "rating": r}) for u, r in given.items()]
    lone = pd.DataFrame({"user": [4, 103], "item": [60, 0], "rating": [5, 3]})
    found = Scores.of(mmmf.read_ratings(pd.concat([frame, *added, lone])))
    users = found.users.set_index("user")
    assert users.index[users["careless"] > 0.5].tolist() == [100, 101, 102]
    assert users["extremity"][101] < -1 < 0 < users["extremity"][100]
    assert found.items["item"][0] != 60


def test_the_order_of_rows_and_the_threads_change_nothing_and_twins_tie(monkeypatch):
    monkeypatch.setattr(blocks, "_FEWEST_TO_SHARE", 0)
    frame, _ = panel(30, 6, 3)
    ratings = mmmf.read_ratings(pd.concat([frame, frame.query("item == 0").assign(item=30)]))
    scores = mmmf.item_scores(ratings, n_jobs=1)
    assert scores.equals(mmmf.item_scores(ratings.take(slice(None, None, -1)), n_jobs=2))
    twins = scores.set_index("item").loc[[0, 30]]
    assert twins.iloc[0].equals(twins.iloc[1])


@pytest.mark.parametrize("levels", [[0, 1], np.arange(0.5, 5.5, 0.5), np.arange(101)])
def test_scores_are_on_the_ratings_own_scale(levels):
    frame, expected = panel(40, 6, 4)
    places = (expected[frame["item"], frame["user"]] - 1) / 4 * len(levels)
    frame["rating"] = np.array(levels)[places.astype(int)]
    scores = mmmf.item_scores(frame, levels=levels)
    assert scores["score"].corr(scores["mean"]) > 0.9
    assert abs(scores["score"].mean() - frame["rating"].mean()) < 0.04 * levels[-1]


def test_a_reversed_question_is_found_and_turned_round():
    answers, levels = questionnaire()
    with pytest.warns(mmmf.MMMFWarning, match="answers to 'Q2' run against"):
        found = mmmf.user_scores(answers)
    assert found.equals(mmmf.user_scores(answers, reverse="Q2"))
    assert np.corrcoef(found["score"], levels)[0, 1] > 0.93
    as_given = mmmf.user_scores(answers, reverse="none")
    assert as_given["score"].std() < 0.8 * found["score"].std()


def test_questions_on_different_scales_keep_them():
    answers, levels = questionnaire()
    answers["Q5"] = (answers["Q5"] > 3).astype(int)
    found = Scores.of(mmmf.read_ratings(answers, levels={"Q5": "0,1", "*": "1..5"}), reverse="Q2")
    np.testing.assert_allclose(found.items["score"], found.items["mean"], atol=0.12)
    assert np.corrcoef(found.users["score"], levels)[0, 1] > 0.9
    assert found.users["score"].max() > 80


def test_groups_that_share_no_items_are_named():
    frame, _ = panel(10, 3, 2)
    other = frame.assign(user=frame["user"] + 3, item=frame["item"] + 10)
    with pytest.warns(mmmf.MMMFWarning, match=r"2 groups that share no items.*3 raters \(3, "):
        mmmf.item_scores(pd.concat([frame, other]))


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ([("a", 1, 1), ("a", 2, 2)], {}, "at least 2 raters"),
        ([("a", 1, 1), ("b", 1, 2)], {}, "at least 2 items"),
        ([("a", 1, 1), ("b", 2, 2)], {}, "No item has more than one rating"),
        ([("a", 1, 2), ("b", 1, 2), ("b", 2, 2)], {}, "Every rating is 2"),
        ([("a", 1, 1), ("b", 1, 2), ("b", 2, 2)], {"interval": 90}, "between 0 and 1"),
        ([("a", 1, 1), ("b", 1, 2), ("b", 2, 2)], {"reverse": "Q9"}, "names 'Q9'"),
        ([("a", 1, 1), ("b", 1, 2), ("b", 2, 2)], {"weight": [1, 2, 3]}, "no weights"),
    ],
)
def test_a_table_that_cannot_support_scores_is_refused(rows, options, message):
    with pytest.raises(mmmf.InputError, match=message):
        mmmf.item_scores(rows, **options)


def test_the_command_gives_both_tables_and_a_page_on_which_ids_stay_text(tmp_path):
    frame, _ = panel(12, 4, 3)
    words = np.array(["Bad", "Poor", "Fair", "Good", "Great"])
    path, page, scale = tmp_path / "panel.csv", tmp_path / "page.html", ",".join(words)
    ids = {role: "<b>" + frame[role].astype(str) for role in ("user", "item")}
    frame.assign(rating=words[frame["rating"] - 1], **ids).to_csv(path, index=False)
    scores = table("scores", path, "--levels", scale)
    pd.testing.assert_frame_equal(scores, mmmf.item_scores(path, levels=scale), atol=1e-3)
    assert len(table("scores", path, "--levels", scale, "--of", "users")) == 4
    assert "--interval must be" in refusal("scores", path, "--levels", scale, "--interval", 90)
    run("scores", path, "--levels", scale, "-o", page)
    text = page.read_text("utf-8")
    assert "<b>" not in text
    assert f"<strong>&lt;b&gt;{scores['item'][0][3:]}</strong> has the highest score" in text


def test_the_page_lists_as_movers_only_items_that_left_their_tie():
    page = pytest.importorskip("mmmf.report.scores")
    found = Scores.of(mmmf.read_ratings(panel(14, 6, 3)[0]))
    movers, means = page.contents(found, list(range(14)))[1]["movers"], found.items["mean"]
    assert len(movers)
    for rank, mean in zip(movers["rank"], movers["mean"], strict=True):
        assert not (means > mean).sum() < rank <= (means >= mean).sum()


def test_a_winner_with_one_rating_is_warned_of(tmp_path):
    frame, _ = panel(14, 6, 3)
    lone = pd.DataFrame({"user": [0], "item": [14], "rating": [5]})
    frame = pd.concat([frame.assign(rating=frame["rating"].clip(upper=3)), lone])
    with pytest.warns(mmmf.MMMFWarning, match="of 14, rests on one rating"):
        assert mmmf.item_scores(frame, levels="1..5")["item"][0] == 14
    pytest.importorskip("mmmf.report")
    frame.to_csv(tmp_path / "panel.csv", index=False)
    run("scores", tmp_path / "panel.csv", "--levels", "1..5", "-o", tmp_path / "page.html")
    assert "rests on one rating" in (tmp_path / "page.html").read_text()


def test_ranks_across_different_scales_are_warned_of():
    frame, _ = panel(6, 6, 4)
    with pytest.warns(mmmf.MMMFWarning, match="different scales.*`levels=`"):
        mmmf.item_scores(frame, levels={"0": "1..7", "*": "1..5"})


def test_whoever_has_no_ratings_is_named_since_they_get_no_score():
    answers = panel(20, 6)[0].pivot(index="user", columns="item", values="rating")
    answers = answers.reindex(index=[*answers.index, 77], columns=[*answers.columns, 88])
    with pytest.warns(mmmf.MMMFWarning) as said:
        assert len(mmmf.user_scores(answers)) == 6
    assert {str(one.message) for one in said} >= {
        "These users have no ratings or answers, so they get no score (1): 77",
        "These items have no ratings or answers, so they get no score (1): 88",
    }
