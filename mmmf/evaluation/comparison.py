"""Several estimators on the same split, with a paired test of their differences."""

import sys
from collections.abc import Mapping
from typing import Any

import pandas as pd

from mmmf import metrics, progress
from mmmf.errors import InputError
from mmmf.estimators.factorization import Factorization
from mmmf.evaluation.protocols import cross_evaluate
from mmmf.evaluation.wording import findings
from mmmf.io import as_ratings

# Fits of fewer seconds are timed again if they imported their solver, which takes about as long.
QUICK = 2


def compare(estimators: Mapping[str, Factorization], ratings: Any, **options: Any) -> pd.DataFrame:
    """A row of measures for each named estimator. `options` are those of `cross_evaluate`.

    The last columns set each against the one with the lowest MAE: on how many test ratings its
    absolute error was `smaller` or `larger`, and the two-tailed sign test's `p_value`. With
    `top_10`, the best has the highest NDCG@10, and the counts are of lists: `smaller` where this
    one fell less short of the ideal list. `attrs["notes"]` names the best, in sentences.
    """
    if len(estimators) < 2:
        raise InputError("A comparison needs two or more different models.")
    levels = next(iter(estimators.values())).levels
    ratings = as_ratings(ratings, None, levels, options.pop("sample_weight", None))
    by = "ndcg_at_10" if options.get("top_10") else "mae"
    rows, losses, notes = {}, {}, {}
    for number, (name, estimator) in enumerate(estimators.items(), 1):
        with progress.task(f"Model {number} of {len(estimators)}: {name}"):
            n_modules = len(sys.modules)
            result = cross_evaluate(estimator, ratings, **options)
            if len(sys.modules) > n_modules and (result.fit_seconds or 0) * result.n_fits < QUICK:
                result = cross_evaluate(estimator, ratings, **options)
        rows[name] = {**result.to_frame().loc["model"], "fit_seconds": result.fit_seconds}
        losses[name], notes[name] = result._losses(by), findings(result, whose="that model's")
        if not len(losses[name]):
            raise InputError(f"No test rating is {result.high} or above, so no list can be scored.")

    best = min(losses, key=lambda name: losses[name].mean())
    tests = pd.DataFrame.from_dict(
        {
            name: metrics.sign_test(own, losses[best])
            for name, own in losses.items()
            if name != best
        },
        orient="index",
        columns=["smaller", "larger", "p_value"],
    )
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("model")
    table = table.join(tests.astype({"smaller": "Int64", "larger": "Int64"}))
    winner = f"The {'lowest MAE' if by == 'mae' else 'highest NDCG@10'} is that of {best}."
    table.attrs["notes"] = [winner, *notes[best]]
    return table
