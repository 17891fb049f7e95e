"""One server and one browser for all browser tests. The server is the learner's: `whygrad start`."""

import sys
from pathlib import Path

import pytest

from tests.support.chromium import open_chromium
from tests.support.lab import Lab
from tests.support.lab_server import serve


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            item.add_marker(pytest.mark.xdist_group("browser"))


@pytest.fixture(scope="package")
def browser():
    with open_chromium() as browser:
        yield browser


@pytest.fixture(scope="package")
def course(tmp_path_factory):
    return tmp_path_factory.mktemp("my course")


@pytest.fixture(scope="package")
def lab(course, browser):
    with serve(course.parent, [sys.executable, "-m", "whygrad", "start", course.name]) as server:
        yield Lab(server, browser)
