"""A folder for each class, with a file for each text."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from keras_capsmlc.data import limits
from keras_capsmlc.data.opening import Source, entries_of, format_suffix
from keras_capsmlc.data.record import Levels, Row
from keras_capsmlc.data.request import Reading, Request

_DOCUMENT_SUFFIX = re.compile(r"txt|text|md|rst|eml|html?|\d*")
_DEEPEST = 20

# For each file, the folders above it.
ClassFiles = dict[Path, Levels]


def class_files(folders: Sequence[Path]) -> tuple[ClassFiles, list[Path]]:
    """Returns the texts in the folders, and the other files. If most are no texts, none is."""
    found = {path: above for folder in folders for path, above in _walk(folder, Levels())}
    texts = {p: found[p] for p in found if _DOCUMENT_SUFFIX.fullmatch(format_suffix(p.name))}
    if len(texts) * 2 <= len(found):
        return {}, list(folders)
    return texts, [path for path in found if path not in texts]


def read_class_files(files: ClassFiles, source: str, request: Request) -> Iterator[Row]:
    """Yields a row for each text. Copies of one file in several folders have all those labels."""
    request.on_read(Reading(source, layout="a folder for each label, and a file for each text"))
    namesakes: dict[str, list[Path]] = {}
    for path in files:
        namesakes.setdefault(path.name, []).append(path)
    for paths in namesakes.values():
        copies: dict[str, list[Path]] = {}
        for path in paths:
            copies.setdefault(Source(path).text(request.options.encoding), []).append(path)
        for text, (first, *others) in copies.items():
            labels = [files[path] for path in (first, *others)]
            yield Row(str(first), text, labels, "/".join([*files[first], first.name]))


def _walk(folder: Path, above: Levels) -> Iterator[tuple[Path, Levels]]:
    levels = Levels([*above, folder.name])
    for path in entries_of(folder):
        if not path.is_dir():
            yield path, levels
        elif len(levels) < _DEEPEST:
            yield from _walk(path, levels)
        else:
            raise limits.exceeded(str(path), "folders in a path", _DEEPEST, "Is a link in a loop?")
