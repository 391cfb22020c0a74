import re
from pathlib import Path

from keras_capsmlc.serving.export_writer import BATCHING

ROOT = Path(__file__).parents[2]


def test_the_batching_settings_keep_the_schedulers_rules_and_the_presets_have_them():
    # The rules are those of TensorFlow's `shared_batch_scheduler.h`.
    values = dict(re.findall(r"^(\w+) \{ value: (\w+) \}$", BATCHING, re.M))
    assert values["enable_large_batch_splitting"] == "true"
    request, batch = int(values["max_batch_size"]), int(values["max_execution_batch_size"])
    assert batch < request <= batch * int(values["max_enqueued_batches"])
    assert (ROOT / "savedmodels" / "batching.config").read_text() == BATCHING
