"""A blurred trace of many texts, by which a model knows its training file when it sees it again.

Each text adds 1 or -1 to eight of as many sums as there are texts (a count sketch). One text is
lost among the others that share its sums. Only many together stand out.
"""

import hashlib
from collections.abc import Collection, Iterable, Sequence
from typing import TypedDict

import numpy as np

_ALL, _MOST_TEXTS, _SUMS_OF_A_TEXT = 2**40, 4_000, 8
_LEAST_TEXTS = 30


class Sketch(TypedDict):
    """The `sums` of the texts whose hashes are `below` a bound, which makes an even sample."""

    below: int
    sums: list[int]


def sketch_of(texts: Iterable[str]) -> Sketch:
    """Returns the sketch of these texts."""
    hashes = sorted(set(map(_hash, texts)))
    return sketch_of_hashes(hashes[:_MOST_TEXTS], is_whole=len(hashes) <= _MOST_TEXTS)


def sketch_of_hashes(lowest: Sequence[int], is_whole: bool) -> Sketch:
    """Returns the sketch of the texts with the `lowest` hashes. Too few have no sums to hide in."""
    sums = _sums(lowest, len(lowest)).tolist() if len(lowest) >= _LEAST_TEXTS else []
    return {"below": _ALL if is_whole else -(-max(lowest) // 2**24) * 2**24, "sums": sums}


def share_in(sketches: Sequence[Sketch], texts: Iterable[str]) -> float | None:
    """Estimates the share of `texts` that were sketched, or returns None if it cannot tell.

    Copies count once. A share within three standard errors of 0 is 0.
    """
    hashes, shares = set(map(_hash, texts)), []
    for sketch in sketches:
        sample = [each for each in hashes if each < sketch["below"]]
        if sketch["sums"] and len(sample) >= _LEAST_TEXTS:
            agreement = _sums(sample, len(sketch["sums"])) @ sketch["sums"] / _SUMS_OF_A_TEXT
            shares.append(agreement / len(sample) * (agreement > 3 * np.sqrt(len(sample))))
    return float(min(sum(shares), 1)) if shares else None


def _sums(hashes: Collection[int], size: int) -> np.ndarray:
    digests = (hashlib.blake2b(x.to_bytes(5), digest_size=4 * _SUMS_OF_A_TEXT) for x in hashes)
    draws = np.frombuffer(b"".join(each.digest() for each in digests), "<u4").astype(np.int64)
    return np.bincount(draws // 2 % size, draws % 2 * 2 - 1, size).astype(int)


def _hash(text: str) -> int:
    digest = hashlib.blake2b(text.encode("utf-8", "surrogatepass"), digest_size=5).digest()
    return int.from_bytes(digest)
