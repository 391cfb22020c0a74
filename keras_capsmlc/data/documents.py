"""Documents as they lie: PDF, Word, HTML and plain text, each of which is one text."""

import io
import os
import re
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import turbohtml

from keras_capsmlc.data import input_file, limits
from keras_capsmlc.data.columns.header import Header
from keras_capsmlc.data.formats.pdf import UNREAD_PAGE, pdf_pages
from keras_capsmlc.data.input_file import InputFile, PathLike, files_under, format_suffix, reading
from keras_capsmlc.data.notices import listed, warn
from keras_capsmlc.data.read_options import Columns, ReadContext, Reading
from keras_capsmlc.data.record import Fields, Record, Row
from keras_capsmlc.errors import InputError
from keras_capsmlc.support.printable import printable

_UNREAD = "their documents cannot be read"
_PLAIN = ("txt", "text", "md", "rst", "eml")
# These count as documents, so that each is named as one that is not read.
_OTHERS = ("doc", "odt", "rtf", "epub", "ppt", "pptx", "odp")
_NOT_BODY = re.compile(r"word/(header|footer|comments)")
_PROMPT = re.compile(rb'<w:showingPlcHdr(?: w:val="(?:1|true)")?/>.*?</w:sdtContent>', re.DOTALL)
_RUBY = re.compile(rb"<w:ruby>.*?<w:rubyBase>(.*?)</w:rubyBase>\s*</w:ruby>", re.DOTALL)
_UNSEEN = (
    "nav:not(:has(main, article)), noscript, select, iframe, rt, rp, svg title, "
    "body [hidden]:not([hidden=until-found]), "
    "body :is([style*='display:none' i], [style*='display: none' i])"
)


def read_document(path: PathLike, encoding: str | None = None) -> str:
    """Reads a PDF, a Word document, a web page or a plain text file.

    A form feed parts a PDF's pages. One that cannot be read holds `UNREAD_PAGE`, with a warning.

    Args:
        path: The file, whose suffix tells its kind.
        encoding: That of a plain text, by default UTF-8, or of a web page that states none.

    Returns:
        Its text.

    Raises:
        InputError: It is missing, broken, encrypted, past a limit, or a scan with no text.
    """
    source, suffix, text = InputFile(path), Path(path).suffix.lower()[1:], io.StringIO()
    if suffix in _OTHERS:
        raise InputError(f"{source.name}: .{suffix} is not read. Save it as .docx or PDF.")
    with reading(source.name):
        if suffix in _READERS:
            limits.DOCUMENT.check(source.path.stat().st_size, source.name)
            parts = _READERS[suffix](source.path.read_bytes(), source.name, encoding)
        else:
            parts = (line for _, line in source.lines(encoding))
        for part in parts:
            text.write(part)
            limits.RECORD.check(text.tell(), source.name)
    pages = [page.strip() for page in text.getvalue().removesuffix("\f").split("\f")]
    if suffix in _READERS and {"", UNREAD_PAGE}.issuperset(pages):
        raise InputError(f"{source.name}: holds no text. If it is a scan, run OCR on it first.")
    if unread := [str(number) for number, page in enumerate(pages, 1) if UNREAD_PAGE in page]:
        warn(
            f"{source.name}: needs review, since {len(unread):,} of its {len(pages):,} pages could "
            f"not be read: {listed(unread)}. If they are scans, run OCR on it first."
        )
    return "\n\f".join(pages)


def document_row(
    path: PathLike, context: ReadContext, labels: object = None, id: Any = None
) -> Row:
    """Returns a document's row. One that cannot be read is named, and has no text."""
    try:
        return Row(os.fspath(path), read_document(path, context.options.encoding), labels, id)
    except InputError as error:
        if isinstance(error.__cause__, ImportError):  # That holds for every document of its kind.
            raise
        warn(str(error))
        return Row(os.fspath(path), "", labels, id, left_out=_UNREAD if context.labelled else "")


def is_document(name: str, plain: bool = True) -> bool:
    """Tells a document's name by its suffix. If not `plain`, a plain text's does not count."""
    suffix = name.rpartition(".")[2].lower() if "." in name else ""
    return suffix in _READERS or suffix in _OTHERS or (plain and format_suffix(name) in _PLAIN)


def is_document_name(cell: object) -> bool:
    """Tells a text that is nothing but the path of a document."""
    is_short = isinstance(cell, str) and len(cell) < 256 and not re.search(r"[\n\0]|://", cell)
    return is_short and "." in str(cell)[-10:] and is_document(str(cell).strip())


def _named_document(cell: str, folder: Path | None) -> Path | None:
    """Returns the path that a table's cell names, if that lies under the table's own folder."""
    if folder is None:
        return None
    path = folder / cell.strip().replace("\\", "/")
    return path if Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder)) else None


def names_documents(cells: Sequence[object], folder: Path | None) -> bool:
    """Tells whether most of a column's cells are documents' paths, and any of those is there."""
    names = [str(cell) for cell in cells if is_document_name(cell)]
    paths = (_named_document(name, folder) for name in names)
    return len(names) * 2 > len(cells) and any(path and os.path.isfile(path) for path in paths)  # noqa: PTH113


