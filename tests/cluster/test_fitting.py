"""A cluster fits the model that one machine fits."""

import json

import numpy as np
import pandas as pd
import pytest
from command_line import refusal, run

import mmmf
from mmmf import MMMF, InputError, MMMFWarning
from mmmf.synthetic import generate

dd = pytest.importorskip("dask.dataframe")

QUICK = {"rank": 4, "regularization": 3.0, "max_iter": 3}
FLAGS = "--rank", 4, "--regularization", 3, "--max-iter", 3


@pytest.mark.parametrize(
    "options",
    [
        {"regularization": "auto"},
        {"solver": "joint"},
        {"thresholds": "shared"},
        {"plain": True},
        {"who_rated": True, "regularization": "auto"},
        {"loss": "immediate-threshold", "penalty": "smooth-hinge"},
        {"loss": "ordistic"},
        {"loss": "squared"},
    ],
    ids=lambda options: "-".join(map(str, options.values())),
)
def test_a_dask_frame_gives_the_same_bits(client, frame, assert_same_model, options):
    fitted = MMMF(**QUICK | options).fit(
        dd.from_pandas(frame.sample(frac=1, random_state=0, ignore_index=True), npartitions=3)
    )
    assert fitted._model.ratings is None
    assert_same_model(fitted, MMMF(**QUICK | options).fit(frame))


def test_side_tables_with_unrated_ids(client, frame, assert_same_model, tmp_path):
    kinds = np.random.default_rng(0).choice(list("abc"), 320)
    tables = {
        "user_features": pd.DataFrame({"kind": kinds}),
        "item_features": pd.DataFrame({"kind": kinds[:130]}),
    }
    lazy, here = dd.from_pandas(frame, npartitions=3), MMMF(**QUICK).fit(frame, **tables)
    there = MMMF(**QUICK).fit(lazy, checkpoint=tmp_path, **tables)
    assert_same_model(there, here)
    pd.testing.assert_frame_equal(there.recommend([3, 310]), here.recommend([3, 310]), atol=1e-4)
    with pytest.warns(MMMFWarning, match="starting afresh"):
        MMMF(**QUICK).fit(lazy, checkpoint=tmp_path, item_features=tables["item_features"])


def test_pairs_and_levels_apart_with_validation(client, frame):
    lazy, steps = dd.from_pandas(frame, npartitions=2), []
    options = {"validation": frame[::7], "callback": steps.append}
    MMMF(**QUICK).fit(lazy[["user", "item"]], lazy["rating"], **options)
    history = MMMF(**QUICK).fit(frame, validation=frame[::7]).history_
    assert [step["validation_mae"] for step in steps] == list(history["validation_mae"])


def test_pairs_are_found_by_name_as_on_one_machine(client, frame, assert_same_model):
    lazy = dd.from_pandas(frame, npartitions=2)
    fitted = MMMF(**QUICK).fit(lazy[["item", "user"]], lazy["rating"])
    assert_same_model(fitted, MMMF(**QUICK).fit(frame))
    with pytest.raises(mmmf.InputError, match="y must be a Dask Series"):
        fitted.fit(lazy[["user", "item"]], frame["rating"].to_numpy())
    with pytest.raises(mmmf.InputError, match="compute"):
        fitted.predict(lazy)


def test_ordered_words_and_empty_partitions(client, frame, assert_same_model):
    words = ["Awful", "Poor", "Fair", "Good", "Great"]
    worded = frame.assign(rating=pd.Categorical.from_codes(frame["rating"] - 1, words, True))
    lazy = dd.from_pandas(worded, npartitions=6)
    fitted = MMMF(**QUICK).fit(lazy[lazy["user"] < 100])
    assert list(fitted.levels_) == words
    assert_same_model(fitted, MMMF(**QUICK).fit(worded[worded["user"] < 100]))


def test_fewer_users_than_workers(client, assert_same_model):
    tiny = pd.DataFrame({"user": 1, "item": [1, 2, 3], "rating": [1, 2, 3]})
    fitted = MMMF(**QUICK).fit(dd.from_pandas(tiny, npartitions=1))
    assert_same_model(fitted, MMMF(**QUICK).fit(tiny))


def test_without_a_client_the_fit_is_here_and_says_so(frame, assert_same_model):
    with pytest.warns(MMMFWarning, match="no distributed.Client"):
        fitted = MMMF(**QUICK).fit(dd.from_pandas(frame, npartitions=3))
    assert_same_model(fitted, MMMF(**QUICK).fit(frame))


def test_each_worker_keeps_half_of_the_ratings_and_nothing_else(client, folder):
    from mmmf.cluster.sharding import files_at, read_shards
    from mmmf.cluster.workers import Cluster

    ratings = read_shards(Cluster(client), files_at(folder), {})
    for futures in ratings.user_shards, ratings.item_shards:
        sizes = [len(shard.codes) for shard in client.gather(futures)]
        assert sum(sizes) == 6000
        assert max(sizes) < 3600
    assert set(client.futures) >= {f.key for f in ratings.user_shards + ratings.item_shards}
    assert not [key for key in client.futures if key.startswith(("read", "deal", "getitem"))]


