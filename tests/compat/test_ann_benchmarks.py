import pytest
from numpy.testing import assert_array_equal

from shortlist.compat import UnsupportedError
from shortlist.compat.ann_benchmarks import Shortlist


@pytest.mark.parametrize("sampled", [False, True])
def test_the_calls_of_a_run(crowd, recall_of, sampled):
    base, queries, _ = crowd
    algorithm, recalls = Shortlist("euclidean", "Index"), {}
    assert algorithm.get_memory_usage() > 1000
    algorithm.fit_ood(base, -base[:600], None) if sampled else algorithm.fit(base)
    for recall in (0.7, 1):
        algorithm.set_query_arguments(recall)
        algorithm.batch_query(queries, 10)
        found = algorithm.get_batch_results()
        assert_array_equal([algorithm.query(query, 10) for query in queries], found)
        recalls[str(algorithm)] = recall_of(found)
    low, high = recalls.values()
    assert 0.65 < low < high == 1
    algorithm.done()


def test_padding_is_not_reported_as_a_row(rows):
    algorithm = Shortlist("angular")
    algorithm.fit(rows[:2])
    algorithm.batch_query(rows[:1], 5)
    assert (
        algorithm.query(rows[0], 5).tolist() == algorithm.get_batch_results()[0].tolist() == [0, 1]
    )


def test_other_metrics_are_refused():
    with pytest.raises(UnsupportedError, match="hamming"):
        Shortlist("hamming")
