"""Text formats with no header: plain lines, fastText, LibMultiLabel, Annif and book blurbs."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from keras_capsmlc.data import limits
from keras_capsmlc.data.columns.written_lists import URI
from keras_capsmlc.data.documents import is_document_name, refuse_path
from keras_capsmlc.data.formats.grid import HEADER_SEARCH_ROWS
from keras_capsmlc.data.notices import listed, warn
from keras_capsmlc.data.opening import Lines
from keras_capsmlc.data.record import Row
from keras_capsmlc.data.request import Request
from keras_capsmlc.errors import InputError

BOOK_START = re.compile(r"<book[\s>]")
_ADVICE = "Correct the line, or pass --input_format."
_BOOK_TEXT = ("title", "body")
_QUOTED_CELL = re.compile(r'"(?:[^"]++|"")*+"')
_TOPIC = re.compile(r"<(?:d\d+|topic(?:\s[^<>]*)?)>([^<]*)</")
_CODE = re.compile(r"\w|[A-Z]{2,}|\S*(\d|\w[_.:]+\w)\S*")
_SUBJECT = re.compile(rf"<[A-Za-z][\w+.-]*:[^\s<>]+>|{URI.pattern}")
_START = r'(?<![^\s,;"])__label__'
FASTTEXT_LABEL = re.compile(_START + r"((?:(?![,;]__label__)\S)+)[,;]?\s*+(?:,\s++)?")
# In a CSV file, the label ends with its cell.
_LABEL_IN_CELL = re.compile(_START + r'([^\s,;"]+)"?\s*+[,;]*\s*+')
_GLUED = re.compile(r"[^,;]+[,;](?!__label__)([^,;]+).*")


def read_plain(lines: Lines, name: str, request: Request) -> Iterator[Row]:
    """Yields a row for every line, blank ones included, so that output lines up with input."""
    if request.labelled:
        raise InputError(f"{name}: plain lines hold no labels. Check --input_format.")
    for number, line in lines:
        if is_document_name(text := line.strip()) and not request.options.literal_texts:
            refuse_path(text, f"{name}, line {number}: ")
        yield Row(f"{name}, line {number}", text)


def read_fasttext(lines: Lines, name: str, request: Request) -> Iterator[Row]:
    """Yields the rows of lines such as `__label__a __label__b the text`."""
    head = list(islice(lines, HEADER_SEARCH_ROWS))
    is_csv = _is_csv([unquote(line.strip()) for _, line in head])
    pattern = _LABEL_IN_CELL if is_csv else FASTTEXT_LABEL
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
    labels = [found[-1] for line in lines if (found := FASTTEXT_LABEL.findall(line))]
    names = {re.split("[,;]", label)[0] for line in lines for label in FASTTEXT_LABEL.findall(line)}
    glued = [_GLUED.fullmatch(label) for label in labels]
    # What follows the comma may instead be another label.
    return bool(glued) and all(glued) and not all(match and match[1] in names for match in glued)


def is_annif_tsv(lines: Sequence[str], or_bare: bool) -> bool:
    """Tells whether a file's first lines hold a text, a tab, and URIs in angle brackets.

    `or_bare` allows URIs with no brackets. Plain lines may well end in a link.
    """
    subjects = [unquote(line.partition("\t")[2].strip()).split() for line in lines]
    is_uri = [all(map(_SUBJECT.fullmatch, words)) for words in subjects if words]
    is_angled = any(words[0].startswith("<") for words in subjects if words)
    may_be = is_angled or (or_bare and len(lines[0].partition("\t")[0].split()) > 3)
    return may_be and sum(is_uri) * 2 > len(is_uri) and (not subjects[0] or is_uri[0])


def read_annif_tsv(lines: Lines, name: str, request: Request) -> Iterator[Row]:
    """Yields the rows of lines such as `the text<TAB><uri> <uri>`."""
    has_warned = not request.labelled
    for number, line in lines:
        where = f"{name}, line {number}"
        if "\t" not in line and not has_warned:
            has_warned = True
            warn(f"{where}: a line with no tab is read as a text with no labels, here and below.")
        # Annif splits at the first tab. Here the text may hold tabs too.
        cells = [unquote(cell.strip()) for cell in line.rstrip().split("\t")]
        words: list[str] = []
        while cells[1:] and all(map(_SUBJECT.fullmatch, cells[-1].split())):
            words[:0] = cells.pop().split()
        if cells[1:] and not words:
            raise InputError(f"{where}: expected a text, a tab and <URIs>. {_ADVICE}")
        yield Row(where, unquote("\t".join(cells)), [word.strip("<>") for word in words])


def is_libmultilabel(lines: Sequence[str], suffix: str, labelled: bool) -> bool:
    """Tells whether a file's first lines hold labels and a text, perhaps after an id."""
    rows = [line.rstrip("\n").split("\t") for line in lines]
    while all(len(row) > 2 and not row[-1].strip() for row in rows):
        rows = [row[:-1] for row in rows]
    width = len(rows[0])
    fitting = [row for row in rows if len(row) == width]
    if width not in (2, 3) or len(fitting) * 2 <= len(rows):
        return False
    if not labelled and (len(fitting) < len(rows) or len(rows) + width < 4 or _is_prose(rows)):
        return False
    # With no header, only the look of the cells tells the columns apart: labels are shorter
    # than texts and hold no other separator, and a first line of short cells may be a header.
    labels, texts = (" ".join(row[column] for row in fitting) for column in (-2, -1))
    may_be_header = len(rows[0][-1].split()) < (3 if suffix == "tsv" else 2)
    return len(texts) > len(labels) and not re.search(r"[|;]|, | > ", labels) and not may_be_header


