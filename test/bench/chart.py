"""Draws the first two figures of each row of a Markdown page's first table, as SVG."""

import re
import sys
from itertools import dropwhile, takewhile
from typing import Iterator
from xml.sax.saxutils import escape

LABEL_WIDTH, PANEL_WIDTH, BAR_UNIT, ROW_HEIGHT = 160, 290, 90, 26


def first_table(lines: list[str]) -> list[list[str]]:
    rest = dropwhile(lambda line: not line.startswith("|"), lines)
    table = takewhile(lambda line: line.startswith("|"), rest)
    return [line.replace("`", "").split("|")[1:4] for line in table]


def text(x: float, y: float, words: str) -> str:
    return f'<text x="{x:.0f}" y="{y + 14:.0f}">{escape(words.strip())}</text>'


def shapes(header: list[str], rows: list[list[str]]) -> Iterator[str]:
    for column, title in enumerate(header[1:]):
        yield text(LABEL_WIDTH + column * PANEL_WIDTH, 8, title)
    for number, (way, *cells) in enumerate(rows, start=1):
        y = 8 + number * ROW_HEIGHT
        colour = "#1f6fb2" if "idemkey" in way else "#a9b1b8"
        yield text(8, y, way)
        for column, cell in enumerate(cells):
            if figure := re.search(r"[\d.]+", cell):
                x = LABEL_WIDTH + column * PANEL_WIDTH
                width = float(figure[0]) * BAR_UNIT
                yield (
                    f'<rect x="{x}" y="{y}" width="{width:.0f}" height="18"'
                    f' fill="{colour}"/>'
                )
                yield text(x + width + 6, y, figure[0])


if __name__ == "__main__":
    header, _, *rows = first_table(sys.stdin.readlines())
    print(
        '<svg xmlns="http://www.w3.org/2000/svg" font-family="sans-serif"'
        f' font-size="13" width="{LABEL_WIDTH + 2 * PANEL_WIDTH}"'
        f' height="{(len(rows) + 1) * ROW_HEIGHT + 12}">',
        '<rect width="100%" height="100%" fill="white"/>',
        *shapes(header, rows),
        "</svg>",
        sep="\n",
    )
