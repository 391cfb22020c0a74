"""Exports a preset's network to ONNX and to LiteRT, and checks each in its own runtime.

    pip install tf2onnx onnxruntime ai-edge-litert
    python examples/portable_formats.py --out=portable

Neither format has the string ops, so both take token ids, which the preprocessor makes.
"""

from pathlib import Path

import keras
import numpy as np
import onnxruntime
from absl import app, flags
from ai_edge_litert.interpreter import Interpreter

from keras_capsmlc import HyperCaps

PRESET = flags.DEFINE_string("preset", "goemotions", "A preset, or the folder of a default model.")
OUT = flags.DEFINE_string("out", "portable", "The folder to write the two files in.")
LENGTH = 64


def main(_: list[str]) -> None:
    model, folder = HyperCaps.from_preset(PRESET.value), Path(OUT.value)
    token_ids = model.preprocessor(["Thank you, that made my day!"]).numpy()
    token_ids = keras.utils.pad_sequences(token_ids, LENGTH, padding="post", truncating="post")
    expected, signature = model(token_ids), [keras.InputSpec("int32", (1, LENGTH))]
    folder.mkdir(parents=True, exist_ok=True)

    model.export(folder / "model.onnx", format="onnx", input_signature=signature, verbose=False)
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    [scores] = session.run(None, {session.get_inputs()[0].name: token_ids})
    print(f"ONNX Runtime differs from Keras by {np.abs(scores - expected).max():.0e}")

    path = str(folder / "model.tflite")
    model.export(path, format="litert", input_signature=signature, verbose=False)
    runner = Interpreter(path).get_signature_runner()
    [scores] = runner(**dict.fromkeys(runner.get_input_details(), token_ids)).values()
    print(f"LiteRT differs from Keras by {np.abs(scores - expected).max():.0e}")


if __name__ == "__main__":
    app.run(main)
