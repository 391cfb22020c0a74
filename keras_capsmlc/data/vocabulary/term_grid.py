"""Reads a vocabulary's or a hierarchy's file, in any format, as a header and rows of cells."""

import functools
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any, NamedTuple

from keras_capsmlc.data import limits
from keras_capsmlc.data.columns import usual_names as usual
from keras_capsmlc.data.columns.cells import URI, split_path
from keras_capsmlc.data.columns.header import Header
from keras_capsmlc.data.formats import delimited
from keras_capsmlc.data.formats.grid import HEADER_SEARCH_ROWS, GridRow, Score, split_header
from keras_capsmlc.data.formats.json_files import JSON_START, JSON_SUFFIXES, json_records
from keras_capsmlc.data.formats.parquet import parquet_table
from keras_capsmlc.data.formats.workbook import sheet_grid
from keras_capsmlc.data.input_file import SURROGATE, Content
from keras_capsmlc.data.notices import listed
from keras_capsmlc.data.read_options import ReadOptions
from keras_capsmlc.data.record import check_cell
from keras_capsmlc.errors import InputError

_TERM = f"(?:{usual.LABEL_WORD}|terms?|concepts?|nodes?|begriff)"
_KIND = f"{_TERM}?(?:name|id|code|uri)?s?\\d*"
_ROLES = {
    "parent": rf"(?:skos)?(?:parents?|broader){_KIND}|super{_TERM}|(?:child|subclass)of"
    "|oberbegriffe?|oberkategorie|eltern|padre",
    "children": f"(?:skos)?(?:children|narrower){_KIND}|child(?:id|code|uri|name)s|unterbegriffe",
    "child": f"child{_KIND}|unterbegriff|kind|enfant|hijo",
    "label": "labels?",
    "code": rf"{_TERM}?(?:code|uri|iri|key|slug)s?",
    "notation": "(?:skos)?notation",
    "id": rf"(?:{_TERM}|unique)?(?:id|identifier|idx|index|num|number)",
    "name": rf"(?:{_TERM}|display|full|preferred)?(?:name|title)s?|labeltext|caption|heading"
    "|(?:skos)?pref(?:erred)?(?:label|term)|bezeichnung|titel|nom|nombre|libell[eé]",
    "term": _TERM,
    "path": rf"(?:{_TERM}|full)?path",
    "synonyms": r"(?:synonyme?s?|alias(?:es)?|(?:skos)?alt(?:ernat(?:e|ive))?(?:label|name|term)s?"
    r"|hiddenlabels?|othernames?|alsoknownas|aka|usedfor|variants?)\d*",
    "description": rf"(?:{_TERM}|skos|short|long)?(?:description|definition|desc)s?|scopenotes?"
    "|meaning|explanation|gloss|beschreibung|d[eé]finition|descripci[oó]n",
    "related": f"(?:skos)?related{_KIND}|seealso",
    "relation": "rel(?:ation(?:ship)?)?(?:type)?|predicate|(?:link|edge)type",
    "replaced_by": "(?:dct|dcterms)?(?:is)?(?:replaced|superseded)by|replacement|useinstead",
    "deprecated": "(?:is|owl)?(?:deprecated|obsolete|retired)|status",
}
KEY_ROLES = ("child", "label", "code", "term", "notation", "id", "name", "path")
_PATTERNS = {role: re.compile(pattern) for role, pattern in _ROLES.items()}
_IN_LANGUAGE = re.compile(r"(.+?)[\s_@(.:\[-]+([A-Za-z]{2,3}(?:-\w{2,4}|_[A-Z]{2})?)[)\]]?")
# Words that head columns, though they do not say which column is above which.
_VAGUE = re.compile(
    "(?:sub|unter|ober|haupt|sous)?(?:source|target|from|to|src|dst|head|tail|group|gruppe|item"
    "|member|family|type|area|domain|field|department|team|section|division|sector|industry"
    "|level|depth|upper|lower|top|bottom|main|major|minor|coarse|fine|broad|narrow|general|specific|super"
    f"|sub|hypernym|hyponym|ancestor|descendant|root|leaf|column|col|value|thema|bereich|{_TERM})s?"
)
# What a table may call a link: one that is no edge, one that any edge may be, and a direction.
_RELATION = re.compile(
    "(?:skos|rdfs|owl|is|has)?(?:(?P<aside>related|rt|seealso|associat.*|(?:syn|ant)onym|sameas|uf"
    "|use(?:dfor)?|(?:exact|close|broad|narrow|related)match)"
    "|(?P<edge>|a|(?:part|kind|type|instance|subclass|child)of)"
    "|(?P<directed>broader|narrower|bt|nt|hyp(?:er|o)nym))(?:to|term|of)?"
)
_IDENTIFIER = re.compile(rf"<.+>|{URI.pattern}|[A-Z]?\d[\w.-]*")
_NESTED = re.compile(r"(?i)child(ren|_?nodes)|narrower|nodes|sub\w+")
_NUMBERED_PATH = re.compile(r"\s*(\d+|\w+://\S+?)(?:\s+[-–—:]|[.:)])\s(.+)", re.DOTALL)


