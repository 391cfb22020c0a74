"""Runs that are killed, interrupted, starved of disk or driven to NaN, each for real."""

import json
import os
import resource
import shutil
import signal
import socket
import subprocess
import sys

import numpy as np
import pytest

from keras_capsmlc import InputError, TextClassifier, TrainingStopped
from tests.corpus import make_texts

TEXTS = make_texts(20, 9)[0]
OPTIONS = "--options=embedding_dim=8,capsule_dim=8,global_caps=false,patience=99,learning_rate=0.02"


def command(data, model, *flags):
    return ["train", f"--data={data}", f"--model={model}", "--epochs=12", OPTIONS, *flags]


def start(arguments, **environment):
    arguments = [sys.executable, "-m", "keras_capsmlc", *arguments]
    # The same kernels as in this process, so that the results can be compared to the bit.
    environment = {"TF_ENABLE_ONEDNN_OPTS": "0", **os.environ, **environment}
    return subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True, env=environment)


def stop_after(line_start, arguments, how):
    with start(arguments) as process:
        assert any(line.startswith(line_start) for line in process.stderr)
        process.send_signal(how)
        return process.stderr.read(), process.wait()


def scores(folder):
    return TextClassifier.load(folder).predict_proba(TEXTS)


def test_an_interrupted_and_then_killed_run_resumes_to_the_same_model(
    capsmlc, corpus_folder, tmp_path
):
    stopped, whole = tmp_path / "stopped", tmp_path / "whole"
    err, status = stop_after("Epoch 2 ", command(corpus_folder, stopped), signal.SIGINT)
    assert status == 130 and "--resume" in err and "Traceback" not in err
    assert TextClassifier.load(stopped).predict(["compiler pointer"]) == [["C++"]]
    resume = command(corpus_folder, stopped, "--resume")
    assert stop_after("Epoch 6 ", resume, signal.SIGKILL)[1] == -signal.SIGKILL

    other = shutil.copytree(corpus_folder, tmp_path / "other")
    shutil.copy(other / "test.jsonl", other / "train.jsonl")
    assert "--resume" in capsmlc(*command(corpus_folder, stopped))[2]
    assert "made it: seed" in capsmlc(*resume, "--seed=1")[2]
    assert "made it: architecture" in capsmlc(*resume, "--architecture=cnn", "--options=")[2]
    assert "made it: texts" in capsmlc(*command(other, stopped, "--resume"))[2]

    status, _, err = capsmlc(*resume)
    assert status == 0 and "Resuming after epoch" in err and "Epoch 5 " not in err
    capsmlc(*command(corpus_folder, whole))
    assert np.array_equal(scores(stopped), scores(whole))


def test_a_kill_in_the_middle_of_a_save_leaves_the_previous_model(
    classifier, model_folder, tmp_path
):
    folder = shutil.copytree(model_folder, tmp_path / "model")
    # The second flush is the manifest's: the new weights are down, and not yet in use.
    script = f"""
import os, signal, keras_capsmlc
flushes = iter([lambda: None, lambda: os.kill(os.getpid(), signal.SIGKILL)])
other = keras_capsmlc.TextClassifier("svm").fit(["a", "b"], ["x", "y"])
os.fsync = lambda _: next(flushes)()
other.save({str(folder)!r}, overwrite=True)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    assert len(list(folder.glob("*.npz"))) == 2
    assert np.array_equal(scores(folder), classifier.predict_proba(TEXTS))


def test_a_disk_that_takes_no_more_leaves_the_previous_model(classifier, model_folder, tmp_path):
    folder = shutil.copytree(model_folder, tmp_path / "model")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (5_000, limits[1]))
    try:
        with pytest.raises(InputError, match="cannot save the model"):
            classifier.save(folder, overwrite=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert before == {path: path.read_bytes() for path in folder.iterdir()}


def test_a_loss_that_is_not_a_number_stops_the_run_and_keeps_good_weights():
    classifier = TextClassifier("xmlcnn", options={"learning_rate": 1e30, "embedding_dim": 8})
    with pytest.raises(TrainingStopped, match="nan.*learning rate"):
        classifier.fit(*make_texts(100))
    assert np.isfinite(classifier.predict_proba(TEXTS)).all()


def test_two_workers_and_two_replicas_match_one_device(capsmlc, corpus_folder, tmp_path):
    def flags(name):
        # Each replica would draw its own dropout, which this architecture lacks.
        options = "--options=embedding_dim=8,buckets=64,batch_size=30"
        return command(corpus_folder, tmp_path / name, "--architecture=fasttext", options)

    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        cluster = {"worker": [f"127.0.0.1:{server.getsockname()[1]}" for server in (a, b)]}
    tasks = [
        json.dumps({"cluster": cluster, "task": {"type": "worker", "index": n}}) for n in (0, 1)
    ]
    workers = [start(flags(f"worker{n}"), TF_CONFIG=task) for n, task in enumerate(tasks)]
    try:
        messages = [worker.communicate(timeout=240)[1] for worker in workers]
    finally:
        for worker in workers:
            worker.kill()
    assert [worker.returncode for worker in workers] == [0, 0], messages
    assert not (tmp_path / "worker1").exists()

    capsmlc(*flags("one"))
    capsmlc(*flags("mirrored"), "--cpu_replicas=2")
    one, *others = (
        TextClassifier.load(tmp_path / name).model_ for name in ("one", "worker0", "mirrored")
    )
    for other in others:
        np.testing.assert_allclose(other.rank(TEXTS).scores, one.rank(TEXTS).scores, atol=0.01)
        losses = ([epoch["loss"] for epoch in model.training["history"]] for model in (one, other))
        np.testing.assert_allclose(*losses, rtol=0.01)
