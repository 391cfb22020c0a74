"""Turns the `normalizer` of a `tokenizer.json` into the tables of a `Normalizer`."""

import base64
import functools
import json
import string
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from keras_capsmlc.encoders.model_files import refusal
from keras_capsmlc.encoders.tokenizing import normalizer

# From each of these code points up to the next, Unicode treats all alike.
_POINTS = (*range(0x30001), *range(0xE0000, 0xE0201), 0xF0000, 0xFFFFE, 0x100000, 0x10FFFE)
# BERT's idea of a Chinese character, with the bounds that Hugging Face gives it.
_CHINESE = (
    *((0x3400, 0x4DBF), (0x4E00, 0x9FFF), (0xF900, 0xFAFF), (0x20000, 0x2A6DF)),
    *((0x2A700, 0x2B81F), (0x2B920, 0x2CEAF), (0x2F800, 0x2FA1F)),
)
# Those that join the character before them, though they are no marks: Thai's and Lao's AM, the
# zero-width joiners, half-width voicing signs and skin tones.
_JOINERS = "\u0e33\u0eb3\u200c\u200d\uff9e\uff9f" + "".join(map(chr, range(0x1F3FB, 0x1F400)))

Step = Callable[[str], str]


def normalizer_tables(steps: Sequence[Mapping[str, Any]]) -> dict[str, np.ndarray]:
    """Returns the weights of a `Normalizer`, by name, that takes each of `steps` in turn."""
    return _tables(json.dumps(steps))


@functools.lru_cache(maxsize=4)
def _tables(described: str) -> dict[str, np.ndarray]:
    steps, rules = json.loads(described), {}
    if steps and steps[0]["type"] == "Precompiled":
        charsmap = base64.b64decode(steps.pop(0)["precompiled_charsmap"] or "")
        rules = read_charsmap(charsmap, normalizer.CLUSTER_BYTES)
    functions = [f for n, step in enumerate(steps) for f in _functions(step, steps[n + 1 :])]
    replacements = {(normalizer.ITSELF,): normalizer.KEPT, (): normalizer.DROPPED}

    def replacement(source: str) -> int:
        text = rules.get(source, source)
        for function in functions:
            text = function(text)
        letters = tuple(normalizer.ITSELF if each == source else ord(each) for each in text)
        return replacements.setdefault(letters, len(replacements))

    rows = np.array([(point, _traits(chr(point)), replacement(chr(point))) for point in _POINTS])
    rows = rows[np.r_[True, np.diff(rows[:, 1:], axis=0).any(axis=1)]]
    tables = dict(zip(("range_starts", "range_traits", "range_replacements"), rows.T, strict=True))
    clusters = sorted((_key(source), replacement(source)) for source in rules if source[1:])
    if clusters:
        tables["cluster_keys"], tables["cluster_replacements"] = np.array(clusters, np.int64).T
    tables["replacement_starts"] = np.cumsum([0, *map(len, replacements)])
    tables["letters"] = np.array([letter for letters in replacements for letter in letters])
    return tables


def _functions(step: Mapping[str, Any], later: Sequence[Mapping[str, Any]]) -> list[Step]:
    """Returns what a step does to one character's replacement."""
    kind = step["type"]
    if kind == "BertNormalizer":
        lower, strip = step.get("lowercase", True), step.get("strip_accents")
        wanted = {
            _clean: step.get("clean_text", True),
            _space_chinese: step.get("handle_chinese_chars", True),
            _strip_accents: lower if strip is None else strip,
            _lower: lower,
        }
        return [function for function, on in wanted.items() if on]
    if kind == "Lowercase":
        return [_lower]
    if kind == "StripAccents":
        return [lambda text: "".join(c for c in text if unicodedata.category(c)[0] != "M")]
    # These two also reorder neighbouring marks, which matters only if the marks are kept.
    if kind in ("NFD", "NFKD") and any(each["type"] == "StripAccents" for each in later):
        return [functools.partial(unicodedata.normalize, kind)]
    raise refusal(
        "normalizer.type",
        kind,
        "BertNormalizer, Lowercase, StripAccents, NFD or NFKD before StripAccents, Precompiled "
        "as the first step, or Strip or Replace as the last steps",
    )


def _is_white(character: str) -> bool:
    return character.isspace() and character not in "\x1c\x1d\x1e\x1f"


def _clean(text: str) -> str:
    return "".join(
        " " if _is_white(c) else c
        for c in text
        if c in "\t\n\r" or (c != "\ufffd" and unicodedata.category(c) not in ("Cc", "Cf", "Co"))
    )


def _space_chinese(text: str) -> str:
    return "".join(f" {c} " if any(a <= ord(c) <= b for a, b in _CHINESE) else c for c in text)


def _strip_accents(text: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFD", text) if unicodedata.category(c) != "Mn")


def _lower(text: str) -> str:
    return "".join(map(str.lower, text))  # One by one, so a word's last sigma is not special.


def _traits(character: str) -> int:
    category = unicodedata.category(character)
    extends = category[0] == "M" or character in _JOINERS
    traits = {
        normalizer.WHITE: _is_white(character),
        normalizer.PUNCTUATION: category[0] == "P" or character in string.punctuation,
        normalizer.EXTENDS: extends,
        normalizer.CONTROL: category in ("Cc", "Cf", "Zl", "Zp") and not extends,
    }
    return sum(bit for bit, has in traits.items() if has)


def _key(cluster: str) -> int:
    return functools.reduce(lambda key, c: key * normalizer.POINT_RANGE + ord(c), cluster, 0)


def read_charsmap(charsmap: bytes, most_bytes: int) -> dict[str, str]:
    """Returns what each text of at most `most_bytes` bytes is replaced with."""
    if not charsmap:
        return {}
    size = int.from_bytes(charsmap[:4], "little")
    units = np.frombuffer(charsmap, "<u4", size // 4, 4).astype(np.int64)
    values = charsmap[4 + size :]
    labels, is_end = units & 0x800000FF, (units >> 8) & 1
    children = np.arange(len(units)) ^ ((units >> 10) << ((units & 0x200) >> 6))

    rules, nodes, keys, every_byte = {}, np.zeros(1, np.int64), [b""], np.arange(1, 256)
    for _ in range(most_bytes):
        reached = children[nodes, np.newaxis] ^ every_byte
        parent, byte = np.nonzero(labels.take(reached, mode="clip") == every_byte)
        nodes = reached[parent, byte]
        keys = [keys[n] + bytes([b + 1]) for n, b in zip(parent, byte, strict=True)]
        for place in np.flatnonzero(is_end[nodes]):
            start = units[children[nodes[place]]] & 0x7FFFFFFF
            rules[keys[place].decode()] = values[start : values.index(0, start)].decode()
    return rules
