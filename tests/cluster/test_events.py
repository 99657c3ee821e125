import pandas as pd
import pytest
from command_line import run, table

import mmmf

QUICK = "--rank", 8, "--regularization", 5, "--max-iter", 3


def test_events_count_as_seen_on_a_cluster(frame, folder, address, tmp_path):
    unrated = {(user, item) for user in range(5) for item in range(40)}
    unrated -= set(zip(frame["user"], frame["item"], strict=True))
    events = pd.DataFrame([*sorted(unrated), (900, 1), (1, 900)], columns=["user", "item"])
    events.to_csv(file := tmp_path / "events.csv", index=False)
    options = "--events", file, "--cluster", address
    run("fit", folder, *QUICK, *options, "-o", tmp_path / "model")
    with pytest.warns(mmmf.MMMFWarning, match="fitted with events"):  # the file does not hold them
        mmmf.load(tmp_path / "model", ratings=frame)

    lists = table("recommend", tmp_path / "model", "--all", "--ratings", folder, *options, "-n", 30)
    assert lists.merge(events).empty and 900 in set(lists["user"])
    here = mmmf.load(tmp_path / "model", ratings=frame, events=events).recommend(n=30)
    assert lists.sort_values(["user", "rank"])["item"].tolist() == here["item"].tolist()
