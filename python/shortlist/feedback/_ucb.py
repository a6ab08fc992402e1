"""Upper-confidence-bound bandits, one for each assumption about how users read a page."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shortlist import _native
from shortlist._arrays import as_count, as_floats, as_real, require_within
from shortlist._ids import IdMap
from shortlist.feedback._bandit import Bandit
from shortlist.feedback._checks import (
    Floats,
    as_distinct_ids,
    as_integers,
    as_propensities,
    require_distinct,
    require_shape,
)

_MOST_DIMENSIONS = 4096


def _catalogue(items: Any, name: str = "items") -> tuple[IdMap, int | list[Any]]:
    """Return the items' map, and the items as a file will hold them."""
    if isinstance(items, int | np.integer):
        count = as_count(items, name, most=2**31 - 1)
        return IdMap(np.arange(count)), count
    known, ids = as_distinct_ids(items, name)
    return known, ids.tolist()


def _position_bias(bias: ArrayLike, k: int) -> list[float]:
    array = as_propensities(bias, "position_bias", 1)
    require_shape(array, "position_bias", (k,), "k")
    return array.tolist()


class _CountingBandit(Bandit):
    _items: IdMap

    @property
    def items_(self) -> NDArray[Any]:
        """The items, sorted."""
        return self._items.ids

    @property
    def estimates_(self) -> Floats:
        """The mean reward of each item (or ranking) when examined; NaN before any feedback."""
        state = self._state()
        with np.errstate(invalid="ignore"):
            return state["clicks"] / state["exposure"]

    def _start(self, items: Any, k: int, exploration: float, *, cascade: bool) -> None:
        known, stored = _catalogue(items)
        k, exploration = as_count(k, "k", most=len(known)), as_real(exploration, "exploration")
        core = _native.counting_bandit(len(known), [1.0] * k, cascade, exploration)
        super().__init__(core, k, known, {"items": stored, "k": k, "exploration": exploration})


class UCB(_CountingBandit):
    """UCB1 over arms, which assumes nothing about how they are related. See `Bandit`.

    Parameters
    ----------
    arms : int, array of ids, or array (arms, k) of ids
        How many arms there are, or their ids; a page then holds one. Or whole rankings, each
        rewarded with its mean click. Regret grows with their number, so keep to a few.
    exploration : float
        An arm's bound is its mean plus sqrt(exploration x ln(rounds) / pulls).
    """

    def __init__(self, arms: Any, *, exploration: float = 2.0) -> None:
        exploration = as_real(exploration, "exploration")
        if np.ndim(arms) == 2:
            known, rows = IdMap.factorize(arms, "arms")
            as_count(rows.size, "the size of arms")
            require_distinct(rows, "arms")
            k, stored = rows.shape[1], known.ids[rows].tolist()
            core = _native.arm_bandit(rows.astype(np.int64), exploration)
        else:
            k, (known, stored) = 1, _catalogue(arms, "arms")
            core = _native.counting_bandit(len(known), [1.0], False, exploration)
        super().__init__(core, k, known, {"arms": stored, "exploration": exploration})


class TopKUCB(_CountingBandit):
    """For the document-based model, in which users examine the whole page. See `Bandit`.

    Parameters
    ----------
    items : int or array of ids
        How many items there are, or their ids.
    k : int
        The length of a page.
    exploration : float
        An item's bound is its mean plus sqrt(exploration x ln(rounds) / views).
    """

    def __init__(self, items: Any, k: int, *, exploration: float = 1.5) -> None:
        self._start(items, k, exploration, cascade=False)


class CascadeUCB(_CountingBandit):
    """For the cascade model: it learns from a page down to its first click.

    Parameters
    ----------
    items, k, exploration
        See `TopKUCB`. The default exploration is that of the regret bound.

    Examples
    --------
    >>> bandit = CascadeUCB(["a", "b", "c"], k=2)
    >>> bandit.update(["a", "b"], [1, 0])
    >>> bandit.estimates_.tolist()
    [1.0, nan, nan]
    """

    _takes_fractions = False

    def __init__(self, items: Any, k: int, *, exploration: float = 1.5) -> None:
        self._start(items, k, exploration, cascade=True)


