"""HyperCaps with Chen et al.'s settings, on a corpus folder as its makers distribute it.

    python examples/chen_2020.py --data=AAPD --vectors=glove.840B.300d.txt
    python examples/chen_2020.py --data=Zhihu --options=max_length=50 --vectors=word_embedding.txt

Adaptive routing starts by itself above 200 labels, as for the paper's two large corpora.
"""

from absl import app
from experiment import Experiment, over_seeds

from keras_capsmlc.evaluation import figures

COLUMNS = ("P@1", "P@3", "P@5", "nDCG@3", "nDCG@5")


def main(_: list[str]) -> None:
    experiment = Experiment()
    runs = experiment.runs(architecture="hypercaps", recipe="paper")
    found = over_seeds(runs, lambda run: figures(run.ranking, run.truth))
    row = {column: found[column] for column in COLUMNS}
    experiment.report("chen-table-2", "HyperCaps, as the paper writes it", {"HyperCaps": row})


if __name__ == "__main__":
    app.run(main)
