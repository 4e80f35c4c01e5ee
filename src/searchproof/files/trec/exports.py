"""Judgments and runs as Quepid, RRE, OpenSearch and LlamaIndex export them, at any depth of the JSON."""

import re
from collections.abc import Iterable, Iterator
from statistics import median
from typing import Any

from searchproof.core.errors import InputError
from searchproof.core.search import as_text
from searchproof.core.wording import listed
from searchproof.files.context import assume
from searchproof.files.delimited import column_key
from searchproof.files.rows import Row
from searchproof.files.trec.tables import QUERY_IDS, QUERY_TEXTS, Entries, TableLayout

_JUDGED = ("ratings", "relevant_documents")
_PLACEHOLDER = "$query"
_NO_JUDGES = ("rank", "position", "doc_position", "clicks", "impressions", "count")
_RATING = re.compile(r"((\d|10)(\.\d+)?)?")  # Quepid's scales end at 10, and a judge may have given none


def exported_judgments(node: Any, where: str, layout: TableLayout) -> Iterator[dict[str, Any]]:
    """Yields a flat record for each judgment below this JSON value. It yields none for any other layout."""
    if isinstance(node, list):
        for member in node:
            yield from exported_judgments(member, where, layout)
    elif _is_object(node):
        record = dict(node.items())
        if _is_object(record.get("relevant_docs")) and _is_object(record.get("queries")):
            texts = dict(record["queries"].items())
            by_id = record["relevant_docs"].items()
            own = [{"query_id": name, "query": texts.get(name), "ratings": docs} for name, docs in by_id]
            yield from exported_judgments(own, where, layout)
            return
        if "doc_id" in record and isinstance(record.get("judgements"), list):  # a pair in one of Quepid's books
            ratings = [dict(one.items()) for one in record["judgements"] if _is_object(one)]
            grade = _agreed((one.get("rating") for one in ratings if not one.get("unrateable")), where)
            if layout.grade_field:
                raise layout.no_grade_field(where)
            yield _queries(record, where)[0] | {"doc_id": record["doc_id"], layout.values[0]: grade}
            return
        judged = next((record[key] for key in _JUDGED if _is_object(record.get(key), list)), None)
        if judged is None:
            yield from exported_judgments(list(record.values()), where, layout)
            return
        for query in _queries(record, where):
            for doc, grade in list(_grades(judged, where, layout)) or [(None, None)]:
                yield query | {"doc_id": doc, layout.values[0]: grade}


def book_rows(rows: list[Row], layout: TableLayout) -> list[Row]:
    """Returns the judgments of a Quepid book's CSV, which has a column for each judge. Any other table gives none."""
    names, where = list(rows[0].values), str(rows[0].path)
    pair = [name for name in names if name in (*QUERY_TEXTS, "docid")]
    judges = [name for name in names if name not in pair]
    if len(pair) != 2 or "docid" not in pair or layout.grade_field:
        return []
    if not judges or any(column_key(judge) in _NO_JUDGES for judge in judges):
        return []
    if not all(_RATING.fullmatch(row.text(judge).strip()) for row in rows for judge in judges):
        return []
    assume(f"{where}: each of these columns is read as one judge's grades: {listed(judges, 12)}.")

    def judgment(row: Row) -> dict[str, Any]:
        return {name: row.values[name] for name in pair} | {layout.values[0]: _agreed(map(row.text, judges), where)}

    return [Row(row.path, row.line, judgment(row)) for row in rows]


def snapshot_run(document: Entries) -> Iterator[dict[str, Any]]:
    """Yields the hits of a Quepid snapshot. One that is `rated_only` was fetched for its rating, and is no hit."""
    snapshot = dict(document.items())
    if not (_is_object(snapshot.get("docs")) and isinstance(snapshot.get("queries"), list)):
        return
    queries = [dict(query.items()) for query in snapshot["queries"] if _is_object(query)]
    texts = {as_text(query.get("query_id", query.get("queryId"))): query.get("query_text") for query in queries}
    for query, docs in snapshot["docs"].items():
        hits = [dict(doc.items()) for doc in docs if _is_object(doc)] if isinstance(docs, list) else []
        for rank, hit in enumerate((hit for hit in hits if not hit.get("rated_only")), 1):
            yield {"query_id": query, "query": texts.get(query), "doc_id": hit.get("id"), "rank": rank}


def _agreed(ratings: Iterable[Any], where: str) -> Any:
    given = [rating for rating in ratings if rating is not None and as_text(rating).strip()]
    if len({*map(as_text, given)}) < 2:
        return given[0] if given else None
    assume(f"{where}: where judges differ, the grade is the median of theirs.")
    try:
        return median(map(float, given))
    except (TypeError, ValueError):
        raise InputError(f"{where} has ratings that are not numbers: {listed(given)}.", "Correct them.") from None


def _is_object(value: Any, *or_else: type) -> bool:
    return isinstance(value, (dict, Entries, *or_else))


def _queries(record: dict[str, Any], where: str) -> list[dict[str, Any]]:
    """Returns the id and text of each query that the record judges. In RRE, a group of queries shares its judgments."""
    if isinstance(group := record.get("queries"), list) and all(map(_is_object, group)):
        return [query for member in group for query in _queries(dict(member.items()), where)]
    plain = {column_key(name): value for name, value in record.items() if isinstance(value, str | int)}
    text = next((plain[name] for name in (*QUERY_TEXTS, "querytext") if name in plain), None)
    if _is_object(record.get("placeholders")):
        placeholders = dict(record["placeholders"].items())
        if len(placeholders) != 1:
            raise InputError(
                f"{where} has a query with the placeholders {listed(placeholders)}, and only a text can be asked.",
                f'Give each query one placeholder, such as "{_PLACEHOLDER}".',
            )
        [text] = placeholders.values()
    names = QUERY_IDS if text is not None else (*QUERY_IDS, "id")
    query_id = next((plain[name] for name in names if name in plain), text)
    if query_id is None:
        raise InputError(
            f"{where} has judgments with no query beside them (there is: {listed(record, 12)}).",
            'Give each list of judgments a "query".',
        )
    return [{"query_id": query_id, "query": text}]


def _grades(judged: Any, where: str, layout: TableLayout) -> Iterator[tuple[Any, Any]]:
    """Yields each document and grade, from a list of records, a mapping by document, or RRE's mapping by grade."""
    for key, part in ((None, part) for part in judged) if isinstance(judged, list) else judged.items():
        if _is_object(part):
            record = dict(part.items())
            doc = record.get("_id") if key is None else key
            named = layout.named(["query", *record, "url"])
            assert named
            if named.value is None and record.keys() - {named.doc, "_id", "_index"}:
                raise InputError(
                    f"{where} has a judgment with no {layout.values[0]} (it has: {listed(record, 12)}).",
                    "Name its grade with --grade-field.",
                )
            yield record.get(named.doc) if doc is None else doc, record.get(named.value or "")
        elif layout.grade_field:
            raise layout.no_grade_field(where)
        elif key is None:
            yield part, 1
        elif isinstance(part, list):
            yield from ((doc, key) for doc in part)
        else:
            yield key, part
