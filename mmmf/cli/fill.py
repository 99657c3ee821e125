from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mmmf.cli.model_options import ModelOptions
from mmmf.cli.output import Output, note
from mmmf.cli.predict import Rule
from mmmf.cli.reading_options import RatingsFile, ReadingOptions
from mmmf.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from mmmf.data import Ratings
    from mmmf.estimators.factorization import Factorization
    from mmmf.model.prediction import PairFunction

MAX_DRAWS = 1000
SPARSE = 1 / 3


def fill(
    ratings: RatingsFile,
    output: Output,
    modelling: ModelOptions,
    reading: ReadingOptions,
    rule: Rule = "median",
    draws: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=MAX_DRAWS,
            metavar="M",
            help="Write M tables drawn from the Bayesian model: -o filled.csv gives filled-1.csv,"
            " filled-2.csv and so on.",
        ),
    ] = None,
) -> None:
    """Fill in every missing rating, and leave the given ones.

    A wide table comes back in its own shape and words. A long one comes back as user, item, rating
    and observed, with a row for every user and item.
    """
    from mmmf.model.filling import check_size
    from mmmf.model.prediction import level_rule

    if draws and rule != "median":
        raise InputError("--rule means nothing with --draws, which draws levels at random.")
    if draws and not modelling.bayes:
        note("Draws come from the Bayesian model, so this is as with --bayes.")
    outputs = _numbered(output, draws) if draws else [output]
    for each in outputs:
        each.check(ratings, *modelling.files)
    modelling = replace(modelling, bayes=modelling.bayes or bool(draws))
    modelling.check()
    table = reading.table(ratings)
    estimator: Any = modelling.on(table.ratings.scale).estimator()
    if table.wide is None:
        check_size(*table.ratings.shape, len(outputs))
    estimator.fit(table.ratings, **modelling.fit_options(reading, table.ratings.scale))

    if not modelling.random_sample:
        _note_if_sparse(table.ratings)
    fillings = estimator._draws(draws) if draws else [level_rule(estimator._model, rule)]
    for each, levels in zip(outputs, fillings, strict=True):
        if table.wide is None:
            each.write(_long_blocks(estimator, levels))
        else:
            codes = estimator._cells(table.wide.blanks).map(levels, estimator.n_jobs)
            each.write(table.wide.filled(estimator.levels_[codes]))
    if output.path:
        names = dict.fromkeys([str(outputs[0].path), str(outputs[-1].path)])
        note(f"Wrote {' to '.join(names)}.")


def _note_if_sparse(ratings: "Ratings") -> None:
    n_users, n_items = ratings.shape
    if (share := len(ratings) / (n_users * n_items)) < SPARSE:
        note(
            f"{100 * share:.2g}% of the cells are rated. The others are filled as if each user had"
            " chosen to rate them, which is too high where people choose what they like."
            " --random-sample corrects that."
        )


def _numbered(output: Output, count: int) -> list[Output]:
    if output.path is None:
        raise InputError("--draws writes several tables: name them with -o, as in -o filled.csv.")
    ending = "".join(output.path.suffixes[-2 if output.path.suffix == ".gz" else -1 :])
    stem = output.path.name.removesuffix(ending)
    names = [f"{stem}-{number}{ending}" for number in range(1, count + 1)]
    return [replace(output, path=output.path.parent / name) for name in names]


def _long_blocks(estimator: "Factorization", levels: "PairFunction") -> Iterator["pd.DataFrame"]:
    import numpy as np
    import pandas as pd

    from mmmf.model.filling import filled_blocks

    model = estimator._model
    for block in filled_blocks(model, levels, estimator.n_jobs):
        rows, columns = np.indices(block.codes.shape).reshape(2, -1)
        yield pd.DataFrame(
            {
                "user": model.users.index[block.users][rows],
                "item": model.items.index[columns],
                "rating": model.scale.labels[block.codes.ravel()],
                "observed": block.observed.ravel(),
            }
        )
