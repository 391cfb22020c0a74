"""Tells a mistyped label in a person's corrections from a label that is new."""

import re

from keras_capsmlc.data.notices import listed
from keras_capsmlc.errors import InputError
from keras_capsmlc.labels import Labels
from keras_capsmlc.training.reading import Labelled

# Shorter labels, such as cs.CL and cs.CV, often differ in one letter.
_LEAST_LETTERS = 6


def refuse_typos(texts: Labelled, known: Labels) -> None:
    """Raises `InputError` for a new label that is spelled almost like a `known` one.

    That is in another letter case or spacing or, if only one text has it, with one letter slipped.
    """
    counts = dict(zip(texts.codes, texts.given.sum(axis=0), strict=True))
    new = {
        form: code
        for code, count in counts.items()
        if code not in known
        for form in (_slips(code) if count == 1 else [_plain(code)])
    }
    found = {
        new[form]: name
        for label in (known if new else ())
        for name in filter(None, (label.code, label.name))
        for form in _slips(name)
        if form in new and (counts[new[form]] == 1 or form == _plain(name))
    }
    if found:
        raise InputError(
            f"The model lacks {listed(found)}, but has {listed(found.values())}. Correct the "
            "spelling. If a label is new, list it in a file for --labels (in Python, `labels`)."
        )


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", "", name.casefold())


def _slips(name: str) -> list[str]:
    """Returns the name, and what is left without each letter. Names one slip apart share one."""
    plain = _plain(name)
    letters = [place for place, each in enumerate(plain) if each.isalpha()]
    is_wordy = len(letters) >= _LEAST_LETTERS and not any(map(str.isdigit, plain))
    return [plain, *(plain[:at] + plain[at + 1 :] for at in letters if is_wordy)]
