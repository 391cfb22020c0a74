"""Reads a vocabulary: a table, a plain list, Annif's TSV or CSV, or SKOS."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise

from keras_capsmlc.data.columns.usual_names import name_words
from keras_capsmlc.data.columns.written_lists import URI, as_mark
from keras_capsmlc.data.notices import built, listed, warn
from keras_capsmlc.data.opening import PathLike, Source
from keras_capsmlc.data.request import DEFAULT_OPTIONS, ReadOptions
from keras_capsmlc.data.vocabulary.languages import Tagged, choose_language, named_label
from keras_capsmlc.data.vocabulary.skos import rdf_syntax, read_skos
from keras_capsmlc.data.vocabulary.term_edges import code_column, linked, open_table, table_edges
from keras_capsmlc.data.vocabulary.term_grid import TermGrid, read_grid
from keras_capsmlc.data.vocabulary.term_header import is_vague_header
from keras_capsmlc.data.vocabulary.term_table import TermTable, as_code
from keras_capsmlc.errors import InputError
from keras_capsmlc.labels import Labels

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
        language: The language of the names to show. The default is that of `options`.
        options: What to do where a table is ambiguous.
        known: The labels of the texts. Of a table's ids, codes and names, those that match
            them become the codes.

    Raises:
        InputError: The file cannot be read, has no labels, or is a table with a cycle.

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
            labels, used = read_skos(content, syntax, language), set(known)
        else:
            grid, used = read_grid(content, options, is_list=True), set(known)
            table = open_table(grid if grid.header else _with_usual_header(grid), options)
            labels = _from_table(table, code_column(table, used, for_hierarchy=False), language)
    if used and not any(code in labels for code in labels.resolve(used)):
        warn(
            f"{content.name}: it has none of the texts' labels. It has {listed(labels.codes, 3)}, "
            f"and they have {listed(sorted(used), 3)}. If another column holds them, pass "
            "--vocabulary_columns=label=COLUMN."
        )
    return labels


def _with_usual_header(grid: TermGrid) -> TermGrid:
    rows = [cells for _, cells in grid.rows]
    wide = [(number, cells) for number, cells in grid.rows if any(cells[1:])]
    if not wide:
        return grid._replace(header=["label"])
    if all(URI.fullmatch(as_code(cells[0])) or cells[0][:1] == "<" for cells in rows):
        are_codes = all(re.fullmatch(r"\S*\d\S*", c[1]) and any(c[2:]) for _, c in wide)
        if not are_codes and not any(URI.fullmatch(as_code(cells[1])) for _, cells in wide):
            return grid._replace(header=["uri", "name", "notation"])
    elif all(re.search(r"\d", cells[0]) and not any(cells[2:]) for cells in rows):
        are_named = not all(re.search(r"\d", cells[1]) for _, cells in wide)
        if are_named and len({cells[0] for cells in rows}) == len(rows):
            return grid._replace(header=["label", "name"])
    raise InputError(
        f"{grid.name}, line {wide[0][0]}: expected a header that says what the columns hold. "
        f"Received: {listed(filter(None, wide[0][1]))}. If that is one, pass --vocabulary_columns="
        "label=COLUMN,name=COLUMN. If not, list the columns, as in --vocabulary_columns=name,label."
    )


def _from_table(table: TermTable, key: int, language: str | None) -> Labels:
    codes = table.keys[key]
    table.check_codes(codes)
    names = table.name_columns(key)
    _check_unread(table, key, names)
    words = _words(table, codes, names)
    tags = (tag for each in words.values() for tag, _ in each["name"])
    language = choose_language(tags, language, table.name)
    links: dict[str, dict[str, dict[str, None]]] = defaultdict(lambda: defaultdict(dict))
    for role in ("related", "replaced_by"):
        for other, code in (link for c in table.having(role) for link in linked(table, c, key)):
            links[code][role][other] = None
    flags = [as_mark(cell) for column in table.having("deprecated") for cell in table.cells(column)]
    retired = {code for code, flag in zip(codes, flags, strict=False) if flag}
    retired |= {code for code in links if links[code]["replaced_by"]}
    # Annif keeps a deprecated subject's URI, and takes its names away.
    if table.header[key] == "uri" and any(each["name"] for each in words.values()):
        retired |= {code for code in words if not words[code]["name"]}
    for parent, child in table_edges(table, key):
        if parent not in retired and child not in retired:
            links[child]["parents"][parent] = None
    # A text labelled with a path has every label on it, so the vocabulary has them too.
    ends = {path[-1] for path in table.paths if path}
    implied = [name for path in table.paths for name in path[:-1] if name not in ends]
    labels = [
        named_label(
            code,
            words[code]["name"],
            words[code]["synonyms"],
            words[code]["description"],
            language,
            deprecated=code in retired,
            **links[code],
        )
        for code in dict.fromkeys([*words, *implied, *links])
    ]
    if not (in_use := [label for label in labels if not label.deprecated]):
        raise InputError(f"{table.name}: every label is deprecated.")
    others = [label for label in labels if label.deprecated]
    return built(lambda each: Labels(each, retired=others), in_use, table.name)


def _words(
    table: TermTable, codes: Sequence[str], names: dict[int, list[str]]
) -> dict[str, dict[str, list[Tagged]]]:
    """Gathers each label's names, synonyms and descriptions, which may lie in several rows."""
    notes = {column: table.cells(column) for column in table.having("description")}
    columns = [(c, "name", [[cell] for cell in cells]) for c, cells in names.items()]
    columns += [(c, "synonyms", table.lists(c)) for c in table.having("synonyms")]
    columns += [(c, "description", [[cell] for cell in cells]) for c, cells in notes.items()]
    words: dict[str, dict[str, list[Tagged]]] = defaultdict(lambda: defaultdict(list))
    firsts: dict[tuple[str, int], str] = {}
    for row, code in enumerate(codes):
        own = words[code]
        for column, role, cells in columns:
            tag = table.language(column)
            for text in filter(None, cells[row]):
                if not code:
                    raise InputError(
                        f"{table.where(row)}: no label. Fill it in, or remove the row."
                    )
                first = firsts.setdefault((code, column), text) if role == "name" else text
                if first != text:
                    raise InputError(
                        f"{table.where(row)}: {code!r} is called {text!r} here, but {first!r} "
                        "above. Keep one as its name, and list the other under 'synonyms'."
                    )
                own[role].append((tag, text))
    words.pop("", None)
    return words


