import os
import signal
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from searchproof.api import execute
from searchproof.core import secrets
from searchproof.core.kinds import kind_of

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job starts with Ctrl-C ignored


@pytest.fixture(autouse=True)
def scratch_project(tmp_path, monkeypatch):
    """Each test works in an empty folder, and leaves no module, cache or secret behind."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SEARCHPROOF_CACHE", str(tmp_path / ".cache"))
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(secrets, "_known", secrets._Known())
    before = set(sys.modules)
    yield
    for name in set(sys.modules) - before:
        if str(getattr(sys.modules[name], "__file__", "")).startswith(str(tmp_path)):
            del sys.modules[name]


@pytest.fixture(autouse=True)
def every_kind_is_declared(monkeypatch):
    """Some kinds are computed, and one that the table lacks would stop `run` alone."""
    keep = execute.keep

    def checked(report, out):
        for finding in report.findings:
            kind_of(finding)
        keep(report, out)

    monkeypatch.setattr(execute, "keep", checked)


@pytest.fixture
def clock(monkeypatch):
    """Puts the knee and the open loop on a fake clock."""
    from tests.support.clock import fake_clock

    with fake_clock(monkeypatch) as clock:
        yield clock


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets, for tests marked `data`."""
    folder = Path(os.environ.get("SEARCHPROOF_DATA", "unset"))
    if not folder.is_dir():
        pytest.fail("SEARCHPROOF_DATA must name the folder of data sets; make test-data sets it from DATA")
    return folder
