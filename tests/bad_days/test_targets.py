"""Whatever a target does instead of answering, every proof ends soon, and neither passes nor blames its quality."""

import contextlib
import gzip
import itertools
import json
import sys
import threading
from pathlib import Path

import psutil
import pytest

from tests.support.files import write
from tests.support.project import PROOFS, carry_out, lay_out, sound
from tests.support.web import drips, refusing_url, resets, web_server

IMPATIENT = "timeout_s = 0.5\nretries = 0\nconcurrency = 8"
every_proof = pytest.mark.parametrize("proof", PROOFS)


def hangs(seen):
    with contextlib.suppress(OSError):
        seen.connection.recv(1)


def dies_mid_reply(seen):
    seen.connection.sendall(b'HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\n{"results": [')


MISBEHAVIOURS = {
    "hangs": hangs,
    "drips": drips,
    "resets": resets,
    "dies mid-reply": dies_mid_reply,
    "not HTTP": lambda seen: seen.connection.sendall(b"SSH-2.0-OpenSSH\r\n\r\n"),
    "503": lambda seen: (503, b"<html>Service Unavailable</html>"),
    "redirect loop": lambda seen: (302, b"", {"Location": "/again"}),
}
# The service is up, but what it says is no ranking. To a contract that is a changed answer, or no answer.
WRONG_REPLIES = {
    "HTML": lambda seen: (200, b"<html>Please sign in</html>"),
    "wrong JSON": lambda seen: {"data": 7},
    "NaN": lambda seen: (200, b'{"results": [{"id": "r0", "score": NaN}]}'),
    "endless nesting": lambda seen: (200, b"[" * 50_000),
    "500": lambda seen: (500, {"error": "oops"}),
}


def at(url, keys=IMPATIENT):
    lay_out(f'url = "{url}/search?q={{query}}&k={{k}}"\n{keys}')


def verdict_of(proof):
    report = carry_out(proof)
    assert json.loads(Path(".searchproof", proof, "summary.json").read_text())["verdict"] == report.verdict
    assert report.findings, "a run that went wrong must say why"
    assert not [child for child in psutil.Process().children() if "engine.py" in " ".join(child.cmdline())]
    return report.verdict


@every_proof
@pytest.mark.parametrize("misbehaviour", MISBEHAVIOURS)
def test_a_server_that_gives_no_answer_is_inconclusive(proof, misbehaviour):
    with web_server(MISBEHAVIOURS[misbehaviour]) as url:
        at(url)
        assert verdict_of(proof) == "inconclusive"


@every_proof
@pytest.mark.parametrize("reply", WRONG_REPLIES)
def test_a_server_that_answers_with_no_ranking_never_passes(proof, reply):
    with web_server(WRONG_REPLIES[reply]) as url:
        at(url)
        assert verdict_of(proof) in (("fail", "inconclusive") if proof == "contract.check" else ("inconclusive",))


@every_proof
def test_a_refused_connection_is_inconclusive(proof):
    with refusing_url() as url:
        at(url)
        assert verdict_of(proof) == "inconclusive"


@pytest.mark.parametrize("proof", [proof for proof in PROOFS if proof != "query"])
def test_a_server_that_dies_halfway_is_inconclusive(proof):
    asked, lock = itertools.count(), threading.Lock()

    def reply(seen):
        with lock:
            alive = next(asked) < 4
        return {"results": sound(seen.query["q"], int(seen.query["k"]))} if alive else resets(seen)

    with web_server(reply) as url:
        at(url, "timeout_s = 20\nretries = 0")
        assert carry_out(proof, **{"recall.chaos": {"min_pass_at_3": 0.6}}.get(proof, {})).verdict == "inconclusive"


@pytest.mark.parametrize("proof", ["query", "knee"])  # one for each HTTP client
def test_a_reply_that_unzips_past_the_limit_is_refused(proof):
    bomb = gzip.compress(b" " * (100 << 20), compresslevel=1)
    with web_server(lambda seen: (200, bomb, {"Content-Encoding": "gzip"})) as url:
        at(url, "timeout_s = 60")
        report = carry_out(proof, **({"qps": 2, "sample": 2} if proof == "knee" else {}))
    assert report.verdict == "inconclusive" and "limit of 64 MB" in str(report)


@every_proof
@pytest.mark.parametrize("body", ["raise ValueError('no index')", "sys.exit(0)", "time.sleep(30)"])
def test_a_function_that_raises_exits_or_hangs_never_passes(proof, body):
    write("app.py", f"import sys, time\ndef search(query, k):\n    {body}\n")
    lay_out('function = "app:search"\ntimeout_s = 0.1')
    recorded_as_an_answer = proof == "contract.check" and "sleep" not in body
    assert verdict_of(proof) in (("fail", "inconclusive") if recorded_as_an_answer else ("inconclusive",))


@every_proof
@pytest.mark.parametrize("program", ["pass", "import sys\nwhile True: sys.stderr.write('noise' * 10_000)"])
def test_a_command_that_quits_or_only_floods_stderr_is_inconclusive(proof, program):
    write("engine.py", program)
    lay_out(f"command = \"'{sys.executable}' -S engine.py\"\ntimeout_s = 0.2")
    assert verdict_of(proof) == "inconclusive"
