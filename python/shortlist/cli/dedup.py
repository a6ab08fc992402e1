"""Find near-duplicates among vectors or texts.

Prints each member of each cluster: its id, or its row number from 0, and the cluster's first
member. A cluster is whatever chains of close pairs join. Texts are compared by MinHash.
"""

import argparse
import json
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shortlist._runtime import progress_bar
from shortlist.cli._input import (
    VectorFile,
    add_file_arguments,
    in_command_terms,
    is_saved,
    table_options,
)
from shortlist.cli._output import add_format_argument, note, print_columns
from shortlist.index import Index, load
from shortlist.io.tables import iter_table, open_file, reading
from shortlist.minhash import MinHashIndex

_VECTOR_OPTIONS = ("radius", "metric", "recall", "key", "columns")
_TEXT_OPTIONS = ("threshold", "unit", "shingle", "ignore_case")
_COSINE_RADIUS, _RECALL = 0.01, 0.99
_TEXTS_PER_BLOCK, _PREVIEW = 4096, 60

Columns = dict[str, NDArray[Any]]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", help="vectors or a saved index; or texts, with --lines or --text-column")
    add("--keep", action="store_true", help="print what to keep: all but the later duplicates")
    add("--threads", type=int)
    add_format_argument(parser)
    add = parser.add_argument_group("vectors").add_argument
    add("--radius", type=float, help=f"the distance of duplicates (under cosine: {_COSINE_RADIUS})")
    add("--metric", choices=("cosine", "l2"), help="default: what the file names, or else cosine")
    add("--recall", type=float, help=f"the share of close pairs to find (default: {_RECALL})")
    texts = parser.add_argument_group("texts")
    add = texts.add_mutually_exclusive_group().add_argument
    add("--lines", action="store_true", help="each line is a text")
    add("--text-column", metavar="NAME", help="of a table, or the field of a .jsonl file")
    add = texts.add_argument
    add("--threshold", type=float, help="the Jaccard similarity of duplicates (default: 0.8)")
    add("--unit", choices=("chars", "words"), help="what shingles are made of (default: chars)")
    add("--shingle", type=int, help="their length (default: 5 characters, or 3 words)")
    add("--ignore-case", action="store_true", default=None)
    add_file_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    is_text = arguments.lines or arguments.text_column is not None
    for name in _VECTOR_OPTIONS if is_text else _TEXT_OPTIONS:
        if getattr(arguments, name) is not None:
            needs = "applies to vectors" if is_text else "needs --lines or --text-column"
            raise ValueError(f"--{name.replace('_', '-')} {needs}")
    columns, firsts = (_group_texts if is_text else _group_vectors)(arguments)
    kept = firsts == np.arange(len(firsts))
    members = np.flatnonzero(np.bincount(firsts)[firsts] > 1)
    note(f"{np.sum(~kept):,} of {len(kept):,} rows repeat an earlier one")
    if arguments.keep:
        shown = {"id": columns["id"][kept]}
    else:
        members = members[np.argsort(firsts[members], kind="stable")]
        shown = {"cluster": columns["id"][firsts[members]]}
        shown |= {name: values[members] for name, values in columns.items()}
    print_columns(shown, arguments.format)


