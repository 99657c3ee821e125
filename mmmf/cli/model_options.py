"""The options that choose a model, shared by every command that fits one."""

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

import mmmf
from mmmf.cli.flags import PYTHON_NAMES, flag
from mmmf.cli.help import MODEL, MORE_DATA, RESEARCH, STOPPING, option
from mmmf.cli.reading_options import ReadingOptions
from mmmf.errors import InputError
from mmmf.estimators.options import without_effect

if TYPE_CHECKING:
    from mmmf.data import Scale
    from mmmf.estimators.factorization import Factorization


Threads = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Threads to use. Default: every core.")
]

# The options that go to `fit`, or choose the estimator, and are not its parameters.
NOT_PARAMETERS = {
    "bayes",
    "user_features",
    "item_features",
    "events",
    "random_sample",
    "validation",
    "patience",
}
PATIENCE = 5


@dataclass(frozen=True)
class ModelOptions:
    """Which model to fit. An option left as None keeps the estimator's own default."""

    bayes: Annotated[
        bool, option(MODEL, "Fit the Bayesian model: more accurate, and slower.", "--bayes")
    ] = False
    loss: Annotated[
        Literal["all-threshold", "immediate-threshold", "ordistic", "squared"] | None,
        option(RESEARCH, "How a score is judged against a level. Default: all-threshold."),
    ] = None
    penalty: Annotated[
        str | None,
        option(
            RESEARCH,
            "For the two threshold losses: logistic (the default), smooth-hinge, hinge or"
            " modified-least-squares.",
            metavar="NAME",
        ),
    ] = None
    priors: Annotated[
        Literal["learned", "fixed"] | None,
        option(RESEARCH, "The ordistic loss's level priors. Default: learned."),
    ] = None
    solver: Annotated[
        Literal["alternating", "joint"] | None,
        option(RESEARCH, "How to minimise. Default: alternating."),
    ] = None
    thresholds: Annotated[
        Literal["user", "shared", "item"] | None,
        option(
            MODEL,
            "Each user's own (the default), one set, or each item's, which is Bayesian and the"
            " default where a questionnaire's scales differ.",
        ),
    ] = None
    rank: Annotated[
        int | None,
        option(
            MODEL,
            "Factors for each user and item. Default: 32, or by the data with --bayes.",
            metavar="N",
        ),
    ] = None
    regularization: Annotated[
        str | None,
        option(MODEL, "A positive number. Default: auto, chosen by validation.", metavar="X"),
    ] = None
    max_iter: Annotated[
        int | None, option(STOPPING, "The most iterations or sweeps.", metavar="N")
    ] = None
    chains: Annotated[
        int | None,
        option(MODEL, "The Bayesian sampler's chains. Default: by the model.", metavar="N"),
    ] = None
    tol: Annotated[
        float | None,
        option(STOPPING, "Stop when the objective falls by a smaller share.", metavar="X"),
    ] = None
    plain: Annotated[
        bool,
        option(RESEARCH, "The published objective: no offsets, count scaling or pull.", "--plain"),
    ] = False
    ranking_weight: Annotated[
        float | None,
        option(RESEARCH, "Add the pairwise ranking loss, with this weight.", metavar="X"),
    ] = None
    ranking_margin: Annotated[
        float | None, option(RESEARCH, "That loss's margin.", metavar="X")
    ] = None
    who_rated: Annotated[
        bool | None,
        option(MORE_DATA, "Also learn from who rated what. It takes longer.", "--who-rated"),
    ] = None
    user_features: Annotated[
        Path | None, option(MORE_DATA, "A table of facts about the users.", metavar="FILE")
    ] = None
    item_features: Annotated[
        Path | None, option(MORE_DATA, "A table of facts about the items.", metavar="FILE")
    ] = None
    events: Annotated[
        Path | None,
        option(
            MORE_DATA,
            "Watches, purchases or saves, which inform the lists: a table of users, items and any"
            " times. If a blank rating means a watch, name the file of ratings again.",
            metavar="FILE",
        ),
    ] = None
    random_sample: Annotated[
        Path | None,
        option(
            MORE_DATA,
            "Ratings of items drawn at random. They correct for people rating what they like.",
            metavar="FILE",
        ),
    ] = None
    validation: Annotated[
        Path | None,
        option(
            STOPPING, "Stop early, when the error on these ratings no longer falls.", metavar="FILE"
        ),
    ] = None
    patience: Annotated[
        int | None,
        option(
            STOPPING, f"Iterations to wait for it to fall. Default: {PATIENCE}.", min=1, metavar="N"
        ),
    ] = None
    seed: Annotated[int, option(MODEL, "Seeds the fit and any split.", min=0, metavar="N")] = 0
    threads: Threads = None

    @property
    def given(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        values = ((field, getattr(self, field.name)) for field in fields(self))
        return {field.name: value for field, value in values if value != field.default}

    @property
    def is_bayesian(self) -> bool:
        return self.bayes or self.thresholds == "item"

    @property
    def files(self) -> tuple[Path | None, ...]:
        sides = self.user_features, self.item_features
        return *sides, self.events, self.random_sample, self.validation

    def meaningless(self) -> dict[str, str]:
        """Return the given options that have no effect beside the others, with the reasons."""
        reasons = without_effect(self.given)
        if self.ranking_weight and self.solver == "alternating":
            reasons["ranking_weight"] = "with --solver alternating: it needs the joint one"
        if not self.validation:
            reasons["patience"] = "without --validation"
        if self.is_bayesian:
            chosen = "with --bayes" if self.bayes else "with --thresholds item"
            reasons |= dict.fromkeys(self._not_bayesian(), chosen)
        else:
            reasons["chains"] = "without --bayes"
        return {name: reasons[name] for name in self.given if name in reasons}

    def _not_bayesian(self) -> set[str]:
        """Return the given options that `BayesianMMMF` does not take."""
        taken = {*mmmf.BayesianMMMF().get_params(), *PYTHON_NAMES, *NOT_PARAMETERS}
        return self.given.keys() - taken

    def on(self, scale: "Scale") -> "ModelOptions":
        """Return the options for ratings on `scale`. Mixed scales make --bayes the default."""
        is_free = not self._not_bayesian() and self.thresholds is None
        return replace(self, bayes=True) if scale.is_mixed and is_free else self

    def check(self) -> None:
        """Raise InputError for options that are invalid on any scale, before a long read."""
        replace(self, chains=None).estimator()

    def estimator(self) -> "Factorization":
        """Return the unfitted estimator that the options describe."""
        for name, reason in self.meaningless().items():
            raise InputError(f"{flag(name)} means nothing {reason}.")
        parameters = {
            PYTHON_NAMES.get(name, name): value
            for name, value in self.given.items()
            if name not in NOT_PARAMETERS
        }
        if self.is_bayesian:
            return mmmf.BayesianMMMF(**parameters)
        if self.regularization not in (None, "auto"):
            parameters["regularization"] = _number(self.regularization)
        if self.ranking_weight:
            parameters["solver"] = "joint"
        estimator = mmmf.MMMF(**parameters)
        estimator._settings()  # refuses a bad value now, and not after a long read
        return estimator

    def fit_options(self, reading: ReadingOptions, scale: "Scale") -> dict[str, Any]:
        """Read the files that the options name, and return them as keywords for `fit`."""
        from mmmf.io import read_features

        options: dict[str, Any] = {}
        for role, path in ("user", self.user_features), ("item", self.item_features):
            if path:
                options[f"{role}_features"] = read_features(path, role, encoding=reading.encoding)
        if self.events:
            options["events"] = reading.events(self.events)
        if self.random_sample:
            options["random_sample"] = reading.test_ratings(self.random_sample, scale)
        if self.validation:
            options["validation"] = reading.test_ratings(self.validation, scale)
            options["patience"] = self.patience or PATIENCE
        return options


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"--regularization must be auto or a number, not {text!r}.") from None
