"""Export to TensorFlow Serving, and requests to it."""
