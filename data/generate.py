"""Write the synthetic sample beside this script."""

from pathlib import Path

from mmmf import datasets

here = Path(__file__).parent
ratings = datasets.sample()
table = ratings.to_frame().drop(columns="time").assign(timestamp=ratings.times.astype(int))
table.to_csv(here / "sample.csv", index=False, lineterminator="\n")
datasets.sample_items().to_csv(here / "sample-items.csv", lineterminator="\n")
