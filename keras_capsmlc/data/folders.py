"""Finds how to read each split of a folder, which may have a file for each text."""

import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import cast

from more_itertools import map_reduce

from keras_capsmlc.data import input_file
from keras_capsmlc.data.documents import document_row, is_document
from keras_capsmlc.data.formats import papers
from keras_capsmlc.data.formats.annotations import once_each
from keras_capsmlc.data.notices import listed, warn
from keras_capsmlc.data.read_options import ReadContext, Reading
from keras_capsmlc.data.reader import read_rows
from keras_capsmlc.data.record import Levels, Row
from keras_capsmlc.errors import InputError
from keras_capsmlc.support.printable import printable

Reader = Callable[[], Iterator[Row]]

_COMPARED_ROWS = 3
_NOT_INDEXED = "they have no .tsv or .key file of subjects. An empty one stands for no subject"
_UNLABELLED = "unlabell?ed"
SPLIT_NAMES = {"train": "train(ing)?", "validation": "val(id(ate|ation)?)?|dev", "test": "test"}
# A name in which one of some words stands, as `train` does in `train_set.csv`.
_AMONG = r"(.*[^a-z])?({})(?![a-z]).*"
_SHARD = r"[-_.]?(part[-_]?)?\d.*"
_PLAIN = rf"({{}})({_SHARD}|\..+)?"
_ANY_SPLIT = _AMONG.format("|".join(SPLIT_NAMES.values()))
_NOT_DATA = re.compile(r"readme|licen[cs]e|copying|.*\.(md|bak|crc)$", re.IGNORECASE)
_VOCABULARY_SUFFIX = re.compile("[ct]sv|txt|jsonl?|xlsx|parquet|ttl|nt|rdf|xml")


@dataclass(frozen=True)
class Layout:
    """How to read a corpus.

    Args:
        readers: For each split that has files of its own, a function that reads it.
        is_single: Whether the user gave one body of records, with no split named.
        hierarchy: The file that gives the labels' parents.
        vocabulary: The file that describes the labels.
        unlabelled: The files of texts that nobody has labelled.
    """

    readers: dict[str, Reader]
    is_single: bool = False
    hierarchy: Path | None = None
    vocabulary: Path | None = None
    unlabelled: tuple[Path, ...] = ()

    @cached_property
    def splits(self) -> set[str]:
        """Those that it has. One body of records is read through if it has a column for them."""
        with warnings.catch_warnings(action="ignore"):  # Reading a split gives them.
            stated = (row.split for row in self.readers["train"]()) if self.is_single else ()
            return {*takewhile(bool, stated)} or {*self.readers}

    def rows(self, split: str) -> Iterator[Row]:
        """Yields a split's rows, and never trains on one that says that it is in another."""
        for row in self.readers["train" if self.is_single else split]():
            own = row.split or "train"
            if own == split or (split != "train" and not self.is_single):
                yield row
            elif own not in self.splits or not self.is_single:
                raise InputError(
                    f"{row.where}: a {own} row among other rows. Give its file as a --data of its "
                    "own or, to read every row, pass --split_columns=none."
                )

    def label_evidence(self, split: str) -> Iterator[Row]:
        """Yields the rows that show how labels are separated, which a small split alone may not."""
        for name in filter(self.readers.__contains__, dict.fromkeys(["train", split])):
            yield from self.readers[name]()


def find_layout(path: input_file.PathLike, context: ReadContext) -> Layout:
    """Returns the layout of a file or a folder, from names alone, and says what is not read."""
    source, folder = input_file.InputFile(path), Path(path)
    if not source.is_folder:
        if source.folder:  # It is not standard input.
            with input_file.reading(source.name):
                folder.stat()
        return Layout({"train": partial(read_rows, source, context)}, is_single=True)
    entries = _data_in(folder)
    is_classes = _are_classes(entries)
    # Among classes, `tuning` may be one.
    candidates = [entry for entry in entries if not (is_classes and entry.is_dir())]
    candidates = _without(candidates, _documents(candidates))
    tree = _hierarchy_file(candidates)
    vocabulary = _vocabulary_file(entries) if candidates else None
    unlabelled = _set_aside(candidates, _UNLABELLED)
    entries = _without(entries, [tree, vocabulary, *unlabelled, *_set_aside(candidates, "tuning")])

    splits: dict[str, Reader] = dict(paper := papers.paper_splits(folder, context.options.encoding))
    found = {} if paper or is_classes or _documents(entries) else _split_files(entries)
    if paper:
        unread = _without(entries, _named(entries, papers.FILES))
        tree = topics if (topics := folder / papers.ZHIHU_TOPICS).exists() else tree
    elif found:
        unread = _without(entries, chain(*found.values()))
        for split, paths in found.items():
            inside = [x for each in paths for x in (_data_in(each) if each.is_dir() else [each])]
            if not inside:
                raise InputError(f"{paths[0]}: the folder is empty.")
            reader, left = _file_for_each_text(paths[0], inside, context)
            splits[split], unread = reader or partial(_read_shards, inside, context), unread + left
    else:
        reader, unread = _file_for_each_text(folder, entries, context)
        splits["train"] = reader or partial(_read_shards, _shards(folder, entries), context)
    if unread:
        warn(
            f"{folder}: not read: {listed(str(path.relative_to(folder)) for path in unread)}. To "
            "read a file, give it as a further --data, or name it as a split, such as test.csv."
        )
    return Layout(splits, not (paper or found), tree, vocabulary, tuple(unlabelled))


