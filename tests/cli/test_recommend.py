import csv
import io

import pytest

from oracles.recommend import tastes
from shortlist import recommend
from shortlist.cli import main

ROWS = [
    (f"u{user}", item, rating, time) for user, item, rating, time in zip(*tastes(), strict=True)
]
QUICK = "--model", "als", "--no-rerank", "--no-test"


@pytest.fixture
def run(tmp_path, capsys):
    def run(header, rows, *options, delimiter=","):
        with open(tmp_path / "log.csv", "w", newline="") as file:
            csv.writer(file, delimiter=delimiter).writerows([*header, *rows])
        status = main(["recommend", str(tmp_path / "log.csv"), "--threads", "1", *options])
        out, err = capsys.readouterr()
        return status, list(csv.DictReader(io.StringIO(out))), err

    return run


def test_it_tests_fits_saves_and_recommends(run, tmp_path):
    header = [("userId", "movieId", "rating", "timestamp")]
    status, rows, notes = run(header, ROWS, "-k", "3", "--save", str(tmp_path / "model"))
    assert (status, len(rows)) == (0, 360)
    assert sum(int(row["item"]) % 4 == int(row["user"][1:]) % 4 for row in rows) > 340
    assert "re-ranking changes ndcg@3" in notes
    saved = recommend.load(tmp_path / "model").recommend("u0", k=3)
    assert [int(row["item"]) for row in rows[:3]] == saved.ids.tolist()


def test_a_saved_model_is_served_and_described(run, tmp_path, capsys):
    model = str(tmp_path / "model")
    rows = run([], ROWS, *QUICK, "--user", "u3", "--save", model)[1]
    assert main(["recommend", model, "--user", "u3"]) == 0
    assert list(csv.DictReader(io.StringIO(capsys.readouterr().out))) == rows != []
    assert main(["recommend", model, "--min-rating", "0"]) == 1
    assert "--min-rating applies to a table" in capsys.readouterr().err
    assert main(["info", model, "--format", "csv"]) == 0
    [facts] = csv.DictReader(io.StringIO(capsys.readouterr().out))
    assert (facts["kind"], facts["factors"]) == ("recommend.ALS", "64")


def test_other_layouts_give_the_same_result(run):
    expected = run([("user", "item", "rating", "time")], ROWS, *QUICK)[1]
    assert run([], ROWS, *QUICK, delimiter="\t")[1] == expected
    titled = [("My ratings",), (), ("When", "Stars", "Film", "USER ID")]
    flipped = [row[::-1] for row in ROWS]
    assert run(titled, flipped, *QUICK, "--item-column", "film", delimiter=";")[1] == expected
    status, _, message = run(titled, flipped, *QUICK)
    assert status == 1
    assert "--item-column" in message


def test_chosen_users_and_formulas(run):
    rows = [("ann", "=1+1", 5), ("ann", "b", 1), ("bo", "b", 2), ("cy", "b", 1), ("cy", "=1+1", 4)]
    options = "--model", "popularity", "--user", "bo", "--user", "new", "--min-rating", "4"
    status, found, notes = run([("user", "item", "rating")], rows, *options)
    assert status == 0
    assert [(row["user"], row["item"]) for row in found] == [
        ("bo", "'=1+1"),
        ("new", "'=1+1"),
        ("new", "b"),
    ]
    assert "user new is not in the file" in notes


def test_a_nan_is_named_by_column_and_row(run):
    status, _, message = run([("user", "item", "stars")], [(1, 1, 5), (1, 2, "nan")], *QUICK)
    assert status == 1
    assert "column 'stars' of data row 2" in message


def test_the_model_is_not_saved_over_the_data(run, tmp_path):
    status, _, notes = run([], ROWS, *QUICK, "--save", str(tmp_path / "log.csv"))
    assert status == 1
    assert "would overwrite the data" in notes
    assert len((tmp_path / "log.csv").read_text().splitlines()) == len(ROWS)
