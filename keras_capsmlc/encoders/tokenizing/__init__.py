"""The tokenisers that a Hugging Face `tokenizer.json` describes, in stock TensorFlow ops."""
