"""A folder for each class, with a file for each text."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from keras_capsmlc.data.documents import document_row, is_document
from keras_capsmlc.data.opening import files_under
from keras_capsmlc.data.record import Levels, Row
from keras_capsmlc.data.request import Reading, Request

# For each file, the folders above it.
ClassFiles = dict[Path, Levels]


def class_files(folders: Sequence[Path]) -> tuple[ClassFiles, list[Path]]:
    """Returns the texts in the folders, and the other files. If most are no texts, none is."""
    found = {
        path: Levels(path.relative_to(folder.parent).parts[:-1])
        for folder in folders
        for path in files_under(folder)
    }
    # The newsgroups' texts have numbers for names.
    texts = {p: found[p] for p in found if is_document(p.name) or not p.suffix.strip(".0123456789")}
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
        copies: dict[tuple[str, str], list[Path]] = {}
        for path in paths:
            row = document_row(path, request)
            copies.setdefault((row.text, row.left_out), []).append(path)
        for (text, left_out), (first, *others) in copies.items():
            labels = [files[path] for path in (first, *others)]
            yield Row(
                str(first), text, labels, "/".join([*files[first], first.name]), None, left_out
            )
