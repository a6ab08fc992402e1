import gzip
import re

import pytest

from shortlist.io import read_qrels, read_run
from shortlist.metrics import evaluate_trec

SHARED = re.compile(r"map|Rprec|recip_rank|ndcg|set_(P|recall)|(P|recall|success|\w+_cut)_\d+")
QRELS = "1 0 a 1\n1 0 b 0\n2 0 é#1 2\n1 0 c 1\n3 0 a 1\n"
RUN = "2 Q0 é#1 1 0.5 tag\n1 Q0 a 1 7 tag\n1 Q0 b 2 7.0 tag\n2 Q0 x 2 1e1 tag\n9 Q0 a 1 1 tag\n"


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        content = text.encode() if isinstance(text, str) else text
        (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    ("output", "qrels", "run", "options"),
    [
        ("out.test.aq", "qrels.test", "results.test", {}),
        ("out.test.aq", "qrels.test.with-comments", "results.test", {}),
        ("out.test.aqc", "qrels.test", "results.trunc", {"complete": True}),
        ("out.test.aql", "qrels.rel_level", "results.test", {"threshold": 2}),
    ],
)
def test_equals_nists_expected_output(shared_data, output, qrels, run, options):
    folder = shared_data / "trec_eval"
    lines = [line.split() for line in (folder / output).read_text().splitlines()]
    expected = [(n.removeprefix("set_"), q, value) for n, q, value in lines if SHARED.fullmatch(n)]
    names = {name for name, _, _ in expected}
    assert len(names) == 45
    result = evaluate_trec(folder / qrels, folder / run, names, **options)
    queries = result.queries.tolist()
    for name, query, value in expected:
        ours = result[name] if query == "all" else result.per_query[name][queries.index(query)]
        assert f"{ours:.4f}" == value, (name, query)


def test_ties_missing_queries_and_every_form_of_input(write):
    qrels, run = write("qrels", QRELS), write("run.gz", RUN)
    parsed = read_qrels(qrels), read_run(run)
    for inputs in ((qrels, run), parsed, [lists.to_dict() for lists in parsed]):
        result = evaluate_trec(*inputs, "map")
        assert result.queries.tolist() == ["1", "2"]
        assert result.per_query["map"].tolist() == [0.25, 0.5]
    assert evaluate_trec(qrels, run, "map", complete=True).per_query["map"].tolist() == [
        0.25,
        0.5,
        0,
    ]
    assert evaluate_trec(qrels, run, "mrr", ties="average").per_query["mrr"].tolist() == [0.75, 0.5]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + RUN.replace("\n", "\r\n"),
        RUN.replace("\n", "\r"),
        RUN.replace(" ", " \t ").replace("\n", " \n\n  "),
        "# a title\n" + RUN.replace("tag", "a longer tag").rstrip(),
        RUN.replace(" tag", ""),
    ],
    ids=["windows", "old mac", "blanks", "comments", "no tag"],
)
def test_files_as_people_save_them(write, text):
    assert read_run(write("saved", text)).to_dict() == read_run(write("clean", RUN)).to_dict()


@pytest.mark.parametrize(
    ("qrels", "run", "message"),
    [
        (RUN, QRELS, "line 1 has 6 fields"),
        (QRELS, "\n" + RUN.replace("7.0", "7,0"), "line 4 has '7,0' for a number"),
        (QRELS, RUN + "1 Q0 a 3 2 tag", "document a of query 1 twice"),
        (QRELS + "1 0 b 1", RUN, "document b of query 1 two labels"),
        (QRELS + "1 0 z nan", RUN, "no finite label"),
        ("q1 0 a 1", RUN, "share no query"),
        (QRELS, RUN.replace(" x ", " x y "), "line 4 has 'y' for a number"),
        (QRELS, "", "no line"),
        (QRELS, "# nothing\n", "no line"),
        (QRELS.encode("utf-16"), RUN, "UTF-?8"),
    ],
)
def test_bad_files_name_their_cause(write, qrels, run, message):
    with pytest.raises(ValueError, match=message):
        evaluate_trec(write("qrels", qrels), write("run", run))


def test_only_white_space_parts_fields(tmp_path):
    (tmp_path / "run").write_text("1 Q0 a\x01b 7 0.5 tag\n")
    assert read_run(tmp_path / "run").to_dict() == {"1": {"a\x01b": 0.5}}
    (tmp_path / "run").write_text("1 Q0 a 7 0.5 tag\n" + "\0" * 99)  # as a crash leaves it
    with pytest.raises(ValueError, match="line 2 has 1 fields"):
        read_run(tmp_path / "run")
