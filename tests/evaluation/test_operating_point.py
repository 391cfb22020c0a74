import pytest

from keras_capsmlc.errors import InputError
from keras_capsmlc.evaluation import OperatingPoint

SCORES = [[0.9, 0.7, 0.1], [0.3, 0.0, 0.0]]
CURVE = [[0.9, 0.9567, 0.1], [0.8, 0.85, 0.3], [0.7, 0.9, 0.5], [0.2, 0.5, 0.9]]


@pytest.mark.parametrize(
    ("point", "expected"),
    [
        (OperatingPoint(0.7), [[1, 1, 0], [1, 0, 0]]),
        (OperatingPoint(0.95), [[1, 0, 0], [1, 0, 0]]),
        (OperatingPoint(0.7, allow_empty=True), [[1, 1, 0], [0, 0, 0]]),
        (OperatingPoint(0.95, top_k=2), [[1, 1, 0], [1, 0, 0]]),
        (OperatingPoint(0.95, top_k=9), [[1, 1, 1], [1, 0, 0]]),
    ],
)
def test_select(point, expected):
    assert point.select(SCORES).tolist() == expected


@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        ({}, OperatingPoint(0.4, top_k=3)),
        ({"top_k": 1}, OperatingPoint(0.4, top_k=1)),
        ({"threshold": 0}, OperatingPoint(0.0)),
        ({"allow_empty": True}, OperatingPoint(0.4, allow_empty=True)),
        ({"allow_empty": False}, OperatingPoint(0.4, top_k=3)),
        ({"threshold": 1, "allow_empty": True}, OperatingPoint(1.0, allow_empty=True)),
        ({"precision": 0.9}, OperatingPoint(0.7, True, only_familiar=True)),
        ({"precision": 0.956}, OperatingPoint(0.9, True, only_familiar=True)),
    ],
)
def test_changed(asked, expected):
    assert OperatingPoint(0.4, top_k=3).changed(**asked, curve=CURVE) == expected


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"threshold": 1.5}, "from 0 to 1.*threshold=1.5"),
        ({"threshold": float("nan")}, "from 0 to 1"),
        ({"threshold": "0.5"}, "from 0 to 1"),
        ({"top_k": 0}, "at least 1"),
        ({"top_k": 2.5}, "whole number"),
        ({"precision": 90}, "0.9 for 90%"),
        ({"precision": 0}, "above 0"),
        ({"precision": 0.99}, "support is 0.956"),
        ({"precision": 0.9, "curve": []}, "Set a threshold"),
        ({"threshold": 0, "top_k": 1}, "only one of.*threshold=0, top_k=1"),
        ({"threshold": 0.5, "precision": 0.9}, "only one of"),
        ({"top_k": 1, "allow_empty": True}, "cannot allow empty"),
        ({"precision": 0.9, "allow_empty": False}, "needs empty answers"),
    ],
)
def test_mistakes_are_named(asked, message):
    with pytest.raises(InputError, match=message):
        OperatingPoint(0.5).changed(**{"curve": CURVE, **asked})
