import csv
import io
import json
from contextlib import redirect_stdout

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from shortlist.cli import _output

ROWS = st.lists(
    st.tuples(
        st.text(st.characters(codec="utf-8", exclude_characters="\0")),
        st.integers(-(2**63), 2**63 - 1),
        st.floats(width=32, allow_nan=False, allow_infinity=False),
    ),
    min_size=1,
)


def printed(rows, form):
    texts, integers, floats = zip(*rows, strict=True)
    columns = {"t": np.array(texts, object), "i": np.int64(integers), "f": np.float32(floats)}
    with redirect_stdout(io.StringIO(newline="")) as out:
        _output.print_columns(columns, form)
    return out.getvalue()


@given(ROWS)
def test_what_is_printed_reads_back(rows):
    lines = map(json.loads, printed(rows, "jsonl").splitlines())
    assert [(line["t"], line["i"], float(np.float32(line["f"]))) for line in lines] == rows
    header, *lines = csv.reader(io.StringIO(printed(rows, "csv"), newline=""))
    assert header == ["t", "i", "f"]
    for (text, integer, real), line in zip(rows, lines, strict=True):
        assert line[0] == ("'" if text[:1] in [*"=+-@\t\r"] else "") + text
        assert (int(line[1]), np.float32(line[2])) == (integer, real)


@given(ROWS)
def test_a_table_is_aligned_and_rounded(rows):
    lines = printed(rows, "table").splitlines()
    assert len(set(map(len, lines))) == 1
    assert [line.split()[-2:] for line in lines[1:]] == [[str(i), f"{f:.4f}"] for _, i, f in rows]


def test_floats_have_their_shortest_digits_and_json_has_no_infinity(monkeypatch):
    monkeypatch.setattr(_output, "_BLOCK_ROWS", 2)
    rows = [("a", 0, real) for real in (0.1, 2, 1e-7, 3e20, np.inf)]
    cells = [line.split(",")[2] for line in printed(rows, "csv").splitlines()]
    assert cells == ["f", "0.1", "2.0", "1e-07", "3e+20", "inf"]
    assert json.loads(printed(rows, "jsonl").splitlines()[-1])["f"] is None
