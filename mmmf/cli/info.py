from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

import mmmf
from mmmf.cli.flags import with_flags
from mmmf.cli.output import Json, Output, print_json
from mmmf.cli.reading_options import ReadingOptions
from mmmf.model.signature import is_model_file

BAR_WIDTH = 30


def info(
    path: Annotated[
        Path, typer.Argument(metavar="RATINGS|MODEL", help="A table of ratings, or a saved model.")
    ],
    reading: ReadingOptions,
    as_json: Json = False,
) -> None:
    """Show how a table is understood, or what a model holds."""
    import pandas as pd

    facts = _of_model(path) if is_model_file(path) else _of_table(path, reading)
    if as_json:
        print_json(facts)
    else:
        Output().write(pd.DataFrame(_lines(facts), columns=["fact", "value"]))


def _of_table(path: Path, reading: ReadingOptions) -> dict[str, Any]:
    """Return the facts that `info` shows about a table of ratings."""
    from mmmf.io.reading import describe

    table = describe(path, **reading.keywords)
    interpretation = table.interpretation
    return {
        "source": interpretation.source,
        "layout": interpretation.layout,
        "columns": interpretation.columns,
        **_counts(table.ratings, len(table.ratings), table.ratings),
        **_scales(table.ratings),
        **_kinds(table.kinds),
        "notes": [with_flags(note) for note in interpretation.notes],
        "guesses": [
            {
                **asdict(guess),
                "remedy": with_flags(guess.remedy),
                "samples": [str(cell) for cell in guess.samples],
            }
            for guess in interpretation.guesses
        ],
    }


def _of_model(path: Path) -> dict[str, Any]:
    """Return the facts that `info` shows about a saved model."""
    from mmmf.estimators.state import model_of

    estimator = mmmf.load(path)
    model = model_of(estimator)
    settings = estimator.get_params()
    return {
        "estimator": type(estimator).__name__,
        "settings": {k: settings[k] for k in settings if k not in ("levels", "n_jobs", "verbose")},
        "regularization": getattr(estimator, "regularization_", None),
        "iterations": len(estimator.history_),
        "holds_ratings": model.ratings is not None,
        "holds_recommender": model.recommender is not None,
        **({"events": len(model.events)} if model.events else {}),
        **_counts(model, int(model.user_counts.sum()), model.ratings),
        **_scales(model),
    }


def _counts(table: Any, n_ratings: int, ratings: Any) -> dict[str, Any]:
    """Return the sizes of a model or of ratings. The level counts are None without `ratings`."""
    n_users, n_items = len(table.users), len(table.items)
    return {
        "ratings": n_ratings,
        "users": n_users,
        "items": n_items,
        "density": n_ratings / max(n_users * n_items, 1),
        "levels": table.scale.labels.tolist() if n_items else None,
        "level_counts": ratings.level_counts.tolist() if ratings else None,
    }


def _scales(table: Any) -> dict[str, Any]:
    """Return each scale with its items, or nothing if all the items share one scale."""
    if not table.scale.is_mixed:
        return {}
    kinds = table.scale.kinds_of(table.items)[:-1]
    return {
        "scales": [
            {"levels": scale.labels.tolist(), "items": table.items.index[kinds == kind].tolist()}
            for kind, scale in enumerate(table.scale.scales)
            if (kinds == kind).any()
        ]
    }


def _kinds(kinds: Any) -> dict[str, Any]:
    """Return how `fill` treats each column of a wide table, and the labels of its codes."""
    treated: dict[str, list[str]] = defaultdict(list)
    labelled: dict[str, list[str]] = defaultdict(list)
    for answers, kind in kinds:
        treated[kind.value].append(str(answers.name))
        variable = answers.sheet.codebook.get(answers.name)
        if variable and variable.value_labels:
            labels = ", ".join(map(answers.spelled, variable.value_labels))
            labelled[labels].append(str(answers.name))
    labels_by_column = [{"labels": text, "columns": names} for text, names in labelled.items()]
    return {"kinds": treated, "labels": labels_by_column} if treated else {}


def _lines(facts: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield the facts as (label, text) rows for a person to read."""
    from mmmf.io.guesses import Guess

    for name, value in facts.items():
        if value is None or ("scales" in facts and name in ("levels", "level_counts")):
            continue
        if name == "columns":
            for role, taken in value.items():
                yield (
                    f"{role[:-1]} columns" if isinstance(taken, list) else f"{role} column",
                    _spelled(taken),
                )
        elif name == "settings":
            yield name, ", ".join(f"{k}={v}" for k, v in value.items() if v is not None)
        elif name == "density":
            yield "cells rated", f"{100 * value:.3g}%"
        elif name == "level_counts":
            yield from _histogram(facts["levels"], value)
        elif name == "scales":
            for group in value:
                yield "scale", f"{_spelled(group['levels'])} for {_spelled(group['items'])}"
        elif name == "kinds":
            yield from ((kind, _spelled(columns)) for kind, columns in value.items())
        elif name == "labels":
            yield from (
                (name, f"{group['labels']} for {_spelled(group['columns'])}") for group in value
            )
        elif name == "guesses":
            for fields in value:
                yield (
                    "weak guess" if fields["is_weak"] else "guess",
                    str(Guess(**fields)),
                )
        elif name == "notes":
            yield from (("note", note) for note in value)
        else:
            yield name.replace("_", " "), _spelled(value)


def _histogram(levels: list[Any], counts: list[int]) -> Iterator[tuple[str, str]]:
    """Yield a row for each level, with its count, its share and a bar."""
    most, total = max(counts), sum(counts)
    for level, count in zip(levels, counts, strict=True):
        bar = "#" * round(BAR_WIDTH * count / most)
        line = f"{count:>{len(str(most))}} {count / total:6.1%} {bar}"
        yield f"rated {_spelled(level)}", line.rstrip()


def _spelled(value: Any) -> str:
    """Format a list, a boolean or a number as text."""
    if isinstance(value, list):
        return ", ".join(map(_spelled, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:g}" if isinstance(value, float) else str(value)
