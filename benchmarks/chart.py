"""Draws the boot fetch's rates as bars, on a logarithmic scale."""

import math

from benchmarks.boot import ENCODINGS, SIZES, Rates

COLOURS = {
    "Clusterbook": "#2456d6",
    "Clusterbook on granian": "#16378f",
    "Consul": "#c2477f",
    "etcd": "#b07a1e",
    "nginx": "#8a93a3",
}
_PANEL, _LABELS, _ROW = 490, 146, 17


def svg(rates: Rates) -> str:
    parts = [
        '<text x="16" y="24" font-size="14" font-weight="600">Boot fetches per second of server CPU (log '
        "scale)</text>"
    ]
    for column, encoding in enumerate(ENCODINGS):
        left, y = 16 + column * _PANEL, 40
        for tasks in SIZES:
            y += _ROW + 6
            title = f"{tasks:,} tasks, {'gzip' if encoding == 'gzip' else 'uncompressed'}"
            parts.append(f'<text x="{left}" y="{y}" font-weight="600">{title}</text>')
            for name, colour in COLOURS.items():
                y += _ROW
                value = rates[encoding, tasks][name]
                width = 70 * math.log10(value / 10)
                parts += [
                    f'<text x="{left}" y="{y}">{name}</text>',
                    f'<rect x="{left + _LABELS}" y="{y - 11}" width="{width:.0f}" height="13" '
                    f'fill="{colour}"/>',
                    f'<text x="{left + _LABELS + width + 6:.0f}" y="{y}">{value:,.0f}</text>',
                ]
    size = f'width="{2 * _PANEL + 16}" height="{y + 20}"'
    style = 'font-family="sans-serif" font-size="12" fill="#1b2230"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {style}>'
    return "\n".join([opening, f'<rect {size} fill="#fff"/>', *parts, "</svg>\n"])
