"""The parts from which the fast and the wide form of `HyperCaps` are built."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_capsmlc import poincare
from keras_capsmlc.errors import InputError
from keras_capsmlc.layers.adaptive_routing import AdaptiveRouting
from keras_capsmlc.layers.global_caps import GlobalCaps
from keras_capsmlc.layers.hyperbolic_caps import HyperbolicCaps
from keras_capsmlc.layers.label_readout import LabelReadout
from keras_capsmlc.layers.lead_gain import LeadGain
from keras_capsmlc.layers.local_caps import LocalCaps
from keras_capsmlc.layers.spaces import inner_products, label_rows
from keras_capsmlc.models.zoo_model import token_input, word_embedding
from keras_capsmlc.poincare import Tensor

GLOBAL_STRIDE = 16
LEAD = 12


def read(
    vocabulary_size: int, embedding_dim: int, state_width: int | None
) -> tuple[Tensor, Tensor]:
    """Returns the input, which is token ids or an encoder's states, and its masked vectors."""
    if state_width is not None:
        states = keras.Input((None, state_width), name="states")
        return states, keras.layers.Masking()(states)
    start, token_ids = keras.initializers.RandomNormal(stddev=0.3), token_input()
    table = word_embedding(
        vocabulary_size, embedding_dim, mask_zero=True, embeddings_initializer=start
    )
    return token_ids, table(token_ids)


def narrowed(embeddings: Tensor, capsule_dim: int) -> Tensor:
    """Brings embeddings to the capsules' width."""
    if embeddings.shape[-1] == capsule_dim:
        return embeddings
    return keras.layers.Dense(capsule_dim, name="narrow")(embeddings)


def prepare(embeddings: Tensor, capsule_dim: int, dropout: float, lead_gain: bool) -> Tensor:
    """Brings embeddings to the capsules' width, dropping whole channels in training."""
    if lead_gain:
        embeddings = LeadGain(LEAD, name="lead")(embeddings)
    return keras.layers.SpatialDropout1D(dropout, name="words")(narrowed(embeddings, capsule_dim))


def join(sets: list[Tensor]) -> Tensor:
    """Joins the local and the global capsules, of which there must be at least one set."""
    if not sets:
        raise InputError("One of `local_caps` and `global_caps` must be true. Received: neither")
    return JoinCapsules(name="capsules")(sets)


def fast_router(num_labels: int, max_candidates: int | None, **settings: Any) -> AdaptiveRouting:
    """Returns the layer that scores the pooled words, whose logit is added to the capsules'."""
    return AdaptiveRouting(num_labels, max_candidates, pooling="root", **settings)


def fast_capsules(
    embeddings: Tensor, local_caps: bool, global_caps: bool, window: int = 3
) -> Tensor:
    """Returns a tangent capsule for each word, and one for each run of `GLOBAL_STRIDE` words."""
    dim, sets = embeddings.shape[-1], []
    if local_caps:
        sets.append(
            LocalCaps(dim, (window,), depthwise=True, space="tangent", name="local")(embeddings)
        )
    if global_caps:
        gru = GlobalCaps(dim, GLOBAL_STRIDE, joined=True, space="tangent", name="global")
        sets.append(gru(embeddings))
    return join(sets)


def fast_logits(
    capsules: Tensor,
    candidates: Tensor | None,
    num_labels: int,
    routings: int,
    hyperbolic: bool,
    prefix: str = "",
    lead: int = 0,
    **readout: Any,
) -> Tensor:
    """Routes tangent capsules to the candidates, and reads their logits."""
    space = "tangent" if hyperbolic else "euclidean"
    routing = HyperbolicCaps(
        num_labels, routings, space=space, return_couplings=True, lead=lead, name=f"{prefix}routing"
    )
    label_capsules, _ = routing(capsules, candidates)
    return LabelReadout(num_labels, name=f"{prefix}readout", **readout)(label_capsules, candidates)


def votes(
    routing: HyperbolicCaps, readout: LabelReadout, capsules: Tensor, labels: Tensor
) -> Tensor:
    """Returns what each input capsule adds to `fast_logits`, as `[batch, k, inputs]`."""
    outputs, couplings = routing(capsules, labels)
    gates, couplings = label_rows(routing.gates, labels), ops.swapaxes(couplings, 1, 2)
    terms = inner_products(label_rows(readout.kernel, labels) * gates, capsules) * couplings
    # The map into the ball shrinks all of a label's votes alike.
    shrinking = poincare.norm(outputs) / poincare.norm(gates * ops.matmul(couplings, capsules))
    return terms * shrinking * capsules.shape[-1] ** 0.5


@keras.saving.register_keras_serializable(package="keras_capsmlc")
class JoinCapsules(keras.layers.Layer):
    """Joins sets of capsules and their masks. `Concatenate` widens each mask to `d` to do so.

    Input shapes: a list of `[batch, n_i, d]`. Output shape: `[batch, Σ n_i, d]`.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})

    def call(self, sets: Sequence[Tensor]) -> Tensor:
        return ops.concatenate(sets, axis=1)

    def compute_mask(self, sets: Sequence[Tensor], mask: Any = None) -> Tensor | None:
        return None if mask is None or mask[0] is None else ops.concatenate(mask, axis=1)
