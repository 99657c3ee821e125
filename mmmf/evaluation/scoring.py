"""Build an `Evaluation` from a model's and the baselines' predictions of the test ratings."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from mmmf.data import Ratings, Scale
from mmmf.data.events import among
from mmmf.data.pairs import Cells
from mmmf.data.scale import high_code
from mmmf.data.shares import item_levels
from mmmf.errors import InputError, warn
from mmmf.evaluation.baselines import Biases, Frequencies
from mmmf.evaluation.contenders import Contender, Predictions
from mmmf.evaluation.lists import as_lists, baseline_lists, places_in
from mmmf.evaluation.measures import Evaluation
from mmmf.evaluation.personal import TOP
from mmmf.io import Reading, read

_OF_WIDE_TABLES = "items", "users", "covariates"


def read_test(source: Any, scale: Scale, **options: Any) -> Reading:
    """Read test ratings, given the training ratings' `scale` and reading `options`.

    The test table may lack the weights, and may be long where the training table was wide. If it
    has a number outside `scale`, it is read on a scale of its own.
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
    """Return the code of the lowest level that counts as high, or None for mixed scales."""
    if not scale.is_mixed:
        return high_code(scale, high)
    if top_10 or high is not None:
        raise InputError(
            f"These items are on different scales ({scale}), so no level is high for them all:"
            f" drop `{'top_10=True' if top_10 else 'high='}`."
        )
    return None


def score(
    model: Contender,
    test: Ratings,
    high: Any,
    top_10: bool,
    *,
    horizon: int | None = None,
    folded: Ratings | None = None,
    sample: Ratings | None = None,
    counts: np.ndarray | None = None,
) -> Evaluation:
    """Evaluate a fitted model, and the baselines on the same training ratings.

    A test that is later than training has a `horizon`, the number of ratings that it spans, and
    the lists and baselines are then for that moment. `folded` are the model's ratings that came
    after its fit. A random `sample` gives one more baseline. `counts`, of each item's levels,
    stands in for training ratings that the model does not carry.

    The result keeps a row for each test rating:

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
    cells, scale = Cells.of(test, model), model.scale
    cut = high_level(scale, high, top_10)
    facts = _facts(model, test, cells, cut)
    if model.ratings is not None:
        counts = item_levels(model.ratings)
    baselines = _baselines(model, counts, horizon is not None, sample)
    by_baseline = {
        name: Predictions.of(one, cells, model.n_jobs) for name, one in baselines.items()
    }
    codes = _codes_on(scale, test, facts["kind"].to_numpy())
    rows = {
        name: facts
        if predictions is None
        else _with_predictions(facts, predictions, scale, codes, cut)
        for name, predictions in {"model": model.predictions(test), **by_baseline}.items()
    }

    high = None if cut is None else scale.labels.tolist()[cut]
    n_train = None if counts is None else int(counts.sum())
    ids = test.users.index, test.items.index
    blank = Evaluation(model.estimator, high, n_train, None, facts, *ids, scale, model.items.index)
    results = {name: replace(blank, _rows=table) for name, table in rows.items()}
    if top_10:
        liked = facts["is_high"].to_numpy()
        users, owners = np.unique(test.rows[liked], return_inverse=True)
        for name, lists in _lists(model, test.users.index[users], high, horizon, folded).items():
            places = np.full(len(test), TOP)
            places[liked] = places_in(lists, owners, cells.columns[liked])
            listed = {"group": users[np.nonzero(lists >= 0)[0]]}
            listed["item"] = model.items.index[lists[lists >= 0]]
            table = rows.get(name, facts).assign(place=places)
            results[name] = replace(blank, _rows=table, _listed=pd.DataFrame(listed))
    return replace(results.pop("model"), baselines=results)


def combine(first: Evaluation, second: Evaluation) -> Evaluation:
    """Join the test ratings of two folds. The model and the other fields are the second's."""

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


