from dataclasses import fields, replace
from itertools import product
from typing import Annotated, Any

import typer

import mmmf
from mmmf.cli.flags import flag
from mmmf.cli.model_options import NOT_PARAMETERS, ModelOptions
from mmmf.cli.output import Json, Output, note, print_json
from mmmf.cli.reading_options import RatingsFile, ReadingOptions
from mmmf.cli.testing_options import TestingOptions
from mmmf.errors import InputError

_DEFAULTS: dict[str, Any] = {field.name: field.default for field in fields(ModelOptions)}
# The split and the files stay the same for every model.
_VARIABLE = [name for name in _DEFAULTS if name not in {*NOT_PARAMETERS, "seed"} - {"bayes"}]


def compare(
    context: typer.Context,
    ratings: RatingsFile,
    vary: Annotated[
        list[str],
        typer.Option(
            metavar="OPTION=VALUES",
            help="A model option and the values to try, as in loss=all-threshold,squared or"
            " bayes=no,yes. Repeat it to try every combination.",
        ),
    ],
    output: Output,
    testing: TestingOptions,
    modelling: ModelOptions,
    reading: ReadingOptions,
    as_json: Json = False,
) -> None:
    """Compare several models on the same split.

    Each is set against the one with the lowest MAE: on how many test ratings its error was smaller
    or larger, and the p-value of the two-tailed sign test. With --top-10, the best is the one with
    the highest NDCG@10, and the test counts users' lists.
    """
    from mmmf.evaluation.measures import LABELS

    if as_json and output.path:
        raise InputError(
            "--json prints to standard output, so it cannot be used with -o. Redirect it to a file."
        )
    output.check(ratings, testing.test, *modelling.files)
    grid = dict(_parse(context, text) for text in vary)
    if len(grid) < len(vary) or grid.keys() & modelling.given.keys():
        raise InputError(
            "An option that is varied cannot also be given a second time. Put all its values in one"
            " --vary."
        )
    variants = _variants(modelling, grid)
    for each in variants.values():
        each.check()
    data = reading.ratings(ratings)
    usual = {name: each.on(data.scale) for name, each in variants.items()}
    # Mixed scales change the default model, but must not change what the variants differ in.
    if "bayes" not in grid and all(each.bayes for each in usual.values()):
        variants = usual
    estimators = {name: each.estimator() for name, each in variants.items()}
    table = mmmf.compare(estimators, data, **testing.keywords(modelling, reading, data.scale))
    for sentence in table.attrs["notes"]:
        note(sentence)
    if as_json:
        table = table.reindex(columns=list(dict.fromkeys([*LABELS, *table])))
        print_json(table.astype(object).where(table.notna(), None).to_dict("index"))
    else:
        if output.is_terminal:  # where four decimals would show a small one as 0
            table["p_value"] = table["p_value"].map("{:.2g}".format, na_action="ignore")
        output.write(table.reset_index())


def _parse(context: typer.Context, text: str) -> tuple[str, dict[str, Any]]:
    """Parse one --vary. Return the option's name, and a dict from typed to parsed values."""
    name, _, listed = text.partition("=")
    name = name.strip("- ").replace("-", "_")
    if name not in _VARIABLE or not listed:
        choices = ", ".join(flag(name)[2:] for name in _VARIABLE)
        raise InputError(f"--vary takes OPTION=VALUE,VALUE where OPTION is one of {choices}.")
    option: Any = next(option for option in context.command.params if option.name == name)
    typed = [value.strip() for value in listed.split(",")]
    return name, {value: option.process_value(context, value) for value in typed}


def _variants(base: ModelOptions, grid: dict[str, dict[str, Any]]) -> dict[str, ModelOptions]:
    """Return the options for each combination of values, by label.

    An option is dropped from the combinations in which it has no effect.
    """
    variants = {}
    reasons: dict[str, str] = {}
    used: set[str] = set()
    for typed in product(*grid.values()):
        choice = dict(zip(grid, typed, strict=True))
        variant = replace(base, **{name: grid[name][text] for name, text in choice.items()})
        without_effect = variant.meaningless()
        variant = replace(variant, **{name: _DEFAULTS[name] for name in without_effect})
        label = " ".join(
            f"{flag(n)[2:]}={text}" for n, text in choice.items() if n not in without_effect
        )
        variants[label] = variant
        reasons |= without_effect
        used |= variant.given.keys()
    for name in reasons.keys() - used:
        raise InputError(f"{flag(name)} means nothing {reasons[name]}.")
    return variants
