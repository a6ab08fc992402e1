"""SVMlight and LETOR files, on scikit-learn's parser."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shortlist._arrays import as_count
from shortlist._queries import Queries
from shortlist._runtime import import_extra
from shortlist.io._table import PathLike
from shortlist.io.tables import open_file, plain_name, reading

_QID = re.compile(r"\s*(\S+)\s+qid:([^\s#]+)", re.IGNORECASE)
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")


class RankingData(NamedTuple):
    """Features as a CSR matrix, labels, and each row's query."""

    X: Any
    y: NDArray[np.float64]
    qid: NDArray[Any]


class _Lines:
    """Feeds the parser lines without their ``qid:``, which it would only take as an integer."""

    def __init__(self, text: IO[str]) -> None:
        self._text, self.number, self.line = text, 0, ""
        self.qids: list[str] = []
        self.first_without_qid = 0

    def read(self) -> bytes:
        """The parser iterates, but it tells a stream from a path by this method."""
        return b"\n".join(self)

    def __iter__(self) -> Iterator[bytes]:
        for number, line in enumerate(self._text, 1):
            row = line.partition("#")[0].strip()
            self.number, self.line = number, row
            if found := _QID.match(row):
                self.qids.append(found[2])
                row = found[1] + row[found.end() :]
            elif row:
                self.first_without_qid = self.first_without_qid or number
            yield row.encode()


def read_svmlight(
    path: PathLike | Sequence[PathLike],
    *,
    query_file: PathLike | None = None,
    n_features: int | None = None,
    zero_based: bool = False,
) -> RankingData:
    """Read lines of ``label qid:query index:value ...``, perhaps from a .gz, .bz2 or .xz file.

    Parameters
    ----------
    path : str or path-like, or a list of them
        Several files are joined. A query's rows must all be in one of them.
    query_file : str or path-like, optional
        For a file with no ``qid:``, the sizes of its queries, one to a line. By default it is the
        file's name plus ``.query``, as LightGBM has it.
    n_features : int, optional
        The number of columns, if the file may lack the last features of another.
    zero_based : bool
        Whether features count from 0. This is never guessed, since two files could then disagree.

    Examples
    --------
    >>> _ = Path("train.txt").write_text("2 qid:7 1:0.5 3:1 # a comment\\n0 qid:7 2:4\\n")
    >>> X, y, qid = sl.io.read_svmlight("train.txt")
    >>> X.toarray().tolist(), y.tolist(), qid.tolist()
    ([[0.5, 0.0, 1.0], [0.0, 4.0, 0.0]], [2.0, 0.0], [7, 7])
    """
    if isinstance(path, str | os.PathLike):
        return _read(path, query_file, n_features, zero_based)[0]
    if not path or (len(path) > 1 and query_file is not None):
        raise ValueError("give one file or more, and a query_file only with one")
    return _joined(path, [_read(each, query_file, n_features, zero_based) for each in path])


def _joined(paths: Sequence[PathLike], files: list[tuple[RankingData, bool]]) -> RankingData:
    from scipy import sparse

    width = max(data.X.shape[1] for data, _ in files)
    are_texts = any(data.qid.dtype == object for data, _ in files)
    qids, file_of = [], dict[Any, int]()
    for at, (data, has_qids) in enumerate(files):
        data.X.resize((len(data.y), width))
        qid = data.qid if has_qids else data.qid + len(file_of)
        qids.append(qid.astype(str).astype(object) if are_texts else qid)
        for query in dict.fromkeys(qids[-1].tolist()):
            if file_of.setdefault(query, at) != at:
                raise ValueError(
                    f"query {query} is in both {paths[file_of[query]]} and {paths[at]}: "
                    "give the queries of different files different ids"
                )
    features = sparse.vstack([data.X for data, _ in files], "csr")
    return RankingData(
        features, np.concatenate([data.y for data, _ in files]), np.concatenate(qids)
    )


def _read(
    path: PathLike, query_file: PathLike | None, n_features: int | None, zero_based: bool
) -> tuple[RankingData, bool]:
    """Return the rows, and whether their lines name their queries."""
    load = import_extra("sklearn.datasets", "ranking").load_svmlight_file
    with reading(path), open_file(path, "rt", encoding="utf-8-sig") as text:
        lines = _Lines(text)
        try:
            features, labels = load(lines, zero_based=zero_based)
        except UnicodeError:
            raise
        except (ValueError, OverflowError) as error:
            hint = "; if features count from 0, say zero_based" if " 0:" in lines.line else ""
            raise ValueError(
                f"line {lines.number} is not 'label qid:query index:value ...' with rising "
                f"indices: {lines.line[:40]!r} ({str(error)[:80]}){hint}"
            ) from None
        if len(labels) == 0:
            raise ValueError("it has no rows")
        if lines.qids and lines.first_without_qid:
            raise ValueError(f"line {lines.first_without_qid} has no qid:, though others do")
        if lines.qids and query_file is not None:
            raise ValueError("it has qid: on its lines, so it takes no query file")
        if n_features is not None:
            if features.shape[1] > as_count(n_features, "n_features"):
                raise ValueError(f"it has {features.shape[1]} features, not {n_features}")
            features.resize((len(labels), n_features))
    if not lines.qids:
        return RankingData(features, labels, _read_sizes(path, query_file, len(labels))), False
    qid = np.array(lines.qids, object)
    are_integers = all(map(_INTEGER.fullmatch, set(lines.qids)))
    return RankingData(features, labels, qid.astype(np.int64) if are_integers else qid), True


def _read_sizes(path: PathLike, query_file: PathLike | None, rows: int) -> NDArray[np.intp]:
    if query_file is None:
        query_file = f"{plain_name(path)}.query"
        if not os.path.exists(query_file):
            raise ValueError(f"{path} has no qid: on its lines, and there is no {query_file}")
    with reading(query_file):
        sizes = np.array(Path(query_file).read_text("utf-8-sig").split(), np.float64)
        return Queries.of((rows,), group=sizes).of_rows()
