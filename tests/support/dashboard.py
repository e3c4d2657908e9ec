"""The fixtures and the steps that the dashboard's tests share."""

import re
from collections.abc import Iterator

import pytest
from selenium.webdriver import Keys

from support.browser import CHROMIUM, DRIVER, Browser
from support.daemon import Daemon

MARKS = [
    pytest.mark.skipif(not (CHROMIUM and DRIVER), reason="needs chromium and chromedriver"),
    pytest.mark.lengthy,
]
HOSTILE = "<img src=x onerror=\"document.title='run'\">"


def _page(chromium: Browser, request: pytest.FixtureRequest) -> Iterator[Browser]:
    """Any console error fails the test, but for those that it has read. The dashboard of a module's
    `shop` stays loaded for the next test, so that fixture must leave it before its daemon stops."""
    chromium.look()
    chromium.errors()
    yield chromium
    errors = chromium.errors()
    chromium.driver.execute_script("try { localStorage.clear(); sessionStorage.clear() } catch {}")
    if "shop" not in request.fixturenames:
        chromium.leave()
    assert not errors, errors


def _lab(page: Browser) -> Iterator[Daemon]:
    with Daemon(node="lab1") as daemon:
        yield daemon
        page.leave()


page = pytest.fixture(_page, name="page")
lab = pytest.fixture(_lab, name="lab")


def shows_pv(page: Browser, text: str, within: str = "main") -> None:
    page.until(lambda: page.text(f"{within} [data-figure=PV]") == text, f"PV is {text}")


def only_failed_requests(page: Browser, *statuses: str) -> None:
    """Chromium itself logs each refused request. The page is left, or it might make more."""
    page.leave()
    others = [error for error in page.errors() if not re.search("|".join(statuses), error)]
    assert not others, others


def cells(page: Browser, rows: str) -> list[list[str]]:
    script = """return [...document.querySelectorAll(arguments[0])].map((row) =>
        [...row.children].map((cell) => cell.textContent.replaceAll("\\u00a0", " ")))"""
    return list(page.driver.execute_script(script, rows))


def enter(page: Browser, name: str, text: str) -> None:
    page.find(f"[name={name}]").send_keys(Keys.CONTROL, "a", Keys.NULL, text, Keys.ENTER)


def choose(page: Browser, name: str, value: str) -> None:
    page.find(f"[name={name}] option[value='{value}']").click()


def look_for(page: Browser, option: str) -> None:
    """Brings up its control, whichever group that is in."""
    enter(page, "find-option", option)


def tick(page: Browser, name: str, value: str) -> None:
    page.find(f"[name={name}][value={value}]").send_keys(Keys.SPACE)


def value_of(page: Browser, name: str) -> str:
    return str(page.find(f"[name={name}]").get_property("value"))
