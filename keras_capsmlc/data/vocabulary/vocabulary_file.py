"""Reads a vocabulary: a table, a plain list, Annif's TSV or CSV, or SKOS."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, compress, pairwise
from statistics import fmean

from keras_capsmlc.data.columns import usual_names as usual
from keras_capsmlc.data.columns.cells import URI, as_mark
from keras_capsmlc.data.input_file import InputFile, PathLike
from keras_capsmlc.data.notices import built, listed, warn
from keras_capsmlc.data.read_options import DEFAULT_OPTIONS, ReadOptions
from keras_capsmlc.data.vocabulary.languages import Words, choose_language, in_use, named_label
from keras_capsmlc.data.vocabulary.skos import rdf_syntax, read_skos
from keras_capsmlc.data.vocabulary.term_grid import TermGrid, heading, is_vague_header, read_grid
from keras_capsmlc.data.vocabulary.term_table import Column, TermTable, as_code, dotted_edges
from keras_capsmlc.errors import InputError
from keras_capsmlc.labels import Labels

_PROSE_WORDS, _NAME_LENGTH = 5, 60
_FLAG = "--vocabulary_columns"
_HEADER_OR_NOT = (
    f"If that is a header, pass {_FLAG}=label=COLUMN,name=COLUMN, or label=COLUMN alone. If not, "
    f"list the columns, as in {_FLAG}=label,name or name,label or label."
)
_TOTAL = re.compile(r"(?i)((grand )?totals?|sum|summe|gesamt):?")
_LIST_HEADER = re.compile(rf"{usual.LABEL_WORD}.*|.*(label|terms?|concepts?|name|code|id|uri|path)")
# A list's line with a code or a count beside its name, a key and a value, a bullet, or several.
_NO_NAME = re.compile(
    r"[A-Za-z]{0,3}\d[\d.-]*\s.+|.+\s[^\s\d]*\d\S*|[\w.-]+: .+|[-*] .+|[^,]+(,[^\s,][^,]*){2,}"
)
# A line that belongs to the one above: it is indented, or has a printed thesaurus's marker.
_OUTLINED = re.compile(r"^\s|(?<!\S)(BT|NT|RT|UF|USE|SN)[GPI\d]?[:.]?\s")


def read_labels(
    path: PathLike,
    language: str | None = None,
    options: ReadOptions | None = None,
    known: Iterable[str] = (),
    may_be_new: bool = False,
) -> Labels:
    """Reads a vocabulary, and spells its codes as the readers of texts do.

    Args:
        path: A table with the column `label` and any of `name`, `synonyms`, `description` and
            `parent`; a list with one label a line; Annif's TSV or CSV; or SKOS.
        language: The language of the names to show. The default is that of `options`.
        options: What to do where a table is ambiguous.
        known: The labels of the texts. Of a table's ids, codes and names, those that match
            them become the codes.
        may_be_new: Whether to accept a vocabulary that has none of the `known` labels.

    Returns:
        The vocabulary.

    Raises:
        InputError: The file cannot be read, has no labels or none of the `known`, or is a table
            with a cycle.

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
    with InputFile(path).open() as content:
        if syntax := rdf_syntax(content):
            labels, used, column = read_skos(content, syntax, language), set(known), "uri"
        else:
            grid, used = read_grid(content, options, is_list=True), set(known)
            table = TermTable(grid if grid.header else _with_usual_header(grid, used), options)
            if grid.is_guessed and not options.vocabulary_columns and _may_be_label(table, used):
                raise table.refusal("its first row may be a header or a label", _HEADER_OR_NOT)
            if not table.keys:
                raise table.refusal("no column of labels", f"Name it with {_FLAG}=label=COLUMN.")
            key = table.key(used, for_hierarchy=False)
            labels, column = _from_table(table, key, language), key.name if grid.header else ""
    is_settled = may_be_new or options.vocabulary_columns
    if used and not is_settled and not any(code in labels for code in labels.resolve(used)):
        flag = f"label={column}" if column else "label,name" if labels.names() else "label"
        raise InputError(
            f"{content.name}: it has none of the texts' labels. It has {listed(labels.codes, 3)}, "
            f"and they have {listed(sorted(used), 3)}. Spell them alike, or name their column with "
            f"{_FLAG}=label=COLUMN. If all of its labels are new, pass {_FLAG}={flag!r}."
        )
    return Labels(labels, labels.is_thesaurus, labels.retired, language) if language else labels


