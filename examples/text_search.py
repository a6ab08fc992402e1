"""Search the docstrings of Python's standard library: embeddings retrieve, a cross-encoder ranks.

    pip install . sentence-transformers
    python examples/text_search.py ["a question of your own" ...]

The first run downloads the two models, about 90 MB each, from Hugging Face.
"""

import importlib
import inspect
import sys

from sentence_transformers import CrossEncoder, SentenceTransformer

import shortlist as sl

MODULES = """base64 bisect calendar collections csv difflib filecmp fnmatch functools glob gzip
heapq itertools json math os os.path random re secrets shlex shutil statistics string tempfile
textwrap time urllib.parse uuid"""
# The answers are model-labelled.
QUESTIONS = {
    "delete a folder and everything in it": ["shutil.rmtree"],
    "how much free space is left on the drive": ["shutil.disk_usage", "os.statvfs"],
    "find the words most similar to a misspelt one": ["difflib.get_close_matches"],
    "cache the results of a function": ["functools.lru_cache", "functools.cache"],
    "get the ten biggest values of a list": ["heapq.nlargest"],
    "remove the indentation from a block of text": ["textwrap.dedent"],
    "count how often each item occurs": ["collections.Counter"],
    "where to insert a value so that a list stays sorted": [
        "bisect.bisect_left",
        "bisect.bisect_right",
    ],
    "make a string safe to use in a shell command": ["shlex.quote"],
    "pause the program for a few seconds": ["time.sleep"],
    "get the extension of a file name": ["os.path.splitext"],
    "turn a dictionary into a query string": ["urllib.parse.urlencode"],
}

names, passages = [], []
for module in MODULES.split():
    for name, member in inspect.getmembers(importlib.import_module(module), callable):
        if not name.startswith("_") and member.__doc__:
            names.append(f"{module}.{name}")
            passages.append(f"{names[-1]}: {' '.join(member.__doc__.split()[:40])}")

encoder = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
cross_encoder = CrossEncoder("cross-encoder/ms-marco-MiniLM-L6-v2")
vectors = encoder.encode(passages)
index = sl.Index(vectors.shape[1], metric="cosine")
index.add(vectors)  # the ids count up from 0, like the positions in `passages`


def read_together(found):
    pairs = zip(found.queries, found.ids, strict=True)
    return cross_encoder.predict([(question, passages[row]) for question, row in pairs])


pipeline = sl.recommend.SearchPipeline(index, read_together, candidates=20, encode=encoder.encode)

questions = sys.argv[1:] or list(QUESTIONS)[:4]
for question, rows in zip(questions, pipeline.search(questions, k=3).ids, strict=True):
    print(f"{question}: {', '.join(names[row] for row in rows)}")

if not sys.argv[1:]:
    answers = [
        [row for row, name in enumerate(names) if name in right] for right in QUESTIONS.values()
    ]
    print(f"\n{len(passages)} passages\n{pipeline.report(list(QUESTIONS), answers, k=3)}")