def _check_unread(table: TermTable, key: int, names: dict[int, list[str]]) -> None:
    width = max((place + 1 for place, name in enumerate(table.header) if name), default=0)
    for row, (_, cells) in enumerate(table.rows):
        if any(cells[width:]):
            raise InputError(
                f"{table.where(row)}: {listed(filter(None, cells[width:]))} has no header above "
                "it. Name its column, or put quotes around a cell that holds the separator."
            )
    if table.options.vocabulary_columns:
        return
    unread = [column for column in table.having("term", "") if column not in (key, *names)]
    if is_flat := not table.having("parent", "children") and not any(table.paths):
        _refuse_unread_parents(table, key, unread)
    shown = (name for cells in (names or {key: table.keys[key]}).values() for name in cells if name)
    are_codes = all(re.fullmatch(r"\S*\d\S*", name) for name in shown)
    useful = []
    for column in unread:
        sizes = [len(cell.split()) for cell in table.cells(column) if re.search(r"[^\W\d]", cell)]
        is_prose = sum(sizes) >= _PROSE_WORDS * len(sizes)
        is_group = is_flat and is_vague_header(["label", table.header[column]])
        if (sizes and (are_codes or is_prose)) or (is_group and any(table.cells(column))):
            useful.append(table.header[column])
    if useful:
        role = "name=" if are_codes else "description="
        warn(
            f"{table.name}: {'its labels have no names, and ' * are_codes}not read: "
            f"{listed(useful)}. To use a column as the name, synonyms, description or parent, "
            f"pass it as in --vocabulary_columns={role + useful[0]!r}."
        )


def _refuse_unread_parents(table: TermTable, key: int, unread: Sequence[int]) -> None:
    """Looks for a column that refers to other rows, or for levels with ids and names."""
    for column in unread:
        for values in [*table.keys.values(), *map(table.cells, unread)]:
            if _refers(table.cells(column), values):
                name = table.header[column]
                raise table.refusal(
                    f"{name!r} may hold each label's parent",
                    f"If so, pass --vocabulary_columns={'parent=' + name!r}, and otherwise "
                    f"--vocabulary_columns={'label=' + table.header[key]!r}.",
                )
    stems: dict[str, dict[str, int]] = defaultdict(dict)
    for column, name in enumerate(table.header):
        *stem, last = name_words(name) or [""]
        stems[f"{stem} {re.findall('[0-9]+', name)}"]["id" if last == "code" else last] = column
    levels = [each for each in stems.values() if {"id", "name"} <= each.keys()]
    levels.sort(key=lambda each: (len({*table.cells(each["id"])}), -each["id"]))
    ids = [table.cells(each["id"]) for each in levels]
    if levels[1:] and all(len({*zip(a, b, strict=True)}) == len({*b}) for a, b in pairwise(ids)):
        paths = (">".join(table.header[each[part]] for each in levels) for part in ("id", "name"))
        raise table.refusal(
            "the columns may be levels",
            f"If so, pass --vocabulary_columns={'label={},name={}'.format(*paths)!r}, and "
            f"otherwise --vocabulary_columns={'label=' + table.header[key]!r}.",
        )


def _refers(cells: Sequence[str], ids: Sequence[str]) -> bool:
    """Tells a column that names other rows, but for the roots, which all have one other value."""
    known = {*ids} - {""}
    roots = {cell for cell in cells if cell not in known}
    links = [cell != own for cell, own in zip(cells, ids, strict=True) if cell in known]
    return len(roots) == 1 and bool(links) and all(links)
