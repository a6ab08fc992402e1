"""MinHash: the Jaccard similarity of sets and texts, and an index that finds near-duplicates.

`MinHasher` turns each item into a signature, and `MinHashIndex` keeps signatures in buckets, one
for each band of consecutive values. Both are thin: reading the items, hashing and searching are
native. docs/minhash.md has the theory and the figures.
"""

from shortlist.minhash._hasher import MinHasher, jaccard
from shortlist.minhash._index import Matches, MinHashIndex

__all__ = ["Matches", "MinHashIndex", "MinHasher", "jaccard"]
