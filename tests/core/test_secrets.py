import base64
from urllib.parse import quote, quote_plus

import pytest

from searchproof import InputError
from searchproof.config.environment import expand
from searchproof.core.secrets import hide, is_credential, public_url, redact
from searchproof.core.wording import clip


@pytest.mark.parametrize(
    "name", ["Authorization", "X-Api-Key", "apiKey", "key", "SEARCH_TOKEN", "PGPASSWORD", "X-TYPESENSE-API-KEY"]
)
def test_a_credential_is_known_by_its_name(name):
    assert is_credential(name)


@pytest.mark.parametrize("name", ["author", "keywords", "tokenizer", "sort_key", "primaryKey", "max_tokens", "passage"])
def test_a_value_that_replies_may_hold_is_never_blanked_in_them(name):
    expand({"url": f"http://h/?{name}=Shakespeare", "body": {name: "Shakespeare"}})
    assert hide("Shakespeare") == "Shakespeare"


def test_credentials_typed_into_a_url_are_left_out_of_it_and_of_later_messages():
    assert public_url("http://me:p%40ssword1@h/s?q={query}&api_key=abcd1234") == "http://h/s?q={query}&api_key=***"
    assert redact("denied: p@ssword1, abcd1234") == "denied: ***, ***"


def test_a_reference_is_shown_in_place_of_its_value(monkeypatch):
    monkeypatch.setenv("SHOP", "t0p/secret")
    assert expand({"Authorization": "Bearer ${SHOP}"}) == {"Authorization": "Bearer t0p/secret"}
    assert str(InputError("got t0p%2Fsecret")) == "got ${SHOP}"
    assert hide({"echo": "t0p/secret"}) == {"echo": "***"}


def test_a_variable_that_is_not_set_is_named():
    with pytest.raises(InputError, match="NOT_SET_ANYWHERE is not set"):
        expand("${NOT_SET_ANYWHERE}")


SECRET = "first part9/second+third77=="
SPELLINGS = {
    "JSON": SECRET.replace("/", "\\/").replace("=", "\\u003d").replace("+", "\\u002B"),
    "JSON in JSON": SECRET.replace("/", "\\\\\\/"),
    "every character escaped": "".join(f"\\u{ord(character):04x}" for character in SECRET),
    "URL": quote(SECRET, safe=""),
    "URL, in lower case and twice": quote(quote(SECRET, safe="").replace("%2F", "%2f")),
    "form": quote_plus(SECRET),
    "HTML": SECRET.replace("/", "&#x2F;").replace("=", "&equals;").replace("+", "&#43;"),
    "base64": base64.b64encode(SECRET.encode()).decode().rstrip("="),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_secret_is_hidden_however_it_is_escaped(spelling):
    expand({"headers": {"X-Unheard-Of": SECRET}})
    assert hide(f"got {SPELLINGS[spelling]}.") == redact(f"got {SPELLINGS[spelling]}.") == "got ***."


@pytest.mark.parametrize("before", ["", "a", "ab"])
def test_a_secret_is_hidden_within_a_longer_base64_text(before):
    expand({"headers": {"X-Unheard-Of": SECRET}})
    assert "***" in hide(base64.urlsafe_b64encode(f"{before}{SECRET}!".encode()).decode())


@pytest.mark.parametrize(
    ("header", "echo"),
    [
        ({"Cookie": "theme=dark; sid=c00kie-value"}, "c00kie-value"),
        ({"Authorization": 'Token token="t0ken-value"'}, "t0ken-value"),
        ({"Authorization": "Basic " + base64.b64encode(b"me:pa55-word").decode()}, "pa55-word"),
        ({"X-User": "eyJhbGciOiJIUzI1NiJ9abc123"}, "eyJhbGciOiJIUzI1NiJ9abc123"),
    ],
)
def test_a_part_of_a_header_that_is_echoed_alone_is_hidden(header, echo):
    expand({"headers": header})
    assert hide([f"<{echo}>"]) == ["<***>"]


def test_what_is_plainly_no_secret_stays_in_data(monkeypatch):
    monkeypatch.setenv("BASE", "https://shop.example.org")
    monkeypatch.setenv("INDEX", "products-2026")
    expand({"url": "${BASE}/${INDEX}", "headers": {"Accept": "application/json", "X-Tenant": "acme-corp-01"}})
    data = "https://shop.example.org/products-2026 application/json acme-corp-01"
    assert hide(data) == data


def test_a_password_that_is_an_ordinary_word_is_hidden_only_where_it_is_an_echo():
    public_url("http://admin:password@host/")
    assert hide(["password-reset-0", "reset your password"]) == ["password-reset-0", "reset your password"]
    assert hide(["password", "as admin:password"]) == ["***", "as ***"]


def test_a_secret_is_hidden_before_a_text_is_cut():
    expand({"headers": {"X-Unheard-Of": SECRET}})
    assert "first" not in clip("x" * 190 + SECRET + "x" * 50)


@pytest.mark.parametrize("password", ["pa/ss9word", "pa#ss9word", "pa?ss9word", "p@ss9word", "5432/ss9word"])
def test_a_password_with_a_reserved_character_is_left_out_of_a_url(password):
    assert public_url(f"postgresql://me:{password}@host:5432/db?table=t") == "postgresql://host:5432/db?table=t"
    assert "ss9word" not in redact('no database "ss9word@host"')


@pytest.mark.parametrize(
    "url", ["http://h:80/s?q={query}&by=a@b.org", "http://h:80/@team/s?q={query}", "http://h/u/a@b.org/{query}"]
)
def test_an_at_sign_after_the_host_is_no_login(url):
    assert public_url(url) == url


def test_a_password_from_the_environment_may_hold_any_character(monkeypatch):
    monkeypatch.setenv("DB", "pa/ss#9@word")
    assert expand("postgresql://me:${DB}@host/db") == "postgresql://me:pa%2Fss%239%40word@host/db"


def test_a_credential_typed_into_a_command_is_left_out():
    assert public_url("command:port --token abcd1234 --k 3") == "command:port --token *** --k 3"
