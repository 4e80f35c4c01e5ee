"""A real Chromium, driven by Playwright, for tests marked `engines`."""

import shutil
from contextlib import contextmanager

import pytest

_NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")


@contextmanager
def chromium():
    """Yields a headless browser. Playwright holds this thread's event loop until the block ends."""
    from playwright.sync_api import sync_playwright

    executable = next(filter(None, map(shutil.which, _NAMES)), None)
    if executable is None:
        pytest.skip(f"no browser on PATH (looked for {', '.join(_NAMES)})")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=executable) as browser:
        yield browser


@contextmanager
def new_page(browser, **options):
    """Yields a page, and fails if a script on it threw or opened a dialog. Options are those of `new_context`."""
    trouble = []

    def stop(dialog):
        trouble.append(f"dialog: {dialog.message}")
        dialog.stop()

    with browser.new_context(**options) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: trouble.append(str(error)))
        page.on("dialog", stop)
        yield page
    assert not trouble
