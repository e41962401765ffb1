"""Plots speed against the number of queries, as an SVG with logarithmic axes.

It has no background, and only middle tones: a page's theme need not be the one that the browser reports.
"""

import math
from html import escape

WIDTH, HEIGHT = 760, 400
LEFT, RIGHT, TOP, BOTTOM = 96, 724, 64, 348
INK = "#78818b"
COLOURS = ("#2f81f7", "#1a9e77", "#d9730d")


def plot(curves: dict[str, dict[int, float]]) -> str:
    rates = [rate for curve in curves.values() for rate in curve.values()]
    low, high = math.floor(math.log10(min(rates))), math.floor(math.log10(max(rates))) + 1
    max_power = math.ceil(math.log10(max(max(curve) for curve in curves.values())))

    def x(queries: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * math.log10(queries) / max_power, 1)

    def y(rate: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * (math.log10(rate) - low) / (high - low), 1)

    parts = [_text(8, TOP - 20, "Messages a second", "start"), _text(RIGHT, HEIGHT - 8, "Queries", "end")]
    for rate in (10**power for power in range(low, high + 1)):
        parts.append(f'<path d="M{LEFT} {y(rate)}H{RIGHT}" stroke="{INK}" stroke-opacity="0.3"/>')
        parts.append(_text(LEFT - 10, y(rate) + 4, f"{rate:,}", "end"))
    parts += [_text(x(10**power), BOTTOM + 22, f"{10**power:,}", "middle") for power in range(max_power + 1)]
    for number, (name, curve) in enumerate(curves.items()):
        colour, key = COLOURS[number], LEFT + 210 * number
        points = [(x(queries), y(rate)) for queries, rate in sorted(curve.items())]
        line = "L".join(f"{across} {down}" for across, down in points)
        parts.append(f'<path d="M{line}M{key} 14h20" fill="none" stroke="{colour}" stroke-width="2.5"/>')
        parts += [f'<circle cx="{across}" cy="{down}" r="4" fill="{colour}"/>' for across, down in points]
        parts.append(_text(key + 28, 18, name, "start"))
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" width="{WIDTH}"'
            f' role="img" font-family="system-ui, sans-serif" font-size="13" fill="{INK}">',
            "<title>Messages a second against the number of queries</title>",
            *parts,
            "</svg>\n",
        ]
    )


def _text(x: float, y: float, text: str, anchor: str) -> str:
    return f'<text x="{x:g}" y="{y:g}" text-anchor="{anchor}">{escape(text)}</text>'
