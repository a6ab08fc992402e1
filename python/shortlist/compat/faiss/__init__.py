"""faiss's interface: ``from shortlist.compat import faiss``."""

import functools
import re
import sys
from typing import Any, NoReturn

from shortlist.compat import _common
from shortlist.compat.faiss._base import METRIC_INNER_PRODUCT, METRIC_L2, Index
from shortlist.compat.faiss._factory import (
    ParameterSpace,
    extract_index_ivf,
    index_factory,
    try_extract_index_ivf,
)
from shortlist.compat.faiss._functions import (
    downcast_index,
    get_num_gpus,
    knn,
    normalize_L2,
    omp_get_max_threads,
    omp_set_num_threads,
    swig_ptr,
    vector_to_array,
)
from shortlist.compat.faiss._id_map import IndexIDMap, IndexIDMap2
from shortlist.compat.faiss._io import (
    IO_FLAG_MMAP,
    IO_FLAG_MMAP_IFC,
    IO_FLAG_READ_ONLY,
    BufferedIOReader,
    BufferedIOWriter,
    PyCallbackIOReader,
    PyCallbackIOWriter,
    clone_index,
    deserialize_index,
    read_index,
    serialize_index,
    write_index,
)
from shortlist.compat.faiss._kinds import (
    DirectMap,
    IndexFlat,
    IndexFlatIP,
    IndexFlatL2,
    IndexHNSW,
    IndexHNSWFlat,
    IndexHNSWPQ,
    IndexHNSWSQ,
    IndexIVF,
    IndexIVFFlat,
    IndexIVFPQ,
    IndexIVFPQFastScan,
    IndexIVFScalarQuantizer,
    IndexLSH,
    ScalarQuantizer,
)
from shortlist.compat.faiss._parameters import (
    IDSelector,
    IDSelectorAll,
    IDSelectorAnd,
    IDSelectorArray,
    IDSelectorBatch,
    IDSelectorBitmap,
    IDSelectorNot,
    IDSelectorOr,
    IDSelectorRange,
    IDSelectorXOr,
    SearchParameters,
    SearchParametersHNSW,
    SearchParametersIVF,
)

__all__ = [
    "IO_FLAG_MMAP",
    "IO_FLAG_MMAP_IFC",
    "IO_FLAG_READ_ONLY",
    "METRIC_INNER_PRODUCT",
    "METRIC_L2",
    "BufferedIOReader",
    "BufferedIOWriter",
    "DirectMap",
    "IDSelector",
    "IDSelectorAll",
    "IDSelectorAnd",
    "IDSelectorArray",
    "IDSelectorBatch",
    "IDSelectorBitmap",
    "IDSelectorNot",
    "IDSelectorOr",
    "IDSelectorRange",
    "IDSelectorXOr",
    "Index",
    "IndexFlat",
    "IndexFlatIP",
    "IndexFlatL2",
    "IndexHNSW",
    "IndexHNSWFlat",
    "IndexHNSWPQ",
    "IndexHNSWSQ",
    "IndexIDMap",
    "IndexIDMap2",
    "IndexIVF",
    "IndexIVFFlat",
    "IndexIVFPQ",
    "IndexIVFPQFastScan",
    "IndexIVFScalarQuantizer",
    "IndexLSH",
    "ParameterSpace",
    "PyCallbackIOReader",
    "PyCallbackIOWriter",
    "ScalarQuantizer",
    "SearchParameters",
    "SearchParametersHNSW",
    "SearchParametersIVF",
    "clone_index",
    "deserialize_index",
    "downcast_index",
    "extract_index_ivf",
    "get_num_gpus",
    "index_factory",
    "knn",
    "normalize_L2",
    "omp_get_max_threads",
    "omp_set_num_threads",
    "read_index",
    "serialize_index",
    "swig_ptr",
    "try_extract_index_ivf",
    "vector_to_array",
    "write_index",
]

__version__ = "1.16.1"  # of the interface that this follows

# faiss's other kinds of index. Clients import them up front, or name them in isinstance, and seldom
# use them. So they exist, and raise when called. GPU names are absent, as they are from faiss-cpu.
_OTHER_KINDS = re.compile(
    r"Index(Binary\w*|PQ\w*|PreTransform|Refine\w*|Replicas|ScalarQuantizer|Shards)|Kmeans"
    r"|index_binary_factory|(read|write|serialize|deserialize)_index_binary"
)


@functools.cache
def _refusing(name: str) -> type:
    def refuse(*arguments: Any, **options: Any) -> NoReturn:
        raise _common.unsupported(f"faiss.{name}")

    return type(name, (), {"__new__": refuse})


def __getattr__(name: str) -> Any:
    if name == "swigfaiss":  # faiss's build without AVX2, which LangChain asks for by name
        return sys.modules[__name__]
    if _OTHER_KINDS.fullmatch(name):
        return _refusing(name)
    _common.refuse_attribute("faiss", name)
