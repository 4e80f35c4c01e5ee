"""Signed requests, against a stand-in that checks each signature by AWS's description and without botocore."""

import hashlib
import hmac
import json
import re
import sys
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import quote

import pytest

import searchproof
from searchproof.core.search import Query
from searchproof.runner.search import ask
from tests.engines.fakes import FAKES
from tests.engines.helpers import ids, opened
from tests.support.files import write, write_jsonl
from tests.support.web import web_server

KEY_ID, SECRET, TOKEN = "AKIDMADEUPFORTESTS01", "made/up+secret/0123456789", "made/up+session/token=="
_AUTHORIZATION = re.compile(r"AWS4-HMAC-SHA256 Credential=([^/]+)/(\S+), SignedHeaders=(\S+), Signature=(\w+)")
HIT = {"results": ["a"]}


@pytest.fixture(autouse=True)
def made_up_credentials(monkeypatch, tmp_path):
    for name in ("PROFILE", "DEFAULT_PROFILE", "REGION", "DEFAULT_REGION", "WEB_IDENTITY_TOKEN_FILE"):
        monkeypatch.delenv(f"AWS_{name}", raising=False)
    for name in ("RELATIVE", "FULL"):
        monkeypatch.delenv(f"AWS_CONTAINER_CREDENTIALS_{name}_URI", raising=False)
    given = {"ACCESS_KEY_ID": KEY_ID, "SECRET_ACCESS_KEY": SECRET, "SESSION_TOKEN": TOKEN}
    given |= {"CONFIG_FILE": tmp_path / "config", "SHARED_CREDENTIALS_FILE": tmp_path / "credentials"}
    for name, value in (given | {"EC2_METADATA_DISABLED": "true"}).items():
        monkeypatch.setenv(f"AWS_{name}", str(value))
    monkeypatch.setenv("BOTO_CONFIG", str(tmp_path / "boto"))


def is_signed(seen, service, secret):
    if not (given := _AUTHORIZATION.fullmatch(seen.headers.get("authorization", ""))):
        return False
    names, stamp, digest = given[3].split(";"), seen.headers["x-amz-date"], hashlib.sha256(seen.body).hexdigest()
    scope = [stamp[:8], "eu-west-1", service, "aws4_request"]
    pairs = sorted((quote(name, safe=""), quote(value, safe="")) for name, value in seen.query.items())
    canonical = [seen.method, quote(seen.path), "&".join(map("=".join, pairs))]
    canonical += [*(f"{name}:{' '.join(seen.headers[name].split())}" for name in names), "", given[3], digest]
    text = ["AWS4-HMAC-SHA256", stamp, "/".join(scope), hashlib.sha256("\n".join(canonical).encode()).hexdigest()]
    key = f"AWS4{secret}".encode()
    for part in [*scope, "\n".join(text)]:
        key = hmac.digest(key, part.encode(), "sha256")
    return (
        (given[1], given[2], given[4]) == (KEY_ID, "/".join(scope), key.hex())
        and {"host", *(name for name in seen.headers if name.startswith("x-amz-"))} <= set(names)
        and (seen.headers["x-amz-security-token"], seen.headers["x-amz-content-sha256"]) == (TOKEN, digest)
        and "content-length" not in names  # Serverless refuses that
    )


@contextmanager
def aws(reply, service="es", secret=SECRET):
    """Yields its URL and the requests that it accepted. Like AWS, it quotes the headers of one that it refuses."""
    accepted = []

    def checked(seen):
        if not is_signed(seen, service, secret):
            return 403, {"message": f"{seen.headers.get('x-amz-security-token')} {seen.headers.get('authorization')}"}
        accepted.append(seen)
        return reply(seen)

    with web_server(checked) as url:
        yield url, accepted


def signing(service="es"):
    return {"aws_service": service, "aws_region": "eu-west-1"}


def test_setup_requests_and_the_ramp_are_signed():
    gentle = {"items": 100, "dim": 8, "qps": 20, "stage_seconds": 0.5, "max_p99_ms": 5000, "sample": 10}
    with aws(FAKES["opensearch"]()) as (url, accepted):
        targets = {"it": {"url": f"opensearch+{url}/things", **signing()}}
        [stage] = searchproof.knee(target="it", targets=targets, **gentle).metrics["stages"]
    assert (stage["errors"], stage["recall"]) == (0, 1)
    assert {"GET", "PUT", "POST"} <= {seen.method for seen in accepted}


def test_a_ramp_signs_each_request_as_it_is_sent(monkeypatch):
    minutes = iter(range(100_000))
    start = datetime.now(UTC).replace(tzinfo=None)
    monkeypatch.setattr("botocore.auth.get_current_datetime", lambda: start + timedelta(minutes=next(minutes)))
    write_jsonl("rows.jsonl", [{"id": "a", "text": "red"}])
    with aws(lambda _: HIT) as (url, accepted):
        targets = {"it": {"url": url + "/?q={query}", **signing()}}
        searchproof.knee(target="it", targets=targets, corpus="rows.jsonl", qps=20, stage_seconds=0.5, max_p99_ms=5000)
    stamps = [seen.headers["x-amz-date"] for seen in accepted]
    assert len(set(stamps)) == len(stamps) >= 10


