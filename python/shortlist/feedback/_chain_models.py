"""Click models in which the user reads from the top down, until satisfied or tired."""

import numpy as np
from numpy.typing import ArrayLike

from shortlist import _native
from shortlist.feedback._best import best_by_sorting, best_chain
from shortlist.feedback._checks import Floats, Integers, as_probabilities, require_shape
from shortlist.feedback._click_model import ClickModel, Parameters
from shortlist.feedback._log import ClickLog


class _ChainModel(ClickModel):
    _reading = _native.Reading.chain

    def _to_native(self, parameters: Parameters, n_ranks: int) -> _native.ClickModel:
        attractiveness, satisfaction, continuation = _chain(parameters)
        return _native.ClickModel(
            self._reading, attractiveness, np.empty(0), satisfaction, continuation
        )

    def _best(self, parameters: Parameters, values: Floats, discounts: Floats) -> Integers:
        attractiveness, satisfaction, continuation = _chain(parameters)
        satisfaction = satisfaction if len(satisfaction) else np.ones(1)
        if (np.diff(discounts) <= 0).all():
            if (satisfaction == 1).all() and np.ptp(values) == 0:
                # This order has the best chance of a click within every prefix at once.
                return best_by_sorting(attractiveness, discounts)
            ratio = discounts[1] / discounts[0] if len(discounts) > 1 and discounts[0] else 1
            if np.allclose(discounts[1:], ratio * discounts[:-1], rtol=1e-9, atol=0):
                passing = ratio * continuation * (1 - attractiveness * satisfaction)
                return best_chain(attractiveness * values, passing, len(discounts))
        return super()._best(parameters, values, discounts)


def _chain(parameters: Parameters) -> tuple[Floats, Floats, float]:
    """Return a DBN's parameters. A cascade has no satisfaction: every click ends the search."""
    attractiveness = parameters["attractiveness"]
    if "satisfaction" not in parameters:
        return attractiveness, np.empty(0), 1.0
    return attractiveness, parameters["satisfaction"], parameters["continuation"].item()


class CascadeModel(_ChainModel):
    """The cascade model: the user clicks the first attractive item, and leaves.

    A fit reads each page down to its first click. A second click is impossible in this model, and
    is scored as having probability 1e-6. See `ClickModel` for the parameters and methods.
    """

    _parameter_names = ("attractiveness",)

    @classmethod
    def from_parameters(cls, attractiveness: ArrayLike) -> "CascadeModel":
        """Build a model from an (items,) or (queries, items) table. Ids count from 0."""
        return cls()._adopt_tables({}, attractiveness=attractiveness)

    def _estimate(self, log: ClickLog) -> Parameters:
        return self._counted(log, cascade=True)


class DBN(_ChainModel):
    """The dynamic Bayesian network: a cascade in which a click may not satisfy, and users tire.

    See `ClickModel` for the parameters and methods.

    Attributes
    ----------
    satisfaction_ : array
        For each pair, the chance that a click on it ends the search.
    continuation_ : float
        The chance that an unsatisfied user goes on to the next rank.
    """

    _parameter_names = ("attractiveness", "satisfaction", "continuation")

    @classmethod
    def from_parameters(
        cls, attractiveness: ArrayLike, satisfaction: ArrayLike, continuation: float
    ) -> "DBN":
        """Build a model from (items,) or (queries, items) tables. Ids count from 0."""
        shared = {"continuation": as_probabilities([continuation], "continuation", 1)}
        return cls()._adopt_tables(shared, attractiveness=attractiveness, satisfaction=satisfaction)

    @property
    def satisfaction_(self) -> Floats:
        return self._parameters["satisfaction"][:-1]

    @property
    def continuation_(self) -> float:
        return self._parameters["continuation"].item()

    def _check(self, parameters: Parameters) -> None:
        require_shape(parameters["continuation"], "continuation", (1,), "a single number")

    def _estimate(self, log: ClickLog) -> Parameters:
        fit = _native.ChainFit(log._to_native(log.pairs), log.n_pairs, self.smoothing)
        self.iterations_ = self._converge(fit.step)
        return {
            "attractiveness": fit.attractiveness(),
            "satisfaction": fit.satisfaction(),
            "continuation": np.array([fit.continuation]),
        }
