"""Remembers secret values as they are read, so that they can be kept out of everything written."""

import base64
import json
import os
import re
from urllib.parse import quote, quote_plus, unquote

_CREDENTIAL_NAME = re.compile(
    r"(token|secret|password|passwd|apikey|credentials?)\b|\b(auth|authorization|cookie|pass|pwd|sig|signature)\b"
    r"|(?<!sort )(?<!primary )(?<!partition )(?<!shard )(?<!routing )(?<!group )(?<!cache )(?<!id )\bkey$"
)
_URL_LOGIN = re.compile(r"(?<=://)([^/?#\s]*)@")
_URL_PARAMETER = re.compile(r"(?<=[?&])([^=&#\s]+)=([^&#\s{}]+)(?=$|[&#\s])")
_MASK = "***"

# Blanking every "1" or "app" would wreck a message and protect nothing.
_SHORTEST = 4
# A reply is data that gets scored, so only a value too long to be there by chance is blanked in it.
_SHORTEST_IN_REPLIES = 8

_masks: dict[str, str] = {}
_credentials: set[str] = set()


def is_credential(name: str) -> bool:
    """Whether a header, key or variable of this name would hold a credential."""
    parts = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name)  # whole words, so that "author" is not "auth"
    return bool(_CREDENTIAL_NAME.search(parts.lower()))


def remember(value: str, *, mask: str = _MASK, credential: bool = True) -> None:
    """Keep `value` out of messages and, if it is a credential, out of the replies that echo it."""
    for form in {value, value.strip(), quote(value, safe=""), quote_plus(value), json.dumps(value)[1:-1]}:
        if len(form) >= _SHORTEST:
            _masks.setdefault(form, mask)
        if credential and len(form) >= _SHORTEST_IN_REPLIES:
            _credentials.add(form)


def from_environment(name: str, *, credential: bool = False) -> str | None:
    """The value of an environment variable, remembered as a secret."""
    value = os.environ.get(name)
    if value is not None:
        remember(value, mask=f"${{{name}}}", credential=credential or is_credential(name))
    return value


def public_url(url: str) -> str:
    """A URL fit to show. The credentials typed into it are remembered and left out."""

    def hide_login(match: re.Match[str]) -> str:
        user, colon, password = match[1].partition(":")
        secret = password if colon else user
        # A bare database user such as "postgres" is no secret; a token in its place is long.
        if colon or len(user) > 2 * _SHORTEST_IN_REPLIES:
            remember(secret)
            remember(unquote(secret))
            remember(base64.b64encode(unquote(f"{user}:{password}").encode()).decode())
        return ""

    def hide_parameter(match: re.Match[str]) -> str:
        if not is_credential(match[1]):
            return match[0]
        remember(match[2])
        remember(unquote(match[2]))
        return f"{match[1]}={_MASK}"

    return _URL_PARAMETER.sub(hide_parameter, _URL_LOGIN.sub(hide_login, url))


def redact(message: str) -> str:
    """A message without any remembered secret."""
    for secret in sorted(_masks, key=len, reverse=True):
        message = message.replace(secret, _masks[secret])
    return message


def scrub(reply: bytes) -> bytes:
    """A target's reply without any credential that it echoed."""
    for secret in sorted(_credentials, key=len, reverse=True):
        reply = reply.replace(secret.encode(errors="replace"), _MASK.encode())
    return reply
