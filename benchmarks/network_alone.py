"""`HyperCaps.from_texts` and `fit`, with no linear layer and no calibration, and its ablations.

    python benchmarks/network_alone.py --data=FOLDER
    python benchmarks/network_alone.py --data=FOLDER --split=validation \
        --variant=router --variant=routings=3 --variant=hyperbolic=false

A variant is "default", some options, or "router": the same network with no capsules, trained anew.
"""

import time
import warnings
from collections.abc import Mapping
from typing import Any

from absl import app, flags

from keras_capsmlc.cli.flags import parse_options
from keras_capsmlc.data import SAMPLE_PATH, Corpus
from keras_capsmlc.evaluation import Ranking, Truth, figures
from keras_capsmlc.tuning import tune_process

DATA = flags.DEFINE_string("data", str(SAMPLE_PATH), "A folder with all three splits.")
SPLITS = flags.DEFINE_list("split", "test", "Those to score.")
VARIANTS = flags.DEFINE_multi_string("variant", "default", "default, router, or name=value,...")
SEED = flags.DEFINE_integer("seed", 0, "For the weights and the batches.")


def without_capsules(model: Any) -> Any:
    """Returns the untrained model's word table and adaptive routing, with the same recipe."""
    import keras

    from keras_capsmlc import TextModel

    class Router(TextModel):
        @property
        def recipe_options(self) -> Mapping[str, Any]:
            return model.recipe_options

        def recipe_loss(self) -> Any:
            return model.recipe_loss()

    _candidates, logits = model.get_layer("adaptive").output
    return Router(model.input, keras.layers.Activation("sigmoid")(logits), model.preprocessor)


def main(_: list[str]) -> None:
    tune_process()
    warnings.filterwarnings("ignore", "The model (has no column|lacks)")  # They count as missed.
    import keras

    from keras_capsmlc import HyperCaps

    corpus, splits = Corpus(DATA.value), {}
    for name in {"train", "validation", *SPLITS.value}:
        records = list(corpus.records(name))
        splits[name] = [x.text for x in records], [list(x.labels) for x in records]

    print("| Variant | Split | P@1 | nDCG@5 | Training, CPU s |\n|---|---|---:|---:|---:|")
    for variant in VARIANTS.value:
        keras.utils.set_random_seed(SEED.value)
        options, since = parse_options(variant if "=" in variant else None), time.process_time()
        model = HyperCaps.from_texts(*splits["train"], **options)
        model = without_capsules(model) if variant == "router" else model
        model.fit(*splits["train"], validation_data=splits["validation"], verbose=0)
        seconds = time.process_time() - since
        for name in SPLITS.value:
            texts, labels = splits[name]
            truth = Truth.of(labels, model.label_names, model.preprocessor.label_counts)
            found = figures(Ranking.from_dense(model.predict(texts, verbose=0)), truth)
            cells = " | ".join(f"{100 * (found[key] or 0):.2f}" for key in ("P@1", "nDCG@5"))
            print(f"| {variant} | {name} | {cells} | {seconds:.0f} |", flush=True)


if __name__ == "__main__":
    app.run(main)
