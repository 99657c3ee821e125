"""A model file saved by a release opens, whole, in every later one.

The files in models/ were fitted on a corner of the synthetic sample, and are never made again.
A new format version adds files of its own, which running this file writes.
"""

import re
import zipfile
from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mmmf
from mmmf.model.file.schema import RECORDS, VERSION

FOLDER = Path(__file__).parent / "models"
BARE = sorted(FOLDER.glob("*-bare.mmmf"))  # each is its namesake, saved without the ratings
FILES = sorted({*FOLDER.glob("*.mmmf")} - {*BARE})
# Users up to 40 and items up to 60 are known. The others are not.
PAIRS = [(user, item) for user in (1, 2, 17, 40, 999) for item in (1, 5, 33, 60, 300, 999)]
LATER = pd.Timestamp("2040-01-01")
WORDS = ["awful", "poor", "fair", "good", "très bon"]


def predictions(model):
    """For `PAIRS`, and then for some training pairs half a minute after they were rated."""
    rated = model._model.ratings.to_frame().head(10)
    if "time" in rated:
        rated["time"] += pd.Timedelta(seconds=30)
    asked = [PAIRS, rated]
    if model._model.drift is not None:
        asked.append(pd.DataFrame(PAIRS, columns=["user", "item"]).assign(time=LATER))
    tables = (model.predict_frame(pairs, probabilities=True) for pairs in asked)
    return pd.concat(tables, ignore_index=True).astype({"user": int, "item": int})


def lists(model):
    table = model.recommend([1, 2, 17, 40], n=5)
    return table[["user", "item", "score"]].astype({"user": int, "item": int})


def test_the_current_format_has_a_file_for_each_estimator():
    kinds = {type(mmmf.load(path)) for path in FOLDER.glob(f"v{VERSION}-*.mmmf")}
    assert kinds == {mmmf.MMMF, mmmf.BayesianMMMF}


def test_every_kind_of_record_is_in_some_file_of_the_current_format():
    paths = FOLDER.glob(f"v{VERSION}-*.mmmf")
    headers = "".join(zipfile.Path(path, "model.json").read_text() for path in paths)
    assert [tag for tag in RECORDS if f'{{"{tag}":' not in headers] == []


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_released_file_predicts_as_it_did(path):
    expected = pd.read_csv(path.with_suffix(".csv"))
    found = predictions(mmmf.load(path))
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, atol=1e-4)


@pytest.mark.filterwarnings("ignore::mmmf.MMMFWarning")
@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_released_file_still_serves(path):
    model = mmmf.load(path)
    assert len(model.history_) > 0
    assert len(model.recommend(1, n=3)) == len(model.similar_items(5, n=3)) == 3
    assert len(model.explain(2, 5, n=1)) == 1
    lowest, *_, highest = model.levels_
    assert len(model.fold_in({1: highest, 5: lowest}, user="new").recommend("new", n=3)) == 3
    assert model.update([(41, 1, highest)]).predict_frame([(41, 1)])["known"].all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("path", BARE, ids=lambda path: path.stem)
def test_a_released_file_without_ratings_takes_them_back(path):
    whole = mmmf.load(path.with_stem(path.stem.removesuffix("-bare")))
    restored = mmmf.load(path, ratings=whole._model.ratings)
    pd.testing.assert_frame_equal(restored.recommend(1), whole.recommend(1))


@pytest.mark.filterwarnings("ignore:.*scales:mmmf.MMMFWarning")
@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_released_file_gives_the_lists_that_it_gave(path):
    expected = pd.read_csv(path.with_suffix(".lists.csv"))
    pd.testing.assert_frame_equal(lists(mmmf.load(path)), expected, check_dtype=False, rtol=1e-3)


@pytest.mark.parametrize("record", RECORDS.values(), ids=RECORDS)
def test_every_field_of_a_stored_class_has_a_key(record):
    assert {field.name for field in fields(record.cls)} == set(record.field_of.values())


def test_the_format_page_names_every_class_and_field():
    named = set(re.findall(r"`(\w+)`", (FOLDER / "../../../docs/model-file.md").read_text()))
    stored = {*RECORDS, *(key for record in RECORDS.values() for key in record.field_of)}
    assert sorted(stored - named) == []


def models_to_pin():
    sample, random = mmmf.datasets.sample().to_frame(), np.random.default_rng(0)
    ratings = sample.query("user <= 40 and item <= 60")
    in_words = ratings.astype({"user": str}).assign(rating=np.take(WORDS, ratings["rating"] - 1))
    survey = ratings.pivot(index="user", columns="item", values="rating")
    survey.loc[:, 31:] = survey.loc[:, 31:].clip(3, 4) - 2
    scales = {str(item): "1..5" if item <= 30 else "1..2" for item in survey}
    features = mmmf.datasets.sample_items().head(70)
    embedded = {"item_features": features.assign(embedding=list(random.normal(size=(70, 3))))}
    longer = sample.query("user <= 120 and item <= 200")
    asked = sample.query("user <= 120 and item > 200")
    asked = asked.assign(item=asked["item"] % 200 + 1, rating=asked["rating"] // 2 + 1)
    asked = asked.drop_duplicates(["user", "item"])

    def point(**options):
        return mmmf.MMMF(rank=4, **options).fit(ratings, item_features=features)

    return {
        "mmmf": point(who_rated=True),
        "mmmf-hinge": point(loss="immediate-threshold", penalty="hinge"),
        "mmmf-ordistic": point(loss="ordistic"),
        "mmmf-squared": point(loss="squared"),
        "mmmf-words": mmmf.MMMF(rank=4, plain=True, levels=WORDS).fit(in_words),
        "mmmf-weighted": mmmf.MMMF(rank=4).fit(ratings, sample_weight=ratings["item"] % 3 + 1),
        "mmmf-corrected": mmmf.MMMF(rank=4).fit(longer, random_sample=asked),
        "bayesian": mmmf.BayesianMMMF(rank=4).fit(ratings, **embedded),
        "bayesian-survey": mmmf.BayesianMMMF(rank=4, levels=scales).fit(survey),
    }


if __name__ == "__main__":
    for name, model in models_to_pin().items():
        if not (path := FOLDER / f"v{VERSION}-{name}.mmmf").exists():
            model.save(path)
            if name == "mmmf":
                model.save(path.with_stem(f"{path.stem}-bare"), ratings=False)
            saved = mmmf.load(path)
            for suffix, table in {".csv": predictions(saved), ".lists.csv": lists(saved)}.items():
                table.to_csv(path.with_suffix(suffix), index=False, float_format="%.6g")
