"""When two addresses are the same page, and when a page is on a site."""

import re
from contextlib import suppress
from functools import lru_cache
from urllib.parse import SplitResult, quote, unquote_to_bytes, urlsplit

_TRACKING = re.compile(
    r"utm_\w*|gclid|gclsrc|gbraid|wbraid|gad_source|dclid|srsltid|fbclid|igshid|msclkid|msockid|yclid|twclid|ttclid"
    r"|mc_[ce]id|mkt_tok|_ga|_gl|_hsenc|_hsmi|ref_src",
    re.IGNORECASE,
)
_WEB = re.compile(r"https?://", re.IGNORECASE)
# Without a scheme, only "www." or a path tells an address from an id such as "notes.txt".
_SCHEMELESS = re.compile(r"www\.[\w-]+\.|([\w-]+\.)+[^\W\d_]{2,}(:\d+)?/", re.IGNORECASE)
_DOMAIN = re.compile(r"[\w-]+(\.[\w-]+)+\.?|localhost")


def without_tracking(url: str) -> str:
    """The address without what says how it was reached. Anything else in it is left as it is."""
    if _parts(url) is None:
        return url
    address, _, fragment = url.partition("#")
    page, _, query = address.partition("?")
    query = "&".join(pair for pair in query.split("&") if not _TRACKING.fullmatch(pair.partition("=")[0]))
    fragment = fragment.partition(":~:")[0]  # a search engine's "scroll to this text"
    return page + (f"?{query}" if query else "") + (f"#{fragment}" if fragment else "")


def page_key(url: str) -> str:
    """What is the same for every spelling of one page. An id that is no address is its own key."""
    parts = _parts(without_tracking(url))
    if parts is None:
        return url
    port = "" if parts.port in (None, 80, 443) else f":{parts.port}"
    path = "/".join(map(_encoded, parts.path.split("/"))).rstrip("/")
    query = "&".join(sorted(_encoded(pair.replace("+", " ")) for pair in parts.query.split("&") if pair))
    route = parts.fragment if parts.fragment.startswith(("/", "!")) else ""  # any other is a place on the page
    host = _ascii(parts.hostname or "").removeprefix("www.")
    return f"//{host}{port}{path}?{query}#{route}"


def is_web_page(url: str) -> bool:
    return _parts(url) is not None


def on_domain(url: str, domain: str) -> bool:
    """Whether the page is on that domain or a subdomain of it. `netflix.com` is not `x.com`."""
    parts = _parts(url)
    if parts is None or not _DOMAIN.fullmatch(domain):
        return False
    host, domain = _ascii(parts.hostname or ""), _ascii(domain)
    return host in (domain, domain.removeprefix("www.")) or host.endswith(f".{domain}")


@lru_cache  # one address is asked about several times in a row
def _parts(url: str) -> SplitResult | None:
    if not _WEB.match(url):
        if not _SCHEMELESS.match(url):
            return None
        url = f"http://{url}"
    with suppress(ValueError):
        parts = urlsplit(url.replace("\\", "/"))  # as browsers read it
        if parts.hostname and parts.port != 0:
            return parts
    return None


def _encoded(part: str) -> str:
    return quote(unquote_to_bytes(part.encode(errors="replace")), safe="")


def _ascii(host: str) -> str:
    host = host.lower().rstrip(".")
    try:
        return host if host.isascii() else host.encode("idna").decode()
    except UnicodeError:
        return host