@pytest.mark.parametrize("path", ["/a,b*/_search?q={query}", "/caf%C3%A9/{query}?z=a+b&pretty&fields=a,b:c*"])
def test_any_spelling_of_a_url_is_signed_as_aws_reads_it(path):
    with aws(lambda _: HIT) as (url, _), opened(url + path, headers={"X-Amz-Own": "a  b"}, **signing()) as target:
        assert ids(ask(target, Query("50% é+~ &a=/b"))) == ["a"]


def test_a_profile_gives_the_region_and_the_credentials(monkeypatch):
    given = {"Version": 1, "AccessKeyId": KEY_ID, "SecretAccessKey": SECRET, "SessionToken": TOKEN}
    write("login.py", f"print({json.dumps(given)!r})")
    write("config", f"[profile shop]\nregion = eu-west-1\ncredential_process = {sys.executable} login.py\n")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(Path("config").resolve()))
    monkeypatch.setenv("AWS_PROFILE", "shop")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    with aws(lambda _: HIT) as (url, _), opened(url + "/?q={query}", aws_service="es") as target:
        assert ids(ask(target, Query("red"))) == ["a"]


@pytest.mark.parametrize("variable", ["AWS_REGION", "AWS_DEFAULT_REGION"])
def test_either_variable_gives_the_region(monkeypatch, variable):
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
    monkeypatch.setenv(variable, "eu-west-1")
    with aws(lambda _: HIT, "aoss") as (url, _), opened(url + "/?q={query}", aws_service="aoss") as target:
        assert ids(ask(target, Query("red"))) == ["a"]


def test_a_login_that_has_not_expired_is_not_made_again_for_each_stage(monkeypatch):
    given = {"Version": 1, "AccessKeyId": KEY_ID, "SecretAccessKey": SECRET, "SessionToken": TOKEN}
    given["Expiration"] = (datetime.now(UTC) + timedelta(hours=1)).isoformat()
    write("login.py", f"open('logins', 'a').write('x'); print({json.dumps(given)!r})")
    config = write("config", f"[default]\ncredential_process = {sys.executable} login.py\n")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(config.resolve()))
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    with aws(lambda _: HIT) as (url, _):
        for _ in range(2):
            with opened(url + "/?q={query}", **signing()) as target:
                assert ids(ask(target, Query("red"))) == ["a"]
    assert Path("logins").read_text() == "x"


def test_serverless_is_not_filled():
    with (
        aws(FAKES["opensearch"](), "aoss") as (url, accepted),
        opened(f"opensearch+{url}/things", **signing("aoss")) as target,
        pytest.raises(searchproof.InputError, match="--existing"),
    ):
        target.store.create(8, "l2", {})
    assert {seen.method for seen in accepted} == {"GET"}


def test_a_refused_signature_is_inconclusive_and_no_credential_is_written():
    write_jsonl("rows.jsonl", [{"id": "a", "text": "red"}, {"id": "b", "text": "blue"}])
    with aws(lambda _: HIT, secret="another") as (url, _):
        targets = {"it": {"url": url + "/?q={query}", **signing()}}
        report = searchproof.recall_roundtrip(target="it", targets=targets, corpus="rows.jsonl", out="out")
    written = "".join(path.read_text() for path in Path("out").rglob("*") if path.is_file())
    assert report.verdict == "inconclusive" and "AWS4-HMAC-SHA256" in written
    assert not [secret for secret in (KEY_ID, SECRET, TOKEN) if secret in written]


def test_a_redirect_is_signed_again_but_not_for_another_host():
    elsewhere = []
    with web_server(lambda seen: elsewhere.append(seen) or HIT) as other:
        moves = {"/first": "/second", "/second": other}
        with aws(lambda seen: (307, {}, {"Location": moves[seen.path]})) as (url, accepted):
            with opened(url + "/first?q={query}", **signing()) as target:
                assert ids(ask(target, Query("red"))) == ["a"]
            assert len(accepted) == 2
    assert not [name for name in elsewhere[0].headers if name.startswith(("x-amz", "authorization"))]


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"aws_service": "es"}, "no region"),
        ({"aws_region": "eu-west-1"}, "without aws_service"),
        ({"aws_service": "opensearch"}, "aws_service"),
        (signing() | {"headers": {"Authorization": "Bearer abc"}}, "would replace"),
    ],
)
def test_keys_that_cannot_sign_are_refused(keys, said):
    with pytest.raises(searchproof.InputError, match=said), opened("http://127.0.0.1:1/?q={query}", **keys):
        pass


def test_missing_credentials_are_named(monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    with pytest.raises(searchproof.InputError, match="AWS_PROFILE"), opened("http://127.0.0.1:1/{query}", **signing()):
        pass
