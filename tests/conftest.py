import shutil
import subprocess

import numpy as np
import pytest


@pytest.fixture(autouse=True)
def _no_progress(monkeypatch):
    """Keep progress off standard error, where it would show only on a slow or busy machine."""
    monkeypatch.setattr("robustda.cli.console.QUIET_SECONDS", 3600)


@pytest.fixture
def draw():
    """Make normal classes 0, 1, ... with unit variances, and correlations rho between columns."""

    def make(seed, centres, sizes, rho=0.0):
        rng, centres = np.random.default_rng(seed), np.array(centres, dtype=float)
        y = np.repeat(np.arange(len(centres)), sizes)
        own, shared = rng.normal(size=(len(y), centres.shape[1])), rng.normal(size=(len(y), 1))
        return centres[y] + (1 - rho) ** 0.5 * own + rho**0.5 * shared, y

    return make


@pytest.fixture(scope="session")
def office(tmp_path_factory):
    """Converts files with LibreOffice, and gives the folder that holds the results."""
    program = shutil.which("soffice") or shutil.which("libreoffice")
    if program is None:
        pytest.skip("LibreOffice is not installed")
    folder = tmp_path_factory.mktemp("office")

    def convert(kind, *paths):
        profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
        command = [program, profile, "--headless", "--convert-to", kind, "--outdir", folder]
        subprocess.run([*command, *paths], check=True, capture_output=True)
        return folder

    return convert


QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=QUIET)