def test_a_messy_folder_is_read_as_one_machine_reads_it(address, frame, write_parts, tmp_path):
    random = np.random.default_rng(0)
    repeats = frame[:200].assign(rating=3)
    messy = pd.concat([frame, repeats]).astype(object)
    messy["timestamp"] = random.integers(1e9, 1.1e9, len(messy))
    messy = messy.sample(frac=1, random_state=0)
    messy.iloc[:3, :3] = [["ann", 1, 5], ["only blank", 2, ""], [7, 3, 99]]
    source = write_parts(messy, tmp_path / "ratings", "csv")
    (source / "part-9.csv").write_text("user,item,rating,timestamp\n")
    (source / "_SUCCESS").touch()

    options = *FLAGS, "--missing", 99, "--without-recommender"
    here = run("fit", source, "-o", tmp_path / "here", *options)
    there = run("fit", source, "-o", tmp_path / "there", *options, "--cluster", address)
    dropped = next(line for line in there.stderr.splitlines() if "Dropped" in line).split()[2]
    assert f"dropped {dropped} repeated" in here.stderr
    one, other = (mmmf.load(tmp_path / name).user_offsets_ for name in ("here", "there"))
    assert one.index.equals(other.index)
    np.testing.assert_allclose(one, other, atol=2e-3)


@pytest.mark.parametrize("with_test_file", [False, True])
def test_evaluate_agrees(address, frame, write_parts, tmp_path, with_test_file):
    # With a single rating each, some of these users and items are left out of training.
    rare = pd.DataFrame({"user": range(1000, 1060), "item": range(500, 560), "rating": 4})
    source = write_parts(pd.concat([frame, rare]), tmp_path / "ratings")
    frame[:500].assign(item=frame["item"][:500] + 110).to_csv(tmp_path / "test.csv", index=False)
    options = ("--test", tmp_path / "test.csv") if with_test_file else ()
    here, there = (
        json.loads(run("evaluate", source, "--json", *FLAGS, *options, *where).stdout)
        for where in ((), ("--cluster", address))
    )
    assert here["n_unknown"] > 0
    for measure in "mae", "rmse", "log_loss", "n_train", "n_test", "n_unknown":
        assert there[measure] == here[measure]
    assert there["baselines"]["item median"]["mae"] == here["baselines"]["item median"]["mae"]


def test_quick_sweeps_give_the_same_bits(client, assert_same_model):
    large = generate(1500, 60, 40_000).to_frame()
    assert_same_model(
        MMMF(**QUICK).fit(dd.from_pandas(large, npartitions=2)), MMMF(**QUICK).fit(large)
    )


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (["user,item,rating\n1,1,1\n", "user,item,rating\n1,2,soso\n"], "1.csv: the rating 'soso'"),
        (["user,item,rating\n1,1,1\n", "item,user,stars\n1,2,3\n"], "The files differ"),
        (["user,item,rating\n1,1,\n"], "no ratings"),
        (["user,item,rating\n1,1,4\n2,1,4\n"], "no order to learn"),
        (["user,item,rating\n1,1,4\n,1,3\n"], "the id is blank"),
    ],
)
def test_bad_files_are_refused(address, tmp_path, files, message):
    (source := tmp_path / "ratings").mkdir()
    for number, text in enumerate(files):
        (source / f"{number}.csv").write_text(text)
    assert message in refusal("fit", source, "-o", tmp_path / "model", "--cluster", address)
    assert list(tmp_path.iterdir()) == [source]


@pytest.mark.parametrize(
    "option",
    [
        ["--bayes"],
        ["--ranking-weight", 1],
        ["--split", "kfold"],
        ["--top-10"],
    ],
)
def test_what_needs_one_machine_is_refused_by_name(folder, option):
    message = refusal("evaluate", folder, "--cluster", "local", *option)
    assert message.startswith(f"Error: {option[0]}")
    assert "one machine only" in message


def test_refusals_in_python(frame):
    lazy = dd.from_pandas(frame, npartitions=1)
    with pytest.raises(InputError, match="BayesianMMMF"):
        mmmf.BayesianMMMF().fit(lazy)


def test_weights_count_as_on_one_machine(address, frame, write_parts, tmp_path, assert_same_model):
    weights = np.random.default_rng(0).integers(0, 4, len(frame)) / 2
    source = write_parts(frame.assign(trust=weights), tmp_path / "ratings")
    options = "--rank", 4, "--weight", "trust", "--without-recommender"
    run("fit", source, "-o", tmp_path / "here", *options)
    run("fit", source, "-o", tmp_path / "there", *options, "--cluster", address)
    assert_same_model(tmp_path / "here", tmp_path / "there")
    assert mmmf.load(tmp_path / "there").regularization_ != MMMF(4).fit(frame).regularization_