def _without(entries: Sequence[Path], others: Iterable[Path | None]) -> list[Path]:
    left_out = set(others)
    return [entry for entry in entries if entry not in left_out]


def _documents(entries: Sequence[Path]) -> set[Path]:
    """Returns Annif's full texts with their subjects' files, whose names say nothing."""
    pairs = _full_texts(entries)
    if all(text.stem in ("train", "test", "labels", "hierarchy") for text in pairs if pairs[text]):
        return set()
    return {path for pair in pairs.items() for path in pair if path and path.stem != "labels"}


def _are_classes(entries: Sequence[Path]) -> bool:
    """Tells folders of classes, of which one may be called `training`, from those of splits."""
    folders = [entry for entry in entries if entry.is_dir()]
    splits = _named(folders, _ANY_SPLIT)
    others = _without(folders, [*_set_aside(folders, f"{_UNLABELLED}|tuning"), *splits])
    if not others or _named(_without(entries, folders), _ANY_SPLIT) or _named(splits, "train"):
        return False
    is_nested = any(path.is_dir() for split in splits for path in input_file.entries_of(split))
    return not is_nested and bool(_class_files(others)[0])


def _file_for_each_text(
    folder: Path, entries: list[Path], context: ReadContext
) -> tuple[Reader | None, list[Path]]:
    """Returns the reader of classes' folders or of Annif's full texts, and what it leaves."""
    if documents := _documents(entries):
        reader = partial(_read_full_texts, _full_texts(entries), context)
        return reader, _without(entries, documents)
    folders = [entry for entry in entries if entry.is_dir()]
    classes = _without(folders, _named(folders, f"{_UNLABELLED}|unsup"))  # IMDb has `unsup`.
    # One folder beside files is more likely their notes than the only class.
    texts, others = _class_files(classes if len(classes) > 1 or folders == entries else [])
    if not texts or _documents(input_file.entries_of(classes[0])):
        return None, []
    unread = _without(entries, classes) + others
    return partial(_read_class_files, texts, folders[0].parent, context), unread


def _read_shards(paths: Sequence[Path], context: ReadContext) -> Iterator[Row]:
    """Some may be empty, as Spark's are. doccano's hold the same texts, one for each annotator."""
    rows = (
        read_rows(input_file.InputFile(path), context, may_be_empty=len(paths) > 1)
        for path in paths
    )
    shards = ((head, rest) for rest in rows if (head := list(islice(rest, _COMPARED_ROWS))))
    if not (firsts := list(islice(shards, 2))):
        raise InputError(f"{paths[0].parent}: no records. Each of its shards is empty.")
    joined = (row for shard in chain(firsts, shards) for row in chain(*shard))
    heads = [[(row.id, row.text) for row in head] for head, _ in firsts]
    are_annotators = heads[1:] == heads[:1] and heads[0][0][0] is not None
    yield from once_each(joined, lambda row: row.table.name, context) if are_annotators else joined


def _shards(folder: Path, entries: list[Path]) -> list[Path]:
    is_alike = len({input_file.format_suffix(entry.name) for entry in entries}) == 1
    has_splits = len(entries) > 1 and _named(entries, _ANY_SPLIT)
    if is_alike and not has_splits and not any(entry.is_dir() for entry in entries):
        return entries
    found = printable(", ".join(entry.name for entry in entries[:8])) or "no data files"
    raise InputError(
        f"{folder}: expected train.* with optional validation.*, test.* and hierarchy.tsv, shards "
        "in one format, a folder of texts for each label, or documents of which at least half have "
        f"their subjects in a .tsv or .key file of the same name. Found {found}. Rename the files, "
        "or give one of them as --data."
    )


def _data_in(folder: Path) -> list[Path]:
    """Leaves out a README, a licence, and the files that a program leaves beside its shards."""
    entries = [entry for entry in input_file.entries_of(folder) if entry.name[0] != "_"]
    return [entry for entry in entries if not _NOT_DATA.match(entry.name) or entry.is_dir()]


def _named(entries: Sequence[Path], *patterns: str) -> list[Path]:
    """Returns the entries whose names match the first pattern that any does, in any letter case."""
    found = ([x for x in entries if re.fullmatch(each, x.name, re.I)] for each in patterns)
    return next(filter(None, found), [])


def _set_aside(entries: Sequence[Path], words: str) -> list[Path]:
    """Returns the files or shards that have one of the words for their name, or at its end."""
    return _named(entries, rf"({words})([-_.\d].*)?|.+[-_.]({words})(\.\w+)*")


