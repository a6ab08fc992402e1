"""Any sequence of calls leaves an index agreeing with a dictionary and NumPy."""

import pickle

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from oracles import search as oracle

SIZES = st.sampled_from([0, 1, 2, 40, 300, 2200])  # the largest makes an index learn
SEEDS = st.integers(0, 2**32)


class IndexMachine(RuleBasedStateMachine):
    def __init__(self, kind):
        super().__init__()
        self.kind, self.rows, self.next_id = kind, {}, 0

    @initialize(
        dim=st.sampled_from([6, 7]),  # with trees, and without
        metric=st.sampled_from(oracle.METRICS),
        size=SIZES,
        seed=SEEDS,
    )
    def create(self, dim, metric, size, seed):
        self.dim, self.index = dim, self.kind(dim, metric=metric)
        self.add(size, seed)

    def draw(self, size, seed):
        random = np.random.default_rng(seed)
        rows = random.normal(random.normal(size=self.dim), size=(size, self.dim))
        return np.float32(rows[random.integers(size, size=size)] if seed % 2 else rows)  # copies

    def some_ids(self, size, seed):
        return np.random.default_rng(seed).permutation(np.array([*self.rows], np.int64))[:size]

    def note(self, ids, rows):
        self.rows.update(zip(ids.tolist(), rows, strict=True))
        self.next_id = max(self.next_id, ids.max(initial=-1) + 1)

    @rule(size=SIZES, seed=SEEDS)
    def add(self, size, seed):
        rows = self.draw(size, seed)
        ids = self.index.add(rows)
        np.testing.assert_array_equal(ids, self.next_id + np.arange(size))
        self.note(ids, rows)

    @rule(size=SIZES, seed=SEEDS)
    def upsert(self, size, seed):
        ids = np.random.default_rng(seed).choice(self.next_id + 2 * size, size, replace=False)
        rows = self.draw(size, seed)
        self.note(self.index.upsert(rows, ids), rows)

    @rule(size=SIZES, seed=SEEDS)
    def remove(self, size, seed):
        ids = self.some_ids(size, seed)
        self.index.remove(ids)
        for key in ids:
            del self.rows[key]
            assert key not in self.index

    @rule(size=SIZES, seed=SEEDS)
    def fail_to_upsert(self, size, seed):
        ids = np.r_[self.some_ids(size, seed), self.next_id]
        rows = self.draw(len(ids), seed)
        rows[-1, 0] = np.nan
        np.testing.assert_raises(ValueError, self.index.upsert, rows, ids)

    @rule(seed=SEEDS)
    def save_and_load(self, seed):
        queries = self.draw(20, seed)
        before = self.index.search(queries, recall=0.8)
        self.index = pickle.loads(pickle.dumps(self.index))
        np.testing.assert_array_equal(self.index.search(queries, recall=0.8).ids, before.ids)

    @rule(k=st.sampled_from([1, 10, 300]), excluded=SIZES, seed=SEEDS)
    def search(self, k, excluded, seed):
        ids, rows = np.array([*self.rows]), np.reshape([*self.rows.values()], (-1, self.dim))
        queries, exclude = self.draw(7, seed), self.some_ids(excluded, seed)
        eligible, metric = ~np.isin(ids, exclude), self.index.metric
        exact = self.index.search(queries, k, recall=1, exclude=exclude)
        oracle.assert_nearest(exact, queries, rows, metric, ids, eligible)
        # An approximate search is as long, and is the exact search among the rows that it chose.
        found = self.index.search(queries, k, exclude=exclude)
        np.testing.assert_array_equal(found.ids < 0, exact.ids < 0)
        chosen = np.array([np.isin(ids, row) for row in found.ids])
        oracle.assert_nearest(found, queries, rows, metric, ids, chosen & eligible)

    @invariant()
    def holds_the_same_rows(self):
        assert len(self.index) == len(self.rows)
        assert sorted(self.index.ids()) == sorted(self.rows)
        expected = np.reshape([*self.rows.values()], (-1, self.dim))
        np.testing.assert_array_equal(self.index.get([*self.rows]), expected)


def test_an_index_behaves_as_a_dictionary(kind):
    limits = settings(max_examples=15, stateful_step_count=16)
    run_state_machine_as_test(lambda: IndexMachine(kind), settings=limits)
