"""The model file, for both estimators."""

import datetime
import decimal
import io
import json
import pickle
import re
import tracemalloc
import uuid
import warnings
import zipfile
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal
from serving import fit, make, test, train

import mmmf
from mmmf.data import Ids
from mmmf.model_file.schema import RECORDS
from mmmf.synthetic import generate


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.mmmf"


def members_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write_members(path, members, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, contents in members.items():
            archive.writestr(name, contents)


def as_npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def test_a_loaded_model_does_all_that_the_fitted_one_did(fitted, path):
    fitted.save(path)
    loaded = mmmf.load(path)
    assert type(loaded) is type(fitted)
    assert loaded.get_params() == fitted.get_params()
    assert loaded._model.recommender is not None
    for use in (
        lambda model: model.predict_frame(test, probabilities=True),
        lambda model: model.history_,
        lambda model: model.fill(),
        lambda model: model.recommend(),
        lambda model: model.explain(5, 7),
        lambda model: model.fold_in({1: 5, 2: 1}, user="me").recommend("me"),
    ):
        assert_frame_equal(use(loaded), use(fitted), check_exact=True)
    assert loaded.update(test).score(test) > fitted.score(test)


def test_folded_in_users_are_saved(fitted, path):
    folded = fitted.fold_in({1: 5, 2: 1}, user="me")
    folded.save(path)
    assert_frame_equal(mmmf.load(path).recommend(["me", 5]), folded.recommend(["me", 5]))


def test_a_pickle_keeps_the_lists_of_a_model_with_folded_in_users_and_no_ratings(fitted, path):
    fitted.save(path, ratings=False)
    folded = mmmf.load(path).fold_in({1: 5, 2: 1}, user="me")
    lists = pickle.loads(pickle.dumps(folded)).recommend(["me", 5], include_rated=True)
    assert_frame_equal(lists, folded.recommend(["me", 5], include_rated=True))


def test_without_its_ratings_a_model_predicts_and_says_what_else_needs_them(fitted, path):
    fitted.save(path, ratings=False)
    bare = mmmf.load(path)
    assert bare._model.ratings is None
    assert_array_equal(bare.predict_proba(test), fitted.predict_proba(test))
    assert len(bare.fold_in({1: 5}, user="me").recommend("me")) == 10
    assert len(bare.recommend(5, include_rated=True)) == 10
    for use in (bare.fill, bare.recommend, lambda: bare.explain(5, 7), lambda: bare.update(test)):
        with pytest.raises(mmmf.InputError, match="ratings="):
            use()

    assert_frame_equal(mmmf.load(path, ratings=train.to_frame()).recommend(), fitted.recommend())
    with pytest.raises(mmmf.InputError, match="not the model's training ratings"):
        mmmf.load(path, ratings=train.to_frame().assign(user=lambda table: table.user + 1))


def test_who_picks_what_can_be_left_for_later(estimator, fitted, path):
    estimator.fit(train).recommend(1)
    estimator.save(path, recommender=False)
    loaded = mmmf.load(path)
    assert loaded._model.recommender is None
    assert_frame_equal(loaded.recommend(), fitted.recommend())


@pytest.mark.parametrize(
    "name",
    [
        lambda n: f"00{n} é\n\0",
        lambda n: 2**63 + n,
        lambda n: 10**30 + n,
        lambda n: n + 0.5,
        lambda n: n if n % 2 else f"u{n}",
        lambda n: ("shop", n),
        lambda n: n.to_bytes(2),
        lambda n: uuid.UUID(int=n),
        lambda n: decimal.Decimal(n) / 8,
        lambda n: datetime.date.fromordinal(700_000 + n),
        lambda n: pd.Timestamp(n, unit="D"),
        lambda n: pd.Timestamp(n, unit="D", tz="Europe/Paris"),
    ],
)
def test_ids_of_any_type_come_back(name, path):
    ids = [name(n) for n in range(len(train.users))]
    model = make("MMMF").set_params(max_iter=1).fit(replace(train, users=Ids(ids)))
    model.save(path, recommender=False)
    loaded = mmmf.load(path)
    assert list(loaded.user_factors_.index) == ids
    assert loaded.recommend(ids[:20], by="rating").known.all()


def test_parameters_of_any_form_are_saved(path):
    model = make("MMMF").set_params(levels=range(1, 6), max_iter=np.int64(1)).fit(train)
    model.set_params(random_state=np.random.default_rng(0)).save(path)
    kept = mmmf.load(path).get_params()
    assert (kept["levels"], kept["max_iter"], kept["random_state"]) == ([1, 2, 3, 4, 5], 1, None)


def test_numpy_alone_can_read_the_file_without_pickle(fitted, path):
    fitted.save(path)
    with np.load(path, allow_pickle=False) as archive:
        model = next(iter(json.loads(archive["model.json"])["model"].values()))
        codes = archive[model["ratings"]["dict"]["codes"]["array"]]
    assert_array_equal(codes, train.codes[np.argsort(train.rows, kind="stable")])


def test_a_newer_or_foreign_file_is_refused(path):
    fit("MMMF").save(path)
    members = members_of(path)
    header = json.loads(members["model.json"]) | {"version": 99, "written_by": "9.0"}
    write_members(path, members | {"model.json": json.dumps(header)})
    with pytest.raises(mmmf.InputError, match=r"newer mmmf \(9.0\).*upgrade"):
        mmmf.load(path)
    write_members(path, members, zipfile.ZIP_DEFLATED)
    with pytest.raises(mmmf.InputError, match="unpack"):
        mmmf.load(path)
    for contents in ("", "user,item,rating\n1,2,3\n"):
        path.write_text(contents)
        with pytest.raises(mmmf.InputError, match="not a model file"):
            mmmf.load(path)


def test_a_cut_or_flipped_file_is_refused_or_else_unharmed(fitted, path):
    fitted.save(path)
    whole, rng = path.read_bytes(), np.random.default_rng(0)
    for at in rng.integers(len(whole), size=15):
        path.write_bytes(whole[:at])
        with pytest.raises(mmmf.InputError):
            mmmf.load(path)
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        try:
            loaded = mmmf.load(path)
        except mmmf.InputError:
            continue
        assert_array_equal(loaded.predict_proba(test), fitted.predict_proba(test))


@cache
def with_every_part(name, shape):
    """Between them, these small models hold every record that has an array."""
    random, estimator = np.random.default_rng(0), make(name).set_params(max_iter=8)
    ratings = generate(80, 30, 1500, rank=2).to_frame()
    if shape == "wide":
        wide = ratings.pivot(index="user", columns="item", values="rating").add_prefix("Q")
        estimator.set_params(levels={"Q1": "1..2", "Q*": "1..5"})
        with warnings.catch_warnings(action="ignore"):
            return estimator.fit(wide.assign(Q1=wide.Q1.clip(upper=2)))
    items = pd.DataFrame({"price": random.random(30), "kind": [*"ab"] * 15})
    items["text"] = list(random.normal(size=(30, 5)))
    return estimator.fit(
        ratings.assign(time=1.6e9 + 977.0 * random.permutation(len(ratings))),
        sample_weight=random.integers(1, 3, len(ratings)) if name == "MMMF" else None,
        item_features=items.rename(index=lambda item: item + 1),
        random_sample=ratings.sample(300, random_state=0),
        events=pd.DataFrame({"user": range(30), "item": range(29, -1, -1), "time": 1.6e9}),
    )


EVERY_PART = [(name, shape) for name in ("MMMF", "BayesianMMMF") for shape in ("long", "wide")]


@pytest.mark.filterwarnings("ignore::mmmf.MMMFWarning")
def test_the_models_to_be_spoiled_hold_every_record(path):
    headers = ""
    for kind in EVERY_PART:
        with_every_part(*kind).save(path)
        headers += members_of(path)["model.json"].decode()
    lacking = {tag for tag in RECORDS if f'"{tag}"' not in headers}
    assert lacking == {"ImmediateThreshold", "Ordistic", "Squared"}


@pytest.mark.parametrize("kind", EVERY_PART, ids="-".join)
def test_arrays_that_do_not_fit_together_never_reach_a_kernel(kind, path):
    with_every_part(*kind).save(path)
    members, loaded = members_of(path), []
    header = members["model.json"].decode()
    # A frame's axes are only looked up, and need not name every user.
    free = re.findall(r'"FrameAxes": {"users": {"Ids": {"array": "(.*?)"', header)
    for name in members.keys() - {"model.json", *free}:
        array = np.load(io.BytesIO(members[name]))
        spoiled = {"of objects": array.astype(object)}
        if array.size:
            spoiled |= {"short": array[:-1], "narrow": array[..., :-1]}
        if array.size and array.dtype.kind == "f":
            spoiled["infinite"] = np.full_like(array, np.inf)
        elif array.size and array.dtype.kind != "b":
            spoiled["low"] = np.full(array.shape, -2).astype(array.dtype)
            spoiled["high"] = np.full_like(array, np.iinfo(array.dtype).max - 1)
        for how, replacement in spoiled.items():
            write_members(path, members | {name: as_npy(replacement)})
            with suppress(mmmf.InputError):
                mmmf.load(path)
                loaded.append((re.search(rf'(\w+)": ."array": "{name}', header)[1], how))
    # Any count of people is a possible one, and none is an index.
    assert set(loaded) <= {("people", "low"), ("people", "high")}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"estimator": "BayesianMMMF"', '"estimator": "MMMF"'),
        ('{"Scale": [1, 2]}', '{"Scale": [1, 2, 3, 4, 5, 6, 7]}'),
        ('{"Scale": [1, 2]}', '{"Scale": [4, 5]}'),
    ],
)
def test_a_header_that_disagrees_with_its_arrays_is_refused(old, new, path):
    with_every_part("BayesianMMMF", "wide").save(path)
    members = members_of(path)
    header = members["model.json"].decode().replace(old, new).replace('"chains": null, ', "")
    write_members(path, members | {"model.json": header})
    with pytest.raises(mmmf.InputError, match="damaged"):
        mmmf.load(path)


