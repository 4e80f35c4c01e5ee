import pytest

from searchproof import InputError
from searchproof.config.environment import expand
from searchproof.core.secrets import is_credential, public_url, redact, scrub


@pytest.mark.parametrize(
    "name", ["Authorization", "X-Api-Key", "apiKey", "key", "SEARCH_TOKEN", "PGPASSWORD", "X-TYPESENSE-API-KEY"]
)
def test_a_credential_is_known_by_its_name(name):
    assert is_credential(name)


@pytest.mark.parametrize("name", ["author", "keywords", "tokenizer", "sort_key", "primaryKey", "max_tokens", "passage"])
def test_a_value_that_replies_may_hold_is_never_blanked_in_them(name):
    expand({"url": f"http://h/?{name}=Shakespeare", "body": {name: "Shakespeare"}})
    assert scrub(b"by Shakespeare") == b"by Shakespeare"


def test_credentials_typed_into_a_url_are_left_out_of_it_and_of_later_messages():
    assert public_url("http://me:p%40ssword1@h/s?q={query}&api_key=abcd1234") == "http://h/s?q={query}&api_key=***"
    assert redact("denied: p@ssword1, abcd1234") == "denied: ***, ***"


def test_a_reference_is_shown_in_place_of_its_value(monkeypatch):
    monkeypatch.setenv("SHOP", "t0p/secret")
    assert expand({"Authorization": "Bearer ${SHOP}"}) == {"Authorization": "Bearer t0p/secret"}
    assert str(InputError("got t0p%2Fsecret")) == "got ${SHOP}"
    assert scrub(b'{"echo": "t0p/secret"}') == b'{"echo": "***"}'


def test_a_variable_that_is_not_set_is_named():
    with pytest.raises(InputError, match="NOT_SET_ANYWHERE is not set"):
        expand("${NOT_SET_ANYWHERE}")
