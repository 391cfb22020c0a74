"""Looks keys and rows up inside the graph, at a cost that follows their number."""

import tensorflow as tf


def take(values: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
    """As `tf.gather`. For single numbers on a CPU, it takes two thirds of the time."""
    return tf.gather_nd(values, tf.expand_dims(places, -1))


def spans(starts: tf.Tensor, limits: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Lists the ranges from each of `starts` up to its limit: each number's range, and itself.

    A range's place rides in the high bits of its numbers, which is far quicker than `row_ids`.
    """
    high = tf.range(tf.size(starts, tf.int64)) * 2**32 + 2**31
    both = tf.ragged.range(*(high + tf.cast(ends, tf.int64) for ends in (starts, limits))).values
    low = tf.bitwise.bitwise_and(both, 2**32 - 1) - 2**31
    return tf.bitwise.right_shift(both, 32), tf.cast(low, starts.dtype)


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
    return tf.where(take(table, places) == keys, places, -1)


def place_among(distinct: tf.Tensor, keys: tf.Tensor) -> tf.Tensor:
    """As `look_up`, for `distinct` keys in any order, or none, and `keys` of any shape."""
    count = tf.size(distinct)
    places = tf.unique(tf.concat([distinct, tf.reshape(keys, [-1])], 0))[1][count:]
    return tf.reshape(tf.where(places < count, places, -1), tf.shape(keys))


def at_places(values: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
    """Gathers `values`, with -1 where a place is -1."""
    return tf.gather(tf.pad(values, [[1, 0]], constant_values=-1), places + 1)


def marked(places: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """Returns `[size]`: whether each place is among `[n]` `places`, which may repeat."""
    return tf.raw_ops.SparseToDense(
        sparse_indices=places,
        output_shape=[size],
        sparse_values=True,
        default_value=False,
        validate_indices=False,
    )


def is_first_of(group: tf.Tensor) -> tf.Tensor:
    """Returns whether each of `tf.unique`'s group numbers, in any shape, is its group's first."""
    places = tf.reshape(tf.range(tf.size(group)), tf.shape(group))
    return tf.gather(tf.math.unsorted_segment_min(places, group, tf.size(group)), group) == places


def row_ids(ragged: tf.RaggedTensor) -> tf.Tensor:
    """Returns the row of each value.

    TensorFlow's own `value_rowids` builds an array of all the rows by the longest one.
    """
    splits = ragged.row_splits
    # Each row that starts at a value moves the values from there on to a later row.
    starts = tf.math.unsorted_segment_sum(tf.ones_like(splits[1:]), splits[1:], splits[-1] + 1)
    return tf.cumsum(starts[:-1])


@tf.function(autograph=False, reduce_retracing=True)  # Op by op, it would round differently.
def sparse_product(
    entries: tf.Tensor, values: tf.Tensor, rows: tf.Tensor, dense: tf.Tensor
) -> tf.Tensor:
    """As `sorted_product`, for `entries` in any order."""
    order = tf.argsort(entries[:, 0], stable=True)
    return sorted_product(tf.gather(entries, order), tf.gather(values, order), rows, dense)


def sorted_product(
    entries: tf.Tensor, values: tf.Tensor, rows: tf.Tensor, dense: tf.Tensor
) -> tf.Tensor:
    """Multiplies a sparse matrix of so many `rows` by `dense`. Its `entries` are in row order.

    A CSR product is several times quicker than `sparse_dense_matmul`.
    """
    shape = tf.stack([rows, tf.shape(dense, tf.int64)[0]])
    matrix = tf.raw_ops.SparseTensorToCSRSparseMatrix(
        indices=entries, values=values, dense_shape=shape
    )
    return tf.raw_ops.SparseMatrixMatMul(a=matrix, b=dense)
