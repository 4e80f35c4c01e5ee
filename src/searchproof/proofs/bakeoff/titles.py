"""Every id in a bake-off's findings is that of a query, so its title is the query's text."""

from collections.abc import Iterable

from searchproof.analysis.titles import with_titles
from searchproof.core.report import Finding
from searchproof.proofs.bakeoff.store.records import Manifest


def with_query_texts(findings: Iterable[Finding], manifest: Manifest) -> list[Finding]:
    texts = {topic.id: topic.query for topic in manifest.queries}
    return [with_titles(finding, texts.get) for finding in findings]