@pytest.mark.parametrize("junk", ["text", {"objects": [1]}, {"os.system": {}}])
def test_a_field_of_the_wrong_type_is_refused(fitted, path, junk):
    fitted.save(path)
    members = members_of(path)
    header = json.loads(members["model.json"])
    [(kind, fields)] = header["model"].items()
    changes = [{"model": {kind: fields | {name: junk}}} for name in fields] + [{"history": [junk]}]
    for change in changes:
        write_members(path, members | {"model.json": json.dumps(header | change)})
        with pytest.raises(mmmf.InputError, match="damaged"):
            mmmf.load(path)


def test_a_failed_save_leaves_the_earlier_file_whole(path, monkeypatch):
    fit("MMMF").save(path)
    before = path.read_bytes()

    def full_disk(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(np.lib.format, "write_array", full_disk)
    with pytest.raises(OSError, match="No space"):
        fit("MMMF").save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_a_model_without_ratings_serves_strangers_and_warns_of_lost_ones(fitted, tmp_path):
    fitted.save(tmp_path / "bare", ratings=False)
    bare = mmmf.load(tmp_path / "bare")
    with pytest.warns(mmmf.MMMFWarning, match="newcomer's list"):
        pd.testing.assert_frame_equal(bare.recommend("nobody"), fitted.recommend("nobody"))
    with pytest.warns(mmmf.MMMFWarning, match=r"earlier ratings \(1\): 5"):
        bare.fold_in([(5, 7, 1), ("zoe", 7, 5)])


def test_ratings_given_back_are_missed_if_a_user_has_too_few(fitted, tmp_path):
    fitted.save(tmp_path / "bare", ratings=False)
    all_but_one = np.delete(np.arange(len(train)), np.argmax(train.rows == 5))
    with pytest.warns(mmmf.MMMFWarning, match=r"was fitted on \(1\): 5"):
        short = mmmf.load(tmp_path / "bare", ratings=train.take(all_but_one))
    short.save(tmp_path / "bare", ratings=False)
    assert mmmf.load(tmp_path / "bare")._model.user_counts.sum() == len(train)
    mmmf.load(tmp_path / "bare").fold_in({7: 5, 8: 1}, user="zoe").save(tmp_path / "joined")
    with pytest.warns(mmmf.MMMFWarning, match=r"was fitted on \(1\): zoe"):
        mmmf.load(tmp_path / "joined", ratings=train)


@pytest.mark.filterwarnings("error")
def test_users_known_only_by_their_features_are_not_missed(tmp_path):
    ages = pd.DataFrame({"age": [20, 30, 40]}, index=[5, 6, 9999])
    make("MMMF").fit(train, user_features=ages).save(tmp_path / "bare", ratings=False)
    assert mmmf.load(tmp_path / "bare", ratings=train).recommend(9999)["known"].all()


def test_a_projection_must_fit_its_ids(path):
    make("MMMF").set_params(who_rated=True, max_iter=1).fit(train).save(path)
    members = members_of(path)
    side = json.loads(members["model.json"])["model"]["PointModel"]["user_prior_mean"]
    name = side["PriorMean"]["side"]["SideFeatures"]["projection"]["array"]
    projection = np.load(io.BytesIO(members[name]))
    for wrong in projection[1:], np.vstack([projection, projection]):
        write_members(path, members | {name: as_npy(wrong)})
        with pytest.raises(mmmf.InputError, match="damaged"):
            mmmf.load(path)


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="needs Linux's list of maps")
def test_a_large_file_is_mapped_checked_and_safely_saved_over(path):
    ratings = generate(30_000, 100, 200_000, rank=2)
    model = mmmf.MMMF(regularization=3, max_iter=1).fit(ratings)
    model.save(path, recommender=False)
    tracemalloc.start()
    served = mmmf.load(path)
    taken = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert str(path) in Path("/proc/self/maps").read_text()
    assert taken < path.stat().st_size / 4

    damaged = bytearray(path.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    path.with_name("damaged").write_bytes(damaged)
    with pytest.raises(mmmf.InputError, match="damaged"):
        mmmf.load(path.with_name("damaged"))

    fit("MMMF").save(path)
    assert_array_equal(served.predict_proba(ratings), model.predict_proba(ratings))


def test_a_file_that_cannot_be_mapped_is_read(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise OSError(19, "No such device")

    from mmmf.model_file import archive

    with (path := tmp_path / "arrays").open("wb") as file:
        archive.write_archive(file, {}, {"large": np.arange(1 << 20)})
    monkeypatch.setattr(archive.mmap, "mmap", refuse)
    with path.open("rb") as file:
        assert archive.read_archive(file)[1]["large"][-1] == (1 << 20) - 1
