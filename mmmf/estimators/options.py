"""Which of `MMMF`'s parameters the others leave without effect."""

from collections.abc import Mapping
from typing import Any


def without_effect(given: Mapping[str, Any]) -> dict[str, str]:
    """Return {parameter: reason} for each `given` parameter that the others make pointless."""
    loss, reasons = given.get("loss"), {}
    if loss in ("ordistic", "squared"):
        reasons["penalty"] = f'with `loss="{loss}"`'
    if loss == "squared":
        reasons["thresholds"] = 'with `loss="squared"`'
    if loss != "ordistic":
        reasons["priors"] = 'without `loss="ordistic"`'
    if not given.get("ranking_weight"):
        reasons["ranking_margin"] = "without `ranking_weight=`"
    if given.get("plain") and given.get("who_rated"):
        reasons["who_rated"] = "with `plain=True`"
    return {name: reasons[name] for name in given if name in reasons}
