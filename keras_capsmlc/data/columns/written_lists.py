"""See `cells`."""

from keras_capsmlc.data.columns.cells import FASTTEXT_PREFIX as FASTTEXT_PREFIX
