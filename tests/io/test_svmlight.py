import lzma

import pytest

from shortlist.io import read_svmlight

CLEAN = "2 qid:7 1:0.5 3:1\n0 qid:7 2:4\n1 qid:3 1:-1e2\n"
PLAIN = CLEAN.replace(" qid:7", "").replace(" qid:3", "")
FEATURES = [[0.5, 0, 1], [0, 4, 0], [-100, 0, 0]]


@pytest.mark.parametrize(
    ("text", "qid"),
    [
        (CLEAN, [7, 7, 3]),
        ("\ufeff# a title\n\n" + CLEAN.replace("\n", " #é qid:9\r\n"), [7, 7, 3]),
        (CLEAN.replace(" ", "\t").replace("qid", "QID").rstrip(), [7, 7, 3]),
        (CLEAN.replace("qid:3", "qid:007"), ["7", "7", "007"]),
    ],
)
def test_files_as_people_save_them(tmp_path, text, qid):
    (tmp_path / "rows").write_bytes(text.encode())
    data = read_svmlight(tmp_path / "rows")
    assert (data.X.toarray().tolist(), data.y.tolist(), data.qid.tolist()) == (
        FEATURES,
        [2, 0, 1],
        qid,
    )


def test_sizes_come_from_a_query_file(tmp_path):
    path = tmp_path / "rank.train.xz"
    path.write_bytes(lzma.compress(PLAIN.encode()))
    with pytest.raises(ValueError, match=r"there is no .*rank\.train\.query"):
        read_svmlight(path)
    (tmp_path / "rank.train.query").write_text("2\n1\n")
    data = read_svmlight(path, n_features=5)
    assert (data.X.shape, data.qid.tolist()) == ((3, 5), [0, 0, 1])
    (tmp_path / "sizes").write_text("2\n2\n")
    with pytest.raises(ValueError, match=r"sizes: .*add up to 4, but there are 3 rows"):
        read_svmlight(path, query_file=tmp_path / "sizes")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "1 1:2", "line 4 has no qid"),
        (CLEAN.replace("2:4", "2:4,5"), "line 2 is not"),
        (CLEAN.replace("2:4", "0:4"), "line 2.*zero_based"),
        (CLEAN.replace("2:4", "2:4 1:1"), "line 2.*rising"),
        (CLEAN.replace("2:4", "9:4"), "9 features, not 3"),
        ("\n", "no rows"),
    ],
)
def test_bad_files_name_their_cause(tmp_path, text, message):
    (tmp_path / "rows").write_text(text)
    with pytest.raises(ValueError, match=message):
        read_svmlight(tmp_path / "rows", n_features=3)


def test_several_files_are_joined_and_their_queries_kept_apart(tmp_path):
    a, b, c = (tmp_path / name for name in "abc")
    a.write_text(CLEAN)
    b.write_text("1 qid:x 4:1\n")
    X, y, qid = read_svmlight([a, b])
    assert (X.shape, y.tolist(), qid.tolist()) == ((4, 4), [2, 0, 1, 1], ["7", "7", "3", "x"])
    with pytest.raises(ValueError, match=r"query 7 is in both .*a and .*a"):
        read_svmlight([a, b, a])
    c.write_text(PLAIN)
    (tmp_path / "c.query").write_text("2\n1\n")
    assert read_svmlight([c, c]).qid.tolist() == [0, 0, 1, 2, 2, 3]


def test_real_files(shared_data):
    letor = read_svmlight(shared_data / "mslr-5k" / "msn1.fold1.test.5k.txt.xz")
    assert (letor.X.shape, len(set(letor.qid))) == ((5000, 136), 43)
    sized = read_svmlight(shared_data / "lightgbm-lambdarank" / "rank.test.xz")
    assert (len(sized.y), len(set(sized.qid))) == (768, 50)
