"""Gives each column its role: by the user's flags, a model's memory, or the usual names."""

import dataclasses
import re
from collections import Counter
from collections.abc import Sequence

from keras_capsmlc.data.columns import usual_names as usual
from keras_capsmlc.data.columns.header import Header
from keras_capsmlc.data.columns.own_columns import PREDICTED, own_output
from keras_capsmlc.data.columns.splits import take_splits
from keras_capsmlc.data.columns.usual_names import LABELS, TEXT, TITLE, is_unnamed, plain_name
from keras_capsmlc.data.documents import is_document_name, names_documents
from keras_capsmlc.data.record import Repeated
from keras_capsmlc.data.request import Columns, ReadOptions, Request

_NUMBERED = re.compile(r"(label|tag|category|topic|genre)s?\d+")
_GUESSES = re.compile(rf"{PREDICTED}|(predicted_)*label_\d+")


def find_columns(header: Header, request: Request) -> Columns:
    """Returns the roles of a header's columns.

    Raises:
        InputError: The text or the labels have no column, or a role could have several.
    """
    options, remembered = request.options, request.remembered
    text = header.take_given("text_columns", options.text_columns or ())
    ids = header.take_given("id_column", [options.id_column] if options.id_column else [])
    labels = _given_labels(header, options) if request.labelled else Columns()
    splits = take_splits(header, request) if request.labelled else []
    known = [] if text else header.take_remembered(remembered.text)
    ids = ids or header.take_remembered([remembered.id] if remembered.id else [])
    if request.labelled and not labels.labels:
        labels = _remembered_labels(header, remembered)
    ids = ids or header.take_usual(usual.ID, "id_column")
    header.take(usual.bookkeeping(header.names))
    if not text:
        is_whole = 0 < len(known) == len(remembered.text)
        text = known if is_whole else _usual_text(header, known, request)
    if request.labelled and not labels.labels:
        labels = _usual_labels(header, has_text=bool(text))
    text = text or _last_column(header, request)
    if request.labelled:
        labels = _completed_labels(header, labels, options)
        if not labels.labels:
            advice = "Name it with --label_column, or name 0/1 columns with --indicator_columns."
            raise header.error("no label column", advice)
    singles = [*(() if options.text_columns else text), *ids]
    for name in [*singles, *(labels.labels if labels.indicators or labels.levels else ())]:
        if isinstance(header.sample[0].get(name), Repeated):
            raise header.error(f"two columns are called {name!r}", "Rename one of them.")
    used = {*text, *labels.labels, *ids, *splits, *own_output(header.names)}
    others = (name for name in header.names if name not in used)
    ignored = tuple(name for name in others if not is_unnamed(name) or header.values(name))
    labels = dataclasses.replace(labels, ignored=ignored, splits=tuple(splits))
    return dataclasses.replace(labels, text=tuple(text), id=next(iter(ids), None))


def _usual_text(header: Header, known: list[str], request: Request) -> list[str]:
    # In a table of indicators, `question` or `review` may be a label's name.
    marked = (name for name in header.free if request.labelled and header.marks(name))
    words = {name for name in marked if "1" in map(str, header.values(name))}
    text = header.take_usual(TEXT, "text_columns", words)
    if not text:
        likely = [name for name in header.free if usual.suggests_text(name) and name not in words]
        text = header.take(likely if len(likely) == 1 else [])
    if not text and not request.options.literal_texts:
        paths = [n for n in header.free if names_documents(header.values(n), request.folder)]
        text = header.take([name for name in paths if not is_document_name(name)][:1])
    if not known and (not text or plain_name(text[0]) not in TEXT[0]):
        text = header.take_usual(TITLE, "text_columns", words) + text
    return sorted(known + text, key=lambda name: plain_name(name) not in TITLE[0])


def _last_column(header: Header, request: Request) -> list[str]:
    if not request.labelled or len(header.free) > 1:
        header.take([name for name in header.free if usual.header_score([name], request)])
    # With no name recognised, the supposed header may be the first record.
    if len(header.free) != 1 or len(header.names) == 1:
        advice = "Name it with --text_columns. If that is no header, pass --columns=labels,text."
        raise header.error("no text column", advice)
    return header.take(header.free)


def _given_labels(header: Header, options: ReadOptions) -> Columns:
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


def _remembered_labels(header: Header, before: Columns) -> Columns:
    """Returns those of a model's label columns that are there, with any new ones like them."""
    present = header.matching(before.labels)
    if before.indicators:
        # A label may share its name with a column of another kind.
        present = [name for name in present if not header.values(name) or header.marks(name)]
    names = header.take_remembered(present)
    if not names:
        return Columns()
    new = [name for name in header.free if name not in header.matching(before.ignored)]
    if before.indicators:
        names += header.take(name for name in new if header.marks(name))
    else:
        stems = [*map(usual.name_words, names)]
        names += header.take(name for name in new if usual.name_words(name) in stems)
    return Columns(labels=tuple(names), indicators=before.indicators, levels=before.levels)


