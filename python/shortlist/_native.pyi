from __future__ import annotations

import collections.abc
import typing

import numpy
import numpy.typing

__all__: list[str] = [
    "FACTOR_PADDING",
    "LATEST_ITEMS",
    "LONGEST_NARROW_ROW",
    "MOST_CANDIDATES",
    "MOST_NEIGHBORS",
    "SCORE_LIMIT",
    "BandedIndex",
    "Bandit",
    "ChainFit",
    "ClickLog",
    "ClickModel",
    "Conventions",
    "Distance",
    "Engine",
    "ExaminationFit",
    "Forest",
    "IdSet",
    "IdTable",
    "Measure",
    "PairLoss",
    "PairTable",
    "Pattern",
    "Reading",
    "Signer",
    "add_sparse_product",
    "all_strings",
    "arm_bandit",
    "bias_learning_bandit",
    "bpr_epoch",
    "bpr_fold_in",
    "bpr_triples_epoch",
    "checksum",
    "click_totals",
    "cluster_paths",
    "counted_rates",
    "counting_bandit",
    "cover",
    "describe_candidates",
    "disagreements_float64",
    "disagreements_int64",
    "dpo_loss",
    "evaluate",
    "extremes",
    "factor_gram",
    "first_repeat",
    "format_lines",
    "gain_names",
    "group_rows",
    "huffman_merges",
    "hyperplane_hash",
    "ips_loss",
    "items_passed_over",
    "jaccard",
    "lambdas",
    "limit_simd_level",
    "linear_bandit",
    "listed_lambdas",
    "listmle",
    "match_integers",
    "match_strings",
    "metric_names",
    "normalize_rows",
    "number_pairs",
    "offsets_of_sizes",
    "pair_products",
    "plackett_luce",
    "plain_integers",
    "power_sums",
    "queries_of_pairs",
    "regression",
    "row_products",
    "sample_mallows",
    "sample_plackett_luce",
    "sampled_product",
    "set_default_threads",
    "simd_level",
    "simd_levels",
    "smoothed_metric",
    "solve_factors",
    "sort_by_score_and_id",
    "sort_strings",
    "tie_names",
    "to_chords",
    "to_one_less_products",
    "to_products",
    "to_squares",
    "topk",
    "utilities",
    "weigh_rewards",
]

class PairTable:
    def __init__(
        self, starts: numpy.typing.NDArray[numpy.int64], items: numpy.typing.NDArray[numpy.int64]
    ) -> None: ...
    def find(
        self,
        queries: typing.Annotated[numpy.typing.ArrayLike, numpy.int32],
        items: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
        unknown: typing.SupportsInt | typing.SupportsIndex,
    ) -> numpy.typing.NDArray[numpy.int32]: ...

class ClickLog:
    def __init__(
        self,
        pairs: typing.Annotated[numpy.typing.ArrayLike, numpy.int32],
        ranks: typing.Annotated[numpy.typing.ArrayLike, numpy.int32],
        clicks: typing.Annotated[numpy.typing.ArrayLike, numpy.uint8],
        starts: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
    ) -> None: ...

class Reading:
    """
    Members:

      position

      browsing

      chain
    """

    __members__: typing.ClassVar[dict[str, Reading]]
    browsing: typing.ClassVar[Reading]
    chain: typing.ClassVar[Reading]
    position: typing.ClassVar[Reading]
    @typing.overload
    def __eq__(self, other: Reading) -> bool: ...
    @typing.overload
    def __eq__(self, other: typing.Any) -> bool: ...
    def __getstate__(self) -> int: ...
    def __hash__(self) -> int: ...
    def __index__(self) -> int: ...
    def __init__(self, value: typing.SupportsInt | typing.SupportsIndex) -> None: ...
    def __int__(self) -> int: ...
    @typing.overload
    def __ne__(self, other: Reading) -> bool: ...
    @typing.overload
    def __ne__(self, other: typing.Any) -> bool: ...
    def __repr__(self) -> str: ...
    def __setstate__(self, state: typing.SupportsInt | typing.SupportsIndex) -> None: ...
    def __str__(self) -> str: ...
    @property
    def name(self) -> str: ...
    @property
    def value(self) -> int: ...

