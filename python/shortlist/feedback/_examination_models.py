"""Click models in which the chance of examining a rank is read from a table."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shortlist import _native
from shortlist._arrays import as_count, extremes
from shortlist.feedback._best import best_by_sorting
from shortlist.feedback._checks import Floats, Integers, as_probabilities, require_shape
from shortlist.feedback._click_model import ClickModel, Parameters
from shortlist.feedback._log import ClickLog, Impressions

_MOST_BROWSED_RANKS = 1000
_UNUSED = np.empty(0)


class DocumentModel(ClickModel):
    """The document-based model: a click depends on the item alone. See `ClickModel`."""

    _reading = _native.Reading.position
    _parameter_names = ("attractiveness",)

    @classmethod
    def from_parameters(cls, attractiveness: ArrayLike) -> "DocumentModel":
        """Build a model from an (items,) or (queries, items) table. Ids count from 0."""
        return cls()._adopt_tables({}, attractiveness=attractiveness)

    def _estimate(self, log: ClickLog) -> Parameters:
        return self._counted(log, cascade=False)

    def _to_native(self, parameters: Parameters, n_ranks: int) -> _native.ClickModel:
        attractiveness = parameters["attractiveness"]
        return _native.ClickModel(self._reading, attractiveness, np.ones(n_ranks), _UNUSED, 1)

    def _best(self, parameters: Parameters, values: Floats, discounts: Floats) -> Integers:
        return best_by_sorting(parameters["attractiveness"] * values, discounts)


class _ExaminationModel(ClickModel):
    # "identified" is 1 for each rank whose examination the log determines, else 0.
    _parameter_names = ("attractiveness", "examination", "bias", "identified")

    def _estimate(self, log: ClickLog) -> Parameters:
        first_slots = self._first_slots(log.n_ranks)
        fit = _native.ExaminationFit(
            log._to_native(log.pairs),
            self._reading,
            log.n_pairs,
            int(first_slots[-1]),
            self.smoothing,
        )
        self.iterations_ = self._converge(fit.step)
        self._converge(fit.step_bias)
        bias = fit.bias()
        return {
            "attractiveness": fit.attractiveness(),
            "examination": fit.examination(),
            "bias": bias / bias.max(),
            "identified": np.maximum.reduceat(fit.identified(), first_slots[:-1]).astype(float),
        }

    def _to_native(self, parameters: Parameters, n_ranks: int) -> _native.ClickModel:
        attractiveness, examination = parameters["attractiveness"], parameters["examination"]
        return _native.ClickModel(self._reading, attractiveness, examination, _UNUSED, 1)

    def _check(self, parameters: Parameters) -> None:
        slots = self._first_slots(as_count(len(parameters["identified"]), "the number of ranks"))
        for name in ("examination", "bias"):
            require_shape(parameters[name], name, (slots[-1],), "the ranks")

    def _for_propensities(self, parameters: Parameters, log: Impressions) -> Parameters:
        self._require_identified(log.ranks)
        return parameters | {"examination": parameters["bias"]}

    def _require_identified(self, ranks: NDArray[np.integer[Any]]) -> None:
        identified = self._parameters["identified"]
        if extremes(identified)[0] == 0 and not (identified := identified[ranks]).all():
            raise ValueError(
                f"the fitted log cannot tell the effect of rank {ranks[identified.argmin()] + 1} "
                "(from 1) from that of the items shown there: no clicked item ties it to the top "
                "rank. Log pages that are sometimes shuffled, or that come from several rankers"
            )

    @property
    def _n_ranks(self) -> int:
        return len(self._parameters["identified"])

    def _first_slots(self, n_ranks: int) -> Integers:
        """Return where each rank's entries start in the examination table, then its length."""
        return np.arange(n_ranks + 1)


class PBM(_ExaminationModel):
    """The position-based model: each rank has its own chance of being examined.

    See `ClickModel` for the parameters and methods.

    Attributes
    ----------
    examination_ : array (ranks,)
        Clicks only determine its product with attractiveness, so a fit scales its largest to 1.
    position_bias_ : array (ranks,)
        The same, but estimated only by comparing each pair with itself at other ranks. Where
        pairs are rare, `examination_` also takes up the ranker's skill, which helps to predict
        clicks but overstates the bias. `propensities` uses this one.

    Examples
    --------
    >>> model = PBM.from_parameters([0.2, 0.8], examination=[1.0, 0.5])
    >>> model.predict(None, [[0, 1]]).tolist(), model.best_ranking().tolist()
    ([[0.2, 0.4]], [1, 0])
    """

    _reading = _native.Reading.position

    @classmethod
    def from_parameters(cls, attractiveness: ArrayLike, examination: ArrayLike) -> "PBM":
        """Build a model from an (items,) or (queries, items) table. Ids count from 0."""
        table = as_probabilities(examination, "examination", 1).copy()
        shared = {"examination": table, "bias": table, "identified": np.ones(len(table))}
        return cls()._adopt_tables(shared, attractiveness=attractiveness)

    @property
    def examination_(self) -> Floats:
        return self._parameters["examination"]

    @property
    def position_bias_(self) -> Floats:
        self._require_identified(np.arange(self._n_ranks))
        return self._parameters["bias"]

    def _propensities(self, log: Impressions) -> Floats:
        self._require_ranks(log.n_ranks)
        self._require_identified(log.ranks)
        return log._at_ranks(self._parameters["bias"])

    def _best(self, parameters: Parameters, values: Floats, discounts: Floats) -> Integers:
        weights = discounts * self.examination_[: len(discounts)]
        return best_by_sorting(parameters["attractiveness"] * values, weights)


class UBM(_ExaminationModel):
    """The user browsing model: examination depends on the rank and on that of the last click.

    It reads pages of up to 1,000 ranks. See `ClickModel` for the parameters and methods.

    Attributes
    ----------
    examination_ : array (ranks, ranks)
        Entry [r, j] is for rank r (from 0) when the last click was at rank j - 1; j = 0 is for no
        click yet. Entries above the diagonal are unused. A fit scales the largest to 1.
    """

    _reading = _native.Reading.browsing

    @classmethod
    def from_parameters(cls, attractiveness: ArrayLike, examination: ArrayLike) -> "UBM":
        """Build a model from an (items,) or (queries, items) table. Ids count from 0."""
        table = as_probabilities(examination, "examination", 2)
        n_ranks = math.isqrt(table.size)
        require_shape(table, "examination", (n_ranks, n_ranks), "(ranks, ranks)")
        table = table[np.tril_indices(n_ranks)]
        shared = {"examination": table, "bias": table, "identified": np.ones(n_ranks)}
        return cls()._adopt_tables(shared, attractiveness=attractiveness)

    @property
    def examination_(self) -> Floats:
        table = np.zeros((self._n_ranks, self._n_ranks))
        table[np.tril_indices(self._n_ranks)] = self._parameters["examination"]
        return table

    def _first_slots(self, n_ranks: int) -> Integers:
        as_count(n_ranks, "the number of ranks", most=_MOST_BROWSED_RANKS)
        return np.cumsum(np.arange(n_ranks + 1))
