"""A cluster predicts and recommends what one machine does."""

import numpy as np
import pandas as pd
import pytest
from command_line import refusal, run, table
from sklearn.base import clone

import mmmf

dd = pytest.importorskip("dask.dataframe")

FLAGS = "--rank", 4, "--regularization", 3, "--max-iter", 3


@pytest.fixture(scope="module")
def models(processes, folder, tmp_path_factory):
    home = tmp_path_factory.mktemp("models")
    run("fit", folder, "-o", home / "here", *FLAGS)
    run("fit", folder, "-o", home / "bare", *FLAGS, "--without-ratings", "--without-recommender")
    run("fit", folder, "-o", home / "there", *FLAGS, "--cluster", processes.scheduler_address)
    return home


def test_predictions_keep_their_order(address, models, frame, write_parts, tmp_path):
    pairs = frame.sample(frac=1, random_state=0).astype(object)
    pairs.iloc[-1, 0] = "a stranger"  # so that the last file's ids alone are text
    source = write_parts(pairs, tmp_path / "pairs", "csv", n_parts=7)
    here, there = tmp_path / "here.parquet", tmp_path / "there.parquet"
    run("predict", models / "here", source, "--probabilities", "-o", here)
    run("predict", models / "there", source, "--probabilities", "-o", there, "--cluster", address)
    pd.testing.assert_frame_equal(pd.read_parquet(there), pd.read_parquet(here))


@pytest.mark.parametrize("model", ["here", "bare", "there"])
def test_everyones_lists(address, models, folder, tmp_path, monkeypatch, model):
    monkeypatch.setattr("mmmf.estimators.batch._TASK_ROWS", 300)
    here, there = tmp_path / "here.parquet", tmp_path / "there.parquet"
    ratings = () if model == "here" else ("--ratings", folder)
    run("recommend", models / "here", "--all", "-n", 5, "-o", here)
    run("recommend", models / model, "--all", "-n", 5, "-o", there, *ratings, "--cluster", address)
    lists = pd.read_parquet(there).sort_values("user", kind="stable", ignore_index=True)
    pd.testing.assert_frame_equal(lists, pd.read_parquet(here), atol=1e-5)


def test_one_machine_needs_only_the_ratings_of_those_it_serves(models, frame, tmp_path):
    frame[frame["user"] == 7].to_csv(own := tmp_path / "own.csv", index=False)
    lists = table("recommend", models / "there", "--for", 7, "--ratings", own)
    pd.testing.assert_frame_equal(lists, table("recommend", models / "here", "--for", 7))


def test_ratings_are_missed_only_where_they_matter(address, models, frame, tmp_path):
    frame[frame["user"] == 7].to_csv(own := tmp_path / "own.csv", index=False)

    def warnings(model, *whom):
        return run("recommend", models / model, "--ratings", own, *whom).stderr

    assert "Warning" not in warnings("there", "--for", 7)
    assert "was fitted on (1): 8" in warnings("there", "--for", 7, 8)
    assert "was fitted on (299)" in warnings("there", "--all", "--cluster", address)
    assert "needs all the ratings" in warnings("bare", "--for", 7)


def test_ids_that_are_numbers_of_two_kinds(address, models, tmp_path):
    (pairs := tmp_path / "pairs").mkdir()
    for name, user in {"a": 1, "b": 1.5}.items():
        pd.DataFrame({"user": [user], "item": [1]}).to_parquet(pairs / f"{name}.parquet")
    output = tmp_path / "there.parquet"
    said = run("predict", models / "there", pairs, "-o", output, "--cluster", address).stderr
    assert "columns: user 'user'" in said
    assert "1 of the 2 pairs" in said
    assert pd.read_parquet(output)["known"].tolist() == [True, False]


def test_a_workers_warning_reaches_the_user(address, models, tmp_path):
    (candidates := tmp_path / "items.txt").write_text("1\n2\nno such item\n")
    options = "--all", "--candidates", candidates, "--include-rated", "--cluster", address
    assert run("recommend", models / "there", *options).stderr.count("no such item") == 1


def test_refusals(address, models, frame, tmp_path):
    command = "recommend", models / "there", "--cluster", address
    assert "--all" in refusal(*command, "--for", 1)
    assert "--ratings" in refusal(*command, "--all")
    frame.assign(item=frame["item"] + 1).to_csv(other := tmp_path / "other.csv", index=False)
    assert "not the model's training ratings" in refusal(*command, "--all", "--ratings", other)
    assert "a file or a folder" in refusal("predict", models / "there", "-", "--cluster", address)


def test_a_python_fit_recommends_while_its_client_is_open(address, frame, tmp_path):
    from distributed import Client

    here, users = mmmf.MMMF(4, regularization=3).fit(frame), [299, 0, "new", 150, 0]
    with Client(address), pytest.warns(mmmf.MMMFWarning, match="are new"):
        there, idle = (clone(here).fit(dd.from_pandas(frame, npartitions=3)) for _ in range(2))
        pd.testing.assert_frame_equal(there.recommend(users), here.recommend(users), atol=1e-4)
        pd.testing.assert_frame_equal(there.recommend(), here.recommend(), atol=1e-4)
    assert len(there.recommend([0], include_rated=True)) == 10
    for model in there, idle:
        with pytest.raises(mmmf.InputError, match="client is now closed"):
            model.recommend([0])
        model.save(tmp_path / "model")
        loaded = mmmf.load(tmp_path / "model", ratings=frame)
        pd.testing.assert_frame_equal(loaded.recommend([0]), here.recommend([0]), atol=1e-4)


@pytest.mark.parametrize("sample", [10**6, 4000])
def test_lists_are_for_now_where_ratings_have_times(
    address, frame, write_parts, tmp_path, monkeypatch, sample
):
    monkeypatch.setattr("mmmf.lists.sources.SAMPLE", sample)
    lateness = np.random.default_rng(0).random(len(frame)) + (frame["item"] % 10 == 0)
    dated = frame.assign(timestamp=(1e9 + 1e8 * lateness).astype(int))
    source = write_parts(dated, tmp_path / "ratings")
    run("fit", source, "-o", tmp_path / "here", *FLAGS)
    run("fit", source, "-o", tmp_path / "there", *FLAGS, "--cluster", address)
    options = "--all", "--ratings", source, "--cluster", address
    there, here = (
        table("recommend", tmp_path / "there", *options),
        table("recommend", tmp_path / "here", "--all"),
    )
    same = len(there.merge(here, on=["user", "item"])) / len(here)
    assert same > (0.99 if sample > len(frame) else 0.7)
    assert (there["item"] % 10 == 0).mean() > 0.5
    assert mmmf.load(tmp_path / "there")._model.drift is not None
