import secrets
import shutil
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import settings
from playwright.sync_api import sync_playwright

from benchmarks.servers.chromium import find_chromium, launch_chromium
from benchmarks.servers.s3_server import BUCKET, find_weed, s3_server
from tests.commands import call
from tests.drivers import Drivers

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real objects in ../shared/data are not on this machine")
    return folder


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    return folder, call("demo", "--out", folder)


@pytest.fixture
def run(demo, tmp_path):
    """A copy of the demo run."""
    return shutil.copytree(demo[0], tmp_path / "my [red] run")


@pytest.fixture
def drivers(tmp_path):
    with closing(Drivers(tmp_path)) as drivers:
        yield drivers


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    """A real S3 server, which this process and its children are set up to use."""
    if not (weed := find_weed()):
        pytest.skip("no SeaweedFS on PATH, and no micromamba to install it with")
    with s3_server(weed, tmp_path_factory.mktemp("s3")) as server, pytest.MonkeyPatch.context() as patch:
        for name, value in server.environment.items():
            patch.setenv(name, value)
        yield server


@pytest.fixture
def s3_folder(s3):
    """The URL of a new folder."""
    return f"s3://{BUCKET}/{secrets.token_hex(4)}"


@pytest.fixture(scope="module")
def browser():
    if not find_chromium():
        pytest.skip("no Chromium on PATH; set CHROMIUM to its executable")
    with sync_playwright() as playwright, launch_chromium(playwright) as browser:
        yield browser
