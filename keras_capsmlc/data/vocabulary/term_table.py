"""A table with a row for each label: its code, its words, and what is above it."""

import re
from collections.abc import Iterable
from functools import cached_property
from statistics import fmean

from keras_capsmlc.data import limits
from keras_capsmlc.data.columns.label_separator import SEPARATORS
from keras_capsmlc.data.columns.paths import LabelPath, clean_name, split_path
from keras_capsmlc.data.columns.usual_names import TEXT, is_among, level_columns, plain_name
from keras_capsmlc.data.columns.written_lists import FASTTEXT_PREFIX, written_list
from keras_capsmlc.data.notices import listed
from keras_capsmlc.data.request import ReadOptions
from keras_capsmlc.data.vocabulary.term_grid import TermGrid
from keras_capsmlc.data.vocabulary.term_header import Heading, heading
from keras_capsmlc.errors import InputError

# The key under which the last name of each row's path stands beside the real columns.
LEAF = -1
_NAME_LENGTH = 60
_KEY_ROLES = ("child", "label", "code", "term", "notation", "id", "name")


def as_code(cell: str) -> str:
    """Spells a label as the readers of texts do: without `<` and `>`, or fastText's prefix."""
    is_angled = re.fullmatch(r"<[^<>\s][^<>]*>", cell)
    return clean_name(cell[1:-1] if is_angled else cell.removeprefix(FASTTEXT_PREFIX))


