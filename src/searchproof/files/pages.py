"""What a reader sees of a page, and which part of that is its content."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from selectolax.lexbor import LexborHTMLParser, LexborNode

# YAML between dashes, TOML between plus signs, or Hugo's JSON. Two rules with prose between them are none of these.
_FRONT_MATTER = re.compile(
    r"""\A\s*(?:
        ---[ \t]*\n (?: (?:[ \t]*(?:\#[^\n]*)?\n)*+ [ \t]*["']?[\w.-]+["']?[ \t]*:(?=\s) .*? )?? ^(?:---|\.\.\.)
        | \+\+\+[ \t]*\n .*? ^\+\+\+
        | \{[ \t]*\n\s*" .*? ^\}(?=\s*\n[^\n]*\w)
    )[ \t]*$\n*""",
    re.DOTALL | re.MULTILINE | re.VERBOSE,
)
_IMPORTS = re.compile(r"""\A(?:\s*import\s[^'"]*?\bfrom\s+['"][^\n]*\n+)+""")  # MDX's
_BLOCKS = "p,div,br,hr,h1,h2,h3,h4,h5,h6,li,tr,td,th,dt,dd,pre,title,section,article,blockquote,nav,header,footer"
_CONTROLS = (
    "nav,button,noscript,[role=navigation],[role=search],[role=banner],[role=contentinfo],[aria-hidden=true],"
    "footer:not(blockquote *),.headerlink,.hash-link"
)
# Where a page does not mark its main part, these are the usual names of what stands around it.
_AROUND = "header:not(article *,section *),aside:not(article *)," + ",".join(
    f"{mark}{name}:not(body,html)"
    for name in ("nav", "navbar", "navigation", "menu", "sidebar", "breadcrumb", "breadcrumbs", "footer")
    for mark in ".#"
)


def without_front_matter(text: str) -> str:
    return _IMPORTS.sub("", _FRONT_MATTER.sub("", text))


def visible_text(html: str) -> str:
    return _text_of(_parsed(html).root) if "<" in html or "&" in html else html.strip()


def page_content(html: str) -> str:
    """Returns the text without the site's menus. The window's title counts only where the page has no heading."""
    page = _parsed(without_front_matter(html))
    main = page.css_first("[role=main]") or page.css_first("main")
    content = main or (page.body if page.css_first("h1,h2") else page.root)
    for node in reversed(content.css(_CONTROLS if main else f"{_CONTROLS},{_AROUND}") if content else []):
        if node != content:
            node.decompose()
    return _text_of(content)


def _parsed(html: str) -> "LexborHTMLParser":
    from selectolax.lexbor import LexborHTMLParser

    page = LexborHTMLParser(html)
    page.strip_tags(["script", "style", "template", "svg"])
    return page


def _text_of(node: "LexborNode | None") -> str:
    if node is None:
        return ""
    for block in node.css(_BLOCKS):
        block.insert_before("\n")
        block.insert_after("\n")
    return re.sub(r"\n\s*\n", "\n\n", node.text()).strip()
