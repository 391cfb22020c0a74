"""Training time and peak memory on a tenth of a corpus's texts, labels or text length, and all.

    python benchmarks/growth.py --data=FOLDER

Each part is written as shards and trained by `capsmlc train` in a process of its own.
"""

import itertools
import json
import os
import sys
import tempfile
import time
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path

from absl import app, flags

from keras_capsmlc.data import SAMPLE_PATH, Corpus, Record
from keras_capsmlc.data.record import chunks

DATA = flags.DEFINE_string("data", str(SAMPLE_PATH), "A folder with train and validation splits.")
PARTS = flags.DEFINE_list("parts", ["texts", "labels", "length", "all"], "Those to train on.")


def tenth_of_labels(records: Iterable[Record]) -> Iterable[Record]:
    for record in records:
        kept = tuple(label for label in record.labels if zlib.crc32(label.encode()) % 10 == 0)
        yield Record(record.text, kept)


SAMPLERS: dict[str, Callable[[Iterable[Record]], Iterable[Record]]] = {
    "texts": lambda records: itertools.islice(records, 0, None, 10),
    "labels": tenth_of_labels,
    "length": lambda records: (Record(r.text[: len(r.text) // 10], r.labels) for r in records),
    "all": iter,
}


def main(_: list[str]) -> None:
    corpus = Corpus(DATA.value)
    print("| Part | Texts | Labels | Training, s | Peak, MB |\n|---|---:|---:|---:|---:|")
    for part in PARTS.value:
        with tempfile.TemporaryDirectory() as folder:
            data, model = Path(folder, "data"), Path(folder, "model")
            data.mkdir()
            for split in ("train", "validation"):
                for number, shard in enumerate(chunks(SAMPLERS[part](corpus.records(split)))):
                    lines = (json.dumps({"text": r.text, "labels": r.labels}) for r in shard)
                    (data / f"{split}-{number:05}.jsonl").write_text("\n".join(lines))
            command = [
                sys.executable,
                "-m",
                "keras_capsmlc",
                "train",
                f"--data={data}",
                f"--model={model}",
            ]
            since = time.perf_counter()
            child = os.posix_spawn(
                command[0], command, os.environ, file_actions=[(os.POSIX_SPAWN_DUP2, 2, 1)]
            )
            _pid, status, usage = os.wait4(child, 0)
            if status:
                sys.exit("Training failed.")
            seconds, saved = (
                time.perf_counter() - since,
                json.loads((model / "classifier.json").read_text()),
            )
        sizes = f"{saved['training']['texts']:,} | {len(saved['classes']):,}"
        print(f"| {part} | {sizes} | {seconds:,.0f} | {usage.ru_maxrss / 1e3:,.0f} |")


if __name__ == "__main__":
    app.run(main)
