import pytest
from google.protobuf import text_format
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

from keras_capsmlc import InputError, TextClassifier
from keras_capsmlc.saving.model_folder import presets
from tests.corpus import ODD_TEXTS
from tests.serving.served import assert_serves_as_it_predicts

CLEAR_CASES = {
    "arxiv": ("We train a neural machine translation model on parallel sentences.", "cs.CL"),
    "debtags": ("A chess game with a graphical board, for X11", "use::gameplaying"),
    "goemotions": ("Thank you so much!", "gratitude"),
}


@pytest.mark.parametrize("name", CLEAR_CASES)
def test_a_preset_is_small_knows_its_subject_and_is_served_as_it_lies(name):
    folder, (text, label) = presets()[name], CLEAR_CASES[name]
    assert sum(path.stat().st_size for path in folder.rglob("*")) <= 10_000_000
    classifier = TextClassifier.from_preset(name)
    assert label in classifier.predict([text])[0]
    assert_serves_as_it_predicts(classifier, folder / "1", [text, *ODD_TEXTS])


def test_the_server_and_the_command_line_list_every_preset(capsmlc):
    text = (presets()["arxiv"].parent / "models.config").read_text()
    served = text_format.Parse(text, ModelServerConfig()).model_config_list.config
    assert [model.name for model in served] == list(presets()) == list(CLEAR_CASES)
    assert all(f"  {name} " in capsmlc("models")[1] for name in CLEAR_CASES)


def test_an_unknown_preset_is_refused_with_the_list():
    with pytest.raises(InputError, match="arxiv, debtags, goemotions"):
        TextClassifier.from_preset("books")
