"""The settings that Aly et al. 2019 share among their models (section 4, and their code)."""

from typing import Any

ALY_PROTOCOL: dict[str, Any] = {
    "stop_words": False,
    "correction": "threshold",
    "calibrate": False,
    "refit": True,
}
"""For the SVM and the networks alike."""

ALY_OPTIONS: dict[str, Any] = {
    **ALY_PROTOCOL,
    "max_length": 100,
    "min_count": 2,
    "batch_size": 32,
    "lazy": False,
}
"""For the three networks."""
