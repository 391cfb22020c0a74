"""A PDF's pages as text, and whether each could be read."""

import io
import logging
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any

from keras_capsmlc.data import limits
from keras_capsmlc.errors import InputError

UNREAD_PAGE = "[¿·¿]"
"""Stands in a page that could not be read. It has no word, so a model finds nothing in it."""

# A scan may bear a typed stamp or footer of this many characters. Letters may be mere strokes.
_STAMP, _MANY_STROKES = 200, 200
# What a font gives for letters that it does not map to Unicode.
_UNMAPPED = re.compile(r"[\0-\x08\x0e-\x1f\x7f-\x9f\ue000-\uf8ff\ufffd]|/[A-Za-z]\d+")
# TeX draws an accent and then its letter. An acute or a grave one may also be an apostrophe.
_ACCENTED = re.compile(r"([ˆ˜˘¨˚˝ˇ¸]|(?:´|\b`)(?= ?[aeiouAEIOUı])) ?([A-Za-zı])")
_MARKS = str.maketrans(
    "`´ˆ˜˘¨˚˝ˇ¸ı", "\u0300\u0301\u0302\u0303\u0306\u0308\u030a\u030b\u030c\u0327i"
)


def pdf_pages(data: bytes, name: str, encoding: str | None) -> Iterator[str]:
    """Yields each page's text, with a form feed after it."""
    import pypdf

    logging.getLogger("pypdf").setLevel(logging.ERROR)  # It would log each oddity that it mends.
    if b"startxref" not in data and b"trailer" in data:
        data += b"\nstartxref\n0\n%%EOF"  # pypdf rebuilds a wrong index, but not a missing one.
    document = pypdf.PdfReader(io.BytesIO(data))
    if document.is_encrypted and not document.decrypt(""):
        raise InputError(f"{name}: is encrypted. Save it with no password.")
    root = document.root_object
    if "/Collection" in root or root.get("/NeedsRendering") == pypdf.generic.BooleanObject(True):
        raise InputError(f"{name}: a portfolio or an XFA form is not read. Print it to a PDF.")
    limits.PAGES.check(len(document.pages), name)
    for page in document.pages:
        text = re.sub("\r\n?|\f", "\n", "\n".join([_shown(page), *_typed(page)]))
        text = _ACCENTED.sub(lambda found: (found[2] + found[1]).translate(_MARKS), text)
        text = unicodedata.normalize("NFKC", text.replace("´", "'"))
        yield re.sub(r"(\w)[-‐\xad] ?\n(\w)", _rejoined, text) + "\f"


def _shown(page: Any) -> str:
    areas = []  # For each operator, that of the picture that it draws.

    def measure(operator: bytes, _: Any, matrix: Sequence[float], __: Any) -> None:
        area = abs(matrix[0] * matrix[3] - matrix[1] * matrix[2])
        areas.append(area if operator in (b"Do", b"INLINE IMAGE") else 0)

    text = page.extract_text(visitor_operand_before=measure).strip()
    covered = min(sum(areas) / (abs(page.cropbox.width * page.cropbox.height) or 1), 1)
    is_drawn = len(text) < _STAMP * covered**2 or (not text and len(areas) > _MANY_STROKES)
    is_garbled = len(_UNMAPPED.findall(text)) * 10 > len(text)
    return f"{text}\n{UNREAD_PAGE}" if is_drawn or is_garbled else text


def _typed(page: Any) -> Iterator[str]:
    """Yields what was typed into a page's form, or onto the page."""
    for note in (each.get_object() for each in page.annotations or ()):
        is_typed = isinstance(note, dict) and note.get("/Subtype") in ("/Widget", "/FreeText")
        if is_typed and note.get_inherited("/FT") != "/Btn":
            value = note.get_inherited("/V" if note["/Subtype"] == "/Widget" else "/Contents")
            values = value if isinstance(value, list) else [value]
            yield from (each for each in values if isinstance(each, str))


def _rejoined(ends: re.Match[str]) -> str:
    """A hyphen at a line's end is the word's own, unless small letters stand on both sides."""
    return ends.expand(r"\1\2" if ends[1].islower() and ends[2].islower() else r"\1-\2")
