"""Where a model's files are, and whether a folder may take one. No TensorFlow is imported."""

import contextlib
import fnmatch
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock

from keras_capsmlc.errors import InputError
from keras_capsmlc.files import require_room, whole_name
from keras_capsmlc.support.checkpoint import STAGES

FORMAT_VERSION = 4
MANIFEST = "classifier.json"
EXPORTED_MANIFEST = Path("assets.extra", MANIFEST)
CHECKPOINT = "checkpoint"
BEST = "best"
"""The folder in `CHECKPOINT` for the best model of a stopped run that was to replace another."""

_LOCK = ".lock"
_POINTER = b"version https://git-lfs."


def presets() -> dict[str, Path]:
    """Returns the zoo's trained models: in the wheel, or else in the checkout."""
    package = Path(__file__).parent.parent
    zoo = package / "presets" if (package / "presets").is_dir() else package.parent / "savedmodels"
    return {card.parent.name: card.parent for card in sorted(zoo.glob("*/README.md"))}


def versions(folder: Path) -> list[int]:
    """Returns the version numbers in a folder of exports, in order."""
    return sorted(int(path.name) for path in folder.glob("*") if path.name.isdecimal())


def open_model(name: str | Path) -> tuple[Path, dict[str, Any]]:
    """Returns the folder and the manifest of a saved model, an export or a preset.

    A folder that holds a model, or a run, comes before a preset of the same name.
    """
    place = Path(name)
    newest = [place / str(version) for version in versions(place)[-1:]]
    for folder in (place, *newest):
        for file in (folder / MANIFEST, folder / EXPORTED_MANIFEST):
            if file.is_file():
                return folder, _read_manifest(file)
    if (place / CHECKPOINT).is_dir() or (place / _LOCK).exists():
        raise InputError(f"{name}: its training did not finish. Train again with --resume.")
    if str(name) in presets():
        return open_model(presets()[str(name)])
    if place.exists():
        raise InputError(
            f"{name}: not a model: expected a folder that holds {MANIFEST}. To make one of a Keras "
            "network, call `TextClassifier.from_keras(model, texts, labels).save(folder)`."
        )
    raise InputError(f"{name}: no such folder, and no such preset ({', '.join(presets())}).")


def refuse_pointer(path: Path) -> None:
    """Raises `InputError` for the stub that Git LFS leaves in place of a file."""
    with path.open("rb") as file:
        if file.read(len(_POINTER)) == _POINTER:
            raise InputError(f"{path.name} is a Git LFS pointer, not the file. Run `git lfs pull`")


def has_finished_model(folder: Path) -> bool:
    """Whether `folder` holds a model, other than the best so far of a run that was stopped."""
    if not (folder / MANIFEST).is_file():
        return False
    try:
        return bool(_read_manifest(folder / MANIFEST)["training"]["finished"])
    except (InputError, KeyError):
        return True


def has_stopped_run(folder: Path) -> bool:
    """Whether `folder` holds stages that `--resume` can continue from."""
    return any((folder / CHECKPOINT).glob(STAGES))


def remove_checkpoint(folder: Path) -> None:
    """Deletes what a run wrote in its checkpoint folder, and the folder if it is then empty."""
    for place in (folder / CHECKPOINT / BEST, folder / CHECKPOINT):
        for path in place.glob("*"):
            is_stage = fnmatch.fnmatch(whole_name(path), STAGES)
            if path.is_file() and (_is_ours(path) if place.name == BEST else is_stage):
                path.unlink()
        with contextlib.suppress(OSError):
            place.rmdir()


def require_writable(folder: Path, overwrite: bool) -> None:
    """Raises `InputError` unless a model can be saved in `folder` with nothing lost."""
    if (folder / MANIFEST).is_file():
        if not overwrite:
            raise InputError(
                f"{folder}: already holds a model. Choose another folder, or replace it with "
                "--overwrite (overwrite=True in Python)."
            )
    elif folder.is_file() or not all(map(_is_ours, folder.glob("*"))):
        raise InputError(f"{folder}: holds something that is not a model. Choose a new folder.")
    require_room(folder)


@contextlib.contextmanager
def writing(folder: Path, overwrite: bool, patience: float = 10) -> Iterator[None]:
    """Makes the caller the folder's one writer. It may enter again, and others are refused.

    Args:
        folder: It is made if need be, and removed again if nothing is written.
        overwrite: Whether a model that is there may be replaced.
        patience: The seconds to wait for another writer.
    """
    require_writable(folder, overwrite)
    with locked(folder / _LOCK, patience):
        require_writable(folder, overwrite)  # The last writer may have left a model.
        yield


@contextlib.contextmanager
def locked(path: Path, patience: float) -> Iterator[None]:
    """Holds a lock file, and leaves neither it nor an empty folder that was made for it."""
    folder, is_new = path.parent, not path.parent.exists()
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder.resolve() / path.name, is_singleton=True)
    try:
        lock.acquire(patience)
    except filelock.Timeout:
        raise InputError(
            f"{folder}: another run is writing there. Wait for it, or choose another folder."
        ) from None
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            # Removed while it is held. A waiter that then locks the old file sees that it has no
            # name, and tries again.
            if lock.lock_counter == 1:
                path.unlink()
                if is_new:
                    folder.rmdir()
        lock.release()


def is_leftover(path: Path) -> bool:
    """Whether a file has a name that `save_model` gives to weights, whole or not."""
    return re.fullmatch(r"weights-[0-9a-f]{12}\.npz", whole_name(path)) is not None


def _is_ours(path: Path) -> bool:
    """Whether it is what a stopped run or a broken save leaves, which a new one may delete."""
    if path.name == CHECKPOINT and path.is_dir():
        names = map(whole_name, path.iterdir())
        return all(name == BEST or fnmatch.fnmatch(name, STAGES) for name in names)
    return is_leftover(path) or whole_name(path) in (MANIFEST, _LOCK)


def _read_manifest(path: Path) -> dict[str, Any]:
    try:
        refuse_pointer(path)
        manifest = json.loads(path.read_bytes())
        newer = manifest["format_version"] > FORMAT_VERSION
    except (KeyError, RecursionError, TypeError, ValueError) as error:
        raise InputError(f"{path}: not a model's manifest, or a damaged one: {error}") from error
    if newer:
        raise InputError(
            f"{path}: saved in format {manifest['format_version']}, and this release reads up to "
            f"format {FORMAT_VERSION}. Upgrade keras-capsmlc."
        )
    return manifest
