"""See `cells`."""

from keras_capsmlc.data.columns.cells import split_path as split_path
