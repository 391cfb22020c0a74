"""Tells a label that a person mistyped from one that is new."""

import difflib
import re
from collections.abc import Iterable, Mapping

from keras_capsmlc.data.notices import listed, warn
from keras_capsmlc.errors import InputError
from keras_capsmlc.labels import Label, Labels, loose_spelling
from keras_capsmlc.sources.split import Split
from keras_capsmlc.support.printable import beside, printable
from keras_capsmlc.training.plan import MANY_LABELS
from keras_capsmlc.training.reading import ReadTexts

# Short words, as in cs.CL and cs.CV, often differ in one letter, and long ones in their first.
_AFTER_THE_FIRST = re.compile(r"(?<=[^\W\d_])[^\W\d_]{4,}")
_NO_LABEL = re.compile(r"none|no ?labels?|n/?a|\W+", re.IGNORECASE)
_QUALIFIER = re.compile(r"\s*[(<\[].*[)>\]]$")
_URI, _NUMBERED = re.compile(r"\S+://\S+"), re.compile(r"\S*\d\S*")
_MOST_SHOWN, _MOST_SEARCHED = 5, 50


def refuse_typos(texts: ReadTexts, earlier: Labels) -> None:
    """Raises `InputError` for the labels that a vocabulary lacks, and that cannot be new ones.

    Such a label is spelled like a listed one, or is a name where the vocabulary has identifiers,
    or says that there is no label. The message lists each, with its rows and the nearest labels.

    Args:
        texts: What was read, with the user's vocabulary.
        earlier: The labels of the model that is being updated.
    """
    known, rows = earlier | texts.vocabulary, texts.unlisted
    parents = {*known.hierarchy.labels, *texts.hierarchy.labels}
    # A vocabulary of a few other labels says nothing about those of the texts.
    if not rows or not (earlier or any(code in known for code in texts.training.codes)):
        return
    alike = _alike({x: len(rows[x]) for x in rows if x not in parents}, known)
    pattern = _identifiers(known)
    is_odd = {code: code not in parents and not pattern.fullmatch(code) for code in rows}
    wrong = [code for code in rows if code in alike or is_odd[code] or _NO_LABEL.fullmatch(code)]
    if not wrong:
        return
    names = known.names()
    by_name = {names.get(code, code): code for code in known.codes}
    lines = [f"The {'model' if earlier else 'vocabulary'} lacks these labels:"]
    for place, code in enumerate(wrong):
        near = alike.get(code, [])
        if not near and place < _MOST_SEARCHED:
            near = [by_name[name] for name in difflib.get_close_matches(code, by_name)]
        advice = f" Nearest: {_some(beside(x, names) for x in near)}." if near else ""
        if _NO_LABEL.fullmatch(code):
            advice = " For no label, clear the cell."
        lines.append(printable(f"  {code!r}, at {_some(rows[code])}.{advice}"))
    advice = "Correct each. If one is new, list it in a file for --labels (in Python, `labels`)."
    raise InputError("\n".join([*lines, advice]))


def warn_of_typos(texts: Split, vocabulary: Labels) -> None:
    """Names the new labels that a vocabulary of most of them lacks, or that look mistyped."""
    counts = dict(zip(texts.codes, texts.counts, strict=True))
    parents = set(vocabulary.hierarchy.labels)
    unlisted = [code for code in counts if code not in vocabulary and code not in parents]
    if 0 < 2 * len(unlisted) < len(counts):
        warn(f"The vocabulary lacks {listed(unlisted)}. Each becomes a label of its own.")
        return
    if len(counts) > MANY_LABELS:  # Among so many, one text and a like label are both usual.
        return
    usual = (Label(code) for code, count in counts.items() if count > 1)
    if found := _alike({code: 1 for code in unlisted if counts[code] == 1}, usual):
        warn(
            f"Only one text has {listed(found)}, which may be "
            f"{listed(near[0] for near in found.values())} mistyped. "
            "Each becomes a label of its own."
        )


def _identifiers(known: Labels) -> re.Pattern[str]:
    """Returns what any new label must look like: as the codes do, where they are not names."""
    if 2 * sum(bool(_URI.fullmatch(code)) for code in known.codes) > len(known):
        return _URI
    if all(label.name and _NUMBERED.fullmatch(label.code) for label in known):
        return _NUMBERED
    return re.compile(".*", re.DOTALL)


def _some(items: Iterable[str]) -> str:
    shown = list(items)
    more = len(shown) - _MOST_SHOWN
    return "; ".join(shown[:_MOST_SHOWN] + ([f"and {more:,} more"] if more > 0 else []))


def _alike(new: Mapping[str, float], known: Iterable[Label]) -> dict[str, list[str]]:
    """Returns the known labels that each of some `new` ones, given with their counts, is near.

    That is in another letter case or spacing, or without a qualifier in brackets or, if only one
    text has it, with one letter slipped. A slip counts only where nothing is nearer.
    """
    forms: dict[str, list[str]] = {}
    for code, count in new.items():
        for form in _slips(code) if count == 1 else [loose_spelling(code)]:
            forms.setdefault(form, []).append(code)
    same: dict[str, dict[str, None]] = {}
    slipped: dict[str, dict[str, None]] = {}
    for label in known if new else ():
        names = {label.code, label.name, *label.synonyms, *dict(label.translations).values()}
        for name in {*names, *(_QUALIFIER.sub("", name) for name in names)} - {""}:
            for code in (code for form in _slips(name) for code in forms.get(form, ())):
                if loose_spelling(code) == loose_spelling(name):
                    same.setdefault(code, {})[label.code] = None
                elif new[code] == 1:
                    slipped.setdefault(code, {})[label.code] = None
    return {code: list(near) for code, near in (slipped | same).items()}


def _slips(name: str) -> list[str]:
    """Returns the name, and what is left without each letter. Names one slip apart share one."""
    letters = (at for word in _AFTER_THE_FIRST.finditer(name) for at in range(*word.span()))
    return [loose_spelling(name), *(loose_spelling(name[:at] + name[at + 1 :]) for at in letters)]
