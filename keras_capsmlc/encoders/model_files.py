import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from keras_capsmlc.errors import InputError

WEIGHTS = "model.safetensors"


class ModelFiles:
    """A pretrained model's files, in a folder or on the Hugging Face hub, each fetched when read.

    Only JSON and safetensors are read, so none of the model's code runs.

    Args:
        name: A folder, `NAME` or `NAME@REVISION`, where a revision is a commit, a tag or a branch.
    """

    def __init__(self, name: str) -> None:
        try:
            import huggingface_hub.errors
            import safetensors
        except ImportError as error:
            raise InputError(
                "An encoder needs the `encoders` extra: pip install '.[encoders]'"
            ) from error
        self._hub, self._safetensors = huggingface_hub, safetensors
        self.folder = Path(name) if Path(name).is_dir() else None
        self.repository, _, revision = name.partition("@")
        self.revision = revision or None

    @property
    def title(self) -> str:
        """The model's own name, without its publisher's."""
        if self.folder is None:
            return self.repository.rpartition("/")[2]
        cached = re.search(r"models--.*--([^/]+)/snapshots/", self.folder.absolute().as_posix())
        return cached[1] if cached else self.folder.absolute().name

    def json(self, file: str, optional: bool = False) -> dict[str, Any]:
        """Returns a file's contents, or nothing for an `optional` file that the model lacks."""
        try:
            path = self._path(file)
        except InputError as error:
            if optional and isinstance(error.__cause__, FileNotFoundError | self._missing):
                return {}
            raise
        try:
            return dict(json.loads(path.read_bytes()))
        except (TypeError, ValueError) as error:
            raise InputError(f"{file} must hold a JSON object, but: {error}") from error

    def arrays(self) -> "Arrays":
        """Opens the weights. This is the large download."""
        try:
            return Arrays(self._safetensors.safe_open(self._path(WEIGHTS), "numpy"))
        except self._safetensors.SafetensorError as error:
            raise InputError(f"{WEIGHTS} is damaged, or is a Git LFS pointer: {error}") from error

    @property
    def _missing(self) -> type[Exception]:
        return self._hub.errors.EntryNotFoundError

    def _path(self, file: str) -> Path:
        try:
            if self.folder is not None:
                return (self.folder / file).resolve(strict=True)
            path = Path(self._hub.hf_hub_download(self.repository, file, revision=self.revision))
        except (OSError, ValueError, self._missing) as error:
            raise InputError(
                f"expected a folder, or a name on the Hugging Face hub, with {file}, "
                f"but: {' '.join(str(error).split())}"
            ) from error
        # The other files come from the same commit, even if its branch moves on meanwhile.
        self.revision = path.parent.name
        return path


class Arrays:
    """A checkpoint's weights in float32, by the names that they have with no task's head."""

    def __init__(self, file: Any) -> None:
        self._file = file
        names = file.keys()
        ends = (name.partition("embeddings.word_embeddings.") for name in names)
        prefix = next((start for start, found, _ in ends if found), "")
        self._names = {
            name.removeprefix(prefix).replace(".gamma", ".weight").replace(".beta", ".bias"): name
            for name in names
        }

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._names:
            raise InputError(f"{WEIGHTS} must hold `{name}`, and does not.")
        array = self._file.get_tensor(self._names[name])
        if array.dtype.kind in "iu":
            raise InputError(f"`{name}` must not be quantised. Received: dtype={array.dtype}")
        return array.astype(np.float32, copy=False)

    def pair(self, *names: str) -> tuple[np.ndarray, np.ndarray]:
        """Returns the kernel and the bias of a layer, or of several side by side."""
        return (
            np.concatenate([self[f"{name}.weight"].T for name in names], axis=-1),
            np.concatenate([self[f"{name}.bias"] for name in names]),
        )
