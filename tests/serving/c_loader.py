"""Runs exported models as the server does: by TensorFlow's C++ loader, with XLA off.

It imports no TensorFlow Python and nothing of this package. Its arguments are the libraries' folder
and their version. It answers each line of standard input, a JSON job with `model`, `texts`, and the
tensors' names `input` and `outputs`.
"""

import ctypes as c
import json
import sys

FLOAT, STRING = 1, 7
STRING_SIZE = 24


class Output(c.Structure):
    _fields_ = [("operation", c.c_void_p), ("index", c.c_int)]


libraries, expected_version = sys.argv[1:]
c.CDLL(libraries + "/libtensorflow_framework.so.2", c.RTLD_GLOBAL)
library = c.CDLL(libraries + "/libtensorflow_cc.so.2", c.RTLD_GLOBAL)
library._ZN10tensorflow21DisableXlaCompilationEv()


def call(name, *arguments):
    function = getattr(library, "TF_" + name)
    function.restype = c.c_void_p
    return function(*(c.c_void_p(a) if isinstance(a, int) else a for a in arguments)) or 0


def checked(name, *arguments):
    status = call("NewStatus")
    result = call(name, *arguments, status)
    if call("GetCode", status) & 0xFF:
        sys.exit(c.string_at(call("Message", status)).decode())
    return result


def find(graph, name):
    operation, index = name.split(":")
    return Output(call("GraphOperationByName", graph, operation.encode()), int(index))


def values(tensor):
    data, count = call("TensorData", tensor), call("TensorElementCount", tensor)
    kind = call("TensorType", tensor) & 0xFF
    if kind != STRING:
        return list(((c.c_float if kind == FLOAT else c.c_bool) * count).from_address(data))
    starts = range(data, data + count * STRING_SIZE, STRING_SIZE)
    return [
        c.string_at(call("StringGetDataPointer", s), call("StringGetSize", s)).decode()
        for s in starts
    ]


def run(job):
    graph, tags = call("NewGraph"), (c.c_char_p * 1)(b"serve")
    options, model = call("NewSessionOptions"), job["model"].encode()
    session = checked("LoadSessionFromSavedModel", options, None, model, tags, 1, graph, None)

    count = len(job["texts"])
    texts = call("AllocateTensor", STRING, (c.c_int64 * 1)(count), 1, count * STRING_SIZE)
    for place, text in enumerate(job["texts"]):
        slot = call("TensorData", texts) + place * STRING_SIZE
        call("StringInit", slot)
        call("StringCopy", slot, text.encode(), len(text.encode()))

    wanted = (Output * len(job["outputs"]))(*(find(graph, n) for n in job["outputs"].values()))
    results = (c.c_void_p * len(wanted))()
    feed = ((Output * 1)(find(graph, job["input"])), (c.c_void_p * 1)(texts), 1)
    checked("SessionRun", session, None, *feed, wanted, results, len(wanted), None, 0, None)
    checked("DeleteSession", session)
    return dict(zip(job["outputs"], map(values, results), strict=True))


if (version := c.string_at(call("Version")).decode()) != expected_version:
    sys.exit(f"Expected TensorFlow {expected_version}. Received: {version}")
for line in sys.stdin:
    print(json.dumps(run(json.loads(line))), flush=True)
