"""Runs `serve` in a thread of this process, on a free port of the loopback address."""

import concurrent.futures
import contextlib
import itertools
import json
import time
import urllib.error
import urllib.request
from unittest import mock

from keras_capsmlc import serve
from keras_capsmlc.serving.http_server import HttpServer


@contextlib.contextmanager
def running(model, **settings):
    """Yields the server's URL."""
    started, run = concurrent.futures.Future(), HttpServer.run

    def announce_and_run(server, sockets):
        started.set_result((server, sockets[0].getsockname()[1]))
        run(server, sockets)

    with concurrent.futures.ThreadPoolExecutor(1) as thread:
        with mock.patch.object(HttpServer, "run", announce_and_run):
            ended = thread.submit(serve, model, port=0, **settings)
            concurrent.futures.wait([started, ended], return_when="FIRST_COMPLETED")
        if ended.done():
            ended.result()
        server, port = started.result(0)
        try:
            yield f"http://127.0.0.1:{port}"
        finally:
            server.should_exit = True
        ended.result()


def call(url, body=None, method=None, **headers):
    """Returns the status and the JSON. A body that is not bytes is sent as JSON."""
    data = json.dumps(body).encode() if isinstance(body, dict) else body
    status, received, content = send(url, data, method, **headers)
    assert received["Content-Type"] == "application/json"
    return status, json.loads(content)


def send(url, body=None, method=None, **headers):
    """Returns the status, the headers and the bytes. A `_` in a header's name stands for `-`."""
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    try:
        request = urllib.request.Request(url, body, named, method=method)
        response = urllib.request.urlopen(request, None, 120)
    except urllib.error.HTTPError as error:
        response = error
    with response:
        return response.status, response.headers, response.read()


def chosen(rows):
    return [list(itertools.compress(row["labels"], row["selected"])) for row in rows]


def eventually(condition):
    """Waits for something that another thread or process will bring about."""
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.02)
