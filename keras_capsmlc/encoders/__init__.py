"""Pretrained encoders: their tokenisers, their transformers, and a reader for each family."""
