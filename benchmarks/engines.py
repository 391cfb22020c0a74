"""Tags the same Parquet files with two `predict` processes, and with an engine's example.

    python benchmarks/engines.py --rows=100000,1000000 --model=debtags --engines=dask

Each `predict` and each of an engine's two workers has one core. Beam's runner is one process. The
rows are a corpus's texts, over and over, each with its own id and last word. Start-up is timed.
"""

import contextlib
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import psutil
import pyarrow as pa
import pyarrow.parquet as pq
from absl import app, flags
from more_itertools import chunked

from keras_capsmlc.data import SAMPLE_PATH, Corpus

MODEL = flags.DEFINE_string("model", "debtags", "A model's folder, or a preset's name.")
DATA = flags.DEFINE_string("data", str(SAMPLE_PATH), "The corpus whose texts are tagged.")
ROWS = flags.DEFINE_list("rows", ["100000", "1000000"], "The sizes to run.")
ENGINES = flags.DEFINE_list("engines", ["dask"], "Any of dask, spark and beam.")

EXAMPLES = Path(__file__).parents[1] / "examples"
ONE_CORE = dict.fromkeys(
    ["TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS", "OMP_NUM_THREADS"], "1"
)
ROW_GROUP, CATALOGUE = 10_000, 50_000_000


class Cost(NamedTuple):
    """A run's `seconds`, the `cpu` seconds of all its processes, and the largest one's `bytes`."""

    seconds: float
    cpu: float
    bytes: int


def write_rows(folder: Path, texts: list[str], count: int) -> list[Path]:
    """Writes the rows in two files of the same size."""
    folder.mkdir()
    schema = pa.schema({"id": pa.int64(), "text": pa.string()})
    paths = [folder / f"{half}.parquet" for half in range(2)]
    for half, path in enumerate(paths):
        with pq.ParquetWriter(path, schema) as writer:
            for ids in chunked(range(half, count, 2), ROW_GROUP):
                writer.write(pa.table([ids, [f"{texts[n % len(texts)]} {n}" for n in ids]], schema))
    return paths


def run(commands: dict[Path, list[str]], environment: dict[str, str]) -> Cost:
    """Runs Python commands side by side, each with a file for its output."""
    since, cpu, most = time.monotonic(), {}, 0
    started = []
    for path, command in commands.items():
        with path.open("wb") as output:
            settings = os.environ | environment
            started.append(
                subprocess.Popen([sys.executable, *command], stdout=output, env=settings)
            )
    while None in [process.poll() for process in started]:
        for process in psutil.Process().children(recursive=True):
            with contextlib.suppress(psutil.NoSuchProcess):
                cpu[process.pid] = sum(process.cpu_times()[:2])
                most = max(most, process.memory_info().rss)
        time.sleep(0.25)
    if any(process.returncode for process in started):
        sys.exit(f"Failed: {list(commands.values())}")
    return Cost(time.monotonic() - since, sum(cpu.values()), most)


def predict(paths: list[Path], folder: Path) -> tuple[Cost, list[tuple]]:
    command = ["-m", "keras_capsmlc", "predict", f"--model={MODEL.value}", "--format=jsonl"]
    commands = {folder / f"{path.stem}.jsonl": [*command, f"--input={path}"] for path in paths}
    cost = run(commands, ONE_CORE)
    lines = itertools.chain.from_iterable(path.read_bytes().splitlines() for path in commands)
    rows = map(json.loads, lines)
    return cost, sorted((int(row["id"]), row["labels"], row["needs_review"]) for row in rows)


def tag(engine: str, source: Path, output: Path) -> tuple[Cost, list[tuple]]:
    command = [f"{EXAMPLES}/tag_with_{engine}.py", f"--model={MODEL.value}"]
    command += [f"--input={source}", f"--output={output}"]
    cost = run({output.with_suffix(".log"): command}, {})
    columns = pq.read_table(output, columns=["id", "predicted_labels", "needs_review"]).to_pydict()
    return cost, sorted(zip(*columns.values(), strict=True))


def report(name: str, count: int, cost: Cost, peer: Cost, differing: int) -> None:
    rate = count / cost.cpu
    print(
        f"| {name} | {count:,} | {count / cost.seconds:,.0f} | {peer.seconds / cost.seconds:.0%} "
        f"| {rate:,.0f} | {CATALOGUE / rate / 3600:,.1f} | {cost.bytes / 2**20:,.0f} "
        f"| {differing:,} |",
        flush=True,
    )


def main(_: list[str]) -> None:
    texts = [record.text for record in Corpus(DATA.value).records("train")]
    print(
        f"{MODEL.value}, on texts of {sum(len(x.split()) for x in texts) / len(texts):.0f} words."
    )
    print(
        "| Run | Rows | Rows a second | Of `predict`'s | Rows a core-second "
        "| Core-hours for 50 million | Largest process, MB | Answers that differ |"
    )
    print("|---" + "|---:" * 7 + "|")
    for count in map(int, ROWS.value):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            peer, expected = predict(write_rows(folder / "in", texts, count), folder)
            report("Two `predict`s", count, peer, peer, 0)
            for engine in ENGINES.value:
                cost, found = tag(engine, folder / "in", folder / engine)
                differing = sum(a != b for a, b in zip(expected, found, strict=True))
                report(engine.title(), count, cost, peer, differing)


if __name__ == "__main__":
    app.run(main)
