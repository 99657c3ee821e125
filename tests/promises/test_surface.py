"""A program written against a release keeps working: no line of surface-released.txt may go.

A new public name, argument or flag needs a line in surface.txt, and a place in docs/reference.md.
A release moves the lines of surface.txt to surface-released.txt, which nothing else changes.
"""

import inspect
import re
from pathlib import Path
from typing import Literal, get_args, get_origin

import pandas as pd
import typer
from command_line import run

import mmmf
from mmmf.cli import app
from mmmf.losses.penalties import PENALTIES

HERE = Path(__file__).parent
RELEASED = set((HERE / "surface-released.txt").read_text().splitlines())
PROMISED = RELEASED | set((HERE / "surface.txt").read_text().splitlines())


def arguments(name, function):
    """A line for each argument. Its position is part of the promise, unless it is keyword-only."""
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for position, p in enumerate(parameters, 1):
        place = "" if p.kind in (p.KEYWORD_ONLY, p.VAR_KEYWORD) else f"{position}: "
        yield f"{name}({place}{p.name}{'' if p.default is p.empty else '='})"


def members(name, cls):
    ours = [base for base in cls.__mro__ if base.__module__.startswith("mmmf")]
    fields = getattr(cls, "__dataclass_fields__", {})
    for member in {*fields, *(key for base in ours for key in vars(base))}:
        if not member.startswith("_") and not member.endswith("_request"):  # scikit-learn's
            yield f"{name}.{member}"
            if inspect.isfunction(value := getattr(cls, member, None)):
                yield from arguments(f"{name}.{member}", value)


def choices(annotation):
    if get_origin(annotation) is Literal:
        return get_args(annotation)
    return [choice for part in get_args(annotation) for choice in choices(part)]


def offered():
    for module in mmmf, mmmf.datasets, mmmf.report:
        for key in module.__all__:
            name, value = f"{module.__name__}.{key}", getattr(module, key)
            yield name
            if inspect.isclass(value):
                yield from members(name, value)
            if inspect.isfunction(value) or hasattr(value, "fit"):
                yield from arguments(name, value)
    declared = {c.callback.__name__: c.callback.__annotations__ for c in app.registered_commands}
    for name, command in typer.main.get_command(app).commands.items():
        yield f"mmmf {name}"
        for parameter in command.params:
            for flag in (flag for flag in parameter.opts if flag.startswith("-")):
                yield f"mmmf {name} {flag}"
                for choice in choices(declared[name][parameter.name]):
                    yield f"mmmf {name} {flag} {choice}"
    yield from (f"mmmf --penalty {name}" for name in PENALTIES)


def test_nothing_promised_has_gone():
    kept = set(offered())
    kept |= {line.replace("=)", ")") for line in kept}  # an argument may gain a default
    assert sorted(PROMISED - kept) == []


def test_nothing_is_public_by_accident():
    assert sorted(set(offered()) - PROMISED) == []


def test_what_only_an_instance_shows():
    ratings = mmmf.read_ratings([("ann", 7, 1), ("bob", 7, 2), ("bob", 8, 1)])
    assert ratings.users.index[ratings.rows].tolist() == ["ann", "bob", "bob"]
    assert ratings.items.index[ratings.columns].tolist() == [7, 7, 8]
    assert ratings.scale.labels[ratings.codes].tolist() == [1, 2, 1]
    features = pd.DataFrame({"length": [1.0, 2.0]}, index=[7, 8])
    each = mmmf.PerUserRegression().fit(ratings, item_features=features)
    assert (each.users_.tolist(), each.levels_.tolist()) == (["ann", "bob"], [1, 2])
    assert mmmf.OrdinalRegression().fit(features, [1, 2]).classes_.tolist() == [1, 2]
    assert run("--version").stdout == f"mmmf {mmmf.__version__}\n"


def test_the_reference_page_lists_it_all():
    words = set(re.findall(r"[\w-]+", (HERE / "../../docs/reference.md").read_text()))
    last_words = {re.findall(r"[\w-]+", line)[-1] for line in PROMISED}
    assert sorted(last_words - words) == []
