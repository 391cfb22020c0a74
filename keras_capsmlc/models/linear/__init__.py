"""The sparse linear layer: its solver, its label clusters and its weights."""
