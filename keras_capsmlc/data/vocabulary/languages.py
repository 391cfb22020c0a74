"""Chooses among the languages in which a vocabulary names its labels."""

from collections import Counter
from collections.abc import Iterable

from keras_capsmlc.data.notices import listed, warn
from keras_capsmlc.errors import InputError


def choose_language(tags: Iterable[str], wanted: str | None, source_name: str) -> str:
    """Returns the language to read, given each name's tag. A name in no language has "".

    With none wanted, that is the language of the most names, and English among equals.
    """
    counts = Counter(map(_primary, tags))
    offered = sorted(filter(None, counts))
    if wanted:
        wanted = wanted.lower().replace("_", "-")
        if offered and _primary(wanted) not in counts and "" not in counts:
            raise InputError(
                f"{source_name}: expected one of its languages, {listed(offered, 30)}. "
                f"Received: --language={wanted!r}"
            )
        return wanted
    chosen = max(sorted(counts), key=lambda tag: (counts[tag], not tag, tag == "en"), default="")
    if chosen and len(offered) > 1:
        warn(
            f"{source_name}: has names in {listed(offered, 30)}, and those in {chosen!r} are "
            "read. Choose with --language."
        )
    return chosen


def in_language(
    values: Iterable[tuple[str, str]], language: str, or_any: bool = False
) -> list[str]:
    """Returns the texts of the `(tag, text)` pairs that are in `language`, or in no language.

    Args:
        values: The pairs.
        language: As `choose_language` returned it. `en` also finds `en-GB`.
        or_any: Whether another language is better than nothing.

    >>> in_language([("fi", "kissa"), ("en-gb", "cat")], "en")
    ['cat']
    """

    def distance(tag: str) -> int:
        matches = [tag == language, _primary(tag) == _primary(language), not tag, tag == "en", True]
        return matches.index(True)

    ranked = sorted(((distance(tag), text) for tag, text in values if text), key=lambda x: x[0])
    near = [text for far, text in ranked if far <= 2]
    return near or [text for _, text in ranked[:1] if or_any]


def _primary(tag: str) -> str:
    return tag.partition("-")[0]
