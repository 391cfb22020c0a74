"""The hub's real client, against a stand-in for the hub on the loopback address."""

import hashlib
import http.server
import threading
import time

import pytest
from huggingface_hub import constants, file_download

from keras_capsmlc import InputError
from keras_capsmlc.encoders.pretrained import load_encoder
from tests.encoders.tiny import tiny_encoder

PROMPTS, WEIGHTS = "config_sentence_transformers.json", "model.safetensors"


class Hub(http.server.BaseHTTPRequestHandler):
    """Serves `server.folder`, but for the files that `server.faults` makes "down" or "cut"."""

    def do_HEAD(self):
        path = self.server.folder / self.path.rpartition("/")[2]
        fault = self.server.faults.get(path.name)
        content = path.read_bytes() if path.is_file() else b""
        self.send_response(503 if fault == "down" else 200 if content else 404)
        if fault not in ("down", "bare"):
            self.send_header("X-Repo-Commit", "c" * 40)
            self.send_header("ETag", hashlib.sha1(content).hexdigest())
            self.send_header("Content-Length", len(content))
            if not content:
                self.send_header("X-Error-Code", "EntryNotFound")
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content[:10] if fault == "cut" else content)

    do_GET = do_HEAD

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with http.server.HTTPServer(("127.0.0.1", 0), Hub) as server:
        server.folder, server.faults = tiny_encoder(tmp_path / "model"), {}
        (server.folder / PROMPTS).write_text('{"default_prompt_name": "x", "prompts": {"x": "a "}}')
        url = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, url)
        for module in (constants, file_download):  # Older versions keep a copy in the second.
            monkeypatch.setattr(module, "HUGGINGFACE_CO_URL_TEMPLATE", template, raising=False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(time, "sleep", lambda _: None)  # The client waits between its tries.
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(("file", "fault"), [(PROMPTS, "down"), (PROMPTS, "cut"), (WEIGHTS, "cut")])
def test_a_file_that_does_not_arrive_is_named_and_a_later_try_gets_it(hub, file, fault):
    hub.faults[file] = fault
    with pytest.raises(InputError, match=f"^some/model: .*{file} could not be fetched"):
        load_encoder("some/model", 20)
    hub.faults.clear()
    assert load_encoder("some/model", 20).tokenizer.prefix == "a "


def test_a_mirror_that_only_says_404_lacks_the_file(hub):
    (hub.folder / PROMPTS).unlink()
    hub.faults[PROMPTS] = "bare"
    assert not load_encoder("some/model", 20).tokenizer.prefix


def test_a_model_that_was_fetched_opens_while_the_hub_is_down(hub):
    absent = "sentence_bert_config.json"
    assert not (hub.folder / absent).exists()
    load_encoder("some/model", 20)
    hub.faults = dict.fromkeys([absent, *(path.name for path in hub.folder.iterdir())], "down")
    assert load_encoder("some/model", 20).tokenizer.prefix == "a "
