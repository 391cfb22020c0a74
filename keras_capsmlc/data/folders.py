"""Finds how to read each split of a folder."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path

from keras_capsmlc.data.formats import annif
from keras_capsmlc.data.formats.class_folders import class_files, read_class_files
from keras_capsmlc.data.formats.papers import paper_files
from keras_capsmlc.data.notices import listed, warn
from keras_capsmlc.data.opening import PathLike, Source, entries_of, format_suffix
from keras_capsmlc.data.reader import read_rows
from keras_capsmlc.data.record import Row
from keras_capsmlc.data.request import Request
from keras_capsmlc.data.vocabulary.hierarchy_file import read_hierarchy
from keras_capsmlc.errors import InputError
from keras_capsmlc.hierarchy import Hierarchy
from keras_capsmlc.support.printable import printable

Reader = Callable[[], Iterator[Row]]

_COMPARED_ROWS = 3
_UNLABELLED = "unlabell?ed"
SPLIT_NAMES = {"train": "train|training", "validation": "validation|valid|val|dev", "test": "test"}
_ANY_SPLIT = "|".join(SPLIT_NAMES.values())
_NOT_DATA = re.compile(r"_|readme|licen[cs]e|copying|.*\.(md|bak|crc)$", re.IGNORECASE)
_VOCABULARY_SUFFIX = re.compile("[ct]sv|txt|jsonl?|xlsx|parquet|ttl|nt|rdf|xml")


@dataclass(frozen=True)
class Layout:
    """How to read a corpus.

    Args:
        splits: For each split, a function that reads it.
        is_single: Whether the user gave one body of records, with no split named.
        hierarchy: A function that reads the hierarchy, given the texts' labels.
        vocabulary: The file that describes the labels.
        unlabelled: The files of texts that nobody has labelled.
    """

    splits: dict[str, Reader]
    is_single: bool = False
    hierarchy: Callable[[Iterable[str]], Hierarchy] | None = None
    vocabulary: Path | None = None
    unlabelled: tuple[Path, ...] = ()

    def label_evidence(self, split: str) -> Iterator[Row]:
        """Yields the rows that show how labels are separated.

        A small split may not show it, so the training rows count too.
        """
        for name in dict.fromkeys(["train", split]):
            if name in self.splits:
                yield from self.splits[name]()


def find_layout(path: PathLike, request: Request) -> Layout:
    """Returns the layout of a file, a folder or standard input."""
    source = Source(path)
    if os.fspath(path) == "-":
        return file_layout(source, request)
    try:
        Path(path).stat()
        if Path(path).is_dir():
            return folder_layout(Path(path), request)
    except FileNotFoundError:
        raise InputError(f"{source.name}: no such file or folder.") from None
    except OSError as error:
        raise InputError(f"{source.name}: cannot be read: {error.strerror}.") from None
    return file_layout(source, request)


def file_layout(source: Source, request: Request) -> Layout:
    """Returns the layout of a corpus that is one file."""
    return Layout({"train": partial(read_rows, source, request)}, is_single=True)


def folder_layout(folder: Path, request: Request) -> Layout:
    """Returns the layout of a folder, from its file names alone, and names what is not read."""
    entries = without_notes(entries_of(folder))
    is_classes = _are_classes(entries)
    # Among classes, `tuning` may be one.
    candidates = [entry for entry in entries if not (is_classes and entry.is_dir())]
    candidates = _without(candidates, _documents(candidates))
    tree = hierarchy_file(candidates)
    vocabulary = vocabulary_file(entries) if candidates else None
    unlabelled = set_aside(candidates, _UNLABELLED)
    tuning = set_aside(candidates, "tuning")
    entries = _without(entries, [tree, vocabulary, *unlabelled, *tuning])
    hierarchy: Callable[[Iterable[str]], Hierarchy] | None
    hierarchy = partial(read_hierarchy, tree, request.options) if tree else None

    splits: dict[str, Reader] = {}
    is_single = False
    if paper := paper_files(folder, request.options.encoding):
        splits, unread = paper.splits, [e for e in entries if not paper.names.fullmatch(e.name)]
        hierarchy = paper.hierarchy or hierarchy
    elif not (is_classes or _documents(entries)) and (found := split_files(entries)):
        unread = _without(entries, [path for paths in found.values() for path in paths])
        for split, paths in found.items():
            splits[split] = partial(_read_files, paths, request)
            if paths[0].is_dir():
                inside = [path for each in paths for path in without_notes(entries_of(each))]
                if not inside:
                    raise InputError(f"{paths[0]}: the folder is empty.")
                reader, left = _body(paths[0], inside, request)
                splits[split], unread = (
                    reader or partial(_read_files, inside, request),
                    unread + left,
                )
    else:
        reader, unread = _body(folder, entries, request)
        splits["train"] = reader or partial(_read_files, _shards(folder, entries), request)
        is_single = True
    if unread:
        warn(
            f"{folder}: not read: {listed(str(path.relative_to(folder)) for path in unread)}. To "
            "read a file, give it as a further --data, or name it as a split, such as test.csv."
        )
    return Layout(splits, is_single, hierarchy, vocabulary, tuple(unlabelled))


def _without(entries: Sequence[Path], others: Iterable[Path | None]) -> list[Path]:
    left_out = set(others)
    return [entry for entry in entries if entry not in left_out]


def _documents(entries: Sequence[Path]) -> set[Path]:
    """Returns Annif's full texts with their subjects' files, whose names say nothing."""
    pairs = annif.full_texts(entries)
    if all(text.stem in ("train", "test", "labels", "hierarchy") for text in pairs if pairs[text]):
        return set()
    return {path for pair in pairs.items() for path in pair if path and path.stem != "labels"}


def _are_classes(entries: Sequence[Path]) -> bool:
    """Tells folders of classes, of which one may be called `training`, from those of splits."""
    folders = [entry for entry in entries if entry.is_dir()]
    aside = set_aside(folders, f"{_UNLABELLED}|tuning")
    splits = [folder for folder in folders if names_a_split(folder)]
    others = _without(folders, [*aside, *splits])
    if not others or any(names_a_split(entry) for entry in _without(entries, folders)):
        return False
    if any(f.name.lower() == "train" or any(p.is_dir() for p in entries_of(f)) for f in splits):
        return False
    return bool(class_files(others)[0])


def _body(folder: Path, entries: list[Path], request: Request) -> tuple[Reader | None, list[Path]]:
    """Returns the reader of a folder that has a file for each text, and what it leaves unread."""
    folders = [entry for entry in entries if entry.is_dir()]
    # IMDb's reviews have a folder `unsup`.
    classes = _without(folders, named(folders, f"{_UNLABELLED}|unsup"))
    # One folder beside files is more likely their notes than the only class.
    texts, others = class_files(classes if len(classes) > 1 or folders == entries else [])
    if texts and not _documents(entries) and not _documents(entries_of(classes[0])):
        reader = partial(read_class_files, texts, str(folder), request)
        return reader, _without(entries, classes) + others
    if documents := _documents(entries):
        pairs = annif.full_texts(entries)
        return partial(annif.read_full_texts, pairs, request), _without(entries, documents)
    return None, []


def _read_files(paths: Sequence[Path], request: Request) -> Iterator[Row]:
    """Some of the shards may be empty, as Spark's are."""
    rows = (read_rows(Source(path), request, may_be_empty=len(paths) > 1) for path in paths)
    shards = ((head, rest) for rest in rows if (head := list(islice(rest, _COMPARED_ROWS))))
    if not (firsts := list(islice(shards, 2))):
        raise InputError(f"{paths[0].parent}: no records. Each of its shards is empty.")
    joined = (row for shard in chain(firsts, shards) for row in chain(*shard))
    heads = [[(row.id, row.text) for row in head] for head, _ in firsts]
    are_annotators = heads[1:] == heads[:1] and heads[0][0][0] is not None
    yield from _once_each(joined, paths[0].parent) if are_annotators else joined


