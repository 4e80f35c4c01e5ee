"""The public functions, and `run`."""

import ast
import asyncio
import inspect
import json
from pathlib import Path

import pytest

import searchproof
from searchproof.api.commands import COMMANDS
from searchproof.config.declare import spellings
from tests.support.project import lay_out, sound


def test_every_public_name_exists_and_every_function_is_public():
    assert all(getattr(searchproof, name) for name in searchproof.__all__)
    assert {command.python_name for command in COMMANDS.values()} - {None} <= set(searchproof.__all__)


def test_a_function_shows_its_settings_to_help():
    assert {"corpus", "target", "min_pass_at_3"} <= inspect.signature(searchproof.recall_casual).parameters.keys()
    assert "[default: 600]" in searchproof.recall_casual.__doc__


def test_a_proof_runs_inside_a_notebooks_event_loop():
    lay_out('kind = "embedded"')

    async def search(query, k):
        await asyncio.sleep(0)
        return sound(query, k)

    async def cell():
        return searchproof.recall_roundtrip(target=search, min_pass_at_1=1)

    report = asyncio.run(cell())
    assert isinstance(report, searchproof.Report) and (report.verdict, report.metrics["cases"]) == ("pass", 8)


def listing(*proofs):
    gates = "[recall.roundtrip]\nmin_pass_at_1 = 1.0"
    lay_out('kind = "embedded"', f"[run]\nproofs = {json.dumps(proofs)}\n{gates}")


def test_run_takes_the_worst_verdict_and_keeps_each_summary():
    listing("recall.roundtrip", "contract.check")
    assert searchproof.run(target=sound).verdict == "pass"

    def without_r3(query, k):
        return [hit for hit in sound(query, k) if hit["id"] != "r3"]

    searchproof.run(target=without_r3, out="results", seed=5)
    summary = json.loads(Path("results/summary.json").read_text())
    parts = summary["metrics"]["reports"]
    assert summary["verdict"] == "fail"
    assert [(part["proof"], part["verdict"]) for part in parts] == [
        *[("recall.roundtrip", "fail"), ("contract.check", "fail")]
    ]
    assert parts[0] == json.loads(Path("results/recall.roundtrip/summary.json").read_text())
    assert parts[0]["provenance"]["seed"] == 5


@pytest.mark.parametrize(
    ("proofs", "said"), [((), "no proofs are listed"), (("recall.roundtrip", "recall.causal"), "recall.casual")]
)
def test_run_refuses_a_bad_list_before_it_runs_anything(proofs, said):
    listing(*proofs)
    with pytest.raises(searchproof.InputError, match=said):
        searchproof.run()
    assert not Path(".searchproof/run/recall.roundtrip").exists()


def test_the_stub_names_every_keyword_of_every_function():
    stub = ast.parse(Path(searchproof.__file__).with_suffix(".pyi").read_text())
    in_stub = {
        node.name: {argument.arg for argument in node.args.args + node.args.kwonlyargs}
        for node in stub.body
        if isinstance(node, ast.FunctionDef)
    }
    offered = {
        command.python_name: set(spellings(command.settings)) for command in COMMANDS.values() if command.python_name
    }
    assert in_stub == offered, "run scripts/write_stub.py"
