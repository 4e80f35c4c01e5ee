"""A vendored contract is shown to be the one that was released."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest

from searchproof import InputError
from searchproof.proofs.contract.store import commit
from tests.support.contracts import contract, files, kinds, suite
from tests.support.files import write


@pytest.fixture(autouse=True)
def vendored(scratch_project):
    contract("record", suites=suite() | suite(name="second"))
    contract("lock", release="v1.2.0")
    return shutil.copytree("contract", Path("port/vendor"))


def test_the_lock_has_each_files_hash_and_the_release(vendored):
    contents = files()
    lock = json.loads(contents.pop("vendor.lock.json"))
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}
    assert lock == {"format": 1, "release": "v1.2.0", "files": hashes}
    write(vendored / ".gitattributes", "* -text")
    contract("verify-lock", dir=vendored).assert_passed()


@pytest.mark.parametrize(("suites", "verdict"), [(["search", "second"], "pass"), (["search"], "fail")])
def test_a_fresh_recording_by_another_version_keeps_the_lock_if_it_is_the_same(monkeypatch, suites, verdict):
    for path in Path("contract").iterdir():
        if path.name != "vendor.lock.json":
            path.unlink()
    monkeypatch.setattr(commit, "__version__", "7.0.0rc1")
    contract("record", suites={name: suite(name=name)[name] for name in suites})
    report = contract("verify-lock")
    assert "7.0.0rc1" in Path("contract/_meta.json").read_text()
    assert (report.verdict, report.metrics["changed"]) == (verdict, verdict == "fail")


def test_changed_missing_and_extra_files_are_named(vendored):
    write(vendored / "golden_search.ndjson", "{}")
    (vendored / "golden_second.ndjson").unlink()
    write(vendored / "old/notes.txt", "")
    report = contract("verify-lock", dir=vendored)
    assert report.verdict == "fail"
    assert {finding.kind: finding.ids for finding in report.findings} == {
        "changed": ["golden_search.ndjson"],
        "missing": ["golden_second.ndjson"],
        "extra": ["old/notes.txt"],
    }


def test_converted_line_endings_fail_with_their_cause(vendored):
    (vendored / "_meta.json").write_bytes(files()["_meta.json"].replace(b"\n", b"\r\n"))
    assert kinds(contract("verify-lock", dir=vendored)) == ["changed", "line-endings"]


def test_no_lock_is_no_pass(vendored):
    (vendored / "vendor.lock.json").unlink()
    with pytest.raises(InputError, match="contract lock"):
        contract("verify-lock", dir=vendored)
