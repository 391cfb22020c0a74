"""Runs that are killed, interrupted, starved of disk or driven to NaN, each for real."""

import contextlib
import json
import os
import re
import resource
import shutil
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from keras_capsmlc import InputError, TextClassifier, TrainingStopped
from keras_capsmlc.cli.main import main
from keras_capsmlc.models.text_model import TextModel
from keras_capsmlc.saving.model_folder import writing
from keras_capsmlc.saving.storage import arrays_of
from keras_capsmlc.support.checkpoint import Checkpoint
from tests.corpus import make_texts
from tests.forks import forked

TEXTS = make_texts(20, 9)[0]
OTHER_MODEL = Path(__file__).parents[1] / "saving" / "formats" / "1" / "svm-paper"
OPTIONS = "--options=embedding_dim=8,capsule_dim=8,global_caps=false,patience=99,learning_rate=0.02"
OPTIONS += ",names=false,near_in_words=false"


def command(data, model, *flags):
    """A flag given here takes the place of the usual one."""
    usual = [f"--data={data}", f"--model={model}", "--epochs=12", OPTIONS]
    return ["train", *{flag.partition("=")[0]: flag for flag in (*usual, *flags)}.values()]


def stop_after(line_start, arguments, how):
    with forked(main, arguments) as (process, stderr):
        assert any(line.startswith(line_start) for line in stderr)
        os.kill(process.pid, how)
        said = stderr.read()
    return said, process.exitcode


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
    as_cnn = command(corpus_folder, stopped, "--resume", "--architecture=cnn", "--options=")
    assert "made it: architecture" in capsmlc(*as_cnn)[2]
    assert "made it: texts" in capsmlc(*command(other, stopped, "--resume"))[2]

    status, _, err = capsmlc(*resume)
    assert status == 0 and "Resuming after epoch" in err and "Epoch 5 " not in err
    capsmlc(*command(corpus_folder, whole))
    found, expected = (arrays_of(TextClassifier.load(x).model_) for x in (stopped, whole))
    for name, array in expected.items():  # On a busy machine, a sum's last bit can differ.
        np.testing.assert_allclose(found[name], array, rtol=0, atol=1e-4, err_msg=name)


def test_a_run_is_refused_before_it_trains_if_the_folder_is_busy_or_finished(
    capsmlc, corpus_folder, model_folder, tmp_path
):
    with writing(tmp_path, False), ThreadPoolExecutor(1) as other:
        status, _, err = other.submit(capsmlc, *command(corpus_folder, tmp_path)).result()
    assert status == 1 and "another run is writing" in err and "training texts" not in err
    status, _, err = capsmlc(*command(corpus_folder, model_folder, "--resume"))
    assert status == 1 and "--overwrite" in err


def save_and_die(folder):
    # The second flush is the manifest's: the new weights are down, and not yet in use.
    flushes = iter([lambda: None, lambda: os.kill(os.getpid(), signal.SIGKILL)])
    other = TextClassifier.load(OTHER_MODEL)
    os.fsync = lambda _: next(flushes)()
    other.save(folder, overwrite=True)


def test_a_kill_in_the_middle_of_a_save_leaves_the_previous_model(model_folder, tmp_path):
    folder = shutil.copytree(model_folder, tmp_path / "model")
    with forked(save_and_die, folder) as (process, stderr):
        stderr.read()
    assert process.exitcode == -signal.SIGKILL and len(list(folder.glob("*.npz"))) == 2
    assert np.array_equal(scores(folder), scores(model_folder))


