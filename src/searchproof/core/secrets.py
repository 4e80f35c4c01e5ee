"""Remembers secrets as they are read, and hides them in whatever is written.

Answers are scored as the target sent them. Secrets are hidden afterwards, by one of two functions:

- `redact` is for error messages. It hides every remembered value, wherever it stands.
- `hide` is for data: hits, reports and records. A weak password such as `password` is also an ordinary word of the
  data, so there it is hidden only as a whole value, or with its user name or its scheme in front of it.
"""

import base64
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from enum import Enum
from html.entities import html5
from typing import Any, TypeVar
from urllib.parse import unquote

from msgspec import Struct, structs

T = TypeVar("T")

MASK = "***"
_SHORTEST = 4  # hiding every "1" or "app" would wreck a message and protect nothing
_SHORTEST_IN_DATA = 8
_ORDINARY_WORD = re.compile(r"[^\W\d_][a-z]{0,14}|\d{1,9}")
_TOKEN = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+=~-]{20,}", re.ASCII)

_CREDENTIAL_NAME = re.compile(
    r"(token|secret|password|passwd|apikey|credentials?)\b"
    r"|\b(auth|authorization|cookie|pass|pwd|pw|pat|jwt|bearer|sig|signature)\b"
    r"|(?<!sort )(?<!primary )(?<!partition )(?<!shard )(?<!routing )(?<!group )(?<!cache )(?<!id )\bkey$"
)
_PUBLIC_NAME = re.compile(
    r"\b(host|hostname|port|index|collection|core|table|db|database|region|tenant|user|username|env|environment"
    r"|lang|language|locale|currency|model|version|dir|folder)( id| name)?$"
)
_PUBLIC_HEADER = re.compile(r"accept( \w+)?|content \w+|user agent|cache control|connection|origin|referer")
_PUBLIC_VALUE = re.compile(r"true|false|\d{1,7}(\.\d+)*|[\w+]+://\S+|[\w.-]+:\d{2,5}", re.IGNORECASE)

# A login ends at the last "@" before the path. One that was typed with a raw "/", "?" or "#" in its password is
# known by its "user:" at the start and a host name after the "@".
URL_LOGIN = re.compile(
    r"(?<=://)([^/?#\s]*|[^/?#\s:\[]*:(?!\d+[/?][^@\s]*[={]|\d+(?:/[^@\s]*)?/@)\S*?)@(?=[^/?#\s@]*(?:[/?#\s]|$))"
)
# `?name=value` in a URL, `name=value` in a connection string, and `--name value` in a command.
NAMED_VALUE = re.compile(r"((?<![^?&\s])[\w.%\[\]-]+=|(?<!\S)--[\w-]+ +(?!-))([^&#\s{}]+)(?=$|[&#\s])")


class _Patterns:
    """Strings to hide, each with its mask, found in any of the ways that a server may escape them."""

    def __init__(self) -> None:
        self.masks: dict[str, str] = {}
        self._compiled: list[tuple[re.Pattern[str], str]] = []

    def add(self, secret: str, mask: str = MASK) -> None:
        if secret not in self.masks:
            self.masks[secret] = mask
            entry = re.compile("".join(map(_spellings, secret))), mask
            self._compiled = sorted([*self._compiled, entry], key=lambda pair: -len(pair[0].pattern))

    def drop_those_in(self, text: str) -> None:
        self._compiled = [(pattern, mask) for pattern, mask in self._compiled if not pattern.search(text)]

    def found_in(self, text: str) -> bool:
        return any(pattern.search(text) for pattern, _ in self._compiled)

    def replace(self, text: str) -> str:
        for pattern, mask in self._compiled:
            text = pattern.sub(mask, text)
        return text


class _Known:
    def __init__(self) -> None:
        self.in_messages = _Patterns()
        self.in_data = _Patterns()
        self.words: set[str] = set()  # secrets that are ordinary words too


_known = _Known()


def is_credential(name: str) -> bool:
    """Returns whether a header, key or variable of this name would hold a credential."""
    return bool(_CREDENTIAL_NAME.search(_as_words(name)))


def is_public(name: str, value: str) -> bool:
    """Returns whether this header or variable is plainly no secret. Any other is treated as one."""
    words = _as_words(name)
    if is_credential(name):
        return False
    if _PUBLIC_HEADER.fullmatch(words) or _PUBLIC_VALUE.fullmatch(value.strip()):
        return True
    return bool(_PUBLIC_NAME.search(words)) and not _TOKEN.fullmatch(value.strip())


def remember(secret: str, mask: str = MASK) -> None:
    """Keeps `secret` out of messages, where `mask` stands for it, and out of stored data."""
    secret = secret.strip()
    if len(secret) >= _SHORTEST:
        _known.in_messages.add(secret, mask)
    if len(secret) < _SHORTEST_IN_DATA:
        return
    if _ORDINARY_WORD.fullmatch(secret):
        _known.words.add(secret)
    else:
        _known.in_data.add(secret)
    for encoded in _base64_forms(secret):
        _known.in_messages.add(encoded, mask)
        _known.in_data.add(encoded)


def remember_header(name: str, value: str) -> None:
    """Remembers a header's value, and the parts of it that a server might echo alone."""
    if is_public(name, value):
        return
    remember(value)
    scheme, _, token = value.strip().partition(" ")
    if scheme.lower() in ("basic", "apikey"):
        with suppress(ValueError):
            _remember_login(base64.b64decode(token, validate=True).decode())
    if is_credential(name) and token and "=" not in token.rstrip("="):
        remember(token)
    for part in re.findall(r'(?:^|[\s;,])[\w.-]+="?([^\s;,"]{8,})', value):  # cookies, and `Token token="..."`
        remember(part)


