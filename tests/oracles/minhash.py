"""MinHash signatures and duplicate clusters, as plainly as they can be written."""

import numpy as np

WORD, HALF, ODD = 2**64 - 1, 2**32 - 1, 0x9E3779B97F4A7C15


def mix(bits):
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 & WORD
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB & WORD
    return bits ^ bits >> 31


def draws(seed, task, count):
    state = mix(mix(seed + ODD & WORD) ^ task)
    return [mix(state + ODD * step & WORD) for step in range(1, count + 1)]


def fold(a, b):
    return a * b & WORD ^ a * b >> 64


def element_hash(element, keys):
    if isinstance(element, int):
        return fold(fold(element & WORD ^ keys[0], ODD) ^ keys[2], ODD)
    data = element.encode() if isinstance(element, str) else element
    state = keys[1]
    blocks = [data[at : at + 16] for at in range(0, len(data) - 16, 16)]
    for block in [*blocks, data[-16:].rjust(16, b"\0")]:
        bits = int.from_bytes(block, "little")
        state = fold(bits & WORD ^ keys[0], bits >> 64 ^ state)
    return fold(state + len(data) & WORD ^ keys[2], ODD)


def signature(elements, size=128, seed=0):
    keys, multipliers = draws(seed, 0, 3), draws(0, 1, 3 + size)
    hashes = np.array([element_hash(element, keys) for element in set(elements)], np.uint64)
    low, high = hashes.astype(np.uint32), (hashes >> np.uint64(32)).astype(np.uint32)
    own = np.array([multiplier & HALF | 1 for multiplier in multipliers[3:]], np.uint32)
    values = np.outer(own, low).min(axis=1, initial=HALF) >> 2 | np.uint32(3 << 30)
    for turn, pair in enumerate(multipliers[:3]):
        ranks = low * np.uint32(pair & HALF | 1) >> 2 | np.uint32(turn << 30)
        places = (high * np.uint32(pair >> 32 | 1) >> 14) * np.uint32(size) >> 18
        np.minimum.at(values, places, ranks)
    return values


def shingles(text, unit, length):
    units, joint = (text.split(), " ") if unit == "words" else (" ".join(text.split()), "")
    starts = range(max(len(units) - length, 0) + 1 if units else 0)
    return [joint.join(units[at : at + length]) for at in starts]


def matches(queries, rows, bands, threshold):
    """Return each pair's estimated similarity, or -1 where it is no match."""
    agree = queries[:, None] == rows
    length = rows.shape[1] // bands
    banded = agree[..., : bands * length].reshape(len(queries), len(rows), bands, length)
    similarity = agree.mean(axis=2)
    return np.where(banded.all(axis=3).any(axis=2) & (similarity >= threshold), similarity, -1)


def clusters(ids, linked):
    groups = {key: {key} for key in ids}
    for a, b in np.argwhere(linked):
        joined = groups[ids[a]] | groups[ids[b]]
        groups.update(dict.fromkeys(joined, joined))
    return sorted(map(list, {tuple(sorted(group)) for group in groups.values() if len(group) > 1}))
