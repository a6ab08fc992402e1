"""What the neural recommenders share: fitting, validation, serving and files."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import torch as safetensors
from torch import Tensor

from shortlist._arrays import as_count, as_floats, as_real, require_choice, require_finite
from shortlist._files import Arrays, nest, unnest
from shortlist._ids import UNKNOWN, Rows
from shortlist.nn import _histories, _tree_search
from shortlist.nn._features import Features
from shortlist.nn._hierarchical import HierarchicalSoftmax, TreeModel
from shortlist.nn._objectives import LOSSES, NEGATIVES, Objective, Targets
from shortlist.nn._tensors import device_of
from shortlist.nn._towers import Tower
from shortlist.nn._training import (
    PRECISIONS,
    Task,
    Trainer,
    limited_threads,
    seeded,
    wants_bfloat16,
)
from shortlist.nn._trees import clustering_tree, huffman_tree
from shortlist.nn._validation import RankingCheck, as_log, held_out
from shortlist.recommend import Interactions, VectorRecommender, _serving
from shortlist.recommend._catalog import Catalog
from shortlist.recommend._factors import Factors
from shortlist.recommend._request import Filters, Lists, Request
from shortlist.recommend._serving import State, Top

_UNCHECKED_STEPS = 600  # for a log with too few users to hold any back
_ENTRIES_AT_ONCE = 4096


@dataclass(kw_only=True, eq=False)
class NeuralRecommender(VectorRecommender):
    """The base class of the recommenders that train a network.

    Given `validation`, `fit` stops on that and keeps its best weights. Otherwise it holds back a
    little of the log to stop on, and then goes on briefly with the whole log.

    Parameters
    ----------
    dim : int
    item_features : Features, optional
        Items that are here but not in the log join the catalogue.
    loss : str
        ``softmax``, ``infonce``, ``negative_sampling``, ``hierarchical``, ``squared``, or on lists
        of targets and negatives ``lambdarank``, ``ranknet``, ``hinge``, ``listmle``, ``gumbel`` or
        ``gaussian``. ``auto`` is the first for a small catalogue, and otherwise the second.
    negatives : {"uniform", "in_batch", "popularity", "adaptive"}, optional
        By default by popularity for InfoNCE, and uniform for the other sampled losses.
    samples : int, optional
        Negatives for each batch. By default a few thousand for InfoNCE, and otherwise 128.
    tree : {"huffman", "clustering"}
        For the hierarchical softmax.
    temperature : float or None
        Scores are cosines divided by this, or with None inner products.
    epochs : int
        The most, or without early stopping the exact number.
    early_stopping : bool
    patience : int
        Stop after so many checks with no gain. One comes each epoch, within 25 to 400 steps.
    batch_size : int, optional
        Interactions in a batch. By default it follows the size of the log.
    learning_rate, weight_decay : float
        For AdamW.
    device : str
        Where to train. The fitted network is on the CPU; `network_.to(device)` serves from another.
    precision : {"auto", "float32", "bfloat16"}
        Of the products in training. By default bfloat16 for large batches on a CPU that has it.
    index, recall
        See `shortlist.recommend.VectorRecommender`.
    seed, threads
        The same seed and number of threads give the same model on the same machine.

    Attributes
    ----------
    network_ : torch.nn.Module
    epochs_ : float
        The epochs behind the weights that were kept.
    validation_scores_ : dict of float to float
        By epoch: NDCG@50 on up to 4,000 users, or for ratings minus the RMSE.
    """

    dim: int = 64
    item_features: Features | None = None
    loss: str = "auto"
    negatives: str | None = None
    samples: int | None = None
    tree: str = "huffman"
    temperature: float | None = 0.1
    epochs: int = 200
    early_stopping: bool = True
    patience: int = 5
    batch_size: int | None = None
    learning_rate: float = 0.003
    weight_decay: float = 0.0
    device: str = "cpu"
    precision: str = "auto"

    _features: ClassVar[tuple[str, ...]] = ("item_features",)
    _usual_batch: ClassVar[int]
    _usual_samples: ClassVar[int]

    def __post_init__(self) -> None:
        super().__post_init__()
        self.dim = as_count(self.dim, "dim", most=4096)
        self.epochs = as_count(self.epochs, "epochs")
        self.patience = as_count(self.patience, "patience")
        for name in ("samples", "batch_size"):
            if (count := getattr(self, name)) is not None:
                setattr(self, name, as_count(count, name))
        if self.temperature is not None:
            self.temperature = as_real(self.temperature, "temperature", positive=True)
        self.learning_rate = as_real(self.learning_rate, "learning_rate", positive=True)
        self.weight_decay = as_real(self.weight_decay, "weight_decay")
        require_choice(self.loss, "loss", ("auto", *LOSSES))
        require_choice(self.negatives, "negatives", (None, *NEGATIVES))
        require_choice(self.tree, "tree", ("huffman", "clustering"))
        if self.loss in ("softmax", "hierarchical") and (self.negatives or self.samples):
            raise ValueError(f"the {self.loss} loss draws no negatives")
        if self.negatives == "in_batch" and self.samples:
            raise ValueError("in-batch negatives are as many as the batch's targets: omit samples")
        if self.tree != "huffman" and self.loss != "hierarchical":
            raise ValueError("tree is for loss='hierarchical'")
        require_choice(self.precision, "precision", PRECISIONS)
        require_choice(self.early_stopping, "early_stopping", (True, False))
        self.early_stopping = bool(self.early_stopping)
        self.device = str(torch.device(self.device))
        for name in self._features:
            if not isinstance(getattr(self, name), Features | None):
                raise TypeError(f"{name} must be Features(ids, values), or Features.from_tags(...)")

    def to_index(self, kind: str = "learned") -> Any:
        """Return a new inner-product index of `item_vectors_`, to search with users' vectors.

        Its ids are positions in `item_ids_`. `kind` is ``"learned"``, ``"exact"`` or ``"lsh"``.
        """
        require_choice(kind, "kind", _serving.INDEXES)
        self._require_fitted()
        if self._tree_head is not None:
            raise ValueError("this model scores an item by a path through a tree, not by a vector")
        return self._item_index(kind)

    # What a subclass says.

    @abstractmethod
    def _read(self, log: Interactions) -> Lists:
        """Return what to learn from for each user, with what is best held back at the end."""

    @abstractmethod
    def _held_back(self, lengths: NDArray[Any]) -> NDArray[Any]:
        """Return how many of their entries users would give to validation."""

    @abstractmethod
    def _build(self, structure: Arrays) -> Any:
        """Return a new network, with a `head` and an `item_vectors` method."""

    @abstractmethod
    def _task(self, lists: Lists, batch_size: int, random: np.random.Generator) -> Task: ...

    @abstractmethod
    def _encode(self, lists: Lists, users: NDArray[Any] | None) -> Tensor:
        """Return the vectors of a few users, or of strangers, with these histories."""

    def _is_explicit(self, log: Interactions) -> bool:
        return False

    def _learn_structure(self, lists: Lists) -> dict[str, NDArray[Any]]:
        """Return what the network needs of the data before it can be built."""
        if self.loss != "hierarchical":
            return {}
        if self.tree == "huffman":
            return {"tree": huffman_tree(self._catalog.popularity)}
        vectors = self._neighbourhoods(lists)
        return {"tree": clustering_tree(vectors, seed=self.seed, threads=self.threads)}

    # Training.

    def _fit(self, log: Interactions, validation: Interactions | None) -> None:
        self._catalog = self._with_new_items(Catalog.of(log, explicit=self._is_explicit(log)))
        everything = lists = self._read(log)
        if validation is None and self.early_stopping:
            held = held_out(lists, self._held_back(lists.lengths), self.seed)
            if held is not None:
                lists = everything.only(~held)
                validation = as_log(self._catalog, everything.only(held))
        elif validation is not None and not self.early_stopping:
            raise ValueError("validation is for early stopping, which this model has turned off")
        # Every step updates all the embeddings, so a large catalogue needs large batches.
        largest = max(self._usual_batch, len(self._catalog.items) // 64)
        batch_size = self.batch_size or min(max(len(lists.items) // 32, 128), largest)
        device, random = torch.device(self.device), np.random.default_rng(self.seed)
        with limited_threads(self.threads), seeded(self.seed, device), torch.inference_mode(False):
            self._structure = self._learn_structure(lists)
            self.network_ = self._build(self._structure).to(device)
            trainer = Trainer(
                self.network_,
                type(self).__name__,
                learning_rate=self.learning_rate,
                weight_decay=self.weight_decay,
                bfloat16=wants_bfloat16(self.precision, device, batch_size),
            )
            self._train(trainer, self._task(lists, batch_size, random), lists, validation)
            if lists is not everything:
                more = max(self.epochs_ / 6, min(2, self.epochs), min(self.validation_scores_))
                trainer.run(self._task(everything, batch_size, random), more)
                self.epochs_ += more
        self._forget_vectors()
        self._users = self._vectors_of(everything, self.user_ids_, self.threads)
        self.network_.cpu()

    def _train(
        self, trainer: Trainer, task: Task, lists: Lists, validation: Interactions | None
    ) -> None:
        self.epochs_: float = self.epochs if task.steps else 0
        self.validation_scores_: dict[float, float] = {}
        if validation is not None and task.steps:
            self.epochs_, self.validation_scores_ = trainer.run_until_best(
                task, self.epochs, self._validator(lists, validation), self.patience
            )
        elif task.steps:
            if self.early_stopping:
                self.epochs_ = min(self.epochs, max(_UNCHECKED_STEPS // task.steps, 5))
            trainer.run(task, self.epochs_)

    def _with_new_items(self, catalog: Catalog) -> Catalog:
        if self.item_features is None:
            return catalog
        items, seen = self.item_features.joined(catalog.items, "item_features"), catalog.seen
        columns = items.rows(catalog.items.ids, "items")[seen.indices]
        wider = Lists(seen.indptr, columns, seen.data).to_matrix(len(items))
        return Catalog(catalog.users, items, wider, catalog.explicit)

    def _neighbourhoods(self, lists: Lists) -> Factors:
        return _histories.neighbourhoods(lists, self._catalog, self.item_features, 5, self.seed)

    def _item_tower(self) -> Tower:
        items = self._catalog.items
        features = self.item_features and self.item_features.of(items)
        tower = Tower(len(items), self.dim, features=features, sparse=self.device == "cpu")
        assert tower.ids is not None
        tower.ids.weight.data[torch.as_tensor(self._catalog.popularity == 0)] = 0
        return tower

    def _head(self, structure: Arrays) -> Any:
        if self.loss == "hierarchical":
            return HierarchicalSoftmax(structure["tree"], self.dim, sparse=self.device == "cpu")
        loss, counts = self.loss, self._catalog.popularity
        if loss == "auto":
            is_small = np.count_nonzero(counts) <= 2 * self._usual_samples
            loss = "softmax" if is_small and not (self.negatives or self.samples) else "infonce"
        # Only InfoNCE corrects for a draw that favours some items.
        negatives, samples = (
            ("popularity", self._usual_samples) if loss == "infonce" else ("uniform", 128)
        )
        return Objective(loss, self.negatives or negatives, self.samples or samples, counts)

    @staticmethod
    def _loss(network: Any, queries: Tensor, targets: Targets) -> Tensor:
        if isinstance(network.head, TreeModel):
            return network.head(queries, targets.items, owners=targets.owners)
        return network.head(queries, network.item_vectors, targets)

    def _validator(self, lists: Lists, validation: Interactions) -> Callable[[], float]:
        """Return a function that scores `network_` as it then stands."""
        check = RankingCheck(self._catalog, lists, validation)

        def score() -> float:
            self._forget_vectors()
            self._users = self._vectors_of(check.histories, check.users, self.threads)
            exact = self._tree_head is None
            top = self._search(self._users, check.k, check.filters, exact, self.threads)
            return check.score(top)

        return score

    # Serving.

    @property
    def _tree_head(self) -> TreeModel | None:
        return self.network_.head if isinstance(self.network_.head, TreeModel) else None

    def _tensor(self, array: NDArray[Any]) -> Tensor:
        dtype = torch.float32 if array.dtype.kind == "f" else torch.int64
        return torch.tensor(array, dtype=dtype, device=device_of(self.network_))

    @contextmanager
    def _inferring(self, threads: int | None) -> Iterator[None]:
        with limited_threads(threads), torch.no_grad():
            yield

    def _vectors_of(self, lists: Lists, users: NDArray[Any] | None, threads: int | None) -> Factors:
        """Encode any number of users, a block at a time and those of like length together."""
        vectors = np.zeros((len(lists.lengths), self.dim), np.float32)
        order = np.argsort(lists.lengths, kind="stable")
        with self._inferring(threads):
            for block in _histories.batches(lists.lengths + 1, _ENTRIES_AT_ONCE, order):
                found = self._encode(lists.take(block), None if users is None else users[block])
                vectors[block] = found.float().numpy(force=True)
        return vectors

    def _make_vectors(self) -> tuple[Factors, Factors]:
        with self._inferring(self.threads):
            blocks = self._tensor(np.arange(len(self._catalog.items))).split(_ENTRIES_AT_ONCE)
            items = [
                self.network_.item_vectors(block).float().numpy(force=True) for block in blocks
            ]
        return self._users, np.concatenate(items)

    def _fold_in(self, histories: Lists, threads: int | None) -> Factors:
        return self._vectors_of(histories, None, threads)

    def _top(self, request: Request, k: int) -> Top:
        queries = self._queries(request)
        return self._search(queries, k, request.filters, request.exact, request.threads)

    def _search(
        self, queries: Factors, k: int, filters: Filters, exact: bool, threads: int | None
    ) -> Top:
        if (head := self._tree_head) is None:
            index = self._index("ip", exact)
            return _serving.search(index, queries, k, filters, recall=self.recall, threads=threads)
        with self._inferring(threads):
            beam = None if exact else getattr(self, "beam", None)
            return _tree_search.best(head, self._tensor(queries), k, filters, beam)

    def _score_pairs(self, rows: Rows, columns: Rows) -> NDArray[np.float32]:
        if (head := self._tree_head) is None:
            return super()._score_pairs(rows, columns)
        shape, rows, columns = rows.shape, rows.reshape(-1), columns.reshape(-1)
        scores = np.full(len(rows), -np.inf, np.float32)
        known = np.flatnonzero(columns != UNKNOWN)
        with self._inferring(self.threads):
            for first in range(0, len(known), _ENTRIES_AT_ONCE):
                pairs = known[first : first + _ENTRIES_AT_ONCE]
                queries = self._users[rows[pairs]] * (rows[pairs, None] != UNKNOWN)
                found = head.log_prob(self._tensor(queries), self._tensor(columns[pairs]))
                scores[pairs] = found.numpy(force=True)
        return scores.reshape(shape)

    # Files.

    def _state(self) -> State:
        arrays = self._catalog.to_arrays() | nest("structure", self._structure)
        weights = {name: each.cpu() for name, each in self.network_.state_dict().items()}
        arrays["weights.safetensors"] = np.frombuffer(safetensors.save(weights), np.uint8)
        arrays["user_vectors"] = self._users
        for name in self._features:
            if (features := getattr(self, name)) is not None:
                arrays |= nest(name, features._to_arrays())
        index, index_arrays = self._index_state() if self._tree_head is None else ({}, {})
        settings = {
            "options": self._options(*self._features),
            "epochs": self.epochs_,
            "validation_scores": list(self.validation_scores_.items()),
            "explicit": self._catalog.explicit,
            "index": index,
        }
        return settings, arrays | index_arrays

    @classmethod
    def _from_state(cls, settings: dict[str, Any], arrays: Arrays) -> Any:
        stored = {name: unnest(name, arrays) for name in cls._features}
        features: Any = {name: Features._from_arrays(part) for name, part in stored.items() if part}
        model = cls(**settings["options"], **features)
        model._catalog = Catalog.from_arrays(arrays, explicit=bool(settings["explicit"]))
        model._users = as_floats(arrays["user_vectors"], "user_vectors", ndim=2)
        require_finite(model._users, "user_vectors")
        if model._users.shape != (len(model._catalog.users), model.dim):
            raise ValueError(f"user_vectors has shape {model._users.shape}")
        model._structure = unnest("structure", arrays)
        weights = safetensors.load(arrays["weights.safetensors"].tobytes())
        if not all(each.isfinite().all() for each in weights.values()):
            raise ValueError("the weights are not finite")
        with seeded(0, torch.device("cpu")):
            model.network_ = model._build(model._structure).eval().requires_grad_(False)
        model.network_.load_state_dict(weights)
        if (head := model._tree_head) is not None and head.item_count != len(model._catalog.items):
            raise ValueError("the tree does not match the items")
        model.epochs_ = settings["epochs"] + 0
        model.validation_scores_ = dict(settings["validation_scores"])
        model._restore_index(settings["index"], arrays)
        return model
