"""The fast form's graph, from which both `HyperCaps` and `ShortlistCaps` are built."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_capsmlc.errors import InputError
from keras_capsmlc.layers.adaptive_routing import AdaptiveRouting
from keras_capsmlc.layers.global_caps import GlobalCaps
from keras_capsmlc.layers.hyperbolic_caps import HyperbolicCaps
from keras_capsmlc.layers.label_readout import LabelReadout
from keras_capsmlc.layers.lead_gain import LeadGain
from keras_capsmlc.layers.local_caps import LocalCaps
from keras_capsmlc.models.zoo_model import word_embedding
from keras_capsmlc.poincare import Tensor

GLOBAL_STRIDE = 16
LEAD = 12


def embed(token_ids: Tensor, vocabulary_size: int, embedding_dim: int) -> Tensor:
    """Returns the masked word embeddings."""
    start = keras.initializers.RandomNormal(stddev=0.3)
    table = word_embedding(
        vocabulary_size, embedding_dim, mask_zero=True, embeddings_initializer=start
    )
    return table(token_ids)


def prepare(embeddings: Tensor, capsule_dim: int, dropout: float, lead_gain: bool) -> Tensor:
    """Brings embeddings to the capsules' width, dropping whole channels in training."""
    if lead_gain:
        embeddings = LeadGain(LEAD, name="lead")(embeddings)
    if embeddings.shape[-1] != capsule_dim:
        embeddings = keras.layers.Dense(capsule_dim, name="narrow")(embeddings)
    return keras.layers.SpatialDropout1D(dropout, name="words")(embeddings)


def join(sets: list[Tensor]) -> Tensor:
    """Joins the local and the global capsules, of which there must be at least one set."""
    if not sets:
        raise InputError("One of `local_caps` and `global_caps` must be true. Received: neither")
    return JoinCapsules(name="capsules")(sets)


def fast_router(num_labels: int, max_candidates: int | None, **settings: Any) -> AdaptiveRouting:
    """Returns the layer that scores the pooled words, whose logit is added to the capsules'."""
    return AdaptiveRouting(num_labels, max_candidates, pooling="root", **settings)


def fast_capsules(embeddings: Tensor, local_caps: bool, global_caps: bool) -> Tensor:
    """Returns a tangent capsule for each word, and one for each run of `GLOBAL_STRIDE` words."""
    dim, sets = embeddings.shape[-1], []
    if local_caps:
        sets.append(LocalCaps(dim, (3,), depthwise=True, space="tangent", name="local")(embeddings))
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
) -> Tensor:
    """Routes tangent capsules to the candidates, and reads their logits."""
    space = "tangent" if hyperbolic else "euclidean"
    routing = HyperbolicCaps(
        num_labels, routings, space=space, return_couplings=True, name=f"{prefix}routing"
    )
    label_capsules, _ = routing(capsules, candidates)
    return LabelReadout(num_labels, name=f"{prefix}readout")(label_capsules, candidates)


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
