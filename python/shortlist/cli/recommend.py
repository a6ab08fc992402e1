"""Learn from a table of interactions, and recommend items to each of its users.

The recommendations go to standard output as CSV. Before that the model is tested on held-out rows,
the latest of each user if there are times, and the result goes to standard error.
"""

from __future__ import annotations

import argparse
import csv
import sys
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

import shortlist as sl
from shortlist._arrays import as_count
from shortlist.cli._input import add_table_arguments, table_options
from shortlist.cli._output import check_output, for_spreadsheet, note

if TYPE_CHECKING:
    from shortlist.io import Table
    from shortlist.recommend import Interactions, Recommender

_MODELS = {
    "bpr": "BPR",
    "als": "ALS",
    "blend": "Blend",
    "mf": "MatrixFactorization",
    "nuclear": "NuclearNorm",
    "popularity": "Popularity",
}
_ROLES = {"users": "user", "items": "item", "values": "rating", "times": "time"}
_USERS_PER_BLOCK = 8192


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", help="CSV, TSV or Parquet. Without a header: user, item, and any rating and time")
    add("-k", type=int, default=10, help="items for each user (default: 10)")
    add("--user", action="append", metavar="ID", help="recommend only to this user; repeatable")
    add("--model", choices=_MODELS, default="bpr", help="the first stage (default: bpr)")
    add("--no-rerank", action="store_true", help="leave out the second stage")
    add("--no-test", action="store_true", help="leave out the test on held-out rows")
    add("--min-rating", type=float, metavar="R", help="a lower rating means seen, but not liked")
    add("--save", metavar="FILE", help="save the model, for shortlist.recommend.load")
    for role in _ROLES.values():
        add(f"--{role}-column", metavar="NAME", help="if it has no usual name; from 0 if no header")
    add_table_arguments(add)
    add("--seed", type=int, default=0)
    add("--threads", type=int)


def run(arguments: argparse.Namespace) -> None:
    k, model = as_count(arguments.k, "-k"), _model(arguments)
    if arguments.save:
        check_output(arguments.save, [arguments.file])
    log = _read(arguments)
    wanted = arguments.user and _as_ids_of(log, arguments.user)
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: note(str(message))
        if not arguments.no_test:
            _test(model, log, k)
        model.fit(log)
    if arguments.save:
        model.save(arguments.save)
    for stranger in np.setdiff1d(wanted, model.user_ids_) if arguments.user else ():
        note(f"user {stranger} is not in the file, and gets popular items")
    _write(model, wanted if arguments.user else model.user_ids_, min(k, len(model.item_ids_)))


def _model(arguments: argparse.Namespace) -> Recommender:
    options = {"seed": arguments.seed, "threads": arguments.threads}
    model = getattr(sl.recommend, _MODELS[arguments.model])(**options)
    if arguments.min_rating is not None and arguments.model in ("mf", "nuclear"):
        raise ValueError(
            f"--min-rating does not go with --model {arguments.model}, which uses every rating"
        )
    return model if arguments.no_rerank else sl.recommend.Pipeline(model, **options)


def _read(arguments: argparse.Namespace) -> Interactions:
    table = sl.io.read_table(arguments.file, **table_options(arguments))
    columns = _columns(table, arguments)
    readers = {
        "users": table.ids,
        "items": table.ids,
        "values": table.numbers,
        "times": table.times,
    }
    cells = {role: readers[role](at) for role, at in columns.items()}
    for role, column in cells.items():
        if column.dtype.kind == "f" and not (finite := np.isfinite(column)).all():
            place = f"column {table.names[columns[role]]!r} of data row {finite.argmin() + 1}"
            raise ValueError(f"{arguments.file}: {place} is not a finite number")
    log = sl.recommend.Interactions(**cells)
    if arguments.min_rating is not None:
        if log.values is None:
            raise ValueError("--min-rating needs a column of ratings: name it with --rating-column")
        log.values = (log.values >= np.float32(arguments.min_rating)).astype(np.float32)
    used = ", ".join(f"{_ROLES[role]} from {table.names[at]!r}" for role, at in columns.items())
    note(f"{len(log):,} rows: {used}")
    return log


def _columns(table: Table, arguments: argparse.Namespace) -> dict[str, int]:
    from shortlist.recommend._log import find_column

    named = {role: getattr(arguments, f"{option}_column") for role, option in _ROLES.items()}
    columns = {role: table.position(name) for role, name in named.items() if name is not None}
    if len(set(columns.values())) < len(columns):
        raise ValueError("one column is named for two roles")
    for position, role in enumerate(_ROLES):
        usual = find_column(table.names, role) if table.has_header else position
        if usual is not None and usual < len(table.names) and usual not in columns.values():
            columns.setdefault(role, usual)
        if role in ("users", "items") and role not in columns:
            raise ValueError(
                f"cannot tell which column of {arguments.file} has the {role}: name one of "
                f"{', '.join(table.names)} with --{_ROLES[role]}-column"
            )
    return {role: columns[role] for role in _ROLES if role in columns}


def _as_ids_of(log: Interactions, users: list[str]) -> Any:
    if log.users.dtype == object:
        return np.array(users, object)
    try:
        return np.array([int(user) for user in users], log.users.dtype)
    except (ValueError, OverflowError):
        raise ValueError(
            f"the file's users are integers, unlike --user {' '.join(users)}"
        ) from None


def _test(model: Recommender, log: Interactions, k: int) -> None:
    if log.times is None:
        train, test = sl.recommend.random_split(log, seed=model.seed)
    else:
        train, test = sl.recommend.time_split(log, per_user=True)
    if not (train.has_positives() and test.has_positives()):
        note("too few rows to hold any out for a test")
        return
    note(f"testing on {len(test):,} held-out rows")
    metrics = [f"ndcg@{k}", f"recall@{k}"]
    baseline = sl.recommend.Popularity(threads=model.threads).fit(train)
    note(f"popularity: {_means(baseline.evaluate(test, metrics=metrics))}")
    model.fit(train)
    if isinstance(model, sl.recommend.Pipeline):
        note(str(model.report(test, k)))
    else:
        note(f"model: {_means(model.evaluate(test, metrics=metrics))}")


def _means(evaluation: Any) -> str:
    return ", ".join(f"{name} {mean:.4f}" for name, mean in evaluation.items())


def _write(model: Recommender, users: Any, k: int) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(["user", "rank", "item", "score"])
    for first in range(0, len(users), _USERS_PER_BLOCK):
        block = users[first : first + _USERS_PER_BLOCK]
        found = model.recommend(block, k)
        lines, ranks = np.nonzero(np.arange(k) < found.counts[:, None])
        scores = [f"{score:.5g}" for score in found.scores[lines, ranks].tolist()]
        columns = (
            _cells(block[lines]),
            (ranks + 1).tolist(),
            _cells(found.ids[lines, ranks]),
            scores,
        )
        writer.writerows(zip(*columns, strict=True))


def _cells(ids: Any) -> list[Any]:
    return list(map(for_spreadsheet, ids)) if ids.dtype == object else ids.tolist()
