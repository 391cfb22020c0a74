"""Lets `keras.saving.load_model` find this package's classes after a bare `import keras_capsmlc`.

Keras knows only classes whose modules have been imported, and importing ours means waiting for
TensorFlow, which reading a file or printing help should not. So once Keras is there, each class
gets a stand-in that imports it on first use.
"""

import dataclasses
import importlib
import importlib.util
import re
import sys
from pathlib import Path
from typing import Any

_REGISTERED = re.compile(r"^@keras\.saving\.register_keras_serializable\(.*\)\nclass (\w+)", re.M)


def register_with_keras() -> None:
    """Registers the stand-ins now or, if Keras has not been imported, when it is."""
    if "keras" in sys.modules:
        _register(sys.modules["keras"])
    else:
        sys.meta_path.insert(0, _AfterKeras())


@dataclasses.dataclass(frozen=True)
class _StandIn:
    module: str
    name: str

    def from_config(self, config: dict[str, Any]) -> Any:
        return getattr(importlib.import_module(self.module), self.name).from_config(config)


def _register(keras: Any) -> None:
    known, package = keras.saving.get_custom_objects(), Path(__file__).parent
    for path in package.rglob("*.py"):
        module = ".".join(path.relative_to(package.parent).with_suffix("").parts)
        for name in _REGISTERED.findall(path.read_text(encoding="utf-8")):
            known.setdefault(f"{package.name}>{name}", _StandIn(module, name))


class _AfterKeras:
    """An import hook that leaves Keras' own loader to do the work, and then registers."""

    def __init__(self) -> None:
        self._searching = False

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != "keras" or self._searching:
            return None
        self._searching = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._searching = False
        if spec is not None:
            execute = spec.loader.exec_module

            def execute_and_register(module: Any) -> None:
                execute(module)
                _register(module)

            spec.loader.exec_module = execute_and_register
        return spec
