"""Learning from clicks, which depend on what was shown and where.

- Click models say how users read a page: see docs/clicks.md.
- Bandits choose pages and learn as they go: see docs/bandits.md.
- Off-policy estimates and counterfactual training use an old policy's log to judge and to learn a
  new one: see docs/counterfactual.md.

Python checks the input and maps ids to rows. Loops over impressions and rounds are in
cpp/feedback, where one model of a user serves prediction, simulation and the bandits' simulator.
The Plackett-Luce likelihood is that of ListMLE, and every selection is `topk`'s.
"""

from shortlist.feedback._bandit import Bandit
from shortlist.feedback._best import Coverage, max_coverage
from shortlist.feedback._chain_models import DBN, CascadeModel
from shortlist.feedback._click_model import ClickModel
from shortlist.feedback._counts import Labels
from shortlist.feedback._distributions import Mallows, PlackettLuce, RankingDistribution, Thurstone
from shortlist.feedback._examination_models import PBM, UBM, DocumentModel
from shortlist.feedback._log import ClickLog
from shortlist.feedback._objectives import dpo_loss, ips_loss
from shortlist.feedback._off_policy import Estimate, doubly_robust, ips, snips
from shortlist.feedback._policy import DPOPolicy, IPSPolicy, Policy
from shortlist.feedback._preferences import Preferences, preference_pairs
from shortlist.feedback._regret import plot_regret, simulate_regret
from shortlist.feedback._ucb import PBMUCB, UCB, CascadeUCB, LinearUCB, TopKUCB

__all__ = [
    "DBN",
    "PBM",
    "PBMUCB",
    "UBM",
    "UCB",
    "Bandit",
    "CascadeModel",
    "CascadeUCB",
    "ClickLog",
    "ClickModel",
    "Coverage",
    "DPOPolicy",
    "DocumentModel",
    "Estimate",
    "IPSPolicy",
    "Labels",
    "LinearUCB",
    "Mallows",
    "PlackettLuce",
    "Policy",
    "Preferences",
    "RankingDistribution",
    "Thurstone",
    "TopKUCB",
    "doubly_robust",
    "dpo_loss",
    "ips",
    "ips_loss",
    "max_coverage",
    "plot_regret",
    "preference_pairs",
    "simulate_regret",
    "snips",
]
