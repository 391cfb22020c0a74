"""Asks a running server to label texts: `capsmlc serve`, or TensorFlow Serving, which has gRPC too.

python examples/serving_client.py --model=goemotions "Thank you so much!"
python examples/serving_client.py --model=goemotions --protocol=grpc --explain "Well done"
"""

import sys

from absl import app, flags

from keras_capsmlc import InputError
from keras_capsmlc.serving.client import DEFAULT_SIGNATURE, ask_grpc, ask_rest

MODEL = flags.DEFINE_string("model", None, "The model's name on the server.", required=True)
PROTOCOL = flags.DEFINE_enum("protocol", "rest", ["rest", "grpc"], "How to ask.")
ADDRESS = flags.DEFINE_string("address", None, "HOST:PORT. Default: the usual local port.")
EXPLAIN = flags.DEFINE_bool("explain", False, "Also show the words behind each label.")


def main(arguments: list[str]) -> None:
    if not (texts := arguments[1:]):
        raise app.UsageError("Give at least one text.")
    ask, port = (ask_rest, 8501) if PROTOCOL.value == "rest" else (ask_grpc, 8500)
    signature = "explain" if EXPLAIN.value else DEFAULT_SIGNATURE
    try:
        answers = ask(ADDRESS.value or f"localhost:{port}", MODEL.value, texts, signature)
    except InputError as error:
        sys.exit(str(error))
    for text, answer in zip(texts, answers, strict=True):
        print(text)
        for place, name in enumerate(answer["names"]):
            if answer["selected"][place]:
                words = answer["words"][place] if EXPLAIN.value else []
                print(f"  {answer['scores'][place]:.2f} {name}", *filter(None, words[:5]))


if __name__ == "__main__":
    app.run(main)
