"""The recommend, similar and update commands."""

import pandas as pd
import pytest
from command_line import refusal, run, table
from numpy.testing import assert_array_equal
from serving import fit, test, train

import mmmf


@pytest.fixture(params=["MMMF", "BayesianMMMF"])
def model(request, tmp_path, monkeypatch):
    """A fitted estimator, saved as `model` in the current folder beside `titles.csv`."""
    monkeypatch.chdir(tmp_path)
    films = "".join(f'{item},"Film {item}, The (1990)"\n' for item in range(1, 120))
    (tmp_path / "titles.csv").write_text(f"movieId,title\n{films}")
    fit(request.param).save("model")
    return fit(request.param)


def test_recommend_for_some_users_or_all(model):
    expected = model.recommend([5, 3, 9], n=4)
    for users in (["--for", 5, 3, 9], ["--for", 5, "--for", 3, "--for", 9]):
        lists = table("recommend", "model", *users, "-n", 4)
        assert list(lists) == list(expected)
        assert_array_equal(lists[["user", "item", "rank"]], expected[["user", "item", "rank"]])
    everyone = table("recommend", "model", "--all", "--by", "rating", "--high", 5)
    assert_array_equal(everyone.item, model.recommend(by="rating").item)


def test_recommend_among_candidates_with_titles(model, tmp_path):
    (tmp_path / "stock").write_text("0\n1\n\n2\n")
    (tmp_path / "gone").write_text("2\n")
    options = [
        "--candidates",
        "stock",
        "--exclude",
        "gone",
        "--titles",
        "titles.csv",
        "--include-rated",
    ]
    lists = table("recommend", "model", "--for", 5, *options, keep_default_na=False)
    assert dict(zip(lists.item, lists.title, strict=True)) == {0: "", 1: "Film 1, The (1990)"}


def test_recommend_to_someone_new(model, tmp_path):
    rows = ["Name,Year,Rating", "The Film 1,1990,5", "The Film 2,1990,1", "Unheard Of,2031,3"]
    (tmp_path / "mine.csv").write_text("\n".join(rows))
    before = (tmp_path / "model").read_bytes()
    arguments = ["recommend", "model", "--new-user", "mine.csv", "--titles", "titles.csv"]
    assert "Unheard Of" in run(*arguments).stderr
    expected = model.fold_in({1: 5, 2: 1}, user="me").recommend("me")
    assert_array_equal(table(*arguments).item, expected.item)
    assert (tmp_path / "model").read_bytes() == before


@pytest.mark.parametrize("whom", [[], ["--all", "--for", 5], ["--all", 5]])
def test_recommend_needs_to_know_for_whom(whom):
    assert "one of --for, --all and --new-user" in refusal("recommend", "model", *whom)


def test_similar(model):
    items = table("similar", "model", 7, "-n", 3, "--titles", "titles.csv")
    assert list(items) == ["item", "rank", "similarity", "title"]
    assert_array_equal(items.item, model.similar_items(7, 3).item)
    assert_array_equal(table("similar", "model", 7, "--users").user, model.similar_users(7).user)
    assert "does not know the item 007" in refusal("similar", "model", "007")
    assert "not a model file" in refusal("similar", "titles.csv", 7)


def test_similar_takes_a_title_in_any_encoding(model, tmp_path):
    (tmp_path / "russian.csv").write_text("id,title\n7,Брат (1997)\n8,Вор\n9,Вор\n", "cp1251")
    options = "--titles", "russian.csv", "--encoding", "cp1251"
    assert_array_equal(
        table("similar", "model", "брат", *options).item, model.similar_items(7).item
    )
    assert "Вор is 8; Вор is 9" in refusal("similar", "model", "Вор", *options)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_list_of_ids_as_a_spreadsheet_saves_it(model, tmp_path, encoding):
    first, second, third = model.recommend(5, n=3)["item"]
    (tmp_path / "gone.csv").write_text(
        f'movieId\r\n"{first}"\r\n{second} \r\n', encoding, newline=""
    )
    assert table("recommend", "model", "--for", 5, "--exclude", "gone.csv").item[0] == third
    ignored = run("recommend", "model", "--for", 5, "--exclude", "titles.csv")
    assert "Nothing is excluded" in ignored.stderr


def test_update_in_place_with_a_file_that_shows_one_level(model, tmp_path):
    old = train.to_frame().iloc[0]
    (tmp_path / "new.csv").write_text(f"user,item,rating\n{old.user},{old['item']},5\nzoe,jam,5\n")
    said = run("update", "model", "new.csv", "-o", "model").stderr
    assert "1 added, 1 replaced; new users: 1; new items: 1" in said
    assert mmmf.load("model").predict_frame([("zoe", "jam"), (5, 7)]).known.all()
    assert mmmf.load("model")._model.recommender is not None
    assert "would be lost" in refusal("update", "model", "new.csv", "-o", "new.csv")


def test_a_model_without_its_ratings_takes_them_from_a_file(model):
    model.save("bare", ratings=False)
    train.to_frame().to_csv("train.csv", index=False)
    test.to_frame().to_csv("test.csv", index=False)
    assert "--ratings" in refusal("recommend", "bare", "--all")
    lists = table("recommend", "bare", "--all", "--ratings", "train.csv")
    assert_array_equal(lists.item, model.recommend().item)
    run("update", "bare", "test.csv", "--ratings", "train.csv", "-o", "bare")
    assert mmmf.load("bare")._model.ratings is None


def test_an_update_that_keeps_no_ratings_says_where_they_belong(model):
    model.save("bare", ratings=False)
    train.to_frame().to_csv("train.csv", index=False)
    test.to_frame().to_csv("test.csv", index=False)
    said = run("update", "bare", "test.csv", "-o", "bare", "--ratings", "train.csv").stderr
    assert "--ratings must hold those of test.csv too" in said


@pytest.mark.parametrize("name", ["pairs.csv", "pairs.tsv", "pairs.parquet", "pairs.xlsx"])
@pytest.mark.parametrize("flag", ["candidates", "exclude"])
def test_a_filter_with_a_user_column(model, name, flag):
    pairs = model.recommend([5, 3], n=6).query("rank > 1")[["user", "item"]]
    mmmf.io.write_table(pairs, name)
    lists = table("recommend", "model", "--for", 5, 3, f"--{flag}", name)
    assert list(lists.item) == list(model.recommend([5, 3], **{flag: pairs}).item)
    mmmf.io.write_table(pairs[["item"]], name)
    lists = table("recommend", "model", "--for", 5, 3, f"--{flag}", name)
    assert list(lists.item) == list(model.recommend([5, 3], **{flag: pairs.item}).item)


def test_export_writes_the_vectors_with_their_ids(model):
    run("export", "model", "-o", "index/today")
    for role, vectors in zip(("user", "item"), model.vectors(), strict=True):
        written = pd.read_parquet(f"index/today/{role}s.parquet").set_index(role)
        pd.testing.assert_frame_equal(written, vectors, check_index_type=False)
