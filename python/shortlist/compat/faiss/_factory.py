"""faiss's strings: those that describe an index, and those that set its parameters."""

import re

from shortlist.compat import _common
from shortlist.compat.faiss import _kinds
from shortlist.compat.faiss._base import METRIC_L2, Index
from shortlist.compat.faiss._id_map import ID_MAPS, IndexIDMap
from shortlist.compat.faiss._rows import RowIndex

_SCALAR_TYPES = {
    "4": _kinds.ScalarQuantizer.QT_4bit,
    "6": _kinds.ScalarQuantizer.QT_6bit,
    "8": _kinds.ScalarQuantizer.QT_8bit,
    "8_direct": _kinds.ScalarQuantizer.QT_8bit_direct,
    "fp16": _kinds.ScalarQuantizer.QT_fp16,
    "bf16": _kinds.ScalarQuantizer.QT_bf16,
}
_LEARNED = re.compile(
    rf"""(OPQ\d+(_\d+)?,)?  # a rotation that serves only the product quantiser
    (IVF(?P<nlist>\d+)(_HNSW\d*)?(?=,) | HNSW(?P<links>\d*))
    ([,_](Flat | SQ(?P<sq>{"|".join(_SCALAR_TYPES)}) | PQ(?P<pq>\d+)(x\d+)?(np|fsr?(_\d+)?)?))?
    (?P<refined>,RFlat | ,Refine\(Flat\))?""",
    re.VERBOSE,
)


def index_factory(d: int, description: str, metric: int = METRIC_L2) -> Index:
    """Make an index from a string such as ``"IDMap,Flat"``, ``"IVF1024,PQ16"`` or ``"HNSW32"``."""
    parts = description.replace(" ", "").split(",")
    for end in (0, -1):
        if len(parts) > 1 and f"Index{parts[end]}" in ID_MAPS:
            wrap = ID_MAPS[f"Index{parts.pop(end)}"]
            return wrap(index_factory(d, ",".join(parts), metric))
    text = ",".join(parts)
    if text == "Flat":
        return _kinds.IndexFlat(d, metric)
    if (found := re.fullmatch(r"LSH(\d*)r?(t?)", text)) and metric == METRIC_L2:
        return _kinds.IndexLSH(d, int(found[1] or d), train_thresholds=bool(found[2]))
    if not (found := _LEARNED.fullmatch(text)):
        raise _common.unsupported(
            f"the factory string {description!r}",
            "use Flat, LSH (under L2), or IVF or HNSW with Flat, SQ or PQ; each may follow IDMap",
        )
    sq, pq = (None, None) if found["refined"] else found.group("sq", "pq")
    if found["nlist"]:
        nlist = int(found["nlist"])
        if sq:
            return _kinds.IndexIVFScalarQuantizer(None, d, nlist, _SCALAR_TYPES[sq], metric)
        if pq:
            return _kinds.IndexIVFPQ(None, d, nlist, int(pq), 8, metric)
        return _kinds.IndexIVFFlat(None, d, nlist, metric)
    links = int(found["links"] or 32)
    if sq:
        return _kinds.IndexHNSWSQ(d, _SCALAR_TYPES[sq], links, metric)
    if pq:
        return _kinds.IndexHNSWPQ(d, int(pq), links, 8, metric)
    return _kinds.IndexHNSWFlat(d, links, metric)


def _holder(index: Index) -> RowIndex:
    holder = index.index if isinstance(index, IndexIDMap) else index
    if not isinstance(holder, RowIndex):
        raise TypeError(f"expected an index of shortlist.compat.faiss, not {type(index)}")
    return holder


def try_extract_index_ivf(index: Index) -> _kinds.IndexIVF | None:
    """Return the IVF index that `index` is or wraps, or None."""
    holder = _holder(index)
    return holder if isinstance(holder, _kinds.IndexIVF) else None


def extract_index_ivf(index: Index) -> _kinds.IndexIVF:
    """Return the IVF index that `index` is, or wraps."""
    if (found := try_extract_index_ivf(index)) is None:
        raise RuntimeError(f"{type(index).__name__} holds no IVF index")
    return found


class ParameterSpace:
    """Sets ``nprobe``, ``efSearch`` or ``efConstruction``, through an `IndexIDMap` too."""

    def initialize(self, index: Index) -> None:
        """Check that `index` is one of this module's."""
        _holder(index)

    def set_index_parameter(self, index: Index, name: str, val: float) -> None:
        """Set one parameter of `index`."""
        _holder(index)._turn(name, int(val))

    def set_index_parameters(self, index: Index, description: str) -> None:
        """Take a string such as ``"nprobe=16"``."""
        for setting in description.replace(",", " ").split():
            name, _, value = setting.partition("=")
            self.set_index_parameter(index, name, float(value))
