"""A marked secret is sent to targets that echo it in every way, and must be found in no output."""

import base64
import sys
from pathlib import Path

import pytest

from searchproof import InputError
from searchproof.render.terminal import print_report
from tests.support.project import PROOFS, carry_out, lay_out, sound
from tests.support.web import refusing_url, web_server

MARK = "s3cret-MARK-0123"
EXPORTS = {"json": "export.json", "junit": "export.xml", "markdown": "export.md"}


def echo(seen):
    said = f"{seen.headers} {seen.query}"
    if seen.headers.get("authorization", "").startswith("Basic "):
        said += base64.b64decode(seen.headers["authorization"][6:]).decode()
    return said


ECHOES = {
    "401": lambda seen: (401, {"error": echo(seen)}),
    "503": lambda seen: (503, echo(seen).encode()),
    "HTML": lambda seen: (200, echo(seen).encode()),
    "cut off": lambda seen: (200, ("x" * 190 + seen.query["key"]).encode()),
    "wrong JSON": lambda seen: {echo(seen): 1},
    "escaped": lambda seen: (401, echo(seen).replace("-", "\\u002d").encode()),
    "redirect": lambda seen: (302, b"", {"Location": f"/search?key={seen.query['key']}"}),
    "hits": lambda seen: {"results": [hit | {"text": echo(seen), "title": echo(seen)} for hit in sound("x", 3)]},
}


def assert_kept_secret(proof, capsys):
    try:
        print_report(carry_out(proof, **EXPORTS), sys.stdout)
    except InputError as error:
        print(error)
    written = [path for path in Path().rglob("*") if path.is_file() and path.name != "searchproof.toml"]
    outputs = {str(path): path.read_bytes() for path in written} | {"terminal": "".join(capsys.readouterr()).encode()}
    assert outputs["terminal"]
    assert not [name for name, content in outputs.items() if MARK[:6].encode() in content]


@pytest.fixture(autouse=True)
def secret(monkeypatch):
    monkeypatch.setenv("SHOP", MARK)


@pytest.mark.parametrize("proof", PROOFS)
@pytest.mark.parametrize("reply", ECHOES)
def test_a_secret_that_a_server_echoes_reaches_no_output(proof, reply, capsys):
    with web_server(ECHOES[reply]) as url:
        url = url.replace("://", "://me:${SHOP}@") + "/search?q={query}&k={k}&key=${SHOP}"
        lay_out(f'url = "{url}"\nheaders = {{ X-Shop = "${{SHOP}}" }}\nretries = 0')
        assert_kept_secret(proof, capsys)


@pytest.mark.parametrize("proof", PROOFS)
@pytest.mark.parametrize(
    "keys",
    [
        'url = "REFUSING/search?q={query}&key=${SHOP}"\nretries = 0',
        f'url = "REFUSING/search?q={{query}}&api_key={MARK}"\nretries = 0',
        f'url = "ftp://me:{MARK}@127.0.0.1/{{query}}"',
        'url = "REFUSING/{query}"\ntimeout_s = "${SHOP}"',
        'command = "no-such-program-${SHOP}"',
        "command = \"sh -c 'echo $0 >&2' ${SHOP}\"",
        'command = "echo ${SHOP}"',
    ],
)
def test_a_secret_in_a_target_that_cannot_be_reached_reaches_no_output(proof, keys, capsys):
    with refusing_url() as url:
        lay_out(keys.replace("REFUSING", url))
        assert_kept_secret(proof, capsys)