def _group_vectors(arguments: argparse.Namespace) -> tuple[Columns, NDArray[np.int64]]:
    """Return what to print of each row, and the position of its cluster's first row."""
    from scipy.sparse import coo_matrix, csgraph

    if is_saved(arguments.file):
        saved = load(arguments.file, mmap=True)
        rows, metric = saved.get(ids := saved.ids()), arguments.metric or saved.metric
    else:
        file = VectorFile(arguments.file, arguments)
        rows, metric = file.read(), file.metric(arguments.metric)
        ids = np.arange(len(rows)) if file.ids is None else file.ids
    if metric == "ip":
        raise ValueError("a large inner product does not make a duplicate: choose a --metric")
    if metric == "l2" and arguments.radius is None:
        raise ValueError("give --radius: under l2 it depends on the vectors' scale")

    # Exact copies go in once, since n of them would make n * n pairs.
    records = rows.view(f"V{rows.shape[1] * rows.itemsize}").ravel()
    distinct, copy_of = np.unique(records, return_index=True, return_inverse=True)[1:]
    index = Index(rows.shape[1], metric)
    index.add(rows[distinct], threads=arguments.threads)
    pairs = index.near_duplicates(
        _COSINE_RADIUS if arguments.radius is None else arguments.radius,
        recall=_RECALL if arguments.recall is None else arguments.recall,
        threads=arguments.threads,
    ).pairs
    links = coo_matrix((np.ones(len(pairs)), tuple(pairs.T)), (len(distinct),) * 2)
    labels = csgraph.connected_components(links, directed=False)[1][copy_of]
    return {"id": ids}, np.unique(labels, return_index=True)[1][labels]


def _group_texts(arguments: argparse.Namespace) -> tuple[Columns, NDArray[np.int64]]:
    given = {name: getattr(arguments, name) for name in ("threshold", "unit", "shingle")}
    index = MinHashIndex(**{name: value for name, value in given.items() if value is not None})
    # A blank is no duplicate of another blank.
    records = ((key, text) for key, text in _texts(arguments) if text and not text.isspace())
    ids, previews = [], []
    with in_command_terms(), progress_bar(arguments.file, 0, "text") as advance:
        while block := list(islice(records, _TEXTS_PER_BLOCK)):
            texts = [text.casefold() if arguments.ignore_case else text for _, text in block]
            index.add(texts, threads=arguments.threads)
            ids += [key for key, _ in block]
            previews += [text.strip()[:_PREVIEW] for _, text in block]
            advance(len(block))
    firsts = np.arange(len(ids))
    for cluster in index.clusters():
        firsts[cluster] = cluster[0]
    return {"id": np.array(ids, object), "text": np.array(previews, object)}, firsts


def _texts(arguments: argparse.Namespace) -> Iterator[tuple[Any, str | None]]:
    """Yield each row's id and text."""
    path = Path(arguments.file)
    if not arguments.lines and not re.search(r"\.(jsonl|ndjson)(\.\w+)?$", path.name, re.I):
        yield from _table_texts(arguments)
        return
    if arguments.lines and arguments.id_column is not None:
        raise ValueError("--id-column needs --text-column")
    with reading(path), open_file(path, "rt", encoding=arguments.encoding or "utf-8-sig") as lines:
        for number, line in enumerate(lines):
            if arguments.lines:
                yield number, line
            elif line.strip():
                yield _json_text(line, number, arguments.text_column, arguments.id_column)


def _json_text(line: str, number: int, field: str, id_field: str | None) -> tuple[Any, str | None]:
    try:
        record = json.loads(line)
        key = record.get("id", number) if id_field is None else record[id_field]
        if isinstance(record[field], str | None) and isinstance(key, str | int):
            return key, record[field]
    except (ValueError, KeyError, AttributeError, TypeError):
        pass
    raise ValueError(
        f"line {number + 1} is not a JSON object with text in {field!r} and a plain id"
    )


def _table_texts(arguments: argparse.Namespace) -> Iterator[tuple[Any, str | None]]:
    done = 0
    for table in iter_table(arguments.file, **table_options(arguments)):
        cells = table.arrow.column(table.position(arguments.text_column)).to_pylist()
        column = table.find("id") if arguments.id_column is None else arguments.id_column
        numbers = range(done, done := done + len(table))
        if not all(isinstance(cell, str | None) for cell in cells):
            raise ValueError(f"column {arguments.text_column!r} of {arguments.file} is not text")
        yield from zip(
            numbers if column is None else table.ids(column).tolist(), cells, strict=True
        )
