"""What this release stored opens in every later one. The samples are never to be regenerated."""

import shutil
from pathlib import Path

import pytest

from searchproof import InputError
from searchproof.proofs.contract.store.commit import state_folder
from tests.support.contracts import contract, counts, files, golden
from tests.support.web import web_server

SAMPLE = Path(__file__).parents[2] / "stored" / "contract" / "format-1"


@pytest.fixture(autouse=True)
def state(scratch_project):
    shutil.copytree(SAMPLE, ".", dirs_exist_ok=True)
    return shutil.copytree("pending", state_folder(Path(), Path("contract")))


@pytest.fixture
def deploy():
    with web_server(lambda seen: {"total": 10**20} if seen.json["q"] else (400, b"no query")) as url:
        yield {"base": "live", "targets": {"live": {"url": url}}, "only": "routes"}


def test_a_stored_contract_holds_and_recording_it_again_changes_no_byte(deploy):
    assert counts(contract("check", strict=True)) == (3, 0, 0, 0)
    assert counts(contract("check", strict=True, **deploy)) == (2, 0, 0, 0)
    contract("record", only="search,top")
    contract("record", **deploy)
    assert files() == files(SAMPLE / "contract")
    contract("verify-lock").assert_passed()


def test_a_stored_review_can_be_accepted():
    assert "a fell from 1 to 2" in str(contract("review"))
    assert contract("accept").metrics["accepted"] == 1
    assert golden()[0]["result"]["results"][0]["id"] == "b"


def test_a_stored_history_goes_on(deploy):
    assert contract("canary", history="history.jsonl", **deploy).metrics["previous"] == "ok"


@pytest.mark.parametrize(
    ("name", "commands"),
    [
        ("_meta.json", ["record", "check", "accept", "openapi", "lock"]),
        ("vendor.lock.json", ["verify-lock"]),
        ("last-check.json", ["review", "accept"]),
        ("reviewed.json", ["review", "accept"]),
        ("history.jsonl", ["canary"]),
    ],
)
def test_a_newer_format_is_refused(name, commands, deploy):
    for path in Path().rglob(name):
        path.write_bytes(
            path.read_bytes().replace(b'"format": 1', b'"format": 2').replace(b'"format":1', b'"format":2')
        )
    for command in commands:
        with pytest.raises(InputError, match="newer searchproof"):
            contract(command, **(deploy | {"history": "history.jsonl"} if command == "canary" else {}))
