"""No command removes or replaces an input or a stranger's file, and none leaves an old pass behind."""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

import searchproof
from searchproof import InputError
from tests.support.cli import COMMAND
from tests.support.cli import searchproof as command_line
from tests.support.files import write
from tests.support.project import carry_out, lay_out, sound

EXPORTS = {"json": "export.json", "junit": "export.xml", "markdown": "export.md"}
AS_FLAGS = [word for name, path in EXPORTS.items() for word in (f"--{name}", path)]


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file() and path.parts[0][0] != "."}


@pytest.fixture(autouse=True)
def project(scratch_project):
    lay_out('function = "tests.support.project:sound"', '[run]\nproofs = ["recall.roundtrip", "contract.check"]')


@pytest.mark.parametrize(
    ("proof", "given"),
    [
        ("contract.record", {"out": "contract"}),
        ("contract.check", {"json": "contract/_meta.json"}),
        ("recall.roundtrip", {"json": "lines.jsonl"}),
        ("recall.roundtrip", {"markdown": "notes.md"}),
        ("recall.roundtrip", {"junit": "searchproof.toml"}),
        ("recall.roundtrip", {"save_baseline": "queries.csv"}),
        ("recall.chaos", {"save_attacks": "lines.jsonl"}),
        ("recall.roundtrip", {"out": "theirs"}),
        ("eval", {"out": "theirs"}),
        ("eval", {"json": "qrels.txt"}),
        ("truth", {"output": "lines.jsonl", "items": 20}),
        ("truth", {"output": "theirs/groundtruth.ivecs", "items": 20}),
        ("contract.lock", {}),
        ("demo", {"out": "theirs"}),
    ],
)
def test_a_file_that_is_not_ours_is_never_replaced(proof, given):
    theirs = ["notes.md", "contract/vendor.lock.json", "theirs/records.jsonl", "theirs/run.txt"]
    for name in [*theirs, "theirs/groundtruth.ivecs", "theirs/psalms-project/essay.txt"]:
        write(name, "the user's own")
    before = contents()
    with pytest.raises(InputError):
        carry_out(proof, **given)
    assert contents().items() >= before.items()


def test_our_own_files_are_replaced_again_and_again():
    for seed in range(2):
        carry_out("recall.chaos", out=".", save_baseline="b.json", save_attacks="a.jsonl", seed=seed, **EXPORTS)
        carry_out("truth", output="truth.ivecs", items=20, seed=seed).assert_passed()
    assert json.loads(Path("export.json").read_text())["provenance"]["seed"] == 1


def test_an_output_that_is_read_back_as_an_input_is_kept():
    compare = {"against": lambda query, k: ["r0"], "out": "drift"}
    searchproof.evaluate(queries="queries.csv", **compare)
    movers = Path("drift/movers.jsonl").read_bytes()
    searchproof.evaluate(queries="drift/movers.jsonl", **compare | {"against": sound})
    assert Path("drift/movers.jsonl").read_bytes() == movers


def test_record_deletes_only_the_golden_files_that_it_wrote():
    write("contract/golden_rules.ndjson", "the user's own")
    carry_out("contract.record")
    assert Path("contract/golden_rules.ndjson").exists()


def test_a_key_or_sheet_that_was_in_the_bakeoffs_folder_is_kept():
    write("bakeoff/key.json", '{"type": "service_account"}')
    carry_out("bakeoff.collect")
    with pytest.raises(InputError, match=r"key\.json would be replaced"):
        carry_out("bakeoff.blind")


@pytest.mark.parametrize(
    "slip", [["--corpus", "gone.csv"], ["--seed", "x"], ["--no-such-flag"], ["--config", "gone.toml"]], ids=str
)
def test_bad_input_leaves_no_earlier_pass(slip):
    searchproof.run(out="results", **EXPORTS).assert_passed()
    assert command_line("run", "--out", "results", *slip, *AS_FLAGS).code == 2
    summaries = [path for path in (Path("export.json"), Path("results/summary.json")) if path.exists()]
    assert all(json.loads(path.read_text())["verdict"] != "pass" for path in summaries)
    assert not Path("export.xml").exists() or "<error" in Path("export.xml").read_text()
    assert not Path("export.md").exists() or "PASS" not in Path("export.md").read_text().splitlines()[0]


def test_bad_input_in_a_later_proof_does_not_hide_a_failure():
    Path("contract").rename("gone")
    report = searchproof.run(target=lambda query, k: [], **EXPORTS)
    assert [part.verdict for part in (report, *report.reports)] == ["fail", "fail", "inconclusive"]
    assert report.reports[1].findings[0].kind == "bad-input" and "<failure" in Path("export.xml").read_text()
    with pytest.raises(InputError, match="holds no contract"):
        searchproof.run(**EXPORTS)
    assert json.loads(Path("export.json").read_text())["verdict"] == "inconclusive"


def test_the_stdout_device_means_stdout():
    assert (
        command_line("recall", "roundtrip", "--target", "embedded", "--json", "/dev/stdout").summary["verdict"]
        == "pass"
    )


def test_saved_attacks_that_a_person_has_edited_are_kept():
    carry_out("recall.chaos", save_attacks="a.jsonl")
    write("a.jsonl", edited := Path("a.jsonl").read_text() + '{"query": "mine", "expected_id": "r0"}\n')
    with pytest.raises(InputError, match="has been edited"):
        carry_out("recall.chaos", save_attacks="a.jsonl")
    assert Path("a.jsonl").read_text() == edited


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on a file's size")
@pytest.mark.parametrize("words", ["recall roundtrip --track h.jsonl", "contract canary --history h.jsonl"])
def test_a_history_with_room_for_part_of_a_line_is_left_as_it_was(words):
    import resource

    words += " --target embedded"
    assert command_line(*words.split()).code in (0, 1)
    Path("h.jsonl").write_bytes(before := Path("h.jsonl").read_bytes() * 5000)
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (len(before) + 20,) * 2)
    done = subprocess.run([*COMMAND, *words.split()], capture_output=True, text=True, preexec_fn=limit)
    assert (done.returncode, Path("h.jsonl").read_bytes()) == (2, before) and "h.jsonl" in done.stderr
