"""The epoch loop of the factor models: progress, early stopping, and what is stored."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from shortlist import _native
from shortlist._arrays import as_count, as_floats, require_finite
from shortlist._files import Arrays
from shortlist._runtime import progress_bar
from shortlist.recommend._catalog import Catalog
from shortlist.recommend._evaluate import Truth
from shortlist.recommend._factors import Factors, padded, zeros
from shortlist.recommend._log import Interactions
from shortlist.recommend._serving import State
from shortlist.recommend._vectors import VectorRecommender

MOST_FACTORS = 4096
_VALIDATION_USERS = 4000
_VALIDATION_CUTOFF = 20


@dataclass(kw_only=True, eq=False)
class FactorModel(VectorRecommender):
    """The base class of the models that learn a vector for each user and item, epoch by epoch.

    Attributes
    ----------
    regularization_ : float
        The regularisation that was used.
    epochs_ : int
        The epoch whose factors were kept.
    validation_scores_ : dict of int to float
        By epoch: NDCG@20 on up to 4,000 of the validation users, or for ratings the RMSE.
    """

    factors: int = 64
    epochs: int = 15
    patience: int = 3

    _explicit: ClassVar[bool] = False
    _epochs_per_check: ClassVar[int] = 1
    # The attributes that training sets, besides the factors. They are numbers.
    _learned: ClassVar[tuple[str, ...]] = ("regularization_", "epochs_")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.factors = as_count(self.factors, "factors", most=MOST_FACTORS)
        self.epochs = as_count(self.epochs, "epochs")
        self.patience = as_count(self.patience, "patience")

    @abstractmethod
    def _epochs(self) -> Iterator[None]:
        """Train `_user_factors` and `_item_factors`, from zeros, and yield after each epoch."""

    def _columns(self) -> int:
        return self.factors

    def _make_vectors(self) -> tuple[Factors, Factors]:
        return self._user_factors[:, : self._width], self._item_factors[:, : self._width]

    @cached_property
    def _fixed_items(self) -> Factors:
        """The item factors as folding in takes them. Those from a file have no padding."""
        items = self._item_factors
        return padded(items) if items.shape[1] % _native.FACTOR_PADDING else items

    def _fit(self, log: Interactions, validation: Interactions | None) -> None:
        self._train(Catalog.of(log, explicit=self._explicit), self._epochs, validation)

    def _train(
        self,
        catalog: Catalog,
        epochs: Callable[[], Iterator[None]],
        validation: Interactions | None,
    ) -> None:
        self._catalog, self._width = catalog, self._columns()
        self._user_factors = zeros(len(catalog.users), self._width)
        self._item_factors = zeros(len(catalog.items), self._width)
        self.validation_scores_: dict[int, float] = {}
        self._setbacks = 0  # the checks so far that brought no improvement
        stopping = None if validation is None else _EarlyStopping(self, validation)
        with progress_bar(type(self).__name__, self.epochs, "epoch") as advance:
            for epoch, _ in enumerate(epochs(), 1):
                self.epochs_ = epoch
                advance(1)
                if stopping and epoch % self._epochs_per_check == 0 and stopping.is_time_to_stop():
                    break
        if stopping:
            stopping.keep_best()
        self._require_converged()

    def _require_converged(self) -> None:
        for factors in (self._user_factors, self._item_factors):
            if not max(factors.max(), -factors.min()) < 1e15:  # or their products would overflow
                raise ValueError(
                    "training diverged: raise regularization, lower any learning_rate, or scale "
                    "the values down"
                )

    def _validator(self, validation: Interactions) -> Callable[[], float]:
        """Return a function that scores the model as it then stands."""
        known = self._catalog.users.rows(validation.users, "the validation users") >= 0
        if not known.any():
            raise ValueError("no user of the validation data is in the training data")
        truth = Truth.of(validation[known]).sample(_VALIDATION_USERS)
        metric = f"ndcg@{_VALIDATION_CUTOFF}"
        return lambda: truth.measure(
            self.recommend(truth.users.ids, _VALIDATION_CUTOFF, exact=True), [metric]
        )[metric]

    def _state(self) -> State:
        arrays = self._catalog.to_arrays()
        arrays["user_factors"] = self._user_factors[:, : self._width]
        arrays["item_factors"] = self._item_factors[:, : self._width]
        index, index_arrays = self._index_state()
        settings = {
            "options": self._options(),
            "learned": {name: getattr(self, name) for name in self._learned},
            "validation_scores": list(self.validation_scores_.items()),
            "index": index,
        }
        return settings, arrays | index_arrays

    @classmethod
    def _from_state(cls, settings: dict[str, Any], arrays: Arrays) -> Any:
        model = cls(**settings["options"])
        model._catalog = Catalog.from_arrays(arrays, explicit=cls._explicit)
        model._width = model._columns()
        for name, count in zip(
            ("user_factors", "item_factors"), model._catalog.seen.shape, strict=True
        ):
            factors = as_floats(arrays[name], name, ndim=2)
            require_finite(factors, name)
            if factors.shape != (count, model._width):
                raise ValueError(f"{name} has shape {factors.shape}")
            setattr(model, f"_{name}", factors)
        for name in cls._learned:
            setattr(model, name, settings["learned"][name] + 0)
        model.validation_scores_ = dict(settings["validation_scores"])
        model._restore_index(settings["index"], arrays)
        return model


class _EarlyStopping:
    def __init__(self, model: FactorModel, validation: Interactions) -> None:
        self._model, self._score = model, model._validator(validation)
        self._best_loss, self._best = np.inf, dict[str, Any]()
        self._checks_since_best = 0

    def is_time_to_stop(self) -> bool:
        model = self._model
        model._require_converged()
        score = model.validation_scores_[model.epochs_] = self._score()
        model._forget_vectors()
        loss = score if model._explicit else -score
        if loss < self._best_loss:
            self._best_loss, self._checks_since_best = loss, 0
            self._best = {name: getattr(model, name) for name in model._learned}
            for name in ("_user_factors", "_item_factors"):
                self._best[name] = padded(getattr(model, name))
        else:
            self._checks_since_best += 1
            model._setbacks += 1
        return self._checks_since_best >= model.patience

    def keep_best(self) -> None:
        if self._model.epochs_ not in self._model.validation_scores_:
            self.is_time_to_stop()
        self._model.__dict__.update(self._best)
