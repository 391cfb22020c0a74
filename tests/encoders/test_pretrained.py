"""What is fetched and what is refused, with a folder of commits in the hub's place."""

import json
import re

import huggingface_hub.errors
import pytest

from keras_capsmlc import InputError, TextClassifier
from keras_capsmlc.encoders.pretrained import load_encoder
from keras_capsmlc.text.words import as_tensor, split_words
from tests.corpus import make_texts
from tests.encoders.tiny import PIECES, added_token, tiny_encoder

COMMITS = {None: "c2", "v1": "c1", "c1": "c1", "c2": "c2"}


@pytest.fixture
def fetched(tmp_path, monkeypatch):
    """Lists each download's file and revision."""
    downloads = []

    def download(repository, file, revision):
        downloads.append((file, revision))
        if not (path := tmp_path / COMMITS[revision] / file).exists():
            raise huggingface_hub.errors.EntryNotFoundError(f"404: {file}")
        return str(path)

    tiny_encoder(tmp_path / "c2")
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    return downloads


def change(path, setting, value):
    contents = part = json.loads(path.read_text()) if path.exists() else {}
    *parents, name = setting.split(".")
    for parent in parents:
        part = part[parent]
    part[name] = value
    path.write_text(json.dumps(contents))


def pieces(encoder, text):
    ids, _ = encoder.tokenizer.encode(split_words(as_tensor([text])))
    return "".join(PIECES[n - 1].removeprefix("##") for n in ids[0, 1:-1].numpy())


UNIGRAM = {"type": "Unigram", "unk_id": 0, "vocab": [["<unk>", 0.0], ["a", -1.0]]}
REFUSED = {
    "config.json": [
        ("model_type", "gpt2", "model_type"),
        ("position_embedding_type", "relative_key", "position_embedding_type"),
        ("hidden_act", "silu", "hidden_act"),
        ("is_decoder", True, "is_decoder"),
        ("pruned_heads", {"0": [1]}, "pruned_heads"),
        ("auto_map", {"AutoModel": "own.Model"}, "auto_map"),
        ("quantization_config", {"bits": 4}, "quantization_config"),
        ("vocab_size", 10, "vocab_size"),
        ("num_attention_heads", 5, "heads"),
    ],
    "tokenizer.json": [
        ("model.type", "BPE", "model.type"),
        ("model", UNIGRAM | {"byte_fallback": True}, "model.byte_fallback"),
        ("model", UNIGRAM | {"unk_id": None}, "model.unk_id"),
        ("normalizer", {"type": "NFKC"}, "normalizer.type"),
        ("pre_tokenizer.type", "ByteLevel", "pre_tokenizer.type"),
        ("pre_tokenizer", {"type": "Metaspace", "split": False}, "pre_tokenizer.split"),
        ("post_processor", None, "post_processor.type"),
        ("added_tokens", [added_token("a", 6, single_word=True)], "added_tokens.single_word"),
    ],
}


@pytest.mark.parametrize(
    ("file", "setting", "value", "named"),
    [(file, *case) for file, cases in REFUSED.items() for case in cases],
)
def test_a_setting_is_refused_by_name_before_the_weights_are_fetched(
    file, setting, value, named, fetched, tmp_path
):
    change(tmp_path / "c2" / file, setting, value)
    with pytest.raises(InputError, match=f"^some/model: `{re.escape(named)}` must"):
        load_encoder("some/model", 20)
    assert "model.safetensors" not in dict(fetched)


def test_every_file_comes_from_the_revision_asked_for(fetched, tmp_path):
    change(tiny_encoder(tmp_path / "c1") / "config.json", "num_hidden_layers", 1)
    assert load_encoder("some/model@v1", 20).depth == 1
    assert [revision for _, revision in fetched] == ["v1", *["c1"] * (len(fetched) - 1)]
    assert load_encoder("some/model", 20).depth == 2


def test_e5_gets_its_prefix_and_a_stated_one_comes_first(fetched, tmp_path):
    assert pieces(load_encoder("intfloat/e5-small-v2", 20), "hero") == "query:hero"
    assert load_encoder("e5/phase5-small", 20).tokenizer.prefix == ""
    stated = tmp_path / "c2" / "config_sentence_transformers.json"
    stated.write_text(json.dumps({"default_prompt_name": "x", "prompts": {"x": "new: "}}))
    assert load_encoder("intfloat/e5-small-v2", 20).tokenizer.prefix == "new: "


def test_a_models_own_length_holds_unless_another_is_asked_for(tmp_path):
    change(tiny_encoder(tmp_path) / "sentence_bert_config.json", "max_seq_length", 5)
    text = " ".join(["hero"] * 30)
    assert pieces(load_encoder(tmp_path, None), text) == "hero" * 3
    assert pieces(load_encoder(tmp_path, 8), text) == "hero" * 6


def test_a_models_length_may_be_its_tokenisers(tmp_path):
    (tiny_encoder(tmp_path) / "tokenizer_config.json").write_text('{"model_max_length": 6}')
    (tmp_path / "sentence_bert_config.json").write_text("{}")
    assert pieces(load_encoder(tmp_path, None), "hero " * 30) == "hero" * 4


@pytest.mark.parametrize("file", ["config.json", "tokenizer.json", "model.safetensors"])
def test_a_damaged_or_missing_file_is_named(file, tmp_path):
    (tiny_encoder(tmp_path) / file).write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(InputError, match=file):
        load_encoder(tmp_path, 20)
    (tmp_path / file).unlink()
    with pytest.raises(InputError, match=file):
        load_encoder(tmp_path, 20)


def test_training_keeps_to_the_models_own_length(tmp_path):
    change(tiny_encoder(tmp_path) / "sentence_bert_config.json", "max_seq_length", 5)
    options = {"folds": 2, "label_capsules": False, "names": False, "near_in_words": False}
    classifier = TextClassifier(encoder=str(tmp_path), verbose=False, options=options)
    encoder = classifier.fit(*make_texts(30)).model_.pipeline.encoder
    assert encoder.transformer.positions == 5
