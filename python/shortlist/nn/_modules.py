"""The public names that need PyTorch."""

# ruff: noqa: F401
from shortlist.nn._decoder import TokenDecoder
from shortlist.nn._hierarchical import HierarchicalSoftmax
from shortlist.nn._negatives import (
    AdaptiveNegatives,
    InBatchNegatives,
    Negatives,
    PopularityNegatives,
    Sampler,
    UniformNegatives,
)
from shortlist.nn._ranking import (
    HingeLoss,
    LambdaRankLoss,
    ListMLELoss,
    RankingLoss,
    RankNetLoss,
    SmoothedMetricLoss,
)
from shortlist.nn._recommender import NeuralRecommender
from shortlist.nn._rqvae import RQVAE
from shortlist.nn._sequence import SequenceRecommender
from shortlist.nn._sequence_model import SequenceModel
from shortlist.nn._softmax import FullSoftmax, InfoNCE, NegativeSampling
from shortlist.nn._towers import Tower, TwoTowers
from shortlist.nn._transformer import CausalTransformer
from shortlist.nn._two_tower import TwoTowerRecommender
