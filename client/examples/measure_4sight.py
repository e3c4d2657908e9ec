"""Has 4Sight Focus take a measurement, checks flatd's reading of it, and shows flatd's verdict.

    python measure_4sight.py http://4D-PC:8011 "part=A17&limits=surface.pv_nm<63.3"

It exits as flatctl does. It has been tried against a mock only, and never against an instrument.
"""

from __future__ import annotations

import argparse
import http.client
import json
import math
import sys
import urllib.error
import urllib.parse
import urllib.request
from typing import Any

import flatd

RMS_TOLERANCE = 0.01  # of the instrument's RMS
# Of the size of its terms. This is wide, since it may fit them on a slightly different circle.
TERMS_TOLERANCE = 0.2
NOISE_NM = 0.01


class InstrumentError(Exception):
    """The instrument gave no measurement that can be judged."""


def fetch(url: str, timeout_s: float) -> bytes:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(url, timeout=timeout_s) as reply:
            body: bytes = reply.read()
    except (OSError, http.client.HTTPException) as error:
        raise InstrumentError(f"{url} failed: {error!r}") from None
    if not body.lstrip(b"\xef\xbb\xbf \t\r\n").startswith((b"{", b"[")):
        raise InstrumentError(f"{url} gave an error page or nothing, and not JSON: {body[:200]!r}")
    return body


def take_measurement(url: str, timeout_s: float) -> tuple[bytes, dict[str, float], list[float]]:
    """The map, what the instrument says of it, and its nine Fringe terms in nanometres."""
    # Only the trigger's own reply is sure to be of this part; GetSurfaceData may be of the last.
    surface = fetch(f"{url}/SystemService/TakeSingleMeasurement/", timeout_s)
    try:
        said = json.loads(fetch(f"{url}/DataService/GetMeasurementInfo", timeout_s))
        names = ("WavelengthInNM", "Wedge", "RMSInNM", "NumberOfValidPixels")
        info = {name: float(said[name]) for name in names}
        waves = json.loads(fetch(f"{url}/DataService/GetFirstNineZernikeTerms", timeout_s))
        terms = [float(waves[i]) * info["WavelengthInNM"] for i in range(9)]
    except (LookupError, TypeError, ValueError) as error:
        raise InstrumentError(f"the instrument's own figures are unreadable: {error!r}") from None
    scale = '{{"WavelengthInNM": {WavelengthInNM}, "Wedge": {Wedge},'.format(**info)
    return surface.replace(b"{", scale.encode(), 1), info, terms


def check_agreement(ours: flatd.Measurement, info: dict[str, float], terms: list[float]) -> None:
    """The RMS checks the scale. Only the terms show a map that is flipped, turned or negated."""
    rms, pixels = ours["surface"]["rms_nm"], ours["input"]["valid_pixels"]
    print(f"RMS {rms:.3f} nm by flatd, and {info['RMSInNM']:.3f} nm by the instrument")
    if not math.isclose(rms, info["RMSInNM"], rel_tol=RMS_TOLERANCE, abs_tol=NOISE_NM):
        raise InstrumentError("the RMS disagrees; if the instrument removes terms, give --removed")
    if pixels != info["NumberOfValidPixels"]:
        raise InstrumentError(
            f"the map has {pixels} pixels with data, and the instrument counted "
            f"{info['NumberOfValidPixels']:.0f}"
        )
    # From astigmatism on, since the instrument may have taken tilt and power off its map.
    own, theirs = ours["fit"]["coefficients_nm"][4:], terms[4:]
    allowed = TERMS_TOLERANCE * math.hypot(*theirs) + RMS_TOLERANCE * rms + NOISE_NM
    if not math.dist(own, theirs) <= allowed:
        raise InstrumentError(
            f"Fringe terms 5 to 9 are {[round(nm, 2) for nm in own]} nm by flatd, and "
            f"{[round(nm, 2) for nm in theirs]} by the instrument; if the map is transposed or "
            "upside down, add layout=columns or origin=bottom"
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("instrument", help="its URL, such as http://127.0.0.1:8011")
    parser.add_argument("query", nargs="?", default="", help="flatd's options, as a URL's query")
    parser.add_argument("--removed", default="piston", help="what the instrument's RMS leaves out")
    parser.add_argument("--timeout-s", type=float, default=120, help="for each of its replies")
    parser.add_argument("--retry-s", type=float, default=30, help="while flatd is away or busy")
    arguments = parser.parse_args()
    pairs = urllib.parse.parse_qsl(arguments.query, keep_blank_values=True)
    options: dict[str, Any] = dict(pairs)
    if len(options) < len(pairs):
        parser.error("the query gives an option twice")
    if not arguments.instrument.startswith("http://"):
        parser.error("the instrument's URL must begin with http://")

    try:
        frame, info, terms = take_measurement(arguments.instrument.rstrip("/"), arguments.timeout_s)
        with flatd.Client(retry_s=arguments.retry_s) as client:
            # The check must read the list in the same order as the measurement that it vouches for.
            stored = client.get_profile(options["profile"]) if options.get("profile") else {}
            reading = {name: options.get(name, stored.get(name)) for name in ("layout", "origin")}
            every_pixel = {"islands": "all", "invalid": "none", "remove": arguments.removed}
            # It has no limits and is not stored, so a map that fails it leaves no pass behind.
            trial = client.measure(
                frame, unit="waves", terms=9, keep="none", **reading, **every_pixel
            )
            check_agreement(trial, info, terms)
            result = client.measure(frame, **{"unit": "waves", **options})
    except (InstrumentError, flatd.Error) as error:
        print(f"NOT MEASURED: {error}", file=sys.stderr)
        return flatd.exit_status(error) if isinstance(error, flatd.Error) else 1
    print(result)
    return flatd.exit_status(result)


if __name__ == "__main__":
    sys.exit(main())