def _with_usual_header(grid: TermGrid, known: set[str]) -> TermGrid:
    rows = [cells for _, cells in grid.rows]
    wide = [(number, cells) for number, cells in grid.rows if any(cells[1:])]
    if not wide:
        lines = [cells[0] for cells in rows if cells[0] not in known]
        below, odd = [*filter(_OUTLINED.search, lines)], [*filter(_NO_NAME.fullmatch, lines)]
        if len(below) >= min(2, len(rows) / 4) > 0 or len(odd) * 2 > len(rows) == len(lines):
            raise InputError(
                f"{grid.name}: {listed(below or odd, 2)} looks like more than one label's name. If "
                f"it is one, pass {_FLAG}=label. If not, pass label,name, name,label, or 'label,' "
                "to drop a count. Write an indented outline, or BT and NT, as 'Fiction > Fantasy'."
            )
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
        f"Received: {listed(filter(None, wide[0][1]))}. {_HEADER_OR_NOT}"
    )


def _may_be_label(table: TermTable, known: set[str]) -> bool:
    """Tells a header that has only one column's name for it, as in `books,titles`."""
    first, *others = columns = [column for column in table.columns if column.name]
    if first.name in known:
        return True
    if " > " in first.name and first.role == "path":  # Levels have become one column.
        return False
    if not others:
        return not _LIST_HEADER.fullmatch(usual.plain_name(first.name))
    # A code is often made from its name, so `genre,Genres` is one word.
    words = [usual.plain_name(column.name).rstrip("eisy") for column in columns if column.role]
    if len(words) > 1:
        return len({*words}) == 1
    # A name is no count, so a word above numbers heads them.
    has_counts = any(not x.name.isdecimal() and "".join(x.cells).isdecimal() for x in others)
    # Labelled texts get a message of their own.
    are_texts = usual.is_among(first.name, usual.TEXT) and table.having("label")
    return not (first.role == "label" or has_counts or are_texts)


def _from_table(table: TermTable, key: Column, language: str | None) -> Labels:
    names = [column for column in table.having("name") if column is not key]
    if not names and key.role in ("code", "notation", "id"):
        # Many classifications call their short headings descriptions.
        notes = [x for x in table.having("description") if x.name not in table.given]
        notes = [x for x in notes if fmean(map(len, x.cells)) <= _NAME_LENGTH]
        names = (table.having("label", "term", "path") or notes)[:1]
    if not (given := table.options.vocabulary_columns):
        _check_unread(table, key, names)
    words = _words(table, key, names)
    tags = (tag for each in words.values() for tag, _ in each["name"])
    language = choose_language(tags, language, table.name)
    links: dict[str, dict[str, dict[str, None]]] = defaultdict(lambda: defaultdict(dict))
    for column in table.having("related", "replaced_by"):
        for other, code in table.linked(column, key):
            links[code][column.role][other] = None
    retired = {code for code in links if links[code]["replaced_by"]}
    for column in table.having("deprecated"):
        is_flag = column.name.lower() != "status"  # A status of 1 may as well mean "in use".
        marks = (heading(x)[0] == "deprecated" or (is_flag and as_mark(x)) for x in column.cells)
        retired.update(compress(key.codes, marks))
    # Annif keeps a deprecated subject's URI, and takes its names away.
    if key.name == "uri" and any(each["name"] for each in words.values()):
        retired |= {code for code in words if not words[code]["name"]}
    is_dotted = given and "=" not in given[0] and not table.has_links
    for parent, child in dotted_edges(key.codes, table.name) if is_dotted else table.edges(key):
        if parent not in retired and child not in retired:
            links[child]["parents"][parent] = None
    # A text labelled with a path has every label on it, so the vocabulary has them too.
    ends = {path[-1] for path in table.paths if path}
    implied = [name for path in table.paths for name in path[:-1] if name not in ends]
    labels = [
        named_label(code, words[code], language, deprecated=code in retired, **links[code])
        for code in dict.fromkeys([*words, *implied, *links])
    ]
    return built(in_use, labels, table.name)


