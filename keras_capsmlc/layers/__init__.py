"""Capsule layers. Each is masked, serialisable and written in `keras.ops`."""
