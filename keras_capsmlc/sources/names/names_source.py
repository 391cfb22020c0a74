import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, Self

import numpy as np
import tensorflow as tf

from keras_capsmlc.encoders.encoder import Encoder
from keras_capsmlc.labels import Labels
from keras_capsmlc.sources.names.meaning import Meaning
from keras_capsmlc.sources.names.spelling import Spelling
from keras_capsmlc.sources.source import Candidates, Fitted, Fold, Setup, Source
from keras_capsmlc.sources.split import Split
from keras_capsmlc.support.options import AtLeast, filled
from keras_capsmlc.text.batch import Batch

# Each output times this moves about as the log-odds do.
_SCALES = {"spelling": 5.0, "whole": 10.0, "pieces": 10.0, "summed": 10.0, "hub": 10.0}
_HUB_TEXTS, _HUB_NEIGHBOURS, _LABELS_AT_ONCE = 1_000, 10, 5_000


class Names(Source):
    """How well a text matches each label's own words.

    Its output "spelling" needs no encoder. With one, it has "whole", "pieces" and "summed" too.
    A name that is near many texts says less, so "hub" is its mean cosine to the nearest few of a
    sample.

    Args:
        spelling: The arguments of `Spelling`, or None.
        meaning: Those of `Meaning`, if there is an encoder.
        proposed: The labels that it proposes for a text.
        has_hubs: Whether it has "hub".
    """

    @dataclasses.dataclass(frozen=True)
    class Options:
        """
        Attributes:
            name_parts: Whether parts of names are matched too, at a cost for every label.
            spelled_acronyms: Whether a name such as "WHO" is matched in any letter case.
            names_proposed: The labels that are proposed for a text by their names.
        """

        name_parts: bool = True
        spelled_acronyms: bool = True
        names_proposed: Annotated[int, AtLeast(0)] = 40

    by_name, details = ("spelling", "whole", "pieces", "summed"), ("hub",)
    num_labels: int

    def __init__(
        self,
        spelling: Sequence[int] | None,
        meaning: Sequence[int] | None,
        proposed: int = 0,
        has_hubs: bool = False,
    ) -> None:
        super().__init__(spelling=spelling, meaning=meaning, proposed=proposed, has_hubs=has_hubs)
        self.num_labels, self.proposed = (spelling or meaning or [0])[0], proposed
        self.hubs = self._table((self.num_labels,)) if has_hubs else None
        self.spelling = None if spelling is None else Spelling(*spelling)
        self.meaning = None if meaning is None else Meaning(*meaning)

    @classmethod
    def of_names(
        cls, labels: Labels, encoder: Encoder | None, options: Mapping[str, Any], earlier: Any
    ) -> Self:
        chosen = filled(cls.Options, options)
        # After an update, the blend must read the same outputs.
        has_parts = chosen.name_parts if earlier is None else earlier.spelling is not None
        is_spelled = has_parts or encoder is None
        spelling = Spelling.of(labels, chosen.spelled_acronyms) if is_spelled else None
        meaning = encoder and Meaning.of(labels, encoder, has_parts)
        hubs = None
        if earlier is not None and earlier.hubs is not None:
            hubs = np.pad(earlier.hubs.numpy(), (0, len(labels) - earlier.num_labels), "mean")
        return cls._of(spelling, meaning, min(chosen.names_proposed, len(labels)), hubs)

    @classmethod
    def fit(cls, training: Split, folds: Sequence[Fold], setup: Setup) -> Iterator[Fitted]:
        source = cls.of_names(setup.labels, setup.encoder, setup.options, None)
        if source.meaning is not None and not source.meaning.has_pieces:
            states = training.texts.states or (folds[0].validation or training).texts.states
            assert states
            texts = states.take(np.arange(len(states.tokens))[:_HUB_TEXTS]).pooled()
            directions = source.meaning.directions.numpy()
            parts = np.split(directions, range(_LABELS_AT_ONCE, len(directions), _LABELS_AT_ONCE))
            hubs = [np.sort(part @ texts.T)[:, -_HUB_NEIGHBOURS:].mean(axis=1) for part in parts]
            source = cls._of(source.spelling, source.meaning, source.proposed, np.concatenate(hubs))
        return (Fitted(source) for _ in folds)

    def propose(self, batch: Batch) -> tf.Tensor | None:
        if not self.proposed:
            return None
        found = self._for_all(batch)
        if self.hubs is not None:
            found["hub"] = -self.hubs.value / 2
        scores = sum(_SCALES[name] * scores for name, scores in found.items())
        return tf.math.top_k(scores, self.proposed)[1]

    def score(self, batch: Batch, candidates: Candidates) -> dict[str, tf.Tensor]:
        labels, for_all = candidates.labels, self._for_all(batch)
        found = {name: tf.gather(each, labels, batch_dims=1) for name, each in for_all.items()}
        if self.meaning is not None and self.meaning.has_pieces:
            found |= self.meaning.pieces(batch, labels)
        if self.hubs is not None:
            found["hub"] = tf.gather(self.hubs.value, labels)
        return {name: _SCALES[name] * scores for name, scores in found.items()}

    def evidence(self, batch: Batch, labels: tf.Tensor) -> dict[str, tf.Tensor]:
        found = {} if self.spelling is None else {"spelling": self.spelling.evidence(batch, labels)}
        if self.meaning is not None:
            found["whole"] = self.meaning.whole_evidence(batch, labels)
            if self.meaning.has_pieces:
                found |= self.meaning.pieces_evidence(batch, labels)
        return {name: _SCALES[name] * terms for name, terms in found.items()}

    def _for_all(self, batch: Batch) -> dict[str, tf.Tensor]:
        """Returns the `[batch, num_labels]` outputs that cost least."""

        def make() -> dict[str, tf.Tensor]:
            found = {} if self.spelling is None else {"spelling": self.spelling.scores(batch)}
            return found if self.meaning is None else found | {"whole": self.meaning.whole(batch)}

        return dict(batch.once(self, make))

    @classmethod
    def _of(cls, spelling: Any, meaning: Any, proposed: int, hubs: np.ndarray | None) -> Self:
        sizes = spelling and spelling.sizes, meaning and meaning.sizes
        source = cls(*sizes, proposed, hubs is not None)
        own = [] if hubs is None else [hubs]
        source.set_weights(own + [w for x in (spelling, meaning) if x for w in x.get_weights()])
        return source
