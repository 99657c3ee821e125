"""Correct for selection bias, using ratings of items that were drawn at random."""

from dataclasses import replace

import numpy as np

from mmmf.data import Ratings
from mmmf.data.pairs import Cells
from mmmf.data.weights import capped_weights
from mmmf.model.corrections import Selection, popularity_of
from mmmf.model.fitted import Model
from mmmf.solvers.correcting.tilting import fit_tilt, positions_of

_CELLS = 20_000


def fit_selection(model: Model, sample: Ratings, item_counts: np.ndarray) -> Selection:
    """Return the correction that makes the model's probabilities match the random sample."""
    cells, popularity = Cells.of(sample, model), popularity_of(item_counts)
    counts = np.eye(len(model.scale))[sample.codes]
    if sample.weights is not None:
        counts *= (given := capped_weights(sample.weights))[:, None] / given.mean()
    chances, features = cells.map(model.probabilities, 1), popularity[cells.columns, None]
    tilt = fit_tilt(chances, counts, features, positions_of(model.scale))
    return Selection(tilt, popularity)


def selection_for(draw: Model, model: Model, random: np.random.Generator) -> Selection | None:
    """Return the selection correction for one posterior draw, so that it agrees with `model`.

    A draw is more certain of each cell than the posterior is, so the model's tilt would move it too
    little.
    """
    if model.selection is None:
        return None
    cells = Cells(*(random.integers(len(ids), size=_CELLS) for ids in (model.users, model.items)))
    chances = replace(draw, selection=None).probabilities(cells)
    counts = model.probabilities(cells)
    features = model.selection.popularity[cells.columns, None]
    tilt = fit_tilt(chances, counts, features, model.selection.tilt.positions)
    return replace(model.selection, tilt=tilt)
