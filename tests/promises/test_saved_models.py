"""A model file saved by a release opens, whole, in every later one.

The files in models/ were fitted on a corner of the synthetic sample, and are never made again.
A new format version adds files of its own, which running this file writes.
"""

from pathlib import Path

import pandas as pd
import pytest

import mmmf
from mmmf.model.file import VERSION

FOLDER = Path(__file__).parent / "models"
FILES = sorted(FOLDER.glob("*.mmmf"))
# Users up to 40 and items up to 60 are known. The others are not.
PAIRS = [(user, item) for user in (1, 2, 17, 40, 999) for item in (1, 5, 33, 60, 300, 999)]


def predictions(model):
    return model.predict_frame(PAIRS, probabilities=True)


def test_the_current_format_has_a_file_for_each_estimator():
    kinds = {type(mmmf.load(path)) for path in FOLDER.glob(f"v{VERSION}-*.mmmf")}
    assert kinds == {mmmf.MMMF, mmmf.BayesianMMMF}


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
    assert len(model.fold_in({1: 5, 5: 1}, user="new").recommend("new", n=3)) == 3
    assert model.update([(41, 1, 5)]).predict_frame([(41, 1)])["known"].all()


if __name__ == "__main__":
    ratings = mmmf.datasets.sample().to_frame().query("user <= 40 and item <= 60")
    features = mmmf.datasets.sample_items().head(70)
    for name, estimator in {
        "mmmf": mmmf.MMMF(rank=4, who_rated=True),
        "mmmf-hinge": mmmf.MMMF(rank=4, loss="immediate-threshold", penalty="hinge"),
        "mmmf-ordistic": mmmf.MMMF(rank=4, loss="ordistic"),
        "mmmf-squared": mmmf.MMMF(rank=4, loss="squared"),
        "bayesian": mmmf.BayesianMMMF(rank=4),
    }.items():
        path = FOLDER / f"v{VERSION}-{name}.mmmf"
        if not path.exists():
            estimator.fit(ratings, item_features=features).save(path)
            predictions(estimator).to_csv(
                path.with_suffix(".csv"), index=False, float_format="%.6f"
            )
