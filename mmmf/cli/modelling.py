"""The model options, the same in every command that fits."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

import mmmf
from mmmf.errors import InputError

if TYPE_CHECKING:
    from mmmf.estimators.base import Factorization


def _option(help: str, *flags: str, **settings: Any) -> Any:
    return typer.Option(*flags, help=help, rich_help_panel="Model", **settings)


Threads = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Threads to use. Default: every core.")
]

# The options that scikit-learn's conventions name differently in Python.
_PYTHON_NAMES = {"seed": "random_state", "threads": "n_jobs"}


@dataclass(frozen=True)
class Modelling:
    """Which model to fit. An option left as None keeps the estimator's own default."""

    bayes: Annotated[
        bool, _option("Fit the Bayesian model: more accurate, and slower.", "--bayes")
    ] = False
    loss: Annotated[
        Literal["all-threshold", "immediate-threshold", "ordistic", "squared"] | None,
        _option("Default: all-threshold."),
    ] = None
    penalty: Annotated[
        Literal["logistic", "smooth-hinge", "hinge", "modified-least-squares"] | None,
        _option("What the two threshold losses charge at a threshold. Default: logistic."),
    ] = None
    priors: Annotated[
        Literal["learned", "fixed"] | None,
        _option("The ordistic loss's level priors. Default: learned."),
    ] = None
    solver: Annotated[Literal["alternating", "joint"] | None, _option("Default: alternating.")] = (
        None
    )
    thresholds: Annotated[
        Literal["user", "shared"] | None, _option("Each user's own, or one set. Default: user.")
    ] = None
    rank: Annotated[int | None, _option("Factors for each user and item.", metavar="N")] = None
    regularization: Annotated[
        str | None, _option("A positive number. Default: auto, chosen by validation.", metavar="X")
    ] = None
    max_iter: Annotated[int | None, _option("The most iterations or sweeps.", metavar="N")] = None
    seed: Annotated[int, _option("Seeds the fit and any split.", min=0, metavar="N")] = 0
    threads: Threads = None

    def estimator(self) -> "Factorization":
        given = {name: value for name, value in asdict(self).items() if value is not None}
        estimator = mmmf.BayesianMMMF() if given.pop("bayes") else mmmf.MMMF()
        return estimator.set_params(**{_PYTHON_NAMES.get(k, k): v for k, v in given.items()})
