"""MinHash beside rensa, on generated text with Zipf's word frequencies.

datasketch is tens of times slower than either; compare_minhash.py times it.
"""

import io
import pickle
from functools import cache

import numpy as np
import pytest
from rensa import RMinHash, RMinHashLSH
from scipy import sparse

import shortlist as sl

SIZE, THRESHOLD, BANDS = 128, 0.8, 16


@cache
def make_sets(count, words=12, copies=0.1):
    """Lengths are skewed about `words`. The last `copies` repeat the first ten, plus a word."""
    random = np.random.default_rng(0)
    lengths = random.geometric(1 / words, count - int(count * copies)) + 2
    ranks = np.split(random.zipf(1.1, lengths.sum()) % 100_000, lengths.cumsum()[:-1])
    sets = [[f"w{rank}" for rank in row.tolist()] for row in ranks]
    return sets + [[*sets[at % 10], f"x{at % 1000}"] for at in range(count - len(sets))]


def rensa_sign(sets):
    return RMinHash.digest_matrix_from_token_sets(sets, SIZE, 0)


def new_index():
    return sl.MinHashIndex(THRESHOLD, size=SIZE, bands=BANDS)


def new_peer():
    return RMinHashLSH(THRESHOLD, SIZE, BANDS)


@pytest.mark.parametrize("form", ["lists", "long lists", "sets", "chars", "words", "sparse"])
def test_sign(versus, size, form):
    """rensa has no shingling, and gets its shingles for nothing."""
    count, hasher = size(10, 3000), sl.MinHasher(SIZE, unit="words" if form == "words" else "chars")
    ours = theirs = make_sets(count // 10, 200) if form == "long lists" else make_sets(count)
    if form == "sets":
        ours = theirs = list(map(set, ours))
    elif form in ("chars", "words"):
        ours = list(map(" ".join, ours))
    if form == "chars":
        theirs = [[text[at : at + 5] for at in range(len(text) - 4)] for text in ours]
    if form == "sparse":
        ours = sparse.random_array((count, 10**6), density=2e-5, format="csr", rng=0)
        flat = ours.indices.astype(np.uint64), ours.indptr.astype(np.uint64)
        rival = lambda: RMinHash.digest_matrix_from_flat_token_hashes(*flat, SIZE, 0)  # noqa: E731
    else:
        rival = lambda: rensa_sign(theirs)  # noqa: E731
    versus(lambda: hasher.sign(ours), rensa=rival)


@pytest.mark.parametrize("words", [3, 12, 200])
def test_sign_one(versus, words):
    tokens, hasher = [f"w{at}" for at in range(words)], sl.MinHasher(SIZE)
    versus(lambda: hasher.sign([tokens]), rensa=lambda: RMinHash(SIZE, 0).update(tokens))


def test_jaccard(versus, size):
    a, b = np.random.default_rng(0).integers(3, size=(2, size(2, 10_000), SIZE), dtype=np.uint32)
    versus(lambda: sl.jaccard(a, b), numpy=lambda: (a == b).mean(axis=-1))


def test_jaccard_of_one_pair(versus):
    sets = make_sets(10)[:2]
    (a, b), (c, d) = sl.MinHasher(SIZE).sign(sets), RMinHash.from_token_sets(sets, SIZE, 0)
    versus(lambda: sl.jaccard(a, b), rensa=lambda: c.jaccard(d))


@pytest.mark.parametrize("copies", [0.1, 0.9])
def test_duplicates(versus, size, copies):
    """rensa's one-shot call only flags the items that share a band, and keeps no index.

    Its allocator keeps what earlier cases freed, so its peak shows only when this runs alone.
    """
    sets = make_sets(size(100, 10_000), copies=copies)

    def ours():
        index = new_index()
        index.add(sets)
        return index.clusters()

    versus(ours, rensa=lambda: new_peer().query_duplicate_flags_matrix_one_shot(rensa_sign(sets)))


@cache
def indexes(count):
    sets, theirs = make_sets(count, copies=0), new_peer()
    theirs.insert_matrix(rensa_sign(sets))
    return sets, filled(sets), theirs


def sketch(tokens):
    signature = RMinHash(SIZE, 0)
    signature.update(tokens)
    return signature


def filled(sets):
    index = new_index()
    index.add(sets)
    index.search([])  # which fills the buckets, as rensa's insert does
    return index


def reloaded(index):
    index.save(file := io.BytesIO())
    return sl.MinHashIndex.load(io.BytesIO(file.getvalue())).search([])


CALLS = {
    "add": (
        lambda sets, _: filled(sets),
        lambda sets, _: new_peer().insert_matrix(rensa_sign(sets)),
    ),
    "search": (
        lambda sets, index: index.search(sets),
        lambda sets, peer: peer.query_all(RMinHash.from_token_sets(sets, SIZE, 0)),
    ),
    "search one": (
        lambda sets, index: index.search(sets[:1]),
        lambda sets, peer: peer.query(sketch(sets[0])),
    ),
    "add and remove one": (
        lambda sets, index: (index.add(sets[:1], [10**9]), index.remove(10**9)),
        lambda sets, peer: (peer.insert(10**9, sketch(sets[0])), peer.remove(10**9)),
    ),
    "save and load": (
        lambda _, index: reloaded(index),
        lambda _, peer: pickle.loads(pickle.dumps(peer)),
    ),
}


@pytest.mark.parametrize("call", CALLS)
def test_index(versus, size, call):
    (sets, index, peer), (ours, theirs) = indexes(size(100, 5000)), CALLS[call]
    versus(lambda: ours(sets, index), rensa=lambda: theirs(sets, peer))


def test_get(versus, size):
    _, index, _ = indexes(size(100, 5000))
    ids = index.ids()[::3].copy()
    kept = dict(zip(index.ids().tolist(), index.get(index.ids()), strict=True))
    versus(lambda: index.get(ids), numpy=lambda: np.array([kept[key] for key in ids.tolist()]))