def _words(table: TermTable, key: Column, names: Sequence[Column]) -> dict[str, Words]:
    """Gathers each label's names, synonyms and descriptions, which may lie in several rows."""
    words: dict[str, Words] = defaultdict(lambda: defaultdict(list))
    words.update((code, defaultdict(list)) for code in key.codes if code)
    for column in names:
        firsts: dict[str, str] = {}
        for row, name in enumerate(column.codes if column.has_paths else column.cells):
            if name and firsts.setdefault(code := key.codes[row], name) != name:
                raise InputError(
                    f"{table.where(row)}: {code!r} is called {name!r} here, but {firsts[code]!r} "
                    "above. Keep one as its name, and list the other under 'synonyms'."
                )
        for code, name in firsts.items():
            words[code]["name"].append((column.language, name))
    for column in (x for x in table.having("synonyms", "description", "notation") if x is not key):
        lists = table.lists(column, () if column.role == "synonyms" else column.cells)
        for code, texts in zip(key.codes, lists, strict=True):
            for text in texts:
                words[code][column.role].append((column.language, text))
    if "" in words:
        where = table.where(key.codes.index(""))
        raise InputError(f"{where}: no label. Fill it in, or remove the row.")
    return words


def _check_unread(table: TermTable, key: Column, names: Sequence[Column]) -> None:
    """Refuses a table whose other columns show that it would be read wrongly."""

    def ask(cause: str, flag: str) -> InputError:
        advice = f"If so, pass {_FLAG}={flag!r}, and otherwise {_FLAG}={'label=' + key.name!r}."
        return table.refusal(cause, advice)

    if _TOTAL.fullmatch(key.cells[-1]) and any(x.cells[-1][:1].isdecimal() for x in table.columns):
        advice = f"Remove it or, if it is a label, pass {_FLAG}={'label=' + key.name!r}."
        raise InputError(f"{table.where(-1)}: {key.cells[-1]!r} may be a row of sums. {advice}")
    unread = [x for x in table.having("term", "") if x.name and x not in (key, *names)]
    texts = [x.name for x in unread if usual.is_among(x.name, usual.TEXT)]
    if texts and key.role == "label":
        cause = f"with a column {texts[0]!r}, it looks like labelled texts, which are for --data"
        raise ask(f"{cause}. That column may also describe the labels", f"description={texts[0]}")
    for column in () if table.has_links else unread:
        is_group = is_vague_header(["label", column.name]) and any(column.cells)
        if is_group or any(_refers(column.cells, other.codes) for other in [*table.keys, *unread]):
            raise ask(f"{column.name!r} may hold each label's parent", f"parent={column.name}")
    for column in table.having("parent"):
        above = set() if table.target(column) else {*chain(*table.lists(column))}
        for other in [*table.having("synonyms"), *unread]:
            if above and above < {*other.cells} and all(other.cells):
                raise ask(f"{other.name!r} may hold the labels", f"label={other.name}")
    stems: dict[str, dict[str, Column]] = defaultdict(dict)
    for column in () if table.has_links else table.columns:
        *stem, last = usual.name_words(column.name) or [""]
        stems[f"{stem} {re.findall('[0-9]+', column.name)}"][last.replace("code", "id")] = column
    levels = [each for each in stems.values() if {"id", "name"} <= each.keys()][::-1]
    levels.sort(key=lambda each: len({*each["id"].cells}))
    ids = [each["id"].cells for each in levels]
    if levels[1:] and all(len({*zip(a, b, strict=True)}) == len({*b}) for a, b in pairwise(ids)):
        paths = (">".join(each[part].name for each in levels) for part in ("id", "name"))
        raise ask("the columns may be levels", "label={},name={}".format(*paths))
    sizes = {x: [len(c.split()) for c in x.cells if re.search(r"[^\W\d]", c)] for x in unread}
    worded = sorted(filter(sizes.get, unread), key=lambda x: -len({*x.cells}))
    if worded and all(re.fullmatch(r"(\S*\d\S*)?", x) for c in names or [key] for x in c.cells):
        cause = f"its labels have no names, which may be in {worded[0].name!r}"
        raise ask(cause, f"name={worded[0].name}")
    for column in [x for x in worded if fmean(sizes[x]) >= _PROSE_WORDS][:1]:
        flag = f"{_FLAG}={'description=' + column.name!r}"
        warn(f"{table.name}: {column.name!r} is not read. If it describes the labels, pass {flag}.")


def _refers(cells: Sequence[str], ids: Sequence[str]) -> bool:
    """Tells a column that names other rows, but for the roots, which all have one other value."""
    known = {*ids} - {""}
    roots = {cell for cell in cells if cell not in known}
    links = [cell != own for cell, own in zip(cells, ids, strict=True) if cell in known]
    return len(roots) == 1 and bool(links) and all(links)
