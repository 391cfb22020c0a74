"""Chooses how training is spread over devices."""

import functools
import os

import tensorflow as tf

from keras_capsmlc.errors import InputError


def choose_strategy(cpu_replicas: int | None = None) -> tf.distribute.Strategy:
    """Chooses the strategy for this machine. Call it before TensorFlow runs its first op.

    That is the one in whose scope this is called; else several workers if `TF_CONFIG` is set;
    else `cpu_replicas` logical CPUs; else all the GPUs.

    Args:
        cpu_replicas: The number of logical CPUs to train on.

    Returns:
        A `tf.distribute` strategy.
    """
    if tf.distribute.has_strategy():
        return tf.distribute.get_strategy()
    if os.environ.get("TF_CONFIG"):
        try:
            return _only(tf.distribute.MultiWorkerMirroredStrategy)
        except (KeyError, ValueError) as error:
            raise InputError(f"TF_CONFIG does not describe a cluster: {error}") from error
    if cpu_replicas is not None and cpu_replicas < 1:
        raise InputError(f"`cpu_replicas` must be at least 1. Received: {cpu_replicas=}")
    if cpu_replicas and cpu_replicas > 1:
        cpu = tf.config.list_physical_devices("CPU")[0]
        if len(tf.config.get_logical_device_configuration(cpu) or ()) < cpu_replicas:
            replicas = [tf.config.LogicalDeviceConfiguration()] * cpu_replicas
            tf.config.set_logical_device_configuration(cpu, replicas)
        devices = tuple(f"/CPU:{n}" for n in range(cpu_replicas))
        return _only(tf.distribute.MirroredStrategy, devices)
    if len(tf.config.list_physical_devices("GPU")) > 1:
        return _only(tf.distribute.MirroredStrategy)
    return tf.distribute.get_strategy()


@functools.cache
def _only(kind: type, *arguments: object) -> tf.distribute.Strategy:
    """Makes a strategy once. A second one would reuse the first's collective keys, and fail."""
    return kind(*arguments)


def is_chief(strategy: tf.distribute.Strategy) -> bool:
    """Tells the worker that writes files from the others.

    Args:
        strategy: The one in use.

    Returns:
        Whether this process is the one that writes.
    """
    return bool(strategy.extended.should_checkpoint)
