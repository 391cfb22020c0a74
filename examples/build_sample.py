"""Builds the bundled sample: Debian package descriptions with their debtags.

It reads apt's package index, so it runs on Debian or in a Debian container:

    python examples/build_sample.py --out=keras_capsmlc/data/sample
    python examples/build_sample.py --out=debtags --full

The index goes into a temporary folder, and the machine's own apt state is left alone. The same
index always gives the same files.
"""

import gzip
import hashlib
import json
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from absl import app, flags

OUT = flags.DEFINE_string("out", None, "The folder to write.", required=True)
FULL = flags.DEFINE_bool("full", False, "Write every tagged package, not a sample.")
TRAIN_TEXTS = flags.DEFINE_integer("train_texts", 4000, "Training texts in the sample.", 1)
MIN_TEXTS = flags.DEFINE_integer("min_texts", 20, "Training texts that a sampled tag needs.", 1)
MIRROR = flags.DEFINE_string("mirror", "http://deb.debian.org/debian", "The Debian mirror.")
SUITE = flags.DEFINE_string("suite", "bookworm", "The Debian release.")
LISTS = flags.DEFINE_string(
    "lists", None, "A folder of Packages and Translation-en files to use instead of the mirror."
)

KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
SHARES = {"train": 8, "validation": 1, "test": 1}

Package = dict[str, Any]


def download_lists(folder: Path) -> None:
    """Fetches the index, with the long descriptions that containers usually leave out."""
    (folder / "partial").mkdir()
    sources = folder / "sources.list"
    sources.write_text(f"deb [arch=amd64 signed-by={KEYRING}] {MIRROR.value} {SUITE.value} main\n")
    settings = {
        "Dir::State::Lists": folder,
        "Dir::Cache": folder / "cache",
        "Dir::Etc::SourceList": sources,
        "Dir::Etc::SourceParts": "-",
        "Acquire::Languages": "en",
        "APT::Get::List-Cleanup": "false",
    }
    options = [f"-o{name}={value}" for name, value in settings.items()]
    subprocess.run(["apt-get", "-qq", *options, "update"], check=True)


def stanzas(folder: Path, name: str) -> Iterator[dict[str, str]]:
    """Yields the fields of each paragraph in the index files called `name`."""
    paths = sorted([*folder.glob(f"*{name}"), *folder.glob(f"*{name}.*z*")])
    if not paths:
        raise app.UsageError(f"{folder} holds no {name} file.")
    for path in paths:
        if path.name.endswith(name):
            content = path.read_bytes()
        else:
            content = subprocess.check_output(["/usr/lib/apt/apt-helper", "cat-file", path])
        for paragraph in content.decode().split("\n\n"):
            lines = paragraph.replace("\n .\n", "\n").replace("\n ", " ").split("\n")
            yield {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}


def tagged_packages(folder: Path) -> list[Package]:
    """Returns the packages that have tags and a description of their own, by name."""
    descriptions = {
        stanza["Description-md5"]: " ".join(stanza["Description-en"].split())
        for stanza in stanzas(folder, "Translation-en")
        if "Description-en" in stanza
    }
    tagged = {
        stanza["Package"]: stanza for stanza in stanzas(folder, "Packages") if "Tag" in stanza
    }
    by_text: dict[str, Package] = {}
    for name, stanza in sorted(tagged.items()):
        # `TODO` and the `special` facet record the state of the tagging, not the package.
        tags = {tag.strip() for tag in stanza["Tag"].split(",") if "::" in tag}
        tags = {tag for tag in tags if not tag.endswith("TODO") and not tag.startswith("special::")}
        text = descriptions.get(stanza.get("Description-md5", ""))
        if tags and text:
            source = stanza.get("Source", name).split()[0]
            by_text.setdefault(
                text.casefold(), {"id": name, "text": text, "tags": tags, "source": source}
            )
    return list(by_text.values())


def draw(name: str) -> int:
    """Returns a number that looks random, and depends on nothing but `name`."""
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:8])


def divide(packages: list[Package]) -> dict[str, list[Package]]:
    """Splits by source package, because the binaries of one source share most of their text."""
    slots = [split for split, share in SHARES.items() for _ in range(share)]
    splits: dict[str, list[Package]] = {split: [] for split in SHARES}
    for package in sorted(packages, key=lambda package: draw("package " + package["id"])):
        splits[slots[draw(package["source"]) % len(slots)]].append(package)
    return splits


def sample(splits: dict[str, list[Package]]) -> dict[str, list[Package]]:
    """Keeps the first packages of each split, and the tags that are common enough to learn."""
    sizes = {split: TRAIN_TEXTS.value * SHARES[split] // SHARES["train"] for split in splits}
    counts = Counter(tag for row in splits["train"][: sizes["train"]] for tag in row["tags"])
    common = {tag for tag, count in counts.items() if count >= MIN_TEXTS.value}
    return {
        split: [row | {"tags": tags} for row in rows if (tags := row["tags"] & common)][
            : sizes[split]
        ]
        for split, rows in splits.items()
    }


def facet(tag: str) -> str:
    """Returns `role` for `role::program`."""
    return tag.partition("::")[0]


def write(splits: dict[str, list[Package]], out: Path) -> None:
    """Writes the splits and the facet-to-tag hierarchy."""
    out.mkdir(parents=True, exist_ok=True)
    for split, packages in splits.items():
        lines = []
        for package in sorted(packages, key=lambda package: package["id"]):
            labels = sorted(package["tags"] | set(map(facet, package["tags"])))
            record = {"id": package["id"], "text": package["text"], "labels": labels}
            lines.append(json.dumps(record, ensure_ascii=False) + "\n")
        (out / f"{split}.jsonl.gz").write_bytes(gzip.compress("".join(lines).encode(), mtime=0))
        print(f"{split}: {len(lines):,} texts")
    tags = sorted({tag for rows in splits.values() for row in rows for tag in row["tags"]})
    edges = "".join(f"{facet(tag)}\t{tag}\n" for tag in tags)
    (out / "hierarchy.tsv").write_text(edges, encoding="utf-8")


def main(argv: list[str]) -> None:
    if len(argv) > 1:
        raise app.UsageError(f"Unexpected arguments: {argv[1:]}")
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(LISTS.value or temporary)
        if not LISTS.value:
            download_lists(folder)
        splits = divide(tagged_packages(folder))
    write(splits if FULL.value else sample(splits), Path(OUT.value))


if __name__ == "__main__":
    app.run(main)
