import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    """The folder of real data sets. Tests that take it skip where there is none."""
    folder = os.environ.get("MMMF_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs real ratings: set MMMF_DATA to their folder")
    return Path(folder)


@pytest.fixture
def cells():
    """Ratings as {(user, item): level}."""

    def as_dict(ratings):
        frame = ratings.to_frame()
        found = dict(zip(zip(frame.user, frame.item, strict=True), frame.rating, strict=True))
        assert len(found) == len(ratings)
        return found

    return as_dict
