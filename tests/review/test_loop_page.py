"""Follows docs/loop.md from its first block to its last."""

import re
import shlex
from pathlib import Path

import pandas as pd

PAGE = Path(__file__).parents[2] / "docs" / "loop.md"


def test_the_pages_loop_ends_in_a_better_model(capsmlc, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    walk = PAGE.read_text("utf-8").partition("## How well it works")[0]
    names, printed = {}, {}
    for language, block in re.findall(r"```(python|sh)\n(.*?)```", walk, re.DOTALL):
        if language == "python":
            exec(block, names)
            continue
        for program, command, *arguments in map(shlex.split, block.splitlines()):
            status, printed[command], messages = capsmlc(command, *arguments)
            assert (program, status) == ("capsmlc", 0), messages

    audited, suggested = pd.read_excel("audited.xlsx"), pd.read_excel("next.xlsx")
    own_tags = names["sample"].set_index("id")["labels"]
    assert dict(zip(audited["id"], audited["labels"], strict=True)) == own_tags[:300].to_dict()
    assert len({*suggested["id"]} & {*own_tags.index[300:]}) == 100
    assert "is better" in printed["compare"].splitlines()[0]