class PBMUCB(_CountingBandit):
    """For the position-based model. See `Bandit`.

    Parameters
    ----------
    items : int or array of ids
        How many items there are, or their ids.
    k : int
        The length of a page.
    position_bias : array (k,), optional
        Each rank's chance of being examined, in any order. By default it is estimated.
    exploration : float
        A bound is (clicks + sqrt(exploration x views x ln(rounds))) / expected examinations.
    shuffled : float
        While the bias is estimated, page t is shuffled with a chance of `shuffled` / t.
    seed : int
        For those shuffles.
    """

    _takes_fractions = False

    def __init__(
        self,
        items: Any,
        k: int,
        *,
        position_bias: ArrayLike | None = None,
        exploration: float = 0.6,
        shuffled: float = 200,
        seed: int = 0,
    ) -> None:
        known, stored = _catalogue(items)
        k, exploration = as_count(k, "k", most=len(known)), as_real(exploration, "exploration")
        shuffled = as_real(shuffled, "shuffled")
        seed = as_count(seed, "seed", least=0, most=2**64 - 1)
        if position_bias is None:
            core = _native.bias_learning_bandit(len(known), k, exploration, shuffled, seed)
        else:
            position_bias = _position_bias(position_bias, k)
            core = _native.counting_bandit(len(known), position_bias, False, exploration)
        options: dict[str, Any] = {"items": stored, "k": k, "position_bias": position_bias}
        options |= {"seed": seed, "exploration": exploration, "shuffled": shuffled}
        super().__init__(core, k, known, options)

    @property
    def position_bias_(self) -> Floats:
        """The bias in use: as given, or as estimated so far, with its largest scaled to 1."""
        return np.array(self._options["position_bias"] or self._state()["position_bias"])


class LinearUCB(Bandit):
    """A contextual bandit: attractiveness is linear in the features of a user and an item.

    The candidates may differ from page to page, and what one teaches carries over to the rest.
    Add a constant feature for an intercept. See `Bandit`.

    Parameters
    ----------
    dimensions : int
        The number of features, up to 4,096.
    k : int
        The length of a page.
    position_bias : array (k,), optional
        Each rank's chance of being examined. By default every rank is.
    cascade : bool
        Whether users leave at their first click.
    exploration : float
        A bound is the estimate plus this many times sqrt(x' A^-1 x), where A is the Gram matrix.
    ridge : float
        What is added to the diagonal of A.
    """

    def __init__(
        self,
        dimensions: int,
        k: int,
        *,
        position_bias: ArrayLike | None = None,
        cascade: bool = False,
        exploration: float = 1.0,
        ridge: float = 1.0,
    ) -> None:
        dimensions, k = as_count(dimensions, "dimensions", most=_MOST_DIMENSIONS), as_count(k, "k")
        bias = [1.0] * k if position_bias is None else _position_bias(position_bias, k)
        exploration = as_real(exploration, "exploration")
        ridge = as_real(ridge, "ridge", positive=True)
        self._takes_fractions = not cascade
        core = _native.linear_bandit(dimensions, bias, bool(cascade), exploration, ridge)
        options = {"dimensions": dimensions, "k": k, "position_bias": bias, "ridge": ridge}
        options |= {"cascade": bool(cascade), "exploration": exploration}
        super().__init__(core, k, None, options)

    @property
    def coef_(self) -> Floats:
        """The estimated weight of each feature."""
        from scipy.linalg import solve_triangular

        factor = self._state()["factor"].reshape(self._options["dimensions"], -1)
        return solve_triangular(factor[:, :-1], factor[:, -1]).astype(np.float64)

    def _restore(self, state: dict[str, Floats]) -> None:
        count = self._options["dimensions"]
        if "gram" in state:  # as the first release saved it
            values, vectors = np.linalg.eigh(state["gram"].reshape(count, count))
            roots = np.sqrt(np.maximum(values, 0) + self._options["ridge"])
            rows = np.column_stack([(vectors * roots).T, state["moment"] @ vectors / roots])
            factor: Any = np.linalg.qr(rows, mode="r")
            state = state | {"factor": (factor * np.sign(factor.diagonal())[:, None]).ravel()}
        if not (state["factor"][:: count + 2] > 0).all():
            raise ValueError("the factor's diagonal must be positive")
        super()._restore(state)

    def _as_features(self, features: ArrayLike | None) -> Floats:
        if features is None:
            raise TypeError("LinearUCB needs the features of the candidates")
        array = as_floats(features, "features", ndim=(2, 3), dtype=np.float64)
        shape = (*array.shape[:-1], self._options["dimensions"])
        require_shape(array, "features", shape, "dimensions")
        # Their squares are summed for ever, so one overflow would ruin all that was learned.
        require_within(array, -1e100, 1e100, "features", "finite and below 1e100")
        return array if array.ndim == 3 else array[None]

    def _rows(self, ids: NDArray[Any], context: Floats) -> tuple[NDArray[Any], int]:
        return as_integers(ids, "rankings", 2, -1, context.shape[1] - 1), context.shape[1]
