"""Names a label in the language that was asked for, and keeps its names in all the others."""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from keras_capsmlc.data.columns.cells import clean_name
from keras_capsmlc.data.notices import listed
from keras_capsmlc.errors import InputError
from keras_capsmlc.labels import Label, Labels

# A language's tag, which may be empty, and a text.
Tagged = tuple[str, str]
# A label's texts, under `name`, `synonyms`, `description` and `notation`.
Words = dict[str, list[Tagged]]

_NEAR = 2


def choose_language(tags: Iterable[str], wanted: str | None, source_name: str) -> str:
    """Returns the language to show, given each name's tag.

    With none wanted, that is the language of the most names, and English among equals.
    """
    counts = Counter(map(_primary, tags))
    if not wanted:
        return max(sorted(counts), key=lambda tag: (counts[tag], tag == "en", tag > ""), default="")
    wanted = wanted.lower().replace("_", "-")
    if counts and _primary(wanted) not in counts and "" not in counts:
        raise InputError(
            f"{source_name}: expected one of its languages, {listed(sorted(counts), 30)}. "
            f"Received: --language={wanted!r}"
        )
    return wanted


def languages_of(labels: Iterable[Label]) -> list[str]:
    """Returns those in which a vocabulary names its labels, with that of the usual names first."""
    usual: Counter[str] = Counter()
    for label in labels:
        for language, name in label.translations:
            usual[language] += name == label.name
    return [language for language, _ in usual.most_common()]


def in_language(labels: Labels, language: str | None) -> Labels:
    """Returns the labels under their names in `language`, if one is given."""
    if not (language and (tags := {tag for label in labels for tag, _ in label.translations})):
        return labels
    tags |= {"" for label in labels if label.name not in dict(label.translations).values()}
    tag = _primary(choose_language(tags, language, "The model's vocabulary"))

    def translated(label: Label) -> Label:
        names, synonyms = dict(label.translations), label.synonyms
        if tag in names and label.name and label.name not in names.values():
            synonyms = (label.name, *synonyms)  # The data may use this name.
        description = dict(label.descriptions).get(tag, label.description)
        name = names.get(tag, label.name)
        return dataclasses.replace(label, name=name, synonyms=synonyms, description=description)

    return Labels(map(translated, labels), labels.is_thesaurus, labels.retired, language)


def in_language_of(shown: Labels, newer: Labels) -> Labels:
    """Returns `newer` in the language of the names in `shown`, if it has that one."""
    offered = {tag for label in newer for tag, _ in _tagged_names(label)}
    agreeing = Counter(
        tag
        for label in (*shown, *newer)
        for tag, name in _tagged_names(label)
        if tag in offered and label.code in shown and name == shown[label.code].name
    )
    return in_language(newer, max(agreeing, key=agreeing.__getitem__, default=None))


def named_label(code: str, words: Words, language: str, **links: Any) -> Label:
    """Returns a label whose name and description are in `language`, which `en-GB` is for `en`.

    >>> names = [("fi", "kissa"), ("en-gb", "cat")]
    >>> named_label("c", {"name": names, "synonyms": [("fi", "katti")]}, "en").names
    ('cat', 'kissa', 'katti')
    """
    names, synonyms, notes = (words.get(role, []) for role in ("name", "synonyms", "description"))
    ranked = _nearest(names, language)
    name = ranked[0][1] if ranked else ""
    tags = sorted({_primary(tag) for tag, _ in ranked} - {""})
    translations = {tag: _nearest(ranked, tag)[0][1] for tag in tags}
    others = dict.fromkeys(text for _, text in _nearest([*names, *synonyms], language))
    further = [other for other in others if other != name and other not in translations.values()]
    links |= {"description": _description(notes, language), "translations": translations}
    if any(tag for tag, _ in notes) and len(tags) > 1:
        links["descriptions"] = {tag: _description(notes, tag) for tag in tags}
    notation = next((text for _, text in words.get("notation", [])), "")
    return Label(code, name, tuple(further), notation=notation, **links)


def in_use(labels: Sequence[Label], is_thesaurus: bool = False) -> Labels:
    """Returns a vocabulary that knows the deprecated labels, but lists only the others."""
    live = (label for label in labels if not label.deprecated)
    return Labels(live, is_thesaurus, (label for label in labels if label.deprecated))


def _tagged_names(label: Label) -> tuple[Tagged, ...]:
    """Returns its translations and, beside them, a usual name that has no tag."""
    if label.translations and label.name not in dict(label.translations).values():
        return ("", label.name), *label.translations
    return label.translations


def _description(notes: Iterable[Tagged], language: str) -> str:
    near = (text for tag, text in _nearest(notes, language) if _distance(tag, language) <= _NEAR)
    return " ".join(dict.fromkeys(near))


def _nearest(values: Iterable[Tagged], language: str) -> list[Tagged]:
    filled = ((tag, cleaned) for tag, text in values if (cleaned := clean_name(text)))
    return sorted(filled, key=lambda value: _distance(value[0], language))


def _distance(tag: str, language: str) -> int:
    is_close = _primary(tag) == _primary(language)
    return [tag == language, is_close, not tag, tag == "en", True].index(True)


def _primary(tag: str) -> str:
    return tag.partition("-")[0]
