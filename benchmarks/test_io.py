"""Each reader, from a file's name to NumPy arrays."""

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest
from file_cases import DIMS, ratings, vectors, write_svmlight, write_trec
from sklearn.datasets import load_svmlight_file

import shortlist as sl

narrow_and_wide = pytest.mark.parametrize("dim", [3, 1536])


def matrix_of(table):
    """In float64, as `read_vectors` gives a table's separate columns."""
    return np.stack([column.to_numpy() for column in table.columns], axis=1, dtype=np.float64)


@narrow_and_wide
@pytest.mark.parametrize("form", ["npy", "fortran.npy", "npz", "fvecs", "fbin", "h5"])
def test_read_array(versus, size, tmp_path, form, dim):
    rows, path = vectors(size(5000, 500_000), dim), tmp_path / f"rows.{form}"

    def from_hdf5():
        with h5py.File(path) as file:
            return file["train"][:]

    def from_records():
        values = np.fromfile(path, np.int32)
        return values.reshape(-1, values[0] + 1)[:, 1:].copy().view(np.float32)

    def from_matrix():
        return np.fromfile(path, np.float32, offset=8).reshape(np.fromfile(path, np.uint32, 2))

    if form == "h5":
        with h5py.File(path, "w") as file:
            file["train"] = rows
        rival = {"h5py": from_hdf5}
    elif form == "fvecs":
        np.insert(rows.view(np.int32), 0, dim, axis=1).tofile(path)
        rival = {"numpy": from_records}
    elif form == "fbin":
        path.write_bytes(np.uint32(rows.shape).tobytes() + rows.tobytes())
        rival = {"numpy": from_matrix}
    elif form == "npz":
        np.savez(path, train=rows)
        rival = {"numpy": lambda: np.load(path)["train"]}
    else:
        np.save(path, rows if form == "npy" else np.asfortranarray(rows, np.float64))
        rival = {"numpy": lambda: np.ascontiguousarray(np.load(path))}
    versus(lambda: sl.io.read_vectors(path), **rival)


@pytest.mark.parametrize("dim", DIMS)
def test_read_csv_vectors(versus, size, tmp_path, dim):
    rows, path = vectors(size(5000, 200_000), dim), tmp_path / "rows.csv"
    pa.csv.write_csv(pa.table(list(rows.T), [f"d{at}" for at in range(dim)]), path)
    versus(
        lambda: sl.io.read_vectors(path),
        numpy=lambda: np.loadtxt(path, delimiter=",", skiprows=1),
        pyarrow=lambda: matrix_of(pa.csv.read_csv(path)),
    )


@narrow_and_wide
@pytest.mark.parametrize("form", ["lists", "columns"])
def test_read_parquet_vectors(versus, size, tmp_path, form, dim):
    rows, path = vectors(size(5000, 200_000), dim), tmp_path / "rows.parquet"
    if form == "lists":
        table = pa.table({"embedding": pa.FixedSizeListArray.from_arrays(rows.ravel(), dim)})
    else:
        table = pa.table(list(rows.T), [f"d{at}" for at in range(dim)])
    pa.parquet.write_table(table, path)

    def with_pyarrow():
        table = pa.parquet.ParquetFile(path).read()
        if form == "columns":
            return matrix_of(table)
        return table[0].combine_chunks().flatten().to_numpy().reshape(-1, dim).copy()

    versus(lambda: sl.io.read_vectors(path), pyarrow=with_pyarrow)


@pytest.mark.parametrize("form", ["csv", "dates.csv", "parquet"])
def test_read_table(versus, size, tmp_path, form):
    log, path = ratings(size(100, 50_000)), tmp_path / f"log.{form}"
    if form == "dates.csv":
        log["timestamp"] = pd.to_datetime(log["timestamp"], unit="s")
    (log.to_parquet if form == "parquet" else log.to_csv)(path, index=False)

    def ours():
        table = sl.io.read_table(path)
        return table.ids(0), table.ids(1), table.numbers(2), table.times(3)

    def with_pyarrow():
        table = pa.parquet.ParquetFile(path).read() if form == "parquet" else pa.csv.read_csv(path)
        return [column.to_numpy() for column in table.columns]

    def with_pandas():
        dates = {"parse_dates": ["timestamp"]} if form == "dates.csv" else {}
        frame = pd.read_parquet(path) if form == "parquet" else pd.read_csv(path, **dates)
        return [column.to_numpy() for _, column in frame.items()]

    versus(ours, pyarrow=with_pyarrow, pandas=with_pandas)


@pytest.mark.parametrize("features", [3, 136])
def test_read_svmlight(versus, size, tmp_path, features):
    path = write_svmlight(tmp_path / "train", size(3000, 60_000) // (features + 3), features)
    versus(
        lambda: sl.io.read_svmlight(path), sklearn=lambda: load_svmlight_file(path, query_id=True)
    )


@pytest.mark.parametrize("form", ["qrels", "run"])
def test_read_trec(versus, size, tmp_path, form):
    import pytrec_eval

    write_trec(tmp_path, size(100, 30_000))
    ours, theirs = {
        "qrels": (sl.io.read_qrels, pytrec_eval.parse_qrel),
        "run": (sl.io.read_run, pytrec_eval.parse_run),
    }[form]

    def with_pytrec_eval():
        with open(tmp_path / form) as lines:
            return theirs(lines)

    versus(
        lambda: ours(tmp_path / form),
        pytrec_eval=with_pytrec_eval,
        pandas=lambda: pd.read_csv(tmp_path / form, sep=r"\s+", header=None),
    )
