"""Drives the real command line in a scratch folder."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass

COMMAND = [sys.executable, "-m", "searchproof"]


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def summary(self):
        """What `--json -` printed."""
        return json.loads(self.out)


def searchproof(*arguments, env=None, timeout=200):
    """Run a command in the working folder. Whatever happens, it must not print a traceback."""
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        capture_output=True,
        encoding="utf-8",
        env=os.environ | (env or {}),
        timeout=timeout,
        stdin=subprocess.DEVNULL,
    )
    assert "Traceback" not in done.stderr, done.stderr
    return Result(done.returncode, done.stdout, done.stderr)
