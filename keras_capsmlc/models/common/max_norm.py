from typing import Any

import keras

from keras_capsmlc.support.checks import require_non_negative


def limit_norm(kernel: Any, max_norm: float | None) -> None:
    """Keeps a convolution's kernel within `max_norm` after each step, as Aly et al.'s code does.

    The norm runs along the window: there is one for each pair of an input feature and a filter.
    """
    if max_norm is not None:
        require_non_negative(max_norm=max_norm)
        kernel.constraint = keras.constraints.MaxNorm(max_norm, axis=0)
