import math
import warnings
from typing import Any

import keras
from keras import ops

from keras_capsmlc.errors import InputError
from keras_capsmlc.layers.spaces import squash
from keras_capsmlc.poincare import Tensor
from keras_capsmlc.support.checks import require_counts
from keras_capsmlc.support.memory import require_memory
from keras_capsmlc.support.saveable import saveable

# Labels are routed in groups whose tensors stay in a CPU's cache, which at the paper's size is
# over twice as fast as routing them at once. The number of groups bounds the size of the graph.
_VALUES_PER_GROUP = 2**14
_MAX_GROUPS = 64
_ASSUMED_BATCH = 32
# With the paper's gain, training stalls from about this many labels, unless inputs are as many as
# the paper's.
_MANY_LABELS, _MANY_INPUTS = 32, 1_000


@saveable
class ClassCaps(keras.layers.Layer):
    """One capsule for each label, by dynamic routing (Aly et al. 2019, Algorithm 1).

    Input capsule `u_i` casts the vote `û_j|i = W_ij u_i` for label `j`. From logits `b_ij = 0`,
    each round computes

        c_i = softmax(b_i)              the couplings, over labels
        v_j = squash(gain · Σ_i c_ij û_j|i)
        b_ij += û_j|i · v_j

    The votes are never stored: the sum is `Σ_i W_ij (c_ij u_i)` and the agreement is
    `u_i · W_ijᵀ v_j`, both matrix products. `kernel[j, :, :, i]` is `W_ij`. A masked input casts
    no vote and its couplings are zero. Under mixed precision the layer stays in float32.

    Args:
        num_labels: The number of output capsules.
        capsule_dim: Their dimension.
        routings: The number of rounds.
        gain: 1 is the paper's. Couplings start at `1 / num_labels`, so with few inputs and many
            labels the capsules start near zero, where squash is flat. `num_labels` undoes that,
            and training warns where it is needed.
        return_couplings: Whether to return the last round's couplings too.
        kernel_initializer: For `kernel`. None is Glorot's uniform start.

    Input shape: `[batch, inputs, input_dim]`, with `inputs` known when the layer is built.

    Output shape: `[batch, num_labels, capsule_dim]` or, with `return_couplings`, that and
    `[batch, inputs, num_labels]`.

    Example:

    >>> capsules, couplings = ClassCaps(5, 16, return_couplings=True)(np.ones((2, 12, 8)))
    >>> tuple(capsules.shape), tuple(couplings.shape)
    ((2, 5, 16), (2, 12, 5))
    """

    def __init__(
        self,
        num_labels: int,
        capsule_dim: int = 16,
        routings: int = 3,
        gain: float = 1.0,
        return_couplings: bool = False,
        kernel_initializer: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.dtype_policy = self.variable_dtype
        require_counts(num_labels=num_labels, capsule_dim=capsule_dim, routings=routings)
        if not gain > 0:
            raise InputError(f"`gain` must be above 0. Received: gain={gain}")
        self.num_labels = num_labels
        self.capsule_dim = capsule_dim
        self.routings = routings
        self.gain = gain
        self.return_couplings = return_couplings
        self.kernel_initializer = kernel_initializer and keras.initializers.get(kernel_initializer)
        self.supports_masking = True

    def build(self, input_shape: tuple[Any, ...]) -> None:
        if len(input_shape) != 3 or None in input_shape[1:]:
            raise ValueError(
                "ClassCaps holds a matrix for each input capsule, so it needs `[batch, inputs, "
                "input_dim]` with the last two known. Put `FixedLength` before the embedding, or "
                f"use `PrimaryCaps(pool=True)`. Received: input_shape={input_shape}"
            )
        _, inputs, input_dim = input_shape
        shape = (self.num_labels, self.capsule_dim, input_dim, inputs)
        require_memory(
            math.prod(shape),
            f"Routing {inputs:,} capsules to {self.num_labels:,} labels",
            "Lower `capsule_dim`, or the number of input capsules (`channels`, `max_length`).",
            activations=2 * self.routings * _ASSUMED_BATCH * math.prod(shape) // self.capsule_dim,
        )
        self.kernel = self.add_weight(
            shape=shape, initializer=self.kernel_initializer or glorot_start(shape), name="kernel"
        )
        self.input_spec = keras.InputSpec(shape=(None, inputs, input_dim))

    def call(self, capsules: Tensor, mask: Tensor = None, training: bool = False) -> Tensor:
        labels, capsule_dim, input_dim, inputs = self.kernel.shape
        if training and self.gain == 1 and labels >= _MANY_LABELS and inputs < _MANY_INPUTS:
            warnings.warn(
                f"ClassCaps routes {inputs} capsules to {labels} labels with gain=1. They start "
                f"near zero, where the loss can stay flat for many epochs. Pass gain={labels}.",
                stacklevel=1,
            )
        if mask is not None:
            capsules = ops.where(mask[..., None], capsules, 0)
        batch = ops.shape(capsules)[0]
        # The inputs go last, where sums and products over them vectorise.
        capsules = ops.transpose(capsules, (0, 2, 1))
        kernel = ops.reshape(self.kernel, (labels, capsule_dim, input_dim * inputs))

        # The first round's couplings are all equal, which makes it a dense layer.
        flat = ops.reshape(capsules, (batch, input_dim * inputs))
        total = ops.einsum("bk,qek->qbe", flat, kernel)
        outputs = squash(total * (self.gain / labels))  # [labels, batch, capsule_dim]
        couplings = ops.full((labels, batch, inputs), 1 / labels, self.compute_dtype)

        size = max(_VALUES_PER_GROUP // (input_dim * inputs), math.ceil(labels / _MAX_GROUPS))
        kernels = _groups(kernel, size)
        logits = 0.0
        for _ in range(self.routings - 1 if labels > 1 else 0):  # One label leaves no choice.
            pairs = zip(kernels, _groups(outputs, size), strict=True)
            logits += ops.concatenate([_agreement(capsules, *pair) for pair in pairs])
            couplings = ops.softmax(logits, axis=0)
            pairs = zip(kernels, _groups(couplings, size), strict=True)
            total = ops.concatenate([_weighted_sum(capsules, *pair) for pair in pairs])
            outputs = squash(total * self.gain)

        outputs = ops.transpose(outputs, (1, 0, 2))
        if not self.return_couplings:
            return outputs
        couplings = ops.transpose(couplings, (1, 2, 0))
        return outputs, couplings if mask is None else ops.where(mask[..., None], couplings, 0)

    def compute_mask(self, capsules: Tensor, mask: Tensor = None) -> Any:
        return (None, None) if self.return_couplings else None

    def compute_output_shape(self, input_shape: tuple[Any, ...]) -> tuple[Any, ...]:
        batch, inputs, _ = input_shape
        shape = (batch, self.num_labels, self.capsule_dim)
        return (shape, (batch, inputs, self.num_labels)) if self.return_couplings else shape


def glorot_start(shape: tuple[int, ...]) -> keras.Initializer:
    """Returns Glorot's uniform start for a `ClassCaps` kernel of this shape.

    The fans are those of the dense layer that the first round is. Keras would take them from the
    last two axes, as for a convolution.
    """
    labels, capsule_dim, input_dim, inputs = shape
    bound = math.sqrt(6 / (inputs * input_dim + labels * capsule_dim))
    return keras.initializers.RandomUniform(-bound, bound)


def _groups(x: Tensor, size: int) -> list[Tensor]:
    """Splits the first axis, which holds the labels, into runs of `size`."""
    return ops.split(x, list(range(size, x.shape[0], size))) if size < x.shape[0] else [x]


def _agreement(capsules: Tensor, kernel: Tensor, outputs: Tensor) -> Tensor:
    """Returns `û_j|i · v_j` as `[labels, batch, inputs]`."""
    wanted = ops.matmul(outputs, kernel)
    return ops.sum(ops.reshape(wanted, (kernel.shape[0], *ops.shape(capsules))) * capsules, axis=2)


def _weighted_sum(capsules: Tensor, kernel: Tensor, couplings: Tensor) -> Tensor:
    """Returns `Σ_i c_ij û_j|i` as `[labels, batch, capsule_dim]`."""
    shape = (kernel.shape[0], ops.shape(capsules)[0], kernel.shape[2])
    return ops.einsum("qbk,qek->qbe", ops.reshape(couplings[:, :, None] * capsules, shape), kernel)