def _usual_labels(header: Header, has_text: bool) -> Columns:
    """Returns the label columns that their names or their cells suggest, which may be none."""
    marked = [name for name in header.free if header.marks(name)]
    levels = _levels(header, [name for name in header.free if name not in marked])
    labels = header.take_usual(LABELS[:1], "label_column", levels)
    if levels and not labels:
        if rivals := [n for n in header.free if usual.is_among(n, LABELS[1:2]) and n not in levels]:
            raise header.ambiguous([" > ".join(levels), *rivals], "label_column")
        return Columns(labels=tuple(header.take(levels)), levels=True)
    several = marked if len(marked) > 1 else []
    labels = labels or header.take_usual(LABELS[1:], "label_column", several)
    unmarked = [name for name in header.free if name not in marked]
    numbered = _NUMBERED if labels else usual.NUMBERED_LABEL
    labels += header.take(name for name in unmarked if numbered.fullmatch(plain_name(name)))
    if not labels and (not several or PREDICTED in header.names):
        likely = [name for name in unmarked if usual.suggests_labels(name)]
        # An object under a name that only hints at labels may hold anything.
        likely = [n for n in likely if not any(isinstance(v, dict) for v in header.values(n))]
        # Label Studio names the column as its user named the control.
        if has_text and usual.bookkeeping(header.names) and len(header.free) == 1:
            likely = header.free
        labels = header.take(likely if len(likely) == 1 else [])
    if labels:
        return Columns(labels=tuple(labels))
    if PREDICTED in header.names:
        return _like_predictions(header, marked)
    # One 0/1 column is more likely a flag than the labels, if another column could be those.
    is_doubtful = len(header.take(marked)) == 1 and len(header.free) > (not has_text)
    return Columns() if is_doubtful else Columns(labels=tuple(marked), indicators=True)


def _completed_labels(header: Header, found: Columns, options: ReadOptions) -> Columns:
    """Adds the labels that run on to the right of the header, and the reviewed predictions."""
    if options.indicator_columns:
        return found
    labels = list(found.labels)
    if labels and not found.indicators and not found.levels:
        labels += _spilled(header, labels)
    if PREDICTED in header.names and not options.label_column:
        labels.append(PREDICTED)
    return dataclasses.replace(found, labels=tuple(labels))


def _like_predictions(header: Header, marked: Sequence[str]) -> Columns:
    """Finds a tagged table's own labels, by their likeness to ours."""
    guesses = [name for name in own_output(header.names) if _GUESSES.fullmatch(name)]
    known = {label for name in guesses for cell in header.values(name) for label in _pieces(cell)}
    if known.intersection(marked):
        used = [name for name in marked if name in known or header.values(name)]
        return Columns(labels=tuple(header.take(used)), indicators=True)
    found = []
    for name in (name for name in header.free if name not in marked):
        cells = header.values(name)
        alike = [len(str(cell)) < 500 and bool(known & _pieces(cell)) for cell in cells]
        found += [name] if sum(alike) * 2 > len(alike) else []
    # Any column of small numbers overlaps with labels that are numbers.
    if found and all(label.isdecimal() for label in known):
        raise header.ambiguous([*found, PREDICTED], "label_column")
    return Columns(labels=tuple(header.take(found)))


def _pieces(cell: object) -> set[str]:
    """Returns whatever could be a label in a cell, under any separator."""
    pieces = [*str(cell).split("|"), *re.split(r"[|;,\n]| > ", str(cell))]
    return {piece.strip(" []'\"") for piece in pieces} - {""}


def _levels(header: Header, names: Sequence[str]) -> list[str]:
    levels = usual.level_columns(names)
    if not levels or not usual.NUMBERED_CATEGORY.fullmatch(plain_name(levels[-1])):
        return levels
    # Levels have labels of their own, each below one parent. Columns side by side share theirs.
    pairs = {(str(row.get(levels[0])), str(row.get(levels[1]) or "")) for row in header.sample}
    tops = {top for top, _ in pairs}
    parents = Counter(below for _, below in pairs if below)
    odd = sum(count > 1 or below in tops for below, count in parents.items())
    return levels if odd * 5 <= len(parents) else []


def _spilled(header: Header, labels: Sequence[str]) -> list[str]:
    after = header.names[max(map(header.names.index, labels)) + 1 :]
    after = [name for name in after if name not in own_output(header.names)]
    spilled = [name for name in after if header.values(name)]
    if not spilled or not all(map(is_unnamed, after)):
        return []
    # A label is met again in another column, whereas a note in the margin is not.
    met = Counter(v for name in [*labels, *spilled] for v in set(map(str, header.values(name))))
    return spilled if max(met.values()) > 1 else []
