"""Each command, beside the script that does the same with other libraries.

All but `test_whole_process` leave out imports, and the rivals parse no arguments.
"""

import os
from contextlib import redirect_stderr, redirect_stdout
from functools import partial

import faiss
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pytest
from file_cases import DIMS, durably, process, ratings, vectors, write_svmlight, write_trec

import shortlist as sl
from shortlist import bench
from shortlist.cli import main
from shortlist.cli._output import print_columns


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def silently(work, *arguments):
    with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere), redirect_stderr(nowhere):
        return work(*arguments)


def command(line):
    def run():
        assert silently(main, line.split()) == 0

    return run


def write_csv(columns):
    pa.csv.write_csv(pa.table(columns), os.devnull)


def save_faiss(index, path="theirs"):
    durably(partial(faiss.write_index, index), path)


def flat_index(rows):
    index = faiss.IndexFlatL2(rows.shape[1])
    index.add(rows)
    return index


@pytest.mark.parametrize("form", ["table", "csv", "jsonl"])
@pytest.mark.parametrize("ids", [int, str])
def test_print(versus, size, form, ids):
    numbers = np.arange(size(10, 20_000))
    queries = numbers // 10 if ids is int else (numbers // 10).astype(str).astype(object)
    columns = {"query": queries, "rank": numbers % 10, "id": numbers * 7919 % 10**6}
    columns["distance"] = np.random.default_rng(0).random(len(numbers), np.float32)
    rivals = {
        "table": {
            "numpy": lambda: np.savetxt(os.devnull, pd.DataFrame(columns), "%8s %4d %8d %.4f")
        },
        "csv": {"pyarrow": lambda: write_csv(columns)},
        "jsonl": {"pandas": lambda: pd.DataFrame(columns).to_json(orient="records", lines=True)},
    }
    versus(lambda: silently(print_columns, columns, form), **rivals[form])


@pytest.mark.parametrize("dim", [3, 1536])
def test_build(versus, size, dim):
    np.save("rows.npy", vectors(size(100, 1000) * dim, dim).astype(np.float64))

    def with_faiss():
        index = faiss.IndexHNSWFlat(dim, 16)
        index.add(np.load("rows.npy"))
        save_faiss(index)

    versus(command("build rows.npy -o mine --metric l2"), faiss=with_faiss)


def test_build_from_a_table(versus, size):
    rows = vectors(size(100, 5000) * 50, 50)
    texts = [f"text {at} " * 100 for at in range(len(rows))]
    table = pd.DataFrame({"id": np.arange(len(rows)) * 7, "text": texts, "embedding": list(rows)})
    table.to_parquet("rows.parquet")

    def with_faiss():
        table = pd.read_parquet("rows.parquet", columns=["id", "embedding"])
        index = faiss.IndexIDMap(faiss.IndexFlatL2(50))
        index.add_with_ids(np.stack(table["embedding"]), table["id"].to_numpy())
        save_faiss(index)

    versus(command("build rows.parquet -o mine --metric l2 --kind exact"), faiss=with_faiss)


@pytest.mark.parametrize("added", ["new", "copies"])
def test_add(versus, size, added):
    rows = vectors(size(100, 10_000) * 50, 50)
    np.save("rows.npy", rows)
    command("build rows.npy -o mine --metric l2 --kind exact")()
    save_faiss(flat_index(rows))
    if added == "new":
        np.save("rows.npy", vectors(rows.size, 50, seed=1))

    def with_faiss():
        index = faiss.read_index("theirs")
        index.add(np.load("rows.npy"))
        save_faiss(index)

    versus(command("add mine rows.npy"), faiss=with_faiss, once=True)


@pytest.mark.parametrize("dim", DIMS)
def test_search(versus, size, dim):
    rows = vectors(1000 * dim, dim)
    np.save("rows.npy", rows)
    np.save("queries.npy", vectors(size(2, 300) * dim, dim, seed=1))
    command("build rows.npy -o mine --metric l2")()
    save_faiss(flat_index(rows))

    def with_faiss():
        distances, ids = faiss.read_index("theirs").search(np.load("queries.npy"), 10)
        queries, ranks = np.indices(ids.shape).reshape(2, -1)
        write_csv({"query": queries, "rank": ranks, "id": ids.ravel(), "d": distances.ravel()})

    versus(command("search mine queries.npy --format csv"), faiss=with_faiss)


def test_info(versus, size):
    np.save("rows.npy", vectors(size(5000, 2_000_000), 50))
    versus(command("info rows.npy"), numpy=lambda: np.load("rows.npy").shape)


