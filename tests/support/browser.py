"""Headless Chromium, driven as a person would drive it."""

import base64
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from selenium import webdriver
from selenium.common.exceptions import WebDriverException
from selenium.webdriver.chrome.service import Service

from support.daemon import wait_until

CHROMIUM, DRIVER = shutil.which("chromium"), shutil.which("chromedriver")

_FOLLOW_LINK = """const [place, done] = arguments;
addEventListener("hashchange", () => done(), { once: true });
location.hash = place;"""


class Browser:
    def __init__(self) -> None:
        options = webdriver.ChromeOptions()
        options.binary_location = CHROMIUM
        for flag in (
            "--headless",
            "--no-sandbox",  # which root cannot have; it opens only our own pages
            "--disable-dev-shm-usage",
            "--hide-scrollbars",
            "--disable-background-networking",
            "--disable-component-update",
            # One process serves every page, which saves a quarter of the work of loading one.
            "--disable-site-isolation-trials",
            "--disable-features=BackForwardCache,ProactivelySwapBrowsingInstance,RenderDocument,"
            "SpareRendererForSitePerProcess",
            "--disable-gpu",
            "--force-color-profile=srgb",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        self.driver = webdriver.Chrome(service=Service(DRIVER), options=options)
        self.look()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.driver.quit()

    def command(self, name: str, **parameters: Any) -> Any:
        return self.driver.execute_cdp_cmd(name, parameters)

    def look(self, width: int = 1920, height: int = 1080, scheme: str = "light") -> None:
        self.command(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=height,
            deviceScaleFactor=1,
            mobile=False,
        )
        self.command(
            "Emulation.setEmulatedMedia",
            features=[{"name": "prefers-color-scheme", "value": scheme}],
        )

    def open(self, url: str) -> None:
        """Follows a link within the dashboard, for a sixth of the work of loading it. The address
        that is already open is loaded again."""
        base, _, place = url.partition("#")
        open_base, _, open_place = self.driver.current_url.partition("#")
        if base != open_base:
            self.driver.get(url)
        elif place and place != open_place:
            self.driver.execute_async_script(_FOLLOW_LINK, place)
        else:
            self.leave()
            self.driver.get(url)
        self.settle()

    def leave(self) -> None:
        if self.driver.current_url != "about:blank":
            self.driver.get("about:blank")

    def settle(self) -> None:
        self.until(lambda: not self.all("[aria-busy]"), "the page has loaded")

    def until(self, condition: Callable[[], object], what: str) -> None:
        def holds() -> object:
            try:
                return condition()
            except WebDriverException:  # the element has yet to come, or has just been replaced
                return False

        try:
            wait_until(holds, what, every_s=0.04)  # each look is work for three processes
        except TimeoutError as error:
            raise TimeoutError(
                f"{error}; the page says:\n{self.text('body')}\n{self.errors()}"
            ) from None

    def all(self, selector: str) -> list[Any]:
        return list(self.driver.find_elements("css selector", selector))

    def find(self, selector: str) -> Any:
        self.until(lambda: self.all(selector), f"there is a {selector}")
        return self.all(selector)[0]

    def text(self, selector: str = "main") -> str:
        return str(
            self.driver.execute_script(
                "return document.querySelector(arguments[0])?.innerText ?? ''", selector
            )
        )

    def shows(self, words: str, selector: str = "main") -> None:
        self.until(lambda: words in self.text(selector), f"{selector} says {words}")

    def press(self, words: str) -> None:
        path = f"//*[self::a or self::button or self::label][normalize-space()='{words}']"
        self.until(
            lambda: self.driver.find_element("xpath", path).click() or True, f"{words} is pressed"
        )

    def drop(self, *files: Path, on: str = "h1") -> None:
        target = self.find(on)
        self.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", target)
        box = self.driver.execute_script("return arguments[0].getBoundingClientRect()", target)
        data = {"items": [], "files": list(map(str, files)), "dragOperationsMask": 1}
        for kind in ("dragEnter", "dragOver", "drop"):
            self.command(
                "Input.dispatchDragEvent", type=kind, x=box["x"] + 9, y=box["y"] + 9, data=data
            )

    def errors(self) -> list[str]:
        """Since the last call."""
        return [
            line["message"]
            for line in self.driver.get_log("browser")
            if line["level"] in ("SEVERE", "WARNING")
        ]

    def screenshot(self) -> bytes:
        """Of the whole page."""
        size = self.command("Page.getLayoutMetrics")["cssContentSize"]
        return base64.b64decode(
            self.command(
                "Page.captureScreenshot", captureBeyondViewport=True, clip=size | {"scale": 1}
            )["data"]
        )

    def pdf(self, inches: tuple[float, float] = (8.27, 11.69)) -> bytes:
        return base64.b64decode(
            self.command("Page.printToPDF", paperWidth=inches[0], paperHeight=inches[1])["data"]
        )
