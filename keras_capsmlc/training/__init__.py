"""From labelled texts to a `TrainedModel`."""
