"""Times `contract check` against syrupy on the same cases, and at ten times the size.

    pip install -r benchmarks/contract/requirements.txt
    python benchmarks/contract_speed.py [--peers PYTHON]

Each figure is a whole process, start-up included, in CPU-seconds and peak memory. Needs Linux or macOS.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import measuring

SMALL, LARGE = 25_000, 250_000
ROUNDS = 3

APP = """
def fold(word):
    return {"key": word.lower().replace("aa", "a"), "length": len(word), "weight": len(word) / 7}
"""
CONFIG = """
[contract.suites.fold]
cases = "cases.jsonl"
call = "python:app:fold"
"""
_PEER = """
import json, pytest
from app import fold

CASES = [json.loads(line) for line in open("cases.jsonl")]
"""
PEER_TESTS = {
    "a test for each case": _PEER
    + """
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["word"])
def test_fold(case, snapshot):
    assert fold(**case) == snapshot
""",
    "one test, a snapshot for each case": _PEER
    + """
def test_fold(snapshot):
    for case in CASES:
        assert fold(**case) == snapshot(name=case["word"])
""",
}


class Cost(NamedTuple):
    cpu_s: float
    peak_mb: float

    def __str__(self):
        return f"{self.cpu_s:6.2f} CPU-s {self.peak_mb:5.0f} MB"


def measure(folder, *command):
    process = measuring.run(command, cwd=folder)
    return Cost(process.cpu_s, process.peak_bytes / 1e6)


def project(folder, size):
    folder.mkdir()
    (folder / "app.py").write_text(APP)
    (folder / "searchproof.toml").write_text(CONFIG)
    with (folder / "cases.jsonl").open("w") as stream:
        stream.writelines(json.dumps({"word": f"Naam{n:x}"}) + "\n" for n in range(size))
    return folder


def ours(folder, size):
    contract = (*measuring.SEARCHPROOF, "contract")
    recording = measure(folder, *contract, "record")
    checking = min(measure(folder, *contract, "check", "--json", "summary.json") for _ in range(ROUNDS))
    assert json.loads((folder / "summary.json").read_text())["metrics"]["identical"] == size
    print(f"searchproof, {size:>7,} records: check {checking}   (record {recording})", flush=True)
    return checking


def peer(folder, python, name):
    (folder / "test_fold.py").write_text(PEER_TESTS[name])
    pytest = (python, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-p", "syrupy", "--disable-plugin-autoload")
    measure(folder, *pytest, "--snapshot-update")
    checking = measure(folder, *pytest)
    print(f"syrupy,      {SMALL:>7,} records: check {checking}   ({name})", flush=True)
    return checking


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--peers", default=sys.executable, help="a Python that has syrupy")
    python = parser.parse_args().peers
    if subprocess.run([python, "-c", "import syrupy"], capture_output=True).returncode:
        sys.exit("syrupy is missing: pip install -r benchmarks/contract/requirements.txt")
    with tempfile.TemporaryDirectory() as scratch:
        small = ours(project(Path(scratch, "small"), SMALL), SMALL)
        large = ours(project(Path(scratch, "large"), LARGE), LARGE)
        peers = {name: peer(project(Path(scratch, str(n)), SMALL), python, name) for n, name in enumerate(PEER_TESTS)}
    print()
    for name, cost in peers.items():
        print(f"{cost.cpu_s / small.cpu_s:5.1f} times as fast as syrupy with {name} (target: at least 20)")
    print(f"{large.cpu_s / small.cpu_s:5.1f} times as long for ten times the records (target: at most 10)")
    print(f"{large.peak_mb:5.0f} MB at {LARGE:,} records (target: under 300)")


if __name__ == "__main__":
    main()
