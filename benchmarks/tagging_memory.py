"""Peak memory of `capsmlc predict --output` on a small file and on a large one.

    python benchmarks/tagging_memory.py --rows=20000,100000 --formats=csv,jsonl,xlsx

The rows are the bundled sample's, over and over, each with its own id and last word.
"""

import itertools
import os
import sys
import tempfile
from pathlib import Path

from absl import app, flags

from keras_capsmlc.data import SAMPLE_PATH, Record, Sheet, SheetRow, write_sheet

MODEL = flags.DEFINE_string("model", "goemotions", "A model's folder, or a preset's name.")
ROWS = flags.DEFINE_list("rows", ["20000", "100000"], "The files' sizes.")
FORMATS = flags.DEFINE_list("formats", ["csv", "jsonl", "xlsx"], "Those to read and to write.")


def write_rows(path: Path, count: int) -> None:
    sheet = Sheet(SAMPLE_PATH / "train.jsonl.gz")
    texts = itertools.cycle(row.record.text for row in sheet)
    cells = ({"id": str(number), "text": f"{next(texts)} {number}"} for number in range(count))
    write_sheet(path, sheet, ((SheetRow(Record(""), each), {}) for each in cells), {})


def peak_megabytes(source: Path, output: Path) -> float:
    command = [sys.executable, "-m", "keras_capsmlc", "predict", f"--model={MODEL.value}"]
    command += [f"--input={source}", f"--output={output}"]
    _, status, usage = os.wait4(os.posix_spawn(sys.executable, command, os.environ), 0)
    if status:
        sys.exit(f"Failed: {' '.join(command)}")
    return usage.ru_maxrss / 1024


def main(_: list[str]) -> None:
    print("| Format | Rows | Input, MB | Peak, MB |\n|---|---:|---:|---:|")
    for suffix, count in itertools.product(FORMATS.value, map(int, ROWS.value)):
        with tempfile.TemporaryDirectory() as folder:
            source, output = Path(folder, f"in.{suffix}"), Path(folder, f"out.{suffix}")
            write_rows(source, count)
            size, peak = source.stat().st_size / 2**20, peak_megabytes(source, output)
        print(f"| {suffix} | {count:,} | {size:.0f} | {peak:,.0f} |", flush=True)


if __name__ == "__main__":
    app.run(main)
