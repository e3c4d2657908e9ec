"""The roofline as SVG, from a report's JSON: a panel for each back end."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape

from bench.markdown import number
from support.daemon import Json

WIDTH, HEIGHT = 980, 500  # of a panel
LEFT, RIGHT, TOP, BOTTOM, KEY = 76, 650, 64, 440, 684
# Each kernel has a shape as well as a colour.
MARKS = {
    "valid mask": "M-5 -5h10v10h-10z",
    "row sums": "M-5.5 0a5.5 5.5 0 1 0 11 0a5.5 5.5 0 1 0 -11 0",
    "rebuild": "M0 -7L6.5 5H-6.5z",
    "dense pass": "M0 -7L7 0L0 7L-7 0z",
}
STYLE = """
svg { --paper: #fff; --ink: #1f2328; --soft: #59636e; --grid: #e2e6ea;
  --k0: #8250df; --k1: #0969da; --k2: #bc4c00; --k3: #1a7f37; font: 13px system-ui, sans-serif }
@media (prefers-color-scheme: dark) {
  svg { --paper: #0d1117; --ink: #e6edf3; --soft: #9ea7b3; --grid: #262c36;
    --k0: #c297ff; --k1: #58a6ff; --k2: #ffa657; --k3: #56d364 }
}
rect { fill: var(--paper) }
text { fill: var(--ink); paint-order: stroke; stroke: var(--paper); stroke-width: 3px }
.title { font-size: 16px; font-weight: 600 }
.soft { fill: var(--soft) }
.grid { stroke: var(--grid) }
.roof { fill: none; stroke: var(--ink); stroke-width: 2 }
.float64 { stroke-dasharray: 6 4; stroke-width: 1.5 }
.mark { fill: currentColor; stroke: currentColor; stroke-width: 1.8 }
.hollow { fill: var(--paper) }
.label { fill: currentColor; font-size: 12px }
"""


@dataclass
class Axis:
    """Logarithmic, from one value at `start` to another at `end`."""

    low: float
    high: float
    start: float
    end: float

    def __call__(self, value: float) -> float:
        share = math.log(value / self.low) / math.log(self.high / self.low)
        return round(self.start + share * (self.end - self.start), 1)

    def ticks(self) -> list[float]:
        powers = range(math.floor(math.log10(self.low)), math.ceil(math.log10(self.high)))
        round_values = (digit * 10.0**power for power in powers for digit in (1, 2, 5))
        return [value for value in round_values if self.low <= value <= self.high]


def text(
    x: float, y: float, words: str, anchor: str = "start", kind: str = "", turn: float = 0
) -> str:
    place = f"translate({x:.1f} {y:.1f}) rotate({turn:.1f})"
    return f'<text transform="{place}" text-anchor="{anchor}" class="{kind}">{escape(words)}</text>'


def mark(x: float, y: float, kernel: Json, label: str = "") -> str:
    colour = f"color: var(--k{list(MARKS).index(kernel['kernel'])})"
    kind = "mark hollow" if kernel["bits"] == 64 else "mark"
    shape = f'<path transform="translate({x} {y})" class="{kind}" d="{MARKS[kernel["kernel"]]}"/>'
    return f'<g style="{colour}">{shape}{label}</g>'


def intensity(kernel: Json) -> float:
    return float(kernel["operations_a_pixel"] / kernel["bytes_a_pixel"])


def grid(x: Axis, y: Axis) -> Iterator[str]:
    for value in x.ticks():
        yield f'<path class="grid" d="M{x(value)} {TOP}V{BOTTOM}"/>'
        yield text(x(value), BOTTOM + 18, f"{value:g}", "middle", "soft")
    for value in y.ticks():
        yield f'<path class="grid" d="M{LEFT} {y(value)}H{RIGHT}"/>'
        yield text(LEFT - 6, y(value) + 4, f"{value:g}", "end", "soft")
    yield text((LEFT + RIGHT) / 2, BOTTOM + 42, "Operations for each byte", "middle")
    yield text(18, (TOP + BOTTOM) / 2, "GFLOP/s", "middle", turn=-90)


def roofs(x: Axis, y: Axis, bandwidth: float, peaks: dict[str, float]) -> Iterator[str]:
    foot = x(x.low), y(bandwidth * x.low)
    for name, peak in peaks.items():
        ridge = x(peak / bandwidth), y(peak)
        yield f'<path class="roof {name}" d="M{foot[0]} {foot[1]}L{ridge[0]} {ridge[1]}H{RIGHT}"/>'
        shift = -8 if peak == max(peaks.values()) else 17
        yield text(RIGHT, y(peak) + shift, f"{name}: {number(peak)} GFLOP/s", "end")
    slope = math.degrees(math.atan2(ridge[1] - foot[1], ridge[0] - foot[0]))
    words = f"memory: {number(bandwidth)} GB/s"
    yield text(x(1.3 * x.low), y(1.3 * x.low * bandwidth) - 14, words, turn=slope)


def points(x: Axis, y: Axis, kernels: list[Json]) -> Iterator[str]:
    """A label goes below its mark, unless another mark is there."""
    spots = [(x(intensity(kernel)), y(kernel["gflop_per_s"])) for kernel in kernels]
    for (across, down), kernel in zip(spots, kernels, strict=True):
        crowded = any(abs(a - across) < 26 and 0 < d - down < 28 for a, d in spots)
        words = "valid mask" if kernel["kernel"] == "valid mask" else kernel["variant"].split()[0]
        label = text(across, down + (-11 if crowded else 20), words, "middle", "label")
        yield mark(across, down, kernel, label)


def key(kernels: list[Json]) -> Iterator[str]:
    yield text(WIDTH - 16, TOP + 8, "Share of its roof", "end", "soft")
    for i, kernel in enumerate(kernels):
        down = TOP + 34 + 26 * i
        yield mark(KEY, down - 4, kernel)
        yield text(KEY + 14, down, f"{kernel['kernel']}, {kernel['variant']}, {kernel['side']}²")
        yield text(WIDTH - 16, down, f"{kernel['percent_of_roof']:.0f}%", "end")
    notes = [
        "Filled: float32. Hollow: float64.",
        "Times are those of whole passes,",
        "with their launch and wait.",
    ]
    for i, note in enumerate(notes):
        yield text(KEY - 6, BOTTOM - 40 + 20 * i, note, kind="soft")


def panel(title: str, rates: dict[str, float], kernels: list[Json]) -> Iterator[str]:
    bandwidth = max(rates["copy"], rates["read"])
    peaks = {name: rates[name] for name in ("float32", "float64")}
    across = [*map(intensity, kernels), *(peak / bandwidth for peak in peaks.values())]
    x = Axis(min(across) / 2, max(across) * 5, LEFT, RIGHT)
    up = [bandwidth * x.low, *peaks.values(), *(kernel["gflop_per_s"] for kernel in kernels)]
    y = Axis(min(up) / 1.6, max(up) * 1.6, BOTTOM, TOP)
    yield text(LEFT, 36, title, kind="title")
    yield from grid(x, y)
    yield from roofs(x, y, bandwidth, peaks)
    yield from points(x, y, kernels)
    yield from key(kernels)


def render(report: Json) -> str | None:
    """None if the report has no roofline."""
    panels: list[str] = []
    for section in report["sections"]:
        if section["group"] == "roofline" and len(section["tables"]) == 2:
            ceilings, kernels = (table["rows"] for table in section["tables"])
            backend = section["backend"]
            parts = panel(
                f"Roofline of the {backend} back end: {report['backends'][backend]}",
                {row["ceiling"]: row["rate"] for row in ceilings},
                [row for row in kernels if "left_out" not in row],
            )
            panels.append(
                "\n".join([f'<g transform="translate(0 {HEIGHT * len(panels)})">', *parts, "</g>"])
            )
    if not panels:
        return None
    height = HEIGHT * len(panels)
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        f'viewBox="0 0 {WIDTH} {height}" role="img">\n'
        "<title>The kernels of the fit, under the measured ceilings</title>\n"
        f'<style>{STYLE}</style>\n<rect width="100%" height="100%"/>'
    )
    return "\n".join([head, *panels, "</svg>\n"])
