import dataclasses
from collections.abc import Sequence
from typing import Any, Self

import keras
import numpy as np
from keras import ops

from keras_capsmlc.layers.adaptive_routing import AdaptiveRouting
from keras_capsmlc.layers.candidate_scores import CandidateScores
from keras_capsmlc.layers.class_caps import ClassCaps
from keras_capsmlc.layers.compression import Compression
from keras_capsmlc.layers.global_caps import GlobalCaps
from keras_capsmlc.layers.hyperbolic_caps import HyperbolicCaps
from keras_capsmlc.layers.label_readout import LabelReadout
from keras_capsmlc.layers.local_caps import LocalCaps
from keras_capsmlc.losses import CrossEntropy
from keras_capsmlc.models import hypercaps_parts as parts
from keras_capsmlc.models.recipe import Recipe, Task
from keras_capsmlc.models.text_model import later
from keras_capsmlc.models.zoo_model import ZooModel
from keras_capsmlc.poincare import Tensor
from keras_capsmlc.support.checks import require_choice

_LEAD, _SOFTMAX_SHARE = 128, 0.2
# In the wide form, adaptive routing and the capsules each have this loss, beside that of their sum.
_OWN_LOSS = {"loss_weight": 0.3, "softmax_share": _SOFTMAX_SHARE}


