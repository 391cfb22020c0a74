"""Layers that several baselines share. They are not public."""
