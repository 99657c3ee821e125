"""The sentences about an evaluation that the terminal, the JSON and the report share."""

from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd

# The measures by which predictors are ranked: of the ratings, and of the lists.
CONTESTED = {"mae": "MAE", "ndcg_at_10": "NDCG@10"}
FLATTERED = (
    "These ratings have times, so a random split flatters the model by showing it the future: test"
    ' with `split="replay"`.'
)
CORRECTED = (
    "The model is corrected for items that nobody chose, but was tested on ratings that people"
    " chose to give. Test it on more of those asked for at random, with `test=`."
)


class Contest(NamedTuple):
    """The model against the best of the baselines, on one measure."""

    baseline: str
    theirs: float
    ours: float
    lost: bool
    clear: bool  # whether the paired 95% interval of the difference leaves out 0


def defeats(contests: Mapping[str, Contest], whose: str) -> list[str]:
    """Return a sentence for each measure on which a baseline beat the model.

    `whose` names the model in those sentences, as in "the model's".
    """
    return [
        f'A baseline wins on {CONTESTED[name]}: "{match.baseline}" scores {match.theirs:.4f},'
        f" against {whose} {match.ours:.4f}{'' if match.clear else ', a gap that could be chance'}."
        for name, match in contests.items()
        if match.lost
    ]


def as_text(table: pd.DataFrame) -> str:
    """Return the table with four decimals, or nothing if it has no rows."""
    return table.to_string(float_format="{:.4f}".format, na_rep="") if len(table) else ""
