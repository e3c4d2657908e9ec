"""Has Zygo's Mx take a measurement and save it, and shows flatd's verdict.

    python measure_mx.py D:/Parts "part=A17&limits=surface.pv_nm<63.3"

Run it on Mx's own PC, with Mx open. It exits as flatctl does. It has been tried against a stub of
the package `zygo` only, and never against an instrument.
"""

from __future__ import annotations

import argparse
import sys
import time
import urllib.parse
import uuid
from pathlib import Path
from typing import Any

import flatd

SETTLE_S = 0.5
UNFINISHED = ("empty_body", "unknown_format", "damaged_frame", "decoder_failed")


class InstrumentError(Exception):
    """The instrument gave no measurement that can be judged."""


def take_measurement(file: Path) -> None:
    try:
        from zygo import connectionmanager, instrument, mx

        connectionmanager.connect()
        instrument.measure(wait=True)
        mx.save_data(str(file))
    except ImportError as error:
        raise InstrumentError(f"{error}; give the folder that holds Mx's zygo as --zygo") from None
    except Exception as error:
        raise InstrumentError(f"Mx failed: {error!r}") from None


def read_when_whole(client: flatd.Client, file: Path, timeout_s: float) -> tuple[bytes, str]:
    """Waits until the file has stopped changing and flatd can read it. Gives it and its terms."""
    deadline, before = time.monotonic() + timeout_s, None
    while True:
        try:
            frame = file.read_bytes()
            if frame == before:
                trial = client.measure(frame, keep="none", accept="wrapped_phase")
                return frame, str(trial["fit"]["coefficients_nm"])
            before, reason = frame, "it is still being written"
        except OSError as error:  # also while Windows has it locked
            reason = str(error)
        except flatd.Error as error:
            if error.code not in UNFINISHED:
                raise
            reason = error.detail
        if time.monotonic() > deadline:
            raise InstrumentError(f"Mx saved no whole file in {timeout_s:g} s: {reason}")
        time.sleep(SETTLE_S)


def check_is_new(terms: str, record: Path) -> None:
    """If a measurement comes to nothing, Mx may save the last one again, to the last digit."""
    if record.exists() and record.read_text() == terms:
        raise InstrumentError("Mx saved the same heights as last time, so they are not this part's")
    record.write_text(terms)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="where Mx is to save its .datx files")
    parser.add_argument("query", nargs="?", default="", help="flatd's options, as a URL's query")
    parser.add_argument("--zygo", default="C:/ProgramData/Zygo/Mx/Scripting", help="holds zygo")
    parser.add_argument("--timeout-s", type=float, default=120, help="for the file to be whole")
    parser.add_argument("--retry-s", type=float, default=30, help="while flatd is away or busy")
    arguments = parser.parse_args()
    pairs = urllib.parse.parse_qsl(arguments.query, keep_blank_values=True)
    options: dict[str, Any] = dict(pairs)
    if len(options) < len(pairs):
        parser.error("the query gives an option twice")
    if not arguments.folder.is_dir():
        parser.error(f"{arguments.folder} is not a folder")
    sys.path.insert(0, arguments.zygo)

    # No file has had this name, so none that an earlier part left can be taken for this part's.
    name = f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:8]}.datx"
    file = arguments.folder.resolve() / name
    try:
        take_measurement(file)
        with flatd.Client(retry_s=arguments.retry_s) as client:
            frame, terms = read_when_whole(client, file, arguments.timeout_s)
            print(f"Mx saved {file}")
            check_is_new(terms, arguments.folder / ".last-terms")
            result = client.measure(frame, **options)
    except (InstrumentError, OSError, flatd.Error) as error:
        print(f"NOT MEASURED: {error}", file=sys.stderr)
        return flatd.exit_status(error) if isinstance(error, flatd.Error) else 1
    print(result)
    return flatd.exit_status(result)


if __name__ == "__main__":
    sys.exit(main())
