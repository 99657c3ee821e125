"""Rewrite the parameter names in the library's messages as command-line flags."""

import re
import shlex

# The options that scikit-learn's conventions name differently in Python.
PYTHON_NAMES = {"seed": "random_state", "threads": "n_jobs", "weight": "sample_weight"}
_OPTIONS = {parameter: option for option, parameter in PYTHON_NAMES.items()}
_PARAMETER = re.compile(r"""`([a-z][a-z_0-9]*)=(?:"([^`]*)"|([^`]*))`""")


def flag(name: str) -> str:
    """Return the command-line flag for a Python parameter."""
    return "--" + _OPTIONS.get(name, name).replace("_", "-")


def with_flags(message: str) -> str:
    """Rewrite `levels=` as --levels, `items="Q*"` as --items "Q*" and `plain=True` as --plain."""
    message = message.replace("`fold_in(FILE, user=NAME)`", "`mmmf recommend --new-user FILE`")
    return _PARAMETER.sub(_spelled, message).replace("`BayesianMMMF`", "--bayes")


def _spelled(found: re.Match[str]) -> str:
    """Return the flag, with any value, for one match of `_PARAMETER`."""
    name, text, other = found.groups()
    if declared := re.fullmatch(r'\{"(.*)": "(.*)"\}', other or ""):
        name, text, other = "item_levels", "=".join(declared.groups()), None
    value = other if text is None else text
    if other == "False":
        return "--no-" + flag(name).removeprefix("--")
    if other in ("", "True"):
        return flag(name)
    # Double quotes work in the shells of Windows too.
    return f"{flag(name)} {value}" if shlex.quote(value) == value else f'{flag(name)} "{value}"'