def _once_each(rows: Iterable[Row], folder: Path) -> Iterator[Row]:
    """Joins the copies that a tool such as doccano writes for each of its annotators."""
    found: dict[object, Row] = {}
    disputed = set()
    for row in rows:
        before = found.setdefault(key := (row.id, row.text), row)
        if row.labels:
            found[key] = row
            disputed |= {key} if before.labels and before.labels != row.labels else set()
    warn(
        f"{folder}: its files hold the same texts, as annotators' do. Each is read once, with the "
        f"last labels that it was given. Texts on which they differ: {len(disputed):,}."
    )
    return iter(found.values())


def _shards(folder: Path, entries: list[Path]) -> list[Path]:
    if (
        len({format_suffix(entry.name) for entry in entries}) == 1
        and not any(entry.is_dir() for entry in entries)
        and not (len(entries) > 1 and any(map(names_a_split, entries)))
    ):
        return entries
    found = printable(", ".join(entry.name for entry in entries[:8])) or "no data files"
    raise InputError(
        f"{folder}: expected train.* with optional validation.*, test.* and hierarchy.tsv, shards "
        f"in one format, or a folder of texts for each label. Found {found}. Rename the files, or "
        "give one of them as --data."
    )


def without_notes(entries: Sequence[Path]) -> list[Path]:
    """Leaves out a README, a licence, and the files that a program leaves beside its shards."""
    return [
        entry
        for entry in entries
        if not _NOT_DATA.match(entry.name) or (entry.name[0] != "_" and entry.is_dir())
    ]


