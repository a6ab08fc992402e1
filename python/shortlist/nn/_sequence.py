"""The sequence recommender."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from shortlist._arrays import as_count, as_real, require_choice
from shortlist._files import Arrays
from shortlist.nn import _histories
from shortlist.nn._decoder import TokenDecoder
from shortlist.nn._objectives import Targets
from shortlist.nn._recommender import NeuralRecommender
from shortlist.nn._rqvae import RQVAE
from shortlist.nn._sequence_model import SequenceModel
from shortlist.nn._tokens import ItemTokens, kmeans_tokens, random_tokens, token_shape
from shortlist.nn._training import Task
from shortlist.nn._transformer import CausalTransformer
from shortlist.recommend import Interactions, Recommendations
from shortlist.recommend._factors import Factors
from shortlist.recommend._log import by_user_and_time
from shortlist.recommend._model import _is_single
from shortlist.recommend._request import Filters, Lists, Request, parse_history
from shortlist.recommend._serving import State, Top

_SLATES_AT_ONCE = 512
_SAMPLING_POOL = 100


@dataclass(kw_only=True, eq=False)
class SequenceRecommender(NeuralRecommender, kind="nn.SequenceRecommender"):
    """A causal transformer that predicts each user's next item.

    A history is in order of time. Ties, and a log without times, keep the order of the rows. Rows
    with a value of 0 or less are left out of it.

    Parameters
    ----------
    head : {"items", "tokens"}
        Score items by inner product, through an index; or generate their tokens, by beam search.
    max_length : int
        How many of a user's latest items the model reads.
    layers, heads, dropout
        See `CausalTransformer`.
    tokenizer : {"kmeans", "rqvae", "random"}
        It is given vectors made from which items occur together in training, and `item_features`.
    levels, vocabulary : int, optional
        See `kmeans_tokens`.
    beam : int
        The width of the beam, or k if that is more. ``exact=True`` scores every item instead.
        It may be changed after `fit`.
    **settings
        See `NeuralRecommender`. The token head has its own loss.
    """

    head: str = "items"
    max_length: int = 50
    layers: int = 2
    heads: int = 2
    dropout: float = 0.4
    tokenizer: str = "kmeans"
    levels: int | None = None
    vocabulary: int | None = None
    beam: int = 32

    _usual_batch: ClassVar[int] = 1024
    _usual_samples: ClassVar[int] = 2048

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice(self.head, "head", ("items", "tokens"))
        require_choice(self.tokenizer, "tokenizer", ("kmeans", "rqvae", "random"))
        self.max_length = as_count(self.max_length, "max_length", most=4096)
        self.layers = as_count(self.layers, "layers", most=64)
        self.heads = as_count(self.heads, "heads")
        self.dropout = as_real(self.dropout, "dropout", below=1)
        if self.dim % self.heads:
            raise ValueError(f"dim must be a multiple of heads, not {self.dim} for {self.heads}")
        levels, vocabulary = token_shape(1, self.levels, self.vocabulary)
        self.levels, self.vocabulary = self.levels and levels, self.vocabulary and vocabulary
        if self.head == "tokens" and (self.loss != "auto" or self.negatives or self.samples):
            raise ValueError("the token head has its own loss: omit loss, negatives and samples")
        if self.head == "items" and (self.tokenizer != "kmeans" or self.levels or self.vocabulary):
            raise ValueError("tokenizer, levels and vocabulary are for head='tokens'")

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "beam":  # it belongs to serving, so a fitted model may have another
            self.__dict__[name] = as_count(value, name)
        else:
            super().__setattr__(name, value)

    def slate(
        self,
        users: Any,
        k: int = 10,
        *,
        randomness: float = 0.0,
        seed: int | None = None,
        **options: Any,
    ) -> Recommendations:
        """Choose `k` items one after another, each as the sequel to the history and those before.

        No item comes twice. The scores are those at each item's turn, so they need not fall.

        Parameters
        ----------
        users : id or array_like of ids
        k : int
        randomness : float
            At 0 each turn takes its best item. Above, it draws from the softmax of its best 100
            scores divided by this.
        seed : int, optional
            Fixes those draws.
        **options
            Those of `recommend`.
        """
        k, randomness = as_count(k, "k"), as_real(randomness, "randomness")
        random = np.random.default_rng(None if seed is None else as_count(seed, "seed", least=0))
        request = Request.parse(self._catalog, users, **{"threads": self.threads, **options})
        count = len(request.rows)
        top = Top.empty(count, min(k, len(self._catalog.items)))
        for first in range(0, count, _SLATES_AT_ONCE):
            block = np.arange(first, min(first + _SLATES_AT_ONCE, count))
            with self._inferring(request.threads):
                found = self._slates(request.take(block), top.rows.shape[1], randomness, random)
            top.rows[block], top.scores[block] = found
        return top.widened(k).named(self._catalog.items, single=_is_single(users))

    def fold_in(self, history: Any) -> Factors:
        """Return the vectors of new users, given for each a list of items, oldest first."""
        count = history.shape[0] if hasattr(history, "shape") else len(history)
        lists = parse_history(self._catalog, count, history)
        return self._vectors_of(lists.only(lists.values > 0), None, self.threads)

    @property
    def tokens_(self) -> ItemTokens:
        """With the token head, the tokens of `item_ids_`."""
        self._require_fitted()
        if self.head != "tokens":
            raise AttributeError("only a model with head='tokens' has tokens_")
        return self.network_.items.tokens

    def _slates(
        self, request: Request, k: int, randomness: float, random: np.random.Generator
    ) -> Top:
        count, (allow, exclude) = len(request.rows), request.filters
        pool = min(_SAMPLING_POOL, len(self._catalog.items)) if randomness else 1
        slates, found = Top.empty(count, k), self._rank(request, pool)
        is_count = (request.liked.lengths == 0)[:, None] & (found.rows >= 0)  # from popularity
        found.scores[is_count] = np.log1p(found.scores[is_count])
        for turn in range(k):
            noisy = found.scores + randomness * random.gumbel(size=found.scores.shape)
            picked = np.arange(count), noisy.argmax(axis=1)
            slates.rows[:, turn], slates.scores[:, turn] = found.rows[picked], found.scores[picked]
            if turn == k - 1:
                break
            # Whoever has run out of items goes on with any, and finds nothing again.
            chosen = Lists(
                np.arange(count + 1), slates.rows[:, turn].clip(0).astype(np.int32), None
            )
            exclude = chosen if exclude is None else exclude.joined(chosen)
            if turn == 0:
                lists = self._sequences_of(request).joined(chosen)
                lists = _histories.latest(lists, self.max_length)
                queries, cache = self.network_.start(
                    self._tensor(lists.items), lists.lengths, k - 2
                )
            else:
                queries = self.network_.step(self._tensor(chosen.items), cache)
            filters = Filters(allow, exclude)
            found = self._search(
                queries.numpy(force=True), pool, filters, request.exact, request.threads
            )
        return slates

    def _read(self, log: Interactions) -> Lists:
        catalog = self._catalog
        users, items = (
            catalog.users.rows(log.users, "users"),
            catalog.items.rows(log.items, "items"),
        )
        order, starts = by_user_and_time(users, log.times)
        lists = Lists(starts, items[order], None)
        if log.values is not None:
            lists = lists.only((log.values[order] > 0) & (catalog.popularity[lists.items] > 0))
        self._sequences = _histories.latest(lists, self.max_length)
        return lists

    def _held_back(self, lengths: NDArray[Any]) -> NDArray[Any]:
        return np.clip(lengths // 20, 1, 5)

    def _learn_structure(self, lists: Lists) -> dict[str, NDArray[Any]]:
        if self.head == "items":
            return super()._learn_structure(lists)
        count = len(self._catalog.items)
        levels, vocabulary = token_shape(count, self.levels, self.vocabulary)
        shape: Any = {"levels": levels, "vocabulary": vocabulary}
        if self.tokenizer == "random":
            return {"tokens": random_tokens(count, seed=self.seed, **shape).unresolved}
        vectors = self._neighbourhoods(lists)
        if self.tokenizer == "kmeans":
            tokens = kmeans_tokens(vectors, seed=self.seed, threads=self.threads, **shape)
        else:
            follows = _histories.ages(lists)[:-1] > 0
            pairs = np.column_stack([lists.items[:-1], lists.items[1:]])[follows]
            # Its tree is uneven, so with the fewest codes that could do, most items would collide.
            shape["vocabulary"] = self.vocabulary or 2 * vocabulary
            quantizer = RQVAE(vectors.shape[1], **shape).to(self.device)
            tokens = quantizer.fit(vectors, pairs=pairs, seed=self.seed).tokens(vectors)
        return {"tokens": tokens.unresolved}

    def _build(self, structure: Arrays) -> Any:
        transformer = CausalTransformer(
            self.dim,
            layers=self.layers,
            heads=self.heads,
            dropout=self.dropout,
            reach=self.max_length,
        )
        if self.head == "tokens":
            tokens, sparse = ItemTokens(structure["tokens"]), self.device == "cpu"
            decoder = TokenDecoder(tokens, self.dim, dropout=self.dropout, sparse=sparse)
            return _Generating(decoder, transformer)
        temperature = None if self.loss == "squared" else self.temperature
        network = SequenceModel(self._item_tower(), transformer, temperature=temperature)
        network.head = self._head(structure)
        return network

    def _task(self, lists: Lists, batch_size: int, random: np.random.Generator) -> Task:
        windows = _histories.windows(lists, self.max_length)
        lengths = windows.lengths - 1

        def epoch() -> Iterator[NDArray[Any]]:
            return _histories.batches(lengths, batch_size, random.permutation(len(lengths)))

        def loss(network: Any, batch: NDArray[Any]) -> Tensor:
            own = windows.take(batch)
            inputs, targets = (
                np.delete(own.items, at) for at in (own.starts[1:] - 1, own.starts[:-1])
            )
            queries = network(self._tensor(inputs), lengths[batch])
            return self._loss(network, queries, Targets(self._tensor(targets)))

        return Task(epoch, sum(1 for _ in epoch()), loss)

    def _encode(self, lists: Lists, users: NDArray[Any] | None) -> Tensor:
        lists = _histories.latest(lists, self.max_length)
        active = np.flatnonzero(lists.lengths)
        vectors = self._tensor(np.zeros((len(lists.lengths), self.dim), np.float32))
        if len(active):
            queries, _ = self.network_.start(self._tensor(lists.items), lists.lengths[active])
            vectors[self._tensor(active)] = queries
        return vectors

    def _top(self, request: Request, k: int) -> Top:
        if self.epochs_ == 0:  # no item ever followed another
            return self._most_popular(len(request.rows), k, request.filters, request.threads)
        return super()._top(request, k)

    def _sequences_of(self, request: Request) -> Lists:
        lists, added = self._sequences.take(request.rows), request.added
        return lists if added is None else lists.joined(added.only(added.values > 0))

    def _queries(self, request: Request) -> Factors:
        queries = self._users[request.rows]
        if request.added is not None and len(changed := np.flatnonzero(request.added.lengths)):
            lists = self._sequences_of(request).take(changed)
            queries[changed] = self._vectors_of(lists, None, request.threads)
        return queries

    def _state(self) -> State:
        settings, arrays = super()._state()
        starts, items, _ = self._sequences
        return settings, arrays | {"sequence_starts": starts, "sequence_items": items}

    @classmethod
    def _from_state(cls, settings: dict[str, Any], arrays: Arrays) -> Any:
        model = super()._from_state(settings, arrays)
        starts, items = arrays["sequence_starts"], arrays["sequence_items"]
        model._sequences = Lists(starts, items.astype(np.int32, casting="same_kind"), None)
        model._sequences.pattern(len(model._catalog.items))
        if (starts.shape, items.shape) != ((len(model.user_ids_) + 1,), (starts[-1],)):
            raise ValueError("the sequences do not match the users")
        return model


class _Generating(SequenceModel):
    @property
    def head(self) -> Any:
        return self.items
