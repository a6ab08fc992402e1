"""Score TREC runs against qrels.

The conventions are trec_eval's. With several runs, each later one is compared with the first on
the queries that they share: the mean difference, its 95% interval and a paired t-test.
"""

import argparse
import sys
from collections.abc import Iterator
from typing import Any

from shortlist.cli._output import add_format_argument, print_rows
from shortlist.io.trec import read_qrels
from shortlist.metrics import Evaluation, compare, evaluate_trec
from shortlist.metrics._evaluation import DEFAULT_METRICS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("qrels", help="lines of: query iteration document label")
    parser.add_argument("runs", nargs="+", metavar="run", help="query Q0 document rank score tag")
    parser.add_argument(
        "-m",
        "--metric",
        action="append",
        help=f"may be repeated, or a list with commas (default: {','.join(DEFAULT_METRICS)})",
    )
    parser.add_argument("-q", "--per-query", action="store_true", help="give each query's values")
    parser.add_argument(
        "-c", "--complete", action="store_true", help="score 0 for a judged query that a run lacks"
    )
    parser.add_argument("-l", "--threshold", type=float, help="least relevant label (default: 1)")
    parser.add_argument("--gain", choices=("linear", "exponential"), help="default: linear")
    parser.add_argument("--ties", choices=("first", "average"), help="default: by document id")
    add_format_argument(parser)


def run(arguments: argparse.Namespace) -> None:
    metrics = ",".join(arguments.metric or DEFAULT_METRICS).split(",")
    options = {name: getattr(arguments, name) for name in ("complete", "threshold", "gain", "ties")}
    qrels = read_qrels(arguments.qrels)
    results = [(path, evaluate_trec(qrels, path, metrics, **options)) for path in arguments.runs]
    for path, result in results:
        if missing := len(qrels.queries) - len(result.queries):
            note = f"{path} lacks {missing} of the judged queries; --complete would score them 0"
            print(f"shortlist: {note}", file=sys.stderr)
    print_rows(list((_per_query if arguments.per_query else _means)(results)), arguments.format)


def _per_query(results: list[tuple[str, Evaluation]]) -> Iterator[dict[str, Any]]:
    for path, result in results:
        for at, query in enumerate(result.queries):
            values = {name: float(column[at]) for name, column in result.per_query.items()}
            yield {"run": path, "query": query, **values}


def _means(results: list[tuple[str, Evaluation]]) -> Iterator[dict[str, Any]]:
    baseline = results[0][1]
    for name in baseline:
        for path, result in results:
            row = {
                "metric": name,
                "run": path,
                "queries": len(result.queries),
                "mean": result[name],
            }
            if len(results) > 1:
                row |= _against(baseline, result, name)
            yield row


def _against(baseline: Evaluation, result: Evaluation, name: str) -> dict[str, float | None]:
    before = dict(zip(baseline.queries, baseline.per_query[name], strict=True))
    after = dict(zip(result.queries, result.per_query[name], strict=True))
    shared = [query for query in before if query in after]
    columns = ("difference", "low", "high", "p_value")
    if result is baseline or len(shared) < 2:
        return dict.fromkeys(columns)
    comparison = compare([before[query] for query in shared], [after[query] for query in shared])
    return {column: getattr(comparison, column) for column in columns}
