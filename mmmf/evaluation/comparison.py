"""Compare several estimators on the same split, with a paired test of their differences."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from mmmf import metrics, progress
from mmmf.errors import InputError
from mmmf.evaluation.contenders import Ours, kind_of, levels_of
from mmmf.evaluation.protocols import cross_evaluate
from mmmf.evaluation.wording import CONTESTED
from mmmf.io import as_ratings

# The first fit of an estimator imports its solver. If it took fewer seconds than this, that would
# distort its time, so it is run again.
QUICK = 2


def compare(estimators: Mapping[str, Any], ratings: Any, **options: Any) -> pd.DataFrame:
    """Evaluate several models on the same split, and test each against the best.

    Parameters
    ----------
    estimators
        The models by name: mmmf's, or your own, as for `cross_evaluate`.
    ratings
        The ratings to split, in any form that `read_ratings` reads.
    **options
        Keywords for `cross_evaluate`, such as `split=` and `top_10=`.

    Returns
    -------
    DataFrame
        A row of measures for each model. The last columns set it against the one with the lowest
        MAE: on how many test ratings its absolute error was `smaller` or `larger`, and the
        two-tailed sign test's `p_value`. With `top_10`, the live split or a model that only
        recommends, the best has the highest NDCG@10, and the counts are of lists: `smaller` where
        this one fell less short of the ideal list. `attrs["notes"]` names the best.

    Examples
    --------
    >>> models = {loss: mmmf.MMMF(loss=loss) for loss in ("all-threshold", "squared")}
    >>> mmmf.compare(models, mmmf.datasets.sample()).index.tolist()
    ['all-threshold', 'squared']
    """
    if len(estimators) < 2:
        raise InputError("A comparison needs two or more different models.")
    declared = (levels for levels in map(levels_of, estimators.values()) if levels is not None)
    ratings = as_ratings(ratings, None, next(declared, None), options.pop("sample_weight", None))
    if not all(hasattr(estimator, "predict") for estimator in estimators.values()):
        options["top_10"] = True
    by_lists = options.get("top_10") or (
        options.get("split") == "live" and not ratings.scale.is_mixed
    )
    by = (
        "ndcg_at_10"
        if by_lists and any(hasattr(e, "recommend") for e in estimators.values())
        else "mae"
    )
    rows, losses, notes, warm = {}, {}, {}, set()
    for number, (name, estimator) in enumerate(estimators.items(), 1):
        with progress.task(f"Model {number} of {len(estimators)}: {name}"):
            result = cross_evaluate(estimator, ratings, **options)
            is_first = kind_of(estimator) is Ours and type(estimator) not in warm
            if is_first and (result.fit_seconds or 0) * result.n_fits < QUICK:
                result = cross_evaluate(estimator, ratings, **options)
            warm.add(type(estimator))
        rows[name] = {**result.to_frame().loc["model"], "fit_seconds": result.fit_seconds}
        if result._has(by):
            losses[name], notes[name] = result._losses(by), result._notes("that model's")
    if not losses:
        raise InputError(
            f"No test rating is {result.high} or above, so no list can be scored. Choose a"
            " lower level with `high=`."
        )

    best = min(losses, key=lambda name: losses[name].mean())
    tests = pd.DataFrame.from_dict(
        {
            name: metrics.sign_test(each, losses[best])
            for name, each in losses.items()
            if name != best
        },
        orient="index",
        columns=["smaller", "larger", "p_value"],
    )
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("model")
    table = table.join(tests.astype({"smaller": "Int64", "larger": "Int64"}))
    winner = f"The {'lowest' if by == 'mae' else 'highest'} {CONTESTED[by]} is that of {best}."
    table.attrs["notes"] = [winner, *notes[best]]
    return table
