"""Finds a Chromium and starts it."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, Playwright, sync_playwright

NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome", "msedge")
USUAL_PLACES = (
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    r"C:\Program Files\Google\Chrome\Application\chrome.exe",
    r"C:\Program Files (x86)\Microsoft\Edge\Application\msedge.exe",
)
OFFLINE = ("--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update")
MISSING = """The browser tests need Chromium, Chrome or Edge, and none was found. Do one of these:
  python run.py playwright install --with-deps chromium
  sudo apt-get install chromium
  set WHYGRAD_CHROMIUM to the browser's path"""


def _find(playwright: Playwright) -> str | None:
    if chosen := os.environ.get("WHYGRAD_CHROMIUM"):
        return chosen
    places = [*map(shutil.which, NAMES), playwright.chromium.executable_path, *USUAL_PLACES]
    return next((place for place in places if place and Path(place).is_file()), None)


def is_installed() -> bool:
    with sync_playwright() as playwright:
        return _find(playwright) is not None


@contextmanager
def open_chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        program = _find(playwright)
        if program is None:
            raise FileNotFoundError(MISSING)
        with playwright.chromium.launch(executable_path=program, args=list(OFFLINE)) as browser:
            yield browser
