"""Draws the part of a trace from its second NVTX range to its last, as for docs/timeline.svg.

python3 draw_timeline.py trace/timeline.json > timeline.svg
"""

import json
import sys
from html import escape
from pathlib import Path
from typing import Any

Event = dict[str, Any]

WIDTH, LABELS, ROW, GAP, TOP = 960, 130, 22, 16, 30
LETTER = 6.2
COLOURS = {
    "nvtx": "#d9d9d9",
    "library": "#c9b3e6",
    "compile": "#f4a6a0",
    "kernel": "#9fd8a3",
    "copy": "#f7d08a",
    "fill": "#f7d08a",
}
CALL_COLOUR = "#a9c8f0"


def end(event: Event) -> float:
    return float(event["ts"] + event["dur"])


def nested(slices: list[Event]) -> list[tuple[int, Event]]:
    """Each slice of one track, with how many others it lies within."""
    placed, outer = [], list[Event]()
    for event in sorted(slices, key=lambda it: (it["ts"], -it["dur"])):
        outer = [it for it in outer if end(it) > event["ts"] + 0.01]
        placed.append((len(outer), event))
        outer.append(event)
    return placed


def text(x: float, y: float, words: str) -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}">{escape(words)}</text>'


def draw(events: list[Event]) -> str:
    slices = [it for it in events if it["ph"] == "X"]
    ranges = [it for it in slices if it["cat"] == "nvtx"][1:]
    first, last = min(it["ts"] for it in ranges), max(map(end, ranges))
    slices = [it for it in slices if first <= it["ts"] < last]
    names = {it["tid"]: it["args"]["name"] for it in events if it["ph"] == "M"}

    def x_of(time: float) -> float:
        return float(LABELS + (time - first) / (last - first) * (WIDTH - LABELS - 10))

    parts = [text(x_of(first), 18, "0"), text(WIDTH - 56, 18, f"{(last - first) / 1e3:.0f} ms")]
    top, edges = TOP, {}
    for track in sorted({it["tid"] for it in slices}):
        placed = nested([it for it in slices if it["tid"] == track])
        parts.append(text(6, top + 15, names.get(track, "main thread")))
        for depth, event in placed:
            x, y = x_of(event["ts"]), top + depth * ROW
            width, colour = x_of(end(event)) - x, COLOURS.get(event["cat"], CALL_COLOUR)
            parts.append(
                f'<rect x="{x:.1f}" y="{y}" width="{max(width - 0.5, 1):.1f}" height="{ROW - 2}" '
                f'fill="{colour}"/>'
            )
            if (letters := int((width - 6) / LETTER)) >= 4:
                parts.append(text(x + 3, y + 14, event["name"][:letters]))
        bottom = top + ROW * (1 + max(depth for depth, _ in placed))
        edges[track], top = (top, bottom - 2), bottom + GAP

    arrows = [it for it in events if it.get("cat") == "arrow" and first <= it["ts"] < last]
    tails = {it["id"]: it for it in arrows if it["ph"] == "s"}
    for head in arrows:
        if head["ph"] == "f" and (tail := tails.get(head["id"])):
            parts.append(
                f'<path d="M{x_of(tail["ts"]):.1f} {edges[tail["tid"]][1]}'
                f'L{x_of(head["ts"]):.1f} {edges[head["tid"]][0]}" stroke="#555" '
                'stroke-width="0.5" marker-end="url(#head)"/>'
            )
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{top}" '
            'font-family="sans-serif" font-size="11">',
            '<marker id="head" markerWidth="10" markerHeight="8" refX="10" refY="4" orient="auto">'
            '<path d="M0 0L10 4L0 8z" fill="#555"/></marker>',
            f'<rect width="{WIDTH}" height="{top}" fill="white"/>',
            *parts,
            "</svg>",
        ]
    )


if __name__ == "__main__":
    print(draw(json.loads(Path(sys.argv[1]).read_text(encoding="utf-8-sig"))))
