"""Finds which column of a table of labels holds the codes, and which label is above which."""

import re
from collections.abc import Iterable, Sequence

from keras_capsmlc.data.columns.paths import edges_from_paths
from keras_capsmlc.data.columns.usual_names import name_words, plain_name
from keras_capsmlc.data.notices import built
from keras_capsmlc.data.request import ReadOptions
from keras_capsmlc.data.vocabulary.term_grid import TermGrid
from keras_capsmlc.data.vocabulary.term_header import heading
from keras_capsmlc.data.vocabulary.term_table import LEAF, TermTable
from keras_capsmlc.errors import InputError
from keras_capsmlc.hierarchy import Hierarchy

Edges = list[tuple[str, str]]

_NULL = {"NULL", "null", "None", "\\N", "nan", "NaN", "<NA>", "N/A", "n/a", "#N/A", "-", "(none)"}
# These can be labels too: North America, or class 0.
_PERHAPS_NULL = {"NA", "0", "-1", "none", "root", "Root", "ROOT"}
_NUMBER = re.compile(r"-?\d[\d.,]*([eE][+-]?\d+)?")


def open_table(grid: TermGrid, options: ReadOptions) -> TermTable:
    """Returns the table of a grid that has a header."""
    return TermTable(_one_child_a_row(grid, TermTable(grid, options)), options)


def _one_child_a_row(grid: TermGrid, table: TermTable) -> TermGrid:
    """Rewrites a table of parents and their children, so that each row is about one child."""
    columns = table.having("child", "children")
    has_own_rows = not table.having("child") and table.having("label", "term", "name", "code")
    if not columns or not table.having("parent") or has_own_rows or grid.given:
        return grid
    stem = name_words(grid.header[columns[0]])
    named = [c for c in columns if name_words(grid.header[c])[-1:] in (["name"], ["label"])]
    columns = named or [c for c in columns if name_words(grid.header[c]) == stem]
    # Further children may run on to the right of the last column.
    end = columns[-1] + 1
    spills = [[] if any(grid.header[end:]) else cells[end:] for _, cells in table.rows]
    lists = []
    for column in columns:
        cells = table.cells(column)
        commas = sum("," in cell for cell in cells) * 2 > len(cells) and not any(map(any, spills))
        is_plural = heading(grid.header[column]).role == "children"
        lists.append(table.lists(column, () if is_plural else cells, commas))
    kept = [c for c, name in enumerate(grid.header) if name and c not in table.having("child")]
    kept = [column for column in kept if column not in columns]
    rows = [
        (number, [child, *(cells[column] for column in kept)])
        for row, (number, cells) in enumerate(table.rows)
        for child in [*(child for each in lists for child in each[row]), *spills[row]]
        if child
    ]
    child = re.sub("(?i)children|narrower|unterbegriffe", "child", grid.header[columns[0]])
    return TermGrid(grid.name, [child, *(grid.header[column] for column in kept)], rows)


def code_column(table: TermTable, known: Iterable[str], for_hierarchy: bool) -> int:
    """Chooses the column that spells the labels as the texts do.

    Args:
        table: The table.
        known: The labels of the texts. They are only looked at if there is a choice.
        for_hierarchy: Whether the table is read for its edges alone. Its ids then serve only to
            link the rows, whereas a vocabulary is there to give names to ids.
    """
    if (named := table.given.get("label")) in table.keys:
        return named
    given = plain_name(table.options.label_column or "")
    label = table.having("label")
    has_plain_name = any(not table.headings[column].language for column in table.having("name"))
    order = [column for column, name in enumerate(table.header) if plain_name(name) == given != ""]
    order += table.having("child")
    if for_hierarchy:
        # What the parents are called, the children are called too.
        targets = [_target(table, column) for column in table.having("parent")]
        order += [c for c in targets if c is not None and c not in table.having("id")] + [LEAF]
    order += label if has_plain_name else []
    # Beside an id and a name, `category` is more likely a group than the label itself.
    is_group = has_plain_name and table.having("id")
    order += table.having("code", "label", *(() if is_group else ("term",)), "notation")
    order += [*table.having("name", "id"), LEAF] if for_hierarchy else [LEAF]
    order += table.having("id", "name", "term")
    order = [column for column in dict.fromkeys(order) if column in table.keys]
    if not order:
        if not table.rows:
            raise InputError(f"{table.name}: no labels. It is empty, or holds only a header.")
        raise table.refusal(
            "no column of labels", "Name it with --vocabulary_columns=label=COLUMN."
        )
    labels = set(known) if len(order) > 1 else set()
    return max(order, key=lambda column: len(labels.intersection(table.keys[column])))


