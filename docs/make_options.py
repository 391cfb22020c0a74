"""Writes `options.md` from the options' declarations: `python docs/make_options.py`."""

import inspect
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from keras_capsmlc.models.hypercaps import HyperCaps
from keras_capsmlc.models.linear.label_tree import LabelTree
from keras_capsmlc.models.recipe import Recipe
from keras_capsmlc.sources import kinds
from keras_capsmlc.sources.network import WordCapsules
from keras_capsmlc.training.fine_tuning import TuningOptions
from keras_capsmlc.training.settings import TrainerOptions

OPENING = """# Options

Give these as `--options=name=value,name=value`, or as `options={...}` in Python. The plan changes
some defaults to suit the corpus, and `train --full_plan` says which.

Each [source](design.md#the-sources)'s name is an option too.
Another architecture takes those of the whole model, those of `linear`'s features or of
`word_capsules`' training, and its class's arguments in the [API reference](api.md).

This page is made from the code by `python docs/make_options.py`.
"""


def reference() -> str:
    """Returns the page."""
    groups: dict[str, list[tuple[Any, Any]]] = {
        "The whole model": [(TrainerOptions, None)],
        "With `fine_tune=true`": [(TuningOptions, None)],
    }
    for kind in kinds.BLENDED:
        if (source := kinds.find_source(kind)).option_types(Recipe()):
            groups[f"`{kind}`"] = [(source.Options, None)]
    groups["`linear`"].append((LabelTree.fit, LabelTree.option_types()))
    groups["`word_capsules`"].append(
        (HyperCaps, WordCapsules.option_types(Recipe()).keys() - {"max_length"})
    )
    lines = [OPENING]
    for title, owners in groups.items():
        recipe = HyperCaps.recipe().options if title == "`word_capsules`" else {}
        rows = [row for owner, names in owners for row in _rows(owner, names, recipe)]
        lines += [f"## {title}", "", "| Option | Default | Meaning |", "|---|---|---|", *rows, ""]
    return "\n".join(lines)


def _rows(owner: Any, names: Any, recipe: Any) -> Iterator[str]:
    classes = owner.__mro__[::-1] if inspect.isclass(owner) else [owner]
    text = "\n".join(inspect.cleandoc(each.__doc__ or "") for each in classes if each is not object)
    entries = re.findall(r"^ {0,4}(\w+): (.+(?:\n {5,}\S.*)*)", text, re.MULTILINE)
    meanings = {name: " ".join(meaning.split()) for name, meaning in entries}
    for name, parameter in inspect.signature(owner).parameters.items():
        if names is None or name in names:
            default = recipe.get(name, parameter.default)
            yield f"| `{name}` | {json.dumps(default)} | {meanings[name]} |"


if __name__ == "__main__":
    Path(__file__).with_name("options.md").write_text(reference(), "utf-8")
