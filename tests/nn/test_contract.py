"""The neural recommenders keep the promises of `shortlist.recommend`."""

import io
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors import torch as safetensors

import shortlist as sl
from oracles.recommend import tastes
from recommend import test_contract as contract
from shortlist import nn
from shortlist.nn import _decoder

pytestmark = pytest.mark.unsanitized
GOLDEN = Path(__file__).parent / "golden"
TINY = {"dim": 8, "epochs": 1, "batch_size": 512, "precision": "float32"}


def described(items):
    return {
        "item_features": nn.Features.from_tags({item: item % 4 for item in range(items)}),
        "user_features": nn.Features(np.arange(20), np.arange(40).reshape(20, 2) % 3),
    }


MODELS = {
    "TwoTower": lambda: nn.TwoTowerRecommender(**TINY),
    "TwoTower-hierarchical": lambda: nn.TwoTowerRecommender(loss="hierarchical", **TINY),
    "TwoTower-features": lambda items=80: nn.TwoTowerRecommender(**described(items), **TINY),
    "Sequence": lambda: nn.SequenceRecommender(layers=1, **TINY),
    "Sequence-tokens": lambda: nn.SequenceRecommender(layers=1, head="tokens", **TINY),
}


@pytest.fixture(scope="module", params=MODELS)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def model(name):
    return MODELS[name]().fit(contract.USERS, contract.ITEMS, contract.RATINGS)


def assert_close(found, expected):
    """A network's rounding depends on what else is in the batch."""
    for part, other in zip(found, expected, strict=True):
        np.testing.assert_allclose(part, other, atol=1e-4)


@pytest.fixture(autouse=True)
def with_these_models(monkeypatch):
    for key, value in {"MODELS": MODELS, "GOLDEN": GOLDEN, "assert_same": assert_close}.items():
        monkeypatch.setattr(contract, key, value)
    monkeypatch.setattr(_decoder, "_LEAST_PRUNING", 0)  # or so few items would need no beam


test_seen_items_are_left_out = contract.test_seen_items_are_left_out_even_when_k_is_too_large
test_filters_in_every_form = contract.test_filters_in_every_form
test_alone_and_in_any_batch = contract.test_a_user_gets_the_same_alone_and_in_any_batch
test_a_stranger_gets_popular_items = contract.test_a_stranger_gets_popular_items
test_history_in_every_form = contract.test_history_in_every_form
test_scores_are_the_best_predictions = contract.test_scores_are_the_best_predictions
test_similar_items_are_other_items = contract.test_similar_items_are_other_items
test_a_copy_behaves_like_the_original = contract.test_a_copy_behaves_like_the_original
test_files_of_the_first_release_still_open = contract.test_files_of_the_first_release_still_open
test_a_file_with_a_wrong_array_is_refused = contract.test_a_file_with_a_wrong_array_is_refused
test_a_failed_fit_changes_nothing = contract.test_a_failed_fit_changes_nothing
test_mistakes_are_errors = contract.test_mistakes_are_errors


@pytest.mark.parametrize("name", ["TwoTower", "Sequence-tokens"], indirect=True)
def test_ids_are_the_callers_own(model):
    contract.test_ids_are_the_callers_own(model)


@pytest.mark.parametrize("name", ["TwoTower"], indirect=True)  # a sequence's rows have an order
def test_every_form_of_the_log_gives_one_model(model):
    contract.test_every_form_of_the_log_gives_one_model(model)


@pytest.mark.parametrize("name", [key for key in MODELS if "features" not in key], indirect=True)
def test_the_smallest_logs(name):
    contract.test_the_smallest_logs(MODELS[name])


def test_the_seed_fixes_the_model_and_the_callers_state_is_left_alone(model):
    log, state = (contract.USERS, contract.ITEMS, contract.RATINGS), torch.get_rng_state()
    with torch.inference_mode():
        same = replace(model).fit(*log)
    other = replace(model, seed=1, threads=2).fit(*log)
    np.testing.assert_array_equal(same.user_vectors_, model.user_vectors_)
    assert not np.allclose(other.user_vectors_, model.user_vectors_)
    assert torch.equal(torch.get_rng_state(), state)
    assert torch.get_num_threads() == 1


def test_weights_are_safetensors_and_nothing_is_unpickled(model, monkeypatch):
    for function in ("load", "loads", "Unpickler"):
        monkeypatch.setattr(pickle, function, None)
    model.save(file := io.BytesIO())
    stored = np.load(io.BytesIO(file.getvalue()))["weights.safetensors"].tobytes()
    copy = sl.load(io.BytesIO(file.getvalue()))
    for weights in (safetensors.load(stored), copy.network_.state_dict()):
        torch.testing.assert_close(weights, model.network_.state_dict(), rtol=0, atol=0)


if __name__ == "__main__":  # adds a golden file for each new kind; the old ones must never change
    known = dict(np.load(GOLDEN / "expected.npz")) if (GOLDEN / "expected.npz").exists() else {}
    *small, times = tastes(users=24, items=40, each=5)
    for kind in MODELS.keys() - known.keys():
        made = MODELS[kind](40) if "features" in kind else MODELS[kind]()
        fitted = replace(made, epochs=20).fit(*small, times=times)
        fitted.save(GOLDEN / f"{kind}.npz")
        known[kind] = contract.behaviour(fitted)
    np.savez(GOLDEN / "expected.npz", **known)
