"""What a grader sees of a hit: its row in the corpus, or else the fields that the target gave it."""

from collections.abc import Mapping, Sequence
from typing import Any

from searchproof.analysis.corpus import index_of
from searchproof.analysis.matching import text_of
from searchproof.analysis.titles import title_in
from searchproof.core.errors import InputError
from searchproof.core.fields import value_at
from searchproof.core.search import Hit
from searchproof.core.wording import listed
from searchproof.files.corpus import Corpus
from searchproof.files.rows import cell_text


def hits_for_a_grader(
    ids: Sequence[str],
    corpus: Corpus | None,
    fields: Mapping[str, Mapping[str, Any]],
    text_field: str,
    shown: Sequence[str],
) -> dict[str, dict[str, Any]]:
    """Leaves out a hit that has no text. `shown` are the further columns."""
    row_of, hits = index_of(corpus).row_of if corpus else {}, {}
    for doc in ids:
        own = dict(fields.get(doc, {}))
        text = text_of(Hit(doc, None, own), text_field) or title_in(own, text_field)
        if corpus and doc in row_of:
            text, own = corpus.texts[row_of[doc]] or text, own | dict(corpus.row(row_of[doc]))
        title = cell_text(own.get("title"))
        if text or title:
            hits[doc] = {"id": doc, **({"title": title} if title not in text else {}), "text": text}
            hits[doc] |= {name: value for name in shown if (value := value_at(own, name)) not in (None, "", [])}
    if ids and not hits:
        raise InputError(
            f"there is no text to grade: the hits have none, and are no rows of a corpus ({listed(ids, 3)}).",
            "Give --corpus, with --id-field and --text-field if its columns have other names.",
        )
    for name in shown if hits else ():
        if not any(name in hit for hit in hits.values()):
            raise InputError(f'--show-field names "{name}", which no hit or row has.', "Correct the name.")
    return hits
