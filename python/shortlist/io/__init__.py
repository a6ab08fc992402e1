"""Readers of the files that vectors and tables come in.

Parsing is left to NumPy, PyArrow and h5py. What is wrong with a file's content is a ValueError
that names the file and the place. Tables and HDF5 need the ``io`` extra.
"""

from shortlist.io._table import Table
from shortlist.io.svmlight import RankingData, read_svmlight
from shortlist.io.tables import iter_table, read_table
from shortlist.io.trec import TrecLists, read_qrels, read_run
from shortlist.io.vectors import iter_vectors, read_vectors

__all__ = [
    "RankingData",
    "Table",
    "TrecLists",
    "iter_table",
    "iter_vectors",
    "read_qrels",
    "read_run",
    "read_svmlight",
    "read_table",
    "read_vectors",
]
