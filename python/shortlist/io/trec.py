"""TREC qrels and run files, on PyArrow."""

from collections.abc import Mapping
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shortlist._queries import Queries, offsets_of
from shortlist.io._arrow import first_uncastable, from_positions, from_spans, import_arrow, to_numpy
from shortlist.io._table import PathLike
from shortlist.io.tables import open_file, reading

_BLOCK_CHARACTERS = 1 << 19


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
    arrow, blocks, first_line = import_arrow(), [], 1
    with reading(path), open_file(path, "rt", encoding="utf-8-sig") as text:
        while lines := text.read(_BLOCK_CHARACTERS):
            words = _Words(lines + text.readline(), first_line, form)
            blocks += [words.columns()] if len(words.lines) else []
            first_line = words.next_line
        if not blocks:
            raise ValueError(f"it has no line of the form '{form.line}'")
    runs, documents, values = zip(*blocks, strict=True)
    # A query's lines are nearly always together, so only the first of each run is looked up.
    coded = arrow.concat_arrays([run.values for run in runs]).dictionary_encode()
    lengths = np.concatenate([np.diff(to_numpy(run.run_ends), prepend=0) for run in runs])
    queries = Queries.of((int(lengths.sum()),), np.repeat(to_numpy(coded.indices), lengths))
    joined = arrow.concat_arrays(documents)
    return TrecLists(
        to_numpy(coded.dictionary)[queries.ids],
        queries.offsets,
        joined if queries.order is None else joined.take(queries.order),
        queries.grouped(np.concatenate(values)),
    )


class _Words:
    """Whole lines, cut at runs of blanks, which a CSV reader cannot do."""

    def __init__(self, text: str, first_line: int, form: _Format) -> None:
        padded = np.frombuffer(f"\n{text}\n".encode(), np.uint8)
        is_blank = (padded == ord(" ")) | ((padded >= ord("\t")) & (padded <= ord("\r")))
        edges = np.flatnonzero(is_blank[1:] != is_blank[:-1])
        bounds = edges.searchsorted(np.flatnonzero(padded == ord("\n")))
        counts = (bounds[1:] - bounds[:-1]) >> 1
        filled = np.flatnonzero(counts)
        self.lines = filled[padded[1:][edges[bounds[filled]]] != ord("#")]
        self.next_line = first_line + len(counts) - 1
        self._starts, self._counts = bounds[self.lines], counts[self.lines]
        self._characters, self._edges = padded[1:], edges
        self._first_line, self._form = first_line, form

    def columns(self) -> tuple[Any, Any, NDArray[np.float64]]:
        """Return the runs of queries, the documents and the values."""
        form, counts = self._form, self._counts
        if (wrong := counts < form.fields if form.allows_more else counts != form.fields).any():
            raise self._error(wrong.argmax(), f"has {counts[wrong][0]} fields parted by blanks")
        # Words may follow the tag. If a blank in an id made the line long, its rank is no number.
        if len(long := np.flatnonzero(counts > len(form.line.split()))):
            self._numbers(form.value_field - 1, long)
        queries = import_arrow(".compute").run_end_encode(self._field(0))
        return queries, self._field(2), self._numbers(form.value_field, slice(None))

    def _field(self, at: int, rows: Any = slice(None)) -> Any:
        words_and_gaps = from_spans(self._characters, self._edges)
        return words_and_gaps.take(from_positions(self._starts[rows] + 2 * at))

    def _numbers(self, at: int, rows: Any) -> NDArray[np.float64]:
        arrow, cells = import_arrow(), self._field(at, rows)
        try:
            return to_numpy(cells.cast(arrow.float64()))
        except arrow.ArrowInvalid:
            bad = first_uncastable(cells, arrow.float64())
            row = np.arange(len(self.lines))[rows][bad]
            raise self._error(row, f"has {cells[bad].as_py()[:20]!r} for a number") from None

    def _error(self, row: Any, problem: str) -> ValueError:
        text = self._characters[self._edges[self._starts[row]] :].tobytes().decode()
        line, number = text.partition("\n")[0].rstrip()[:60], self._first_line + self.lines[row]
        return ValueError(f"line {number} {problem}, not '{self._form.line}': {line!r}")
