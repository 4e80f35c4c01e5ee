"""Ctrl-C and a kill, with the embedded server and workers running."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from tests.support.changing import changing
from tests.support.cli import COMMAND
from tests.support.processes import running

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")


def until(condition):
    deadline = time.monotonic() + 200
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def stop_after_a_stage(number):
    rates = ",".join(map(str, range(20, 200)))
    flags = f"knee --items 200 --dim 8 --qps {rates} --stage-seconds 1 --max-p99-ms 5000 --workers 2 --out o --json -"
    with subprocess.Popen(
        [*COMMAND, *flags.split()],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as run:
        try:
            log = Path("o/requests.partial.jsonl")
            until(lambda: log.exists() and log.read_text().count("\n") >= 20)
            children = psutil.Process(run.pid).children(recursive=True)
            run.send_signal(number)
            out, err = run.communicate(timeout=100)
        finally:
            run.kill()
    assert len(children) == 3 and "Traceback" not in err
    until(lambda: not any(map(running, children)))
    return run.returncode, out


def test_ctrl_c_keeps_the_finished_stages_and_leaves_no_child():
    code, out = stop_after_a_stage(signal.SIGINT)
    summary = json.loads(out)
    assert (code, summary["verdict"], summary["findings"][0]["kind"]) == (130, "inconclusive", "interrupted")
    assert summary["metrics"]["stages"][0] == lines("o/stages.jsonl")[0]
    assert sum(record["stage"] == 0 for record in lines("o/requests.jsonl")) == 20


def test_a_kill_leaves_no_child_and_the_finished_stages_on_disk():
    stop_after_a_stage(signal.SIGKILL)
    assert lines("o/stages.partial.jsonl")[0]["requests"] == 20


def test_a_closed_terminal_puts_the_collection_back():
    flags = "--items 200 --dim 8 --qps 5 --write-qps 10 --stage-seconds 100 --max-p99-ms 5000"
    with (
        changing(None) as server,
        subprocess.Popen(
            [*COMMAND, "knee", "--target", server.url, *flags.split()],
            stdout=subprocess.DEVNULL,
            preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
        ) as run,
    ):
        try:
            until(lambda: server.writes > 10)
            run.send_signal(signal.SIGHUP)
            assert run.wait(timeout=100) == 130
        finally:
            run.kill()
    assert sorted(server.items) == list(range(200))
