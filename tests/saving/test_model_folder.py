import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from keras_capsmlc import InputError, TextClassifier
from keras_capsmlc.saving.model_folder import CHECKPOINT, open_model, writing


def test_saves_at_once_always_leave_a_whole_model(classifier, tmp_path):
    folder, together = tmp_path / "model", threading.Barrier(3)

    def save(_):
        together.wait()
        classifier.save(folder, overwrite=True)

    with ThreadPoolExecutor(3) as threads:
        for _ in range(2):
            list(threads.map(save, range(3)))
            named = open_model(folder)[1]["weights"]
            assert {path.name for path in folder.iterdir()} == {"classifier.json", named}
    assert TextClassifier.load(folder).predict(["a dragon"]) == classifier.predict(["a dragon"])


def test_a_second_writer_is_refused_and_the_first_may_enter_again(tmp_path):
    folder = tmp_path / "model"
    with ThreadPoolExecutor(1) as other, writing(folder, False):
        with writing(folder, False):
            pass
        with pytest.raises(InputError, match="another run is writing"):
            other.submit(writing(folder, False, patience=0).__enter__).result()
    assert not folder.exists()


def test_a_writer_that_leaves_does_not_take_the_next_ones_lock_with_it(tmp_path, monkeypatch):
    second, unlink = contextlib.ExitStack(), Path.unlink

    def unlink_and_let_another_in(path):
        monkeypatch.undo()
        unlink(path)
        other.submit(second.enter_context, writing(tmp_path, False)).result()

    with ThreadPoolExecutor(1) as other:
        with writing(tmp_path, False):
            monkeypatch.setattr(Path, "unlink", unlink_and_let_another_in)
        with pytest.raises(InputError, match="another run"), writing(tmp_path, False, patience=0):
            pass
        other.submit(second.close).result()


@pytest.mark.parametrize("left", [f"{CHECKPOINT}/", ".lock"])
def test_an_unfinished_run_is_not_answered_by_the_preset_of_its_name(left, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("arxiv").mkdir()
    assert open_model("arxiv")[0].is_absolute()  # The preset, since the folder holds no run.
    (Path.mkdir if left.endswith("/") else Path.touch)(Path("arxiv", left))
    with pytest.raises(InputError, match="arxiv: its training did not finish"):
        open_model("arxiv")
