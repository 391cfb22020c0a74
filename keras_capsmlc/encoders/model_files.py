import json
import os
import re
from collections.abc import Collection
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
                "An encoder needs the `encoders` extra: pip install 'keras-capsmlc[encoders]'"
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
        path = self._find(file) if optional else self._path(file)
        try:
            return dict(json.loads(path.read_bytes())) if path else {}
        except (TypeError, ValueError) as error:
            raise InputError(f"{file} must hold a JSON object, but: {error}") from error

    def arrays(self) -> "Arrays":
        """Opens the weights. This is the large download."""
        try:
            return Arrays(self._safetensors.safe_open(self._path(WEIGHTS), "numpy"))
        except self._safetensors.SafetensorError as error:
            raise InputError(f"{WEIGHTS} is damaged, or is a Git LFS pointer: {error}") from error

    def _path(self, file: str) -> Path:
        if (path := self._find(file)) is None:
            raise InputError(f"the model has no {file}.")
        return path

    def _find(self, file: str) -> Path | None:
        """Returns None if the model has no such file, and raises if it could not be fetched."""
        if self.folder is not None:
            return self.folder / file if os.path.lexists(self.folder / file) else None
        try:
            path = Path(self._hub.hf_hub_download(self.repository, file, revision=self.revision))
        except Exception as error:  # The hub's client lets its HTTP libraries' errors through.
            if self._is_absent(file, error):
                return None
            raise InputError(
                f"it is not a folder, and its {file} could not be fetched from the Hugging Face "
                f"hub: {' '.join(str(error).split()) or type(error).__name__}"
            ) from error
        # The other files come from the same commit, even if its branch moves on meanwhile.
        self.revision = path.parent.name
        return path

    def _is_absent(self, file: str, error: Exception) -> bool:
        """Whether the hub has said that there is no such file, now or before it went away."""
        if not isinstance(error, self._hub.errors.LocalEntryNotFoundError):
            return isinstance(error, self._hub.errors.EntryNotFoundError)
        if getattr(getattr(error.__cause__, "response", None), "status_code", None) == 404:
            return True  # A mirror says so without the hub's own headers.
        known = self._hub.try_to_load_from_cache(self.repository, file, revision=self.revision)
        return known is self._hub._CACHED_NO_EXIST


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


def refusal(name: str, value: Any, expected: str) -> InputError:
    """Returns the error for a setting in a model's files that would not be honoured."""
    spelled = json.dumps(value, ensure_ascii=False)
    return InputError(f"`{name}` must be {expected}. Received: {name}={spelled}")


def require_setting(name: str, value: Any, honoured: Collection[Any]) -> Any:
    """Returns `value`, if it is one of those that are `honoured`."""
    if value not in list(honoured):
        raise refusal(name, value, " or ".join(json.dumps(x, ensure_ascii=False) for x in honoured))
    return value
