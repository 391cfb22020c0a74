"""Reads a pretrained encoder from a folder or from the Hugging Face hub."""

import re
from typing import Any

from keras_capsmlc.encoders.bert import Bert
from keras_capsmlc.encoders.distilbert import DistilBert
from keras_capsmlc.encoders.encoder import Encoder
from keras_capsmlc.encoders.model_files import ModelFiles, refusal, require_setting
from keras_capsmlc.encoders.mpnet import MpNet
from keras_capsmlc.encoders.tokenizing.tokenizer_json import read_tokenizer
from keras_capsmlc.encoders.xlm_roberta import XlmRoberta
from keras_capsmlc.errors import InputError
from keras_capsmlc.support.checks import require_counts

FAMILIES: dict[str, type[Bert]] = {
    "bert": Bert,
    "distilbert": DistilBert,
    "mpnet": MpNet,
    "xlm-roberta": XlmRoberta,
}
"""The reader for each `model_type` of `config.json`."""

USUAL_LENGTH = 200

# E5's files do not state its prefix. Its authors give this one for every use but retrieval.
_E5, _E5_PREFIX = r"(?i)(^|[-_])e5[-_](small|base|large)(?!.*instruct)", "query: "


def load_encoder(name: str, max_length: int | None, precision: str = "bfloat16") -> Encoder:
    """Reads an encoder. Its settings are checked before its weights are downloaded.

    Args:
        name: A folder, or a name on the Hugging Face hub, as `NAME` or `NAME@REVISION`.
        max_length: The most pieces read from a text, if the model has that many positions.
            None is `USUAL_LENGTH`, or the model's own length if that is less.
        precision: "bfloat16", or "float32", which is larger and slower, and rounds nothing.

    Raises:
        InputError: A file is missing or damaged, or has a setting that would not be honoured.
    """
    files = ModelFiles(str(name))
    try:
        return _read(files, max_length, precision)
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    except KeyError as error:
        raise InputError(f"{name}: its files must define {error}, and do not.") from error
    except (AttributeError, IndexError, OSError, TypeError, ValueError) as error:
        raise InputError(f"{name}: its files are damaged, or do not agree: {error}") from error


def _read(files: ModelFiles, max_length: int | None, precision: str) -> Encoder:
    config = files.json("config.json")
    family = FAMILIES[require_setting("model_type", config.get("model_type"), FAMILIES)](config)
    arguments = family.arguments()
    stated = files.json("sentence_bert_config.json", optional=True)
    if max_length is None:
        # Sentence Transformers 6 keeps the length with the tokeniser's settings.
        own = stated.get("max_seq_length")
        own = own or files.json("tokenizer_config.json", optional=True).get("model_max_length")
        max_length = min(USUAL_LENGTH, own or USUAL_LENGTH)
    require_counts(max_length=max_length)
    length = min(max_length, arguments["positions"])
    described, tokenizer = read_tokenizer(_tokenizer_file(files, stated), length, _prefix(files))
    special = *tokenizer.added_ids, *tokenizer.opening, *tokenizer.closing
    if (last := max(tokenizer.model.ids.numpy().max(), *special)) > arguments["pieces"]:
        raise refusal("vocab_size", arguments["pieces"], f"at least {last}, as in tokenizer.json")
    encoder = Encoder(
        {"kind": "tokenizer", "config": described},
        {"kind": "packed", "config": arguments | {"positions": length, "precision": precision}},
    )
    encoder.tokenizer.set_weights(tokenizer.get_weights())
    family.fill(encoder.transformer, files.arrays())
    return encoder


def _tokenizer_file(files: ModelFiles, stated: dict[str, Any]) -> dict[str, Any]:
    """Adds the lower-casing that Sentence Transformers would do before it tokenises."""
    file = files.json("tokenizer.json")
    normalizer = file.get("normalizer") or {}
    if stated.get("do_lower_case") and not normalizer.get("lowercase"):
        steps = [step for step in (normalizer, {"type": "Lowercase"}) if step]
        file["normalizer"] = {"type": "Sequence", "normalizers": steps}
    return file


def _prefix(files: ModelFiles) -> str:
    """Returns what the model was trained to find before a text."""
    stated = files.json("config_sentence_transformers.json", optional=True)
    if stated.get("default_prompt_name"):
        return stated["prompts"][stated["default_prompt_name"]]
    return _E5_PREFIX if re.search(_E5, files.title) else ""