class TermGrid(NamedTuple):
    """A file's name, its header (empty if none is understood), and the rows below that.

    `given` has the role of each column that the user has settled. `is_guessed` says that the
    header is a row like the others, which only its words tell from a label's.
    """

    name: str
    header: list[str]
    rows: list[GridRow]
    given: Mapping[str, str] = {}
    is_guessed: bool = False


def read_grid(content: Content, options: ReadOptions, is_list: bool = False) -> TermGrid:
    """Reads a whole file.

    Args:
        content: The open file.
        options: Of these, `encoding`, `quoting`, `separator`, `sheet` and `path_separator` apply,
            and `vocabulary_columns` if `is_list`.
        is_list: Whether a line with no header above it is more likely one label than several.
    """
    pairs = [each.partition("=")[::2] for each in options.vocabulary_columns or () if is_list]
    names = {usual.plain_name(name) for _, path in pairs for name in path.split(">")} - {""}
    roles = [] if names else [role for role, _ in pairs]

    def score_of(cells: list[str], head: Sequence[GridRow]) -> int:
        if roles:
            return 2 * all(len(row) == len(roles) for _, row in head if row)
        if not names:
            return term_score(cells, head)
        return 2 if names <= {*map(usual.plain_name, cells)} else 0

    grid = _read(content, options, is_list, score_of)
    if roles:  # With no header, each role stands for its column's name.
        rows = [(1, grid.header), *grid.rows] if grid.header else grid.rows
        if roles[1:] and not any(cells[1:] for _, cells in rows):  # Spaces part the columns.
            gap = r"[:=]?\s+" if roles[-1] and roles[0] != "name" else r"[:=]?\s+(?=\S+$)"
            rows = [(n, re.split(gap, x[0], maxsplit=len(roles) - 1)) for n, x in rows]
        return TermGrid(grid.name, roles, rows)
    return _with_given(grid, pairs) if names else grid


