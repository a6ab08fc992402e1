"""Labels for a second stage, from interactions that its first stage has not seen."""

from shortlist.recommend._evaluate import Truth
from shortlist.recommend._log import Interactions
from shortlist.recommend._model import Model
from shortlist.recommend._splits import hold_out_labels

_MOST_USERS = 20_000


def held_out_labels(
    model: Model, log: Interactions, share: float, seed: int, threads: int | None
) -> tuple[Model, Interactions, Truth] | None:
    """Fit a copy of `model` on part of `log`, and return it, that part and the rest, if any.

    A model scores what it was trained on far too well, so labels from there would teach a second
    stage to trust it blindly.
    """
    early, late = hold_out_labels(log, share, seed)
    if not (early.has_positives() and late.has_positives()):
        return None
    return model._fitted(early, None, threads), early, Truth.of(late).sample(_MOST_USERS)
