import json
from pathlib import Path

import numpy as np
import pytest

import shortlist as sl
from shortlist.cli import main


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("qrels").write_text("=1 0 a 1\n2 0 a 1\n3 0 a 1\n")
    Path("old").write_text("=1 Q0 a 1 1 t\n=1 Q0 b 1 2 t\n2 Q0 b 1 1 t\n")
    Path("new").write_text("=1 Q0 a 1 1 t\n2 Q0 a 1 1 t\n3 Q0 b 1 1 t\n")
    for seed, name in enumerate(["train", "valid", "test"]):
        rows = enumerate(np.random.default_rng(seed).random((300, 2)))
        lines = [f"{int(3 * a)} qid:{row // 10} 1:{a} 2:{b}" for row, (a, b) in rows]
        Path(name).write_text("\n".join(lines) + " 3:1" * (name == "test"))


def test_eval_prints_a_table_and_says_what_is_missing(capsys):
    assert main(["eval", "qrels", "old", "-m", "map,P_5"]) == 0
    out, err = capsys.readouterr()
    assert out.splitlines() == [
        "metric  run  queries    mean",
        "map     old        2  0.2500",
        "P_5     old        2  0.1000",
    ]
    assert "old lacks 1 of the judged queries" in err


def test_eval_compares_runs_on_shared_queries(capsys):
    main(["eval", "qrels", "old", "new", "-m", "mrr", "--format", "jsonl"])
    old, new = map(json.loads, capsys.readouterr().out.splitlines())
    assert (old["p_value"], new["mean"], new["difference"]) == (None, 2 / 3, 0.75)
    assert new["p_value"] == sl.metrics.compare([0.5, 0], [1, 1]).p_value


def test_eval_writes_csv_in_which_ids_stay_text(capsys):
    main(["eval", "qrels", "old", "-qc", "-m", "mrr", "--format", "csv"])
    assert capsys.readouterr().out == "run,query,mrr\nold,'=1,0.5\nold,2,0.0\nold,3,0.0\n"


@pytest.mark.parametrize(
    "options", ["--leaves 4", "--model linear --objective hinge --gain linear"]
)
def test_train_ranker_saves_the_model_that_it_reports(capsys, options):
    command = "train-ranker train -o model --valid valid --test test --threads 1 --format jsonl"
    assert main(f"{command} --rounds 20 {options}".split()) == 0
    test = json.loads(capsys.readouterr().out.splitlines()[-1])
    assert test["ndcg@10"] == sl.ranking.load("model").score(*sl.io.read_svmlight("test")) > 0.95


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("eval qrels absent", "absent: No such file"),
        ("eval old qrels", "line 1 has 6 fields"),
        ("eval qrels old -m ndgc", "must be one of"),
        ("train-ranker qrels -o model", "line 1 is not"),
        ("train-ranker train -o train", "would overwrite"),
        ("train-ranker train -o absent/model", "folder that exists"),
        ("train-ranker train -o model --model linear --leaves 4", "no --leaves"),
        ("train-ranker train -o model --leaves 1", "num_leaves must be"),
    ],
)
def test_a_mistake_gives_one_line(capfd, command, message):
    assert main(command.split()) == 1
    out, err = capfd.readouterr()
    assert message in err
    assert (out, err.count("\n"), Path("model").exists()) == ("", 1, False)
