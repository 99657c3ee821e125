"""Set a model's predictions, and the baselines', beside the test ratings."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mmmf.data import Ratings, Scale
from mmmf.data.shares import item_levels
from mmmf.errors import InputError, MMMFWarning
from mmmf.estimators.factorization import Factorization
from mmmf.evaluation.baselines import Frequencies, baselines
from mmmf.evaluation.lists import most_liked_places, recommended_places
from mmmf.evaluation.measures import Evaluation
from mmmf.io import Reading, read
from mmmf.model.fitted import Model
from mmmf.model.prediction import Cells
from mmmf.model.recommendation import high_code


def read_test(source: Any, scale: Scale, **options: Any) -> Reading:
    """Test ratings on the training scale or, if they hold a number beyond it, on their own."""
    try:
        return read(source, **{"levels": scale, **options})
    except InputError:
        if scale.in_words or "levels" in options:
            raise
    return read(source, **options)


def score(
    estimator: Factorization,
    test: Ratings,
    high: Any,
    top_10: bool,
    counts: np.ndarray | None = None,
) -> Evaluation:
    """Evaluate a fitted estimator. `counts` stands in for training ratings that it does not carry.

    The result keeps a row for each test rating, from which its measures are computed:

        user, item           positions in the test's ids
        group                the user again; in pooled folds, each fold's user is another group
        new_user, new_item   whether the model had not seen them
        n_rated              how many training ratings the user has, if the model carries them
        truth, is_high       the rating as a number, and whether it is `high` or above
        level, expected      the predicted level and the mean, as numbers
        chance, high_chance  the probability given to the true level, and to `high` or above
        place                with `top_10`, where the item stands in the user's recommendations
    """
    model, cells = estimator._model, Cells.of(test, estimator._model)
    cut = high_code(model.scale, high)
    high = model.scale.labels.tolist()[cut]
    codes = _codes_on(model.scale, test)
    facts = pd.DataFrame(
        {
            "user": test.rows,
            "item": test.columns,
            "group": test.rows,
            "new_user": cells.rows < 0,
            "new_item": cells.columns < 0,
            "truth": test.values,
            "is_high": test.values >= model.scale.values[cut],
        }
    )

    def rows_of(predictor: Model | Frequencies) -> pd.DataFrame:
        chances = cells.map(predictor.probabilities, estimator.n_jobs)
        return facts.assign(
            level=model.scale.values[cells.map(predictor.levels, estimator.n_jobs)],
            expected=chances @ model.scale.values,
            chance=np.where(codes < 0, 0, chances[np.arange(len(codes)), codes]),
            high_chance=chances[:, cut:].sum(axis=1),
        )

    if model.ratings is not None:
        counts = item_levels(model.ratings)
        facts["n_rated"] = np.append(model.user_counts, 0)[cells.rows]
    own = rows_of(model)
    others = {} if counts is None else {n: rows_of(b) for n, b in baselines(counts).items()}
    if top_10:
        train = model.training("Scoring recommendations")
        assert counts is not None  # those of `train`
        likes = counts[:, cut:].sum(axis=1)
        own["place"] = recommended_places(estimator, test, high)
        others["item median"]["place"] = most_liked_places(train, cells, likes)

    result = Evaluation(estimator, high, None if counts is None else int(counts.sum()), None, own)
    return replace(result, baselines={n: replace(result, _rows=r) for n, r in others.items()})


def pool(first: Evaluation, second: Evaluation) -> Evaluation:
    """The test ratings of two folds as one evaluation, which is otherwise the second's."""
    later = second._rows.assign(group=second._rows["group"] + first._rows["group"].max() + 1)
    return replace(
        second,
        n_fits=first.n_fits + second.n_fits,
        _rows=pd.concat([first._rows, later], ignore_index=True),
        baselines={name: pool(first.baselines[name], b) for name, b in second.baselines.items()},
    )


def _codes_on(scale: Scale, test: Ratings) -> np.ndarray:
    """The test ratings as positions in the model's scale, or -1 where it lacks the level."""
    codes = pd.Index(scale.names).get_indexer(test.scale.names)[test.codes]
    if lacking := [test.scale.names[code] for code in np.unique(test.codes[codes < 0])]:
        warnings.warn(
            f"The model's scale lacks {', '.join(lacking)}, which {np.sum(codes < 0):,} test"
            " ratings hold. It gave them no chance, which inflates the log-loss: fit with"
            " levels= set to the whole scale.",
            MMMFWarning,
            stacklevel=4,
        )
    return codes
