"""Whether the round trip of a folder types its documents, or each of their sentences."""

from dataclasses import replace

from msgspec import Struct

from searchproof.analysis.corpus import Wanted, index_of
from searchproof.analysis.matching import Matcher, text_of
from searchproof.config.recall import RoundtripSettings
from searchproof.core.rng import evenly
from searchproof.core.search import Query
from searchproof.core.words import start_of
from searchproof.files.corpus import CorpusSource, read_corpus
from searchproof.files.stored import read_stored
from searchproof.runner.collect import Stop
from searchproof.runner.sessions import open_session
from searchproof.targets.spec import target_spec

_TRIED = 8  # documents


class _Heading(Struct):
    by_sentence: bool = False


def rows_to_type(settings: RoundtripSettings, *, may_ask: bool = True) -> CorpusSource:
    """A target that answers with chunks never returns a whole document, so it is asked for each sentence.

    A forecast may not ask, and plans for the sentences.
    """
    source = settings.required_corpus()
    if not source.path.is_dir() or settings.match != "words":
        return source
    if settings.baseline and settings.baseline.exists():
        by_sentence = read_stored(settings.baseline, _Heading, what="recall baseline", newest=1 << 30).by_sentence
    else:
        by_sentence = not may_ask or _answers_with_chunks(settings, source)
    of_sentences = replace(source, by_sentence=True, section_field=source.section_field or "document")
    return of_sentences if by_sentence else source


def _answers_with_chunks(settings: RoundtripSettings, source: CorpusSource) -> bool:
    corpus = read_corpus(source)
    matcher = Matcher(index_of(corpus), text_field=settings.text_field)
    spec = target_spec(settings.control or settings.target, settings)
    longest = sorted(corpus.probed, key=lambda row: -len(corpus.texts[row]))
    rows, hits = evenly(longest[: max(1, len(longest) // 2)], _TRIED), []
    with Stop() as stop, open_session(spec) as session:  # an outage is for the run itself to report
        answered = session.ask(
            rows, lambda row: Query(start_of(corpus.texts[row]), params=corpus.params_of(row) or None)
        )
        hits = [(row, answer.hits) for row, answer in answered]
    if stop.interrupted:
        raise KeyboardInterrupt
    wanted = ((Wanted("", corpus.ids[row], corpus.texts[row]), own) for row, own in hits)
    found = sum(matcher.rank(document, matcher.read(document, own)) > 0 for document, own in wanted)
    chunks = [
        hit
        for _, own in hits
        for hit in own
        if hit.id not in matcher.index.row_of and text_of(hit, settings.text_field)
    ]
    return bool(chunks) and 2 * found <= len(hits)
