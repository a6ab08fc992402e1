"""The tokenizer that needs no PyTorch."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import shortlist as sl
from shortlist import nn


@settings(max_examples=15)
@given(
    count=st.integers(1, 400),
    dim=st.integers(1, 70),
    levels=st.integers(1, 4),
    vocabulary=st.sampled_from([2, 3, 7, 65, 256]),
    scale=st.sampled_from([0, 1e-30, 1, 1e37]),
)
def test_clusters_are_balanced_and_every_item_has_its_own_tokens(
    simd_level, count, dim, levels, vocabulary, scale
):
    vectors = np.random.default_rng(count).integers(-2, 3, (count, dim)) * scale
    shape = {"levels": levels, "vocabulary": vocabulary}
    for tokens in (nn.kmeans_tokens(vectors, **shape), nn.random_tokens(count, **shape)):
        assert tokens.collisions == max(count - vocabulary**levels, 0)
        assert tokens.codes.shape == (count, levels + (tokens.collisions > 0))
        assert tokens.decode(tokens.codes).tolist() == list(range(count))
        nodes = np.zeros(count, int)
        for column in tokens.codes.T[:levels]:
            sizes = np.zeros((nodes.max() + 1, vocabulary), int)
            np.add.at(sizes, (nodes, column), 1)
            assert np.ptp(sizes, axis=1).max() <= 1
            nodes = np.unique(nodes * vocabulary + column, return_inverse=True)[1]


@pytest.mark.parametrize("offset", [0, 1e5])
@pytest.mark.parametrize("seed", range(3))
def test_planted_groups_within_groups_are_found(seed, offset):
    random, item = np.random.default_rng(seed), np.arange(640)
    coarse, fine = item % 8, item % 64
    vectors = 100 * random.normal(size=(8, 24))[coarse] + 10 * random.normal(size=(64, 24))[fine]
    vectors += offset + random.normal(size=vectors.shape)
    codes = nn.kmeans_tokens(vectors, levels=2, vocabulary=8, seed=seed).codes
    assert len(set(zip(coarse, codes[:, 0], strict=True))) == 8
    assert len(set(zip(fine, codes[:, 0], codes[:, 1], strict=True))) == 64


@pytest.mark.threads
def test_the_seed_alone_fixes_the_tokens():
    vectors = np.random.default_rng(0).normal(size=(6000, 8))
    one, two, other = (
        nn.kmeans_tokens(vectors, seed=seed, threads=threads)
        for seed, threads in [(1, 1), (1, 2), (2, 1)]
    )
    assert (one.vocabularies, one.collisions) == ((19, 19, 17), 0)
    np.testing.assert_array_equal(one.codes, two.codes)
    assert not np.array_equal(one.codes, other.codes)


def test_tokens_are_saved_with_their_collisions(tmp_path):
    tokens = nn.ItemTokens([[4, 1], [0, 2], [4, 1]])
    tokens.save(tmp_path / "tokens")
    for copy in (
        sl.load(tmp_path / "tokens"),
        sl.load(Path(__file__).parent / "golden/ItemTokens.npz"),
    ):
        assert (copy.collisions, copy.codes.tolist()) == (1, tokens.codes.tolist())


def test_mistakes_are_errors():
    for call, error, message in [
        (lambda: nn.kmeans_tokens([[0.0], [np.nan]]), ValueError, "NaN .* row 1"),
        (lambda: nn.kmeans_tokens(np.zeros((0, 3))), ValueError, "must have rows"),
        (lambda: nn.kmeans_tokens([1.0, 2.0]), ValueError, "must be 2-D"),
        (lambda: nn.kmeans_tokens([[1.0]], vocabulary=257), ValueError, "between 2 and 256"),
        (lambda: nn.ItemTokens([[0], [-1]]), ValueError, "row 1 has -1"),
        (lambda: nn.ItemTokens([[0.5]]), TypeError, "must be integers"),
        (lambda: nn.ItemTokens([[0]]).decode([0, 1]), ValueError, "has 1 tokens"),
    ]:
        with pytest.raises(error, match=message):
            call()


@pytest.mark.unsanitized
def test_without_pytorch(run_python):
    code = """
        import sys
        sys.modules["torch"] = None
        import shortlist as sl

        print(sl.nn.kmeans_tokens([[0.0], [1.0]]), sl.nn.clustering_tree([[0.0], [1.0]]).shape)
        sl.nn.SequenceRecommender
    """
    result = run_python(code)
    assert (
        result.stdout == "<ItemTokens: 2 items, vocabularies (2,), 0 collisions resolved> (1, 2)\n"
    )
    assert "pip install '.[nn]'" in result.stderr