@contextlib.contextmanager
def files_of_at_most(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_disk_that_takes_no_more_leaves_the_previous_model(classifier, model_folder, tmp_path):
    folder = shutil.copytree(model_folder, tmp_path / "model")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    with pytest.raises(InputError, match="cannot save the model"), files_of_at_most(5_000):
        classifier.save(folder, overwrite=True)
    assert before == {path: path.read_bytes() for path in folder.iterdir()}


def test_a_checkpoint_that_does_not_fit_leaves_the_last_one(tmp_path):
    checkpoint = Checkpoint(tmp_path, {}, resume=True, writes=True)
    checkpoint.write("network", {"epoch": 1}, [np.ones(3)])
    with pytest.raises(InputError, match="--resume"), files_of_at_most(5_000):
        checkpoint.write("network", {"epoch": 2}, [np.ones(3_000)])
    assert checkpoint.read("network")[0] == {"epoch": 1}


def test_a_full_temporary_folder_is_named():
    with pytest.raises(InputError, match="TMPDIR"), files_of_at_most(5_000):
        TextClassifier("svm").fit(*make_texts(300))


@pytest.mark.parametrize("rounds", [{"refit": True}, {"folds": 2}], ids=["refit", "folds"])
def test_a_loss_that_is_not_a_number_stops_the_run_and_keeps_good_weights(rounds):
    options = {"learning_rate": 1e30, "embedding_dim": 8, "buckets": 8, **rounds}
    classifier = TextClassifier("fasttext", options=options)
    with pytest.raises(TrainingStopped, match="nan.*learning rate"):
        classifier.fit(*make_texts(100), make_texts(60, 1))
    assert np.isfinite(classifier.predict_proba(TEXTS)).all()


def work_and_count(task, arguments):
    step = TextModel.train_step

    def counted(self, batch):
        tf.print("Texts in this step:", tf.shape(batch[1])[0])
        return step(self, batch)

    os.environ["TF_CONFIG"], TextModel.train_step = task, counted
    return main(arguments)


def test_two_workers_and_two_replicas_match_one_device(capsmlc, corpus_folder, tmp_path):
    def flags(name):
        # Each replica would draw its own dropout. Keras averages the replicas' mean losses, which
        # is the batch's mean only if they have as many texts each.
        options = f"{OPTIONS},dropout=0,batch_size=20"
        return command(corpus_folder, tmp_path / name, "--epochs=2", options)

    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        cluster = {"worker": [f"127.0.0.1:{server.getsockname()[1]}" for server in (a, b)]}
    tasks = [
        json.dumps({"cluster": cluster, "task": {"type": "worker", "index": n}}) for n in (0, 1)
    ]
    with (
        forked(work_and_count, tasks[0], flags("worker0")) as (chief, chief_says),
        forked(work_and_count, tasks[1], flags("worker1")) as (other, other_says),
    ):
        messages = [chief_says.read(), other_says.read()]
    assert (chief.exitcode, other.exitcode) == (0, 0), messages
    assert not (tmp_path / "worker1").exists()
    shares = [sum(map(int, re.findall(r"in this step: (\d+)", text))) for text in messages]
    assert sum(shares) == 2 * 300 and min(shares) > 250

    capsmlc(*flags("one"))
    capsmlc(*flags("mirrored"), "--cpu_replicas=2")
    one, *others = (
        TextClassifier.load(tmp_path / name).model_ for name in ("one", "worker0", "mirrored")
    )
    for other in others:
        np.testing.assert_allclose(other.rank(TEXTS).scores, one.rank(TEXTS).scores, atol=0.01)
        losses = ([epoch["loss"] for epoch in model.training["history"]] for model in (one, other))
        # Keras averages the replicas' means, so the batch of one text counts half as much.
        np.testing.assert_allclose(*losses, rtol=0.02)


def test_a_run_with_other_sample_weights_is_not_resumed(tmp_path):
    (texts, labels), classifier = make_texts(60), TextClassifier("svm", verbose=False)
    classifier.fit(texts, labels, checkpoints=tmp_path)
    with pytest.raises(InputError, match="made it: sample_weight"):
        classifier.fit(texts, labels, sample_weight=[1, 2] * 30, checkpoints=tmp_path, resume=True)
