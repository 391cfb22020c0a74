"""Keeps an output from replacing any file of a corpus."""

import os
from collections.abc import Sequence
from pathlib import Path

from keras_capsmlc.data import check_output
from keras_capsmlc.data.source import PathLike


def check_beside(output: PathLike, data: PathLike | Sequence[PathLike]) -> None:
    """As `check_output`, for inputs that may be folders. Each file inside one is an input."""
    paths = [Path(each) for each in ([data] if isinstance(data, str | os.PathLike) else data)]
    inside = (file for path in paths if path.is_dir() for file in path.rglob("*"))
    check_output(output, *paths, *(inside if Path(output).exists() else ()))
