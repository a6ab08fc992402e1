import itertools
import lzma

import numpy as np
import pytest

from oracles.feedback import browsing_likelihood, chain_likelihood
from shortlist.feedback import DBN, PBM, UBM, CascadeModel, ClickLog, DocumentModel

MODELS = [DocumentModel, PBM, UBM, CascadeModel, DBN]
RANKS = 4
OUTCOMES = np.array(list(itertools.product([0, 1], repeat=RANKS)))
POSITION = np.array([1, 0.6, 0.7, 0.3])
BROWSING = np.array([[1, 0, 0, 0], [0.6, 0.9, 0, 0], [0.4, 0.5, 0.8, 0], [0.2, 0.3, 0.6, 0.7]])


def known(kind, shape=(RANKS,)):
    """A model, and the oracle's likelihood of clicks on the page 0, 1, 2, 3."""
    a, s = np.random.default_rng(0).uniform(0.1, 0.9, (2, *shape))
    arguments, likelihood, rest = {
        DocumentModel: ((), browsing_likelihood, [np.ones((RANKS, RANKS))]),
        PBM: ((POSITION,), browsing_likelihood, [np.tile(POSITION, (RANKS, 1)).T]),
        UBM: ((BROWSING,), browsing_likelihood, [BROWSING]),
        CascadeModel: ((), chain_likelihood, [np.ones(RANKS), 1]),
        DBN: ((s, 0.8), chain_likelihood, [s, 0.8]),
    }[kind]
    return kind.from_parameters(a, *arguments), lambda clicks: likelihood(a, *rest, clicks)


def shuffled_log(model, pages, seed=0):
    random = np.random.default_rng(seed)
    queries = random.integers(3, size=pages)
    items = random.random((pages, 6)).argsort(axis=1)[:, :RANKS]
    return queries, items, model.simulate(queries, items, seed=random)


@pytest.mark.parametrize("kind", MODELS)
def test_predictions_and_scores_match_enumeration(kind):
    model, likelihood = known(kind)
    joint = np.array([likelihood(clicks) for clicks in OUTCOMES])
    pages = np.tile(np.arange(RANKS), (len(OUTCOMES), 1))
    np.testing.assert_allclose(model.predict(None, pages[:1])[0], joint @ OUTCOMES)

    chances = model.predict(None, pages, OUTCOMES, conditional=True)
    each = np.where(OUTCOMES, chances, 1 - chances)
    np.testing.assert_allclose(each.prod(axis=1), joint, atol=1e-15)

    log = ClickLog(None, pages[joint > 0], OUTCOMES[joint > 0])
    assert model.log_likelihood(log) == pytest.approx(np.log(joint[joint > 0]).mean() / RANKS)
    perplexities = 2 ** -np.log2(each[joint > 0]).mean(axis=0)
    np.testing.assert_allclose(model.perplexity(log, per_rank=True), perplexities)
    assert model.perplexity(log) == pytest.approx(perplexities.mean())


@pytest.mark.parametrize("kind", MODELS)
def test_simulation_matches_enumeration(kind):
    model, likelihood = known(kind)
    clicks = model.simulate(None, np.tile(np.arange(RANKS), (50_000, 1)), seed=0)
    shares = np.bincount(clicks @ [8, 4, 2, 1], minlength=16) / len(clicks)
    np.testing.assert_allclose(shares, [likelihood(outcome) for outcome in OUTCOMES], atol=0.007)


@pytest.mark.parametrize("kind", MODELS)
def test_parameters_are_recovered_better_as_the_log_grows(kind):
    truth, _ = known(kind, (3, 6))
    names = ["attractiveness_", "examination_", "position_bias_", "satisfaction_", "continuation_"]
    names = [name for name in names if hasattr(kind, name)]
    errors = []
    for pages in (1_000, 16_000, 256_000):
        model = kind().fit(*shuffled_log(truth, pages))
        errors.append([np.abs(getattr(model, n) - getattr(truth, n)).mean() for n in names])
    overall = np.mean(errors, axis=1)
    assert (overall[1:] < overall[:-1] / 2).all()
    assert max(errors[-1]) < 0.01


def test_position_bias_is_not_confused_with_a_good_ranker_on_rare_queries():
    random = np.random.default_rng(0)
    attractiveness, bias = random.beta(1, 2, (10_000, 6)), 1 / np.arange(1, 7)
    queries = random.integers(10_000, size=60_000)
    items = np.argsort(random.normal(-attractiveness[queries], 0.25), axis=1)
    clicks = PBM.from_parameters(attractiveness, bias).simulate(queries, items, seed=1)
    assert clicks[:, -1].mean() / clicks[:, 0].mean() < bias[-1] / 2
    model = PBM().fit(queries, items, clicks)
    np.testing.assert_allclose(model.position_bias_, bias, rtol=0.12)
    np.testing.assert_allclose(model.propensities(queries, items)[0], model.position_bias_)


