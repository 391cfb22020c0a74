from collections.abc import Mapping, Sequence
from typing import Any, Self

import keras
import numpy as np
import scipy.sparse
import tensorflow as tf

from keras_capsmlc.data.in_memory import as_labels, as_texts, plain_labels
from keras_capsmlc.data.notices import listed, warn
from keras_capsmlc.data.record import chunks
from keras_capsmlc.encoders.choice import AUTO, choose_encoder
from keras_capsmlc.encoders.encoder import Encoder
from keras_capsmlc.encoders.pretrained import load_encoder
from keras_capsmlc.errors import InputError
from keras_capsmlc.hierarchy import Hierarchy
from keras_capsmlc.support.runtime import require_tensorflow
from keras_capsmlc.support.threads import outside_strategy
from keras_capsmlc.text.batch import Batch
from keras_capsmlc.text.lone_words import without_lone_words
from keras_capsmlc.text.texts import Texts
from keras_capsmlc.text.vocabulary import Vocabulary
from keras_capsmlc.text.words import as_tensor, split_words


@keras.saving.register_keras_serializable(package="keras_capsmlc")
class TextPreprocessor(keras.layers.Layer):
    """Turns strings of any script into token ids, and knows the labels' names.

    Make one with `from_texts`, and give it to a `TextModel`. It runs in stock TensorFlow ops.

    Args:
        label_names: The names of a model's output columns.
        label_counts: The training texts that have each.
        num_texts: The number of training texts.
        edges: The `(parent, child)` pairs of the labels' hierarchy.
        vocabulary: The config of its word table's index, or None with an encoder.
        encoder: The config of a pretrained encoder, whose states it then gives in place of ids.

    Input shape: `[batch]` strings.
    Output shape: `[batch, length]` int32 ids, with 0 for padding.

    Example:

    >>> preprocessor = TextPreprocessor.from_texts(["a cat", "a dog"], [["cats"], ["dogs"]])
    >>> preprocessor(["A bird", "Nothing"]).numpy().tolist(), preprocessor.label_names
    ([[1], [0]], ['cats', 'dogs'])
    """

    def __init__(
        self,
        label_names: Sequence[str],
        label_counts: Sequence[int],
        num_texts: int,
        edges: Sequence[Sequence[str]] = (),
        vocabulary: Mapping[str, Any] | None = None,
        encoder: Mapping[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})
        self._names, self._counts = np.array(label_names, object), np.array(label_counts, int)
        self.num_texts, self.hierarchy = num_texts, Hierarchy((a, b) for a, b in edges)
        self.vocabulary: Any = vocabulary and outside_strategy(lambda: Vocabulary(**vocabulary))
        self.encoder: Any = encoder and outside_strategy(lambda: Encoder(**encoder))
        self.built, self._convert_input_args = True, False
        self._allow_non_tensor_positional_args = True

    @classmethod
    def from_texts(
        cls,
        texts: Any,
        labels: Any,
        max_length: int = 256,
        max_vocabulary: int = 100_000,
        min_count: int = 2,
        hierarchy: Hierarchy | None = None,
        encoder: str | None = None,
    ) -> Self:
        """Learns the vocabulary and the labels' names from the training texts.

        Args:
            texts: Strings, such as a pandas column.
            labels: A list of names for each text, or as for `TextClassifier.fit`.
            max_length: The most tokens of a text.
            max_vocabulary: The most words that get an id. Other words are dropped.
            min_count: The texts that a word needs.
            hierarchy: The label graph. By default, the one that labels such as `"A > B"` give.
            encoder: The name or the folder of a pretrained transformer, or "auto".

        Returns:
            The layer.
        """
        return cls.learned(
            texts,
            labels,
            hierarchy,
            encoder,
            most=max_vocabulary,
            min_count=min_count,
            max_length=max_length,
        )[0]

    @classmethod
    def learned(
        cls, texts: Any, labels: Any, hierarchy: Hierarchy | None, encoder: Any, **reading: Any
    ) -> tuple[Self, Texts, scipy.sparse.csr_array]:
        """Returns the layer, the texts as it read them, and their `[texts, labels]` targets."""
        require_tensorflow()
        strings = as_texts(texts)
        lists, implied = as_labels(labels, len(strings))
        graph = implied if hierarchy is None else hierarchy
        if not (names := sorted(graph.close({name for own in lists for name in own}))):
            raise InputError("Training needs texts with labels, and none has any.")
        edges = [edge for edge in graph.edges if edge[1] in set(names)] if graph.edges else []
        layer = cls(names, [], len(strings), edges)
        targets, read = layer.targets(lists, len(lists)), layer.read(strings, to_learn=True)
        layer._counts = np.bincount(targets.indices, minlength=len(names))
        if encoder is None:
            layer.vocabulary = outside_strategy(lambda: Vocabulary.fit(read, **reading))
        else:
            name = choose_encoder(read.sample()) if encoder == AUTO else encoder
            layer.encoder = outside_strategy(load_encoder, name, None)
        return layer, read, targets

    @property
    def label_names(self) -> list[str]:
        """The names of a model's output columns."""
        return self._names.tolist()

    @property
    def label_counts(self) -> list[int]:
        """The training texts that have each label."""
        return self._counts.tolist()

    @property
    def has_numerals(self) -> bool:
        """Whether a label is named by a number, so that a text's numbers are names and not ids."""
        return any(name.isdecimal() for name in self._names)

    @property
    def vocabulary_size(self) -> int:
        """The number of token ids, padding included."""
        return self.vocabulary.size if self.vocabulary else 1

    def call(self, texts: Any) -> tf.Tensor:
        strings = tf.reshape(texts, [-1]) if tf.is_tensor(texts) else as_tensor(as_texts(texts))
        words = split_words(strings)
        return (
            Batch(words, self.encoder).states if self.encoder else self.vocabulary.encode(words)[0]
        )

    def read(self, texts: Any, to_learn: bool = False) -> Texts:
        """Splits many texts into words, on disk. In texts `to_learn`, lone words are hidden."""
        read = Texts.read(chunks(as_texts(texts), str))
        if not to_learn:
            return read
        knows = self.vocabulary and (lambda keys: self.vocabulary.ids_of(keys).numpy() > 0)
        return without_lone_words(read, Texts.read([self.label_names]), knows)

    def targets(self, labels: Any, count: int, strict: bool = True) -> scipy.sparse.csr_array:
        """Returns `[count, labels]` for the names of so many texts' labels, with their ancestors.

        A name that it lacks is refused if `strict`, and otherwise left out with a warning. Whole
        numbers are label ids, with -1 for padding, unless it `has_numerals`. A matrix is kept.
        """
        labels, place = plain_labels(labels), {x: n for n, x in enumerate(self.label_names)}
        is_matrix = scipy.sparse.issparse(labels) or isinstance(labels, np.ndarray)
        is_matrix = is_matrix and labels.shape == (count, len(place))
        if is_matrix and labels.min() >= 0 and labels.max() <= 1:
            return scipy.sparse.csr_array(labels, dtype=np.float32)
        if isinstance(labels, list | np.ndarray) and not self.has_numerals:
            labels = list(map(self._named, labels))
        lists = [self.hierarchy.close(own) for own in as_labels(labels, count, place)[0]]
        if unknown := sorted({name for own in lists for name in own} - place.keys()):
            if strict:
                raise InputError(
                    f"The model has no column for {listed(unknown)}. Make one that has, with "
                    "`from_texts`."
                )
            warn(f"The model has no column for {listed(unknown)}, so these figures leave it out.")
        rows = [sorted(place[name] for name in own if name in place) for own in lists]
        columns, starts = [x for row in rows for x in row], np.cumsum([0, *map(len, rows)])
        parts = np.ones(len(columns), np.float32), np.array(columns, np.int32), starts
        return scipy.sparse.csr_array(parts, (count, len(place)))

    def _named(self, cell: Any) -> Any:
        """Returns the names of a text's label ids. Anything else, such as 0/1 marks, is kept."""
        own = cell if isinstance(cell, list | tuple | np.ndarray) else [cell]
        if not all(isinstance(x, int | np.integer) and x < len(self._names) for x in own):
            return cell
        ids = [int(x) for x in own if x >= 0]
        return self._names[ids].tolist() if len(set(ids)) == len(ids) else cell

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "label_names": self.label_names,
            "label_counts": self.label_counts,
            "num_texts": self.num_texts,
            "edges": [list(edge) for edge in self.hierarchy.edges],
            "vocabulary": self.vocabulary and self.vocabulary.get_config(),
            "encoder": self.encoder and self.encoder.get_config(),
        }
