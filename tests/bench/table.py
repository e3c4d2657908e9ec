"""One line of the benchmark's table."""

from dataclasses import dataclass


@dataclass
class Row:
    case: str
    ours_ms: float
    peer: str
    peer_ms: float
    faster_by: float | None = None  # the target, as one of these two
    slower_by: float | None = None

    def __str__(self) -> str:
        ratio = self.ours_ms / self.peer_ms
        found, target = f"{ratio:.2f}x its time", ""
        if self.faster_by or ratio < 0.5:
            found = f"{1 / ratio:.1f}x faster"
        if self.faster_by:
            target = f"{self.faster_by}x: {'met' if 1 / ratio >= self.faster_by else 'MISSED'}"
        if self.slower_by:
            target = f"{self.slower_by}x: {'met' if ratio <= self.slower_by else 'MISSED'}"
        cells = [self.case, f"{self.ours_ms:.3f}", self.peer, f"{self.peer_ms:.3f}", found, target]
        return f"| {' | '.join(cells)} |"
