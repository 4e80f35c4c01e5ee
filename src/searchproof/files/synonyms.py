"""Synonyms: Solr's and Elasticsearch's lines, a table, or an engine's export in JSON or YAML."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice, permutations, product
from pathlib import Path
from typing import Any

from searchproof.core.errors import InputError
from searchproof.core.fields import members
from searchproof.core.jsontext import parse_json
from searchproof.core.search import as_text
from searchproof.core.wording import clip, listed
from searchproof.files.context import assume
from searchproof.files.delimited import SAMPLE_ROWS, column_key
from searchproof.files.formats import container_of, suffix_of
from searchproof.files.json_rows import is_json_object
from searchproof.files.nested import holds_objects
from searchproof.files.rows import list_in_a_cell, read_rows
from searchproof.files.text import read_lines, read_text

Pairs = Iterator[tuple[str, str]]

_REMEDY = 'Write a group on each line, as in "sofa, couch", or "tv => television" for one that goes one way.'
# The usual names for the parts of a rule, as in Algolia, Typesense, Elasticsearch and Atlas.
_TYPED = ("input", "root", "word", "term", "keyword", "phrase", "query", "search_term", "from", "source")
_MEANT = ("synonyms", "synonym", "corrections", "alternatives", "equivalents", "words", "terms", "to", "target")
_IDS = ("id", "objectid", "rule_id", "group_id", "synonym_id")
_REMARK = re.compile(r"id$|^[_@]|_(at|by)$|date|note|comment|remark|descr|locale|lang|format|status|tokenizer")
_KIND = re.compile(r"type|direction", re.IGNORECASE)
_BOTH_WAYS = re.compile(r"synonyms?$|equivalent|regular|mutual|(two|multi|bi).?(way|direction)", re.IGNORECASE)
_STAGES = ("search", "index", "both")  # at which a rule applies
_NUMBERED = re.compile(r"(syn(onym)?|rule|group|set|id)[_-]?\d+")
_YAML = re.compile(r"---\s*$|- |[^,=#]+:(\s|$)")
_MEMBER = r'\s*"((?:[^"]|"")*)"\s*(?=[,;\t]|$)|((?:\\.|[^\\,;\t])+)'
_NO_WORD = re.compile(r"""[{}]|: |^- |^s\(\d|</\w| = ["\[]""")  # these are YAML, Prolog, XML or TOML
_BAR = re.compile(r'(?<!\\)\|(?! *\d*\.?\d+ *(?:[,;|\t"]|$))')  # between two words, and not before a boost


def read_synonyms(path: Path) -> list[tuple[str, str]]:
    """Returns each word or phrase that someone might type, with one that it stands for."""
    if not (pairs := [(typed, meant) for typed, meant in dict.fromkeys(_from_file(path)) if typed != meant]):
        raise InputError(f"{path} has no synonyms.", _REMEDY)
    return pairs


def _from_file(path: Path) -> Pairs:
    is_text, suffix = container_of(path) == "text", suffix_of(path)
    lines = read_lines(path, whole_document=True) if is_text else ()
    start = list(islice((line.strip() for line in lines if line.strip()[:1] not in ("", "#")), SAMPLE_ROWS))
    if not is_text or (len(start) > 1 and is_json_object(start[0])) or _has_header(start, suffix):
        rows = read_rows(path, [*_TYPED, *_MEANT, *_IDS])
        return (pair for row in rows for pair in _from_rule(row.values, row.where))
    if suffix in (".json", ".yaml", ".yml") or (start and (start[0][0] in "[{" or _YAML.match(start[0]))):
        return _from_document(_parsed(path, is_json=suffix == ".json"), str(path), has_words=True)
    _refuse_ids(path, start)
    return _from_lines(read_lines(path), str(path))


def _has_header(start: Sequence[str], suffix: str) -> bool:
    """A table says so by a name for its synonyms. In Solr's lines, "id, identifier" or "word, term" is a group."""
    if not start or start[0][0] in "[{" or suffix in (".yaml", ".yml"):
        return False
    rows = [[_role(cell) for cell in _members(line)] for line in start[:5]]
    names = next((set(cells) for cells in rows if len(cells) > 1), set[str]())  # a title may stand above it
    is_a_table = suffix in (".csv", ".tsv") and names and (names <= {*_TYPED, *_MEANT} or names & {*_IDS})
    return bool(is_a_table or {*rows[0], *names} & {"synonyms", "synonym"})


def _role(name: str) -> str:
    return column_key(name).rstrip("_0123456789")


def _refuse_ids(path: Path, start: Sequence[str]) -> None:
    """Where each group starts with a word with digits, that is more likely its id than a synonym."""
    groups = [_members(line) for line in start if "=>" not in line]
    if len(groups) > 1 and all(len(group) > 2 and re.fullmatch(r"[\w-]*\d[\w-]*", group[0]) for group in groups):
        raise InputError(
            f"each line of {path} starts with what may be an id: {clip(start[0], 80)}",
            'Add a header, such as "id,synonym1,synonym2".',
        )


def _parsed(path: Path, *, is_json: bool) -> Any:
    import yaml

    try:
        # That loader keeps every value as text, so "no" and "007" stay as they are.
        return parse_json(read_text(path)) if is_json else yaml.load(read_text(path), yaml.BaseLoader)
    except (ValueError, yaml.YAMLError, RecursionError) as error:
        said = " ".join(str(error).split())
        raise InputError(f"{path} is not {'JSON' if is_json else 'YAML'}: {clip(said, 200)}.", _REMEDY) from None


def _from_document(node: Any, where: str, *, has_words: bool) -> Pairs:
    """Finds the rules at any depth. Keys and lists are taken for words only at the top, or under a name for them."""
    if isinstance(node, dict):
        if _is_a_rule(node):
            yield from _from_rule(node, where)
        elif has_words and not any(map(holds_objects, node.values())):
            yield from _from_mapping(node, where)
        else:
            for name, value in node.items():
                yield from _from_document(value, where, has_words=_role(name) in (*_MEANT, "managedmap"))
    elif isinstance(node, list) and any(isinstance(member, dict | list) for member in node):
        for member in node:
            if has_words and isinstance(member, dict) and len(member) > 1 and not holds_objects([*member.values()]):
                yield from _from_rule(member, where)  # the keys of a record are names, and no words
            else:
                yield from _from_document(member, where, has_words=has_words)
    elif has_words:
        yield from _from_group(node, where)


def _is_a_rule(node: Mapping[str, Any]) -> bool:
    """An object of words may have "to" or "word" among them, with a list."""
    parts = {_role(name): value for name, value in node.items() if not holds_objects(value)}
    has_a_head = any(isinstance(parts.get(name), str) for name in (*_TYPED, *_IDS))
    return "synonyms" in parts or (has_a_head and not parts.keys().isdisjoint((*_MEANT, "replacements")))


def _from_mapping(mapping: Mapping[str, Any], where: str) -> Pairs:
    """Meilisearch and Solr keep what each word stands for. A key above whole rules is only their label."""
    for key, value in mapping.items():
        is_a_stage = key in _STAGES and len(mapping) == 1 and isinstance(value, str)
        if any(isinstance(member, list) for member in members(value)):
            yield from _from_document(value, where, has_words=True)
        elif is_a_stage or _NUMBERED.fullmatch(key) or _are_rules(value):
            yield from _from_group(value, where)
        else:
            yield from product([key.strip()], _words(value, where))


def _from_rule(rule: Mapping[str, Any], where: str) -> Pairs:
    filled = {name: value for name, value in rule.items() if value not in (None, "", [])}
    kind = " ".join(as_text(value) for name, value in filled.items() if _KIND.search(name)).strip()
    if kind == "placeholder":
        assume("Placeholders stand for no word, and are left out of the synonyms.")
        return
    typed, meant = ([value for name, value in filled.items() if _role(name) in names] for names in (_TYPED, _MEANT))
    unknown = [
        name
        for name, value in filled.items()
        if isinstance(value, str) and value.lower() not in ("true", "false") and not value.isdigit()
        if _role(name) not in (*_TYPED, *_MEANT) and not _REMARK.search(column_key(name)) and not _KIND.search(name)
    ]
    if not typed and ((unknown and "format" not in rule) or (not meant and not rule.keys() & {*_MEANT})):
        raise _unknown_parts(where, rule)
    if not typed and len(meant) == 1:
        yield from _from_group(meant[0], where)
        return
    left, right = ([word for cell in cells for word in _words(cell, where)] for cells in (typed, meant))
    is_one_way = left and right and not _BOTH_WAYS.match(kind)
    yield from product(left, right) if is_one_way else permutations(left + right, 2)


def _unknown_parts(where: str, rule: Mapping[str, Any]) -> InputError:
    return InputError(
        f"{where} has a rule whose parts are not all known: {listed(rule, 12)}.",
        'Name the words "synonyms", and for a rule that goes one way, name what is typed "input".',
    )


def _are_rules(value: Any) -> bool:
    """A list of words may have a comma in one of them. A list of rules has one in most."""
    texts = list(map(str, members(value)))
    groups = sum(re.search(r"(?<![\d\\]),|, ", text) is not None for text in texts) if isinstance(value, list) else 0
    return any("=>" in text for text in texts) or 2 * groups > len(texts)


def _from_group(value: Any, where: str) -> Pairs:
    """Reads a list of words that are alike, a list of rules, or a text with a rule on each line."""
    if _are_rules(value) or (isinstance(value, str) and "\n" in value.strip()):
        return _from_lines((line for text in members(value) for line in as_text(text).splitlines()), where)
    return permutations(_words(value, where), 2)


def _words(value: Any, where: str) -> list[str]:
    """Returns the words of a list, or of a cell that has several."""
    if isinstance(value, str):
        value = list_in_a_cell(value) or value
    if isinstance(value, str):
        return _checked(_members(value), where)
    if any(isinstance(member, dict | list) for member in members(value)):
        raise InputError(f"{where} has a synonym that is not text: {clip(str(value), 80)}", _REMEDY)
    return [word for member in members(value) if (word := as_text(member).strip())]


def _from_lines(lines: Iterable[str], where: str) -> Pairs:
    for line in lines:
        if line.lstrip().startswith("#"):
            continue
        cells = re.findall(_MEMBER, rule := line.strip())
        if any("=>" in quoted for quoted, _ in cells):  # a spreadsheet has quoted the rule, or its parts
            rule = ",".join(map("".join, cells))
        sides = [_checked(_members(side), where) for side in re.split(r"(?<!\\)=>", rule)]
        if len(sides) > 2 or (len(sides) == 2 and not all(sides)):
            raise InputError(
                f"{where} has a rule without words on both sides of one =>: {clip(line.strip(), 80)}", _REMEDY
            )
        yield from product(sides[0], sides[1]) if len(sides) == 2 else permutations(sides[0], 2)


def _members(text: str) -> list[str]:
    """A backslash keeps the next character in the word, as in Solr. A boost, as in `lion|0.8`, is dropped."""
    words = []
    for quoted, bare in re.findall(_MEMBER, _BAR.sub(",", text)):
        words += re.split(r",(?!\d{3}\b)", quoted.replace('""', '"')) if quoted else [bare]
    return [word for part in words if (word := re.sub(r"\\(.)|\|\s*\d*\.?\d+\s*$", r"\1", part).strip())]


def _checked(words: list[str], where: str) -> list[str]:
    if odd := next((word for word in words if _NO_WORD.search(word)), None):
        raise InputError(f'{where} has "{clip(odd, 60)}" where a word or a phrase should be.', _REMEDY)
    return words