def from_environment(name: str, *, credential: bool = False) -> str | None:
    """Returns an environment variable, and remembers it. Messages show `${NAME}` in its place."""
    value, mask = os.environ.get(name), f"${{{name}}}"
    if value is None:
        return None
    if credential or not is_public(name, value):
        remember(value, mask)
    elif len(value) >= _SHORTEST:
        _known.in_messages.add(value, mask)
        for part in re.split(r"[/?&=#]", value)[3:]:  # a URL may have a key in its path or its query
            if _TOKEN.fullmatch(part):
                remember(part)
    return value


def public_url(url: str) -> str:
    """Returns a URL or a command that is fit to show, and remembers the credentials that were typed into it."""

    def without_login(match: re.Match[str]) -> str:
        _remember_login(match[1])
        return ""

    def without_value(match: re.Match[str]) -> str:
        if not is_credential(match[1]):
            return match[0]
        for spelling in (match[2], unquote(match[2]), match[0]):
            remember(spelling, MASK if spelling != match[0] else match[1] + MASK)
        return match[1] + MASK

    return NAMED_VALUE.sub(without_value, URL_LOGIN.sub(without_login, url))


def keep_visible(ids: Iterable[str]) -> None:
    """Stops hiding in data the values that are part of these ids, which come from the user's own judgments.

    Such a value, like an organisation's name that is also sent in a header, is no echo. To hide it in a stored
    ranking would change that ranking's score.
    """
    if any_remembered():
        names = set(ids)
        _known.in_data.drop_those_in("\n".join(names))
        _known.words -= names


def holds_a_password(login: str) -> bool:
    """A bare database user such as "postgres" is no secret. A token in its place is long."""
    return ":" in login or len(login) > 16


def redact(message: str) -> str:
    """Returns an error message without any remembered value."""
    return _known.in_messages.replace(message)


def hide(value: T, *, in_prose: bool = False) -> T:
    """Returns the value with no secret in any string of it, at any depth.

    With `in_prose`, a secret that is an ordinary word is hidden within longer strings too, as an error's body needs.
    """
    if not _known.in_data.masks:
        return value
    hidden: T = _mapped(value, _hide_in_prose if in_prose else _hide_in_data)
    return hidden


def holds_a_secret(text: str) -> bool:
    """Returns whether `hide` might change some part of this text. It is quicker than `hide` on a large record."""
    return _known.in_data.found_in(text) or any(word in text for word in _known.words)


def any_remembered() -> bool:
    return bool(_known.in_data.masks)


def _hide_in_data(text: str) -> str:
    return MASK if text in _known.words else _known.in_data.replace(text)


def _hide_in_prose(text: str) -> str:
    text = _known.in_data.replace(text)
    for word in _known.words:
        text = text.replace(word, MASK)
    return text


def _mapped(value: Any, hide_in: Callable[[str], str]) -> Any:
    if isinstance(value, Enum):
        return value
    if isinstance(value, str):
        return hide_in(value)
    if isinstance(value, dict):
        keys = (_known.in_data.replace(key) if type(key) is str else key for key in value)
        return {key: _mapped(part, hide_in) for key, part in zip(keys, value.values(), strict=True)}
    if isinstance(value, Struct):
        fields = {name: _mapped(getattr(value, name), hide_in) for name in value.__struct_fields__}
        return structs.replace(value, **fields)
    if isinstance(value, list | tuple):
        parts = [_mapped(part, hide_in) for part in value]
        return value._make(parts) if hasattr(value, "_make") else type(value)(parts)
    return value


def _remember_login(login: str) -> None:
    if not holds_a_password(login) or "${" in login.rpartition(":")[2]:
        return
    user, _, password = login.partition(":")
    secret = password or user
    for spelling in (secret, unquote(secret), f"{unquote(user)}:{unquote(password)}"):
        remember(spelling)
    remember(base64.b64encode(unquote(f"{user}:{password}").encode()).decode())
    for piece in re.split(r"[/?#@]", secret):  # a parser splits such a password, and may quote any piece of it
        if len(piece) >= _SHORTEST and not piece.isdigit():
            _known.in_messages.add(piece)


def _as_words(name: str) -> str:
    """`X-Api-Key` and `apiKey` as whole words in lower case, so that "author" is not taken for "auth"."""
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).lower().strip()


def _spellings(character: str) -> str:
    """Returns a pattern for one character: plain, or escaped for JSON, Python, a URL or HTML, once or more."""
    code, units = ord(character), character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    escapes = [
        "".join(rf"\\{{1,8}}u{unit}" for unit in units),
        "".join(rf"(?:%(?:25)*|\\{{1,8}}x){byte:02x}" for byte in character.encode(errors="surrogatepass")),
        f"&(?:amp;)*#(?:0*{code}|x0*{code:x});",
    ]
    if not (character.isascii() and character.isalnum()):
        escapes += [f"&(?:amp;)*{name}" for name, meaning in html5.items() if meaning == character and ";" in name]
        escapes.append(r"\\{1,8}" + re.escape(character))
    if character in " +":  # a form writes a space as a plus, and reads a plus as a space
        escapes.append("[ +]")
    return f"(?:(?i:{'|'.join(escapes)})|{re.escape(character)})"


def _base64_forms(secret: str) -> Iterator[str]:
    """Yields what base64 makes of the secret alone, and at each of the three alignments within a longer text."""
    data = secret.encode(errors="surrogatepass")
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        yield encode(data).decode().rstrip("=")
        for start in range(3):
            whole_groups = data[start : start + (len(data) - start) // 3 * 3]
            yield encode(whole_groups).decode()
