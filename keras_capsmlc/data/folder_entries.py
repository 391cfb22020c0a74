"""Lists a folder, and tells from their names what its files are for."""

import re
from collections.abc import Sequence
from pathlib import Path

from keras_capsmlc.data.source import format_suffix
from keras_capsmlc.errors import InputError
from keras_capsmlc.support.printable import printable

SPLIT_NAMES = {"train": "train|training", "validation": "validation|valid|val|dev", "test": "test"}
_ANY_SPLIT = "|".join(SPLIT_NAMES.values())
_SYSTEM = re.compile(r"\.|~\$|__MACOSX$|__pycache__$|thumbs\.db$|desktop\.ini$|.*~$", re.I)
_NOT_DATA = re.compile(r"_|readme|licen[cs]e|copying|.*\.(md|bak|crc)$", re.IGNORECASE)
_VOCABULARY_SUFFIX = re.compile("[ct]sv|txt|jsonl?|xlsx|parquet|ttl|nt|rdf|xml")


def entries_of(folder: Path) -> list[Path]:
    """Returns a folder's files and folders in order, without those that the system keeps."""
    try:
        entries = [entry for entry in folder.iterdir() if not _SYSTEM.match(entry.name)]
    except OSError as error:
        raise InputError(f"{folder}: cannot be read: {error.strerror}.") from None
    # Numbers sort by value, so that shard 10 follows shard 9.
    return sorted(entries, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), path.name))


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