def _read(content: Content, options: ReadOptions, is_list: bool, score_of: Score) -> TermGrid:
    name = content.name
    if content.kind == "parquet":
        return _from_records(name, parquet_table(content).records)
    if content.kind == "xlsx":  # `--sheet` and `--separator` may be meant for the texts alone.
        _, grid = sheet_grid(content, options.sheet, score_of, must_exist=False)
        return _with_header(name, grid, score_of, options)
    lines = content.lines(options.encoding)
    filled = [each for each in islice(lines, HEADER_SEARCH_ROWS) if each[1].strip()]
    if content.suffix in JSON_SUFFIXES or (filled and JSON_START.match(filled[0][1])):
        return _from_records(name, json_records(chain(filled, lines), name, understood))
    filled += islice(lines, limits.TERM_LINES.most + 1 - len(filled))
    limits.TERM_LINES.check(len(filled), name)
    filled = [(n, x) for n, x in filled if not re.match(r'# |```|\s*$|"?sep=."?\s*$', x)]
    has_paths = any(split_path(line, options.path_separator)[1:] for _, line in filled)
    numbered = [(n, [*m.groups()]) for n, x in filled if (m := _NUMBERED_PATH.fullmatch(x.strip()))]
    ids = {cells[0] for _, cells in numbered}
    if len(ids) == len(filled) and (has_paths or any("://" in each for each in ids)):
        return TermGrid(name, ["code", "path" if has_paths else "name"], numbered)
    indents = [len(line) - len(line.lstrip(" ")) for _, line in filled]
    is_table = any(re.search('["\t;>]|,\\S', line) for _, line in filled)
    if not is_table and 0 in indents and sum(each > 1 for each in indents) * 4 >= len(indents):
        return TermGrid(name, [], [(number, [line.rstrip()]) for number, line in filled])
    head, tried = filled[:HEADER_SEARCH_ROWS], (options, replace(options, separator=None))
    readings = (delimited.best_reading(head, each, score_of) for each in tried)
    separator, score, _ = max(readings, key=lambda reading: reading[1])
    if not score or (separator == delimited.ONE_COLUMN and not is_list):
        counts = {mark: sum(mark in line for _, line in filled) for mark in delimited.SEPARATORS}
        best = max(counts, key=counts.__getitem__)
        # Names hold commas far more often than tabs. In a list, a comma counts only in every line.
        is_table = content.suffix == "csv" or all(URI.match(x.lstrip("<")) for _, x in filled)
        is_column = counts[best] == len(filled) and (is_table or not has_paths)
        is_column = is_column and (has_paths or len(filled) > 1) or not (is_list or has_paths)
        separator = best if is_column and counts["\t"] * 2 < counts[best] else "\t"
    grid = delimited.split_lines(filled, name, separator, options)
    return _with_header(name, grid, score_of, options)


def _from_records(name: str, items: Iterable[tuple[str, Any]]) -> TermGrid:
    records = [record for _, record in islice(items, limits.DISTINCT_LABELS.most + 1)]
    limits.DISTINCT_LABELS.check(len(records), name)
    if len(records) == 1 and isinstance(mapping := records[0], dict) and not understood(mapping):
        if all(isinstance(value, str) for value in mapping.values()):
            records = [{"id": key, "name": value} for key, value in mapping.items()]
        elif all(isinstance(value, int) for value in mapping.values()):
            records = [{"label": key, "id": value} for key, value in mapping.items()]
    records = list(_with_children((x for x in records if x != {}), None))
    header = list(dict.fromkeys(chain.from_iterable(records)))
    rows = [[_as_cell(record.get(key)) for key in header] for record in records]
    return TermGrid(name, header, list(enumerate(rows, 1)))


def _with_children(records: Iterable[Any], parent: object) -> Iterator[dict[str, Any]]:
    """Yields each record and then those that are nested in it, which name it as their parent."""
    for record in records:
        own = dict(record) if isinstance(record, dict) else {"label": record}
        lists = (key for key in own if isinstance(own[key], list) and _NESTED.fullmatch(key))
        below = [own.pop(key) for key in [*lists] if all(isinstance(x, dict) for x in own[key])]
        yield own if parent is None else own | {"parent": parent}
        if below:
            code = next((own[key] for key in own if heading(key)[0] in KEY_ROLES), "")
            yield from _with_children(chain(*below), code)


def _as_cell(value: object) -> str:
    if isinstance(value, list | dict):
        value = json.dumps(value, ensure_ascii=False, default=str)
    return "" if value is None else SURROGATE.sub("\ufffd", str(value).strip())


def _with_header(
    name: str, grid: Iterable[GridRow], score_of: Score, options: ReadOptions
) -> TermGrid:
    filled = [row for row in grid if "".join(row[1]).strip()]
    margin = min((next(i for i, cell in enumerate(row) if cell) for _, row in filled), default=0)
    rows = [(number, cells[margin:]) for number, cells in filled]
    score, (_, header), below = split_header(rows, f"{name}, line", score_of, options)
    header, rows = (header, list(below)) if score else ([], rows)
    roles = dict(enumerate(heading(cell)[0] for cell in header))
    width = max((place + 1 for place, cell in enumerate(header) if cell), default=0)
    for number, cells in rows:
        for place, cell in enumerate(cells):
            if type(cell) is not str and roles.get(place) not in ("", "deprecated"):
                check_cell(
                    cell, f"{name}, row {number}: column {usual.column_letters(place + margin)}"
                )
            cells[place] = cell.strip()
        if header and any(cells[width:]):
            if roles[width - 1] not in ("child", "children"):
                raise InputError(
                    f"{name}, line {number}: {listed(filter(None, cells[width:]))} has no header "
                    "above it. Name its column, or put quotes around a cell that holds a separator."
                )
            header[width - 1] = "children"  # They run on to the right.
            cells[width - 1 :] = [json.dumps(cells[width - 1 :])]
    return TermGrid(name, header, rows, is_guessed=bool(header))


