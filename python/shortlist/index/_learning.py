"""What the engine asks of Python while it learns: dense algebra, and a progress bar."""

from contextlib import ExitStack

import numpy as np
from numpy.typing import NDArray

from shortlist._runtime import progress_bar

_BITS_STEP = 64
_MOST_BITS = 1024
_MOST_DECOMPOSED = 512
_FULL_SAMPLE = 4096
_ROWS_AT_ONCE = 512


class Learner:
    """Serves one call that learns, from its first step until `close`."""

    def __init__(self) -> None:
        self._open, self._percent = ExitStack(), 0
        self._advance = self._open.enter_context(progress_bar("learning buckets", 100, "%"))

    def close(self) -> None:
        self._open.close()

    def advance(self, done: float) -> None:
        self._advance(int(100 * done) - self._percent)
        self._percent = int(100 * done)

    @staticmethod
    def choose_planes(sample: NDArray[np.float32]) -> NDArray[np.float32]:
        """Return the sketches' normals: a random tight frame in the sample's leading directions."""
        random = np.random.default_rng(0)
        bits, kept = _leading_directions(_unit_rows(sample), random)
        frame = np.linalg.qr(random.standard_normal((bits, kept.shape[1]), np.float32))[0]
        return frame @ kept.T


def _leading_directions(
    rows: NDArray[np.float32], random: "np.random.Generator"
) -> tuple[int, NDArray[np.float32]]:
    """Return the bits of a sketch, and at most so many directions as columns."""
    # Among few rows, many planes would take a query as long as the rows themselves.
    most = _MOST_BITS if len(rows) >= _FULL_SAMPLE else len(rows) // 8
    total, width = float(np.vdot(rows, rows)), min(5 * _BITS_STEP, max(most, 2 * _BITS_STEP) + 16)
    while True:
        energies, directions = _principal_directions(rows, width, random)
        bits = _sketch_bits(energies, total, most)
        all_seen = len(energies) >= min(rows.shape[1], most)
        if all_seen or bits + 2 * _BITS_STEP <= len(energies):
            return bits, directions[:, :bits]
        width = _MOST_BITS


def _sketch_bits(energies: NDArray[np.float32], total: float, most: int) -> int:
    """Take directions until little energy is left, or what is left is spread too thin to pay."""
    bits = _BITS_STEP if len(energies) <= _BITS_STEP // 2 else 2 * _BITS_STEP
    while bits + _BITS_STEP <= most and bits < len(energies):
        left, gain = total - energies[:bits].sum(), energies[bits : bits + _BITS_STEP].sum()
        if left <= 0.08 * total or (left <= 0.16 * total and gain <= 0.04 * total):
            break
        bits += _BITS_STEP
    return bits


def _unit_rows(rows: NDArray[np.float32]) -> NDArray[np.float32]:
    """Give every row the same say, so that outliers choose no direction."""
    norms = np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None]
    return np.divide(rows, norms, out=rows, where=norms > 0)


def _principal_directions(
    rows: NDArray[np.float32], width: int, random: "np.random.Generator"
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Return the largest energies, at least `width` if there are so many, and their directions."""
    if rows.shape[1] <= max(width, _MOST_DECOMPOSED):
        energies, directions = np.linalg.eigh(rows.T @ rows)
        return energies[::-1], directions[:, ::-1]

    def mixed(columns: NDArray[np.float32]) -> NDArray[np.float32]:
        result = np.zeros_like(columns)
        for part in np.array_split(rows, len(rows) // _ROWS_AT_ONCE + 1):
            result += part.T @ (part @ columns)
        return result

    # A full decomposition is cubic in the dimension. Random mixtures of the rows span the top.
    basis = random.standard_normal((rows.shape[1], width), np.float32)
    for _ in range(2 if len(rows) >= _FULL_SAMPLE else 1):
        basis = np.linalg.qr(mixed(basis))[0]
    energies, directions = np.linalg.eigh(basis.T @ mixed(basis))
    return energies[::-1], basis @ directions[:, ::-1]
