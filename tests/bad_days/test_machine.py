"""Ctrl-C, a kill, a full disk and a shared folder: nothing finished is lost, and nothing is left running."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from searchproof import InputError
from searchproof.files.locking import only_writer
from tests.support.cli import COMMAND
from tests.support.files import write
from tests.support.processes import eventually, running
from tests.support.project import PROOFS, arguments, carry_out, lay_out, sound

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals and limits")

ALIKE = ("recall.casual", "recall.chaos")  # they run and store as the round trip does
every_proof = pytest.mark.parametrize("proof", [proof for proof in PROOFS if proof not in ("query", *ALIKE)])


def with_an_earlier_result(proof):
    """A finished run of the proof, and what it left."""
    lay_out('function = "app:search"')
    write("app.py", "from tests.support.project import sound as search")
    carry_out(proof, **({"names": "embedded"} if proof == "bakeoff.collect" else {}))
    kept = [Path(".searchproof", proof, "summary.json"), *Path("contract").iterdir(), *Path().glob("bakeoff/raw/*")]
    return {path: path.read_bytes() for path in kept}


@every_proof
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill"])
def test_a_stopped_run_loses_nothing_and_leaves_no_child(proof, stop):
    earlier = with_an_earlier_result(proof)
    write("engine.py", "import os, time\ninput()\nopen('pid', 'w').write(f'{os.getpid()}\\n')\ntime.sleep(100)")
    config = Path("searchproof.toml")
    config.write_text(
        config.read_text().replace('function = "app:search"', f"command = \"'{sys.executable}' engine.py\"")
    )
    with subprocess.Popen(
        [*COMMAND, *arguments(proof)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    ) as run:
        assert eventually(lambda: Path("pid").exists() and Path("pid").read_text().endswith("\n"))
        run.send_signal(stop)
        assert "Traceback" not in run.communicate(timeout=15)[1]  # less than one query's time limit
    assert run.returncode == (130 if stop == signal.SIGINT else -stop)
    assert eventually(lambda: not running(int(Path("pid").read_text())), 20)
    summary = Path(".searchproof", proof, "summary.json")
    # Ctrl-C may leave a summary of what had finished, which is never a pass.
    assert summary.read_bytes() == earlier.pop(summary) or json.loads(summary.read_text())["verdict"] == "inconclusive"
    assert {path: path.read_bytes() for path in earlier} == earlier


@every_proof
def test_a_full_disk_is_a_clear_error_and_loses_nothing(proof):
    import resource

    earlier = with_an_earlier_result(proof)
    done = subprocess.run(
        [*COMMAND, *arguments(proof)],
        capture_output=True,
        text=True,
        # Python would cut its own bytecode caches short too, and then fail to read them for ever after.
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1", "PYTHONPATH": str(Path(__file__).parents[2])},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
        timeout=120,
    )
    assert done.returncode == 2 and "could not write" in done.stderr and "Traceback" not in done.stderr, done.stderr
    assert {path: path.read_bytes() for path in earlier} == earlier


def test_a_second_run_never_writes_into_a_folder_that_is_in_use(monkeypatch):
    lay_out('kind = "embedded"')
    monkeypatch.setattr("searchproof.files.locking.WAIT_S", 0.1)
    with only_writer(Path("mine")), pytest.raises(InputError, match="another run is writing to mine"):
        carry_out("recall.roundtrip", target=sound, out="mine")
    with only_writer(Path(".searchproof/recall.roundtrip")):
        report = carry_out("recall.roundtrip", target=sound)
    assert (report.verdict, Path(report.provenance["out"]).name) == ("pass", "recall.roundtrip-2")
