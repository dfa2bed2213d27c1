"""Draws the README's chart: python3 chart.py FILE... > ../../docs/benchmark.svg

The files are those that compare.py takes, and the workloads those of its first geometric means.
"""

import math

from compare import SAME_LOOP, is_averaged, read_times

# Mid-tones on no background, so that it reads on a light page and a dark one.
TEXT = "#747d88"
SERIES = (
    ("Emu", ("emu",), "#e8710a"),
    ("The same loop in CUDA or Taichi", SAME_LOOP, "#3d8bd9"),
    ("PyTorch or a vendor library", ("libraries",), "#8f98a3"),
)
COLUMNS, COLUMN_WIDTH, NAME_WIDTH, LONGEST_BAR = 2, 410, 92, 255
TOP, GROUP_HEIGHT, BAR_PITCH = 66, 56, 14


def text(x, y, words, style=""):
    return f'<text x="{x:.0f}" y="{y}" {style}>{words}</text>'


def bar(x, y, width, colour):
    return f'<rect x="{x}" y="{y}" width="{width:.1f}" height="11" rx="2" fill="{colour}"/>'


def legend():
    title = "Milliseconds, each loop on its own scale. Shorter is faster."
    yield text(8, 18, title, 'font-size="15"')
    x = 8
    for label, _, colour in SERIES:
        yield bar(x, 33, 11, colour) + text(x + 17, 43, label)
        x += 45 + round(6.5 * len(label))


def group(x, y, name, ms):
    """One workload's bars, on a scale of their own."""
    best = [
        (min(own), colour)
        for _, peers, colour in SERIES
        if (own := [ms[peer] for peer in peers if peer in ms])
    ]
    yield text(x - 8, y + 10, name, 'text-anchor="end" font-weight="600"')
    for row, (time, colour) in enumerate(best):
        width, top = LONGEST_BAR * time / max(best)[0], y + row * BAR_PITCH
        yield bar(x, top, width, colour)
        yield text(x + width + 5, top + 10, f"{time:#.3g}".rstrip("."), 'font-size="12"')


def main():
    times = {
        name: ms
        for name, ms in read_times().items()
        if is_averaged(name) and "/" not in name and "emu" in ms and len(ms) > 1
    }
    if not times:
        raise SystemExit("no workload has a time from both Emu and a peer")
    rows = math.ceil(len(times) / COLUMNS)
    width, height = COLUMNS * COLUMN_WIDTH, TOP + rows * GROUP_HEIGHT
    print(
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="13" fill="{TEXT}">'
    )
    print(*legend(), sep="\n")
    for number, (name, ms) in enumerate(times.items()):
        column, row = divmod(number, rows)
        x, y = column * COLUMN_WIDTH + NAME_WIDTH, TOP + row * GROUP_HEIGHT
        print(*group(x, y, name, ms), sep="\n")
    print("</svg>")


if __name__ == "__main__":
    main()