def test_dedup_vectors(versus, size):
    from scipy.sparse import csgraph, csr_matrix

    rows = vectors(size(50, 500) * 50, 50)
    np.save("rows.npy", np.concatenate([rows, rows[::2], rows[::2] + 1e-3]))

    def with_faiss():
        rows = np.load("rows.npy")
        offsets, _, ids = flat_index(rows).range_search(rows, 0.01)
        links = csr_matrix((np.ones(len(ids)), ids, offsets.astype(np.int64)), (len(rows),) * 2)
        write_csv({"cluster": csgraph.connected_components(links)[1]})

    versus(command("dedup rows.npy --metric l2 --radius 0.1"), faiss=with_faiss)


def test_dedup_texts(versus, size):
    from rensa import RMinHash, RMinHashLSH

    words = np.random.default_rng(0).integers(5000, size=(size(50, 1000), 30))
    np.savetxt("texts.txt", np.concatenate([words, words[::3]]), "w%d")

    def with_rensa():
        index, found = RMinHashLSH(0.8, 128, 16), []
        with open("texts.txt") as lines:
            for number, line in enumerate(lines):
                signature = RMinHash(128, 0)
                signature.update([line[at : at + 5] for at in range(len(line) - 4)])
                found.append(index.query(signature))
                index.insert(number, signature)

    versus(command("dedup texts.txt --lines"), rensa=with_rensa)


def test_eval(versus, size, tmp_path):
    import pytrec_eval

    write_trec(tmp_path, size(100, 20_000))

    def with_pytrec_eval():
        with open("qrels") as qrels, open("run") as run:
            measures = {"ndcg_cut.10", "map", "recip_rank"}
            judge = pytrec_eval.RelevanceEvaluator(pytrec_eval.parse_qrel(qrels), measures)
            return judge.evaluate(pytrec_eval.parse_run(run))

    versus(command("eval qrels run"), pytrec_eval=with_pytrec_eval)


def test_train_ranker(versus, size, tmp_path):
    from lightgbm import LGBMRanker
    from sklearn.datasets import load_svmlight_file

    write_svmlight(tmp_path / "train", size(200, 2000), 20)

    def with_lightgbm():
        X, y, qid = load_svmlight_file("train", query_id=True)
        ranker = LGBMRanker(n_estimators=10, verbose=-1)
        ranker.fit(X, y, group=np.unique(qid, return_counts=True)[1]).predict(X)
        durably(ranker.booster_.save_model, "theirs")

    versus(command("train-ranker train -o mine --rounds 10"), lightgbm=with_lightgbm)


@pytest.mark.filterwarnings("ignore:OpenBLAS")
def test_recommend(versus, size):
    from implicit.cpu.als import AlternatingLeastSquares
    from scipy.sparse import csr_matrix

    ratings(size(500, 10_000)).to_csv("log.csv", index=False)

    def with_implicit():
        log = pd.read_csv("log.csv")
        (rows, users), (columns, items) = log.user_id.factorize(), log.item_id.factorize()
        matrix = csr_matrix((log.rating, (rows, columns)))
        model = AlternatingLeastSquares(factors=64, iterations=15)
        model.fit(matrix, show_progress=False)
        ids, scores = model.recommend(np.arange(len(users)), matrix)
        write_csv({"user": users.repeat(10), "item": items[ids.ravel()], "score": scores.ravel()})

    versus(command("recommend log.csv --model als --no-rerank --no-test"), implicit=with_implicit)


SCRIPTS = {
    "info rows.npy": "import numpy; print(numpy.load('rows.npy').shape)",
    "search mine rows.npy": "import faiss, numpy; "
    "print(faiss.read_index('theirs').search(numpy.load('rows.npy'), 10))",
    "eval qrels run": "import pytrec_eval as p; "
    "judge = p.RelevanceEvaluator(p.parse_qrel(open('qrels')), {'map', 'ndcg_cut.10'}); "
    "print(judge.evaluate(p.parse_run(open('run'))))",
}


@pytest.mark.parametrize("line", SCRIPTS)
def test_whole_process(versus, tmp_path, line):
    """What a small input costs from a shell."""
    np.save("rows.npy", rows := vectors(5000, 50))
    command("build rows.npy -o mine --metric l2")()
    save_faiss(flat_index(rows))
    write_trec(tmp_path, 100)
    versus(process("-m", "shortlist", *line.split()), script=process("-c", SCRIPTS[line]))


@pytest.mark.parametrize("dim", [3, 1536])
def test_bench_truth_and_recall(versus, size, dim):
    """What `shortlist bench` does besides building and timing."""
    rows, queries = vectors(1000 * dim, dim), vectors(size(2, 200) * dim, dim, seed=1)
    found = sl.topk(queries @ rows.T, 10)

    def with_faiss():
        truth = faiss.knn(queries, rows, 10)[1]
        return (found[:, :, None] == truth[:, None]).any(axis=2).mean()

    versus(lambda: bench.Workload(rows, queries, "l2").recall(found), faiss=with_faiss)
