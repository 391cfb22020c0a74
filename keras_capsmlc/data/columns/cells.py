"""How a cell spells labels: as a path, a printed list, names with a separator, or a 0/1 mark."""

import ast
import json
import re
import unicodedata
import warnings
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from keras_capsmlc.data.notices import listed, warn
from keras_capsmlc.data.read_options import NONE
from keras_capsmlc.errors import InputError

LabelPath = tuple[str, ...]

# The spaces are required, so that `age>65` and `a->b` stay names.
_ARROW = re.compile(r"\s>(?:\s|$)")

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
_NULL_ITEMS = ("None", "null", "NULL", "nan", "NaN", "NA")
_MARKS = dict.fromkeys(["1", "true", "yes", "y", "x", "wahr", "vrai", "✓", "✔", "✔️", "✅"], True)
_MARKS |= dict.fromkeys(["0", "false", "no", "n", "", "falsch", "faux"], False)

# In order of precedence: each is likelier than the one before it to be part of a name.
SEPARATORS = "|;\n,"
ANY_SEPARATOR = re.compile(f"[{SEPARATORS}#]")
# doccano's separator. The last of a run is the separator, so that `C##Go` holds `C#`.
INNER_HASH = re.compile(r"(?<=\S)#(?=[^#\s])")
# A comma or a semicolon in it separates nothing: `sprain (diagnosis, therapy)` is one label.
_QUALIFIER = re.compile(r"(?<=[^\s,;]) \([^()]*\)")
_SYNTAX = re.compile(
    r"""__label__|^[\[{].*[\]}]$|^<.*>$|^(["']).*\1$|['"]\s*[,:]\s*['"]|^#(N/A|[A-Z/0]+[!?])$"""
    r"|^[“‘«„].*[”’»“]$|&(lt|gt|quot|amp|apos|#\d+)$|[:=] ?0?\.\d+$"
)
MISSING = {"NA", "N/A", "n/a", "<NA>", "nan", "NaN", "NULL", "null", "\\N"}


def clean_name(name: str) -> str:
    """Evens out what cannot be seen: spaces around a name, no-break spaces, and accents (NFC)."""
    return unicodedata.normalize("NFC", name).strip().replace("\xa0", " ")


def split_path(label: str, separator: str | None = None) -> LabelPath:
    """Returns the names on a path, root first: one for a plain label, none for a blank one."""
    if separator == NONE:
        parts = [label]
    else:
        parts = label.split(separator) if separator else _ARROW.split(label)
    return tuple(dict.fromkeys(filter(None, map(clean_name, parts))))


def edges_from_paths(paths: Iterable[LabelPath], source_name: str) -> list[tuple[str, str]]:
    """Returns the `(parent, child)` edges that hold on every path.

    An edge means that the child implies the parent. `Other` in `Fiction > Other` and
    `Nonfiction > Other` implies neither, so a name keeps only the ancestors that all of its
    paths share. Its name cannot be lengthened instead: a file that happened to hold only one
    of the two paths would then name the same label differently.
    """
    shared: dict[str, set[str]] = {}
    direct: dict[str, set[LabelPath]] = {}
    for path in paths:
        for depth, name in enumerate(path):
            shared.setdefault(name, set(path[:depth])).intersection_update(path[:depth])
            direct.setdefault(name, set()).add(path[:depth][-1:])
    repeated = sorted(name for name, parents in direct.items() if len(parents) > 1)
    if repeated:
        warn(
            f"{source_name}: found under more than one parent: {listed(repeated, 5)}. Each such "
            "name is one label, which implies only the ancestors that all of its paths share. To "
            "keep them apart, give them different names."
        )
    return [
        (parent, name)
        for name, ancestors in shared.items()
        for parent in ancestors.difference(*(shared[ancestor] for ancestor in ancestors))
    ]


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
        return [_unquote(text) if text else bare for text, bare in found if bare not in _NULL_ITEMS]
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


def split(cell: str, separator: str) -> list[str]:
    """Returns the pieces of a cell that hold something."""
    pieces = INNER_HASH.split(cell) if separator == "#" else cell.split(separator)
    if separator in (",", ";") and "(" in cell:
        pieces = re.findall(f"(?:{_QUALIFIER.pattern}|[^{separator}])+", cell)
    return [cell] if separator == NONE else [name for piece in pieces if (name := piece.strip())]


def first_separator(cells: Iterable[str]) -> str:
    """Returns the first of the separators that occurs in the cells, or else a comma."""
    text = _QUALIFIER.sub("", "\0".join(cells))
    return next((mark for mark in SEPARATORS if mark in text), ",")


def is_syntax(label: str) -> bool:
    """Tells a list that was not understood, or a piece that was cut out of brackets or quotes."""
    is_open = any(label.count(left) != label.count(right) for left, right in ("()", "[]", "{}"))
    # `12" vinyl` has one quotation mark, and `a) Other` and `:-)` one bracket.
    is_open &= not re.match(r"\w{1,2}\) |\W+$", label)
    has_loose_quote = label.count('"') % 2 and not re.search(r'\d"', label)
    return bool(is_open or has_loose_quote or _SYNTAX.search(label))


def labels_cell(labels: list[str]) -> str:
    """Writes labels so that the reader gives back the same ones.

    >>> labels_cell(["a", "b"]), labels_cell(["Mind, Body"]), labels_cell(["a|b"])
    ('a|b', 'Mind, Body|', '["a|b"]')
    """
    cell = "|".join(labels)
    if len(labels) == 1 and (ANY_SEPARATOR.search(cell) or cell in MISSING):
        cell += "|"  # It shows which separator the column uses, even if no row has two labels.
    with suppress(InputError):
        is_odd = any("|" in label or is_syntax(label) for label in labels)
        if not is_odd and written_list(cell, "") in (None, labels):
            return cell
    return json.dumps(labels, ensure_ascii=False)


def as_mark(value: object) -> bool | None:
    """Reads a cell of a 0/1 column. Returns `None` for a value that is neither yes nor no."""
    text = "" if value is None else str(value).strip().lower()
    if text in _MARKS:
        return _MARKS[text]
    with suppress(ValueError):
        return {0.0: False, 1.0: True}.get(float(text.replace(",", ".")))
    return None
