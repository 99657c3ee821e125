"""Recommend films to someone new, say why, and keep their ratings for next time.

    python examples/recommend_films.py
    python examples/recommend_films.py ml-latest-small [--mine my-films.csv] [-o films.mmmf]

With no data set named, it runs on the synthetic sample. `--mine` is one person's export, with
titles, years and ratings. Without it, the newcomer loves one genre and dislikes the rest.
"""

import argparse

import pandas as pd

import mmmf

GENRE = "Horror"


def read_films(name: str) -> pd.DataFrame:
    """The title and genres of each film, indexed by its id."""
    if name == "sample":
        return mmmf.datasets.sample_items()
    folder, columns = mmmf.datasets.folder(name), ["item", "title", "genres"]
    if name == "ml-1m":
        layout = {"sep": "::", "engine": "python", "encoding": "latin-1"}
        return pd.read_csv(folder / "movies.dat", names=columns, index_col=0, **layout)
    return pd.read_csv(folder / "movies.csv", names=columns, index_col=0, header=0)


def invented_fan(ratings: mmmf.Ratings, films: pd.DataFrame) -> dict[str, int]:
    """Stars by title: 5 for ten well-known films of the genre, and 2 for five others."""
    well_known = films.loc[ratings.to_frame()["item"].value_counts().index]
    in_genre = well_known["genres"].str.contains(GENRE)
    loved, disliked = well_known["title"][in_genre][:10], well_known["title"][~in_genre][:5]
    return dict.fromkeys(loved, 5) | dict.fromkeys(disliked, 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    sets = ["sample", "ml-latest-small", "ml-1m", "ml-32m"]
    parser.add_argument("data", nargs="?", default="sample", choices=sets)
    parser.add_argument("--mine", help="a file of your own ratings")
    parser.add_argument("-o", "--output", help="save the model, with the newcomer in it")
    options = parser.parse_args()
    ratings, films = mmmf.datasets.load(options.data), read_films(options.data)

    def show(heading: str, table: pd.DataFrame) -> None:
        named = table.join(films, on="item").drop(columns="item").set_index("title")
        print(f"{heading}\n{named.to_string(float_format='{:.2f}'.format, index_names=False)}\n")

    model = mmmf.MMMF().fit(ratings)
    mine = options.mine or invented_fan(ratings, films)
    with_me = model.fold_in(mine, user="me", titles=films["title"])

    best = with_me.recommend("me")
    show("Ten films for you", best[["item", "rating", "p_high"]])
    first = best["item"][0]
    title = films["title"][first]
    show(f"Your ratings that move the prediction for {title}", with_me.explain("me", first, n=3))
    show(f"Films like {title}", model.similar_items(first, n=5)[["item", "similarity"]])
    if options.output:
        with_me.save(options.output)


if __name__ == "__main__":
    main()
