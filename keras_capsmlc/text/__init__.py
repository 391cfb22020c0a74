"""From raw texts to token ids and tf-idf features, inside the graph."""
