"""Reads what a program has printed into one cell: a list, a 0/1 mark or a vector."""

import ast
import json
import re
import warnings
from contextlib import suppress
from typing import Any

from keras_capsmlc.errors import InputError

FASTTEXT_PREFIX = "__label__"
URI = re.compile(r"(?:[A-Za-z][\w+.-]{0,20}://|urn:)[^\s<>|]++")

_ONE_URI = re.compile(rf"(?!.*[,;]\w+://){URI.pattern}")
_QUOTED = r"""(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")"""
_ITEM = rf"""[ub]?({_QUOTED})|([^\s,'"‘“\[\]{{}}][^,"\[\]{{}}]*+)"""
_QUOTED_ITEMS = re.compile(rf"\s*+(?:[ub]?{_QUOTED}\s*+[,;|]?\s*+)++")
_MIXED_ITEMS = re.compile(rf"\s*+(?:(?:{_ITEM})\s*+(?:,\s*+|$))+")
_BARE_LIST = re.compile(r"\[[^\[\]]*+\]|\{[^{}]*+\}|\((?=[^,]*+,)[^()]*+\)|\(\)")
_HAS_QUOTED_ITEM = re.compile(r"""(?:^|,)\s*+[ub]?['"‘“]""")
_LIST_START = re.compile(r"\[\s*(['\"‘“\[{]|\(['\"])|[({]\s*['\"]|\{\w+(: |=)")
_OBJECT = re.compile(rf"\[?\s*+\{{\s*+{_QUOTED}\s*+:")
_ANGLED = re.compile(r"(?:<[^<>\s][^<>]*+>[\s,;|]*+)++")
_SPACED = re.compile(r"#[^\s#,;|]++(?:\s++#[^\s#,;|]++)++|[01](\.0*)?(\s+[01](\.0*)?)+")
_LOOKUPS = re.compile(r"[^;]++;#\d++(?:;#[^;]++;#\d++)*+")  # SharePoint's names, each with its id.
_NUMPY_SCALAR = re.compile(rf"np\.(?!array)\w+\(({_QUOTED}|[^()]*+)\)")
# Python's, NumPy's and R's constructors, then Spark's, which quote nothing.
_CALL = re.compile(
    r"(?:(?:np\.)?array|Index|c|list|tuple|(?:frozen)?set)\((?=[\s\d'\"\[({)])(.*)\)"
    r"|(?:List|WrappedArray|ArraySeq)\((.*)\)",
    re.DOTALL,
)
_MISSING = ("None", "null", "NULL", "nan", "NaN", "NA")
_MARKS = dict.fromkeys(["1", "true", "yes", "y", "x", "wahr", "vrai", "✓", "✔", "✔️", "✅"], True)
_MARKS |= dict.fromkeys(["0", "false", "no", "n", "", "falsch", "faux"], False)


def written_list(cell: str, where: str) -> list[Any] | None:
    """Returns the items, or `None` if the cell is no list. An item is a string or an object.

    >>> written_list('c("a", "b")', ""), written_list("<a><b>", ""), written_list("a, b", "")
    (['a', 'b'], ['a', 'b'], None)

    Raises:
        InputError: The cell starts as a list, but does not go on as one.
    """
    if cell.startswith(FASTTEXT_PREFIX):
        return [item.strip(" ,;|") for item in cell.split(FASTTEXT_PREFIX)[1:]]
    if _ANGLED.fullmatch(cell):
        return re.findall("<([^<>]*)>", cell)
    if _LOOKUPS.fullmatch(cell):
        return cell.split(";#")[::2]
    if _SPACED.fullmatch(cell):  # Hashtags, or a vector.
        return cell.split()
    if URI.match(cell) and all(map(_ONE_URI.fullmatch, cell.split())):
        return [word.rstrip(",;") for word in cell.split()]
    if cell in ("character(0)", "integer(0)"):  # R's empty lists.
        return []
    plain = _NUMPY_SCALAR.sub(r"\1", cell)
    if call := _CALL.fullmatch(plain):
        inner = (call[1] or call[2] or "").partition("dtype=")[0].strip().removesuffix(",")
        plain = inner if inner.startswith(("[", "(", "{")) else f"[{inner}]"
    with suppress(SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        if (items := _items(plain)) is not None:
            return items
    if _LIST_START.match(plain):
        raise InputError(
            f"{where}: cannot read {cell[:60]!r} as a list of labels. Write it as ['a', 'b'] or, "
            "if it is one label's name, pass --label_separator=none."
        )
    return None


def _items(cell: str) -> list[Any] | None:
    if _OBJECT.match(cell):
        value = _literal(cell)
        return value if isinstance(value, list) else [value]
    is_bracketed = cell[:1] + cell[-1:] in ("[]", "()", "{}")
    body = cell[1:-1] if is_bracketed else cell
    if _QUOTED_ITEMS.fullmatch(body):
        # Item by item, because Python would read NumPy's `['a' 'b']` as `['ab']`.
        return [_unquote(item) for item in re.findall(_QUOTED, body)]
    if not is_bracketed:
        return None
    if _HAS_QUOTED_ITEM.search(body):
        if not _MIXED_ITEMS.fullmatch(body):
            return None
        found = re.findall(_ITEM, body)
        return [_unquote(text) if text else bare for text, bare in found if bare not in _MISSING]
    if not _BARE_LIST.fullmatch(cell) or _LIST_START.match(cell):
        return None
    if re.fullmatch(r"(?:[\d.\s]|True|False)*+", body):
        return body.split()
    return body.split(next((mark for mark in "|;" if mark in body), ","))


def _unquote(item: str) -> str:
    return _literal(item) if "\\" in item else item[1:-1]


def _literal(text: str) -> Any:
    with suppress(ValueError):
        return json.loads(text, parse_float=str)
    with warnings.catch_warnings(action="ignore"):  # Of escapes that Python does not know.
        return ast.literal_eval(text)


def as_mark(value: object) -> bool | None:
    """Reads a cell of a 0/1 column. Returns `None` for a value that is neither yes nor no."""
    text = "" if value is None else str(value).strip().lower()
    if text in _MARKS:
        return _MARKS[text]
    with suppress(ValueError):
        return {0.0: False, 1.0: True}.get(float(text.replace(",", ".")))
    return None
