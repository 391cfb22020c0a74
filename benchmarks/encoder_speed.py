"""Texts a second with MiniLM, beside ONNX Runtime's int8 encoding alone.

    pip install onnxruntime "tokenizers>=1"
    python benchmarks/encoder_speed.py --data=FOLDER [--model=MODEL]

Each side starts from raw test texts, reads 200 pieces, and has texts of like length together.
The sides take turns, and each one's best round counts. The first also traces and warms up.
"""

import itertools
import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime
import tokenizers
from absl import app, flags, logging
from clock import timed
from huggingface_hub import hf_hub_download

from keras_capsmlc.data import SAMPLE_PATH, Corpus
from keras_capsmlc.encoders.choice import ENGLISH
from keras_capsmlc.tuning import tune_process

DATA = flags.DEFINE_string("data", str(SAMPLE_PATH), "A folder with a test split.")
MODEL = flags.DEFINE_string("model", None, "A model trained with MiniLM, to time its prediction.")
TEXTS = flags.DEFINE_integer("texts", 1_000, "The most texts.")
ROUNDS = flags.DEFINE_integer("rounds", 3, "The times that each side runs.")
MAX_LENGTH, PEER = 200, "ONNX Runtime, int8, encoding alone"

Side = Callable[[list[str]], object]


def onnx_side(batch: int) -> Side:
    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx")
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    file = json.loads(Path(hf_hub_download(ENGLISH, "tokenizer.json")).read_bytes())
    file["padding"], file["truncation"]["max_length"] = None, MAX_LENGTH
    tokenizer = tokenizers.Tokenizer.from_str(json.dumps(file)).compile()

    def encode(texts: list[str]) -> None:
        rows = sorted((list(each.ids) for each in tokenizer.encode_batch(texts)), key=len)
        for first in range(0, len(rows), batch):
            some = rows[first : first + batch]
            ids = np.array([row + [0] * (len(some[-1]) - len(row)) for row in some], np.int64)
            mask = (ids > 0).astype(np.int64)
            session.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids})

    return encode


def our_sides() -> dict[str, Side]:
    from keras_capsmlc import TextClassifier
    from keras_capsmlc.encoders.packed_transformer import arithmetic
    from keras_capsmlc.encoders.pretrained import load_encoder

    encoder = load_encoder(ENGLISH, MAX_LENGTH)

    def encode(texts: list[str]) -> None:
        texts = sorted(texts, key=len)
        for first in range(0, len(texts), 64):
            encoder.states(encoder.ids(texts[first : first + 64]))

    sides: dict[str, Side] = {f"Ours, {arithmetic()}, encoding alone": encode}
    if MODEL.value:
        sides[f"Ours, {arithmetic()}, prediction"] = TextClassifier.load(MODEL.value).predict
    return sides


def main(_: list[str]) -> None:
    tune_process()
    logging.set_verbosity(logging.WARNING)
    records = itertools.islice(Corpus(DATA.value).records("test"), TEXTS.value)
    texts = [record.text for record in records]
    sides = {f"{PEER}, batches of {batch}": onnx_side(batch) for batch in (4, 32)} | our_sides()
    rates = dict.fromkeys(sides, 0.0)
    for _round, name in itertools.product(range(ROUNDS.value), sides):
        rates[name] = max(rates[name], len(texts) / timed(sides[name], texts)[1])
    peer = max(rate for name, rate in rates.items() if name.startswith(PEER))
    print("| | Texts/s | Against the peer's best |\n|---|---:|---:|")
    for name, rate in rates.items():
        print(f"| {name} | {rate:,.1f} | {rate / peer:.2f}× |")


if __name__ == "__main__":
    app.run(main)
