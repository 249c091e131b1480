"""Vector search times as an SVG: a row of panels for each run, and a panel for each caller class."""

import math
from html import escape

from bench.contest.figures import get, in_order, label, title
from bench.jsonl import Json
from bench.report import figure
from bench.systems import OURS

WIDTH, NAMES, GAP, ROW = 980, 190, 22, 20
INK, FAINT, GRID, ACCENT = "#1f2328", "#6e7781", "#e1e4e8", "#0b62d6"
KEY = "Vector search, ms, log scale. A dot is p50, its line runs to p99, and a hollow one misses recall 0.95."


def plot(runs: list[Json]) -> str:
    marks, top = [_text(12, 22, KEY, FAINT)], 52
    for run in runs:
        if names := [name for name in in_order(run["searches"]) if "vector" in run["searches"][name]]:
            marks += _panels(run, names, top)
            top += 84 + ROW * len(names)
    size = f'width="{WIDTH}" height="{top - 14}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    return "\n".join([opening, f"<title>{KEY}</title>", f'<rect {size} fill="#fff"/>', *marks, "</svg>\n"])


def _panels(run: Json, names: list[str], top: int) -> list[str]:
    trials = [trial for name in names for trial in run["searches"][name]["vector"].values()]
    low = math.floor(math.log10(min(trial["p50_ms"] for trial in trials)))
    high = math.ceil(math.log10(max(trial["p99_ms"] for trial in trials)) + 0.3)
    width = (WIDTH - NAMES) / len(run["seen"]) - GAP
    rows = {name: top + 42 + ROW * number for number, name in enumerate(names)}
    bottom = top + 32 + ROW * len(names)
    marks = [_text(12, top, title(run), INK, 'font-weight="bold"')]
    marks += [_text(12, y + 4, label(name), _colour(name, INK)) for name, y in rows.items()]
    for number, (cohort, seen) in enumerate(run["seen"].items()):
        left = NAMES + number * (width + GAP)

        def across(ms: float, left: float = left) -> float:
            return left + width * (math.log10(ms) - low) / (high - low)

        marks.append(_text(left, top + 22, f"{cohort}: sees {seen:,.0f}", INK))
        for tick in (10.0**power for power in range(low, high)):
            marks.append(_line(across(tick), top + 30, across(tick), bottom, GRID))
            marks.append(
                _text(across(tick), bottom + 13, f"{tick:g}", FAINT, 'text-anchor="middle" font-size="10"')
            )
        for name, y in rows.items():
            if trial := get(run, "searches", name, "vector", cohort):
                dot, end, colour = across(trial["p50_ms"]), across(trial["p99_ms"]), _colour(name, FAINT)
                fill = colour if trial["accurate"] else "#fff"
                marks += [
                    _line(dot, y, end, y, colour),
                    f'<circle cx="{dot:.1f}" cy="{y}" r="4" fill="{fill}" stroke="{colour}"/>',
                    _text(dot + 6, y - 4, figure(trial["p50_ms"]), INK, 'font-size="10"'),
                ]
    return marks


def _colour(name: str, usual: str) -> str:
    return ACCENT if name.startswith(OURS) else usual


def _text(x: float, y: float, words: str, colour: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" fill="{colour}" {style}>{escape(words)}</text>'


def _line(x1: float, y1: float, x2: float, y2: float, colour: str) -> str:
    return f'<path d="M{x1:.1f} {y1:.1f}L{x2:.1f} {y2:.1f}" stroke="{colour}"/>'
