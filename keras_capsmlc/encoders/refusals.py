"""Refuses, by name, a pretrained model's setting that would not be honoured."""

import json
from collections.abc import Collection
from typing import Any

from keras_capsmlc.errors import InputError


def refusal(name: str, value: Any, expected: str) -> InputError:
    return InputError(f"`{name}` must be {expected}. Received: {name}={_spelled(value)}")


def require_setting(name: str, value: Any, honoured: Collection[Any]) -> Any:
    """Returns `value`, if it is one of those that are `honoured`."""
    if value not in list(honoured):
        raise refusal(name, value, " or ".join(map(_spelled, honoured)))
    return value


def _spelled(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
