import math
import warnings
from typing import Any

import keras
from keras import ops

from keras_capsmlc.errors import InputError
from keras_capsmlc.layers.spaces import squash
from keras_capsmlc.layers.votes import cast_votes
from keras_capsmlc.poincare import Tensor
from keras_capsmlc.support.checks import require_counts, require_memory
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

    Without candidates the votes are never stored: the sum is `Σ_i W_ij (c_ij u_i)` and the
    agreement is `u_i · W_ijᵀ v_j`, both matrix products. `kernel[j, :, :, i]` is `W_ij`. A masked
    input casts no vote and its couplings are zero. Under mixed precision the layer stays in
    float32.

    Args:
        num_labels: The number of output capsules.
        capsule_dim: Their dimension.
        routings: The number of rounds.
        gain: 1 is the paper's. Couplings start at `1 / num_labels`, so with few inputs and many
            labels the capsules start near zero, where squash is flat. `num_labels` undoes that,
            and training warns where it is needed.
        return_couplings: Whether to return the last round's couplings too.
        kernel_initializer: For `kernel`. None is Glorot's uniform start.

    Call arguments:
        capsules: `[batch, inputs, input_dim]`, with `inputs` known when the layer is built.
        candidates: `[batch, k]` labels to route to, among which the softmax then runs. By default,
            all of them.

    Output shape: `[batch, k, capsule_dim]`; with `return_couplings`, also `[batch, inputs, k]`.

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

    def build(
        self, capsules_shape: tuple[Any, ...], candidates_shape: tuple[Any, ...] | None = None
    ) -> None:
        if len(capsules_shape) != 3 or None in capsules_shape[1:]:
            raise ValueError(
                "ClassCaps holds a matrix for each input capsule, so it needs `[batch, inputs, "
                "input_dim]` with the last two known. Put `FixedLength` before the embedding, or "
                f"use `PrimaryCaps(pool=True)`. Received: capsules_shape={capsules_shape}"
            )
        _, inputs, input_dim = capsules_shape
        routed = (candidates_shape and candidates_shape[1]) or self.num_labels
        shape = (self.num_labels, self.capsule_dim, input_dim, inputs)
        require_memory(
            math.prod(shape),
            f"Routing {inputs:,} capsules to {self.num_labels:,} labels",
            "Lower `capsule_dim`, or the number of input capsules (`channels`, `max_length`).",
            activations=2 * self.routings * _ASSUMED_BATCH * routed * inputs * input_dim,
        )
        self.kernel = self.add_weight(
            shape=shape, initializer=self.kernel_initializer or glorot_start(shape), name="kernel"
        )
        self.input_spec = keras.InputSpec(shape=(None, inputs, input_dim))

    def call(
        self,
        capsules: Tensor,
        mask: Tensor | None = None,
        candidates: Tensor | None = None,
        capsules_mask: Tensor | None = None,
        training: bool = False,
    ) -> Tensor:
        # Keras names the mask after its argument when a call has several tensors.
        mask = capsules_mask if mask is None else mask
        labels = self.num_labels if candidates is None else candidates.shape[1] or 0
        inputs = self.kernel.shape[-1]
        if training and self.gain == 1 and labels >= _MANY_LABELS and inputs < _MANY_INPUTS:
            warnings.warn(
                f"ClassCaps routes {inputs} capsules to {labels} labels with gain=1. They start "
                f"near zero, where the loss can stay flat for many epochs. Pass gain={labels}.",
                stacklevel=1,
            )
        if mask is not None:
            capsules = ops.where(mask[..., None], capsules, 0)
        votes: _UnformedVotes | _FormedVotes
        if candidates is None:
            votes = _UnformedVotes(self.kernel, capsules)
        else:
            votes = _FormedVotes(self.kernel, capsules, candidates, training)

        outputs = squash(votes.mean() * self.gain)  # [k, batch, capsule_dim]
        logits = ops.zeros((*ops.shape(outputs)[:2], inputs), self.compute_dtype)
        couplings = ops.ones_like(logits) / ops.cast(ops.shape(logits)[0], logits.dtype)
        for _ in range(self.routings - 1 if labels != 1 else 0):  # One label leaves no choice.
            logits += votes.agreement(outputs)
            couplings = ops.softmax(logits, axis=0)
            outputs = squash(votes.weighted_sum(couplings) * self.gain)

        outputs = ops.transpose(outputs, (1, 0, 2))
        if not self.return_couplings:
            return outputs
        couplings = ops.transpose(couplings, (1, 2, 0))
        return outputs, couplings if mask is None else ops.where(mask[..., None], couplings, 0)

    def compute_mask(self, capsules: Tensor, mask: Tensor = None) -> Any:
        return (None, None) if self.return_couplings else None

    def compute_output_shape(
        self, capsules_shape: tuple[Any, ...], candidates_shape: tuple[Any, ...] | None = None
    ) -> tuple[Any, ...]:
        batch, inputs, _ = capsules_shape
        count = self.num_labels if candidates_shape is None else candidates_shape[1]
        shape = (batch, count, self.capsule_dim)
        return (shape, (batch, inputs, count)) if self.return_couplings else shape


