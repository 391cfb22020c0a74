import copy
import json
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from keras_capsmlc.errors import InputError
from keras_capsmlc.files import replacing

STAGES = "stage-*.npz"


class Checkpoint:
    """What a run has finished, stage by stage. Each stage is one file, replaced in one step.

    Args:
        folder: Where the files go. None keeps nothing.
        identity: What the run was made from, by name: its data and each setting.
        resume: Whether to read what is there.
        writes: False on every worker but the chief.
    """

    def __init__(
        self, folder: Path | None, identity: dict[str, Any], resume: bool, writes: bool
    ) -> None:
        self._folder, self._resume, self._writes = folder, resume, writes
        self._identity, self._prefix = json.loads(json.dumps(identity)), ""
        for path in folder.glob(STAGES) if folder else ():
            if resume:  # Even a stage that this run lacks must be this run's.
                self._load(path)
            elif writes:
                path.unlink()

    def within(self, name: str) -> "Checkpoint":
        """Returns one for a part of the run, whose stages have files of their own."""
        part = copy.copy(self)
        part._prefix = f"{self._prefix}{name}-"
        return part

    def write(self, stage: str, notes: dict[str, Any], arrays: Sequence[Any]) -> None:
        if self._folder is None or not self._writes:
            return
        header = np.array(json.dumps({"identity": self._identity, "notes": notes}))
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            with replacing(self._folder / self._name(stage)) as stream:
                np.savez(stream, header, *arrays, allow_pickle=False)
        except OSError as error:
            raise InputError(
                f"{self._folder}: cannot write a checkpoint: {error.strerror}. "
                "Make room, and train again with --resume."
            ) from error

    def read(self, stage: str) -> tuple[dict[str, Any], list[np.ndarray]] | None:
        """Returns what was last written for a stage, if this run resumes and there is any."""
        saved = self.stream(stage)
        return saved and (saved[0], list(saved[1]))

    def stream(self, stage: str) -> tuple[dict[str, Any], Iterator[np.ndarray]] | None:
        """As `read`, but each array is loaded only when it is reached."""
        if self._folder is None or not self._resume:
            return None
        path = self._folder / self._name(stage)
        return self._load(path) if path.exists() else None

    def _name(self, stage: str) -> str:
        return STAGES.replace("*", self._prefix + stage)

    def _load(self, path: Path) -> tuple[dict[str, Any], Iterator[np.ndarray]]:
        arrays = _arrays(path)
        saved = json.loads(next(arrays).item())
        if changed := [
            k for k, value in self._identity.items() if saved["identity"].get(k) != value
        ]:
            raise InputError(
                f"{self._folder}: cannot resume, since these differ from the run that made it: "
                f"{', '.join(changed)}. Restore them, or start anew with --overwrite."
            )
        return saved["notes"], arrays


def _arrays(path: Path) -> Iterator[np.ndarray]:
    try:
        with np.load(path, allow_pickle=False) as file:
            yield from file.values()
    except (EOFError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: damaged: {error}. Start anew with --overwrite.") from error
