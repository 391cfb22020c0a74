"""Reads a hierarchy of pairs, paths, levels, ids, dotted codes or SKOS, and checks it."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import scipy.sparse

from keras_capsmlc.data import limits
from keras_capsmlc.data.columns.cells import URI, edges_from_paths, split_path
from keras_capsmlc.data.input_file import InputFile, PathLike
from keras_capsmlc.data.notices import built, listed
from keras_capsmlc.data.read_options import DEFAULT_OPTIONS, ReadOptions
from keras_capsmlc.data.vocabulary import term_grid
from keras_capsmlc.data.vocabulary.skos import rdf_syntax, read_skos
from keras_capsmlc.data.vocabulary.term_grid import TermGrid, is_isolated
from keras_capsmlc.data.vocabulary.term_table import Edges, TermTable, as_code, dotted_edges
from keras_capsmlc.errors import InputError
from keras_capsmlc.hierarchy import Hierarchy

_RCV1_ROOT = "Root"
_CODE = re.compile(rf"[A-Za-z]{{0,3}}\d[\w.]*|{URI.pattern}")
_ENOUGH_PAIRS = 5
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

    Returns:
        The hierarchy.

    Raises:
        InputError: The file cannot be read, has a header that is not understood, has no edges,
            or has a cycle.

    Example:

    >>> from keras_capsmlc.data import SAMPLE_PATH
    >>> read_hierarchy(SAMPLE_PATH / "hierarchy.tsv").parents("role::program")
    ('role',)
    """
    source = InputFile(path)
    with source.open() as content:
        if syntax := rdf_syntax(content):
            edges = list(read_skos(content, syntax, None).hierarchy.edges)
        elif not (grid := term_grid.read_grid(content, options)).header:
            edges = _without_header(grid, options)
        else:
            edges = _under_header(TermTable(grid, options), known) if grid.rows else []
    if not edges:
        raise InputError(
            f"{source.name}: no parent has a child. Write 'parent<TAB>child', 'parent,child' or "
            "'Parent > Child' on each line, or pass --path_separator."
        )
    # RCV1's taxonomy hangs its top level from a `Root` that is no label.
    if edges[0][0] == _RCV1_ROOT and all(child != _RCV1_ROOT for _, child in edges):
        edges = [edge for edge in edges if edge[0] != _RCV1_ROOT]
    return built(Hierarchy, edges, source.name)


def _under_header(table: TermTable, known: Iterable[str]) -> Edges:
    if not table.keys:
        raise table.refusal("the header is not understood", _HEADERS)
    key = table.key(known, for_hierarchy=True)
    if table.has_links:
        return table.edges(key)
    for column in table.having("code", "notation", "id", "label"):
        if edges := dotted_edges(column.codes, table.name):
            # The ids of an outline only link its rows, but codes are what texts are given.
            names = dict(zip(column.codes, key.codes, strict=True))
            is_unique = len(set(names.values())) == len(names) and all(names.values())
            return [(names[a], names[b]) for a, b in edges] if is_unique else edges
    raise table.refusal("the header does not say which label is above which", _HEADERS)


def _without_header(grid: TermGrid, options: ReadOptions) -> Edges:
    wide = [row for row in grid.rows if sum(map(bool, row[1])) > 1]
    firsts = [as_code(cells[0]) for _, cells in grid.rows]
    are_codes = all(map(_is_code, firsts)) and len(set(firsts)) == len(firsts)
    if are_codes and not any(_is_code(cells[1]) for _, cells in wide):
        paths = [split_path(cells[1], options.path_separator) for _, cells in wide]
        edges = edges_from_paths(paths, grid.name) if any(p[1:] for p in paths) else []
        if (edges := edges or dotted_edges(firsts, grid.name)) or not wide:
            return edges
    if wide:
        _check_first_row(grid._replace(rows=wide))
        _check_columns(grid._replace(rows=wide))
    edges, paths = [], []
    for number, cells in grid.rows:
        limits.LABEL.check(max(map(len, cells)), where := f"{grid.name}, line {number}")
        names = [split_path(as_code(cell), options.path_separator) for cell in cells]
        if not names[0] and any(names):
            raise InputError(f"{where}: no parent. Repeat it on every line.")
        paths += [cell for cell in names if len(cell) > 1]
        edges += [(names[0][-1], child[-1]) for child in names[1:] if child]
    return edges + edges_from_paths(paths, grid.name)


def _is_code(cell: str) -> bool:
    return bool(_CODE.fullmatch(as_code(cell)))


