"""What the process offers: an instruction set, CPUs, a terminal, optional packages."""

import importlib
import math
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from shortlist import _native


def simd_level() -> str:
    """Name the instruction set that the kernels use.

    It is the widest that the CPU has: ``"baseline"``, ``"avx2"`` or ``"avx512"`` on x86-64, and
    ``"neon"`` or ``"neon-dotprod"`` on Arm. To lower it, set ``SHORTLIST_SIMD`` before the import.
    """
    return _native.simd_level()


def _words(*paths: str) -> list[str]:
    words = []
    for path in paths:
        with open(path) as file:
            words += file.read().split()
    return words


def available_cpus(cgroup: str = "/sys/fs/cgroup") -> int:
    """Count the CPUs that this process may use, within its container's quota."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):  # v2, then v1
        with suppress(OSError, ValueError):  # no such controller, or a quota of "max"
            quota, period = map(int, _words(*(f"{cgroup}/{name}" for name in files)))
            if quota > 0:
                return min(cpus, math.ceil(quota / period))
    return cpus


@contextmanager
def progress_bar(description: str, total: int, unit: str) -> Iterator[Callable[[int], object]]:
    """Yield a function that advances a bar, shown on a terminal once a second has passed."""
    if not (hasattr(sys.stderr, "isatty") and sys.stderr.isatty()):
        yield lambda count: None  # importing tqdm would be a tenth of a short command
        return
    from tqdm import tqdm

    with tqdm(desc=description, total=total, unit=unit, delay=1, leave=False) as bar:
        yield bar.update


def import_extra(module: str, extra: str) -> Any:
    """Import an optional dependency, or say which extra provides it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"this needs {module}, which shortlist's '{extra}' extra installs: "
            f"run pip install '.[{extra}]' in shortlist's source folder"
        ) from error


if _level := os.environ.get("SHORTLIST_SIMD"):
    _native.limit_simd_level(_level.lower())
_native.set_default_threads(available_cpus())
