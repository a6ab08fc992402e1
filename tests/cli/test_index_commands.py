import csv
import io
import json
import shlex
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest

import shortlist as sl
from shortlist.cli import _indexing, _output, main, search

ROWS = np.random.default_rng(0).integers(0, 200, (60, 5)).astype(np.float32)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command in a folder with some samples, and return its rows."""
    monkeypatch.chdir(tmp_path)
    np.save("rows.npy", ROWS)
    np.save("queries.npy", ROWS[:3] + 1)

    def run(command):
        status = main([*shlex.split(command), "--format", "jsonl"])
        output = capsys.readouterr()
        assert status == 0, output.err
        return list(map(json.loads, output.out.splitlines()))

    return run


def column(rows, name):
    return [row[name] for row in rows]


def write_samples():
    np.savez("rows.npz", base=ROWS, queries=ROWS[:3] + 1)
    np.insert(ROWS.view(np.int32), 0, 5, axis=1).tofile("rows.fvecs")
    Path("rows.fbin").write_bytes(np.array(ROWS.shape, np.uint32).tobytes() + ROWS.tobytes())
    with h5py.File("rows.hdf5", "w") as file:
        file["train"], file["test"], file.attrs["distance"] = ROWS, ROWS[:3] + 1, "euclidean"
    pd.DataFrame({"embedding": list(ROWS)}).to_parquet("rows.parquet")
    pd.DataFrame(ROWS).to_csv("rows.csv", sep=";", decimal=",")
    np.savetxt("rows.tsv", ROWS, delimiter="\t")


@pytest.mark.parametrize("suffix", ["npy", "npz", "fvecs", "fbin", "hdf5", "parquet", "csv", "tsv"])
def test_build_and_search_agree_with_the_library(run, suffix):
    write_samples()
    metric = "" if suffix == "hdf5" else "--metric l2"
    (summary,) = run(f"build rows.{suffix} -o index.npz {metric}")
    assert list(summary.values()) == [60, 0, 59, 60, 5, "l2"]
    index = sl.load("index.npz")
    np.testing.assert_array_equal(index.get(np.arange(60)), ROWS)
    queries = f"rows.{suffix}" if suffix in ("npz", "hdf5") else "queries.npy"
    found, expected = run(f"search index.npz {queries} -k 2"), index.search(ROWS[:3] + 1, 2)
    assert column(found, "query") == [0, 0, 1, 1, 2, 2]
    assert column(found, "rank") == [1, 2] * 3
    assert column(found, "id") == expected.ids.ravel().tolist()
    assert (np.float32(column(found, "distance")) == expected.distances.ravel()).all()
    assert run(f"info rows.{suffix}")[0].items() >= {"rows": 60, "dim": 5}.items()


def test_ids_come_from_a_column_or_a_file_and_never_join_the_vectors(run, monkeypatch):
    monkeypatch.setattr(_indexing, "_VALUES_PER_ADD", 5 * 7)
    ids = np.arange(60)[::-1] * 3
    table = pd.DataFrame(ROWS, columns=list("abcde"))
    table.assign(ID=ids).to_csv("named.csv", index=False)
    table.assign(sku=ids).to_csv("sku.csv", index=False)
    table.assign(sku=ids).to_csv("bare.tsv", index=False, header=False, sep="\t")
    np.save("ids.npy", ids)
    np.savetxt("ids.txt", ids, "%d")
    for source in [
        "named.csv",
        "sku.csv --id-column sku",
        "bare.tsv --id-column 5",
        "bare.tsv --columns 0-3,4 --ids ids.txt",
        "rows.npy --ids ids.npy",
    ]:
        run(f"build {source} -o index")
        np.testing.assert_array_equal(sl.load("index").get(ids), ROWS)
    assert column(run("search index named.csv -k 1"), "query") == ids.tolist()
    assert run("build named.csv --count-ids -o index")[0]["highest_id"] == 59


def test_add_appends_or_replaces_and_loses_nothing_when_run_at_once(run):
    run("build rows.npy rows.npy -o index --kind lsh --tables 3")
    assert run("add index queries.npy")[0]["lowest_id"] == 120
    Path("ids.txt").write_text("id\n7\n8\n500\n")
    assert run("add index queries.npy --ids ids.txt --upsert")[0]["rows"] == 124
    np.testing.assert_array_equal(sl.load("index").get([7, 500]), ROWS[[0, 2]] + 1)
    with ThreadPoolExecutor(4) as pool:
        assert not any(pool.map(main, [["add", "index", "rows.npy"]] * 4))
    assert (len(sl.load("index")), sl.load("index").tables) == (364, 3)


def test_search_takes_filters_a_radius_and_the_indexs_own_rows(run):
    run("build rows.npy -o index --metric l2 --kind exact")
    Path("some.txt").write_text("5\n9\n")
    assert column(run("search index --like 9 --allow some.txt -k 999999999999"), "id") == [9, 5]
    Path("none.txt").touch()
    assert run("search index --like 9 --allow none.txt") == []
    assert len(run("search index --like 9 --exclude some.txt -k 60")) == 58
    distances = np.linalg.norm(ROWS[[4, 2], None] - ROWS, axis=2)
    expected = [
        (key, rank + 1)
        for key, d in zip([4, 2], distances < 120, strict=True)
        for rank in range(d.sum())
    ]
    assert [
        (r["query"], r["rank"]) for r in run("search index --like 4 2 --radius 120")
    ] == expected


def test_a_long_result_has_one_header_in_each_format(run, capsys, monkeypatch):
    monkeypatch.setattr(search, "_RESULTS_PER_BLOCK", 50)
    monkeypatch.setattr(_output, "_BLOCK_ROWS", 20)
    run("build rows.npy -o index")
    expected = column(run("search index rows.npy"), "id")
    assert len(expected) == 600
    main(["search", "index", "rows.npy", "--format", "csv"])
    assert [int(r["id"]) for r in csv.DictReader(io.StringIO(capsys.readouterr().out))] == expected
    main(["search", "index", "rows.npy"])
    assert [int(line.split()[2]) for line in capsys.readouterr().out.splitlines()[1:]] == expected


def test_info_describes_each_kind_of_index(run, capsys):
    tests = Path(__file__).parents[1]
    run("build rows.npy -o index.npz --kind small --metric ip")
    for path, facts in [
        ("index.npz", {"kind": "Index", "rows": 60, "metric": "ip", "small": True}),
        (tests / "minhash/golden/MinHashIndex.npz", {"rows": 5, "threshold": 0.6}),
        (tests / "sharding/golden", {"rows": 30, "shards": 2, "dim": 6}),
    ]:
        assert run(f"info '{path}'")[0].items() >= facts.items()
    main(["info", "index.npz"])
    assert capsys.readouterr().out.split()[:4] == ["kind", "Index", "rows", "60"]


def test_dedup_joins_chains_of_close_vectors(run):
    np.save("copies.npy", np.vstack([ROWS, ROWS[7] + 0.4, ROWS[3], ROWS[7] + 0.8]))
    run("build copies.npy -o index --metric l2")
    for source in ("copies.npy --metric l2", "index"):
        found = [tuple(row.values()) for row in run(f"dedup {source} --radius 1")]
        assert found == [(3, 3), (3, 61), (7, 7), (7, 60), (7, 62)]
    assert column(run("dedup index --radius 1 --keep"), "id") == list(range(60))
    np.save("same.npy", np.outer(np.arange(100_000) % 2 + 1, [1, 2]))
    assert run("dedup same.npy --keep") == [{"id": 0}]


def test_dedup_reads_texts_from_lines_tables_and_json(run, capsys):
    long = "=The quick brown fox, they say, jumps over the lazy dog every single day"
    texts = [long, "", "Something else", f"{long}!", "", long.upper()]
    Path("texts.txt").write_text("\n".join(texts))
    table = pd.DataFrame({"name": list("abcdef"), "body": texts})
    table.to_csv("texts.csv", index=False)
    table.to_json("texts.jsonl.gz", orient="records", lines=True)
    assert column(run("dedup texts.txt --lines"), "id") == [0, 3]
    assert column(run("dedup texts.txt --lines --ignore-case --keep"), "id") == [0, 2]
    assert run("dedup texts.txt --lines --unit words --threshold 1") == []
    for path in ("texts.csv", "texts.jsonl.gz"):
        found = run(f"dedup {path} --text-column body --id-column name")
        assert found == [{"cluster": "a", "id": key, "text": long[:60]} for key in "ad"]
    main(["dedup", "texts.txt", "--lines", "--format", "csv"])
    assert "'=The quick" in capsys.readouterr().out


def test_bench_measures_held_out_queries_and_plots(run, capsys):
    np.save("many.npy", np.random.default_rng(0).normal(size=(9000, 12)))
    points = run("bench many.npy --sample 100 --plot plot.svg")
    assert 0.6 < points[0]["recall"] < points[-2]["recall"]
    assert (points[-1]["index"], points[-1]["recall"]) == ("exact", 1)
    assert "many.npy: 8,900 x 12, cosine" in Path("plot.svg").read_text()
    write_samples()
    main(["bench", "rows.hdf5", "--kind", "lsh"])
    assert "60 x 5, l2, k = 10, 3 queries" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("build none.npy -o index", "none.npy: No such file"),
        ("build rows.npy -o rows.npy", "would overwrite the data"),
        ("build -o queries.npy rows.npy", "is not an index"),
        ("build rows.npy -o no/index", "a folder that exists"),
        ("build rows.npy -o index --bits 8", "--bits applies only to --kind lsh"),
        ("build rows.npy wide.npy -o index", "wide.npy has 6 values a row, rows.npy 5"),
        ("build two.npz -o index", "has the arrays a, b: choose with --key"),
        ("build two.npz --key c -o index", "--key must be one of"),
        ("build words.csv -o index", "has 'pear': use --count-ids"),
        ("build words.csv --encoding nope -o index", "nope"),
        ("build empty.npy -o index", "empty.npy has no rows"),
        ("build index -o other", "is an index or a model"),
        ("add index rows.npy nan.npy", "nan.npy has a NaN or an infinity in row 17000"),
        ("add index wide.npy", "the index has dim=5"),
        ("add index rows.npy --ids ids.npy", "60 vectors but 3 ids"),
        ("add index queries.npy --ids ids.npy", "id 0 is already in the index"),
        ("add index queries.npy --ids rows.npy", "ids must be integers"),
        ("search index rows.npy --allow titled.txt", "has 'sku': if that is a header below a"),
        ("add index rows.npy --upsert", "--upsert needs ids"),
        ("add rows.npy index", "not a shortlist file"),
        ("search index", "either a file of queries or --like"),
        ("search index --like 60", "id 60 is not in the index"),
        ("search index --like 99999999999999999999", "--like must be between"),
        ("search index rows.npy -k 0", "-k must be at least 1"),
        ("search index rows.npy --recall 95", "at most 1"),
        ("search index rows.npy --id-column id", "applies to tables"),
        ("info cut", "damaged"),
        ("dedup rows.npy --metric l2", "give --radius"),
        ("dedup rows.npy --threshold 0.5", "needs --lines or --text-column"),
        ("dedup words.csv --lines --radius 1", "applies to vectors"),
        ("dedup words.csv --text-column body", "no column 'body'"),
        ("dedup bad.jsonl --text-column body", "line 2 is not a JSON object"),
        ("dedup rows.npy --lines", "UTF-8"),
        ("bench rows.npy --plot plot.txt", "--plot must end in"),
        ("bench rows.npy --queries wide.npy", "the queries 6"),
    ],
)
def test_a_mistake_gives_one_line_and_changes_nothing(run, capsys, command, message):
    run("build rows.npy -o index")
    np.save("wide.npy", np.ones((2, 6)))
    np.save("empty.npy", ROWS[:0])
    np.save("nan.npy", np.pad(np.ones((17_000, 5)), [(0, 1), (0, 0)], constant_values=np.nan))
    np.save("ids.npy", np.arange(3))
    np.savez("two.npz", a=ROWS, b=ROWS)
    Path("words.csv").write_text("id,x,y\n1,2,3\npear,4,5\n")
    Path("titled.txt").write_text("In stock\n\nsku\n1\n2\n")
    Path("bad.jsonl").write_text('{"body": "a"}\n{"body": 3}\n')
    Path("cut").write_bytes(Path("index").read_bytes()[:-99])
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert main(command.split()) == 1
    output = capsys.readouterr()
    assert (output.out, output.err.count("\n")) == ("", 1)
    assert message in output.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_the_published_samples(run, shared_data):
    folder = shared_data / "vector-files"
    run(f"build '{folder}/sift-dataset-5k.tsv.xz' --id-column 128 --metric l2 -o index")
    table = np.loadtxt(folder / "sift-dataset-5k.tsv.xz")
    queries = sl.io.read_vectors(folder / "siftsmall_query.fvecs")
    nearest = [table[np.square(table[:, :128] - q).sum(axis=1).argmin(), 128] for q in queries]
    found = run(f"search index '{folder}/siftsmall_query.fvecs' -k 1 --recall 1")
    assert column(found, "id") == nearest
    assert run(f"info '{folder}/siftsmall_learn_256pts.fbin'")[0]["rows"] == 256
