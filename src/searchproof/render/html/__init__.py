"""A report as one HTML page that needs no network, or as a fragment for a notebook."""

from searchproof.render.html.page import notebook_html, page_html

__all__ = ["notebook_html", "page_html"]
