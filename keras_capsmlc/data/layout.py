"""Finds which files of a folder hold which split."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from keras_capsmlc.data.hierarchy_file import read_hierarchy
from keras_capsmlc.data.options import ReadOptions
from keras_capsmlc.data.reading import read_rows
from keras_capsmlc.data.record import Row
from keras_capsmlc.data.source import Source, format_suffix
from keras_capsmlc.errors import InputError
from keras_capsmlc.hierarchy import Hierarchy

SPLIT_NAMES = {"train": "train|training", "validation": "validation|valid|val|dev", "test": "test"}
_HIERARCHY = re.compile(r"(hierarchy|taxonomy)(\..+)?|.+\.taxonomy", re.IGNORECASE)
_NOT_DATA = re.compile(r"[._]|~\$|readme|licen[cs]e|copying|.*(\.(md|bak|crc)|~)$", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    """How to read a corpus.

    Args:
        splits: For each split, a function that reads it.
        hierarchy: A function that reads the hierarchy, if there is one.
        is_single: Whether the user gave one body of records, with no split named.
        vocabulary: The file that describes the labels, if there is one.
    """

    splits: dict[str, Callable[[], Iterator[Row]]]
    hierarchy: Callable[[], Hierarchy] | None = None
    is_single: bool = False
    vocabulary: Path | None = None


def file_layout(source: Source, options: ReadOptions) -> Layout:
    """Returns the layout of a corpus that is one file."""
    return Layout({"train": partial(read_rows, source, options)}, is_single=True)


def folder_layout(folder: Path, options: ReadOptions) -> Layout:
    """Returns the layout of a folder of splits or of shards, from its file names alone."""
    entries = [entry for entry in _entries(folder) if not _HIERARCHY.fullmatch(entry.name)]
    found = [entry for entry in entries if re.fullmatch(r"(?i)labels\..+", entry.name)]
    found = found if len(found) < len(entries) else []
    if len(found) > 1:
        raise _rivals(found, "vocabulary")
    entries = [entry for entry in entries if entry not in found]
    files = {split: _split_files(entries, words) for split, words in SPLIT_NAMES.items()}
    is_single = not any(files.values())
    if is_single:
        files = {"train": _shards(folder, entries)}
    splits: dict[str, Callable[[], Iterator[Row]]] = {
        split: partial(_read_files, paths, options) for split, paths in files.items() if paths
    }
    return Layout(splits, hierarchy_reader(folder, options), is_single, next(iter(found), None))


def hierarchy_reader(folder: Path, options: ReadOptions) -> Callable[[], Hierarchy] | None:
    """Returns a function that reads the folder's hierarchy file, if it has one."""
    found = [entry for entry in _entries(folder) if _HIERARCHY.fullmatch(entry.name)]
    found = [entry for entry in found if entry.name == "hierarchy.tsv"] or found
    if len(found) > 1:
        raise _rivals(found, "hierarchy")
    return partial(read_hierarchy, found[0], options) if found else None


def _read_files(paths: Sequence[Path], options: ReadOptions) -> Iterator[Row]:
    for path in paths:
        yield from read_rows(Source(path), options)


def _entries(folder: Path) -> list[Path]:
    try:
        entries = [entry for entry in folder.iterdir() if not _NOT_DATA.match(entry.name)]
    except OSError as error:
        raise InputError(f"{folder}: cannot be read: {error.strerror}.") from None
    # Numbers sort by value, so that shard 10 follows shard 9.
    return sorted(entries, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), path.name))


def _split_files(entries: Sequence[Path], words: str) -> list[Path]:
    def named(pattern: str) -> list[Path]:
        return [entry for entry in entries if re.fullmatch(pattern, entry.name, re.IGNORECASE)]

    shards = named(rf"({words})[-_.]?(part[-_]?)?\d.*")
    whole = [entry for entry in named(rf"({words})(\..+)?") if entry not in shards]
    if not whole and not shards:
        whole = [entry for entry in named(rf".+[-_.]({words})(\.\w+)*") if not entry.is_dir()]
    if len(whole) + len({format_suffix(shard.name) for shard in shards}) > 1:
        raise _rivals(whole + shards, f"{words.partition('|')[0]} split")
    if whole and whole[0].is_dir():
        if not (inside := _entries(whole[0])):
            raise InputError(f"{whole[0]}: the folder is empty.")
        return inside
    return whole or shards


def _shards(folder: Path, entries: list[Path]) -> list[Path]:
    names_a_split = re.compile(rf"(?<![a-z])({'|'.join(SPLIT_NAMES.values())})(?![a-z])")
    if (
        len({format_suffix(entry.name) for entry in entries}) == 1
        and not any(entry.is_dir() for entry in entries)
        and not (len(entries) > 1 and any(names_a_split.search(e.name.lower()) for e in entries))
    ):
        return entries
    found = ", ".join(entry.name for entry in entries[:8]) or "no data files"
    raise InputError(
        f"{folder}: expected train.* with optional validation.*, test.* and hierarchy.tsv, or "
        f"shards in one format. Found {found}. Rename the files, or give one of them as --data."
    )


def _rivals(paths: Sequence[Path], role: str) -> InputError:
    return InputError(
        f"{paths[0].parent}: {' and '.join(path.name for path in paths[:4])} could each be the "
        f"{role}. Keep one of them in the folder."
    )
