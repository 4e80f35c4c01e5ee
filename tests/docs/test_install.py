"""What the README says of installing, and the scoreboard's commands. These are slow, and run with the engines."""

import os
import shlex
import subprocess
import sys

import pytest

from tests.support.manual import ROOT, shell_lines

pytestmark = [pytest.mark.engines, pytest.mark.timeout(900)]


@pytest.mark.slow
@pytest.mark.parametrize("source", [str(ROOT), f"git+{ROOT.as_uri()}"], ids=["checkout", "git"])
def test_an_installed_copy_runs_the_demo_outside_the_checkout(source, tmp_path):
    """pip builds a wheel from either. The dependencies are those of the tests' own environment."""
    if source.startswith("git+") and not (ROOT / ".git").exists():
        pytest.skip("this copy is no git repository")
    copy = tmp_path / "installed"
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", copy, source], check=True)
    env = os.environ | {"PYTHONPATH": str(copy)}
    where = "import searchproof; print(searchproof.__file__)"
    assert subprocess.check_output([sys.executable, "-c", where], env=env, text=True).startswith(str(copy))
    done = subprocess.run([copy / "bin/searchproof", "demo"], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    "line", [line for line in shell_lines(ROOT / "docs/contributing/scoreboard.md") if "python" in line]
)
def test_the_scoreboards_commands_run(line):
    arguments = shlex.split(line, comments=True)[1:]
    env = os.environ | {"PYTHONPATH": str(ROOT)}
    done = subprocess.run([sys.executable, *arguments], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
