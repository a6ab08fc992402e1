"""topk, hyperplane_hash and the sizing of hash tables, on one thread beside NumPy."""

import numpy as np
import pytest
from kernel_cases import make_hash_input, make_scores, numpy_hash, numpy_topk

import shortlist as sl

pytestmark = pytest.mark.usefixtures("one_thread")
LAYOUTS = {
    "float32": lambda array: array,
    "float64": lambda array: array.astype(np.float64),
    "strided": lambda array: np.repeat(array, 2, axis=-1)[..., ::2],
    "fortran": np.asfortranarray,
}


@pytest.mark.parametrize(
    ("length", "k", "dtype", "pattern"),
    [
        (3, 2, "float64", "random"),
        (50, 5, "float32", "random"),
        (1536, 500, "int64", "random"),
        (3072, 3072, "float64", "ties"),
        (3072, 20, "float16", "random"),
        (10_000, 100, "float32", "ascending"),
        (10_000, 100, "float64", "random"),
        (10_000, 100, "int64", "random"),
        (10_000, 100, "uint8", "ties"),
    ],
)
def test_topk(versus, size, length, k, dtype, pattern):
    scores = make_scores((size(1, 200_000 // length), length), dtype, pattern).squeeze()
    versus(lambda: sl.topk(scores, k, threads=1), numpy=lambda: numpy_topk(scores, k))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("k", [1, 10])
def test_topk_of_any_layout(versus, size, layout, k):
    scores = LAYOUTS[layout](make_scores((size(2, 300), 700)))
    rival = (lambda: scores.argmax(axis=-1)) if k == 1 else lambda: numpy_topk(scores, k)
    versus(lambda: sl.topk(scores, k, threads=1), numpy=rival)


@pytest.mark.parametrize("layout", [*LAYOUTS, "zero rows"])
@pytest.mark.parametrize(("dim", "bits"), [(3, 16), (50, 100), (768, 512), (1536, 64), (3072, 256)])
def test_hyperplane_hash(versus, size, dim, bits, layout):
    vectors, planes, bias = make_hash_input(size(2, 200_000 // (dim + bits)), dim, bits)
    if layout == "zero rows":
        vectors[::2] = bias[:] = 0
    else:
        vectors = LAYOUTS[layout](vectors)
        planes, bias = planes.astype(vectors.dtype), bias.astype(vectors.dtype)
    versus(
        lambda: sl.hyperplane_hash(vectors, planes, bias, threads=1),
        numpy=lambda: numpy_hash(vectors, planes, bias),
    )


@pytest.mark.parametrize("space", ["angular", "euclidean"])
def test_lsh_parameters(versus, space):
    def numpy_sizes(n=10**6, r=0.2, c=4):
        angles = np.array([r, c * r])
        if space == "euclidean":
            angles = 2 * np.arctan(r / 4), np.arctan(0.5) - np.arctan((1 - c * r) / 2)
        near, far = np.log1p(np.divide(angles, -np.pi))
        bits = np.ceil(np.log(n) / -far)
        return bits, np.ceil(np.log(0.05) / np.log1p(-np.exp(near * bits))), near / far

    rates, given = getattr(sl, f"{space}_collision_rates"), (0.2, 4, 1)[: 2 + (space[0] == "e")]
    versus(lambda: sl.lsh_parameters(10**6, *rates(*given)), numpy=numpy_sizes)
