"""Refuses, by name, the settings in which a classifier's TensorFlow graph cannot run."""

import functools
import os

import keras

from keras_capsmlc.errors import InputError


def require_tensorflow() -> None:
    """Raises `InputError` on another of Keras' backends, or in a process that `is_forked`."""
    if (backend := keras.backend.backend()) != "tensorflow":
        raise InputError(
            f"A classifier is a TensorFlow graph, and Keras' backend is {backend!r}. Set "
            "KERAS_BACKEND=tensorflow before Keras is imported."
        )
    if is_forked():
        raise InputError(
            "This process was forked from one that had used a classifier, and TensorFlow would "
            "hang in it. Start the workers with multiprocessing.get_context('spawn'), or open the "
            "model only after the fork."
        )


def is_forked() -> bool:
    """Whether TensorFlow's threads were started in a parent process. A fork copies no thread."""
    return _first_user() != os.getpid()


@functools.cache
def _first_user() -> int:
    return os.getpid()
