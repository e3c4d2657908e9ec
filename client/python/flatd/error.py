from __future__ import annotations


class Error(Exception):
    """Match on `code`, and show `detail`. `status` is HTTP's, or None if the client raised it."""

    problem: dict[str, object] | None = None  # the daemon's whole answer, if it refused

    def __init__(self, code: str, detail: str, status: int | None = None) -> None:
        super().__init__(code, detail, status)
        self.code = code
        self.detail = detail
        self.status = status

    def __str__(self) -> str:
        return f"{self.code}: {self.detail}"
