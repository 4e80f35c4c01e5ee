"""The text of a new searchproof.toml. No secret goes into it."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from searchproof.config.rules import RULE_NAMES
from searchproof.core.search import as_text
from searchproof.core.secrets import NAMED_VALUE, URL_LOGIN, holds_a_password, is_credential, is_public, public_url
from searchproof.files.corpus import Corpus, read_corpus
from searchproof.tools.init.discovery import Discovery

_COMMENTS = {
    "hits": "where a reply has its list of hits",
    "fields": "our name for a hit's field = the target's",
    "id_field": "what a hit is known by",
    "text_field": "what is typed",
    "section_field": "misses are grouped by it",
    "collapse": "the target shows one hit for each value of it",
}
_TEXT_PROOFS = """\
[run]
recording = "recording"  # searchproof record fills this folder; commit it
budget = 5000  # the most queries that one run sends; remove this line to ask everything
proofs = ["recall.roundtrip", "recall.chaos", {capabilities}"rules"{contract}]  # for English prose, add "recall.casual"

{match}[recall.roundtrip]  # each row's own text must bring it back
min_pass_at_3 = {floor:g}  # a low first floor: raise it to just under what you measure

{required}[recall.chaos]  # the same rows, as people mistype them
"""
_BY_ID = """\
[recall]
match = "row"  # a hit must have its row's id, or that of a row with the same words

"""
_VECTOR_PROOFS = """\
# With this line, the text proofs run too: list "recall.roundtrip" below.
# embed = "python:module:function"

[run]
proofs = ["knee"]

