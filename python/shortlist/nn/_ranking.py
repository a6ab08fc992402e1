"""The objectives of `shortlist.ranking` as losses for autograd.

The native kernel gives each list's loss and its gradient in one pass, on the CPU. The backward pass
only scales that gradient.
"""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from shortlist._arrays import as_numbers, require_all, require_choice
from shortlist.nn._tensors import REDUCTIONS, reduce
from shortlist.ranking import Objective, make_objective


def _on_host(values: Any) -> Any:
    if not isinstance(values, Tensor):
        return values
    values = values.detach().cpu()
    return (values.float() if values.dtype == torch.bfloat16 else values).numpy()


class _Native(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, scores: Tensor, objective: Objective, kept: Any) -> Tensor:
        given = _on_host(scores)
        values, grad, _ = objective.loss(given if kept is None else given[kept])
        ctx.grad, ctx.kept, ctx.queries, ctx.dtype = grad, kept, objective.queries, scores.dtype
        dtype = torch.promote_types(scores.dtype, torch.float32)
        return torch.from_numpy(values).to(scores.device, dtype)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, of_lists: Tensor) -> tuple[Tensor, None, None]:
        grad = ctx.grad * ctx.queries.spread(_on_host(of_lists))
        if ctx.kept is not None:
            grad, dense = np.zeros(ctx.kept.shape, grad.dtype), grad
            grad[ctx.kept] = dense
        return torch.from_numpy(grad).to(of_lists.device, ctx.dtype), None, None


def _kept(shape: tuple[int, ...], mask: Any, lengths: Any) -> NDArray[np.bool_]:
    if len(shape) != 2:
        raise ValueError(f"mask and lengths are for padded, 2-D scores, not of shape {shape}")
    if lengths is None:
        kept = as_numbers(_on_host(mask), "mask")
        if kept.shape != shape:
            raise ValueError(f"mask must have the scores' shape {shape}, not {kept.shape}")
        return kept.astype(bool)
    sizes = as_numbers(_on_host(lengths), "lengths")
    if sizes.shape != shape[:1]:
        raise ValueError(f"lengths must have shape {shape[:1]}, not {sizes.shape}")
    fit = (sizes >= 0) & (sizes <= shape[1]) & (sizes == np.floor(sizes))
    require_all(fit, sizes, "lengths", f"counts up to {shape[1]}", "list")
    return np.arange(shape[1]) < sizes[:, None]


def _joined(labels: Any, scores: Any) -> tuple[NDArray[Any], Tensor, list[int]]:
    """Lay ragged lists end to end."""
    labels, scores = (x.unbind() if isinstance(x, Tensor) else x for x in (labels, scores))
    if not (len(scores) and all(isinstance(each, Tensor) and each.ndim == 1 for each in scores)):
        raise TypeError("scores must be a tensor, or a list of 1-D tensors")
    sizes = [len(each) for each in scores]
    if [len(each) for each in labels] != sizes:
        raise ValueError("each list of labels must be as long as its list of scores")
    return np.concatenate([_on_host(each) for each in labels]), torch.cat(list(scores)), sizes


class RankingLoss(nn.Module):
    """Any objective of `shortlist.ranking.make_objective`, by name.

    Parameters
    ----------
    objective : str
    reduction : {"mean", "sum", "none"}
        Over the lists.
    **options
        The objective's. `preset` is ``"textbook"`` unless given: all pairs, and no normalisation.
        `threads` is PyTorch's number. The noise of a smoothed metric follows PyTorch's seed.
    """

    def __init__(self, objective: str, *, reduction: str = "mean", **options: Any) -> None:
        super().__init__()
        require_choice(reduction, "reduction", REDUCTIONS)
        if objective in ("lambdarank", "ranknet", "hinge"):
            options.setdefault("preset", "textbook")
        if "seed" in options:
            raise TypeError("a loss has no seed of its own: call torch.manual_seed")
        make_objective(objective, [1, 0], **options)  # so that a bad option fails here
        self.objective, self.reduction, self.options = objective, reduction, options

    def forward(
        self,
        labels: Any,
        scores: Any,
        *,
        mask: Any = None,
        lengths: Any = None,
        qid: Any = None,
        group: Any = None,
    ) -> Tensor:
        """Return the loss, on the scores' device. As everywhere in shortlist, labels come first.

        Parameters
        ----------
        labels, scores : Tensor, list of tensors or nested tensor
            Each line of a 2-D tensor is a list. A 1-D tensor is one, without `qid` or `group`.
        mask, lengths : optional
            For padded lines: True at each real item, or how many come before the padding. Padding
            may hold anything, and gets no gradient.
        qid, group : optional
            For 1-D tensors: each item's list, or the sizes of consecutive lists.
        """
        is_ragged = not isinstance(scores, Tensor) or scores.is_nested
        if sum(each is not None for each in (mask, lengths, qid, group)) + is_ragged > 1:
            raise ValueError("give only one of mask, lengths, qid, group and ragged lists")
        if is_ragged:
            labels, scores, group = _joined(labels, scores)
        is_swapped = getattr(labels, "requires_grad", False) and not scores.requires_grad
        if is_swapped or not scores.is_floating_point():
            raise TypeError("labels come first, and then scores, which are floats")
        labels, kept = as_numbers(_on_host(labels), "labels"), None
        if labels.shape != scores.shape:
            raise ValueError(f"labels has shape {labels.shape}, but scores {tuple(scores.shape)}")
        if mask is not None or lengths is not None:
            kept = _kept(labels.shape, mask, lengths)
            labels, group = labels[kept], kept.sum(axis=1)
        options = {"threads": torch.get_num_threads(), **self.options}
        if self.objective in ("gumbel", "gaussian"):
            options["seed"] = int(torch.randint(2**32, (), device="cpu"))
        made = make_objective(self.objective, labels, _on_host(qid), _on_host(group), **options)
        apply: Any = _Native.apply
        return reduce(apply(scores, made, kept), self.reduction)


class LambdaRankLoss(RankingLoss):
    """The pairs' logistic losses, each weighted by what a swap would do to `metric`.

    For the options, see `RankingLoss` and `shortlist.lambdarank`.

    Examples
    --------
    >>> scores = torch.zeros(1, 2, requires_grad=True)
    >>> LambdaRankLoss("mrr")(torch.tensor([[1, 0]]), scores).backward()
    >>> scores.grad.tolist()
    [[-0.25, 0.25]]
    """

    def __init__(self, metric: str = "ndcg", **options: Any) -> None:
        super().__init__("lambdarank", metric=metric, **options)


class RankNetLoss(RankingLoss):
    """The sum of the logistic losses of the pairs with different labels. See `RankingLoss`."""

    def __init__(self, **options: Any) -> None:
        super().__init__("ranknet", **options)


class HingeLoss(RankingLoss):
    """The sum of the hinge losses of the pairs with different labels. See `RankingLoss`."""

    def __init__(self, **options: Any) -> None:
        super().__init__("hinge", **options)


class ListMLELoss(RankingLoss):
    """See `shortlist.ranking.ListMLE` and `RankingLoss`."""

    def __init__(self, **options: Any) -> None:
        super().__init__("listmle", **options)


class SmoothedMetricLoss(RankingLoss):
    """Minus `metric` under noisy scores. See `shortlist.ranking.SmoothedMetric`, `RankingLoss`."""

    def __init__(self, metric: str = "ndcg", *, noise: str = "gumbel", **options: Any) -> None:
        require_choice(noise, "noise", ("gumbel", "gaussian"))
        super().__init__(noise, metric=metric, **options)
