"""Bayesian personalised ranking (Rendle, Freudenthaler, Gantner and Schmidt-Thieme, 2009)."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shortlist import _native
from shortlist._arrays import as_count, as_real, require_choice
from shortlist._ids import IdMap
from shortlist.recommend._catalog import Catalog, to_matrix
from shortlist.recommend._factors import Factors, randomize, zeros
from shortlist.recommend._log import Interactions
from shortlist.recommend._request import Lists
from shortlist.recommend._training import FactorModel

# By the kind of negatives. Uniform ones are mostly easy, and need more and longer steps.
_DEFAULTS = {
    "adaptive": {"factors": 64, "epochs": 50, "learning_rate": 0.3},
    "uniform": {"factors": 128, "epochs": 200, "learning_rate": 0.6},
    "popularity": {"factors": 64, "epochs": 200, "learning_rate": 0.3},
}
_REGULARIZATION = {"uniform": 0.003, "popularity": 0.012}
_TRIPLES_REGULARIZATION = 0.02
_INITIAL_NORM = 0.1
_FOLD_IN_EPOCHS = 40


@dataclass(kw_only=True, eq=False)
class BPR(FactorModel, kind="recommend.BPR"):
    """Matrix factorisation that learns to rank what a user chose above what they did not.

    An epoch takes one step of stochastic gradient descent on BPR-OPT for each (user, item) pair,
    however often the log repeats it, against a negative that is none of the user's positives.

    Parameters
    ----------
    factors : int, optional
        By default 64, or 128 for uniform negatives.
    epochs : int, optional
        By default 50 for adaptive negatives, and 200 for the others, whose steps teach less.
    learning_rate : float, optional
        By default 0.3, or 0.6 for uniform negatives. It falls in a straight line to 0 over the
        epochs. With validation data, it is also capped at a level that halves after each check
        that brings no improvement. No step moves its own pair of scores apart by more than about
        4, which keeps training stable.
    regularization : float, optional
        The L2 penalty in each step. By default ``0.005 + 0.007 * log2(candidates)``, since harder
        negatives have larger gradients; 0.003 for uniform negatives, and 0.012 by popularity.
    negatives : {"adaptive", "uniform", "popularity"}
        The best-scored of `candidates` uniform draws; one uniform draw; or one draw in proportion
        to popularity. The last learns scores relative to popularity, so serving adds its logarithm.
    candidates : int, optional
        For adaptive negatives; at most 256. By default a quarter of the items over those of the
        mean user, from 1 to 32: in a small catalogue, the best of many would be the very items to
        recommend.
    patience : int
        With validation data, stop after so many checks without improvement, 3 epochs apart.
    index, recall, seed, threads
        See `VectorRecommender`.

    Attributes
    ----------
    candidates_ : int
        The number that was used. See `FactorModel` for the rest.

    Examples
    --------
    >>> users, items = ["ann", "ann", "bo", "bo", "bo", "cy"], ["a", "b", "a", "b", "c", "d"]
    >>> BPR().fit(users, items).recommend("bo", k=2).ids.tolist()
    ['d', '']
    """

    factors: int = None  # type: ignore[assignment]
    epochs: int = None  # type: ignore[assignment]
    learning_rate: float = None  # type: ignore[assignment]
    regularization: float | None = None
    negatives: str = "adaptive"
    candidates: int | None = None

    _epochs_per_check = 3
    _learned = (*FactorModel._learned, "candidates_")

    def __post_init__(self) -> None:
        require_choice(self.negatives, "negatives", _DEFAULTS)
        for name, default in _DEFAULTS[self.negatives].items():
            if getattr(self, name) is None:
                setattr(self, name, default)
        super().__post_init__()
        self.learning_rate = as_real(self.learning_rate, "learning_rate", positive=True)
        if self.regularization is not None:
            self.regularization = as_real(self.regularization, "regularization")
        if self.candidates is not None:
            self.candidates = as_count(self.candidates, "candidates", most=_native.MOST_CANDIDATES)
            if self.negatives != "adaptive":
                raise ValueError(f"candidates is for adaptive negatives, not {self.negatives} ones")

    def fit_triples(self, users: Any, better: Any, worse: Any, *, validation: Any = None) -> "BPR":
        """Learn from rows that each say: this user prefers item `better` to item `worse`.

        No negatives are drawn, and one thread is used. The default regularisation is 0.02.

        Parameters
        ----------
        users, better, worse : array_like of ids
            The `better` items count as seen.
        validation : optional
            As for `fit`.
        """
        wins, losses = Interactions(users, better), Interactions(users, worse)
        if len(wins) == 0:
            raise ValueError("there are no triples to learn from")
        user_map, rows = IdMap.factorize(wins.users, "users")
        # Through objects if the types differ, since NumPy would round large integers to floats.
        common = wins.items.dtype if wins.items.dtype == losses.items.dtype else np.dtype(object)
        both = np.stack([wins.items, losses.items], axis=1, dtype=common)
        item_map, pairs = IdMap.factorize(both, "better and worse")
        if (same := pairs[:, 0] == pairs[:, 1]).any():
            raise ValueError(f"better and worse are the same item in row {same.argmax()}")
        seen = to_matrix(rows, pairs[:, 0], None, (len(user_map), len(item_map)))
        triples = np.column_stack([rows, pairs])
        # The logarithm of popularity corrects for drawn negatives, and there are none.
        if self.negatives == "popularity":
            raise ValueError("triples name their own negatives: leave out negatives='popularity'")
        fresh = replace(self)

        def epoch(number: int, rate: float) -> None:
            factors = fresh._user_factors, fresh._item_factors
            _native.bpr_triples_epoch(
                *factors, triples, rate, fresh.regularization_, fresh.seed, number
            )

        fresh._train(
            Catalog(user_map, item_map, seen, explicit=False),
            lambda: fresh._descend(epoch, _TRIPLES_REGULARIZATION),
            None if validation is None else Interactions(validation),
        )
        return self._become(fresh)

    def _epochs(self) -> Iterator[None]:
        users_of_item = Lists.of_matrix(self._catalog.feedback.tocsc()).pattern(len(self.user_ids_))

        def epoch(number: int, rate: float) -> None:
            _native.bpr_epoch(
                self._user_factors,
                self._item_factors,
                users_of_item,
                self.negatives == "popularity",
                self.candidates_,
                rate,
                self.regularization_,
                self.seed,
                number,
                self.threads,
            )

        return self._descend(epoch)

    def _descend(
        self, epoch: Callable[[int, float], None], default: float | None = None
    ) -> Iterator[None]:
        self.candidates_ = self._choose_candidates()
        if default is None:
            default = _REGULARIZATION.get(
                self.negatives, 0.005 + 0.007 * math.log2(self.candidates_)
            )
        self.regularization_ = default if self.regularization is None else self.regularization
        random = np.random.default_rng(self.seed)
        for factors in (self._user_factors, self._item_factors):
            randomize(factors, slice(self.factors), _INITIAL_NORM, random)
        for number in range(self.epochs):
            epoch(number, self.learning_rate * min(1 - number / self.epochs, 0.5**self._setbacks))
            yield

    def _choose_candidates(self) -> int:
        if self.negatives != "adaptive":
            return 1
        users, items = self._catalog.feedback.shape
        return self.candidates or min(max(users * items // (4 * self._catalog.feedback.nnz), 1), 32)

    def _fold_in(self, histories: Lists, threads: int | None) -> Factors:
        factors = zeros(len(histories.lengths), self._width)
        _native.bpr_fold_in(
            factors,
            self._fixed_items,
            histories.pattern(len(self._item_factors)),
            self._pool if self.negatives == "popularity" else None,
            self.candidates_,
            np.linspace(self.learning_rate, 0, _FOLD_IN_EPOCHS, endpoint=False, dtype=np.float32),
            self.regularization_,
            self.seed,
            threads,
        )
        return self._with_bias(factors, 1)

    @cached_property
    def _pool(self) -> _native.Pattern:
        """What negatives by popularity are drawn from. Checking it reads the whole log."""
        return Lists.of_matrix(self._catalog.feedback).pattern(len(self._item_factors))

    def _make_vectors(self) -> tuple[Factors, Factors]:
        log_popularity = np.log(np.maximum(self._catalog.popularity, 0.5))
        return self._with_bias(self._user_factors, 1), self._with_bias(
            self._item_factors, log_popularity
        )

    def _with_bias(self, factors: Factors, bias: float | NDArray[Any]) -> Factors:
        if self.negatives != "popularity":
            return factors[:, : self._width]
        return np.insert(factors[:, : self._width], self._width, bias, axis=1)

    def _traits(self) -> Factors:
        return self._item_factors[:, : self._width]