def table_edges(table: TermTable, key: int) -> Edges:
    """Returns the `(parent, child)` edges, with each label as the column `key` spells it."""
    codes = table.keys[key]
    renamed = {path: code for path, code in zip(table.paths, codes, strict=True) if path and code}
    paths = [
        tuple(renamed.get(path[: depth + 1], name) for depth, name in enumerate(path))
        for path in table.paths
        if len(path) > 1
    ]
    edges: Edges = []
    for column in _parent_columns(table, key):
        paths += [path for cell in table.cells(column) if len(path := table.path(cell)) > 1]
        edges += linked(table, column, key)
    for column in table.having("children"):
        edges += [(child, parent) for parent, child in linked(table, column, key)]
    if (
        not edges
        and not paths
        and any("=" not in c for c in table.options.vocabulary_columns or ())
    ):
        return dotted_edges(codes, table.name)
    return edges + edges_from_paths(paths, table.name)


def _parent_columns(table: TermTable, key: int) -> list[int]:
    """`parent 1` and `parent 2` are two parents, but `parent id` and `parent name` are one."""
    columns = table.having("parent")
    own = [] if key == LEAF else name_words(table.header[key])[-1:]
    alike = [column for column in columns if name_words(table.header[column])[-1:] == own]
    linking = [column for column in columns if _target(table, column) is not None]
    stems = [name_words(table.header[column]) for column in alike or linking or columns]
    return [column for column in columns if name_words(table.header[column]) == stems[0]]


def _references(table: TermTable, column: int) -> list[list[str]]:
    names = {name for values in table.keys.values() for name in values}
    cells = table.cells(column)
    # A comma is part of a name, unless it stands between labels that have rows of their own.
    whole = {
        cell
        for cell in cells
        if table.code(cell) in names
        or (re.fullmatch(r"[^|;\n<\[({]*", cell) and "://" not in cell)
        and names.isdisjoint(part.strip() for part in cell.split(","))
    }
    rows = [[table.code(name) for name in row] for row in table.lists(column, whole)]
    # pandas writes whole numbers as `1.0` in a column that has a gap, as a root's parent is.
    floats = {f"{name}.0": name for name in names if name.isdecimal()}
    return [[name if name in names else floats.get(name, name) for name in row] for row in rows]


def _target(table: TermTable, column: int) -> int | None:
    """Returns the column in which the most of a column's references are found."""
    references = {name for row in _references(table, column) for name in row} - {""}
    found = {key: len(references.intersection(values)) for key, values in table.keys.items()}
    return max((key for key in found if found[key]), key=found.__getitem__, default=None)


def linked(table: TermTable, column: int, key: int) -> Edges:
    """Pairs each label that a column refers to with the label of the row."""
    references = _references(table, column)
    used = {name for row in references for name in row} - {""}
    if (target := _target(table, column)) is None:
        # Numbers that match no row are still ids, and must not become the names of parents.
        are_ids = all(map(_NUMBER.fullmatch, used - _NULL))
        target = next((c for c in table.having("id") if are_ids and c in table.keys), key)
    ids, codes = table.keys[target], table.keys[key]
    code_of = dict(zip(ids, codes, strict=True))
    unlisted = used - code_of.keys()
    nulls = unlisted & _NULL
    if len(unlisted) == 1 and (len(used) > 1 or target != key):
        nulls |= unlisted & _PERHAPS_NULL
    is_by_id = target != key and target in table.having("id", "code", "notation")
    links = []
    for row, names in enumerate(references):
        for name in names:
            # A database may mark a root by making it its own parent.
            is_root = name in nulls or (name == ids[row] and table.having("id"))
            if not name or is_root or not codes[row]:
                continue
            if name in unlisted and target != key:
                raise InputError(
                    f"{table.where(row)}: {name!r}, under {table.header[column]!r}, has no row "
                    "of its own. Add one, or empty the cell."
                )
            links.append((name, row))
    if is_by_id and len(set(code_of.values())) < len(code_of):
        # Two rows share a name, as `Other` often does, and that name implies neither parent.
        tree = built(Hierarchy, [(name, ids[row]) for name, row in links if ids[row]], table.name)
        paths = (tuple(code_of[each] for each in tree.close([one])[::-1]) for one in tree.labels)
        return edges_from_paths((tuple(dict.fromkeys(path)) for path in paths), table.name)
    return [(code_of.get(name) or name, codes[row]) for name, row in links]


def dotted_edges(codes: Sequence[str], source_name: str) -> Edges:
    """Hangs `1.2.3` from `1.2` or, if that is not listed, from `1`."""
    known = {code.rstrip("."): code for code in codes if code}
    edges = []
    for code, written in known.items():
        stem, _, last = code.rpartition(".")
        # In Dewey's and NACE's codes, `1.23` is below `1.2`. In an outline, it follows `1.22`.
        is_decimal = re.fullmatch(r"[1-9]\d+", last) and code[:-1] in known
        if stem and is_decimal and f"{stem}.9" not in known:
            raise InputError(
                f"{source_name}: {code!r} may be below {code[:-1]!r}, or beside it. Add a "
                "column 'parent'."
            )
        while stem and stem not in known:
            stem = stem.rpartition(".")[0]
        if stem:
            edges.append((known[stem], written))
    return edges
