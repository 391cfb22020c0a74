"""Where a text's words stand in it, and which runs of its sentences weigh most."""

import itertools
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

PASSAGE_WORDS = 60
"""The most words in a passage."""

PAGE_BREAK = "\f"
_PASSAGES = 3
_LEAST_SHARE = 0.05
_UNSEEN = "\xad\u2060"  # The soft hyphen and the word joiner, which a model's words lack.
_CLOSING = r"""["'”’»)\]」』]"""
_SENTENCE_END = re.compile(rf"[.!?…।؟]{_CLOSING}*\s|[。！？\f\u2029]|\n\s*\n")
_PUNCTUATION = re.compile(rf"(?:[.…।؟。！？]|{_CLOSING}){{0,4}}")


@dataclass(frozen=True)
class Passage:
    """A part of a text that speaks for a label.

    Args:
        start: Its first character's place in the whole text.
        end: The place after its last.
        text: `whole[start:end]`.
        weight: The sum of its words' weights.
        page: The page on which it starts, from 1, if form feeds divide the text into pages.

    Example:

    >>> Passage(7, 13, "Wheat.", 1.5, page=2).page
    2
    """

    start: int
    end: int
    text: str
    weight: float
    page: int | None = None


def word_spans(text: str, words: Sequence[str]) -> np.ndarray:
    """Returns `[words, 2]`: where each starts and ends in `text`. A lost word's span is empty.

    Both are decomposed one character at a time, so it does not matter how either spells an accent.
    """
    characters = set(text).union(*set(words))
    parts = {ord(c): "" if c in _UNSEEN else unicodedata.normalize("NFD", c) for c in characters}
    plain, forms = text.translate(parts), {word: word.translate(parts) for word in set(words)}
    spans, position = np.zeros((len(words), 2), np.int64), 0
    for place, form in enumerate(map(forms.__getitem__, words)):
        start = plain.find(form, position)
        start, position = (start, start + len(form)) if start >= 0 else (position, position)
        spans[place] = start, position
    if plain == text:
        return spans
    sizes = np.zeros(max(parts) + 1, np.int32)
    sizes[list(parts)] = list(map(len, parts.values()))
    points = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)
    before = np.concatenate([[0], np.cumsum(sizes[points])])
    ends = np.searchsorted(before, spans[:, 1])
    starts = np.searchsorted(before, spans[:, 0], "right") - 1
    return np.stack([np.minimum(starts, ends), ends], axis=1)


def sentence_bounds(text: str, spans: np.ndarray) -> np.ndarray:
    """Returns the place of each sentence's first word, and then the number of words.

    A sentence that is too long for a passage is cut into parts.
    """
    ends = np.fromiter((found.end() for found in _SENTENCE_END.finditer(text)), np.int64)
    bounds = np.union1d([0, len(spans)], np.searchsorted(spans[:, 0], ends)).tolist()
    firsts = (
        range(first, last, PASSAGE_WORDS // 4) if last - first > PASSAGE_WORDS else [first]
        for first, last in itertools.pairwise(bounds)
    )
    return np.array([*itertools.chain.from_iterable(firsts), len(spans)])


def best_passages(
    text: str, spans: np.ndarray, bounds: np.ndarray, weights: Sequence[float]
) -> list[Passage]:
    """Returns up to three runs of sentences that do not overlap, the weightiest first."""
    before = np.concatenate([[0], np.cumsum(weights, dtype=float)])[bounds]
    firsts = np.arange(len(bounds) - 1)
    # How far a run may reach from each sentence: it stays short, and out of those already taken.
    reach = np.searchsorted(bounds, bounds[:-1] + PASSAGE_WORDS, "right") - 1
    found: list[Passage] = []
    while len(firsts) and len(found) < _PASSAGES:
        lasts, gains = firsts, np.zeros(len(firsts))
        for length in range(1, int((reach - firsts).max()) + 1):
            further = np.minimum(firsts + length, reach)
            gain = before[further] - before[firsts]
            lasts, gains = np.where(gain > gains, further, lasts), np.maximum(gain, gains)
        first = int(gains.argmax())
        last, slight = int(lasts[first]), _LEAST_SHARE * gains[first]
        if not gains[first] > 0:
            break
        # The sentences at either end that add next to nothing are left out.
        whole = before[first : last + 1]
        last = first + int(np.flatnonzero(whole >= whole[-1] - slight)[0])
        first += int(np.flatnonzero(whole[: last - first] <= whole[0] + slight)[-1])
        start, end = int(spans[bounds[first], 0]), int(spans[bounds[last] - 1, 1])
        end = closed.end() if (closed := _PUNCTUATION.match(text, end)) else end
        page = 1 + text.count(PAGE_BREAK, 0, start) if PAGE_BREAK in text else None
        found.append(
            Passage(start, end, text[start:end], float(before[last] - before[first]), page)
        )
        reach[:last] = np.minimum(reach[:last], np.maximum(first, firsts[:last]))
    return sorted(found, key=lambda passage: -passage.weight)
