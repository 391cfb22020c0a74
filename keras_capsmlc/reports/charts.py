"""Line charts as inline SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from keras_capsmlc.reports.page import escape

_WIDTH, _HEIGHT = 480, 304
_RIGHT, _TOP, _BOTTOM = 452, 14, 250
_LETTER_WIDTH = 11  # At most, in the larger type that a phone gets.
_MOST_DOTS = 40


@dataclass(frozen=True)
class Axis:
    """A titled scale from its first tick to its last."""

    title: str
    ticks: Sequence[float]
    percent: bool = False

    @classmethod
    def around(
        cls, title: str, values: Sequence[float], percent: bool = False, whole: bool = False
    ) -> "Axis":
        """The axis with about five round ticks, whole numbers if asked, that covers `values`."""
        low, high = min(values), max(values)
        if math.isclose(low, high, rel_tol=1e-3, abs_tol=1e-9):
            reach = 1 if whole else abs(low) / 10 or 0.1
            low, high = max(low - reach, min(low, 0)), high + reach
            high = min(high, 1) if percent and low < 1 else high
        power = 10 ** math.floor(math.log10((high - low) / 6))
        step = next(power * m for m in (1, 2, 5, 10, 20) if power * m * 6 >= high - low)
        step = max(step, 1) if whole else step
        first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
        return cls(title, [i * step for i in range(first, last + 1)], percent)

    def place(self, value: float, start: float, end: float) -> float:
        """Where `value` falls between two pixel positions."""
        return start + (end - start) * (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])

    def format(self, value: float) -> str:
        """`value` as this axis writes it."""
        return f"{100 * value:.4g}%" if self.percent else f"{value:.4g}"


@dataclass(frozen=True)
class Line:
    """A named run of `(x, y)` points. `kind` is `model`, `baseline` or `guide`."""

    name: str
    points: Sequence[tuple[float, float]]
    kind: str = "model"


def line_chart(x: Axis, y: Axis, lines: Sequence[Line]) -> str:
    """A figure, with a legend when it has several lines."""
    parts, start = [], 34 + _LETTER_WIDTH * max(len(y.format(tick)) for tick in y.ticks)
    for tick in y.ticks:
        level = y.place(tick, _BOTTOM, _TOP)
        parts.append(f'<path class="grid" d="M{start} {level:.1f}H{_RIGHT}"/>')
        parts.append(_text(start - 8, level + 4, y.format(tick), "end"))
    parts += [_text(x.place(t, start, _RIGHT), _BOTTOM + 24, x.format(t)) for t in x.ticks]
    parts.append(_text((start + _RIGHT) / 2, _HEIGHT - 6, x.title))
    parts.append(f'<g transform="rotate(-90)">{_text(-(_TOP + _BOTTOM) / 2, 16, y.title)}</g>')
    # The first line matters most, so it is drawn last.
    parts += [_line(x, y, line, start) for line in reversed(lines)]
    keys = [(line.kind, line.name) for line in lines]
    return (
        f'<figure class="chart"><svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" '
        f'aria-label="{escape(y.title)} against {escape(x.title)}">{"".join(parts)}</svg>'
        f"{legend(keys) if len(keys) > 1 else ''}</figure>"
    )


def legend(keys: Sequence[tuple[str, str]]) -> str:
    """A caption that gives the name for each `(CSS class, name)`."""
    items = (f'<span><i class="{kind}"></i><bdi>{escape(name)}</bdi></span>' for kind, name in keys)
    return f"<figcaption>{''.join(items)}</figcaption>"


def _line(x: Axis, y: Axis, line: Line, start: float) -> str:
    placed = [(x.place(a, start, _RIGHT), y.place(b, _BOTTOM, _TOP)) for a, b in line.points]
    parts = [f'<polyline points="{" ".join(f"{a:.1f},{b:.1f}" for a, b in placed)}"/>']
    if line.kind != "guide" and len(placed) <= _MOST_DOTS:
        parts += [
            f'<circle cx="{left:.1f}" cy="{top:.1f}" r="3.5">'
            f"<title>{x.format(a)}: {y.format(b)}</title></circle>"
            for (left, top), (a, b) in zip(placed, line.points, strict=True)
        ]
    return f'<g class="line {line.kind}">{"".join(parts)}</g>'


def _text(left: float, top: float, text: str, anchor: str = "middle") -> str:
    return f'<text x="{left:.1f}" y="{top:.1f}" text-anchor="{anchor}">{escape(text)}</text>'
