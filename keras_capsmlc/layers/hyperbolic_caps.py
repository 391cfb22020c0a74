from typing import Any

import keras
from keras import ops

from keras_capsmlc import poincare
from keras_capsmlc.layers.mobius_sums import SumsOfOwnTerms
from keras_capsmlc.layers.spaces import by_place, inner_products, label_rows, mask_or_ones
from keras_capsmlc.layers.votes import cast_votes
from keras_capsmlc.poincare import Tensor
from keras_capsmlc.support.checks import require_choice, require_counts, require_memory
from keras_capsmlc.support.saveable import saveable

# A vote is close to a capsule `v` if their squared gap is below this share of `|v|²`.
_CLOSE = 1e-3


@saveable
class HyperbolicCaps(keras.layers.Layer):
    """One capsule for each label, by Hyperbolic Dynamic Routing (Chen et al. 2020, Algorithm 1).

    With `votes="matrix"`, as the paper writes it:

        û_ij = W_ij ⊗ u_i                     (10)
        c_ij = softmax over labels of b_ij    (12), b_ij starting at 0
        v_j  = ⊕_i c_ij ⊗ û_ij                (11)
        b_ij += max(0, γ - d(v_j, û_ij))      (13, 15)

    Given candidates, it trains fastest where the texts of a batch share most of them.

    With `votes="factored"`, the fast form, which takes any number of inputs:

        û_ij = exp_0(g_j * log_0(u_i))
        c_ij = softmax over inputs of b_ij    b_ij starting at √d q_j · log_0(u_i)
        v_j  = exp_0(Σ_i c_ij log_0(û_ij))

    Its update of `b_ij` is the paper's, found from norms and inner products without forming the
    votes. Labels do not compete, so a capsule does not depend on the other candidates.

    Args:
        num_labels: The number of labels.
        routings: The rounds of routing.
        votes: "factored" or "matrix".
        space: Where the inputs are: "ball", "tangent" (`log_0` of them), or "euclidean" to drop
            the geometry from the fast form altogether.
        return_couplings: Whether to return `c` too.
        lead: With factored votes, the first inputs, as in a title, that each learn a prior.

    Call arguments:
        capsules: `[batch, inputs, d]`.
        candidates: `[batch, k]` labels to route to. By default, all of them.

    Output shape: `[batch, k, d]`; with `return_couplings`, also `[batch, inputs, k]`.

    Example:

    >>> HyperbolicCaps(num_labels=5)(np.zeros((1, 30, 8), "float32")).shape.as_list()
    [1, 5, 8]
    """

    def __init__(
        self,
        num_labels: int,
        routings: int = 3,
        votes: str = "factored",
        space: str = "ball",
        return_couplings: bool = False,
        lead: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})
        require_counts(num_labels=num_labels, routings=routings)
        self.num_labels, self.routings = num_labels, routings
        self.votes = require_choice("votes", votes, ("factored", "matrix"))
        spaces = ("ball", "tangent", "euclidean") if votes == "factored" else ("ball", "tangent")
        self.space = require_choice("space", space, spaces)
        self.return_couplings, self.lead = return_couplings, lead

    def build(self, capsules_shape: tuple[int, ...]) -> None:
        _, inputs, dim = capsules_shape
        if self.votes == "factored":
            require_memory(2 * self.num_labels * dim, "HyperbolicCaps", "Lower `capsule_dim`.")
            start = keras.initializers.RandomNormal(stddev=0.02)
            self.gates = self.add_weight((self.num_labels, dim), "ones", name="gates")
            self.priors = self.add_weight((self.num_labels, dim), start, name="priors")
            self.shared_prior = self.add_weight((dim,), "zeros", name="shared_prior")
            if self.lead:
                self.place_priors = self.add_weight((self.lead,), "zeros", name="place_priors")
            return
        if inputs is None:
            raise ValueError(
                "A matrix for each pair needs a fixed number of inputs: put `Compression` first. "
                f"Received: capsules_shape={capsules_shape}"
            )
        require_memory(
            self.num_labels * inputs * dim * dim,
            "HyperbolicCaps, with a matrix for each pair of capsules,",
            "Lower `compressed` or `capsule_dim`, or use the default recipe's factored votes.",
        )
        # Couplings start at 1 / labels, and this start gives their sum a length that can learn.
        spread = min(1.0, self.num_labels / inputs**0.5) * dim**-0.5
        self.matrices = self.add_weight(
            (self.num_labels, inputs, dim, dim),
            keras.initializers.RandomNormal(stddev=spread),
            name="matrices",
        )

    def call(
        self,
        capsules: Tensor,
        candidates: Tensor | None = None,
        mask: Tensor | None = None,
        capsules_mask: Tensor | None = None,
        training: bool = False,
    ) -> Tensor:
        # Keras names the mask after its argument when a call has several tensors.
        mask = capsules_mask if mask is None else mask
        present = ops.expand_dims(mask_or_ones(mask, capsules), 1)  # [batch, 1, inputs]
        tangents = poincare.logmap0(capsules) if self.space == "ball" else capsules
        if self.votes == "factored":
            outputs, couplings = self._route_factored(tangents, candidates, present)
        else:
            outputs, couplings = self._route_matrices(tangents, candidates, present, training)
        return (outputs, ops.swapaxes(couplings, 1, 2)) if self.return_couplings else outputs

    def _route_matrices(
        self, tangents: Tensor, candidates: Tensor | None, present: Tensor, training: bool
    ) -> tuple[Tensor, Tensor]:
        turned = cast_votes(self.matrices, tangents, candidates, training)  # [batch, k, inputs, d]
        sums = SumsOfOwnTerms(turned)
        logits = ops.zeros_like(sums.lengths)
        for rounds_left in reversed(range(self.routings)):
            couplings = ops.softmax(logits, axis=1) * present
            outputs = sums(couplings)
            if rounds_left:
                logits += _kernel(_distances_to_votes(outputs, turned, sums.lengths))
        return outputs, couplings

    def _route_factored(
        self, tangents: Tensor, candidates: Tensor | None, present: Tensor
    ) -> tuple[Tensor, Tensor]:
        gates = label_rows(self.gates, candidates)
        priors = (label_rows(self.priors, candidates) + self.shared_prior) * gates.shape[-1] ** 0.5
        logits = inner_products(priors, tangents) + (present - 1) * 1e9  # [batch, k, inputs]
        if self.lead:
            logits += by_place(self.place_priors, ops.shape(tangents)[1])
        for rounds_left in reversed(range(self.routings)):
            couplings = ops.softmax(logits) * present
            sums = gates * ops.matmul(couplings, tangents)
            if rounds_left:
                logits += _kernel(self._distances(tangents, gates, sums))
        return sums if self.space == "euclidean" else poincare.expmap0(sums), couplings

    def _distances(self, tangents: Tensor, gates: Tensor, sums: Tensor) -> Tensor:
        """Returns `d(exp_0(sums_j), exp_0(gates_j * tangents_i))` as `[batch, k, inputs]`."""
        vote = ops.sqrt(ops.maximum(inner_products(ops.square(gates), ops.square(tangents)), 1e-12))
        label = poincare.norm(sums)
        cosine = inner_products(gates * sums / label, tangents) / vote
        if self.space != "euclidean":
            vote, label = poincare.radius(vote), poincare.radius(label)
        gap = ops.square(vote - label) + 2 * vote * label * (1 - cosine)
        if self.space == "euclidean":
            return 2 * ops.sqrt(ops.maximum(gap, 1e-12))  # The ball's own scale at the origin.
        return poincare.distance_from_norms(ops.square(vote), ops.square(label), gap)

    def compute_mask(self, capsules: Tensor, mask: Tensor | None = None) -> None:
        return None

    def compute_output_spec(
        self, capsules: Tensor, candidates: Tensor | None = None, **_: Any
    ) -> Tensor:
        batch, inputs, dim = capsules.shape
        count = self.num_labels if candidates is None else candidates.shape[1]
        outputs = keras.KerasTensor((batch, count, dim))
        couplings = keras.KerasTensor((batch, inputs, count))
        return (outputs, couplings) if self.return_couplings else outputs


