import subprocess
import sys
from pathlib import Path

from keras_capsmlc.data import Corpus

SCRIPT = Path(__file__).parents[2] / "examples" / "build_sample.py"


def test_builds_the_same_corpus_twice_and_keeps_sources_together(write, tmp_path):
    package = (
        "Package: p{0}\nSource: s{1} (1.0)\nDescription-md5: {0}\nTag: role::program,\n a::TODO"
    )
    translation = "Description-md5: {0}\nDescription-en: tool {0}\n Does\n .\n things."
    write("lists/x_Packages", "\n\n".join(package.format(n, n // 2) for n in range(100)))
    write("lists/x_Translation-en", "\n\n".join(translation.format(n) for n in range(100)))
    for name, flag in [("full", "--full"), ("a", "--train_texts=24"), ("b", "--train_texts=24")]:
        flags = [f"--lists={tmp_path / 'lists'}", f"--out={tmp_path / name}", flag]
        subprocess.run([sys.executable, SCRIPT, *flags], check=True)

    for path in (tmp_path / "a").iterdir():
        assert path.read_bytes() == (tmp_path / "b" / path.name).read_bytes()
    assert len(list(Corpus(tmp_path / "a").records("train"))) == 24
    corpus = Corpus(tmp_path / "full")
    found = {row.id: (split, row) for split in corpus.splits for row in corpus.records(split)}
    assert all(found[f"p{n}"][0] == found[f"p{n + 1}"][0] for n in range(0, 100, 2))
    assert found["p0"][1].text == "tool 0 Does things."
    assert found["p0"][1].labels == ("role", "role::program")
