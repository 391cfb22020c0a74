"""Checks a Keras config from a file, so that building it can run no code of the file's choice."""

import importlib
import inspect
from typing import Any

import keras

from keras_capsmlc.errors import InputError

_PLAIN = ("__keras_tensor__", "__tuple__", "__numpy__", "__tensor__", "__slice__", "__ellipsis__")
_BASES = (
    *(keras.Operation, keras.DTypePolicy, keras.initializers.Initializer),
    *(keras.regularizers.Regularizer, keras.constraints.Constraint),
)
# These hold code, or open a file that their config names.
_UNSAFE = ("Lambda", "TFSM", "Torch", "Jax", "Flax", "Lookup", "TextVectorization", "FeatureSpace")


def require_safe(config: Any) -> None:
    """Raises `InputError` unless it names only Keras' plain layers and registered classes."""
    if isinstance(config, dict):
        if "class_name" in config and not _is_safe(config):
            name = config["config"] if config["class_name"] == "function" else config["class_name"]
            raise InputError(
                f"A classifier cannot hold `{name!s:.80}`, since loading one runs no code from it. "
                "Use Keras' own layers, or a class that is registered with "
                "`keras.saving.register_keras_serializable` and imported first"
            )
        config = list(config.values())
    for each in config if isinstance(config, list | tuple) else ():
        require_safe(each)


def _is_safe(entry: dict[str, Any]) -> bool:
    name, module = entry["class_name"], entry.get("module") or ""
    if name in _PLAIN:
        return True
    if name == "function":
        return entry["config"] in keras.saving.get_custom_objects()
    if any(word in name for word in _UNSAFE):
        return False
    if entry.get("registered_name") in keras.saving.get_custom_objects():
        return True
    if module.partition(".")[0] != "keras":
        return False
    found = getattr(importlib.import_module(module), name, None)
    return inspect.isclass(found) and issubclass(found, _BASES)
