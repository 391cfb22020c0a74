from keras_capsmlc.errors import InputError
from keras_capsmlc.layers.squash import squash
from keras_capsmlc.poincare import Tensor


def steep_squash(x: Tensor, offset: float) -> Tensor:
    """Returns `|x|² / (offset + |x|²) · x / |x|`. Sabour et al. have 1, and Zhao et al. 0.5."""
    return squash(x * offset**-0.5)


def require_offset(offset: float) -> None:
    """Raises `InputError` unless `steep_squash` is defined for it."""
    if not offset > 0:
        raise InputError(f"`squash_offset` must be above 0. Received: squash_offset={offset}")
