"""The one harness that trains Keras models: their options, start, batches and epochs."""
