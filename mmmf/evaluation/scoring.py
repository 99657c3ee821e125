"""Set a model's predictions, and the baselines', beside the test ratings."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from mmmf.data import Ratings, Scale
from mmmf.data.pairs import Cells
from mmmf.data.scale import high_code
from mmmf.data.shares import item_levels
from mmmf.errors import InputError, MMMFWarning
from mmmf.estimators.factorization import Factorization
from mmmf.evaluation.baselines import Biases, Frequencies
from mmmf.evaluation.lists import TOP, Charts, places_in, recent_likes, recommended
from mmmf.evaluation.measures import Evaluation
from mmmf.io import Reading, read
from mmmf.model.fitted import Model

_OF_WIDE_TABLES = "items", "users", "covariates"


def read_test(source: Any, scale: Scale, **options: Any) -> Reading:
    """Ratings that go with training ones, which were read with these `options` and are on `scale`.

    They need no weights, may be a long table where those were wide, and are read on a scale of
    their own if they hold a number beyond that one.
    """
    if scale.is_mixed and isinstance(options.get("levels"), Mapping):
        del options["levels"]  # they are part of `scale`
    unweighted = {key: value for key, value in options.items() if key != "weight"}
    long = {key: value for key, value in unweighted.items() if key not in _OF_WIDE_TABLES}
    forms = {tuple(form): form for form in (options, unweighted, long)}.values()
    scales = [{"levels": scale}] + [{}] * (not scale.in_words and "levels" not in options)
    errors = []
    for levels, form in product(scales, forms):
        try:
            reading = read(source, **levels | form)
        except InputError as error:
            errors.append(error)
        else:
            if not (reading.wide and form.keys() < unweighted.keys()):
                return reading
    causes = dict.fromkeys(map(str, errors[-len(forms) :]))
    raise InputError("\nWithout the options that suit only the training table: ".join(causes))


def high_level(scale: Scale, high: Any, top_10: bool) -> int | None:
    """The code of the lowest level that counts as high. Mixed scales have none."""
    if not scale.is_mixed:
        return high_code(scale, high)
    if top_10 or high is not None:
        raise InputError(
            f"These items are on different scales ({scale}), so no level is high for them all:"
            f" drop `{'top_10=True' if top_10 else 'high='}`."
        )
    return None


def score(
    estimator: Factorization,
    test: Ratings,
    high: Any,
    top_10: bool,
    counts: np.ndarray | None = None,
    later: bool = False,
    sample: Ratings | None = None,
) -> Evaluation:
    """Evaluate a fitted estimator. `counts` stands in for training ratings that it does not carry.

    If the test is `later` than training, the lists and the baselines are for that moment. A random
    `sample` gives one more baseline. The result keeps a row for each test rating:

        user, item           positions in the test's ids
        fold, group          which fit scored it; and the user, numbered anew in each fold
        new_user, new_item   whether the model had not seen them
        kind, time           the item's position in `scale.scales`; and any time
        n_rated              how many training ratings the user has, if the model carries them
        truth, is_high       the rating as a number, and whether it is `high` or above
        level, expected      the predicted level and the mean, as numbers
        chance, high_chance  the probability given to the true level, and to `high` or above
        place                with `top_10`, where the item stands in the user's list, or TOP
    """
    model, cells = estimator._model, Cells.of(test, estimator._model)
    cut = high_level(model.scale, high, top_10)
    facts = _facts(model, test, cells, cut)
    if model.ratings is not None:
        counts = item_levels(model.ratings)
    predictors = {"model": model, **_baselines(model, counts, later)}
    if sample is not None and not model.scale.is_mixed:
        levels = sample.on_scale(model.scale).level_counts
        predictors["random sample median"] = Frequencies.overall(levels, len(model.items))

    codes, rows = _codes_on(model.scale, test, facts["kind"].to_numpy()), {}
    for name, predictor in predictors.items():
        chances = cells.map(predictor.probabilities, estimator.n_jobs)
        rows[name] = facts.assign(
            level=model.values_of(cells.map(predictor.levels, estimator.n_jobs), cells.columns),
            expected=model.mean_of(chances, cells.columns),
            chance=np.where(codes < 0, 0, chances[np.arange(len(codes)), codes]),
            **({} if cut is None else {"high_chance": chances[:, cut:].sum(axis=1)}),
        )

    high = None if cut is None else model.scale.labels.tolist()[cut]
    n_train = None if counts is None else int(counts.sum())
    blank = Evaluation(estimator, high, n_train, None, facts, test.users.index, test.items.index)
    results = {name: replace(blank, _rows=own) for name, own in rows.items()}
    if top_10:
        liked = facts["is_high"].to_numpy()
        users, owners = np.unique(test.rows[liked], return_inverse=True)
        for name, lists in _lists(estimator, test.users.index[users], high, later, len(test)):
            places = np.full(len(test), TOP)
            places[liked] = places_in(lists, owners, cells.columns[liked])
            listed = {"group": users[np.nonzero(lists >= 0)[0]]}
            listed["item"] = model.items.index[lists[lists >= 0]]
            own = rows.get(name, facts).assign(place=places)
            results[name] = replace(blank, _rows=own, _listed=pd.DataFrame(listed))
    return replace(results.pop("model"), baselines=results)


def combine(first: Evaluation, second: Evaluation) -> Evaluation:
    """The test ratings of two folds as one evaluation, which is otherwise the second's."""

    def joined(earlier: pd.DataFrame, later: pd.DataFrame) -> pd.DataFrame:
        later = later.assign(group=later["group"] + first._rows["group"].max() + 1)
        return pd.concat([earlier, later], ignore_index=True)

    return replace(
        second,
        n_fits=first.n_fits + 1,
        _rows=joined(first._rows, second._rows.assign(fold=first.n_fits)),
        _listed=None if first._listed is None else joined(first._listed, second._listed),
        baselines={name: combine(first.baselines[name], b) for name, b in second.baselines.items()},
    )


