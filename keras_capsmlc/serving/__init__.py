"""The export to TensorFlow Serving, a server that speaks the same protocol, and their client."""
