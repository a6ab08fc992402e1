"""Search texts by meaning, with a filter, and keep them up to date.

    pip install ".[io]"
    python examples/semantic_search.py TEXTS.csv EMBEDDINGS.npy --where pos=verb

TEXTS has the columns key and text, and any others to filter by. EMBEDDINGS has a row for each
text, from any model. The query is the embedding of one of the texts.
"""

import argparse

import shortlist as sl

parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
parser.add_argument("texts")
parser.add_argument("embeddings")
parser.add_argument("--like", metavar="KEY", help="the text to search with (default: the first)")
parser.add_argument("--where", metavar="COLUMN=VALUE", action="append", default=[])
parser.add_argument("--save", default="texts.shortlist")
arguments = parser.parse_args()

table, vectors = sl.io.read_table(arguments.texts), sl.io.read_vectors(arguments.embeddings)
keys = table.texts("key")
texts = sl.Collection(sl.Index(vectors.shape[1], metric="cosine"))
texts.add(vectors, keys, {name.lower(): table.texts(name) for name in table.names})

query, about = texts.get(arguments.like or keys[0])
where = dict(condition.split("=", 1) for condition in arguments.where)


def show(heading, collection):
    found = collection.search(query, k=3, where=where)
    print(f"\n{heading}")
    for key, distance, text in zip(*found[:2], found.metadata["text"], strict=True):
        print(f"  {key}  {distance:.3f}  {text}")
    return found.keys


nearest = show(f"Of {len(texts):,} texts, nearest to {about['text']!r}", texts)

texts.remove(nearest[0])
texts.upsert(query, "new", about | where | {"text": "a text that has just been added"})
texts.save(arguments.save)
show("After a removal and an addition, from the saved file", sl.load(arguments.save, mmap=True))
