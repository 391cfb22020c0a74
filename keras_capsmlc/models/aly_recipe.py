"""The settings that Aly et al. 2019 share among their three networks (section 4)."""

from typing import Any

ALY_OPTIONS: dict[str, Any] = {
    "max_length": 100,
    "min_count": 2,
    "stop_words": False,
    "batch_size": 32,
    "lazy": False,
    "correction": "threshold",
}
