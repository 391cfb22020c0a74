"""Which versions of a model there are, and which one answers. No TensorFlow is imported."""

import asyncio
import contextlib
import gc
import re
import sys
import warnings
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from keras_capsmlc.errors import InputError
from keras_capsmlc.saving import model_folder

if TYPE_CHECKING:
    from keras_capsmlc.serving.model_version import ModelVersion

_POLL_SECONDS = 1.0


class VersionFolders:
    """The versions of a saved model, a folder of exports, one export or a preset.

    Attributes:
        home: The folder after which the model is named.
        may_change: Whether it is a folder of exports, which may gain and lose versions.

    Raises:
        InputError: `model` is none of those.
    """

    def __init__(self, model: str | Path) -> None:
        self.home = Path(model)
        self._fixed: dict[int, Path] = {}
        # `open_model` looks at the newest version alone, which may be the one that is broken.
        self.may_change = any(map(_opens, self.list().values()))
        if not self.may_change:
            folder = model_folder.open_model(model)[0].resolve()
            exported = folder.name.isdecimal() and (folder / "variables").is_dir()
            self.home = folder.parent if exported else folder
            self._fixed = {int(folder.name) if exported else 1: folder}

    def list(self) -> dict[int, Path]:
        """Returns today's versions by number, newest first."""
        found = self._fixed or {
            int(path.name): path for path in self.home.glob("*/") if path.name.isdecimal()
        }
        return dict(sorted(found.items(), reverse=True))


def served_name(folder: Path) -> str:
    """Returns the name in the model's URL: its folder's, less what a URL's path cannot hold."""
    return re.sub(r"[^A-Za-z0-9_.-]", "_", folder.resolve().name)


def fingerprint(folder: Path) -> frozenset[tuple[Path, int, int]]:
    """Returns a value that changes whenever a file in `folder` does."""
    files = set()
    with contextlib.suppress(OSError):  # It is being deleted.
        for path in folder.rglob("*"):
            if path.is_file():
                files.add((path, path.stat().st_size, path.stat().st_mtime_ns))
    return frozenset(files)


def _opens(folder: Path) -> bool:
    try:
        model_folder.open_model(folder)
    except (InputError, OSError):
        return False
    return True


class VersionManager:
    """Holds the newest version that loads, and swaps in another when the folder changes.

    The swap is one assignment, made once the new version has answered a first text. A request
    keeps the version that it began with.

    Args:
        folders: Where the versions are.
        load: Opens a version, given its number and its folder.

    Attributes:
        current: The version that answers.

    Raises:
        InputError: No version loads.
    """

    current: "ModelVersion"

    def __init__(
        self, folders: VersionFolders, load: Callable[[int, Path], "ModelVersion"]
    ) -> None:
        self._folders, self._load = folders, load
        self._states: dict[int, tuple[str, str]] = {}  # Of the others: a state, and an error.
        self._tried: dict[int, Hashable] = {}  # The files of the current and the broken versions.
        faults = []
        for number, folder in folders.list().items():
            if version := self._try(number, folder):
                self.current = version
                break
            faults.append(number)
        else:
            raise InputError(self._states[faults[0]][1] if faults else "No version is left.")
        for number in faults:
            self._warn_of(number)

    def refresh(self) -> None:
        """Moves to the newest version that loads: an older one, if the current one was deleted."""
        for number, folder in self._folders.list().items():
            # A version that was still being copied is tried again when its files have changed.
            if self._tried.get(number) != fingerprint(folder):
                if version := self._try(number, folder):
                    self._swap(version)
                else:
                    self._warn_of(number)
            if number == self.current.number:
                return

    async def watch(self) -> None:
        """Refreshes in another thread, again and again, until it is cancelled."""
        while self._folders.may_change:
            await asyncio.sleep(_POLL_SECONDS)
            with contextlib.suppress(OSError):  # A shared disk may be away for a while.
                await asyncio.to_thread(self.refresh)

    def statuses(self) -> dict[int, dict[str, Any]]:
        """Returns each version that was ever tried, newest first, as a `ModelVersionStatus`."""
        states = self._states | {self.current.number: ("AVAILABLE", "")}
        return {
            number: {
                "version": str(number),
                "state": state,
                "status": {"error_code": "UNKNOWN" if error else "OK", "error_message": error},
            }
            for number, (state, error) in sorted(states.items(), reverse=True)
        }

    def _try(self, number: int, folder: Path) -> "ModelVersion | None":
        self._tried[number], self._states[number] = fingerprint(folder), ("LOADING", "")
        try:
            return self._load(number, folder)
        except Exception as error:  # Whatever is wrong with it, the server must go on.
            self._states[number] = "END", str(error) or type(error).__name__
            return None

    def _swap(self, version: "ModelVersion") -> None:
        old, self.current = self.current.number, version
        self._states[old] = "END", ""
        if old != version.number:
            del self._tried[old]  # It loads again if the new one is deleted.
        print(f"{self._folders.home}: now serving version {version.number}.", file=sys.stderr)
        gc.collect()  # A model is full of cycles, so nothing else frees the old weights soon.

    def _warn_of(self, number: int) -> None:
        warnings.warn(
            f"The files of version {number} in {self._folders.home} did not load, so version "
            f"{self.current.number} is served. {self._states[number][1]}",
            stacklevel=1,
        )
