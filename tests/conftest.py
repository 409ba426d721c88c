import os
import shutil
from pathlib import Path

import pytest

# Test processes run side by side, one core each. Nothing may reach wandb's servers.
os.environ.update(OMP_NUM_THREADS="1", WANDB_MODE="offline", WANDB_ERROR_REPORTING="false")
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # for the tests that import onnxruntime themselves

from tests.support.running import TINY, Command, only_run, require, succeed

DATA = Path(os.environ.get("SIGNDET_TEST_DATA", Path(__file__).parents[2] / "shared/data"))


@pytest.fixture(scope="session")
def data():
    require(DATA.is_dir(), f"no real data at {DATA}; set SIGNDET_TEST_DATA")
    return DATA.resolve()


@pytest.fixture(scope="session", autouse=True)
def with_a_cache_of_its_own(tmp_path_factory):
    os.environ["SIGNDET_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("WANDB_CACHE_DIR", "WANDB_DATA_DIR", "WANDB_CONFIG_DIR"):
        monkeypatch.setenv(name, str(tmp_path / ".wandb"))


@pytest.fixture
def signdet(capfd):
    return Command(capfd)


@pytest.fixture(scope="session")
def demo_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    places = f"data_dir={folder}/data", f"output_dir={folder}/runs"
    succeed("train", *TINY, "split=overlap_subset", *places)
    return only_run(folder / "runs")


@pytest.fixture(scope="session")
def sample_run(tmp_path_factory, data):
    folder = tmp_path_factory.mktemp("sample")
    places = f"data_dir={folder}/data", f"output_dir={folder}/runs"
    succeed("train", "dataset=custom", f"dataset.root={data}/sample", "split.seed=1", *places)
    return only_run(folder / "runs")


@pytest.fixture
def open_page():
    """Opens a file in Chromium, and fails on a console error or any request beyond that file."""
    from playwright.sync_api import sync_playwright

    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
    require(chromium, "no chromium on PATH")
    trouble = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)

        def opened(path, width=1280):
            page, url = (
                browser.new_page(viewport={"width": width, "height": 900}),
                path.resolve().as_uri(),
            )
            page.on("console", lambda m: m.type == "error" and trouble.append(m.text))
            page.on("pageerror", trouble.append)
            page.on("request", lambda r: r.url.startswith((url, "data:")) or trouble.append(r.url))
            page.goto(url)
            return page

        yield opened
        browser.close()
    assert trouble == []
