"""TREC qrels and run files, on PyArrow."""

from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shortlist._queries import Queries, offsets_of
from shortlist.io._table import PathLike, first_uncastable, import_arrow
from shortlist.io.tables import open_file, reading

_BLOCK_BYTES = 1 << 20


class TrecLists(NamedTuple):
    """Each query's documents, with a label or a score for each.

    Attributes
    ----------
    queries : ndarray of str
        In order of first appearance.
    offsets : ndarray
        Query ``i`` has the rows from ``offsets[i]`` up to ``offsets[i + 1]``.
    documents : pyarrow.LargeStringArray
    values : ndarray
    """

    queries: NDArray[Any]
    offsets: NDArray[np.int64]
    documents: Any
    values: NDArray[np.float64]

    def to_dict(self) -> dict[str, dict[str, float]]:
        """Return ``{query: {document: value}}``."""
        rows = list(zip(self.documents.to_pylist(), self.values.tolist(), strict=True))
        spans = zip(self.queries, self.offsets[:-1], self.offsets[1:], strict=True)
        return {query: dict(rows[begin:end]) for query, begin, end in spans}

    @classmethod
    def from_dict(cls, lists: Mapping[Any, Mapping[Any, float]]) -> "TrecLists":
        """Undo `to_dict`. Ids become strings."""
        arrow = import_arrow()
        documents = arrow.array(list(chain.from_iterable(lists.values())))
        values = chain.from_iterable(rows.values() for rows in lists.values())
        return cls(
            np.array(list(map(str, lists)), object),
            offsets_of(list(map(len, lists.values()))),
            documents.cast(arrow.large_string()),
            np.fromiter(values, np.float64, len(documents)),
        )


class _Format(NamedTuple):
    line: str
    fields: int
    value_field: int
    allows_more: bool


_QRELS = _Format("query iteration document label", 4, 3, False)
_RUN = _Format("query Q0 document rank score tag", 5, 4, True)


def read_qrels(path: PathLike) -> TrecLists:
    """Read lines of ``query iteration document label``, perhaps from a .gz, .bz2 or .xz file.

    Blank lines, and lines that start with ``#``, are passed over.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("qrels").write_text("301 0 FT-1 2\\n301 0 FT-9 0\\n")
    >>> sl.io.read_qrels("qrels").to_dict()
    {'301': {'FT-1': 2.0, 'FT-9': 0.0}}
    """
    return _read(path, _QRELS)


def read_run(path: PathLike) -> TrecLists:
    """Read lines of ``query Q0 document rank score tag``. As in trec_eval, rank is ignored."""
    return _read(path, _RUN)


def _read(path: PathLike, form: _Format) -> TrecLists:
    arrow = import_arrow()
    with reading(path):
        blocks = [_columns(lines, first, form) for first, lines in _line_blocks(path)]
        if not (blocks := [block for block in blocks if len(block[-1])]):
            raise ValueError(f"it has no line of the form '{form.line}'")
    runs, documents, values = zip(*blocks, strict=True)
    # A query's lines are nearly always together, so only the first of each run is looked up.
    coded = arrow.concat_arrays([run.values for run in runs]).dictionary_encode()
    lengths = np.concatenate([np.diff(run.run_ends, prepend=0) for run in runs])
    queries = Queries.of((int(lengths.sum()),), np.repeat(coded.indices.to_numpy(), lengths))
    joined = arrow.concat_arrays(documents)
    return TrecLists(
        coded.dictionary.to_numpy(zero_copy_only=False)[queries.ids],
        queries.offsets,
        joined if queries.order is None else joined.take(queries.order),
        queries.grouped(np.concatenate(values)),
    )


def _line_blocks(path: PathLike) -> Iterator[tuple[int, Any]]:
    """Yield arrays of lines, each with the number of its first."""
    arrow, text = import_arrow(), import_arrow(".csv")
    with open_file(path, "rb") as stream:
        if not stream.peek(1):
            return
        # Any run of blanks parts two fields, which a CSV reader cannot do: it gives whole lines.
        batches = text.open_csv(
            stream,
            text.ReadOptions(column_names=["line"], block_size=_BLOCK_BYTES, use_threads=False),
            text.ParseOptions(delimiter="\x1f", quote_char=False, ignore_empty_lines=False),
            text.ConvertOptions(column_types={"line": arrow.string()}),
        )
        first = 1
        for batch in batches:
            yield first, batch[0]
            first += len(batch)


def _columns(lines: Any, first: int, form: _Format) -> tuple[Any, Any, NDArray[np.float64]]:
    arrow, compute = import_arrow(), import_arrow(".compute")
    lines = compute.ascii_trim_whitespace(lines)
    is_comment = compute.starts_with(lines, "#").to_numpy(zero_copy_only=False)
    kept = np.flatnonzero((compute.binary_length(lines).to_numpy() > 0) & ~is_comment)
    fields = compute.ascii_split_whitespace(lines)
    bounds = fields.offsets.to_numpy()
    starts, counts = bounds[kept], np.diff(bounds)[kept]

    def error(row: int, problem: str) -> ValueError:
        line = lines[kept[row]].as_py()[:60]
        return ValueError(f"line {first + kept[row]} {problem}, not '{form.line}': {line!r}")

    if (wrong := counts < form.fields if form.allows_more else counts != form.fields).any():
        raise error(wrong.argmax(), f"has {counts[wrong][0]} fields parted by blanks")

    def field(at: int, rows: Any = slice(None)) -> Any:
        return compute.take(fields.values, arrow.array(starts[rows] + at), boundscheck=False)

    def numbers(at: int, rows: NDArray[np.intp]) -> NDArray[np.float64]:
        cells = field(at, rows)
        try:
            return cells.cast(arrow.float64()).to_numpy()
        except arrow.ArrowInvalid:
            bad = first_uncastable(cells, arrow.float64())
            raise error(rows[bad], f"has {cells[bad].as_py()[:20]!r} for a number") from None

    # Words may follow the tag. If a blank in an id made the line long, its rank is no number.
    if len(long := np.flatnonzero(counts > len(form.line.split()))):
        numbers(form.value_field - 1, long)
    values = numbers(form.value_field, np.arange(len(kept)))
    return compute.run_end_encode(field(0)), field(2).cast(arrow.large_string()), values
