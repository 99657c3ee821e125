"""A model file or a pickle made by a release opens, whole, in every later one.

pinning.py wrote the files in models/ and pickles/ with that release's code, and its answers beside
them. They are never made again.
"""

import pickle
import re
import zipfile
from dataclasses import fields
from io import StringIO

import pandas as pd
import pytest
from promises.pinning import MODELS, PICKLES, answers, questionnaire

import mmmf
from mmmf.model_file.schema import RECORDS, VERSION

BARE = sorted(MODELS.glob("*-bare.mmmf"))  # each is its namesake, saved without the ratings
FILES = sorted({*MODELS.glob("*.mmmf")} - {*BARE})
NEWEST = max(int(re.match(r"v(\d+)", path.name)[1]) for path in FILES)
PICKLED = sorted(PICKLES.glob("*.pickle"))
PINNED = [*FILES, *PICKLED]
# These hold a fitted factorization with its ratings.
WHOLE = [
    path
    for path in PINNED
    if re.search("-(mmmf|bayesian)", path.stem) and not re.search("unfit|without-rat", path.stem)
]

pytestmark = pytest.mark.filterwarnings("ignore::mmmf.MMMFWarning")


def opened(path):
    if path.suffix == ".pickle" and pd.__version__ < "3" and b"StringDtype" in path.read_bytes():
        pytest.skip("pandas 2 cannot read the text columns that pandas 3 pickles")
    return mmmf.load(path) if path.suffix == ".mmmf" else pickle.loads(path.read_bytes())


def assert_answers_as_pinned(thing, path):
    found = answers(thing)
    pinned = {
        file.name.removeprefix(path.stem): file for file in path.parent.glob(f"{path.stem}.*")
    }
    del pinned[path.suffix]
    assert pinned
    for ending, file in pinned.items():
        # Through CSV, so that categories and dates compare as the text that was pinned.
        table, expected = (
            pd.read_csv(StringIO(found[ending].to_csv(index=False))),
            pd.read_csv(file),
        )
        if path.stem == "1-1-imputer":
            # 1.1 filled a quantity with the middle of a band, and its median lies near that.
            assert table.pop("income").to_list() == pytest.approx(
                expected.pop("income").to_list(), rel=0.07
            )
        tolerance = {"atol": 1e-4} if ending == ".csv" else {"rtol": 1e-3}
        pd.testing.assert_frame_equal(
            table[list(expected)], expected, check_dtype=False, **tolerance
        )


@pytest.mark.parametrize("path", PINNED, ids=lambda path: path.stem)
def test_what_a_release_saved_answers_as_it_did(path):
    assert_answers_as_pinned(opened(path), path)


@pytest.mark.parametrize("path", PICKLED, ids=lambda path: path.stem)
def test_a_released_pickle_answers_the_same_once_it_is_pickled_again(path):
    assert_answers_as_pinned(pickle.loads(pickle.dumps(opened(path))), path)


@pytest.mark.parametrize("path", WHOLE, ids=lambda path: path.stem)
def test_a_released_model_still_serves(path):
    model = opened(path)
    assert len(model.history_) > 0
    assert len(model.recommend(1, n=3)) == len(model.similar_items(5, n=3)) == 3
    assert len(model.explain(2, 5, n=1)) == 1
    lowest, *_, highest = model.levels_
    assert len(model.fold_in({1: highest, 5: lowest}, user="new").recommend("new", n=3)) == 3
    assert model.update([(41, 1, highest)]).predict_frame([(41, 1)])["known"].all()
    assert not model.forget(users=[41]).predict_frame([(41, 1)])["known"].any()


@pytest.mark.parametrize("path", sorted(PICKLES.glob("*-imputer*.pickle")), ids=lambda p: p.stem)
def test_a_released_imputer_fills_in_new_people(path):
    imputer, strangers = opened(path), questionnaire().assign(age=lambda table: table["age"] + 1)
    for table in imputer.transform(strangers), *imputer.sample(strangers, draws=2):
        assert table[["Q1", "Q2", "Q3"]].notna().all(axis=None)


@pytest.mark.parametrize("path", sorted(PICKLES.glob("*-ratings*.pickle")), ids=lambda p: p.stem)
def test_released_ratings_can_be_split_and_merged(path):
    ratings = opened(path)
    train, test = ratings.split(0.5)
    assert train.merge(test).level_counts.tolist() == ratings.level_counts.tolist()


@pytest.mark.parametrize("path", sorted(PICKLES.glob("*-evaluation.pickle")), ids=lambda p: p.stem)
def test_a_released_evaluation_still_prints(path):
    result = opened(path)
    assert f"{result.to_dict()['mae']:.4f}" in repr(result)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("path", BARE, ids=lambda path: path.stem)
def test_a_released_file_without_ratings_takes_them_back(path):
    whole = mmmf.load(path.with_stem(path.stem.removesuffix("-bare")))
    restored = mmmf.load(path, ratings=whole._model.ratings)
    pd.testing.assert_frame_equal(restored.recommend(1), whole.recommend(1))


def test_the_newest_pinned_format_has_a_file_for_each_estimator():
    assert VERSION - 1 <= NEWEST <= VERSION  # a format's files are pinned when it is released
    kinds = {type(mmmf.load(path)) for path in MODELS.glob(f"v{NEWEST}-*.mmmf")}
    assert kinds == {mmmf.MMMF, mmmf.BayesianMMMF}


def test_the_pinned_files_hold_every_kind_of_record():
    paths = [path for path in FILES if not path.name.startswith("v1-")]  # which had other names
    headers = "".join(zipfile.Path(path, "model.json").read_text() for path in paths)
    pinned = set(re.findall(r'{"([A-Z]\w+)":', headers)) - {"Ids", "Scale"}
    pinned -= {"ImplicitFactors", "NextItems", "NextWeights"}  # which version_2.py rewrites
    assert pinned == set(RECORDS) if NEWEST == VERSION else pinned <= set(RECORDS)


@pytest.mark.parametrize("record", RECORDS.values(), ids=RECORDS)
def test_every_field_of_a_stored_class_has_a_key(record):
    assert {field.name for field in fields(record.cls)} == set(record.field_of.values())


def test_the_format_page_names_every_class_and_field():
    named = set(re.findall(r"`(\w+)`", (MODELS / "../../../docs/model-file.md").read_text()))
    stored = {*RECORDS, *(key for record in RECORDS.values() for key in record.field_of)}
    assert sorted(stored - named) == []
