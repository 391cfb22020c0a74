"""Reads a `tokenizer.json`. Each of its settings is honoured, or refused by name."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from keras_capsmlc.encoders.model_files import refusal, require_setting
from keras_capsmlc.encoders.tokenizing.normalizer_tables import normalizer_tables
from keras_capsmlc.encoders.tokenizing.tokenizer import SPACE_MARK, Tokenizer

Json = Mapping[str, Any]

# What is taken when a file leaves a part out altogether.
_USUAL = {
    "word_piece": ({"type": "BertPreTokenizer"}, "[CLS]", "[SEP]"),
    "unigram": ({"type": "Metaspace"}, "<s>", "</s>"),
}


def read_tokenizer(file: Json, max_length: int, prefix: str = "") -> tuple[Json, Tokenizer]:
    """Returns the config and the tokeniser of a file. `max_length` replaces its truncation."""
    model, ids, scores = _model(file["model"])
    pre_tokenizer, first, last = _USUAL[model["kind"]]
    by_character, steps = _normalizer(file.get("normalizer"))
    tables = normalizer_tables(by_character)
    added = [_added_token(token, tables) for token in file.get("added_tokens", ())]
    if steps and any(token["normalized"] for token in added):
        raise refusal("added_tokens.normalized", True, "false beside Strip or Replace")
    if "post_processor" in file:
        opening, closing = _frame(file["post_processor"] or {})
    else:
        opening, closing = [ids[first]], [ids[last]]
    if max_length <= len(opening + closing):
        raise refusal("max_length", max_length, f"more than {len(opening + closing)}")
    config: dict[str, Any] = {
        "max_length": max_length,
        "prefix": prefix,
        "added": added,
        "normalizer": {
            "ranges": len(tables["range_starts"]),
            "replacements": len(tables["replacement_starts"]) - 1,
            "letters": len(tables["letters"]),
            "clusters": len(tables.get("cluster_keys", ())),
        },
        "steps": steps + _pre_tokenizer(file.get("pre_tokenizer", pre_tokenizer)),
        "model": model,
        "opening": opening,
        "closing": closing,
    }
    tokenizer = Tokenizer(**config)
    tokenizer.model.fill(ids)
    if scores:
        tokenizer.model.fill_scores(scores)
    for name, table in tables.items():
        getattr(tokenizer.normalizer, name).assign(table)
    return config, tokenizer


def _model(model: Json) -> tuple[dict[str, Any], dict[str, int], list[float]]:
    vocabulary = model["vocab"]
    # Older files, Google's among them, do not say which model theirs is.
    evident = "BPE" if "merges" in model else "Unigram" if "unk_id" in model else "WordPiece"
    kind = require_setting("model.type", model.get("type", evident), ("WordPiece", "Unigram"))
    if kind == "WordPiece":
        ids, scores = {piece: number + 1 for piece, number in vocabulary.items()}, []
        config = {
            "unknown": ids[model.get("unk_token", "[UNK]")],
            "continuation": model.get("continuing_subword_prefix", "##"),
            "longest_word": model.get("max_input_chars_per_word", 100),
        }
    else:
        require_setting("model.byte_fallback", model.get("byte_fallback", False), (False,))
        if model.get("unk_id") is None:
            raise refusal("model.unk_id", None, "a piece's number")
        ids = {piece: number + 1 for number, (piece, _) in enumerate(vocabulary)}
        scores = [score for _, score in vocabulary]
        config = {"unknown": model["unk_id"] + 1, "last_id": len(scores)}
    config |= {"size": len(ids), "longest": max(map(len, ids))}
    return {"kind": "unigram" if scores else "word_piece", "config": config}, ids, scores


def _in_sequence(part: Json | None, key: str) -> list[Json]:
    if part is not None and part.get("type") == "Sequence":
        return [step for each in part[key] for step in _in_sequence(each, key)]
    return [] if part is None else [part]


def _normalizer(normalizer: Json | None) -> tuple[list[Json], list[str]]:
    """Returns the steps that work character by character, and our names for the last ones."""
    steps = [{"type": "BertNormalizer", **step} for step in _in_sequence(normalizer, "normalizers")]
    last: list[str] = []
    while steps and steps[-1]["type"] in ("Strip", "Replace"):
        step = steps.pop()
        if step["type"] == "Strip":
            last[:0] = [side for side in ("strip_left", "strip_right") if step[side]]
        else:
            require_setting("normalizer.pattern", step["pattern"], ({"Regex": " {2,}"},))
            content = require_setting("normalizer.content", step["content"], (" ", SPACE_MARK))
            last.insert(0, "collapse_spaces" if content == " " else "collapse_to_mark")
    return list(steps), last


def _pre_tokenizer(pre_tokenizer: Json | None) -> list[str]:
    known = {
        "BertPreTokenizer": ["split_spaces", "split_punctuation"],
        "WhitespaceSplit": ["split_spaces"],
        "Metaspace": ["mark_spaces"],
    }
    usual: dict[str, Any] = {"replacement": SPACE_MARK, "prepend_scheme": "always"}
    usual |= {"add_prefix_space": True, "split": True}
    steps = []
    for step in _in_sequence(pre_tokenizer, "pretokenizers") or [{"type": None}]:
        steps += known[require_setting("pre_tokenizer.type", step["type"], known)]
        for name, value in usual.items():
            require_setting(f"pre_tokenizer.{name}", step.get(name, value), (value,))
    return steps


def _frame(processor: Json) -> tuple[list[int], list[int]]:
    """Returns the ids that go before and after a text's."""
    kinds = ("TemplateProcessing", "BertProcessing", "RobertaProcessing")
    if require_setting("post_processor.type", processor.get("type"), kinds) != kinds[0]:
        return [processor["cls"][1] + 1], [processor["sep"][1] + 1]
    sides: list[list[int]] = [[]]
    for part in processor["single"]:
        ((kind, item),) = part.items()
        require_setting("post_processor.type_id", item["type_id"], (0,))
        if kind == "Sequence":
            sides.append([])
        else:
            sides[-1] += [number + 1 for number in processor["special_tokens"][item["id"]]["ids"]]
    if len(sides) != 2 or not any(sides):
        raise refusal("post_processor.single", processor["single"], "one text and a special token")
    return sides[0], sides[1]


def _added_token(token: Json, tables: Mapping[str, np.ndarray]) -> dict[str, Any]:
    require_setting("added_tokens.single_word", token.get("single_word", False), (False,))
    flags = {name: token.get(name, False) for name in ("normalized", "lstrip", "rstrip")}
    content = token["content"]
    if flags["normalized"]:
        content = "".join(_normalized(character, tables) for character in content)
    if not content or content != content.strip() or min(content) < " ":
        expected = "text with no control character, and no space at either end"
        raise refusal("added_tokens.content", token["content"], expected)
    return {"content": content, "id": token["id"] + 1, **flags}


def _normalized(character: str, tables: Mapping[str, np.ndarray]) -> str:
    row = np.searchsorted(tables["range_starts"], ord(character), side="right") - 1
    start, end = tables["replacement_starts"][tables["range_replacements"][row] :][:2]
    return "".join(chr(n) if n >= 0 else character for n in tables["letters"][start:end])
