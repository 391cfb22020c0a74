"""Finds the labels among a table's columns: one, several, levels, or one for each label."""

import dataclasses
import re
from collections import Counter
from collections.abc import Sequence

from keras_capsmlc.data import label_studio
from keras_capsmlc.data.columns import Columns
from keras_capsmlc.data.header import SAMPLED_ROWS, Header
from keras_capsmlc.data.marks import as_mark, is_vector
from keras_capsmlc.data.names import (
    LABEL_WORD,
    is_numbered_category,
    level_columns,
    name_words,
    plain_name,
)
from keras_capsmlc.data.options import ReadOptions
from keras_capsmlc.data.usual_names import (
    LABELS,
    PREDICTED,
    is_among,
    is_unnamed,
    own_output,
    suggests_labels,
)

_NUMBERED = re.compile(r"(label|tag|category|topic|genre)s?\d+")
_GUESSES = re.compile(rf"{PREDICTED}|(predicted_)*label_\d+")
_ANY_NUMBERED = re.compile(rf"{LABEL_WORD}\d+")


def given(header: Header, options: ReadOptions) -> Columns:
    """Returns the label columns that the user has named, which may be none."""
    if options.indicator_columns:
        names = header.take_given("indicator_columns", options.indicator_columns)
        return Columns(labels=tuple(names), indicators=True)
    wanted = options.label_column
    if not wanted:
        return Columns()
    mark = "" if header.matching([wanted]) else ">" if ">" in wanted else ","
    parts = [part.strip() for part in wanted.split(mark)] if mark else [wanted]
    return Columns(labels=tuple(header.take_given("label_column", parts)), levels=mark == ">")


def remembered(header: Header, before: Columns) -> Columns:
    """Returns those of a model's label columns that are there, with any new ones like them."""
    present = header.matching(before.labels)
    if before.indicators:
        # A label may share its name with a column of another kind.
        present = [name for name in present if not header.values(name) or holds_marks(header, name)]
    names = header.take_remembered(present)
    if not names:
        return Columns()
    new = [name for name in header.free if name not in header.matching(before.ignored)]
    if before.indicators:
        names += header.take(name for name in new if holds_marks(header, name))
    else:
        names += header.take(name for name in new if name_words(name) in map(name_words, names))
    return Columns(labels=tuple(names), indicators=before.indicators, levels=before.levels)


def usual(header: Header, has_text: bool) -> Columns:
    """Returns the label columns that their names or their cells suggest, which may be none."""
    marked = [name for name in header.free if holds_marks(header, name)]
    levels = _levels(header, [name for name in header.free if name not in marked])
    labels = header.take_usual(LABELS[:1], "label_column", levels)
    if levels and not labels:
        if rivals := [n for n in header.free if is_among(n, LABELS[1:2]) and n not in levels]:
            raise header.ambiguous([" > ".join(levels), *rivals], "label_column")
        return Columns(labels=tuple(header.take(levels)), levels=True)
    several = marked if len(marked) > 1 else []
    labels = labels or header.take_usual(LABELS[1:], "label_column", several)
    if labels and _repeats_indicators(header, labels[0], several):
        labels = []
    unmarked = [name for name in header.free if name not in marked]
    numbered = _NUMBERED if labels else _ANY_NUMBERED
    labels += header.take(name for name in unmarked if numbered.fullmatch(plain_name(name)))
    if not labels and PREDICTED not in header.names:
        likely = [] if several else [name for name in unmarked if suggests_labels(name)]
        # Label Studio names the column as its user named the control.
        if has_text and label_studio.bookkeeping(header.names) and len(header.free) == 1:
            likely = header.free
        labels = header.take(likely if len(likely) == 1 else [])
    if labels:
        return Columns(labels=tuple(labels))
    if PREDICTED in header.names:
        return _like_predictions(header, marked)
    # One 0/1 column is more likely a flag than the labels, if another column could be those.
    is_doubtful = len(header.take(marked)) == 1 and len(header.free) > (not has_text)
    return Columns() if is_doubtful else Columns(labels=tuple(marked), indicators=True)


