from collections.abc import Iterable
from dataclasses import replace
from math import prod
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mmmf.cli.model_options import ModelOptions
from mmmf.cli.output import Output, note
from mmmf.cli.predict import Rule
from mmmf.cli.questionnaire import SPARSE, WholeTable, whole_table
from mmmf.cli.reading_options import RatingsFile, ReadingOptions
from mmmf.errors import InputError

if TYPE_CHECKING:
    from mmmf.data.ratings import Ratings
    from mmmf.io import Wide

MAX_DRAWS = 1000
_ASSUMPTION = (
    "Only {share} of the cells are rated. The filled ones assume that people would rate the rest as"
    " they rated those. If they chose what to rate, they mostly chose what they like, and these"
    " numbers are too high: --random-sample corrects that, from some ratings asked for at random."
)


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
    stacked: Annotated[
        bool,
        typer.Option(
            "--stacked",
            help="Write the draws as one table, under the original, as R's mice::as.mids reads it.",
        ),
    ] = False,
    by: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMNS",
            help="Let relations differ between the groups in these columns. Name any that your"
            " analysis has in an interaction, or by which it splits the table.",
        ),
    ] = None,
    delta: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN=SHIFT",
            help="Draw a column's gaps this many standard deviations higher than the model expects,"
            ' as in --delta "income=-0.5". It may be repeated.',
        ),
    ] = None,
) -> None:
    """Fill in every missing rating, and leave the given ones.

    A wide table comes back in its own shape and words. A long one comes back as user, item, rating
    and observed, with a row for every user and item.
    """
    from mmmf.estimators.filling import check_size

    if draws and rule != "median":
        raise InputError("--rule means nothing with --draws, which draws levels at random.")
    if stacked and not draws:
        raise InputError("--stacked puts draws in one table: ask for them, as in --draws 20.")
    if delta and not draws:
        raise InputError("--delta shifts drawn answers: ask for them, as in --draws 20.")
    shifts, given_bayes = _shifts(delta or []), modelling.is_bayesian
    modelling = replace(modelling, bayes=modelling.bayes or bool(draws))
    outputs = _numbered(output, draws) if draws and not stacked else [output]
    for each in outputs:
        each.check(ratings, *modelling.files)
    modelling.check()

    table = whole_table(ratings, reading, modelling, ",".join(by) if by else None, shifts)
    _, wide, given, modelling, is_survey = table
    if wide is None:
        check_size(*given.shape, draws or 1)
    else:
        wide.warn_of_gaps_left(fills_names=is_survey)
        if draws and not (is_survey or wide.is_transposed):
            # The background columns also add the people who answered no question.
            given = replace(given, covariates=wide.features)
    if draws and not (given_bayes or is_survey):
        note("Draws come from the Bayesian model, so this is as with --bayes.")
    if rule == "mean" and given.scale.in_words:
        raise InputError("Levels that are words have no mean: use --rule median or --rule mode.")
    options = modelling.fit_options(reading, given.scale)
    if not modelling.random_sample and (share := len(given) / prod(given.shape)) < SPARSE:
        note(_ASSUMPTION.format(share=f"{100 * share:.2g}%"))
    _rehearse(given, wide, outputs, draws if draws and stacked else 0)
    estimator = modelling.on(given.scale).estimator().fit(given, **options)
    if draws:
        tables = _drawn(table, estimator, draws, shifts)
        tables = [_stacked(tables, wide, estimator, output)] if stacked else tables
    else:
        tables = [_predicted(table, estimator, rule)]
    for each, filled in zip(outputs, tables, strict=True):
        each.write(filled)
    if output.path:
        ends = dict.fromkeys([str(outputs[0].path), str(outputs[-1].path)])
        note(f"Wrote {' to '.join(ends)}.")


def _shifts(texts: list[str]) -> dict[str, float]:
    """Return the shift of each column that --delta names."""
    shifts = {}
    for text in texts:
        name, _, shift = text.replace("−", "-").rpartition("=")
        try:
            name, number = name.strip(), float(shift)
        except ValueError:
            name = ""
        if not name:
            raise InputError(
                f'--delta takes a column and a number, as in "income=-0.5", not {text!r}.'
            )
        if name in shifts:
            raise InputError(
                f"--delta names {name!r} twice. Give each column one shift. To compare several"
                " shifts, run the command once for each."
            )
        shifts[name] = number
    return shifts


def _predicted(table: WholeTable, estimator: Any, rule: str) -> Any:
    """Return the table with a best guess in each gap. A long one comes in blocks."""
    from mmmf.estimators.filling import long_blocks
    from mmmf.estimators.imputing import Imputation, filled_wide
    from mmmf.estimators.state import model_of
    from mmmf.model.prediction import level_rule

    model, wide = model_of(estimator), table.wide
    if wide is None:
        return long_blocks(model, level_rule(model, rule), estimator.n_jobs)
    chances = Imputation(estimator, wide.columns).name_chances(wide) if table.is_survey else []
    names = [each.argmax(axis=1) for each in chances]
    return filled_wide(wide, model, level_rule(model, rule), estimator.n_jobs, names)


def _drawn(table: WholeTable, estimator: Any, draws: int, shifts: dict[str, float]) -> Iterable:
    """Return the drawn tables, each of which is made when it is asked for."""
    from mmmf.estimators.filling import long_blocks
    from mmmf.estimators.imputing import Imputation, drawn_wide
    from mmmf.estimators.state import model_of

    model, wide = model_of(estimator), table.wide
    if wide is None:
        return (long_blocks(model, levels, estimator.n_jobs) for levels in estimator._draws(draws))
    if table.is_survey:
        return Imputation(estimator, wide.columns).tables(wide, draws, shifts)
    return drawn_wide(wide, estimator, draws)


def _stacked(tables: Iterable, wide: "Wide | None", estimator: Any, output: Output) -> Iterable:
    """Return the blocks of one table that holds the original and then the drawn `tables`."""
    from mmmf.estimators.filling import stacked_long
    from mmmf.estimators.state import model_of
    from mmmf.io.writing import holds_types

    mark = None if holds_types(output.path) else "NA"  # R would read a blank in text as a word
    return wide.stacked(tables, mark) if wide else stacked_long(model_of(estimator), tables, mark)


def _rehearse(given: "Ratings", wide: "Wide | None", outputs: list[Output], stacked: int) -> None:
    """Write a trial result, so that errors come before the fit. `stacked` counts any draws."""
    import numpy as np
    import pandas as pd

    from mmmf.io.writing import rehearse

    if wide is None:  # every id once
        rows, each = prod(given.shape), np.arange(max(given.shape))
        sides = {"user": given.users.index, "item": given.items.index, "rating": given.scale.labels}
        table = pd.DataFrame(
            {name: values.take(each % len(values)) for name, values in sides.items()}
        )
    else:
        table = next(wide.stacked([wide.likeness()])) if stacked else wide.likeness()
        rows = len(table)
    rehearse(table, outputs[0].path, rows * (stacked + 1), len(outputs))


def _numbered(output: Output, count: int) -> list[Output]:
    """Return an output for each draw: filled.csv gives filled-1.csv, filled-2.csv and so on."""
    if output.path is None:
        raise InputError(
            "--draws writes several tables: name them with -o, as in -o filled.csv,"
            " or add --stacked."
        )
    ending = "".join(output.path.suffixes[-2 if output.path.suffix == ".gz" else -1 :])
    stem = output.path.name.removesuffix(ending)
    names = [f"{stem}-{number}{ending}" for number in range(1, count + 1)]
    return [replace(output, path=output.path.parent / name) for name in names]
