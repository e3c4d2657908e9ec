"""The daemon's routes as methods. Keyword arguments are the route's options."""

from __future__ import annotations

import itertools
import json
import math
import operator
import os
import time
import uuid
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

from flatd.encoding import (
    Frame,
    array_over,
    frame_bytes,
    from_npy,
    json_bytes,
    npy_header,
    option_texts,
    route,
)
from flatd.error import Error
from flatd.local import SCHEME, Buffer, LocalTransport
from flatd.lots import Gauge, Lot, Statistics
from flatd.plots import figure
from flatd.report import announced, as_result
from flatd.results import Calibration, Matches, Measurement, Resource
from flatd.stacks import measurement_bytes
from flatd.transport import HttpTransport, Transport

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

MEASUREMENTS = route("measurements")
POLL_S = 0.1

Place = tuple[float, float]
Row = Mapping[str, Any]
Curve = dict[str, Any]  # `view`, `unit`, and a list for each column


class Client:
    """One daemon. Threads may share a client.

    `url` and `token` default to $FLATD_URL and $FLATD_TOKEN. `ca_file` is a private authority's
    certificate. `node` goes with every request. `timeout_s` is the longest silence on a connection,
    and `retry_s` is how long after its first failure a request may be sent again.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        token: str | None = None,
        ca_file: str | os.PathLike[str] | None = None,
        node: str | None = None,
        timeout_s: float = 120,
        retry_s: float = 60,
    ) -> None:
        if url is None:
            url = os.environ.get("FLATD_URL") or "http://127.0.0.1:6328"
        if token is None:
            token = os.environ.get("FLATD_TOKEN", "")
        self._transport: Transport = (
            LocalTransport(url, token.strip(), timeout_s, retry_s)
            if url.startswith(SCHEME) and not ca_file
            else HttpTransport(url, token.strip(), ca_file, timeout_s, retry_s)
        )
        self._node = node

    def close(self) -> None:
        self._transport.close()

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def request(
        self, method: str, path: str, body: bytes | Buffer = b"", /, **options: Any
    ) -> bytes:
        """Any route, with retries but no retry key of its own. Returns the answer's body."""
        if isinstance(body, Buffer):
            return self._local().submit(method, path, self._options(options), body)
        return self._transport.request(method, path, self._options(options), body)

    def info(self) -> dict[str, Any]:
        return cast(dict[str, Any], self._json("GET", route("info")))

    # Measuring

    def borrow(self, size: int, /) -> Buffer:
        """With a unix:// URL: so many bytes that the daemon shares, for a file or raw samples."""
        return self._local().borrow(operator.index(size), b"")

    def borrow_array(self, shape: Sequence[int], dtype: DTypeLike = "float32", /) -> Buffer:
        """The same for an array, which is the buffer's `array`."""
        header, size = npy_header(shape, dtype)
        buffer = self._local().borrow(size, header)
        buffer.array = array_over(buffer.memory, shape, dtype)
        return buffer

    def measure(self, frame: Frame | Sequence[Frame] | Buffer, /, **options: Any) -> Measurement:
        """Measures a 2-D array with row 0 on top, a file at a path, bytes, or a borrowed buffer.

        With interferogram="stack" it is a 3-D array, or a list of frames in their order.
        An array of heights needs `unit`. A part that fails or is undecided raises nothing:
        see flatd.passed.
        """
        body = frame if isinstance(frame, Buffer) else measurement_bytes(frame)
        return self._create(MEASUREMENTS, body, options)

    def reanalyze(self, id: str, /, **options: Any) -> Measurement:
        """Measures a held frame again, with these options over the earlier ones."""
        return self._create(route("measurements", id, "reanalyze"), b"", options)

    def average(
        self,
        ids: Iterable[str | Row],
        /,
        *,
        reject_sigma: float | None = None,
        align: str | None = None,
        of: str | None = None,
        **options: Any,
    ) -> Measurement:
        """Measures the mean of held frames. A row has `id`, and perhaps `rotate_deg` and `flip`."""
        body = {"ids": list(ids), "reject_sigma": reject_sigma, "align": align, "of": of}
        return self._create(route("averages"), json_bytes(body), options)

    def combine(
        self, maps: Iterable[Row], /, *, align: str | None = None, **options: Any
    ) -> Measurement:
        """Measures a sum. A row has `id`, and perhaps `weight`, `rotate_deg` and `flip`."""
        body = json_bytes({"maps": list(maps), "align": align})
        return self._create(route("combinations"), body, options)

    def stitch(
        self, maps: Iterable[Row], /, *, refine: str | None = None, **options: Any
    ) -> Measurement:
        """Measures a large part. A row has `id`, `x_mm`, `y_mm`, and perhaps `angle_deg`."""
        body = json_bytes({"maps": list(maps), "refine": refine})
        return self._create(route("stitches"), body, options)

    def homogeneity(
        self,
        *,
        front: str,
        back: str,
        through: str,
        cavity: str,
        index: float,
        thickness_mm: float,
        **options: Any,
    ) -> Measurement:
        """Measures a blank's index times its thickness, from the ids of its four maps."""
        ids = {"front": front, "back": back, "through": through, "cavity": cavity}
        body = json_bytes({**ids, "index": index, "thickness_mm": thickness_mm})
        return self._create(route("homogeneity"), body, options)

    def match(self, id: str, coefficients: Iterable[float | None], /) -> Matches:
        """The options under which a held frame gives another program's table. NaN is a gap."""
        table = [None if each is None or math.isnan(each) else float(each) for each in coefficients]
        body = json_bytes({"coefficients": table})
        return cast(Matches, self._json("POST", route("measurements", id, "match"), body))

    def wait(self, id: str, /, timeout_s: float = math.inf) -> Measurement:
        """The result of a job that was sent with wait=False. A failed job raises its error."""
        return announced(self._await(route("measurements", id), timeout_s))

    # Results

    def get(self, id: str, /) -> Measurement:
        return as_result(self._json("GET", route("measurements", id)))

    def latest(self, **filters: Any) -> Measurement:
        return as_result(self._json("GET", route("measurements", "latest"), **filters))

    def history(self, *, limit: int | None = None, **filters: Any) -> Iterator[Measurement]:
        """Stored results, newest first, or oldest first with `after`. `limit` bounds the total."""
        cursor = "before" if filters.get("after") is None else "after"

        def results() -> Iterator[Measurement]:
            while True:
                page = self._json("GET", MEASUREMENTS, limit=min(limit or 100, 100), **filters)
                yield from map(as_result, page["measurements"])
                if page["next"] is None:
                    return
                filters[cursor] = page["next"]

        return itertools.islice(results(), limit)

    def statistics(self, figure: str = "surface.pv_nm", **filters: Any) -> Statistics:
        """The yield and the figure's capability, over what the history's filters find."""
        return cast(Statistics, self._json("GET", route("statistics"), figure=figure, **filters))

    def gauge(self, figure: str = "surface.pv_nm", **filters: Any) -> Gauge:
        """A crossed gauge study over the parts and operators of those results."""
        path = route("statistics", "gauge")
        return cast(Gauge, self._json("GET", path, figure=figure, **filters))

    def lots(self, **options: Any) -> list[Lot]:
        """The one that was last measured comes first."""
        return cast("list[Lot]", self._json("GET", route("lots"), **options)["lots"])

    def events(
        self, *, after: int | None = None, **filters: Any
    ) -> Generator[Measurement, None, None]:
        """Each measurement that finishes after this call, or after that seq, without end."""
        if after is None:  # a stream that broke before its first event would have no id to resume
            after = next((newest["seq"] for newest in self.history(limit=1, **filters)), 0)
        stream = self._transport.events(route("events"), self._options(filters), str(after))
        next(stream)
        return (announced(parse(data)) for data in stream if data)

    def map(self, id: str, /, **options: Any) -> NDArray[Any]:
        """In the view's unit (heights in nanometres), with NaN for no data and row 0 on top."""
        return from_npy(self.map_file(id, format="npy", **options))

    def map_file(self, id: str, /, **options: Any) -> bytes:
        """The map as a file, in any `format` that the daemon offers."""
        return self.request("GET", route("measurements", id, "map"), **options)

    def plot(self, result: Measurement, /) -> Any:
        """A matplotlib figure of its surface and its coefficients, under its verdict."""
        if result["status"] != "done":
            raise Error("not_finished", f"{result['id']} is {result['status']}, and has no figures")
        if result["input"].get("scattered"):
            return figure(result, "Scattered points have no map")
        try:
            return figure(result, self.map(result["id"], view="surface"))
        except Error as error:
            if error.code not in ("frame_gone", "not_found"):
                raise
        return figure(result, "The daemon no longer has this frame")

    def line(
        self, id: str, /, start: Place | None = None, end: Place | None = None, **options: Any
    ) -> Curve:
        """A map's values between two places, each a column and a row; else across its middle."""
        return self._curve(id, "profile", {"from": start, "to": end, **options})

    def histogram(self, id: str, /, **options: Any) -> Curve:
        return self._curve(id, "histogram", options)

    def psd(self, id: str, /) -> Curve:
        return self._curve(id, "psd", {})

    def mtf(self, id: str, /) -> Curve:
        """Along `x` and `y`, at each `frequency`, which is a share of the cut-off."""
        return self._curve(id, "mtf", {})

    def keep(self, id: str, /) -> Measurement:
        """Writes a frame that is still in the daemon's memory to its disk."""
        return as_result(self._json("POST", route("measurements", id, "keep")))

    def delete(self, id: str, /) -> None:
        self.request("DELETE", route("measurements", id))

    # Calibrations

    def calibrate(self, name: str, measurements: Iterable[Row], /, **options: Any) -> Calibration:
        """Solves a set, whose rows have `id`, `reference`, `test` and perhaps `angle_deg`."""
        body = json_bytes({"name": name, "measurements": list(measurements)})
        return cast(Calibration, self._json("POST", route("calibrations"), body, **options))

    def wait_for_calibration(self, name: str, /, timeout_s: float = math.inf) -> Calibration:
        return cast(Calibration, self._await(route("calibrations", name), timeout_s))

    def calibrations(self) -> list[Calibration]:
        return list(self._json("GET", route("calibrations"))["calibrations"])

    def get_calibration(self, name: str, /) -> Calibration:
        return cast(Calibration, self._json("GET", route("calibrations", name)))

    def delete_calibration(self, name: str, /) -> None:
        self.request("DELETE", route("calibrations", name))

    def flat_map(self, name: str, flat: str, /) -> NDArray[Any]:
        """A calibrated flat as seen facing it, in nanometres."""
        return from_npy(self.flat_map_file(name, flat, format="npy"))

    def flat_map_file(self, name: str, flat: str, /, **options: Any) -> bytes:
        return self.request("GET", route("calibrations", name, "flats", flat, "map"), **options)

    def get_bundle(self, name: str, /) -> bytes:
        """A whole calibration as one file, for put_bundle on another node."""
        return self.request("GET", route("calibrations", name, "bundle"))

    def put_bundle(self, name: str, bundle: bytes, /) -> Resource:
        return cast(Resource, self._json("PUT", route("calibrations", name, "bundle"), bundle))

    # Masks, bases and profiles

    def masks(self) -> list[Resource]:
        return list(self._json("GET", route("masks"))["masks"])

    def get_mask(self, name: str, /) -> bytes:
        """The mask's file, as it is stored."""
        return self.request("GET", route("masks", name))

    def put_mask(self, name: str, frame: Frame, /, **options: Any) -> Resource:
        """True or non-zero keeps a pixel, which is the opposite of a NumPy mask."""
        body = frame_bytes(frame)
        return cast(Resource, self._json("PUT", route("masks", name), body, **options))

    def delete_mask(self, name: str, /) -> None:
        self.request("DELETE", route("masks", name))

    def bases(self) -> list[Resource]:
        return list(self._json("GET", route("bases"))["bases"])

    def get_basis(self, name: str, /) -> NDArray[Any]:
        """The modes, as they were put."""
        return from_npy(self.request("GET", route("bases", name)))

    def put_basis(self, name: str, modes: Frame, /) -> Resource:
        """An array of (modes, rows, columns) with row 0 on top, a list of maps, or a .npy file."""
        return cast(Resource, self._json("PUT", route("bases", name), frame_bytes(modes)))

    def delete_basis(self, name: str, /) -> None:
        self.request("DELETE", route("bases", name))

    def profiles(self) -> list[Resource]:
        return list(self._json("GET", route("profiles"))["profiles"])

    def get_profile(self, name: str, /) -> dict[str, Any]:
        return cast(dict[str, Any], self._json("GET", route("profiles", name)))

    def put_profile(self, name: str, /, **options: Any) -> Resource:
        return cast(Resource, self._json("PUT", route("profiles", name), json_bytes(options)))

    def delete_profile(self, name: str, /) -> None:
        self.request("DELETE", route("profiles", name))

    def _local(self) -> LocalTransport:
        if not isinstance(self._transport, LocalTransport):
            raise Error("bad_url", "a buffer needs a client whose URL is unix:///PATH")
        return self._transport

    def _options(self, options: dict[str, Any]) -> dict[str, str]:
        return option_texts({"node": self._node, **options})

    def _json(self, method: str, path: str, body: bytes | Buffer = b"", /, **options: Any) -> Any:
        return parse(self.request(method, path, body, **options))

    def _curve(self, id: str, kind: str, options: dict[str, Any]) -> Curve:
        curve: Curve = self._json("GET", route("measurements", id, kind), **options)
        return curve

    def _create(self, path: str, body: bytes | Buffer, options: dict[str, Any]) -> Measurement:
        # A key costs a checksum of the frame, and with keep=none a repeat leaves no second record.
        if options.get("key") in (None, "") and options.get("keep") != "none":
            options["key"] = uuid.uuid4().hex
        return announced(self._json("POST", path, body, **options))

    def _await(self, path: str, timeout_s: float) -> Any:
        deadline = time.monotonic() + timeout_s
        while (work := self._json("GET", path))["status"] in ("queued", "running"):
            if time.monotonic() >= deadline:
                raise Error("not_finished", f"{path} is still {work['status']} after {timeout_s} s")
            time.sleep(POLL_S)
        if work["status"] == "failed":
            raise Error(work["error"]["code"], work["error"]["detail"], work["error"]["status"])
        return work


def parse(body: bytes) -> Any:
    try:
        return json.loads(body)
    except ValueError:
        raise Error("bad_reply", f"the answer is not JSON: {body[:200]!r}") from None
