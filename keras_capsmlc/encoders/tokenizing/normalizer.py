import keras
import tensorflow as tf

from keras_capsmlc.encoders.tokenizing.characters import Characters, count_up, previous
from keras_capsmlc.support.look_up import look_up, spans

ITSELF = -1
"""In a replacement, the character that is replaced."""

KEPT, DROPPED = 0, 1
"""The first two replacements of every normaliser."""

WHITE, PUNCTUATION, EXTENDS, CONTROL = 1, 2, 4, 8
"""A character's traits, as bits. The last two are about grapheme clusters."""

CLUSTER_BYTES = 5
"""The longest grapheme cluster that a SentencePiece normaliser replaces as a whole."""

POINT_RANGE = 2**21


class Normalizer(keras.layers.Layer):
    """Replaces characters by table, so the result depends on no locale and no Unicode library.

    Args:
        ranges: The ranges of code points that share their traits and their replacement.
        replacements: The distinct replacements.
        letters: The code points in all of those together.
        clusters: The sequences of a letter and its marks that have a replacement of their own.
    """

    def __init__(self, ranges: int, replacements: int, letters: int, clusters: int) -> None:
        super().__init__(dtype="float32")
        self.clusters = clusters

        def table(size: int, dtype: str = "int32") -> keras.Variable:
            return self.add_weight((size,), "zeros", dtype, trainable=False)

        self.range_starts, self.range_traits = table(ranges), table(ranges)
        self.range_replacements = table(ranges)
        self.replacement_starts, self.letters = table(replacements + 1), table(letters)
        if clusters:
            self.cluster_keys, self.cluster_replacements = table(clusters, "int64"), table(clusters)
        self.built = True

    def has(self, points: tf.Tensor, *traits: int) -> list[tf.Tensor]:
        """Returns, for each of the traits, which of the code points have it."""
        bits = tf.gather(self.range_traits.value, self._range_of(points))
        return [tf.bitwise.bitwise_and(bits, trait) > 0 for trait in traits]

    def normalize(self, characters: Characters) -> Characters:
        """Replaces every character that is not in an added token."""
        chosen = tf.gather(self.range_replacements.value, self._range_of(characters.points))
        if self.clusters:
            chosen = self._by_cluster(characters, chosen)
        chosen = tf.where(characters.added, KEPT, chosen)
        starts = self.replacement_starts.value
        owners, cells = spans(tf.gather(starts, chosen), tf.gather(starts, chosen + 1))
        characters = characters.take(owners)
        letters = tf.gather(self.letters.value, cells)
        return characters._replace(points=tf.where(letters == ITSELF, characters.points, letters))

    def _range_of(self, points: tf.Tensor) -> tf.Tensor:
        return tf.searchsorted(tf.convert_to_tensor(self.range_starts.value), points, "right") - 1

    def _by_cluster(self, characters: Characters, chosen: tf.Tensor) -> tf.Tensor:
        """Replaces each short cluster by the rule for its shortest beginning, as Hugging Face does.

        A cluster of `CLUSTER_BYTES` has at most three characters, since a mark takes two or more.
        """
        points = characters.points
        extends, control = self.has(points, EXTENDS, CONTROL)
        opens = characters.opens | ~extends | previous(control, False)
        cluster = count_up(opens) - 1
        sizes = 1 + sum(tf.cast(points >= limit, tf.int32) for limit in (0x80, 0x800, 0x10000))
        short = tf.gather(tf.math.segment_sum(sizes, cluster), cluster) <= CLUSTER_BYTES

        whole, key = tf.where(chosen == KEPT, -1, chosen), tf.cast(points, tf.int64)
        for ahead in (1, 2):
            key = key * POINT_RANGE + tf.cast(tf.roll(points, -ahead, 0), tf.int64)
            within = tf.pad(cluster, [[0, ahead]], constant_values=-1)[ahead:] == cluster
            found = look_up(self.cluster_keys.value, tf.where(within, key, -1))
            rule = tf.gather(self.cluster_replacements.value, tf.maximum(found, 0))
            whole = tf.where((whole < 0) & (found >= 0), rule, whole)
        whole = tf.gather(tf.boolean_mask(whole, opens), cluster)
        return tf.where(short & (whole >= 0), tf.where(opens, whole, DROPPED), chosen)
