"""Fuzzes a server on loopback from an OpenAPI document, with schemathesis."""

import re
import subprocess
import sys


def fuzz(openapi, url, examples=30):
    """Fails on any server error, and returns how many operations were tried."""
    flags = f"--checks not_a_server_error --mode all --phases coverage,fuzzing --seed 1 --max-examples {examples}"
    flags += " --generation-database none --suppress-health-check all --no-color"
    command = [sys.executable, "-m", "schemathesis.cli", "run", str(openapi), "--url", url, *flags.split()]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", timeout=280, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return int(re.search(r"Tested: (\d+)", done.stdout)[1])
