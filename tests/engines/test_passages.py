"""The example for passages on the real all-MiniLM-L6-v2, with faults planted in it, and questions from a real model."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.engines.install import installed
from tests.engines.servers import chosen
from tests.support.bakeoff_servers import llama_server
from tests.support.cli import searchproof
from tests.support.files import write
from tests.support.manual import ROOT

pytestmark = [pytest.mark.engines, pytest.mark.data, pytest.mark.timeout(3600)]

FAULTS = """
    import numpy as np, rag
    from model import embed, token_vectors

    LARGE = rag.Index("large")
    SHORT = np.array([embed(row["text"], 64) for row in LARGE.rows])
    SCALE = np.abs(LARGE.vectors).max() / 127

    def truncated(query, k):
        return LARGE._best(SHORT @ embed(query, 64), k, None)

    def mismatched(query, k):
        pooled = token_vectors(query).max(axis=0)
        return LARGE._best(LARGE.vectors @ (pooled / np.linalg.norm(pooled)), k, None)

    def backwards(query, k):
        return LARGE.dense(query, 30)[::-1][:k]

    def int8(query, k):
        return LARGE._best(np.round(LARGE.vectors / SCALE) * SCALE @ embed(query), k, None)
"""


@pytest.mark.skipif(not chosen("minilm"), reason="SEARCHPROOF_ENGINES leaves out minilm")
def test_the_example_decides_a_change_and_names_each_fault(data):
    env = {"PYTHONPATH": str(installed("minilm")), "HF_HUB_DISABLE_TELEMETRY": "1"}
    shutil.copytree(ROOT / "examples/rag", ".", dirs_exist_ok=True)
    for path in (data / "passages/docs").iterdir():
        write(f"docs/{'globex' if path.stem == 'wikitexts' else 'acme'}/{path.name}", "").write_bytes(path.read_bytes())
    subprocess.run([sys.executable, "index.py", "docs"], env=os.environ | env, check=True)
    write("faults.py", FAULTS)

    def compared(target, against):
        flags = ["--questions", data / "passages/questions.jsonl", "--target", target, "--against", against]
        summary = searchproof("eval", *flags, "--json", "-", env=env).summary
        print(target, summary["headline"], *(f"\n  {one['kind']}: {one['message']}" for one in summary["findings"]))
        return summary["verdict"], [one["kind"] for one in summary["findings"] if not one["data"].get("known")]

    assert compared("hybrid", "small")[0] == "pass"
    sweep = ["--target", "hybrid", "--sweep", "weight=0,0.25,0.5,0.75,1", "--against", "small", "--json", "-"]
    swept = searchproof("eval", "--questions", data / "passages/questions.jsonl", *sweep, env=env).summary
    print(swept["headline"], swept["metrics"]["runs"])
    assert (swept["verdict"], swept["metrics"]["best"]["weight"] < 1) == ("pass", True)
    assert "significant-gain" not in compared("large", "small")[1]
    causes = {"truncated": "text-truncated", "mismatched": "embedded-differently", "backwards": "out-of-order"}
    for fault, cause in causes.items():
        verdict, kinds = compared(f"python:faults:{fault}", "large")
        assert verdict == "fail" and cause in kinds[:3] and {*kinds} & {*causes.values(), "not-indexed"} == {cause}
    verdict, kinds = compared("python:faults:int8", "large")
    assert verdict == "pass" and not {*kinds} & {*causes.values()}

    assert searchproof("run", env=env).code == 0
    Path("docs/acme/chatlogs.md").unlink()
    subprocess.run([sys.executable, "index.py", "docs", "--export-only"], env=os.environ | env, check=True)
    [cause, *_] = searchproof("run", "--json", "-", env=env).summary["findings"]
    assert cause["kind"] == "unknown-ids" and all(name.startswith("acme/chatlogs.md#") for name in cause["ids"])


def test_a_real_llama_cpp_server_writes_questions_whose_answers_are_verbatim(data):
    docs = data / "passages/docs"
    with llama_server() as url:
        flags = ["--model", "openai:smol", "--base-url", url, "--model-timeout-s", 900, "--sample", 40]
        summary = searchproof("questions", "q.jsonl", "--corpus", docs, *flags, "--json", "-", timeout=3000).summary
    print(summary["metrics"], Path("q.jsonl").read_text(encoding="utf-8"))
    rows = list(map(json.loads, Path("q.jsonl").read_bytes().splitlines()))
    assert (summary["metrics"]["written"], summary["metrics"]["kept"]) == (40, len(rows))
    assert all(row["answers"][0] in (docs / row["source"]).read_text(encoding="utf-8") for row in rows)
