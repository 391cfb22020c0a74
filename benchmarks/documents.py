"""Whole documents: their file's kind, their length, and the export.

    pip install reportlab
    python benchmarks/documents.py --data=FOLDER --texts=150

It saves some training texts as JSON Lines, and as Word files and PDFs that a sheet lists,
and scores a model of each on the test split. The first model then tags ever longer texts, and its
export answers for the longest.
"""

import csv
import json
import re
import tempfile
import textwrap
import time
import warnings
from pathlib import Path

import docx
import matplotlib
import numpy as np
import tensorflow as tf
from absl import app, flags
from reportlab.pdfbase import pdfmetrics, ttfonts
from reportlab.pdfgen.canvas import Canvas

from keras_capsmlc import TextClassifier
from keras_capsmlc.data import Corpus

DATA = flags.DEFINE_string("data", None, "A corpus folder of long texts.", required=True)
TEXTS = flags.DEFINE_integer("texts", 150, "The training texts that are used.")
LINES_A_PAGE = 60


def write_word(text: str, path: Path) -> None:
    document = docx.Document()
    last = document.add_paragraph()
    for line in text.splitlines():
        last.insert_paragraph_before(re.sub(r"[\x00-\x1f]", " ", line))
    document.save(str(path))


def write_pdf(text: str, path: Path) -> None:
    lines = [part for line in text.splitlines() for part in textwrap.wrap(line, 100)]
    canvas = Canvas(str(path))
    for first in range(0, len(lines), LINES_A_PAGE):
        page = canvas.beginText(40, 800)
        page.setFont("Sans", 9, 12)
        page.textLines(lines[first : first + LINES_A_PAGE])
        canvas.drawText(page)
        canvas.showPage()
    canvas.save()


def saved_as(kind: str, records: list, folder: Path) -> Path:
    if kind == "jsonl":
        rows = (json.dumps({"text": x.text, "labels": list(x.labels)}) for x in records)
        (folder / "texts.jsonl").write_text("\n".join(rows))
        return folder / "texts.jsonl"
    with (folder / f"{kind}.csv").open("w", newline="") as file:
        sheet = csv.writer(file)
        sheet.writerow(["text", "labels"])
        for number, record in enumerate(records):
            (write_pdf if kind == "pdf" else write_word)(record.text, folder / f"{number}.{kind}")
            sheet.writerow([f"{number}.{kind}", ";".join(record.labels)])
    return folder / f"{kind}.csv"


def show_growth(model: TextClassifier, texts: list[str]) -> None:
    words, seconds = " ".join(texts).split(), []
    for length in (4_000, 40_000, 400_000):
        some = [" ".join(words[n * length :][:length]) for n in range(max(120_000 // length, 2))]
        since = time.process_time()
        for text in some:
            model.rank([text])
        seconds.append((time.process_time() - since) / len(some))
        print(f"{length:,} words: {seconds[-1]:.3f} CPU s", flush=True)


def show_export(model: TextClassifier, text: str, folder: Path) -> None:
    served = tf.saved_model.load(str(model.export(folder)))
    answer, own = served.signatures["serving_default"](text=tf.constant([text])), model.rank([text])
    count = int(own.selected.sum())
    labels = [x.decode() for x in answer["labels"].numpy()[0] if x]
    gap = np.abs(answer["scores"].numpy()[0, :count] - own.scores[0, :count]).max()
    is_same = labels[:count] == model.predict([text])[0]
    print(f"The export on {len(text.split()):,} words: same labels {is_same}, scores off {gap:.0e}")


def main(_: list[str]) -> None:
    warnings.simplefilter("ignore")
    font = Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf")
    pdfmetrics.registerFont(ttfonts.TTFont("Sans", font))
    corpus = Corpus(DATA.value)
    train, test = list(corpus.records("train")), list(corpus.records("test"))
    with tempfile.TemporaryDirectory() as name:
        for kind in ("jsonl", "docx", "pdf"):
            data = saved_as(kind, train[:: len(train) // TEXTS.value][: TEXTS.value], Path(name))
            model = TextClassifier(labels=corpus.labels(), verbose=False).fit_corpus(data)
            found = model.evaluate([x.text for x in test], [x.labels for x in test])
            print(kind, *(f"{x} {100 * (found[x] or 0):.1f}" for x in ("nDCG@5", "micro-F1")))
            if kind == "jsonl":
                show_growth(model, [x.text for x in test])
                longest = max((x.text for x in train + test), key=len)
                show_export(model, longest, Path(name, "export"))


if __name__ == "__main__":
    app.run(main)
