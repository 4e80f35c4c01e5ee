"""A kill or a full disk at any moment leaves the old contract or the new one, never a mixture that passes."""

import errno
import itertools
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from searchproof import InputError
from searchproof.proofs.contract.store import commit
from tests.support.contracts import contract, files, kinds
from tests.support.files import write, write_jsonl

# For each n, a child is killed just before its nth change to the contract's folder, which is then set aside.
# It forks before any thread starts, and pays for the imports once.
KILLER = """
import itertools, os, shutil, signal, sys
import searchproof.proofs.contract.commands.accept, searchproof.proofs.contract.commands.record
from searchproof.api import execute

execute.keep = lambda *_: None
folder, name = os.path.abspath("contract"), f"contract.{sys.argv[1]}"

def die_at(step):
    steps = itertools.count()
    def hook(event, arguments):
        changes = event in ("os.rename", "os.remove", "os.mkdir", "os.rmdir") or (event == "open" and arguments[2] & 3)
        if changes and os.path.abspath(str(arguments[0])).startswith(folder) and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)
    sys.addaudithook(hook)

for step in itertools.count():
    shutil.copytree("old", "contract")
    if not (child := os.fork()):
        die_at(step)
        execute.execute(name, execute.prepare(name, {"config": "new.toml"}))
        os._exit(0)
    status = os.waitpid(child, 0)[1]
    os.rename("contract", f"killed-{step}")
    if status != signal.SIGKILL:
        sys.exit(status != 0)
"""


@pytest.fixture
def versions():
    """Two configs whose suites answer differently, with the counts alike, and the contract of each."""
    write_jsonl("cases.jsonl", [{"q": "x"}])
    write("app.py", "old = lambda q: 'old'\nnew = lambda q: 'new'\n")
    for name in ("old", "new"):
        tables = (
            f"[contract.suites.{suite_name}]\ncases = 'cases.jsonl'\ncall = 'python:app:{name}'\n"
            for suite_name in "abc"
        )
        contract("record", config=write(f"{name}.toml", "".join(tables)), dir=name)
    shutil.copytree("old", "contract")
    contract("check", config="new.toml")
    return files("old"), files("new")


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
@pytest.mark.parametrize("command", ["record", "accept"])
@pytest.mark.slow
def test_a_kill_at_any_moment_never_leaves_a_mixture_that_passes(versions, command):
    shutil.rmtree("contract")
    subprocess.run([sys.executable, "-c", KILLER, command], check=True)
    seen = set()
    for killed in sorted(Path().glob("killed-*")):
        killed.rename("contract")
        if files() in versions:
            seen.add(name := "old" if files() == versions[0] else "new")
            contract("check", config=f"{name}.toml").assert_passed()
        else:
            seen.add("mixture")
            for name, only in itertools.product(("old", "new"), "ac"):
                assert "unfinished" in kinds(contract("check", config=f"{name}.toml", only=only))
        contract("check", config="new.toml")
        contract(command, config="new.toml")
        assert (files(), len(list(Path("contract").iterdir()))) == (versions[1], 4), "the next run completes it"
        shutil.rmtree("contract")
    assert seen == {"old", "mixture", "new"}


@pytest.mark.parametrize("command", ["record", "accept"])
def test_a_disk_that_fills_at_any_moment_leaves_the_old_contract_or_the_new(versions, command, monkeypatch):
    for room in itertools.count():
        writes = itertools.count()

        def fsync(_, room=room, writes=writes):
            if next(writes) >= room:
                raise OSError(errno.ENOSPC, "No space left on device")

        monkeypatch.setattr(os, "fsync", fsync)
        with pytest.raises(InputError, match="No space left"):
            contract(command, config="new.toml")
        assert files() in versions
        assert len(list(Path("contract").iterdir())) == 4
        if files() == versions[1]:
            break
    assert room >= 8


def test_two_writers_take_turns(versions, monkeypatch):
    monkeypatch.setattr("searchproof.files.locking.WAIT_S", 0.01)
    with commit.writing(Path(), Path("contract")), pytest.raises(InputError, match="another run is writing"):
        contract("record", config="new.toml")
    assert files() == versions[0]
