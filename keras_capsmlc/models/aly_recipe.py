"""The settings that Aly et al. 2019 share among their models (section 4, and their code)."""

from typing import Any

import keras

from keras_capsmlc.support.checks import require_non_negative

ALY_PROTOCOL: dict[str, Any] = {
    "stop_words": False,
    "correction": "threshold",
    "calibrate": False,
    "refit": True,
}
"""For the SVM and the networks alike."""

ALY_OPTIONS: dict[str, Any] = {
    **ALY_PROTOCOL,
    "max_length": 100,
    "min_count": 2,
    "batch_size": 32,
    "lazy": False,
}
"""For the three networks."""


def limit_norm(kernel: Any, max_norm: float | None) -> None:
    """Keeps a convolution's kernel within `max_norm` after each step, as Aly et al.'s code does.

    The norm runs along the window: there is one for each pair of an input feature and a filter.
    """
    if max_norm is not None:
        require_non_negative(max_norm=max_norm)
        kernel.constraint = keras.constraints.MaxNorm(max_norm, axis=0)