class ClickModel:
    def __init__(
        self,
        reading: Reading,
        attractiveness: numpy.typing.NDArray[numpy.float64],
        examination: numpy.typing.NDArray[numpy.float64],
        satisfaction: numpy.typing.NDArray[numpy.float64],
        continuation: typing.SupportsFloat | typing.SupportsIndex,
    ) -> None: ...
    def predict(self, log: ClickLog, conditional: bool) -> numpy.typing.NDArray[numpy.float64]: ...
    def simulate(
        self, log: ClickLog, seed: typing.SupportsInt | typing.SupportsIndex
    ) -> numpy.typing.NDArray[numpy.uint8]: ...

class ExaminationFit:
    def __init__(
        self,
        log: ClickLog,
        reading: Reading,
        pairs: typing.SupportsInt | typing.SupportsIndex,
        slots: typing.SupportsInt | typing.SupportsIndex,
        smoothing: typing.SupportsFloat | typing.SupportsIndex,
    ) -> None: ...
    def attractiveness(self) -> numpy.typing.NDArray[numpy.float64]: ...
    def bias(self) -> numpy.typing.NDArray[numpy.float64]: ...
    def examination(self) -> numpy.typing.NDArray[numpy.float64]: ...
    def identified(self) -> numpy.typing.NDArray[numpy.uint8]: ...
    def step(self) -> float: ...
    def step_bias(self) -> float: ...

class ChainFit:
    def __init__(
        self,
        log: ClickLog,
        pairs: typing.SupportsInt | typing.SupportsIndex,
        smoothing: typing.SupportsFloat | typing.SupportsIndex,
    ) -> None: ...
    def attractiveness(self) -> numpy.typing.NDArray[numpy.float64]: ...
    def satisfaction(self) -> numpy.typing.NDArray[numpy.float64]: ...
    def step(self) -> float: ...
    @property
    def continuation(self) -> float: ...

class Bandit:
    def get_state(self) -> dict[str, numpy.typing.NDArray[numpy.float64]]: ...
    def learn(
        self,
        features: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
        rankings: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
        clicks: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
        items: typing.SupportsInt | typing.SupportsIndex,
        takes_fractions: bool,
    ) -> bool: ...
    def play(
        self,
        users: ClickModel,
        n_queries: typing.SupportsInt | typing.SupportsIndex,
        n_items: typing.SupportsInt | typing.SupportsIndex,
        k: typing.SupportsInt | typing.SupportsIndex,
        features: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
        delay: typing.SupportsInt | typing.SupportsIndex,
        batch: typing.SupportsInt | typing.SupportsIndex,
        seed: typing.SupportsInt | typing.SupportsIndex,
        queries: numpy.typing.NDArray[numpy.int32],
        rewards: numpy.typing.NDArray[numpy.float64],
    ) -> None: ...
    def select(
        self,
        features: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
        rankings: numpy.typing.NDArray[numpy.int64],
    ) -> None: ...
    def set_state(
        self,
        state: collections.abc.Mapping[
            str, typing.Annotated[numpy.typing.ArrayLike, numpy.float64]
        ],
    ) -> None: ...

class Forest:
    def __init__(
        self,
        arg0: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
        arg1: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
        arg2: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
        arg3: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
        arg4: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
        arg5: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    ) -> None: ...
    def score_float32(
        self,
        arg0: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
        arg1: typing.SupportsInt | typing.SupportsIndex | None,
    ) -> numpy.typing.NDArray[numpy.float64]: ...
    def score_float64(
        self,
        arg0: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
        arg1: typing.SupportsInt | typing.SupportsIndex | None,
    ) -> numpy.typing.NDArray[numpy.float64]: ...

class IdTable:
    def __init__(self, strings: bool) -> None: ...
    def __len__(self) -> int: ...
    def extend(self, arg0: numpy.ndarray) -> None: ...
    def find(self, arg0: typing.Any) -> typing.Any: ...
    def number(
        self, arg0: numpy.ndarray, arg1: typing.SupportsInt | typing.SupportsIndex
    ) -> tuple[numpy.typing.NDArray[numpy.int32], numpy.typing.NDArray[numpy.int64]]: ...
    def offer(self, arg0: typing.Annotated[numpy.typing.ArrayLike, numpy.int64]) -> None: ...
    def remove(self, arg0: numpy.ndarray) -> None: ...
    @property
    def rows(self) -> int: ...

