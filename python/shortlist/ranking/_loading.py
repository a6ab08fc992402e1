"""Opening a saved ranker of either class."""

from shortlist import _files
from shortlist.ranking._lambdamart import LambdaMART
from shortlist.ranking._linear import LinearRanker
from shortlist.ranking._ranker import Ranker

_CLASSES: dict[str, type[Ranker]] = {kind._KIND: kind for kind in (LambdaMART, LinearRanker)}


def load(file: _files.File) -> Ranker:
    """Open the ranker that its ``save`` wrote to a path or a binary file object."""
    stored = _files.read(file, _CLASSES)
    return _CLASSES[stored.kind]._from_stored(stored)
