"""Trains `HyperCaps` on raw strings with plain Keras, on this machine's devices or on a cluster.

    python examples/keras_fit.py --cpu_replicas=2
    TF_CONFIG='{"cluster": {"worker": ["a:2222", "b:2222"]}, "task": {"type": "worker", "index": 0}}' \\
        python examples/keras_fit.py
"""  # noqa: E501

from absl import app, flags

from keras_capsmlc import HyperCaps
from keras_capsmlc.data import SAMPLE_PATH, Corpus
from keras_capsmlc.training.strategy import choose_strategy, is_chief

DATA = flags.DEFINE_string("data", str(SAMPLE_PATH), "A folder with train and validation files.")
MODEL = flags.DEFINE_string("model", "hypercaps.keras", "Where to save the model.")
EXPORT = flags.DEFINE_string(
    "export", None, "Where to write a SavedModel, such as serving/books/1."
)
EPOCHS = flags.DEFINE_integer("epochs", None, "The passes over the texts. Default: the recipe's.")
CPU_REPLICAS = flags.DEFINE_integer("cpu_replicas", None, "Mirror over this many logical CPUs.")


def read(split: str) -> tuple[list[str], list[tuple[str, ...]]]:
    records = list(Corpus(DATA.value).records(split))
    return [record.text for record in records], [record.labels for record in records]


def main(_: list[str]) -> None:
    strategy = choose_strategy(CPU_REPLICAS.value)  # Before TensorFlow runs its first op.
    (texts, labels), held_out = read("train"), read("validation")
    with strategy.scope():
        model = HyperCaps.from_texts(texts, labels)
    model.fit(texts, labels, epochs=EPOCHS.value, validation_data=held_out, verbose=2)

    print(model.evaluate(*held_out, verbose=0, return_dict=True))
    best = model.predict(held_out[0][:3], verbose=0).argmax(axis=1)
    print([model.label_names[place] for place in best])
    if is_chief(strategy):
        model.save(MODEL.value)
        if EXPORT.value:
            model.export(EXPORT.value)


if __name__ == "__main__":
    app.run(main)
