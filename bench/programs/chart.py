"""Draws speed-ups as bars on a logarithmic axis."""

import math
import statistics
from html import escape

COLOURS = ("#1f6fb2", "#e08a1e", "#5a9e58", "#9467bd", "#8c564b")
WIDTH, LEFT, RIGHT, TOP, BAR, GAP = 720, 120, 45, 62, 11, 5


def text(x: float, y: float, words: str, size: int = 13, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" font-size="{size}" text-anchor="{anchor}">{escape(words)}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="{height:.0f}" fill="{colour}"/>'


def draw(title: str, series: dict[str, dict[str, float]]) -> str:
    """Each series gives a speed-up for some of the programs. The programs that gain most come first."""
    names = sorted({name for figures in series.values() for name in figures})
    names.sort(key=lambda name: -statistics.geometric_mean(f[name] for f in series.values() if name in f))
    powers = [0.0, *(math.log2(figure) for figures in series.values() for figure in figures.values())]
    low, high = min(powers), max(*powers, 1)
    row = BAR * len(series) + GAP
    bottom = TOP + row * len(names)

    def place(figure: float) -> float:
        return LEFT + (math.log2(figure) - low) / (high - low) * (WIDTH - LEFT - RIGHT)

    parts = [box(0, 0, WIDTH, bottom + 22, "#fff"), text(12, 24, title, 15)]
    for power in range(math.ceil(low), math.floor(high) + 1):
        x = place(2.0**power)
        parts.append(box(x, TOP - 4, 1, bottom - TOP + 4, "#ddd" if power else "#555"))
        parts.append(text(x, bottom + 14, f"{2.0**power:g}", 11, "middle"))
    parts += [text(LEFT - 10, TOP + row * (i + 0.5) + 2, name, anchor="end") for i, name in enumerate(names)]
    for index, (label, figures) in enumerate(series.items()):
        colour, x = COLOURS[index % len(COLOURS)], 12 + index * WIDTH / len(series)
        parts.append(box(x, 36, 12, 12, colour) + text(x + 18, 47, label))
        for name, figure in figures.items():
            y = TOP + row * names.index(name) + BAR * index
            left, right = sorted((place(1), place(figure)))
            parts.append(box(left, y, right - left, BAR - 1, colour) + text(right + 5, y + 9, f"{figure:.2f}", 10))
    size = f'width="{WIDTH}" height="{bottom + 22}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" fill="#222">'
    return "\n".join([opening, *parts, "</svg>\n"])