class Distance:
    """
    Members:

      l2

      cosine

      ip
    """

    __members__: typing.ClassVar[dict[str, Distance]]
    cosine: typing.ClassVar[Distance]
    ip: typing.ClassVar[Distance]
    l2: typing.ClassVar[Distance]
    @typing.overload
    def __eq__(self, other: Distance) -> bool: ...
    @typing.overload
    def __eq__(self, other: typing.Any) -> bool: ...
    def __getstate__(self) -> int: ...
    def __hash__(self) -> int: ...
    def __index__(self) -> int: ...
    def __init__(self, value: typing.SupportsInt | typing.SupportsIndex) -> None: ...
    def __int__(self) -> int: ...
    @typing.overload
    def __ne__(self, other: Distance) -> bool: ...
    @typing.overload
    def __ne__(self, other: typing.Any) -> bool: ...
    def __repr__(self) -> str: ...
    def __setstate__(self, state: typing.SupportsInt | typing.SupportsIndex) -> None: ...
    def __str__(self) -> str: ...
    @property
    def name(self) -> str: ...
    @property
    def value(self) -> int: ...

class IdSet:
    def __init__(self, ids: typing.Annotated[numpy.typing.ArrayLike, numpy.int64]) -> None: ...
    def ids(self) -> numpy.typing.NDArray[numpy.int64]: ...

class Engine:
    def __init__(
        self,
        dim: typing.SupportsInt | typing.SupportsIndex,
        metric: Distance,
        small: bool,
        exact: bool,
        normals: typing.Annotated[numpy.typing.ArrayLike, numpy.float32] | None,
        bits: typing.SupportsInt | typing.SupportsIndex,
    ) -> None: ...
    def add(
        self,
        arg0: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
        arg1: typing.Annotated[numpy.typing.ArrayLike, numpy.int64] | None,
        arg2: bool,
        arg3: typing.Any,
        arg4: typing.SupportsInt | typing.SupportsIndex | None,
    ) -> numpy.typing.NDArray[numpy.int64]: ...
    def contains(self, arg0: typing.SupportsInt | typing.SupportsIndex) -> bool: ...
    def distance(
        self,
        arg0: typing.SupportsInt | typing.SupportsIndex,
        arg1: typing.SupportsInt | typing.SupportsIndex,
    ) -> float: ...
    def estimates(
        self,
        arg0: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
        arg1: typing.SupportsInt | typing.SupportsIndex,
    ) -> list[tuple[int, float]]: ...
    def get(
        self, arg0: typing.Annotated[numpy.typing.ArrayLike, numpy.int64]
    ) -> numpy.typing.NDArray[numpy.float32]: ...
    def get_present(
        self, arg0: typing.Annotated[numpy.typing.ArrayLike, numpy.int64]
    ) -> tuple[numpy.typing.NDArray[numpy.float32], numpy.typing.NDArray[numpy.bool]]: ...
    def ids(self) -> numpy.typing.NDArray[numpy.int64]: ...
    def load(self, arg0: collections.abc.Mapping[str, numpy.ndarray]) -> None: ...
    def probes_for(
        self,
        arg0: typing.SupportsInt | typing.SupportsIndex,
        arg1: typing.SupportsFloat | typing.SupportsIndex,
    ) -> float: ...
    def remove(
        self,
        arg0: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
        arg1: typing.Any,
        arg2: typing.SupportsInt | typing.SupportsIndex | None,
    ) -> None: ...
    def save(self) -> dict: ...
    def search(
        self,
        arg0: typing.Any,
        arg1: typing.Any,
        arg2: typing.Any,
        arg3: typing.Any,
        arg4: typing.Any,
        arg5: typing.Any,
        arg6: typing.Any,
        arg7: typing.Any,
    ) -> typing.Any: ...
    def search_radius(
        self,
        queries: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
        radius: typing.SupportsFloat | typing.SupportsIndex,
        recall: typing.Any,
        probes: typing.Any,
        first_found: bool,
        allow: typing.Any,
        exclude: typing.Any,
        threads: typing.SupportsInt | typing.SupportsIndex | None,
    ) -> tuple[
        numpy.typing.NDArray[numpy.int64],
        numpy.typing.NDArray[numpy.float32],
        numpy.typing.NDArray[numpy.int64],
    ]: ...
    def size(self) -> int: ...
    def statistics(self) -> dict: ...
    def tune(
        self,
        arg0: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
        arg1: typing.SupportsInt | typing.SupportsIndex | None,
    ) -> None: ...

