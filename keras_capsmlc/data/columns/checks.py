"""Checks the roles against the first records, for what would be left out or misread."""

import re
from collections.abc import Sequence
from itertools import pairwise

from keras_capsmlc.data.columns import usual_names as usual
from keras_capsmlc.data.columns.header import Header
from keras_capsmlc.data.columns.usual_names import LABELS, TEXT, TITLE, is_among, is_unnamed
from keras_capsmlc.data.notices import listed, refuse_or_warn
from keras_capsmlc.data.request import Columns, Request
from keras_capsmlc.errors import InputError

_PROSE_WORDS, _TITLE_WORDS = 6, 2
# Chinese and Japanese have no spaces, and about two characters in a word.
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]{1,2}|(?<!\S)\W?[^\W\d_]\S*")
_MORE = "(?:sub|parent|main|top|second(?:ary)?|other|extra)*"
_LABEL_NAME = re.compile(rf"(?!subject$){_MORE}{usual.LABEL_WORD}\d*")


def check_columns(header: Header, columns: Columns, late: Sequence[str], request: Request) -> None:
    """Looks at the ignored columns, or at those that came `late`. A flag settles its role."""
    options, names = request.options, late or header.names
    settled = header.matching(request.remembered.ignored)
    ignored = [n for n in names if n in columns.ignored and n not in settled and header.values(n)]
    first = next((i for i, name in enumerate(header.names) if not is_unnamed(name)), 0)
    guesses_labels = request.labelled and not (options.label_column or options.indicator_columns)
    # What is left of the first name is an index.
    if nameless := [name for name in ignored if is_unnamed(name) and name in header.names[first:]]:
        refuse_or_warn(
            guesses_labels,
            f"{header.where}: the cells in {listed(nameless)} have no header, and are not read. "
            "Name their columns, or choose with --label_column and --text_columns.",
        )
    ignored = [name for name in ignored if not is_unnamed(name)]
    prose = [name for name in ignored if is_prose(header, name)]
    if prose and not options.text_columns:
        refuse_or_warn(
            is_title_alone(columns.text) and columns.text != request.remembered.text,
            f"{header.where}: the text in {listed(prose)} is not read. Choose with --text_columns, "
            f"as in --text_columns={','.join([*columns.text, *prose[:5]])!r}.",
        )
    missing = [name for name in request.remembered.text if not header.matching([name])]
    is_partial = 0 < len(missing) < len(request.remembered.text) > len(columns.text)
    if is_partial and not options.text_columns:
        raise InputError(
            f"{header.where}: no {listed(missing)}, which the model was trained on. To do without "
            f"it, pass --text_columns={','.join(columns.text)!r}."
        )
    if not guesses_labels:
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
        is_named = is_among(name, LABELS) or _LABEL_NAME.fullmatch(usual.plain_name(name))
        return bool(is_named or name in levels or (are_numbers and usual.suggests_labels(name)))

    if others := [*filter(is_rival, ignored)]:
        flag = "--label_column, which also takes several columns ('a,b') or levels ('a>b')"
        flag = "--indicator_columns, whose marks are 0 and 1" if columns.indicators else flag
        # A column called `labels` states them, unless a later record changes to another key.
        is_stated = is_among(columns.labels[0], LABELS[:1]) and not late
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
            f"{header.where}: the same texts have several rows, with other labels in each. Give a "
            f"text one row, with a|b. If each row is an example, pass --label_column={name!r}."
        )


def is_title_alone(names: Sequence[str]) -> bool:
    """Tells text columns that leave the body of each text to some other column."""
    return all(is_among(name, TITLE) for name in names)


def is_prose(header: Header, name: str) -> bool:
    """Tells a column of running text."""
    is_named = is_among(name, TEXT + TITLE) or usual.suggests_text(name)
    if not is_named and (usual.suggests_labels(name) or is_among(name, LABELS)):
        return False
    # A list of paragraphs is judged by its first.
    cells = (cell[0] if isinstance(cell, list) else cell for cell in header.values(name))
    cells = (cell.get("text") if isinstance(cell, dict) else cell for cell in cells)
    texts = [cell[:1000] for cell in cells if isinstance(cell, str)]
    texts = [text for text in texts if not text.startswith(("{", "['", '["', "[{"))]
    words = sum(len(_WORD.findall(text)) for text in texts)
    is_varied = len(set(texts)) * 2 > len(texts)
    return is_varied and words >= len(texts) * (_TITLE_WORDS if is_named else _PROSE_WORDS)
