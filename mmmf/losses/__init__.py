"""The losses of Rennie and Srebro (2005), shared by every solver. `loss.py` has the interface."""

from collections.abc import Collection

from mmmf.errors import InputError
from mmmf.losses.loss import Loss
from mmmf.losses.ordistic import Ordistic
from mmmf.losses.penalties import PENALTIES
from mmmf.losses.squared import Squared
from mmmf.losses.thresholds import AllThreshold, ImmediateThreshold

__all__ = ["PENALTIES", "Loss", "check_choice", "make_loss"]


def make_loss(name: str, penalty: str = "logistic", priors: str = "learned") -> Loss:
    """Return the loss called `name`. Raise InputError if it is given an option it cannot use."""
    losses = {
        "all-threshold": AllThreshold(penalty),
        "immediate-threshold": ImmediateThreshold(penalty),
        "ordistic": Ordistic(priors == "learned"),
        "squared": Squared(),
    }
    check_choice("loss", name, losses)
    check_choice("penalty", penalty, PENALTIES)
    check_choice("priors", priors, ("learned", "fixed"))
    if penalty != "logistic" and not isinstance(losses[name], AllThreshold):
        raise InputError(
            f"The {name} loss takes no penalty. Leave out `penalty=`, or choose a threshold loss."
        )
    if priors != "learned" and name != "ordistic":
        raise InputError(
            f"The {name} loss has no priors. Leave out `priors=`, or choose the ordistic loss."
        )
    return losses[name]


def check_choice(option: str, value: object, choices: Collection[str]) -> None:
    """Raise InputError, naming the option and its choices, unless `value` is one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{option} must be one of {', '.join(choices)}, not {value!r}.")
