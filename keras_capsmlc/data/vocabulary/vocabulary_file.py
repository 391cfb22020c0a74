"""Reads a vocabulary: a table, a plain list, Annif's TSV or CSV, or SKOS."""

import dataclasses
import re
from collections.abc import Iterable

from keras_capsmlc.data.columns.written_lists import URI, as_mark
from keras_capsmlc.data.notices import built, listed, warn
from keras_capsmlc.data.opening import PathLike, Source
from keras_capsmlc.data.request import DEFAULT_OPTIONS, ReadOptions
from keras_capsmlc.data.vocabulary.skos import rdf_syntax, read_skos
from keras_capsmlc.data.vocabulary.term_edges import code_column, open_table, table_edges
from keras_capsmlc.data.vocabulary.term_grid import TermGrid, read_grid
from keras_capsmlc.data.vocabulary.term_header import is_vague_header
from keras_capsmlc.data.vocabulary.term_table import TermTable, as_code
from keras_capsmlc.errors import InputError
from keras_capsmlc.labels import Label, Labels

_PROSE_WORDS = 5


def read_labels(
    path: PathLike,
    language: str | None = None,
    options: ReadOptions | None = None,
    known: Iterable[str] = (),
) -> Labels:
    """Reads a vocabulary, and spells its codes as the readers of texts do.

    Args:
        path: A table with the column `label` and any of `name`, `synonyms`, `description` and
            `parent`; a list with one label a line; Annif's TSV or CSV; or SKOS.
        language: The language of the names to read. The default is that of `options`.
        options: What to do where a table is ambiguous.
        known: The labels of the texts. Of a table's ids, codes and names, those that match
            them become the codes.

    Raises:
        InputError: The file cannot be read, has no labels, or has a cycle.

    Example:

    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "labels.csv")
    ...     _ = path.write_text("label,name,parent\\n823,Fiction,\\n823.9,Fantasy,823")
    ...     read_labels(path)["823.9"].parents
    ('823',)
    """
    options = options or DEFAULT_OPTIONS
    language = language or options.language
    with Source(path).open() as content:
        if syntax := rdf_syntax(content):
            return read_skos(content, syntax, language)
        grid = read_grid(content, options, is_list=True)
    table = open_table(grid if grid.header else _with_usual_header(grid), options)
    key = code_column(table, known, for_hierarchy=False)
    table.check_codes(table.keys[key])
    _warn_of_unread(table, key)
    labels, retired = _entries(table, key, language)
    parents: dict[str, list[str]] = {}
    for parent, child in table_edges(table, key):
        if parent not in retired and child not in retired:
            parents.setdefault(child, []).append(parent)
    # A text labelled with a path has every label on it, so the vocabulary has them too.
    ends = {path[-1] for path in table.paths if path}
    implied = [name for path in table.paths for name in path[:-1] if name not in ends]
    for code in [*implied, *parents]:
        labels.setdefault(code, Label(code))
    if not labels:
        raise InputError(f"{table.name}: every label is deprecated.")
    entries = [
        dataclasses.replace(label, parents=tuple(dict.fromkeys(parents.get(code, ()))))
        for code, label in labels.items()
    ]
    return built(Labels, entries, table.name)


def _with_usual_header(grid: TermGrid) -> TermGrid:
    rows = [cells for _, cells in grid.rows]
    wide = [(number, cells) for number, cells in grid.rows if any(cells[1:])]
    if not wide:
        return grid._replace(header=["label"])
    if all(URI.fullmatch(as_code(cells[0])) for cells in rows):
        if not any(URI.fullmatch(as_code(cells[1])) for _, cells in wide):
            return grid._replace(header=["uri", "name", "notation"])
    elif all(re.search(r"\d", cells[0]) and not any(cells[2:]) for cells in rows):
        are_named = not all(re.search(r"\d", cells[1]) for _, cells in wide)
        if are_named and len({cells[0] for cells in rows}) == len(rows):
            return grid._replace(header=["label", "name"])
    raise InputError(
        f"{grid.name}, line {wide[0][0]}: expected a header that says what the columns hold: "
        f"'label', and any of 'name', 'synonyms', 'description' and 'parent'. "
        f"Received: {listed(filter(None, wide[0][1]))}"
    )


def _entries(table: TermTable, key: int, language: str | None) -> tuple[dict[str, Label], set[str]]:
    """Returns the labels in use, and the codes of the deprecated ones."""
    words = table.words(key, language)
    # Annif keeps a deprecated subject's URI, and takes its names away.
    is_annif = table.header[key] == "uri" and any(name for name, _, _ in words)
    flags = table.having("deprecated")
    labels: dict[str, Label] = {}
    retired = set()
    for row, (code, (name, synonyms, text)) in enumerate(zip(table.keys[key], words, strict=True)):
        if not code:
            if name or synonyms or text:
                raise InputError(f"{table.where(row)}: no label. Fill it in, or remove the row.")
        elif (is_annif and not name) or any(as_mark(table.rows[row][1][c]) for c in flags):
            retired.add(code)
        else:
            # A label may have a row for each of its parents or synonyms.
            first = labels.get(code, Label(code))
            if name and first.name not in ("", name):
                raise InputError(
                    f"{table.where(row)}: {code!r} is called {name!r} here, but {first.name!r} "
                    "above. Keep one as its name, and list the other under 'synonyms'."
                )
            notes = " ".join(dict.fromkeys(filter(None, [first.description, text])))
            others = tuple(dict.fromkeys([*first.synonyms, *synonyms]))
            labels[code] = Label(code, first.name or name, others, notes)
    return labels, retired - labels.keys()


def _warn_of_unread(table: TermTable, key: int) -> None:
    width = max((place + 1 for place, name in enumerate(table.header) if name), default=0)
    for row, (_, cells) in enumerate(table.rows):
        if any(cells[width:]):
            raise InputError(
                f"{table.where(row)}: {listed(filter(None, cells[width:]))} has no header above "
                "it. Name its column, or put quotes around a cell that holds the separator."
            )
    is_name = key in table.having("code", "notation", "id") and not table.having("name", "label")
    unread = [] if is_name else [column for column in table.having("term") if column != key]
    for column in table.having(""):
        sizes = [len(cell.split()) for cell in table.cells(column) if cell]
        is_prose = sum(sizes) >= _PROSE_WORDS * len(sizes)
        if sizes and (is_prose or is_vague_header(["label", table.header[column]])):
            unread.append(column)
    if unread:
        warn(
            f"{table.name}: not read: {listed(table.header[column] for column in unread)}. To "
            "use a column, call it 'name', 'synonyms', 'description' or 'parent'."
        )