def _facts(model: Model, test: Ratings, cells: Cells, cut: int | None) -> pd.DataFrame:
    facts = {
        "user": test.rows,
        "item": test.columns,
        "fold": 0,
        "group": test.rows.astype(np.int64),
        "new_user": cells.rows < 0,
        "new_item": cells.columns < 0,
        "kind": model.item_kinds[cells.columns],
        "truth": test.values,
    }
    if cut is not None:
        facts["is_high"] = test.values >= model.scale.values[cut]
    if test.times is not None:
        facts["time"] = test.times
    if model.ratings is not None:
        facts["n_rated"] = np.append(model.user_counts, 0)[cells.rows]
    return pd.DataFrame(facts)


def _baselines(model: Model, counts: np.ndarray | None, later: bool) -> dict[str, Any]:
    if counts is None:
        return {}
    by_item = {"item median": Frequencies.by_item(counts, model.scale, model.items)}
    if model.scale.is_mixed:  # the others would average answers that are in different units
        return by_item
    baselines = {"overall median": Frequencies.overall(counts.sum(axis=0), len(counts)), **by_item}
    if model.ratings is None:
        return baselines
    fit = Biases.fit_recent if later else Biases.fit
    return {**baselines, "user and item biases": fit(model.ratings)}


def _lists(
    estimator: Factorization, users: pd.Index, high: Any, later: bool, horizon: int
) -> list[tuple[str, np.ndarray]]:
    train = estimator._model.training("Scoring recommendations")
    charts, cut = Charts(train, train.users.locate(users)), high_code(train.scale, high)
    lists = [
        ("model", recommended(estimator, users, high, later)),
        ("item median", charts.lists(item_levels(train)[:, cut:].sum(axis=1))),
    ]
    if later:
        lists.append(("most liked lately", charts.lists(recent_likes(train, cut, horizon))))
    return lists


def _codes_on(scale: Scale, test: Ratings, kinds: np.ndarray) -> np.ndarray:
    """The test ratings as positions in the model's scale, or -1 where it lacks the level."""
    codes = pd.Index(scale.names).get_indexer(test.scale.names)[test.codes]
    codes[scale.places[kinds, codes] < 0] = -1
    if lacking := [test.scale.names[code] for code in np.unique(test.codes[codes < 0])]:
        warnings.warn(
            f"The model's scale lacks {', '.join(lacking)}, which {np.sum(codes < 0):,} test"
            " ratings hold. It gave them no chance, which inflates the log-loss: fit with"
            f" `{'item_levels' if scale.is_mixed else 'levels'}=` set to the whole scale.",
            MMMFWarning,
            stacklevel=4,
        )
    return codes
