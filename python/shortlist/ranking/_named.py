"""Objectives by name, for the rankers, the callbacks and the command line."""

from collections.abc import Iterable
from functools import cache, partial
from inspect import signature
from typing import Any

from numpy.typing import ArrayLike

from shortlist._arrays import require_choice
from shortlist._queries import Qid
from shortlist.ranking._listwise import ListMLE, SmoothedMetric
from shortlist.ranking._objective import Objective
from shortlist.ranking._pairwise import LambdaRank
from shortlist.ranking._regression import Regression

OBJECTIVES: dict[str, partial[Any]] = {
    "lambdarank": partial(LambdaRank),
    "ranknet": partial(LambdaRank, metric="ranknet"),
    "hinge": partial(LambdaRank, metric="hinge"),
    "listmle": partial(ListMLE),
    "squared": partial(Regression, loss="squared"),
    "log": partial(Regression, loss="log"),
    "gumbel": partial(SmoothedMetric, noise="gumbel"),
    "gaussian": partial(SmoothedMetric, noise="gaussian"),
}


def options_of(objective: str) -> frozenset[str]:
    """Return the keyword options that a named objective takes."""
    require_choice(objective, "objective", OBJECTIVES)
    return _options_of(OBJECTIVES[objective])


@cache  # a signature takes longer to read than a small batch's loss
def _options_of(make: partial[Any]) -> frozenset[str]:
    return frozenset(signature(make).parameters) - {"labels", "qid", "group", *make.keywords}


def check_options(objective: str, options: Iterable[str]) -> None:
    known = options_of(objective)
    if unknown := set(options) - known:
        raise TypeError(
            f"the {objective} objective has no option {min(unknown)!r}; "
            f"it takes {', '.join(sorted(known))}"
        )


def make_objective(
    objective: str,
    labels: ArrayLike,
    qid: Qid = None,
    group: ArrayLike | None = None,
    **options: Any,
) -> Objective:
    """Prepare an objective by its name.

    Parameters
    ----------
    objective : str
        ``lambdarank``, ``ranknet`` or ``hinge`` (see `LambdaRank`), ``listmle`` (`ListMLE`),
        ``squared`` or ``log`` (`Regression`), ``gumbel`` or ``gaussian`` (`SmoothedMetric`).
    labels, qid, group, **options
        Passed to that class.

    Returns
    -------
    Objective
    """
    check_options(objective, options)
    return OBJECTIVES[objective](labels, qid, group, **options)