def _distances_to_votes(outputs: Tensor, turned: Tensor, lengths: Tensor) -> Tensor:
    """Returns `d(v_j, exp_0(turned_ij))` as `[batch, k, inputs]`, given the norms of `turned`."""
    radii = poincare.radius(lengths)
    products = ops.squeeze(ops.matmul(turned, ops.expand_dims(outputs, -1)), -1) * radii / lengths
    uu, vv = ops.square(radii), poincare.squared_norm(outputs)
    gaps = uu + vv - 2 * products

    # That difference loses the digits of a vote that is close to its capsule. Forming the votes is
    # slow, so it is done only then, and for the value alone: the gradient above is precise enough.
    v, w, rough = map(ops.stop_gradient, (outputs, turned, gaps))

    def error() -> Tensor:
        return ops.sum(ops.square(poincare.expmap0(w) - ops.expand_dims(v, 2)), axis=-1) - rough

    is_close = ops.any(gaps < _CLOSE * vv)
    gaps += ops.stop_gradient(ops.cond(is_close, error, lambda: ops.zeros_like(rough)))
    return poincare.distance_from_norms(uu, vv, gaps)


def _kernel(distances: Tensor) -> Tensor:
    """Equation 15."""
    return ops.relu(poincare.MAX_DISTANCE - distances)