def _hierarchy_file(entries: Sequence[Path]) -> Path | None:
    patterns = [r"hierarchy\.tsv", r"(hierarchy|taxonomy)(\..+)?|.+\.taxonomy"]
    among = rf"(?!{_ANY_SPLIT})(.+[-_. ])?(hierarchy|taxonomy)([-_. ].+)?"
    patterns += [among] if len(entries) > 1 else []
    return _only(_named([x for x in entries if not x.is_dir()], *patterns), "hierarchy")


def _vocabulary_file(entries: Sequence[Path]) -> Path | None:
    files = [e for e in entries if _VOCABULARY_SUFFIX.fullmatch(input_file.format_suffix(e.name))]
    # `books_labels.csv` is one beside `books_train.csv`.
    prefixes = {re.split("(?i)train", entry.name)[0] for entry in _named(files, ".+[-_]train.*")}
    patterns = [rf"{re.escape(prefix)}labels\..+" for prefix in ["", *sorted(prefixes)]]
    found = _named(files, r"labels\.tsv", *patterns)
    return _only(found, "vocabulary") if len(found) < len(entries) else None


def _split_files(entries: Sequence[Path]) -> dict[str, list[Path]]:
    """Returns the file, the folder or the shards of each split that is there."""
    files = [entry for entry in entries if not entry.is_dir()]
    found: dict[str, list[Path]] = {}
    is_loose = len(entries) > 1 and not _named(entries, _PLAIN.format("train|training"))
    for split, words in SPLIT_NAMES.items():
        # `val_sample.csv` is a split beside `train_sample.csv`, but not beside `train.csv`.
        loose = [_AMONG.format(words)] if is_loose and (split == "train" or found) else []
        paths = _named(entries, _PLAIN.format(words))
        paths = paths or _named(files, rf".+[-_.]({words})(\.\w+)*", *loose)
        are_shards = paths == _named(paths, f"({words}){_SHARD}")
        if not are_shards or len({input_file.format_suffix(path.name) for path in paths}) > 1:
            _only(paths, f"{split} split")
        found |= {split: paths} if paths else {}
        files = _without(files, paths)
    return found


def _only(paths: Sequence[Path], role: str) -> Path | None:
    if len(paths) > 1:
        names = printable(" and ".join(path.name for path in paths[:4]))
        raise InputError(f"{paths[0].parent}: {names} could each be the {role}. Keep one of them.")
    return paths[0] if paths else None


def _class_files(folders: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """Returns the texts in the folders, and the other files. If most are no texts, none is."""
    paths = [path for folder in folders for path in input_file.files_under(folder)]
    # The newsgroups' texts have numbers for names.
    texts = [x for x in paths if is_document(x.name) or not x.suffix.strip(".0123456789")]
    return (texts, _without(paths, texts)) if len(texts) * 2 > len(paths) else ([], [*folders])


def _read_class_files(files: list[Path], folder: Path, context: ReadContext) -> Iterator[Row]:
    """Yields a row for each text. Copies of one file in several folders have all those labels."""
    layout = "a folder for each label, and a file for each text"
    context.on_read(Reading(str(folder), layout=layout))
    for paths in map_reduce(files, lambda path: path.name).values():
        copies: dict[str, Row] = {}
        for path in paths:
            parts = path.relative_to(folder).parts
            row = document_row(path, context, [], "/".join(parts))
            cast(list, copies.setdefault(row.text, row).labels).append(Levels(parts[:-1]))
        yield from copies.values()


def _full_texts(entries: Sequence[Path]) -> dict[Path, Path | None]:
    """Pairs each document with its subjects' file, if that is how a folder is laid out."""
    present = set(entries)
    pairs = {
        path: next(filter(present.__contains__, map(path.with_suffix, (".tsv", ".key"))), None)
        for path in entries
        if is_document(path.name)
        and (path.suffix == ".txt" or path.with_suffix(".txt") not in present)
    }
    return pairs if sum(map(bool, pairs.values())) * 2 >= len(pairs) else {}


def _read_full_texts(pairs: dict[Path, Path | None], context: ReadContext) -> Iterator[Row]:
    """Yields a row for each text. A subject is its URI or, where it has none, its name."""
    folder = str(next(iter(pairs)).parent)
    context.on_read(Reading(folder, layout="Annif's full texts, each with a file of subjects"))
    for path, subjects in pairs.items():
        labels = []
        for _, line in (
            input_file.InputFile(subjects).lines(context.options.encoding) if subjects else ()
        ):
            cells = [cell.strip() for cell in line.split("\t") if cell.strip()]
            uris = [cell[1:-1] for cell in cells if cell[0] + cell[-1] == "<>"]
            labels += (uris or cells)[:1]
        row = document_row(path, context, labels, path.stem)
        yield row if subjects else row._replace(left_out=_NOT_INDEXED)
