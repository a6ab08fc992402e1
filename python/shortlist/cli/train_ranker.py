"""Train a ranker on SVMlight/LETOR files, and test it.

Prints its metrics on each set given. Open what -o saves with shortlist.load.
"""

import argparse
from typing import Any

from shortlist import ranking
from shortlist.cli._output import add_format_argument, check_output, print_rows
from shortlist.io.svmlight import read_svmlight
from shortlist.metrics import Evaluator
from shortlist.metrics._evaluation import DEFAULT_METRICS
from shortlist.ranking._named import OBJECTIVES

_PATIENCE = 50


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("train", nargs="+", help="with qid: on each line, or sizes in TRAIN.query")
    parser.add_argument("-o", "--output", help="where to save the ranker")
    parser.add_argument("--valid", help="a file to report on; trees also stop early on it")
    parser.add_argument("--test", help="a file only to report on")
    parser.add_argument("--model", choices=("lambdamart", "linear"), default="lambdamart")
    parser.add_argument("--objective", choices=list(OBJECTIVES), default="lambdarank")
    parser.add_argument("-m", "--metric", help="what to train for, such as err@10 (default: NDCG)")
    parser.add_argument("--gain", choices=("exponential", "linear"), help="default: exponential")
    parser.add_argument("--rounds", type=int, help="trees, or steps of the linear model")
    parser.add_argument("--leaves", type=int, help="of each tree")
    parser.add_argument("--learning-rate", type=float)
    parser.add_argument("--zero-based", action="store_true", help="features count from 0")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--threads", type=int)
    add_format_argument(parser)


def run(arguments: argparse.Namespace) -> None:
    ranker = _ranker(arguments)
    paths = {name: getattr(arguments, name) for name in ("train", "valid", "test")}
    paths = {name: path for name, path in paths.items() if path is not None}
    if arguments.output is not None:
        others = [path for name, path in paths.items() if name != "train"]
        check_output(arguments.output, [*arguments.train, *others])
    sets = {
        name: read_svmlight(path, zero_based=arguments.zero_based) for name, path in paths.items()
    }
    width = max(data.X.shape[1] for data in sets.values())
    for data in sets.values():
        data.X.resize((len(data.y), width))
    metrics = [arguments.metric, *DEFAULT_METRICS] if arguments.metric else DEFAULT_METRICS
    evaluators = {
        name: Evaluator(data.y, data.qid, None, metrics, gain=arguments.gain)
        for name, data in sets.items()
    }

    if arguments.model == "lambdamart" and "valid" in sets:
        ranker.set_params(early_stopping_rounds=_PATIENCE).fit(
            *sets["train"], eval_set=sets["valid"]
        )
    else:
        ranker.fit(*sets["train"])
    if arguments.output is not None:
        ranker.save(arguments.output)
    results = {name: evaluators[name](ranker.predict(data.X)) for name, data in sets.items()}
    rows = [
        {"set": name, "queries": len(result.queries), **result} for name, result in results.items()
    ]
    print_rows(rows, arguments.format)


def _ranker(arguments: argparse.Namespace) -> Any:
    is_linear = arguments.model == "linear"
    if is_linear and arguments.leaves is not None:
        raise ValueError("a linear model has no --leaves")
    settings = {
        "objective": arguments.objective,
        "metric": arguments.metric,
        "max_iter" if is_linear else "n_estimators": arguments.rounds,
        "num_leaves": arguments.leaves,
        "learning_rate": arguments.learning_rate,
        "random_state": arguments.seed,
        "threads": arguments.threads,
        "objective_options": arguments.gain and {"gain": arguments.gain},
    }
    given = {name: value for name, value in settings.items() if value is not None}
    return (ranking.LinearRanker if is_linear else ranking.LambdaMART)(**given)