@pytest.mark.parametrize("kind", [PBM, UBM])
def test_a_log_that_never_moves_an_item_gives_no_propensities(kind):
    pages = np.tile(np.arange(RANKS), (500, 1))
    clicks = known(kind)[0].simulate(None, pages, seed=0)
    model = kind().fit(None, pages, clicks)
    np.testing.assert_allclose(model.predict(None, pages)[0], clicks.mean(axis=0), atol=0.02)
    with pytest.raises(ValueError, match="cannot tell the effect of rank 2"):
        model.propensities(None, pages, clicks)


def test_propensities_depend_on_the_clicks_above():
    page, clicks = [[0, 1, 2, -1]], [[0, 1, 0, 0]]
    np.testing.assert_allclose(known(UBM)[0].propensities(None, page, clicks), [[1, 0.6, 0.8, 1]])
    dbn = DBN.from_parameters([0, 0.5, 0.5], [0.5, 0.25, 0.5], 0.8)
    np.testing.assert_allclose(dbn.propensities(None, page, clicks), [[1, 0.8, 0.6, 1]])


@pytest.mark.parametrize("kind", MODELS)
def test_unknown_pairs_get_the_average(kind):
    model = kind().fit(*shuffled_log(known(kind, (3, 6))[0], 2000))
    unknown = model.predict([0, 99, 99], [[77], [0], [77]])
    assert np.ptp(unknown) == 0
    assert unknown[0, 0] == pytest.approx(model.attractiveness_.mean(), abs=0.02)
    expected = model.attractiveness_ * getattr(model, "satisfaction_", 1)
    np.testing.assert_array_equal(model.relevance(model.queries_, model.items_), expected)
    grid = model.relevance([0, 1, 2], np.tile(np.arange(6), (3, 1)))
    np.testing.assert_array_equal(grid.ravel(), expected)


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize("click", [0, 1])
def test_a_log_of_one_outcome_stays_finite(kind, click):
    items = np.tile(np.arange(RANKS), (50, 1))
    model = kind().fit(None, items, np.full(items.shape, click))
    assert abs(model.predict(None, items)[0, 0] - click) < 0.1
    assert np.isfinite(model.perplexity(None, items, np.full(items.shape, 1 - click)))


def test_misuse_is_named():
    model, _ = known(PBM)
    with pytest.raises(ValueError, match="call fit first"):
        PBM().predict(None, [[0]])
    with pytest.raises(ValueError, match="knows 4 ranks"):
        model.predict(None, [[0, 1, 2, 3, 4]])
    with pytest.raises(ValueError, match="no queries, so pass None"):
        model.predict([0], [[0]])
    with pytest.raises(ValueError, match="needs the clicks"):
        model.perplexity(None, [[0]])
    with pytest.raises(ValueError, match="shared a page"):
        UBM().fit(None, [0, 1], [0, 1], positions=[1, 2])
    with pytest.raises(ValueError, match=r"between 0 and 1, but row 1 has 1\.5"):
        PBM.from_parameters([0.5, 1.5], [1])
    with pytest.warns(UserWarning, match="raise iterations"):
        DBN(iterations=2).fit(*shuffled_log(known(DBN, (3, 6))[0], 100))


@pytest.mark.parametrize(("kind", "most"), [(UBM, 1.31), (DBN, 1.335)])
def test_perplexity_on_a_real_log(shared_data, kind, most):
    def read(name):
        with lzma.open(shared_data / "clicks" / name, "rt") as file:
            table = np.loadtxt(file, int, usecols=range(21))
        return table[:, 0], table[:, 1:11], table[:, 11:]

    assert kind().fit(*read("train_data.xz")).perplexity(*read("test_data.xz")) <= most


@pytest.mark.parametrize("kind", MODELS)
def test_debiased_labels_estimate_attractiveness(kind):
    truth, _ = known(kind, (3, 6))
    log = ClickLog(*shuffled_log(truth, 40_000))
    queries, items, labels, weights = kind().fit(log).debiased_labels(log)
    np.testing.assert_array_equal([queries, items], [truth.queries_, truth.items_])
    np.testing.assert_allclose(labels, truth.attractiveness_, atol=0.03)
    assert 0.99 < weights.min() <= weights.max() < 1


def test_a_rarely_shown_candidate_stays_low_until_its_clicks_say_otherwise():
    pages, clicks = [["a"]] * 20 + [["b"]], [[1], [0]] * 10 + [[1]]
    model = DocumentModel().fit(None, pages, clicks)
    plain = model.debiased_labels(None, pages, clicks, caution=0)
    np.testing.assert_allclose(plain.labels, [0.5, 1])
    found = model.debiased_labels(None, pages, clicks, candidates=(None, ["c", "b", "a"]))
    skips = 0.25 / (11 / 21)
    assert found.items.tolist() == ["c", "b", "a"]
    np.testing.assert_allclose(found.labels, [0, 1 / (1 + skips), 10 / (20 + skips)])
    assert 0 < found.weights[0] < found.weights[1] < found.weights[2] < 1
    with pytest.raises(ValueError, match="no click"):
        model.debiased_labels(None, pages, np.zeros((21, 1)))
