"""Small made-up problems, and a browser to open pages in."""

import base64
import hashlib
import html
import json
import os
import re
import shutil
import subprocess
import tempfile
from types import SimpleNamespace

import numpy as np
import pytest

from keras_capsmlc.evaluation import Ranking, Truth

CHROMIUM_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture
def problem():
    """Makes calibrated scores and labels drawn from them, both dense and in the package's form."""

    def make(texts=300, labels=12, seed=0):
        rng = np.random.default_rng(seed)
        logits = rng.normal(size=(texts, labels)) * 2 + np.linspace(0, -4, labels)
        scores = (1 / (1 + np.exp(-logits))).astype(np.float32)
        true = rng.random(scores.shape) < scores
        true[~true.any(axis=1), 0] = True
        classes = [f"label {i}" for i in range(labels)]
        lists = [[classes[i] for i in np.flatnonzero(row)] for row in true]
        counts = 1000 // np.arange(1, labels + 1)
        chosen = (scores >= 0.5) | (scores == scores.max(axis=1, keepdims=True))
        return SimpleNamespace(
            scores=scores,
            true=true,
            chosen=chosen,
            classes=classes,
            lists=lists,
            counts=counts,
            ranking=Ranking.from_dense(scores),
            truth=Truth.of(lists, classes, counts),
        )

    return make


@pytest.fixture
def hostile():
    """Strings that would become markup, or change the title, if a page did not escape them."""
    return [
        "<script>document.title='ran'</script>",
        "\"'><img src=x onerror=\"document.title='ran'\">",
        "</title></text></svg></table><u>loose</u>",
        "&lt;u&gt; & <!--",
    ]


@pytest.fixture
def in_browser(tmp_path):
    """Opens a page in Chromium, and returns what the given JavaScript function body returns."""
    chromium = shutil.which("chromium")
    if chromium is None:
        pytest.skip("chromium is not installed")

    def run(path, body, policy=True):
        probe = f"""addEventListener("load", () => {{
            const all = (query) => [...document.querySelectorAll(query)];
            let result;
            try {{ result = (() => {{ {body} }})(); }} catch (error) {{ result = `${{error}}`; }}
            document.body.textContent = JSON.stringify(result);
        }});"""
        source = path.read_text(encoding="utf-8")
        if policy:
            digest = base64.b64encode(hashlib.sha256(probe.encode()).digest()).decode()
            source = source.replace("script-src ", f"script-src 'sha256-{digest}' ", 1)
        else:
            source = re.sub('<meta http-equiv="Content-Security-Policy".*?>', "", source, count=1)
        probed = tmp_path / "probed.html"
        probed.write_text(source.replace("</head>", f"<script>{probe}</script></head>", 1), "utf-8")
        flags = [*CHROMIUM_FLAGS, f"--user-data-dir={tempfile.mkdtemp(dir=tmp_path)}"]
        if os.geteuid() == 0:
            flags.append("--no-sandbox")
        done = subprocess.run(
            [chromium, *flags, "--dump-dom", probed.as_uri()],
            capture_output=True,
            encoding="utf-8",
            timeout=180,
            check=True,
        )
        return json.loads(html.unescape(re.search("<body>(.*)</body>", done.stdout, re.S)[1]))

    return run
