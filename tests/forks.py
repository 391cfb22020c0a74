"""Processes that can be killed, and that do not each wait for TensorFlow's import."""

import contextlib
import multiprocessing
import os
import signal
import sys

# They are copies of one process, which has imported TensorFlow and never run it.
FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["keras_capsmlc.classifier"])
MOST_SECONDS = 600


@contextlib.contextmanager
def forked(function, *arguments):
    """Yields a process that exits with `function(*arguments)`, and its standard error."""
    reader, writer = FORKS.Pipe(duplex=False)
    process = FORKS.Process(target=_run, args=(writer, function, arguments))
    with writer:
        process.start()
    try:
        with reader, open(reader.fileno(), encoding="utf-8", closefd=False) as stderr:
            yield process, stderr
        process.join()
    finally:
        process.kill()


def _run(stderr, function, arguments):
    os.dup2(stderr.fileno(), 2)
    signal.alarm(MOST_SECONDS)
    # Tests that run as a background job ignore Ctrl-C, and their children would too.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.exit(function(*arguments))
