"""Reads a hierarchy: pairs, paths, levels, a table of ids and parents, dotted codes or SKOS."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

from keras_capsmlc.data import limits
from keras_capsmlc.data.columns.paths import LabelPath, edges_from_paths, split_path
from keras_capsmlc.data.columns.written_lists import URI
from keras_capsmlc.data.notices import built, listed, warn
from keras_capsmlc.data.opening import PathLike, Source
from keras_capsmlc.data.request import DEFAULT_OPTIONS, ReadOptions
from keras_capsmlc.data.vocabulary.skos import rdf_syntax, read_skos
from keras_capsmlc.data.vocabulary.term_edges import (
    Edges,
    code_column,
    dotted_edges,
    open_table,
    table_edges,
)
from keras_capsmlc.data.vocabulary.term_grid import TermGrid, is_isolated, read_grid
from keras_capsmlc.data.vocabulary.term_header import is_vague_header
from keras_capsmlc.data.vocabulary.term_table import TermTable, as_code
from keras_capsmlc.errors import InputError
from keras_capsmlc.hierarchy import Hierarchy

_RCV1_ROOT = "Root"
_CODE = re.compile(r"[A-Za-z]{0,3}\d[\w.]*")
_ENOUGH_ROWS = 3
_HEADERS = "Head the columns 'parent' and 'child', or 'level 1', 'level 2' and so on."


def read_hierarchy(
    path: PathLike, options: ReadOptions = DEFAULT_OPTIONS, known: Iterable[str] = ()
) -> Hierarchy:
    """Reads a hierarchy from a table, a text file or SKOS.

    With no header, each line is a parent followed by one or more children, or a path such as
    `A > B > C`. A header may name `parent` and `child`, or `id`, `name` and `parent`, or levels.

    Args:
        path: The file, or `"-"` for standard input.
        options: Of these, `encoding`, `quoting`, `sheet` and `path_separator` apply.
        known: The labels of the texts. Of a table's ids, codes and names, those that match
            them become the labels.

    Raises:
        InputError: The file cannot be read, has a header that is not understood, has no edges,
            or has a cycle.

    Example:

    >>> from keras_capsmlc.data import SAMPLE_PATH
    >>> read_hierarchy(SAMPLE_PATH / "hierarchy.tsv").parents("role::program")
    ('role',)
    """
    source = Source(path)
    with source.open() as content:
        if content.suffix in ("yaml", "yml"):
            raise _unreadable(source.name, content.suffix)
        if syntax := rdf_syntax(content):
            edges = list(read_skos(content, syntax, None).hierarchy.edges)
        elif not (grid := read_grid(content, options)).header:
            edges = _without_header(grid, options)
        elif content.suffix.startswith("json") and not _has_links(open_table(grid, options)):
            raise _unreadable(source.name, f"{content.suffix} that has no 'parent' key")
        else:
            edges = _under_header(grid, options, known)
    if not edges:
        raise InputError(
            f"{source.name}: no parent has a child. Write 'parent<TAB>child', 'parent,child' or "
            "'Parent > Child' on each line, or pass --path_separator."
        )
    # RCV1's taxonomy hangs its top level from a `Root` that is no label.
    if edges[0][0] == _RCV1_ROOT and all(child != _RCV1_ROOT for _, child in edges):
        edges = [edge for edge in edges if edge[0] != _RCV1_ROOT]
    return built(Hierarchy, edges, source.name)


def _unreadable(name: str, kind: str) -> InputError:
    return InputError(
        f"{name}: a hierarchy cannot be read from {kind}. "
        "Write 'parent<TAB>child' on each line of a text file."
    )


def _has_links(table: TermTable) -> bool:
    return bool(table.having("parent", "children")) or any(table.paths)


def _under_header(grid: TermGrid, options: ReadOptions, known: Iterable[str]) -> Edges:
    table = open_table(grid, options)
    if not table.rows:
        return []
    if not table.keys:
        raise table.refusal("the header is not understood", _HEADERS)
    key = code_column(table, known, for_hierarchy=True)
    codes = table.keys[key]
    table.check_codes(codes)
    if _has_links(table):
        return table_edges(table, key)
    for column in table.having("code", "notation", "id", "label"):
        if edges := dotted_edges(table.keys.get(column, []), table.name):
            # The ids of an outline only link its rows, but codes are what texts are given.
            names = dict(zip(table.keys[column], codes, strict=True))
            is_unique = len(set(names.values())) == len(names) and all(names.values())
            return [(names[a], names[b]) for a, b in edges] if is_unique else edges
    raise table.refusal("the header does not say which label is above which", _HEADERS)


def _without_header(grid: TermGrid, options: ReadOptions) -> Edges:
    wide = [row for row in grid.rows if sum(map(bool, row[1])) > 1]
    firsts = [as_code(cells[0]) for _, cells in grid.rows]
    are_codes = bool(firsts) and all(map(_is_code, firsts)) and len(set(firsts)) == len(firsts)
    if are_codes and not any(_is_code(as_code(cells[1])) for _, cells in wide):
        paths = [split_path(cells[1], options.path_separator) for _, cells in wide]
        edges = edges_from_paths(paths, grid.name) if any(p[1:] for p in paths) else []
        if (edges := edges or dotted_edges(firsts, grid.name)) or not wide:
            return edges
        raise InputError(
            f"{grid.name}: this looks like codes and their names, with no parents. Pass it as "
            f"--labels. If it is a hierarchy, give it a header. {_HEADERS}"
        )
    if len(wide) > 1 and _are_names_and_codes([cells for _, cells in wide]):
        raise InputError(
            f"{grid.name}: this looks like names and their codes, and not like parents and their "
            "children. Head the columns 'name' and 'code', or else 'parent' and 'child'."
        )
    if wide:
        _check_first_row(grid._replace(rows=wide))
    edges, paths = [], []
    for number, cells in grid.rows:
        where = f"{grid.name}, line {number}"
        if any(len(cell) > limits.MAX_LABEL_CHARACTERS for cell in cells):
            limit = limits.MAX_LABEL_CHARACTERS
            raise limits.exceeded(where, "characters in a label", limit, "Is this a hierarchy?")
        names: list[LabelPath] = [split_path(as_code(c), options.path_separator) for c in cells]
        if not names[0] and any(names):
            raise InputError(f"{where}: no parent. Repeat it on every line.")
        paths += [cell for cell in names if len(cell) > 1]
        edges += [(names[0][-1], child[-1]) for child in names[1:] if child]
    _refuse_other_columns(grid)
    return edges + edges_from_paths(paths, grid.name)


def _is_code(name: str) -> bool:
    return bool(_CODE.fullmatch(name) or URI.fullmatch(name))


def _are_names_and_codes(rows: Sequence[list[str]]) -> bool:
    """Whether each row is a name of its own beside one code, as in MeSH's list of trees."""
    names = {cells[0] for cells in rows}
    are_pairs = all(len(cells) == 2 and _is_code(as_code(cells[1])) for cells in rows)
    if not are_pairs or any(_is_code(as_code(name)) for name in names):
        return False
    codes = {cells[1] for cells in rows}
    return len(names) == len(rows) or any(code.rpartition(".")[0] in codes for code in codes)


