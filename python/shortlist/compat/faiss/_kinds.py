"""faiss's index classes: which shortlist index each uses, and what its dial means."""

from enum import IntEnum
from types import SimpleNamespace

from shortlist import index
from shortlist._arrays import as_count
from shortlist.compat._dials import Effort, for_ef, for_nprobe
from shortlist.compat.faiss._base import METRIC_L2, Closed, Index
from shortlist.compat.faiss._parameters import (
    SearchParameters,
    SearchParametersHNSW,
    SearchParametersIVF,
)
from shortlist.compat.faiss._rows import RowIndex, as_metric


class ScalarQuantizer(IntEnum):
    """The quantiser types. Those of 16 bits keep float32 rows here, and the others a byte each."""

    QT_8bit = 0
    QT_4bit = 1
    QT_8bit_uniform = 2
    QT_4bit_uniform = 3
    QT_fp16 = 4
    QT_8bit_direct = 5
    QT_6bit = 6
    QT_bf16 = 7


class DirectMap(IntEnum):
    """What `set_direct_map_type` takes."""

    NoMap = 0
    Array = 1
    Hashtable = 2


def _is_small(qtype: int) -> bool:
    """QT_8bit_direct loses nothing in faiss, so it must lose nothing here."""
    return ScalarQuantizer(qtype).name not in ("QT_fp16", "QT_bf16", "QT_8bit_direct")


class IndexFlat(RowIndex):
    """Exact search, on `shortlist.ExactIndex`.

    Examples
    --------
    >>> from shortlist.compat import faiss
    >>> index = faiss.IndexFlatL2(2)
    >>> index.add([[0, 0], [3, 4]])
    >>> index.search([[0, 0]], 2)
    (array([[ 0., 25.]], dtype=float32), array([[0, 1]]))
    """

    __slots__ = ()

    def __init__(self, d: int, metric: int = METRIC_L2) -> None:
        super().__init__(index.ExactIndex(d, as_metric(metric)), (d, metric))


class IndexFlatL2(IndexFlat):
    """Exact search by squared Euclidean distance."""

    __slots__ = ()

    def __init__(self, d: int) -> None:
        RowIndex.__init__(self, index.ExactIndex(d, "l2"), (d,))


class IndexFlatIP(IndexFlat):
    """Exact search by inner product."""

    __slots__ = ()

    def __init__(self, d: int) -> None:
        RowIndex.__init__(self, index.ExactIndex(d, "ip"), (d,))


class IndexLSH(RowIndex):
    """On `shortlist.LSHIndex`. It returns squared distances, where faiss counts differing bits."""

    __slots__ = ()

    def __init__(
        self, d: int, nbits: int, rotate_data: bool = True, train_thresholds: bool = False
    ) -> None:
        super().__init__(index.LSHIndex(d, "l2"), (d, as_count(nbits, "nbits")))
        self.is_trained = not train_thresholds

    nbits = property(lambda self: self._arguments[1], doc="As given. It has no effect.")


class IndexIVF(RowIndex):
    """On `shortlist.Index`. `nprobe` trades speed for recall, and at `nlist` it is exact."""

    __slots__ = ("_nlist", "_nprobe", "cp", "parallel_mode")

    def __init__(
        self, d: int, nlist: int, metric: int, small: bool, arguments: tuple[int, ...]
    ) -> None:
        self._nlist, self._nprobe = as_count(nlist, "nlist"), 1
        rows = index.Index(d, as_metric(metric), small=small)
        super().__init__(rows, (None, d, nlist, *arguments), labelled=True)
        self.is_trained, self.parallel_mode, self.cp = False, 0, SimpleNamespace()

    nlist = property(
        lambda self: self._nlist, doc="The number of lists that `nprobe` is a share of."
    )

    @property
    def nprobe(self) -> int:
        """The effort of a search, from 1 to `nlist`."""
        return self._nprobe

    @nprobe.setter
    def nprobe(self, nprobe: int) -> None:
        self._nprobe = as_count(nprobe, "nprobe")

    def make_direct_map(self, new_maintain_direct_map: bool = True) -> None:
        """Do nothing: `reconstruct` always works."""

    def set_direct_map_type(self, type: int) -> None:
        """Do nothing: `reconstruct` always works."""

    def _effort(self, k: int, params: SearchParameters | None) -> Effort:
        if params is None or type(params) is SearchParameters:
            return for_nprobe(self._nprobe, self._nlist, self._store.count)
        if not isinstance(params, SearchParametersIVF):
            raise TypeError(f"an IVF index takes SearchParametersIVF, not {type(params).__name__}")
        return for_nprobe(as_count(params.nprobe, "nprobe"), self._nlist, self._store.count)

    def _dials(self) -> dict[str, int]:
        return {"nprobe": self._nprobe}

    def _turn(self, name: str, value: int) -> None:
        if name != "nprobe":
            super()._turn(name, value)
        self.nprobe = value