def named(entries: Sequence[Path], pattern: str) -> list[Path]:
    """Returns the entries whose whole name matches, in any letter case."""
    return [entry for entry in entries if re.fullmatch(pattern, entry.name, re.IGNORECASE)]


def names_a_split(path: Path, words: str = _ANY_SPLIT) -> bool:
    """Tells whether one of the words stands in a name, as `train` does in `train_set.csv`."""
    return bool(re.search(rf"(?<![a-z])({words})(?![a-z])", path.name.lower()))


def hierarchy_file(entries: Sequence[Path]) -> Path | None:
    """Returns the one file that is named as a hierarchy, if there is one."""
    files = [entry for entry in entries if not entry.is_dir()]
    others = [entry for entry in files if not names_a_split(entry) and len(entries) > 1]
    found = named(files, r"hierarchy\.tsv")
    found = found or named(files, r"(hierarchy|taxonomy)(\..+)?|.+\.taxonomy")
    return _only(found or named(others, r"(.+[-_. ])?(hierarchy|taxonomy)([-_. ].+)?"), "hierarchy")


def vocabulary_file(entries: Sequence[Path]) -> Path | None:
    """Returns the one file that is named as a vocabulary, if there is one beside the texts."""
    files = [e for e in entries if _VOCABULARY_SUFFIX.fullmatch(format_suffix(e.name))]
    prefixed = [
        entry
        for entry in named(files, r".+[-_]labels\..+")
        if not names_a_split(entry)
        and any(
            names_a_split(e) and e.name.startswith(entry.name.split("labels")[0]) for e in files
        )
    ]
    found = named(files, r"labels\.tsv") or named(files, r"labels\..+") or prefixed
    return _only(found, "vocabulary") if len(found) < len(entries) else None


def set_aside(entries: Sequence[Path], words: str) -> list[Path]:
    """Returns the files or shards that have one of the words for their name, or at its end."""
    return named(entries, rf"({words})([-_.\d].*)?|.+[-_.]({words})(\.\w+)*")


def split_files(entries: Sequence[Path]) -> dict[str, list[Path]]:
    """Returns the file, the folder or the shards of each split that is there."""
    found = {split: _split_files(entries, words) for split, words in SPLIT_NAMES.items()}
    if not any(found.values()) and len(entries) > 1:
        loose = [e for e in entries if names_a_split(e, SPLIT_NAMES["train"]) and not e.is_dir()]
        found["train"] = [path] if (path := _only(loose, "train split")) else []
    if len(found["train"]) == 1:
        # `val_sample.csv` is a split beside `train_sample.csv`, but not beside `train.csv`.
        around = re.split(
            "(?i)training|train", found["train"][0].name.partition(".")[0], maxsplit=1
        )
        for split, words in SPLIT_NAMES.items():
            pattern = f"({words})".join(map(re.escape, around)) + r"(\..+)?"
            alike = named(entries, pattern) if len(around) > 1 and not found[split] else []
            found[split] += [path] if (path := _only(alike, f"{split} split")) else []
    return {split: paths for split, paths in found.items() if paths}


def _split_files(entries: Sequence[Path], words: str) -> list[Path]:
    shards = named(entries, rf"({words})[-_.]?(part[-_]?)?\d.*")
    whole = [entry for entry in named(entries, rf"({words})(\..+)?") if entry not in shards]
    if not whole and not shards:
        whole = [e for e in named(entries, rf".+[-_.]({words})(\.\w+)*") if not e.is_dir()]
    if len(whole) + len({format_suffix(shard.name) for shard in shards}) > 1:
        raise _rivals(whole + shards, f"{words.partition('|')[0]} split")
    return whole or shards


def _only(paths: Sequence[Path], role: str) -> Path | None:
    if len(paths) > 1:
        raise _rivals(paths, role)
    return paths[0] if paths else None


def _rivals(paths: Sequence[Path], role: str) -> InputError:
    names = printable(" and ".join(path.name for path in paths[:4]))
    return InputError(
        f"{paths[0].parent}: {names} could each be the {role}. Keep one of them in the folder."
    )
