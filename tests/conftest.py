import gc
import json
import os
import runpy
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
from absl import flags
from hypothesis import settings

from keras_capsmlc.cli.loading import start_tensorflow
from keras_capsmlc.cli.main import main
from keras_capsmlc.tuning import tune_process
from tests.corpus import HIERARCHY, LARGE_CORPUS, SMALL, make_texts

pytest_plugins = ["tests.problems"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


EXAMPLES = Path(__file__).parents[1] / "examples"
# These take the least time for each file, so they come last, and the workers end together.
QUICK_FOLDERS = ("data", "evaluation", "layers", "pipeline", "support")


def pytest_configure(config):
    # The tests' tensors are tiny, and each test process has one core to itself.
    for name in ("TF_NUM_INTRAOP_THREADS", "OMP_NUM_THREADS"):
        os.environ.setdefault(name, "1")
    os.environ["CAPSMLC_BFLOAT16"] = "0"  # Kept scores are in float32, whatever the CPU.
    tune_process()  # The command line's kernels, here and in each process that a test starts.
    if config.getoption("numprocesses"):
        return  # This process only hands the tests to the workers.
    gc.set_threshold(50_000)  # Importing and tracing make millions of objects.
    # Logical devices can only be made before TensorFlow runs its first op.
    start_tensorflow()
    import tensorflow as tf

    cpu = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.parent.name in QUICK_FOLDERS)
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def traced():
    """Makes models predict op by op, which for a few calls takes a tenth of the time of tracing.

    Returns a function that gives one classifier its graph back. An export is always traced.
    """
    from keras_capsmlc.pipeline.trained_model import TrainedModel

    trace = TrainedModel._graph.func

    def with_graph(classifier):
        classifier.model_._graph = trace(classifier.model_)
        return classifier

    with mock.patch.object(TrainedModel._graph, "func", lambda model: model.pipeline):
        yield with_graph


@pytest.fixture(scope="session")
def two_replicas():
    from keras_capsmlc.training.strategy import choose_strategy

    return choose_strategy(cpu_replicas=2)


@pytest.fixture(scope="session")
def corpus_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    for seed, (split, count) in enumerate({"train": 300, "validation": 60, "test": 60}.items()):
        rows = enumerate(zip(*make_texts(count, seed), strict=True))
        lines = [
            json.dumps({"id": n, "text": text, "labels": labels}) for n, (text, labels) in rows
        ]
        (folder / f"{split}.jsonl").write_text("\n".join(lines))
    (folder / "hierarchy.tsv").write_text("".join(f"{a}\t{b}\n" for a, b in HIERARCHY.edges))
    return folder


@pytest.fixture(scope="session")
def model_folder(corpus_folder, tmp_path_factory):
    """The default architecture, trained once for every test that only reads it."""
    from keras_capsmlc import TextClassifier

    folder = tmp_path_factory.mktemp("model")
    options = {**SMALL, **LARGE_CORPUS}
    TextClassifier(epochs=6, options=options).fit_corpus(corpus_folder).save(folder)
    return folder


@pytest.fixture(scope="session")
def classifier(model_folder, traced):
    from keras_capsmlc import TextClassifier

    return traced(TextClassifier.load(model_folder))


@pytest.fixture
def capsmlc(capsys):
    """Runs a command in this process, and returns its status, output and messages."""

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def python():
    """Runs Python in a new process, and returns its output."""

    def run(*arguments, **environment):
        command = [sys.executable, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, env=os.environ | environment)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode()

    return run


@pytest.fixture(scope="session")
def encoder_folder(tmp_path_factory):
    from tests.encoders.tiny import tiny_encoder

    return tiny_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture
def example(corpus_folder, tmp_path, monkeypatch, capsys):
    """Runs an example as a script, in this process, and returns what it printed."""
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.chdir(tmp_path)
    # A script tunes the process that it expects to own.
    monkeypatch.setattr("keras_capsmlc.tuning.tune_process", lambda: None)

    def run(name, *arguments, data=True):
        data_flag = [f"--data={corpus_folder}"] if data else []
        monkeypatch.setattr(sys, "argv", [name, *data_flag, *map(str, arguments)])
        known = set(flags.FLAGS)
        try:
            with pytest.raises(SystemExit) as stopped:
                runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        finally:
            sys.modules.pop("experiment", None)
            for flag in set(flags.FLAGS) - known:
                if not flag.startswith(("help", "?")):
                    delattr(flags.FLAGS, flag)
        assert not stopped.value.code
        return capsys.readouterr()

    return run
