"""Gives each column its role, by flags, a model's memory or the usual names, and checks those."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from keras_capsmlc.data.columns import usual_names as usual
from keras_capsmlc.data.columns.cells import as_mark
from keras_capsmlc.data.columns.header import Header, at_path, filled
from keras_capsmlc.data.columns.own_columns import PREDICTED, own_output
from keras_capsmlc.data.columns.usual_names import LABELS, TEXT, TITLE, is_unnamed, plain_name
from keras_capsmlc.data.documents import is_document_name, names_documents
from keras_capsmlc.data.notices import listed, refuse_or_warn
from keras_capsmlc.data.read_options import NONE, Columns, ReadContext, ReadOptions
from keras_capsmlc.data.record import Fields, Repeated
from keras_capsmlc.errors import InputError

_NUMBERED = re.compile(r"(label|tag|category|topic|genre)s?\d+")
_GUESSES = re.compile(rf"{PREDICTED}|(predicted_)*label_\d+")

_SPLIT_COLUMN = re.compile(r"(?i)(^|\.)split$|\bml_use$")  # The last is Vertex AI's.
_SPLIT = re.compile(
    "(?:is|in|for)?(?:(?P<train>train)|(?P<validation>val(?:id(?:at(?:e|ion))?)?|dev(?:elopment)?"
    "|eval)|(?P<test>test|h[eo]ldout))(?:ing)?(?:set|split|data)?"
)

_MORE = "(?:sub|parent|main|top|second(?:ary)?|other|extra)*"
_LABEL_NAME = re.compile(rf"(?!subject$){_MORE}{usual.LABEL_WORD}\d*")


def find_columns(header: Header, context: ReadContext) -> Columns:
    """Returns the roles of a header's columns.

    Raises:
        InputError: The text or the labels have no column, or a role could have several.
    """
    options, remembered = context.options, context.remembered
    text = header.take_given("text_columns", options.text_columns or ())
    ids = header.take_given("id_column", [options.id_column] if options.id_column else [])
    labels = _given_labels(header, options) if context.labelled else Columns()
    splits = _take_splits(header, context) if context.labelled else []
    known = [] if text else header.take_remembered(remembered.text)
    ids = ids or header.take_remembered([remembered.id] if remembered.id else [])
    if context.labelled and not labels.labels:
        labels = _remembered_labels(header, remembered)
    ids = ids or header.take_usual(usual.ID, "id_column")
    header.take(usual.bookkeeping(header.names))
    if not text:
        is_whole = 0 < len(known) == len(remembered.text)
        text = known if is_whole else _usual_text(header, known, context)
    if context.labelled and not labels.labels:
        labels = _usual_labels(header, has_text=bool(text))
    text = text or _last_column(header, context)
    names = list(labels.labels)
    if names and not (labels.indicators or labels.levels):
        names += _spilled(header, names)
    if context.guesses_labels and PREDICTED in header.names:
        names.append(PREDICTED)
    if context.labelled and not names:
        advice = "Name it with --label_column, or name 0/1 columns with --indicator_columns."
        raise header.error("no label column", advice)
    singles = [*(() if options.text_columns else text), *ids]
    for name in [*singles, *(names if labels.indicators or labels.levels else ())]:
        if isinstance(header.sample[0].get(name), Repeated):
            raise header.error(f"two columns are called {name!r}", "Rename one of them.")
    used = {*text, *names, *ids, *splits, *own_output(header.names)}
    others = (name for name in header.names if name not in used)
    ignored = [name for name in others if not is_unnamed(name) or header.values(name)]
    identifier = next(iter(ids), None)
    return labels._replace(text=text, labels=names, id=identifier, ignored=ignored, splits=splits)


def _usual_text(header: Header, known: list[str], context: ReadContext) -> list[str]:
    # In a table of indicators, `question` or `review` may be a label's name.
    marked = (name for name in header.free if context.labelled and header.marks(name))
    words = {name for name in marked if "1" in map(str, header.values(name))}
    text = header.take_usual(TEXT, "text_columns", words)
    if not text:
        likely = [name for name in header.free if usual.suggests_text(name) and name not in words]
        text = header.take(likely if len(likely) == 1 else [])
    if not text and not context.options.literal_texts:
        paths = [n for n in header.free if names_documents(header.values(n), context.folder)]
        text = header.take([name for name in paths if not is_document_name(name)][:1])
    if not known and (not text or plain_name(text[0]) not in TEXT[0]):
        text = header.take_usual(TITLE, "text_columns", words) + text
    return sorted(known + text, key=lambda name: plain_name(name) not in TITLE[0])


def _last_column(header: Header, context: ReadContext) -> list[str]:
    if not context.labelled or len(header.free) > 1:
        header.take([name for name in header.free if usual.header_score([name], context)])
    # With no name recognised, the supposed header may be the first record.
    if len(header.free) != 1 or len(header.names) == 1:
        advice = "Name it with --text_columns. If that is no header, pass --columns=labels,text."
        raise header.error("no text column", advice)
    return header.take(header.free)


def _given_labels(header: Header, options: ReadOptions) -> Columns:
    """Returns the label columns that the user has named, which may be none."""
    if options.indicator_columns:
        names = header.take_given("indicator_columns", options.indicator_columns)
        return Columns(labels=names, indicators=True)
    if not (wanted := options.label_column):
        return Columns()
    mark = "" if header.matching([wanted]) else ">" if ">" in wanted else ","
    parts = [part.strip() for part in wanted.split(mark)] if mark else [wanted]
    return Columns(labels=header.take_given("label_column", parts), levels=mark == ">")


def _remembered_labels(header: Header, before: Columns) -> Columns:
    """Returns those of a model's label columns that are there, with any new ones like them."""
    present = header.matching(before.labels)
    if before.indicators:
        # A label may share its name with a column of another kind.
        present = [name for name in present if not header.values(name) or header.marks(name)]
    if not (names := header.take_remembered(present)):
        return Columns()
    new = [name for name in header.free if name not in header.matching(before.ignored)]
    if before.indicators:
        names += header.take(name for name in new if header.marks(name))
    else:
        stems = [*map(usual.name_words, names)]
        names += header.take(name for name in new if usual.name_words(name) in stems)
    return Columns(labels=names, indicators=before.indicators, levels=before.levels)


