import io
import pickle
from pathlib import Path

import numpy as np
import pytest

from shortlist import FileFormatError, _files, feedback

GOLDEN = Path(__file__).parent / "golden"
ITEMS = np.array(["fig", "kiwi", "pêche", "plum"])
ROWS = np.array([[0, 1], [1, 2], [2, 0], [3, 1], [1, 0], [2, 3]] * 5)
CLICKS = (np.arange(60).reshape(30, 2) % 7 < [4, 2]).astype(int)
QUERIES = np.arange(30) % 2
FEATURES = np.array([[1, 0], [0.5, 1], [-1, 0.25], [0, -0.5]])


def played(bandit, *features):
    pages = ROWS if features else ITEMS[ROWS]
    bandit.update(pages[:, : bandit.k], CLICKS[:, : bandit.k], *features)
    bandit.select(*features, size=3)
    return bandit


def make(name):
    kind = getattr(feedback, name)
    if issubclass(kind, feedback.ClickModel):
        return kind().fit(QUERIES, ITEMS[ROWS], CLICKS)
    return {
        "UCB": lambda: played(kind(ITEMS)),
        "LinearUCB": lambda: played(kind(2, 2, position_bias=[1, 0.5]), FEATURES),
        "IPSPolicy": lambda: kind().fit(FEATURES, ROWS, CLICKS, np.full(30, 1 / 6)),
        "DPOPolicy": lambda: kind().fit(FEATURES, ROWS, ROWS[:, ::-1]),
    }.get(name, lambda: played(kind(ITEMS, 2)))()


def behaviour(model):
    """Numbers that depend on all that was saved."""
    if isinstance(model, feedback.ClickModel):
        log = QUERIES[:6], ITEMS[ROWS[:6]], CLICKS[:6]
        return np.append(model.predict(*log), model.propensities(*log))
    if isinstance(model, feedback.Policy):
        return model.predict(FEATURES)
    if isinstance(model, feedback.LinearUCB):
        return np.append(played(model, FEATURES).select(FEATURES), model.coef_)
    before = np.searchsorted(ITEMS, model.select(size=5).astype(str))
    return np.append(before, played(model).estimates_)


NAMES = ["DocumentModel", "PBM", "UBM", "CascadeModel", "DBN", "IPSPolicy", "DPOPolicy"]
NAMES += ["UCB", "TopKUCB", "CascadeUCB", "PBMUCB", "LinearUCB"]


@pytest.mark.parametrize("name", NAMES)
def test_a_copy_goes_on_exactly_like_the_original(name, tmp_path):
    model = make(name)
    model.save(tmp_path / "modèle")
    copies = type(model).load(tmp_path / "modèle"), pickle.loads(pickle.dumps(model))
    expected = behaviour(model)
    for copy in copies:
        np.testing.assert_array_equal(behaviour(copy), expected)


@pytest.mark.parametrize("name", NAMES)
def test_files_of_the_first_release_still_open(name):
    model = getattr(feedback, name).load(GOLDEN / f"{name}.npz")
    np.testing.assert_allclose(behaviour(model), np.load(GOLDEN / "expected.npz")[name])


def test_an_earlier_releases_pickles_still_open():
    model, log = pickle.loads((GOLDEN / "UBM-and-log.pickle").read_bytes())
    for each in (model, feedback.UBM().fit(log)):
        np.testing.assert_allclose(behaviour(each), behaviour(make("UBM")))
    np.testing.assert_array_equal(
        model.propensities(log), model.propensities(QUERIES, ITEMS[ROWS], CLICKS)
    )


def test_a_linear_bandit_that_was_saved_as_its_factor_still_opens():
    model = feedback.LinearUCB.load(GOLDEN / "LinearUCB-factor.npz")
    np.testing.assert_allclose(behaviour(model), np.load(GOLDEN / "expected.npz")["LinearUCB"])


@pytest.mark.parametrize("name", ["PBM", "UBM", "DBN", "PBMUCB", "LinearUCB"])
def test_an_array_of_the_wrong_length_is_refused(name):
    kind, settings, arrays = _files.read(GOLDEN / f"{name}.npz", [f"feedback.{name}"])
    for key, array in arrays.items():
        file = io.BytesIO()
        _files.write(file, kind, settings, arrays | {key: array[:-1]})
        with pytest.raises(FileFormatError):
            getattr(feedback, name).load(io.BytesIO(file.getvalue()))


def test_another_kind_is_refused():
    with pytest.raises(FileFormatError, match=r"holds feedback\.PBM"):
        feedback.UBM.load(GOLDEN / "PBM.npz")