def _check_first_row(grid: TermGrid) -> None:
    """Keeps a header that is not understood from becoming an edge."""
    (number, first), *rest = grid.rows
    if not is_isolated(first, grid.rows):
        return
    names, others = list(filter(None, first)), [c for _, cells in rest for c in cells if c]
    # A header is in words above codes, or in capitals above small letters, or the reverse.
    stands_out = len(rest) > 1 and any(
        not any(map(test, names)) and all(map(test, others))
        for test in (_is_code, str.islower, lambda n: n[0].isupper())
    )
    is_only = len(rest) >= _ENOUGH_PAIRS and not any(is_isolated(x, rest) for _, x in rest[:100])
    if term_grid.is_vague_header(first) or stands_out or is_only:
        raise InputError(
            f"{grid.name}, line {number}: {listed(names)} looks like a header, but does not say "
            f"which column is the parent. {_HEADERS}"
        )


def _check_columns(grid: TermGrid) -> None:
    """Parents and children look alike, unlike codes and names, a weight, a remark or a level."""
    columns = list(zip(*(cells for _, cells in grid.rows), strict=False))
    kinds = [{*map(_is_code, column)} for column in columns if all(column)]
    # Groups with names may well have labels with codes below them.
    are_groups = kinds == [{False}, {True}] and not dotted_edges(columns[1], grid.name)
    are_groups &= len({*columns[0]}) < len(grid.rows) or len(grid.rows) == 1
    if {True} in kinds and {False} in kinds and not are_groups:
        raise InputError(
            f"{grid.name}: this looks like names and their codes, and not like parents and their "
            f"children. If it is, pass it as --labels, or head them 'name' and 'code'. {_HEADERS}"
        )
    for column in columns[1:] if len(columns) > 2 and grid.rows[1:] else ():
        is_constant = column[2:] and column[1] and len({*column[1:]}) == 1  # Below any header.
        if is_constant or term_grid.are_relations(column):
            raise InputError(f"{grid.name}: line after line has {listed(column[1:2])}. {_HEADERS}")
    if all(": " in cell for cell in columns[0]) and not any(": " in x for x in columns[1]):
        raise InputError(f"{grid.name}: write a tab or a comma after a parent, and not a colon.")
    seen: dict[tuple[str, str], list[str]] = {}
    for number, cells in grid.rows:
        names = list(filter(None, cells))
        for pair in pairwise(names):
            if seen.setdefault(pair, names) != names and seen[pair][0] in names:
                raise InputError(
                    f"{grid.name}, line {number}: the columns may be levels, or a parent and its "
                    "children. Head them 'level 1', 'level 2' and so on, or 'parent', 'children'."
                )


def hierarchy_warning(hierarchy: Hierarchy, matrix: Any, names: Sequence[str]) -> str | None:
    """Says so if the labels suggest that a hierarchy is upside down, or is not theirs.

    Args:
        hierarchy: The hierarchy.
        matrix: `[texts, labels]`, sparse or dense, of the labels as they were given, without the
            ancestors that the hierarchy adds. Repeated rows make no difference.
        names: The label of each column.

    Returns:
        The warning, or `None` if there is no cause for one.

    Example:

    >>> wrong = Hierarchy([("Owls", "Birds"), ("Tits", "Birds")])
    >>> hierarchy_warning(wrong, [[1, 1, 0], [1, 0, 1]], ["Birds", "Owls", "Tits"])[:33]
    'The hierarchy may be upside down.'
    """
    by_label = scipy.sparse.lil_array(scipy.sparse.csr_array(matrix).T != 0).rows
    texts = {name: set(rows) for name, rows in zip(names, by_label, strict=False) if rows}
    if hierarchy.edges and texts and texts.keys().isdisjoint(hierarchy.labels):
        return (
            f"The hierarchy has none of the texts' labels. It has {listed(hierarchy.labels, 3)}, "
            f"and they have {listed(texts, 3)}. Spell the labels alike in both."
        )
    votes = {edge: _vote(hierarchy, *edge, texts) for edge in hierarchy.edges}
    against = [edge for edge, vote in votes.items() if vote < 0]
    if len(against) < 2 or len(against) <= 2 * sum(vote > 0 for vote in votes.values()):
        return None
    parent, child = against[0]
    return (
        f"The hierarchy may be upside down. It puts {parent!r} above {child!r}, but the texts' "
        f"labels suggest the reverse, as for {len(against):,} of its {len(votes):,} edges. Head "
        "its columns 'parent' and 'child'."
    )


def _vote(hierarchy: Hierarchy, parent: str, child: str, texts: dict[str, set[int]]) -> int:
    """Returns 1 if the texts support an edge, -1 if they support its reverse, and otherwise 0."""
    above, below = texts.get(parent), texts.get(child)
    # The narrower label has fewer texts, and nearly all of them have the broader one.
    if above and below and len(above & below) >= 0.9 * min(len(above), len(below)):
        return (len(above) > len(below)) - (len(above) < len(below))
    # Texts may have only their narrowest labels. A tree then shows by branching downwards.
    upwards, downwards = len(hierarchy.parents(child)), len(hierarchy.children(parent))
    if upwards > 1 == downwards:
        return -int(above is not None)
    return int(below is not None and (above is None or downwards > 1 == upwards))