def _check_first_row(grid: TermGrid) -> None:
    """Keeps a header that is not understood from becoming an edge."""
    (number, first), *rest = grid.rows
    if not is_isolated(first, grid.rows):
        return
    names, others = list(filter(None, first)), [c for _, cells in rest for c in cells if c]
    # A header is in words above codes, or in capitals above small letters, or the reverse.
    stands_out = len(rest) > 1 and any(
        not any(map(test, names)) and all(map(test, others))
        for test in (lambda name: _is_code(as_code(name)), str.islower, lambda n: n[0].isupper())
    )
    if is_vague_header(first) or stands_out:
        raise InputError(
            f"{grid.name}, line {number}: {listed(names)} looks like a header, but does not say "
            f"which column is the parent. {_HEADERS}"
        )
    if len(rest) >= _ENOUGH_ROWS and not any(is_isolated(row, rest) for _, row in rest[:100]):
        warn(
            f"{grid.name}, line {number}: {listed(names)} is read as a parent and its child, "
            f"though it may be a header. {_HEADERS}"
        )


def _refuse_other_columns(grid: TermGrid) -> None:
    """A parent's children would not be listed again, but a remark or an upper level is."""
    lasts = {tuple(cells[2:][-1:]) for _, cells in grid.rows[1:]}  # The first may name the column.
    if len(grid.rows) >= _ENOUGH_ROWS and len(lasts) == 1 and any(last := lasts.pop()):
        raise InputError(f"{grid.name}: line after line ends in {listed(last)}. {_HEADERS}")
    seen: dict[tuple[str, str], list[str]] = {}
    for number, cells in grid.rows:
        names = list(filter(None, cells))
        for pair in pairwise(names):
            if seen.setdefault(pair, names) != names and seen[pair][0] in names:
                raise InputError(
                    f"{grid.name}, line {number}: the columns may be levels, or a parent and its "
                    "children. Head them 'level 1', 'level 2' and so on, or 'parent', 'children'."
                )