class TermTable:
    """The columns of a grid, by their roles. Columns are known by their places.

    Args:
        grid: A grid that has a header.
        options: Of these, `label_column` (where the table has it) and `path_separator` apply.
    """

    def __init__(self, grid: TermGrid, options: ReadOptions) -> None:
        self.name, self.header, self.options = grid.name, grid.header, options
        width = len(grid.header)
        self.rows = [(number, cells + [""] * (width - len(cells))) for number, cells in grid.rows]
        self.headings = [heading(name) for name in grid.header]
        self.levels = [grid.header.index(name) for name in level_columns(grid.header)]
        for place, name in enumerate(grid.header):
            if place in self.levels and not self.having("parent"):
                self.headings[place] = Heading("level")
            elif name and plain_name(name) == plain_name(options.label_column or ""):
                self.headings[place] = Heading(self.headings[place].role or "label")
        self.given = {role: self.header.index(name) for role, name in grid.given}
        for place, each in enumerate(self.headings):
            is_rival = each.role in self.given or (each.role == "level" and "label" in self.given)
            self.headings[place] = Heading("") if is_rival else each
        for role, name in grid.given:
            self.headings[self.header.index(name)] = Heading(role, heading(name).language)
        texts = [self.header[x] for x in self.having("") if is_among(self.header[x], TEXT)]
        if texts and self.having("label") and not grid.given:
            raise self.refusal(
                f"with a column {texts[0]!r}, it looks like labelled texts",
                "Give those as --data. If it is a vocabulary, pass --vocabulary_columns.",
            )

    def having(self, *roles: str) -> list[int]:
        """Returns the columns that have these roles, in the order of the roles."""
        return [i for role in roles for i, each in enumerate(self.headings) if each.role == role]

    def cells(self, column: int) -> list[str]:
        """Returns a column's cells as they are written."""
        return [cells[column] for _, cells in self.rows]

    def where(self, row: int) -> str:
        """Names a row for a message."""
        return f"{self.name}, line {self.rows[row][0]}"

    def refusal(self, cause: str, advice: str) -> InputError:
        """Returns the error for a header that lacks something."""
        columns = listed(filter(None, self.header), 20)
        return InputError(f"{self.name}: {cause}. The columns are {columns}. {advice}")

    @cached_property
    def keys(self) -> dict[int, list[str]]:
        """Each column that could identify the labels, with what it calls each row's label."""
        keys = {
            column: [self.code(cell) for cell in self.cells(column)]
            for column in self.having(*_KEY_ROLES)
        }
        if self.having("level", "path"):
            keys[LEAF] = [path[-1] if path else "" for path in self.paths]
        return {column: values for column, values in keys.items() if any(values)}

    @cached_property
    def paths(self) -> list[LabelPath]:
        """Each row's path from the top, as level columns or a column of paths give it."""
        if not self.having("level"):
            for column in self.having("path", "child", "label", "code", "term", "name"):
                paths = [self.path(cell) for cell in self.cells(column)]
                if any(len(path) > 1 for path in paths):
                    return paths
            return [()] * len(self.rows)
        paths = []
        above: list[str] = []
        for row, (_, cells) in enumerate(self.rows):
            names = [as_code(cells[column]) for column in self.levels]
            # A sheet leaves out, or merges, what is the same as in the row above.
            first = next((depth for depth, name in enumerate(names) if name), 0)
            if first and not any(above[:first]):
                raise InputError(f"{self.where(row)}: {names[first]!r} has no level above it.")
            above = above[:first] + names[first:] if any(names) else above
            paths.append(tuple(dict.fromkeys(filter(None, above))) if any(names) else ())
        return paths

    def path(self, cell: str) -> LabelPath:
        """Returns the names in a cell that may hold a path."""
        return split_path(as_code(cell), self.options.path_separator)

    def code(self, cell: str) -> str:
        """Returns the label that a cell names, which is the last on its path."""
        return "".join(self.path(cell)[-1:])

    def lists(self, column: int, whole: Iterable[str] = (), commas: bool = True) -> list[list[str]]:
        """Splits a column's cells by the one separator that it uses, except those in `whole`."""
        kept = set(whole)
        cells = self.cells(column)
        written = [
            [cell] if cell in kept else written_list(cell, self.where(row))
            for row, cell in enumerate(cells)
        ]
        rest = "".join(cell for cell, items in zip(cells, written, strict=True) if items is None)
        marks = [mark for mark in SEPARATORS if mark in rest and (commas or mark != ",")]
        lists = []
        for row, (cell, items) in enumerate(zip(cells, written, strict=True)):
            if items is None:
                items = cell.split(marks[0]) if marks else [cell]
            if not all(isinstance(item, str) for item in items):
                name = self.header[column]
                raise InputError(f"{self.where(row)}: expected names under {name!r}, not objects.")
            lists.append([name for item in items if (name := clean_name(item))])
        return lists

    def name_columns(self, key: int) -> dict[int, list[str]]:
        """Returns the columns that name the labels, with their cells, given that of the codes."""
        names = [column for column in self.having("name") if column != key]
        if not names and key in self.having("code", "notation", "id"):
            names = self.having("label", "term")[:1] or [c for c in [LEAF] if c in self.keys]
            # Many classifications call their short headings descriptions.
            notes = [c for c in self.having("description")[:1] if "description" not in self.given]
            names = names or [c for c in notes if fmean(map(len, self.cells(c))) <= _NAME_LENGTH]
        return {c: self.keys[c] if self._is_path(c) else self.cells(c) for c in names}

    def language(self, column: int) -> str:
        """Returns the language that a column's name gives, which may be none."""
        return "" if column == LEAF else self.headings[column].language

    def check_codes(self, codes: list[str]) -> None:
        """Refuses what is too long or too many to be labels."""
        advice = "Is this a table of labels?"
        if len(set(codes)) > limits.MAX_DISTINCT_LABELS:
            raise limits.exceeded(self.name, "labels", limits.MAX_DISTINCT_LABELS, advice)
        for row, code in enumerate(codes):
            if len(code) > limits.MAX_LABEL_CHARACTERS:
                limit = limits.MAX_LABEL_CHARACTERS
                raise limits.exceeded(self.where(row), "characters in a label", limit, advice)
            if len(self.paths[row]) > limits.MAX_PATH_DEPTH:
                limit = limits.MAX_PATH_DEPTH
                raise limits.exceeded(self.where(row), "names in a path", limit, advice)

    def _is_path(self, column: int) -> bool:
        if column == LEAF:
            return True
        return column in self.keys and any(len(self.path(c)) > 1 for c in self.cells(column))
