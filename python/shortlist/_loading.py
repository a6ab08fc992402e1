"""`load`, which opens every kind of file.

A file names its kind, never a module. The tables here choose the loader, whose package is imported
only then, and which is handed the file once it has been read and verified.
"""

import importlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from shortlist import _files

# Kinds that are the name of a class in this module.
_CLASSES = {
    "Collection": "collection",
    "LambdaMART": "ranking",
    "LinearRanker": "ranking",
    "MinHashIndex": "minhash",
}
# Packages whose kinds are "package.PublicClass".
_FAMILIES = ("feedback", "nn", "recommend")


def load(file: _files.File, *, mmap: bool = False, **functions: Any) -> Any:
    """Open whatever `save` wrote: an index, a collection, a model or a pipeline.

    Nothing is unpickled, and no code is run from the file.

    Parameters
    ----------
    file : path or binary file object
    mmap : bool
        Map the file instead of reading it, so that processes share an index's pages. Changing
        what is returned never touches the file.
    **functions
        The functions that a pipeline was made with, again: `ranker`, `features` or `encode`.

    Raises
    ------
    FileFormatError
        If the file is damaged, or shortlist did not write it.

    Examples
    --------
    >>> sl.recommend.Popularity().fit(["ann", "bo"], ["fig", "fig"]).save("model.shortlist")
    >>> sl.load("model.shortlist").recommend("cy", k=1).ids.tolist()
    ['fig']
    """
    try:
        stored = _files.read(file, None, mmap=mmap)
    except IsADirectoryError as error:
        advice = "Is a folder: open shards with shortlist.sharding.ShardedIndex(client, folder)"
        raise IsADirectoryError(error.errno, advice, error.filename) from None
    loader = _loader(stored.kind)
    if loader is None:
        advice = "upgrade shortlist"
        if stored.kind == "ShardedIndex":
            advice = "open its folder with shortlist.sharding.ShardedIndex(client, folder)"
        raise _files.FileFormatError(f"{_files.name_of(file)} holds {stored.kind}: {advice}")
    if functions and stored.kind.partition(".")[0] not in ("recommend", "nn"):
        raise TypeError(f"{stored.kind} is loaded with no {next(iter(functions))}=")
    for kind in _nested_kinds(stored.settings):
        _loader(kind)  # a pipeline finds its retriever's class among those that have been imported
    return loader(stored, **functions)


def _module(name: str) -> Any:
    return importlib.import_module(f"shortlist.{name}")


def _loader(kind: str) -> Callable[..., Any] | None:
    family, _, name = kind.partition(".")
    if kind in ("Index", "LSHIndex", "ExactIndex"):
        return _module("index").load
    if kind in _CLASSES:
        return getattr(_module(_CLASSES[kind]), kind).load
    if family in _FAMILIES and name in _module(family).__all__:
        return getattr(getattr(_module(family), name), "load", None)
    if kind == "faiss.Index":
        return _module("compat.faiss").read_index
    if kind in ("hnswlib.Index", "hnswlib.BFIndex"):
        return partial(_load_hnswlib, getattr(_module("compat.hnswlib"), name))
    return _load_annoy if kind == "annoy.AnnoyIndex" else None


def _nested_kinds(settings: dict[str, Any]) -> Iterator[str]:
    for value in settings.values():
        if isinstance(value, dict):
            if isinstance(value.get("kind"), str):
                yield value["kind"]
            yield from _nested_kinds(value)


# hnswlib's and annoy's interfaces load into an index that has been made to fit the file.


def _load_hnswlib(kind: Any, stored: _files.Stored) -> Any:
    with _files.interpreting():
        inner = stored.settings["index"]["settings"]
        index = kind(inner["metric"], inner["dim"])
    index.load_index(stored)
    return index


def _load_annoy(stored: _files.Stored) -> Any:
    annoy = _module("compat.annoy")
    with _files.interpreting():
        inner = stored.settings["index"]["settings"]
        metrics = {ours: theirs for theirs, ours in annoy._METRICS.items()}
        index = annoy.AnnoyIndex(inner["dim"], metrics[inner["metric"]])
    index.load(stored)
    return index