class _UnformedVotes:
    """Every label's votes, known only through products with the kernel. The labels come first."""

    def __init__(self, kernel: keras.Variable, capsules: Tensor) -> None:
        labels, capsule_dim, input_dim, inputs = kernel.shape
        # The inputs go last, where sums and products over them vectorise.
        self._capsules = ops.transpose(capsules, (0, 2, 1))
        self._flat = (ops.shape(capsules)[0], input_dim * inputs)
        self._kernel = ops.reshape(kernel, (labels, capsule_dim, input_dim * inputs))
        size = max(_VALUES_PER_GROUP // (input_dim * inputs), math.ceil(labels / _MAX_GROUPS))
        self._cuts = list(range(size, labels, size))
        self._kernels = self._groups(self._kernel)

    def mean(self) -> Tensor:
        """Returns `Σ_i û_j|i / labels`: with equal couplings, the sum is a dense layer."""
        flat = ops.reshape(self._capsules, self._flat)
        return ops.einsum("bk,qek->qbe", flat, self._kernel) / self._kernel.shape[0]

    def agreement(self, outputs: Tensor) -> Tensor:
        """Returns `û_j|i · v_j` as `[labels, batch, inputs]`."""
        parts = []
        for kernel, group in zip(self._kernels, self._groups(outputs), strict=True):
            shape = (kernel.shape[0], *ops.shape(self._capsules))
            wanted = ops.reshape(ops.matmul(group, kernel), shape)
            parts.append(ops.sum(wanted * self._capsules, axis=2))
        return ops.concatenate(parts)

    def weighted_sum(self, couplings: Tensor) -> Tensor:
        """Returns `Σ_i c_ij û_j|i` as `[labels, batch, capsule_dim]`."""
        parts = []
        for kernel, group in zip(self._kernels, self._groups(couplings), strict=True):
            weighted = ops.reshape(
                group[:, :, None] * self._capsules, (kernel.shape[0], *self._flat)
            )
            parts.append(ops.einsum("qbk,qek->qbe", weighted, kernel))
        return ops.concatenate(parts)

    def _groups(self, x: Tensor) -> list[Tensor]:
        return ops.split(x, self._cuts) if self._cuts else [x]


class _FormedVotes:
    """The same products, for each text's own candidates."""

    def __init__(
        self, kernel: keras.Variable, capsules: Tensor, candidates: Tensor, training: bool
    ) -> None:
        self._votes = cast_votes(kernel, capsules, candidates, training, axes=(0, 3, 1, 2))

    def mean(self) -> Tensor:
        count = ops.cast(ops.shape(self._votes)[1], self._votes.dtype)
        return ops.swapaxes(ops.sum(self._votes, axis=2), 0, 1) / count

    def agreement(self, outputs: Tensor) -> Tensor:
        return ops.einsum("bkie,kbe->kbi", self._votes, outputs)

    def weighted_sum(self, couplings: Tensor) -> Tensor:
        return ops.einsum("bkie,kbi->kbe", self._votes, couplings)


def glorot_start(shape: tuple[int, ...]) -> keras.Initializer:
    """Returns Glorot's uniform start for a `ClassCaps` kernel of this shape.

    The fans are those of the dense layer that the first round is. Keras would take them from the
    last two axes, as for a convolution.
    """
    labels, capsule_dim, input_dim, inputs = shape
    bound = math.sqrt(6 / (inputs * input_dim + labels * capsule_dim))
    return keras.initializers.RandomUniform(-bound, bound)
