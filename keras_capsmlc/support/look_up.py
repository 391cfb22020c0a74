import tensorflow as tf


def look_up(table: tf.Tensor, keys: tf.Tensor) -> tf.Tensor:
    """Returns the place of each of `keys` in the sorted, non-empty `table`, or -1.

    A sorted array is an ordinary weight: unlike a hash table it needs no initialiser, and is
    stored once.
    """
    # Once an op has gathered from a variable itself, each later read of it makes a copy.
    table = tf.convert_to_tensor(table)
    keys = tf.cast(keys, table.dtype)
    places = tf.searchsorted(table[tf.newaxis], keys[tf.newaxis])[0]
    places = tf.minimum(places, tf.size(table) - 1)
    return tf.where(tf.gather(table, places) == keys, places, -1)
