import h5py
import numpy as np
import pandas as pd
import pytest

from shortlist.io import _vector_tables, iter_vectors, read_vectors, tables

VECTORS = np.random.default_rng(0).integers(0, 127, (10, 5)).astype(np.float32)
FRAME = pd.DataFrame(VECTORS)


def records(dtype):
    return lambda path: path.write_bytes(
        b"".join(np.int32(5).tobytes() + row.astype(dtype).tobytes() for row in VECTORS)
    )


def matrix(dtype):
    return lambda path: path.write_bytes(
        np.uint32(VECTORS.shape).tobytes() + VECTORS.astype(dtype).tobytes()
    )


def hdf5(path):
    with h5py.File(path, "w") as file:
        file["train"], file["test"] = VECTORS, VECTORS[:2]


def with_ids(**columns):
    return pd.DataFrame({"id": range(10), "title": list("abcdefghij"), **columns})


BINARY = {
    "v.npy": lambda path: np.save(path, VECTORS),
    "fortran.npy": lambda path: np.save(path, np.asfortranarray(VECTORS)),
    "v.npz": lambda path: np.savez_compressed(path, anything=VECTORS),
    "v.fvecs": records("f4"),
    "v.ivecs": records("i4"),
    "v.bvecs": records("u1"),
    "V.FBIN": matrix("f4"),
    "v.u8bin": matrix("u1"),
    "v.hdf5": hdf5,
    "lists.parquet": lambda path: with_ids(embedding=list(VECTORS)).to_parquet(path),
    "wide.parquet": lambda path: FRAME.add_prefix("d").assign(year=2020).to_parquet(path),
    "v.csv.gz": lambda path: FRAME.to_csv(path),
}
TEXT = {
    "bare.csv": lambda path: np.savetxt(path, VECTORS, delimiter=","),
    "bare.txt": lambda path: np.savetxt(path, VECTORS),
    "numbered.tsv": lambda path: FRAME.to_csv(path, sep="\t", index=False),
    "shuffled.csv": lambda path: FRAME[[3, 0, 4, 1, 2]].add_prefix("d").to_csv(path),
    "german.csv": lambda path: FRAME.to_csv(path, sep=";", decimal=",", header=False, index=False),
    "named.csv": lambda path: with_ids(**dict(zip("vwxyz", VECTORS.T, strict=True))).to_csv(path),
    "lists.csv": lambda path: with_ids(embedding=VECTORS.tolist()).to_csv(path),
    "arrays.csv": lambda path: with_ids(embedding=list(VECTORS)).to_csv(path),
}


@pytest.fixture(autouse=True, params=["numpy", "arrow", "arrow in blocks"])
def each_reader_of_text(request, monkeypatch):
    if request.param != "numpy":
        monkeypatch.setattr(_vector_tables, "_suits_numpy", lambda *_: False)
    if request.param == "arrow in blocks":
        monkeypatch.setattr(_vector_tables, "_BYTES_AT_ONCE", 0)


@pytest.mark.parametrize("name", BINARY | TEXT)
def test_each_format_whole_and_in_blocks(tmp_path, name):
    (BINARY | TEXT)[name](tmp_path / name)
    whole = read_vectors(tmp_path / name)
    assert np.array_equal(whole, VECTORS)
    assert whole.flags.writeable
    blocks = list(iter_vectors(str(tmp_path / name), block_rows=4))
    assert [len(block) for block in blocks] == [4, 4, 2]
    assert np.array_equal(np.concatenate(blocks), VECTORS)