class BandedIndex:
    def __init__(
        self,
        arg0: typing.Any,
        arg1: typing.SupportsInt | typing.SupportsIndex,
        arg2: typing.SupportsInt | typing.SupportsIndex,
    ) -> None: ...
    def add(
        self,
        arg0: typing.Any,
        arg1: typing.Annotated[numpy.typing.ArrayLike, numpy.int64] | None,
        arg2: typing.SupportsInt | typing.SupportsIndex | None,
    ) -> numpy.typing.NDArray[numpy.int64]: ...
    def bytes(self) -> int: ...
    def clusters(
        self, arg0: typing.SupportsInt | typing.SupportsIndex
    ) -> tuple[numpy.typing.NDArray[numpy.int64], numpy.typing.NDArray[numpy.uint32], int]: ...
    def contains(self, arg0: typing.SupportsInt | typing.SupportsIndex) -> bool: ...
    def count(self) -> int: ...
    def get(
        self, arg0: typing.Annotated[numpy.typing.ArrayLike, numpy.int64]
    ) -> numpy.typing.NDArray[numpy.uint32]: ...
    def remove(self, arg0: typing.Annotated[numpy.typing.ArrayLike, numpy.int64]) -> None: ...
    def search(
        self,
        arg0: typing.Any,
        arg1: typing.SupportsInt | typing.SupportsIndex,
        arg2: typing.SupportsInt | typing.SupportsIndex,
        arg3: typing.SupportsInt | typing.SupportsIndex | None,
        arg4: typing.Any,
    ) -> typing.Any: ...
    def snapshot(
        self, arg0: bool
    ) -> tuple[numpy.typing.NDArray[numpy.int64], numpy.typing.NDArray[numpy.uint32], int]: ...

class Signer:
    def __init__(
        self,
        size: typing.SupportsInt | typing.SupportsIndex,
        shingle: typing.SupportsInt | typing.SupportsIndex,
        words: bool,
        seed: typing.SupportsInt | typing.SupportsIndex,
    ) -> None: ...
    def list_signer(self) -> collections.abc.Callable: ...
    def sign_lists(
        self,
        arg0: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
        arg1: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
        arg2: typing.SupportsInt | typing.SupportsIndex | None,
    ) -> numpy.typing.NDArray[numpy.uint32]: ...

class Measure:
    def __init__(
        self, metric: str, depth: typing.SupportsInt | typing.SupportsIndex | None
    ) -> None: ...

class Conventions:
    def __init__(
        self,
        gain: str,
        ties: str,
        threshold: typing.SupportsFloat | typing.SupportsIndex,
        top_grade: typing.SupportsFloat | typing.SupportsIndex,
        capped_ap: bool,
    ) -> None: ...

class PairLoss:
    def __init__(
        self,
        hinge: bool,
        sigma: typing.SupportsFloat | typing.SupportsIndex,
        normalize: bool,
        hessian_scale: typing.SupportsFloat | typing.SupportsIndex,
    ) -> None: ...

class Pattern:
    def __init__(
        self,
        starts: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
        columns: typing.Annotated[numpy.typing.ArrayLike, numpy.int32],
        column_count: typing.SupportsInt | typing.SupportsIndex,
    ) -> None: ...
    def __reduce__(
        self,
    ) -> tuple[
        type, tuple[numpy.typing.NDArray[numpy.int64], numpy.typing.NDArray[numpy.int32], int]
    ]: ...

