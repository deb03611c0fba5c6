#!/usr/bin/env python3
"""Draws the README's picture from a real run: CLICOLOR_FORCE=1 fanout demo | docs/demo-svg.py > docs/demo.svg"""

import html
import re
import sys

COLOURS = {"1": "bold", "2": "dim", "31": "red", "32": "green", "33": "yellow", "36": "cyan"}
ESCAPE = re.compile(r"\x1b\[(\d*)m")
LINE, LETTER, MARGIN = 18, 7.85, 20


def is_worth_the_room(line):
    """One unit is followed through all its stages, and the others only land."""
    return "convert-export" in line or not re.match(r"\S+ (working|checked|approved|gate) ", line)


def spans(line):
    parts = ["0", *ESCAPE.split(line)]
    pairs = zip(parts[::2], parts[1::2])
    return "".join(f'<tspan class="{COLOURS.get(code, "plain")}">{html.escape(text)}</tspan>' for code, text in pairs if text)


printed = sys.stdin.read().split("\nTo look around")[0].rstrip().splitlines()
kept = [line for line in printed if is_worth_the_room(ESCAPE.sub("", line))]
lines = [f"$ \x1b[1mfanout demo\x1b[2m  # {len(printed) - len(kept)} progress lines are left out here", *kept]
width = round(max(len(ESCAPE.sub("", line)) for line in lines) * LETTER) + 2 * MARGIN
height = len(lines) * LINE + 2 * MARGIN

print(f"""<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" role="img">
<title>The output of fanout demo: eight units land, one after it fails a check and is redone</title>
<style>
text {{ font: 13px ui-monospace, Menlo, Consolas, "DejaVu Sans Mono", monospace; fill: #d5dae2; white-space: pre }}
.bold {{ font-weight: bold; fill: #fff }} .dim {{ fill: #8892a0 }} .red {{ fill: #ff7b7b }}
.green {{ fill: #56c98a }} .yellow {{ fill: #e3a93c }} .cyan {{ fill: #56c2d6 }}
</style>
<rect width="100%" height="100%" rx="8" fill="#14181f"/>""")
for row, line in enumerate(lines):
    if line:
        print(f'<text x="{MARGIN}" y="{MARGIN + 13 + row * LINE}" xml:space="preserve">{spans(line)}</text>')
print("</svg>")
