"""The network of the sequence recommender."""

from typing import Any

from torch import Tensor, nn

from shortlist._arrays import as_real
from shortlist.nn._decoder import TokenDecoder
from shortlist.nn._towers import Tower, on_sphere
from shortlist.nn._transformer import Cache, CausalTransformer


class SequenceModel(nn.Module):
    """From histories of items to a query for the item that follows each event.

    Parameters
    ----------
    items : Tower or TokenDecoder
        Embeds the events, and is the head too. With a tower, an item's score is the inner product
        of the query and `item_vectors`. A decoder takes the query and generates the item's tokens.
    transformer : CausalTransformer
    temperature : float or None
        With a tower, the score is the cosine divided by this, unless it is None.
    """

    def __init__(
        self,
        items: Tower | TokenDecoder,
        transformer: CausalTransformer,
        *,
        temperature: float | None = 0.1,
    ) -> None:
        super().__init__()
        if items.dim != transformer.dim:
            raise ValueError(f"items has dim {items.dim}, but transformer {transformer.dim}")
        if temperature is not None:
            temperature = as_real(temperature, "temperature", positive=True)
        self.items, self.transformer = items, transformer
        self.temperature = None if isinstance(items, TokenDecoder) else temperature

    def forward(self, histories: Tensor, lengths: Any = None) -> Tensor:
        """Return a query for each event. The layouts are those of `CausalTransformer.forward`."""
        return self._query(self.transformer(self._embed(histories), lengths))

    def start(self, histories: Tensor, lengths: Any, steps: int = 0) -> tuple[Tensor, Cache]:
        """Return the query after each history, and a cache: see `CausalTransformer.start`."""
        states, cache = self.transformer.start(self._embed(histories), lengths, steps)
        return self._query(states), cache

    def step(self, items: Tensor, cache: Cache) -> Tensor:
        """Add one item to each history of `cache`, and return the queries after it."""
        return self._query(self.transformer.step(self._embed(items), cache))

    def item_vectors(self, items: Tensor) -> Tensor:
        """Return the vectors of `items`. The losses take this method in place of a matrix."""
        return self._embed(items) if self.temperature is None else on_sphere(self._embed(items))

    def _embed(self, items: Tensor) -> Tensor:
        return (
            self.items.embed(items) if isinstance(self.items, TokenDecoder) else self.items(items)
        )

    def _query(self, states: Tensor) -> Tensor:
        return states if self.temperature is None else on_sphere(states, 1 / self.temperature)
