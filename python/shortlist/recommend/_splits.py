"""Ways to hold out part of a log. Each returns ``(train, test)``, with rows in their old order."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from shortlist._arrays import as_count, as_real
from shortlist._ids import IdMap
from shortlist.recommend._log import Interactions, as_times, by_user_and_time

Split = tuple[Interactions, Interactions]


def random_split(data: Any, *, test: float = 0.2, seed: int = 0) -> Split:
    """Hold out a random share of the (user, item) pairs.

    A pair that the log repeats falls on one side only, so the test never holds a training pair.

    Parameters
    ----------
    data : Interactions, DataFrame, sparse matrix or tuple of columns
    test : float
        The share to hold out.
    seed : int

    Returns
    -------
    train, test : Interactions
    """
    log, share = Interactions(data), _as_share(test)
    order = _shuffled_pairs(log, as_count(seed, "seed", least=0))
    return _split(log, order < round(share * (order.max(initial=-1) + 1)))


def leave_last_out(data: Any, *, count: int = 1) -> Split:
    """Hold out each user's last `count` rows, but never the user's first.

    Parameters
    ----------
    data : Interactions, DataFrame, sparse matrix or tuple of columns
        Rows are ordered by time. Ties, and a log without times, keep the order of the rows.
    count : int

    Returns
    -------
    train, test : Interactions
    """
    log = Interactions(data)
    position, length = positions_in_history(log, log.times)
    return _split(log, (position >= length - as_count(count, "count")) & (position > 0))


def time_split(data: Any, *, test: float = 0.2, at: Any = None, per_user: bool = False) -> Split:
    """Hold out the latest rows.

    Parameters
    ----------
    data : Interactions, DataFrame or tuple of columns
        It must have times.
    test : float
        The share to hold out. Rows of one instant stay together, so it is met only roughly.
    at : number or date, optional
        In place of `test`: hold out the rows from this time on.
    per_user : bool
        Hold out the latest share of each user's rows. Then every test user has a history, but the
        training data of one user may be later than the test data of another.

    Returns
    -------
    train, test : Interactions
    """
    log, share = Interactions(data), _as_share(test)
    if log.times is None:
        raise ValueError("a split by time needs times")
    if at is not None:
        if per_user:
            raise ValueError("give at= or per_user=True, not both")
        moment = as_times([at], "at")[0]
        if len(log) and not log.times.min() < moment <= log.times.max():
            raise ValueError(
                f"at={at!r} is the time {moment}, but the log's run from {log.times.min()} to "
                f"{log.times.max()}, so one side would be empty. Dates count in seconds"
            )
        return _split(log, log.times >= moment)
    return _split(
        log, _latest_of_each(log, log.times, share) if per_user else _latest(log.times, share)
    )


def hold_out_labels(log: Interactions, share: float, seed: int) -> Split:
    """Split off what a second stage learns from.

    That is the latest of each user's rows, or random ones without times. With times it is also the
    end of the whole log, which shows the second stage new users and what has lately been popular.
    """
    if log.times is None:
        return _split(log, _latest_of_each(log, _shuffled_pairs(log, seed), share))
    return _split(log, _latest_of_each(log, log.times, share) | _latest(log.times, share / 2))


def positions_in_history(
    log: Interactions, times: NDArray[Any] | None
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return each row's position among its user's rows, and how many rows that user has."""
    users = IdMap.factorize(log._users, "users")[1]
    order, starts = by_user_and_time(users, times)
    lengths = np.diff(starts)
    position = np.empty(len(log), np.int64)
    position[order] = np.arange(len(log)) - np.repeat(starts[:-1], lengths)
    return position, lengths[users]


def _latest_of_each(log: Interactions, times: NDArray[Any], share: float) -> NDArray[np.bool_]:
    position, length = positions_in_history(log, times)
    return (position >= length - np.round(share * length)) & (position > 0)


def _latest(times: NDArray[Any], share: float) -> NDArray[np.bool_]:
    if len(times) == 0:
        return np.zeros(0, bool)
    last_kept = max(len(times) - round(share * len(times)) - 1, 0)
    return times > np.partition(times, last_kept)[last_kept]


def _shuffled_pairs(log: Interactions, seed: int) -> NDArray[np.int64]:
    """Number the distinct pairs at random, whatever the order of the rows; return each row's."""
    users = IdMap.factorize(log._users, "users")[1]
    items, columns = IdMap.factorize(log._items, "items")
    distinct, pairs = np.unique(users.astype(np.int64) * len(items) + columns, return_inverse=True)
    return np.random.default_rng(seed).permutation(len(distinct))[pairs]


def _as_share(test: Any) -> float:
    return as_real(test, "test", positive=True, below=1)


def _split(log: Interactions, held_out: NDArray[np.bool_]) -> Split:
    return log[~held_out], log[held_out]
