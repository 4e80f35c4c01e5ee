"""The GitHub Action's script, run as the runner would run it."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from tests.support.files import write, write_jsonl
from tests.support.web import refusing_url

ACTION = Path(__file__).parents[2] / "action.yml"
STEPS = {step.get("id"): step for step in yaml.safe_load(ACTION.read_text(encoding="utf-8"))["runs"]["steps"]}


def act(args):
    files = {name: write(name, "").resolve() for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")}
    given = {name: value.replace("${{ inputs.args }}", args) for name, value in STEPS["prove"]["env"].items()}
    environment = (
        os.environ | given | {name: str(path) for name, path in files.items()} | {"RUNNER_TEMP": str(Path.cwd())}
    )
    script = write("step.py", STEPS["prove"]["run"])
    done = subprocess.run([sys.executable, script], env=environment, capture_output=True, encoding="utf-8", timeout=200)
    assert not done.stderr
    outputs = dict(line.split("=", 1) for line in files["GITHUB_OUTPUT"].read_text().splitlines())
    summary = files["GITHUB_STEP_SUMMARY"].read_text(encoding="utf-8")
    return SimpleNamespace(code=done.returncode, log=done.stdout, summary=summary, **outputs)


def test_no_input_is_pasted_into_a_script():
    assert not [step for step in STEPS.values() if "${{" in step.get("run", "")]


def test_installing_holds_every_package_of_the_job_at_its_version():
    write("site/numpy-2.0.1.dist-info/METADATA", "Name: numpy\nVersion: 2.0.1\n")
    write("site/pip.py", "import sys; print(sys.argv[-1], open(sys.argv[sys.argv.index('--constraint') + 1]).read())")
    here = Path.cwd()
    given = {"PYTHONPATH": str(here / "site"), "SOURCE": str(here), "RUNNER_TEMP": str(here), "EXTRAS": "redis"}
    command = [sys.executable, "-S", write("step.py", STEPS["install"]["run"])]
    done = subprocess.run(command, env=os.environ | given, capture_output=True, text=True, check=True, timeout=60)
    assert done.stdout.split() == [".[redis]", "numpy===2.0.1"]


def test_no_example_installs_searchproof_by_name_from_a_registry():
    examples = [path for kind in ("yml", "toml", "md", "py") for path in ACTION.parent.glob(f"examples/**/*.{kind}")]
    by_name = re.compile(r"pip install.*[ ']searchproof(\[[\w,]+\])?('|$| (?!@))", re.MULTILINE)
    assert examples and not [path.name for path in examples if by_name.search(path.read_text(encoding="utf-8"))]


def test_a_pass_leaves_its_results_and_expands_nothing():
    write("engine.py", "def search(query, k): return [query]")
    done = act("query '$(touch made) ${HOME}' --target python:engine:search")
    assert (done.code, done.verdict) == (0, "pass")
    assert {"report.html", "report.md", "junit.xml", "summary.json"} <= {
        file.name for file in Path(done.results).iterdir()
    }
    assert "PASS" in done.summary
    assert "$(touch made) ${HOME}" in done.log
    assert not Path("made").exists()


def test_a_windows_path_keeps_its_backslashes(monkeypatch):
    monkeypatch.setenv("RUNNER_OS", "Windows")
    write("engine.py", "def search(query, k): return [query]")
    assert r"data\books.csv" in act(r"query data\books.csv --target python:engine:search").log


def test_a_failed_gate_fails_the_step_and_is_in_the_summary():
    write("engine.py", "def search(query, k): return ['a']")
    write_jsonl("corpus.jsonl", [{"id": "a", "text": "red shoes"}, {"id": "b", "text": "blue hat"}])
    done = act("recall roundtrip --corpus corpus.jsonl --target python:engine:search --min-pass-at-1 1")
    assert (done.code, done.verdict) == (1, "fail")
    assert "FAIL" in done.summary


def test_an_outage_is_inconclusive_and_stops_the_job():
    with refusing_url() as url:
        done = act(f"query shoes --target {url}")
    assert (done.code, done.verdict) == (3, "inconclusive")
    assert "INCONCLUSIVE" in done.summary


@pytest.mark.parametrize("args", ["run", "run --help", "run --out=here", "query 'unclosed"])
def test_no_verdict_is_never_a_pass(args):
    done = act(args)
    assert (done.code, done.verdict) == (2, "error")
    assert "::error" in done.log


def test_the_runner_reads_no_commands_while_hits_are_printed():
    write("engine.py", "def search(query, k): return ['::warning::from a hit']")
    before, after = act("query shoes --target python:engine:search").log.split("::warning::from a hit")
    token = before.splitlines()[0].removeprefix("::stop-commands::")
    assert len(token) >= 32
    assert f"::{token}::" in after.splitlines()


@pytest.mark.engines
def test_actionlint_accepts_the_action_and_its_use():
    if not shutil.which("actionlint"):
        pytest.skip("actionlint is not on PATH")
    Path(".git").mkdir()
    write("action/action.yml", ACTION.read_text(encoding="utf-8"))
    use = {"id": "proof", "uses": "./action", "with": {"args": "run", "extras": "postgres", "artifact": "results"}}
    job = {"runs-on": "ubuntu-latest", "steps": [use, {"if": "steps.proof.outputs.verdict == 'pass'", "run": "ls"}]}
    write(".github/workflows/ci.yml", yaml.safe_dump({"on": "push", "jobs": {"prove": job}}))
    done = subprocess.run(["actionlint"], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")