def add_sparse_product(
    out: numpy.typing.NDArray[numpy.float32],
    pattern: Pattern,
    values: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
    dense: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
    threads: typing.SupportsInt | typing.SupportsIndex | None,
) -> None: ...
def all_strings(arg0: numpy.ndarray) -> bool: ...
def arm_bandit(
    arms: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
    exploration: typing.SupportsFloat | typing.SupportsIndex,
) -> Bandit: ...
def bias_learning_bandit(
    items: typing.SupportsInt | typing.SupportsIndex,
    k: typing.SupportsInt | typing.SupportsIndex,
    exploration: typing.SupportsFloat | typing.SupportsIndex,
    shuffled: typing.SupportsFloat | typing.SupportsIndex,
    seed: typing.SupportsInt | typing.SupportsIndex,
) -> Bandit: ...
def bpr_epoch(
    users: numpy.typing.NDArray[numpy.float32],
    items: numpy.typing.NDArray[numpy.float32],
    users_of_item: Pattern,
    by_popularity: bool,
    candidates: typing.SupportsInt | typing.SupportsIndex,
    rate: typing.SupportsFloat | typing.SupportsIndex,
    regularization: typing.SupportsFloat | typing.SupportsIndex,
    seed: typing.SupportsInt | typing.SupportsIndex,
    epoch: typing.SupportsInt | typing.SupportsIndex,
    threads: typing.SupportsInt | typing.SupportsIndex | None,
) -> int: ...
def bpr_fold_in(
    users: numpy.typing.NDArray[numpy.float32],
    items: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
    histories: Pattern,
    pool: Pattern | None,
    candidates: typing.SupportsInt | typing.SupportsIndex,
    rates: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
    regularization: typing.SupportsFloat | typing.SupportsIndex,
    seed: typing.SupportsInt | typing.SupportsIndex,
    threads: typing.SupportsInt | typing.SupportsIndex | None,
) -> None: ...
def bpr_triples_epoch(
    users: numpy.typing.NDArray[numpy.float32],
    items: numpy.typing.NDArray[numpy.float32],
    triples: numpy.typing.NDArray[numpy.int32],
    rate: typing.SupportsFloat | typing.SupportsIndex,
    regularization: typing.SupportsFloat | typing.SupportsIndex,
    seed: typing.SupportsInt | typing.SupportsIndex,
    epoch: typing.SupportsInt | typing.SupportsIndex,
) -> None: ...
def checksum(
    pieces: collections.abc.Sequence[typing.Annotated[numpy.typing.ArrayLike, numpy.uint8]],
) -> int: ...
def click_totals(
    log: ClickLog,
    pairs: typing.SupportsInt | typing.SupportsIndex,
    examined: typing.Annotated[numpy.typing.ArrayLike, numpy.float64] | None,
    cascade: bool,
) -> numpy.typing.NDArray[numpy.float64]: ...
def cluster_paths(
    vectors: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
    levels: typing.SupportsInt | typing.SupportsIndex,
    branches: typing.SupportsInt | typing.SupportsIndex,
    seed: typing.SupportsInt | typing.SupportsIndex,
    threads: typing.SupportsInt | typing.SupportsIndex | None,
) -> numpy.typing.NDArray[numpy.int64]: ...
def counted_rates(
    log: ClickLog,
    pairs: typing.SupportsInt | typing.SupportsIndex,
    cascade: bool,
    smoothing: typing.SupportsFloat | typing.SupportsIndex,
) -> numpy.typing.NDArray[numpy.float64]: ...
def counting_bandit(
    items: typing.SupportsInt | typing.SupportsIndex,
    bias: collections.abc.Sequence[typing.SupportsFloat | typing.SupportsIndex],
    cascade: bool,
    exploration: typing.SupportsFloat | typing.SupportsIndex,
) -> Bandit: ...
def cover(
    cells: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
    items: typing.SupportsInt | typing.SupportsIndex,
    weights: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    ranking: numpy.typing.NDArray[numpy.int64],
    gains: numpy.typing.NDArray[numpy.float64],
) -> None: ...
def describe_candidates(
    rows: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
    scores: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
    items: tuple[
        typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
        typing.Annotated[numpy.typing.ArrayLike, numpy.int32],
        typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
        typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    ]
    | None = None,
    times: tuple[
        typing.Annotated[numpy.typing.ArrayLike, numpy.int32],
        typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
        typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
        typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
        typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
    ]
    | None = None,
    threads: typing.SupportsInt | typing.SupportsIndex | None = None,
) -> tuple: ...
def disagreements_float64(
    arg0: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
    arg1: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
    arg2: typing.SupportsInt | typing.SupportsIndex,
    arg3: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    arg4: typing.Annotated[numpy.typing.ArrayLike, numpy.float64] | None,
) -> numpy.typing.NDArray[numpy.float64]: ...
def disagreements_int64(
    arg0: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
    arg1: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
    arg2: typing.SupportsInt | typing.SupportsIndex,
    arg3: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
    arg4: typing.Annotated[numpy.typing.ArrayLike, numpy.float64] | None,
) -> numpy.typing.NDArray[numpy.float64]: ...
def dpo_loss(
    better: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    worse: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    shares: typing.Annotated[numpy.typing.ArrayLike, numpy.float64] | None,
    kl_penalty: typing.SupportsFloat | typing.SupportsIndex,
    gradient: numpy.typing.NDArray[numpy.float64],
) -> float: ...
def evaluate(
    labels: numpy.ndarray,
    offsets: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
    scores: numpy.ndarray | None,
    judgments: tuple[numpy.ndarray, typing.Annotated[numpy.typing.ArrayLike, numpy.int64]] | None,
    measures: collections.abc.Sequence[Measure],
    conventions: Conventions,
    threads: typing.SupportsInt | typing.SupportsIndex | None,
) -> numpy.typing.NDArray[numpy.float64]: ...
def extremes(array: numpy.ndarray) -> tuple[float, float] | None: ...
def factor_gram(
    out: numpy.typing.NDArray[numpy.float32],
    matrix: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
    threads: typing.SupportsInt | typing.SupportsIndex | None,
) -> None: ...
def first_repeat(rankings: typing.Annotated[numpy.typing.ArrayLike, numpy.int64]) -> int | None: ...
def format_lines(
    columns: list,
    between: collections.abc.Sequence[str],
    widths: collections.abc.Sequence[typing.SupportsInt | typing.SupportsIndex],
    decimals: typing.SupportsInt | typing.SupportsIndex | None,
) -> str: ...
def gain_names() -> list[str]: ...
def group_rows(
    codes: typing.Annotated[numpy.typing.ArrayLike, numpy.int32],
    count: typing.SupportsInt | typing.SupportsIndex,
) -> tuple[numpy.typing.NDArray[numpy.int64], numpy.typing.NDArray[numpy.int64] | None]: ...
def huffman_merges(
    arg0: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    arg1: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
) -> numpy.typing.NDArray[numpy.int64]: ...
def hyperplane_hash(
    vectors: typing.Any,
    planes: typing.Any,
    bias: typing.Any,
    threads: typing.SupportsInt | typing.SupportsIndex | None,
) -> numpy.typing.NDArray[numpy.uint8] | None: ...
def ips_loss(
    now: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    logged: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    rewards: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    variance_penalty: typing.SupportsFloat | typing.SupportsIndex,
    kl_penalty: typing.SupportsFloat | typing.SupportsIndex,
    cap: typing.SupportsFloat | typing.SupportsIndex,
    gradient: numpy.typing.NDArray[numpy.float64],
) -> float: ...
def items_passed_over(
    rankings: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
) -> numpy.typing.NDArray[numpy.float64]: ...
def jaccard(arg0: typing.Any, arg1: typing.Any) -> typing.Any: ...
def lambdas(
    utilities: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
    offsets: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
    scores: numpy.ndarray,
    swap: str,
    discounts: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
    truncation: typing.SupportsInt | typing.SupportsIndex,
    loss: PairLoss,
    with_loss: bool,
    threads: typing.SupportsInt | typing.SupportsIndex | None,
) -> tuple[numpy.typing.NDArray[numpy.float32], numpy.typing.NDArray[numpy.float64] | None]: ...
def limit_simd_level(name: str) -> None: ...
def linear_bandit(
    dimensions: typing.SupportsInt | typing.SupportsIndex,
    bias: collections.abc.Sequence[typing.SupportsFloat | typing.SupportsIndex],
    cascade: bool,
    exploration: typing.SupportsFloat | typing.SupportsIndex,
    ridge: typing.SupportsFloat | typing.SupportsIndex,
) -> Bandit: ...
def listed_lambdas(
    pairs: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
    weights: typing.Annotated[numpy.typing.ArrayLike, numpy.float32] | None,
    scores: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    loss: PairLoss,
    with_loss: bool,
) -> tuple[numpy.typing.NDArray[numpy.float32], numpy.typing.NDArray[numpy.float64] | None]: ...
def listmle(
    labels: numpy.ndarray,
    offsets: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
    scores: numpy.ndarray,
    depth: typing.SupportsInt | typing.SupportsIndex | None,
    threads: typing.SupportsInt | typing.SupportsIndex | None,
) -> tuple[numpy.typing.NDArray[numpy.float32], numpy.typing.NDArray[numpy.float64] | None]: ...
def match_integers(
    ranked: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
    ranked_offsets: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
    judged: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
    judged_offsets: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
    grades: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    threads: typing.SupportsInt | typing.SupportsIndex | None,
) -> tuple[
    numpy.typing.NDArray[numpy.float64],
    numpy.typing.NDArray[numpy.bool],
    numpy.typing.NDArray[numpy.int64],
]: ...
def match_strings(
    ranked: tuple[
        typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
        typing.Annotated[numpy.typing.ArrayLike, numpy.uint8],
    ],
    ranked_offsets: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
    judged: tuple[
        typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
        typing.Annotated[numpy.typing.ArrayLike, numpy.uint8],
    ],
    judged_offsets: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
    grades: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    threads: typing.SupportsInt | typing.SupportsIndex | None,
) -> tuple[
    numpy.typing.NDArray[numpy.float64],
    numpy.typing.NDArray[numpy.bool],
    numpy.typing.NDArray[numpy.int64],
]: ...
def metric_names() -> list[str]: ...
def normalize_rows(rows: numpy.typing.NDArray[numpy.float32]) -> None: ...
def number_pairs(
    queries: typing.Annotated[numpy.typing.ArrayLike, numpy.int32],
    items: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
    n_queries: typing.SupportsInt | typing.SupportsIndex,
) -> tuple[
    numpy.typing.NDArray[numpy.int64],
    numpy.typing.NDArray[numpy.int64],
    numpy.typing.NDArray[numpy.int32],
]: ...
def offsets_of_sizes(
    sizes: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
    rows: typing.SupportsInt | typing.SupportsIndex,
) -> numpy.typing.NDArray[numpy.int64] | None: ...
def pair_products(
    arg0: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
    arg1: typing.Annotated[numpy.typing.ArrayLike, numpy.int32],
    arg2: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
    arg3: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
    arg4: typing.Annotated[numpy.typing.ArrayLike, numpy.int32],
    arg5: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
) -> numpy.typing.NDArray[numpy.float32]: ...
def plackett_luce(
    offsets: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
    lists: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
    rankings: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
    scores: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    weights: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    log_probabilities: numpy.typing.NDArray[numpy.float64],
    gradient: numpy.typing.NDArray[numpy.float64],
) -> None: ...
def plain_integers(arg0: typing.Any) -> typing.Any: ...
def power_sums(
    values: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    origin: typing.SupportsFloat | typing.SupportsIndex,
) -> tuple[float, float]: ...
def queries_of_pairs(
    pairs: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
    queries: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
) -> numpy.typing.NDArray[numpy.int64]: ...
def regression(
    targets: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
    offsets: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
    scores: numpy.ndarray,
    weights: typing.Annotated[numpy.typing.ArrayLike, numpy.float32] | None,
    logistic: bool,
    threads: typing.SupportsInt | typing.SupportsIndex | None,
) -> tuple[numpy.typing.NDArray[numpy.float32], numpy.typing.NDArray[numpy.float64] | None]: ...
def row_products(
    rows: numpy.ndarray, weights: typing.Annotated[numpy.typing.ArrayLike, numpy.float64]
) -> numpy.typing.NDArray[numpy.float64]: ...
def sample_mallows(
    dispersion: typing.SupportsFloat | typing.SupportsIndex,
    length: typing.SupportsInt | typing.SupportsIndex,
    seed: typing.SupportsInt | typing.SupportsIndex,
    threads: typing.SupportsInt | typing.SupportsIndex | None,
    rankings: numpy.typing.NDArray[numpy.int64],
) -> None: ...
def sample_plackett_luce(
    scores: numpy.ndarray,
    seed: typing.SupportsInt | typing.SupportsIndex,
    threads: typing.SupportsInt | typing.SupportsIndex | None,
    rankings: numpy.typing.NDArray[numpy.int64],
) -> None: ...
def sampled_product(
    pattern: Pattern,
    left: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
    right: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
    threads: typing.SupportsInt | typing.SupportsIndex | None,
) -> numpy.typing.NDArray[numpy.float32]: ...
def set_default_threads(count: typing.SupportsInt | typing.SupportsIndex) -> None: ...
def simd_level() -> str: ...
def simd_levels() -> list[str]: ...
def smoothed_metric(
    labels: numpy.ndarray,
    offsets: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
    scores: numpy.ndarray,
    measure: Measure,
    conventions: Conventions,
    gaussian: bool,
    bandwidth: typing.SupportsFloat | typing.SupportsIndex,
    samples: typing.SupportsInt | typing.SupportsIndex,
    seed: typing.SupportsInt | typing.SupportsIndex,
    threads: typing.SupportsInt | typing.SupportsIndex | None,
) -> tuple[numpy.typing.NDArray[numpy.float32], numpy.typing.NDArray[numpy.float64] | None]: ...
def solve_factors(
    solved: numpy.typing.NDArray[numpy.float32],
    fixed: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
    pattern: Pattern,
    weights: typing.Annotated[numpy.typing.ArrayLike, numpy.float32] | None,
    targets: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
    gram: typing.Annotated[numpy.typing.ArrayLike, numpy.float32] | None,
    penalty: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
    penalty_per_entry: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
    mobility: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
    steps: typing.SupportsInt | typing.SupportsIndex,
    threads: typing.SupportsInt | typing.SupportsIndex | None,
) -> None: ...
def sort_by_score_and_id(
    labels: numpy.typing.NDArray[numpy.float64],
    offsets: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
    scores: numpy.ndarray,
    ids: tuple[
        typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
        typing.Annotated[numpy.typing.ArrayLike, numpy.uint8],
    ],
    threads: typing.SupportsInt | typing.SupportsIndex | None,
) -> None: ...
def sort_strings(
    arg0: numpy.ndarray,
) -> tuple[numpy.ndarray, numpy.typing.NDArray[numpy.int32]]: ...
def tie_names() -> list[str]: ...
def to_chords(distances: numpy.typing.NDArray[numpy.float32]) -> None: ...
def to_one_less_products(distances: numpy.typing.NDArray[numpy.float32]) -> None: ...
def to_products(distances: numpy.typing.NDArray[numpy.float32]) -> None: ...
def to_squares(distances: numpy.typing.NDArray[numpy.float32]) -> None: ...
def topk(
    scores: typing.Any,
    k: typing.Any,
    largest: bool,
    threads: typing.SupportsInt | typing.SupportsIndex | None,
) -> numpy.typing.NDArray[numpy.int64] | None: ...
def utilities(
    labels: numpy.ndarray,
    offsets: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
    measure: Measure,
    conventions: Conventions,
    threads: typing.SupportsInt | typing.SupportsIndex | None,
) -> numpy.typing.NDArray[numpy.float32]: ...
def weigh_rewards(
    rewards: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    logged: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    target: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    cap: typing.SupportsFloat | typing.SupportsIndex,
    normalise: bool,
    pages: numpy.typing.NDArray[numpy.float64],
    sums: numpy.typing.NDArray[numpy.float64],
) -> None: ...

FACTOR_PADDING: int = 16
LATEST_ITEMS: int = 30
LONGEST_NARROW_ROW: int = 2147483583
MOST_CANDIDATES: int = 256
MOST_NEIGHBORS: int = 100000000
SCORE_LIMIT: float = 1e30
