"""A table with a row for each label: which column holds the codes, and what is above each."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, product

from keras_capsmlc.data import limits
from keras_capsmlc.data.columns.cells import (
    FASTTEXT_PREFIX,
    LabelPath,
    clean_name,
    edges_from_paths,
    first_separator,
    split,
    split_path,
    written_list,
)
from keras_capsmlc.data.columns.usual_names import level_columns, name_words, plain_name
from keras_capsmlc.data.notices import built, listed
from keras_capsmlc.data.read_options import NONE, ReadOptions
from keras_capsmlc.data.vocabulary import term_grid
from keras_capsmlc.data.vocabulary.term_grid import KEY_ROLES, TermGrid, heading, link_kind
from keras_capsmlc.errors import InputError
from keras_capsmlc.hierarchy import Hierarchy

Edges = list[tuple[str, str]]

_NULL = {"NULL", "null", "None", "\\N", "nan", "NaN", "<NA>", "N/A", "n/a", "#N/A", "-", "(none)"}
_NULL.add("http://www.w3.org/2002/07/owl#Thing")
# These can be labels too: North America, or class 0.
_PERHAPS_NULL = {"NA", "0", "-1", "none", "root", "Root", "ROOT"}
_NUMBER = re.compile(r"-?\d[\d.,]*([eE][+-]?\d+)?")


def as_code(cell: str) -> str:
    """Spells a label as the readers of texts do: without `<` and `>`, or fastText's prefix."""
    is_angled = re.fullmatch(r"<[^<>\s][^<>]*>", cell)
    return clean_name(cell[1:-1] if is_angled else cell.removeprefix(FASTTEXT_PREFIX))


@dataclass(eq=False)
class Column:
    """A column's name, its role and language as `heading` gives them, and its cells."""

    name: str
    role: str
    language: str
    cells: list[str]
    path_separator: str | None

    @cached_property
    def paths(self) -> list[LabelPath]:
        """The names in each cell, which may hold a path."""
        return [split_path(as_code(cell), self.path_separator) for cell in self.cells]

    @cached_property
    def codes(self) -> list[str]:
        """The label that each cell names, which is the last on its path."""
        return [path[-1] if path else "" for path in self.paths]

    @property
    def has_paths(self) -> bool:
        """Whether any cell holds a path."""
        return any(path[1:] for path in self.paths)