def _usual_labels(header: Header, has_text: bool) -> Columns:
    """Returns the label columns that their names or their cells suggest, which may be none."""
    marked = [name for name in header.free if header.marks(name)]
    levels = _levels(header, [name for name in header.free if name not in marked])
    labels = header.take_usual(LABELS[:1], "label_column", levels)
    if levels and not labels:
        if rivals := [n for n in header.free if usual.is_among(n, LABELS[1:2]) and n not in levels]:
            raise header.ambiguous([" > ".join(levels), *rivals], "label_column")
        return Columns(labels=header.take(levels), levels=True)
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
        return Columns(labels=labels)
    if PREDICTED in header.names:
        return _like_predictions(header, marked)
    # One 0/1 column is more likely a flag than the labels, if another column could be those.
    is_doubtful = len(header.take(marked)) == 1 and len(header.free) > (not has_text)
    return Columns() if is_doubtful else Columns(labels=marked, indicators=True)


def _like_predictions(header: Header, marked: Sequence[str]) -> Columns:
    """Finds a tagged table's own labels, by their likeness to ours."""
    guesses = [name for name in own_output(header.names) if _GUESSES.fullmatch(name)]
    known = {label for name in guesses for cell in header.values(name) for label in _pieces(cell)}
    if known.intersection(marked):
        used = [name for name in marked if name in known or header.values(name)]
        return Columns(labels=header.take(used), indicators=True)
    found = []
    for name in (name for name in header.free if name not in marked):
        cells = header.values(name)
        alike = [len(str(cell)) < 500 and bool(known & _pieces(cell)) for cell in cells]
        found += [name] if sum(alike) * 2 > len(alike) else []
    # Any column of small numbers overlaps with labels that are numbers.
    if found and all(label.isdecimal() for label in known):
        raise header.ambiguous([*found, PREDICTED], "label_column")
    return Columns(labels=header.take(found))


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


def _take_splits(header: Header, context: ReadContext) -> list[str]:
    """Takes a column called `split`, and asks about any other that may be one."""
    if given := context.options.split_columns:
        return [] if given == (NONE,) else header.take_given("split_columns", given)
    names, before = [*header.free, *header.nested], context.remembered
    sure = [name for name in names if _SPLIT_COLUMN.search(name.strip())]
    if known := header.take_remembered(before.splits) or header.take(sure):
        return known
    settled = header.matching([*before.labels, *before.ignored])
    if found := [name for name in names if name not in settled and _may_split(header, name)]:
        advice = f"If so, pass --split_columns={','.join(found)!r}, or else --split_columns=none."
        raise header.error(f"{listed(found)} may say which rows are not for training", advice)
    return []


def _may_split(header: Header, name: str) -> bool:
    found = [*map(_split_named, filled(at_path(row, name) for row in header.sample))]
    if {"train", "test"} & {*found} and found.count(None) * 2 < len(found):
        return plain_name(name) not in usual.USUAL
    return bool(_split_named(name)) and header.marks(name)


