"""How many bits and tables locality-sensitive hashing needs.

A family of one-bit hashes is (r, c r, alpha, beta)-sensitive if two points within r of each other
collide with probability at least alpha, and two beyond c r with probability at most beta.
"""

import math
from typing import NamedTuple

from shortlist._arrays import as_count


class CollisionRates(NamedTuple):
    """The least chance that a near pair shares a bit, and the most that a far pair does."""

    alpha: float
    beta: float


class LSHParameters(NamedTuple):
    """The bits of each table's key, the number of tables, and the exponent of the query time."""

    bits: int
    tables: int
    rho: float


def lsh_parameters(n: int, alpha: float, beta: float, failure_rate: float = 0.05) -> LSHParameters:
    """Size the tables that find a row within c r whenever one lies within r.

    With ``bits = ceil(ln n / -ln beta)``, a query's bucket holds at most one far row on average.
    A near row is in it with probability at least ``alpha**bits``, so it takes
    ``tables = ceil(ln failure_rate / ln(1 - alpha**bits))``. That grows as ``n**rho``, where
    ``rho = ln alpha / ln beta``; ``n**rho`` tables themselves would fail about one time in e.

    Parameters
    ----------
    n : int
        The number of rows.
    alpha, beta : float
        The collision rates of one bit, with ``0 <= beta < alpha <= 1``.
    failure_rate : float
        The most probability of missing a row within r in every table.

    Examples
    --------
    >>> sl.lsh_parameters(1_000_000, *sl.angular_collision_rates(r=0.4, c=3))
    LSHParameters(bits=29, tables=155, rho=0.283...)
    """
    n = as_count(n, "n")
    if not 0 <= beta < alpha <= 1:
        raise ValueError(f"need 0 <= beta < alpha <= 1, but alpha is {alpha} and beta is {beta}")
    if not 0 < failure_rate < 1:
        raise ValueError(f"failure_rate must be between 0 and 1, not {failure_rate}")
    log_beta = math.log(beta) if beta else -math.inf
    bits = max(1, _round_up(math.log(n) / -log_beta))
    tables = 1 if alpha == 1 else _round_up(math.log(failure_rate) / math.log1p(-(alpha**bits)))
    return LSHParameters(bits, max(1, tables), abs(math.log(alpha) / log_beta))


def angular_collision_rates(r: float, c: float) -> CollisionRates:
    """Give alpha and beta for Gaussian planes through the origin, where distance is the angle.

    Parameters
    ----------
    r : float
        The angle of a near pair, in radians. A cosine distance d is the angle ``acos(1 - d)``.
    c : float
        Above 1, with ``c * r`` at most pi.
    """
    _check_distances(r, c, math.pi, "pi")
    return CollisionRates(1 - r / math.pi, 1 - c * r / math.pi)


def euclidean_collision_rates(
    r: float, c: float, radius: float, *, bias_scale: float | None = None
) -> CollisionRates:
    """Give alpha and beta for standard Gaussian planes with Gaussian biases.

    Such a plane passes through the origin of a space with one more coordinate, in which every
    point has the value `bias_scale`. The rates are those of the widest angle that a near pair can
    make there, and of the narrowest for a far pair. Both are reached.

    Parameters
    ----------
    r : float
        The Euclidean distance of a near pair.
    c : float
        Above 1, with ``c * r`` at most the diameter.
    radius : float
        Every row and query lies within it of the origin.
    bias_scale : float, optional
        The standard deviation of the biases; by default ``2 * radius``, which serves any c from
        1.25. A larger scale brings rho nearer to ``1 / c``, and needs more bits.

    Examples
    --------
    >>> sl.euclidean_collision_rates(r=0.2, c=4, radius=1)
    CollisionRates(alpha=0.968..., beta=0.885...)
    """
    height = 2 * radius if bias_scale is None else bias_scale
    if not (0 < radius < math.inf and 0 < height < math.inf):
        raise ValueError(f"radius and bias_scale must be positive, not {radius} and {height}")
    _check_distances(r, c, 2 * radius, "the diameter")
    widest = 2 * math.atan(r / 2 / height)  # either side of the centre
    along_a_radius = math.atan(radius / height) - math.atan((radius - c * r) / height)
    along_the_rim = 2 * math.asin(c * r / 2 / math.hypot(radius, height))
    narrowest = min(along_a_radius, along_the_rim)
    if narrowest <= widest:
        raise ValueError(f"at c = {c} a far pair can collide as often as a near: raise bias_scale")
    return CollisionRates(1 - widest / math.pi, 1 - narrowest / math.pi)


def _check_distances(r: float, c: float, longest: float, name: str) -> None:
    if not (r > 0 and c > 1 and c * r <= longest):
        raise ValueError(f"need r > 0, c > 1 and c * r at most {name}, but r is {r} and c is {c}")


def _round_up(value: float) -> int:
    """Round up, but not for the rounding error of a logarithm."""
    return math.ceil(value * (1 - 1e-14))
