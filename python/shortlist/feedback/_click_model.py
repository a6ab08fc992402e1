"""What the five click models share: all but the way they are fitted and the way they rank."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shortlist import _files, _native
from shortlist._arrays import as_count, as_real, require_ndim
from shortlist._ids import Rows
from shortlist._runtime import progress_bar
from shortlist.feedback._best import best_by_enumeration
from shortlist.feedback._checks import (
    Floats,
    Integers,
    Seed,
    as_distinct_ids,
    as_probabilities,
    as_weights,
    native_seed,
    require_shape,
)
from shortlist.feedback._counts import Labels, make_labels
from shortlist.feedback._log import ClickLog, Impressions, Log, as_log
from shortlist.feedback._pairs import Pairs
from shortlist.metrics._evaluation import mean_of

Model = TypeVar("Model", bound="ClickModel")
Parameters = dict[str, Floats]

# What a model calls impossible, such as a cascade's second click, is scored as this likely.
LEAST_LIKELIHOOD = 1e-6
# These have an entry for each known pair, and a last one for all other pairs.
_BY_PAIR = ("attractiveness", "satisfaction")


class ClickModel(ABC):
    """The interface of `DocumentModel`, `PBM`, `UBM`, `CascadeModel` and `DBN`.

    A method that reads a log takes the arguments of `ClickLog`, or a table with those of
    `ClickLog.from_frame`, or a `ClickLog`. Its result has the shape and order of the items.

    Parameters
    ----------
    smoothing : float
        How many clicks' worth of evidence draws each pair towards the average pair.
    iterations : int
        The most EM passes to make.
    tolerance : float
        EM stops once a pass changes the parameters by less than this share.

    Attributes
    ----------
    queries_, items_ : arrays of ids
        The known (query, item) pairs, sorted. `queries_` is None if the log had no queries.
    attractiveness_ : array
        For each pair, the chance of a click if it is examined. Other pairs get the average.
    iterations_ : int
        The EM passes that the fit took.
    """

    _reading: ClassVar[_native.Reading]
    _parameter_names: ClassVar[tuple[str, ...]]

    def __init__(
        self, *, smoothing: float = 2.0, iterations: int = 500, tolerance: float = 1e-4
    ) -> None:
        self.smoothing = as_real(smoothing, "smoothing", positive=True)
        self.iterations = as_count(iterations, "iterations")
        self.tolerance = as_real(tolerance, "tolerance")
        self.iterations_ = 0
        self._stored: tuple[Pairs, Parameters] | None = None

    def fit(
        self: Model,
        queries: Any,
        items: Any = None,
        clicks: ArrayLike | None = None,
        **columns: Any,
    ) -> Model:
        """Estimate the parameters from a log, and return the model."""
        log = self._read(ClickLog, queries, items, clicks, columns)
        return self._adopt(log.distinct, self._estimate(log))

    def predict(
        self,
        queries: Any,
        items: Any = None,
        clicks: ArrayLike | None = None,
        *,
        conditional: bool = False,
        **columns: Any,
    ) -> Floats:
        """Return each impression's chance of a click; if `conditional`, given those above it."""
        log = self._read(Impressions, queries, items, clicks, columns, needs_clicks=conditional)
        return log.to_layout(self._chances(log, conditional))

    def simulate(
        self, queries: Any, items: Any = None, *, seed: Seed = None, **columns: Any
    ) -> NDArray[np.uint8]:
        """Draw clicks on the given pages."""
        log = self._read(Impressions, queries, items, None, columns, needs_clicks=False)
        model, pages = self._to_native(self._parameters, log.n_ranks), self._numbered(log)
        return log.to_layout(model.simulate(pages, native_seed(seed)))

    def log_likelihood(
        self, queries: Any, items: Any = None, clicks: ArrayLike | None = None, **columns: Any
    ) -> float:
        """Return the natural logarithm of the log's probability, divided by its impressions."""
        log = self._read(Impressions, queries, items, clicks, columns)
        return float(self._log_likelihoods(log, True).mean())

    def perplexity(
        self,
        queries: Any,
        items: Any = None,
        clicks: ArrayLike | None = None,
        *,
        conditional: bool = True,
        per_rank: bool = False,
        **columns: Any,
    ) -> Any:
        """Return the mean of the ranks' perplexities: 1 is perfect, and 2 is a coin toss.

        Each click is predicted from those above it, unless `conditional` is false. With
        `per_rank` the result is an array, with NaN for a rank that the log never used.
        """
        log = self._read(Impressions, queries, items, clicks, columns)
        perplexities = np.exp(-log._means_by_rank(self._log_likelihoods(log, conditional)))
        return perplexities if per_rank else mean_of(perplexities)

    def propensities(
        self, queries: Any, items: Any = None, clicks: ArrayLike | None = None, **columns: Any
    ) -> Floats:
        """Return each impression's chance of being examined, given the clicks above it.

        Raises
        ------
        ValueError
            If the fitted log could not tell a position's effect from that of its items.
        """
        log = self._read(
            Impressions, queries, items, clicks, columns, needs_clicks=self._needs_pages
        )
        return log.to_layout(self._propensities(log), empty=1)

    def debiased_labels(
        self,
        queries: Any,
        items: Any = None,
        clicks: ArrayLike | None = None,
        *,
        candidates: tuple[Any, Any] | None = None,
        caution: float = 0.25,
        **columns: Any,
    ) -> Labels:
        """Sum a log up as a label and a weight for each (query, item), to train a regressor on.

        A label is the pair's clicks over the sum of its `propensities`, and its weight rises
        towards 1 with that sum. Training then costs the same however long the log is.

        Parameters
        ----------
        queries, items, clicks, **columns
            The log.
        candidates : (queries, items), optional
            The pairs to label, shown or not. By default, those of the log in sorted order. A ranker
            that never sees what the old one rejected cannot learn to reject it, so pass them all.
        caution : float
            Each pair is also deemed to have been skipped as often as would earn the average pair
            this many clicks. So a rarely shown one stays low until its clicks say otherwise.

        Returns
        -------
        Labels
        """
        caution = as_real(caution, "caution")
        log = self._read(ClickLog, queries, items, clicks, columns)
        return make_labels(log, self._propensities(log), candidates, caution, self.smoothing)

    def relevance(self, queries: Any, items: Any) -> Floats:
        """Score pairs, free of where they were shown. Give one query, or one for each row.

        It is the attractiveness; for a DBN, times the satisfaction.
        """
        parameters = for_pairs(self._parameters, self._pairs.find(queries, items))
        return parameters["attractiveness"] * parameters.get("satisfaction", 1)

    def best_ranking(
        self,
        query: Any = None,
        items: Any = None,
        *,
        k: int | None = None,
        values: ArrayLike | None = None,
        discounts: ArrayLike | None = None,
    ) -> NDArray[Any]:
        """Return the page with the most expected reward, where a click pays value x discount.

        Parameters
        ----------
        query : id
            Leave it out if the model has no queries.
        items : array of ids, optional
            The candidates. By default, the items known for the query, in order of id.
        k : int, optional
            The page's length. By default that of `discounts`, or as long as possible.
        values : array, optional
            What a click on each candidate is worth; 1 by default.
        discounts : array, optional
            What a click at each rank is worth; 1 by default.

        Raises
        ------
        ValueError
            Where no rule gives the optimum (UBM, or a chain model whose discounts are not
            geometric) and there are more than 500,000 rankings to try.
        """
        require_ndim(np.asarray(query), "query", 0)
        entries: Rows | slice
        if items is None:
            entries = self._pairs.of_query(query)
            items = self._pairs.item_ids(entries)
        else:
            items = as_distinct_ids(items, "items")[1]
            entries = self._pairs.find(query, items)
        if k is None:
            k = min(len(items), self._n_ranks or len(items))
            k = k if discounts is None else np.size(discounts)
        k = as_count(k, "k", most=len(items))
        self._require_ranks(k)
        worth = as_weights(values, "values", len(items), "item")
        weights = as_weights(discounts, "discounts", k, "rank")
        parameters = for_pairs(self._parameters, entries)
        return items[self._best(parameters, worth, weights)]

    def save(self, file: _files.File) -> None:
        """Write the model to a path or a binary file."""
        arrays = {**self._parameters, **self._pairs.to_arrays()}
        options = {name: getattr(self, name) for name in ("smoothing", "iterations", "tolerance")}
        _files.write(file, self._kind(), {"options": options, "passes": self.iterations_}, arrays)

    @classmethod
    def load(cls: type[Model], file: _files.File) -> Model:
        """Read what `save` wrote."""
        _, settings, arrays = _files.read(file, [cls._kind()])
        with _files.interpreting():
            model = cls(**settings["options"])
            model.iterations_ = as_count(settings["passes"], "passes", least=0)
            parameters = {
                name: as_probabilities(arrays[name], name, 1) for name in cls._parameter_names
            }
            return model._adopt(Pairs.from_arrays(arrays), parameters)

    @property
    def attractiveness_(self) -> Floats:
        return self._parameters["attractiveness"][:-1]

    @property
    def queries_(self) -> NDArray[Any] | None:
        return self._pairs.query_ids()

    @property
    def items_(self) -> NDArray[Any]:
        return self._pairs.item_ids()

    @abstractmethod
    def _estimate(self, log: ClickLog) -> Parameters:
        """Return the parameters, with pairs numbered as in the log."""

    @abstractmethod
    def _to_native(self, parameters: Parameters, n_ranks: int) -> _native.ClickModel:
        """Return a model that reads pages of up to `n_ranks`."""

    def _best(self, parameters: Parameters, values: Floats, discounts: Floats) -> Integers:
        return best_by_enumeration(self._to_native(parameters, len(discounts)), values, discounts)

    def _check(self, parameters: Parameters) -> None:  # noqa: B027
        """Refuse shared parameters of the wrong shape: native code indexes them."""

    def _for_propensities(self, parameters: Parameters, log: Impressions) -> Parameters:
        return parameters

    @property
    def _n_ranks(self) -> int | None:
        """How many ranks the model knows, if they are limited."""
        return None

    @property
    def _needs_pages(self) -> bool:
        return self._reading != _native.Reading.position

    @property
    def _parameters(self) -> Parameters:
        return self._require_fitted()[1]

    @property
    def _pairs(self) -> Pairs:
        return self._require_fitted()[0]

    @classmethod
    def _kind(cls) -> str:
        return f"feedback.{cls.__name__}"

    def _require_fitted(self) -> tuple[Pairs, Parameters]:
        if self._stored is None:
            raise ValueError(f"this {type(self).__name__} has no parameters yet: call fit first")
        return self._stored

    def _require_ranks(self, count: int) -> None:
        if self._n_ranks is not None and count > self._n_ranks:
            raise ValueError(f"the model knows {self._n_ranks} ranks, but is asked about {count}")

    def _read(
        self,
        kind: type[Log],
        first: Any,
        items: Any,
        clicks: Any,
        columns: dict[str, Any],
        *,
        needs_clicks: bool = True,
    ) -> Log:
        log = as_log(kind, first, items, clicks, columns)
        if needs_clicks and not log.has_clicks:
            raise ValueError("this needs the clicks: pass clicks, or a table with a click column")
        if self._needs_pages and not log.has_pages:
            raise ValueError(
                f"{type(self).__name__} needs to know which impressions shared a page: "
                "pass pages=, or a table with a page column"
            )
        return log

    def _counted(self, log: ClickLog, *, cascade: bool) -> Parameters:
        """Fit a model in which the log shows what was examined."""
        pages = log._to_native(log.pairs)
        return {
            "attractiveness": _native.counted_rates(pages, log.n_pairs, cascade, self.smoothing)
        }

    def _converge(self, step: Callable[[], float]) -> int:
        with progress_bar(f"Fitting {type(self).__name__}", self.iterations, "pass") as advance:
            passes = 1
            while (change := step()) > self.tolerance and passes < self.iterations:
                passes += 1
                advance(1)
        if change > self.tolerance > 0:
            message = f"the fit still moved by {change:.1e} after {passes} passes: raise iterations"
            warnings.warn(message, stacklevel=4)
        return passes

    def _adopt(self: Model, pairs: Pairs, parameters: Parameters) -> Model:
        self._check(parameters)
        for name, array in parameters.items():
            array.flags.writeable = False
            if name in _BY_PAIR:
                require_shape(array, name, (len(pairs) + 1,), "the pairs")
        self._stored = pairs, parameters
        return self

    def _adopt_tables(self: Model, shared: Parameters, **tables: ArrayLike) -> Model:
        """Take (items,) or (queries, items) tables, whose ids count from 0."""
        arrays = {name: as_probabilities(table, name, (1, 2)) for name, table in tables.items()}
        shape = arrays["attractiveness"].shape
        as_count(min(shape), "each dimension of attractiveness")
        for name, array in arrays.items():
            require_shape(array, name, shape, "attractiveness")
            shared[name] = np.append(array, array.mean())
        return self._adopt(Pairs.grid(shape), shared)

    def _numbered(self, log: Impressions) -> _native.ClickLog:
        """Return the log, with its pairs numbered as in the parameters."""
        self._require_ranks(log.n_ranks)
        return log._to_native(log._find_in(self._pairs))

    def _chances(self, log: Impressions, conditional: bool) -> Floats:
        model = self._to_native(self._parameters, log.n_ranks)
        return model.predict(self._numbered(log), conditional)

    def _propensities(self, log: Impressions) -> Floats:
        """A click on an item, over its attractiveness, which is kept above 0 for the division."""
        self._require_ranks(log.n_ranks)
        parameters = for_pairs(self._parameters, log._find_in(self._pairs))
        attractiveness = parameters["attractiveness"]
        np.maximum(attractiveness, 1e-100, out=attractiveness)
        model = self._to_native(self._for_propensities(parameters, log), log.n_ranks)
        pages = log._to_native(np.arange(len(log), dtype=np.int32))
        return np.minimum(model.predict(pages, self._needs_pages) / attractiveness, 1)

    def _log_likelihoods(self, log: Impressions, conditional: bool) -> Floats:
        values = self._chances(log, conditional)
        values -= log.clicks ^ 1
        np.maximum(np.abs(values, out=values), LEAST_LIKELIHOOD, out=values)
        return np.log(values, out=values)


def for_pairs(parameters: Parameters, entries: NDArray[Any] | slice) -> Parameters:
    return {
        name: array[entries] if name in _BY_PAIR else array for name, array in parameters.items()
    }
