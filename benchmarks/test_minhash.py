"""MinHash on generated text with Zipf's word frequencies, on one thread."""

import numpy as np
import pytest

import shortlist as sl

pytestmark = pytest.mark.benchmark(max_time=0.2)


def make_texts(count, words):
    ranks = np.random.default_rng(0).zipf(1.1, (count, words)) % 100_000
    return [" ".join(f"w{rank}" for rank in row) for row in ranks.tolist()]


@pytest.mark.parametrize("form", ["lists", "chars", "words"])
@pytest.mark.parametrize("words", [10, 200, 5000])
def test_sign(benchmark, form, words):
    benchmark.group = f"MinHash of 200,000 words, {words} to a document"
    texts = make_texts(200_000 // words, words)
    items = [text.split() for text in texts] if form == "lists" else texts
    benchmark(sl.MinHasher(unit="words" if form == "words" else "chars").sign, items, threads=1)


@pytest.mark.parametrize("step", ["add", "search", "search one", "clusters"])
def test_index(benchmark, step):
    benchmark.group = "MinHashIndex of 55,000 signatures"
    texts, index = make_texts(50_000, 20), sl.MinHashIndex()
    signatures = index.hasher.sign(texts + [f"{text} more" for text in texts[::10]])
    index.add(signatures, signed=True)
    steps = {
        "add": lambda: sl.MinHashIndex().add(signatures, signed=True),
        "search": lambda: index.search(signatures, signed=True, threads=1),
        "search one": lambda: index.search(texts[0]),
        "clusters": index.clusters,
    }
    benchmark(steps[step])
