"""The capsule non-linearity."""

from keras import ops

from keras_capsmlc.poincare import Tensor, norm


def squash(x: Tensor) -> Tensor:
    """Returns `|x|² / (1 + |x|²) · x / |x|` on the last axis (Sabour et al. 2017, equation 1).

    The direction is kept and the length falls in `[0, 1)`. The value and the gradient are finite
    at zero.

    Example:

    >>> squash(np.array([0.0, 1.0], "float32")).numpy().tolist()
    [0.0, 0.5]
    """
    x = ops.convert_to_tensor(x)
    # In half precision a squared length overflows at 256, and the guard in `norm` rounds to zero.
    wide = ops.cast(x, "float32") if x.dtype in ("float16", "bfloat16") else x
    length = norm(wide)
    return ops.cast(wide * (length / (1.0 + ops.square(length))), x.dtype)
