"""Learn from a table of interactions, and recommend items to each of its users.

The recommendations go to standard output as CSV. Before that the model is tested on held-out rows,
the latest of each user if there are times, and the result goes to standard error. Given a
model that --save wrote, it only recommends.
"""

from __future__ import annotations

import argparse
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

import shortlist as sl
from shortlist._arrays import as_count
from shortlist.cli._input import add_table_arguments, in_command_terms, is_saved, table_options
from shortlist.cli._output import add_format_argument, check_output, note, print_columns

if TYPE_CHECKING:
    from shortlist.recommend import Interactions, Recommender

_MODELS = {
    "bpr": "BPR",
    "als": "ALS",
    "blend": "Blend",
    "mf": "MatrixFactorization",
    "nuclear": "NuclearNorm",
    "popularity": "Popularity",
}
_COLUMNS = ("user", "item", "rating", "time")
_FOR_LEARNING = ("model", "no_rerank", "min_rating", "save")
_USERS_PER_BLOCK = 8192


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", help="a saved model, or a table; with no header: user, item, any rating and time")
    add("-k", type=int, default=10, help="items for each user (default: 10)")
    add("--user", action="append", metavar="ID", help="recommend only to this user; repeatable")
    add("--model", choices=_MODELS, help="the first stage (default: bpr)")
    add("--no-rerank", action="store_true", help="leave out the second stage")
    add("--no-test", action="store_true", help="leave out the test on held-out rows")
    add("--min-rating", type=float, metavar="R", help="a lower rating means seen, but not liked")
    add("--save", metavar="FILE", help="save the model, for this command or shortlist.load")
    for role in _COLUMNS:
        add(f"--{role}-column", metavar="NAME", help="if it has no usual name; from 0 if no header")
    add_table_arguments(add)
    add("--seed", type=int, default=0)
    add("--threads", type=int)
    add_format_argument(parser, "csv")


def run(arguments: argparse.Namespace) -> None:
    k = as_count(arguments.k, "-k")
    model = _loaded(arguments) if is_saved(arguments.file) else _learned(arguments, k)
    users = model.user_ids_
    if arguments.user:
        users = _as_ids_like(model.user_ids_, arguments.user)
        for stranger in np.setdiff1d(users, model.user_ids_):
            note(f"user {stranger} is not in the file, and gets popular items")
    _write(model, users, min(k, len(model.item_ids_)), arguments.format)


def _loaded(arguments: argparse.Namespace) -> Recommender:
    for name in _FOR_LEARNING:
        if (value := getattr(arguments, name)) is not None and value is not False:
            raise ValueError(f"--{name.replace('_', '-')} applies to a table, not a saved model")
    try:
        model = sl.load(arguments.file)
    except TypeError:
        raise ValueError(f"{arguments.file} needs your own functions: use shortlist.load") from None
    if not isinstance(model, sl.recommend.Recommender):
        raise ValueError(f"{arguments.file} holds {type(model).__name__}, not a recommender")
    model.threads = arguments.threads
    return model


def _learned(arguments: argparse.Namespace, k: int) -> Recommender:
    model = _model(arguments)
    if arguments.save:
        check_output(arguments.save, [arguments.file])
    with in_command_terms():
        log = _read(arguments)
    _as_ids_like(log.users, arguments.user or [])  # to fail before the work
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: note(str(message))
        if not arguments.no_test:
            _test(model, log, k)
        model.fit(log)
    if arguments.save:
        model.save(arguments.save)
    return model


def _model(arguments: argparse.Namespace) -> Recommender:
    options = {"seed": arguments.seed, "threads": arguments.threads}
    model = getattr(sl.recommend, _MODELS[arguments.model or "bpr"])(**options)
    if arguments.min_rating is not None and arguments.model in ("mf", "nuclear"):
        raise ValueError(
            f"--min-rating does not go with --model {arguments.model}, which uses every rating"
        )
    return model if arguments.no_rerank else sl.recommend.Pipeline(model, **options)


def _read(arguments: argparse.Namespace) -> Interactions:
    from shortlist.recommend._reading import ROLES, choose_columns, from_columns

    table = sl.io.read_table(arguments.file, **table_options(arguments))
    named = {role: getattr(arguments, f"{option}_column") for role, option in ROLES.items()}
    columns = choose_columns(table, named)
    log = from_columns(table, columns)
    if arguments.min_rating is not None:
        if log.values is None:
            raise ValueError("--min-rating needs a column of ratings: name it with --rating-column")
        log.values = (log.values >= np.float32(arguments.min_rating)).astype(np.float32)
    used = ", ".join(f"{ROLES[role]} from {table.names[at]!r}" for role, at in columns.items())
    note(f"{len(log):,} rows: {used}")
    return log


def _as_ids_like(known: Any, users: list[str]) -> Any:
    if known.dtype == object:
        return np.array(users, object)
    try:
        return np.array([int(user) for user in users], known.dtype)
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


def _write(model: Recommender, users: Any, k: int, form: str) -> None:
    for first in range(0, len(users), _USERS_PER_BLOCK):
        block = users[first : first + _USERS_PER_BLOCK]
        found = model.recommend(block, k)
        filled = lines, ranks = np.nonzero(np.arange(k) < found.counts[:, None])
        columns = {"user": block[lines], "rank": ranks + 1, "item": found.ids[filled]}
        print_columns(columns | {"score": found.scores[filled]}, form, header=not first)
