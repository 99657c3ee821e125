"""A command's help: the few options that a first run needs, and then the rest by subject."""

from typing import Any

import typer
from typer.core import TyperCommand

from mmmf.places import without_credentials

# The commands in the order that help lists them, each with the options that it shows first.
COMMANDS = {
    "info": "--items --levels --missing --json",
    "evaluate": "--split --test --bayes --top-10 --json",
    "fit": "--output --bayes --item-features --without-ratings",
    "predict": "--output --probabilities --interval",
    "fill": "--output --draws --stacked --items --covariates --nominal --by --delta --impute",
    "scores": "--of --output --titles --items",
    "recommend": "--for --all --new-user --titles --output",
    "similar": "--titles -n --users",
    "update": "--output --item-features",
    "forget": "--output --users --items",
    "export": "--output --by",
    "compare": "--vary --split --output",
    "report": "--output --split --titles --bayes",
}

_FIRST, _OTHER = "Start with these", "Other options"
TESTING = "Testing"
COLUMNS = "If the wrong columns are taken"
SCALE = "Levels and missing answers"
FILE = "If the file is misread"
MODEL = "The model"
MORE_DATA = "More to learn from"
STOPPING = "When to stop"
RESEARCH = "Losses and solvers, for research"
_SUBJECTS = TESTING, COLUMNS, SCALE, FILE, MODEL, MORE_DATA, STOPPING, RESEARCH
# A command takes the options of these subjects, but its help does not list them.
_UNLISTED = {"fill": (RESEARCH,)}


def option(section: str, help: str, *flags: str, **settings: Any) -> Any:
    """Declare a typer option that help lists under `section`."""
    return typer.Option(*flags, help=help, rich_help_panel=section, **settings)


class SectionedCommand(TyperCommand):
    """A command with plain help in sections. Typer's rich panels would double start-up time."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except Exception as error:  # a usage error quotes the arguments, passwords included
            if hasattr(error, "message"):
                error.message = without_credentials(error.message)
            raise

    def format_options(self, ctx: Any, formatter: Any) -> None:
        first = COMMANDS[str(self.name)].split()
        sections: dict[str, list] = {t: [] for t in ("Arguments", _FIRST, _OTHER, *_SUBJECTS)}
        parameters: list[Any] = self.get_params(ctx)
        flags = {flag: each for each in parameters for flag in each.opts}
        leading = [flags[flag] for flag in first]
        for each in leading + [each for each in parameters if each not in leading]:
            if not (record := each.get_help_record(ctx)):
                continue
            if each.param_type_name == "argument":
                sections["Arguments"].append((each.metavar, record[1]))
            else:
                title = _FIRST if each in leading else getattr(each, "rich_help_panel", None)
                sections[title or _OTHER].append(record)
        for title, records in sections.items():
            if records and title not in _UNLISTED.get(str(self.name), ()):
                with formatter.section(title):
                    formatter.write_dl(records, col_max=26)