def _facts(model: Contender, test: Ratings, cells: Cells, cut: int | None) -> pd.DataFrame:
    """Return a row for each test rating, with the columns that are the same for all predictors.

    `score` lists the columns. `cut` is the code of the lowest level that counts as high.
    """
    facts = {
        "user": test.rows,
        "item": test.columns,
        "fold": 0,
        "group": test.rows.astype(np.int64),
        "new_user": cells.rows < 0,
        "new_item": cells.columns < 0,
        "kind": model.scale.kinds_of(model.items)[cells.columns],
        "truth": test.values,
    }
    if cut is not None:
        facts["is_high"] = test.values >= model.scale.values[cut]
    if test.times is not None:
        facts["time"] = test.times
    if model.ratings is not None:
        facts["n_rated"] = np.bincount(model.ratings.rows, None, len(model.users) + 1)[cells.rows]
    return pd.DataFrame(facts)


def _with_predictions(
    facts: pd.DataFrame, predictions: Predictions, scale: Scale, codes: np.ndarray, cut: int | None
) -> pd.DataFrame:
    """Add a predictor's columns to the `facts`. `codes` are the true levels."""
    kinds, chances, expected = facts["kind"].to_numpy(), predictions.chances, predictions.expected
    rows = facts.assign(level=scale.values_by_kind[kinds, predictions.levels])
    if chances is not None:
        rows["chance"] = np.where(codes < 0, 0, chances[np.arange(len(codes)), codes])
        if expected is None:
            expected = (chances @ scale.values_by_kind.T)[np.arange(len(kinds)), kinds]
    if cut is not None:  # ROC AUC needs only an order, which the expected rating also gives
        rows["high_chance"] = expected if chances is None else chances[:, cut:].sum(axis=1)
    return rows.assign(expected=expected)


def _baselines(
    model: Contender, counts: np.ndarray | None, later: bool, sample: Ratings | None
) -> dict[str, Any]:
    """Fit the baselines that suit this model's data, and return them by name."""
    baselines: dict[str, Any] = {}
    if counts is not None:
        baselines["overall median"] = Frequencies.overall(counts.sum(axis=0), len(counts))
        baselines["item median"] = Frequencies.by_item(counts, model.scale, model.items)
    if model.scale.is_mixed:  # the others would average answers that are in different units
        return {name: one for name, one in baselines.items() if name == "item median"}
    if model.ratings is not None:
        fit = Biases.fit_recent if later else Biases.fit
        baselines["user and item biases"] = fit(model.ratings)
    if sample is not None:
        levels = sample.on_scale(model.scale).level_counts
        baselines["random sample median"] = Frequencies.overall(levels, len(model.items))
    return baselines


def _lists(
    model: Contender, users: pd.Index, high: Any, horizon: int | None, folded: Ratings | None
) -> dict[str, np.ndarray]:
    """Return these users' lists from the model, if it recommends, and from each baseline."""
    if (known := model.ratings) is None:
        raise InputError(
            "Scoring recommendations needs the training ratings, and this model does not carry"
            " them. Supply them with `ratings=` when you load it."
        )
    if events := model.events:  # for the baselines, an event is as good as the top rating
        codes = np.full(len(events), len(known.scale) - 1, np.uint8)
        ids = known.users, known.items, known.scale
        known = Ratings(*ids, events.rows, events.columns, codes, events.times).merge(known)
    learned = np.ones(len(known), bool)
    if folded:
        learned = ~among(Cells(known.rows, known.columns), Cells.of(folded, model))
    cut = high_code(model.scale, high)
    lists = baseline_lists(known, learned, model.users.locate(users), cut, horizon)
    table = model.recommendations(users, high, horizon is not None)
    return lists if table is None else {"model": as_lists(table, users, model.items), **lists}


def _codes_on(scale: Scale, test: Ratings, kinds: np.ndarray) -> np.ndarray:
    """Return the test ratings' codes on the model's scale: -1, with a warning, if absent."""
    codes = pd.Index(scale.names).get_indexer(test.scale.names)[test.codes]
    codes[scale.places[kinds, codes] < 0] = -1
    if lacking := [test.scale.names[code] for code in np.unique(test.codes[codes < 0])]:
        warn(
            f"The model's scale lacks {', '.join(lacking)}, which {np.sum(codes < 0):,} test"
            " ratings hold. It gave them no chance, which inflates the log-loss: fit with"
            f" `{'item_levels' if scale.is_mixed else 'levels'}=` set to the whole scale."
        )
    return codes
