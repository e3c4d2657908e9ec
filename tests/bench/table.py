"""One comparison of flatd with a peer, and its verdict."""

from dataclasses import dataclass

from support.daemon import Json

COLUMNS = {
    "case": "Case",
    "ours_ms": "flatd, ms",
    "peer": "Peer",
    "peer_ms": "Peer, ms",
    "found": "Ratio",
    "verdict": "Target",
}


@dataclass
class Row:
    case: str
    ours_ms: float
    peer: str
    peer_ms: float
    faster_by: float | None = None  # the target, as one of these three
    slower_by: float | None = None
    share_of_rate: float | None = None

    def figures(self) -> Json:
        ratio = float(self.ours_ms / self.peer_ms)
        found, target, met = f"{ratio:.2f}x its time", None, None
        if self.faster_by or ratio < 0.5:
            found = f"{1 / ratio:.1f}x faster"
        if self.faster_by:
            target, met = f"{self.faster_by}x", 1 / ratio >= self.faster_by
        if self.slower_by:
            target, met = f"{self.slower_by}x", ratio <= self.slower_by
        if self.share_of_rate:
            found = f"{1 / ratio:.0%} of its rate"
            target, met = f"{self.share_of_rate:.0%}", 1 / ratio >= self.share_of_rate
        verdict = target and f"{target}: {'met' if met else 'MISSED'}"
        given = {name: value for name, value in vars(self).items() if value is not None}
        return given | {"time_ratio": ratio, "found": found, "met": met, "verdict": verdict}


def median_pair(pairs: list[tuple[float, float]]) -> tuple[float, float]:
    """The pair of times whose ratio is the median."""
    return sorted(pairs, key=lambda pair: pair[0] / pair[1])[len(pairs) // 2]
