"""fastText's lines, also as spreadsheets and scripts have rewritten them."""

import re
from collections.abc import Iterator
from itertools import chain, islice

from keras_capsmlc.data.formats.grid import HEADER_SEARCH_ROWS
from keras_capsmlc.data.formats.line_formats import unquote
from keras_capsmlc.data.notices import warn
from keras_capsmlc.data.opening import Lines
from keras_capsmlc.data.record import Row
from keras_capsmlc.data.request import Request

_START = r'(?<![^\s,;"])__label__'
LABEL = re.compile(_START + r"((?:(?![,;]__label__)\S)+)[,;]?\s*+(?:,\s++)?")
# In a CSV file, the label ends with its cell.
_LABEL_IN_CELL = re.compile(_START + r'([^\s,;"]+)"?\s*+[,;]*\s*+')
_GLUED = re.compile(r"[^,;]+[,;](?!__label__)([^,;]+).*")


def read_fasttext(lines: Lines, name: str, request: Request) -> Iterator[Row]:
    """Yields the rows of lines such as `__label__a __label__b the text`."""
    lines = (each for each in lines if each[1].strip())
    head = list(islice(lines, HEADER_SEARCH_ROWS))
    is_csv = _is_csv([unquote(line.strip()) for _, line in head])
    pattern = _LABEL_IN_CELL if is_csv else LABEL
    has_warned = False
    for number, line in chain(head, lines):
        where, line = f"{name}, line {number}", unquote(line.strip())
        labels = [label.rstrip(",;") for label in pattern.findall(line)]
        text = line.replace('"__label__', "__label__") if is_csv else line
        text = pattern.sub("", text).strip()
        if is_csv or re.search("[,;]$", line.partition("__label__")[0]):
            text = unquote(text.rstrip(",;"))
        if not has_warned and (glued := next(filter(_GLUED.fullmatch, labels), None)):
            has_warned = True
            warn(
                f"{where}: {glued[:60]!r} is read as one label. If it is not, put a space after "
                "each label, and __label__ before it."
            )
        yield Row(where, text, labels)


def _is_csv(lines: list[str]) -> bool:
    """Tells whether every line's last label runs into the text, as in `__label__a,The text`."""
    labels = [found[-1] for line in lines if (found := LABEL.findall(line))]
    names = {re.split("[,;]", label)[0] for line in lines for label in LABEL.findall(line)}
    glued = [_GLUED.fullmatch(label) for label in labels]
    # What follows the comma may instead be another label.
    return bool(glued) and all(glued) and not all(match and match[1] in names for match in glued)
