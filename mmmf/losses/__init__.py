"""The losses of Rennie and Srebro (2005), each written once for every solver. See `loss`."""

from collections.abc import Collection

from mmmf.errors import InputError
from mmmf.losses.loss import Loss
from mmmf.losses.ordistic import Ordistic
from mmmf.losses.penalties import PENALTIES
from mmmf.losses.squared import Squared
from mmmf.losses.thresholds import AllThreshold, ImmediateThreshold

__all__ = ["PENALTIES", "Loss", "check_choice", "make_loss"]


def make_loss(name: str, penalty: str = "logistic", priors: str = "learned") -> Loss:
    """The loss that these options name. An option that it has no use for must be the default."""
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
        raise InputError(f"The {name} loss takes no penalty; {penalty} is for threshold losses.")
    if priors != "learned" and name != "ordistic":
        raise InputError(f"The {name} loss has no priors to fix; only the ordistic loss does.")
    return losses[name]


def check_choice(option: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{option} must be one of {', '.join(choices)}, not {value!r}.")