def _split_named(cell: object) -> str | None:
    match = isinstance(cell, str) and len(cell) < 30 and _SPLIT.fullmatch(plain_name(cell))
    return match.lastgroup if match else None


def split_of(where: str, fields: Fields, names: Sequence[str]) -> str:
    """Returns a row's split, which a cell names, or the name of a 0/1 column that marks it."""
    marks = {name: as_mark(at_path(fields, name)) for name in names}
    cells = {name: at_path(fields, name) for name in names if marks[name] is not False}
    found = {_split_named(name if marks[name] else cell) for name, cell in cells.items()}
    if None in found or len(found) > 1:
        raise InputError(
            f"{where}: expected one of train, validation and test, found {cells!r:.80}. Correct "
            f"it or, to read every row, pass --split_columns={NONE}."
        )
    return next(iter(found), None) or ("test" if "train" in map(_split_named, names) else "train")


def check_columns(
    header: Header, columns: Columns, late: Sequence[str], context: ReadContext
) -> None:
    """Looks at the ignored columns, or at those that came `late`. A flag settles its role."""
    options, names = context.options, late or header.names
    settled = header.matching(context.remembered.ignored)
    ignored = [n for n in names if n in columns.ignored and n not in settled and header.values(n)]
    first = next((i for i, name in enumerate(header.names) if not is_unnamed(name)), 0)
    # What is left of the first name is an index.
    if nameless := [name for name in ignored if is_unnamed(name) and name in header.names[first:]]:
        refuse_or_warn(
            context.guesses_labels,
            f"{header.where}: the cells in {listed(nameless)} have no header, and are not read. "
            "Name their columns, or choose with --label_column and --text_columns.",
        )
    ignored = [name for name in ignored if not is_unnamed(name)]
    prose = [name for name in ignored if header.is_prose(name)]
    if prose and not options.text_columns:
        refuse_or_warn(
            usual.is_title_alone(columns.text) and [*columns.text] != [*context.remembered.text],
            f"{header.where}: the text in {listed(prose)} is not read. Choose with --text_columns, "
            f"as in --text_columns={','.join([*columns.text, *prose[:5]])!r}.",
        )
    missing = [name for name in context.remembered.text if not header.matching([name])]
    is_partial = 0 < len(missing) < len(context.remembered.text) > len(columns.text)
    if is_partial and not options.text_columns:
        raise InputError(
            f"{header.where}: no {listed(missing)}, which the model was trained on. To do without "
            f"it, pass --text_columns={','.join(columns.text)!r}."
        )
    if not context.guesses_labels:
        return
    ignored = [name for name in ignored if name not in prose and not usual.is_annotator(name)]
    if not any(map(usual.is_annotator, columns.ignored)):
        _refuse_a_row_for_each_label(header, columns)
    levels, cells = usual.level_columns(header.names), header.values(columns.labels[0])
    are_numbers = all(str(cell).isdecimal() for cell in cells)  # Their names may lie beside them.

    def is_rival(name: str) -> bool:
        if columns.indicators:
            marks = list(map(str, header.values(name)))
            is_constant = len(set(marks)) == 1 and len(marks) == len(header.sample)
            return len(set(marks)) <= 3 and max(map(len, marks)) <= 12 and not is_constant
        is_named = usual.is_among(name, LABELS) or _LABEL_NAME.fullmatch(usual.plain_name(name))
        return bool(is_named or name in levels or (are_numbers and usual.suggests_labels(name)))

    if others := [*filter(is_rival, ignored)]:
        flag = "--label_column, which also takes several columns ('a,b') or levels ('a>b')"
        flag = "--indicator_columns, whose marks are 0 and 1" if columns.indicators else flag
        # A column called `labels` states them, unless a later record changes to another key.
        is_stated = usual.is_among(columns.labels[0], LABELS[:1]) and not late
        cause = f"{listed(others)} may hold labels too, but is not read"
        refuse_or_warn(not is_stated, f"{header.where}: {cause}. Pass {flag}.")


def _refuse_a_row_for_each_label(header: Header, columns: Columns) -> None:
    """Each copy of the text would teach that it lacks the labels of the others."""
    name = columns.labels[0]
    rows = [([*map(x.get, [*columns.text, columns.id or ""])], x.get(name)) for x in header.sample]
    again = [a for a, b in pairwise(rows) if a[0] == b[0] and a[1] != b[1] and len(str(a[0])) > 30]
    is_rule = len(again) * 10 > len(rows) and (len(again) > 2 or columns.id)
    if is_rule and not columns.indicators:
        raise InputError(
            f"{header.where}: the same texts have several rows, with other labels in each. List "
            f"a text's labels in one row, as a|b, or pass --label_column={name!r} to keep the rows."
        )