@pytest.mark.parametrize("name", BINARY)
def test_a_file_cut_short_is_refused(tmp_path, name):
    path = tmp_path / name
    BINARY[name](path)
    content = path.read_bytes()
    for length in (0, 3, len(content) // 2 + 1, len(content) - 1):
        path.write_bytes(content[:length])
        with pytest.raises(ValueError, match=f"cannot read .*{name}"):
            read_vectors(path)


def test_a_missing_file_is_reported_as_missing(tmp_path):
    for name in BINARY:
        with pytest.raises(FileNotFoundError):
            read_vectors(tmp_path / name)


@pytest.mark.parametrize("mode", ["r", "a"])
def test_an_hdf5_file_that_the_caller_has_open(tmp_path, mode):
    hdf5(tmp_path / "v.h5")
    with h5py.File(tmp_path / "v.h5", mode) as file:
        assert np.array_equal(read_vectors(tmp_path / "v.h5"), file["train"])


def test_keys_and_columns_choose_what_is_read(tmp_path):
    hdf5(tmp_path / "v.h5")
    assert np.array_equal(read_vectors(tmp_path / "v.h5", key="test"), VECTORS[:2])
    with pytest.raises(ValueError, match=r"one of its arrays \(test, train\), not 'tests'"):
        read_vectors(tmp_path / "v.h5", key="tests")
    with pytest.raises(ValueError, match="columns applies to tables"):
        read_vectors(tmp_path / "v.h5", columns=[0])

    FRAME.to_csv(tmp_path / "v.csv", header=False)
    with pytest.raises(ValueError, match=r"column 0 .* counts up, as ids would"):
        read_vectors(tmp_path / "v.csv")
    assert np.array_equal(read_vectors(tmp_path / "v.csv", columns=range(1, 6)), VECTORS)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("v.fbin", np.uint32([2**31, 2**31]).tobytes(), "header promises 2,147,483,648 x"),
        ("v.ivecs", np.int32([2, 7, 7, 1, 7, 7]).tobytes(), "row 1 has 1 values"),
        ("v.fvecs", np.int32([-1, 0]).tobytes(), "not whole rows of -1"),
        ("v.csv", b"1,2\n3,x\n5,6\n", "column '1' of data row 2 has 'x'"),
        ("v.csv", b'id,e\n1,"[1, 2]"\n2,[3]\n', "data row 2 has '.3.', not 2 numbers long"),
        ("v.csv", b"name,x,y\na,1,2\nb,3,4\nTotal,4,6\n", "last row, 'Total', seems to sum up"),
        ("v.csv", b"id,x,y\n5,1,2\n7,3,4\nTotal,4,6\n\n", "last row, 'Total', seems to sum up"),
        ("v.csv", b"name\nann\n", "no columns of numbers"),
        ("v.bin", b"", "cannot tell the format"),
    ],
)
def test_bad_content_is_named(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=message):
        read_vectors(tmp_path / name)


@pytest.mark.parametrize("late", [",,\n", '"a\n\nb",-1, -2 \n', "\n"])
def test_an_untidy_row_late_in_a_file_loses_and_repeats_nothing(tmp_path, monkeypatch, late):
    monkeypatch.setattr(_vector_tables, "_VALUES_PER_BLOCK", 100)
    monkeypatch.setattr(tables, "_BLOCK_BYTES", 512)
    rows, path = [[at, at / 2] for at in range(400)], tmp_path / "v.csv"
    lines = [f"#é{x},{x},{y}\n" for x, y in rows]
    path.write_text("".join(["name,x,y\n", *lines[:300], late, *lines[300:]]), "utf-8")
    rows[300:300] = [[-1, -2]] if "a" in late else []
    assert read_vectors(path).tolist() == rows
    assert np.concatenate(list(iter_vectors(path, block_rows=7))).tolist() == rows

    path.write_text("".join(["name,x,y\n", *lines, "z,1,234.5,2\n"]), "utf-8")
    with pytest.raises(ValueError, match="Expected 3 columns, got 4"):
        read_vectors(path)


@pytest.mark.parametrize("rows", [0, 10])
@pytest.mark.parametrize("names", ["abcde", ["a", "a.b", "c", "d", "e"]])
def test_chosen_columns_of_parquet_come_in_the_order_given(tmp_path, names, rows):
    FRAME[:rows].set_axis(list(names), axis=1).to_parquet(tmp_path / "v.parquet")
    found = read_vectors(tmp_path / "v.parquet", columns=["e", "a", 3, "e"])
    assert np.array_equal(found, VECTORS[:rows, [4, 0, 3, 4]])


def test_pickled_objects_are_never_loaded(tmp_path):
    np.save(tmp_path / "v.npy", VECTORS.astype(object))
    with pytest.raises(ValueError, match="not a matrix of numbers"):
        read_vectors(tmp_path / "v.npy")


def test_published_files(shared_data):
    folder = shared_data / "vector-files"
    for name in ("siftmicro_base.fvecs", "siftsmall_query.fvecs", "siftsmall_learn_256pts.fbin"):
        lengths = np.linalg.norm(read_vectors(folder / name), axis=1)
        assert np.allclose(lengths, 512, rtol=0.02)  # as SIFT descriptors are scaled
    assert read_vectors(folder / "siftsmall_groundtruth.ivecs").shape == (100, 100)
    assert read_vectors(folder / "sift-dataset-5k.tsv.xz", columns=range(128)).shape == (5000, 128)
    with pytest.raises(ValueError, match="column 128"):
        read_vectors(folder / "sift-dataset-5k.tsv.xz")
