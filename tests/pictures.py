"""Remakes the manual's pictures, with a real daemon and Chromium. ./dev pictures runs it."""

import io
import tempfile
from pathlib import Path

from PIL import Image

from support import manual
from support.browser import Browser
from support.daemon import MEASUREMENTS, Daemon, flatctl

PICTURES = manual.DOCS / "pictures"


def simulate(daemon: Daemon, *flags: str) -> None:
    status, _, errors = flatctl("simulate", *flags, url=daemon.url)
    assert status == 0, errors


def terms() -> None:
    with Daemon() as daemon:
        for row in manual.term_rows():
            index = row["Fringe"]
            simulate(daemon, "--coefficients", f"{index}=1", "--remove", "none")
            latest = daemon.get(f"{MEASUREMENTS}/latest").ok()["id"]
            picture = daemon.get(
                f"{MEASUREMENTS}/{latest}/map",
                format="png",
                size=64,
                palette="diverging",
                range="-1,1",
            )
            assert picture.status == 200, picture.body
            (PICTURES / f"term-{index}.png").write_bytes(picture.body)


def screenshot(browser: Browser, url: str, width: int, height: int, path: Path) -> None:
    """Of the top of a page, once its map has been drawn; in 256 colours, to keep it small."""
    browser.look(width, height)
    browser.open(url)
    browser.find("canvas, main img")
    browser.settle()
    picture = Image.open(io.BytesIO(browser.driver.get_screenshot_as_png()))
    picture.quantize(method=Image.Quantize.LIBIMAGEQUANT).save(path, optimize=True)


def tutorial(browser: Browser) -> None:
    with tempfile.TemporaryDirectory() as name, manual.tutorial(Path(name)) as (daemon, _):
        for view in ("surface", "irregularity"):
            half = Image.open(Path(name, f"{view}.png")).resize((251, 251))
            half.save(PICTURES / f"tutorial-{view}.png", optimize=True)
        passed, undecided, _ = (result["id"] for result in daemon.history(lot=7))
        page = f"{daemon.url}/#"
        screenshot(
            browser, f"{page}/measurement/{undecided}", 1280, 700, PICTURES / "tutorial-page.png"
        )
        screenshot(
            browser, f"{page}/report/{passed}", 860, 1170, PICTURES / "tutorial-certificate.png"
        )


def live_page(browser: Browser) -> None:
    """A flat that is being polished towards its tolerance."""
    with Daemon(node="lab1") as daemon:
        for run in range(1, 25):
            power, astigmatism = 14 + 9 * 0.85**run + run * 7 % 3 / 2, 7 + 5 * 0.9**run
            simulate(
                daemon,
                f"--coefficients=power={power},astigmatism-45={astigmatism},coma-y=5,"
                "spherical=-4,trefoil-x=3,secondary-spherical=2,36=-1.5",
                f"--part=Flat 12, run {run}",
                "--source=Fizeau 1",
                "--pixel-mm=0.2",
                "--wavelength-nm=632.8",
                "--metrics=pvr",
                "--limits=surface.pv_nm<63.3",
            )
        screenshot(browser, daemon.url, 1600, 924, manual.DOCS / "dashboard.png")


if __name__ == "__main__":
    PICTURES.mkdir(exist_ok=True)
    terms()
    with Browser() as chromium:
        tutorial(chromium)
        live_page(chromium)
