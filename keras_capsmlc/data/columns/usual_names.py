"""What columns are usually called, whatever the letter case and punctuation."""

import functools
import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import chain

from keras_capsmlc.data.columns.own_columns import PREDICTED
from keras_capsmlc.data.read_options import ReadContext

LABEL_WORD = (
    "(?:label|categor(?:y|ies)|cat|class(?:es)?|genre|tag|topic|subject|intent|theme|keyword"
    "|kategorien?|cat[eé]gorie|categor[ií]a)s?"
)
_NAMED_LEVEL = re.compile(rf"(main|top|super|haupt|ober)?((?:sub|unter|sous)*){LABEL_WORD}(\d*)")
_NUMBERED_LEVEL = re.compile(
    rf"(\D*(?:level|lvl|tier|ebene|niveau)|(?:{LABEL_WORD})?l)(\d\d?)(\D*)"
)
NUMBERED_LABEL = re.compile(rf"{LABEL_WORD}\d+")
# Some tables give the name `Cat2` to a level, and others to a label.
NUMBERED_CATEGORY = re.compile(r"(?:cat|category|kategorie)(\d)")
Tiers = Sequence[frozenset[str]]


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
        if len(columns) > 1 and (is_series or NUMBERED_CATEGORY.fullmatch(plain)):
            return columns
    return []


def _tiers(*tiers: str) -> tuple[frozenset[str], ...]:
    return tuple(frozenset(tier.split()) for tier in tiers)


# A name in an earlier tier wins. Two names in one tier are ambiguous.
TEXT = _tiers(
    "text texts",
    "abstract article blurb body commenttext content description document fulltext message "
    "plot question review reviewtext sentence synopsis tweet beschreibung inhalt texte texto",
    "comment summary doc input",
    "overview utterance narrative doctoken",
)
TITLE = _tiers("title headline titel titre", "subject", "summary")
LABELS = _tiers(
    "labels label",
    "categories category cats classes class genres genre labelnames subjects tags tag targets "
    "target topics topic kategorie kategorien catégorie catégories categoría categorías "
    "subjecturis",
    "keywords intents intent emotions terms",
    "doclabel",
)
ID = _tiers("id", "docid documentid textid recordid uid uuid", "issuekey")
USUAL = frozenset(chain(*TEXT, *TITLE, *LABELS, *ID))

_UNNAMED = re.compile(r"\(column [A-Z]+\)|Unnamed: \d+|\s*")
_BOOKKEEPING = ("annotation_id", "annotator", "created_at", "updated_at", "lead_time", "agreement")
_ANNOTATOR = re.compile("(annotator|rater|coder|worker|labell?er)(id|name)?")
_TEXT_WORDS = {"text", "description", "abstract", "body", "content", "summary", "tokens"}
_NOT_LABELS = re.compile(
    r"score|count|date|time|url|pred\w*|confidence|num|n|has|is|by|model|suggest\w*|source"
)


def header_score(cells: Iterable[str], context: ReadContext) -> int:
    """Counts how many of text, labels and id the cells name, from 0 to 3."""
    short = [cell for cell in cells if len(cell) < 200]
    names = set(map(plain_name, short)) - {""}
    options, remembered = context.options, context.remembered
    labels = [*(options.indicator_columns or ()), options.label_column or "", PREDICTED]
    labels += [*re.split("[,>]", options.label_column or ""), *level_columns(short)]
    roles = [
        (TEXT + TITLE, [*(options.text_columns or ()), *remembered.text]),
        # An indicator is named after a label, and a record may hold that name.
        (LABELS, labels if remembered.indicators else [*labels, *remembered.labels]),
        (ID, [options.id_column or "", remembered.id or ""]),
    ]
    return sum(bool(names & {*chain(*tiers, map(plain_name, own))}) for tiers, own in roles)


def is_among(name: str, tiers: Tiers) -> bool:
    """Tells whether a name is in any of the tiers."""
    return any(plain_name(name) in tier for tier in tiers)


def is_text_name(name: str) -> bool:
    """Tells a name for a text or a title."""
    return is_among(name, TEXT + TITLE) or suggests_text(name)


def is_title_alone(names: Sequence[str]) -> bool:
    """Tells text columns that leave the body of each text to some other column."""
    return all(is_among(name, TITLE) for name in names)


def suggests_text(name: str) -> bool:
    """Tells a name such as `Long Description`, which ends in a word for a text."""
    words = name_words(name)
    return bool(words) and words[-1] in _TEXT_WORDS and not _has_label_word(words)


def suggests_labels(name: str) -> bool:
    """Tells a name such as `label_topic`, which holds a word for labels."""
    words = name_words(name)
    return _has_label_word(words) and not any(map(_NOT_LABELS.fullmatch, words))


def unnamed(place: int) -> str:
    """Names a column that has no header, as a spreadsheet does.

    >>> unnamed(2), unnamed(26)
    ('(column C)', '(column AA)')
    """
    return f"(column {column_letters(place)})"


def column_letters(place: int) -> str:
    """Returns what a spreadsheet calls the column at a place, from 0."""
    return (column_letters(place // 26 - 1) if place > 25 else "") + chr(ord("A") + place % 26)


def is_unnamed(name: str) -> bool:
    """Tells the names that `unnamed` and pandas make up."""
    return bool(_UNNAMED.fullmatch(name))


def is_annotator(name: str) -> bool:
    """Tells a column that says who gave a row its labels."""
    return bool(_ANNOTATOR.fullmatch(plain_name(name)))


def bookkeeping(names: Sequence[str]) -> list[str]:
    """Returns the columns that Label Studio's flat export adds, if this is one."""
    is_export = "annotation_id" in names and "annotator" in names
    return [name for name in names if is_export and name in _BOOKKEEPING]


def _has_label_word(words: Sequence[str]) -> bool:
    return any(re.fullmatch(f"(sub)*{LABEL_WORD}", word) for word in words)
