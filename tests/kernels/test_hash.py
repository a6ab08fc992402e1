import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import shortlist as sl
from oracles.hash import hyperplane_hash as oracle
from oracles.hash import margins

pytestmark = pytest.mark.emulated


def gaussian(rows, dim, bits, dtype=np.float32):
    rng = np.random.default_rng([rows, dim, bits])
    return [rng.standard_normal(shape, dtype) for shape in ((rows, dim), (bits, dim), bits)]


def check_outside_band(inputs, band):
    values, sizes = margins(*inputs)
    bits = np.unpackbits(sl.hyperplane_hash(*inputs), axis=-1, count=values.shape[-1])
    assert ((bits == (values > 0)) | (np.abs(values) < band * sizes)).all()


@given(data=st.data(), rows=st.integers(0, 14), dim=st.integers(0, 40), bits=st.integers(0, 70))
def test_any_finite_floats_match_the_oracle(simd_level, data, rows, dim, bits):
    finite = st.floats(width=32, allow_nan=False, allow_infinity=False)
    shapes = [(rows, dim), (bits, dim), bits]
    inputs = [data.draw(arrays(np.float32, shape, elements=finite)) for shape in shapes]
    check_outside_band(inputs, band=dim * 2.0**-52)


@pytest.mark.parametrize("rows", [1, 2, 3, 7, 33])
def test_every_size_around_the_vector_widths(simd_level, rows):
    sizes = [(dim, 19) for dim in range(1, 68)] + [(21, bits) for bits in range(1, 132)]
    sizes += [(dim, 70) for dim in (384, 385, 1000)]
    for dim, bits in sizes:
        vectors, planes, bias = gaussian(rows, dim, bits)
        for inputs in ((vectors, planes, bias), (vectors, planes)):
            assert np.array_equal(sl.hyperplane_hash(*inputs), oracle(*inputs)), (dim, bits)


def test_every_number_of_rows_around_the_tiles(simd_level):
    for rows in [*range(20), 95, 96, 97, 200]:
        inputs = gaussian(rows, 33, 70)
        assert np.array_equal(sl.hyperplane_hash(*inputs), oracle(*inputs)), rows


@pytest.mark.parametrize("dim", [200, 384, 385, 1000])
@pytest.mark.parametrize("scale", [1, 1e-25, 1e25])
def test_vectors_that_nearly_lie_on_the_planes(simd_level, scale, dim):
    """Here float32 sums get about half of the signs wrong."""
    (direction,), planes, lengths = gaussian(1, dim, 40, np.float64)
    planes -= margins(direction, planes)[0][:, None] * direction / np.sum(direction**2)
    vectors = lengths[:, None] * direction
    vectors, planes = (np.float32(scale * array) for array in (vectors, planes))
    expected = oracle(vectors, planes)
    assert np.array_equal(sl.hyperplane_hash(vectors, planes), expected)
    assert np.array_equal([sl.hyperplane_hash(row, planes) for row in vectors], expected)


def test_float64_input_matches_outside_the_stated_band(simd_level):
    (vector,), planes, _ = gaussian(1, 64, 300, np.float64)
    bias = np.geomspace(1e-9, 1e-3, 300) - margins(vector, planes)[0]
    check_outside_band((vector, planes, bias), band=2.0**-22)


def test_a_vector_on_the_plane_gets_zero():
    assert sl.hyperplane_hash([1, -1], [[1, 1], [1, 0], [1, 0]], [0, -1, 0]).tolist() == [
        0b00100000
    ]


@pytest.mark.parametrize("rows", [2, 40])
def test_rows_of_zeros_take_the_signs_of_the_bias(simd_level, rows):
    vectors, planes, bias = gaussian(rows, 20, 70)
    vectors[0], vectors[1], bias[::3] = -0.0, 1e-42, 0
    assert np.array_equal(sl.hyperplane_hash(vectors, planes, bias), oracle(vectors, planes, bias))


def test_a_large_input_is_converted_in_blocks(monkeypatch):
    monkeypatch.setattr("shortlist._hash._MOST_CONVERTED", 50)
    _, planes, _ = gaussian(1, 20, 12)
    vectors = np.arange(200.0).reshape(10, 20) % 7 - 3
    assert np.array_equal(sl.hyperplane_hash(vectors.tolist(), planes), oracle(vectors, planes))
    vectors[8, 3] = np.nan
    with pytest.raises(ValueError, match="row 8"):
        sl.hyperplane_hash(vectors.tolist(), planes)


@pytest.mark.threads
def test_any_thread_count_gives_the_same_result():
    inputs = gaussian(3001, 128, 130)
    for threads in (1, 2, 3):
        assert np.array_equal(sl.hyperplane_hash(*inputs, threads=threads), oracle(*inputs))


def test_any_layout_gives_the_result_of_a_plain_copy():
    vectors, planes, bias = gaussian(9, 20, 12)
    views = [np.asfortranarray(vectors), vectors[::-2], vectors.astype(">f4"), vectors.tolist()]
    for view in [*views, vectors.astype(np.float16), (9 * vectors).astype(np.int8)]:
        expected = oracle(view, planes[::-1], bias)
        assert np.array_equal(sl.hyperplane_hash(view, planes[::-1], bias), expected)


@pytest.mark.parametrize("dim", [2, 16, 37])
def test_rows_stored_by_column(simd_level, dim):
    for rows in (2, 16, 95, 213):
        vectors, planes, bias = gaussian(rows, dim, 20)
        codes = sl.hyperplane_hash(np.asfortranarray(vectors), planes, bias)
        assert np.array_equal(codes, oracle(vectors, planes, bias))
    vectors[200, 1] = np.nan
    with pytest.raises(ValueError, match="row 200"):
        sl.hyperplane_hash(np.asfortranarray(vectors), planes, bias)


@pytest.mark.parametrize("rows", [3, 40])
@pytest.mark.parametrize(
    ("name", "value"),
    [("vectors", np.nan), ("vectors", -np.inf), ("planes", np.inf), ("bias", np.nan)],
)
def test_a_value_that_is_not_finite_is_named(simd_level, rows, name, value):
    inputs = dict(zip(("vectors", "planes", "bias"), gaussian(rows, 20, 12), strict=True))
    inputs[name].reshape(len(inputs[name]), -1)[2, -1] = value
    with pytest.raises(ValueError, match=f"{name} has a NaN or an infinity in row 2"):
        sl.hyperplane_hash(**inputs)


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ([(2, 3), (4, 5)], "3 dimensions, but planes have 5"),
        ([(2, 3), (4, 3), (5,)], "5 values for 4 planes"),
        ([(2, 3), (3,)], "planes must be 2-D"),
        ([(2, 3, 3), (4, 3)], "vectors must be 1-D or 2-D"),
    ],
)
def test_shapes_that_do_not_fit_are_named(shapes, message):
    with pytest.raises(ValueError, match=message):
        sl.hyperplane_hash(*(np.ones(shape, np.float32) for shape in shapes))


@pytest.mark.parametrize("order", "CF")
def test_a_mask_is_never_dropped(order):
    vectors = np.ma.masked_equal(np.eye(2, dtype=np.float32, order=order), 0)
    with pytest.raises(TypeError, match="masked"):
        sl.hyperplane_hash(vectors, np.eye(2))