[knee]  # this puts load on the target
existing = true  # measure what is stored, and write nothing
max_qps = 200
stage_seconds = 5
fail_on_knee = true
"""


def config_toml(name: str, table: Mapping[str, Any], found: Discovery, folder: Path) -> str:
    corpus = found.corpus
    parts = [f"# Written by searchproof init. Check its guesses before you record.\ntarget = {_toml(name)}\n"]
    parts[0] += "live = true  # the data changes between runs; remove this line if it holds still\n"
    log = found.log and _toml(_from(folder, found.log))
    if log:
        parts[0] += f"queries = {log}  # the site's log\n"
        parts[0] += "".join(f"{key} = {_toml(column)}\n" for key, column in found.log_columns.items() if column)
    if corpus:
        named = ("id_field", "text_field", "section_field", "group_field", "collapse")
        columns = {key: getattr(corpus, key) for key in named}
        more = {
            "encoding": corpus.encoding,
            "index_field": list(corpus.index_fields),
            "params": list(corpus.param_fields),
            "where": {name: list(values) for name, values in corpus.where},
        }
        parts.append(_table("corpus", {"path": _from(folder, corpus.path)} | columns | more))
    proofs = _VECTOR_PROOFS
    if found.match:
        listed, required = "" if found.capabilities is None else '"recall.capabilities", ', ""
        if found.capabilities:
            required = "[recall.capabilities]  # what works today must go on working\n"
            required += f"require = {_toml(found.capabilities)}\n\n"
        match = _BY_ID if found.match.id_column else ""
        contract = ', "contract.check"' if log else ""
        proofs = _TEXT_PROOFS.format(
            match=match, capabilities=listed, required=required, contract=contract, floor=found.floor
        )
        proofs = f"\n{proofs}{_rules(found)}"
        if log:
            proofs += f"\n[contract.suites.top]  # the top hits of real queries\nqueries = {log}\n"
    parts.append(_table(f"targets.{name}", table) + proofs)
    return "\n".join(parts)


def _rules(found: Discovery) -> str:
    lines = ["", "[rules]  # what must never be in an answer"]
    if not found.corpus_is_whole:
        lines.append('skip = ["unknown-ids"]  # remove this line once the corpus has every row')
    lines += [f"{key} = {_toml(value)}" for key, value in found.rules.items()]
    if found.facets and "filters" not in found.rules:
        lines.append(f"# filters = {_toml(found.facets)}  # if the target filters by parameters of these names")
    if found.corpus and found.corpus.where:
        corpus = read_corpus(found.corpus)
        own = [_condition(corpus, name, values) for name, values in found.corpus.where]
        return "\n".join([*lines, "", "[rules.every]  # SQL conditions on every hit", *own, ""])
    lines.append("# [rules.every]  # SQL conditions on every hit")
    conditions = [f"{name} = true" for name in found.flags] or ["price > 0"]
    lines += [f"# {condition.split()[0]} = {_toml(condition)}" for condition in conditions]
    return "\n".join([*lines, ""])


def _condition(corpus: Corpus, written: str, values: Sequence[str]) -> str:
    """Returns the line of a rule that says what one `--where` does."""
    column, is_negated = corpus.required(written.removesuffix("!")), written.endswith("!")
    name = '"' + column.name.replace('"', '""') + '"'
    name = column.name if re.fullmatch(r"[a-z]\w*_\w*", column.name) else name  # any other may be a word of SQL

    def literal(value: str) -> str:
        typed = column.typed(value)
        return "'" + value.replace("'", "''") + "'" if isinstance(typed, str) or typed is None else as_text(typed)

    tests = [f"{name} = {literal(value)}" if value else f"{name} IS NULL" for value in values]
    sql = " OR ".join(tests)
    if is_negated:  # an empty cell has none of the values
        sql = f"NOT ({sql})" if "" in values else f"{name} IS NULL OR NOT ({sql})"
    rule = re.sub(r"[^A-Za-z0-9]+", "-", column.name).strip("-").lower() or "where"
    return f"{'not-' * is_negated}{rule}{'-rule' * (rule in RULE_NAMES)} = {_toml(sql)}"


def without_secrets(table: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
    """The table with a `${NAME}` for each credential typed into it, and what each name stands for."""
    variables: dict[str, str] = {}

    def reference(label: str, meaning: str) -> str:
        name = "SEARCH_" + re.sub(r"\W", "_", label, flags=re.ASCII).upper()
        variables[name] = meaning
        return f"${{{name}}}"

    def login(found: re.Match[str]) -> str:
        user, colon, password = found[1].partition(":")
        if "${" in (password or user) or not holds_a_password(found[1]):
            return found[0]
        return f"{user}:{reference('password', 'the password')}@" if colon else f"{reference('token', 'the token')}@"

    def parameter(found: re.Match[str]) -> str:
        name = found[1].strip("-= ")
        return found[1] + reference(name, f"the value of {name}") if is_credential(name) else found[0]

    clean = dict(table)
    for key in clean.keys() & {"url", "command"}:
        public_url(clean[key])
        clean[key] = NAMED_VALUE.sub(parameter, URL_LOGIN.sub(login, clean[key]))
    clean["headers"] = {
        name: value if is_public(name, value) or "${" in value else reference(name, f"the whole {name} header")
        for name, value in table.get("headers", {}).items()
    }
    return clean, variables


def _table(name: str, keys: Mapping[str, Any]) -> str:
    comments = {key: f"  # {comment}" for key, comment in _COMMENTS.items()}
    lines = [f"{key} = {_toml(value)}{comments.get(key, '')}" for key, value in keys.items() if value]
    return "\n".join([f"[{name}]", *lines, ""])


def _toml(value: Any) -> str:
    if isinstance(value, Mapping):
        keys = [key if re.fullmatch(r"[\w-]+", key, re.ASCII) else _toml(key) for key in value]
        return "{ " + ", ".join(f"{key} = {_toml(part)}" for key, part in zip(keys, value.values(), strict=True)) + " }"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _from(folder: Path, path: Path) -> str:
    """A path as the config must give it: from its own folder, unless it was given from the root."""
    if path.is_absolute() and not path.is_relative_to(folder.absolute()):
        return path.as_posix()
    return Path(os.path.relpath(path, folder)).as_posix()
