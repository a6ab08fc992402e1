"""Measure how right the click models, off-policy estimates and bandits are."""

import argparse
import itertools
import lzma
from pathlib import Path

import numpy as np
import pandas as pd
from side_by_side import print_head, print_row

from shortlist import feedback as fb


def perplexity_table(data):
    def read(name):
        with lzma.open(data / "clicks" / name, "rt") as file:
            table = np.loadtxt(file, int, usecols=range(21))
        return fb.ClickLog(table[:, 0], table[:, 1:11], table[:, 11:])

    training, test = read("train_data.xz"), read("test_data.xz")
    print_head("model", "perplexity", "unconditional", "log-likelihood")
    for kind in (fb.DocumentModel, fb.CascadeModel, fb.PBM, fb.UBM, fb.DBN):
        model = kind().fit(training)
        values = model.perplexity(test), model.perplexity(test, conditional=False)
        print_row(kind.__name__, *(f"{x:.4f}" for x in (*values, model.log_likelihood(test))))


def open_bandit_table(data):
    old, new = (pd.read_csv(data / "obd" / f"{name}.csv.xz") for name in ("random", "bts"))
    policy = pd.crosstab(new.item_id, new.position, normalize="columns").to_numpy()
    log = old.click, old.propensity_score, policy[old.item_id, old.position - 1]
    predicted, instead = np.empty((2, len(old)))
    for half in (old.index % 2 == 0, old.index % 2 == 1):  # each is predicted from the other
        rest = old[~half]
        model = fb.DocumentModel().fit(None, rest.item_id, rest.click, positions=rest.position)
        rates = model.relevance(None, np.arange(len(policy)))
        predicted[half] = rates[old.item_id[half]]
        instead[half] = (rates @ policy)[old.position[half] - 1]
    print(f"Observed: random {old.click.mean():.4f}, Thompson sampling {new.click.mean():.4f}\n")
    print_head("estimator", "value", "95% interval", "effective sample size")
    for name, found in {
        "ips": fb.ips(*log),
        "ips, clip=5": fb.ips(*log, clip=5),
        "snips": fb.snips(*log),
        "doubly_robust": fb.doubly_robust(*log, predicted, instead),
    }.items():
        interval = f"{found.low:.4f} to {found.high:.4f}"
        print_row(name, f"{found.value:.4f}", interval, f"{found.effective_sample_size:,.0f}")


def recovery_table(_):
    random, sizes = np.random.default_rng(0), (10**3, 10**4, 10**5, 10**6)
    a, s = random.uniform(0.05, 0.6, (2, 20, 10))
    rank, after = np.indices((10, 10))
    browsing = 0.97**rank * 0.8 ** np.abs(rank - after)
    print_head("model", "parameter", *(f"{size:,} pages" for size in sizes))
    for truth, *names in (
        (fb.DocumentModel.from_parameters(a),),
        (fb.CascadeModel.from_parameters(a),),
        (fb.PBM.from_parameters(a, 1 / np.arange(1, 11)), "position_bias_"),
        (fb.UBM.from_parameters(a, browsing), "examination_"),
        (fb.DBN.from_parameters(a, s, 0.9), "satisfaction_", "continuation_"),
    ):
        models = []
        for size in sizes:
            pages = (
                random.integers(20, size=size),
                fb.Mallows(range(10), 0.2).sample(size, seed=random),
            )
            models.append(type(truth)().fit(*pages, truth.simulate(*pages, seed=random)))
        for name in ("attractiveness_", *names):
            true = np.atleast_1d(getattr(truth, name))
            errors = [np.abs(getattr(model, name) - true)[true > 0].mean() for model in models]
            print_row(type(truth).__name__, name.rstrip("_"), *(f"{e:.4f}" for e in errors))


def coverage(pages, rate, by_position, trials=2000):
    """Plackett-Luce policies show 3 of 6 items to position-based users."""
    random = np.random.default_rng(0)
    rankings = np.array(list(itertools.permutations(range(6), 3)))
    policies = map(fb.PlackettLuce, random.normal(0, 0.7, (2, 6)))
    old, new = (np.exp(policy.log_prob(rankings)) for policy in policies)
    users = fb.PBM.from_parameters(random.uniform(0.2, 1.8, 6) * rate, [1, 0.5, 0.3])
    chances = users.predict(None, rankings)
    guesses, truth, drawn_with = (chances + chances.mean()) / 2, new @ chances.sum(axis=1), old
    instead = np.tile(new @ guesses, (pages, 1))
    if by_position:
        old, new = (np.tensordot(p, rankings[:, None] == rankings, 1) for p in (old, new))
    covered = []
    for _ in range(trials):
        shown = random.choice(len(rankings), pages, p=drawn_with)
        log = random.random((pages, 3)) < chances[shown], old[shown], new[shown]
        found = [fb.ips(*log), fb.ips(*log, clip=3), fb.snips(*log)]
        found.append(fb.doubly_robust(*log, guesses[shown], instead))
        symmetric = abs(found[0].value - truth) < 1.96 * found[0].standard_error
        covered.append([*(each.low <= truth <= each.high for each in found), symmetric])
    return np.mean(covered, axis=0), found[0].effective_sample_size * truth


def coverage_table(_):
    estimators = "ips", "ips, clip=3", "snips", "doubly_robust", "ips ± 1.96 errors"
    print_head("pages", "attractiveness", "weights", "effective clicks", *estimators)
    for pages, rate in ((1000, 0.3), (5000, 0.3), (5000, 0.03), (500, 0.03)):
        for by_position in (False, True):
            shares, clicks = coverage(pages, rate, by_position)
            weights = "by position" if by_position else "whole"
            print_row(f"{pages:,}", rate, weights, f"{clicks:.0f}", *(f"{x:.1%}" for x in shares))


def regret_table(_):
    marks = 10 ** np.arange(3, 8)
    print_head("items", "k", "gap", *(f"T = {mark:,}" for mark in marks), "bound at the last")
    for n, k, gap in ((16, 2, 0.15), (16, 4, 0.15), (32, 4, 0.15), (16, 4, 0.075)):
        users = fb.CascadeModel.from_parameters([0.2 - gap] * (n - k) + [0.2] * k)
        regret = fb.simulate_regret(fb.CascadeUCB(n, k), users, marks[-1], runs=3, seed=0)
        bound = (n - k) * 12 / gap * np.log(marks[-1]) + np.pi**2 / 3 * n
        print_row(n, k, gap, *(f"{x:,.0f}" for x in (*regret[:, marks - 1].mean(axis=0), bound)))


if __name__ == "__main__":
    tables = {"perplexity": perplexity_table, "open-bandit": open_bandit_table}
    tables |= {"recovery": recovery_table, "coverage": coverage_table, "regret": regret_table}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("data", type=Path, nargs="?", help="the folder that holds clicks and obd")
    arguments = parser.parse_args()
    if arguments.data is None and arguments.table in ("perplexity", "open-bandit"):
        parser.error(f"{arguments.table} needs the data folder")
    tables[arguments.table](arguments.data)
