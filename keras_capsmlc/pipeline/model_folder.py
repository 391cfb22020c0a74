"""Where a model's files are, and whether a folder may take one. No TensorFlow is imported."""

import json
import re
from pathlib import Path
from typing import Any

from keras_capsmlc.errors import InputError
from keras_capsmlc.files import PARTIAL, require_room

FORMAT_VERSION = 1
MANIFEST = "classifier.json"
EXPORTED_MANIFEST = Path("assets.extra", MANIFEST)
CHECKPOINT = "checkpoint"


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

    A folder that holds a model comes before a preset of the same name.
    """
    places = [Path(name), *([presets()[str(name)]] if str(name) in presets() else [])]
    for place in places:
        newest = [place / str(version) for version in versions(place)[-1:]]
        for folder in (place, *newest):
            for file in (folder / MANIFEST, folder / EXPORTED_MANIFEST):
                if file.is_file():
                    return folder, _read_manifest(file)
    if (Path(name) / CHECKPOINT).is_dir():
        raise InputError(f"{name}: its training did not finish. Train again with --resume.")
    if Path(name).exists():
        raise InputError(f"{name}: not a model: it is no folder with a {MANIFEST}.")
    raise InputError(f"{name}: no such folder, and no such preset ({', '.join(presets())}).")


def has_finished_model(folder: Path) -> bool:
    """Whether `folder` holds a model, other than the best so far of a run that was stopped."""
    if not (folder / MANIFEST).is_file():
        return False
    try:
        return bool(_read_manifest(folder / MANIFEST)["training"]["finished"])
    except (InputError, KeyError):
        return True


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


def is_weights(path: Path) -> bool:
    """Whether a file has a name that `save_model` gives to weights."""
    return re.fullmatch(r"weights-[0-9a-f]{12}\.npz", path.name) is not None


def _is_ours(path: Path) -> bool:
    """Whether it is what a stopped run or a broken save leaves, which a new one may delete."""
    if path.name == CHECKPOINT and path.is_dir():
        names = (inner.name.removesuffix(PARTIAL) for inner in path.iterdir())
        return {*names} <= {"stage-ranker.npz", "stage-network.npz", "best"}
    whole = path.with_name(path.name.removesuffix(PARTIAL))
    return is_weights(whole) or whole.name == MANIFEST


def _read_manifest(path: Path) -> dict[str, Any]:
    try:
        manifest = json.loads(path.read_bytes())
        newer = manifest["format_version"] > FORMAT_VERSION
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: not a model's manifest, or a damaged one: {error}") from error
    if newer:
        raise InputError(
            f"{path}: saved in format {manifest['format_version']}, and this release reads up to "
            f"format {FORMAT_VERSION}. Upgrade keras-capsmlc."
        )
    return manifest
