"""Drop-in interfaces: `faiss`, `hnswlib`, `annoy`, `sklearn` and `ann_benchmarks`.

Each adapter translates ids, distances and search effort, and leaves the search to
`shortlist.index`. Names and signatures are the originals', down to their letter case. Options that
only shape the original's data structure are accepted, since results do not need them; whatever
else has no counterpart raises `UnsupportedError`. docs/migrating.md lists the differences.
"""

import importlib
import sys
from typing import Any

from shortlist._arrays import require_choice
from shortlist.compat._common import UnsupportedError
from shortlist.compat._convert import from_annoy, from_faiss, from_hnswlib

__all__ = ["UnsupportedError", "from_annoy", "from_faiss", "from_hnswlib", "install"]

_LIBRARIES = ("faiss", "hnswlib", "annoy")


def install(name: str) -> None:
    """Make ``import name`` give our adapter, in this process. The original need not be installed.

    Parameters
    ----------
    name : {"faiss", "hnswlib", "annoy"}

    Raises
    ------
    RuntimeError
        If the original is imported already, since whatever imported it would go on using it.
    """
    require_choice(name, "name", _LIBRARIES)
    adapter = importlib.import_module(f"{__name__}.{name}")
    if sys.modules.get(name) not in (None, adapter):
        raise RuntimeError(
            f"the real {name} is imported already: call shortlist.compat.install({name!r}) "
            f"before anything imports {name}"
        )
    sys.modules[name] = adapter


def __getattr__(name: str) -> Any:
    if name in (*_LIBRARIES, "ann_benchmarks", "sklearn"):
        return importlib.import_module(f"{__name__}.{name}")
    if name in ("KNeighborsTransformer", "NearestNeighbors"):
        return getattr(importlib.import_module(f"{__name__}.sklearn"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
