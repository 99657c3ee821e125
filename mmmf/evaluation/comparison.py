"""Several estimators on the same split, with a paired test of their differences."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from mmmf import metrics, progress
from mmmf.errors import InputError
from mmmf.estimators.factorization import Factorization
from mmmf.evaluation.protocols import cross_evaluate
from mmmf.io import read_ratings


def compare(estimators: Mapping[str, Factorization], ratings: Any, **options: Any) -> pd.DataFrame:
    """A row of measures for each named estimator. `options` are those of `cross_evaluate`.

    The last columns set each against the one with the lowest MAE: on how many test ratings its
    absolute error was `smaller` or `larger`, and the two-tailed sign test's `p_value`.
    """
    if len(estimators) < 2:
        raise InputError("A comparison needs two or more different models.")
    ratings = read_ratings(ratings, levels=next(iter(estimators.values())).levels)
    rows, errors = {}, {}
    for number, (name, estimator) in enumerate(estimators.items(), 1):
        with progress.task(f"Model {number} of {len(estimators)}: {name}"):
            result = cross_evaluate(estimator, ratings, **options)
        rows[name] = {**result.to_frame().loc["model"], "fit_seconds": result.fit_seconds}
        errors[name] = result._errors

    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("model")
    best = errors.pop(table["mae"].idxmin())
    tests = pd.DataFrame(
        [metrics.sign_test(own, best) for own in errors.values()],
        index=list(errors),
        columns=["smaller", "larger", "p_value"],
    )
    return table.join(tests.astype({"smaller": "Int64", "larger": "Int64"}))
