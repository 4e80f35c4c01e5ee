"""The searches in a log of requests. Only one parameter of each is read, so no visitor's address goes further."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote_plus

from searchproof.core.errors import InputError
from searchproof.core.fields import leaves
from searchproof.core.wording import clip, count, listed
from searchproof.files.context import assume
from searchproof.files.text import read_lines

Place = tuple[str, str]  # a page, and the parameter that it is given

_PARAMETERS = ("q", "query", "search", "search_query", "search_term", "searchterm", "keywords", "keyword", "s", "term")
REQUEST_COLUMNS = ("request", "request_uri", "url", "uri", "path", "cs-uri-query", "page_path_+_query_string")
# In each, the request comes before its referrer, which may be an earlier search.
_QUOTED = re.compile(r'"(?:GET|POST) ((?:[^"\\]++|\\.)*+)"')
_SOLRS = re.compile(r"path=(/\S*) params=\{(.*?)\}(?=\s+\w+=|\s*$)")
_BARE = re.compile(r"""(?:\b(?:GET|POST)\s+(?:path=)?"?|\A"?)((?:https?:/)?/[^\s"]*)""")
_QUERY_STRING = re.compile(r"\??[\w.\[\]-]+=\S*")
_NAME = re.compile(r"&([A-Za-z_][\w%\[\]-]*)=")
_MOST_NAMES = 1000  # of parameters, that are kept for a refusal
_MARKED_WITHIN = 2000  # characters; the marks come early, and a pattern is slow on a long line
_W3C_FIELDS = "#Fields:"
_MARKS = (  # of a line of a log: a request, a time of day, and an address with more beside it
    re.compile(r"^#(Fields|Software|Version|Date):|\b(GET|POST) \S*/|params=\{|^(https?:/)?/\S*\?\S*="),
    re.compile(r"\d\d:\d\d:\d\d"),
    re.compile(r"^(?=\S+[\s,;|]).*?\b(\d{1,3}(\.\d{1,3}){3}|[0-9a-f]{3,4}:([0-9a-f]{0,4}:){2,6}[0-9a-f]+)\b"),
)
# A word of the path, and not the end of one such as "research" or "viewfinder". A capital starts a word too.
_SEARCH_PATH = re.compile(
    r"(?:(?<![A-Za-z])|(?=[A-Z][a-z]))(?i:search|select|query|find|result|such|recherche|busca|zoek)"
)
_LAST_STEP = re.compile(r"(\w+)(?:\.(?:php|aspx?|html|json))?")
_TYPING_PATH = re.compile(r"suggest|complete|typeahead|/admin/", re.IGNORECASE)
_OWN_REQUEST = re.compile(r"isShard=true|event=(?:first|new)Searcher")  # Solr asks these of itself


def is_log(start: Sequence[str]) -> bool:
    """Returns whether most of these lines have a mark of a log. Among stack traces, one with two will do."""
    marks = [sum(mark.search(line[:_MARKED_WITHIN].strip()) is not None for mark in _MARKS) for line in start]
    return 2 * sum(map(bool, marks)) > len(start) or max(marks) > 1


def logged_requests(path: Path) -> Iterator[str]:
    """Yields each request as a URL, from the common and combined formats, W3C's (IIS, CloudFront) or Solr's."""
    fields: list[str] = []
    for line in read_lines(path):
        if line.startswith(_W3C_FIELDS):
            fields = line.split()[1:]
        elif "cs-uri-query" in fields:
            cells = dict(zip(fields, line.rstrip("\n").split("\t" if "\t" in line else None), strict=False))
            yield request_in(cells, "cs-uri-query")
        elif "=" in line or "POST" in line:
            yield _url(line)


def are_requests(cells: Sequence[str]) -> bool:
    """Returns whether a column that would be taken for the queries holds requests or their query strings."""
    urls = [url for cell in cells if (url := request_in({"": cell}, ""))]
    return 2 * len(urls) > len(cells) and any(re.search(r"/.*\?.*=|&.*=|\?(q|query)=", url) for url in urls)


def request_column(records: Sequence[Mapping[str, Any]], named: str | None) -> str | None:
    """Returns the path to the text in these records that is a request with a search in it, if there is one."""
    for record in records:
        for name, value in (flat := leaves(record)).items():
            is_request = isinstance(value, str) and "=" in value and "refer" not in name.lower()
            if is_request and _wanted(named).search(request_in(flat, name).replace("?", "&", 1)):
                return name
    return None


def request_in(cells: Mapping[str, Any], column: str) -> str:
    """Returns the URL in a record's column, which may hold a line of a log, a URL or only its query string."""
    cell = str(cells.get(column) or "")
    if not _QUERY_STRING.fullmatch(cell):
        return _url(cell)
    if "x-edge-location" in cells:  # CloudFront escapes the escapes
        cell = re.sub(r"%25(?=[0-9A-Fa-f]{2})", "%", cell)
    page = next((cells[name] for name in ("cs-uri-stem", "uri", "path") if name in cells), "")
    return f"{str(page).partition('?')[0]}?{cell.removeprefix('?')}"


def searches_in(path: Path, requests: Iterable[tuple[str, float]], named: str | None) -> dict[str, float]:
    """Returns how often each text was searched for. `named` is the parameter, or a page and it, as in `/find?q`."""
    only_page = (named or "").rpartition("?")[0]
    sent, other_names = _parameters_sent(requests, _wanted(named))
    found = defaultdict[Place, defaultdict[str, float]](lambda: defaultdict(float))
    without_text = defaultdict[str, float](float)
    for (url, name, value), times in sent.items():
        page = re.sub(r"^https?://[^/]*", "", url)
        if only_page not in ("", page):
            continue
        if text := _typed(value):
            found[page, unquote_plus(name)][text] += times
        else:
            without_text[page] += times
    chosen = _search_pages(found, is_named=bool(only_page))
    if not chosen:
        raise _no_searches(path, named, other_names + Counter(name for _, name in found))
    assume(_what_is_read(path, chosen, found, without_text))
    searches = defaultdict[str, float](float)
    for text, times in chain.from_iterable(found[place].items() for place in chosen):
        searches[text] += times
    return searches


def _parameters_sent(
    requests: Iterable[tuple[str, float]], wanted: re.Pattern[str]
) -> tuple[dict[tuple[str, str, str], float], Counter[str]]:
    """Counts each page, parameter and value, and for a refusal the names of the other parameters.

    A request for a search page that has no such parameter is counted with an empty one.
    """
    sent, other_names = defaultdict[tuple[str, str, str], float](float), Counter[str]()
    has_the_parameter = False
    for url, times in requests:
        page, _, parameters = url.partition("?")
        pairs = wanted.findall(f"&{parameters}")
        has_the_parameter |= bool(pairs)
        if not has_the_parameter and len(other_names) < _MOST_NAMES:
            other_names.update(_NAME.findall(f"&{parameters}"))
        if not pairs and _is_a_search_page(page):
            pairs = [("", "")]
        if pairs and not _OWN_REQUEST.search(parameters):
            for name, value in pairs:
                sent[page, name, value] += times
    return sent, other_names


def _is_a_search_page(page: str) -> bool:
    """Only a last step of one word counts, since `search.css` and `find-a-store` take no searches."""
    step = _LAST_STEP.fullmatch(page.rstrip("/").rpartition("/")[2])
    return bool(step and _SEARCH_PATH.search(step[1]) and not _TYPING_PATH.search(page))


def _no_searches(path: Path, named: str | None, names: Counter[str]) -> InputError:
    seen = listed((clip(name, 30) for name, _ in names.most_common()), 12)
    return InputError(
        f"{path} looks like a log, and has no request with a search in {named or listed(_PARAMETERS, 3)} "
        f"({f'its parameters are: {seen}' if seen else 'it has no URL with parameters'}).",
        'Name the parameter with --query-field, or give a table with the queries in a column headed "query".',
    )


def _what_is_read(
    path: Path, chosen: Sequence[Place], found: Mapping[Place, Mapping[str, float]], without_text: Mapping[str, float]
) -> str:
    places = listed(clip("?".join(place), 60) for place in chosen)
    message = f"{path}: the queries are read from the requests for {places}."
    if others := round(sum(sum(found[place].values()) for place in found.keys() - set(chosen))):
        message += f" That leaves out {count(others, 'other request')} with such a parameter."
    read_pages = {page for page, _ in chosen}
    unread = {page: times for page, times in without_text.items() if page in read_pages or _is_a_search_page(page)}
    if unread:
        message += (
            f" It skips {count(round(sum(unread.values())), 'request')} for {listed(clip(page, 60) for page in unread)}"
            " with no typed text in the URL, such as a search in a JSON body."
        )
    return f"{message} --query-field names another parameter, or a page with it, as in /find?q."


def _search_pages(found: Mapping[Place, Mapping[str, float]], *, is_named: bool) -> list[Place]:
    """Suggestions, an image's quality and a product's page may each have a `q` too, and are no searches."""
    candidates = [place for place in found if is_named or not _TYPING_PATH.search(place[0])]
    with_words = [place for place in candidates if is_named or not all(map(str.isdigit, found[place]))]
    named_so = [place for place in candidates if _SEARCH_PATH.search(place[0])]
    places = [place for place in named_so if place in with_words] or with_words or named_so
    _, commonest = max(places, key=lambda place: sum(found[place].values()), default=("", ""))
    return [(page, parameter) for page, parameter in places if parameter == commonest]


@cache
def _wanted(named: str | None) -> re.Pattern[str]:
    names = [named.rpartition("?")[2]] if named else _PARAMETERS
    spellings = dict.fromkeys(spelling for name in names for spelling in (name, quote(name)))
    return re.compile(f"&({'|'.join(map(re.escape, spellings))})=([^&]*)", re.IGNORECASE)


def _url(line: str) -> str:
    if found := _QUOTED.search(line):
        return found[1].rsplit(" HTTP/", 1)[0]
    if found := _SOLRS.search(line):
        return f"{found[1]}?{found[2]}"
    return found[1] if (found := _BARE.search(line)) else ""


def _typed(value: str) -> str:
    """A server escapes a quote or a raw byte. What is not UTF-8 was not typed, nor was Solr's syntax."""
    text = unquote_plus(re.sub(r'\\(["\\])|\\x(?=[0-9A-Fa-f]{2})', lambda escape: escape[1] or "%", value))
    text = re.sub(r"^\{![^}]*\}", "", text).strip()
    return "" if "\ufffd" in text or text in ("*:*", "*") else text
