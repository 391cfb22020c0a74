"""Tagging and training on a real Dask cluster of two processes, on the loopback address."""

import os
import random
import signal

import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, get_task_stream

from keras_capsmlc import BatchTagger, TextClassifier
from tests.corpus import FILLER, LARGE_CORPUS, make_texts


@pytest.fixture(scope="module")
def client():
    settings = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": 0}
    with Client(n_workers=2, threads_per_worker=1, **settings) as client:
        yield client


@pytest.fixture(scope="module")
def svm(corpus_folder, tmp_path_factory):
    """A model that is quick to trace, and its folder."""
    classifier = TextClassifier("svm", verbose=False).fit_corpus(corpus_folder)
    classifier.save(folder := tmp_path_factory.mktemp("svm"))
    return classifier, folder


def test_a_killed_worker_loses_no_row_and_doubles_none(client, svm, tmp_path):
    (classifier, folder), killed = svm, tmp_path / "killed"
    texts = make_texts(400, 5)[0]
    frame = dd.from_pandas(pd.DataFrame({"id": range(400), "text": texts}), npartitions=20)
    tagger = BatchTagger(folder)

    def tag_and_die_once(part):
        tagged = tagger(part)
        if 200 in part["id"].to_numpy() and not killed.exists():
            killed.write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return tagged

    tagged = frame.map_partitions(tag_and_die_once, meta=tagger.meta(frame)).compute()
    assert tagged["id"].tolist() == list(range(400))
    assert tagged["predicted_labels"].tolist() == classifier.predict(texts)
    client.wait_for_workers(2)
    assert int(killed.read_text()) not in client.run(os.getpid).values()

    def threads():
        from tensorflow import config

        return config.threading.get_inter_op_parallelism_threads()

    assert 1 in client.run(threads).values()


def test_the_example_takes_a_cluster_and_keeps_the_columns(client, svm, example, tmp_path):
    (classifier, folder), (texts, labels) = svm, make_texts(50, 6)
    ids = pd.array([None, *range(2**60, 2**60 + 49)], "Int64")
    frame = pd.DataFrame({"id": ids, "text": texts, "labels": labels}, index=texts)
    frame.to_parquet(tmp_path / "in.parquet", row_group_size=20)
    flags = f"--model={folder}", f"--input={tmp_path}/in.parquet", f"--output={tmp_path}/out"
    example("tag_with_dask.py", *flags, f"--scheduler={client.scheduler.address}", data=False)
    tagged = pd.read_parquet(tmp_path / "out")
    assert tagged["id"].array.equals(ids) and list(map(list, tagged["labels"])) == labels
    assert list(map(list, tagged["predicted_labels"])) == classifier.predict(texts)


@pytest.mark.parametrize("folds", [0, 2])
def test_a_model_of_many_labels_is_the_same_from_a_cluster(folds, client):
    chance = random.Random(0)
    numbers = [chance.sample(range(120), 2) for _ in range(900)]
    texts = [" ".join([f"w{a} w{b}", *chance.choices(FILLER, k=5)]) for a, b in numbers]
    labels = [[f"label {number}" for number in pair] for pair in numbers]
    options = {"flat_labels": 50, "cluster_size": 16, "beam": 3, "capsules": False}
    # The blend's network starts from random weights, after the cluster has done its part.
    options |= LARGE_CORPUS | (
        {"folds": folds} if folds else {"opening": True, "blend_network": True}
    )

    def scores():
        classifier = TextClassifier(options=options, verbose=False)
        validation = None if folds else (texts[700:800], labels[700:800])
        classifier.fit(texts[:700], labels[:700], validation)
        return classifier.predict_proba(texts[800:])

    with joblib.parallel_config(backend="dask"), get_task_stream(client) as stream:
        spread = scores()
    keys = " ".join(str(task["key"]) for task in stream.data)
    assert "fit_block" in keys and ("_solve" in keys) == bool(folds)
    np.testing.assert_array_equal(spread, scores())
