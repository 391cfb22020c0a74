"""Small helpers that know nothing of texts, labels or models."""
