#!/usr/bin/env python3
"""Draws the benchmark's last table as an SVG: bench/chart.py < TABLE.md > CHART.svg"""

import html
import math
import sys

ROW, LEFT, WIDTH, TOP, LARGEST = 15, 250, 440, 46, 32


def speed_ups(lines):
    """The workloads of the last table that has the column, with their ratios."""
    rows, column = [], None
    for line in lines:
        cells = [cell.strip() for cell in line.split("|")]
        if "Over fastest peer" in cells:
            rows, column = [], cells.index("Over fastest peer")
        elif column and len(cells) > column and cells[column].endswith("x"):
            # No peer is exact, so those rows compare unlike things.
            if cells[1].startswith("exact"):
                continue
            rows.append((cells[1], float(cells[column][:-1])))
    return rows


def x_of(ratio):
    """The scale is logarithmic, from a half."""
    return LEFT + WIDTH * math.log2(2 * min(max(ratio, 0.5), LARGEST)) / math.log2(2 * LARGEST)


def text(x, y, content, anchor):
    return f'<text x="{x:.0f}" y="{y}" text-anchor="{anchor}">{html.escape(content)}</text>'


def main():
    rows = speed_ups(sys.stdin)
    bottom = TOP + ROW * len(rows)
    print(
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{LEFT + WIDTH + 50}" height="{bottom + 10}"'
        ' font-family="sans-serif" font-size="11"><rect width="100%" height="100%" fill="white"/>'
    )
    print(text(LEFT, 16, "Speed-up over the fastest peer", "start"))
    for tick in (1, 2, 3, 10, 30):
        print(f'<path d="M{x_of(tick):.0f} {TOP - 6}V{bottom}" stroke="#ccc"/>')
        print(text(x_of(tick), TOP - 10, f"{tick}x", "middle"))
    for at, (name, ratio) in enumerate(rows):
        y = TOP + ROW * at
        colour = "#2a6fb0" if ratio >= 1 else "#c0392b"
        print(text(LEFT - 6, y + 10, name, "end"))
        print(f'<path d="M{x_of(1):.0f} {y + 6}H{x_of(ratio):.0f}" stroke="{colour}" stroke-width="10"/>')
        print(text(x_of(max(ratio, 1)) + 4, y + 10, f"{ratio}x", "start"))
    print("</svg>")


if __name__ == "__main__":
    main()
