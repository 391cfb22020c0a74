"""What the columns of a table of texts are usually called."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain

from keras_capsmlc.data.names import LABEL_WORD, level_columns, name_words, plain_name
from keras_capsmlc.data.request import Request

Tiers = Sequence[frozenset[str]]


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

PREDICTED = "predicted_labels"
PREVIOUS = "previous_labels"
AUDITED = ("doubt", "problem", "to_add", "to_remove", "copy_of", "found_at")
_OWN_OUTPUT = re.compile(r"predicted_\w+|(label|name|score|words)_\d+|needs_review|doubt")
_UNNAMED = re.compile(r"\(column [A-Z]+\)|Unnamed: \d+|\s*")
_INDEX = re.compile(r"|index|indexlevel\d+")
_TEXT_WORDS = {"text", "description", "abstract", "body", "content", "summary", "tokens"}
_NOT_LABELS = re.compile(r"score|count|date|time|url|predict\w*|pred|confidence|num|n|has|is|by")


def header_score(cells: Iterable[str], request: Request) -> int:
    """Counts how many of text, labels and id the cells name, from 0 to 3."""
    short = [cell for cell in cells if len(cell) < 200]
    names = set(map(plain_name, short)) - {""}
    options, remembered = request.options, request.remembered
    labels = [*(options.indicator_columns or ()), options.label_column or "", PREDICTED]
    labels += [*re.split("[,>]", options.label_column or ""), *level_columns(short)]
    roles = [
        (TEXT + TITLE, [*(options.text_columns or ()), *remembered.text]),
        # An indicator is named after a label, and a record may hold that name.
        (LABELS, labels if remembered.indicators else [*labels, *remembered.labels]),
        (ID, [options.id_column or "", remembered.id or ""]),
    ]
    return sum(
        not names.isdisjoint(chain(*tiers, map(plain_name, given))) for tiers, given in roles
    )


def is_among(name: str, tiers: Tiers) -> bool:
    """Tells whether a name is in any of the tiers."""
    return any(plain_name(name) in tier for tier in tiers)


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
    letters = ""
    while place >= 0:
        letters, place = chr(ord("A") + place % 26) + letters, place // 26 - 1
    return f"(column {letters})"


def is_unnamed(name: str) -> bool:
    """Tells the names that `unnamed` and pandas make up."""
    return bool(_UNNAMED.fullmatch(name))


def is_index(name: str) -> bool:
    """Tells a column that holds no data of the user's, such as the index that pandas writes."""
    return is_unnamed(name) or bool(_INDEX.fullmatch(plain_name(name)))


def own_output(names: Sequence[str]) -> set[str]:
    """Returns the columns that `predict --output` or `audit` has added to a table."""
    if PREDICTED not in names:
        return earlier_output(names)
    added = names[names.index(PREDICTED) :]
    # A reviewer may have put columns of their own after the last.
    end = added.index("needs_review") if "needs_review" in added else 0
    inside = {name for name in added[:end] if not is_among(name, LABELS)}
    return inside | earlier_output(names) | {name for name in names if name.startswith(PREVIOUS)}


def earlier_output(names: Sequence[str]) -> set[str]:
    """Returns those of `own_output` that a later run writes anew."""
    added = names[names.index(PREDICTED) :] if PREDICTED in names else ()
    # Where the user has a column of the same name, the audit's has a prefix.
    audited = [f"predicted_{name}" if f"predicted_{name}" in names else name for name in AUDITED]
    return {*filter(_OWN_OUTPUT.fullmatch, added), *(audited if {*audited} <= {*names} else ())}


def is_our_output(names: Sequence[str]) -> bool:
    """Tells the header of a file that `predict`, `audit` or `suggest` wrote."""
    return PREDICTED in names or "doubt" in names


def _has_label_word(words: Sequence[str]) -> bool:
    return any(re.fullmatch(f"(sub)*{LABEL_WORD}", word) for word in words)
