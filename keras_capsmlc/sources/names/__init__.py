"""Zero-shot scores of labels by their own words, which need no labelled text."""
