"""Users' text reaches the target as typed, and every output as text, whichever proof carries it."""

import html
import io
import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from searchproof.render.terminal import print_report
from tests.support.files import write, write_jsonl
from tests.support.project import carry_out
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
