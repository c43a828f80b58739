"""Draws docs/timeline.svg and docs/coast.svg. Every value in them is what Couplet gives.

target/venv/bin/python scripts/pictures.py        after `make test`
"""

import os
from html import escape
from pathlib import Path
from typing import Any

import numpy as np

import couplet

DOCS = Path(__file__).parents[1] / "docs"
BLUE, SAND, GREY, ORANGE = "#cfe3f6", "#e6d7b8", "#eeeeee", "#f9c98f"


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    size = f'width="{width:g}" height="{height:g}"'
    return f'<rect x="{x:g}" y="{y:g}" {size} fill="{colour}" stroke="#555"/>'


def text(x: float, y: float, words: str, anchor: str = "middle") -> str:
    return f'<text x="{x:g}" y="{y:g}" text-anchor="{anchor}">{escape(words)}</text>'


def line(x: float, y: float, to_x: float, to_y: float) -> str:
    return f'<path d="M{x:g} {y:g}L{to_x:g} {to_y:g}" stroke="#555"/>'


def save(name: str, width: int, height: int, shapes: list[str]) -> None:
    start = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}"'
    head = [f'{start} font-family="sans-serif" font-size="14">', box(0, 0, width, height, "white")]
    (DOCS / name).write_text("\n".join([*head, *shapes, "</svg>\n"]))


def timeline() -> None:
    """A producer sends 1, 2, 3, … every hour, and three consumers get every three hours."""
    consumers: dict[str, Any] = {
        "every = 3h": {},
        "every = 3h, lag = 1h": {"lag": "1h"},
        'every = 3h, time = "mean", lag = "step"': {"time": "mean", "lag": "step"},
    }
    hours, left, hour = 10, 330, 58
    shapes = [
        text(left - 35, 30, "t, in hours", "end"),
        text(left - 35, 65, "sent, every = 1h", "end"),
    ]
    with couplet.Component("a", run=f"pictures-{os.getpid()}", components=["a"]) as task:
        sent = task.produce("x", "scalar", every="1h")
        inputs = [task.consume("x", "scalar", every="3h", **it) for it in consumers.values()]
        task.start()
        for t in range(hours):
            x = left + t * hour
            sent.send(3600 * t, t + 1)
            shapes += [text(x, 30, str(t)), line(x, 35, x, 45), box(x, 45, hour, 30, SAND)]
            shapes.append(text(x + hour / 2, 65, str(t + 1)))
            for row, field in enumerate(inputs if t % 3 == 0 else []):
                got, y, width = field.get(3600 * t), 100 + 45 * row, hour * min(3, hours - t)
                shapes.append(box(x, y, width, 30, GREY if got is None else BLUE))
                shapes.append(text(x + width / 2, y + 20, "no data" if got is None else f"{got:g}"))
    for row, options in enumerate(consumers):
        shapes.append(text(left - 35, 120 + 45 * row, options, "end"))
    note = (
        "Each value stands from its call until the next. The usual recipe for a flux, in the last "
    )
    shapes.append(text(465, 250, note + "row, leaves the first interval without one."))
    save("timeline.svg", 930, 270, shapes)


def coast() -> None:
    """A fine sea with a coast goes to four coarse cells."""
    sea = np.arange(8) < 5 - 2 * np.arange(2)[:, None]
    values = np.tile(10.0 + 2 * np.arange(8), (2, 1))
    source = couplet.Grid.plane(np.arange(8) + 0.5, [0.5, 1.5], mask=sea)
    target = couplet.Grid.plane([1, 3, 5, 7], [1], y_bounds=[0, 2])
    left, cell = 250, 60
    shapes = [text(left - 15, 55, "the source", "end")]
    for (j, i), wet in np.ndenumerate(sea):
        x, y = left + i * cell, 20 + 30 * j
        shapes.append(box(x, y, cell, 30, BLUE if wet else SAND))
        shapes.append(text(x + cell / 2, y + 20, f"{values[j, i]:g}" if wet else "land"))
    coverage = np.empty(target.shape)
    cases: dict[str, Any] = {
        "by default": {},
        'normalize = "cell"': {"normalize": "cell"},
        "min_coverage = 0.5": {"min_coverage": 0.5},
        'fill = "nearest"': {"fill": "nearest"},
    }
    rows = {
        label: couplet.Regridder(source, target, **options)(values, coverage=coverage)[0]
        for label, options in cases.items()
    }
    for row, (label, got) in enumerate(
        ({"each target cell's coverage": coverage[0]} | rows).items()
    ):
        y = 105 + 40 * row
        shapes.append(text(left - 15, y + 20, label, "end"))
        for i, value in enumerate(got):
            usual = row == 0 or np.isclose(value, rows["by default"][i])
            colour = GREY if np.isnan(value) else "white" if usual else ORANGE
            shapes.append(box(left + 2 * i * cell, y, 2 * cell, 30, colour))
            shown = "missing" if np.isnan(value) else f"{value:.3g}"
            shapes.append(text(left + (2 * i + 1) * cell, y + 20, shown))
    save("coast.svg", 750, 315, shapes)


if __name__ == "__main__":
    timeline()
    coast()
