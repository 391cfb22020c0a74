"""An encoder's ids against Hugging Face's `tokenizers`, and its states against `transformers`.

    pip install torch==2.13.0 transformers "tokenizers<1"    # In an environment of its own.
    python benchmarks/encoder_exactness.py --encoder=NAME,NAME FILE...

Ids are compared on the first 400 texts of each file, and states on the first text of each.
"""

import itertools
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers
import torch
import transformers
from absl import app, flags, logging
from huggingface_hub import hf_hub_download

from keras_capsmlc.data import read_records
from keras_capsmlc.encoders.choice import ENGLISH, MULTILINGUAL

ENCODERS = flags.DEFINE_list("encoder", [ENGLISH, MULTILINGUAL], "Names on the hub.")
TEXTS, MAX_LENGTH, STATE_LENGTH = 400, 200, 150


def their_ids(name: str, texts: list[str]) -> list[list[int]]:
    # `Any`, since these methods are those of the version that `transformers` needs.
    tokenizer: Any = tokenizers.Tokenizer.from_file(hf_hub_download(name, "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(MAX_LENGTH)
    return [encoding.ids for encoding in tokenizer.encode_batch(texts)]


def equal_ids(name: str, encoder: Any, texts: list[str]) -> int:
    theirs = their_ids(name, [encoder.tokenizer.prefix + text for text in texts])
    ours = [list(row[row > 0] - 1) for row in encoder.ids(texts)]
    return sum(a == b for a, b in zip(ours, theirs, strict=True))


def their_states(name: str, ids: np.ndarray) -> np.ndarray:
    """Returns `[pieces, width]`. Each text goes through alone, so that none is padded."""
    model = transformers.AutoModel.from_pretrained(name, dtype=torch.float32).eval()
    with torch.no_grad():
        rows = (torch.tensor(row[row > 0] - 1)[None].long() for row in ids)
        return np.concatenate([model(row).last_hidden_state[0].numpy() for row in rows])


def main(arguments: list[str]) -> None:
    from keras_capsmlc.encoders.pretrained import load_encoder

    logging.set_verbosity(logging.WARNING)
    files = {
        path: [record.text for record in itertools.islice(read_records(Path(path)), TEXTS)]
        for path in arguments[1:]
    }
    for name in ENCODERS.value:
        encoder = load_encoder(name, MAX_LENGTH)
        print(f"{name}: {sum(w.nbytes for w in encoder.get_weights()) / 1e6:.0f} MB of weights")
        for path, texts in files.items():
            print(f"  {path}: equal ids on {equal_ids(name, encoder, texts)} of {len(texts)} texts")

        ids = encoder.ids([texts[0] for texts in files.values()])[:, :STATE_LENGTH]
        theirs, rounded = their_states(name, ids), encoder.states(ids)[ids > 0]
        exact = load_encoder(name, MAX_LENGTH, "float32").states(ids)[ids > 0]
        cosines = np.sum(rounded * theirs, axis=1)
        cosines /= np.linalg.norm(rounded, axis=1) * np.linalg.norm(theirs, axis=1)
        print(
            f"  {len(theirs)} states: largest error in float32 {np.abs(exact - theirs).max():.0e}; "
            f"cosine as saved, mean {cosines.mean():.5f} and least {cosines.min():.4f}",
            flush=True,
        )


if __name__ == "__main__":
    app.run(main)
