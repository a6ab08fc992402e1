"""The scores of a linear ranker or policy."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shortlist import _native
from shortlist._arrays import as_floats, extremes, require_finite


def linear_scores(features: NDArray[Any], coef: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return ``features @ coef`` in float64, with no copy of float32 rows. They must be finite."""
    dtype = np.float32 if features.dtype == np.float32 else np.float64
    scores = _native.row_products(as_floats(features, "X", ndim=2, dtype=dtype), coef)
    if not math.isfinite(sum(extremes(scores))):
        require_finite(features, "X")
    return scores
