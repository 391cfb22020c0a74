import dataclasses
from typing import Any, NamedTuple

import tensorflow as tf

from keras_capsmlc.evaluation.ranking import ranking_width
from keras_capsmlc.models.ranker import Ranker
from keras_capsmlc.pipeline.calibration import Calibration
from keras_capsmlc.pipeline.correction import ABSENT, Correction
from keras_capsmlc.text.ngrams import count_ngrams
from keras_capsmlc.text.tf_idf import TfIdf
from keras_capsmlc.text.words import Words, split_words


class Scores(NamedTuple):
    """A batch's raw scores, before calibration.

    Attributes:
        labels: `[batch, k]` candidates, best first by `first`; -1 where there are fewer.
        first: `[batch, k]`, the ranker's scores or, with no ranker, the network's logits.
        joint: `[batch, routed, 3]`: for the leading candidates, `first` and the two logits of
            `ShortlistCaps`. None unless there are both a ranker and a network.
    """

    labels: Any
    first: Any
    joint: Any = None


@dataclasses.dataclass
class Pipeline:
    """Everything between raw strings and ranked labels, in stock TensorFlow ops.

        text -+- token ids -- network ---+
              |                  ^       +- calibration - hierarchy - ranking
              +- tf-idf ------ ranker ---+

    Either branch may be missing. No score depends on the other texts of a batch.

    Attributes:
        num_labels: The number of labels.
        routed: The ranker's candidates that the network scores.
        tokenizer: Turns words into the network's token ids.
        calibration: Reads `Scores.first`.
        joint_calibration: Reads `Scores.joint`.
    """

    num_labels: int
    routed: int
    tokenizer: Any = None
    network: Any = None
    features: TfIdf | None = None
    ranker: Ranker | None = None
    calibration: Calibration | None = None
    joint_calibration: Calibration | None = None
    correction: Correction | None = None

    @property
    def width(self) -> int:
        """The most labels in a text's ranking."""
        return ranking_width(self.num_labels)

    def without_capsules(self) -> "Pipeline":
        """Returns the ranker's branch alone."""
        return dataclasses.replace(self, tokenizer=None, network=None, joint_calibration=None)

    def __call__(self, texts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns `[texts, width]` labels and probabilities, best first; -1 and 0 for padding."""
        return self.decide(self.score(split_words(texts)))

    def score(self, words: Words) -> Scores:
        """Runs both branches."""
        shortlist = token_ids = None
        if self.ranker is not None and self.features is not None:
            counts, _ = count_ngrams(words, self.features.ngrams(words))
            features, _ = self.features.weigh(counts, tf.cast(words.typed.nrows(), tf.int32))
            shortlist = Scores(*self.ranker.rank(features))
        if self.network is not None:
            token_ids, _ = self.tokenizer.encode(words)
        return self.consult_network(token_ids, shortlist)

    def consult_network(self, token_ids: Any, shortlist: Scores | None) -> Scores:
        """Adds the network's logits to a shortlist or, with none, ranks by them."""
        network = self.network
        if shortlist is None:
            chances = tf.clip_by_value(network(token_ids, training=False), 1e-12, 1 - 1e-7)
            logits, labels = tf.math.top_k(tf.math.log(chances / (1 - chances)), self.width)
            return Scores(labels, logits)
        if network is None:
            return shortlist
        labels, first = shortlist.labels[:, : self.routed], shortlist.first[:, : self.routed]
        logits = network([token_ids, tf.maximum(labels, 0), first], training=False)
        return shortlist._replace(joint=tf.concat([first[..., tf.newaxis], logits], axis=-1))

    def decide(self, scores: Scores) -> tuple[tf.Tensor, tf.Tensor]:
        """Calibrates raw scores, makes them fit the hierarchy and sorts them."""
        assert self.calibration is not None
        labels = scores.labels
        logits = self.calibration.logits(labels, scores.first[..., tf.newaxis])
        if self.joint_calibration is not None:
            routed = self.joint_calibration.logits(labels[:, : self.routed], scores.joint)
            # Labels that were not routed keep their order, below all that were.
            rest = logits[:, self.routed :]
            excess = tf.reduce_max(rest, 1, True) - tf.reduce_min(routed, 1, True)
            logits = tf.concat([routed, rest - tf.nn.relu(excess + 0.01)], axis=1)
        logits = tf.where(labels >= 0, logits, ABSENT)
        if self.correction is not None:
            labels, logits = self.correction(labels, logits)

        padding = [[0, 0], [0, tf.maximum(self.width - tf.shape(labels)[1], 0)]]
        logits, places = tf.math.top_k(tf.pad(logits, padding, constant_values=ABSENT), self.width)
        labels = tf.gather(tf.pad(labels, padding), places, batch_dims=1)
        return tf.where(logits > ABSENT / 2, labels, -1), tf.sigmoid(logits)
