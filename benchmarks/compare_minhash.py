"""Race MinHash against rensa and datasketch on WordNet's glosses, on one thread.

The folder holds WordNet's data.* files, as /usr/share/wordnet does with Debian's wordnet-base.
Documents of each length are runs of consecutive glosses. Every library is given its input ready
made, in the form that it takes fastest, and 128 values to a signature.
"""

import argparse
import os
from collections import deque
from pathlib import Path

os.environ["RAYON_NUM_THREADS"] = "1"

import datasketch
import numpy as np
from rensa import RMinHash, RMinHashLSH
from side_by_side import best_times, print_head

import shortlist as sl

SIZE, THRESHOLD, BANDS = 128, 0.8, 16
RUNS = (1, 4, 16, 64, 512)
DATASKETCH_SHARE = 50  # it is timed on every fiftieth document


def read_glosses(folder):
    lines = [line for path in sorted(folder.glob("data.*")) for line in path.open()]
    return [line.partition("|")[2].strip() for line in lines if line[0] != " "]


def documents(glosses, run):
    return [" ".join(glosses[at : at + run]) for at in range(0, len(glosses), run)]


def rensa_signatures(sets, seed=0):
    return RMinHash.digest_matrix_from_token_sets(sets, SIZE, seed)


def as_bytes(sets):
    return [[token.encode() for token in tokens] for tokens in sets]


def datasketch_seconds(sets):
    sample = as_bytes(sets[::DATASKETCH_SHARE])
    (seconds,) = best_times([lambda: datasketch.MinHash.bulk(sample, num_perm=SIZE)], rounds=1)
    return seconds * sum(map(len, sets)) / sum(map(len, sample))


def char_shingles(texts):
    return [[text[at : at + 5] for at in range(len(text) - 4)] for text in texts]


def print_times(label, ours, *theirs, per):
    peers = "".join(f" {seconds / per * 1e9:,.1f} | {seconds / ours:,.1f}x |" for seconds in theirs)
    print(f"| {label} | {ours / per * 1e9:,.1f} |{peers}")


def speed_table(glosses):
    print_head("input", "shortlist, ns a token", "rensa", "ratio", "datasketch", "ratio")
    sign = sl.MinHasher(SIZE).sign

    def row(label, sets, ours=None, theirs=None):
        times = best_times(
            [ours or (lambda: sign(sets, threads=1)), theirs or (lambda: rensa_signatures(sets))]
        )
        tokens = sum(map(len, sets))
        label = label.format(f"{tokens / len(sets):,.0f}")
        print_times(label, *times, datasketch_seconds(sets), per=tokens)

    for run in RUNS:
        row("lists of {} words", [text.split() for text in documents(glosses, run)])
    sets = [text.split() for text in documents(glosses[: len(glosses) // 4], 16)]
    row("Python sets of {} words", list(map(set, sets)))
    row("lists of {} words, made non-ASCII", [[f"é{word}" for word in words] for words in sets])
    texts = documents(glosses[: len(glosses) // 8], 4)
    sets = char_shingles(texts)
    row("lists of {} shingles", sets)
    row("texts of {} shingles; the peers get the lists", sets, lambda: sign(texts, threads=1))
    sets = [text.split() for text in glosses[::5]]
    row(
        "one call for each list of {} words",
        sets,
        lambda: deque((sign([tokens]) for tokens in sets), 0),
        lambda: deque((RMinHash(SIZE, 0).update(tokens) for tokens in sets), 0),
    )


def edited(random, tokens, vocabulary, share):
    swaps = random.integers(len(vocabulary), size=len(tokens))
    changes = random.random(len(tokens)) < share
    return [vocabulary[s] if c else t for t, s, c in zip(tokens, swaps, changes, strict=True)]


def accuracy_table(glosses):
    """Compare each document with a copy of which up to 60% of the words are replaced."""
    print_head("words", "estimates", "shortlist, RMS error", "rensa", "datasketch")
    random, vocabulary = np.random.default_rng(0), " ".join(glosses).split()
    for run in RUNS:
        texts = documents(glosses, run)
        sets = [text.split() for text in random.permutation(np.array(texts, object))[:400]]
        copies = [edited(random, tokens, vocabulary, random.uniform(0, 0.6)) for tokens in sets]
        truth = [len({*a} & {*b}) / len({*a, *b}) for a, b in zip(sets, copies, strict=True)]
        both = [list(set(tokens)) for tokens in sets + copies]
        encoded, errors = as_bytes(both), []
        for seed in range(10):
            bulk = datasketch.MinHash.bulk(encoded, num_perm=SIZE, seed=seed)
            signatures = [
                sl.MinHasher(SIZE, seed=seed).sign(both),
                rensa_signatures(both, seed).to_rows(),
                [sketch.hashvalues for sketch in bulk],
            ]
            errors.append([sl.jaccard(*np.split(np.array(s), 2)) - truth for s in signatures])
        cells = " | ".join(f"{error:.4f}" for error in np.sqrt(np.square(errors).mean((0, 2))))
        print(f"| {np.mean([*map(len, sets)]):,.0f} | {len(errors) * len(sets):,} | {cells} |")


def index_table(glosses):
    """Sign, index and flag the duplicates, with a tenth of the documents copied and edited."""
    print_head("documents", "shortlist, ns a document", "rensa", "ratio", "datasketch", "ratio")
    random, vocabulary = np.random.default_rng(0), " ".join(glosses).split()
    for run in RUNS[:3]:
        sets = [text.split() for text in documents(glosses, run)]
        sets += [edited(random, tokens, vocabulary, 0.03) for tokens in sets[::10]]
        sample = as_bytes(sets[::DATASKETCH_SHARE])

        def ours(sets=sets):
            index = sl.MinHashIndex(THRESHOLD, size=SIZE, bands=BANDS)
            index.add(sets, threads=1)
            return index.clusters()

        def rensa_one_shot(sets=sets):
            index = RMinHashLSH(THRESHOLD, SIZE, BANDS)
            return index.query_duplicate_flags_matrix_one_shot(rensa_signatures(sets))

        def rensa_kept(sets=sets):
            index = RMinHashLSH(THRESHOLD, SIZE, BANDS)
            return index.insert_matrix_and_query_duplicate_flags(rensa_signatures(sets))

        def with_datasketch(sample=sample):
            index = datasketch.MinHashLSH(num_perm=SIZE, params=(BANDS, SIZE // BANDS))
            for key, sketch in enumerate(datasketch.MinHash.generator(sample, num_perm=SIZE)):
                index.query(sketch)
                index.insert(key, sketch)

        own, one_shot, kept = best_times([ours, rensa_one_shot, rensa_kept], rounds=3)
        slow = best_times([with_datasketch], rounds=1)[0] * len(sets) / len(sample)
        label = f"{len(sets):,} of {np.mean([*map(len, sets)]):,.0f} words"
        print_times(label, own, kept, slow, per=len(sets))
        print_times("the same; rensa keeps no index", own, one_shot, slow, per=len(sets))


if __name__ == "__main__":
    tables = {"speed": speed_table, "accuracy": accuracy_table, "index": index_table}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("tables", nargs="+", choices=tables)
    arguments = parser.parse_args()
    print("shortlist:", sl.simd_level())
    for name in arguments.tables:
        print()
        tables[name](read_glosses(arguments.folder))
