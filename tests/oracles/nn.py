"""The neural losses in plain PyTorch, and a second device that needs no hardware."""

from contextlib import contextmanager

import torch
from torch.nn import functional
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only


def lambdarank(labels, scores, metric="ndcg"):
    """Each line's loss, vectorised over all its pairs."""
    leads = scores[:, :, None] - scores[:, None]
    weights = labels[:, :, None] > labels[:, None]
    if metric == "hinge":
        return (weights * (1 - leads).relu()).sum((1, 2))
    if metric == "ndcg":
        discounts = 1 / torch.log2(torch.arange(scores.shape[1]).to(scores) + 2)
        gains = 2.0 ** labels.to(scores) - 1
        gains = gains / (gains.sort(descending=True).values @ discounts).clamp(min=1e-9)[:, None]
        worth = discounts[scores.argsort(descending=True, stable=True).argsort()]
        weights = (gains[:, :, None] - gains[:, None]).relu_()
        weights *= (worth[:, :, None] - worth[:, None]).abs_()
    return (weights * functional.softplus(-leads)).sum((1, 2))


def listmle(labels, scores):
    """For distinct labels."""
    ordered = scores.gather(1, labels.argsort())
    return (ordered.logcumsumexp(1) - ordered).sum(1)


def contrast(scores, targets, owners, weights):
    """Each target against its query's items, which count `weights` times: 0 for a positive."""
    own = scores[owners, targets]
    return torch.log(own.exp() + (scores.exp() * weights).sum(1)[owners]) - own


def path_log_probs(tree, nodes, queries):
    """Walk a binary tree from its root."""
    count, found = len(tree) + 1, {}

    def walk(node, total):
        if node < count:
            found[node] = total
        else:
            logit = queries @ nodes[node - count]
            for child, sign in zip(tree[node - count], (1, -1), strict=True):
                walk(int(child), total + functional.logsigmoid(sign * logit))

    walk(2 * count - 2, queries.new_zeros(len(queries)))
    return torch.stack([found[item] for item in range(count)], 1)


ELSEWHERE = torch.device("meta")


class _Elsewhere(torch.Tensor):
    """Says that it is on `ELSEWHERE`, and keeps its values on the CPU."""

    @staticmethod
    def __new__(cls, values):
        tensor = torch.Tensor._make_wrapper_subclass(
            cls,
            values.shape,
            strides=values.stride(),
            storage_offset=values.storage_offset(),
            dtype=values.dtype,
            device=ELSEWHERE,
        )
        tensor.held = values
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operation, types, args, kwargs=None):
        raise RuntimeError("used outside another_device()")

    def __deepcopy__(self, memo):
        return self.detach().clone().requires_grad_(self.requires_grad)


class _Operations(TorchDispatchMode):
    def __torch_dispatch__(self, operation, types, args, kwargs=None):
        kwargs = dict(kwargs or {})
        tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, torch.Tensor)]
        is_away = any(isinstance(each, _Elsewhere) for each in tensors)
        at_home = [each for each in tensors if not isinstance(each, _Elsewhere) and each.ndim]
        if is_away and at_home and operation is not torch.ops.aten.copy_.default:
            raise RuntimeError(f"{operation} was given tensors on two devices")
        if kwargs.get("device") is not None:
            is_away, kwargs["device"] = kwargs["device"] == ELSEWHERE, torch.device("cpu")
        given = {id(getattr(each, "held", each)): each for each in tensors}
        args, kwargs = tree_map_only(_Elsewhere, lambda each: each.held, (args, kwargs))

        def wrap(result):
            if id(result) in given:
                return given[id(result)]
            return _Elsewhere(result) if is_away and isinstance(result, torch.Tensor) else result

        return tree_map(wrap, operation(*args, **kwargs))


class _Transfers(torch.overrides.TorchFunctionMode):
    """Spells out the copies that PyTorch makes behind the dispatcher's back."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function in (torch.tensor, torch.as_tensor) and kwargs.get("device") == ELSEWHERE:
            if not isinstance(args[0], torch.Tensor):
                return function(*args, **kwargs | {"device": "cpu"}).to(ELSEWHERE)
        elif function is torch.Tensor.tolist or (function is torch.Tensor.numpy and kwargs):
            return function(args[0].detach().cpu(), **kwargs)
        elif function is torch.Tensor.__setitem__ and isinstance(args[2], int | float):
            args = *args[:2], args[0].new_full((), args[2])
        return function(*args, **kwargs)


@contextmanager
def another_device():
    """Make `ELSEWHERE` compute like a GPU: it has values, and refuses to mix with the CPU."""
    with _Transfers(), _Operations():
        yield ELSEWHERE
