"""Aly et al.'s Figure 3: how strongly each primary capsule is coupled to a text's labels.

python examples/coupling_map.py --data=FOLDER
"""

import matplotlib.figure
import numpy as np
from absl import app, flags
from experiment import Experiment, columns

RECIPE = flags.DEFINE_enum("recipe", "paper", ["paper", "default"], "The capsule network's.")
TEXTS, LABELS, CAPSULES = 2, 5, 16


def main(_: list[str]) -> None:
    experiment = Experiment()
    classifier = experiment.fit(experiment.classifier(architecture="capsnet", recipe=RECIPE.value))
    from keras_capsmlc.text.words import as_tensor, split_words

    records, pipeline = experiment.test[:TEXTS], classifier.model_.pipeline
    texts = columns(records)[0]
    token_ids, _places = pipeline.tokenizer.encode(split_words(as_tensor(texts)))
    couplings = np.array(pipeline.network.couplings(token_ids))  # [texts, capsules, labels]

    figure = matplotlib.figure.Figure((10, 2.6 * len(records)), layout="tight")
    panels = figure.subplots(len(records), squeeze=False)[:, 0]
    best = classifier.rank(texts).labels[:, :LABELS]
    for axes, record, table, labels in zip(panels, records, couplings, best, strict=True):
        # The capsules whose couplings differ most from label to label.
        shown = np.sort(np.argsort(-table[:, labels].std(axis=1))[:CAPSULES])
        figure.colorbar(axes.imshow(table[shown][:, labels].T, cmap="Blues", aspect="auto"))
        names = [f"{n} (true)" if n in record.labels else n for n in classifier.classes_[labels]]
        axes.set_yticks(range(len(names)), names, parse_math=False)
        axes.set(xticks=range(len(shown)), xticklabels=shown, xlabel="Primary capsule")
    figure.savefig(experiment.folder / "couplings.png", dpi=110)
    print(experiment.folder / "couplings.png")


if __name__ == "__main__":
    app.run(main)
