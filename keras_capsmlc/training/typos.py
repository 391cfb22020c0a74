"""Tells a label that a person mistyped from one that is new."""

import re
from collections.abc import Iterable, Mapping

from keras_capsmlc.data.notices import listed, warn
from keras_capsmlc.errors import InputError
from keras_capsmlc.labels import Label, Labels
from keras_capsmlc.training.plan import MANY_LABELS
from keras_capsmlc.training.reading import Labelled

# Short words, as in cs.CL and cs.CV, often differ in one letter, and long ones in their first.
_AFTER_THE_FIRST = re.compile(r"(?<=[^\W\d_])[^\W\d_]{4,}")
_NO_LABEL = re.compile(r"none|no ?labels?|n/?a|\W+", re.IGNORECASE)
_ADVICE = "If a label is new, list it in a file for --labels (in Python, `labels`)."


def refuse_typos(texts: Labelled, known: Labels, textless: int) -> None:
    """Raises `InputError` for a correction's label that is not `known`, and is probably a slip.

    Args:
        texts: The corrections.
        known: The model's labels, and any that the user has listed.
        textless: The number of its labels that have no texts. Many are a controlled vocabulary.
    """
    new = {code: count for code, count in _counts(texts).items() if code not in known}
    if found := _alike(new, known):
        raise InputError(
            f"The model lacks {listed(found)}, but has {listed(found.values())}. Correct the "
            f"spelling. {_ADVICE}"
        )
    if blanks := [*filter(_NO_LABEL.fullmatch, new)]:
        raise InputError(f"For no label, clear the cell that has {listed(blanks)}. {_ADVICE}")
    if new and textless > MANY_LABELS:
        raise InputError(f"The model's vocabulary lacks {listed(new)}. {_ADVICE}")


def warn_of_typos(texts: Labelled, vocabulary: Labels) -> None:
    """Names the training labels that a vocabulary of most of them lacks, or that look mistyped."""
    counts, parents = _counts(texts), set(vocabulary.hierarchy.labels)
    unlisted = [code for code in counts if code not in vocabulary and code not in parents]
    if 0 < 2 * len(unlisted) < len(counts):
        warn(f"The vocabulary lacks {listed(unlisted)}. Each becomes a label of its own.")
        return
    if len(counts) > MANY_LABELS:  # Among so many, one text and a like label are both usual.
        return
    usual = (Label(code) for code, count in counts.items() if count > 1)
    if found := _alike({code: 1 for code in unlisted if counts[code] == 1}, usual):
        warn(
            f"Only one text has {listed(found)}, which may be {listed(found.values())} mistyped. "
            "Each becomes a label of its own."
        )


def _counts(texts: Labelled) -> dict[str, float]:
    return dict(zip(texts.codes, texts.given.sum(axis=0), strict=True))


def _alike(new: Mapping[str, float], known: Iterable[Label]) -> dict[str, str]:
    """Returns the known spelling that each of some `new` labels, given with their counts, is near.

    That is in another letter case or spacing or, if only one text has it, with one letter slipped.
    """
    forms = {
        form: code
        for code, count in new.items()
        for form in (_slips(code) if count == 1 else [_plain(code)])
    }
    return {
        forms[form]: name
        for label in (known if new else ())
        for name in filter(None, (label.code, label.name))
        for form in _slips(name)
        if form in forms and (new[forms[form]] == 1 or form == _plain(name))
    }


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", "", name.casefold())


def _slips(name: str) -> list[str]:
    """Returns the name, and what is left without each letter. Names one slip apart share one."""
    letters = (at for word in _AFTER_THE_FIRST.finditer(name) for at in range(*word.span()))
    return [_plain(name), *(_plain(name[:at] + name[at + 1 :]) for at in letters)]