def completed(header: Header, found: Columns, options: ReadOptions) -> Columns:
    """Adds the labels that run on to the right of the header, and the reviewed predictions."""
    if options.indicator_columns:
        return found
    labels = list(found.labels)
    if labels and not found.indicators and not found.levels:
        labels += _spilled(header, labels)
    if PREDICTED in header.names and not options.label_column:
        labels.append(PREDICTED)
    return dataclasses.replace(found, labels=tuple(labels))


def holds_marks(header: Header, name: str) -> bool:
    """Goes by the majority, so that a stray value is reported and its label is not lost."""
    marks = [as_mark(value) for value in header.values(name)]
    if not marks:
        return len(header.sample) >= SAMPLED_ROWS  # A rare label may first be marked further down.
    return marks.count(None) * 2 < len(marks)


def holds_one_label(name: str) -> bool:
    """Tells a column of a series, in whose cells a comma is part of the label."""
    return is_unnamed(name) or bool(_ANY_NUMBERED.fullmatch(plain_name(name)))


def _like_predictions(header: Header, marked: Sequence[str]) -> Columns:
    """Finds a tagged table's own labels, by their column's name or by their likeness to ours."""
    guesses = [name for name in own_output(header.names) if _GUESSES.fullmatch(name)]
    known = {label for name in guesses for cell in header.values(name) for label in _pieces(cell)}
    if known.intersection(marked):
        used = [name for name in marked if name in known or header.values(name)]
        return Columns(labels=tuple(header.take(used)), indicators=True)
    named = [name for name in header.free if name not in marked and suggests_labels(name)]
    if len(named) == 1:
        return Columns(labels=tuple(header.take(named)))

    def holds_labels(name: str) -> bool:
        found = [not known.isdisjoint(_pieces(cell)) for cell in header.values(name)]
        are_short = all(len(str(cell)) < 500 for cell in header.values(name))
        return are_short and sum(found) * 2 > len(found) and name not in marked

    found = [name for name in header.free if holds_labels(name)]
    # Any column of small numbers overlaps with labels that are numbers.
    if found and all(label.isdecimal() for label in known):
        raise header.ambiguous([*found, PREDICTED], "label_column")
    return Columns(labels=tuple(header.take(found)))


def _pieces(cell: object) -> set[str]:
    """Returns whatever could be a label in a cell, under any separator."""
    pieces = [*str(cell).split("|"), *re.split(r"[|;,\n]| > ", str(cell))]
    return {piece.strip(" []'\"") for piece in pieces} - {""}


def _levels(header: Header, names: Sequence[str]) -> list[str]:
    levels = level_columns(names)
    if not levels or not is_numbered_category(levels[-1]):
        return levels
    # Levels have labels of their own, each below one parent. Columns side by side share theirs.
    pairs = {(str(row.get(levels[0])), str(row.get(levels[1]) or "")) for row in header.sample}
    tops = {top for top, _ in pairs}
    parents = Counter(below for _, below in pairs if below)
    odd = sum(count > 1 or below in tops for below, count in parents.items())
    return levels if odd * 5 <= len(parents) else []


def _repeats_indicators(header: Header, name: str, marked: Sequence[str]) -> bool:
    """Tells a column of vectors that says again what the 0/1 columns beside it say."""
    vectors = [re.findall(r"[^\s,;|\[\]()]+", str(cell)) for cell in header.values(name)]
    return bool(vectors) and all(len(each) == len(marked) and is_vector(each) for each in vectors)


def _spilled(header: Header, labels: Sequence[str]) -> list[str]:
    after = header.names[max(map(header.names.index, labels)) + 1 :]
    after = [name for name in after if name not in own_output(header.names)]
    spilled = [name for name in after if header.values(name)]
    if not spilled or not all(map(is_unnamed, after)):
        return []
    # A label is met again in another column, whereas a note in the margin is not.
    met = Counter(v for name in [*labels, *spilled] for v in set(map(str, header.values(name))))
    return spilled if max(met.values()) > 1 else []
