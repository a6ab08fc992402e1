"""Readers of the files that vectors and tables come in.

Parsing is left to NumPy, PyArrow and h5py. What is wrong with a file's content is a ValueError
that names the file and the place. Tables and HDF5 need the ``io`` extra.
"""

from shortlist.io.tables import Table, iter_table, read_table
from shortlist.io.vectors import iter_vectors, read_vectors

__all__ = [
    "Table",
    "iter_table",
    "iter_vectors",
    "read_table",
    "read_vectors",
]
