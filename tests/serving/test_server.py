"""`capsmlc serve` as a process, and what stops it from starting."""

import http.client
import json
import re
import socket
import subprocess
import sys

import pytest

from keras_capsmlc import InputError, TextClassifier, serve
from keras_capsmlc.serving.client import ask_rest
from keras_capsmlc.serving.http_server import announced_url, listen
from tests.serving.running import call, chosen, eventually


@pytest.fixture
def taken_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]


def test_it_takes_its_flags_logs_no_text_and_finishes_a_request_on_sigterm(
    quick_model, monkeypatch
):
    monkeypatch.delenv("TF_CPP_MIN_LOG_LEVEL", raising=False)  # It asks for TensorFlow's messages.
    flags = [f"--model={quick_model}", "--port=0", "--name=Bücher", "--choose=3"]
    flags.append("--exclude=Fantasy")
    command = [sys.executable, "-X", "utf8", "-m", "keras_capsmlc", "serve", *flags]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    classifier = TextClassifier.load(quick_model)
    assert "Fantasy" in classifier.predict(["dragon"])[0]
    expected = classifier.set_operating_point(top_k=3, exclude=["Fantasy"]).predict(["dragon"])
    with subprocess.Popen(command, **pipes) as server:
        try:
            said = "".join(server.stderr.readline() for _ in range(3))
            assert said.startswith("Serving Bücher, version 1."), said
            url, port, path = re.search(r"(http://127\.0\.0\.1:(\d+))(/v1\S+)", said).groups()
            assert chosen(ask_rest(url, "Bücher", ["dragon"])) == expected
            assert call(f"{url}{path}?text=dragon", {"instances": "dragon"})[0] == 400

            body = b'{"instances": ["dragon"]}'
            begun = http.client.HTTPConnection("127.0.0.1", int(port), timeout=120)
            begun.request("POST", path, body[:5], {"Content-Length": str(len(body))})
            assert call(url + path, body)[0] == 200  # By now it has read what was sent before.
            server.terminate()

            def is_closed():
                with socket.socket() as probe:
                    return probe.connect_ex(("127.0.0.1", int(port))) != 0

            eventually(is_closed)
            begun.send(body[5:])
            assert chosen(json.load(begun.getresponse())["predictions"]) == expected
            assert server.communicate(timeout=120) == ("", "") and server.returncode == 0
        finally:
            server.kill()


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--model=nowhere", "no such folder"),
        ("--name=a/b", "name='a/b'"),
        ("--name=", "name=''"),
        ("--threshold=5", "a threshold from 0 to 1"),
        ("--allow_host=https://a.example", "allow_host='https://a.example'"),
        ("--allow_origin=a.example", "allow_origin='a.example'"),
        ("--port=70000", "65535"),
        ("--host=127.0.0.1", "already in use. Choose another --host or --port"),
    ],
)
def test_a_mistake_is_named_before_the_model_loads(flag, message, taken_port, capsmlc, monkeypatch):
    monkeypatch.setattr("keras_capsmlc.saving.storage.load_model", None)
    given = {"--model": "goemotions", "--port": taken_port} | dict([flag.split("=")])
    status, _, err = capsmlc("serve", *(f"{name}={value}" for name, value in given.items()))
    assert status == 1 and message in err and err.count("\n") == 1


@pytest.mark.parametrize("names", [[], ["--name=a"], ["--name=a", "--name=a"]])
def test_each_model_needs_a_name_of_its_own(names, taken_port, capsmlc):
    status, _, err = capsmlc("serve", *["--model=arxiv"] * 2, *names, f"--port={taken_port}")
    assert status == 1 and "Give --name once for each --model" in err


def test_without_its_libraries_it_names_the_extra(taken_port, monkeypatch):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    with pytest.raises(InputError, match=r"pip install 'keras-capsmlc\[serve\]'"):
        serve("goemotions", port=taken_port)


@pytest.mark.filterwarnings("error")
def test_only_an_address_that_others_can_reach_is_warned_of():
    class Everywhere:
        def getsockname(self):
            return "::", 8501, 0, 0

    with listen("localhost", 0) as listener:
        assert announced_url(listener).startswith("http://127.0.0.1:")
        assert listener.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
    with pytest.warns(UserWarning, match="no authentication"):
        assert announced_url(Everywhere()) == "http://[::]:8501"
