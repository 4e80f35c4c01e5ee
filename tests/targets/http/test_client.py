import base64
import ssl
import time
from email.utils import formatdate
from pathlib import Path

import pytest
import trustme

from searchproof import InputError
from searchproof.core.search import Query
from searchproof.runner.search import ask
from searchproof.targets.http.client import HttpClient, HttpOptions
from searchproof.targets.http.messages import Response
from tests.engines.helpers import ids, opened
from tests.support.web import refusing_url, web_server

FOUND = {"results": ["a"]}
SECRET = "marked-secret-123"


def asked(url, path="/s?q={query}", **keys):
    with opened(url + path, **keys) as target:
        return ask(target, Query("red"))


def recording(reply=FOUND):
    seen = []
    return seen, web_server(lambda each: seen.append(each) or (reply(each) if callable(reply) else reply))


def test_retry_after_is_waited_out():
    times = []

    def throttled(seen):
        times.append(time.monotonic())
        return FOUND if len(times) > 1 else (429, {}, {"Retry-After": "1.5"})

    with web_server(throttled) as url:
        assert ids(asked(url)) == ["a"]
    assert times[1] - times[0] > 1.4


def test_a_retry_after_of_hours_ends_the_case_at_once():
    seen, server = recording((503, {}, {"Retry-After": "86400"}))
    with server as url:
        assert asked(url).failure.outage
    assert len(seen) == 1


def test_retry_after_may_be_a_date_or_nonsense():
    def seconds(value):
        return Response(429, b"", {"retry-after": value}).error().retry_after_s

    assert seconds(formatdate(time.time() + 100, usegmt=True)) == pytest.approx(100, abs=20)
    assert (seconds("soon"), seconds("-5"), seconds("nan")) == (None, 0, 0)


def test_a_redirect_on_the_same_host_keeps_the_credentials_and_the_body():
    seen, server = recording(lambda each: FOUND if each.path == "/new" else (307, {}, {"Location": "/new"}))
    with server as url:
        assert ids(asked(url, "/old", body={"q": "{query}"}, headers={"Authorization": SECRET})) == ["a"]
    assert (seen[1].headers["authorization"], seen[1].json) == (SECRET, {"q": "red"})


@pytest.mark.parametrize("keys", [{}, {"body": {"q": "{query}"}}])
@pytest.mark.parametrize("status", [302, 303, 307])
def test_a_redirect_to_another_host_carries_no_header_of_ours(status, keys):
    seen, other = recording()
    with other as there, web_server(lambda _: (status, {}, {"Location": there})) as url:
        headers = {"X-Api-Key": SECRET, "X-Tenant": SECRET}
        assert ids(asked(url.replace("//", f"//me:{SECRET}@"), headers=headers, **keys)) == ["a"]
    assert not seen[0].headers.keys() & {"authorization", "x-api-key", "x-tenant"}
    assert bool(seen[0].body) == (bool(keys) and status != 303)


@pytest.mark.parametrize("keys", [{"path": f"/?q={{query}}&key={SECRET}"}, {"body": {"api_key": SECRET}}])
def test_a_redirect_that_would_hand_over_a_credential_is_not_followed(keys):
    seen, other = recording()

    def redirect(each):
        return 307, {}, {"Location": f"{there}/?key={each.query.get('key')}"}

    with other as there, web_server(redirect) as url:
        failure = asked(url, **keys).failure
    assert not seen and "would be sent a credential" in failure.message and SECRET not in failure.message


def test_a_loop_of_redirects_ends():
    with web_server(lambda _: (302, {}, {"Location": "/again"})) as url:
        assert asked(url).failure.kind == "redirects"


@pytest.mark.parametrize("scheme", ["http://", ""])
def test_requests_go_through_the_proxy_with_its_login(scheme):
    seen, proxy = recording()
    with proxy as through, refusing_url() as url:
        assert ids(asked(url, proxy=through.replace("http://", f"{scheme}me:{SECRET}@"))) == ["a"]
    assert seen[0].headers["host"] == url.removeprefix("http://")
    assert base64.b64decode(seen[0].headers["proxy-authorization"].split()[1]).decode() == f"me:{SECRET}"


def test_a_proxy_that_is_down_or_refuses_is_named_as_the_cause():
    with refusing_url() as url, refusing_url() as down, web_server(lambda _: FOUND) as no_tunnels:
        assert "Is the proxy running?" in asked(url, proxy=down, retries=0).failure.message
        secure = url.replace("http", "https")
        assert "the proxy answered 501" in asked(secure, proxy=no_tunnels, retries=0).failure.message


def test_the_environments_proxy_is_chosen_except_for_no_proxy_and_loopback(monkeypatch):
    monkeypatch.setenv("https_proxy", "http://proxy.example:3128")
    monkeypatch.setenv("no_proxy", ".inside.example")
    hosts = ("search.example", "a.inside.example", "localhost", "127.0.0.1")
    chosen = [HttpClient(HttpOptions(url=f"https://{host}/")).proxy for host in hosts]  # nothing is sent
    assert chosen == ["http://proxy.example:3128", None, None, None]


def test_a_private_authority_is_trusted_only_when_it_is_named():
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path("ca.pem")
    trustme.CA().cert_pem.write_to_path("other.pem")
    with web_server(lambda _: FOUND, tls) as url:
        assert ids(asked(url, ca_file="ca.pem")) == ["a"]
        for keys in ({}, {"ca_file": "other.pem"}):
            message = asked(url, **keys).failure.message
            assert "certificate verify failed" in message and "ca_file" in message


@pytest.mark.parametrize("keys", [{"ca_file": "junk.pem"}, {"headers": {"X": "a\r\nb"}}, {"proxy": "socks5://h:1"}])
def test_a_setting_that_cannot_work_is_refused_before_anything_is_sent(keys):
    Path("junk.pem").write_text("junk")
    with refusing_url() as url, pytest.raises(InputError):
        asked(url, **keys)
