"""The papers' corpora that keep texts and labels in separate files: WOS, AAPD and Zhihu.

The other four are folders of splits, in formats that `read_records` knows.
"""

import re
from collections.abc import Iterator
from functools import partial
from itertools import zip_longest
from pathlib import Path

from keras_capsmlc.data.input_file import InputFile
from keras_capsmlc.data.record import Row
from keras_capsmlc.errors import InputError

ZHIHU_TOPICS = "topic_info.txt"
FILES = r"(X|Y|YL[12]|question_(topic_)?train_set|topic_info)\.txt|(text|label)_(train|val|test)"
_AAPD_SPLITS = {"train": "train", "validation": "val", "test": "test"}


def paper_splits(folder: Path, encoding: str | None) -> dict[str, partial[Iterator[Row]]]:
    """Returns the reader of each split, if a folder has one of these corpora's file names."""
    if (folder / "X.txt").exists() and any(folder.glob("Y*.txt")):
        return {"train": partial(_wos, folder, encoding)}
    if (folder / "question_train_set.txt").exists():
        return {"train": partial(_zhihu, folder, encoding)}
    found = {split: end for split, end in _AAPD_SPLITS.items() if (folder / f"text_{end}").exists()}
    return {split: partial(_aapd, folder, end, encoding) for split, end in found.items()}


def _aligned(paths: list[Path], encoding: str | None) -> Iterator[tuple[str, list[str]]]:
    """Yields the files' lines side by side. Blank lines at the ends do not count."""
    is_empty = True
    for number, lines in enumerate(zip_longest(*(InputFile(x).lines(encoding) for x in paths)), 1):
        if any(cells := [line[1].strip() if line else "" for line in lines]):
            if None in lines:
                raise InputError(
                    f"{paths[lines.index(None)]}: ends at line {number - 1}, but the files beside "
                    "it go on. Each must have one line for each text."
                )
            is_empty = False
            yield f"{paths[0]}, line {number}", cells
    if is_empty:
        raise InputError(f"{paths[0]}: no records. It is empty.")


def _wos(folder: Path, encoding: str | None) -> Iterator[Row]:
    paths = [folder / name for name in ("X.txt", "YL1.txt", "YL2.txt")]
    for where, (text, parent, child) in _aligned(paths, encoding):
        if not (parent.isdigit() and child.isdigit()):
            raise InputError(f"{where}: expected a number on this line of YL1.txt and YL2.txt.")
        # YL2 numbers a child within its parent, so its name needs both numbers.
        yield Row(where, text, [f"{parent} > {parent}.{child}"])


def _aapd(folder: Path, ending: str, encoding: str | None) -> Iterator[Row]:
    paths = [folder / f"text_{ending}", folder / f"label_{ending}"]
    for where, (text, labels) in _aligned(paths, encoding):
        yield Row(where, text, labels.split())


def _tabbed(path: Path, encoding: str | None) -> Iterator[tuple[str, list[str]]]:
    for number, line in InputFile(path).lines(encoding):
        if line.strip():
            # The padding stands for the empty cells that end a line.
            yield f"{path}, line {number}", [cell.strip() for cell in line.split("\t")] + [""] * 4


def _zhihu(folder: Path, encoding: str | None) -> Iterator[Row]:
    topic_path = folder / "question_topic_train_set.txt"
    topics = {question: own for _, (question, own, *_) in _tabbed(topic_path, encoding)}
    questions = _tabbed(folder / "question_train_set.txt", encoding)
    for where, (question, _, title, _, description, *_) in questions:
        if question not in topics:
            raise InputError(f"{where}: question {question} is not in {topic_path.name}.")
        text = f"{title} {description}".replace(",", " ").strip()
        yield Row(where, text, topics[question].split(","), question)


def zhihu_edges(path: Path, encoding: str | None) -> list[tuple[str, str]]:
    """Reads each topic's parents, which stand before the codes of its characters and words."""
    return [
        (parent, topic)
        for _, (topic, *rest) in _tabbed(path, encoding)
        for parent in ",".join(rest).split(",")
        if parent and not re.fullmatch(r"[cw]\d+", parent)
    ]
