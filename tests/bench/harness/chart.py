"""Draws the charted rows as a grid: a workload a line, a runtime a column."""
import math
from html import escape
from typing import Optional

from .model import is_peer
from .results import Result, Run, best_of, family, number, times_worse

LABEL, COLUMN, LINE, TOP = 400, 92, 26, 62
# The ratio at which a cell's colour is fullest.
WORST = 4.0


def ratio(result: Result, runtime: str) -> Optional[float]:
    scores, higher = result["scores"], result["higher_is_better"]
    # The default backend stands for Plait, batched or not.
    ours = [score["name"] for score in scores if score["name"].startswith("plait pthreads")]
    peers = [score["name"] for score in scores if is_peer(score["name"])]
    names = ours if runtime == "Plait" else [runtime]
    own = best_of(scores, names, higher) if names else None
    best = best_of(scores, ours + peers, higher)
    return times_worse(own["median"], best["median"], higher) if own and best else None


def colour(times: float) -> str:
    heat = min(math.log(max(times, 1)) / math.log(WORST), 1) ** 0.7
    return "#%02x%02x%02x" % tuple(round(low + (high - low) * heat)
                                   for low, high in ((238, 240), (245, 130), (250, 80)))


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:g}" y="{y:g}" {style}>{escape(words)}</text>'


def as_svg(run: Run) -> str:
    rows = [row for group in run.values() for row in group["rows"] if row["charted"]]
    runtimes = ["Plait", *dict.fromkeys(family(score["name"]) for row in rows
                                        for score in row["scores"] if is_peer(score["name"]))]
    width, height = LABEL + COLUMN * len(runtimes) + 10, TOP + LINE * len(rows) + 10
    middle = 'text-anchor="middle"'
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
             'font-family="sans-serif" font-size="12">',
             f'<rect width="{width}" height="{height}" fill="white"/>',
             text(10, 22, "Time as a multiple of the fastest runtime's (lower is better)",
                  'font-size="14" font-weight="bold"')]
    for column, runtime in enumerate(runtimes):
        parts.append(text(LABEL + COLUMN * (column + 0.5), TOP - 10, runtime,
                          middle + ' font-weight="bold"'))
    for line, row in enumerate(rows):
        y = TOP + LINE * line
        parts.append(text(10, y + 16, row["title"]))
        for column, runtime in enumerate(runtimes):
            x, times = LABEL + COLUMN * column, ratio(row, runtime)
            words = "–"
            if times is not None:
                words = f"{times:.2f}" if times < 10 else number(times)
                parts.append(f'<rect x="{x + 1}" y="{y}" width="{COLUMN - 2}" height="{LINE - 2}" '
                             f'fill="{colour(times)}"/>')
            parts.append(text(x + COLUMN / 2, y + 16, words, middle))
    return "\n".join([*parts, "</svg>", ""])