def linked_columns(header: Header, columns: Columns, context: ReadContext) -> list[str]:
    """Returns a table's text columns whose cells are the paths of documents."""
    if context.options.literal_texts:
        return []
    found = [name for name in columns.text if names_documents(header.values(name), context.folder)]
    cells = [cell for name in columns.text for cell in header.values(name)]
    if not found and cells and all(map(is_document_name, cells)):
        raise InputError(
            f"{header.where}: the texts name documents, such as {cells[0]!r}, but none lies under "
            "the table's own folder. To read the names themselves, pass --literal_texts."
        )
    return found


def with_linked(
    where: str, fields: Fields, linked: Sequence[str], context: ReadContext
) -> tuple[Fields, str]:
    """Returns a record with texts in place of its `linked` paths, and why it is left out."""
    found, left_out = dict(fields), ""
    for name in linked:
        if cell := str(fields.get(name) or "").strip():
            if "\0" in cell or not (path := _named_document(cell, context.folder)):
                raise InputError(f"{where}: {cell[:80]!r} is not under the table's own folder.")
            row = document_row(path, context)
            found[name], left_out = row.text, left_out or row.left_out
    return found, left_out


def refuse_path(text: str, where: str = "") -> None:
    """Raises `InputError` for a text that is the path of a file, and not just a word."""
    if re.search(r"[./\\]", text) and os.path.isfile(text):  # noqa: PTH113 - It never raises.
        raise InputError(
            f"{where}{text!r} is a file. To read it, pass it as --document. With --literal_texts, "
            "`predict` labels the path itself."
        )


def read_documents(paths: Sequence[PathLike], context: ReadContext) -> Iterator[Record]:
    """Yields a record for each document, with its path as its id.

    Raises:
        InputError: One is missing. One that cannot be read only gets a warning, and no text.
    """
    if missing := [os.fspath(path) for path in paths if not Path(path).is_file()]:
        raise InputError(f"{printable(missing[0])}: no such file. Give a folder as --input.")
    return (Record(document_row(path, context).text, id=InputFile(path).name) for path in paths)


def read_folder(folder: Path, context: ReadContext) -> Iterator[Row]:
    """Yields a row for each document in or below a folder, with its relative path as its id."""
    files = list(files_under(folder))
    found = [path for path in files if is_document(path.name)]
    if not found:
        raise InputError(f"{folder}: holds no PDF, Word, HTML or text document. Name one file.")
    context.on_read(Reading(str(folder), layout="a folder of documents"))
    # Subjects and suggestions lie beside their documents.
    stems = {*found, *(path.with_suffix("") for path in found)}
    if others := [path for path in files if path.with_suffix("") not in stems]:
        warn(f"{folder}: not documents, and not read: {listed(path.name for path in others)}.")
    for path in found:
        yield document_row(path, context, id=printable(path.relative_to(folder).as_posix()))


def _word(data: bytes, name: str, _: str | None) -> Iterator[str]:
    import office_oxide

    if data.startswith(input_file.OLD_OFFICE):
        raise InputError(
            f"{name}: is encrypted, or an old .doc. Save it as .docx, with no password."
        )
    given = zipfile.ZipFile(io.BytesIO(data))
    limits.DOCUMENT.check(sum(part.file_size for part in given.infolist()), name)
    parts = [part for part in given.infolist() if part.filename.endswith((".xml", ".rels"))]
    limits.MARKUP.check(sum(part.file_size for part in parts), name)
    # The library would read comments and an empty field's prompt, and skip a word under ruby text.
    with zipfile.ZipFile(body := io.BytesIO(), "w") as kept:
        for part in (part for part in parts if not _NOT_BODY.match(part.filename)):
            if b":altChunk " in (xml := given.read(part)):
                raise InputError(f"{name}: its altChunk is not read. Open it in Word, and save it.")
            xml = _PROMPT.sub(lambda prompt: re.sub(rb">[^<]+<", b"><", prompt[0]), xml)
            kept.writestr(part.filename, _RUBY.sub(rb"</w:r>\1<w:r>", xml))
    yield office_oxide.Document.from_bytes(body.getvalue(), "docx").plain_text()


def _html(data: bytes, name: str, encoding: str | None) -> Iterator[str]:
    limits.MARKUP.check(len(data), name)
    data = re.sub(rb"<(script|title)\b[^<>]*/>", b"", data)  # XHTML's, which HTML leaves open.
    page = turbohtml.parse(data, detect_encoding=True)
    if encoding and page.encoding_confidence != "certain":
        page = turbohtml.parse(data.decode(encoding))
    # The library would draw a table as a grid, and run the others into the next word.
    for block in page.remove(_UNSEEN).select("table, tr, td, th, center, button, textarea, text"):
        block.tag = "div"
    lines = [*(title.text for title in page.select("head title")), *page.to_text().splitlines()]
    return (" ".join(line.split()) + "\n" for line in lines if line.strip())


_READERS = {"pdf": pdf_pages, "docx": _word} | dict.fromkeys(["html", "htm", "xhtml"], _html)