@keras.saving.register_keras_serializable(package="keras_capsmlc")
class HyperCaps(ZooModel):
    """Hyperbolic capsule networks (Chen et al. 2020).

    Input capsules are routed to one capsule for each label. With more labels than
    `max_candidates`, adaptive routing shortlists them first. There are three forms:

    - "wide" is what `from_texts`, the presets and `capsmlc train` build. Each word, stem and pair
      of words is a capsule. Adaptive routing has a hidden layer, and each candidate's capsule adds
      to its logit. With its one round there is no agreement step: this is attention for each label,
      mapped into the ball, and not the paper's dynamic routing.
    - "fast" has a convolution and a GRU over the words in their order, and also one round.
    - "paper" follows equations 6 to 18, with three rounds of routing by agreement.

    Args:
        num_labels: The number of labels.
        vocabulary_size: The number of token ids, padding included.
        form: "fast", "wide" or "paper".
        embedding_dim: The width of the word table: 300 in the paper's form, and otherwise 128.
        capsule_dim: The ball's dimension: 32 in the paper's form, and otherwise 128.
            From 512 labels on, `from_texts` adds 16 to both for each doubling.
        routings: The rounds of routing: 3 in the paper's form, and otherwise 1.
        local_caps: Whether there are convolutional capsules.
        global_caps: Whether there are GRU capsules.
        hyperbolic: False makes the capsules Euclidean. In the paper's form they are then
            squashed, and routed as by Sabour et al.
        max_candidates: The most labels routed for one text.
        dropout: On the embeddings or, in the wide form, in adaptive routing.
        windows: The paper's form alone: the local capsules' window sizes.
        compressed: The paper's form alone: the capsules left after compression, in all.
        max_length: The paper's form alone: the words that compression has weights for.
        lead_gain: Whether a text's first words learn to count for more.
        euclidean_candidates: The paper's form alone: whether Euclidean capsules keep adaptive
            routing, as in its ablation and its recipe. Otherwise they go to every label.
        hidden_dim: The wide form alone: the units of adaptive routing's hidden layer.
        state_width: If given, the input is an encoder's states of this width, with zeros for
            padding, and there is no word table.

    Input shape: `[batch, length]` token ids, 0 for padding.
    Output shape: `[batch, num_labels]` probabilities.

    Example:

    >>> model = HyperCaps(num_labels=54, vocabulary_size=1000)
    >>> model(np.array([[5, 9, 2, 0]])).shape.as_list()
    [1, 54]
    """

    given_by_task = ("max_length", "state_width")

    def __init__(
        self,
        num_labels: int,
        vocabulary_size: int,
        form: str = "fast",
        embedding_dim: int | None = None,
        capsule_dim: int | None = None,
        routings: int | None = None,
        local_caps: bool = True,
        global_caps: bool = True,
        hyperbolic: bool = True,
        max_candidates: int = 200,
        dropout: float = 0.3,
        windows: Sequence[int] = (2, 4, 8),
        compressed: int = 128,
        max_length: int = 500,
        lead_gain: bool = False,
        euclidean_candidates: bool = False,
        hidden_dim: int = 512,
        state_width: int | None = None,
        **kwargs: Any,
    ) -> None:
        arguments = self.arguments_of(locals())
        fast = require_choice("form", form, ("fast", "wide", "paper")) != "paper"
        embedding_dim = embedding_dim or (128 if fast else 300)
        dim = capsule_dim or (128 if fast else 32)
        routings = routings or (1 if fast else 3)
        shortlisted = num_labels > max_candidates and (fast or hyperbolic or euclidean_candidates)

        text, words = parts.read(vocabulary_size, embedding_dim, state_width)
        own: dict[str, Any] = {}
        if form == "wide":
            own = {"lead": _LEAD if lead_gain else 0, **_OWN_LOSS}
            words = parts.narrowed(words, dim)
            settings: dict[str, Any] = own | {
                "hidden_dim": hidden_dim,
                "dropout": dropout,
                "teacher_forcing": False,
            }
        else:
            words = parts.prepare(words, dim if fast else embedding_dim, dropout, lead_gain)
            # The fast form trains on the mistakes that it can make, beside a loss that is a mean.
            weight = 1 / num_labels if shortlisted else 0.0
            settings = {"hard_negatives": 0.75, "loss_weight": weight} if fast else {}
        make_router = parts.fast_router if fast else AdaptiveRouting
        router = make_router(num_labels, max_candidates, name="adaptive", **settings)
        candidates, pooled_logits = router(words) if fast or shortlisted else (None, None)
        candidates = candidates if shortlisted else None

        if fast:
            capsules = parts.fast_capsules(
                words, local_caps, global_caps, 1 if form == "wide" else 3
            )
            logits = parts.fast_logits(
                capsules, candidates, num_labels, routings, hyperbolic, **own
            )
        else:
            space = "ball" if hyperbolic else "euclidean"
            local = LocalCaps(dim, windows, space=space, name="local")
            makers: list[tuple[keras.Layer, int]] = [(local, len(windows))] if local_caps else []
            if global_caps:
                makers.append((GlobalCaps(dim, space=space, name="global"), 2))
            sets = []
            for maker, each in makers:
                sizes, name = (compressed // len(makers), max_length * each), f"{maker.name}_merged"
                sets.append(Compression(*sizes, space, name=name)(maker(words)))
            capsules = parts.join(sets)
            logits = _paper_logits(capsules, candidates, num_labels, routings, hyperbolic)

        if shortlisted:
            outputs = CandidateScores(join=fast)(pooled_logits, candidates, logits)
        else:
            sigmoid = keras.layers.Activation("sigmoid", dtype="float32")
            outputs = sigmoid(pooled_logits + logits if fast else logits)
        super().__init__(text, outputs, arguments, **kwargs)
        if shortlisted:  # Most labels are not routed, so the rarity of a label is the router's.
            router.bias.assign(np.full(num_labels, -np.log(num_labels)))
        if shortlisted and fast:
            self.get_layer("readout").bias.assign(np.zeros(num_labels))

    @classmethod
    def for_task(cls, task: Task, **options: Any) -> Self:
        if is_wide := options.get("form") == "wide":
            width = 16 * max(8, int(np.log2(task.num_labels)))  # More labels need more room.
            options |= {x: options.get(x) or width for x in ("embedding_dim", "capsule_dim")}
        model = super().for_task(task, max_length=task.max_length, **options)
        model.get_layer("readout").bias.assign(np.zeros(task.num_labels))
        model.get_layer("adaptive" if is_wide else "readout").bias.assign(task.log_odds())
        return model

    @classmethod
    def from_preset(cls, name: str) -> Self:
        """Opens the network of a trained model, which `fit` then trains further.

        Args:
            name: One of the presets, or the folder of a default model.

        Returns:
            The compiled network, without the model's other sources and its calibration.
        """
        return later("saving.networks").network_of(name)

    @classmethod
    def recipe(cls, name: str = "default", reads_states: bool = False) -> Recipe:
        if name == "default":
            return _ON_STATES if reads_states else _WIDE
        return super().recipe(name)

    def recipe_loss(self) -> Any:
        return CrossEntropy(_SOFTMAX_SHARE if self.arguments["form"] == "wide" else 0.0)

    @property
    def has_evidence(self) -> bool:
        """Whether `evidence` can split its logits among the tokens."""
        return self.arguments["form"] == "wide"

    def evidence(self, text: Tensor, labels: Tensor) -> Tensor:
        """Returns what each token adds to the logits of some labels, in the wide form.

        That is its share of adaptive routing's logit and, for a candidate, its capsule's vote times
        its coupling. The global capsules belong to no token, and are left out.

        Args:
            text: `[batch, length]` token ids padded at the end, or an encoder's states.
            labels: `[batch, k]`.

        Returns:
            `[batch, k, length]`.
        """
        router, routing, readout = map(self.get_layer, ("adaptive", "routing", "readout"))
        inner = [keras.tree.flatten(router.input)[0], *keras.tree.flatten(routing.input)]
        words, capsules, *candidates = keras.Model(self.input, inner)(text)
        present = ops.not_equal(text, 0)
        present = ops.cast(present if len(text.shape) == 2 else ops.any(present, -1), "float32")
        terms = router.terms(words, labels, present)
        if not self.arguments["local_caps"]:
            return terms
        votes = parts.votes(routing, readout, capsules, labels)[..., : ops.shape(text)[1]]
        for routed in candidates:
            is_routed = ops.any(ops.equal(labels[:, :, None], routed[:, None]), axis=-1)
            votes *= ops.cast(is_routed, "float32")[..., None]
        return terms + votes

    def couplings(self, token_ids: Tensor) -> Tensor:
        """Returns the last round's couplings `c_ij`: how much label `j` took of input capsule `i`.

        In the fast form, the inputs are a capsule for each place of `token_ids`, and then one for
        each run of 16 places, as they are in the wide form if it has global capsules.
        A label's couplings sum to 1, and are 0 at padding. In the paper's
        form, the inputs are the compressed capsules, and each one's couplings sum to 1. A label
        that is not among a text's candidates has zeros.

        Args:
            token_ids: `[batch, length]`.

        Returns:
            `[batch, input capsules, num_labels]`.

        Example:

        >>> HyperCaps(num_labels=54, vocabulary_size=1000).couplings([[5, 9, 2, 0]]).shape.as_list()
        [1, 5, 54]
        """
        routing, token_ids = self.get_layer("routing"), ops.cast(token_ids, "int32")
        _capsules, *candidates = keras.tree.flatten(routing.input)
        found = keras.Model(self.input, [routing.output[1], *candidates])(token_ids)
        couplings, *routed = keras.tree.flatten(found)
        if not routed:
            return couplings
        return ops.matmul(couplings, ops.one_hot(routed[0], routing.num_labels))

    def label_vectors(self) -> np.ndarray | None:
        readout = self.get_layer("readout")
        return np.array(readout.kernel) if readout.method == "projection" else None


def _paper_logits(
    capsules: Tensor, candidates: Tensor | None, num_labels: int, routings: int, hyperbolic: bool
) -> Tensor:
    if hyperbolic:
        routing = HyperbolicCaps(
            num_labels, routings, votes="matrix", return_couplings=True, name="routing"
        )
    else:
        _, inputs, dim = capsules.shape
        routed = num_labels if candidates is None else candidates.shape[1]
        # Started as the hyperbolic routing is. From a shorter start, squashing stalls it.
        routing = ClassCaps(
            num_labels,
            dim,
            routings,
            gain=routed / inputs**0.5,
            return_couplings=True,
            kernel_initializer=keras.initializers.RandomNormal(stddev=dim**-0.5),
            name="routing",
        )
    readout = LabelReadout(num_labels, "distance" if hyperbolic else "length", name="readout")
    return readout(routing(capsules, candidates=candidates)[0], candidates)


_WIDE = Recipe.of_network(
    HyperCaps,
    loss=lambda: CrossEntropy(_SOFTMAX_SHARE),
    form="wide",
    global_caps=False,
    lead_gain=True,
    max_candidates=24,
    bag=True,
    max_length=128,
    stems=96,
    pairs=96,
    max_share=0.4,
    svd_start=True,
    batch_size=64,
    max_steps=400,
    epochs=3,
    min_steps=900,
    steps_per_label=0.4,
    most_passes=30,
    dropout=0.25,
    learning_rate=4e-3,
    table_gain=25.0,
    weight_decay=0.5,
    word_dropout=0.3,
)
_ON_STATES = dataclasses.replace(_WIDE, options={**_WIDE.options, "word_dropout": 0.2})

RECIPES = {
    "default": Recipe(options={"rich_calibration": True}),
    "paper": Recipe.of_network(
        HyperCaps,
        form="paper",
        euclidean_candidates=True,
        max_length=500,
        min_count=1,
        batch_size=32,
        epochs=5,
        min_steps=400,
        learning_rate=7e-3,
    ),
}