class TermTable:
    """The columns of a grid that has a header, by their roles.

    Attributes:
        keys: The columns that could identify the labels.
        paths: Each row's path from the top, if level columns or a column of paths give it.
    """

    def __init__(self, grid: TermGrid, options: ReadOptions) -> None:
        self.name, self.options, self.given = grid.name, options, grid.given
        self._numbers, self.columns = [number for number, _ in grid.rows], []
        if not grid.rows:
            raise InputError(f"{self.name}: no labels. It is empty, or holds only a header.")
        for place, name in enumerate(grid.header):
            role, language = heading(name)
            if name and plain_name(name) == plain_name(options.label_column or ""):
                role = role or "label"
            role = grid.given.get(name) or ("" if role in grid.given.values() else role)
            cells = [row[place] if place < len(row) else "" for _, row in grid.rows]
            mark = options.path_separator
            if role == "name" and not mark and ("uri" in grid.header or not _branch(cells)):
                mark = NONE  # Annif's names are never paths, and nor is a lone `Size > 5 mm`.
            self.columns.append(Column(name, role, language, cells, mark))
        parents, children = self.having("parent"), self.having("child", "children")
        links = parents or self.having("children")
        for column in self.having("relation", "") if links else ():
            if column.role or term_grid.are_relations(column.cells):
                self._keep_edges(column, links)
        # With a list of children, or several of them, a row is about their parent.
        is_series = len({tuple(name_words(each.name)) for each in children}) < len(children)
        if parents and (is_series or self.having("children")) and not self.having(*KEY_ROLES[1:]):
            for column in [*parents, *children]:
                column.role = "label" if column in parents else "children"
        elif not parents and "label" not in grid.given.values() and level_columns(grid.header):
            self._add_levels(level_columns(grid.header))
        self.keys = [column for column in self.having(*KEY_ROLES) if any(column.cells)]
        paths = (each.paths for each in [*self.having("path"), *self.keys] if each.has_paths)
        self.paths: list[LabelPath] = next(paths, [])

    def _keep_edges(self, relation: Column, links: Sequence[Column]) -> None:
        """Empties the links that a column calls `related` or the like, and refuses another mix."""
        for row, link in product(range(len(relation.cells)), links):
            if link_kind(relation.cells[row]) == "aside":
                link.cells[row] = ""
        kinds = sorted({kind.casefold() for kind in compress(relation.cells, links[0].cells)})
        if kinds[1:] and {*map(link_kind, kinds)} != {"edge"}:
            cause = f"{relation.name!r} names several kinds of link: {listed(kinds)}"
            raise self.refusal(cause, "Keep the rows that give a parent, and remove that column.")

    def _add_levels(self, names: Sequence[str]) -> None:
        """Replaces the columns of levels with one of paths."""
        levels = [next(each for each in self.columns if each.name == name) for name in names]
        joined, above = Column(" > ".join(names), "path", "", [], None), [""]
        joined.paths = []
        for row, path in enumerate(zip(*(each.codes for each in levels), strict=True)):
            # A sheet leaves out, or merges, what is the same as in the row above.
            first = next((depth for depth, name in enumerate(path) if name), 0)
            if first and not any(above[:first]):
                raise InputError(f"{self.where(row)}: {path[first]!r} has no level above it.")
            above = [*above[:first], *path[first:]] if any(path) else above
            joined.paths.append(tuple(dict.fromkeys(filter(None, above))) if any(path) else ())
        joined.cells = joined.codes
        self.columns = [joined, *(x for x in self.columns if x not in levels)]

    def having(self, *roles: str) -> list[Column]:
        """Returns the columns that have these roles, in the order of the roles."""
        return [column for role in roles for column in self.columns if column.role == role]

    @property
    def has_links(self) -> bool:
        """Whether it says which label is above which."""
        return bool(self.having("parent", "children") or self.paths)

    def where(self, row: int) -> str:
        """Names a row for a message."""
        return f"{self.name}, line {self._numbers[row]}"

    def refusal(self, cause: str, advice: str) -> InputError:
        """Returns the error for a header that lacks something."""
        columns = listed((column.name for column in self.columns if column.name), 20)
        return InputError(f"{self.name}: {cause}. The columns are {columns}. {advice}")

    def key(self, known: Iterable[str], for_hierarchy: bool) -> Column:
        """Chooses the column that spells the labels as the texts do.

        Args:
            known: The labels of the texts. They are only looked at if there is a choice.
            for_hierarchy: Whether the table is read for its edges alone. Its ids then serve only
                to link the rows, whereas a vocabulary is there to give names to ids.
        """
        wanted = plain_name(self.options.label_column or "")
        has_name = any(not column.language for column in self.having("name"))
        order: list[Column | None] = [x for x in self.keys if plain_name(x.name) == wanted != ""]
        order += sorted(self.having("child"), key=lambda x: "name" not in name_words(x.name))
        if for_hierarchy:  # What the parents are called, the children are called too.
            targets = map(self.target, self.having("parent"))
            order += [x for x in targets if x and x.role != "id"] + self.having("path")
        # Beside an id and a name, `category` is more likely a group than the label itself.
        terms = [] if has_name and self.having("id") else ["term"]
        codes = ["label", "code"] if has_name else ["code", "label"]
        order += self.having(*codes, *terms, "notation")
        order += self.having("name", "id") if for_hierarchy else self.having("path", "id", "name")
        keys = [x for x in self.keys if self.given.get(x.name) == "label"]
        keys = keys or [x for x in dict.fromkeys([*order, *self.keys]) if x and x in self.keys]
        labels = set(known) if len(keys) > 1 else set()
        key = max(keys, key=lambda column: len(labels.intersection(column.codes)))
        limits.DISTINCT_LABELS.check(len(set(key.codes)), self.name)
        limits.LABEL.check(max(map(len, key.codes)), self.name)
        limits.PATH.check(max(map(len, self.paths), default=0), self.name)
        return key

    def edges(self, key: Column) -> Edges:
        """Returns the `(parent, child)` edges, with each label as the column `key` spells it."""
        code_of = dict(zip(self.paths, key.codes, strict=False))
        paths = [
            tuple(code_of.get(path[: depth + 1]) or name for depth, name in enumerate(path))
            for path in self.paths
            if path[1:]
        ]
        # `parent 1` and `parent 2` are two parents, but `parent id` and `parent name` are one.
        parents, edges = self.having("parent"), []
        alike = [x for x in parents if name_words(x.name)[-1:] == name_words(key.name)[-1:]]
        first = (alike or [x for x in parents if self.target(x)] or parents)[:1]
        for column in (x for x in parents if name_words(x.name) == name_words(first[0].name)):
            paths += [path for path in column.paths if path[1:]]
            edges += self.linked(column, key)
        for column in self.having("children"):
            edges += [(parent, child) for child, parent in self.linked(column, key)]
        return edges + edges_from_paths(paths, self.name)

    def linked(self, column: Column, key: Column) -> Edges:
        """Pairs each label that a column refers to with the label of the row."""
        references = self._references(column)
        used = {name for names in references for name in names}
        # Numbers that match no row are still ids, and must not become the names of parents.
        ids = [x for x in self.keys if x.role == "id" and all(map(_NUMBER.fullmatch, used - _NULL))]
        target = self.target(column) or next(iter(ids), key)
        code_of = dict(zip(target.codes, key.codes, strict=True))
        unlisted = used - code_of.keys()
        may_be_null = len(unlisted) == 1 and (len(used) > 1 or target is not key)
        nulls = unlisted & (_NULL | _PERHAPS_NULL if may_be_null else _NULL)
        links = [
            (name, row)
            for row, names in enumerate(references)
            for name in names
            # A database may mark a root by making it its own parent.
            if key.codes[row] and name not in nulls and name != target.codes[row]
        ]
        for name, row in links:
            # A spreadsheet may have made 8.23E+02 of a parent's code.
            if name in unlisted and (target is not key or re.fullmatch(r"[\d.,]+E\+\d+", name)):
                raise InputError(
                    f"{self.where(row)}: {name!r}, under {column.name!r}, has no row of its own. "
                    "Add one, or empty the cell."
                )
        if target.role in ("id", "code", "notation") and len({*code_of.values()}) < len(code_of):
            # Two rows share a name, as `Other` often does, and that name implies neither parent.
            by_id = [(name, target.codes[row]) for name, row in links if target.codes[row]]
            tree = built(Hierarchy, by_id, self.name)
            paths = (map(code_of.__getitem__, tree.close([one])[::-1]) for one in tree.labels)
            return edges_from_paths((tuple(dict.fromkeys(path)) for path in paths), self.name)
        return [(code_of.get(name) or name, key.codes[row]) for name, row in links]

    def lists(self, column: Column, whole: Iterable[str] = ()) -> list[list[str]]:
        """Splits a column's cells by the one separator that it uses, except those in `whole`."""
        kept, cells = set(whole), list(enumerate(column.cells))
        lists = [[x] if x in kept else written_list(x, self.where(row)) for row, x in cells]
        mark = first_separator(cell for row, cell in cells if lists[row] is None)
        found = [split(x, mark) if lists[row] is None else lists[row] or [] for row, x in cells]
        if not all(isinstance(item, str) for items in found for item in items):
            raise InputError(f"{self.name}: expected names under {column.name!r}, not objects.")
        return [[name for item in items if (name := clean_name(item))] for items in found]

    def _references(self, column: Column) -> list[list[str]]:
        names = {name for key in self.keys for name in key.codes}
        commas = [cell for cell in column.cells if re.fullmatch(r"[^|;\n<\[({/]*,[^|;\n]*", cell)]
        # A comma is part of a name, unless it stands between labels that have rows of their own.
        whole = [cell for cell in commas if names.isdisjoint(map(str.strip, cell.split(",")))]
        if column.role == "children" and len(commas) * 2 > len(column.cells):
            whole = []
        whole += [x for x, code in zip(column.cells, column.codes, strict=True) if code in names]
        # pandas writes whole numbers as `1.0` in a column that has a gap, as a root's parent is.
        spelled = {f"{x}.0": x for x in names if x.isdecimal() and f"{x}.0" not in names}
        mark = self.options.path_separator
        return [
            [spelled.get(name, name) for x in items for name in split_path(as_code(x), mark)[-1:]]
            for items in self.lists(column, whole)
        ]

    def target(self, column: Column) -> Column | None:
        """Returns the column in which the most of a column's references are found."""
        references = {name for names in self._references(column) for name in names}
        found = {key: len(references.intersection(key.codes)) for key in self.keys}
        return max(filter(found.get, found), key=found.__getitem__, default=None)


def _branch(cells: Sequence[str]) -> bool:
    """Tells whether any cell is a path whose top another cell shares, as in a tree."""
    tops = Counter(top for cell in cells for top in split_path(cell)[:1])
    return any(tops[path[0]] > 1 for path in map(split_path, cells) if path[1:])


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
