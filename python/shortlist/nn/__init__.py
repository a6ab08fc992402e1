"""Neural retrieval on PyTorch: losses, two towers, item tokens and sequence models.

There are three layers. The losses and networks are ordinary modules, which know only tensors of row
numbers and work in any training loop. One `Trainer` trains them all here. The recommenders put the
interface of `shortlist.recommend` around the two, and are served by the library's indexes, or where
an item is a path through a tree, by a search of that tree.

Names load on first use, so that the tokens, trees and features work without PyTorch.
"""

import importlib
from typing import TYPE_CHECKING, Any

from shortlist._runtime import import_extra
from shortlist.nn._features import Features
from shortlist.nn._tokens import ItemTokens, kmeans_tokens, random_tokens
from shortlist.nn._trees import clustering_tree, huffman_tree

if TYPE_CHECKING:
    from shortlist.nn._modules import *  # noqa: F403

_NEEDING_TORCH = [
    "RQVAE",
    "AdaptiveNegatives",
    "CausalTransformer",
    "FullSoftmax",
    "HierarchicalSoftmax",
    "HingeLoss",
    "InBatchNegatives",
    "InfoNCE",
    "LambdaRankLoss",
    "ListMLELoss",
    "NegativeSampling",
    "Negatives",
    "NeuralRecommender",
    "PopularityNegatives",
    "RankNetLoss",
    "RankingLoss",
    "Sampler",
    "SequenceModel",
    "SequenceRecommender",
    "SmoothedMetricLoss",
    "TokenDecoder",
    "Tower",
    "TwoTowerRecommender",
    "TwoTowers",
    "UniformNegatives",
]
__all__ = [
    "Features",
    "ItemTokens",
    "clustering_tree",
    "huffman_tree",
    "kmeans_tokens",
    "random_tokens",
]
__all__ += _NEEDING_TORCH


def __getattr__(name: str) -> Any:
    if name not in _NEEDING_TORCH:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    for package in ("torch", "safetensors"):
        import_extra(package, "nn")
    return getattr(importlib.import_module(f"{__name__}._modules"), name)
