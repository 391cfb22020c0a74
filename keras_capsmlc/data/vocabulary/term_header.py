"""Understands the header of a table of labels: a vocabulary or a hierarchy."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from keras_capsmlc.data.columns.usual_names import LABEL_WORD, level_columns, name_words, plain_name

_TERM = f"(?:{LABEL_WORD}|terms?|concepts?|nodes?|begriff)"
_KIND = f"{_TERM}?(?:name|id|code|uri)?s?\\d*"
_ROLES = {
    "parent": rf"(?:skos)?(?:parents?|broader){_KIND}|super{_TERM}|(?:child|subclass)of"
    "|oberbegriffe?|oberkategorie|eltern|padre",
    "children": f"(?:skos)?(?:children|narrower){_KIND}|unterbegriffe",
    "child": f"child{_KIND}|unterbegriff|kind|enfant|hijo",
    "label": "labels?",
    "code": rf"{_TERM}?(?:code|uri|iri|key|slug)s?",
    "notation": "(?:skos)?notation",
    "id": rf"(?:{_TERM}|unique)?(?:id|identifier|idx|index|num|number)",
    "name": rf"(?:{_TERM}|display|full|preferred)?(?:name|title)s?|labeltext|caption|heading"
    "|(?:skos)?pref(?:erred)?(?:label|term)|bezeichnung|titel|nom|nombre|libell[eé]",
    "term": _TERM,
    "path": rf"(?:{_TERM}|full)?path",
    "synonyms": r"(?:synonyme?s?|alias(?:es)?|(?:skos)?alt(?:ernat(?:e|ive))?(?:label|name|term)s?"
    r"|hiddenlabels?|othernames?|alsoknownas|aka|usedfor|variants?)\d*",
    "description": rf"(?:{_TERM}|skos|short|long)?(?:description|definition|desc)s?|scopenotes?"
    "|meaning|explanation|gloss|beschreibung|d[eé]finition|descripci[oó]n",
    "related": f"(?:skos)?related{_KIND}|seealso",
    "replaced_by": "(?:dct|dcterms)?(?:is)?(?:replaced|superseded)by|replacement|useinstead",
    "deprecated": "(?:is|owl)?(?:deprecated|obsolete|retired)",
}
_PATTERNS = {role: re.compile(pattern) for role, pattern in _ROLES.items()}
_IN_LANGUAGE = re.compile(r"(.+?)[\s_@(.:\[-]+([A-Za-z]{2,3}(?:-\w{2,4}|_[A-Z]{2})?)[)\]]?")
# Words that head columns, though they do not say which column is above which.
_VAGUE = re.compile(
    "(?:sub|unter|ober|haupt|sous)?(?:source|target|from|to|src|dst|head|tail|group|gruppe|item"
    "|member|family|type|area|domain|field|department|team|section|division|sector|industry|level"
    "|upper|lower|top|bottom|main|major|minor|coarse|fine|broad|narrow|general|specific|super|sub"
    f"|hypernym|hyponym|ancestor|descendant|root|leaf|column|col|value|thema|bereich|{_TERM})s?"
)


class Heading(NamedTuple):
    """What one column holds, and in which language, if its name gives one."""

    role: str
    language: str = ""


def heading(name: str) -> Heading:
    """Returns a column's role, which is empty if its name is not understood.

    >>> heading("Parent ID"), heading("label_fi")
    (Heading(role='parent', language=''), Heading(role='name', language='fi'))
    """
    if len(name) > 100:
        return Heading("")
    if role := _role(name):
        return Heading(role)
    if match := _IN_LANGUAGE.fullmatch(name):
        role = {"label": "name", "term": "name"}.get(role := _role(match[1]), role)
        if role in ("name", "synonyms", "description"):
            return Heading(role, match[2].lower().replace("_", "-"))
    return Heading("")


def understood(cells: Iterable[str]) -> int:
    """Counts the cells that name a column of such a table."""
    names = [cell for cell in cells if len(cell) <= 100]
    levels = level_columns(names)
    return sum(name in levels or bool(heading(name).role) for name in names)


def is_vague_header(cells: Sequence[str]) -> bool:
    """Tells a row such as `source,target`, which is a header that gives no column's role."""
    words = [name_words(cell) for cell in cells if cell]
    return len(words) > 1 and all(cell and all(map(_VAGUE.fullmatch, cell)) for cell in words)


def _role(name: str) -> str:
    plain = plain_name(name)
    return next((role for role, pattern in _PATTERNS.items() if pattern.fullmatch(plain)), "")
