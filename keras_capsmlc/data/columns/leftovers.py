"""Warns of ignored columns that look as if they should have been read."""

import re
from collections.abc import Sequence

from keras_capsmlc.data.columns.header import Fields, Header
from keras_capsmlc.data.columns.usual_names import (
    LABEL_WORD,
    LABELS,
    TEXT,
    TITLE,
    is_among,
    is_unnamed,
    level_columns,
    plain_name,
    suggests_labels,
    suggests_text,
)
from keras_capsmlc.data.notices import listed, warn
from keras_capsmlc.data.request import Columns, Request

_PROSE_WORDS, _TITLE_WORDS = 6, 2
_ENOUGH_ROWS = 8
# Chinese and Japanese have no spaces, and about two characters in a word.
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]{1,2}|(?<!\S)\W?[^\W\d_]\S*")
_ANNOTATOR = re.compile("annotator|rater|coder|worker|labell?er", re.IGNORECASE)
_LABEL_NAME = re.compile(rf"(?:sub|parent|main|top|second(?:ary)?|other|extra)*{LABEL_WORD}\d*")


def warn_of_leftovers(
    header: Header, columns: Columns, names: Sequence[str], request: Request
) -> None:
    """Looks at the ignored columns among `names`. A role that a flag has filled is settled."""
    options = request.options
    settled = header.matching(request.remembered.ignored)
    ignored = [n for n in names if n in columns.ignored and n not in settled and header.values(n)]
    first = next((i for i, name in enumerate(header.names) if not is_unnamed(name)), 0)
    # What is left of the first name is an index.
    if nameless := [name for name in ignored if is_unnamed(name) and name in header.names[first:]]:
        warn(
            f"{header.where}: the cells in {listed(nameless)} have no header, and are not read. "
            "To read them, name their columns, and pass those to --label_column or --text_columns."
        )
    ignored = [name for name in ignored if not is_unnamed(name)]
    prose = [name for name in ignored if _is_prose(header, name)]
    if prose and not options.text_columns:
        warn(
            f"{header.where}: the text in {listed(prose)} is not read. To read it, pass "
            f"--text_columns={','.join([*columns.text, *prose[:5]])!r}."
        )
    for name in filter(_ANNOTATOR.search, ignored) if request.labelled else ():
        rows = {(str([*map(row.get, columns.text)]), str(row.get(name))) for row in header.sample}
        if len({text for text, _ in rows}) * 4 <= len(rows) * 3:
            warn(
                f"{header.where}: the same texts occur once for each {name!r}, and each copy is "
                "read as a text. Keep one row for each, with the labels that were agreed on."
            )
    if not request.labelled or options.label_column or options.indicator_columns:
        return
    ignored = [name for name in ignored if name not in prose]
    if columns.indicators:
        if marked := [name for name in ignored if _has_other_marks(header, name)]:
            warn(
                f"{header.where}: not read as labels, since their marks are not 0 and 1: "
                f"{listed(marked)}. Correct them, or name the labels with --indicator_columns."
            )
        return
    levels = level_columns(header.names)
    others = [
        name
        for name in ignored
        if name in levels or _is_label_name(name) or _nests(header.sample, name, columns.labels[0])
    ]
    if others:
        warn(
            f"{header.where}: {listed(others)} may hold labels too, but only "
            f"{listed(columns.labels)} is read. Choose with --label_column, which also takes "
            "several columns ('a,b') or levels ('a>b')."
        )


def _is_label_name(name: str) -> bool:
    plain = plain_name(name)
    return is_among(name, LABELS) or (plain != "subject" and bool(_LABEL_NAME.fullmatch(plain)))


def _is_prose(header: Header, name: str) -> bool:
    is_named = is_among(name, TEXT + TITLE) or suggests_text(name)
    if not is_named and (suggests_labels(name) or is_among(name, LABELS)):
        return False
    # A list of paragraphs is judged by its first.
    cells = (cell[0] if isinstance(cell, list) else cell for cell in header.values(name))
    texts = [cell[:1000] for cell in cells if isinstance(cell, str)]
    texts = [text for text in texts if not text.startswith(("{", "['", '["', "[{"))]
    words = sum(len(_WORD.findall(text)) for text in texts)
    is_varied = len(set(texts)) * 2 > len(texts)
    return is_varied and words >= len(texts) * (_TITLE_WORDS if is_named else _PROSE_WORDS)


def _has_other_marks(header: Header, name: str) -> bool:
    cells = list(map(str, header.values(name)))
    is_constant = len(set(cells)) == 1 and len(cells) == len(header.sample)
    return len(set(cells)) <= 3 and max(map(len, cells)) <= 12 and not is_constant


def _nests(sample: Sequence[Fields], name: str, label_name: str) -> bool:
    """Tells whether a column's values divide the labels further, or gather them in groups."""
    rows = [(row.get(name), row.get(label_name)) for row in sample]
    named = [
        (value, label)
        for value, label in rows
        if isinstance(value, str) and isinstance(label, str) and value[:1].isalpha() and label
    ]
    pairs = set(named)
    fewer, more = sorted(len(set(side)) for side in zip(*pairs, strict=True)) if pairs else (0, 0)
    return len(named) >= max(_ENOUGH_ROWS, 2 * more) and 1 < fewer < more == len(pairs)