def _is_prose(rows: Sequence[list[str]]) -> bool:
    """A text to be labelled may hold a tab, so what precedes it is cut only if it is codes."""
    words = [word for row in rows for word in unquote(row[-2].strip()).split()]
    if len(rows[0]) == 2:
        return not all(map(_CODE.fullmatch, words))
    has_ids = all(re.fullmatch(r"\S*\d\S*|[^\sA-Z]*", row[0].strip()) for row in rows)
    is_titled = any(re.match(r"[A-Z][a-z]* [a-z]", row[1]) for row in rows)
    return not has_ids or is_titled or not any(re.search(r"\d", row[0]) for row in rows)


def read_libmultilabel(lines: Lines, name: str, request: Request) -> Iterator[Row]:
    """Yields the rows of lines of id, labels and text between tabs. The id may be left out."""
    head = list(islice(lines, HEADER_SEARCH_ROWS))
    first = head[0][1] if head else ""
    width = 3 if first.rstrip().count("\t") > 1 or first.count("\t") == 2 else 2
    sample = [cell.strip() for _, line in head for cell in line.split("\t")[width - 2 : width - 1]]
    # PECOS and others put commas between the labels, where LibMultiLabel puts spaces.
    has_spaces = any(cell.split()[1:] for cell in sample)
    for number, line in chain(head, lines):
        where = f"{name}, line {number}"
        cells = [unquote(cell.strip()) for cell in line.split("\t", width - 1)]
        if len(cells) < width:
            layout = "id, labels and text" if width == 3 else "labels and text"
            raise InputError(f"{where}: expected {layout} with tabs between them. {_ADVICE}")
        is_spaced = (has_spaces or cells[-2].split()[1:]) and not request.options.label_separator
        labels = cells[-2].split() if is_spaced and cells[-2][:1] not in "[<" else cells[-2]
        yield Row(where, cells[-1], labels, (cells[0] or None) if width == 3 else None)


def unquote(cell: str) -> str:
    """Undoes the quoting that pandas and spreadsheets add. Other quotation marks are text."""
    return cell[1:-1].replace('""', '"').strip() if _QUOTED_CELL.fullmatch(cell) else cell


def read_blurbs(lines: Lines, name: str, request: Request) -> Iterator[Row]:
    """Yields the `<book>` records of BlurbGenreCollection and GermEval 2019.

    The files have no root element and hold bare `&`, so an XML parser refuses them. A book's
    text is its title and its body, or those of the two that `text_columns` names.
    """
    tags = [tag.lower() for tag in request.options.text_columns or _BOOK_TEXT]
    if not {*tags} <= {*_BOOK_TEXT}:
        warn(f"{name}: a <book> has only 'title' and 'body', and not all of {listed(tags)}.")
        tags = [tag for tag in tags if tag in _BOOK_TEXT] or [*_BOOK_TEXT]
    parts: list[str] = []
    where, size = name, 0
    for number, line in lines:
        for piece in re.split(r"(?<=</book>)", line):
            if not (parts or piece.strip()):
                continue
            if not parts:
                where, size = f"{name}, line {number}", 0
            if bool(parts) == bool(BOOK_START.search(piece)):
                outside = InputError(f"{where}: text outside any <book>.")
                raise _unclosed(where) if parts else outside
            parts.append(piece)
            limits.RECORD.check(size := size + len(piece), where)
            if piece.endswith("</book>"):
                book, parts = "".join(parts), []
                text = "\n".join(_element(book, tag, where) for tag in tags).strip()
                yield Row(where, text, _TOPIC.findall(book), _element(book, "isbn", where) or None)
    if parts:
        raise _unclosed(where)


def _element(book: str, tag: str, where: str) -> str:
    if (rest := book.partition(f"<{tag}>")[2]) and f"</{tag}>" not in rest:
        raise _unclosed(where, tag)
    return rest.partition(f"</{tag}>")[0].strip()


def _unclosed(where: str, tag: str = "book") -> InputError:
    return InputError(f"{where}: this <{tag}> has no </{tag}>. The file may be cut short.")
