"""The one training loop: AdamW, a running average of the weights, and early stopping.

The learning rate is constant and the average does the work of a decay, so that any check is as good
a place to stop as the end of a schedule, and training can go on from there.
"""

import copy
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice, repeat
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from shortlist._runtime import available_cpus, progress_bar
from shortlist.nn._tensors import device_of

PRECISIONS = ("auto", "float32", "bfloat16")
_STEPS_PER_CHECK = 25, 400  # an epoch, within these limits
_STEPS_PER_AVERAGING = 4
_WARM_UP_STEPS = 20
_LEAST_GAIN = 0.002  # relative; a smaller one does not renew the patience
_LEAST_BATCH_FOR_BFLOAT16 = 512


class Task(NamedTuple):
    """What to train on."""

    epoch: Callable[[], Iterable[Any]]  # makes the batches of one pass over the data
    steps: int  # about how many those are
    loss: Callable[[Any, Any], Tensor]  # of the network and a batch


@contextmanager
def limited_threads(threads: int | None) -> Iterator[None]:
    before = torch.get_num_threads()
    wanted = threads or min(before, available_cpus())
    if wanted != before:
        torch.set_num_threads(wanted)
    try:
        yield
    finally:
        if wanted != before:
            torch.set_num_threads(before)


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed PyTorch's generators, and afterwards give the caller theirs back."""
    others = None if device.type in ("cpu", "meta") else device.type
    with torch.random.fork_rng(None if others else [], device_type=others or "cpu"):
        (torch.manual_seed if others else torch.default_generator.manual_seed)(seed)
        yield


def wants_bfloat16(precision: str, device: torch.device, batch_size: int) -> bool:
    if precision != "auto":
        return precision == "bfloat16"
    # PyTorch emulates the type on other CPUs, many times slower than float32.
    is_native = getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
    return device.type == "cpu" and is_native and batch_size >= _LEAST_BATCH_FOR_BFLOAT16


class Trainer:
    """Trains a copy of `network`, and keeps in `network` the running average of its weights."""

    def __init__(
        self,
        network: nn.Module,
        name: str,
        *,
        learning_rate: float,
        weight_decay: float = 0.0,
        bfloat16: bool = False,
    ) -> None:
        self._average, self._name, self._bfloat16 = network, name, bfloat16
        self._learner = copy.deepcopy(network).train().requires_grad_()
        network.eval().requires_grad_(False)
        self._device, self._rate, self._steps = device_of(network), learning_rate, 0
        states = (each.state_dict(keep_vars=True).values() for each in (network, self._learner))
        self._pairs = list(zip(*states, strict=True))
        weights = list(self._learner.parameters())
        for weight in weights:  # the tables' sparse gradients are added to these in place
            weight.grad = torch.zeros_like(weight)
        groups = [
            {"params": [each for each in weights if each.ndim > 1], "weight_decay": weight_decay},
            {"params": [each for each in weights if each.ndim <= 1], "weight_decay": 0},
        ]
        fused = self._device.type in ("cpu", "cuda")
        self._optimizer = torch.optim.AdamW(groups, learning_rate, (0.9, 0.98), fused=fused)

    def run(self, task: Task, epochs: float) -> None:
        for _ in self._checks(task, epochs):
            pass

    def run_until_best(
        self, task: Task, epochs: float, score: Callable[[], float], patience: int
    ) -> tuple[float, dict[float, float]]:
        """Train until `score` stops rising, and go back to its best.

        Return the epoch of that, and the scores by epoch.
        """
        scores: dict[float, float] = {}
        best, to_beat, waited = 0.0, -math.inf, 0
        for epoch in self._checks(task, epochs):
            scores[epoch] = found = score()
            if found >= scores.get(best, found):
                best, weights = epoch, copy.deepcopy(self._average.state_dict())
            waited += 1
            if found > to_beat:
                to_beat, waited = found + _LEAST_GAIN * abs(found), 0
            if waited >= patience:
                break
        for network in (self._average, self._learner):
            network.load_state_dict(weights)
        return best, scores

    def _checks(self, task: Task, epochs: float) -> Iterator[float]:
        """Train, and now and then yield how many epochs are done."""
        total = math.ceil(round(epochs * task.steps, 6))
        interval = min(max(task.steps, _STEPS_PER_CHECK[0]), _STEPS_PER_CHECK[1])
        batches = chain.from_iterable(make() for make in repeat(task.epoch))
        with progress_bar(self._name, total, "step") as advance:
            for done, batch in enumerate(islice(batches, total), 1):
                self._step(task, batch)
                advance(1)
                is_check = done % interval == 0 or done == total
                if is_check or done % _STEPS_PER_AVERAGING == 0:
                    memory = min(2 * interval, self._steps / 4)
                    self._blend(min(_STEPS_PER_AVERAGING / memory, 1))
                if is_check:
                    self._require_finite()
                    yield round(done / task.steps, 4)

    def _step(self, task: Task, batch: Any) -> None:
        self._steps += 1
        for group in self._optimizer.param_groups:
            group["lr"] = self._rate * min(self._steps / _WARM_UP_STEPS, 1)
        with torch.enable_grad():
            if self._bfloat16:
                with torch.autocast(self._device.type, torch.bfloat16):
                    loss = task.loss(self._learner, batch)
            else:
                loss = task.loss(self._learner, batch)
        torch.autograd.backward(loss)
        self._optimizer.step()
        self._optimizer.zero_grad(set_to_none=False)

    @torch.no_grad()
    def _blend(self, share: float) -> None:
        for old, new in self._pairs:
            old.lerp_(new, share)

    def _require_finite(self) -> None:
        for weight in self._average.parameters():
            if weight.numel() and not weight.norm() < 1e12:
                raise ValueError("training diverged: lower learning_rate")
