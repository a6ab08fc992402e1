"""Bandits played against simulated users."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from shortlist._arrays import as_count
from shortlist._runtime import import_extra
from shortlist.feedback._bandit import Bandit
from shortlist.feedback._best import expected_reward
from shortlist.feedback._checks import Floats, Seed, as_finite, native_seed, require_shape
from shortlist.feedback._click_model import ClickModel, for_pairs

_PLOTTED_POINTS = 500


def simulate_regret(
    bandit: Bandit,
    users: ClickModel,
    rounds: int,
    *,
    query: Any = None,
    features: ArrayLike | None = None,
    delay: int = 0,
    batch: int = 1,
    runs: int = 1,
    seed: Seed = None,
) -> Floats:
    """Play copies of a bandit against a click model, and count the clicks that they lose.

    Parameters
    ----------
    bandit : Bandit
        It is left unchanged.
    users : ClickModel
        Fitted, or from parameters. It need not be the model that the bandit assumes.
    rounds : int
        The pages to show in each run.
    query : id, optional
        The query to play. If the model has queries and none is given, each round draws one.
    features : array (items, dimensions) or (queries, items, dimensions)
        For `LinearUCB`. The model's queries and items are taken in order of id.
    delay, batch : int
        A page's clicks wait `delay` rounds, and then for a round that is a multiple of `batch`.
    runs : int
        How many independent runs to make.
    seed : int or Generator, optional

    Returns
    -------
    array (runs, rounds)
        The running total of the best page's expected clicks minus those of the page shown.
    """
    rounds, runs = as_count(rounds, "rounds"), as_count(runs, "runs")
    delay, batch = as_count(delay, "delay", least=0), as_count(batch, "batch")
    delay, batch = min(delay, rounds), min(batch, rounds)
    known = users._pairs
    users._require_ranks(bandit.k)
    items = known.items.ids if bandit._items is None else bandit._items.ids
    known.items.known_rows(items, "the bandit")
    as_count(bandit.k, "the bandit's k", most=len(items))
    queries = known.queries.ids if query is None and len(known.queries) else [query]
    if query is not None:
        known.queries.known_rows(query, "query")
    context = bandit._as_features(features)
    if features is not None:
        shape = (len(queries), len(items), context.shape[2])
        require_shape(context, "features", shape, "the model's queries and items")

    entries = np.array([known.find(each, items) for each in queries])
    best = np.array([_best_reward(users, row, bandit.k) for row in entries])
    model = users._to_native(for_pairs(users._parameters, entries.ravel()), bandit.k)
    game = (model, len(queries), len(items), bandit.k, context, delay, batch)
    random = np.random.default_rng(seed)
    drawn, regret = np.empty(rounds, np.int32), np.empty((runs, rounds))
    for rewards in regret:
        copy.copy(bandit)._core.play(*game, native_seed(random), drawn, rewards)
        np.cumsum(best[drawn] - rewards, out=rewards)
    return regret


def _best_reward(users: ClickModel, entries: Any, k: int) -> float:
    parameters = for_pairs(users._parameters, entries)
    values, discounts = np.ones(len(entries)), np.ones(k)
    ranking = users._best(parameters, values, discounts)
    return expected_reward(users._to_native(parameters, k), ranking[None], values, discounts).item()


def plot_regret(regrets: Mapping[str, ArrayLike], *, ax: Any = None) -> Any:
    """Plot results of `simulate_regret` by name, and return the Matplotlib axes.

    A line is the mean of the runs, in a band that holds the middle 80% of them. Rounds are on a
    logarithmic axis, so regret that grows like log T is straight. Needs the ``plot`` extra.

    Parameters
    ----------
    regrets : dict of str to array (runs, rounds)
    ax : Axes, optional
        By default, those of a new figure.
    """
    curves = {name: as_finite(regret, f"regrets[{name!r}]", 2) for name, regret in regrets.items()}
    if ax is None:
        ax = import_extra("matplotlib.pyplot", "plot").subplots()[1]
    lines = []
    for regret in curves.values():
        rounds = np.unique(np.geomspace(1, regret.shape[1], _PLOTTED_POINTS).round().astype(int))
        shown = regret[:, rounds - 1]
        lines += ax.plot(rounds, shown.mean(axis=0))
        band = np.quantile(shown, [0.1, 0.9], axis=0)
        ax.fill_between(rounds, *band, color=lines[-1].get_color(), alpha=0.2, linewidth=0)
    ax.set(xscale="log", xlabel="rounds", ylabel="expected clicks lost")
    for text in ax.legend(lines, list(map(str, curves))).get_texts():
        text.set_parse_math(False)
    return ax
