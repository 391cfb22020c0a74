"""What a column's name says, whatever its letter case and punctuation."""

import functools
import re
import unicodedata
from collections.abc import Sequence

LABEL_WORD = (
    "(?:label|categor(?:y|ies)|cat|class(?:es)?|genre|tag|topic|subject|intent|theme|keyword"
    "|kategorien?|cat[eé]gorie|categor[ií]a)s?"
)
_NAMED_LEVEL = re.compile(rf"(main|top|super|haupt|ober)?((?:sub|unter|sous)*){LABEL_WORD}(\d*)")
_NUMBERED_LEVEL = re.compile(
    rf"(\D*(?:level|lvl|tier|ebene|niveau)|(?:{LABEL_WORD})?l)(\d\d?)(\D*)"
)
_NUMBERED_CATEGORY = re.compile(r"(?:cat|category|kategorie)(\d)")


@functools.lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    """Returns a column's name without letter case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def name_words(name: str) -> list[str]:
    """Returns the words of a name such as `longDescription` or `doc_label2`, without digits."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def level_columns(names: Sequence[str]) -> list[str]:
    """Returns the columns that are named as the levels of a hierarchy, from the top down.

    >>> level_columns(["Subgenre", "Title", "Genre"]), level_columns(["Tier 2", "Tier 1"])
    (['Genre', 'Subgenre'], ['Tier 1', 'Tier 2'])
    """
    # `Level 1 code` and `Level 1 name` belong to different series.
    series: dict[str, dict[tuple[int, int], str]] = {}
    for name in names:
        plain = plain_name(name)
        if match := _NUMBERED_LEVEL.fullmatch(plain):
            series.setdefault(f"{match[1]} {match[3]}", {})[0, int(match[2])] = name
        elif match := _NAMED_LEVEL.fullmatch(plain.removesuffix("name")):
            depth = -1 if match[1] else len(re.findall("sub|unter|sous", match[2]))
            stem = plain[match.end(2) :][:3]
            series.setdefault(stem, {})[depth, int(match[3] or 0)] = name
    for ranked in series.values():
        columns = [ranked[rank] for rank in sorted(ranked)]
        plain = plain_name(columns[-1])
        # `tag1` and `tag2` are two labels side by side, and no levels.
        is_series = len({depth for depth, _ in ranked}) > 1 or _NUMBERED_LEVEL.fullmatch(plain)
        if len(columns) > 1 and (is_series or is_numbered_category(plain)):
            return columns
    return []


def is_numbered_category(name: str) -> bool:
    """Tells a name such as `Cat2`, which some tables give to a level and others to a label."""
    return bool(_NUMBERED_CATEGORY.fullmatch(plain_name(name)))