def _with_given(grid: TermGrid, pairs: Sequence[tuple[str, str]]) -> TermGrid:
    """Finds the columns that the user has named. Levels, as in `label=a>b`, each get a row."""
    table = Header(grid.name, grid.header or next((cells for _, cells in grid.rows), []), [])
    paths = [(r, table.take_given("vocabulary_columns", path.split(">"))) for r, path in pairs]
    if len(levels := dict(paths).get("label", [])) < 2:
        return grid._replace(given={path[-1]: role for role, path in paths})
    paths.append(("parent", levels[:-1]))
    rows = []
    for number, cells in grid.rows:
        row = dict(zip(grid.header, cells, strict=False))
        # A shorter path is about the lowest levels.
        for up in range(len(levels), 0, -1):
            found = [row.get(path[-up], "") if up <= len(path) else "" for _, path in paths]
            rows += [(number, found)] if row.get(levels[-up]) else []
    return TermGrid(grid.name, [role for role, _ in paths], rows)


@functools.lru_cache(maxsize=4096)
def heading(name: str) -> tuple[str, str]:
    """Returns a column's role and its language, each of which is empty if its name gives none.

    >>> heading("Parent ID"), heading("label_fi")
    (('parent', ''), ('name', 'fi'))
    """
    if len(name) > 100:
        return "", ""
    if (role := _role(name)) or not (match := _IN_LANGUAGE.fullmatch(name)):
        return role, ""
    role = {"label": "name", "term": "name"}.get(role := _role(match[1]), role)
    is_wording = role in ("name", "synonyms", "description")
    return (role, match[2].lower().replace("_", "-")) if is_wording else ("", "")


def understood(cells: Iterable[str]) -> int:
    """Counts the cells that name a column of such a table."""
    names = [cell for cell in cells if len(cell) <= 100]
    levels = usual.level_columns(names)
    return sum(name in levels or bool(heading(name)[0]) for name in names)


def term_score(cells: list[str], head: Sequence[GridRow]) -> int:
    """Scores a row as the header. A label can be called `name` too, so that needs more support."""
    if cells and _IDENTIFIER.fullmatch(cells[0]) and understood(cells) == understood(cells[1:]):
        return 0
    roles = {role for role, language in map(heading, cells) if not language}
    if (score := understood(cells)) > 1 and roles & {"label", "code", "id", "parent"}:
        return score
    may_be = sum(map(bool, cells)) > 1 or roles & {"label", "code", "id", "name", "term", "path"}
    return score if score and may_be and is_isolated(cells, head) else 0


def is_isolated(cells: list[str], rows: Sequence[GridRow]) -> bool:
    """Tells whether none of a row's cells occurs in any different row, as with a header."""
    filled = set(cells) - {""}
    return all(other == cells or filled.isdisjoint(other) for _, other in rows)


def is_vague_header(cells: Sequence[str]) -> bool:
    """Tells a row such as `source,target`, which is a header that gives no column's role."""
    words = [usual.name_words(cell) for cell in cells if cell]
    return len(words) > 1 and all(cell and all(map(_VAGUE.fullmatch, cell)) for cell in words)


def link_kind(cell: str) -> str | None:
    """Tells which of `_RELATION`'s kinds a cell such as `skos:related` names, if any."""
    match = _RELATION.fullmatch(usual.plain_name(re.sub(r"^\S*[#/]", "", cell)))
    return match.lastgroup if match else None


def are_relations(cells: Sequence[str]) -> bool:
    """Tells a column that says how the labels in each row are linked."""
    return 2 * sum(bool(link_kind(cell)) for cell in cells if cell) > sum(map(bool, cells))


def _role(name: str) -> str:
    plain = usual.plain_name(name)
    return next((role for role, pattern in _PATTERNS.items() if pattern.fullmatch(plain)), "")
