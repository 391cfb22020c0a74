"""What each command costs, start-up included, and then `fit`, `predict` and `export` in Keras.

    python benchmarks/commands.py --data=FILE --texts=300

The file's first texts are learned, and as many more are tagged, scored or chosen among. `update`
learns a tenth of those. `serve` is timed until its first answer.
"""

import contextlib
import itertools
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from absl import app, flags, logging

from keras_capsmlc.data import SAMPLE_PATH, Corpus, Record
from keras_capsmlc.tuning import tune_process

DATA = flags.DEFINE_string("data", str(SAMPLE_PATH), "A file or a folder of labelled texts.")
TEXTS = flags.DEFINE_integer("texts", 300, "The texts to learn from.", lower_bound=10)
STEPS = flags.DEFINE_list("steps", None, "Those to time after `train`. By default, all.")

COMMANDS = {
    "models": [],
    "inspect": ["--data=old.jsonl"],
    "train": ["--data=old.jsonl", "--model=model"],
    "predict": ["--model=model", "--input=new.jsonl", "--output=tagged.csv"],
    "evaluate": ["--model=model", "--data=new.jsonl", "--report=report.html"],
    "explain": ["--model=model", "A history of the railways in the north"],
    "suggest": ["--model=model", "--input=bare.jsonl", "--count=100", "--output=next.csv"],
    "update": ["--model=model", "--data=few.jsonl", "--out=updated"],
    "compare": ["--data=new.jsonl", "model", "updated"],
    "audit": ["--data=old.jsonl", "--output=doubtful.csv"],
    "export": ["--model=model", "--out=serving"],
}


def write(path: str, records: Sequence[Record], labelled: bool = True) -> None:
    rows = ({"text": x.text, "labels": x.labels} if labelled else {"text": x.text} for x in records)
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))


def start(*arguments: str) -> Any:
    """Returns a running command, whose `stdout` has all that it prints."""
    command = [sys.executable, "-u", "-m", "keras_capsmlc", *arguments]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)


def report(name: str, seconds: float, cpu: float, peak: str = "", silence: str = "") -> None:
    print(f"| `{name}` | {seconds:.1f} | {cpu:.1f} | {peak} | {silence} |", flush=True)


def time_command(name: str) -> None:
    times, said = [time.monotonic()], b""
    process = start(name, *COMMANDS[name])
    while printed := process.stdout.read1():
        times.append(time.monotonic())
        said += printed
    _, status, used = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(said.decode())
    times.append(time.monotonic())
    silence = max(after - before for before, after in itertools.pairwise(times))
    cpu, peak = used.ru_utime + used.ru_stime, used.ru_maxrss / 1e6
    report(name, times[-1] - times[0], cpu, f"{peak:.1f}", f"{silence:.0f}")


def time_server() -> None:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    since = time.monotonic()
    process = start("serve", "--model=model", f"--port={port}")
    asked = json.dumps({"instances": ["A history of the railways"]}).encode()
    while process.poll() is None:
        try:
            urllib.request.urlopen(f"http://127.0.0.1:{port}/v1/models/model:predict", asked)
            break
        except urllib.error.HTTPError:
            process.terminate()
            raise
        except urllib.error.URLError:
            time.sleep(0.05)
    else:
        raise SystemExit(process.stdout.read().decode())
    seconds = time.monotonic() - since
    process.terminate()
    used = os.wait4(process.pid, 0)[2]
    report("serve", seconds, used.ru_utime + used.ru_stime, f"{used.ru_maxrss / 1e6:.1f}")


def time_keras(old: Sequence[Record], new: Sequence[Record]) -> None:
    tune_process()
    logging.set_verbosity(logging.WARNING)
    from keras_capsmlc import HyperCaps

    def timed(function: Callable[..., Any], *arguments: Any, **settings: Any) -> Any:
        since, cpu = time.monotonic(), time.process_time()
        found = function(*arguments, **settings)
        report(f"model.{function.__name__}", time.monotonic() - since, time.process_time() - cpu)
        return found

    texts, labels = [each.text for each in old], [each.labels for each in old]
    model = timed(HyperCaps.from_texts, texts, labels)
    timed(model.fit, texts, labels, verbose=0)
    timed(model.predict, [each.text for each in new], verbose=0)
    timed(model.export, "keras/1", verbose=False)


def main(_: list[str]) -> None:
    records = list(itertools.islice(Corpus(DATA.value).records("train"), 2 * TEXTS.value))
    old, new = records[: TEXTS.value], records[TEXTS.value :]
    steps = {"train", *(STEPS.value or [*COMMANDS, "serve", "keras"])}
    print("| | Seconds | CPU s | Peak, GB | Longest silence, s |\n|---|---:|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write("old.jsonl", old)
        write("new.jsonl", new)
        write("bare.jsonl", new, labelled=False)
        write("few.jsonl", new[: len(new) // 10])
        for name in filter(steps.__contains__, COMMANDS):
            time_command(name)
        if "serve" in steps:
            time_server()
        if "keras" in steps:
            time_keras(old, new)


if __name__ == "__main__":
    app.run(main)
