"""The texts that the network trains on in a second, with the default recipe and the paper's.

    python benchmarks/training_rate.py --data=FOLDER

Each recipe trains for two epochs on the first texts, and the second is timed: the first also
traces the graph. The paper's recipe gets as many texts as training sorts by length at once, so that
its batches have the padding of a full run.
"""

import itertools
import time
import warnings

import numpy as np
from absl import app, flags

from keras_capsmlc.data import SAMPLE_PATH, Corpus, Record
from keras_capsmlc.support.progress import Progress
from keras_capsmlc.tuning import tune_process

DATA = flags.DEFINE_string("data", str(SAMPLE_PATH), "A folder with a train split.")
TEXTS = {"default": 5_000, "paper": 1_600}


class EpochEnds(Progress):
    def __init__(self) -> None:
        super().__init__(shown=False)
        self.times: list[tuple[float, float]] = []

    def say(self, message: str) -> None:
        if message.startswith("Epoch"):
            self.times.append((time.perf_counter(), time.process_time()))


def main(_: list[str]) -> None:
    tune_process()
    warnings.filterwarnings("ignore", "Only 2 texts")  # No figure of the model is read.
    from keras_capsmlc.training.reading import Material
    from keras_capsmlc.training.run import Run
    from keras_capsmlc.training.settings import Settings
    from keras_capsmlc.training.strategy import choose_strategy

    corpus = Corpus(DATA.value)
    # Both recipes route to every label, though their texts may lack some.
    labels = tuple({label for record in corpus.records("train") for label in record.labels})
    print("| Recipe | Texts/s | Texts a CPU second |\n|---|---:|---:|")
    for recipe, count in TEXTS.items():
        records = [Record("", labels), *itertools.islice(corpus.records("train"), count - 1)]
        settings, ends = Settings("hypercaps", recipe, None, None, None, 2, 0, {}), EpochEnds()
        Run(settings, choose_strategy(None), ends).train(Material(records, records[1:3]))
        wall, cpu = len(records) / np.subtract(ends.times[1], ends.times[0])
        print(f"| {recipe} | {wall:,.1f} | {cpu:,.1f} |")


if __name__ == "__main__":
    app.run(main)
