"""Which folders hold the versions of a model that is to be served. No TensorFlow is imported."""

import contextlib
from pathlib import Path

from keras_capsmlc.errors import InputError
from keras_capsmlc.pipeline import model_folder


class VersionFolders:
    """The versions of a saved model, a folder of exports, one export or a preset.

    Attributes:
        home: The folder after which the model is named.

    Raises:
        InputError: `model` is none of those.
    """

    def __init__(self, model: str | Path) -> None:
        self.home = Path(model)
        self._fixed: dict[int, Path] = {}
        # `open_model` looks at the newest version alone, which may be the one that is broken.
        if not any(map(_opens, self.list().values())):
            folder = model_folder.open_model(model)[0].resolve()
            exported = folder.name.isdecimal() and (folder / "variables").is_dir()
            self.home = folder.parent if exported else folder
            self._fixed = {int(folder.name) if exported else 1: folder}

    @property
    def may_change(self) -> bool:
        """Whether it is a folder of exports, which may gain and lose versions."""
        return not self._fixed

    def list(self) -> dict[int, Path]:
        """Returns today's versions by number, newest first."""
        found = self._fixed or {
            int(path.name): path for path in self.home.glob("*/") if path.name.isdecimal()
        }
        return dict(sorted(found.items(), reverse=True))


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
