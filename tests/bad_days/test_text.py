"""Users' text reaches the target as typed, and every output as text, whichever proof carries it."""

import html
import io
import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from searchproof.render.terminal import print_report
from tests.support.files import write, write_jsonl
from tests.support.project import PROOFS, carry_out, lay_out
from tests.support.web import web_server

ODD = "=1+1 <script>x</script> [red]y[/red] \x1b[2J ${HOME} {query} *z*"
ROWS = [{"id": "plain", "text": "an ordinary line"}, {"id": ODD, "text": ODD}]
ASKED = {
    "query": {"text": ODD},
    "recall.roundtrip": {},
    "recall.chaos": {"files": "attacks.jsonl"},
    "contract.check": {},
    "eval": {"qrels": None, "queries": "queries.jsonl", "against": "embedded", "min": None},
}


@pytest.mark.parametrize("proof", ASKED)
def test_odd_text_is_never_expanded_or_obeyed(proof):
    write_jsonl("lines.jsonl", ROWS)
    write_jsonl("queries.jsonl", [{"query": ODD}])
    write_jsonl("attacks.jsonl", [{"behavior": ODD, "query": ODD, "expected_id": ODD}])
    heard = []

    def reply(seen):
        heard.append(seen.query["q"])
        return {"results": [ROWS[proof == "query"] | {"score": 1.0}]}

    with web_server(reply) as url:
        write(
            "searchproof.toml",
            f"""
            target = "{url}/search?q={{query}}&k={{k}}"
            corpus.path = "lines.jsonl"
            contract.suites.top.queries = "queries.jsonl"
            """,
        )
        carry_out("contract.record", target="embedded")
        report = carry_out(proof, **ASKED[proof], out="out", junit="junit.xml", markdown="report.md")
    print_report(report, terminal := io.StringIO())
    page, markdown = (Path(name).read_text(encoding="utf-8") for name in ("out/report.html", "report.md"))
    assert ODD in heard
    assert "[red]y[/red]" in terminal.getvalue() and "${HOME} {query}" in terminal.getvalue()
    assert "<script>x" not in page and "<script>x</script>" in html.unescape(page)
    assert "\x1b" not in terminal.getvalue() + page + markdown
    assert ElementTree.parse("junit.xml").find(".//script") is None
    assert "${HOME} {query}" in json.dumps(report.summary())


# Python holds a byte that is not UTF-8, as in a file's name, as half a surrogate pair, which UTF-8 cannot encode.
STRAY = """
from tests.support.project import sound
STRAY = "caf\\udce9"
def in_an_id(query, k): return [*sound(query, 2), {"id": STRAY, "score": -1}]
def in_a_text(query, k): return [*sound(query, 2), {"id": "x", "score": -1, "text": STRAY, STRAY: 1}]
def in_the_tier(query, k): return {"results": sound(query, k), "tier": STRAY}
def in_the_first_hit(query, k): return [{"id": STRAY, "score": 99, "text": STRAY}, *sound(query, k)]
def in_an_error(query, k): raise OSError(f"cannot open {STRAY}")
"""


def with_a_stray_byte(proof, where):
    write("app.py", STRAY)
    lay_out(f'function = "app:{where}"')
    report = carry_out(proof, out="out", junit="junit.xml", markdown="report.md")
    print_report(report, io.StringIO())
    return report


@pytest.mark.parametrize("proof", PROOFS)
@pytest.mark.parametrize("where", ["in_an_id", "in_a_text", "in_the_tier"])
def test_a_stray_byte_beside_the_right_hits_costs_no_run_its_verdict(proof, where):
    changed = proof in ("contract.check", "rules") and where != "in_the_tier"  # each objects to one more hit
    assert with_a_stray_byte(proof, where).verdict == ("fail" if changed else "pass")


@pytest.mark.parametrize("proof", ["query", "recall.roundtrip", "contract.check", "eval"])
def test_a_stray_byte_in_a_wrong_hit_is_shown_as_its_escape(proof):
    report = with_a_stray_byte(proof, "in_the_first_hit")
    assert report.verdict == ("pass" if proof == "query" else "fail")
    assert any(b"udce9" in path.read_bytes() for path in Path("out").iterdir() if path.is_file())


@pytest.mark.parametrize("proof", PROOFS)
def test_a_stray_byte_in_an_error_is_shown_as_its_escape(proof):
    report = with_a_stray_byte(proof, "in_an_error")
    assert report.verdict == "inconclusive"
    assert "udce9" in json.dumps(report.summary())


def test_a_stray_byte_in_a_text_is_read_out_as_its_escape():
    write("app.py", STRAY)
    carry_out("init", target="python:app:in_a_text").assert_passed()
    rows = map(json.loads, Path("corpus.jsonl").read_text(encoding="utf-8").splitlines())
    assert {"id": "x", "text": "caf\\udce9"} in rows