class IndexIVFFlat(IndexIVF):
    """Keeps the rows as they are. `quantizer` is not used."""

    __slots__ = ()

    def __init__(
        self, quantizer: Index | None, d: int, nlist: int, metric: int = METRIC_L2
    ) -> None:
        super().__init__(d, nlist, metric, False, (metric,))


class IndexIVFPQ(IndexIVF):
    """Keeps a byte for each value, whatever `M` and `nbits` are."""

    __slots__ = ()

    def __init__(
        self,
        quantizer: Index | None,
        d: int,
        nlist: int,
        M: int,
        nbits: int,
        metric: int = METRIC_L2,
    ) -> None:
        super().__init__(d, nlist, metric, True, (M, nbits, metric))


class IndexIVFPQFastScan(IndexIVFPQ):
    """The same as `IndexIVFPQ`."""

    __slots__ = ()


class IndexIVFScalarQuantizer(IndexIVF):
    """Keeps a byte for each value, or float32 for a `qtype` of 16 bits."""

    __slots__ = ()

    def __init__(
        self,
        quantizer: Index | None,
        d: int,
        nlist: int,
        qtype: int,
        metric: int = METRIC_L2,
        by_residual: bool = True,
    ) -> None:
        super().__init__(d, nlist, metric, _is_small(qtype), (qtype, metric))


class HNSW(Closed):
    """The settings in ``index.hnsw``. Only `efSearch` has an effect."""

    __slots__ = ("_efConstruction", "_efSearch")

    def __init__(self) -> None:
        self._efSearch, self._efConstruction = 16, 40

    @property
    def efSearch(self) -> int:
        return self._efSearch

    @efSearch.setter
    def efSearch(self, ef: int) -> None:
        self._efSearch = as_count(ef, "efSearch")

    @property
    def efConstruction(self) -> int:
        return self._efConstruction

    @efConstruction.setter
    def efConstruction(self, ef: int) -> None:
        self._efConstruction = as_count(ef, "efConstruction")


class IndexHNSW(RowIndex):
    """On `shortlist.Index`. ``hnsw.efSearch`` trades speed for recall."""

    __slots__ = ("_links", "hnsw")

    def __init__(
        self, d: int, M: int, metric: int, small: bool, arguments: tuple[int, ...]
    ) -> None:
        self._links, self.hnsw = as_count(M, "M"), HNSW()
        super().__init__(index.Index(d, as_metric(metric), small=small), (d, *arguments))
        self.is_trained = not small

    def _effort(self, k: int, params: SearchParameters | None) -> Effort:
        if params is None or type(params) is SearchParameters:
            ef = self.hnsw._efSearch
        elif isinstance(params, SearchParametersHNSW):
            ef = as_count(params.efSearch, "efSearch")
        else:
            raise TypeError(
                f"an HNSW index takes SearchParametersHNSW, not {type(params).__name__}"
            )
        return for_ef(ef, self._links, self._store.count, k, self._store.index)

    def _dials(self) -> dict[str, int]:
        return {"efSearch": self.hnsw.efSearch, "efConstruction": self.hnsw.efConstruction}

    def _turn(self, name: str, value: int) -> None:
        if name not in self._dials():
            super()._turn(name, value)
        setattr(self.hnsw, name, value)


class IndexHNSWFlat(IndexHNSW):
    """Keeps the rows as they are. A larger `M` raises the recall of each `efSearch`."""

    __slots__ = ()

    def __init__(self, d: int, M: int, metric: int = METRIC_L2) -> None:
        super().__init__(d, M, metric, False, (M, metric))


class IndexHNSWPQ(IndexHNSW):
    """Keeps a byte for each value, whatever `pq_m` and `pq_nbits` are."""

    __slots__ = ()

    def __init__(
        self, d: int, pq_m: int, M: int, pq_nbits: int = 8, metric: int = METRIC_L2
    ) -> None:
        super().__init__(d, M, metric, True, (pq_m, M, pq_nbits, metric))


class IndexHNSWSQ(IndexHNSW):
    """Keeps a byte for each value, or float32 for a `qtype` of 16 bits."""

    __slots__ = ()

    def __init__(self, d: int, qtype: int, M: int, metric: int = METRIC_L2) -> None:
        super().__init__(d, M, metric, _is_small(qtype), (qtype, M, metric))


# A saved index is known by these names.
CLASSES: dict[str, type[RowIndex]] = {
    kind.__name__: kind
    for kind in (
        *(IndexFlat, IndexFlatIP, IndexFlatL2, IndexLSH),
        *(IndexHNSWFlat, IndexHNSWPQ, IndexHNSWSQ),
        *(IndexIVFFlat, IndexIVFPQ, IndexIVFPQFastScan, IndexIVFScalarQuantizer),
    )
}
