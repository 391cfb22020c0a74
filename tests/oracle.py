"""Chen et al.'s equations, one point at a time, in float64."""

import numpy as np
from numpy.linalg import norm

EDGE = 1 - 1e-5


def inside(p):
    return p * EDGE / max(norm(p), EDGE)


def add(u, v):  # 2
    top = (1 + 2 * u @ v + v @ v) * u + (1 - u @ u) * v
    return inside(top / (1 + 2 * u @ v + (u @ u) * (v @ v)))


def exp0(w):  # 1
    return inside(np.tanh(norm(w)) * w / norm(w)) if w.any() else w


def log0(p):
    return np.arctanh(norm(p)) * p / norm(p) if p.any() else p


def total(points):  # 3, with neighbours added first
    if len(points) == 1:
        return points[0]
    half = 1 << (len(points) - 1).bit_length() - 1
    return add(total(points[:half]), total(points[half:]))


def scale(k, p):  # 4
    return inside(np.tanh(k * np.arctanh(norm(p))) * p / norm(p)) if p.any() else p


def matvec(matrix, p):  # 5
    turned = matrix @ p
    return inside(np.tanh(norm(turned) / norm(p) * np.arctanh(norm(p))) * turned / norm(turned))


def distance(u, v):  # 14
    return np.arccosh(1 + 0.5 * (2 / (1 - u @ u)) * (2 / (1 - v @ v)) * (u - v) @ (u - v))


def kernel(x):  # 15
    gamma = distance(np.array([EDGE]), np.zeros(1))
    return max(gamma - x, 0)


def softmax(logits, axis):
    return np.exp(logits) / np.exp(logits).sum(axis, keepdims=True)


def route(votes, rounds, present=1):
    """Algorithm 1, for `votes[j][i]`."""
    logits = np.zeros(votes.shape[:2])
    for _ in range(rounds):
        couplings = softmax(logits, axis=0) * present  # 12
        outputs = [
            total([scale(c, vote) for c, vote in zip(row, label_votes, strict=True)])  # 11
            for row, label_votes in zip(couplings, votes, strict=True)
        ]
        logits = logits + agreement(outputs, votes)
    return np.array(outputs), couplings.T


def route_in_tangent_space(votes, logits, rounds):
    """The fast form, with every vote made."""
    for _ in range(rounds):
        couplings = softmax(logits, axis=1)
        outputs = [
            exp0(row @ np.array([log0(vote) for vote in label_votes]))
            for row, label_votes in zip(couplings, votes, strict=True)
        ]
        logits = logits + agreement(outputs, votes)
    return np.array(outputs), couplings.T


def agreement(outputs, votes):  # 13
    return np.array(
        [[kernel(distance(v, u)) for u in us] for v, us in zip(outputs, votes, strict=True)]
    )


def slope(function, x, direction):
    """The derivative of a scalar function along a direction, by central differences."""
    return (function(x + 1e-6 * direction) - function(x - 1e-6 * direction)) / 2e-6
